#!/usr/bin/env python3
"""Give the announcements and results of `windrow replay` to Home Assistant's own schemas and MQTT sensors.

It fails if Home Assistant refuses or warns of anything, or if a sensor does not show its result's value. It installs
Home Assistant under target/, with a Python from micromamba if this one is too old.
"""

import argparse
import asyncio
import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from importlib import import_module
from logging.handlers import BufferingHandler
from pathlib import Path
from types import SimpleNamespace
from typing import Any

VERSION, LEAST_PYTHON = "2026.2.3", (3, 13, 2)
VENV = Path(__file__).resolve().parents[1] / f"target/home-assistant-{VERSION}"
START, MINUTES = datetime(2026, 3, 10, 8, tzinfo=UTC), [0, 10, 25, 50, 70, 85, 110, 200, 215, 230]
NOT_SHOWN = {"name", "field", "period", "shift", "start", "timestamp", "revision", "ended_by", "partial", "stale"}

ALL = """statistics = ["min", "max", "count", "sum", "average", "first", "last", "stddev", "variance", "median",
"p99.9", "time_weighted_average", "integral", "increase", "circular_average", "rms", "time_of_min", "time_of_max",
"slope", "rises", "falls", "duration", "starts", "coverage"]
"""
FEW, HOURLY = "statistics = ['max', 'sum']\nunit = 'kWh'\n", "sample_interval = '1h'\n"
DAILY, ONE_TOPIC = "period = 'day'\nprogress_every = '30m'\n", "publish = 'all'\n"
EPISODES = "sample_mode = 'episode'\nstart_when = 'value > 2'\nprogress_every = '30m'\n"
SPLIT = "calculate = { n = { count = '*', by = 'state' }, mean = { average = 'value', by = 'state' } }\n"
UNITS = {
    "temperature": "°C °F K C F",
    "power": "W kW MW kw",
    "energy": "Wh kWh MWh MJ GJ kwh",
    "voltage": "V mV",
    "current": "A mA",
    "frequency": "Hz",
    "pressure": "Pa hPa kPa bar mbar psi",
    "illuminance": "lx",
    "duration": "s min h",
    "water": "m³ ft³ L gal m3 l",
    "monetary": "EUR USD GBP CHF NOK SEK DKK",
    None: "% ppm µg/m³ L/h m³/h ° {{x}}",
}
NAMED_UNITS = [("gas", "m³"), ("gas", "ft³"), ("humidity", "%"), ("battery", "%")]
HOSTILE = ['a"b', "a'b", "{{ 1 }}", "{% x %}", "%}", "{# c", "a\\", "\\n", "a\nb", "a\r\nb", "\t\b\f\0\x7f", "\u2028"]
HOSTILE += ["é温🌡", "a.b", "a/b", " a ", "$a", "None", "7", "x" * 300]
METHODS = ["items", "values", "keys", "get"]  # Jinja looks for a method where a key is missing.


class ConfigError(Exception):
    pass


@dataclass(frozen=True)
class Case:
    settings: str
    names: tuple[str, ...] = ("a", "b")
    states: tuple[str, ...] = ("RUN", "IDLE")
    omit: tuple[str, ...] = ()
    may_be_refused: bool = False  # No announcement can be right, so a config error that names `omit` will do.
    target: str = ""
    max_class: str | None = ""  # The device class that `max` must have, unless this is empty.


