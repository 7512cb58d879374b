"""`python -m bench numeric`: hashes, loops over buffers and a ctypes call, beside C and Numba."""

import argparse
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from bench import engines, packages, report
from bench.engines import BASELINE, KTJIT, Engine
from bench.errors import RunError, SetupError
from bench.measure import Effort, measure_warm
from bench.numeric_rows import LOOPS
from bench.paths import BENCH
from bench.progress import Progress
from bench.results import Cell, RowResult, SuiteResult
from bench.subjects import WarmWorker

_C = "c"
_NUMBA = "numba"


def _build(library: Path) -> None:
    source = BENCH / "loops" / "buffers.c"
    command = ["cc", "-O3", "-shared", "-fPIC", "-o", str(library), str(source)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SetupError(f"cc failed:\n{done.stderr.strip()}")


def _find_numba(plain: Engine, timeout: float) -> Engine | None:
    try:
        engine = plain.with_path(packages.ensure_pinned("numba"))
        version = engine.run(["-c", "import numba; print(numba.__version__)"], timeout)
    except (SetupError, RunError) as error:
        print(f"Numba is left out, as it does not work here: {str(error).splitlines()[-1]}")
        return None
    return replace(engine, name=_NUMBA, version=version.decode().strip())


def _over_c(row: RowResult) -> str:
    c, own = row.cells.get(_C), row.cells[KTJIT]
    return f"{own.median / c.median:.2f}" if c and c.median and own.median else "-"


_COLUMNS = {
    "Size": lambda row: f"{LOOPS[row.name].size:,}",
    "CPython": report.seconds(BASELINE),
    "ktjit": report.seconds(KTJIT),
    "Speed-up": report.speedup,
    "C, -O3": report.seconds(_C),
    "Numba": report.seconds(_NUMBA),
    "ktjit's time over C's": _over_c,
    "Same result": report.agreement,
}


def run(args: argparse.Namespace, effort: Effort) -> int:
    names = report.choose(LOOPS, args.names)
    plain, ktjit = engines.find_all([KTJIT], {})
    if args.quick:
        effort = replace(effort, sample_seconds=0.08, max_warmup_seconds=0.3)
    with tempfile.TemporaryDirectory() as folder:
        library = Path(folder, "buffers.so")
        ours: list[tuple[Engine, list[str]]] = [(plain, ["python"]), (ktjit, ["python"])]
        peers = []
        if any(LOOPS[name].module == "buffers" for name in names):
            _build(library)
            peers.append((replace(plain, name=_C, version=""), [_C, str(library)]))
            if numba := _find_numba(plain, effort.timeout):
                peers.append((numba, [_NUMBA]))

        def measure(name: str, progress: Progress) -> dict[str, Cell]:
            workers = {
                e.name: WarmWorker(e, ["-m", "bench.numeric_worker", name, *form], effort.timeout)
                for e, form in (ours + peers if LOOPS[name].module == "buffers" else ours)
            }
            return measure_warm(workers, 1.5, effort, progress)

        found = [engine for engine, _ in ours + peers]
        table = report.Report(SuiteResult("numeric", "warm"), found, args.quick, args.json)
        table.tabulate(names, _COLUMNS, measure)
    return table.finish()
