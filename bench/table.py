"""The results as text, in pieces, so that each row is printed as soon as it is measured."""

from collections.abc import Iterable

from bench.engines import BASELINE
from bench.results import Results, RowResult, SuiteResult


def format_speedup(ratio: float) -> str:
    return f"{ratio:.2f}x" if ratio < 10 else f"{ratio:.1f}x"


def format_seconds(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.2f} s"
    return f"{seconds * 1e3:.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} us"


class Table:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._others = [name for name in results.versions if name != BASELINE]

    def _line(self, label: str, baseline: str, cells: Iterable[str]) -> str:
        padded = (
            cell.rjust(max(len(name), 7) + 2)
            for name, cell in zip(self._others, cells, strict=True)
        )
        return f"{label:<26}{baseline:>10}{''.join(padded)}"

    def preamble(self) -> str:
        results = self._results
        engines = ", ".join(f"{name} {v}".strip() for name, v in results.versions.items())
        effort = ", quick run" if results.quick else ""
        return f"Speed-up over plain CPython on {results.processor}{effort}\n{engines}"

    def heading(self, suite: SuiteResult) -> str:
        return f"\n{suite.name} ({suite.method})\n{self._line('', BASELINE, self._others)}"

    def row(self, row: RowResult) -> str:
        def cell(engine: str) -> str:
            if row.cells[engine].failure:
                return "FAILED"
            ratio = row.speedup(engine)
            return format_speedup(ratio) if ratio else "-"

        seconds = row.cells[BASELINE].median
        baseline = format_seconds(seconds) if seconds else "FAILED"
        return self._line(f"  {row.name}", baseline, map(cell, self._others))

    def summary(self, suite: SuiteResult) -> list[str]:
        if not self._others:
            return []
        summaries = [suite.summary(engine) for engine in self._others]
        means = [format_speedup(s.mean) if s else "-" for s in summaries]
        worsts = [format_speedup(s.worst) if s else "-" for s in summaries]
        failed = [s.failed if s else len(suite.rows) for s in summaries]
        lines = [self._line("geometric mean", "", means), self._line("worst row", "", worsts)]
        if summaries[0]:
            lines[-1] += f"  ({self._others[0]}: {summaries[0].worst_row})"
        if any(failed):
            lines.append(self._line("failed, not in the mean", "", map(str, failed)))
        return lines

    def failures(self) -> list[str]:
        lines = [f"  {row} on {engine}: {why}" for row, engine, why in self._results.failures()]
        return ["\nFailures", *lines] if lines else []
