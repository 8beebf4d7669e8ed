"""A large history: its size, its charts, its export, and what open pages cost the samples."""

import multiprocessing
import subprocess
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import backlog
import runs
from broker import LOOPBACK, free_port
from client import ask
from contenders import WINDROW
from process import figure, wait_until
from runs import Bench

LANE, STORED = "history", "stored"
RANGE_HOURS = [1, 6, 24, 72, None]
PAGES, POLL_SECONDS = 10, 5


def measure(bench: Bench, size: int) -> dict[str, float]:
    port, minutes = free_port(), size // backlog.GROUPS
    results = minutes * backlog.GROUPS
    settings = (
        f"{runs.IN_BATCHES}[[aggregate]]\nname = '{STORED}'\nsubscribe = '{STORED}'\nto = 'history'\n{backlog.SETTINGS}"
        f"[history]\nkeep = 'off'\nmax_size = '64 GiB'\n[web]\nlisten = '{LOOPBACK}:{port}'"
    )
    process = bench.start_listening(WINDROW, LANE, settings)
    end = backlog.feed(bench, LANE, STORED, minutes, paced_by="history")
    wait_until("history", lambda: bench.destination(LANE, "history")["waiting"] == 0, every=0.25)
    process.wait_until_quiet()
    on_disk = sum(file.stat().st_size for file in (bench.folder / LANE / "state").glob("history.db*"))
    ids = [group["id"] for group in ask(port, "/api/groups", {"aggregate": STORED, "limit": PAGES})["groups"]]
    found = {
        "bytes on disk for each result in history": on_disk / results,
        "ms for the slowest chart": max(chart(port, id, end, hours) for id in ids for hours in RANGE_HOURS),
    }
    # In processes, since threads would hold up the one that times the samples.
    with multiprocessing.get_context("fork").Pool(PAGES) as pool:
        pages = pool.starmap_async(keep_page_open, [(port, id, end, index) for index, id in enumerate(ids)], 1)
        found |= runs.delay(bench, LANE, " with ten open pages")
        found["ms for the slowest chart with ten open pages"] = max(pages.get())
    for share, since in [("a tenth", end - minutes * 6), ("all", end - minutes * 60)]:
        rows, found[f"peak MiB to export {share}"] = export(bench, since)
    return found | {"export counted": rows / results}


def chart(port: int, id: str, end: int, hours: int | None) -> float:
    """Returns the milliseconds that it took."""
    span = {"from": (end - hours * 3600) * 1000, "to": end * 1000} if hours else {}
    began = time.monotonic()
    if not ask(port, "/api/chart", {"id": id, **span})["value"]:
        raise RuntimeError(f"the chart of {id} is empty")
    return (time.monotonic() - began) * 1000


def keep_page_open(port: int, id: str, end: int, index: int) -> float:
    """A page polls the overview, and the groups or a chart. This polls all three, and returns its slowest chart."""
    time.sleep(index * POLL_SECONDS / PAGES)
    millis = []
    for poll in range(runs.BATCHED.messages // 1000 // POLL_SECONDS):
        ask(port, "/api/overview", {})
        ask(port, "/api/groups", {"aggregate": STORED, "offset": index * 50})
        millis.append(chart(port, id, end, RANGE_HOURS[(index + poll) % len(RANGE_HOURS)]))
        time.sleep(POLL_SECONDS)
    return max(millis)


def export(bench: Bench, since: int) -> tuple[int, float]:
    """The rows, and the peak MiB. That is read as it runs, since the figure at its exit may be that of our fork."""
    command = [str(bench.programs.windrow), "export", "-c", str(bench.folder / LANE / "windrow.toml")]
    command += ["--aggregate", STORED, "--format", "csv", "--since", datetime.fromtimestamp(since, UTC).isoformat()]
    lines, peak = 0, 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        while child.stdout and (text := child.stdout.read(65536)):
            lines += text.count(b"\n")
            with suppress(StopIteration):  # It has ended.
                peak = figure(Path(f"/proc/{child.pid}/status"), "VmHWM")
    if child.returncode:
        raise RuntimeError("windrow export failed")
    return lines - 1, peak / 1024
