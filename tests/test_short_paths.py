"""Operations that would escape if compiled code had no way of its own for them."""

import enum
import heapq  # noqa: F401
import itertools  # noqa: F401
import math
import mmap
import os
import random
import time
from array import array
from collections import OrderedDict, deque
from itertools import product

from test_harness import (
    HOT,
    Mortal,
    assert_compiled,
    assert_quiet,
    compared,
    define,
    disturb,
    exercise,
    exercise_quiet,
    ktjit,
    never,
    outcome,
    warm,
)


class Seat(enum.IntEnum):
    NORTH = 0
    EAST = 1
    FAR = 2**40
    HUGE = 2**70


class Level(int):
    pass


class Backwards(int):
    def __add__(self, other):
        return "added"

    def __rsub__(self, other):
        return "subtracted"

    def __gt__(self, other):
        return "greater"


@never
def assert_uses(function, text):
    assert not ktjit.is_enabled() or text in str(ktjit.explain(function, ir=True))


NAN = math.nan
DERIVED = [Seat.EAST, Seat.NORTH, Seat.FAR, Seat.HUGE, Level(-3), Backwards(1), 1, True, 1.5]
WORDS = [2**64 - 59, 2**63, 2**63 - 1, 0, 1, 2**64 - 1, 2**64, -1, -(2**63)]
TABLES = [{1: "a", "k": [], (1, 2): 3, 2**64: 4}, {"k": 1}, {}, OrderedDict(k=1), None]
KEYS = [1, 1.0, "k", (1, 2), 2**64, 7, []]
BUFFERS = [b"abcd", bytearray(b"abcd"), array("h", [1, 2, 3]), memoryview(b"abcd"), "abcd"]
ROWS = [[1, 2], (3, 4), [], [1, 2, 3], "ab", range(2), {5: 1, 6: 2}]
MASKED = "a & 0xFFFFFFFFFFFFFFFF"

QUIET = {
    "a + b, a - b, a * b, a & 5, a / 2, -a, +a, ~a": list(product(DERIVED, DERIVED)),
    "a < b, a == b, a >= b, not a": list(product(DERIVED, DERIVED)),
    "b[0] = b[a]": list(product(DERIVED, [[4, 5]])),
    "a in b": list(product(DERIVED, [(Seat.NORTH, 2, Seat.EAST), {1: 2}, {Seat.FAR}])),
    f"({MASKED}).bit_length(), ({MASKED}).bit_count()": [(word,) for word in WORDS],
    "a.bit_length(), a.bit_count()": [(word,) for word in [5, *WORDS, True]],
    "a < b, a <= b, a == b, a != b, a > b, a >= b": list(product(WORDS, WORDS)),
    "(a * b + a) % c": list(product(WORDS, WORDS, [2**61 - 1, 7, 1, 2**63 - 1, -7, 0])),
    "min(a, b, c, 2), max(a, b, 2, c, 3)": list(product([1, 2.0, NAN], [2, 3.5], [2, None])),
    "min(a, b), max(a, b)": list(product([(1, "a"), (1, "b"), (1, 2), "x", 1], repeat=2)),
    "a = max(a, b)\nreturn a, a is b": list(product([1000, 3, 1000.0, NAN], repeat=2)),
    "round(a), round(a) is a": [(7000,), (2.5,), (True,), (2**70,)],
    "del a[b]": list(product(TABLES, KEYS)),
    "a.pop(b)": list(product(TABLES, KEYS)),
    "a.pop(b, c)": list(product(TABLES, KEYS, [0])),
    "heapq.heapreplace(a, b)": list(product([[1, 3, 2, 7], [1], [], [1, "x", 2]], [5, 0, 2, NAN])),
    "a.append(b)": list(product([array("d"), array("B"), array("q")], [1.5, 300, 2**64, None])),
    "len(a[b:c]), a[b:c] is a": list(product(BUFFERS[:3], [1, 0, -2, 9], [3, None, 0])),
    "a[0] = a[1] ^ a[0]\nreturn [x >> 3 for x in a]": [(array("Q", [w, 5]),) for w in WORDS[:6]],
    "x = a * 1.5\nb[0] = x if x > 0 else -x\nreturn b[0] is x": list(
        product([1.0, -1.0], [[0], array("d", [0])])
    ),
    "(*a, *b)": list(product(ROWS, ROWS)),
    "list(a), set()": [(range(3),), (range(0),), (range(2**70),), (range(2**62),)],
    "[x for x, y in zip(a, b, strict=True)]": list(product(ROWS, ROWS)),
    "[x for x, y in zip(a, b, strict=False)]": list(product(ROWS, ROWS)),
    "[i for i, x in enumerate(a, start=b)]": list(product(ROWS[:3], [1, -1, 2**63 - 1, None])),
}


@compared(rows=QUIET)
def test_operations(source, cases):
    return exercise_quiet(source, globals(), cases)


ITERATED = {
    "itertools.repeat(a, 3)": "[x for x in b]",
    "itertools.combinations(a, 2)": "[x + y for x, y in b]",
    "itertools.permutations(a, 2)": "[x for x in b]",
    "itertools.product(a, a)": "[(x, y) for x, y in b]",
    "memoryview(bytes(a))[1:]": "[x * y for x, y in zip(a, b)]",
}


@compared(rows=ITERATED)
def test_iterators(make, use):
    function = define(f"b = {make}\nreturn {use}", globals())
    return exercise(function, [([1, 2, 3],), ([],), ([1],), (["x", 2.5],)])


