"""Dicts and sets, whose probes are ktjit's own."""

import enum
import gc
from collections import Counter, OrderedDict, defaultdict
from dataclasses import dataclass
from itertools import product
from random import Random

from test_harness import (
    HOT,
    assert_compiled,
    assert_inlines,
    assert_quiet,
    compared,
    define,
    disturb,
    exercise,
    exercise_quiet,
    never,
    outcome,
    warm,
)


class LikeOne:
    def __hash__(self):
        return 1

    def __eq__(self, other):
        return other == 1

    def __repr__(self):
        return "LikeOne()"


class Forgiving(dict):
    def __missing__(self, key):
        return 0


# Equal keys of different classes, and unequal keys with equal hashes.
KEYS = [1, 2, -1, -2, 1.0, True, 2**61, 2**64, "a", "é", "z", b"a", None, LikeOne(), []]
KEYS += [(1, 2), (1.0, 2), (1, "a"), (1, []), ()]
TABLE = {1: 10, -1: 20, 2**64: 30, "a": 40, "é": 50, (1, 2): 60, None: 70}
KINDS = [{}, {LikeOne(): 1}, defaultdict(int), Counter("aa"), OrderedDict(a=1), Forgiving()]

DICTS = [*product([TABLE], KEYS), *product(KINDS, [1, "a"])]
SETS = [*product([{1, -1, 2**64, "a", (1, 2)}], KEYS), (frozenset([1]), 1), ({LikeOne()}, 1)]
EACH = [(table,) for table in [TABLE, *KINDS]]

ROWS = {
    **dict.fromkeys(
        [
            "a[b]",
            "a[b] = 1000",
            "a[b] += 1000",
            "a[b] if b in a else 'absent'",
            "a.get(b), a.get(b, 5)",
            "a.setdefault(b, []), len(a)",
            "a[b] = a.get(b, 0) + 1\nreturn a[b]",
            "x = b in a\ndel a[b]\nreturn x, b in a",
            "a.get(b + 0), (b + 0) in a",
            "a.get((b, 2)), (1, b) in a",
            "a[b, 2] = 1\nreturn a[b, 2]",
            "{b: 1, 1: 2}, {k: b for k in (b, 1)}, {**a, 'a': b}",
        ],
        DICTS,
    ),
    **dict.fromkeys(
        [
            "b in a, b not in a, (b, 2) in a",
            "x = b in a\na.add(b)\nreturn x, b in a, len(a)",
            "len({k for k in (b, 1)}), len({b, 1})",
            "for k in a: a.add(k == 'a' and 99)",
        ],
        SETS,
    ),
    **dict.fromkeys(
        [
            "[k for k in a], [v for v in a.values()], [(v, k) for k, v in a.items()]",
            "[item for item in a.items()], not a",
            "for k in a: a[k] += 1",
            "for k in a: a['new', k] = 1",
            "for k, v in a.items(): del a[k]",
            "it = iter(a)\nfor k in it: pass\na['new'] = 1\nreturn [k for k in it]",
        ],
        EACH,
    ),
}


@compared(rows=ROWS)
def test_operations(source, cases):
    return exercise(define(source, globals()), cases)


@compared
def test_a_table_grows_and_shrinks_between_two_probes():
    def run():
        table, members, total = {0: 0}, set(), 0
        for i in range(1, 3 * HOT):
            total += table[0]
            table[i * 7919] = i
            members.add(i % 700 * 1024)
            table[0] += (i - 1) * 7919 in table
            total += i * 1024 in members
            if i % 500 == 0:
                del table[i * 7919]
        assert_compiled(run)
        return total, len(table), len(members)

    return run()


@compared
def test_a_key_changes_the_dict_while_it_is_compared():
    class Meddler(LikeOne):
        __hash__ = LikeOne.__hash__

        def __eq__(self, other):
            table.clear()
            return True

    def run(keys):
        total = 0
        for key in keys:
            total += table[2] + table.get(key, 5) + table[2]
        return total

    table = {1: 1, 2: 2}
    result = outcome(run, [1] * HOT + [Meddler()])
    assert_compiled(run)
    return result


@compared
def test_an_instance_and_its_dict_are_one():
    class Point:
        pass

    def run(point, fields):
        total = 0
        for i in range(2 * HOT):
            point.x = i
            fields["x"] += 1
            total += point.x
        assert_compiled(run)
        return total

    point = Point()
    return run(point, {"x": 0}), run(point, vars(point))


