"""Results of pyperformance's benchmarks that can be compared between engines.

Most benchmarks throw their result away. A probe runs after the timing and calls the same functions,
compiled by now, on a fixed input. Rows without a probe compare what the benchmark returns, and rely
on the checks that it makes itself.
"""

import copy
import importlib
import tempfile
from array import array
from collections.abc import Callable
from pathlib import Path

from bench.standin import Benchmark


def _written_by(write: Callable[[str], object]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "image.ppm")
        write(str(path))
        return path.read_bytes()


def _barnes_hut(b: Benchmark) -> object:
    particles = b.module.create_deterministic_galaxy(100, 500.0, 400.0)
    for _ in range(5):
        b.module.advance_system(particles, 0.5, b.module.TIME_STEP, 1000, 800)
    return b.module.calculate_system_energy(particles)


def _chaos(b: Benchmark) -> object:
    width, height, iterations, _, seed = b.arguments
    return _written_by(lambda path: b.function(width, height, iterations, path, seed))


def _comprehensions(b: Benchmark) -> object:
    return b.module.WidgetTray(1, b.module.make_some_widgets()).sorted_widgets


def _coroutines(b: Benchmark) -> object:
    try:
        return b.module.fibonacci(20).send(None)
    except StopIteration as stop:
        return stop.value


def _nbody(b: Benchmark) -> object:
    bodies = [([1.0 * i, 0.5 * i * i, -0.25 * i], [0.1, -0.2 * i, 0.3], 1.0 + i) for i in range(5)]
    pairs = b.module.combinations(bodies)
    b.module.advance(0.01, 500, bodies, pairs)
    return bodies, b.module.report_energy(bodies, pairs)


def _scimark_fft(b: Benchmark) -> object:
    data = b.module.Random(7).RandomVector(2048)
    b.module.FFT_transform(2048, data)
    return list(data)


def _scimark_lu(b: Benchmark) -> object:
    matrix = b.module.Random(7).RandomMatrix(b.module.ArrayList(30, 30))
    factors, pivot = b.module.ArrayList(30, 30), array("i", [0] * 30)
    b.module.LU(factors, matrix, pivot)
    return [list(row) for row in factors.data], list(pivot)


def _scimark_sor(b: Benchmark) -> object:
    grid = b.module.Random(7).RandomMatrix(b.module.Array2D(30, 30))
    b.module.SOR_execute(1.25, grid, 5, b.module.Array2D)
    return list(grid.data)


def _scimark_sparse_mat_mult(b: Benchmark) -> object:
    values = array("d", [1 / (i + 1) for i in range(500)])
    columns = array("i", [i * 7 % 100 for i in range(500)])
    starts, product = array("i", range(0, 501, 5)), array("d", [0.0] * 100)
    b.module.SparseCompRow_matmult(100, product, values, starts, columns, values[:100], 2)
    return list(product)


def _deepcopy(b: Benchmark) -> object:
    shared = [1, 2.5, ("three", [4])]
    clone = copy.deepcopy({"a": shared, "b": shared, "c": b.module.A("text", shared, True)})
    return clone, clone["a"] is clone["b"], clone["a"] is shared


def _docutils(b: Benchmark) -> object:
    smallest = min(b.module.DOC_ROOT.rglob("*.txt"), key=lambda path: (path.stat().st_size, path))
    return b.module.core.publish_parts(
        smallest.read_text(encoding="utf-8"),
        writer_name="html5",
        settings_overrides={"report_level": 5},
    )["html_body"]


def _html5lib(b: Benchmark) -> object:
    document = b.module.html5lib.parse(b.arguments[0].getvalue())
    return [(sorted(node.attrib.items()), node.text, node.tail) for node in document.iter()]


def _logging(b: Benchmark) -> object:
    b.time(1)
    return b.arguments[1].getvalue()


def _regex_compile(b: Benchmark) -> object:
    # The benchmark's list also catches what an import compiles, which differs between releases.
    wanted = importlib.import_module("bm_regex_v8").regexs
    patterns = [b.module.re.compile(regex.pattern, regex.flags) for regex in wanted]
    return [(pattern.groups, bool(pattern.search("Python, Perl or Tcl"))) for pattern in patterns]


def _sqlglot_optimize(b: Benchmark) -> object:
    return b.module.optimize(b.module.parse_one(b.module.SQL), b.module.TPCH_SCHEMA).sql()


def _sympy(b: Benchmark) -> object:
    x, y, z = importlib.import_module("sympy").symbols("x y z")
    return str(b.module.expand((1 + x + 2 * y + 3 * z) ** 6))


def _yaml(b: Benchmark) -> object:
    return [b.module.yaml.load(text, Loader=b.module.yaml.Loader) for text in b.arguments[0]]


_PROBES: dict[str, Callable[[Benchmark], object]] = {
    "barnes_hut": _barnes_hut,
    "chaos": _chaos,
    "comprehensions": _comprehensions,
    "coroutines": _coroutines,
    "generators": lambda b: list(b.module.tree(range(1000))),
    "nbody": _nbody,
    "nqueens": lambda b: list(b.module.n_queens(7)),
    "raytrace": lambda b: _written_by(lambda path: b.function(1, 40, 40, path)),
    "scimark_fft": _scimark_fft,
    "scimark_lu": _scimark_lu,
    "scimark_monte_carlo": lambda b: b.module.MonteCarlo(10_000),
    "scimark_sor": _scimark_sor,
    "scimark_sparse_mat_mult": _scimark_sparse_mat_mult,
    "spectral_norm": lambda b: b.module.eval_AtA_times_u([1.0] * 50),
    "deepcopy": _deepcopy,
    "docutils": _docutils,
    "html5lib": _html5lib,
    "logging": _logging,
    "regex_compile": _regex_compile,
    "sqlglot_optimize": _sqlglot_optimize,
    "sqlglot_parse": lambda b: b.module.parse_one(b.module.SQL).sql(),
    "sympy_expand": _sympy,
    "sympy_str": _sympy,
    "yaml": _yaml,
    "asyncio_websockets": lambda _: None,  # It returns the time that it took.
}


def result(name: str, benchmark: Benchmark) -> str:
    probe = _PROBES.get(name)
    return repr(probe(benchmark) if probe else benchmark.last_result)
