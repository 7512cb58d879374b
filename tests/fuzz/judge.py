"""Decides whether a program's compiled run differs from its plain run."""

import itertools
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import NamedTuple

from .runner import Outcome, Runner, compile_program

PLAIN_SECONDS = 1.0


@dataclass(frozen=True)
class Settings:
    debug: str = ""
    seconds: float = 10.0
    check_balance: bool = True


class Difference(NamedTuple):
    kind: str
    detail: str


def is_reference(plain: Outcome) -> bool:
    """Whether a plain run ended within its limits."""
    return bool(plain.seen) and not any("MemoryError" in line for line in plain.seen.trace)


def difference(plain: Outcome, other: Outcome) -> Difference | None:
    if other.death:
        return Difference(other.death, other.stderr[:3000])
    for expected, got in itertools.zip_longest(plain.seen.trace, other.seen.trace, fillvalue=""):
        if expected != got:
            pairs = enumerate(itertools.zip_longest(expected, got))
            start = max(0, next(i for i, (a, b) in pairs if a != b) - 60)
            window = slice(start, start + 200)
            return Difference("output", f"plain:    {expected[window]}\ncompiled: {got[window]}")
    if amiss := [line for line in other.seen.balance if line not in plain.seen.balance]:
        return Difference("balance", "\n".join(amiss[:5]))
    if other.stderr != plain.stderr:
        return Difference("stderr", other.stderr[:3000])
    return None


class Judge(ExitStack):
    """Owns one worker for each mode, started when it is first needed."""

    def __init__(self, settings: Settings):
        super().__init__()
        self.settings = settings
        self.runners = {}

    def run(self, mode: str, blobs: list[bytes]) -> list[Outcome]:
        if mode not in self.runners:
            self.runners[mode] = self.enter_context(closing(Runner(mode, self.settings.debug)))
        seconds = PLAIN_SECONDS if mode == "plain" else self.settings.seconds
        return self.runners[mode].run(blobs, seconds, self.settings.check_balance)

    def is_settled(self, blob: bytes, plain: Outcome) -> bool:
        """Whether CPython agrees with itself, at other addresses and without its specializer."""
        [unspecialized] = self.run("unspecialized", [blob])
        return bool(unspecialized.seen) and unspecialized.seen.trace == plain.seen.trace

    def check(self, source: str, repeats: int = 1) -> Difference | None:
        """Judge one program alone. Repeats in one process meet different random exits."""
        try:
            blob = compile_program(source)
        except SyntaxError:
            return None
        [plain] = self.run("plain", [blob])
        if not is_reference(plain):
            return None
        for outcome in self.run("compiled", [blob] * repeats):
            if found := difference(plain, outcome):
                return found if self.is_settled(blob, plain) else None
        return None
