"""Loops over buffers that run on vectors, at each level of the instruction set."""

import math
import random
import signal
import sys
import time
from array import array
from pathlib import Path

from test_harness import checked, compared, define, entries, ktjit, never, warm

NAMES = {"math": math}
HAS_VECTORS = " avx2 " in Path("/proc/cpuinfo").read_text()
SIZE = 150
EACH = "for i in range(len(a)):\n    "
INNER = "for i in range(1, len(a) - 1):\n    "

# By loop: the type codes of a, b and c. The last argument, k, is a float if c holds floats.
LOOPS = {
    EACH + "c[i] = k * a[i] + b[i]": "ddd",
    EACH + "c[i] = math.sqrt(abs(a[i])) / -b[i]": "fdf",
    EACH + "c[i] = a[i] / 7 + i * k": "hBd",
    EACH + "c[i] = int(a[i] * 0.5)": "dBq",
    EACH + "c[i] = min(255, a[i] + b[i])": "BBB",
    EACH + "c[i] = max(-32768, min(32767, a[i] * k >> 4))": "hBh",
    EACH + "c[i] = 255 if a[i] > k else 0": "BBB",
    EACH + "c[i] = abs(a[i] - b[i]) % 251": "iHI",
    EACH + "c[i] = (a[i] * 2654435761 & 0xFFFFFFFF) ^ b[i] << 3": "IBq",
    EACH + "c[i] = a[i] * b[i] - k": "qqq",
    EACH + "c[i] += a[i] >> 3": "qBq",
    EACH + "if a[i] > b[i]:\n        c[i] = a[i]": "ddd",
    EACH + "x = a[i] - 1.0\n    if x < 0.0:\n        x = 0.0\n    c[i] = x": "ddd",
    EACH + "c[i] = a[i] * b[3]": "ddd",
    EACH + "x = a[i]\n    c[i] = x if x > 0.0 else k * x": "ddd",
    EACH + "c[i] = max(-32768, min(32767, a[i] * 99 + b[i]))": "hhh",
    EACH + "if a[i] == k:\n        break": "hBh",
    INNER + "c[i] = (a[i - 1] + a[i] + a[i + 1]) // 3": "BBB",
    INNER + "c[i] = (a[i - 1] - 2 * a[i] + a[i + 1]) // 5": "bbh",
    INNER + "c[i] = 0.25 * a[i - 1] + 0.5 * a[i] + 0.25 * a[i + 1]": "ddd",
    "i, n = 0, len(a)\nwhile i < n:\n    c[i] = a[i] ^ b[i]\n    i += 1": "BBB",
    "for i, x in enumerate(a):\n    c[i] = x * x": "dBd",
    "t = 0\nfor x in a:\n    t += x": "qBB",
    "t = 0\nfor x in a:\n    t ^= x": "iBB",
    "t = 0\nfor x in a:\n    t = (t + x) & 0xFFFF": "BBB",
    "t = 0\nfor x, y in zip(a, b):\n    t += x * y": "iiB",
    "t = 0\nfor x in a:\n    if x > k:\n        t += 1": "BBB",
    "t = a[0]\n" + EACH + "if a[i] < t:\n        t = a[i]": "qBB",
    "t = a[0]\n" + EACH + "t = max(t, a[i])": "hBB",
}
# Their order of operations shows, so they stay scalar.
SERIAL = {
    "t = a[0]\nfor x in a:\n    t = max(t, x)\nsame = t is x": "hBB",
    "t = 0.0\nfor x in a:\n    t += x": "ddd",
    "t = 0\n" + EACH + "t += a[i]\n    c[i] = t": "BBq",
    "t = 0\n" + EACH + "c[i] = t\n    t = a[i]": "BBB",
    "t = 0\nfor x in a:\n    t += x\n    if t > 9000:\n        break": "BBB",
    "t = 0\nfor x in a:\n    t = (t * 31 + x) & 0xFFFF": "BBB",
}
ODD_FLOATS = [0.0, -0.0, math.inf, -math.inf, math.nan, 1e300, 5e-324, 2.0**31, -(2.0**63)]


@never
def bounds(code):
    bits = 8 * array(code).itemsize
    return (0, 2**bits - 1) if code.isupper() else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


