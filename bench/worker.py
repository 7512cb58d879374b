"""The process that holds one warm benchmark in one engine: `python -m bench.worker ROW`.

It answers each line of JSON on stdin, [command, arguments...], with one on stdout, and sleeps in
between. It runs on every engine, so it and its imports stay within Python 3.10.
"""

import importlib
import io
import json
import os
import sys
import time

from bench import probes, standin
from bench.suites import FUNCTIONS


class Worker:
    def __init__(self, name: str) -> None:
        self._name = name
        # Some benchmarks report a wrong answer by printing, so this counts as part of the result.
        self._printed = sys.stdout = io.StringIO()
        self._benchmark = standin.load(FUNCTIONS[name])
        self._loops = 1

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
        value = probes.result(self._name, self._benchmark)
        return "\n".join([value, *sorted(set(self._printed.getvalue().splitlines()))])

    def stats(self) -> object:
        stats = importlib.import_module("ktjit").stats()
        return {key: value for key, value in stats.items() if isinstance(value, int | float)}


def main() -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # What an engine itself prints must not pass for a reply.
    worker = Worker(sys.argv[1])
    for line in sys.stdin:
        command, *arguments = json.loads(line)
        print(json.dumps(getattr(worker, command)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
