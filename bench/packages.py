"""Installs pyperformance and the libraries that it measures, on first use."""

import fcntl
import importlib.util
import os
import shutil
import subprocess
import sys

from bench.errors import SetupError
from bench.paths import BENCH, CACHE, PACKAGES

REQUIREMENTS = BENCH / "requirements.txt"
STAMP = PACKAGES / "installed.txt"


def _installer() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    raise SetupError(f"pip is needed to fetch pyperformance: run `{sys.executable} -m ensurepip`")


def ensure_installed() -> None:
    wanted = REQUIREMENTS.read_text()
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if STAMP.exists() and STAMP.read_text() == wanted:
            return
        print(f"Installing pyperformance and its libraries into {PACKAGES}", file=sys.stderr)
        (CACHE / ".gitignore").write_text("*\n")
        shutil.rmtree(PACKAGES, ignore_errors=True)
        done = subprocess.run(
            [*_installer(), "--no-deps", "--target", str(PACKAGES), "-r", str(REQUIREMENTS)],
            env={**os.environ, "KTJIT": "0"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise SetupError(f"could not install {REQUIREMENTS}:\n{done.stderr.strip()}")
        STAMP.write_text(wanted)
