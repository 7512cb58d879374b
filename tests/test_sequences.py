"""Lists, tuples, bytes and arrays: indexing, slicing, unpacking, methods and iteration."""

import heapq  # noqa: F401
import sys
from array import array
from collections import deque, namedtuple
from itertools import product

from test_harness import (
    HOT,
    ROUNDS,
    Mortal,
    assert_compiled,
    assert_quiet,
    compared,
    define,
    exercise,
    outcome,
)

Pair = namedtuple("Pair", "x y")


class Odd(list):
    def __getitem__(self, index):
        return "item"

    def __iter__(self):
        return iter("it")

    def __len__(self):
        return 0


class Failure(tuple):
    def __bool__(self):
        return False


LIST = [10, 2.5, "x", None]
SEQUENCES = [LIST, [], (1, 2), (), "ab", "é€", b"ab", bytearray(b"ab"), array("i", [1, 2])]
SEQUENCES += [Pair(1, 2), Odd([1, 2]), range(2), deque([1, 2]), {0: 1, 1: 2}, None]
INDICES = [1, 0, 3, 4, -1, -4, -5, True, 2**63 - 1, -(2**63), 2**64, 1.0, None, slice(1, None)]
BOUNDS = [1, 3, 0, -1, -9, 9, None, -(2**63), 2**64]

EACH = [(a,) for a in SEQUENCES]
INDEXED = [*product([LIST], INDICES), *product(SEQUENCES, [1, -1])]
SLICED = [*product([LIST], BOUNDS, BOUNDS), *product(SEQUENCES, [0], [1])]
PAIRS = [(LIST, [1, 2, 3]), *product(SEQUENCES[:6], SEQUENCES[:9:2])]
NAN = float("nan")
SEARCHES = list(product([[1, "x", (1, 2), NAN], (), (True, [])], [1, 1.0, "x", (1, 2), NAN, [], 5]))
HEAPS = [([1, 3, 2, 7], 0), ([], 1), ([(1, "a"), (1, "b")], (1, "a")), ([1, 2, 3], NAN), ([1], "x")]

ROWS = {
    **dict.fromkeys(["a[b]", "a[b] = 5", "a[b] += 1", "del a[b]", "a.pop(b)"], INDEXED),
    "a.insert(b, 0)": INDEXED,
    "a[0], a[b] = a[b], a[0]": INDEXED,
    "(1, b, 3)[b], [b, 2][b]": INDEXED,
    **dict.fromkeys(["a[b:c]", "a[b::c]", "a[b:c] = [0, 0]", "a[b:c] = a"], SLICED),
    **dict.fromkeys(
        [
            "len(a), not a",
            "x, *y = a\nreturn y, x",
            "a[-1], a[::-1], a * 2, a + a",
            "[*a, 1], (0, *a)",
            "a.append(1)\na.reverse()\nreturn a.pop(), a.pop(), a.copy()",
            "[x for x in a]",
            "[x for x in reversed(a)]",
            "[(i, x) for i, x in enumerate(a, 2**63 - 2)]",
            "[pair for pair in enumerate(a)]",
            "it = iter(a)\nreturn [(x, y) for x, y in zip(it, it)], list(it)",
            "it = enumerate(a)\nfor i, x in it: break\nreturn list(it)",
            "for x in a:\n    if len(a) < 9: a.append(x)",
            "for x in a: a.pop()",
            "for x in reversed(a): a.clear()",
            "it = iter(a)\nfor x in it: pass\na.append(1)\nreturn [x for x in it]",
        ],
        EACH,
    ),
    "x, y = a\nreturn y, x": [([1, 2],), *EACH],
    "[(x, y) for x, y in zip(a, b)]": PAIRS,
    "[(x, y) for x, y in zip(a, b, strict=True)]": [(LIST, LIST), *PAIRS],
    "[(i, x, y) for i, (x, y) in enumerate(zip(a, b))]": PAIRS,
    "b in a, b not in (1, 'x', None), (b, 1) == (b, 1)": SEARCHES,
    "(a, b) < (b, a)": list(product([1, 2.5, NAN, "x", (1,), 2**70], repeat=2)),
    "heapq.heappush(a, b)\nreturn heapq.heappop(a), heapq.heappop(a)": HEAPS,
    "a.append(b)\na.appendleft(b)\nreturn a.popleft(), len(a)": [(deque(), 1), (deque([1], 1), 2)],
    "[i for i in range(a, b, c)], [i for i in reversed(range(a, b))]": [
        *product([0, 5], [4, -2], [1, -1, 3, 0]),
        (2**63 - 2, 2**63 + 1, 1),
        (-(2**63), 2 - 2**63, 2**63 - 1),
    ],
    "bool(a), 1 if a else 0": [(Failure((1, 2)),), (Pair(1, 2),)],
}
VALUES = [1, -1, 127, 128, 255, 256, 2**15, 2**31, 2**32, 2**63, 2**64, True, 0.1, 1e300, None]


