"""Parse and interpret a small keyword language that solves two counting problems."""

import operator
import re
from collections import deque, namedtuple

SOURCE = """
def gcd(a b) while b > 0 do let rest = a % b set a = b set b = rest end return a end
def stairs(n) if n < 3 do return n end return stairs(n - 1) + stairs(n - 2) end
def tally(total) def add(step) set total = total + step return total end return add end
let even = tally(0)
let teeth = 8
while teeth < 400 do
  let other = 8
  while 1 do
    if other > teeth do break end
    if gcd(teeth other) < 2 do even(1) end
    set other = other + 1
  end
  set teeth = teeth + 1
end
show("gear pairs that wear evenly:" even(0))
show("ways up the stairs:" stairs(27))
"""
TOKEN = re.compile(r'\d+|[a-z]+|"[^"]*"|\S')
LEVELS = [
    {"<": operator.lt, ">": operator.gt},
    {"+": operator.add, "-": operator.sub},
    {"*": operator.mul, "%": operator.mod},
]


class BreakSignal(Exception):
    pass


class ReturnSignal(Exception):
    pass


class Scope:
    def __init__(self, names, parent=None):
        self.names = names
        self.parent = parent

    def owner(self, name):
        if name in self.names:
            return self
        if self.parent is None:
            raise NameError(name)
        return self.parent.owner(name)


class Literal(namedtuple("Literal", "value")):
    def run(self, scope):
        return self.value


class Name(namedtuple("Name", "name")):
    def run(self, scope):
        return scope.owner(self.name).names[self.name]


class Binary(namedtuple("Binary", "apply left right")):
    def run(self, scope):
        return self.apply(self.left.run(scope), self.right.run(scope))


class Call(namedtuple("Call", "callee arguments")):
    def run(self, scope):
        return self.callee.run(scope)(*[argument.run(scope) for argument in self.arguments])


class Assign(namedtuple("Assign", "declares name value")):
    def run(self, scope):
        target = scope if self.declares else scope.owner(self.name)
        target.names[self.name] = self.value.run(scope)


class Block(namedtuple("Block", "statements")):
    def run(self, scope):
        for statement in self.statements:
            statement.run(scope)


class If(namedtuple("If", "test body")):
    def run(self, scope):
        if self.test.run(scope):
            self.body.run(scope)


class While(namedtuple("While", "test body")):
    def run(self, scope):
        try:
            while self.test.run(scope):
                self.body.run(scope)
        except BreakSignal:
            pass


class Break:
    def run(self, scope):
        raise BreakSignal


class Return(namedtuple("Return", "value")):
    def run(self, scope):
        raise ReturnSignal(self.value.run(scope))


class Define(namedtuple("Define", "name parameters body")):
    def run(self, scope):
        def function(*values):
            try:
                self.body.run(Scope(dict(zip(self.parameters, values, strict=True)), scope))
            except ReturnSignal as signal:
                return signal.args[0]

        scope.names[self.name] = function


class Parser:
    def __init__(self, source):
        self.tokens = deque([*TOKEN.findall(source), "end"])

    def accept(self, *choices):
        return self.tokens.popleft() if self.tokens[0] in choices else None

    def expect(self, token):
        if not self.accept(token):
            raise SyntaxError(f"expected {token!r}, found {self.tokens[0]!r}")

    def until(self, closer, parse):
        items = []
        while not self.accept(closer):
            items.append(parse())
        return items

    def block(self):
        return Block(self.until("end", self.statement))

    def statement(self):
        if keyword := self.accept("let", "set"):
            name = self.tokens.popleft()
            self.expect("=")
            return Assign(keyword == "let", name, self.expression())
        if keyword := self.accept("if", "while"):
            test = self.expression()
            self.expect("do")
            return (If if keyword == "if" else While)(test, self.block())
        if self.accept("def"):
            name = self.tokens.popleft()
            self.expect("(")
            return Define(name, self.until(")", self.tokens.popleft), self.block())
        if self.accept("return"):
            return Return(self.expression())
        return Break() if self.accept("break") else self.expression()

    def expression(self, level=0):
        if level == len(LEVELS):
            return self.atom()
        node = self.expression(level + 1)
        while sign := self.accept(*LEVELS[level]):
            node = Binary(LEVELS[level][sign], node, self.expression(level + 1))
        return node

    def atom(self):
        token = self.tokens.popleft()
        if token.isdigit():
            return Literal(int(token))
        if token.startswith('"'):
            return Literal(token[1:-1])
        if self.accept("("):
            return Call(Name(token), self.until(")", self.expression))
        return Name(token)


if __name__ == "__main__":
    Parser(SOURCE).block().run(Scope({"show": print}))
