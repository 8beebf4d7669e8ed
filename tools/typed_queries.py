"""Random pipelines over dates, texts, lists and conversions, in Extended JSON.

Most of these operators fail on the wrong type, so each operand is usually made to have the right one.
"""

from datetime import UTC, datetime, timedelta

from random_queries import COMPARISONS, Document, Json, Maker, Query

ZONES = ["UTC", "Europe/Oslo", "America/St_Johns", "Australia/Lord_Howe", "America/Sao_Paulo", "+05:45", "-0800", "+02"]
# Around changes of the clock, ends of years and weeks, a leap day, and the origins of Unix time and of bins.
MOMENTS = ["2026-03-29T01:00", "2026-10-25T01:00", "2018-11-04T03:00", "2027-01-01T00:00", "2024-02-29T12:00"]
MOMENTS += ["2026-04-04T15:00", "2021-01-03T23:00", "2000-01-01T00:00", "1970-01-01T00:00"]
UNITS = ["millisecond", "second", "minute", "hour", "day", "week", "month", "quarter", "year"]
NUMERALS = ["1", "-7", "+5", "2.5", ".5", "5.", "1e3", "007", "-0", "2147483648", "9007199254740993", " 1", "0x10", ""]
WORDS = ["", "a", "Ab", "plus", "é/ü"]
TIMES = [
    "2026-03-01",
    "2026-03-01T12:30:00Z",
    "2026-03-01 12:30:15",
    "2026-10-25T02:30:00.250+02:00",
    "2026-03-01T12:30",
]


def query(seed: int) -> Query:
    maker = TypedMaker(seed)
    documents = [maker.document(number) for number in range(maker.pick(1, 2, 6))]
    maker.add_typed_stage()
    for _ in range(maker.pick(0, 0, 1, 2)):
        maker.pick(maker.add_typed_stage, maker.add_stage)()
    if maker.chance(1 / 10):
        maker.damage()
        documents = []
    return Query(documents, maker.pipeline, maker.ordered)


