"""A small site for the page to show: a real broker and service, with a day of simulated samples."""

import base64
import json
import math
import random
import shutil
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

MINUTE, HOUR, DAY = 60, 3600, 86400

AGGREGATES = """
[[aggregate]]
name = "temperature"
subscribe = "site/temperature"
time_property = "ts"
sample_interval = "10m"
grace = "1s"
timezone = "Europe/Stockholm"
unit = "°C"
decimals = 2

[[aggregate]]
name = "energy"
subscribe = "site/energy"
time_property = "ts"
sample_interval = "1h"
grace = "1s"
timezone = "-02:30"
statistics = ["sum", "count"]
unit = "kWh"
target_property = "data.use"

[[aggregate]]
name = "warm"
subscribe = "site/cold"
time_property = "ts"
sample_mode = "episode"
start_when = "value > 8"
grace = "1s"
statistics = "max"

[[aggregate]]
name = "level"
subscribe = "site/level"
time_property = "ts"
sample_interval = "30m"
grace = "1s"
statistics = "time_weighted_average"
max_hold = "15m"

[[aggregate]]
name = "live"
subscribe = "site/live"
sample_mode = "count"
sample_count = 1

[[aggregate]]
name = "unfinished"
subscribe = "site/unfinished"
sample_mode = "count"
forget_after = "1s"
"""

# The middle and the swing of each.
TEMPERATURES = {"boiler": (62, 7), "cellar": (11, 0.6), "freezer": (-19, 1.5), "greenhouse": (21, 6), "attic": (14, 3)}


def day_of_samples(now: int) -> Iterator[tuple[str, dict[str, object]]]:
    noise = random.Random(1)
    for age in range(DAY, -1, -2 * MINUTE):
        hours = age / HOUR
        readings = []
        for phase, (name, (middle, swing)) in enumerate(TEMPERATURES.items()):
            # The cellar has a gap, and the attic has gone silent.
            if not (name == "cellar" and 9 < hours < 15 or name == "attic" and hours < 5):
                wave = math.sin(hours * math.tau / 24 + 2 * phase) + 0.25 * math.sin(hours * (1.1 + phase / 5))
                readings.append(("temperature", name, middle + swing * (wave + noise.gauss(0, 0.13))))
        if age % (10 * MINUTE) == 0:
            readings += [("energy", "press", 2 + math.sin(hours / 2)), ("energy", "oven", 1 + noise.random())]
            readings.append(("cold", "meat", 12 if 12 < hours < 18 or hours < 2 else 4))
            if not 6 < hours < 8:
                readings.append(("level", "tank", 50 + hours))
        for topic, name, value in readings:
            yield topic, {"name": name, "value": round(value, 2), "ts": now - age}


def wait_for(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with suppress(OSError):
            if condition():
                return
        time.sleep(0.05)
    raise TimeoutError(f"waited in vain for {what}")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


class Plant:
    def __init__(self, windrow: str, cleanup: ExitStack, aggregates: str = AGGREGATES, password: str = "") -> None:
        self.windrow, self.cleanup, self.password = windrow, cleanup, password
        self.folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.port, web = free_port(), free_port()
        self.url = f"http://127.0.0.1:{web}/"
        (self.folder / "mosquitto.conf").write_text(
            f"listener {self.port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\nlog_dest none\n"
        )
        login = f'password = "{password}"' if password else ""
        (self.folder / "windrow.toml").write_text(
            f'[mqtt]\nurl = "mqtt://127.0.0.1:{self.port}"\n[service]\nstate_dir = "state"\n'
            f'[web]\nlisten = "127.0.0.1:{web}"\n{login}\n{aggregates}',
            encoding="utf-8",
        )
        mosquitto = shutil.which("mosquitto") or "/usr/sbin/mosquitto"
        self.broker = self.spawn(mosquitto, "-c", "mosquitto.conf")
        self.client = Client(CallbackAPIVersion.VERSION2)
        wait_for("the broker", lambda: self.client.connect("127.0.0.1", self.port) == 0)
        self.client.loop_start()
        cleanup.callback(self.client.loop_stop)
        cleanup.callback(self.client.disconnect)
        self.start()

        # Being connected is not yet being subscribed. An empty message is counted, and changes nothing else.
        def is_heard() -> bool:
            self.client.publish("site/temperature", b"", qos=1)
            return bool(self.get("overview")["status"]["messages"]["received"])

        wait_for("the subscription", is_heard)

    def spawn(self, *command: str) -> subprocess.Popen[bytes]:
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        self.cleanup.callback(process.wait)
        self.cleanup.callback(process.kill)
        return process

    def start(self) -> None:
        self.service = self.spawn(self.windrow, "run", "-c", "windrow.toml")
        try:
            wait_for("the service", lambda: self.get("overview"))
        except TimeoutError as error:
            error.add_note((self.folder / "log").read_text())
            raise

    def get(self, route: str, **query: object) -> Any:
        login = {"Authorization": "Basic " + base64.b64encode(f":{self.password}".encode()).decode()}
        request = urllib.request.Request(f"{self.url}api/{route}?{urlencode(query)}", headers=login)
        # A proxy that the environment names cannot reach this machine's loopback.
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=10) as answer:
            return json.load(answer)

    def publish(self, topic: str, **message: object) -> None:
        self.client.publish(f"site/{topic}", json.dumps(message), qos=1)

    def groups(self, aggregate: str, name: str) -> list[Any]:
        return [g for g in self.get("groups", aggregate=aggregate, search=name)["groups"] if g["name"] == name]

    def id(self, aggregate: str, name: str) -> str:
        wait_for(f"a result of {name}", lambda: self.groups(aggregate, name))
        return str(self.groups(aggregate, name)[0]["id"])

    def live_a_day(self) -> None:
        now = int(time.time())
        for topic, message in day_of_samples(now):
            self.publish(topic, **message)

        def has_caught_up() -> bool:
            return any(g["time"] / 1000 > now - 11 * MINUTE for g in self.groups("temperature", "greenhouse"))

        wait_for("the day's results", has_caught_up)
