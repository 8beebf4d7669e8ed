"""A backlog, made while InfluxDB is down, drains to it."""

import time

import backlog
from broker import LOOPBACK, free_port
from client import ask
from contenders import WINDROW
from process import Process, wait_until
from runs import Bench

LANE = "drain"


def start_influxdb(bench: Bench, port: int) -> None:
    settings = {
        "REPORTING_DISABLED": "true",
        "MONITOR_STORE_ENABLED": "false",
        "HTTP_BIND_ADDRESS": f"{LOOPBACK}:{port}",
        "BIND_ADDRESS": f"{LOOPBACK}:{free_port()}",
    } | {key: str(bench.folder / key.lower()) for key in ["META_DIR", "DATA_DIR", "DATA_WAL_DIR"]}
    env = {f"INFLUXDB_{key}": value for key, value in settings.items()}
    process = Process(["influxd", "-config", "/dev/null"], bench.folder / "influxdb.log", env)
    bench.cleanup.callback(process.kill)
    process.wait_for_log("Listening for signals")
    ask(port, "/query", {"q": "CREATE DATABASE d"}, "POST")


def measure(bench: Bench, size: int) -> dict[str, float]:
    port, minutes = free_port(), size // backlog.GROUPS
    # Without kept properties, which InfluxDB does not get anyway, a million results fit in the default max_outbox.
    settings = f"{backlog.SETTINGS}keep_properties = false\nto = 'http'\n"
    settings += f"[[http]]\nurl = 'http://{LOOPBACK}:{port}/write?db=d'"
    process = bench.start_listening(WINDROW, LANE, settings)
    idle = process.peak_mib()
    backlog.feed(bench, LANE, f"sensors/{LANE}/all", minutes)
    # A new process has neither the feeding's memory nor a back-off to sit out. Its start counts.
    process.stop()
    start_influxdb(bench, port)
    began, process = time.monotonic(), bench.start(WINDROW, LANE, settings)
    process.wait_for_log("listening to")
    wait_until("an empty outbox", lambda: bench.destination(LANE, "http")["waiting"] == 0, seconds=1800, every=0.2)
    seconds, results = time.monotonic() - began, minutes * backlog.GROUPS
    answer = ask(port, "/query", {"db": "d", "q": 'SELECT count(average) FROM "default"'})
    return {
        "results a second, draining to InfluxDB": results / seconds,
        "peak MiB while draining, above the idle service": process.peak_mib() - idle,
        "drain counted": answer["results"][0]["series"][0]["values"][0][1] / results,
    }
