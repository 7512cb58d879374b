"""A spreadsheet engine: a hand-written lexer, a Pratt parser and a visitor that evaluates."""

PRECEDENCE = {"=": 1, "<": 1, ">": 1, "&": 2, "+": 3, "-": 3, "*": 4, "/": 4}


class CellError(Exception):
    """Travels up the formula until IFERROR catches it, or it becomes the cell's value."""


def tokenize(formula):
    i = 0
    while i < len(formula):
        start, ch = i, formula[i]
        i += 1
        if ch.isalnum():
            while i < len(formula) and (formula[i].isalnum() or formula[i] == "."):
                i += 1
            yield ("number" if ch.isdigit() else "name"), formula[start:i]
        elif ch == "'":
            i = formula.index("'", i) + 1
            yield "text", formula[start + 1 : i - 1]
        elif ch != " ":
            yield ch, ch
    yield "end", ""


class Node:
    def accept(self, visitor):
        return getattr(visitor, "visit_" + type(self).__name__.lower())(self)


class Literal(Node):
    def __init__(self, value):
        self.value = value


class Reference(Node):
    def __init__(self, name):
        self.address = (name[0], int(name[1:]))


class Span(Node):
    def __init__(self, first, last):
        self.first, self.last = first, last


class Negate(Node):
    def __init__(self, operand):
        self.operand = operand


class Infix(Node):
    def __init__(self, symbol, left, right):
        self.symbol, self.left, self.right = symbol, left, right


class Choice(Node):
    def __init__(self, test, yes, no):
        self.test, self.yes, self.no = test, yes, no


class Rescue(Node):
    def __init__(self, attempt, fallback):
        self.attempt, self.fallback = attempt, fallback


class Aggregate(Node):
    def __init__(self, function, arguments):
        self.function, self.arguments = function, arguments


class FormulaParser:
    def __init__(self, formula):
        self.tokens = tokenize(formula)
        self.kind, self.text = next(self.tokens)

    def advance(self):
        token = self.kind, self.text
        self.kind, self.text = next(self.tokens, ("end", ""))
        return token

    def parse(self, floor=0):
        left = self.primary()
        while PRECEDENCE.get(self.kind, 0) > floor:
            symbol, _ = self.advance()
            left = Infix(symbol, left, self.parse(PRECEDENCE[symbol]))
        return left

    def primary(self):
        kind, text = self.advance()
        if kind in ("number", "text"):
            return Literal(float(text) if kind == "number" else text)
        if kind == "-":
            return Negate(self.primary())
        if kind == "(":
            inner = self.parse()
            self.advance()
            return inner
        if kind != "name":
            raise SyntaxError(f"unexpected {text!r}")
        if self.kind == ":":
            self.advance()
            return Span(Reference(text), Reference(self.advance()[1]))
        if self.kind != "(":
            return Reference(text)
        arguments = []
        while self.advance()[0] != ")":
            arguments.append(self.parse())
        if text == "IF":
            return Choice(*arguments)
        if text == "IFERROR":
            return Rescue(*arguments)
        return Aggregate({"SUM": sum, "MIN": min, "MAX": max}[text], arguments)


class Sheet:
    def __init__(self):
        self.formulas = {}
        self.values = {}

    def __setitem__(self, name, formula):
        self.formulas[Reference(name).address] = FormulaParser(formula).parse()
        self.values.clear()

    def value(self, address):
        try:
            return self.values[address]
        except KeyError:
            pass
        try:
            if address not in self.formulas:
                raise CellError("#REF!")
            result = self.formulas[address].accept(self)
        except CellError as error:
            result = str(error)
        self.values[address] = result
        return result

    def visit_literal(self, node):
        return node.value

    def visit_reference(self, node):
        value = self.value(node.address)
        if isinstance(value, str) and value.startswith("#"):
            raise CellError(value)
        return value

    def visit_span(self, node):
        (column, top), (_, bottom) = node.first.address, node.last.address
        cells = [self.value((column, row)) for row in range(top, bottom + 1)]
        return [cell for cell in cells if isinstance(cell, float)]

    def visit_negate(self, node):
        return -node.operand.accept(self)

    def visit_infix(self, node):
        a, b = node.left.accept(self), node.right.accept(self)
        if node.symbol == "+":
            return a + b
        elif node.symbol == "-":
            return a - b
        elif node.symbol == "*":
            return a * b
        elif node.symbol == "/":
            if b == 0:
                raise CellError("#DIV/0!")
            return a / b
        elif node.symbol == "&":
            return f"{a}{b}"
        elif node.symbol == "=":
            return a == b
        return a < b if node.symbol == "<" else a > b

    def visit_choice(self, node):
        return (node.yes if node.test.accept(self) else node.no).accept(self)

    def visit_rescue(self, node):
        try:
            return node.attempt.accept(self)
        except CellError:
            return node.fallback.accept(self)

    def visit_aggregate(self, node):
        numbers = []
        for argument in node.arguments:
            value = argument.accept(self)
            numbers += value if isinstance(value, list) else [value]
        return node.function(numbers)


def mortgage(months):
    sheet = Sheet()
    sheet["A1"] = "300000"
    for n in range(2, months + 2):
        sheet[f"B{n}"] = f"A{n - 1} * Z1 / 1200"
        sheet[f"C{n}"] = f"MIN(A{n - 1} + B{n}, Z2 + IF({n % 12} = 0, 2500, 0))"
        sheet[f"A{n}"] = f"MAX(0, A{n - 1} + B{n} + -C{n})"
        sheet[f"D{n}"] = f"IFERROR(100 * (C{n} - B{n}) / C{n}, 0)"
        sheet[f"E{n}"] = f"IFERROR(SUM(B{max(2, n - 5)}:B{n}) / A{n} + Y{n}, -1)"
        sheet[f"F{n}"] = f"IF(A{n} > 0, IF(D{n} < 50, 'mostly ' & 'interest', 'paying'), 'done')"
    sheet["Z3"] = f"SUM(B2:B{months + 1})"
    return sheet


if __name__ == "__main__":
    sheet = mortgage(480)
    for rate in (2.5, 3.25, 4, 4.75, 5.5):
        results = []
        for payment in range(1500, 2400, 30):
            sheet["Z1"], sheet["Z2"] = str(rate), str(payment)
            states = [sheet.value(address) for address in sheet.formulas]
            results.append(f"{sheet.value(('Z', 3)):.0f}/{480 - states.count('done')}")
        print(f"{rate}%:", *results[::5])
