"""`python -m bench startup`: what ktjit adds to a start of Python, when off and when on."""

import argparse
import compileall
import shutil
import sysconfig
import tempfile
import time
import venv
from dataclasses import replace
from pathlib import Path

from bench import engines, report
from bench.engines import BASELINE, KTJIT, Engine
from bench.errors import RunError, SetupError
from bench.measure import Effort, Turns
from bench.paths import CHECKOUT
from bench.progress import Progress
from bench.results import Cell, RowResult, SuiteResult
from bench.subjects import SteadyOutput

_OFF = "ktjit-off"
_MAX_ROUNDS = 2000
_SOURCES = {
    "pass": "pass",
    "imports": "import argparse, asyncio, csv, dataclasses, decimal, doctest, email.mime.text,"
    " http.server, json, logging.config, multiprocessing.pool, pydoc, sqlite3, statistics, tarfile,"
    " tomllib, unittest.mock, urllib.request, uuid, xml.dom.minidom, xmlrpc.client, zipfile",
}


class _Starts(SteadyOutput):
    def __init__(self, engine: Engine, source: str) -> None:
        self._engine = engine
        self._source = source

    def sample(self, timeout: float | None = None) -> float:
        """With a timeout, `subprocess` polls for the exit, which can add a millisecond."""
        start = time.perf_counter()
        output = self._engine.run(["-c", self._source], timeout)
        seconds = time.perf_counter() - start
        self.keep(output)
        return seconds


def _in_new_environment(engine: Engine, folder: Path) -> Engine:
    venv.create(folder, symlinks=True)
    return replace(engine, python=str(folder / "bin" / "python")).with_variables(PYTHONPATH="")


def _set_up(plain: Engine, ktjit: Engine, folder: Path, timeout: float) -> list[Engine]:
    """Two virtual environments that differ in nothing but ktjit, installed as its wheel does."""
    source = "import ktjit; print(ktjit.__path__[0])"
    package = ktjit.run(["-c", source], timeout).decode().strip()
    on = _in_new_environment(ktjit, folder / "with")
    site = Path(sysconfig.get_path("platlib", "venv", {"platbase": folder / "with"}))
    compileall.compile_dir(shutil.copytree(package, site / "ktjit"), quiet=1)
    shutil.copy(CHECKOUT / "src" / "ktjit.pth", site)
    try:
        on.run(["-c", "import sys; assert sys.modules['ktjit'].is_enabled()"], timeout)
    except RunError as error:
        raise SetupError(f"KTJIT=1 does not turn on a copy of {package} ({error})") from None
    off = replace(on, name=_OFF).with_variables(KTJIT="")
    return [_in_new_environment(plain, folder / "bare"), off, on]


def _added(engine: str) -> report.Column:
    def column(row: RowResult) -> str:
        baseline, own = row.cells[BASELINE].median, row.cells[engine].median
        if not baseline or not own:
            return "FAILED"
        return f"{(own - baseline) * 1e3:+.2f} ms ({own / baseline - 1:+.1%})"

    return column


_COLUMNS = {
    "Not installed": report.seconds(BASELINE),
    "Installed, off": _added(_OFF),
    "KTJIT=1": _added(KTJIT),
    "Runs of each": report.of_cell(BASELINE, lambda cell: str(len(cell.seconds))),
}


def run(args: argparse.Namespace, effort: Effort) -> int:
    plain, ktjit = engines.find_all([KTJIT], {})
    with tempfile.TemporaryDirectory() as folder:
        found = _set_up(plain, ktjit, Path(folder), effort.timeout)

        def measure(name: str, progress: Progress) -> dict[str, Cell]:
            starts = {engine.name: _Starts(engine, _SOURCES[name]) for engine in found}
            turns = Turns(starts, progress)
            for engine, subject in starts.items():
                with turns.turn(engine, "first start"):
                    subject.sample(effort.timeout)
            turns.sample(_MAX_ROUNDS, max_seconds_each=3 if args.quick else 4)
            turns.check()
            return turns.cells

        table = report.Report(SuiteResult("startup", "whole process"), found, args.quick, args.json)
        table.tabulate(list(_SOURCES), _COLUMNS, measure)
    return table.finish()
