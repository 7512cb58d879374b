"""Interpret a small turtle-drawing language and measure the figures it draws."""

import cmath
import operator
import re
from collections import deque, namedtuple

SOURCE = """
to tree :size :depth [
  if :depth = 0 [ output 1 ] [ forward :size turn 25 ]
  make :leaves tree :size * 0.7 :depth - 1 turn 0 - 55
  make :leaves :leaves + tree :size * 0.6 :depth - 1
  turn 30 forward 0 - :size output :leaves ]
to hail :n [
  make :steps 0
  repeat 1000 [
    if :n = 1 [ leave ] [ forward 2 make :steps :steps + 1 ]
    if :n % 2 = 0 [ make :n :n / 2 turn 9 ] [ make :n (3 * :n) + 1 turn 344 ] ]
  output :steps ]
make :seed 0 make :total tree 90 16
repeat 6000 [ make :seed :seed + 1 make :total :total + hail :seed ]
"""
PRECEDENCE = {"=": 1, "+": 2, "-": 2, "*": 3, "/": 3, "%": 3}
OPERATIONS = {
    "=": operator.eq,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": operator.mod,
}


class Signal(Exception):
    """Unwinds the interpreter for `output` and `leave`."""


class OutputSignal(Signal):
    pass


class LeaveSignal(Signal):
    pass


class Turtle:
    def __init__(self):
        self.path = [0j]
        self.heading = 90.0
        self.procedures = {}


class Number(namedtuple("Number", "value")):
    def run(self, turtle, scope):
        return self.value


class Variable(namedtuple("Variable", "name")):
    def run(self, turtle, scope):
        return scope[self.name]


class Binary(namedtuple("Binary", "symbol left right")):
    def run(self, turtle, scope):
        return OPERATIONS[self.symbol](self.left.run(turtle, scope), self.right.run(turtle, scope))


class Block(namedtuple("Block", "statements")):
    def run(self, turtle, scope):
        for statement in self.statements:
            statement.run(turtle, scope)


class Make(namedtuple("Make", "target value")):
    def run(self, turtle, scope):
        scope[self.target.name] = self.value.run(turtle, scope)


class If(namedtuple("If", "test then otherwise")):
    def run(self, turtle, scope):
        branch = self.then if self.test.run(turtle, scope) else self.otherwise
        branch.run(turtle, scope)


class Repeat(namedtuple("Repeat", "times body")):
    def run(self, turtle, scope):
        for _ in range(int(self.times.run(turtle, scope))):
            try:
                self.body.run(turtle, scope)
            except LeaveSignal:
                break


class Leave(namedtuple("Leave", "")):
    def run(self, turtle, scope):
        raise LeaveSignal


class Output(namedtuple("Output", "value")):
    def run(self, turtle, scope):
        raise OutputSignal(self.value.run(turtle, scope))


class Forward(namedtuple("Forward", "distance")):
    def run(self, turtle, scope):
        step = cmath.rect(self.distance.run(turtle, scope), turtle.heading * cmath.pi / 180)
        turtle.path.append(turtle.path[-1] + step)


class Turn(namedtuple("Turn", "degrees")):
    def run(self, turtle, scope):
        turtle.heading = (turtle.heading + self.degrees.run(turtle, scope)) % 360


class Define(namedtuple("Define", "name parameters body")):
    def run(self, turtle, scope):
        turtle.procedures[self.name] = self


class Call(namedtuple("Call", "name arguments")):
    def run(self, turtle, scope):
        procedure = turtle.procedures[self.name]
        values = [argument.run(turtle, scope) for argument in self.arguments]
        try:
            procedure.body.run(turtle, dict(zip(procedure.parameters, values, strict=True)))
        except OutputSignal as signal:
            return signal.args[0]
        return None


KEYWORDS = {n.__name__.lower(): n for n in (Make, If, Repeat, Leave, Output, Forward, Turn)}


def tokenize(source):
    return deque(re.findall(r"\d+(?:\.\d+)?|:?[a-z]+|\S", source))


class Parser:
    def __init__(self, source):
        self.tokens = tokenize(source)
        self.arity = {}

    def expression(self, floor=0):
        node = self.term()
        while self.tokens and PRECEDENCE.get(self.tokens[0], 0) > floor:
            symbol = self.tokens.popleft()
            node = Binary(symbol, node, self.expression(PRECEDENCE[symbol]))
        return node

    def term(self):
        token = self.tokens.popleft()
        if token[0].isdigit():
            return Number(float(token) if "." in token else int(token))
        if token.startswith(":"):
            return Variable(token)
        if token == "(":
            node = self.expression()
            if self.tokens.popleft() != ")":
                raise SyntaxError("unclosed bracket")
            return node
        if token == "[":
            statements = []
            while self.tokens[0] != "]":
                statements.append(self.expression())
            self.tokens.popleft()
            return Block(statements)
        if token == "to":
            name, parameters = self.tokens.popleft(), []
            while self.tokens[0] != "[":
                parameters.append(self.tokens.popleft())
            self.arity[name] = len(parameters)
            return Define(name, parameters, self.term())
        if kind := KEYWORDS.get(token):
            return kind(*[self.expression() for _ in kind._fields])
        if token in self.arity:
            return Call(token, [self.expression() for _ in range(self.arity[token])])
        raise SyntaxError(f"unknown word {token!r}")


def main():
    turtle, scope = Turtle(), {}
    Parser(f"[{SOURCE}]").expression().run(turtle, scope)
    print(f"total {scope[':total']}, {len(turtle.path) - 1} strokes")
    print(f"farthest point {max(map(abs, turtle.path)):.1f}, heading {turtle.heading:.0f}")


if __name__ == "__main__":
    main()