@compared(rows=ROWS)
def test_operations(source, cases):
    return exercise(define(source, globals()), cases)


@compared(rows={code: array(code, [0, 1]) for code in "bBhHiIqQfd"} | {"bytes": bytearray(2)})
def test_buffers_hold_only_what_fits(_, buffer):
    function = define("a[0] = b\nreturn a[0], a[-1]", {})
    return exercise(function, [*product([buffer], VALUES), (array("l", [2]), 3)])


def released():
    with memoryview(bytearray(8)) as view:
        return view


VIEWS = {code: lambda code=code: memoryview(bytearray(32)).cast(code) for code in "bBhHiIqQnNfd"}
VIEWS["strided"] = lambda: memoryview(bytearray(32)).cast("h")[::-3]
ODD_VIEWS = [
    released,
    lambda: memoryview(b"read only"),
    lambda: memoryview(bytearray(8)).cast("B", (2, 4)),
    lambda: memoryview(bytearray(1)).cast("B", ()),
    lambda: memoryview(bytearray(8)).cast("?"),
    lambda: memoryview(bytearray(8)).cast("c"),
    lambda: memoryview(bytearray(8)).cast("@h"),
    lambda: memoryview(bytearray(8))[1::2],
    lambda: memoryview(bytearray()),
]


@compared(rows=VIEWS)
def test_views_hold_only_what_fits(_, make):
    function = define("a[-1] = b\nreturn a[len(a) - 1], a[0]", {})
    view = make()
    for _ in range(2 * HOT):
        outcome(function, view, 1)
    assert_quiet(function)
    cases = [*product([make], [*VALUES, 1e300]), *product(ODD_VIEWS, [1])]
    return [{outcome(function, a(), b) for _ in range(ROUNDS)} for a, b in cases]


@compared(
    rows={
        "bytes": bytes,
        "bytearray": bytearray,
        "array": lambda size: array("d", [0.5] * size),
        "view": lambda size: memoryview(array("h", [-2] * size)),
    }
)
def test_a_running_loop_steps_the_iterator_of_a_buffer(_, make):
    def run(data, change):
        total, iterator = 0, iter(data)
        for i, x in enumerate(iterator):
            total += x + i
            if i == HOT:
                assert_compiled(run)
                change(data)
        return total, list(iterator)

    changes = [len, lambda d: d.release(), lambda d: d.append(7), lambda d: d.__delitem__(slice(9))]
    return [outcome(run, make(2 * HOT), change) for change in changes]


@compared
def test_a_buffer_moves_in_mid_loop():
    def run(data):
        total = 0
        for i in range(2 * HOT):
            data[-1] = i % 256
            data.append(1)
            total += data[i]
        assert_compiled(run)
        return total

    return run(bytearray(1)), run(array("q", [0]))


@compared(
    rows=dict.fromkeys(
        [
            "items[0] = 1",
            "items.pop()",
            "items[:] = [1, 2, 3]",
            "items[1:] = []",
            "items = None",
            "x, y, z = items\nitems = None\ny = None",
            "for i, x in enumerate(items):\n    items[i] = x = None\n    log.append(i)",
        ]
    )
)
def test_items_die_on_time(source, _):
    function = define(
        f"log = []\nitems = [a(log, 0), a(log, 1), a(log, 2)]\n{source}\nreturn log[:]", {}
    )
    return exercise(function, [(lambda log, name: [name],), (Mortal,)])


class Witness:
    """Notes where the frame that drops it stands."""

    def __init__(self, log):
        self.log = log

    def __del__(self):
        self.log.append(sys._getframe(1).f_lasti)


LOOPS_OVER_TEMPORARIES = [
    "for x in [Witness(a), 1, 2]: pass",
    "for x in (Witness(a), 1, len(a)): pass",
    "for x in reversed([1, Witness(a)]): pass",
    "for i, x in enumerate([Witness(a), 1]): pass",
    "for i, x in enumerate([1, Witness(a)]): x = None",
    "for x, y in zip([Witness(a), 1], [Witness(a), 2, 3]): pass",
    "for x in {1: Witness(a)}: pass",
    "[1 for x in [Witness(a), 1]]",
]


@compared(rows=dict.fromkeys(LOOPS_OVER_TEMPORARIES))
def test_a_sequence_dies_at_the_interpreter_s_instruction(source, _):
    return exercise(define(source, globals()), [([],)])
