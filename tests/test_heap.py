"""Objects that compiled code makes and frees itself, and the pace of the cycle collector."""

import gc
import operator
import sys
import tracemalloc
import weakref

from test_harness import (
    HOT,
    Mortal,
    assert_compiled,
    assert_quiet,
    checked,
    compared,
    define,
    equal,
    never,
    outcome,
    warm,
)


class Holder:
    def __init__(self, item):
        self.item = item

    def method(self):
        return self.item


def generate(item):
    yield item


# Each holds `a`.
MAKERS = [
    "(a, b)",
    "[a, b]",
    "[a for _ in range(70)]",
    "{'a': a, 'b': b}",
    "{i: a for i in range(4)}",
    "{a, b}",
    "Holder(a)",
    "Holder(a).method",
    "[a].append",
    "lambda x=b: a",
    "generate(a)",
    "[(a, {'k': [b, f'{b}!']})]",
]


@compared(rows=dict.fromkeys(MAKERS))
def test_an_object_lives_and_dies_as_in_cpython(source, _):
    make = warm(define(source, globals()), 1, 2)
    drop = warm(define("a[0] = None\nb.append('dropped')", globals()), [make(1, 2)], [])
    assert_compiled(make)
    log = []

    box = [make(Mortal(log, "content"), 2)]
    log.append((gc.is_tracked(box[0]), sorted(type(x).__name__ for x in gc.get_referents(box[0]))))
    outcome(drop, box, log)

    box = [make(1, 2)]
    if type(box[0]).__weakrefoffset__:
        log.append(weakref.ref(box[0], lambda _: log.append("callback")))
    outcome(drop, box, log)

    knot = Mortal(log, "cycle")
    knot.link = make(knot, 2)
    del knot
    gc.collect()
    return log


@checked(rows=dict.fromkeys(MAKERS))
def test_every_block_is_returned(source, _):
    churn = define(f"for i in range(len(c)): c[i] = {source}", globals())
    warm(churn, 1, 2, [None] * 10)

    def blocks():
        # These fill many pools, which then become empty.
        kept = [None] * 5 * HOT
        churn(1, 2, kept)
        churn(1, 2, kept)
        del kept
        gc.collect()
        return sys.getallocatedblocks()

    first, *_, last = [blocks() for _ in range(3)]
    assert_compiled(churn)
    assert abs(last - first) < HOT, (first, last)


@compared
def test_a_function_is_made_complete():
    def make(x):
        def inner(y=x):
            """Text."""
            return x + y

        return inner

    @never
    def facts():
        f = operator.call(warm(make, 1), 2)
        return f.__qualname__, f.__doc__, f.__module__, f.__defaults__, f.__annotations__, f()

    before = facts()
    assert_quiet(make)
    globals()["__name__"] = "renamed"
    return before, facts()


@compared
def test_a_long_chain_is_freed_without_recursion():
    def run(log, length):
        chain = Mortal(log, "end")
        for i in range(length):
            chain = ([chain],) if i & 1 else {"next": chain}
        chain = None
        log.append("after")

    log = []
    warm(run, [], 10)(log, 200 * HOT)
    return log


@compared(rows=dict.fromkeys(["[a] * 70", "f'{a}' * 900", "Holder(a)", "generate(a)", "{a, 2}"]))
def test_tracemalloc_sees_exact_tracebacks(source, _):
    make = define(source, globals())

    def run(start_at):
        kept = []
        for i in range(2 * HOT):
            if i == start_at:
                assert_compiled(run)
                # CPython's free lists would hand out blocks from before.
                gc.collect()
                tracemalloc.start(2)
            kept.append(make(i))
        return kept

    kept = run(HOT + 500)
    places = [tracemalloc.get_object_traceback(item) for item in kept[-100:]]
    tracemalloc.stop()
    return {place and tuple(frame.lineno for frame in place) for place in places}


class Knot:
    alive = 0

    def __init__(self):
        self.me = self
        Knot.alive += 1

    def __del__(self):
        Knot.alive -= 1


def grow(count):
    return [[i] for i in range(count)]


def litter(count):
    """The most garbage that there has been at a time."""
    most = 0
    for _ in range(count):
        Knot()
        most = max(most, Knot.alive)
    return most


@never
def collections():
    return sum(generation["collections"] for generation in gc.get_stats())


@checked(modes=["1"])
def test_garbage_is_collected_after_a_time_without_any():
    start = collections()
    kept = grow(400 * HOT)
    assert_compiled(grow)
    assert collections() - start < len(kept) / gc.get_threshold()[0] / 4
    assert litter(600 * HOT) < len(kept)
    assert_compiled(litter)
    assert litter(50 * HOT) < 3 * gc.get_threshold()[0]


@checked(modes=["1"])
def test_garbage_that_owns_large_buffers_stays_bounded():
    def litter_buffers(count, size):
        most = 0
        for _ in range(count):
            Knot().buffer = bytes(size)
            most = max(most, Knot.alive)
        return most * size

    kept = grow(400 * HOT)
    assert_compiled(grow)
    # The longest wait starts with a collection.
    start = collections()
    while collections() == start:
        kept += grow(HOT)
    size = 20_000
    in_cpython = gc.get_threshold()[0] * size
    # The allowance is a few times what CPython leaves, and the size of the live heap.
    assert litter_buffers(30 * HOT, size) < 4 * in_cpython + 200 * len(kept)


@checked(modes=["1"])
def test_old_garbage_is_collected():
    held = [Knot() for _ in range(HOT)]
    gc.collect()
    del held
    kept = []
    while Knot.alive and len(kept) < 100:
        kept.append(grow(20 * HOT))
    assert_compiled(grow)
    equal(Knot.alive, 0)


@checked(modes=["1"], rows={"young": (500, 10, 10), "middle": (2000, 5, 10), "old": (2000, 10, 50)})
def test_tuned_thresholds_are_respected(_, thresholds):
    grow(100 * HOT)
    gc.set_threshold(*thresholds)
    start = collections()
    expected = len(grow(100 * HOT)) / thresholds[0]
    assert_compiled(grow)
    assert 0.9 * expected < collections() - start < 1.1 * expected
    equal(gc.get_threshold(), thresholds)


@checked(modes=["1"], rows=dict.fromkeys(["gc.disable()", "gc.set_threshold(0)"]))
def test_a_collector_that_is_off_stays_off(statement, _):
    litter(5 * HOT)
    assert_compiled(litter)
    gc.collect()
    exec(statement)
    start = collections()
    equal(litter(20 * HOT), 20 * HOT)
    equal(collections(), start)
    gc.enable()
    gc.set_threshold(2000)
    litter(5 * HOT)
    assert Knot.alive < 5 * HOT
