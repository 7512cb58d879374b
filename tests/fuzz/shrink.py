"""Makes a failing program smaller for as long as it goes on failing."""

import ast
import time
from collections.abc import Callable, Iterator


def shrink(source: str, still_fails: Callable[[str], bool], seconds: float) -> str:
    deadline = time.monotonic() + seconds
    tree = ast.parse(source)
    tried = set()

    def accept() -> bool:
        nonlocal source
        if time.monotonic() > deadline:
            raise TimeoutError
        candidate = ast.unparse(tree) + "\n"
        if candidate in tried:
            return False
        tried.add(candidate)
        if not still_fails(candidate):
            return False
        source = candidate
        return True

    try:
        previous = None
        while source != previous:
            previous = source
            _shrink_statements(tree, accept)
            if source == previous:
                _shrink_expressions(tree, accept)
    except TimeoutError:
        pass
    return source


def _shrink_statements(node: ast.AST, accept: Callable[[], bool]) -> None:
    """Go backwards, so that uses are gone by the time their definitions are tried."""
    for field in "finalbody", "orelse", "handlers", "cases", "body":
        block = getattr(node, field, None)
        if not isinstance(block, list):
            continue
        for position in reversed(range(len(block))):
            original = block[:]
            for replacement in _statement_replacements(block[position]):
                block[position : position + 1] = replacement
                if not block and field == "body":
                    block.append(ast.Pass())
                if accept():
                    break
                block[:] = original
            else:
                _shrink_statements(block[position], accept)


def _statement_replacements(statement: ast.AST) -> Iterator[list[ast.stmt]]:
    yield []
    if isinstance(statement, ast.If | ast.For | ast.While | ast.Try | ast.With):
        yield statement.body
        if getattr(statement, "orelse", None):
            yield statement.orelse


def _shrink_expressions(node: ast.AST, accept: Callable[[], bool]) -> None:
    for field, value in ast.iter_fields(node):
        if isinstance(value, ast.AST):
            _shrink_slot(vars(node), field, accept)
        elif isinstance(value, list):
            for position in reversed(range(len(value))):
                if field in ("elts", "args", "keywords", "decorator_list"):
                    item = value.pop(position)
                    if accept():
                        continue
                    value.insert(position, item)
                if isinstance(value[position], ast.AST):
                    _shrink_slot(value, position, accept)


def _shrink_slot(holder: dict | list, key: str | int, accept: Callable[[], bool]) -> None:
    node = holder[key]
    for replacement in _expression_replacements(node):
        holder[key] = replacement
        if accept():
            return _shrink_slot(holder, key, accept)
    holder[key] = node
    # The parts of an f-string and of a pattern are not free expressions.
    if not isinstance(node, ast.JoinedStr | ast.pattern):
        _shrink_expressions(node, accept)


def _expression_replacements(node: ast.AST) -> Iterator[ast.expr]:
    if not isinstance(node, ast.expr) or isinstance(node, ast.Constant | ast.Name):
        return
    yield ast.Constant(1)
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FormattedValue):
            yield child.value
        elif isinstance(child, ast.expr) and child is not getattr(node, "func", None):
            yield child
