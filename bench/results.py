"""What a run measured, the figures that follow from it, and its form as JSON."""

import json
import platform
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bench.engines import BASELINE, KTJIT
from bench.errors import SetupError


@dataclass
class Cell:
    seconds: list[float] = field(default_factory=list)
    failure: str = ""
    figures: dict[str, float] = field(default_factory=dict)  # Other than time, such as memory.

    @property
    def median(self) -> float | None:
        return None if self.failure else statistics.median(self.seconds)


@dataclass
class RowResult:
    name: str
    cells: dict[str, Cell]

    def speedup(self, engine: str) -> float | None:
        if BASELINE not in self.cells or engine not in self.cells:
            return None
        baseline, own = self.cells[BASELINE].median, self.cells[engine].median
        return baseline / own if baseline and own else None


@dataclass(frozen=True)
class Summary:
    """One engine on one suite. Rows that it failed are counted, and left out of the rest."""

    mean: float
    worst: float
    worst_row: str
    failed: int


@dataclass
class SuiteResult:
    name: str
    method: str
    rows: list[RowResult] = field(default_factory=list)

    def speedups(self, engine: str) -> dict[str, float]:
        return {row.name: ratio for row in self.rows if (ratio := row.speedup(engine))}

    def summary(self, engine: str) -> Summary | None:
        ratios = self.speedups(engine)
        if not ratios:
            return None
        worst = min(ratios, key=ratios.__getitem__)
        mean = statistics.geometric_mean(ratios.values())
        return Summary(mean, ratios[worst], worst, len(self.rows) - len(ratios))


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else ():
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.machine()


@dataclass
class Results:
    versions: dict[str, str]  # By engine, the baseline first.
    quick: bool
    processor: str = field(default_factory=_processor)
    suites: list[SuiteResult] = field(default_factory=list)

    def failures(self) -> list[tuple[str, str, str]]:
        """Row, engine and reason."""
        return [
            (row.name, engine, cell.failure)
            for suite in self.suites
            for row in suite.rows
            for engine, cell in row.cells.items()
            if cell.failure
        ]

    def exit_status(self) -> int:
        """A peer's failure is not the run's."""
        return int(any(engine in (BASELINE, KTJIT) for _, engine, _ in self.failures()))

    def save(self, path: Path) -> None:
        data = asdict(self)
        for suite, entry in zip(self.suites, data["suites"], strict=True):
            entry["summary"] = {
                engine: {**asdict(summary), "speedups": suite.speedups(engine)}
                for engine in self.versions
                if engine != BASELINE and (summary := suite.summary(engine))
            }
        path.write_text(json.dumps(data, indent=1) + "\n")


def load(path: Path) -> Results:
    try:
        data = json.loads(path.read_text())
        results = Results(data["versions"], data["quick"], data["processor"])
        for suite in data["suites"]:
            rows = [
                RowResult(row["name"], {name: Cell(**cell) for name, cell in row["cells"].items()})
                for row in suite["rows"]
            ]
            results.suites.append(SuiteResult(suite["name"], suite["method"], rows))
    except (ValueError, KeyError, TypeError) as error:
        raise SetupError(f"{path} was not written by `python -m bench --json`") from error
    return results
