"""A child process, and what the kernel knows of its cost."""

import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path


def wait_until(what: str, holds: Callable[[], bool], seconds: float = 300, every: float = 0.002) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(every)


class Process:
    def __init__(self, command: list[str], log: Path, env: dict[str, str] | None = None, keep_output: bool = False):
        self.log = log
        with log.open("wb") as file:
            output = file if keep_output else subprocess.DEVNULL
            self.child = subprocess.Popen(command, stdout=output, stderr=file, env=os.environ | (env or {}))

    def wait_for_log(self, text: str) -> None:
        def is_logged() -> bool:
            if self.child.poll() is not None:
                raise RuntimeError(f"{self.child.args!r} has ended:\n{self.log.read_text()}")
            return text in self.log.read_text()

        wait_until(repr(text), is_logged)

    def cpu_seconds(self) -> float:
        """All threads, in user and kernel mode. /proc counts whole ticks, which misses a process that wakes briefly."""
        return time.clock_gettime(~self.child.pid << 3 | 2)  # As clock_getcpuclockid() spells it.

    def peak_mib(self) -> float:
        return figure(Path(f"/proc/{self.child.pid}/status"), "VmHWM") / 1024

    def bytes_written(self) -> int:
        """Whole pages, as they go to the disk, but without the file system's own journal."""
        return figure(Path(f"/proc/{self.child.pid}/io"), "write_bytes")

    def wake_ups(self) -> int:
        threads = Path(f"/proc/{self.child.pid}/task").glob("*/status")
        return sum(figure(status, "voluntary_ctxt_switches") for status in threads)

    def wait_until_quiet(self) -> float:
        """Returns the monotonic time at which it was last busy."""
        used, busy_at = self.cpu_seconds(), time.monotonic()
        while time.monotonic() - busy_at < 0.5:
            time.sleep(0.02)
            before, used = used, self.cpu_seconds()
            if used - before > 0.0003:
                busy_at = time.monotonic()
        return busy_at

    def stop(self) -> None:
        self.child.terminate()
        self.child.wait()

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()


def figure(file: Path, key: str) -> int:
    return next(int(line.split()[1]) for line in file.read_text().splitlines() if line.startswith(f"{key}:"))
