"""Runs the engine's tests as plain functions in child processes, and tests that it can fail.

    @compared   the function's result must be the same with ktjit as with KTJIT=0
    @checked    the function's own assertions must hold with ktjit

Both run under KTJIT=1 and KTJIT=eager with the verifier on. Starting Python for each would take
most of the time, so there is one server for each setting, which forks for each test. A module that
uses these is imported by the servers too, and must not import pytest.
"""

import atexit
import copy
import functools
import gc
import importlib
import json
import operator
import os
import pprint
import re
import signal
import sys
import tempfile
import traceback

# Importing ktjit would turn it on in the process that judges it.
IN_SERVER = "pytest" not in sys.modules
if IN_SERVER:
    import ktjit

    never = ktjit.never
else:
    import subprocess

    import pytest

    import support

    ktjit = None

    def never(function):
        return function


MODES = ("1", "eager")
SECONDS_PER_TEST = 60
HOT = 1000  # calls or turns of a loop, after which code is compiled
ROUNDS = 30  # of an unusual case, after which its exit has caused a recompilation


# In the process that judges


@functools.cache
def server(mode, debug):
    process = subprocess.Popen(
        [sys.executable, "-c", "import test_harness; test_harness.serve()"],
        cwd=os.path.dirname(__file__),
        env=support.environment(mode, {"KTJIT_DEBUG": debug}),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )
    atexit.register(process.communicate)
    return process


@functools.cache
def ask(module, name, row, mode, debug="verify"):
    """Runs one test function in a new process, and gives its result as text."""
    process = server(mode, debug)
    print(json.dumps([module, name, row]), file=process.stdin, flush=True)
    passed, text = json.loads(process.stdout.readline())
    if not passed:
        pytest.fail(f"with KTJIT={mode} KTJIT_DEBUG={debug}:\n{text}", pytrace=False)
    return text


def decorator(compares):
    def decorate(function=None, *, rows=None, modes=MODES, debug="verify"):
        """With `rows`, a dict, there is a test for each item, which it gets as two arguments."""
        if function is None:
            return functools.partial(decorate, rows=rows, modes=modes, debug=debug)
        function.rows = rows
        if IN_SERVER:
            return function

        def test(row, mode):
            where = function.__module__, function.__name__, row
            result = ask(*where, mode, debug)
            if compares:
                assert result.splitlines() == ask(*where, "0").splitlines()

        cases = [
            pytest.param(row, mode, id=f"{' '.join(row.split())[:70]}-{mode}" if row else mode)
            for row in rows or [None]
            for mode in modes
        ]
        return pytest.mark.parametrize(("row", "mode"), cases)(test)

    return decorate


compared = decorator(compares=True)
checked = decorator(compares=False)


# In a server


@never
def answer(function, row):
    signal.alarm(SECONDS_PER_TEST)
    compiled = ktjit.stats()["compiled"]
    ktjit.enable()
    try:
        result = function(row, function.rows[row]) if row else function()
        busy = ktjit.stats()["compiled"] > compiled
        assert busy or os.environ["KTJIT"] == "0", "nothing was compiled"
    except BaseException:
        return False, traceback.format_exc()
    ktjit.disable()
    text = pprint.pformat(result, width=200, sort_dicts=False)
    return True, re.sub(r" at 0x\w+", "", text)


@never
def serve():
    ktjit.disable()
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for request in sys.stdin:
        module, name, row = json.loads(request)
        function = getattr(importlib.import_module(module), name)
        gc.freeze()
        if not (child := os.fork()):
            print(json.dumps(answer(function, row)), file=replies, flush=True)
            os._exit(0)
        if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
            print(json.dumps([False, f"ended with status {status}"]), file=replies, flush=True)


# In a test


def entries(function):
    return [version["entry"] for version in ktjit.versions(function)]


def assert_compiled(function):
    assert not ktjit.is_enabled() or entries(function), f"{function.__name__} is not compiled"


def assert_quiet(function, *callees):
    """Its compiled code never hands over to CPython's general machinery."""
    assert_inlines(function, *callees)
    for version in ktjit.versions(function):
        assert not version["escapes"], version


def assert_inlines(function, *callees):
    assert_compiled(function)
    inlined = {name for version in ktjit.versions(function) for name in version["callees"]}
    assert not ktjit.is_enabled() or inlined >= set(callees), f"only {inlined} are inlined"


def equal(actual, expected):
    """An assertion that shows its operands, which pytest does not arrange in a server."""
    assert actual == expected, f"{actual!r} != {expected!r}"


@never
def outcome(function, *args):
    """What a call gives or raises, as text, with the lines of the traceback."""
    try:
        # The interpreter runs a small function itself, unless the call comes by way of C.
        return repr(operator.call(function, *args))
    except Exception as error:
        lines = [(f.f_code.co_name, n) for f, n in traceback.walk_tb(error.__traceback__)]
        return f"{error!r} at {lines[1:]}"


