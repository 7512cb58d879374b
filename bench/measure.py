"""Measures one row: the engines take turns, so that a slow spell of the machine hits them all."""

import contextlib
import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Protocol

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


class Subject(Protocol):
    def sample(self) -> float: ...

    def result(self) -> str: ...


class Turns:
    """The subjects of one row, by engine. One that fails gets no further turn."""

    def __init__(self, subjects: Mapping[str, Subject], progress: Progress) -> None:
        self.cells = {name: Cell() for name in subjects}
        self._subjects = subjects
        self._progress = progress

    @contextlib.contextmanager
    def turn(self, name: str, activity: str) -> Iterator[None]:
        self._progress.show(f"{name}, {activity}")
        try:
            yield
        except RunError as error:
            self.cells[name].failure = str(error)

    def working(self) -> list[str]:
        return [name for name, cell in self.cells.items() if not cell.failure]

    def sample(self, rounds: int, max_seconds_each: float = math.inf) -> None:
        deadline = time.monotonic() + max_seconds_each * len(self.cells)
        for number in range(rounds):
            for name in self.working()[:: -1 if number % 2 else 1]:
                with self.turn(name, f"round {number + 1} of {rounds}"):
                    self.cells[name].seconds.append(self._subjects[name].sample())
            if time.monotonic() > deadline:
                break

    def check(self) -> None:
        """Fails each subject whose result is not the baseline's."""
        expected = None
        for name in self.working():
            with self.turn(name, "checking"):
                actual = self._subjects[name].result()
                if name == BASELINE:
                    expected = actual
                elif expected is not None and actual != expected:
                    raise RunError(_difference(expected, actual))


def measure_warm(
    workers: Mapping[str, WarmWorker], warmup_seconds: float, effort: Effort, progress: Progress
) -> dict[str, Cell]:
    """Measures the workers, and closes them."""
    turns = Turns(workers, progress)
    with contextlib.ExitStack() as stack:
        for worker in workers.values():
            stack.callback(worker.close)
        for name, worker in workers.items():
            with turns.turn(name, "warming up"):
                seconds = min(warmup_seconds, effort.max_warmup_seconds)
                worker.ask("warm_up", seconds, effort.sample_seconds)
        turns.sample(effort.warm_rounds, effort.max_sampling_seconds)
        turns.check()
    return turns.cells


def measure(row: Row, engines: Sequence[Engine], effort: Effort, progress: Progress) -> RowResult:
    if not isinstance(row, Program):
        workers = {e.name: WarmWorker(e, row.worker_arguments(), effort.timeout) for e in engines}
        return RowResult(row.name, measure_warm(workers, row.warmup_seconds, effort, progress))
    turns = Turns({e.name: WholeProcess(e, row, effort.timeout) for e in engines}, progress)
    turns.sample(effort.process_rounds)
    turns.check()
    return RowResult(row.name, turns.cells)
