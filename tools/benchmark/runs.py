"""The measurements. Contenders take turns behind one broker, so that none slows another."""

import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from broker import Broker, Load
from contenders import FLOOR, WINDROW, WINDROW_311, Programs
from process import Process, wait_until

WINDOW_SECONDS = 30
STEADY = Load(29_000, 1000, per_second=1000)  # All but a second of one window.
FLOOD = Load(200_000, 1000)
MANY_GROUPS = Load(200_000, 100_000)
IDLE_SECONDS = 20
TURNS = 4
FORMULAS = """
match = "value != -127 and name != 'test'"
derive = { kw = "max(value, 0) / 1000", cost = "round(kw * 0.31, 4)" }
[aggregate.calculate]
min = { min = "kw" }
max = { max = "kw" }
average = { average = "cost", while = "value > 5" }
count = { count = "*" }
"""
EPISODES = """
sample_mode = "episode"
start_when = "value > 11"
end_when = "value < 10.5"
end_after = "10m"
max_gap = "1h"
"""
BATCHES, BATCH_SIZE = 300, 101
BATCHED = Load(BATCHES * BATCH_SIZE, 1, per_second=1000)
IN_BATCHES = f"sample_mode = 'count'\nsample_count = {BATCH_SIZE}\n"


@dataclass(frozen=True)
class Cost:
    micros: float  # Of CPU for each message, from the first message to the last result.
    peak_mib: float
    counted: float | None  # The share of the samples that are in its results.


@dataclass(frozen=True)
class Bench:
    programs: Programs
    broker: Broker
    folder: Path
    cleanup: ExitStack

    def start(self, name: str, lane: str, settings: str = "", max_memory: str = "128 MiB") -> Process:
        (self.folder / lane).mkdir(exist_ok=True)
        process = self.programs.start(name, lane, self.broker, self.folder / lane, settings, max_memory)
        self.cleanup.callback(process.kill)
        return process

    def start_listening(self, name: str, lane: str, settings: str = "", max_memory: str = "128 MiB") -> Process:
        process = self.start(name, lane, settings, max_memory)
        self.broker.process.wait_for_log(f" sensors/{lane}/")
        process.wait_until_quiet()
        return process

    def status(self, lane: str) -> dict[str, Any]:
        command = [str(self.programs.windrow), "status", "--json", "-c", str(self.folder / lane / "windrow.toml")]
        status: dict[str, Any] = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        return status

    def destination(self, lane: str, name: str) -> dict[str, Any]:
        destinations: list[dict[str, Any]] = self.status(lane)["destinations"]
        return next(it for it in destinations if it["name"] == name)

    def share_counted(self, lane: str, load: Load, fed_at: float) -> float:
        """Waits for all results, or until a window has passed and no more come."""
        counted, patient_until = 0, fed_at + WINDOW_SECONDS + 5
        while counted < load.messages and time.monotonic() < patient_until:
            time.sleep(0.25)
            before, counted = counted, self.broker.samples_counted(lane)
            if counted > before:
                patient_until = max(patient_until, time.monotonic() + 5)
        return self.broker.samples_counted(lane) / load.messages


@contextmanager
def new_bench(programs: Programs, mosquitto: str, address: str, out: Path) -> Iterator[Bench]:
    # Not in /tmp, which may be in memory.
    with tempfile.TemporaryDirectory(dir=out) as folder, ExitStack() as cleanup:
        yield Bench(programs, Broker(mosquitto, address, Path(folder), cleanup), Path(folder), cleanup)


def wait_for_room_in_window(seconds: float) -> None:
    """Windrow's windows follow the clock. A load that lies within one has one close, with every group in it."""
    left = -time.time() % WINDOW_SECONDS
    if left < seconds:
        time.sleep(left + 0.1)


def costs(bench: Bench, turns: list[tuple[str, Load]]) -> list[Cost]:
    fed = []
    for index, (name, load) in enumerate(turns):
        lane = f"l{index}"
        packets, process = load.packets(f"sensors/{lane}"), bench.start_listening(name, lane)
        if name.startswith(WINDROW):
            wait_for_room_in_window(load.messages / (load.per_second or 25_000) + 0.5)
        cpu_before = process.cpu_seconds()
        bench.broker.publish(packets, load.per_second)
        fed_at = process.wait_until_quiet()
        fed.append((lane, process, cpu_before, fed_at))
        if name != FLOOR and load.groups > FLOOD.groups:
            bench.share_counted(lane, load, fed_at)  # A close of this size would compete with the next turn.
    found = []
    for (name, load), (lane, process, cpu_before, fed_at) in zip(turns, fed, strict=True):
        counted = None if name == FLOOR else bench.share_counted(lane, load, fed_at)
        found.append(Cost((process.cpu_seconds() - cpu_before) * 1e6 / load.messages, process.peak_mib(), counted))
    return found


def floods_in_turns(
    bench: Bench, settings: dict[str, str], load: Load = FLOOD, untimed: int = 0
) -> tuple[dict[str, float], int]:
    """The CPU seconds of each lane after its `untimed` floods, and the samples that all have accepted."""
    seconds = dict.fromkeys(settings, 0.0)
    processes = {lane: bench.start_listening(WINDROW, lane, own) for lane, own in settings.items()}
    for turn in range(untimed + TURNS):
        for lane, process in processes.items():
            packets, before = load.packets(f"sensors/{lane}"), process.cpu_seconds()
            bench.broker.publish(packets, None)
            process.wait_until_quiet()
            seconds[lane] += process.cpu_seconds() - before if turn >= untimed else 0
    return seconds, sum(bench.status(lane)["aggregates"][0]["accepted"] for lane in settings)


