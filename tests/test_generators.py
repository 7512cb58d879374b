"""Generators and coroutines run compiled, and stay the real thing."""

import inspect
import itertools
import sys

from test_harness import (
    HOT,
    Mortal,
    assert_compiled,
    assert_inlines,
    compared,
    define,
    entries,
    exercise,
    ktjit,
    never,
    outcome,
)

SCALE = 2


def counter(log):
    total = 0
    try:
        for i in range(10 * HOT):
            try:
                sent = yield total
            except KeyError:
                sent = yield sys.exception()
            if sent == "stop":
                return total
            if sent == "leak":
                raise StopIteration
            total += i * SCALE + (sent or 0)
    finally:
        log.append(total)


def delegator(log):
    witness = Mortal(log, "local")  # noqa: F841
    result = yield from counter(log)
    yield "after", result


def assert_resumes(function):
    assert not ktjit.is_enabled() or "resume" in entries(function), entries(function)


ACTIONS = [
    "g.send(5)",
    "g.send(2**63)",
    "g.send(0.5)",
    "g.send('text')",
    "g.send('stop')",
    "g.send('leak')",
    "outcome(g.send, 'stop'), outcome(g.send, None), outcome(g.send, 1), g.__next__()",
    "g.__next__(), type(g).__next__(g), type(g).send(g, 1), g.send == g.send",
    "g.throw(KeyError(1))",
    "g.throw(ValueError(1))",
    "g.close()",
    "held.clear()",
    "globals().update(SCALE=0.5)",
    "g.gi_frame.f_lineno, g.gi_frame.f_locals.get('total'), bool(g.gi_yieldfrom), g.gi_suspended",
    "g.gi_frame.f_locals.update(total=-1)",
    "ktjit.disable()",
]


@compared(rows=dict.fromkeys(ACTIONS))
def test_a_hot_generator_is_disturbed(action, _):
    results = []
    for function in counter, delegator:
        ktjit.enable()
        globals().update(SCALE=2)
        log = []
        held = [function(log)]
        results.append(sum(itertools.islice(held[0], HOT)))
        assert_resumes(counter)
        results += [outcome(eval, action, globals(), {"g": held[0], "held": held}), log[:]]
        for g in held:
            results += [outcome(next, g) for _ in range(3)] + [inspect.getgeneratorstate(g)]
        held = g = None
        results.append(log[:])
    return results


CONSUMERS = ["sum(g)", "list(g)[-3:]", "max(g)", "[x for x in g][-3:]", "all(g)", "(*g,)[-1]"]


