"""The elements of NumPy's arrays, and arithmetic on its scalars."""

import math  # noqa: F401
import mmap
import operator
import os
import pickle
import random
import time
import warnings
from itertools import batched, product

import numpy as np

from test_harness import (
    HOT,
    ROUNDS,
    assert_quiet,
    assert_stays,
    checked,
    compared,
    define,
    ktjit,
    never,
    outcome,
    warm,
)

INF, NAN, TINY = float("inf"), float("nan"), 2.2250738585072014e-308
CODES = "dlqihbIHB?"
FLOATS = [1.5, 0.0, -0.0, -2.0, 1e308, -1e308, TINY, 5e-324, 1e-200, 1 - 2**-53, INF, NAN, 2.0**53]
INTS = [3, 0, 1, -1, -7, 64, 127, 255, 2**31 - 1, 2**32, 2**53 + 1, 2**63 - 1, -(2**63)]


def rows(names):
    return dict.fromkeys(names)


def scalars(code):
    kind = np.dtype(code).type
    if code == "d":
        return [*map(kind, FLOATS)]
    limits = np.iinfo(kind)
    return [kind(n) for n in [*INTS, limits.min, limits.max] if limits.min <= n <= limits.max]


@never
def quiet(source, *args):
    function = warm(define(source, globals()), *args)
    assert_quiet(function)
    assert_stays(function, *args)
    return function


@never
def observe(function, *args):
    """The outcome of a call, with every flag and warning that NumPy reports."""
    flags = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with np.errstate(all="call", call=never(lambda kind, _: flags.append(kind))):
            result = outcome(function, *args)
    return result, flags, [(str(one.message), one.lineno) for one in caught]


@never
def observe_each(source, cases):
    """Every case meets code that was compiled for the first, since a hot exit would replace it."""
    results = []
    for batch in batched(cases, 1 if os.environ["KTJIT"] == "eager" else 10, strict=False):
        function = quiet(source, *cases[0])
        results += [(case, observe(function, *case)) for case in batch]
    return results


PAIRS = {
    "float64": (scalars("d"), scalars("d")),
    "float64, float": (scalars("d"), FLOATS),
    "int, float64": ([*INTS, 2**64, 10**400, True], scalars("d")),
    "int64": (scalars("l"), scalars("l")),
    "int64, int": (scalars("l"), [*INTS, 2**63, True]),
    "float, int64": (FLOATS, scalars("l")),
    "int32, int64": (scalars("i"), scalars("l")),
    "int, int32": (INTS, scalars("i")),
    "uint8, int": (scalars("B"), INTS),
    "int8": (scalars("b"), scalars("b")),
    "uint32": (scalars("I"), scalars("I")),
}
OPERATIONS = {
    f"{name}: a {sign} b": pair
    for name, pair in PAIRS.items()
    for sign in ["+", "-", "*", "<", "=="]
    + ([] if "8" in name else ["/"])
    + ([] if "float" in name else ["//", "%", "&", "^", "<<", ">>"])
    + (["**"] if name.startswith("float64") else [])
}


@compared(rows=OPERATIONS, modes=["eager"])
def test_operators(row, pair):
    return observe_each(row.partition(": ")[2], list(product(*pair)))


UNARY = ["-a", "abs(a)", "not a", "int(a)", "float(a)", "math.sqrt(a)", "1 if a > 2 else 0"]
UNARY += ["not (a > 2)", "(a > 2) is np.True_", "isinstance(a + 1, float)"]


@compared(rows=rows(f"{code}: {source}" for code in "dlb" for source in UNARY))
def test_one_operand(row, _):
    return observe_each(row[3:], [(value,) for value in scalars(row[0])])


@compared(rows=PAIRS, modes=["eager"])
def test_extremes(_, pair):
    return observe_each("min(a, b), max(a, b) is a", list(product(*pair)))


@compared(rows=rows(["sum", "min", "max", "any", "list", "set"]))
def test_scalars_from_a_generator(consumer, _):
    function = define(f"{consumer}(a[0][i] * 3 for i in range(3))", {})
    arrays = [np.array([0.1, 1e17, -1e17]), np.array([1, 2**61, 2**61])]
    return [observe(warm(function, [array]), [array]) for array in arrays]


