"""Runs a script without and with ktjit, checks that it prints the same, and shows both times."""

import os
import platform
import subprocess
import sys
import time


def timed_run(command: list[str], mode: str) -> tuple[str, float]:
    print(f"\n$ KTJIT={mode} python {' '.join(command)}", flush=True)
    start = time.perf_counter()
    result = subprocess.run(
        [sys.executable, *command],
        env=os.environ | {"KTJIT": mode},
        stdout=subprocess.PIPE,
        text=True,
        check=False,
    )
    seconds = time.perf_counter() - start
    print(result.stdout, end="", flush=True)
    if result.returncode:
        sys.exit(f"The script failed with status {result.returncode}.")
    return result.stdout, seconds


def main(command: list[str]) -> None:
    if not command:
        sys.exit("usage: demo.py SCRIPT [ARGUMENT ...]")
    expected, interpreted = timed_run(command, "0")
    output, compiled = timed_run(command, "1")
    print(f"\nPython {platform.python_version()}, whole process:")
    print(f"  without ktjit {interpreted:6.2f} s")
    print(f"  with ktjit    {compiled:6.2f} s  ({interpreted / compiled:.1f}x)", flush=True)
    if output != expected:
        sys.exit("The two runs printed different output.")


if __name__ == "__main__":
    main(sys.argv[1:])