def episodes(bench: Bench) -> dict[str, float]:
    """Open episodes beside an open window, in turns. A first flood makes the groups and raises the episodes."""
    found = {}
    for load in [FLOOD, MANY_GROUPS]:
        window, episode = f"w{load.groups}", f"e{load.groups}"
        seconds, accepted = floods_in_turns(bench, {window: "period = 'year'", episode: EPISODES}, load, untimed=1)
        found[f"cost in an episode, to that in a window, {load.groups:,} groups"] = seconds[episode] / seconds[window]
        found[f"{episode} counted"] = accepted / load.messages / (2 * TURNS + 2)
    return found


def formulas(bench: Bench) -> dict[str, float]:
    """Three formulas and a while beside the plain aggregate, in turns."""
    seconds, accepted = floods_in_turns(bench, {"plain": "", "formulas": FORMULAS})
    return {
        "cost of three formulas and a while, to that of none": seconds["formulas"] / seconds["plain"],
        "formulas counted": accepted / FLOOD.messages / (2 * TURNS),
    }


def periods(bench: Bench) -> dict[str, float]:
    """Three periods beside one, in turns. Then far more closed windows than max_memory has room for."""
    lists = {"one": "'hour'", "three": "['hour', 'day', 'month']"}
    seconds, accepted = floods_in_turns(bench, {lane: f"period = {names}" for lane, names in lists.items()})
    found = {"cost of three periods, to that of one": seconds["three"] / seconds["one"]}

    settings = "time_property = 't'\nsample_interval = '1m'\nrevise_for = '24h'"
    process = bench.start_listening(WINDROW, "late", settings, max_memory="16 MiB")
    bench.broker.publish(replace(FLOOD, is_timed=True).packets("sensors/late"), None)
    process.wait_until_quiet()
    status = bench.status("late")
    found["state with revise_for, to a max_memory of 16 MiB"] = status["memory"]["state_bytes"] / 2**24
    found["peak MiB with revise_for and that limit"] = process.peak_mib()
    accepted += status["aggregates"][0]["accepted"]
    return found | {"periods counted": accepted / FLOOD.messages / (2 * TURNS + 1)}


def delays(bench: Bench) -> dict[str, float]:
    found: dict[str, float] = {}
    for lane, name in [("five", WINDROW), ("three", WINDROW_311)]:
        bench.start_listening(name, lane, IN_BATCHES)
        found |= delay(bench, lane, name.removeprefix(WINDROW))
    return found


def delay(bench: Bench, lane: str, circumstance: str) -> dict[str, float]:
    """From the sending of a count batch's last sample until Windrow reads it, which is the result's timestamp, and until
    a subscriber has the result, with a sync in between."""
    sent_at = bench.broker.publish(BATCHED.packets(f"sensors/{lane}"), BATCHED.per_second)
    found = {f"{lane} counted": bench.share_counted(lane, BATCHED, time.monotonic())}
    pairs = list(zip(sent_at[BATCH_SIZE - 1 :: BATCH_SIZE], bench.broker.received[lane], strict=True))
    # A timestamp is cut to whole milliseconds, so the latest moment that it can stand for is taken.
    read = [(result.stamped_at() - sent) * 1000 + 1 for sent, result in pairs]
    delivered = [(result.arrived_at - sent) * 1000 for sent, result in pairs]
    for what, millis in [("is read", read), ("has given its result", delivered)]:
        title = f"ms until a batch {what}{circumstance}"
        found |= {f"{title}, median": median(millis), f"{title}, worst": max(millis)}
    return found


def restarts(bench: Bench) -> dict[str, float]:
    """With one sample of each of 100,000 groups in an open window. It also looks at the service while idle."""
    load, lane = Load(MANY_GROUPS.groups, MANY_GROUPS.groups), "restart"
    packets, process = load.packets(f"sensors/{lane}"), bench.start_listening(WINDROW, lane)
    wait_for_room_in_window(15)
    began = time.monotonic()
    bench.broker.publish(packets, None)
    arrival = process.wait_until_quiet() - began
    found = {}
    for how, end in [("kill", Process.kill), ("stop", Process.stop)]:
        end(process)
        began, process = time.monotonic(), bench.start(WINDROW, lane)
        process.wait_for_log("listening to")
        found[f"restart after a {how}"] = (time.monotonic() - began) / arrival
    found["restart counted"] = bench.share_counted(lane, load, time.monotonic())
    return found | idleness(process, bench.folder / lane / "state")


def idleness(process: Process, state: Path) -> dict[str, float]:
    def written() -> list[tuple[str, int]]:
        return sorted((file.name, file.stat().st_mtime_ns) for file in state.iterdir())

    # The sync of the last writes, and the thread that ran it, are not idleness yet.
    wait_until("one thread", lambda: len(list(Path(f"/proc/{process.child.pid}/task").iterdir())) == 1, every=0.5)
    files, wake_ups = written(), process.wake_ups()
    time.sleep(IDLE_SECONDS)
    changed = len(set(written()) - set(files))
    return {"idle wake-ups": (process.wake_ups() - wake_ups) / IDLE_SECONDS, "idle files written": changed}
