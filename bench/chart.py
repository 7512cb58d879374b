"""Draws the results as SVG: for each suite, a bar for each engine's mean and a dot for each row.

The axis is logarithmic and the bars start at 1x, so that half the speed is as long as twice.
"""

import math
from dataclasses import dataclass
from html import escape

from bench.engines import BASELINE, KTJIT, title
from bench.errors import SetupError
from bench.results import Results, SuiteResult, Summary
from bench.table import format_speedup

WIDTH, MARGIN = 820, 20
PLOT_LEFT, PLOT_RIGHT = 170, 650
MEAN_RIGHT, WORST_RIGHT = 730, 800
TOP, HEADING, LINE, BAR = 72, 34, 24, 16
INK, MUTED, GRID = "#1f2328", "#59636e", "#e4e7eb"
OWN_BAR, OWN_DOT, PEER_BAR, PEER_DOT = "#58a6ff", "#0a3069", "#c9d1d9", "#59636e"
TICKS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


@dataclass(frozen=True)
class _Axis:
    low: float
    high: float

    def x(self, ratio: float) -> float:
        share = math.log(ratio / self.low) / math.log(self.high / self.low)
        return round(PLOT_LEFT + share * (PLOT_RIGHT - PLOT_LEFT), 1)


def _text(
    x: float, y: float, text: str, anchor: str = "start", fill: str = INK, bold: bool = False
) -> str:
    weight = ' font-weight="600"' if bold else ""
    return (
        f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{fill}"{weight}>{escape(text)}</text>'
    )


def _entries(results: Results, suite: SuiteResult) -> list[tuple[str, Summary | None]]:
    """One entry for each product, at the best of its settings."""
    products: dict[str, list[tuple[str, Summary | None]]] = {}
    for engine in results.versions:
        if engine != BASELINE:
            products.setdefault(title(engine), []).append((engine, suite.summary(engine)))
    return [max(both, key=lambda e: e[1].mean if e[1] else 0) for both in products.values()]


def _bar(suite: SuiteResult, engine: str, summary: Summary | None, axis: _Axis, y: int) -> str:
    own = engine == KTJIT
    label = _text(MARGIN + 12, y + 4, title(engine), bold=own)
    if summary is None:
        return label + _text(MEAN_RIGHT, y + 4, "failed", "end")
    left, right = sorted((axis.x(1), axis.x(summary.mean)))
    parts = [
        label,
        f'<rect x="{left}" y="{y - BAR / 2}" width="{max(right - left, 1):.1f}" height="{BAR}"'
        f' fill="{OWN_BAR if own else PEER_BAR}"/>',
        _text(MEAN_RIGHT, y + 4, format_speedup(summary.mean), "end", bold=own),
        _text(WORST_RIGHT, y + 4, format_speedup(summary.worst), "end", MUTED),
    ]
    if summary.failed:
        parts.append(_text(MEAN_RIGHT + 1, y + 4, "*"))
    parts += [
        f'<circle cx="{axis.x(ratio)}" cy="{y}" r="2.5" fill="{OWN_DOT if own else PEER_DOT}"'
        f' fill-opacity="0.55"><title>{escape(name)}: {format_speedup(ratio)}</title></circle>'
        for name, ratio in suite.speedups(engine).items()
    ]
    return "\n".join(parts)


def _grid(axis: _Axis, top: int, bottom: int) -> list[str]:
    return [
        f'<path d="M{axis.x(tick)} {top}V{bottom}" stroke="{MUTED if tick == 1 else GRID}"/>'
        for tick in TICKS
        if axis.low <= tick <= axis.high
    ]


def draw(results: Results) -> str:
    groups = [(suite, _entries(results, suite)) for suite in results.suites]
    ratios = [
        r for suite, entries in groups for e, _ in entries for r in suite.speedups(e).values()
    ]
    if not ratios:
        raise SetupError("there is no speed-up to draw")
    axis = _Axis(min(0.5, *ratios) / 1.1, max(2, *ratios) * 1.1)

    heading = f"Speed-up over CPython {results.versions[BASELINE]}"
    parts = [
        f'<g font-size="17">{_text(MARGIN, 32, heading, bold=True)}</g>',
        _text(MARGIN, 52, "Bars are geometric means, dots are single benchmarks.", fill=MUTED),
        _text(MEAN_RIGHT, TOP + 22, "mean", "end", MUTED),
        _text(WORST_RIGHT, TOP + 22, "worst", "end", MUTED),
    ]
    y = TOP - 4
    for suite, entries in groups:
        y += HEADING
        parts.append(
            f'<text x="{MARGIN}" y="{y - 8}" fill="{INK}"><tspan font-weight="600">'
            f'{escape(suite.name)}</tspan><tspan dx="8" fill="{MUTED}">'
            f"{len(suite.rows)} benchmark{'s' * (len(suite.rows) > 1)}, "
            f"{escape(suite.method)}</tspan></text>"
        )
        parts += _grid(axis, y, y + LINE * len(entries))
        for engine, summary in entries:
            parts.append(_bar(suite, engine, summary, axis, y + LINE // 2))
            y += LINE
    parts += [
        _text(axis.x(tick), y + 18, f"{tick:g}x", "middle", MUTED)
        for tick in TICKS
        if axis.low <= tick <= axis.high
    ]

    notes = [results.processor + (", quick run" if results.quick else "")]
    if any(summary and summary.failed for _, entries in groups for _, summary in entries):
        notes.append("* Without the benchmarks that it failed")
    parts.append(f'<g font-size="11">{_text(MARGIN, y + 44, ". ".join(notes), fill=MUTED)}</g>')
    height = y + 60
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}"'
            f' viewBox="0 0 {WIDTH} {height}" role="img" font-size="13"'
            ' font-family="Helvetica, Arial, sans-serif">',
            f"<title>{escape(heading)}</title>",
            f'<rect width="{WIDTH}" height="{height}" rx="6" fill="#ffffff"/>',
            *parts,
            "</svg>\n",
        ]
    )
