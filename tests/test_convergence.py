"""Exits lead to wider versions, until nothing exits and nothing is compiled any more."""

import contextlib
import operator

from test_harness import checked, define, equal, ktjit, never, warm

CLASSES = [type(f"C{i}", (), {"value": i, "get": lambda self: self.value}) for i in range(12)]
BRANCHES = "".join(f"if a == {i}: return {i * i}\n" for i in range(30))

ROWS = {
    "a + a": [1, 2.5, "a", (1,), [1], 2**70, 1j],
    "a * a * a": [2, 2**25, 2**40, -(2**70)],
    "a.get() + a.value": [kind() for kind in CLASSES],
    "a(1)": [abs, str, float, lambda x: x, lambda x: -x, lambda *x: x, [1].count],
    "[x for x in a]": [[1], (2,), "a", "€", b"a", {1: 2}, {3}, range(2)],
    "(1, 2, 3)[a]": [0, -1, True, slice(1)],
    "{1: 2, 'a': 3}.get(a)": [1, "a", None, (1, 2), frozenset(), 1.0],
    "try: return 1 // a\nexcept Exception as error: return type(error)": [1, 0, "a", -1, 0.5],
    BRANCHES: list(range(31)),
}


@never
def run(function, arguments, times):
    for argument in arguments:
        for _ in range(times):
            result = operator.call(function, argument)
        yield result


@checked(rows=ROWS)
def test_new_cases_arrive_one_by_one(source, arguments):
    expected = list(run(never(define(source, {})), arguments, 1))
    function = warm(define(source, {}), arguments[0])
    for _ in range(20):
        before = ktjit.versions(function)
        equal(list(run(function, arguments, 300)), expected)
        # Each version counts its exits, so equal descriptions mean that there were none.
        if before and before == ktjit.versions(function):
            return
    raise AssertionError(f"it never settles: {ktjit.versions(function)} {ktjit.stats()}")


@checked(modes=["1"])
def test_a_rare_exit_leaves_the_version_alone():
    function = warm(define("1 // a", {}), 1)
    for _ in range(3):
        with contextlib.suppress(ZeroDivisionError):
            operator.call(function, 0)
    equal([version["exits"] for version in ktjit.versions(function)], [3])
