"""Benchmarks Windrow beside its peers: python3 tools/benchmark. docs/how-it-works/performance.md has the method."""

import argparse
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import archive
import drain
import emulated
import report
import runs
import whole_site
import writes
from broker import LOOPBACK, Load
from contenders import ALL, FLOOR, NODE_RED, PAHO, WINDROW, Programs

ROOT = Path(__file__).parents[2]
COMPARED = {
    "steady": (report.STEADY_TITLE, runs.STEADY),
    "flood": (report.FLOOD_TITLE, runs.FLOOD),
    "groups": (report.MANY_TITLE, runs.MANY_GROUPS),
}
# What is made ten times as large, the two loads, and by how much more the second may be divided.
TENFOLD = [
    ("groups, from 1,000", runs.FLOOD, replace(runs.FLOOD, groups=10_000), 1),
    ("groups, from 10,000, with five samples each", Load(50_000, 10_000), Load(500_000, 100_000), 1),
    ("groups, from 10,000, with 200,000 samples in all", replace(runs.FLOOD, groups=10_000), runs.MANY_GROUPS, 1),
    ("size, per byte", runs.FLOOD, replace(runs.FLOOD, payload_bytes=1000), 10),
    ("rate", replace(runs.STEADY, messages=10_000), replace(runs.STEADY, messages=100_000, per_second=10_000), 1),
]
OTHERS = {
    "periods": runs.periods,
    "formulas": runs.formulas,
    "episodes": runs.episodes,
    "site": whole_site.measure,
    "aggregates": whole_site.many_aggregates,
    "arm": emulated.measure,
    "delay": runs.delays,
    "restart": runs.restarts,
}
# Each with its default size, which the option --PART-size changes, and what that counts.
SIZED = {
    "drain": (drain.measure, 1_000_000, "results"),
    "history": (archive.measure, 10_000_000, "results"),
    "writes": (writes.measure, 5, "minutes"),
}
PARTS = [*COMPARED, "tenfold", *OTHERS, *SIZED]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windrow", type=Path, help="the binary; by default a release build is made")
    parser.add_argument("--mosquitto", default=shutil.which("mosquitto") or "/usr/sbin/mosquitto", help="the broker")
    parser.add_argument("--out", type=Path, default=ROOT / "target/benchmark", help="for state, peers and the report")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=[part for part in PARTS if part != "arm"])
    parser.add_argument("--without", nargs="+", choices=["paho", "node-red"], default=[], help="peers to leave out")
    parser.add_argument("--address", default=LOOPBACK, help="another of this machine's makes the broker seem remote")
    for part, (_, size, unit) in SIZED.items():
        parser.add_argument(f"--{part}-size", type=int, default=size, help=f"in {unit}; by default {size:,}")
    options = parser.parse_args()
    if options.address != LOOPBACK and len(set(options.without)) < 2:
        parser.error("--address needs --without paho node-red")
    return options


def measure(
    part: str, bench: runs.Bench, names: list[str], options: argparse.Namespace, figures: report.Figures
) -> None:
    if part in COMPARED:
        title, load = COMPARED[part]
        for name, cost in zip(names, runs.costs(bench, [(name, load) for name in names]), strict=True):
            figures.costs[title][name].append(cost)
    elif part == "tenfold":
        loads = list(dict.fromkeys(load for _, small, large, _ in TENFOLD for load in [small, large]))
        costs = dict(zip(loads, runs.costs(bench, [(WINDROW, load) for load in loads]), strict=True))
        for what, small, large, divisor in TENFOLD:
            figures.others[f"cost at ten times the {what}"].append(costs[large].micros / divisor / costs[small].micros)
        figures.others["tenfold counted"] += [cost.counted or 0 for cost in costs.values()]
    else:
        found = SIZED[part][0](bench, getattr(options, f"{part}_size")) if part in SIZED else OTHERS[part](bench)
        for what, value in found.items():
            figures.others[what].append(value)


def main() -> None:
    options = arguments()
    if not (shutil.which(options.mosquitto) and shutil.which(FLOOR)):
        sys.exit("install mosquitto and mosquitto-clients first")
    if "drain" in options.parts and not shutil.which("influxd"):
        sys.exit("install influxdb first, or leave drain out of --parts")
    if options.windrow is None:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    out = options.out.resolve()
    programs = Programs((options.windrow or ROOT / "target/release/windrow").resolve(), out / "peers")
    names = [name for name in ALL if {PAHO: "paho", NODE_RED: "node-red"}.get(name) not in options.without]
    programs.installed.mkdir(parents=True, exist_ok=True)
    programs.install(names)
    figures = report.Figures()
    for repeat in range(options.repeats):
        for part in options.parts:
            print(f"{part}, {repeat + 1} of {options.repeats}; load average {os.getloadavg()[0]:.1f}", file=sys.stderr)
            with runs.new_bench(programs, options.mosquitto, options.address, out) as bench:
                measure(part, bench, names, options, figures)
        (out / "benchmark.md").write_text(report.tables(figures))
        if figures.costs:
            (out / "benchmark.svg").write_text(report.chart(figures))
    print(report.tables(figures))
    if not figures.is_windrow_exact():
        sys.exit("Windrow's counts are wrong")


main()
