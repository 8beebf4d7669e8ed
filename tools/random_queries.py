"""Seeded random documents and pipelines, whose answers do not depend on what MongoDB leaves unspecified.

Few keys and few values make paths, groups and comparisons meet often. `n` numbers the rows, so that it can break the
ties of a sort, and a field named `set` holds the one kind of list that has no order.
"""

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

Json = Any
Document = dict[str, Json]

KEYS = ["a", "b", "c"]
SMALL = [0, 1, 2, 3, -1, 5, 15, 25, -35, 0.0, -0.0, 1.0, 2.0, 0.5, 2.5, -1.5, 0.1, 0.2, 2.675, 1.005, 250.0, 1e-7]
# Not -(2**31), which the $round of MongoDB 8.3.7 wraps round to a positive number.
LARGE = [2**31 - 1, -(2**32), 2**53, 2**53 + 1, 2.0**53, 2**63 - 1, -(2**63), 2.0**63, 1e16, -1e16, 1.2345e22]
TEXTS = ["", "a", "A", "ab", "b", "1", "2.5", "é", "É", "a\nb", "a\n", "a b", "\uffee", "😀", "٣"]
PATTERNS = ["a", "^a", "b$", "^a$", "a.b", "^.*$", "[0-9]", r"\d", r"^\w+$", r"a\sb", "é", "a b", "a|1", "^.$", r"a\b"]
PATTERNS += [r"\W", r"[^\d\s]", r"^\S+$", "[]a]", "[a[]", "[a&&b]", "[ $]", "[[:alpha:]]$", r"a\B", r"a\Z", r"\<a"]
COMPARISONS = ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte"]
ODD_VALUES: Json = [None, True, 0, -1, 2, 1.5, 1e30, "", "a", "$", "$a", "$a.", "$$a", "a.b", [], [1], [{}], {}]
# No empty key: as the name of an accumulator, it can end mongod 8.3.7.
ODD_KEYS = ["a", "_id", "a.b", "a.", ".a", "a..b", "$", "$a", "a.$b", "a.0", "_id.a", "$literal", "$eq"]


@dataclass
class Query:
    documents: list[Document]
    pipeline: list[Document]
    # For each stage, whether the order of its rows is specified.
    ordered: list[bool]


def query(seed: int) -> Query:
    """One in six has a random edit and no documents: it shows only whether both sides accept the pipeline."""
    maker = Maker(seed)
    documents = [maker.document(number) for number in range(maker.pick(2, 6, 20, 40))]
    for _ in range(maker.pick(1, 1, 2, 3, 4)):
        maker.add_stage()
    if maker.chance(1 / 6):
        maker.damage()
        documents = []
    return Query(documents, maker.pipeline, maker.ordered)


def places(json: Json) -> Iterator[tuple[Json, int | str]]:
    """Each container within `json`, with each of its keys."""
    if isinstance(json, dict | list):
        for key in list(json) if isinstance(json, dict) else range(len(json)):
            yield json, key
            yield from places(json[key])


