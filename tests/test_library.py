"""Builtins and library functions that compiled code carries out itself."""

import bisect  # noqa: F401
import functools
import math  # noqa: F401
import operator  # noqa: F401
import random
from itertools import product

from test_harness import (
    HOT,
    Mortal,
    assert_compiled,
    assert_quiet,
    compared,
    define,
    exercise_quiet,
    outcome,
    warm,
)


class Sub(list):
    def __iter__(self):
        return iter([9])


class Agreeable:
    def __eq__(self, other):
        return other == 2

    def __lt__(self, other):
        return True

    def __repr__(self):
        return "Agreeable()"


def each(values):
    return [(value,) for value in values]


INF, NAN = float("inf"), float("nan")
NUMERALS = ["12", "-0", "007", "+5", " 8", "1_0", "", "-", "1\0", "٣", "0x1", "1.5", b"1"]
NUMERALS += ["9" * 18, "9" * 19, "-" + "9" * 17, str(-(2**63)), "9" * 400]
DECIMALS = ["1.", ".5", "-.0", ".", "1e3", "inf", "-Infinity", "nan", "nan(1)", "0.1" + "0" * 30]
DECIMALS += ["9007199254740993", "0." + "0" * 400 + "1", "0." + "0" * 323 + "3"]
REALS = [2.675, 0.5, 1.5, -0.004, -0.0, 0.285, 1e20 - 16384, 1e20, 5e-324, INF, NAN, 25]
WHOLE = [12, 0, 1, -18, 2**30 - 1, 2**30, 2**32 + 1, 2**63 - 1, -(2**63), 2**64, True, 2.0]
ROOTS = [n * n + d for n in (1, 2**26 - 1, 2**26, 2**26 + 1, 3037000499) for d in (-1, 0, 1)]
LISTS = [[3, 2, 1000, 2], [], (1, 2), (), [0.1] * 10, [1e100, 1.0, -1e100], [-0.0], [1e308] * 2]
LISTS += [[1, 2.5], [2.5, 1], [2**62] * 3, [True, 1, 1.0], [NAN, 2, NAN], [2, NAN], [INF, -INF]]
LISTS += [["b", "a"], [(1, 2), (1,)], [1, None], [Agreeable(), 2], Sub([2]), {2: 1}, range(3), None]
SORTED = [[1, 2, 2, 5], (1, 2), [], [0.5, 2, 2.0**53], [1, None, 3], [NAN] * 3, Sub([1, 3])]

QUIET = {
    "int(a)": each(NUMERALS),
    "float(a)": each(NUMERALS + DECIMALS),
    "round(a, b)": list(product(REALS, [2, 0, 1, 20, 21, -1, 400, True, None])),
    "pow(a, b, c)": list(product(WHOLE, [5, 0, -1, 2**62], [7, 1, 0, -7, 2**32 - 1, 2**63 - 1])),
    "t = 0\nfor _ in range(3):\n    if c: t += pow(a, b, c)\nreturn t": [(3, 4, 7), (3, 4, 0)],
    "math.gcd(a, b), math.gcd(a, b) is a": list(product(WHOLE, WHOLE)),
    "math.isqrt(a)": each(WHOLE + ROOTS),
    "operator.index(a), operator.index(a) is a": each(WHOLE),
    "bisect.bisect_left(a, b), bisect.bisect_right(a, b)": list(
        product(SORTED, [2, 0, 9, 2.0, 2**53 + 1, NAN, "a", Agreeable()])
    ),
    **dict.fromkeys(
        [
            "sum(a)",
            "min(a), max(a), max(a) is a[0]",
            "list(a), tuple(a), list(a) is a, tuple(a) is a",
            "a.index(2)",
            "a.remove(2)",
            "a.extend(a)",
            "x = [0]\nx.extend(a)\ny = x\nx += a\nreturn y",
            "a + a, a + [] is a",
            "it = iter(a)\nfor x in it: break\nreturn [x for x in it]",
            "add = a.append\nadd(1)\nreturn add",
        ],
        each(LISTS),
    ),
}


@compared(rows=QUIET)
def test_short_paths(source, cases):
    return exercise_quiet(source, globals(), cases)


@compared
def test_a_removed_item_dies_at_once():
    def remove(log, items, index):
        items.remove(items[index])
        log.append("removed")

    warm(remove, [], [1, 2], 0)
    log = []
    return outcome(remove, log, [Mortal(log, "item")], 0), log


CACHES = ["cache", "lru_cache(3)", "lru_cache(1)", "lru_cache(0)", "lru_cache(4, typed=True)"]
ARGUMENTS = [1, 1, 2, 3, 4, 1.0, True, -1, -2, 2**61, 2**70, "a", (1, 2), None, []]


@compared(rows=dict.fromkeys(CACHES))
def test_a_cache_hits_and_evicts_as_in_cpython(cache, _):
    misses = []

    @eval(cache, vars(functools))
    def cached(*args):
        misses.append(args)
        return len(misses)

    sources = ["cached(a)", "cached(a, b)", "cached(a + 0), cached()"]
    callers = [warm(define(source, {"cached": cached}), 1, 2) for source in sources]
    cached.cache_clear()
    misses.clear()
    choice = random.Random(1).choice
    results = [outcome(choice(callers), choice(ARGUMENTS), choice([2, 2.0])) for _ in range(HOT)]
    for caller in callers:
        assert_compiled(caller)
    return results, cached.cache_info(), misses


@compared
def test_a_result_outlives_its_place_in_the_cache():
    log = []
    cached = functools.lru_cache(1)(lambda n: Mortal(log, n))

    def run(first, second):
        kept = cached(first)
        cached(second)
        log.append("evicted")
        return kept.name

    warm(run, 1, 1)
    log.clear()
    return outcome(run, 1, 2), log[:]


class Loaded(random.Random):
    pass


@compared(
    rows=dict.fromkeys(
        [
            "a.random(), a.random()",
            "a.getrandbits(b)",
            "a.random()\nreturn a.getrandbits(32) // b",
            "random.random() + random.getrandbits(b)",
        ]
    )
)
def test_random_numbers_leave_the_same_state(source, _):
    dice = random.Random()
    function = warm(define(source, globals()), dice, 8)
    assert_quiet(function)
    results = []
    for source in dice, Loaded():
        source.seed(1)
        random.seed(2)
        # This is enough to use up the state several times.
        results += [outcome(function, source, 8) for _ in range(HOT)][::50]
        results += [outcome(function, source, bits) for bits in (1, 32, 0, 33, 64, -1, 2.0, True)]
        results += [hash(source.getstate()[1]), hash(random.getstate()[1])]
    return results
