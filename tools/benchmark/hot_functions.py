"""Writes src/hot_functions.txt, the functions that build.rs has the linker put side by side. It needs perf.

cargo rustc --release --bin windrow -- -C strip=none
python3 tools/benchmark/hot_functions.py
"""

import re
import signal
import subprocess
from collections import Counter
from pathlib import Path

import runs
import whole_site
from broker import LOOPBACK
from contenders import WINDROW, WINDROW_311, Programs

ROOT = Path(__file__).parents[2]
BINARY = ROOT / "target/release/windrow"
# Of code for each sample, beyond which a function is not worth its room.
MOST_BYTES = 400


def pattern(symbol: str) -> str:
    """Without the hashes, which differ from build to build."""
    return re.sub(r"(?<=17h)[0-9a-f]{16}E.*|(?<=Cs)[0-9a-zA-Z]{10,11}(?=_)|\.\d+$", "*", symbol)


def output(*command: str | Path) -> list[list[str]]:
    text = subprocess.run(command, capture_output=True, check=True, text=True).stdout
    return [line.split() for line in text.splitlines()]


def samples(bench: runs.Bench, name: str, lane: str, settings: str) -> Counter[str]:
    process, data = bench.start_listening(name, lane, settings), bench.folder / "perf.data"
    with subprocess.Popen(["perf", "record", "-qF", "10000", "-o", data, "-t", str(process.child.pid)]) as perf:
        whole_site.feed(bench, process, name, lane, whole_site.LOAD)
        perf.send_signal(signal.SIGINT)
    return Counter(pattern(line[-1]) for line in output("perf", "script", "-i", data, "--no-demangle", "-F", "ip,sym"))


def main() -> None:
    sizes: Counter[str] = Counter()
    for _, size, _, symbol in (line for line in output("nm", "-S", BINARY) if len(line) == 4):
        sizes[pattern(symbol)] += int(size, 16)
    with runs.new_bench(Programs(BINARY, ROOT), "/usr/sbin/mosquitto", LOOPBACK, ROOT / "target") as bench:
        plain = samples(bench, WINDROW_311, "plain", "")
        both = plain + samples(bench, WINDROW, "site", whole_site.tables(bench, "site"))
    hot = [name for name, count in both.items() if name.startswith("_") and 0 < sizes[name] <= MOST_BYTES * count]
    hot.sort(key=lambda name: (name not in plain, name))
    (ROOT / "src/hot_functions.txt").write_text("".join(f"{name}\n" for name in hot))


main()
