"""Generators and coroutines that are resumed within the code of their consumers."""

import sys
import types

from test_harness import (
    HOT,
    Mortal,
    assert_compiled,
    assert_inlines,
    assert_quiet,
    compared,
    define,
    ktjit,
    never,
    outcome,
    warm,
)

LOG = []
RUNNING = [None]


@never
def look():
    """Logs what a callee can see of the frames above it."""
    frame = sys._getframe(1)
    while frame.f_code.co_name != "outcome":
        numbers = {k: v for k, v in frame.f_locals.items() if type(v) in (int, float)}
        LOG.append((frame.f_code.co_name, frame.f_lineno, numbers))
        frame = frame.f_back
    LOG.append((sys.exception(), RUNNING[0] and RUNNING[0].gi_running))
    return 1


class Surprise:
    """An item that runs a statement when it is added to."""

    def __init__(self, statement):
        self.statement = statement

    def __add__(self, other):
        exec(self.statement, globals())
        return 1


class Scope:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        if kind:
            LOG.append(kind)


def numbers(items):
    half = 0.5
    for item in items:
        half += 1.0
        yield item + 1
        sent = yield half  # noqa: F841
    return half


def doubled(source):
    for item in source:
        yield item * 2


def relayed(source):
    yield (yield from source) or 0.5


def sheltered(source):
    try:
        with Scope():
            for item in source:  # noqa: UP028
                yield item
    except ArithmeticError:
        yield len(repr(sys.exception()))
        yield -1
    finally:
        RUNNING[0] = None


def pipeline(stages, items):
    source = RUNNING[0] = numbers(items)
    for stage in stages:
        source = stage(source)
    return source


PIPELINES = [[], [doubled], [relayed], [sheltered], [doubled, relayed]]
ITEMS = [2**63 - 1, 0.5, None]
ITEMS += map(
    Surprise,
    [
        "look()",
        "1 // 0",
        "raise StopIteration",
        "next(RUNNING[0])",
        "RUNNING[0].close()",
        "RUNNING[0].gi_frame.f_locals['half'] = 2**70",
        "LOG.append(RUNNING[0].gi_frame)",
        "sys.setprofile(lambda frame, event, _: LOG.append((event, frame.f_code.co_name)))",
        "ktjit.disable()",
    ],
)


@never
def heat(consumer, stages):
    for _ in range(100):
        outcome(consumer, pipeline(stages, [1] * 20))
    assert_inlines(consumer, "numbers", *[stage.__name__ for stage in stages])


def heat_all(source):
    pairs = [(define(source, globals()), stages) for stages in PIPELINES]
    for pair in pairs:
        heat(*pair)
    return pairs


TOTAL = "total = 0.0\nfor x in a:\n    total += x\nreturn total"


@compared(rows={getattr(item, "statement", repr(item)): item for item in ITEMS})
def test_an_item_surprises_a_pipeline(_, item):
    results = []
    for consumer, stages in heat_all(TOTAL):
        source = pipeline(stages, [1, 1, 1, item, 1])
        result = outcome(consumer, source)
        sys.setprofile(None)
        frames = [(x.f_lineno, x.f_back) for x in LOG if type(x) is types.FrameType]
        results.append((result, LOG[:], frames, source.gi_frame, outcome(consumer, source)))
        LOG.clear()
    return results


@compared(
    rows=dict.fromkeys(
        [
            "a.send(7), RUNNING[0].gi_frame.f_locals.get('sent')",
            "a.throw(ZeroDivisionError())",
            "a.throw(KeyError())",
            "a.close()",
            "RUNNING[0].close()",
            "list(a)",
            "a.gi_running, a.gi_suspended, a.gi_frame.f_lineno, a.gi_frame.f_back, a.gi_yieldfrom",
            "RUNNING[0].gi_frame.f_locals['half'], RUNNING[0].gi_frame.f_lasti",
            "RUNNING[0].gi_frame.f_locals.update(half=1)",
            "1 // 0",
        ]
    )
)
def test_the_consumer_handles_its_generator_between_items(action, _):
    source = f"""\
total = 0.0
for x in a:
    total += x
    if x > 1000:
        LOG.append(({action}))
return total"""
    results = []
    for consumer, stages in heat_all(source):
        generator = pipeline(stages, [1, 1, 5000, 1, 1])
        results += [outcome(consumer, generator), outcome(next, generator), LOG[:]]
    return results


def holding(first, items):
    second = Mortal(LOG, "second") if first else None  # noqa: F841
    try:
        for item in items:  # noqa: UP028
            yield item
    finally:
        LOG.append("finally")
    return first and Mortal(LOG, "result")


@compared(rows={"ends": 0, "breaks": 5, "raises": None})
def test_finalizers_run_in_order(_, last):
    def consume(make, items):
        for item in holding(make(LOG, "first"), items):
            if item > 1:
                break
        LOG.append("after")

    assert_inlines(warm(consume, lambda log, name: None, [1, 1, 1]), "holding")
    LOG.clear()
    return [outcome(consume, Mortal, [1, 1, last]) for _ in range(40)], LOG


