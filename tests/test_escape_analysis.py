"""Objects that do not escape are never made, and an exit makes them as they would have been."""

import gc
import weakref  # noqa: F401
from collections import namedtuple
from dataclasses import dataclass

from support import run
from test_harness import (
    HOT,
    Mortal,
    assert_compiled,
    checked,
    compared,
    define,
    equal,
    exercise,
    never,
    warm,
)


class Arithmetic:
    __slots__ = ()

    def __add__(self, other):
        return type(self)(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return type(self)(self.x * factor, self.y * factor)


class Vec(Arithmetic):
    def __init__(self, x, y):
        self.x, self.y = x, y

    def __repr__(self):
        return f"Vec{vars(self)}"


class SlotVec(Arithmetic):
    __slots__ = ("x", "y")
    __init__ = Vec.__init__


@dataclass(frozen=True)
class FrozenVec(Arithmetic):
    x: float
    y: float


class TupleVec(Arithmetic, namedtuple("Pair", "x y")):
    __slots__ = ()


@never
def collections_during(function, *args):
    """With a threshold of one, allocating containers keeps setting off the collector."""
    collections = []
    gc.collect()
    gc.callbacks.append(lambda phase, info: collections.append(phase))
    gc.set_threshold(1)
    function(*args)
    gc.set_threshold(2000)
    gc.callbacks.pop()
    return len(collections) // 2


@checked(rows={kind.__name__: kind for kind in (Vec, SlotVec, FrozenVec, TupleVec)})
def test_a_loop_of_temporaries_allocates_none(_, kind):
    source = "for _ in range(c): a = a + b * 0.5 + b * 0.25\nreturn a.x, a.y"
    function = never(define(source, {}))
    args = kind(0.0, 0.0), kind(4.0, 8.0)
    assert collections_during(function, *args, HOT) >= HOT, (
        "the interpreter's allocations go unseen"
    )
    function = warm(define(source, {}), *args, 10)
    collections = collections_during(function, *args, HOT)
    assert collections < 5, collections
    equal(function(*args, HOT), (3.0 * HOT, 6.0 * HOT))


def test_a_range_loop_makes_no_iterator():
    source = """
        def f(n):
            flag = True
            total = 1 if n & 1 else 2
            for i in range(n):
                total += i
            return flag and total
        list(map(f, [4, 5] * 1000))
    """
    dump = run(source, env={"KTJIT_DEBUG": "dump"}).stderr
    assert "ktjit: f: final IR" in dump
    assert "helper=build" not in dump


# Each makes `x` and `y`. Then `a + 1` exits, or raises, or `b` lets them escape.
OBJECTS = [
    "x = Vec(a, 0.5); y = x",
    "x = Vec(a, 0.5); y = Vec(x, x); x.y = 2",
    "x = Vec(a, a); x.x = x; y = None",
    "x = [a, 2.5]; y = (x, x)",
    "x = (); y = (a,)[:0]",
    "x = {'p': a, 'q': [a]}; y = x",
    "x = TupleVec(a, 1); y = FrozenVec(x, x)",
    "x = 1000 + len([a]); y = x",
    "x = range(1, 9, 2); y = slice(a, None)",
    "x = Vec(a, a); y = x.__add__",
    "x = [a]; y = lambda k=a: (x, k)",
]


def describe(x, y):
    inner = [getattr(y, name, None) is x for name in ("x", "y", "__self__")]
    called = y() if hasattr(y, "__closure__") and not inner[2] else None
    return repr(x)[:40] if getattr(x, "x", None) is not x else "cycle", x is y, inner, called


@compared(rows=dict.fromkeys(OBJECTS))
def test_an_exit_rebuilds_objects_with_their_sharing(source, _):
    function = define(f"{source}\nz = a + 1\nreturn describe(x, y) if b else z", globals())
    return exercise(function, [(1, False), (1, True), (2.5, True), (2**63 - 1, True), ("a", True)])


@compared(
    rows=dict.fromkeys(
        ["range(2, 9, 3)", "b", "reversed(b)", "enumerate(b)", "zip(b, 'xyz')", "zip(range(9), b)"]
    )
)
def test_an_exit_rebuilds_an_iterator_where_it_stood(source, _):
    target = "x, y" if source.startswith(("enumerate", "zip")) else "x"
    body = f"out = []\nfor {target} in {source}: out.append((x, a[len(out)] + 1))\nreturn out"
    return exercise(define(body, {}), [([1, 2, 3], [4, 5, 6]), ([1, 2.5, 3], [4, 5, 6])])


@compared(
    rows=dict.fromkeys(
        [
            "Vec(a(log, 1), a(log, 2))",
            "SlotVec(a(log, 1), a(log, 2))",
            "(a(log, 1), [a(log, 2), a(log, 3)])",
            "{'p': a(log, 1), 'q': a(log, 2)}",
            "(lambda p, q: lambda: (p, q))(a(log, 1), a(log, 2))",
        ]
    )
)
def test_fields_die_in_order(source, _):
    body = f"log = []\nx = {source}\nlog.append('alive')\nx = None\nreturn log[:]"
    return exercise(define(body, globals()), [(Mortal,), (lambda log, name: [name],)])


@compared
def test_a_weak_reference_sees_the_object_die():
    body = (
        "x = Vec(a, a)\nr = weakref.ref(x) if b else int\nfirst = r()\nx = first = None\nreturn r()"
    )
    return exercise(define(body, globals()), [(1, False), (1, True)])


@compared
def test_a_class_gains_a_finalizer_in_mid_loop():
    def loop(log):
        for i in range(HOT + 3):
            vec = Vec(i, i)
            if i == HOT:
                assert_compiled(loop)
                Vec.__del__ = lambda self: log.append(self.x)
        return vec.x, log[:]

    return loop([])


@compared
def test_a_function_has_the_module_that_made_it():
    body = "global __name__\n__name__ = 'first'\ng = lambda: 0\n__name__ = a\nreturn g.__module__"
    return exercise(define(body, globals()), [("second",)])
