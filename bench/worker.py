"""The process that holds one warm benchmark in one engine: `python -m bench.worker ROW_JSON`.

It answers each line of JSON on stdin, [command, arguments...], with one on stdout, and sleeps in
between. It runs on every engine, so it and its imports stay within Python 3.10.
"""

import importlib
import io
import json
import os
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from bench import probes, standin
from bench.suites import Function


class Worker:
    def __init__(self) -> None:
        self._replies = os.fdopen(os.dup(1), "w")
        os.dup2(2, 1)  # What an engine itself prints must not pass for a reply.
        # Some benchmarks report a wrong answer by printing, so this counts as part of the result.
        self._printed = sys.stdout = io.StringIO()
        self._loops = 1

    def serve(self, benchmark: standin.Benchmark, result: Callable[[], str]) -> NoReturn:
        self._benchmark = benchmark
        self._result = result
        for line in sys.stdin:
            command, *arguments = json.loads(line)
            print(json.dumps(getattr(self, command)(*arguments)), file=self._replies, flush=True)
        sys.exit()

    def warm_up(self, seconds: float, sample_seconds: float) -> None:
        """Runs the benchmark for `seconds`, and learns how many loops fill a sample."""
        deadline = time.perf_counter() + seconds
        while True:
            fitting = round(sample_seconds / max(self.sample(), 1e-9))
            self._loops = max(1, min(fitting, self._loops * 10))
            if time.perf_counter() >= deadline:
                return

    def sample(self) -> float:
        """Seconds per loop."""
        return self._benchmark.time(self._loops) / self._loops

    def result(self) -> str:
        value = self._result()
        return "\n".join([value, *sorted(set(self._printed.getvalue().splitlines()))])

    def stats(self) -> object:
        stats = importlib.import_module("ktjit").stats()
        return {key: value for key, value in stats.items() if isinstance(value, int | float)}


def main() -> None:
    row, worker = Function(**json.loads(sys.argv[1])), Worker()
    standin.run(row, lambda found: worker.serve(found, lambda: probes.result(row.name, found)))


if __name__ == "__main__":
    main()
