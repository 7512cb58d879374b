"""Runs one program in this process and says what it did."""

import builtins
import gc
import marshal
import sys
from types import CodeType, FunctionType
from typing import NamedTuple

from . import prelude

NAMES = {name: value for name, value in vars(prelude).items() if not name.startswith("_")}
TOKENS = [prelude.BIG, prelude.REAL, prelude.TEXT, prelude.THING]
SPARE_REFERENCES = 200  # So that releasing too often shows as a count rather than as a crash.
LEAK_SLACK = 4  # Blocks that CPython's caches may gain in a run.
LEAK_RUNS = 4


class Observation(NamedTuple):
    trace: list[str]
    balance: list[str]  # What is amiss once everything that the program made is gone.
    compiled: int = 0  # Versions compiled meanwhile, in any module.
    own_versions: int = 0  # Live versions of the program's top-level functions at its end.


def observe(blob: bytes, ktjit, check_balance: bool) -> Observation:
    """Run marshalled code. `ktjit` is the module, or None in a plain process."""
    compiled = ktjit.stats()["compiled"] if ktjit else 0
    packed, growth = _measured_run(blob, ktjit)
    compiled = ktjit.stats()["compiled"] - compiled if ktjit else 0
    trace, balance, own_versions = marshal.loads(packed)
    if not check_balance:
        return Observation(trace, [], compiled, own_versions)
    # Caches fill once, and a leak shows in every run.
    for _ in range(LEAK_RUNS):
        if growth > LEAK_SLACK:
            growth = _measured_run(blob, ktjit)[1]
    if growth > LEAK_SLACK:
        balance.append("every run leaves memory blocks behind")
    return Observation(trace, balance, compiled, own_versions)


def _measured_run(blob: bytes, ktjit) -> tuple[bytes, int]:
    blocks = _blocks_in_use()
    packed = marshal.dumps(_run(blob, ktjit))
    return packed, _blocks_in_use() - blocks


def _blocks_in_use() -> int:
    sys._clear_internal_caches()
    gc.collect()  # This empties the free lists.
    return sys.getallocatedblocks()


def _run(blob: bytes, ktjit) -> tuple[list[str], list[str], int]:
    trace = []
    prelude.emit = trace.append
    sys.unraisablehook = _log_unraisable
    code = marshal.loads(blob)
    constants = _constants(code)
    watched = (TOKENS + constants) * SPARE_REFERENCES
    before = _reference_counts(TOKENS)
    own_versions = _execute(code, ktjit)
    del code

    # The collector finalizes in an order of its own, which the contract leaves open.
    ordered = len(trace)
    while gc.collect() or gc.collect():  # What a finalizer resurrects takes a second pass.
        pass
    trace[ordered:] = sorted(trace[ordered:])
    prelude.emit = print

    balance = [
        f"{token!r} gained {new - old} references"
        for token, old, new in zip(TOKENS, before, _reference_counts(TOKENS), strict=True)
        if new != old
    ]
    # Of what only `watched` and `constants` hold, the count is known.
    watched += [object()] * (SPARE_REFERENCES + 1)
    constants.append(watched.pop())
    *counts, expected = _reference_counts(constants)
    balance += [
        f"the constant {constant!r} gained {count - expected} references"
        for constant, count in zip(constants, counts, strict=False)
        if count != expected
    ]
    return trace, balance, own_versions


def _execute(code: CodeType, ktjit) -> int:
    namespace = NAMES | {"__name__": "program"}
    try:
        exec(code, namespace)
    except BaseException as error:
        prelude.report(error.with_traceback(error.__traceback__.tb_next))
    vars(builtins).pop("extra", None)
    if not ktjit:
        return 0
    return sum(
        [
            len(ktjit.versions(value))
            for value in namespace.values()
            if type(value) is FunctionType and value.__globals__ is namespace
        ]
    )


def _constants(code: CodeType) -> list:
    """The numbers among the constants of `code` and its children that have a reference count."""
    found, pending = {}, [code]
    while pending:
        for value in pending.pop().co_consts:
            if type(value) is CodeType:
                pending.append(value)
            elif type(value) is float or (type(value) is int and abs(value) > 1024):
                found[id(value)] = value
    return list(found.values())


def _reference_counts(values: list) -> list[int]:
    return list(map(sys.getrefcount, values))


def _log_unraisable(event) -> None:
    prelude.log("unraisable", event.exc_value)