def scattered(random):
    """Members that collide in small tables, some of them equal across classes."""
    n = random.randrange(60)
    return random.choice([n, n * 64, -n, n << 61, n / 2, (n % 5, 1), frozenset([n % 3])])


@never
def random_set(random, size):
    members = {scattered(random) for _ in range(size)}
    for _ in range(size * random.randrange(2)):
        members.discard(scattered(random))
    return random.choice([members, members, frozenset(members)])


@compared(
    rows=dict.fromkeys(
        [
            "a & b",
            "a - b",
            "a <= b, a & b <= a",
            "[x for x in a]",
            "for x in b: a.add(x)\nreturn a",
        ]
    )
)
def test_sets_keep_the_order_of_cpython(source, _):
    function = warm(define(source, globals()), {1, 2, 3}, {2, 3, 4})
    assert_quiet(function)
    random = Random(1)
    sizes = [0, 1, 4, 5, 18, 19, 30, 120] * 2
    return [
        outcome(function, random_set(random, left), random_set(random, right))
        for left, right in product(sizes, sizes)
    ]


@compared
def test_a_large_set_grows_as_in_cpython():
    def fill(members, count):
        for i in range(count):
            members.add(i * 2654435761 % 2**40)
        return members

    assert_quiet(warm(fill, set(), 10))
    members = fill(set(), 90_000)
    return hash(tuple(members)), members.__sizeof__()


class Same:
    """Its instances collide, and it counts their comparisons."""

    compared = 0

    def __hash__(self):
        return 1

    def __eq__(self, other):
        Same.compared += 1
        return False

    def __repr__(self):
        return "Same()"


@compared(rows=dict.fromkeys(["a & b", "a - b", "b - a", "a <= b"]))
def test_set_operations_compare_members_as_often_as_cpython(source, _):
    function = warm(define(source, globals()), {1, 2}, {2, 3})
    assert_quiet(function)
    shared = Same()
    sets = [{shared}, {shared, Same()}, {1, shared}, {*range(30), Same()}]
    return [(outcome(function, a, b), Same.compared) for a, b in product(sets, sets)]


