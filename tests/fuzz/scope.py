"""Fills the holes of templates, and keeps track of the variables and the cost of one function."""

from random import Random
from typing import NamedTuple

from .families import FAMILIES, Family, Hole, Template

INNER_TRIPS = 5  # What an inner loop is assumed to multiply the cost by.
CALL_BUDGET = 2500  # Statements that one call site may execute in all.
VARIABLES_PER_KIND = {"int": 4, "float": 3}
IMMUTABLE_KINDS = ("int", "float", "str")

Grammar = dict[str, list[list[Template]]]


def merge(families: list[Family]) -> Grammar:
    """Keep the rows grouped by family, so that a small family is drawn as often as a large one."""
    grammar = {}
    for family in families:
        for kind, rows in family.rows.items():
            grammar.setdefault(kind, []).append(rows)
    return grammar


ARITHMETIC = merge([FAMILIES["arithmetic"]])


class Callee(NamedTuple):
    call: Template
    cost: int


class Scope:
    def __init__(self, rng: Random, grammar: Grammar, callees=None, *, trips=1, result=None):
        self.random = rng.random
        self.rng = rng
        self.grammar = grammar
        self.callees: dict[str, list[Callee]] = callees or {}
        self.trips = trips  # How often the statement being written runs.
        self.result = result  # The kind that `return` takes, if it is allowed.
        self.at_module_level = False
        self.variables: dict[str, str] = {}  # name -> kind
        self.cost = 0
        self.nesting = 0
        self.loops = 0
        self.temporaries = 0

    def pick(self, options):
        return options[int(self.random() * len(options))]

    def variable(self, kind: str) -> str:
        if kind == "tmp":
            self.temporaries += 1
            return f"tmp{self.temporaries}"
        name = f"{kind}{int(self.random() * VARIABLES_PER_KIND.get(kind, 2))}"
        self.variables[name] = kind
        return name

    def operand(self, kind: str) -> str:
        if kind in IMMUTABLE_KINDS and self.random() < 0.25:
            return self.row("lit_" + kind)
        return self.variable(kind)

    def row(self, kind: str, depth: int = 2) -> str:
        return self.fill(self.pick(self.pick(self.grammar[kind])), depth)

    def expand(self, kind: str, depth: int = 2) -> str:
        if depth > 0 and kind in self.callees and self.random() < 0.25:
            callee = self.pick(self.callees[kind])
            if callee.cost * self.trips < CALL_BUDGET:
                self.cost += callee.cost * self.trips
                return self.fill(callee.call, depth - 1)
        if "lit_" + kind not in self.grammar:
            return self.row(kind, depth)
        if depth <= 0 or kind not in self.grammar or self.random() < 0.3:
            return self.operand(kind)
        return self.row(kind, depth - 1)

    def fill(self, template: Template, depth: int = 2) -> str:
        pieces, labelled = [], {}
        for part in template:
            if type(part) is str:
                pieces.append(part)
            elif not part.label:
                pieces.append(self.fill_hole(part, depth))
            else:
                if part.label not in labelled:
                    labelled[part.label] = self.fill_hole(part, depth)
                pieces.append(labelled[part.label])
        return "".join(pieces)

    def fill_hole(self, hole: Hole, depth: int) -> str:
        kind = hole.kind
        if hole.is_variable:
            return self.variable(kind)
        if hole.names:
            return ArithmeticScope(self.rng, kind, hole.names).expand(kind, 2)
        if kind == "block":
            return self.block(1 + (self.random() < 0.4)).replace("\n", "\n" + hole.indent)
        if kind == "loop":
            return self.loop_body().replace("\n", "\n" + hole.indent)
        if kind == "jump":
            return self.jump()
        if kind == "nonlocal":
            return "global" if self.at_module_level else "nonlocal"
        return self.expand(kind, depth)

    def statement(self) -> str:
        self.cost += self.trips
        if self.random() < 0.4 - 0.12 * self.nesting and self.trips < 200:
            return self.row("compound", 1)
        return self.row("stmt", 1 + (self.random() < 0.5))

    def block(self, length: int) -> str:
        self.nesting += 1
        text = "\n".join([self.statement() for _ in range(length)])
        self.nesting -= 1
        return text

    def loop_body(self) -> str:
        self.loops += 1
        self.trips *= INNER_TRIPS
        text = self.block(1 + (self.random() < 0.6))
        self.trips //= INNER_TRIPS
        self.loops -= 1
        return text

    def jump(self) -> str:
        if self.loops and self.random() < 0.8:
            return self.pick(("break", "continue"))
        return f"return {self.expand(self.result, 1)}" if self.result else "pass"


class ArithmeticScope(Scope):
    """A scope whose only variables are the given names, for the bodies of fixed definitions."""

    def __init__(self, rng: Random, kind: str, names: list[str]):
        super().__init__(rng, ARITHMETIC)
        self.kind = kind.removeprefix("new_")
        self.names = names

    def variable(self, kind: str) -> str:
        return self.pick(self.names) if kind == self.kind else f"({self.row('lit_' + kind)})"
