"""Characters, comparison, concatenation, formatting and the common methods."""

from itertools import product

from test_harness import HOT, assert_compiled, compared, define, exercise, exercise_quiet


class Text(str):
    def __eq__(self, other):
        return "equal"

    def __format__(self, spec):
        return f"<{spec}>"

    def lower(self):
        return "lower"

    __hash__ = str.__hash__


TEXTS = ["a b,C", "", "a", " 12 ", "é", "ÿ€", "\U0001f600a", "a\0", "\ud800", Text("a"), b"a", None]
EACH = [(text,) for text in TEXTS]
PAIRS = list(product(TEXTS, ["a", "", "é", Text("a"), 1]))
VALUES = [(a,) for a in [12, 0, -7, 2**63 - 1, -(2**63), 2**64, True, 2.5, -0.0, *TEXTS]]

ROWS = {
    **dict.fromkeys(
        [
            "a[0], a[-1], a[1:], a[::-1], len(a)",
            "[x for x in a], [(i, x) for i, x in enumerate(a)]",
            "[ord(x) for x in a], [x == 'a' or x < 'b' for x in a]",
            "a.lower(), a.upper(), a.strip(), a.split(), a.isdigit(), a.isalpha(), a.ljust(3)",
        ],
        EACH,
    ),
    **dict.fromkeys(
        [
            "a == b, a != b",
            "a < b, a >= b, b in a",
            "a + b, a * 2",
            "x = a + '!'\ny = x\nx += b\nx += b\nreturn x, y",
            "a += b\na += a\nreturn a",
            "a.startswith(b), a.find(b), a.count(b), a.replace(b, '-'), a.rstrip(b)",
            "a.split(b), a.partition(b)",
            "a.index(b)",
            "a.join([b, b]), a.join((a, b))",
        ],
        PAIRS,
    ),
    **dict.fromkeys(["f'{a}', f'<{a}|{a!r:>8}>', str(a)", "f'{a:.2f}'", "'%s' % a"], VALUES),
    **dict.fromkeys(["ord(a)", "int(a)", "float(a)"], (("7",), *EACH)),
    "chr(a), ord(chr(a))": [(code,) for code in [97, 0, 255, 256, 0x10FFFF, 0x110000, -1, True]],
    "str(a) is b, f'{a}' is b, a is b": [(5, "5"), (12, "12"), ("ab", "ab")],
    "a[0] is b, chr(ord(b)) is b, a[:] is a, a + '' is a": [("ab", "a"), ("éb", "é"), ("€b", "€")],
}


@compared(rows=ROWS)
def test_operations(source, cases):
    return exercise(define(source, globals()), cases)


@compared
def test_a_string_is_extended_in_place_only_while_nobody_else_has_it():
    def run():
        text, kept = "", {}
        for i in range(2 * HOT):
            text += "€" if i == HOT + 500 else "a"
            if i > HOT and i % 200 == 0:
                kept[text] = i
        assert_compiled(run)
        return [(len(key), key[-1], kept[key]) for key in kept], text.index("€")

    return run()


def is_cached(text):
    return text is text[:1].encode().decode()


WHOLE = [1234567, 0, 7, -7, 999, -1000, 2**63 - 1, -(2**63), 2**64, True, 2.5, "a"]
REAL = [1234.5678, 0.0, -0.0, -0.004, 0.5, 2.5, 999.9995, 5e-324, 1e20 - 16384, 1e20, -1e300, 3]
REAL += [float("inf"), float("nan")]
LINES = ["a b,c", "", " ", ",", "one", "x", " a  b ", "a,,b,", "a\x1cb\x85c", "é à,€", "a," * 256]
LINES += ["a," * 256 + "b", "a" * 127 + "b", Text("a b")]
MARKED = list(product(LINES, [",", "", " ", "a", "ab", "é", "\0"]))


def formats(*specs):
    return ", ".join(f"f'{{a:{spec}}}'" for spec in specs)


QUIET = {
    **dict.fromkeys(
        [
            formats("d", "5", "05d", "<6d", "^8", "*^9d", "=+9", " d", "64d", "064b"),
            formats(",", "+12,d", "<12,", "x", "X", "08x", "b", "0<4", "-d"),
        ],
        tuple(zip(WHOLE)),
    ),
    **dict.fromkeys(
        [
            formats("f", ".0f", ".2f", ".20f", "9.3f", "09.1f", "+.1f", "_<12.2f", "^11.0f"),
            formats(",.2f", ",.0f", "16,f", "%", ".0%", ",.1%", "=+9.1%"),
        ],
        tuple(zip(REAL)),
    ),
    **dict.fromkeys(
        [
            "a.split(b)",
            "b.join([a, a]), b.join((a,)), b.join([]), b.join([a]) is a",
            "a.startswith(b), a.endswith(b), b.startswith(a), a.endswith(('e', 'c', ''))",
            "b in a, a in b, a not in a",
            "a + b is a, b + a is a, f'{a}{b}' is a, f'{a}{b}{a}'",
        ],
        MARKED,
    ),
    "a.split()": [(line,) for line in LINES],
    "x = chr(a)\nreturn x.isdigit(), x.isalpha(), x.isalnum(), x.isspace(), x.isupper(), "
    "x.islower(), x in 'a1 é'": [(code,) for code in [97, *range(258), 0x660, 0x2003]],
}


@compared(rows=QUIET)
def test_short_paths(source, cases):
    return exercise_quiet(source, globals(), cases)


UNUSUAL = {
    formats("012,d", "#x", "_d", "o", "<05", "65d", "é>5", "n"): [(a,) for a in WHOLE],
    formats("012,.1f", ".21f", "z.1f", "#.0f", "F", ".3", "9"): [(a,) for a in REAL],
    formats(".f"): [(1.5,)],
    formats(".2d"): [(1,)],
    formats(",x"): [(1,)],
    "[is_cached(x) for x in (str(a), f'{a}', f'{a:d}', f'{a:1}', f'{a:x}', f'{a / 1:.0f}')]": [
        (7,),
        (0,),
        (12,),
    ],
    "[(x is a, is_cached(x)) for x in (*a.split(), *a.split(','), a[:1], ''.join([a, '']))]": [
        (line,) for line in LINES[:-4]
    ],
}


@compared(rows=UNUSUAL)
def test_unusual_formats_and_the_identity_of_results(source, cases):
    return exercise(define(source, globals()), cases)
