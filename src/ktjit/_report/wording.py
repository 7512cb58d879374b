"""Phrases that the text and the page have in common."""

import os
from typing import Any

from ktjit._report.model import ACTIVITIES, Report, Seconds

_ENTRIES = {
    "call": "for calls",
    "direct call": "for calls from compiled code",
    "loop": "for the loop at line {line}",
    "resume": "for resuming at line {line}",
}


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: float, whole: float) -> str:
    return f"{part / whole if whole else 0:.0%}"


def listed(words: list[str], most: int = 4) -> str:
    shown = words if len(words) <= most else [*words[: most - 1], f"{len(words) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def location(file: str, line: int) -> str:
    """Return "file:line", with a library's package but none of the program's own folders."""
    for library in f"{os.sep}site-packages{os.sep}", os.path.dirname(os.__file__) + os.sep:
        if library in file:
            return f"{file.rpartition(library)[2]}:{line}"
    parts = file.split(os.sep)
    return f"{os.sep.join(parts[-2 if parts[-1].startswith('__') else -1 :])}:{line}"


def split(seconds: Seconds) -> str:
    whole = sum(seconds.values())
    parts = [(label, share(seconds[key], whole)) for key, label in ACTIVITIES.items()]
    return ", ".join(f"{part} {label}" for label, part in parts if part != "0%")


def version(one: dict[str, Any]) -> str:
    text = _ENTRIES[one["entry"]].format(line=one["line"])
    if one["entry"] == "direct call":
        text += f", ({', '.join(one['parameters'])}) -> {one['result']}"
    text += f": {count(one['code_bytes'], 'byte')}"
    if one["callees"]:
        text += f", including {listed(sorted(set(one['callees'])))}"
    if one["exits"]:
        text += f", left for the interpreter {count(one['exits'], 'time')}"
    return text


def totals(report: Report) -> str:
    stats = report.stats
    return (
        f"Python {report.python}, process {report.pid}: {report.elapsed_seconds:.2f} s elapsed, "
        f"{report.cpu_seconds:.2f} s of CPU. {count(stats['compiled'], 'version')} compiled in "
        f"{stats['compile_seconds'] * 1000:.0f} ms."
    )
