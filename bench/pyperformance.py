"""`python -m bench pyperformance`: every benchmark that pyperformance ships, warm."""

import argparse
import compileall
import tempfile
import tomllib
from collections.abc import Iterator

from bench import engines, packages, report
from bench.engines import BASELINE, KTJIT
from bench.measure import Effort, measure
from bench.paths import PYPERFORMANCE
from bench.results import SuiteResult
from bench.suites import APPS, KERNELS, Function

_LEFT_OUT = {
    "dask": "it opens an unprotected scheduler and worker to the whole network",
    "hg_startup": "pyperformance itself has it switched off, as it does not find `hg`",
}

# The scripts that time more than one function, with pyperf's name for each.
_SEVERAL = {
    "base64": "base64_small base64_large urlsafe_base64_small base32_small base32_large"
    " base16_small base16_large ascii85_small ascii85_large base85_small base85_large",
    "concurrent_imap": "bench_mp_pool bench_thread_pool",
    "deepcopy": "deepcopy deepcopy_reduce deepcopy_memo",
    "genshi": "genshi_text genshi_xml",
    "logging": "logging_format logging_silent logging_simple",
    "pprint": "pprint_pformat pprint_safe_repr",
    "scimark": "scimark_fft scimark_lu scimark_monte_carlo scimark_sor scimark_sparse_mat_mult",
    "sympy": "sympy_expand sympy_integrate sympy_str sympy_sum",
    "xml_etree": "xml_etree_parse xml_etree_iterparse xml_etree_generate xml_etree_process",
}

# Unless it finds lib2to3, the benchmark of 2to3 installs this copy into the running Python.
_LIB2TO3 = PYPERFORMANCE / "bm_2to3" / "vendor" / "src"


def _rows() -> Iterator[Function]:
    """A row of the kernels or apps comes as it is there, with its name, warm-up and probe."""
    for path in PYPERFORMANCE.glob("bm_*/*.toml"):
        folder = path.parent.name
        script = (folder if path.stem == "pyproject" else path.stem).removeprefix("bm_")
        settings = tomllib.loads(path.read_text())["tool"]["pyperformance"]
        arguments = tuple(settings.get("extra_opts", ()))
        for name in _SEVERAL.get(script, "").split() or [""]:
            known = (
                row
                for row in KERNELS + APPS
                if (row.folder, row.arguments) == (folder, arguments)
                and name in (row.pyperf_name, "")
            )
            yield next(known, Function(name or script, 5.0, folder, name, arguments))


def run(args: argparse.Namespace, effort: Effort) -> int:
    found = engines.find_all([KTJIT], {})
    packages.ensure_installed()
    rows = {row.name: row for row in _rows() if row.name not in _LEFT_OUT}
    names = report.choose(sorted(rows), args.names)
    libraries = packages.ensure_pinned("pyperformance")
    compileall.compile_dir(_LIB2TO3, quiet=2)

    table = report.Report(SuiteResult("pyperformance", "warm"), found, args.quick, args.json)
    # A worker is killed when its row is done, so it does not remove its own temporary files.
    with tempfile.TemporaryDirectory() as scratch:
        found = [e.with_path(libraries, _LIB2TO3).with_variables(TMPDIR=scratch) for e in found]
        table.tabulate(
            names,
            {"CPython": report.seconds(BASELINE), "Speed-up": report.speedup},
            lambda name, progress: measure(rows[name], found, effort, progress).cells,
        )
    table.print_mean()
    print("\nNot run", *(f"  {name}: {why}" for name, why in _LEFT_OUT.items()), sep="\n")
    return table.finish()