@compared(rows=dict.fromkeys(CONSUMERS))
def test_consumers(source, _):
    def make(items):
        return (1 + 100 // x for x in items)

    results = [
        outcome(eval, source, {"g": make([*range(1, HOT), last, 1])}) for last in (1, 0.5, 0, None)
    ]
    assert_resumes(make([]))
    return results


def doubled(items):
    for x in items:
        if x is None:
            return
        yield x
        yield x + x


NAN = float("nan")
ITEMS = [[3, 1000, 2], [0.1, 1e100, 0.2, -1e100], [], [0, 0], [2**62] * 3, [2**70, 1], [1, 2.5]]
ITEMS += [[-0.0], [1.0, NAN, 2.0], [1e308, 1e308], [True, True], ["b", "a"], [1, None, 2], (1, 2)]


@compared(
    rows=dict.fromkeys(
        [
            *(
                f"{name}(x + x for x in a)"
                for name in ["sum", "min", "max", "any", "all", "sorted"]
            ),
            *(f"{name}(doubled(a))" for name in ["sum", "max", "all", "list", "tuple"]),
            "len(set(x for x in a)), min(x for x in a) is a[0]",
            "'-'.join(str(x) for x in a)",
            "sum(x * y for x in a for y in a if x != y)",
            "sum(max(x - y for y in a) for x in a)",
            "sum(i * x for i, x in enumerate(a)), any(x > y for x, y in zip(a, a[1:]))",
            "t = 0\nreturn list((t := t + x) for x in a), t",
            "it = iter(a)\nreturn any(x for x in it), list(it)",
            "it = enumerate(a)\nreturn any(x for i, x in it), list(it)",
            "g = (x for x in a)\nreturn any(g), list(g)",
            "log = []\nreturn sum(log.append(x) or x for x in a), log",
            "rows = list([x] for x in a)\nreturn rows[0] is rows[1], rows",
            "row = [a]\nrows = list(row for x in a)\nreturn rows[0] is row",
            "k = 1\ng = (x * k for x in a)\nk = 2\nreturn sum(g)",
        ]
    )
)
def test_a_generator_is_fused_into_its_consumer(source, _):
    return [
        exercise(define(source, globals()), [(items,) for items in [first, *ITEMS]])
        for first in ITEMS[:2]
    ]


@compared
def test_a_profiler_that_starts_within_a_delegate_sees_every_frame_yield():
    events = []

    def inner():
        for i in range(2 * HOT):
            if i == HOT:
                inlined = any(version["callees"] for version in ktjit.versions(outer))
                assert_resumes(outer if inlined else inner)
                sys.setprofile(lambda frame, event, _: events.append((event, frame.f_code.co_name)))
            yield i

    def outer():
        yield from inner()

    g = outer()
    sum(itertools.islice(g, HOT + 1))
    sys.setprofile(None)
    return [name for event, name in events if event == "return"]


@compared
def test_a_generator_cannot_resume_itself():
    def selfish():
        for i in range(2 * HOT):
            yield next(g) if i == HOT else i

    g = selfish()
    sum(itertools.islice(g, HOT))
    assert_resumes(selfish)
    return outcome(next, g), outcome(next, g)


@compared
def test_a_handled_exception_stays_with_its_generator():
    def handler():
        for i in range(HOT):
            yield sys.exception()
            try:
                raise KeyError(i % 2)
            except KeyError:
                yield sys.exception()

    seen = {(repr(inside), sys.exception()) for inside in handler()}
    assert_resumes(handler)
    return sorted(seen)


class Pause:
    def __await__(self):
        return (yield "paused")

    async def __aenter__(self):
        return await self

    async def __aexit__(self, kind, error, traceback):
        return kind is ZeroDivisionError


@compared(rows={"finishes": 1, "widens": 0.5, "is handled": 0, "raises": "text"})
def test_coroutines_and_async_generators(_, late):
    async def numbers():
        for i in range(HOT):
            yield i + 1 // await Pause()

    async def main():
        total = 0
        async with Pause():
            async for number in numbers():
                total += number
        return total

    @never
    def drive(coroutine):
        coroutine.send(None)
        for _ in range(HOT - 5):
            coroutine.send(1)
        assert_resumes(main)
        assert_resumes(numbers)
        return [outcome(coroutine.send, late) for _ in range(8)]

    return drive(main())


@compared
def test_async_generators_resume_each_other():
    async def sums(items):
        for item in items:
            total = item
            for i in range(100):
                total += i
            yield total

    async def relay(source):
        async for item in source:
            yield item

    async def consume(items):
        return [item async for item in relay(relay(sums(items)))][-3:]

    results = [outcome(consume([1] * HOT + tail).send, None) for tail in ([2], [0.5], [None])]
    assert_resumes(relay)
    return results


async def ticker(log):
    witness = Mortal(log, "local")  # noqa: F841
    try:
        for i in range(10 * HOT):
            sent = yield i, Mortal(log, "item") if i > HOT else None
            if sent == "pause":
                yield await Pause()
            elif isinstance(sent, type):
                raise sent
            elif callable(sent):
                yield outcome(sent), inspect.currentframe().f_back.f_code.co_name
            elif sent == "stop":
                return
    finally:
        log.append("finally")


STEPS = [
    "next(g.asend('stop'))",
    "next(g.asend(StopAsyncIteration))",
    "next(g.asend(StopIteration))",
    "try: next(g.asend(GeneratorExit))\nexcept GeneratorExit: pass",
    "next(g.asend(KeyError))",
    "next(g.asend(lambda: next(anext(g))))",
    "next(g.asend(lambda: (g.ag_running, g.ag_suspended, g.ag_await)))",
    "s = g.asend(lambda: next(s)); next(s)",
    "s = anext(g); outcome(next, s); next(s)",
    "s = g.asend('pause'); next(s), g.ag_running, outcome(next, anext(g)), next(s)",
    "s = g.asend('pause'); next(s); s.throw(KeyError)",
    "s = g.asend('pause'); next(s); s.close()",
    "s = g.asend('pause'); next(s); del s",
    "next(g.aclose())",
    "next(g.athrow(KeyError))",
    "next(ticker(log).asend(1))",
]


@compared(rows=dict.fromkeys(STEPS))
def test_the_steps_of_an_async_generator(action, _):
    async def skip(generator, count):
        async for _ in generator:
            if not (count := count - 1):
                break

    log = []
    generator = ticker(log)
    outcome(skip(generator, HOT).send, None)
    assert_resumes(ticker)
    assert_compiled(skip)
    seen = [outcome(exec, action, globals() | {"g": generator, "log": log})]
    seen += [generator.ag_running, generator.ag_frame is None, log[:]]
    seen += [outcome(skip(generator, 3).send, None), outcome(next, anext(generator))]
    del generator
    return seen, log


@compared(rows={"an async generator": True, "an iterator": False})
def test_a_tool_that_starts_within_a_step_sees_its_stop_iteration(_, is_async):
    seen = []
    monitoring = sys.monitoring
    monitoring.use_tool_id(2, "test")
    monitoring.register_callback(
        2, monitoring.events.RAISE, lambda code, _, error: seen.append((code.co_name, type(error)))
    )

    @never
    def step(left):
        if not left:
            assert_compiled(consume if is_async else loop)
            monitoring.set_events(2, monitoring.events.RAISE)
        return left

    async def source():
        for left in reversed(range(3 * HOT)):
            yield step(left)

    async def consume():
        async for _ in source():
            pass

    def step_or_stop(left):
        if not step(left):
            raise StopIteration

    def loop():
        for _ in map(step_or_stop, reversed(range(3 * HOT))):
            pass

    outcome(consume().send, None) if is_async else loop()
    monitoring.set_events(2, 0)
    is_reported = not is_async or sys.version_info < (3, 15)
    assert (("consume" if is_async else "loop", StopIteration) in seen) == is_reported
    return seen


class Witness:
    def __init__(self, log, number):
        self.log, self.number = log, number

    def __del__(self):
        self.log.append((self.number, sys._getframe(1).f_code.co_name))


@compared(
    rows=dict.fromkeys(
        [
            "sum(1 for x in a.pop())",
            "any(x is None for x in a.pop())",
            "all(x is None for x in a.pop())",
            "len(list(x is None for x in a.pop()))",
            "sum(i for i, x in enumerate(a.pop()))",
            "sum(1 for x, y in zip(a.pop(), a.pop()))",
        ]
    )
)
def test_a_temporary_dies_within_the_generator_that_runs_over_it(source, _):
    log = []

    @never
    def lists(make):
        items = [make(log, 1), (make(log, 2),), make(log, 3)]
        return [items * 2, items][2 - source.count("pop") :]

    function = define(source, {})
    for _ in range(HOT):
        outcome(function, lists(lambda *_: []))
    assert_inlines(function, "f.<locals>.<genexpr>")
    return [outcome(function, lists(Witness)) for _ in range(40)], log
