#!/usr/bin/env python3
"""Run seeded random pipelines through MongoDB and `windrow replay`, and compare the answers.

Each difference is cut down and printed as a line for tests/cases/mongodb.jsonl. The known differences, which
docs/reference/mongodb.md lists, are only counted.
"""

import argparse
import json
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import mongod
import random_queries
import replay
import typed_queries
from random_queries import Document, Json, Query

BAD_CONFIG = 78


@dataclass
class Answer:
    kind: Literal["rows", "fails", "refused", "crashes"]
    rows: list[Document] = field(default_factory=list)
    error: str = ""

    def with_sorted_keys(self) -> "Answer":
        return replace(self, rows=json.loads(json.dumps(self.rows, sort_keys=True)))


def ask_windrow(binary: Path, query: Query) -> Answer:
    messages = "".join(json.dumps(document) + "\n" for document in query.documents)
    done = replay.run(binary, f"extended_json = true\npipeline = '''{json.dumps(query.pipeline)}'''", messages)
    if done.returncode:
        return Answer("refused" if done.returncode == BAD_CONFIG else "crashes", error=done.stderr)
    rows = replay.results(done)
    for row in rows:
        del row["timestamp"]
    return Answer("fails" if "pipeline failed" in done.stderr else "rows", rows, done.stderr)


def ask_mongodb(server: mongod.Mongod, query: Query, optimised: bool) -> Answer:
    server.optimise(optimised)
    server.load(query.documents)
    rows = server.rows(query.pipeline)
    if isinstance(rows, list):
        return Answer("rows", rows)
    server.load([])
    return Answer("fails" if isinstance(server.rows(query.pipeline), list) else "refused", error=rows)


def canonical(value: Json, is_ordered: bool = True) -> str:
    """Equal for equal values. The order of keys counts, and so does every digit, but 1.0 is 1."""
    if isinstance(value, dict):
        return str([(key, canonical(member, key != "set")) for key, member in value.items()])
    if isinstance(value, list):
        items = [canonical(item) for item in value]
        return f"list {items if is_ordered else sorted(items)}"
    return json.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)


def agrees(got: Answer, want: Answer, query: Query) -> bool:
    if want.kind != "rows":
        return got.kind == want.kind
    # MongoDB stops reading at a limit, so it never meets a later document that would fail.
    may_reject = any("$limit" in stage for stage in query.pipeline)
    same_rows = canonical(got.rows, query.ordered[-1]) == canonical(want.rows, query.ordered[-1])
    return same_rows and (got.kind == "rows" or got.kind == "fails" and may_reject)


def numbers(value: Json) -> list[float]:
    return [place[key] for place, key in random_queries.places(value) if type(place[key]) in (int, float)]


def agrees_but_for_rounding(got: Answer, want: Answer, query: Query) -> bool:
    """Doubles may differ in their last digits, or by the last digit of the largest term."""
    slack = math.ulp(max(map(abs, numbers(query.documents)), default=0))
    known = numbers(want.rows)

    def least_near(text: str) -> float:
        near = (number for number in known if math.isclose(number, float(text), rel_tol=1e-14, abs_tol=slack))
        return min(near, default=float(text))

    def blurred(answer: Answer) -> Answer:
        return replace(answer, rows=json.loads(json.dumps(answer.rows), parse_float=least_near))

    return agrees(blurred(got), blurred(want), query)


def smaller(query: Query) -> Iterator[Query]:
    """Only by cuts that leave the answer specified."""
    for end in range(1, len(query.pipeline)):
        yield Query(query.documents, query.pipeline[:end], query.ordered[:end])
    for index in range(len(query.documents)):
        yield replace(query, documents=query.documents[:index] + query.documents[index + 1 :])
    for index, (_, key) in enumerate(random_queries.places(query.documents)):
        documents = json.loads(json.dumps(query.documents))
        container, _ = list(random_queries.places(documents))[index]
        if container is not documents and key not in ("n", "_id", "$date", "$numberLong"):
            del container[key]
            yield replace(query, documents=documents)


@dataclass
class Judge:
    server: mongod.Mongod
    windrow: Path

    def verdict(self, query: Query) -> str:
        got = ask_windrow(self.windrow, query)
        usual = ask_mongodb(self.server, query, optimised=True)
        if agrees(got, usual, query):
            return f"same ({usual.kind})"
        want = ask_mongodb(self.server, query, optimised=False)
        if agrees(got, want, query):
            return "same as MongoDB without its optimiser"
        if agrees(got.with_sorted_keys(), want.with_sorted_keys(), query):
            return "same but for the order of keys"
        sums = any(
            key in ("$sum", "$avg", "$stdDevSamp", "$stdDevPop") for _, key in random_queries.places(query.pipeline)
        )
        if sums and agrees_but_for_rounding(got, want, query):
            return "same but for the rounding of $sum, $avg or a deviation"
        known_refusal = re.search("is not supported|paths collide|is no date", got.error)
        if got.kind == "refused" and not query.documents and known_refusal:
            return "refused by Windrow alone, after a random edit"
        if mongod.FAR_OFF in str(want.rows):
            return f"not compared: {mongod.FAR_OFF}"
        return "different"

    def case(self, name: str, query: Query) -> Document:
        while cut := next((cut for cut in smaller(query) if self.verdict(cut) == "different"), None):
            query = cut
        want, got = ask_mongodb(self.server, query, optimised=False), ask_windrow(self.windrow, query)
        case = {"name": name, "docs": query.documents, "pipeline": query.pipeline}
        answer = {"expect": want.rows, "ordered": query.ordered[-1]} if want.kind == "rows" else {want.kind: want.error}
        return case | answer | {"windrow": got.error or got.rows}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windrow", type=Path, default="target/release/windrow")
    parser.add_argument("--mongod", default="mongod")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--seeds", type=int, default=5000)
    parser.add_argument("--typed", action="store_true", help="over dates, texts, lists and conversions")
    arguments = parser.parse_args()
    verdicts: Counter[str] = Counter()
    with mongod.started(arguments.mongod) as server:
        judge = Judge(server, arguments.windrow)
        for seed in range(arguments.first_seed, arguments.first_seed + arguments.seeds):
            query = (typed_queries if arguments.typed else random_queries).query(seed)
            verdict = judge.verdict(query)
            verdicts[verdict] += 1
            if verdict == "different":
                print(json.dumps(judge.case(f"seed {seed}", query)), flush=True)
        print(f"{arguments.seeds} pipelines against MongoDB {server.version}", file=sys.stderr)
    for verdict, count in verdicts.most_common():
        print(f"{count:8} {verdict}", file=sys.stderr)
    return int(verdicts["different"] > 0)


if __name__ == "__main__":
    sys.exit(main())