NAN = float("nan")
MEMBERS = [{3, 1, 2}, set(), {1.5, 2, True}, {2**70, 1}, {(1, 2), (1,)}, {1, None}, {"a", "b"}]
FACTORIES = [int, list, set, dict, float, tuple, None, lambda: 5, lambda: 1 // 0]


class Plain(dict):
    pass


class Doubling(dict):
    def __setitem__(self, key, value):
        super().__setitem__(key, 2 * value)

    def __getitem__(self, key):
        return 7

    def __contains__(self, key):
        return key == 2


SUBCLASSES = [Plain({1: 1}), Counter([1]), OrderedDict({3: 1, 1: 1}), Forgiving(), Doubling({1: 1})]

QUIET = {
    "min(a), max(a)": [(members,) for members in MEMBERS],
    "{'a': a, 'b': b, 'c': 3, 'd': 4, 'e': 5, 'f': [a]}, {}": [(1, 2), ([], 2.5)],
    "d = {}\nfor k in a: d[k] = k\nreturn d": [
        ([1, 2],),
        (["a", "b", 1, "a"],),
        ([*"abcdefghijkl", None],),
        ([*range(0, 6400, 32), 1.0, True, (1, 2)],),
        ([1, []],),
    ],
    "a[b], a[b] is a[b], len(a)": list(product(map(defaultdict, FACTORIES), [1, "a", (1, 2)])),
    "a[b], a.get(b), b in a, len(a)": list(product(SUBCLASSES, [1, 2, []])),
    "a[b] = 5\na[b] += 1": list(product(SUBCLASSES, [1, 2, []])),
}


@compared(rows=QUIET)
def test_short_paths(source, cases):
    return exercise_quiet(source, globals(), cases)


@compared(
    rows=dict.fromkeys(
        [
            "Plain.__getitem__ = lambda self, key: 'got'",
            "Plain.__setitem__ = lambda self, key, value: None",
            "Plain.__contains__ = lambda self, key: False",
            "Plain.__len__ = lambda self: 9",
            "Plain.get = lambda self, key: 'get'",
        ]
    )
)
def test_a_dict_subclass_gains_an_override(change, _):
    function = define("a[b] = 3\nreturn a[b], a.get(b), b in a, len(a)", globals())
    assert_quiet(warm(function, Plain(), 1))
    return disturb(function, [Plain(), 1], change, globals())


@compared
def test_the_factory_of_a_defaultdict_changes():
    def run(table, factories):
        for i, factory in enumerate(factories):
            table.default_factory = factory
            table[i]

    table = defaultdict()
    warm(run, table, [list] * 10)
    result = outcome(run, table, [list] * 10 + [set, int, str, dict, float, None])
    return result, [*table.values()][-7:], table[0] is table[1]


SCALE = 2


@compared(rows={"a global": "SCALE", "a builtin's name": "abs"})
def test_a_short_store_into_globals_is_noticed(_, name):
    def store(table, key):
        table[key] = lambda x: "stored"

    reader = define("abs(a), SCALE", globals())
    assert_compiled(warm(reader, -1))
    warm(store, {"SCALE": 1}, name)
    outcome(store, reader.__globals__, name)
    return outcome(reader, -1)


@compared
def test_a_dict_is_tracked_when_cpython_tracks_it():
    def store(table, key, value):
        table[key] = value
        return table

    assert_quiet(warm(store, {1: 1}, 1, 2))
    assert_quiet(warm(store, {1: 1}, 2, 2))
    return [
        (value, gc.is_tracked(store({1: 1}, key, value)))
        for key, value in product([1, 2] * 20, [5, "a", [], ()])
    ]


class Suit(enum.Enum):
    CLUB, HEART, SPADE = range(3)


@dataclass(frozen=True)
class Spot:
    row: int
    column: int = 0


class Code:
    def __init__(self, number, tag=0):
        self.number, self.tag = number, tag

    def __hash__(self):
        return self.number

    def __eq__(self, other):
        return self.tag == other.tag

    def __repr__(self):
        return f"Code({self.number}, {self.tag})"


class Wildcard(Code):
    __hash__ = Code.__hash__

    def __eq__(self, other):
        return True


CODES = [Code(1), Code(1, 1), Code(1, 2), Code(2), Code(-1), Code(-2), Code(2**61), Code(2**70)]
CODES += [Code(True), Code(1.0), Code(None), Code(5), Code(1, NAN), Wildcard(1, 9), 1]
SPOTS = [Spot(1), Spot(2), Spot(-1), Spot(-2), Spot(1.0), Spot(2**61), Spot([]), Spot("a"), (1, 0)]
HASHED = {
    "Code": ([Code(1), Code(1, 1), Code(-2), Code(2**70), 5], CODES),
    "Spot": ([Spot(1), Spot(-1)], SPOTS),
    "Enum": ([Suit.CLUB, Suit.HEART], [*Suit, "CLUB"]),
}


@compared(
    rows={
        f"{name}: {source}": (name, source, kind)
        for name in HASHED
        for source, kind in {
            "a[b], a.get(b), b in a": dict.fromkeys,
            "a[b] = 1": dict.fromkeys,
            "x = b in a\na.add(b)\nreturn x": set,
        }.items()
    }
)
def test_keys_with_their_own_methods(_, row):
    name, source, kind = row
    held, keys = HASHED[name]
    cases = [(kind(held), key) for key in keys]
    function = warm(define(source, globals()), *cases[0])
    assert_inlines(function, type(keys[0]).__hash__.__code__.co_qualname)
    return exercise(function, cases)


CALLS = []


@compared(
    rows=dict.fromkeys(
        [
            "Code.__hash__ = lambda self: CALLS.append('hash') or 1",
            "Code.__eq__ = lambda self, other: CALLS.append(other) or True",
            "Code.__eq__ = lambda self, other: NotImplemented",
            "Code.__eq__ = lambda self, other: [0]",
            "Code.__eq__.__code__ = (lambda self, other: 1 // 0).__code__",
            "Code.__hash__ = lambda self: 1 // 0",
            "Code.__hash__ = None",
            "del Code.__eq__",
            "Code.tag = property(lambda self: CALLS.append('tag'))",
        ]
    )
)
def test_the_methods_of_a_key_change(change, _):
    table, key = {Code(1): "found"}, Code(1)
    function = warm(define("table[key], key in table", {"table": table, "key": key}), 0)
    assert_inlines(function, "Code.__hash__", "Code.__eq__")
    exec(change, globals())
    return [(outcome(function, 0), len(CALLS)) for _ in range(HOT)][::99]


@compared(rows={"dict": dict.fromkeys, "set": set})
def test_the_hash_of_a_stored_key_changes(_, kind):
    key = Code(1)
    table = kind([key])
    function = warm(define("key in table", {"table": table, "key": key}), 0)
    assert_inlines(function, "Code.__hash__")
    # Some of these lead to the key's place, where a dict knows it by its identity.
    return [outcome(function, 0) for key.number in range(20)]
