"""What compiling costs for each bytecode instruction, by ktjit's own counters."""

import contextlib
import json
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from bench.engines import Engine
from bench.errors import RunError
from bench.generated import SIZES
from bench.measure import Effort
from bench.progress import Progress
from bench.subjects import WarmWorker
from bench.suites import Program, Row

_COLUMNS = f"{'versions':>10}{'instructions':>14}{'ms':>10}{'us each':>10}"


@dataclass(frozen=True)
class Cost:
    compiled: int = 0
    instructions: int = 0
    compile_seconds: float = 0.0
    failure: str = ""

    @property
    def microseconds_each(self) -> float:
        return self.compile_seconds * 1e6 / self.instructions

    def __str__(self) -> str:
        if self.failure:
            return f"  FAILED: {self.failure}"
        if not self.instructions:
            return "  nothing was compiled"
        return (
            f"{self.compiled:>10}{self.instructions:>14}"
            f"{self.compile_seconds * 1e3:>10.2f}{self.microseconds_each:>10.2f}"
        )


@dataclass
class Costs:
    programs: dict[str, Cost] = field(default_factory=dict)
    generated: dict[str, dict[int, Cost]] = field(default_factory=dict)

    def median(self) -> float | None:
        each = [cost.microseconds_each for cost in self.programs.values() if cost.instructions]
        return statistics.median(each) if each else None

    def exponent(self, shape: str) -> float | None:
        """The power of the function's size that the time follows: 1 is linear, 2 quadratic."""
        points = [
            (math.log(size), math.log(cost.compile_seconds))
            for size, cost in self.generated[shape].items()
            if cost.instructions and cost.compile_seconds
        ]
        if len(points) < 2:
            return None
        return statistics.linear_regression([x for x, _ in points], [y for _, y in points]).slope

    def failed(self) -> bool:
        generated = [cost for sizes in self.generated.values() for cost in sizes.values()]
        return any(cost.failure for cost in [*self.programs.values(), *generated])

    def save(self, path: Path) -> None:
        summary = {
            "median_microseconds": self.median(),
            "exponents": {shape: self.exponent(shape) for shape in self.generated},
        }
        path.write_text(json.dumps(asdict(self) | summary, indent=1) + "\n")


_Stats = Mapping[str, float]


def _ask_compile_worker(engine: Engine, effort: Effort, *arguments: str) -> _Stats:
    output = engine.run(["-m", "bench.compile_worker", *arguments], effort.timeout)
    stats: _Stats = json.loads(output.splitlines()[-1])
    return stats


def _run_row(engine: Engine, effort: Effort, row: Row) -> _Stats:
    if isinstance(row, Program):
        return _ask_compile_worker(engine, effort, "script", str(row.path))
    with contextlib.closing(WarmWorker(engine, row.worker_arguments(), effort.timeout)) as worker:
        seconds = min(row.warmup_seconds, effort.max_warmup_seconds)
        worker.ask("warm_up", seconds, effort.sample_seconds)
        stats: _Stats = worker.ask("stats")
        return stats


def run(engine: Engine, rows: Sequence[Row], shapes: Sequence[str], effort: Effort) -> Costs:
    """Measures, and prints each line as it comes."""
    progress = Progress(len(rows) + len(shapes) * len(SIZES))

    def line(label: str, get_stats: Callable[[], _Stats]) -> Cost:
        progress.start(label)
        try:
            stats = get_stats()
            cost = Cost(
                int(stats["compiled"]), int(stats["instructions"]), stats["compile_seconds"]
            )
        except RunError as error:
            cost = Cost(failure=str(error))
        progress.clear()
        print(f"  {label:<24}{cost}", flush=True)
        return cost

    costs = Costs()
    print(f"{'':<26}{_COLUMNS}")
    for row in rows:
        costs.programs[row.name] = line(row.name, partial(_run_row, engine, effort, row))
    if (median := costs.median()) is not None:
        print(f"median: {median:.2f} us for each bytecode instruction")
    for shape in shapes:
        print()
        ask = partial(_ask_compile_worker, engine, effort, "generated", shape)
        costs.generated[shape] = {n: line(f"{shape} {n}", partial(ask, str(n))) for n in SIZES}
        if (exponent := costs.exponent(shape)) is not None:
            print(f"{shape}: time grows as size^{exponent:.2f}")
    return costs
