"""Find the text, the syntax and the module that belong to a file's code."""

import ast
import linecache
import sys
import warnings
from functools import cached_property
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any

from ktjit._tree import namespace

# A function's file, qualified name and first line.
type Place = tuple[str, str, int]
# An instruction's line, column, end line and end column.
type Span = tuple[int, int, int, int]

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda, ast.GeneratorExp)
_LONGEST_QUOTE = 50


class Source:
    """One file. It is empty if the text cannot be had, and has no syntax if that does not parse."""

    def __init__(self, file: str) -> None:
        self.file = file

    @cached_property
    def lines(self) -> list[str]:
        return [line.rstrip("\n") for line in linecache.getlines(self.file)]

    @cached_property
    def _syntax(self) -> ast.Module:
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse("\n".join(self.lines))
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module([], [])

    @cached_property
    def _nodes(self) -> dict[tuple[int | None, ...], ast.AST]:
        # The walk reaches a statement before the expression that has the same span.
        return {
            (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset): node
            for node in ast.walk(self._syntax)
            if isinstance(node, ast.expr | ast.stmt)
        }

    def node_at(self, span: Span) -> ast.AST | None:
        return self._nodes.get(span)

    def extent(self, place: Place, notable: set[int]) -> list[int]:
        """Return a function's line numbers. Of a module, only the notable statements have any."""
        _, name, first = place
        if name == "<module>":
            ranges = [_range_of(node) for node in self._syntax.body]
            ranges = [one for one in ranges if notable.intersection(one)]
        else:
            ranges = [_range_of(node) for node in self._nodes.values() if isinstance(node, _SCOPES)]
            ranges = [one for one in ranges if one.start == first][:1]
        numbers = notable.union(*ranges)
        return sorted(number for number in numbers if 0 < number <= len(self.lines))

    @cached_property
    def module(self) -> ModuleType | None:
        for module in list(sys.modules.values()):
            if issubclass(type(module), ModuleType) and self._is_file_of(namespace(module)):
                return module
        return None

    def _is_file_of(self, names: dict[str, Any]) -> bool:
        # Python takes `__file__` from a script that has ended.
        loader = names.get("__loader__")
        path = loader.path if type(loader) is SourceFileLoader else names.get("__file__")
        name = names.get("__name__")
        if type(name) is not str:
            return False
        unfiled = "<string>" if name == "__main__" else f"<frozen {name}>"
        return self.file == unfiled or (type(path) is str and self.file == path)


def _range_of(node: ast.stmt | ast.expr) -> range:
    first = min(one.lineno for one in [node, *getattr(node, "decorator_list", ())])
    return range(first, (node.end_lineno or first) + 1)


def quote(node: ast.AST) -> str:
    text = ast.unparse(node)
    return f"`{text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 3] + '...'}`"
