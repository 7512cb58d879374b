"""Versions for each call site, inlining, argument binding and frames on demand."""

import contextlib
import ctypes
import functools
import gc
import operator
import sys
from itertools import chain, product, starmap

from test_harness import (
    HOT,
    Mortal,
    assert_compiled,
    assert_inlines,
    checked,
    compared,
    define,
    disturb,
    entries,
    equal,
    exercise,
    ktjit,
    never,
    outcome,
    warm,
)


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def halve(x, times):
    return halve(x * 0.5, times - 1) if times else x + 0.0


def direct_versions(function):
    return [v for v in ktjit.versions(function) if v["entry"] == "direct call"]


@checked
def test_a_recursive_call_passes_raw_ints():
    equal(fib(22), 17711)
    assert ["int"] in [v["parameters"] for v in direct_versions(fib)], ktjit.versions(fib)
    assert not any(v["escapes"] for v in direct_versions(fib))
    equal(fib(10.0), 55.0)
    equal(fib(True), True)


@checked
def test_a_direct_call_passes_and_returns_raw_floats():
    for _ in range(HOT):
        equal(halve(1024.0, 10), 1.0)
    signatures = [(v["parameters"], v["result"]) for v in direct_versions(halve)]
    assert (["float", "int"], "float") in signatures, signatures
    equal(halve(1024j, 10), 1j)


@checked
def test_a_version_describes_itself():
    def add(a, b):
        return abs(a) + b

    (version,) = ktjit.versions(warm(add, 1, 2))
    equal(version["entry"], "call")
    equal(version["parameters"], ["object", "object"])
    equal(version["line"], add.__code__.co_firstlineno)
    assert "builtins.abs" in version["assumptions"]
    assert 0 < version["code_bytes"] <= ktjit.stats()["code_bytes"]
    exits = version["exits"]
    equal(outcome(add, 1.5, 2), "3.5")
    equal(ktjit.versions(add)[0]["exits"], exits + 1)


@compared(rows={"ints": 1000, "floats": 0.5, "objects": "a"})
def test_more_arguments_than_registers(_, value):
    names = [f"p{i}" for i in range(20)]
    rotated = ", ".join(f"{name} * 1" for name in names[1:] + names[:1])
    source = f"f(n - 1, {rotated}) if n else ({', '.join(names)})"
    function = define(source, {}, ", ".join(["n", *names]))
    values = [value * i for i in range(20)]
    return exercise(function, [(7, *values), (7, *values[1:], 2**70), (7, None, *values[1:])])


@compared
def test_a_raw_result_overflows_deep_in_a_recursion():
    def factorial(n):
        return n * factorial(n - 1) if n else 1

    return exercise(factorial, [(10,), (20,), (21,), (40,), (5.0,), (None,)])


def plain(x, y=2, *, z=3):
    return x, y, z


def strict(x, /, y):
    return x, y


def gather(*args, **keywords):
    return args, keywords


def forwarding(function):
    @functools.wraps(function)
    def wrapper(*args, **keywords):
        return function(*args, **keywords)

    return wrapper


class Box:
    def __init__(self, value=0):
        self.value = value

    def __repr__(self):
        return f"Box({self.value!r})"

    def __add__(self, other):
        return Box(self.value + other) if other else NotImplemented

    def __radd__(self, other):
        return "reflected"

    def __lt__(self, other):
        return self.value < other if other else NotImplemented

    def __getitem__(self, key):
        return self.value // key

    def __setitem__(self, key, value):
        self.value = value // key

    def __contains__(self, item):
        return item == 1 or item

    def __bool__(self):
        return self.value == 1 or self.value

    def __neg__(self):
        return -self.value

    def __call__(self, x, y=1):
        return self.value + x + y

    def __enter__(self):
        return self.value

    def __exit__(self, kind, error, traceback):
        return kind is ZeroDivisionError

    def get(self, extra=0):
        return self.value + extra

    @property
    def double(self):
        return self.value * 2


class Careless:
    def __init__(self, result):
        return None if result == 1 else result


wrapped = forwarding(plain)
CASES = [(1,), (0,), (2,), (2.5,), (2**63 - 1,), ("a",), (None,)]

