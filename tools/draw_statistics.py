#!/usr/bin/env python3
"""Draws docs/choosing-statistics.svg from what `windrow replay` makes of three simulated sensors.

Usage, with matplotlib and numpy: tools/draw_statistics.py target/release/windrow docs/choosing-statistics.svg
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import replay
from matplotlib.axes import Axes
from numpy.typing import NDArray

Floats = NDArray[np.float64]

MIDNIGHT = 1_773_100_800  # 2026-03-10T00:00:00Z
HOURS = 8
READINGS, MISLEADING, SUITED = "#9aa0a6", "#d55e00", "#0072b2"


@dataclass(frozen=True)
class Sensor:
    hours: Floats
    values: Floats


def heater(random: np.random.Generator) -> Sensor:
    """Reports on change: every 20 s while it runs, and once as it stops."""
    hours: list[float] = [0.0]
    watts: list[float] = [0.0]
    for hour, minutes_on in enumerate([8, 14, 24, 36, 30, 18, 10, 6]):
        start = hour + random.uniform(0.1, 0.3)
        running = np.arange(start, start + minutes_on / 60, 20 / 3600)
        hours += [*running, start + minutes_on / 60]
        watts += [*random.normal(2000, 15, len(running)), 0.0]
    return Sensor(np.array(hours), np.array(watts))


def meter(random: np.random.Generator) -> Sensor:
    """Counts about 3 kWh an hour. It reads 0 for a moment at 02:30, and restarts at 05:30."""
    hours = np.arange(HOURS * 60) / 60
    total = 20 + np.cumsum(random.uniform(0.02, 0.08, len(hours)))
    total[150:153] = 0
    total[330:] -= total[330]
    return Sensor(hours, total)


def vane(random: np.random.Generator) -> Sensor:
    """A gusty wind that veers from north-west to north-east."""
    hours = np.arange(HOURS * 30) / 30
    return Sensor(hours, (np.interp(hours, [0, HOURS], [-45, 45]) + random.normal(0, 16, len(hours))) % 360)


def hourly(windrow: Path, sensor: Sensor, statistics: list[str]) -> list[Floats]:
    """Each of `statistics`, for every hour."""
    samples = [
        json.dumps({"time": round(MIDNIGHT + 3600 * hour), "value": value})
        for hour, value in zip(sensor.hours, sensor.values, strict=True)
    ]
    settings = f"time_property = 'time'\nsample_interval = '1h'\nstatistics = {statistics}"
    results = replay.results(replay.run(windrow, settings, "\n".join(samples)))
    return [np.array([result[statistic] for result in results]) for statistic in statistics]


def draw_hours(axes: Axes, values: Floats, label: str, colour: str) -> None:
    starts = np.arange(HOURS)
    dashes = (0.0, [] if colour == SUITED else [2.0, 0.7])
    axes.hlines(values, starts + 0.04, starts + 0.96, colors=colour, linestyles=dashes, linewidth=2.5, label=label)


def label_panel(axes: Axes, title: str, unit: str) -> None:
    axes.set_title(title, loc="left", fontweight="bold", fontsize=10)
    axes.set_ylabel(unit)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    axes.spines[["top", "right"]].set_visible(False)


def draw_heater(axes: Axes, windrow: Path, sensor: Sensor) -> None:
    average, weighted = hourly(windrow, sensor, ["average", "time_weighted_average"])
    axes.stairs(sensor.values, [*sensor.hours, HOURS], baseline=None, color=READINGS, linewidth=0.8, label="readings")
    draw_hours(axes, average, "average", MISLEADING)
    draw_hours(axes, weighted, "time_weighted_average", SUITED)
    label_panel(axes, "A heater that reports on change", "W")


def draw_meter(axes: Axes, windrow: Path, sensor: Sensor) -> None:
    lowest, highest, increase = hourly(windrow, sensor, ["min", "max", "increase"])
    axes.plot(sensor.hours, sensor.values, color=READINGS, linewidth=0.8, label="readings")
    draw_hours(axes, highest - lowest, "max \N{MINUS SIGN} min", MISLEADING)
    draw_hours(axes, increase, "increase", SUITED)
    axes.text(2.6, 13, "glitch", color="dimgrey")
    axes.text(5.56, 18, "restart", color="dimgrey")
    label_panel(axes, "An energy meter", "kWh")


def draw_vane(axes: Axes, windrow: Path, sensor: Sensor) -> None:
    def around_north(degrees: Floats) -> Floats:
        return (degrees + 180) % 360 - 180

    average, circular = hourly(windrow, sensor, ["average", "circular_average"])
    axes.plot(sensor.hours, around_north(sensor.values), ".", color=READINGS, markersize=2.5, label="readings")
    draw_hours(axes, around_north(average), "average", MISLEADING)
    draw_hours(axes, around_north(circular), "circular_average", SUITED)
    axes.set_yticks([-180, -90, 0, 90, 180], ["S", "W", "N", "E", "S"])
    label_panel(axes, "A wind vane", "direction")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", type=Path, help="the program")
    parser.add_argument("picture", type=Path, help="an .svg or .png file to write")
    arguments = parser.parse_args()

    # Text stays text, and ids are fixed: the file is small, and the same on every run.
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "windrow", "font.size": 9})
    random = np.random.default_rng(1)
    figure, (top, middle, bottom) = plt.subplots(3, sharex=True, figsize=(8, 6), layout="constrained")
    draw_heater(top, arguments.windrow, heater(random))
    draw_meter(middle, arguments.windrow, meter(random))
    draw_vane(bottom, arguments.windrow, vane(random))
    bottom.set_xlim(0, HOURS)
    bottom.set_xticks(range(HOURS + 1), [f"{hour:02}:00" for hour in range(HOURS + 1)])
    figure.savefig(arguments.picture, metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
