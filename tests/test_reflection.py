"""Builtins and patterns that ask about classes, and sites that see many of them."""

import collections.abc  # noqa: F401
from collections import OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass

from test_harness import assert_quiet, compared, define, disturb, exercise, exercise_quiet, warm


class Lazy:
    def __get__(self, instance, owner):
        return instance.n + 1


class Checked(Lazy):
    def __set__(self, instance, value):
        raise ValueError(value)


class Item:
    __match_args__ = ("n", "extra")
    lazy, checked, shared = Lazy(), Checked(), 3

    def __init__(self, n, **others):
        self.n = n
        for name, value in others.items():
            setattr(self, name, value)

    def __len__(self):
        return self.n

    def __abs__(self):
        return -self.n

    def __hash__(self):
        return self.n

    def kind(self):
        return 0

    def __repr__(self):
        return f"{type(self).__name__}({self.n!r})"


class Shadowing(Item):
    pass


class Posing(Item):
    __class__ = property(lambda self: int)


class Obliging(Item):
    def __getattr__(self, name):
        return name


class Shy(Item):
    extra = property(lambda self: self.absent)


@dataclass(slots=True)
class Slim:
    n: int
    extra: int


class Bare:
    __slots__ = ("extra",)


class Row:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return (5, 6)[index]

    def get(self, key, default):
        return key


Pair = namedtuple("Pair", "n extra")
CROWD = [type(f"Item{i}", (Item,), {"shared": i, "kind": lambda self: 1})(i) for i in range(12)]
ITEMS = [Item(2, extra=1), *map(Item, [2, 0, -1, -2, True, 2.0, 2**61, 2**63, 2**70, None])]
ITEMS += [Shadowing(1, lazy=8, shared=9, kind=list), Posing(1), Obliging(1), Shy(1), Slim(1, 2)]
ITEMS += [Pair(1, 2), Item, len, 5, "text", None]
SUBJECTS = [[1, 2], (1, 2), [], [1], [1, 2, 3], "ab", b"ab", range(2), deque([1, 2]), Row(), 1.5]
SUBJECTS += [{"k": 1}, {}, defaultdict(int), OrderedDict(k=1, j=2), True, *ITEMS]


def matching(*patterns):
    cases = [f"    case {pattern}: return {i}, x, y" for i, pattern in enumerate(patterns)]
    return "\n".join(["x = y = None", "match a:", *cases])


def starting_with(first, values):
    return [(value,) for value in [first, *values]]


QUIET = {
    **dict.fromkeys(
        [
            "len(a)",
            "abs(a)",
            "callable(a), a.__class__, isinstance(a, int)",
            "getattr(a, 'n')",
            "getattr(a, 'extra', 0), getattr(a, 'shared', 0), getattr(a, 'absent', 0)",
            "hasattr(a, 'extra'), hasattr(a, 'kind'), hasattr(a, 'absent')",
            "a.lazy, a.checked",
        ],
        starting_with(ITEMS[0], ITEMS),
    ),
    "hash(a)": starting_with(ITEMS[0], [*ITEMS[:-5], -1, 2.5, (1, "a"), ([],), 2**64]),
    matching("Pair(x, y)", "Item(x, extra=y)", "Item(x)"): starting_with(ITEMS[0], SUBJECTS),
    matching("bool(x)", "float(x) | int(x)", "str()"): starting_with(5, SUBJECTS),
    matching("[]", "[x]", "[x, y]", "[x, *_]"): starting_with([1, 2], SUBJECTS),
}


@compared(rows=QUIET)
def test_short_paths(source, cases):
    return exercise_quiet(source, globals(), cases)


@compared(
    rows=dict.fromkeys(
        [
            matching("{'k': x, **y}", "{}"),
            matching("[x, *y]", "dict(x)"),
            matching("Item(x, n=y)"),
            matching("Item(x, y, 3)"),
            matching("Slim(x, y)", "object(extra=x)"),
        ]
    )
)
def test_other_patterns(source, _):
    return exercise(define(source, globals()), starting_with({"k": 1}, SUBJECTS))


CHANGES = {
    "len(a), abs(a), hash(a), callable(a), a.__class__": [
        "Item.__len__ = lambda self: -1",
        "del Item.__abs__",
        "Item.__hash__ = None",
        "Item.__call__ = len",
        "item.__class__ = Posing",
    ],
    "getattr(a, 'shared', 0), getattr(a, 'absent', 0), hasattr(a, 'absent'), hasattr(a, 'extra')": [
        "Item.absent = 1",
        "item.absent = item.shared = 1",
        "vars(item).update(absent=1, shared=1)",
        "del Item.shared, item.extra",
        "Item.__getattr__ = lambda self, name: name",
        "Item.extra = property(lambda self: 1 // 0)",
    ],
    "a.lazy, a.checked": [
        "Lazy.__get__ = lambda *args: args",
        "del Lazy.__get__",
        "vars(item).update(lazy=8, checked=9)",
        "vars(item).update(lazy=8, checked=9); del Checked.__set__",
        "vars(Item)['lazy'].__class__ = Row",
    ],
    matching("[x, y]", "{'k': x}", "Item(x, y)"): [
        "Item.__match_args__ = ('extra', 'n')",
        "Item.__match_args__ = ('n', 'n')",
        "Item.__match_args__ = ['n', 'extra']",
        "del Item.__match_args__",
        "del item.extra",
        "Item.__getitem__ = Row.__getitem__; collections.abc.Sequence.register(Item)",
        "Item.get = Row.get; collections.abc.Mapping.register(Item)",
    ],
}


@compared(rows={change: source for source, changes in CHANGES.items() for change in changes})
def test_a_class_changes(change, source):
    item = Item(2, extra=1)
    function = warm(define(source, globals()), item)
    assert_quiet(function)
    return disturb(function, [item], change, globals() | {"item": item})


@compared(
    rows=dict.fromkeys(
        [
            "CROWD[5].shared = 100",
            "CROWD[5].kind = lambda: 100",
            "CROWD[5].__dict__ = {'n': 100, 'kind': int}",
            "del CROWD[5].n",
            "type(CROWD[5]).n = property(lambda self: 100)",
            "type(CROWD[5]).kind = staticmethod(lambda: 100)",
            "type(CROWD[5]).__bases__ = (Posing,)",
            "Item.__getattribute__ = lambda self, name: 100",
        ]
    )
)
def test_one_of_many_classes_changes(change, _):
    source = "[(x.n, x.shared, x.kind(), isinstance(x, int), isinstance(x, Posing)) for x in CROWD]"
    return disturb(warm(define(source, globals()), 0), [0], change, globals())


@compared(rows=dict.fromkeys(["getattr(a, 'extra', 1)", "hasattr(a, 'extra') and a.extra"]))
def test_an_unset_field_is_looked_up_across_a_loop(lookup, _):
    source = f"for i in range(5):\n    table = {{}}\n    table[{lookup}] = [i]\nreturn table"
    return [
        exercise(define(source, globals()), [(first,), (Bare(),), (ITEMS[0],)])
        for first in (Bare(), Item(1))
    ]
