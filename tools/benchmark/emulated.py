"""Instructions for each message on ARM, under qemu-user. Those of the kernel are not among them."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import runs
import whole_site
from contenders import WINDROW
from runs import Bench

DIST = Path(__file__).parents[2] / "target/dist"
# The code is ARMv6's, but Debian's libc needs ARMv7.
TARGETS = {
    "ARMv6": ("armhf", ["qemu-arm", "-cpu", "cortex-a7", "-L", "/usr/arm-linux-gnueabihf"]),
    "arm64": ("arm64", ["qemu-aarch64", "-cpu", "cortex-a53"]),
}


def build_plugin(folder: Path) -> Path:
    about = subprocess.run(["qemu-arm", "--version"], capture_output=True, check=True, text=True).stdout
    version = 1 if int(re.findall(r"\d+", about)[0]) < 9 else 2
    source, plugin = Path(__file__).with_name("count_instructions.c"), folder / "count.so"
    subprocess.run(["cc", "-O2", "-shared", "-fPIC", f"-DVERSION={version}", source, "-o", plugin], check=True)
    return plugin


def instructions(bench: Bench, launcher: list[str], lane: str, is_site: bool) -> float:
    counter = bench.folder / f"{lane}.count"
    counter.write_bytes(bytes(8))
    bench = replace(bench, programs=replace(bench.programs, launcher=("env", f"COUNT_FILE={counter}", *launcher)))
    process = bench.start_listening(WINDROW, lane, whole_site.tables(bench, lane) if is_site else "")
    before = int.from_bytes(counter.read_bytes(), sys.byteorder)
    whole_site.feed(bench, process, WINDROW, lane, whole_site.LOAD if is_site else runs.STEADY)
    after = int.from_bytes(counter.read_bytes(), sys.byteorder)
    return (after - before) / runs.STEADY.messages


def measure(bench: Bench) -> dict[str, float]:
    plugin, found = build_plugin(bench.folder), {}
    for title, (architecture, emulator) in TARGETS.items():
        launcher = [*emulator, "-plugin", str(plugin), str(DIST / f"windrow-{architecture}")]
        for load, is_site in [("plain", False), ("whole site", True)]:
            lane = f"{architecture}{load[0]}"
            found[f"instructions a message on {title}, {load}"] = instructions(bench, launcher, lane, is_site)
            found[f"{lane} counted"] = whole_site.share_accepted(bench, lane)
    return found
