"""`python -m bench tools`: whole runs of real tools, as pure Python, on real input."""

import argparse
import hashlib
import json
import shutil
import sysconfig
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

from bench import engines, packages, report
from bench.engines import BASELINE, KTJIT, Engine
from bench.errors import RunError
from bench.measure import Effort, Turns
from bench.paths import PYPERFORMANCE, pinned_folder
from bench.progress import Progress
from bench.results import Cell, SuiteResult
from bench.subjects import SteadyOutput
from bench.table import format_seconds

_PACKAGES = pinned_folder("tools")
_STDLIB = Path(sysconfig.get_path("stdlib"))


@dataclass(frozen=True)
class _Tool:
    arguments: str
    # Copied into a new folder for each run, so that no run finds what an earlier one cached.
    inputs: tuple[Path, ...] = ()
    # A pattern for the files that the tool writes. They are compared, as is what it prints.
    products: str = ""
    statuses: tuple[int, ...] = (0,)
    # Added for one untimed run, where installing does not write all the bytecode caches.
    priming: str = ""


_TOOLS = {
    "mypy": _Tool(
        # Its usual exit is `os._exit`, after which nothing can be reported.
        "--no-fast-exit --cache-dir=/dev/null --no-site-packages --ignore-missing-imports"
        " click jinja2",
        (_PACKAGES / "click", _PACKAGES / "jinja2"),
        statuses=(0, 1),  # It finds errors.
    ),
    "black": _Tool(
        "--no-cache --quiet --workers 1 .",
        tuple(_STDLIB / f"{name}.py" for name in ("_pydecimal", "argparse", "inspect", "tarfile")),
        "*.py",
    ),
    "pylint": _Tool(
        # Which copy of duplicated code it quotes depends on the addresses of its objects.
        "--exit-zero --persistent=n --disable=duplicate-code click",
        (_PACKAGES / "click",),
    ),
    "sphinx": _Tool(
        "--quiet --isolated --builder html --define root_doc=docs/index"
        " --define source_suffix..txt=restructuredtext"
        " --define source_suffix..rst=restructuredtext . html",
        # The manual of Docutils, and a part of Python's.
        (PYPERFORMANCE / "bm_docutils/data/docs", PYPERFORMANCE / "bm_sphinx/data/Doc"),
        "html/**/*.html",
    ),
    "pytest": _Tool(
        # The second -q leaves out the time taken.
        "-qq --disable-plugin-autoload --disable-warnings -p no:cacheprovider -c /dev/null"
        " --pyargs networkx.classes networkx.algorithms.shortest_paths networkx.algorithms.tree"
        " networkx.algorithms.components",
        priming="--collect-only",
    ),
}

_COLUMNS = {
    "CPython": report.seconds(BASELINE),
    "Speed-up": report.speedup,
    "Peak RSS, off": report.figure(BASELINE, "peak_bytes", report.format_bytes),
    "Peak RSS, on": report.figure(KTJIT, "peak_bytes", report.format_bytes),
    "Longest pause": report.figure(KTJIT, "longest_pause_seconds", format_seconds),
    "Same output": report.agreement,
}


def _digests(folder: Path, pattern: str) -> bytes:
    if not (paths := sorted(folder.glob(pattern))):
        raise RunError(f"it wrote no {pattern}")
    lines = (f"\n{path.name} {hashlib.sha256(path.read_bytes()).hexdigest()}" for path in paths)
    return "".join(lines).encode()


class _Runs(SteadyOutput):
    """Each sample is a new process. `figures` has the highest value of any."""

    def __init__(self, engine: Engine, name: str, tool: _Tool, timeout: float) -> None:
        self.figures: dict[str, float] = {}
        self._engine = engine
        self._name = name
        self._tool = tool
        self._timeout = timeout

    def sample(self) -> float:
        tool = self._tool
        with tempfile.TemporaryDirectory() as folder:
            for source in tool.inputs:
                copy = shutil.copytree if source.is_dir() else shutil.copy
                copy(source, Path(folder, source.name))
            worker = ["-m", "bench.tool_worker", str(_PACKAGES), folder, self._name]
            start = time.perf_counter()
            printed = self._engine.run([*worker, *tool.arguments.split()], self._timeout)
            seconds = time.perf_counter() - start
            output, _, last_line = printed.rstrip().rpartition(b"\n")
            status, figures = json.loads(last_line)
            if status not in tool.statuses:
                raise RunError(f"exit status {status}: {output[-200:].strip()!r}")
            if tool.products:
                output += _digests(Path(folder), tool.products)
        self.keep(output.replace(folder.encode(), b"."))
        self.figures = {k: max(value, self.figures.get(k, 0)) for k, value in figures.items()}
        return seconds


def run(args: argparse.Namespace, effort: Effort) -> int:
    names = report.choose(_TOOLS, args.names)
    found = engines.find_all([KTJIT], {})
    packages.ensure_installed()
    packages.ensure_pinned("tools", pure=True)
    # Two rounds give each engine the first turn once.
    rounds = args.rounds or max(2, effort.process_rounds)

    def measure(name: str, progress: Progress) -> dict[str, Cell]:
        tool = _TOOLS[name]
        runs = {engine.name: _Runs(engine, name, tool, effort.timeout) for engine in found}
        turns = Turns(runs, progress)
        if tool.priming:
            with turns.turn(BASELINE, "writing bytecode caches"):
                priming = replace(tool, arguments=f"{tool.arguments} {tool.priming}")
                _Runs(found[0], name, priming, effort.timeout).sample()
        turns.sample(rounds)
        turns.check()
        for engine, cell in turns.cells.items():
            cell.figures = runs[engine].figures
        return turns.cells

    table = report.Report(SuiteResult("tools", "whole process"), found, args.quick, args.json)
    table.tabulate(names, _COLUMNS, measure)
    table.print_mean()
    return table.finish()