# Each call, and the function that it must inline.
INLINED = {
    "plain(a), plain(a, z=a), plain(y=a, x=0)": "plain",
    "strict(a, y=1)": "strict",
    "gather(), gather(a, 2, k=a), gather(*(a, a), **{'k': a})": "gather",
    "wrapped(a, z=4)": "plain",
    "Box(a).get(extra=a), Box().value": "Box.get",
    "bound = Box(a).get\nreturn bound(1)": "Box.get",
    "Box(a).double": "Box.double",
    "Box(1) + a": "Box.__add__",
    "a + Box(1)": "Box.__radd__",
    "Box(1) < a": "Box.__lt__",
    "Box(6)[a]": "Box.__getitem__",
    "box = Box()\nbox[a] = 6\nreturn box": "Box.__setitem__",
    "a in Box(), a not in Box()": "Box.__contains__",
    "1 if Box(a) else 0": "Box.__bool__",
    "-Box(a)": "Box.__neg__",
    "Box(1)(a, y=a)": "Box.__call__",
    "with Box(a) as x: return 1 / x": "Box.__enter__",
    "type(Careless(a))": "Careless.__init__",
    "(lambda x, y=a: x + y + a)(1)": "f.<locals>.<lambda>",
}


@compared(rows=INLINED)
def test_inlining(source, callee):
    function = warm(define(source, globals()), *CASES[0])
    for version in ktjit.versions(function):
        assert callee in version["callees"], version
    return exercise(function, CASES)


CALLEES = [
    plain,
    strict,
    gather,
    wrapped,
    Box,
    Box(1),
    Box(1).get,
    max,
    functools.partial(plain, 1),
]


@compared(
    rows=dict.fromkeys(
        ["a()", "a(1)", "a(1, 2, 3)", "a(1, x=2)", "a(x=1, y=2)", "a(1, w=2)", "a(*b, **c)"]
    )
)
def test_binding_and_its_errors(source, _):
    spreads = [((1,), {"z": 2}), ([1, 2], {}), ((), {1: 2}), (None, {})]
    cases = [
        (a, *rest) for a, rest in product([*CALLEES, None], spreads if "*" in source else [()])
    ]
    return exercise(define(source, globals()), cases)


@compared(
    rows=dict.fromkeys(
        [
            "plain.__defaults__ = (20,)",
            "plain.__defaults__ = None",
            "plain.__kwdefaults__ = {'z': 30}",
            "plain.__kwdefaults__['z'] = 30",
            "plain.__kwdefaults__.clear()",
            "plain.__code__ = gather.__code__",
            "wrapped.__closure__[0].cell_contents = gather",
            "Box.__init__ = lambda self, value: setattr(self, 'value', -value)",
            "Box.__new__ = lambda cls, value: 'other'",
        ]
    )
)
def test_a_callee_changes(change, _):
    function = warm(define("plain(a), wrapped(a), Box(a)", globals()), 1)
    before = outcome(function, 1)
    exec(change)
    return before, [outcome(function, 1) for _ in range(3)]


@checked
def test_replacing_a_direct_callee_repairs_its_callers():
    def caller(n):
        return fib(n) + 1

    warm(caller, 6)
    assert direct_versions(fib)
    fib.__code__ = (lambda n: -n).__code__
    equal(entries(caller), [])
    equal(outcome(caller, 6), "-5")
    equal(outcome(warm(caller, 6), 6), "-5")


@compared
def test_inlined_frames_appear_when_something_looks():
    def inner(x, look):
        y = x * 1.5
        if look:
            frames = sys._getframe(), sys._getframe(1)
            return [(f.f_code.co_name, f.f_lineno, f.f_locals.get("y")) for f in frames]
        return 1 // x + y

    def outer(x, look):
        y = [x + 1000]
        return inner(x, look), y

    return exercise(outer, [(1, False), (1, True), (0, False)])


@compared
def test_arguments_die_when_the_callee_lets_go():
    def consume(log, first, second):
        first = None  # noqa: F841
        log.append("running")

    def run(make):
        log = []
        consume(log, make(log, "first"), second=make(log, "second"))
        return log[:]

    return exercise(run, [(lambda log, name: [name],), (Mortal,)])


@compared
def test_the_recursion_limit_is_exact():
    def depth(n):
        return depth(n - 1) + 1 if n else 0

    warm(depth, 20)
    sys.setrecursionlimit(200)
    return [outcome(depth, n)[:14] for n in range(170, 200)]


@compared
def test_an_operator_is_not_taken_for_a_call_of_what_lies_below_it():
    class Left:
        def __and__(self, other):
            for _ in range(2):
                pass
            return NotImplemented

    class Right:
        def __rand__(self, other):
            return type(self).__name__, type(other).__name__

    @never
    def run():
        for _ in range(2 * HOT):
            _, result = Left.__and__, Left() & Right()
        return result

    result = run()
    assert_compiled(Left.__and__)
    return result


