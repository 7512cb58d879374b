"""Every instruction that an ordinary function can hold compiles, and means what it did."""

import contextlib
import dis
import sys

from test_harness import HOT, checked, compared, define, equal, exercise, ktjit, warm


class Point:
    __match_args__ = ("x",)

    def __init__(self, x):
        self.x = x

    def __matmul__(self, other):
        return super().__repr__()[:5], other


@contextlib.contextmanager
def ignoring(kind):
    with contextlib.suppress(kind):
        yield kind


BODIES = [
    "return -a, +a, ~a, not a, a is None, a is not b, a in (1, 2), 0 < a < 2, a and b, a or b",
    "x = y = a\nx, y = y, x\nx += 1\nif a is None: del x\nif a is not None: pass\nreturn x, y",
    "global g\ng = a\nx = g\ndel g\nreturn x if a else g",
    "x = a\ndef g(k=a, *, m: int = 1):\n    nonlocal x\n    x += k\ng()\nif not a: del x\nreturn x",
    "x = [a, *'bc']\nx[0], x[1:a] = x[1], x[a:]\ndel x[0]\nreturn x[::a], (*x,), [1, 2, 3]",
    "{a, *[1]}, {a: 1, **{2: a}}, {'p': a, 'q': 1}, {k for k in [a]}, {k: a for k in 'p'}",
    "x, *y, z = range(a + 1)\n(p, q), [] = (x, z), y\nreturn p, q",
    "f'{a}', f'{a!r:>{a}}|{a!s}'",
    "p = Point(a)\np.y = p.x\ndel p.x\nreturn vars(p), p @ a",
    "dict(*[[(a, 1)]], **{'k': a}), int('1', base=a + 2)",
    "n = 0\nwhile n < 5:\n    n += 1\n    if n == a: break\nelse:\n    return 'else'\nreturn n",
    "for i in range(3):\n    if i == a: continue\n    if i > a + 1: return i",
    "import os.path as p\nfrom os import sep\nif not a:\n    from os import missing\nreturn sep",
    "class C(Point):\n    x: int = a\n    def m(self): return super().m\nreturn C.x, C.__name__",
    "def g[T: int](x: T): return x\ntype Alias = list[a]\nreturn g(a), Alias.__value__",
    "assert a, 'message'",
    "try:\n    return 1 // a\nexcept ZeroDivisionError as e:\n    return e, sys.exception()",
    "try:\n    1 // a\nexcept (KeyError, TypeError):\n    raise\nelse:\n    return 'else'",
    "try:\n    1 // a\nexcept 5:\n    pass",
    "try:\n    raise KeyError(a) from (None if a else ValueError)\n"
    "except KeyError as error:\n    return error.__cause__, error.__suppress_context__",
    "try:\n    raise a\nexcept TypeError:\n    1 // a",
    "if not a: raise",
    "log = []\nfor i in range(2):\n    try:\n        log.append(i // a)\n        continue\n"
    "    finally:\n        log.append('finally')\nreturn log",
    "try:\n    raise ExceptionGroup('g', [KeyError(a), OSError()] if a else [TypeError()])\n"
    "except* KeyError as group:\n    x = group\nexcept* OSError:\n    pass\nreturn x",
    "with ignoring(ZeroDivisionError) as x, ignoring(KeyError):\n    x = 1 // a\nreturn x",
    "with ignoring(KeyError) if a else a:\n    return a",
    "match [a, 2] if a else {'k': a, 'm': 1}:\n    case [1, *rest]: return rest\n"
    "    case {'k': 0, **rest}: return rest\n    case [str() | float(), _]: return 'class'",
    "match Point(a):\n    case Point(1): return 1\n    case Point(x=None): return 2\n"
    "    case Point(x) if x: return x\n    case Point(_, _): pass",
    "sum(x for x in [a]), (y := a), y, locals().keys()",
]
if sys.version_info >= (3, 14):
    BODIES += ["x = t'{a!r:>3} and {a}'\nreturn x.strings, x.values"]

CASES = [(1,), (0,), (2,), (2.5,), ("a",), (None,)]

# Of generators and coroutines, of module and class bodies, and of the interpreter itself.
ELSEWHERE = """
    ASYNC AITER ANEXT AWAITABLE YIELD SEND THROW GENERATOR
    _NAME LOCALS FROM_DICT ANNOTATIONS COPY_FREE_VARS SUPER CALL_INTRINSIC_2
    CACHE RESERVED INSTRUMENTED EXECUTOR INTERPRETER EXIT_INIT_CHECK EXTENDED_ARG INPLACE_ADD
    TRACE_RECORD
"""


@compared(rows=dict.fromkeys(BODIES))
def test_statements(source, _):
    function = define(source, globals())
    results = exercise(function, CASES)
    warm(function, *CASES[0])
    return results


@checked(modes=["1"])
def test_the_statements_cover_the_instruction_set():
    functions = [warm(define(source, globals()), *CASES[0]) for source in BODIES]
    used = {at.opname for function in functions for at in dis.get_instructions(function)}
    real = {name for name, number in dis.opmap.items() if number < 256}
    equal({name for name in real - used if not any(p in name for p in ELSEWHERE.split())}, set())


@checked(rows={"try": BODIES[16], "with": BODIES[24], "match": BODIES[26]})
def test_a_path_that_has_become_usual_stays_in_compiled_code(_, source):
    function = define(source, globals())
    for _ in range(5):
        exercise(function, CASES[:2])
        # Only an exit that is taken in quick succession is worth more general code.
        for _ in range(HOT):
            warm(function, 0)
    before = sum(version["exits"] for version in ktjit.versions(function))
    exercise(function, CASES[:2])
    equal(sum(version["exits"] for version in ktjit.versions(function)), before)
