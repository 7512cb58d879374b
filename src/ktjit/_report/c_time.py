"""Say which library or builtin an instruction's time in C belongs to."""

import ast
import builtins
import inspect
import os
from collections import defaultdict
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType, MethodDescriptorType, MethodType
from typing import Any

from ktjit._report import wording
from ktjit._report.model import Reason
from ktjit._report.source import Source, Span, quote
from ktjit._tree import namespace

_NOTABLE_SHARE = 0.15
_IMMUTABLE_TYPE = 1 << 8  # a flag that no class written in Python has
_UNKNOWN = object()
_RESUMING = ("send", "throw", "__next__")  # They run a generator's Python code.


@dataclass(frozen=True)
class Stay:
    """Time in the C code of `owner`, which is in backquotes."""

    owner: str
    file: str
    line: int
    seconds: float


def _by_owner(stays: list[Stay]) -> list[tuple[str, float]]:
    owners: dict[str, float] = defaultdict(float)
    for stay in stays:
        owners[stay.owner] += stay.seconds
    return sorted(owners.items(), key=lambda item: -item[1])


def overall(stays: list[Stay], in_c: float, whole: float) -> list[Reason]:
    found = [Reason(one.text, one.advice) for one in reasons(stays, whole, "the")]
    owners = _by_owner(stays)
    if in_c > whole / 2 and not any(seconds > whole / 2 for _, seconds in owners):
        text = f"most of the time ({in_c / whole:.0%}) is in C code of many kinds"
        if owners:
            text += f", such as {wording.listed([owner for owner, _ in owners[:4]])}"
        advice = "ktjit speeds up Python code, not the builtins and extensions that it calls."
        found.insert(0, Reason(text, advice))
    return found


def reasons(stays: list[Stay], whole: float, whose: str) -> list[Reason]:
    found = []
    for owner, seconds in _by_owner(stays):
        part = seconds / whole
        if part < _NOTABLE_SHARE:
            break
        top = max((stay for stay in stays if stay.owner == owner), key=lambda stay: stay.seconds)
        text = (
            f"{'most' if part > 0.5 else 'some'} of {whose} time is in {owner}, where ktjit cannot "
            f"help ({part:.0%}, mainly at {wording.location(top.file, top.line)})"
        )
        advice = "That is C code already. Call it less often, or on less data."
        found.append(Reason(text, advice, top.line))
    return found


def owner_at(source: Source, span: Span, sites: list[dict[str, Any]]) -> str | None:
    """Return None where the C code is only the interpreter's own work for Python code."""
    node = source.node_at(span)
    classes = [name for site in sites if site["span"] == span for name in site["types"][0]]
    # Only a class written in C has its module in its name.
    if library := next((name for name in classes if "." in name.strip(".")), None):
        return _library(library)
    if not isinstance(node, ast.Call):
        return None
    callee = _look_up(node.func, source)
    if callee is not _UNKNOWN:
        return _owner_of(callee)
    if isinstance(node.func, ast.Attribute):
        if node.func.attr in _RESUMING:
            return None
        for name in classes:
            if type(getattr(getattr(builtins, name, None), node.func.attr, None)) is (
                MethodDescriptorType
            ):
                return f"`{name}.{node.func.attr}`"
    calls_c = any(site["span"] == span and site["kind"] == "call" for site in sites)
    if sites and not calls_c and any(site["span"][0] == span[0] for site in sites):
        # The line has been recorded, and a call of a Python function leaves no site.
        return None
    if isinstance(node.func, ast.Name) and not calls_c:
        # A local variable may hold a Python function.
        return None
    if source.module and source.file.startswith(os.path.dirname(os.__file__) + os.sep):
        return _library(namespace(source.module)["__name__"])
    return quote(node.func)


def _library(dotted: str) -> str:
    return f"`{dotted.partition('.')[0].lstrip('_')}`"


def _look_up(node: ast.expr, source: Source) -> object:
    """Return what a dotted global name is bound to now. This runs none of the program's code."""
    if isinstance(node, ast.Name):
        names = namespace(source.module) if source.module else {}
        return names.get(node.id, vars(builtins).get(node.id, _UNKNOWN))
    if isinstance(node, ast.Constant):
        return node.value
    if isinstance(node, ast.Attribute) and (base := _look_up(node.value, source)) is not _UNKNOWN:
        return inspect.getattr_static(base, node.attr, _UNKNOWN)
    return _UNKNOWN


def _owner_of(callee: Any) -> str | None:
    kind = type(callee)
    if kind in (FunctionType, MethodType, classmethod, staticmethod):
        return None
    if kind is BuiltinFunctionType:
        module, name = callee.__module__ or type(callee.__self__).__module__, callee.__qualname__
    elif kind is MethodDescriptorType:
        module, name = callee.__objclass__.__module__, callee.__qualname__
    else:
        made_by = callee if kind is type else kind
        if type(made_by) is not type or not made_by.__flags__ & _IMMUTABLE_TYPE:
            return None
        module, name = made_by.__module__, made_by.__qualname__
    return f"`{name}`" if module == "builtins" else _library(module)
