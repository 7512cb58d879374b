"""A Markdown table that grows as its rows are measured, with the same figures as JSON."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from bench.engines import KTJIT, Engine
from bench.errors import SetupError
from bench.progress import Progress
from bench.results import Cell, Results, RowResult, SuiteResult
from bench.table import Table, format_seconds, format_speedup

Column = Callable[[RowResult], str]


def choose(available: Iterable[str], patterns: Sequence[str]) -> list[str]:
    """The names that match any of the shell patterns, or all of them if there is none."""
    names = list(available)
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in names):
            raise SetupError(f"nothing is named {pattern!r}: choose from {', '.join(names)}")
    return [name for name in names if any(fnmatchcase(name, p) for p in patterns or ["*"])]


def of_cell(engine: str, text: Callable[[Cell], str]) -> Column:
    def column(row: RowResult) -> str:
        cell = row.cells.get(engine)
        return "-" if cell is None else "FAILED" if cell.failure else text(cell)

    return column


def seconds(engine: str) -> Column:
    return of_cell(engine, lambda cell: format_seconds(cell.median or 0))


def figure(engine: str, name: str, text: Callable[[float], str]) -> Column:
    return of_cell(engine, lambda cell: text(cell.figures[name]) if name in cell.figures else "-")


def speedup(row: RowResult) -> str:
    if row.cells[KTJIT].failure:
        return "FAILED"
    return format_speedup(ratio) if (ratio := row.speedup(KTJIT)) else "-"


def agreement(row: RowResult) -> str:
    return "NO" if any(cell.failure for cell in row.cells.values()) else "yes"


def format_bytes(size: float) -> str:
    return f"{size / 1e6:.1f} MB"


def print_line(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(first: str, others: Sequence[str]) -> None:
    print_line(first, *others)
    print_line("---", *["---:"] * len(others))


class Report:
    def __init__(
        self, suite: SuiteResult, engines: Sequence[Engine], quick: bool, json: Path | None
    ) -> None:
        self._suite = suite
        self._results = Results({e.name: e.version for e in engines}, quick, suites=[suite])
        self._json = json
        self._columns: Mapping[str, Column] = {}
        print(f"{Table(self._results).preamble()}\n", flush=True)

    def record(self, row: RowResult) -> None:
        self._suite.rows.append(row)
        if self._json:
            self._results.save(self._json)

    def tabulate(
        self,
        names: Sequence[str],
        columns: Mapping[str, Column],
        measure: Callable[[str, Progress], dict[str, Cell]],
    ) -> None:
        self._columns = columns
        print_heading("Row", list(columns))
        progress = Progress(len(names))
        for name in names:
            progress.start(name)
            row = RowResult(name, measure(name, progress))
            progress.clear()
            self.record(row)
            print_line(name, *(column(row) for column in columns.values()))

    def print_mean(self) -> None:
        if summary := self._suite.summary(KTJIT):
            mean = f"**{format_speedup(summary.mean)}**"
            cells = (mean if column is speedup else "" for column in self._columns.values())
            print_line("**Geometric mean**", *cells)

    def finish(self) -> int:
        """Prints the failures, and returns the exit status."""
        for line in Table(self._results).failures():
            print(line)
        return int(bool(self._results.failures()))