CHANGES = ["Level.__add__ = lambda *_: 9", "Level.__radd__ = lambda *_: 9"]
CHANGES += ["Level.__gt__ = lambda *_: 9", "Level.__bool__ = lambda _: False"]


@compared(rows=dict.fromkeys(CHANGES))
def test_a_class_derived_from_int_gains_a_method(change, _):
    function = warm(define("a + 1, 1 + a, 0 < a, not a", {}), Level(2))
    return disturb(function, [Level(2)], change, globals())


@compared(rows=dict.fromkeys(["a ** 2", "a ** 0.5", "a ** 2.0"]))
def test_squares_and_roots_are_those_of_pow(source, _):
    rng = random.Random(1)
    function = warm(define(f"[{source} for a in b]", {}, "b"), [1.5, 2.5])
    assert_uses(function, "float_root" if "0.5" in source else "float_square")
    values = [rng.random() * 10.0 ** rng.randint(-120, 120) for _ in range(200_000)]
    values += [math.nextafter(2.0**n, end) for n in range(-40, 40) for end in (0, math.inf)]
    edges = [0.0, -0.0, -2.5, 1e-170, 1e170, 5e-324, math.inf, -math.inf, NAN, 4.0]
    return hash(tuple(function(values))), [outcome(function, [edge]) for edge in edges]


@compared(rows=dict.fromkeys(["random.random()", "a.random()", "a.getrandbits(5)"]))
def test_the_twister_runs_without_a_call_of_its_method(source, _):
    rng = random.Random()
    function = warm(define(source, globals()), rng)
    assert_uses(function, "helper=random_")
    rng.seed(1), random.seed(1)
    return [function(rng) for _ in range(HOT)], rng.random(), random.random()


DEATHS = {
    "del a[key]": lambda key, value: {key: value},
    "a.pop(key)": lambda key, value: {key: value},
    "a.append(0)": lambda key, value: deque([key, value], 2),
    "a.appendleft(0)": lambda key, value: deque([key, value], 2),
}


@compared(rows=DEATHS)
def test_what_a_container_lets_go_of_dies_at_once(source, make):
    log = []

    class Key(str):
        __hash__ = str.__hash__

        def __del__(self):
            log.append("key")

    function = define(f"{source}\nlog.append(len(a))", {"log": log}, "a, key")
    for _ in range(3 * HOT):
        outcome(function, make("k", 1), "k")
    assert_compiled(function)
    log.clear()
    for _ in range(40):
        outcome(function, make("k", Mortal(log, "value")), "k")
        outcome(function, make(Key("k"), Mortal(log, "value")), "k")
    return log


@compared
def test_a_dict_with_holes_keeps_the_layout_of_cpython():
    function = define("for key in b:\n    if a.pop(key, None) is None:\n        a[key] = 1", {})
    rng = random.Random(1)
    table, seen = {}, []
    for kind in (int, str):
        for _ in range(300):
            function(table, [kind(rng.randrange(400)) for _ in range(30)])
            seen.append(hash((tuple(table), table.__sizeof__(), table.popitem())))
    assert_compiled(function)
    return seen


@compared
def test_a_view_is_released_while_its_loop_runs():
    def stop(view, at):
        if at:
            view.release()

    function = define("for i, x in enumerate(a):\n    stop(a, i == b)\nreturn i", {"stop": stop})
    for _ in range(HOT):
        function(memoryview(b"abcd"), -1)
    assert_compiled(function)
    return [outcome(function, memoryview(b"abcd"), at) for at in range(5) for _ in range(30)]


class Defaults:
    limit = 1000

    def __init__(self, **own):
        for name, value in own.items():
            setattr(self, name, value)


class ListWithDefaults(Defaults, list):
    pass


DEFAULTS = ["Defaults.limit = 5", "del Defaults.limit", "Defaults.limit = property(lambda _: 6)"]
DEFAULTS += ["owners[0].limit = 7", "del owners[1].limit", "vars(owners[0])['limit'] = 8"]


@compared(
    rows={
        f"{kind.__name__}: {change}": kind
        for kind in (Defaults, ListWithDefaults)
        for change in DEFAULTS
    }
)
def test_a_class_gives_what_some_of_its_instances_lack(row, kind):
    owners = (kind(), kind(limit=2))
    function = warm(define("[owner.limit for owner in a]", {}), owners)
    assert_quiet(function)
    return disturb(function, [owners], row.split(": ", 1)[1], globals() | {"owners": owners})


@compared
def test_a_loop_that_waits_on_shared_memory_sees_the_write():
    function = define("turns = 0\nwhile not a[0]:\n    turns += 1\nreturn a[0]", {})
    view = memoryview(mmap.mmap(-1, 8))
    if not (child := os.fork()):
        time.sleep(0.3)
        view[0] = 7
        os._exit(0)
    seen = function(view)
    os.waitpid(child, 0)
    assert_compiled(function)
    return seen


@compared
def test_a_generator_expression_at_module_level_runs_in_its_consumer():
    source = """
total = 0
for n in range(30_000):
    total += sum(x * scale for x in (n, 1))
    if n == 20_000:
        scale = 0.5
    made = lambda: scale
"""
    namespace = {"scale": 2, "__name__": "made_up"}
    exec(compile(source, "<module>", "exec"), namespace)
    made = namespace["made"]
    return namespace["total"], made(), made.__module__, made.__globals__ is namespace
