"""Child processes, their ports, and waiting."""

import asyncio
import itertools
import os
import random
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
PATIENCE = 180  # Seconds. Only a fault takes so long.
# Below the ports of outgoing connections, one of which could take a broker's port while it restarts.
PORTS = itertools.count(random.randrange(10_000, 30_000))


def free_port() -> int:
    while True:
        with suppress(OSError), socket.create_server((LOOPBACK, port := next(PORTS))):
            return port


async def wait_until(what: str, holds: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        await asyncio.sleep(0.005)


class Process:
    """It can be started again after it has ended."""

    def __init__(self, command: list[str | Path], log: Path, env: dict[str, str] | None = None):
        self.command, self.log, self.env = command, log, os.environ | (env or {})
        self.child: subprocess.Popen[bytes] | None = None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.child = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=self.env, process_group=0
            )

    def is_running(self) -> bool:
        return self.child is not None and self.child.poll() is None

    def send(self, number: signal.Signals) -> None:
        if not (self.child and self.is_running()):
            raise ChildProcessError(f"{self.command[0]} has ended by itself")
        self.child.send_signal(number)

    async def end(self, number: signal.Signals) -> None:
        self.send(number)
        await wait_until(f"the end of {self.command[0]}", lambda: not self.is_running())

    def discard(self) -> None:
        """Kills its whole group, since RabbitMQ runs under a script."""
        if self.child and self.is_running():
            os.killpg(self.child.pid, signal.SIGKILL)
            self.child.wait()
