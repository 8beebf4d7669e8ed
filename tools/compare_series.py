#!/usr/bin/env python3
"""Compare the statistics of `windrow replay` that depend on time, order or weight with numpy's.

It prints the largest error of each, and fails if one is beyond its bound.
"""

import argparse
import json
import sys
from datetime import datetime
from pathlib import Path

import numpy as np
import replay
from numpy.typing import NDArray

Floats = NDArray[np.float64]

START, HOURS, MAX_HOLD, MOST_ERROR = 1_773_129_600, 48, 60, 1e-9
OF_VALUE = ["rms", "slope", "time_of_min", "time_of_max", "rises", "falls", "coverage"]
SETTINGS = f"""
time_property = "t"
sample_interval = "1h"
max_hold = "{MAX_HOLD}s"
keep_properties = false
[aggregate.calculate]
duration = {{ duration = "on" }}
starts = {{ starts = "on" }}
weighted = {{ average = "value", weight = "w" }}
direction = {{ circular_average = "degrees", weight = "w" }}
""" + "".join(f'{name} = {{ {name} = "value" }}\n' for name in OF_VALUE)


def expected(series: dict[str, Floats], start: int) -> dict[str, float]:
    times, end = series["t"], start + 3600
    inside = (times >= start) & (times < end)
    t, value, weight, angle = (series[key][inside] for key in ("t", "value", "w", "degrees"))
    steps = np.diff(series["value"], prepend=series["value"][0])[inside]
    held_until = np.minimum(np.append(times[1:], np.inf), times + MAX_HOLD)
    held = np.clip(held_until, start, end) - np.clip(times, start, end)
    is_start = (np.diff(series["on"], prepend=1) > 0) & (np.diff(times, prepend=times[0]) <= MAX_HOLD)
    return {
        "rms": np.sqrt(np.mean(value**2)),
        "slope": np.polyfit((t - start) / 3600, value - value[0], 1)[0],
        "time_of_min": t[value.argmin()] - start,
        "time_of_max": t[value.argmax()] - start,
        "rises": steps[steps > 0].sum(),
        "falls": -steps[steps < 0].sum(),
        "coverage": held.sum() / 3600,
        "duration": held[series["on"] != 0].sum(),
        "starts": is_start[inside].sum(),
        "weighted": float(np.average(value, weights=weight)),
        "direction": np.degrees(np.angle(np.sum(weight * np.exp(1j * np.radians(angle))))) % 360,
    }


def random_series(offset: float) -> dict[str, Floats]:
    random = np.random.default_rng(1)
    # Whole seconds, and never a gap of just MAX_HOLD. Some gaps are longer.
    gaps = random.choice([1, 2, 7, 29, 95], HOURS * 3600)
    times = START + np.cumsum(gaps, dtype=np.float64)
    times = times[times < START + HOURS * 3600 - MAX_HOLD]
    count = len(times)
    return {
        "t": times,
        "value": offset + np.cumsum(random.normal(0, 1, count)).round(1),
        "on": random.integers(0, 2, count).astype(np.float64),
        "w": random.uniform(0, 20, count),
        "degrees": random.normal(350, 40, count) % 360,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", type=Path, help="the program")
    windrow, worst = parser.parse_args().windrow, dict[str, float]()
    for offset in (0, 1e9):
        series = random_series(offset)
        rows = zip(*(column.tolist() for column in series.values()), strict=True)
        lines = "".join(json.dumps(dict(zip(series, row, strict=True))) + "\n" for row in rows)
        results = replay.results(replay.run(windrow, SETTINGS, lines))
        for start, result in zip(range(START, START + HOURS * 3600, 3600), results, strict=True):
            for name, wanted in expected(series, start).items():
                is_time = name.startswith("time_of")
                found = datetime.fromisoformat(result[name]).timestamp() - start if is_time else result[name]
                worst[name] = max(worst.get(name, 0), abs(found - wanted) / max(1, abs(wanted)))
    for name, error in worst.items():
        print(f"{name}: {error:.1e}")
    if max(worst.values()) > MOST_ERROR:
        sys.exit("an error is beyond its bound")


if __name__ == "__main__":
    main()
