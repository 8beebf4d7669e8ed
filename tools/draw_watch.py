#!/usr/bin/env python3
"""Draws docs/watch.svg from a real run of `windrow watch` on simulated sensors. It needs mosquitto and tmux.

Usage: tools/draw_watch.py target/release/windrow docs/watch.svg
"""

import html
import json
import math
import random
import re
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

COLUMNS, ROWS, CELL_WIDTH, CELL_HEIGHT = 92, 12, 8.4, 19
BACKGROUND, TEXT, COLOURS = "#1b1f24", "#d8dee4", {"38;5;6": "#56c2d6", "38;5;3": "#e3b341"}
SENSORS = {"boiler": (62, 9), "cellar": (11, 0.6), "freezer": (-19, 2), "greenhouse": (24, 5), "pump": (840, 160)}


def screen(windrow: str, folder: Path, cleanup: ExitStack) -> str:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    config = folder / "windrow.toml"
    config.write_text(
        f"[mqtt]\nurl = 'mqtt://localhost:{port}'\n[service]\nstate_dir = 'state'\n"
        "[[aggregate]]\nsample_interval = '1s'\ndecimals = 1"
    )
    for command in [["mosquitto", "-p", port], [windrow, "run", "-c", str(config)]]:
        cleanup.callback(subprocess.Popen(command).terminate)
        time.sleep(1)
    tmux = ["tmux", "-u", "-S", str(folder / "tmux")]
    size = ["-x", str(COLUMNS), "-y", str(ROWS)]
    subprocess.run([*tmux, "new-session", "-d", *size, windrow, "watch", "-c", str(config)], check=True)
    cleanup.callback(subprocess.run, [*tmux, "kill-server"])
    publish = ["mosquitto_pub", "-p", port, "-t", "sensors/plant", "-l"]
    sensors = cleanup.enter_context(subprocess.Popen(publish, stdin=subprocess.PIPE, text=True, bufsize=1))
    noise = random.Random(1)
    print('{"name":"attic","value":"n/a"}', file=sensors.stdin)
    for step in range(200):
        for phase, (name, (middle, swing)) in enumerate(SENSORS.items()):
            value = middle + swing * (math.sin(step / (14 + 5 * phase) + phase) + noise.gauss(0, 0.15))
            print(json.dumps({"name": name, "value": value}), file=sensors.stdin)
        time.sleep(0.1)
    return subprocess.run([*tmux, "capture-pane", "-peN"], check=True, capture_output=True, text=True).stdout


def svg(screen: str) -> str:
    parts, style = [], set[str]()
    for row, line in enumerate(screen.splitlines()):
        column = 0
        for codes, text in re.findall(r"\x1b\[([\d;]*)m|([^\x1b]+)", line):
            for code in re.findall(r"38;5;\d+|\d+", codes):
                style = set() if code == "0" else style - set(COLOURS) if code == "39" else style | {code}
            x, y, width = 10 + column * CELL_WIDTH, 8 + row * CELL_HEIGHT, len(text) * CELL_WIDTH
            column += len(text)
            if text and "7" in style:
                parts.append(
                    f'<rect x="{x:.1f}" y="{y}" width="{width + 0.5:.1f}" height="{CELL_HEIGHT}" fill="#333c47"/>'
                )
            if text.strip():
                colour = next((COLOURS[code] for code in COLOURS if code in style), "#8b949e" if "2" in style else TEXT)
                look = f'fill="{colour}"' + (' font-weight="bold"' if "1" in style else "")
                parts.append(
                    f'<text x="{x:.1f}" y="{y + 14}" textLength="{width:.1f}" {look}>{html.escape(text)}</text>'
                )
    size = f'width="{COLUMNS * CELL_WIDTH + 20:.0f}" height="{ROWS * CELL_HEIGHT + 16}"'
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="14" xml:space="preserve">'
    )
    return "\n".join([head, f'<rect {size} rx="6" fill="{BACKGROUND}"/>', *parts, "</svg>\n"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        Path(sys.argv[2]).write_text(svg(screen(str(Path(sys.argv[1]).resolve()), Path(scratch), stack)))
