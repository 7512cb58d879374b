"""Writes one program: definitions, a few functions, and a main loop that is disturbed late."""

from random import Random

from .families import FAMILIES, Family, parse_template
from .scope import Callee, Scope, merge

ALWAYS = [family for family in FAMILIES.values() if family.always]
OPTIONAL = [name for name, family in FAMILIES.items() if not family.always]
GLOBALS = {"G_INT": "globals", "G_FLOAT": "globals"}  # Names that rows assign, and their family.
WARM = 6  # Iterations after which the main loop is expected to run compiled.


def generate(seed: int, index: int, only: tuple[str, ...] = ()) -> str:
    """Return the source of a program. `only` restricts its optional families."""
    return Writer(Random(f"{seed}/{index}"), list(only) or OPTIONAL).program()


def indent(text: str) -> str:
    return "    " + text.replace("\n", "\n    ")


def guarded(text: str) -> str:
    return f"try:\n{indent(text)}\nexcept Exception as error:\n    report(error)"


def with_needs(names: list[str]) -> dict[str, Family]:
    families = {}
    for name in names:
        families |= with_needs(FAMILIES[name].needs) | {name: FAMILIES[name]}
    return families


class Writer:
    def __init__(self, rng: Random, optional: list[str]):
        self.rng = rng
        count = min(rng.choice((0, 1, 1, 2, 2, 2, 3, 3, 4)), len(optional))
        self.families = with_needs(rng.sample(optional, count))
        self.grammar = merge([*ALWAYS, *self.families.values()])
        self.trips = rng.randint(WARM + 4, 24)
        self.grammar["when"] = [[[str(t)] for t in range(WARM, self.trips)]]
        self.callees = {}
        self.top = Scope(rng, self.grammar)
        self.parts = [f"# {' '.join(self.families) or 'arithmetic'}"]

    def program(self) -> str:
        for family in self.families.values():
            self.parts += [self.top.fill(row) for row in family.rows.get("setup", ())]
        results = ["int", "float", *(kind for kind in ("gen", "coro") if kind in self.grammar)]
        for number in range(self.rng.choice((0, 0, 1, 1, 2))):
            self.function(f"func{number}", self.rng.choice(results + results[2:]))
        shapes = (self.loop_in_function, self.loop_in_module, self.repeated_call)
        self.rng.choices(shapes, (6, 2, 2))[0]()
        return "\n".join(self.parts) + "\n"

    def define(self, header: str, lines: list[str]) -> None:
        names = [name for name, family in GLOBALS.items() if family in self.families]
        declaration = [f"global {', '.join(names)}"] if names else []
        self.parts.append(f"{header}:\n" + indent("\n".join(declaration + lines)))

    def initializers(self, scope: Scope, parameters=()) -> list[str]:
        return [
            f"{name} = {self.top.row('lit_' + kind)}"
            for name, kind in scope.variables.items()
            if name not in parameters
        ]

    def parameters(self, scope: Scope) -> list[str]:
        names = list(scope.variables)
        return self.rng.sample(names, min(len(names), self.rng.randint(1, 4)))

    def function(self, name: str, result: str) -> None:
        """Define a function, generator or coroutine that later code may call."""
        suspends = result in ("gen", "coro")
        grammar = self.grammar
        if suspends:
            grammar = grammar | {"stmt": grammar["stmt"] + grammar["suspend_" + result] * 2}
        returned = "new_int" if suspends else "new_" + result
        scope = Scope(self.rng, grammar, self.callees, trips=self.trips, result=returned)
        body = [scope.statement() for _ in range(self.rng.randint(0, 2))]
        if suspends:
            step = f"{scope.loop_body()}\n{scope.row('suspend_' + result)}"
            body.append(f"for _ in range({self.rng.randint(1, 4)}):\n{indent(step)}")
        body.append(f"return {scope.expand(returned)}")
        parameters = self.parameters(scope)
        signature, arguments = self.signature({name: scope.variables[name] for name in parameters})
        header = f"{'async ' * (result == 'coro')}def {name}({signature})"
        if "decorator" in self.grammar and self.rng.random() < 0.6:
            header = f"@{self.top.row('decorator')}\n{header}"
        self.define(header, self.initializers(scope, parameters) + body)
        callee = Callee(parse_template(f"{name}({arguments})"), 1 + scope.cost // self.trips)
        self.callees.setdefault(result, []).append(callee)

    def signature(self, kinds: dict[str, str]) -> tuple[str, str]:
        """Return a parameter list, and a template of arguments that fit it."""
        required = self.rng.randint(0, 2 * len(kinds))
        positional = self.rng.randint(0, 2 * len(kinds))
        parameters, arguments = [], []
        for position, (name, kind) in enumerate(kinds.items()):
            if position == positional and self.rng.random() < 0.5:
                parameters.append(self.rng.choice(("*", "*rest")))
            default = f"={self.top.row('lit_' + kind)}" if position >= required else ""
            parameters.append(name + default)
            if position < positional:
                arguments.append(f"$new_{kind}")
            elif not default or self.rng.random() < 0.5:
                arguments.append(f"{name}=$new_{kind}")
        return ", ".join(parameters), ", ".join(arguments)

    def main_body(self, scope: Scope, disturbance: list[str]) -> str:
        # Short bodies leave passes the most room, and long ones run out of registers.
        length = self.rng.choice((2, 3, 3, 4, 4, 5, 6, 8, 10, 14))
        statements = [scope.statement() for _ in range(length)]
        extra = [scope.row("late", 1) for _ in range(self.rng.choice((0, 0, 1, 1, 2)))]
        for name, kind in list(scope.variables.items()):
            if self.rng.random() < 0.06 and "odd_" + kind in self.grammar:
                odd = self.top.row("odd_" + kind)
                extra.append(f"{name} = ({name}, {odd})[t == {scope.row('when')}]")
            elif kind in ("int", "float") and self.rng.random() < 0.4:
                extra.append(f"out.append({name})")
        for statement in extra + disturbance:
            statements.insert(self.rng.randint(0, len(statements)), statement)
        body = "\n".join(statements)
        return guarded(body) if self.rng.random() < 0.25 else body

    def disturbance(self) -> tuple[list[str], list[str]]:
        """Return the statements before and in the main loop that make a change happen in it.

        Code exits at a branch that it has never taken, so most changes come without one.
        """
        if "change" not in self.grammar or self.rng.random() < 0.25:
            return [], []
        self.define("def change()", [self.top.row("change")])
        when = self.top.row("when")
        return self.rng.choice(
            (
                ([], [f"if t == {when}:\n    change()"]),
                ([f"ticks = staged({when}, change)"], ["next(ticks)"]),
                ([f"ticks = staged({when} // 2, change)"], ["if t & 1:\n    next(ticks)"]),
                ([f"fuses = fused({when}, change)"], ["fuses[t] = None"]),
            )
        )

    def main_loop(self, scope: Scope) -> tuple[list[str], str]:
        before, inside = self.disturbance()
        body = indent(self.main_body(scope, inside))
        if self.rng.random() < 0.75:
            return before, f"for t in range({self.trips}):\n{body}"
        return [*before, "t = -1"], f"while t < {self.trips - 1}:\n    t += 1\n{body}"

    def arguments(self, scope: Scope, parameters: list[str], odd_chance: float) -> str:
        values = []
        for name in parameters:
            kind = scope.variables[name]
            odd = "odd_" + kind in self.grammar and self.rng.random() < odd_chance
            values.append(self.top.row(("odd_" if odd else "lit_") + kind))
        return ", ".join(values)

    def loop_in_function(self) -> None:
        scope = Scope(self.rng, self.grammar, self.callees, trips=self.trips)
        before, loop = self.main_loop(scope)
        parameters = self.parameters(scope)
        body = [*self.initializers(scope, parameters), *before, loop]
        self.define(
            f"def main({', '.join(parameters)})", [*body, f"return [{', '.join(scope.variables)}]"]
        )
        self.parts.append("out = []")
        for odd_chance in (0, 0.1, 0.3)[: self.rng.randint(1, 3)]:
            call = f"main({self.arguments(scope, parameters, odd_chance)})"
            self.parts.append(guarded(f"log({call})"))
        self.parts.append("log(out)")

    def loop_in_module(self) -> None:
        scope = Scope(self.rng, self.grammar, self.callees, trips=self.trips)
        scope.at_module_level = True
        before, loop = self.main_loop(scope)
        self.parts += ["out = []", *self.initializers(scope), *before, guarded(loop)]
        self.parts.append(f"log(out, {', '.join(scope.variables)})")

    def repeated_call(self) -> None:
        scope = Scope(self.rng, self.grammar, self.callees, trips=self.trips)
        before, inside = self.disturbance()
        body = self.main_body(scope, inside)
        names = ", ".join(scope.variables)
        self.define(f"def main(t, {names})", [body, f"return [{names}]"])
        self.parts += ["out = []", *before, *self.initializers(scope), f"state = [{names}]"]
        call = self.rng.choice(("state = main(t, *state)", f"[{names}] = state = main(t, {names})"))
        self.parts += [f"for t in range({self.trips}):", indent(guarded(call)), "log(out, state)"]
