"""Runs a pyperformance benchmark by standing in for pyperf.Runner.

pyperf spreads a benchmark over many short processes, which measures a JIT's warm-up again and
again. The stand-in takes the function that the benchmark hands to its runner and leaves the timing
to the caller, there and then, since some benchmarks delete their input once the runner returns.
"""

import argparse
import builtins
import importlib
import site
import subprocess
import sys
import time
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

from bench.paths import PACKAGES, PYPERFORMANCE
from bench.suites import Function


@dataclass
class Benchmark:
    module: Any
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    times_itself: bool
    last_result: object = None

    def time(self, loops: int) -> float:
        function, arguments = self.function, self.arguments
        if self.times_itself:
            return float(function(loops, *arguments))
        start = time.perf_counter()
        for _ in range(loops - 1):
            function(*arguments)
        result = function(*arguments)
        seconds = time.perf_counter() - start
        self.last_result = result
        return seconds


class _Runner:
    def __init__(
        self, module: types.ModuleType, row: Function, use: Callable[[Benchmark], NoReturn]
    ) -> None:
        self.argparser = argparse.ArgumentParser()
        self.metadata: dict[str, object] = {}
        self._module = module
        self._row = row
        self._use = use

    def _offer(self, name: str, benchmark: Benchmark) -> None:
        if self._row.pyperf_name in (name, ""):
            self._use(benchmark)

    def parse_args(self) -> argparse.Namespace:
        return self.argparser.parse_args(self._row.arguments)

    def bench_func(self, name: str, function: Callable[..., Any], *args: Any, **_: Any) -> None:
        self._offer(name, Benchmark(self._module, function, args, times_itself=False))

    def bench_time_func(
        self, name: str, function: Callable[..., Any], *args: Any, **_: Any
    ) -> None:
        self._offer(name, Benchmark(self._module, function, args, times_itself=True))

    def bench_async_func(self, name: str, function: Callable[..., Any], *args: Any) -> None:
        import asyncio

        loop = asyncio.new_event_loop()
        self.bench_func(name, lambda: loop.run_until_complete(function(*args)))

    def bench_command(self, name: str, command: list[str]) -> None:
        self.bench_func(name, lambda: subprocess.check_output(command, stdin=subprocess.DEVNULL))


def run(row: Function, use: Callable[[Benchmark], NoReturn]) -> None:
    path = PYPERFORMANCE / row.folder / "run_benchmark.py"
    sys.path[:0] = [str(path.parent), str(PACKAGES)]
    site.addsitedir(str(PACKAGES))  # setuptools provides distutils through a .pth file.

    module = types.ModuleType("__main__")
    module.__file__ = str(path)
    vars(module)["__builtins__"] = builtins  # A script has the module, not its dict.
    sys.modules["__main__"] = module
    runner = _Runner(module, row, use)
    pyperf: Any = importlib.import_module("pyperf")
    pyperf.Runner = lambda **_: runner
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    raise LookupError(f"{row.folder} has no benchmark named {row.pyperf_name!r}")
