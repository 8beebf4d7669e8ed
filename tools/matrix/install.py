"""Each function installs what is missing, and returns where it is."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INSTALLED = ROOT / "target/matrix"


def run(*command: str | Path) -> None:
    if not shutil.which(command[0]):
        sys.exit(f"install {command[0]} first, or choose other --brokers")
    subprocess.run(command, stdout=sys.stderr, check=True)


def from_debian(name: str) -> Path:
    # Debian puts servers where only root looks.
    program = Path(shutil.which(name) or f"/usr/sbin/{name}")
    if not program.exists():
        apt = [*(["sudo"] if os.geteuid() else []), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        run(*apt, "update")
        run(*apt, "install", "--no-install-recommends", name)
    return program


def from_conda(name: str, version: str, program: str) -> Path:
    prefix = INSTALLED / f"{name}-{version}"
    if not (prefix / program).exists():
        run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"{name}={version}")
    return prefix / program


def from_npm(name: str, version: str, *pins: str) -> Path:
    prefix = INSTALLED / f"{name}-{version}"
    if not (prefix / "node_modules" / name).exists():
        run("npm", "install", "--prefix", prefix, "--no-audit", "--no-fund", f"{name}@{version}", *pins)
    return prefix


def version_of(program: Path, option: str) -> str:
    printed = subprocess.run([program, option], capture_output=True, text=True, check=False).stdout
    return str(re.findall(r"\d+\.\d+\.\d+", printed)[0])
