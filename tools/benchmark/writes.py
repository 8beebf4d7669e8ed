"""What a site of 50 sensors writes to its card in a day, with history and without.

It runs in real time, since libfaketime cannot hasten the kernel's own writing. So a short run leaves out what comes only
every few hours: checkpoints, and the compression of history's recent results.
"""

from broker import Load
from contenders import WINDROW
from runs import Bench

SENSORS, SAMPLES_A_MINUTE = 50, 6


def measure(bench: Bench, minutes: int) -> dict[str, float]:
    lanes = {"without": "", "with": "[history]"}
    processes = {
        lane: bench.start_listening(WINDROW, lane, f"sample_interval = '1m'\n{table}") for lane, table in lanes.items()
    }
    load = Load(minutes * SENSORS * SAMPLES_A_MINUTE, SENSORS)
    packets = [packet for both in zip(*(load.packets(f"sensors/{it}") for it in lanes), strict=True) for packet in both]
    before = {lane: process.bytes_written() for lane, process in processes.items()}
    bench.broker.publish(packets, len(lanes) * SENSORS * SAMPLES_A_MINUTE // 60)
    written = {lane: process.bytes_written() - before[lane] for lane, process in processes.items()}
    found = {}
    # Only now, since asking for the status makes history write sooner.
    for lane in lanes:
        found[f"MB written a day by 50 sensors, {lane} history"] = written[lane] / minutes * 1440 / 1e6
        found[f"{lane} counted"] = bench.status(lane)["aggregates"][0]["accepted"] / load.messages
    return found
