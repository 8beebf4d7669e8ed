"""Runs `windrow replay` for the other tools."""

import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def run(windrow: Path, settings: str, lines: str, launcher: Sequence[str] = ()) -> subprocess.CompletedProcess[str]:
    """`settings` are those of one aggregate. `launcher` is a command that runs its arguments."""
    with tempfile.NamedTemporaryFile("w", suffix=".toml", encoding="utf-8") as config:
        print(f"[[aggregate]]\n{settings}", file=config, flush=True)
        command = [*launcher, str(windrow), "replay", "-c", config.name]
        return subprocess.run(command, input=lines, capture_output=True, encoding="utf-8", timeout=600, check=False)


def results(done: subprocess.CompletedProcess[str]) -> list[dict[str, Any]]:
    if done.returncode:
        raise RuntimeError(f"windrow replay failed: {done.stderr}")
    # Not splitlines(), which also splits at characters that JSON leaves unescaped.
    return [json.loads(line) for line in done.stdout.split("\n") if line]
