"""Runs something under ktjit and prints, as JSON, what compiling it cost.

python -m bench.compile_worker script PATH
python -m bench.compile_worker generated SHAPE SIZE
"""

import contextlib
import importlib
import io
import json
import runpy
import sys
import time
from collections.abc import Callable

from bench.generated import generate

KEYS = ("compiled", "instructions", "compile_seconds")
REPEATS = 3
PATIENCE_SECONDS = 3.0
SETTLE_SECONDS = 0.1

ktjit = importlib.import_module("ktjit")


def _cost_of(action: Callable[[], object]) -> dict[str, float]:
    before = ktjit.stats()
    action()
    after = ktjit.stats()
    return {key: after[key] - before[key] for key in KEYS}


def _heat(function: Callable[[int], int]) -> None:
    """Calls the function until it is compiled and has stopped being recompiled."""
    compiled = ktjit.stats()["compiled"]
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        sum(map(function, range(0, 65536, 257)))
        if (count := ktjit.stats()["compiled"]) != compiled:
            compiled, deadline = count, time.monotonic() + SETTLE_SECONDS


def _generated(shape: str, size: int) -> dict[str, float]:
    """The median of a few copies, since a process's first compilation also pays for page faults."""
    ktjit.never(_heat)
    costs = []
    for _ in range(REPEATS):
        function = generate(shape, size)
        costs.append(_cost_of(lambda: _heat(function)))  # noqa: B023 (called at once)
        if not costs[-1]["compiled"]:
            return costs[-1]
    return sorted(costs, key=lambda cost: cost["compile_seconds"])[REPEATS // 2]


def _script(path: str) -> dict[str, float]:
    with contextlib.redirect_stdout(io.StringIO()):
        return _cost_of(lambda: runpy.run_path(path, run_name="__main__"))


if __name__ == "__main__":
    mode, *rest = sys.argv[1:]
    print(json.dumps(_script(rest[0]) if mode == "script" else _generated(rest[0], int(rest[1]))))
