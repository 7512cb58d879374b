"""A JIT for stock CPython. Importing it turns it on, unless KTJIT=0."""

# This runs at every start of Python under KTJIT=1, so it imports as little as it can.
import atexit

from ktjit import _settings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from ktjit._report.explanation import Explanation
    from ktjit._tree import Node

__all__ = ["disable", "enable", "explain", "is_enabled", "never", "stats", "tree", "versions"]

_COUNTERS = ("compiled", "declined", "invalidated", "exits", "instructions", "code_bytes")
_TIMES = ("compile_seconds", "longest_pause_seconds")


def _start() -> bool:
    # The command line's settings are meant for the programs that it runs.
    mode = "off" if _settings.is_command_line() else _settings.mode()
    if mode == "off":
        return False
    _settings.check_names()
    try:
        from ktjit import _engine
    except ImportError as error:
        missing = error.name == "ktjit"
        obstacle = "it needs a Python with the GIL on Linux x86-64" if missing else str(error)
    else:
        switches, report = _settings.switches(), _settings.report()
        excluded = _settings.excluded()
        obstacle = _engine.start(mode == "eager", excluded, report=bool(report), **switches) or ""
    if obstacle:
        _settings.warn(f"running interpreted, because {obstacle}")
        return False
    atexit.register(_engine.arm_exit_token, _engine.exit_token())
    if trail := _settings.trail():
        _engine.leave_trail(trail)
    if switches["perf"]:
        from ktjit._perf import follow_forks

        follow_forks()
    if report:
        from ktjit._report.capture import arrange

        arrange(report)
    return True


_started = _start()
if _started:
    from ktjit import _engine


def _code_of(function: object) -> "CodeType":
    """Return the code of a function, a method, a property or a generator, or a code object."""
    found = function
    for name in ("fget", "__func__", "__code__", "gi_code", "cr_code"):
        found = getattr(found, name, found)
    if not isinstance(found, type(_code_of.__code__)):
        raise TypeError(f"expected a Python function, not {type(function).__name__}")
    return found


def enable() -> None:
    """Turn compiling on, also for code that is running. KTJIT=0 overrides this."""
    if _started:
        _engine.enable()


def disable() -> None:
    """Throw all compiled code away. Running code goes on in the interpreter."""
    if _started:
        _engine.disable()


def is_enabled() -> bool:
    """Return whether hot code is being compiled."""
    return _started and _engine.is_enabled()


def stats() -> "dict[str, Any]":
    """Return the process's counters; docs/usage.md says what each one counts."""
    idle = dict.fromkeys(_COUNTERS, 0) | dict.fromkeys(_TIMES, 0.0)
    return _engine.stats() if _started else idle


def versions(function: object) -> "list[dict[str, Any]]":
    """Return the function's live versions: entry, parameter types, assumptions and code size."""
    code = _code_of(function)
    return _engine.versions(code) if _started else []


def tree(obj: object) -> "Node":
    """Return what is known about a module, class, function or instance, and who depends on it."""
    from ktjit._tree import describe

    return describe(obj, _engine.edges if _started else lambda _: [])


def explain(function: object, *, ir: bool = False, asm: bool = False) -> "Explanation":
    """Return why the function is as fast as it is, to print or to show in a notebook.

    `ir` adds each version's intermediate representation, and `asm` its machine code.
    """
    from ktjit._report.explanation import explain

    return explain(function, ir=ir, asm=asm)


def never[Function](function: Function) -> Function:
    """Decorate a function that is to be neither compiled nor inlined, with all that it defines."""
    pending = [_code_of(function)]
    while _started and pending:
        code = pending.pop()
        _engine.never(code)
        pending += [inner for inner in code.co_consts if isinstance(inner, type(code))]
    return function


enable()
