"""Checks on each broker that samples count once, or that results say `partial`: python3 tools/matrix.

It installs and starts the brokers, and needs apt, micromamba and npm for the real ones. Each cell leaves its logs in
OUT/cells, where relay.log has the packet id and DUP flag of every message that Windrow was sent.
"""

import argparse
import asyncio
import signal
import subprocess
import sys
from pathlib import Path

import report
from brokers import ALL, MOCKS, Broker
from cell import EVENTS, PAYLOADS, Cell, run
from install import INSTALLED, ROOT
from verdict import Verdict, judge

PROTOCOLS = ["5", "3.1.1"]


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windrow", type=Path, help="the binary; by default a release build is made")
    parser.add_argument("--brokers", nargs="+", choices=[*ALL, "mocks"], default=list(ALL))
    parser.add_argument("--events", nargs="+", choices=list(EVENTS), default=list(EVENTS))
    parser.add_argument("--protocols", nargs="+", choices=PROTOCOLS, default=PROTOCOLS)
    parser.add_argument("--payloads", nargs="+", choices=PAYLOADS, default=PAYLOADS)
    parser.add_argument("--samples", type=int, default=10_000, help="in each cell")
    parser.add_argument("--times", type=int, default=10, help="how many events each cell has")
    parser.add_argument("--seed", type=int, default=1, help="for where in the stream the events fall")
    parser.add_argument("--jobs", type=int, default=6, help="cells at once; they mostly wait")
    parser.add_argument("--out", type=Path, default=INSTALLED, help="for matrix.md and the logs")
    options = parser.parse_args()
    if not (1 <= options.times < options.samples and options.jobs >= 1):
        parser.error("--times and --jobs must be at least 1, and --samples more than --times")
    if options.windrow and not options.windrow.is_file():
        parser.error(f"{options.windrow} is not a file")
    return options


async def run_all(cells: list[Cell], brokers: dict[str, Broker], options: argparse.Namespace) -> dict[Cell, Verdict]:
    room = asyncio.Semaphore(options.jobs)
    program = (options.windrow or ROOT / "target/release/windrow").resolve()

    async def run_one(cell: Cell) -> Verdict:
        broker, folder = brokers[cell.broker], options.out.resolve() / "cells" / str(cell)
        async with room:
            try:
                results = await run(cell, broker, program, folder, options.samples, options.times, options.seed)
            except (OSError, EOFError) as error:
                print(f"{cell}: {error!r}; see {folder}", file=sys.stderr)
                return Verdict("DID NOT FINISH", False)
        verdict = judge(results, options.samples, cell.payloads == "unique", must_be_exact=cell.event == "stops")
        marked = sum(result.is_partial for result in results)
        print(f"{cell}: {verdict.text}; {marked} of {len(results)} results say partial", file=sys.stderr)
        return verdict

    # As Ctrl-C does, so that no broker is left behind.
    if whole := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, whole.cancel)
    async with asyncio.TaskGroup() as group:
        tasks = {cell: group.create_task(run_one(cell)) for cell in cells}
    return {cell: task.result() for cell, task in tasks.items()}


def main() -> None:
    options = arguments()
    names = [name for name in ALL if name in options.brokers or (name in MOCKS and "mocks" in options.brokers)]
    brokers = {name: ALL[name]() for name in names}
    cells = [
        Cell(name, protocol, event, payloads)
        for name, broker in brokers.items()
        for protocol in broker.protocols
        if protocol in options.protocols
        for event in dict.fromkeys(options.events)
        for payloads in dict.fromkeys(options.payloads)
    ]
    if not cells:
        sys.exit("none of these brokers has that protocol")
    if options.windrow is None:
        subprocess.run(["cargo", "build", "--release", "--locked"], cwd=ROOT, check=True)
    try:
        verdicts = asyncio.run(run_all(cells, brokers, options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        sys.exit("interrupted")
    table = report.table(verdicts, brokers, options.samples, options.times)
    (options.out / "matrix.md").write_text(table)
    print(table)
    if failed := sum(not verdict.passes for verdict in verdicts.values()):
        sys.exit(f"{failed} of {len(cells)} cells failed")


main()