class TypedMaker(Maker):
    def date(self) -> Json:
        shift = self.pick(0, 1, -1, 1000, 1_800_000, 86_400_000, 40_000_000_000) * self.random.uniform(-1, 1)
        time = datetime.fromisoformat(self.pick(*MOMENTS)).replace(tzinfo=UTC) + timedelta(milliseconds=round(shift))
        millis = {"$numberLong": str(round(time.timestamp() * 1000))}
        return {"$date": self.pick(time.isoformat(timespec="milliseconds").replace("+00:00", "Z"), millis)}

    def value(self, depth: int = 3) -> Json:
        return self.date() if not self.is_numeric and self.chance(0.08) else super().value(depth)

    def document(self, number: int) -> Document:
        typed = {"d": self.date(), "x": self.number(), "s": self.pick(*WORDS), "t": self.pick(*NUMERALS[:8])}
        typed |= {"l": self.several(lambda: self.pick(self.number(), self.value(1)), 0, 4)}
        return super().document(number) | {key: value for key, value in typed.items() if self.chance(0.96)}

    def typed(self, kind: str, depth: int = 2) -> Json:
        """An expression that usually gives a date, number, text, list or flag."""
        if self.chance(0.03):
            return self.expression(0)
        if depth == 0 or self.chance(0.2):
            return self.leaf(kind)

        def of(kind: str) -> Json:
            return self.typed(kind, depth - 1)

        def some(kind: str, most: int) -> list[Json]:
            return self.several(lambda: of(kind), 0, most)

        zone = {"timezone": self.pick(*ZONES)} if self.chance(0.7) else {}
        anything = self.pick("date", "number", "text", "flag")
        if self.chance(0.1):
            branches = self.several(lambda: {"case": of("flag"), "then": of(kind)}, 1, 3)
            return {"$switch": {"branches": branches} | ({"default": of(kind)} if self.chance(0.85) else {})}
        span = self.pick(1, -3_600_000, 86_400_000, 0.5, 2.5, -1.5, None)
        numeral = self.pick("$t", "$t", self.pick(*NUMERALS), of(self.pick("number", "number", "flag", "date")))
        match kind:
            case "date":
                size = {"binSize": self.pick(1, 2, 5, 15, 100)} if self.chance(0.5) else {}
                week = {"startOfWeek": self.pick("monday", "Sun", "SATURDAY", "fri")} if self.chance(0.4) else {}
                truncated = {"$dateTrunc": {"date": of("date"), "unit": self.pick(*UNITS)} | size | week | zone}
                converted = {"$toDate": self.pick(of("date"), self.pick(*TIMES), 1773130500370, 1773130500370.9)}
                moved = self.pick(
                    {"$add": [of("date"), span]}, {"$add": [span, span, "$d"]}, {"$subtract": ["$d", span]}
                )
                return self.pick(truncated, truncated, truncated, converted, moved)
            case "number":
                return self.pick(
                    {self.pick("$abs", "$floor", "$ceil", "$sqrt"): of("number")},
                    {self.pick("$toDouble", "$toInt", "$toLong"): numeral},
                    {self.pick("$stdDevSamp", "$stdDevPop"): self.pick("$l", some("number", 4))},
                    self.pick({"$size": [of("list")]}, {"$subtract": [of("date"), of("date")]}),
                )
            case "text":
                codes = self.several(lambda: "%" + self.pick(*"bBdGHjLmMSwuUVYzZ%") + self.pick("", " ", "é"), 0, 6)
                options = {"format": "".join(codes)} if self.chance(0.8) else {}
                options |= {"onNull": of(anything)} if self.chance(0.2) else {}
                spelt = {"$dateToString": {"date": of("date")} | options | zone}
                return self.pick(
                    spelt, {"$concat": some("text", 3)}, {"$toString": of(self.pick(anything, anything, "list"))}
                )
            case "flag":
                return self.pick(
                    {self.pick("$and", "$or"): some(anything, 3)},
                    {"$not": [of(anything)]},
                    {"$in": [self.pick(of(anything), self.expression(0)), of("list")]},
                    {self.pick(*COMPARISONS): [of(anything), of(self.pick(anything, anything, "date"))]},
                )
            case _:
                return some(anything, 3)

    def leaf(self, kind: str) -> Json:
        match kind:
            case "date":
                return self.pick("$d", "$d", self.date())
            case "number":
                return self.pick("$x", "$x", self.number(), {"$numberLong": "5"}, {"$numberDouble": "2.5"})
            case "text":
                return self.pick("$s", "$t", self.pick(*WORDS))
            case "flag":
                return self.pick(True, False, "$x", "$" + self.path())
            case _:
                return "$l"

    def any_typed(self) -> Json:
        return self.typed(self.pick("date", "number", "text", "flag"), self.pick(1, 2, 3))

    def typed_condition(self) -> Document:
        regex = {"$regularExpression": {"pattern": self.pick("^a", "b$", "/", "[ap]"), "options": self.pick("", "i")}}
        test = self.test()
        is_operator = isinstance(test, dict) and any(key.startswith("$") and key != "$date" for key in test)
        choices: list[Document] = [
            {"$expr": self.typed("flag")},
            {"$nor": self.several(self.condition, 1, 2)},
            {self.path(): {"$not": test if is_operator else regex}},
            {"d": {self.pick(*COMPARISONS): self.date()}},
            {"s": self.pick(regex, {"$not": regex}, {self.pick("$in", "$nin"): [regex, "plus"]})},
            {self.pick("l", self.path()): {"$size": self.pick(0, 1, 2)}},
        ]
        return self.random.choice(choices)

    def add_typed_stage(self) -> None:
        match self.pick("match", "match", "set", "set", "set", "group"):
            case "match":
                self.append("$match", self.typed_condition())
            case "set":
                self.append("$set", self.fields(self.any_typed, least=1))
            case _:
                spread = {self.pick("$stdDevSamp", "$stdDevPop"): self.pick("$x", "$" + self.path())}
                others = {"b": {self.pick("$min", "$max"): self.any_typed()}, "d": {"$max": "$d"}, "n": {"$min": "$n"}}
                self.has_set, self.is_ordered = False, False
                self.append("$group", {"_id": self.pick(None, self.any_typed()), "a": spread} | others)