@never
def filled(rng, code, size, odd=0.0):
    """Moderate values, with a share of those at the edges."""
    if code in "fd":
        pick = [
            rng.choice(ODD_FLOATS) if rng.random() < odd else rng.uniform(-9, 9)
            for _ in range(size)
        ]
        return array(code, pick)
    low, high = bounds(code)
    edges = [low, high, 0, high // 2 + 1, low // 2]
    return array(
        code,
        [
            rng.choice(edges) if rng.random() < odd else rng.randint(max(low, -999), min(high, 999))
            for _ in range(size)
        ],
    )


@never
def observe(function, *args):
    """The function's locals when it ends or raises, and then its buffers."""
    try:
        seen, error = function(*args), None
    except Exception as caught:
        seen, error = dict(caught.__traceback__.tb_next.tb_frame.f_locals), repr(caught)
    numbers = {
        name: repr(value) for name, value in seen.items() if type(value) in (int, float, bool)
    }
    return numbers, error, [hash(repr(list(buffer))) for buffer in args[:3]]


@never
def loop(source):
    return define(source + "\nreturn snapshot()", NAMES | {"snapshot": snapshot}, "a, b, c, k")


@never
def snapshot():
    return dict(sys._getframe(1).f_locals)


@never
def arguments(rng, codes, size=SIZE, odd=0.0):
    return [*(filled(rng, code, size, odd) for code in codes), 1.5 if codes[2] in "fd" else 70]


@never
def has_stream(function):
    return " = Stream " in str(ktjit.explain(function, ir=True))


@never
def trials(function, codes, rng):
    """Every kind of input that ends a Stream early, or forbids it."""
    results = []
    for size in (0, 1, 2, 9, 17, 33, 34, 65, 66, SIZE):
        results.append(observe(function, *arguments(rng, codes, size)))
    for odd in (0.01, 0.02, 0.02, 0.5):
        results.append(observe(function, *arguments(rng, codes, odd=odd)))
    for k in (0, -1, 2**14, 2**31, -(2**62)):
        a, b, c, usual = arguments(rng, codes)
        results.append(observe(function, a, b, c, type(usual)(k)))
    for short in (1, 2):
        args = arguments(rng, codes)
        del args[short][rng.randrange(SIZE) :]
        results.append(observe(function, *args))
    if codes[0] == codes[2]:
        a, b, _, k = arguments(rng, codes)
        results.append(observe(function, a, b, a, k))
    return results


def stream_test(source, codes):
    rng = random.Random(source)
    function = warm(loop(source), *arguments(rng, codes))
    if ktjit.is_enabled() and HAS_VECTORS:
        assert has_stream(function) == (source in LOOPS)
    return trials(function, codes, rng)


@compared(rows=LOOPS | SERIAL)
def test_a_loop_with_the_widest_vectors(source, codes):
    return stream_test(source, codes)


@compared(rows=LOOPS, modes=["1"], debug="verify,without=avx512")
def test_a_loop_with_avx2(source, codes):
    return stream_test(source, codes)


@compared(rows=LOOPS, modes=["1"], debug="verify,without=streams")
def test_a_loop_without_vectors(source, codes):
    rng = random.Random(source)
    function = warm(loop(source), *arguments(rng, codes))
    assert not has_stream(function)
    return trials(function, codes, rng)


@compared(rows=LOOPS, modes=["1"])
def test_a_loop_that_gets_hot_in_its_only_call(source, codes):
    function = loop(source)
    args = arguments(random.Random(source), codes, 9000)
    args[3] = type(args[3])(200 if "> k" in source else 2000)
    result = observe(function, *args)
    if ktjit.is_enabled() and HAS_VECTORS:
        assert "call" not in entries(function)
        assert has_stream(function)
    return result


@checked(modes=["1"])
def test_both_arms_store_through_one_address():
    function = loop(EACH + "x = a[i]\n    c[i] = x if x > 0.0 else k * x")
    observe(function, *arguments(random.Random(1), "ddd", 9000))
    for line in str(ktjit.explain(function, ir=True)).splitlines():
        if " = Stream " in line:
            operands = line.split(" = Stream ")[1].split(" imm=")[0].split()
            assert len(set(operands)) == len(operands), line
    assert has_stream(function) == HAS_VECTORS


OVERLAPS = {
    EACH + "c[i] = (a[i] + 1) & 127": "B",
    EACH + "c[i] = a[i] * 0.5 + b[2]": "d",
    EACH + "c[i] = i & 63\n    b[i] = a[i]": "h",
}


@compared(rows=OVERLAPS)
def test_views_of_one_buffer_at_every_distance(source, code):
    rng = random.Random(source)
    function = warm(loop(source), *map(memoryview, arguments(rng, code * 3)[:3]), 0)
    assert not (ktjit.is_enabled() and HAS_VECTORS) or has_stream(function)
    results = []
    for shift in range(-70, 70):
        whole = memoryview(filled(rng, code, 400))
        a, b, c = whole[100:250], whole[rng.randrange(90, 110) :], whole[100 + shift :]
        results.append(observe(function, a, b, c, 0))
    return results


@compared
def test_elements_of_different_sizes_that_overlap():
    rng = random.Random(1)
    function = loop(EACH + "c[i] = a[i] + 1")
    warm(function, memoryview(filled(rng, "B", SIZE)), b"", memoryview(filled(rng, "I", SIZE)), 0)
    results = []
    for start in range(0, 900, 7):
        whole = memoryview(filled(rng, "B", 2000))
        results.append(
            observe(function, whole[start : start + SIZE], b"", whole[200:].cast("I"), 0)
        )
    return results


@compared
def test_a_number_that_no_iteration_replaces_keeps_its_identity():
    function = define(
        "t = k\n" + EACH + "if a[i] > t:\n        t = a[i]\nreturn t is k, t", {}, "a, k"
    )
    data = array("i", range(5000))
    return [function(data, int(k)) for k in (4999.0, 4998.0, 1e6, 300.0) * 100]


@never
def expression(rng, kind, depth):
    """Arithmetic over the elements of a and b, which holds ints or floats."""
    if not depth:
        ints = ["a[i]", "a[i]", "a[i - 1]", "a[i + 1]", "k", "x", "3", "-7", "255", "1000"]
        return rng.choice(ints if kind is int else ["b[i]", "b[i + 1]", "0.5", "-2.0"])
    forms = ["({0} + {1})", "({0} - {1})", "({0} * {1})", "(-{0})", "abs({0})", "min({0}, {1})"]
    forms += ["max({0}, {1})", "({0} if {c} else {1})"]
    if kind is int:
        forms += ["({0} & {1})", "({0} | {1})", "({0} ^ {1})", "({0} >> 3)", "({0} << 9)", "(~{0})"]
        forms += [
            "({0} // 7)",
            "({0} % 10)",
            "({0} // 16)",
            "({0} + ({c}))",
            "({0} + i)",
            "int({o})",
        ]
    else:
        forms += ["({0} / {1})", "({0} * {o})", "math.sqrt(abs({0}))"]

    def part(kind):
        return expression(rng, kind, rng.randrange(depth))

    tested = rng.choice([int, int, kind])
    return rng.choice(forms).format(
        part(kind),
        part(kind),
        c=f"{part(tested)} {rng.choice(['<', '<=', '==', '!=', '>', '>='])} {part(tested)}",
        o=part(float if kind is int else int),
    )


@never
def random_loop(rng):
    codes = rng.choice("bBhHiIqQ") + rng.choice("df") + rng.choice("bBhHiIqdf")
    kind = float if codes[2] in "df" else int
    cut = "" if kind is float else rng.choice(["", " & 127", " % 100"])

    def store():
        return f"c[i] = {expression(rng, kind, rng.randrange(4))}{cut}"

    test = f"{expression(rng, int, 1)} > {expression(rng, int, 1)}"
    update = f"t {rng.choice('+-^|')}= {expression(rng, int, 2)}"
    body = rng.choice(
        [
            [store()],
            [f"x = {expression(rng, int, 2).replace('x', 'k').replace('mak', 'max')}", store()],
            [f"if {test}:", f"    {store()}"],
            [
                f"if {test}:",
                f"    {store()}",
                "elif x & 1:",
                f"    {store()}",
                "else:",
                f"    {store()}",
            ],
            [f"if {test}:", f"    {update}", store()],
            [update],
        ]
    )
    return "t = 5\n" + INNER + "\n    ".join(["x = a[i]", *body]), codes


def random_test(seed):
    rng = random.Random(seed)
    results, streams = [], 0
    for _ in range(60):
        source, codes = random_loop(rng)
        function = loop(source)
        args = arguments(rng, codes)
        for _ in range(3):
            observe(function, *args)
        streams += ktjit.is_enabled() and has_stream(function)
        results.append((source, codes, hash(repr(trials(function, codes, rng)))))
    assert not (ktjit.is_enabled() and HAS_VECTORS) or streams >= 15, streams
    return results


SEEDS = {str(seed): seed for seed in range(2)}


@compared(rows=SEEDS, modes=["eager"])
def test_random_loops_with_the_widest_vectors(_, seed):
    return random_test(seed)


@compared(rows=SEEDS, modes=["eager"], debug="verify,without=avx512")
def test_random_loops_with_avx2(_, seed):
    return random_test(seed + 100)


@checked(modes=["1"])
def test_a_signal_handler_runs_between_two_elements():
    function = define(EACH + "a[i] = 1", {}, "a")
    warm(function, bytearray(SIZE))
    assert has_stream(function) == HAS_VECTORS
    seen = []

    def handler(_, frame):
        if frame.f_code is function.__code__ and "i" in frame.f_locals:
            seen.append((frame.f_locals["i"] + 1, frame.f_locals["a"].count(1)))

    # A timer of processor time counts in ticks, and the whole loop is shorter than one.
    signal.signal(signal.SIGALRM, handler)
    deadline = time.monotonic() + 30
    while not any(1000 < done < 2**24 - 1000 for done, _ in seen):
        assert time.monotonic() < deadline, seen
        data = bytearray(2**24)
        signal.setitimer(signal.ITIMER_REAL, 0.0001)
        function(data)
        assert data.count(1) == len(data)
    assert all(done == stored for done, stored in seen), seen