@checked(rows={"release": ("__version__", "3.0.0"), "class": ("int64", np.datetime64)})
def test_an_unknown_numpy_is_left_alone(_, change):
    setattr(np, *change)
    function = warm(define("a[0][1] * 2", {}), holder := [np.arange(3.0)])
    assert all(version["escapes"] for version in ktjit.versions(function))
    assert repr(operator.call(function, holder)) == "np.float64(2.0)"


@compared
def test_powers_agree_to_the_last_bit():
    function, generator = quiet("a ** b, a ** 2", np.float64(2), 0.5), random.Random(1)
    cases = [(np.float64(generator.uniform(0, 99)), b) for b in [0.5, 2.0, -1.0, 1.7] * HOT]
    return [operator.call(function, *case) for case in cases]


@compared(rows=rows(["ignore", "warn", "raise"]))
def test_an_overflow_in_a_loop(action, _):
    def grow(values, factor):
        total = values[0]
        for i in range(len(values)):
            total = total * factor + values[i]
            values[i] = total
        return total

    results = []
    for code, factor in ("d", 1e300), ("l", 2**40), ("d", 1e-300):
        values = np.zeros(5 * HOT, code)
        values[4 * HOT] = 3
        with warnings.catch_warnings(record=True) as caught, np.errstate(all=action):
            warnings.simplefilter("always")
            results += [outcome(grow, values, factor), [str(one.message) for one in caught]]
        results.append(values[4 * HOT :][:5].tolist())
    return results


@compared(rows=rows(CODES))
def test_elements(code, _):
    values = [
        True,
        *INTS,
        *FLOATS,
        2**63,
        None,
        "1",
        1j,
        [1],
        np.True_,
        np.float32(2),
        np.uint64(9),
    ]
    values += [*scalars("d"), *scalars("l"), *scalars("B")]
    results = []
    for first in [np.True_, True] if code == "?" else [1, np.int64(1), np.dtype(code).type(1)]:
        array = np.zeros(3, code)
        for value in values:
            function = quiet("a[0][1] = b\nreturn a[0][1]", [array], first)
            results.append((observe(function, [array], value), array.tobytes()))
    return results


class Contrary(int):
    def __index__(self):
        return 0


KEYS = [1, 0, 3, 4, -1, -4, -5, 2**63, True, 1.0, None, ..., slice(1), np.int64(-2), np.uint8(9)]
KEYS += [np.True_, (1,), (1, 1), (), [1], Contrary(2)]
ACCESSES = {
    "a[0][b]": 1,
    "a[0][b] = 7": 1,
    "a[0][b, c]": 2,
    "a[0][c, b] += 1": 2,
    "a[0][1, b, -1]": 3,
    "a[0][1, 2]": 2,
}


@compared(rows=ACCESSES)
def test_indices(source, dimensions):
    results = []
    for first, key in product([1, -1, np.int64(1), Contrary(1)], KEYS):
        array = np.arange(4.0**dimensions).reshape([4] * dimensions)
        function = quiet(source, [array.copy()], first, type(first)(2))
        results.append((observe(function, [array], key, type(first)(2)), array.tolist()))
    return results


@compared(rows=rows(CODES[1:-1]))
def test_indices_of_mixed_classes(code, _):
    array = np.arange(600).reshape(2, 300)
    keys = [np.dtype(code).type(1), *scalars(code), *KEYS, np.float64(1)]
    return observe_each("a[0][b, c]", [([array], -1, key) for key in keys])


@compared
def test_a_tuple_as_the_index():
    array = np.arange(12).reshape(3, 4)
    keys = [(1, 2), (2, -1), (3, 0), (1,), (1, 1, 1), (True, 1), (1, None), 1]
    return observe_each("a[0][b]", [([array], key) for key in keys])


@compared(rows=rows(["a[0][b]", "a[0][b] = 7", "a[1][b]"]))
def test_a_scalar_as_the_index_of_a_list(source, _):
    return observe_each(source, [([[1, 2], "ab"], key) for key in [np.int64(1), *KEYS]])


class Derived(np.ndarray):
    def __getitem__(self, key):
        return "derived"


