"""Loads a pyperformance benchmark by standing in for pyperf.Runner.

pyperf spreads a benchmark over many short processes, which measures a JIT's warm-up again and
again. The stand-in takes the function that the benchmark hands to its runner and leaves the timing
to the caller.
"""

import argparse
import importlib
import site
import sys
import time
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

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
    def __init__(self, module: types.ModuleType, arguments: tuple[str, ...]) -> None:
        self.argparser = argparse.ArgumentParser()
        self.metadata: dict[str, object] = {}
        self.benchmarks: dict[str, Benchmark] = {}
        self._module = module
        self._arguments = arguments

    def parse_args(self) -> argparse.Namespace:
        return self.argparser.parse_args(self._arguments)

    def bench_func(self, name: str, function: Callable[..., Any], *args: Any, **_: Any) -> None:
        self.benchmarks[name] = Benchmark(self._module, function, args, times_itself=False)

    def bench_time_func(
        self, name: str, function: Callable[..., Any], *args: Any, **_: Any
    ) -> None:
        self.benchmarks[name] = Benchmark(self._module, function, args, times_itself=True)

    def bench_async_func(self, name: str, function: Callable[..., Any], *args: Any) -> None:
        import asyncio

        loop = asyncio.new_event_loop()
        self.bench_func(name, lambda: loop.run_until_complete(function(*args)))


def load(row: Function) -> Benchmark:
    path = PYPERFORMANCE / row.folder / "run_benchmark.py"
    sys.path[:0] = [str(path.parent), str(PACKAGES)]
    site.addsitedir(str(PACKAGES))  # setuptools provides distutils through a .pth file.

    module = types.ModuleType("__main__")
    module.__file__ = str(path)
    sys.modules["__main__"] = module
    runner = _Runner(module, row.arguments)
    pyperf: Any = importlib.import_module("pyperf")
    pyperf.Runner = lambda **_: runner
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return runner.benchmarks[row.pyperf_name]
