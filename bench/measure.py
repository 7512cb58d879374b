"""Measures one row: the engines take turns, so that a slow spell of the machine hits them all."""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from bench.engines import BASELINE, Engine
from bench.errors import RunError
from bench.progress import Progress
from bench.results import Cell, RowResult
from bench.subjects import WarmWorker, WholeProcess
from bench.suites import Program, Row


@dataclass(frozen=True)
class Effort:
    process_rounds: int
    warm_rounds: int
    sample_seconds: float
    max_warmup_seconds: float
    # Rows whose single loop is longer than a sample stop early, after this much time an engine.
    max_sampling_seconds: float
    timeout: float = 120.0


FULL = Effort(5, 7, sample_seconds=0.25, max_warmup_seconds=5.0, max_sampling_seconds=6.0)
QUICK = Effort(1, 5, sample_seconds=0.12, max_warmup_seconds=0.7, max_sampling_seconds=1.0)


def _difference(expected: str, actual: str) -> str:
    pairs = enumerate(zip_longest(expected, actual))
    start = max(0, next(index for index, (a, b) in pairs if a != b) - 20)
    return f"wrong output: {actual[start : start + 50]!r} for {expected[start : start + 50]!r}"


def measure(row: Row, engines: Sequence[Engine], effort: Effort, progress: Progress) -> RowResult:
    cells = {engine.name: Cell() for engine in engines}
    subjects: dict[str, WholeProcess | WarmWorker] = {}

    @contextlib.contextmanager
    def turn(name: str, activity: str) -> Iterator[None]:
        progress.show(f"{name}, {activity}")
        try:
            yield
        except RunError as error:
            cells[name].failure = str(error)

    def working() -> list[str]:
        return [name for name, cell in cells.items() if not cell.failure]

    with contextlib.ExitStack() as stack:
        for engine in engines:
            if isinstance(row, Program):
                subjects[engine.name] = WholeProcess(engine, row, effort.timeout)
                continue
            worker = subjects[engine.name] = WarmWorker(engine, row, effort.timeout)
            stack.callback(worker.close)
            with turn(engine.name, "warming up"):
                seconds = min(row.warmup_seconds, effort.max_warmup_seconds)
                worker.ask("warm_up", seconds, effort.sample_seconds)

        is_program = isinstance(row, Program)
        rounds = effort.process_rounds if is_program else effort.warm_rounds
        deadline = time.monotonic() + effort.max_sampling_seconds * len(engines)
        for number in range(rounds):
            for name in working()[:: -1 if number % 2 else 1]:
                with turn(name, f"round {number + 1} of {rounds}"):
                    cells[name].seconds.append(subjects[name].sample())
            if not is_program and time.monotonic() > deadline:
                break

        expected = None
        for name in working():
            with turn(name, "checking"):
                actual = subjects[name].result()
                if name == BASELINE:
                    expected = actual
                elif expected is not None and actual != expected:
                    raise RunError(_difference(expected, actual))
    return RowResult(row.name, cells)
