"""The leaf of a chain of `yield from` runs without the frames above it, and nobody can tell."""

import gc
import itertools
import signal
import sys
import traceback
import weakref

from test_harness import HOT, Mortal, assert_inlines, checked, compared, ktjit, never, outcome

LOG = []
KEPT = []
M = []  # the members of a chain


@never
def look():
    """Logs what a callee can see of the frames above it."""
    stack = [frame for frame, _ in traceback.walk_stack(sys._getframe(1))]
    inner = itertools.takewhile(lambda frame: frame.f_code.co_name != "outcome", stack)
    LOG.append([(frame.f_code.co_name, frame.f_lineno) for frame in inner])
    LOG.append(sys.exception())


class Surprise:
    """An item that runs a statement when it is added to."""

    def __init__(self, statement):
        self.statement = statement

    def __add__(self, other):
        exec(self.statement, globals())
        return 0


class Meddler(KeyError):
    def __init__(self):
        LOG.append(outcome(next, M[0]))


class Looker:
    def __del__(self):
        look()


def leaf(items):
    for item in items:
        while True:
            try:
                yield item + 1
                break
            except GeneratorExit:
                if item != 7:
                    raise
                item = 0
            except KeyError:
                item = -item
    return "end"


def link(inner):
    try:
        result = yield from inner
    except (RuntimeError, TypeError, ValueError) as error:
        result = yield from leaf([len(type(error).__name__) * 100] * 3)
    return result


def walk(node):
    left, value, right = node
    node = None
    if left:
        yield from walk(left)
    yield value + 1
    if right:
        yield from walk(right)


def tree(values):
    middle = len(values) // 2
    return values and (tree(values[:middle]), values[middle], tree(values[middle + 1 :]))


@never
def chain(items, depth=5):
    """Its members, from the root to the leaf."""
    members = [leaf(items)]
    for _ in range(depth):
        members.insert(0, link(members[0]))
    return members


@never
def interpreted(generator, count=1):
    """The interpreter resumes the generator of a `yield from` itself."""

    @never
    def relay():
        yield from generator

    KEPT.append(relay())
    return list(itertools.islice(KEPT[-1], count))


@never
def assert_resumes_quietly(function):
    versions = [v for v in ktjit.versions(function) if v["entry"] == "resume"]
    assert not ktjit.is_enabled() or (versions and not any(v["escapes"] for v in versions)), (
        versions
    )


@never
def heat():
    for _ in range(5):
        sum(chain([1] * HOT)[0])
        sum(walk(tree(list(range(HOT)))))


@never
def near_the_limit(function, *args):
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(len(traceback.extract_stack()) + 5)
    try:
        return function(*args)
    except RecursionError:
        return "too deep"
    finally:
        sys.setrecursionlimit(limit)


def refuse(frame, event, _):
    if frame.f_locals.get("inner") is M[3]:
        raise ArithmeticError


@compared(modes=["1"])
def test_a_recursive_generator_does_not_escape():
    heat()
    assert_resumes_quietly(walk)
    return list(walk(tree(list(range(100)))))


@compared(
    rows=dict.fromkeys(
        [
            "[(g.gi_running, g.gi_suspended, g.gi_frame.f_lasti, g.gi_frame.f_back) for g in M]",
            "[g.gi_yieldfrom is h for g, h in itertools.pairwise(M)]",
            "next(M[2]), next(M[-1]), M[0].send(1)",
            "list(M[-1])",
            "list(M[2])",
            "interpreted(M[0], 3)",
            "interpreted(M[2], 100)",
            "M[0].throw(KeyError())",
            "M[0].throw(ValueError())",
            "M[2].throw(IndexError())",
            "M[0].throw(1)",
            "M[2].throw(Meddler)",
            "M[3].close()",
            "M[-1].close()",
            "[next(M[0]) for _ in range(4)], outcome(M[-2].close)",
            "near_the_limit(interpreted, M[0])",
            "near_the_limit(next, M[0])",
            "sys.setprofile(refuse), outcome(next, M[0]), sys.setprofile(None)",
            "[list(itertools.islice(chain([i] * 9)[0], 4)) for i in range(9)]",
            "ktjit.disable()",
        ]
    )
)
def test_a_chain_is_disturbed_between_items(action, _):
    heat()
    M[:] = chain(list(range(1, 13)))
    before = list(itertools.islice(M[0], 3))
    return before, outcome(eval, action, globals()), outcome(list, M[0]), LOG


