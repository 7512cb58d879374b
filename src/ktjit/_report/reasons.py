"""Turn what the engine knows of a function into sentences that its author can act on."""

import ast
from collections.abc import Iterator
from fnmatch import fnmatchcase
from itertools import takewhile
from typing import Any

from ktjit import _settings
from ktjit._report import wording
from ktjit._report.model import Reason
from ktjit._report.source import Source, quote
from ktjit._tree import namespace

_STATES = {
    "watched": Reason(
        "a debugger, profiler or coverage tool is watching it",
        "Watched code runs interpreted. Run without that tool.",
    ),
    "refused": Reason(
        "it is too large to compile, `ktjit.never` covers it, or its `f_locals` keep changing",
        "If it has thousands of lines or hundreds of variables, split it.",
    ),
    "unstable": Reason(
        "its compiled code was discarded so often that ktjit gave up on it",
        "Keep the types that it works on, and the names that it uses, from changing.",
    ),
    "withdrawn": Reason(
        "its compiled code was timed, and was no faster than the interpreter",
        "Its loop is very long, or leaves its work to C code. If it is long, split it.",
    ),
    "declined": Reason(
        "ktjit tried to compile it and met a limit",
        "Move its hot loop into a smaller function.",
    ),
}
_OPERANDS = {
    ast.BinOp: ("left", "right"),
    ast.AugAssign: ("target", "value"),
    ast.Subscript: ("value", "slice"),
    ast.Attribute: ("value",),
}


def why_interpreted(code: dict[str, Any], source: Source) -> Iterator[Reason]:
    module = namespace(source.module)["__name__"] if source.module else "__main__"
    name = f"{module}:{code['place'][1]}"
    if code["state"] == "refused" and any(fnmatchcase(name, one) for one in _settings.excluded()):
        yield Reason("`KTJIT_EXCLUDE` names it", "Take it off that list to have it compiled.")
    elif code["state"] == "refused" and _has_never(code["place"][2], source):
        yield Reason("it has `@ktjit.never`", "Remove the decorator to have it compiled.")
    elif code["state"] in _STATES:
        yield _STATES[code["state"]]


def _has_never(first_line: int, source: Source) -> bool:
    decorators = takewhile(lambda line: line.lstrip()[:1] == "@", source.lines[first_line - 1 :])
    return any(line.strip() in ("@ktjit.never", "@never") for line in decorators)


def discarded(label: str, file: str, line: int, versions: int) -> Reason:
    effect = f"at {wording.location(file, line)}, which discarded "
    effect += wording.count(versions, "version")
    if label.endswith(" keep their class"):
        owner = label.removeprefix("instances of ").removesuffix(" keep their class")
        text = f"an instance of `{owner}` was given another `__class__` {effect}"
        return Reason(text, "Make a new object instead.")
    owner, _, name = label.rpartition(".")
    name = name if owner in ("__main__", "builtins", "<globals>") else label
    advice = "Compiled code treats it as a constant. If it must vary, pass it as an argument."
    return Reason(f"`{name}` was rebound {effect}", advice)


def from_sites(sites: list[dict[str, Any]], source: Source) -> Iterator[Reason]:
    """Yield a reason for each subject, at the first line where it comes up."""
    said = set()
    for site in sites:
        line = site["span"][0]
        for text, advice in _remarks(site, source.node_at(site["span"])):
            if text not in said and line > 0:
                said.add(text)
                yield Reason(f"{text} (line {line})", advice, line)


def _operands(node: ast.AST | None) -> list[ast.AST]:
    if isinstance(node, ast.Compare):
        return [node.left, *node.comparators] if len(node.ops) == 1 else []
    return next(
        (
            [getattr(node, field) for field in fields]
            for kind, fields in _OPERANDS.items()
            if isinstance(node, kind)
        ),
        [],
    )


def _remarks(site: dict[str, Any], node: ast.AST | None) -> Iterator[tuple[str, str]]:
    names = [*map(quote, _operands(node)), "a value", "a value"]
    subject = quote(node) if isinstance(node, ast.expr | ast.AugAssign) else "this line"
    if site["kind"] in ("operator", "subscript", "attribute"):
        for name, types in zip(names, site["types"], strict=False):
            classes = [one.rpartition(".")[2] for one in types if one != "..."]
            if "..." in types and classes:
                yield (
                    f"{name} has many classes, such as {wording.listed(classes)}",
                    "Each use needs a look-up. A few classes at one place are faster.",
                )
            # A few classes with the same attribute cost only a test each.
            elif len(classes) > 1 and site["kind"] != "attribute":
                yield (
                    f"{name} is {wording.listed([f'sometimes {one}' for one in classes])}",
                    "Give it one type from the start, so that the code can be made for that type.",
                )
    if site["huge"] and site["kind"] == "operator":
        yield (
            "some ints reach 2**63",
            "Smaller ints are much faster. Apply a mask or a modulus sooner, if there is one.",
        )
    if site["raises"]:
        yield (
            f"{subject} often raises an exception",
            "Where it can be foreseen, a test is cheaper than catching it.",
        )
