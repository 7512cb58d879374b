"""A view of the knowledge tree, as data and as text."""

import reprlib
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType, MethodType, ModuleType
from typing import Any

type Reader = Callable[[object], list[dict[str, Any]]]

_DEPTH = 3


@dataclass(frozen=True)
class Edge:
    """One fact. `state` is "unknown" (the name is absent), "assigned once" or "diverges".

    `node` is the target's own node, at the first edge that leads there, if anything is known of it.
    """

    label: str
    state: str
    target: str | None
    dependents: tuple[str, ...]
    node: "Node | None" = field(default=None, compare=False, repr=False)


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
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        from ktjit._report import page

        return page.fragment(page.node(self))


def printable(text: str) -> str:
    """Return the text with escapes for what would steer a terminal."""
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def namespace(module: object) -> dict[str, Any]:
    """Return a module's globals without waking a lazy one."""
    found: dict[str, Any] = vars(ModuleType)["__dict__"].__get__(module)
    return found


def identify(obj: object) -> tuple[str, str]:
    """Return a kind and a name. This runs none of the object's own code."""
    kind = type(obj)
    if issubclass(kind, ModuleType):
        return "module", str(namespace(obj).get("__name__"))
    if issubclass(kind, type):
        return "class", vars(type)["__qualname__"].__get__(obj)
    if kind is FunctionType and isinstance(obj, FunctionType):
        return "function", obj.__qualname__
    if kind in (int, float, complex, bool, str, bytes, type(None)):
        return "constant", reprlib.repr(obj)
    return "instance", f"of {identify(kind)[1]}"


def describe(obj: object, read: Reader, seen: set[int] | None = None, depth: int = 0) -> Node:
    """`seen` collects the ids of the objects that have a node already."""
    if type(obj) is MethodType:
        obj = obj.__func__
    seen = set() if seen is None else seen
    seen.add(id(obj))

    def follow(target: object) -> Node | None:
        if depth == _DEPTH or id(target) in seen or identify(target)[0] in ("constant", "instance"):
            return None
        found = describe(target, read, seen, depth + 1)
        return found if any(edge.dependents for edge in found.edges) else None

    kind, name = identify(obj)
    # An instance's edges are its class's: what lookups on it would find.
    node = namespace(obj) if kind == "module" else type(obj) if kind == "instance" else obj
    edges = [
        Edge(
            row["label"],
            row["state"],
            " ".join(identify(*row["target"])) if row["target"] else None,
            tuple(sorted(row["dependents"])),
            follow(*row["target"]) if row["target"] else None,
        )
        for row in sorted(read(node), key=lambda row: row["label"])
    ]
    return Node(kind, name, tuple(edges))
