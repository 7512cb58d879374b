"""Unboxed ints, floats and bools give what the interpreter's objects give."""

import math
import random
from itertools import product

from test_harness import HOT, assert_compiled, assert_quiet, compared, define, exercise, outcome


class Int(int):
    def __add__(self, other):
        return "added"

    __radd__ = __add__


INTS = [7, 0, 1, -1, -7, 257, 2**30, -(2**30), 2**53 + 1, 2**63 - 1, -(2**63), 2**64 - 1, 3**50]
FLOATS = [2.5, 0.0, -0.0, -1.5, 0.5, 5e-324, 1e308, 2.0**53, 2.0**63, math.inf, -math.inf, math.nan]
COUNTS = [3, 0, 1, 2, 31, 62, 63, 64, 70, -1]
OTHERS = [True, False, Int(3), None, 1j]

ONE_INT = [(a,) for a in [*INTS, 2.5, *OTHERS]]
ONE_FLOAT = [(a,) for a in [*FLOATS[4::-1], *FLOATS[5:], 1, -(2**62), 10**400, *OTHERS]]
TWO_INTS = [*product(INTS, INTS), *product([7, 2.5, *OTHERS], repeat=2)]
TWO_FLOATS = [*product(FLOATS, FLOATS), (2.5, 2), (2, 2.5), (2.5, 10**400)]
MIXED = list(product(INTS, FLOATS))
SHIFTS = list(product(INTS, COUNTS))
BOOLS = list(product([True, False, 2], repeat=2))
WORDS = list(product([2**64 - 59, 2**63, *INTS], [6364136223846793005, 0, -3, 2**64 - 1, 2**70]))

COMPARISONS = "a < b, a <= b, a == b, a != b, a > b, a >= b, not a < b"
INT_ROWS = {
    **{f"a {op} b": TWO_INTS for op in ["+", "-", "*", "//", "%", "/", "&", "|", "^"]},
    **{f"a {op} b": SHIFTS for op in ["<<", ">>", "**"]},
    **dict.fromkeys([COMPARISONS, "divmod(a, b)", "min(a, b), max(a, b, 0)"], TWO_INTS),
    **dict.fromkeys(
        [
            "-a, +a, abs(a), not a, bool(a), int(a), float(a)",
            "a * 1, a + 0, a & -1, a // 8, a % 8, a // -3, a % -3, a ** 2, -1 - a",
            "(a & 255) * (a & 65535) - (a % 10 << 40)",
            "a.bit_length(), a.bit_count()",
            "[i for i in range(a, a + 3)], [i for i in range(a, a - 5, -2)]",
        ],
        ONE_INT,
    ),
    "a & b, a | b, a ^ b, a + b, a * b, -a, a is b, a == b": BOOLS,
    # Results that pass 64 bits and are cut down again
    "(a * b + 1) & 0xFFFFFFFFFFFFFFFF": WORDS,
    "(a * b + 12345) % 1000000007": WORDS,
    "(a * b) % 2**64, (a * b - a) % 2**32": WORDS,
    "x = (a ^ (a << 13)) & 0xFFFFFFFFFFFFFFFF\nreturn x ^ (x >> 7), not x, x % 10": WORDS,
    "x = a * b\nreturn x & 0xFFFF, x": WORDS,
    # What is known about a value's size must hold for the value that takes its place.
    "box = b\nbox[0] = a * a\nreturn box[0] * box[0]": [(30, [1000]), (2**29, [1000])],
    "a[0] + b, a[0] * a[0]": [([1000], 2**40), ([2**40], 2**40)],
}
FLOAT_ROWS = {
    **{f"a {op} b": TWO_FLOATS for op in ["+", "-", "*", "/", "//", "%", "**"]},
    **dict.fromkeys([COMPARISONS, "min(a, b), max(a, b)"], TWO_FLOATS),
    **{f"math.{name}(a, b)": TWO_FLOATS for name in ["atan2", "hypot", "pow", "fmod", "copysign"]},
    **dict.fromkeys(["math.hypot(a, b, a)", "math.pow(a, b)"], MIXED),
    "math.hypot(a), math.radians(a), math.degrees(a)": ONE_FLOAT,
    **dict.fromkeys(["a + b, a * b", "a < b, a == b, a >= b", "b / a", "max(a, b)"], MIXED),
    **dict.fromkeys(["-a, +a, abs(a), not a, a / 4.0, a / 3.0", "int(a)", "round(a)"], ONE_FLOAT),
    **{
        f"math.{name}(a)": ONE_FLOAT
        for name in ["sqrt", "floor", "ceil", "trunc", "fabs", "sin", "acos", "exp", "log", "log2"]
    },
    "math.isnan(a), math.isinf(a), math.isfinite(a)": ONE_FLOAT,
}
IDENTITY_ROWS = {
    "+a is a, abs(a) is a, int(a) is a, min(a, b) is a, a + 0 is a, a * 1 is a": [(1000, 1000)],
    "a % b is a, divmod(a, b)[1] is a": [(1000, 2**40), (2**40, 2**50), (1000, 2000)],
    "x = a + b\ny = x\nreturn x is y, x is a + b, [x][0] is x": [(1000, 1), (1, 1), (0.5, 1)],
    "x = a[0]\na[0] = x + 1.0\na[0] = a[0] + 1.0\nreturn x, a": [([0.5],), ([1000],)],
}


