#!/usr/bin/env python3
"""Compare the spread and percentiles of `windrow replay` with numpy's, and print the table of docs/reference/statistics.md.

It needs GNU time for the peak memory, and fails if an error is beyond its bound.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import replay
from numpy.typing import NDArray

Floats = NDArray[np.float64]

PERCENTS = np.array([0.1, *range(1, 100), 99.9])
PERCENTILES = [f"p{percent:g}" for percent in PERCENTS]
EXACT_UP_TO = 256
MOST_RELATIVE_ERROR = 1e-12
MOST_RANK_ERROR = 0.01


@dataclass(frozen=True)
class Run:
    """The results of one replay, each with the samples that it should hold."""

    results: list[tuple[dict[str, float], Floats]]
    peak_mib: float


@dataclass(frozen=True)
class Errors:
    spread: float
    exact_percentile: float
    rank: float


def measure(windrow: Path, settings: str, lines: str, windows: list[Floats]) -> Run:
    statistics = ["count", "stddev", "variance", *PERCENTILES]
    with tempfile.NamedTemporaryFile("r") as peak:
        launcher = ["time", "-f", "%M", "-o", peak.name]
        results = replay.results(replay.run(windrow, f"statistics = {statistics}\n{settings}", lines, launcher))
        return Run(list(zip(results, windows, strict=True)), int(peak.read()) / 1024)


def measure_as_one(windrow: Path, values: Floats) -> Run:
    return measure(windrow, "", "".join(f'{{"value":{value}}}\n' for value in values.tolist()), [values])


def compare(result: dict[str, float], values: Floats) -> Errors:
    if result["count"] != len(values):
        sys.exit(f"a result has {result['count']} samples, not {len(values)}")
    spread = max(abs(result["stddev"] / values.std(ddof=1) - 1), abs(result["variance"] / values.var(ddof=1) - 1))
    found = np.array([result[name] for name in PERCENTILES])
    if len(values) <= EXACT_UP_TO:
        return Errors(float(spread), float(np.abs(found / np.percentile(values, PERCENTS) - 1).max()), 0)
    # Equal values share a range of ranks, any of which will do.
    ordered, wanted = np.sort(values), (len(values) - 1) * PERCENTS / 100
    lowest, highest = ordered.searchsorted(found, "left"), ordered.searchsorted(found, "right") - 1
    return Errors(float(spread), 0, float(np.maximum(lowest - wanted, wanted - highest).max()) / len(values))


def recorded_runs(windrow: Path, readings: Path) -> Iterator[tuple[str, list[Run]]]:
    lines = readings.read_text()
    samples = [json.loads(line) for line in lines.splitlines()]
    times = np.array([sample["time"] for sample in samples], dtype="datetime64[s]").astype(np.int64)
    values = np.array([sample["value"] for sample in samples], dtype=np.float64)
    for label, hours in [("Recorded, by the hour", 1), ("Recorded, by the day", 24)]:
        numbers = times // (3600 * hours)
        windows = [values[numbers == number] for number in np.unique(numbers)]
        settings = f"time_property = 'time'\nsample_interval = '{hours}h'\ngrace = '1h'"
        yield label, [measure(windrow, settings, lines, windows)]
    yield "Recorded, all in one", [measure_as_one(windrow, values)]


def random_streams(count: int) -> list[Floats]:
    random = np.random.default_rng(1)
    normal = random.normal(1013, 2, count)
    rising = np.sort(normal)
    inwards = np.column_stack([rising, rising[::-1]]).ravel()[:count]
    return [normal, rising, inwards, random.lognormal(0, 2, count)]


def print_row(label: str, runs: list[Run]) -> bool:
    """Gives whether the errors are within their bounds."""
    results = [pair for run in runs for pair in run.results]
    worst = Errors(*np.max([astuple(compare(*pair)) for pair in results], axis=0))
    fewest, most = (choose(len(values) for _, values in results) for choose in (min, max))
    cells = [
        label,
        f"{most:,}" if fewest == most else f"{fewest:,} to {most:,}",
        f"{worst.spread:.1e}",
        f"{worst.exact_percentile:.1e}" if fewest <= EXACT_UP_TO else "",
        f"{100 * worst.rank:.2f} %" if most > EXACT_UP_TO else "",
        f"{max(run.peak_mib for run in runs):.1f} MiB",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    return max(worst.spread, worst.exact_percentile) <= MOST_RELATIVE_ERROR and worst.rank <= MOST_RANK_ERROR


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", type=Path, help="the program")
    parser.add_argument("readings", type=Path, nargs="?", help='lines like {"time":"2026-03-10 08:00:00","value":7.5}')
    arguments = parser.parse_args()

    rows = list(recorded_runs(arguments.windrow, arguments.readings)) if arguments.readings else []
    for count in [10_000, 1_000_000]:
        rows.append(("Random", [measure_as_one(arguments.windrow, values) for values in random_streams(count)]))
    print("| samples | in one result | spread | exact percentiles | rank error | peak memory |\n" + "|---" * 6 + "|")
    within_bounds = [print_row(label, runs) for label, runs in rows]
    if not all(within_bounds):
        sys.exit("an error is beyond its bound")


if __name__ == "__main__":
    main()