@never
def fresh(args):
    return [copy.copy(arg) if type(arg).__hash__ is None else arg for arg in args]


@never
def warm(function, *args):
    """Calls the function until a call has run its compiled code. How often that is varies."""
    for _ in range(100 * HOT):
        ready = not ktjit.is_enabled() or "call" in entries(function)
        try:  # noqa: SIM105
            operator.call(function, *fresh(args))
        except Exception:
            pass
        if ready and (not ktjit.is_enabled() or "call" in entries(function)):
            return function
    raise AssertionError(f"{function.__name__} is not compiled: {ktjit.stats()}")


@never
def compiled_code(function, *args):
    """Warms the function, and gives the IR of its last version. It needs the `dump` switch."""
    with tempfile.TemporaryFile("w+") as file:
        stderr = os.dup(2)
        os.dup2(file.fileno(), 2)
        try:
            warm(function, *args)
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
        file.seek(0)
        dumps = file.read().split("ktjit: ")
    return "".join([one for one in dumps if one.startswith(f"{function.__qualname__}: ")][-1:])


@never
def assert_stays(function, *args):
    """With these arguments its compiled code runs to the end."""
    before = sum(version["exits"] for version in ktjit.versions(function))
    for _ in range(ROUNDS):
        operator.call(function, *fresh(args))
    assert_compiled(function)
    exits = sum(version["exits"] for version in ktjit.versions(function)) - before
    assert 0 <= exits < ROUNDS // 10, f"{exits} exits"


@never
def reference_counts(cases):
    gc.collect()
    # Caches keep names, and the tree keeps those that it has edges for.
    return [sys.getrefcount(arg) for case in cases for arg in case if type(arg) is not str]


def define(source, namespace, parameters="a, b=None, c=None"):
    """A function from its body or from one expression, with a copy of these globals."""
    try:
        compile(source, "<row>", "eval")
        source = f"return {source}"
    except SyntaxError:
        pass
    namespace = dict(namespace)
    body = "".join(f"    {line}\n" for line in source.splitlines())
    exec(compile(f"def f({parameters}):\n{body}", "<row>", "exec"), namespace)
    return namespace["f"]


@never
def exercise(function, cases):
    """Compiles for the first case, and then gives all that each case does, arguments included.

    The first pass meets the guards of the narrow version, and the second the wider versions that
    follow. Lists, dicts and other unhashable arguments are copied for each call. The result ends
    with the references that the arguments have gained.
    """
    warm(function, *cases[0])
    before = reference_counts(cases)
    seen = [set() for _ in cases]
    for repeats in (1, ROUNDS if len(cases) < 40 else 2):
        for case, results in zip(cases, seen, strict=True):
            for _ in range(repeats):
                args = fresh(case)
                result = f"{outcome(function, *args)} with {args}"
                results.add(re.sub(r" at 0x\w+", "", result))
    case = args = None
    return [sorted(results) for results in seen], [
        *map(operator.sub, reference_counts(cases), before)
    ]


@never
def exercise_quiet(source, namespace, cases):
    """`exercise` for a row whose first case takes a short path."""
    function = warm(define(source, namespace), *cases[0])
    assert_quiet(function)
    return exercise(function, cases)


@never
def disturb(function, args, change, namespace):
    """What a call gives before a change, after it, and once the function is compiled again."""
    results = [outcome(function, *fresh(args))]
    exec(change, namespace)
    results += [outcome(function, *fresh(args)) for _ in range(ROUNDS)]
    return [*results, outcome(warm(function, *args), *fresh(args))]


class Mortal:
    """Appends its name to a log when it dies."""

    def __init__(self, log, name):
        self.log, self.name = log, name

    def __del__(self):
        self.log.append(self.name)


# The harness itself


def idle():
    pass


def crashing():
    os.kill(os.getpid(), signal.SIGKILL)


def differing():
    return warm(lambda: ktjit.is_enabled())()


def escaping():
    assert_quiet(warm(lambda: repr(sys)))


def test_a_call_of_unknown_code_is_not_quiet():
    with pytest.raises(pytest.fail.Exception, match="'escapes': True"):
        ask(__name__, "escaping", None, "1")


def test_a_run_that_compiles_nothing_fails():
    with pytest.raises(pytest.fail.Exception, match="nothing was compiled"):
        ask(__name__, "idle", None, "1")


def test_a_crash_fails_and_the_server_goes_on():
    with pytest.raises(pytest.fail.Exception, match="status -9"):
        ask(__name__, "crashing", None, "1")
    assert ask(__name__, "differing", None, "1") == "True"


def test_the_reference_is_interpreted():
    assert ask(__name__, "differing", None, "0") == "False"