ARRAYS = [
    "grid.T",
    "grid[::-1, ::2]",
    "np.asfortranarray(grid)",
    "np.broadcast_to(grid[0], (3, 4))",
    "np.broadcast_arrays(grid[0], grid)[0]",
    "grid.astype('>f8')",
    "grid.astype('f4')",
    "grid.astype('M8[s]')",
    "grid.astype(object)",
    "grid.astype('u8')",
    "grid.view('l')",
    "grid.view(Derived)",
    "grid.view([('x', 'd')])",
    "grid[:0]",
    "grid[0]",
    "grid[None]",
    "np.array(1.0)",
    "np.frombuffer(bytes(96)).reshape(3, 4)",
    "np.frombuffer(bytearray(97), offset=1).reshape(3, 4)",
    "pickle.loads(pickle.dumps(grid))",
]
CHANGES = [
    *(f"holder[0] = {source}" for source in ARRAYS),
    "grid.shape = 2, 6",
    "grid.shape = 12",
    "grid.dtype = 'l'",
    "grid.dtype = 'i'",
    "grid.strides = 8, 24",
    "grid.flags.writeable = False",
    "grid.resize((300, 400), refcheck=False)",
    "grid.resize((1, 1), refcheck=False)",
    "grid.__setstate__(np.ones((2, 3), 'h').__reduce__()[2])",
]


@never
def apply(change, namespace):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(change, namespace)


@compared(rows=rows(CHANGES))
def test_an_array_changes(change, _):
    results = []
    for source in "a[0][1, b]", "a[0][1, b] = 2.5", "len(a[0])":
        grid = np.arange(12.0).reshape(3, 4).copy()
        function = quiet(source, holder := [grid], 0)
        apply(change, {"np": np, "pickle": pickle, "Derived": Derived, **locals()})
        results += [observe(function, holder, i % 3) for i in range(2 * ROUNDS)]
        results.append(holder[0].ravel().tolist()[:12])
    return results


@compared(rows=rows(CHANGES[len(ARRAYS) :]))
def test_an_array_changes_while_a_loop_runs(change, _):
    def run(grid, ticks):
        total = 0
        for i in ticks:
            total += grid[1, i & 1]
            grid[0, 1] = i
        return total

    @never
    def ticks():
        yield from range(3 * HOT)
        apply(change, {"np": np, "grid": grid})
        yield from range(HOT)

    grid = np.arange(12.0).reshape(3, 4).copy()
    return observe(run, grid, ticks()), grid.ravel()[:12].tolist()


@compared(rows=rows(["grid.T", "grid[::-1, ::2]", "pickle.loads(pickle.dumps(grid))"]))
def test_arrays_with_gaps_take_the_short_path(source, _):
    array = eval(source, {"grid": np.arange(12.0).reshape(3, 4), "pickle": pickle})
    function = quiet("a[0][b, 0] = a[0][b, c]\nreturn a[0][b, 0]", [array], 0, 1)
    return [observe(function, [array], *key) for key in product(range(-1, 4), repeat=2)]


@compared
def test_views_of_one_memory_see_each_other():
    source = "x = a[0][b]\na[1][b] += 1\na[2][0] = 7\nreturn x, a[0][b]"
    floats = np.ones(2)
    views = [floats, floats.view("l"), memoryview(floats).cast("B")]
    function = quiet(source, views, 0)
    floats[:] = 1
    return observe(function, views, 0), observe(function, views, 1)


@compared
def test_a_scalar_is_made_once():
    source = "x = a[0][0] + 1\ny = x\nz = a[0][0] + 1\nb[0]\nreturn x is y, x is z, [x, y, z]"
    function = quiet(source, holder := [np.ones(1)], [0])
    results = [operator.call(function, holder, other) for other in ([0], (0,))]
    return [(*result, result[2][0] is result[2][1]) for result in results]


@compared
def test_whole_loops_are_quiet():
    def product_of(a, b, out):
        best, count = -1.0, 0
        for i in range(len(a)):
            for j in range(len(out)):
                total = 0.0
                for k in range(len(b)):
                    total += a[i, k] * b[k, j]
                out[i, j] = total
                if total > best:
                    best = total
                    count += 1
        return best, count

    a = np.arange(400).reshape(20, 20)
    arguments = a, a.T / 7, (out := np.zeros((20, 20)))
    for _ in range(ROUNDS):
        operator.call(product_of, *arguments)
    assert_quiet(warm(product_of, *arguments))
    return product_of(*arguments), out.tolist()


@checked
def test_a_loop_sees_what_another_process_writes():
    flags = np.frombuffer(mmap.mmap(-1, 8), "l")

    def wait():
        while flags[0] == 0:
            pass

    if not os.fork():
        time.sleep(0.3)
        flags[0] = 1
        os._exit(0)
    wait()
    assert_quiet(wait)