@compared(rows=INT_ROWS)
def test_ints(source, cases):
    return exercise(define(source, globals()), cases)


@compared(rows=FLOAT_ROWS)
def test_floats(source, cases):
    return exercise(define(source, globals()), cases)


@compared(rows={"math.hypot(x, y)": None, "math.hypot(x, y, z)": None})
def test_a_norm_has_the_same_last_bit(source, _):
    norm = eval(f"lambda x, y, z: {source}")
    uniform = random.Random(1).uniform
    points = [[uniform(-1, 1) * 2 ** uniform(-40, 40) for _ in "xyz"] for _ in range(20_000)]
    points += [[uniform(-9, 9) for _ in "xyz"] for _ in range(100_000)]
    results = [hash(tuple(norm(*point) for point in points))]
    for point in points[:HOT]:
        norm(point[0], point[1], point[2])
    assert_quiet(norm)
    # These lie next to the middle of two floats.
    results += [norm(1.0, math.sqrt(k * 2.0**-52), 0.0).hex() for k in range(1, 2000, 2)]
    return results


@compared(rows=IDENTITY_ROWS)
def test_identity(source, cases):
    return exercise(define(source, globals()), cases)


@compared(rows={"overflows": 2**62, "becomes a float": 0.5, "becomes complex": 1j})
def test_an_accumulator_changes_in_mid_loop(_, late_step):
    def total():
        result, step = 0, 3
        for i in range(2 * HOT):
            if i == HOT:
                assert_compiled(total)
                step = late_step
            result += step
        return result

    return total()


@compared
def test_a_box_is_reused_only_while_nobody_else_has_it():
    def run(cells):
        kept = []
        for i in range(2 * HOT):
            cells[0] += 1.5
            cells[1] += 1000
            if i > HOT and i % 100 == 0:
                kept += cells
        assert_compiled(run)
        return kept

    return run([0.5, 1000])


CASES = [3, -2, 7, 0, 40, 5, 7, 1, 11, 12, 300, 9]
CHAINS = {
    "if": "".join(f"if a == {case}: return {i}\n" for i, case in enumerate(CASES)),
    "unequal": " else ".join(f"{i} if not a != {case}" for i, case in enumerate(CASES)) + " else b",
    "match": "match a:\n" + "".join(f" case {c}: return {i}\n" for i, c in enumerate(CASES)),
}


@compared(rows=CHAINS)
def test_a_chain_of_tests_takes_the_first_that_holds(_, source):
    function = define(source, {})
    for i in range(2 * HOT):
        outcome(function, CASES[-1 - i % 3])
    assert_quiet(function)
    others = [2**32 + 3, -(2**63), 2**63 - 1, 2**70, True, 7.0, None]
    return exercise(function, [(value,) for value in [*range(-4, 15), 40, 299, 300, 301, *others]])
