"""Reports, explanations and trees as HTML, with no script and nothing to fetch."""

import shlex
from pathlib import Path
from typing import Any

from ktjit._report import wording
from ktjit._report.markup import Markup, join, tag
from ktjit._report.model import ACTIVITIES, Function, Line, Reason, Report, Seconds
from ktjit._tree import Edge, Node

_OPEN_FUNCTIONS = 3
_HEAD = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta name="color-scheme" content="light dark">'
    '<meta http-equiv="Content-Security-Policy" '
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
)
_MEANINGS = {
    "compiled": "machine code that ktjit made",
    "interpreter": "Python running as it does without ktjit",
    "c": "builtins, extension modules, operations on objects, and the system",
    "compiling": "ktjit at work",
}
_STATES = {"unknown": "absent", "assigned once": "constant", "diverges": "changes"}
_ABOUT_TREE = (
    "What compiled code takes for granted. When one of these facts changes, the versions that "
    "need it are discarded. A name that keeps changing is looked up each time instead."
)


def report(whole: Report) -> str:
    command = shlex.join(whole.command)
    rows = [
        tag(
            "tr",
            tag("td", tag(f"span.key.{activity}"), label),
            tag("td.number", f"{whole.seconds[activity]:.2f} s"),
            tag("td.number", wording.share(whole.seconds[activity], whole.total)),
            tag("td.faint", _MEANINGS[activity]),
        )
        for activity, label in ACTIVITIES.items()
    ]
    functions = [
        _function(one, whole.total, is_open=rank < _OPEN_FUNCTIONS)
        for rank, one in enumerate(whole.functions)
    ]
    body = fragment(
        tag("h1", "ktjit report"),
        tag("p", tag("code", command)),
        tag("p.faint", wording.totals(whole)),
        tag("h2", "Where the time went"),
        _bar(whole.seconds),
        tag("table.split", *rows),
        _reasons(whole.reasons),
        tag("h2", "Hot functions"),
        *functions or [tag("p", "None.")],
        tag("h2", "Knowledge tree"),
        tag("p.faint", _ABOUT_TREE),
        *[node(root, is_open=False) for root in whole.tree] or [tag("p", "Nothing is assumed.")],
    )
    head = tag("head", _HEAD, tag("title", f"ktjit report: {command}"))
    return "<!DOCTYPE html>\n" + tag(
        "html", head, tag("body", tag("main.ktjit-page", body)), lang="en"
    )


def fragment(*parts: Markup) -> Markup:
    """Return the parts with their style, which touches nothing else in a notebook."""
    style = Path(__file__).with_name("page.css").read_text(encoding="utf-8")
    return tag("div.ktjit", tag("style", Markup(style)), *parts)


def explanation(one: Function) -> Markup:
    return fragment(_function(one, 0, is_open=True))


def node(root: Node, is_open: bool = True) -> Markup:
    edges = [tag("li", _edge(edge)) for edge in root.edges]
    return tag(
        "details.node",
        tag("summary", f"{root.kind} ", tag("code", root.name)),
        tag("ul", *edges or [tag("li.faint", "Nothing is known.")]),
        open="" if is_open else None,
    )


def _edge(edge: Edge) -> Markup:
    is_name = " " not in edge.label
    state = _STATES[edge.state] if is_name or edge.state == "diverges" else "holds"
    needed = f" needed by {', '.join(dict.fromkeys(edge.dependents))}" if edge.dependents else ""
    return join(
        tag("code", edge.label),
        tag(f"span.state.{state}", state),
        (edge.target or "").removeprefix("constant "),
        tag("span.faint", needed),
        node(edge.node, is_open=False) if edge.node else "",
    )


def _bar(seconds: Seconds) -> Markup:
    parts = [
        tag(f"span.{activity}", style=f"flex: {seconds[activity] * 1000:.0f}", title=label)
        for activity, label in ACTIVITIES.items()
    ]
    return tag("span.bar", *parts, role="img", **{"aria-label": wording.split(seconds)})


def _sentence(text: str) -> Markup:
    return join(*[tag("code", part) if i % 2 else part for i, part in enumerate(text.split("`"))])


def _reasons(reasons: list[Reason]) -> Markup:
    items = [
        tag("li", _sentence(reason.text), tag("div.faint", _sentence(reason.advice)))
        for reason in reasons
    ]
    return tag("ul.reasons", *items) if items else Markup()


def _function(one: Function, whole: float, is_open: bool) -> Markup:
    summary = tag(
        "summary",
        join(tag("span.share", wording.share(one.total, whole)), _bar(one.seconds))
        if whole
        else "",
        tag("code.name", one.name),
        tag("span.faint", f" {wording.location(one.file, one.line)} ", title=one.file),
        one.status,
    )
    rows = []
    for before, line in zip([None, *one.source], one.source, strict=False):
        if before and before.number + 1 < line.number:
            rows.append(tag("tr", tag("td"), tag("td.number.faint", "\N{VERTICAL ELLIPSIS}")))
        rows.append(_line(line, one))
    shown = {line.number for line in one.source}
    return tag(
        "details.function",
        summary,
        tag("p.faint", f"{one.total:.2f} s: {wording.split(one.seconds)}") if one.total else "",
        _reasons([reason for reason in one.reasons if reason.line not in shown]),
        tag("div.scroll", tag("table.source", *rows)) if rows else "",
        *map(_version, one.versions),
        open="" if is_open else None,
    )


def _line(line: Line, one: Function) -> Markup:
    heat = line.seconds / one.total if one.total else 0
    starts = any(version["line"] == line.number for version in one.versions)
    return tag(
        "tr",
        tag("td.number", f"{heat:.0%}" if heat >= 0.01 else ""),
        tag("td.number.faint", str(line.number)),
        tag(
            "td.text",
            tag("code", line.text),
            tag("span.state.holds", "compiled from here") if starts else "",
            _reasons([reason for reason in one.reasons if reason.line == line.number]),
        ),
        style=f"background: rgb(230 140 0 / {heat * 0.3:.2f})" if heat else None,
    )


def _version(version: dict[str, Any]) -> Markup:
    facts = [tag("li", tag("code", fact)) for fact in sorted(version["assumptions"])]
    return tag(
        "details.version",
        tag("summary", f"Version {wording.version(version)}"),
        tag("p.faint", "It is discarded if one of these changes:"),
        tag("ul", *facts),
        *[tag("pre.scroll", version[key]) for key in ("ir", "asm") if key in version],
        open="" if version.keys() & {"ir", "asm"} else None,
    )
