"""Fields, slots, methods and descriptors, while classes and instances change."""

import enum
import types
from collections import namedtuple
from dataclasses import dataclass
from itertools import product

from test_harness import HOT, assert_compiled, compared, define, exercise, outcome


class Base:
    shared = 1

    def __repr__(self):
        return type(self).__name__

    def method(self):
        return 1


class Plain(Base):
    def __init__(self):
        self.x = 1

    def method(self):
        return super().method() + 1

    @property
    def twice(self):
        return 2 * self.x

    @twice.setter
    def twice(self, value):
        self.x = value // 2

    @classmethod
    def name(cls):
        return cls.__name__

    @staticmethod
    def static():
        return 3


class Other(Base):
    x = twice = shared = 50


class Slotted:
    __slots__ = ("x", "y")

    def __init__(self):
        self.x = 1


class Fallback(Base):
    def __getattr__(self, name):
        return name


class Intercepting(Plain):
    def __getattribute__(self, name):
        return "intercepted"

    def __setattr__(self, name, value):
        pass


@dataclass(frozen=True)
class Frozen:
    x: int = 1


class Color(enum.Enum):
    x = 1


class Impostor:
    __class__ = Plain


Pair = namedtuple("Pair", "x y", defaults=(1, 2))
MAKERS = [Plain, Other, Slotted, Fallback, Intercepting, Frozen, Pair, Impostor, object]
MAKERS += [lambda: Color, lambda: Plain, lambda: types.SimpleNamespace(x=1), lambda: types]

# Each is run on `o` in the middle of a loop that reads it.
CHANGES = [
    "o.x = 'text'",
    "del o.x",
    "del o.x; Plain.x = 9",
    "o.__dict__ = {'x': 5}",
    "vars(o)['x'] = 5",
    "vars(o)[1] = 2; o.x = 5",
    "for i in range(40): setattr(o, f'field{i}', i); o.x = 5",
    "o.shared = 5",
    "o.method = lambda: 5",
    "o.__class__ = Other",
    "Base.shared = 5",
    "Plain.shared = 5",
    "del Base.shared",
    "Base.method = lambda self: 5",
    "del Plain.method",
    "Base.method.__code__ = (lambda self: 5).__code__",
    "Plain.x = property(lambda self: 5)",
    "Plain.twice = 5",
    "vars(Plain)['static'].__init__(lambda: 5)",
    "Plain.__name__ = 'Renamed'",
    "Plain.__bases__ = (Other,)",
    "Base.__getattribute__ = lambda self, name: int",
    "del o.x; Base.__getattr__ = lambda self, name: 5",
]
READS = "o.x, o.shared, o.method(), o.twice, o.name(), o.static(), type(o).shared"


@compared(rows=dict.fromkeys(CHANGES))
def test_a_change_in_mid_loop(change, _):
    seen = []

    def step(o, i):
        if i == HOT:
            assert_compiled(loop)
            exec(change, globals(), {"o": o})

    loop = define(
        f"for i in range({HOT + 100}):\n"
        f"    b(o, i)\n"
        f"    row = {READS}\n"
        f"    if row not in c: c.append(row)",
        {},
        "o, b, c",
    )
    return outcome(loop, Plain(), step, seen), seen


@compared(
    rows=dict.fromkeys(
        [
            "return o.x",
            "return o.y",
            "return o.method(), o.twice",
            "bound = o.method\nreturn bound(), bound.__self__ is o",
            "o.x += 1.5\nreturn o.x",
            "o.twice = 10\nreturn o.x",
            "o.y = 2\ndel o.x\no.x = 3\nreturn list(vars(o).items())",
            "return getattr(o, 'x', None), hasattr(o, 'y')",
            "return isinstance(o, Plain), isinstance(o, (int, Base)), type(o) is Plain",
            "match o:\n    case Plain(x=1): return 1\n    case Pair(x, y): return y",
        ]
    )
)
def test_many_classes_at_one_site(source, _):
    def use(make):
        return function(make())

    function = define(source, globals(), "o")
    # Stores to classes and modules would add up over a varying number of calls.
    makers = MAKERS[:-4] if source.startswith("o.") else MAKERS
    return exercise(use, [(make,) for make in makers])


@compared(rows=dict.fromkeys(["isinstance(a, b)", "isinstance(a, [])", "isinstance(a, (int, 5))"]))
def test_isinstance_checks_its_second_argument(source, _):
    return exercise(define(source, {}), list(product([1, "a"], [int, (), [int], int | str, 5])))


@compared
def test_a_descriptor_gains_a_method_in_mid_loop():
    class Value:
        pass

    class Owner:
        value = Value()

    def run(owner):
        kinds = set()
        for i in range(2 * HOT):
            if i == HOT:
                assert_compiled(run)
                Value.__get__ = lambda *_: 1
            kinds.add(type(owner.value).__name__)
        return sorted(kinds)

    return run(Owner())