@compared(
    rows=dict.fromkeys(
        [
            "look()",
            "1 // 0",
            "raise ValueError",
            "LOG.append([g.gi_running for g in M])",
            "next(M[2])",
            "LOG.append(list(chain([5, 6, 8])[0]))",
            "sys.setprofile(lambda frame, event, _: LOG.append((event, frame.f_code.co_name)))",
            "ktjit.disable()",
        ]
    )
)
def test_a_leaf_comes_to_run_other_code(statement, _):
    heat()
    values = [1, 1, 1, 1, Surprise(statement), 1, 2**63 - 1, 0.5, 1]
    M[:] = chain(values)
    results = [outcome(list, root) for root in (M[0], walk(tree(values * 3)))]
    sys.setprofile(None)
    return results, LOG


@compared
def test_a_running_leaf_resumes_its_root():
    heat()
    M[:] = chain([1, 1, 1, Surprise("LOG.append(next(M[0]))"), 1, 1])
    return [next(M[0]) for _ in range(3)], next(M[-1]), list(M[0]), LOG


@compared
def test_the_finalizers_of_a_leaf_see_the_whole_chain():
    class Plain:
        pass

    def holding(depth, pool):
        mortal = pool.pop()  # noqa: F841
        if depth:
            yield from holding(depth - 1, pool)
        yield depth

    for _ in range(HOT):
        sum(holding(5, [Plain() for _ in range(6)]))
    assert_resumes_quietly(holding)
    return outcome(list, holding(5, [Looker() for _ in range(6)])), LOG


@compared
def test_a_chain_that_is_dropped_dies_at_once():
    heat()
    items = [1] * 9
    items.append(Mortal(LOG, "item"))
    root = chain(items)[0]
    del items
    reference = weakref.ref(root)
    before = list(itertools.islice(root, 5))
    gc.disable()
    del root
    return before, reference(), LOG


@compared
def test_the_interpreter_ends_a_leaf_and_another_takes_its_address():
    heat()
    root = walk(tree(list(range(HOT))))
    return [(next(root), next(root), interpreted(root, 1 + i % 7)) for i in range(100)]


@compared
def test_many_chains_take_turns():
    heat()
    return list(zip(*[walk(tree(list(range(i, i + 60)))) for i in range(7)], strict=True))


@compared(rows={"900": 900, "1024": 1024, "3000": 3000})
def test_deep_chains_and_the_recursion_limit(_, depth):
    heat()
    node = None
    for i in range(depth):
        node = (node, i, None)
    results = []
    for limit in 1000, 5000:
        sys.setrecursionlimit(limit)
        results.append(outcome(sum, walk(node))[:40])
    return results


@compared
def test_a_leaf_loops_over_its_own_root():
    def count(n):
        for i in range(n):  # noqa: UP028
            yield i

    def relay(inner):
        yield from inner

    def consumer(box):
        yield -1
        yield -2
        for item in box[0]:  # noqa: UP028
            yield item

    for _ in range(3 * HOT):
        sum(consumer([relay(count(5))]))
    assert_inlines(consumer, relay.__qualname__)
    box = []
    box.append(relay(consumer(box)))
    return outcome(list, box[0])


@checked
def test_a_signal_stops_a_recursion_that_yields_nothing():
    def search(depth, number, step):
        if depth:
            yield from search(depth - 1, 2 * number, step)
            yield from search(depth - 1, 2 * number + 1, step)
        elif number % step == 0:
            yield number

    for _ in range(2 * HOT):
        list(search(3, 0, 1)), list(search(1, 0, 2))
    assert_resumes_quietly(search)
    endless = search(60, 0, 2**61)
    next(endless)
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.01)
    try:
        next(endless)
    except KeyboardInterrupt:
        return
    raise AssertionError("it has ended")