class Maker:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.pipeline: list[Document] = []
        self.ordered: list[bool] = []
        self.is_ordered = self.is_numbered = True
        self.has_set = False
        self.has_id = self.chance(0.3)
        # Arithmetic over mixed types nearly always fails, so some queries keep to numbers.
        self.is_numeric = self.chance(0.35)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, *choices: Json) -> Json:
        return self.random.choice(choices)

    def several(self, make: Callable[[], Json], least: int, most: int) -> list[Json]:
        return [make() for _ in range(self.random.randint(least, most))]

    def fields(self, make: Callable[[], Json], least: int = 0) -> Document:
        return {key: make() for key in self.random.sample(KEYS, self.random.randint(least, len(KEYS)))}

    def number(self) -> Json:
        if self.chance(0.1):
            return round(self.random.uniform(-1000, 1000), self.pick(1, 3, 15))
        return self.pick(*(LARGE if self.chance(0.15) else SMALL))

    def value(self, depth: int = 3) -> Json:
        if self.is_numeric:
            return self.number() if self.chance(0.9) else None
        if depth == 0 or self.chance(0.75 - depth / 8):
            return self.pick(self.number(), self.pick(0, 1, 2), self.pick(*TEXTS), self.pick(None, None, True, False))
        match self.pick("object", "object", "array", "array", "objects", "digits"):
            case "object":
                return self.fields(lambda: self.value(depth - 1))
            case "array":
                return self.several(lambda: self.value(depth - 1), 0, 3)
            case "objects":
                return self.several(lambda: self.fields(lambda: self.value(depth - 1)), 1, 3)
            case _:
                return self.pick({"0": self.value(depth - 1)}, [{"0": self.value(depth - 1)}])

    def document(self, number: int) -> Document:
        return ({"_id": number} if self.has_id else {}) | {"n": number} | self.fields(self.value, least=1)

    def path(self) -> str:
        first = "_id" if self.chance(0.08) else self.pick(*KEYS)
        more = 0 if self.is_numeric and self.chance(0.9) else self.pick(0, 0, 0, 1, 1, 2)
        return ".".join([first, *self.several(lambda: self.pick(*KEYS, *KEYS, "0", "1"), more, more)])

    def apart(self, most: int) -> list[str]:
        """Paths of which none lies inside another."""
        paths: list[str] = []
        for path in self.several(self.path, 1, most):
            if not any(f"{path}.".startswith(f"{other}.") or other.startswith(f"{path}.") for other in paths):
                paths.append(path)
        return paths

    def condition(self, depth: int = 2) -> Document:
        if depth and self.chance(0.25):
            return {self.pick("$and", "$or", "$or"): self.several(lambda: self.condition(depth - 1), 1, 3)}
        return {path: self.test() for path in self.several(self.path, 1, self.pick(1, 1, 2))}

    def test(self) -> Json:
        def operand() -> Json:
            return None if self.chance(0.2) else self.value(self.pick(0, 1, 2))

        match self.pick("plain", "compare", "compare", "compare", "in", "regex", "exists"):
            case "plain":
                return operand()
            case "compare":
                return {self.pick(*COMPARISONS): operand() for _ in range(self.pick(1, 1, 2))}
            case "in":
                return {self.pick("$in", "$nin"): self.several(operand, 0, 3)}
            case "regex":
                options = {"$options": self.pick("i", "m", "s", "x", "u", "im", "")} if self.chance(0.5) else {}
                return {"$regex": self.pick(*PATTERNS)} | options
            case _:
                return {"$exists": self.pick(True, False, True, False, 0, 1, None, "")}

    def expression(self, depth: int = 2) -> Json:
        if depth == 0 or self.chance(0.4):
            if self.chance(0.75):
                return self.pick("$", "$", "$", "$", "$$ROOT.") + self.path()
            root = "$n" if self.has_set or self.is_numeric else "$$ROOT"
            return self.pick(self.value(0), self.value(0), {"$literal": self.pick(self.value(2), "$a")}, root)

        def arguments(least: int, most: int) -> list[Json]:
            return self.several(lambda: self.expression(depth - 1), least, most)

        arithmetic = self.chance(0.75 if self.is_numeric else 0.1)
        match self.pick(*(["many", "two", "round"] if arithmetic else ["compare", "cond", "null", "object", "array"])):
            case "many":
                return {self.pick("$add", "$multiply"): arguments(self.pick(0, 2, 2), 4)}
            case "two":
                return {self.pick("$subtract", "$divide"): arguments(2, 2)}
            case "round":
                places = self.pick(0, 1, 2, 2, 2.0, -1, -1, -2, -19, 17, 40, None, self.expression(0))
                return {"$round": arguments(1, 1) + self.pick([], [places], [places])}
            case "compare":
                return {self.pick(*COMPARISONS): arguments(2, 2)}
            case "cond":
                parts = arguments(3, 3)
                return {"$cond": self.pick(parts, dict(zip(["if", "then", "else"], parts, strict=True)))}
            case "null":
                return {"$ifNull": arguments(2, 3)}
            case "object":
                return self.fields(lambda: self.expression(depth - 1), least=1)
            case _:
                return arguments(0, 2)

    def append(self, name: str, specification: Json) -> None:
        self.pipeline.append({name: specification})
        self.ordered.append(self.is_ordered)

    def add_stage(self) -> None:
        match self.pick(*["match", "group"] * 3, *["unwind", "sort", "project", "set"] * 2, "limit", "count"):
            case "match":
                self.append("$match", self.condition())
            case "group":
                self.group()
            case "unwind":
                self.unwind()
            case "sort":
                self.sort()
            case "project":
                self.project()
            case "set":
                self.append(self.pick("$set", "$addFields"), self.projection(self.expression))
            case "limit":
                if not self.is_ordered or self.chance(0.5):
                    self.sort()
                if self.is_ordered:
                    self.append("$limit", self.pick(1, 2, 3, 5.0))
            case _:
                self.is_ordered = self.is_numbered = True
                self.append("$count", self.pick(*KEYS))

    def group(self) -> None:
        if self.chance(0.25):
            self.sort()
        specification = {"_id": self.pick(None, "$" + self.path(), self.expression(1), self.expression())}
        functions = ["$sum", "$avg", "$min", "$max"] + (["$first", "$last", "$push"] if self.is_ordered else [])

        def accumulator(function: str) -> Document:
            # MongoDB evaluates the operand of $first for one document only, so it must be one that cannot fail.
            operand = {} if function == "$count" else self.expression(0 if function == "$first" else 2)
            return {function: {"$ifNull": [operand, 0]} if isinstance(operand, list) else operand}

        specification |= self.fields(lambda: accumulator(self.pick("$count", *functions)))
        if self.chance(0.25):
            specification["set"] = accumulator("$addToSet")
        self.has_set, self.is_ordered = "set" in specification, False
        self.append("$group", specification | {"n": {"$min": "$n"}})

    def unwind(self) -> None:
        path = "$" + self.path()
        options = {"path": path, "preserveNullAndEmptyArrays": self.chance(0.6)}
        if self.chance(0.5):
            self.append("$unwind", options | {"includeArrayIndex": "i"})
            self.append("$set", {"n": {"$add": [{"$multiply": ["$n", 1000]}, {"$ifNull": ["$i", 0]}]}})
        else:
            self.is_numbered = False
            self.append("$unwind", self.pick(path, options, options | {"includeArrayIndex": self.path()}))

    def sort(self) -> None:
        paths = self.several(self.path, 1, self.pick(1, 1, 2)) + ["n"]
        self.is_ordered = self.is_numbered
        self.append("$sort", {path: self.pick(1, -1) for path in paths})

    def projection(self, make: Callable[[], Json]) -> Document:
        projection = {}
        for path in self.apart(3):
            first, _, rest = path.partition(".")
            if rest and "." not in rest and first not in projection and self.chance(0.3):
                projection[first] = {rest: make()}
            else:
                projection[path] = make()
        return projection

    def project(self) -> None:
        id_flag = {"_id": self.pick(0, 0, 1)} if self.chance(0.3) else {}
        if self.chance(0.3):
            self.append("$project", self.projection(lambda: self.pick(0, False)) | id_flag)
        else:
            kept = self.projection(lambda: self.pick(1, True, self.expression()))
            # Left alone, a constant 0 or false could turn the stage into one that drops fields.
            self.append("$project", kept | {"n": 1} | id_flag)

    def damage(self) -> None:
        container, key = self.pick(*places(self.pick(*self.pipeline)))
        match self.pick("replace", "replace", "remove", "rename", "add"):
            case "remove":
                del container[key]
            case "rename" if isinstance(container, dict):
                container[self.pick(*ODD_KEYS)] = container.pop(key)
            case "add" if isinstance(container, dict):
                container[self.pick(*ODD_KEYS)] = container[key]
            case _:
                container[key] = self.pick(*ODD_VALUES)
