"""Monitoring tools, other interpreters, and code that has troubled the compiler."""

import contextlib
import itertools
import operator  # noqa: F401
import re._parser
import sys
import tracemalloc

from test_harness import (
    HOT,
    assert_compiled,
    checked,
    compared,
    define,
    exercise,
    never,
    outcome,
    warm,
)


def work(n):
    total = 0
    for i in range(n):
        total += i
    return total


@compared(rows=dict.fromkeys(["PY_START", "PY_RESUME", "JUMP", "LINE"]))
def test_a_tool_that_steps_adds_events_later(name, _):
    monitoring, steps = sys.monitoring, []
    stepping = monitoring.events.INSTRUCTION

    def step(code, offset):
        if code is work.__code__:
            steps.append(offset)

    warm(work, 3)
    monitoring.use_tool_id(2, "stepper")
    monitoring.register_callback(2, stepping, step)
    for events in stepping, stepping | getattr(monitoring.events, name), stepping, 0:
        monitoring.set_events(2, events)
        steps.append(work(2))
    assert_compiled(warm(define("a + 1", {}), 1))
    return steps


if sys.version_info >= (3, 14):

    @checked(modes=["1"])
    def test_a_hot_function_can_be_sent_to_another_interpreter():
        from concurrent import interpreters

        # Only a function that needs no globals is sent as its code.
        function = warm(define("a * 2 + 1", {}, "a"), 1)
        interpreter = interpreters.create()
        assert interpreter.call(function, 20) == 41
        interpreter.close()
        assert_compiled(function)


@compared
def test_handlers_that_have_never_run_are_compiled():
    def escape(text):
        source = re._parser.Tokenizer(text)
        return re._parser._escape(source, source.get(), re._parser.State())

    def parse(text):
        return [outcome(escape, text) for _ in range(HOT)][-1]

    results = [parse(text) for text in (r"\d", r"\.", r"\x41")]
    assert_compiled(re._parser._escape)
    return results, [parse(text) for text in (r"\N{DASH}", r"\U99999999", r"\1", r"\q", r"\777")]


@compared
def test_nested_handlers_are_first_reached_in_compiled_code():
    source = """\
try:
    if a == 0:
        return b
    if a == 1:
        try:
            x = int(b)
        except (TypeError, KeyError):
            raise ValueError(a) from None
        return x
    with b:
        return 1
except ValueError as error:
    return error.args
finally:
    a = None"""
    return exercise(define(source, {}), [(0, 1), (1, "2"), (1, "x"), (1, None), (2, None)])


EVENTS = ["RAISE", "RERAISE", "PY_UNWIND", "PY_RETURN", "EXCEPTION_HANDLED", "STOP_ITERATION"]


def attach():
    sys.monitoring.set_events(3, sum(getattr(sys.monitoring.events, name) for name in EVENTS))


def attach_and_fail():
    attach()
    raise KeyError


class Attacher:
    def __del__(self):
        attach()


def relay(action):
    return action()


def guarded(action):
    try:
        return action()
    finally:
        action = None


def ending(action, result=None):
    yield 1
    action()
    return result


def holding(action):
    kept = action()  # noqa: F841
    yield 1
    return 5


def temporary(action):
    return [action(), 1]


@compared(
    rows=dict.fromkeys(
        [
            "a()",
            "relay(a)",
            "guarded(a)",
            "operator.call(a)",
            "relay(action=a)",
            "relay(*[a])",
            "try: a()\n    except KeyError: pass",
            "for _ in ending(a): pass",
            "for _ in ending(a, 5): pass",
            "for _ in temporary(a): pass",
            "for _ in iter(temporary(a)): pass",
            "for _ in (x for x in temporary(a)): pass",
        ]
    )
)
def test_a_tool_that_starts_within_an_instruction_sees_how_it_ends(statement, _):
    monitoring, seen = sys.monitoring, []
    monitoring.use_tool_id(3, "latecomer")
    for name in EVENTS:

        def note(code, offset, value, name=name):
            seen.append((name, code.co_name, offset, repr(value)))

        monitoring.register_callback(3, getattr(monitoring.events, name), note)

    @never
    def run(function, batches):
        with contextlib.suppress(KeyError):
            for batch in batches:
                function(batch)
        monitoring.set_events(3, 0)
        assert_compiled(function)

    idle = [lambda: None]
    for last in attach_and_fail, attach, Attacher:
        for batches in [idle * HOT + [last]], [idle] * HOT + [[last]]:
            run(define(f"for a in actions:\n    {statement}", globals(), "actions"), batches)
    return seen


@compared
def test_a_tool_that_a_finalizer_starts_sees_what_a_generator_has_returned():
    monitoring, seen = sys.monitoring, []
    monitoring.use_tool_id(3, "latecomer")
    event = monitoring.events.STOP_ITERATION
    monitoring.register_callback(3, event, lambda code, _, error: seen.append(repr(error)))
    function = define("for make in a:\n    for _ in holding(make): pass", globals())
    function([object] * 3 * HOT + [Attacher])
    monitoring.set_events(3, 0)
    assert_compiled(function)
    return seen


@compared
def test_a_tracer_that_starts_in_the_last_step_of_a_loop_raises_at_the_next_line():
    def tracer(frame, event, _):
        if event == "line":
            raise KeyError

    def step(counter=itertools.count()):  # noqa: B008
        if next(counter) < 3 * HOT:
            return 1
        sys._getframe(1).f_trace = tracer
        sys.settrace(lambda *_: None)

    return outcome(exec, "for x in iter(step, None):\n    y = x\ndone = 1", {"step": step})


@checked
def test_a_hook_on_the_allocator_ends_a_recording():
    def loop():
        for _ in range(10 * HOT):
            is_recorded = sys.monitoring.get_local_events(5, loop.__code__)
            if tracemalloc.is_tracing():
                return is_recorded
            if is_recorded:
                tracemalloc.start()

    assert_compiled(warm(work, 3))
    assert loop() == 0
