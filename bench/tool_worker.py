"""Runs a tool as `python -m` would: `python -m bench.tool_worker PACKAGES FOLDER MODULE ARGS...`.

The last line that it prints is JSON: the tool's exit status and the process's figures.
"""

import json
import os
import runpy
import sys

from bench import memory


def main() -> None:
    sys.path[0], folder, *sys.argv = sys.argv[1:]
    # What else this Python has installed, such as NumPy, would change what the tools do.
    sys.path[:] = [entry for entry in sys.path if not entry.endswith("site-packages")]
    os.chdir(folder)
    sys.dont_write_bytecode = False  # pytest caches the test modules that it rewrites.
    status: object = 0
    try:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        status = stop.code or 0
    figures = {"peak_bytes": memory.own_peak()}
    ktjit = sys.modules.get("ktjit")
    if ktjit and (pause := ktjit.stats().get("longest_pause_seconds")) is not None:
        figures["longest_pause_seconds"] = pause
    print(f"\n{json.dumps([status, figures])}")


if __name__ == "__main__":
    main()