CASES = {
    f"{name} in {unit}": Case(f"{HOURLY}{ALL}unit = '{unit}'", (name,), max_class=device_class)
    for device_class, name, unit in [
        *((device_class, "a", unit) for device_class, units in UNITS.items() for unit in units.split()),
        *((name, name, unit) for name, unit in NAMED_UNITS),
    ]
} | {
    "no unit": Case(HOURLY + ALL),
    "empty windows": Case(f"{HOURLY}{ALL}ignore_empty_measurements = false\nmax_hold = '5m'"),
    "a day with progress": Case(f"{DAILY}{ALL}unit = 'kWh'\ntimezone = 'Asia/Kolkata'"),
    "an interval with progress": Case(f"{HOURLY}{FEW}progress_every = '15m'"),
    "periods on one topic": Case(f"period = ['hour', 'day']\nprogress_every = '30m'\n{FEW}{ONE_TOPIC}"),
    "shifts": Case(f"period = 'shift'\nshifts = {{ early = '06:00', late = '10:00' }}\n{FEW}"),
    "sliding windows": Case(f"{HOURLY}{ALL}emit_every = '20m'\nunit = 'kWh'"),
    "count mode": Case("sample_mode = 'count'\nsample_count = 3\nstatistics = ['max', 'sum', 'increase', 'count']"),
    "continuous mode": Case(f"sample_mode = 'continuous'\nrecord_key = ['name', 'state']\n{FEW}"),
    "episodes": Case(f"{EPISODES}{ALL}unit = 'W'"),
    "episodes on one topic": Case(EPISODES + FEW + ONE_TOPIC),
    "silence": Case("sample_mode = 'episode'\nstart_when_silent = '1h'"),
    "several values on one topic": Case(f"{HOURLY}{FEW}{ONE_TOPIC}value_property = ['value', 'other']"),
    "derived fields": Case(f"{HOURLY}{FEW}derive_result = {{ twice = 'max * 2' }}"),
    "by": Case(HOURLY + SPLIT),
    "by, in empty windows": Case(f"{HOURLY}{SPLIT}ignore_empty_measurements = false"),
    "target_property": Case(DAILY + ALL, target="data.it's {{"),
    "omit": Case(HOURLY + FEW, omit=("name", "max")),
    "omit of the timestamp": Case(HOURLY + FEW, omit=("timestamp",), may_be_refused=True),
    "omit of the start, with progress": Case(DAILY + FEW, omit=("start",), may_be_refused=True),
    "omit under target_property": Case(HOURLY + FEW, omit=("data.max",), target="data"),
    "omit of the name, on one topic": Case(HOURLY + FEW + ONE_TOPIC, omit=("name",), may_be_refused=True),
    "groups on one topic": Case(HOURLY + ALL + ONE_TOPIC),
    "revisions": Case(f"{HOURLY}{FEW}time_property = 't'\nrevise_for = '24h'"),
    "hostile names": Case(HOURLY + FEW, tuple(HOSTILE)),
    "hostile names on one topic": Case(HOURLY + FEW + ONE_TOPIC, tuple(HOSTILE)),
    "names that give one topic": Case(HOURLY + FEW, ("a+b", "a#b", "a_b")),
    "hostile keys of by": Case(HOURLY + SPLIT, states=tuple(HOSTILE)),
    "keys of by that are methods": Case(HOURLY + SPLIT, states=tuple(METHODS)),
}


