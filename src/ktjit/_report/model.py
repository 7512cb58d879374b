"""What a report says. The JSON form has these fields under these names."""

from dataclasses import dataclass
from typing import Any

from ktjit._tree import Node

ACTIVITIES = {
    "compiled": "compiled code",
    "interpreter": "interpreter",
    "c": "C",
    "compiling": "compiling",
}

# CPU time, with a key for each of the activities.
type Seconds = dict[str, float]


@dataclass(frozen=True)
class Reason:
    """A sentence with `code` in backquotes, what to do about it, and the line that it is about."""

    text: str
    advice: str = ""
    line: int | None = None


@dataclass(frozen=True)
class Line:
    number: int
    text: str
    seconds: float


@dataclass(frozen=True)
class Function:
    name: str
    file: str
    line: int
    status: str
    seconds: Seconds
    versions: list[dict[str, Any]]
    reasons: list[Reason]
    source: list[Line]

    @property
    def total(self) -> float:
        return sum(self.seconds.values())


@dataclass(frozen=True)
class Report:
    command: list[str]
    pid: int
    python: str
    elapsed_seconds: float
    cpu_seconds: float
    seconds: Seconds
    stats: dict[str, Any]
    reasons: list[Reason]
    functions: list[Function]
    tree: list[Node]

    @property
    def total(self) -> float:
        return sum(self.seconds.values())
