"""Reads `waivers.txt`: the cases that may end differently with ktjit, and why."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

PATH = Path(__file__).with_name("waivers.txt")
MAX_CONTRACT_CASES = 25


class Waiver(NamedTuple):
    section: str
    pattern: str
    reason: str


def read_waivers() -> list[Waiver]:
    waivers, section = [], None
    for number, line in enumerate(PATH.read_text().splitlines(), 1):
        if line in ("[contract]", "[specializer]"):
            section = line[1:-1]
        elif line and not line.startswith("#"):
            pattern, _, reason = line.partition("  ")
            if not section or not reason.strip():
                raise ValueError(f"{PATH}:{number}: a waiver needs a section and a reason")
            waivers.append(Waiver(section, pattern, reason.strip()))
    return waivers


def find_waiver(waivers: list[Waiver], case: str) -> Waiver | None:
    for waiver in waivers:
        # The brackets of a parametrized case are not a character class.
        if fnmatchcase(case, waiver.pattern.replace("[", "[[]")):
            return waiver
    return None