@compared
def test_an_entry_that_c_code_replaces_is_called():
    def callee(n):
        return n + 1

    def caller(n, halfway):
        results = set()
        for i in range(n):
            results.add(callee(10))
            halfway(i)
        return sorted(results, key=str)

    entry_type = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 4)
    entry = entry_type(lambda *_: "replaced")
    replace = ctypes.PYFUNCTYPE(None, ctypes.py_object, entry_type)(
        ("PyFunction_SetVectorcall", ctypes.pythonapi)
    )
    warm(caller, 10, id)
    return caller(HOT, lambda i: i == HOT // 2 and replace(callee, entry))


@compared(
    rows=dict.fromkeys(
        [
            "Box.__enter__ = lambda self: 1 // 0",
            "Box.__enter__ = staticmethod(lambda: 4)",
            "Box.__enter__.__code__ = (lambda self: sys._getframe(1).f_lineno).__code__",
            "Box.__exit__ = lambda self, *details: [][0]",
            "del Box.__enter__",
            "del Box.__exit__",
        ]
    )
)
def test_a_context_manager_changes(change, _):
    function = warm(define("with a as x:\n    return 8 / x", globals()), Box(2))
    assert_inlines(function, "Box.__enter__")
    return disturb(function, [Box(2)], change, globals())


def composed(first, second):
    def both(x):
        return second(first(x))

    return both


def increment(x):
    return x + 1


chained = composed(increment, lambda x: x * 3)


@compared(
    rows=dict.fromkeys(
        [
            "chained.__closure__[0].cell_contents = abs",
            "chained.__closure__[1].cell_contents = increment",
            "chained.__closure__[1].cell_contents = None",
            "del chained.__closure__[0].cell_contents",
            "increment.__code__ = (lambda x: x - 1).__code__",
            # The new function is likely to get the address of the old one.
            "c = chained.__closure__[1]; del c.cell_contents; c.cell_contents = lambda x: 0",
        ]
    )
)
def test_a_cell_that_holds_a_function_changes(change, _):
    function = warm(define("chained(a)", globals()), -5)
    assert_inlines(function, "increment", "<lambda>")
    return disturb(function, [-5], change, globals())


def forgetful(log, first=None, *rest, last=None):
    for _ in range(2):
        first = rest = last = None  # noqa: F841
    log.append("running")


@compared(
    rows=dict.fromkeys(
        [
            "forgetful(*(log, Mortal(log, 'first')))",
            "forgetful(*[log, Mortal(log, 'first'), Mortal(log, 'rest')])",
            "forgetful(log, *[Mortal(log, 'first')])",
            "forgetful(*(log, Mortal(log, 'first')), **{})",
            "held = log, Mortal(log, 'first'); forgetful(*held); log.append(held[1].name)",
            "forgetful(*(log, Mortal(log, 'first')), 1, **{'log': 2})",
        ]
    )
)
def test_spread_arguments_from_the_interpreter_die_on_time(call, _):
    warm(forgetful, [], 1)
    log = []
    caller = never(define(f"{call}\nlog.append('returned')", globals(), "log"))
    result = outcome(caller, log)
    assert_compiled(forgetful)
    return result, log


@compared
def test_a_function_is_called_while_its_own_arguments_are_gathered():
    def first(item):
        for _ in range(2):
            pass
        return item

    bound = functools.partial(warm(first, 1), [1, 2])
    return never(lambda: first(*map(operator.call, [bound])))(), bound.args


@compared(rows={"alone": {}, "with a keyword": {"other": 2}})
def test_the_finalizer_of_a_spread_operand_makes_the_same_call(_, keywords):
    calls = []

    def first(item, other=None):
        for _ in range(2):
            pass
        calls.append((item, other))

    class Operand(list):
        __del__ = staticmethod(functools.partial(first, 1, **keywords))

    list(map(warm(first, 1), range(10)))
    assert_compiled(first)
    never(lambda: first(*Operand([1]), **keywords))()
    return calls[-2:]


@contextlib.contextmanager
def traced(hook="settrace"):
    def tracer(*_):
        return tracer

    sys._getframe(2).f_trace = tracer
    getattr(sys, hook)(tracer)
    yield
    getattr(sys, hook)(None)


@compared(
    rows=dict.fromkeys(
        [
            "g(*(m('a'), m('b')))",
            "g(*[m('a'), m('b'), m('c')])",
            "g(*map(m, 'abc'))",
            "g(*(m('a'),), c=m('c'), b=m('b'))",
            "g(*(m('a'), m('b')), **{'c': m('c')})",
            "g(m('a'), m('b'), **{'c': m('c'), 'd': m('d')})",
            "g(**{'b': m('b'), 'a': m('a'), 'd': m('d')})",
            "g(*(), b=m('b'), a=m('a'))",
            "g(*(kept := (m('a'), m('b'))), c=m('c')), len(kept[0].name)",
            "g(*starmap(g, ((m('a'), m('b')) for _ in 'xy')))",
            "g(*iter(kept := functools.partial(g, m('a'), m('b'), c=1), 0)), kept.args[0].name",
            "g(*[m('a'), m('b')], c=m('c'))",
            "g(*map(m, 'ab'), d=m('d'), c=m('c'))",
            "g(*(m(x) for x in 'abc' if gc.collect() >= 0))",
            "shared.append((m('a'), m('b'))) or g(*shared[0])",
            "shared.append((m('a'), m('b'))) or g(*shared[0], c=m('c'))",
            "shared.append((m('a'), m('b'), m('c'), m('x'))) or g(*shared[0], e=m('e'))",
            "g(*[m('a'), m('b'), m('c')], b=m('twice'))",
            "g(*(m('a'), m('b'), m('c')), b=m('twice'))",
            "g(*[m('a'), m('b')], fails=m('c'))",
            "g(*[m('a')] + [0] * 70)",
            "g(m('a'), **{type('Key', (str,), {'__del__': lambda _: m('key')})('b'): m('b')})",
            "with traced():\n g(\n*[m('a')]\n)",
            "with traced():\n g(\nm('a')\n)",
            "with traced('setprofile'):\n g(m('a'), m('b'))",
            "with traced('setprofile'):\n g(b=m('b'), a=m('a'))",
        ]
    )
)
def test_spread_temporaries_die_in_order_in_a_function_that_c_code_has_called(source, _):
    log, shared = [], []

    def g(a=None, b=None, c=None, *more, e=None, **rest):
        local = Mortal(log, "local")  # noqa: F841
        if "fails" in rest:
            raise KeyError
        rest.clear()
        shared.clear()
        log.append("returns")
        return 0

    names = {
        "g": g,
        "m": functools.partial(Mortal, log),
        "shared": shared,
        "starmap": starmap,
        "functools": functools,
        "gc": gc,
        "traced": traced,
    }
    caller = never(define(source, names))
    list(map(warm(g, 1), range(10)))
    assert_compiled(g)
    log.clear()
    log.append(outcome(caller, 1))
    return log


@compared(
    rows=dict.fromkeys(
        [
            "g(*map(m, 'ab' + a))",
            "g(*map(m, 'ab'), **{a or 'd': m('d')})",
            "g(*[m('a'), m('b')], **{'b' if a else 'd': m('twice')})",
            "g(*map(m, 'ab'[len(a) :]), d=m('d'))",
            "g(*map(m, 'a'), **{''.join(('b', a)): m('b'), 'd': m('d')})",
            "(lambda held: lambda x, y: held)(m('closure'))(*map(m, 'ab' + a))",
        ]
    )
)
def test_spread_arguments_that_do_not_fit_die_in_order_in_compiled_code(source, _):
    log = []
    caller = define(source, {"g": lambda a, b, *, d=None: 0, "m": functools.partial(Mortal, log)})
    warm(caller, "")
    for _ in range(HOT):
        log.clear()
        log.append(outcome(caller, "xy"))
    assert_compiled(caller)
    return log


@compared
def test_a_spread_argument_dies_when_an_inner_function_rebinds_it():
    log = []

    def g(a, b=None):
        def forget():
            nonlocal a
            a = None

        forget()
        log.append("forgotten")

    list(map(warm(g, 1), range(10)))
    assert_compiled(g)
    log.clear()
    never(lambda: g(*[Mortal(log, "a")], b=1))()
    return log


@compared
def test_a_function_is_called_with_the_same_keywords_while_its_arguments_are_gathered():
    def g(*args, k=None):
        return k

    list(map(warm(g, 1), range(10)))
    last = iter(functools.partial(g, k=1), 1)
    return never(lambda: g(*chain(range(10), last), k=1))()
