"""What is measured: the suites and their rows."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from bench.errors import SetupError
from bench.paths import BENCH

DEFAULT_SUITES = ("kernels", "scripts", "apps")


@dataclass(frozen=True)
class Program:
    """A file that is timed from process start to exit."""

    name: str
    path: Path


@dataclass(frozen=True)
class Function:
    """A pyperformance benchmark that is timed warm."""

    name: str
    warmup_seconds: float
    folder: str
    pyperf_name: str  # Empty for the first benchmark that the script defines.
    arguments: Sequence[str]

    def worker_arguments(self) -> list[str]:
        return ["-m", "bench.worker", json.dumps(asdict(self))]


Row = Program | Function


@dataclass(frozen=True)
class Suite:
    name: str
    method: str
    rows: tuple[Row, ...]


def _kernel(name: str, folder: str = "", pyperf_name: str = "", *arguments: str) -> Function:
    return Function(name, 1.5, f"bm_{folder or name}", pyperf_name or name, arguments)


def _app(name: str, folder: str = "", pyperf_name: str = "", *arguments: str) -> Function:
    return replace(_kernel(name, folder, pyperf_name, *arguments), warmup_seconds=5.0)


KERNELS = (
    _kernel("barnes_hut", "barnes_hut", "quadtree_nbody"),
    _kernel("chaos"),
    _kernel("comprehensions"),
    _kernel("coroutines"),
    _kernel("crypto_pyaes"),
    _kernel("deltablue"),
    _kernel("fannkuch"),
    _kernel("float"),
    _kernel("generators"),
    _kernel("go"),
    _kernel("hexiom"),
    _kernel("meteor_contest"),
    _kernel("nbody"),
    _kernel("nqueens"),
    _kernel("pyflate"),
    _kernel("raytrace"),
    _kernel("richards"),
    _kernel("richards_super"),
    _kernel("scimark_fft", "scimark"),
    _kernel("scimark_lu", "scimark"),
    _kernel("scimark_monte_carlo", "scimark"),
    _kernel("scimark_sor", "scimark"),
    _kernel("scimark_sparse_mat_mult", "scimark"),
    _kernel("spectral_norm"),
)

APPS = (
    _app("argparse", "argparse", "many_optionals", "many_optionals"),
    _app("async_tree", "async_tree", "async_tree_none", "none"),
    _app("deepcopy"),
    _app("django_template"),
    _app("docutils"),
    _app("html5lib"),
    _app("logging", "logging", "logging_format"),
    _app("pprint", "pprint", "pprint_pformat"),
    _app("regex_compile"),
    _app("sqlglot_optimize", "sqlglot_v2", "sqlglot_v2_optimize", "optimize"),
    _app("sqlglot_parse", "sqlglot_v2", "sqlglot_v2_parse", "parse"),
    _app("sympy_expand", "sympy"),
    _app("sympy_str", "sympy"),
    _app("yaml"),
)


def _programs(folder: Path) -> tuple[Program, ...]:
    return tuple(Program(path.stem, path) for path in sorted(folder.glob("*.py")))


def all_suites(holdout: bool) -> list[Suite]:
    scripts = "holdout" if holdout else "tuning"
    return [
        Suite("kernels", "warm", KERNELS),
        Suite("scripts", f"whole process, {scripts} set", _programs(BENCH / "scripts" / scripts)),
        Suite("apps", "warm", APPS),
        Suite("micro", "whole process", _programs(BENCH / "micro")),
        Suite("churn", "whole process", _programs(BENCH / "churn")),
    ]


def select(names: Sequence[str], holdout: bool) -> list[Suite]:
    """The suites, cut down to what `names` picks: suites, rows, or shell patterns for rows."""
    suites = all_suites(holdout)

    def picks(name: str, suite: Suite, row: Row) -> bool:
        return name == suite.name or fnmatchcase(row.name, name)

    for name in names:
        if not any(picks(name, suite, row) for suite in suites for row in suite.rows):
            raise SetupError(f"no suite or row is named {name!r}: see `python -m bench list`")
    chosen = []
    for suite in suites:
        rows = tuple(row for row in suite.rows if any(picks(name, suite, row) for name in names))
        if rows:
            chosen.append(replace(suite, rows=rows))
    return chosen
