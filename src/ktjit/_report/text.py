"""Reports and explanations for a terminal."""

import shlex
from collections.abc import Iterable, Iterator

from ktjit._report import wording
from ktjit._report.model import ACTIVITIES, Function, Reason, Report
from ktjit._tree import printable

_MOST_FUNCTIONS = 15
_MOST_REASONS = 5  # for one function of a report
_BAR_WIDTH = 40
_LISTINGS = {"ir": "IR", "asm": "machine code"}


def report(whole: Report) -> str:
    lines = [f"ktjit report: {shlex.join(whole.command)}", wording.totals(whole), ""]
    for activity, label in ACTIVITIES.items():
        seconds = whole.seconds[activity]
        bar = "#" * round(_BAR_WIDTH * seconds / (whole.total or 1))
        lines.append(f"  {label:14}{seconds:7.2f} s {wording.share(seconds, whole.total):>4} {bar}")
    if whole.reasons:
        lines += ["", *_indent(_reasons(whole.reasons), 2)]
    shown = [one for one in whole.functions if one.total >= whole.total / 100][:_MOST_FUNCTIONS]
    if shown:
        lines += ["", "Hot functions"]
    for one in shown:
        lines += ["", f"{wording.share(one.total, whole.total):>6}  {_heading(one)}"]
        lines += _indent(_details(one, _MOST_REASONS), 8)
    return _join(lines)


def explanation(one: Function) -> str:
    lines = [_heading(one), *_indent(_details(one, len(one.reasons)), 2)]
    if one.versions and not one.reasons:
        lines.append("  ktjit has seen nothing in it that stands in the way.")
    for version in one.versions:
        for key, title in _LISTINGS.items():
            if key in version:
                lines += ["", f"{title} of the version {wording.version(version)}"]
                lines += _indent(version[key].splitlines(), 2)
    return _join(lines)


def _heading(one: Function) -> str:
    return f"{one.name} ({wording.location(one.file, one.line)}): {one.status}"


def _details(one: Function, most_reasons: int) -> Iterator[str]:
    if one.total:
        yield f"{one.total:.2f} s: {wording.split(one.seconds)}"
    for version in one.versions:
        yield f"version {wording.version(version)}"
    yield from _reasons(one.reasons[:most_reasons])
    if len(one.reasons) > most_reasons:
        yield f"* and {len(one.reasons) - most_reasons} more, which a .html report shows"


def _reasons(reasons: list[Reason]) -> Iterator[str]:
    given = {""}
    for reason in reasons:
        yield f"* {reason.text}"
        if reason.advice not in given:
            yield f"  {reason.advice}"
        given.add(reason.advice)


def _indent(lines: Iterable[str], width: int) -> list[str]:
    return [" " * width + line for line in lines]


def _join(lines: list[str]) -> str:
    return "\n".join(printable(line.expandtabs()).rstrip() for line in lines)
