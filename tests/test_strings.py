"""Characters, comparison, concatenation, formatting and the common methods."""

from itertools import product

from test_harness import HOT, assert_compiled, compared, define, exercise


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