@compared
def test_a_pipeline_with_many_yields_is_compiled():
    def wordy(items):
        half = 0.5
        for item in items:
            half += 1.0
            yield item + 1
            if sent := (yield half):
                yield sent

    consumer = define(TOTAL, globals())
    results = {outcome(consumer, doubled(wordy([1] * 20))) for _ in range(HOT)}
    assert_compiled(consumer)
    return results


@compared
def test_one_loop_meets_other_generators():
    def scaled(items):
        for item in items:
            yield abs(item)

    consumer = define(TOTAL, globals())
    heat(consumer, [])
    foreign = types.FunctionType(scaled.__code__, {"abs": lambda x: 100})
    started = numbers([1, 2])
    next(started)
    results = []
    for _ in range(40):
        sources = [scaled([-1, -2]), foreign([-1]), started, iter([1]), relayed(numbers([1])), None]
        results += [outcome(consumer, source) for source in sources]
    return results


@compared
def test_a_generator_sees_the_exception_that_its_consumer_handles():
    consumer = define(TOTAL, globals())
    heat(consumer, [doubled])
    try:
        raise KeyError("outer")
    except KeyError:
        try:
            consumer(pipeline([doubled], [1] * HOT + [None]))
        except TypeError as error:
            return error.__context__, outcome(consumer, pipeline([doubled], [1, ITEMS[3]])), LOG


@compared
def test_the_recursion_limit_counts_resumed_generators():
    def deep(n):
        return deep(n - 1) if n else consumer(source)

    consumer = define(TOTAL, globals())
    heat(consumer, [doubled, relayed])
    sys.setrecursionlimit(100)
    results = []
    for n in range(75, 100):
        # Whether CPython checks the limit at a resumption depends on its specializer. A call does.
        source = pipeline([doubled, relayed], [1, Surprise("pass")])
        results.append(outcome(deep, n)[:14])
    return results


class Pause:
    def __await__(self):
        return (yield "paused")


async def leaf(n, late):
    if n == 0 and late is not None:
        return await late
    return n


async def tree(n, late):
    if n < 2:
        return await leaf(n, late)
    left = await tree(n - 1, late)
    return left + await tree(n - 2, late) + 0.5


async def main(lates):
    total = 0
    for late in lates:
        total += await leaf(1, late) + await tree(3, late)
    return total


@never
def drive(coroutine, resume):
    try:
        coroutine.send(None)
        inner = coroutine
        while type(inner) is types.CoroutineType:
            frame = inner.cr_frame
            origin = inner.cr_origin and inner.cr_origin[0][1:]
            LOG.append((inner.__qualname__, frame.f_lineno, dict(frame.f_locals), origin))
            inner = inner.cr_await
        return resume(coroutine)
    except StopIteration as stop:
        return stop.value


async def running(statement):
    return Surprise(statement) + 0


LATE = {
    "suspends": "Pause(), lambda c: c.send(1)",
    "is sent a wide int": "Pause(), lambda c: c.send(2**70)",
    "is sent the wrong class": "Pause(), lambda c: c.send('text')",
    "is thrown into": "Pause(), lambda c: c.throw(KeyError())",
    "is closed": "Pause(), lambda c: c.close()",
    "awaits a number": "5, None",
    "looks at its frames": "running('look()'), None",
    "raises": "running('1 // 0'), None",
    "raises StopIteration": "running('raise StopIteration'), None",
    "rebinds its callee": "running('leaf = lambda n, late: n'), None",
    "has its origin tracked": "sys.set_coroutine_origin_tracking_depth(1) or Pause(), lambda c: 0",
}


@compared(rows=LATE)
def test_a_coroutine_that_is_awaited_as_a_call(_, arguments):
    for _ in range(3):
        drive(main([None] * HOT), None)
    assert_inlines(main, "leaf")
    assert not ktjit.is_enabled() or "direct call" in [v["entry"] for v in ktjit.versions(tree)]
    late, resume = eval(arguments)
    return outcome(drive, main([None] * HOT + [late, None]), resume), LOG


async def divide(n):
    return 100 // n


async def share(n):
    return await divide(n) + 1


@compared(rows={"an error": 0, "a float": 0.5, "a wide int": -(2**70)})
def test_a_quiet_await_leaves_in_the_middle(_, late):
    async def total(items):
        result = 0
        for item in items:
            try:
                result += await share(item)
            except ZeroDivisionError as error:
                LOG.append((error.__traceback__.tb_next.tb_next.tb_frame.f_locals["n"], result))
        return result

    for _ in range(3):
        drive(total([1] * HOT), None)
    assert_quiet(total, "share", "divide")
    return [drive(total([1] * 200 + [late, 2]), None) for _ in range(40)], LOG


@compared(rows={f"{i}": item for i, item in enumerate([1, *ITEMS])})
def test_next_resumes_within_its_caller(_, item):
    def take(source, count):
        total = 0.0
        for _ in range(count):
            total += next(source)
        return total

    for _ in range(HOT):
        outcome(take, numbers([1] * 4), 8)
    assert_inlines(take, "numbers")
    return outcome(take, pipeline([], [1, 1, item, 1]), 9), LOG[:20]
