"""Turns on CinderX's JIT for an unmodified program. Only CinderX has this folder on its path."""

import importlib
import os

jit = importlib.import_module("cinderx.jit")
if calls := os.environ.get("BENCH_CINDERX_CALLS"):
    jit.compile_after_n_calls(int(calls))
else:
    jit.auto()
