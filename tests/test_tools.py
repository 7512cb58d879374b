"""Monitoring tools, other interpreters, and code that has troubled the compiler."""

import re._parser
import sys

from test_harness import HOT, assert_compiled, checked, compared, define, exercise, outcome, warm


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
