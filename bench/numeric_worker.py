"""Holds one numeric loop: `python -m bench.numeric_worker ROW (python | numba | c LIBRARY)`."""

import ctypes
import hashlib
import importlib
import sys
from collections.abc import Callable
from random import Random
from typing import Any

from bench.numeric_rows import LOOPS, Loop
from bench.standin import Benchmark
from bench.worker import Worker

# Each form of a loop is a function, and a conversion of the arguments that happens before timing.
_Form = tuple[Callable[..., Any], Callable[[tuple[Any, ...]], tuple[Any, ...]]]


def _is_buffer(value: object) -> bool:
    return not isinstance(value, int | float)


def _python(loop: Loop) -> _Form:
    return getattr(importlib.import_module(f"bench.loops.{loop.module}"), loop.function), tuple


def _numba(loop: Loop) -> _Form:
    numba, numpy = map(importlib.import_module, ("numba", "numpy"))
    function, _ = _python(loop)
    return numba.njit(function), lambda values: tuple(
        numpy.asarray(memoryview(value)) if _is_buffer(value) else value for value in values
    )


def _to_c(value: Any) -> object:
    if _is_buffer(value):
        return ctypes.byref(ctypes.c_char.from_buffer(value))
    return ctypes.c_double(value) if isinstance(value, float) else value


def _c(loop: Loop, library: str) -> _Form:
    function = ctypes.CDLL(library)[loop.function]
    function.restype = ctypes.c_long if loop.reduces else None
    return function, lambda values: (ctypes.c_long(loop.size), *map(_to_c, values))


_FORMS: dict[str, Callable[..., _Form]] = {"python": _python, "numba": _numba, "c": _c}


def main() -> None:
    name, form, *options = sys.argv[1:]
    loop, worker = LOOPS[name], Worker()
    function, convert = _FORMS[form](loop, *options)

    def result() -> str:
        """Runs the code, compiled by now, on new input, so that it cannot pass on old output."""
        values = loop.arguments(Random(2), loop.size)
        returned = function(*convert(values))
        return repr([returned, *(hashlib.sha256(v).hexdigest() for v in values if _is_buffer(v))])

    arguments = convert(loop.arguments(Random(1), loop.size))
    function(*arguments)  # Numba compiles in the first call, which would use up the warm-up.
    worker.serve(Benchmark(None, function, arguments, times_itself=False), result)


if __name__ == "__main__":
    main()
