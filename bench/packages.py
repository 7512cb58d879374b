"""Installs what the benchmarks run, on first use."""

import fcntl
import importlib.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

from bench.errors import SetupError
from bench.paths import BENCH, CACHE, PACKAGES, pinned_folder

REQUIREMENTS = BENCH / "requirements.txt"


def _installer() -> list[str]:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if uv := shutil.which("uv"):
        return [uv, "pip", "install", "--python", sys.executable]
    raise SetupError(f"pip is needed to fetch the benchmarks: run `{sys.executable} -m ensurepip`")


def _install(requirements: Path, folder: Path, pure: bool) -> None:
    wanted = requirements.read_text()
    stamp = folder / "installed.txt"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{folder.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and stamp.read_text() == wanted:
            return
        print(f"Installing {requirements} into {folder}", file=sys.stderr)
        (CACHE / ".gitignore").write_text("*\n")
        shutil.rmtree(folder, ignore_errors=True)
        done = subprocess.run(
            [*_installer(), "--no-deps", "--compile", "--target", folder, "-r", requirements],
            env={**os.environ, "KTJIT": "0"},
            capture_output=True,
            text=True,
            check=False,
        )
        if done.returncode:
            raise SetupError(f"could not install {requirements}:\n{done.stderr.strip()}")
        if pure:
            # A wheel built with mypyc or Cython holds the source too, which is imported instead.
            for extension in list(folder.rglob("*.so")):
                extension.unlink()
        stamp.write_text(wanted)


def ensure_installed() -> None:
    """Installs pyperformance and the libraries of the kernels and apps, for every engine."""
    _install(REQUIREMENTS, PACKAGES, pure=False)


def ensure_pinned(name: str, pure: bool = False) -> Path:
    """Installs pins/NAME.txt for this Python and returns the folder. `pure` leaves out C code."""
    folder = pinned_folder(name)
    _install(BENCH / "pins" / f"{name}.txt", folder, pure)
    return folder
