"""Dicts and sets, whose probes are ktjit's own."""

from collections import Counter, OrderedDict, defaultdict
from itertools import product

from test_harness import HOT, assert_compiled, compared, define, exercise, outcome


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
