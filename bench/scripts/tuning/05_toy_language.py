"""An interpreter for a small language with braces, functions and while loops."""

import operator
import re
from dataclasses import dataclass

TOKEN = re.compile(r"\s*(\d+|\w+|[<>=!]=|\S)")
LEVELS = [("==", "!="), ("<", ">", "<="), ("+", "-"), ("*", "/", "%")]
OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
}


class BreakLoop(Exception):
    pass


class ReturnValue(Exception):
    def __init__(self, value):
        self.value = value


class Scope:
    def __init__(self, variables, parent=None):
        self.variables = variables
        self.parent = parent

    def get(self, name):
        if name in self.variables:
            return self.variables[name]
        if self.parent is None:
            raise NameError(name)
        return self.parent.get(name)


@dataclass
class Number:
    value: int

    def run(self, scope):
        return self.value


@dataclass
class Variable:
    name: str

    def run(self, scope):
        return scope.get(self.name)


@dataclass
class Binary:
    op: str
    left: object
    right: object

    def run(self, scope):
        return OPERATORS[self.op](self.left.run(scope), self.right.run(scope))


@dataclass
class Call:
    name: str
    arguments: list

    def run(self, scope):
        return scope.get(self.name)(*[argument.run(scope) for argument in self.arguments])


@dataclass
class Assign:
    name: str
    value: object

    def run(self, scope):
        scope.variables[self.name] = self.value.run(scope)


@dataclass
class Block:
    statements: list

    def run(self, scope):
        for statement in self.statements:
            statement.run(scope)


@dataclass
class If:
    condition: object
    then: Block
    otherwise: Block | None

    def run(self, scope):
        if self.condition.run(scope):
            self.then.run(scope)
        elif self.otherwise:
            self.otherwise.run(scope)


@dataclass
class While:
    condition: object
    body: Block

    def run(self, scope):
        try:
            while self.condition.run(scope):
                self.body.run(scope)
        except BreakLoop:
            pass


class Break:
    def run(self, scope):
        raise BreakLoop


@dataclass
class Return:
    value: object

    def run(self, scope):
        raise ReturnValue(self.value.run(scope))


@dataclass
class Function:
    parameters: list
    body: Block

    def run(self, scope):
        def call(*values):
            try:
                self.body.run(Scope(dict(zip(self.parameters, values, strict=True)), scope))
            except ReturnValue as result:
                return result.value

        return call


class Parser:
    def __init__(self, source):
        self.tokens = [*TOKEN.findall(source), "<end>"]
        self.position = 0

    def take(self):
        self.position += 1
        return self.tokens[self.position - 1]

    def accept(self, *choices):
        return self.take() if self.tokens[self.position] in choices else None

    def until(self, closer, parse_item):
        items = []
        while not self.accept(closer):
            items.append(parse_item())
            self.accept(",", ";")
        return items

    def block(self):
        if not self.accept("{"):
            raise SyntaxError(f"expected a block at token {self.position}")
        return Block(self.until("}", self.statement))

    def statement(self):
        if self.accept("if"):
            condition, then = self.expression(), self.block()
            return If(condition, then, self.block() if self.accept("else") else None)
        if self.accept("while"):
            return While(self.expression(), self.block())
        if self.accept("break"):
            return Break()
        if self.accept("return"):
            return Return(self.expression())
        node = self.expression()
        return Assign(node.name, self.expression()) if self.accept("=") else node

    def expression(self, level=0):
        if level == len(LEVELS):
            return self.atom()
        node = self.expression(level + 1)
        while op := self.accept(*LEVELS[level]):
            node = Binary(op, node, self.expression(level + 1))
        return node

    def atom(self):
        token = self.take()
        if token.isdigit():
            return Number(int(token))
        if token == "(":
            return self.until(")", self.expression)[0]
        if self.accept("("):
            if token == "fn":
                return Function(self.until(")", self.take), self.block())
            return Call(token, self.until(")", self.expression))
        return Variable(token)


PROGRAM = """
fib = fn(n) { if n < 2 { return n } return fib(n - 1) + fib(n - 2) }
prime = fn(n) {
    d = 2
    while d * d <= n { if n % d == 0 { return 0 } d = d + 1 }
    return 1
}
collatz = fn(n) {
    steps = 0
    while 1 {
        if n == 1 { break }
        if n % 2 == 0 { n = n / 2 } else { n = 3 * n + 1 }
        steps = steps + 1
    }
    return steps
}
adder = fn(k) { return fn(x) { return x + k } }
total = fn(f, low, high) {
    sum = 0
    while low < high { sum = sum + f(low); low = low + 1 }
    return sum
}
print(fib(24))
print(total(prime, 2, 30000))
print(total(collatz, 1, 5500))
print(total(adder(7), 0, 70000))
"""

if __name__ == "__main__":
    parser = Parser(PROGRAM)
    Block(parser.until("<end>", parser.statement)).run(Scope({"print": print}))
