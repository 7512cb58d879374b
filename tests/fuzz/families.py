"""Reads `grammar/*.txt` into families of templates.

A program uses the families marked `always` and a few others, so that some programs stay purely
numeric and each of the rest leans on a few features.

    == name [always] [needs OTHER...]   starts a family
    [kind]                              starts its rows of that kind, one to a line
    3* row                              is three times as likely
    a  |  b  |  c                       is three rows

A row goes on over indented lines, over `else`, `except` and the like, and over lines that start
with `& `. The holes in a row:

    $kind          a row of that kind, or a variable if the kind has any
    $int<a, b>     arithmetic over these names alone
    ?kind          a variable of that kind; `?tmp` is a new name
    $kind1 ?kind1  the same text wherever it appears in the row
    $block $loop   statements, alone on their line; `$loop` may break and continue
    $jump          `break`, `continue` or `return`, as the place allows
    $nonlocal      `nonlocal`, or `global` at module level

Kinds with a fixed meaning:

    setup          module-level definitions, all of which are written
    stmt compound  statements without and with blocks
    K_step         statements of one line, for the bodies of definitions
    lit_K          initial values, free of variables. A kind that has these has variables.
    new_K          values that may be stored in such a variable. They keep its size bounded.
    odd_K          values of other types, which such a variable takes in mid-run
    change         what a function does in mid-run to globals, classes and functions
    late           statements of the main loop that differ when its counter `t` is `$when`

Rows must terminate, and must not show addresses, string hashes, the sign of a NaN, or the order in
which one instruction releases its operands, which CPython's specializer changes.
"""

import ast
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

HOLE = re.compile(r"([$?])([a-z_]+)(\d?)(?:<([\w., ]+)>)?")
WEIGHT = re.compile(r"(\d+)\* ")
CONTINUATION = re.compile(r" |& |(else|elif|except|finally)\b")
STATEMENT_KINDS = ("setup", "stmt", "compound", "change", "late", "suspend_gen", "suspend_coro")
NEEDS_PARENTHESES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda)


class Hole(NamedTuple):
    is_variable: bool
    kind: str
    label: str
    names: list[str]
    indent: str


Template = list[str | Hole]


@dataclass
class Family:
    name: str
    always: bool
    needs: list[str]
    rows: dict[str, list[Template]] = field(default_factory=dict)


def parse_template(text: str) -> Template:
    parts, end = [], 0
    for match in HOLE.finditer(text):
        sigil, kind, number, names = match.groups()
        line = text[text.rfind("\n", 0, match.start()) + 1 :]
        indent = line[: len(line) - len(line.lstrip())]
        label = match[0] if number else ""
        hole = Hole(sigil == "?", kind, label, names.split(", ") if names else [], indent)
        parts += [text[end : match.start()], hole]
        end = match.end()
    return [part for part in [*parts, text[end:]] if part]


def _as_operand(text: str) -> str:
    try:
        loose = isinstance(ast.parse(HOLE.sub("x", text), mode="eval").body, NEEDS_PARENTHESES)
    except SyntaxError:  # An operator or a format, or an expression with a hole for its operator.
        loose = "$" in text
    return f"({text})" if loose else text


def _logical_lines(path: Path) -> list[str]:
    lines = []
    for line in path.read_text(encoding="utf-8").splitlines():
        if not line or line.startswith("#"):
            continue
        if CONTINUATION.match(line):
            lines[-1] += "\n" + line.removeprefix("& ")
        else:
            lines += line.split("  |  ")
    return lines


def _read(path: Path) -> list[Family]:
    families = []
    for line in _logical_lines(path):
        if line.startswith("== ") and line[3].isalpha():
            head, _, needs = line.partition(" needs ")
            families.append(Family(head.split()[1], head.endswith(" always"), needs.split()))
        elif re.fullmatch(r"\[[a-z_]+\]", line):
            kind = line[1:-1]
        else:
            weight = WEIGHT.match(line)
            text = line[weight.end() :] if weight else line
            is_statement = kind in STATEMENT_KINDS or kind.endswith("_step")
            template = parse_template(text if is_statement else _as_operand(text))
            rows = families[-1].rows.setdefault(kind, [])
            rows += [template] * (int(weight[1]) if weight else 1)
    return families


FAMILIES = {
    family.name: family
    for path in sorted(Path(__file__).with_name("grammar").glob("*.txt"))
    for family in _read(path)
}
