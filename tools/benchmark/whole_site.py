"""Many aggregates: a whole site with history and two destinations, and what further aggregates cost."""

import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import runs
from broker import LOOPBACK, Load
from contenders import FLOOR, WINDROW
from process import Process
from runs import STEADY, Bench

AREAS, KINDS = 10, 5
# Each group keeps to one of the fifty topics.
LOAD = replace(STEADY, levels=tuple(f"/{area}/{kind}" for area in range(AREAS) for kind in range(KINDS)))


class Sink(BaseHTTPRequestHandler):
    """Stands in for InfluxDB."""

    protocol_version = "HTTP/1.1"

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(204)
        self.end_headers()


def tables(bench: Bench, lane: str) -> str:
    """The site's config, with its HTTP destination started."""
    server = bench.cleanup.enter_context(ThreadingHTTPServer((LOOPBACK, 0), Sink))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    bench.cleanup.callback(server.shutdown)
    area = Path(__file__).with_name("site.toml").read_text().replace("TOPIC", f"sensors/{lane}")
    areas = "".join(area.replace("AREA", str(number)) for number in range(AREAS))
    return f"{areas}[history]\n[[http]]\nurl = 'http://{LOOPBACK}:{server.server_port}/write?db=d'"


def feed(bench: Bench, process: Process, name: str, lane: str, load: Load) -> float:
    """Returns the CPU seconds, with the close of a window."""
    packets = load.packets(f"sensors/{lane}")
    if name == WINDROW:
        runs.wait_for_room_in_window(runs.WINDOW_SECONDS - 0.5)
    before = process.cpu_seconds()
    bench.broker.publish(packets, load.per_second)
    if name == WINDROW:
        runs.wait_for_room_in_window(runs.WINDOW_SECONDS / 2)
        bench.status(lane)  # History writes what waits.
    process.wait_until_quiet()
    return process.cpu_seconds() - before


def steady_cost(bench: Bench, name: str, lane: str, load: Load, settings: str = "") -> tuple[float, float]:
    """The CPU seconds and the peak MiB."""
    process = bench.start_listening(name, lane, settings)
    return feed(bench, process, name, lane, load), process.peak_mib()


def share_accepted(bench: Bench, lane: str) -> float:
    return float(sum(it["accepted"] for it in bench.status(lane)["aggregates"]) / LOAD.messages)


def measure(bench: Bench) -> dict[str, float]:
    seconds, peak = steady_cost(bench, WINDROW, "site", LOAD, tables(bench, "site"))
    return {
        "CPU for the whole site at 1,000/s, to mosquitto_sub's": seconds / steady_cost(bench, FLOOR, "floor", LOAD)[0],
        "peak MiB for the whole site": peak,
        "site counted": share_accepted(bench, "site"),
    }


def many_aggregates(bench: Bench) -> dict[str, float]:
    """The same messages, on 500 topics, go to 5 aggregates or to 500."""
    load = replace(STEADY, levels=tuple(f"/{at % 5}/{at}" for at in range(500)))
    seconds, found = {}, {}
    for lane, levels in [("few", [f"/{at}" for at in range(5)]), ("many", list(load.levels))]:
        table = "[[aggregate]]\nname = '{0}'\nsubscribe = 'sensors/{1}{0}/#'\npublish = 'aggregates/{1}/{{name}}'\n"
        seconds[lane], _ = steady_cost(bench, WINDROW, lane, load, "".join(table.format(it, lane) for it in levels))
        found[f"{lane} counted"] = share_accepted(bench, lane)
    return found | {"CPU with 500 aggregates, to that with 5": seconds["many"] / seconds["few"]}