def capture(case: Case) -> Iterator[str]:
    for index, minute in enumerate(MINUTES):
        time = START + timedelta(minutes=minute)
        for place, name in enumerate(case.names):
            # Other states in each hour, so that keys of `by` come and go.
            for state in case.states[minute // 60 % 2 :: 2]:
                value = index * 7 % 5 * (1.25 + place)
                late = timedelta(hours=3 if minute == MINUTES[-2] else 0)
                sample = {"name": name, "value": value, "other": -index, "state": state, "t": (time - late).isoformat()}
                yield json.dumps({"tst": time.isoformat(), "topic": "sensors/a", "payload": json.dumps(sample)})


def replay(windrow: Path, case: Case, omit: tuple[str, ...]) -> list[dict[str, Any]]:
    shape = f"keep_properties = false\nomit = {json.dumps(omit)}\ntarget_property = {json.dumps(case.target)}"
    with tempfile.NamedTemporaryFile("w", suffix=".toml", encoding="utf-8") as config:
        print(f"[home_assistant]\n[[aggregate]]\n{shape}\n{case.settings}", file=config, flush=True)
        command = [str(windrow), "replay", "--capture", "--to", "mqtt", "-c", config.name]
        done = subprocess.run(command, input="\n".join(capture(case)).encode(), capture_output=True, check=False)
    if done.returncode:
        raise (ConfigError if done.returncode == os.EX_CONFIG else RuntimeError)(done.stderr.decode())
    return [json.loads(line) for line in done.stdout.splitlines()]


def leaves(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from leaves(inner, (*keys, key))
    else:
        yield keys, value


def home_assistant(module: str) -> Any:
    """It is there only in the venv."""
    return import_module(f"homeassistant.{module}")


class Sensor:
    """A real entity, and what it should show."""

    def __init__(self, hass: Any, topic: str, announced: dict[str, Any]):
        kind = home_assistant("components.mqtt.discovery").TOPIC_MATCHER.fullmatch(topic.split("/", 1)[1])["component"]
        platform = home_assistant(f"components.mqtt.{kind}")
        self.config = platform.DISCOVERY_SCHEMA(announced)
        if unknown := announced.keys() - self.config.keys():
            raise ValueError(f"unknown keys {unknown}")
        entity_class = platform.MqttSensor if kind == "sensor" else platform.MqttBinarySensor
        self.entity = entity_class(hass, self.config, None, None)
        self.entity.entity_id = f"{kind}.checked_{id(self)}"
        self.is_total = announced.get("state_class") == "total"
        self.group: tuple[str, str] | None = None
        self.wanted: Any = None
        self.is_open = False

    def take(self, result: dict[str, Any], own: dict[str, Any], values: dict[str, Any]) -> Iterator[str]:
        """`own` has the result's own fields with none omitted, and `values` has them by the name of their sensor."""
        name, group = self.config["name"], (own.get("field", ""), own.get("period", ""))
        is_of_device = self.config["device"]["name"] == own["name"]
        if is_of_device and name in values:
            self.group = group
        is_mine = is_of_device and self.group == group and not (self.is_total and "revision" in own)
        reset_before = getattr(self.entity, "last_reset", None)
        message = SimpleNamespace(topic=result["topic"], payload=json.dumps(result["payload"], ensure_ascii=False))
        self.entity._state_message_received(message)
        if is_mine:
            self.wanted = values.get(name, 0 if self.is_total else None)
        # Reading `state` is what checks the value, unit and state class against the device class.
        state = self.entity.state
        # A template reads `this` from there.
        self.entity.hass.states.async_set(self.entity.entity_id, "unknown" if state is None else str(state))
        if self.entity.device_class == "temperature":
            state = self.entity.native_value  # The state is converted to °C.
        if not shows(state, self.wanted):
            yield f"{name!r} of {self.config['device']['name']!r} is {state!r}, not {self.wanted!r}"
        if self.is_total:
            # Home Assistant adds the whole value whenever last_reset changes, and else only the difference.
            reset = self.entity.last_reset
            if (reset != reset_before) != (is_mine and not self.is_open):
                yield f"last_reset of {name!r} went from {reset_before} to {reset}, so the total is wrong"
            elif is_mine and reset != datetime.fromisoformat(own.get("start", own["timestamp"])):
                yield f"last_reset of {name!r} is {reset}"
            self.is_open = own.get("open", False) if is_mine else self.is_open


def shows(state: Any, wanted: Any) -> bool:
    if state is None or wanted is None:
        return state is wanted
    if isinstance(wanted, bool):
        return bool(state == ("on" if wanted else "off"))
    if isinstance(wanted, str):
        return datetime.fromisoformat(state) == datetime.fromisoformat(wanted)
    return bool(float(state) == wanted)


def faults(hass: Any, windrow: Path, case: Case, seen: list[Sensor]) -> Iterator[str]:
    wholes = (line["payload"] for line in replay(windrow, case, ()) if not line["topic"].startswith("homeassistant/"))
    sensors: dict[str, Sensor] = {}
    target = case.target.split(".") if case.target else []
    for line in replay(windrow, case, case.omit):
        if line["topic"].startswith("homeassistant/"):
            seen.append(sensor := Sensor(hass, line["topic"], line["payload"]))
            if sensors.setdefault(sensor.config["unique_id"], sensor) is not sensor or not line["retain"]:
                yield f"{line['topic']} is repeated, or not retained"
            if sensor.config["name"] == "max" and case.max_class not in ["", sensor.entity.device_class]:
                yield f"max has the device class {sensor.entity.device_class}"
            continue
        own = next(wholes)
        for key in target:
            own = own[key]
        values = {
            " ".join([*(own[tag] for tag in ["field", "period"] if tag in own), *keys]).strip(): value
            for keys, value in leaves(own)
            if keys[0] not in NOT_SHOWN and ".".join([*target, *keys]) not in case.omit
            if keys != ("open",) or "seconds" in own
        }
        listening = [sensor for sensor in sensors.values() if sensor.config["state_topic"] == line["topic"]]
        announced = {sensor.config["name"] for sensor in listening if sensor.config["device"]["name"] == own["name"]}
        yield from (f"{name!r} has no sensor" for name in values.keys() - announced if values[name] is not None)
        for sensor in listening:
            yield from sensor.take(line, own, values)
    if not sensors:
        yield "nothing was announced"


async def check(windrow: Path) -> bool:
    hass = home_assistant("core").HomeAssistant(str(VENV))
    home_assistant("loader").async_setup(hass)  # Some warnings look up the integration to blame.
    warnings = BufferingHandler(capacity=sys.maxsize)
    logging.basicConfig(level=logging.WARNING, handlers=[warnings])
    seen: list[Sensor] = []
    failed = 0
    for title, case in CASES.items():
        found: list[str] = []
        try:
            found.extend(faults(hass, windrow, case, seen))
        except Exception as error:  # noqa: BLE001 Home Assistant refuses with errors of many kinds.
            is_refused = isinstance(error, ConfigError) and case.may_be_refused and "omit" in str(error)
            found += [] if is_refused else [repr(error)]
        found += [record.getMessage() for record in warnings.buffer]
        warnings.flush()
        failed += bool(found)
        for fault in list(dict.fromkeys(found))[:3]:
            print(f"{title}: {fault:.300}")
    print(f"Home Assistant {VERSION}: {len(CASES) - failed} of {len(CASES)} cases pass, with {len(seen):,} sensors")
    return not failed


def enter_venv() -> None:
    python = VENV / "bin/python"
    if not (VENV / "bin/hass").exists():
        base = Path(sys.executable)
        if sys.version_info < LEAST_PYTHON:
            folder = VENV.with_name("home-assistant-python")
            subprocess.run(
                ["micromamba", "create", "-qy", "-p", folder, "-c", "conda-forge", "python=3.13"], check=True
            )
            base = folder / "bin/python"
        subprocess.run([base, "-m", "venv", "--clear", VENV], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", f"homeassistant=={VERSION}"], check=True)
    os.execv(python, [str(python), *sys.argv])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", type=Path, help="the binary")
    options = parser.parse_args()
    if Path(sys.prefix) != VENV:
        enter_venv()
    sys.exit(0 if asyncio.run(check(options.windrow.resolve())) else 1)
