"""A view of the knowledge tree, as data and as text."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

type Reader = Callable[[object], list[dict[str, Any]]]


@dataclass(frozen=True)
class Edge:
    """One fact. `state` is "unknown" (the name is absent), "assigned once" or "diverges"."""

    label: str
    state: str
    target: str | None
    dependents: tuple[str, ...]


@dataclass(frozen=True, repr=False)
class Node:
    """`kind` is "module", "class", "function", "instance" or "constant"."""

    kind: str
    name: str
    edges: tuple[Edge, ...]

    def __repr__(self) -> str:
        lines = [f"{self.kind} {self.name}"]
        for edge in self.edges:
            target = f" -> {edge.target}" if edge.target else ""
            lines.append(f"  {edge.label}: {edge.state}{target}")
            lines += [f"    needed by {name}" for name in edge.dependents]
        return "\n".join(lines)


def identify(obj: object) -> tuple[str, str]:
    """Return a kind and a name. This runs none of the object's own code."""
    kind = type(obj)
    if issubclass(kind, ModuleType):
        return "module", str(vars(obj).get("__name__"))
    if issubclass(kind, type):
        return "class", vars(type)["__qualname__"].__get__(obj)
    if kind is FunctionType and isinstance(obj, FunctionType):
        return "function", obj.__qualname__
    if kind in (int, float, complex, bool, str, bytes, type(None)):
        return "constant", reprlib.repr(obj)
    return "instance", f"of {identify(kind)[1]}"


def describe(obj: object, read: Reader) -> Node:
    if type(obj) is MethodType:
        obj = obj.__func__
    kind, name = identify(obj)
    # An instance's edges are its class's: what lookups on it would find.
    node = vars(obj) if kind == "module" else type(obj) if kind == "instance" else obj
    edges = [
        Edge(
            row["label"],
            row["state"],
            " ".join(identify(*row["target"])) if row["target"] else None,
            tuple(sorted(row["dependents"])),
        )
        for row in read(node)
    ]
    return Node(kind, name, tuple(sorted(edges, key=lambda edge: edge.label)))
