"""Run a command, and tell whether two runs behaved alike."""

import argparse
import contextlib
import os
import re
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import zip_longest

from ktjit import _settings

STREAMS = ("stdout", "stderr")
_LONGEST_LINE = 200


@dataclass(frozen=True)
class Outcome:
    """`status` is negative for a signal, and None for a run that had to be stopped."""

    status: int | None
    stdout: str
    stderr: str

    def ending(self) -> str:
        if self.status is None:
            return "does not finish in time"
        if self.status < 0:
            return f"is killed by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exits with status {self.status}"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--input",
        metavar="FILE",
        default=os.devnull,
        help="give each run this file as its standard input (default: none)",
    )
    parser.add_argument(
        "--ignore",
        metavar="REGEX",
        type=_pattern,
        action="append",
        default=[],
        help="leave output that matches this out of the comparison; can be repeated",
    )


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is no regular expression: {error}") from None


def mode_when_on() -> str:
    return "eager" if os.environ.get("KTJIT", "").strip().lower() == "eager" else "1"


def check_settings() -> None:
    """Warn of mistakes once, here. In the runs, a warning would count as a difference."""
    _settings.check_names()
    for name in list(os.environ):
        if name[:5].upper() == "KTJIT" and name not in ("KTJIT", "KTJIT_EXCLUDE", "KTJIT_DEBUG"):
            del os.environ[name]


def observe(
    command: list[str], settings: dict[str, str], stdin: str, timeout: float | None = None
) -> Outcome:
    # Without a fixed seed, the order of a set of strings differs between any two runs.
    environment = {"PYTHONHASHSEED": "0", **os.environ, **settings}
    # A pipe would stay open for as long as any grandchild lives.
    with (
        open(stdin, "rb") as given,
        tempfile.TemporaryFile() as out,
        tempfile.TemporaryFile() as err,
    ):
        process = subprocess.Popen(
            command, env=environment, stdin=given, stdout=out, stderr=err, start_new_session=True
        )
        status = None
        try:
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(timeout)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
        out.seek(0)
        err.seek(0)
        return Outcome(
            status, *(file.read().decode(errors="surrogateescape") for file in (out, err))
        )


class Baseline:
    """What runs without ktjit agree on. Lines that vary among them are left out."""

    def __init__(
        self,
        outcomes: list[Outcome],
        ignored: list[re.Pattern[str]],
        streams: tuple[str, ...] = STREAMS,
    ) -> None:
        self.usual = outcomes[0]
        self._ignored = ignored
        self._varying: dict[str, set[int]] = {}
        # What varies too much to compare.
        self.erratic = ["exit status"] if len({one.status for one in outcomes}) > 1 else []
        for stream in streams:
            texts = [self._lines(one, stream) for one in outcomes]
            if len(set(map(len, texts))) > 1:
                self.erratic.append(stream)
            else:
                rows = enumerate(zip(*texts, strict=True))
                self._varying[stream] = {number for number, row in rows if len(set(row)) > 1}

    @property
    def varying_lines(self) -> int:
        return sum(map(len, self._varying.values()))

    def _lines(self, outcome: Outcome, stream: str) -> list[str]:
        lines: list[str] = getattr(outcome, stream).splitlines(keepends=True)
        for pattern in self._ignored:
            lines = [pattern.sub("", line) for line in lines]
        return lines

    def difference(self, outcome: Outcome) -> str | None:
        """Return the first way in which a run with ktjit differs."""
        if outcome.status != self.usual.status and "exit status" not in self.erratic:
            return f"without ktjit it {self.usual.ending()}; with ktjit it {outcome.ending()}"
        for stream, varying in self._varying.items():
            pairs = zip_longest(self._lines(self.usual, stream), self._lines(outcome, stream))
            for number, (usual, found) in enumerate(pairs):
                if usual != found and (number not in varying or found is None):
                    start = max(0, _common_length(usual or "", found or "") - _LONGEST_LINE // 2)
                    return (
                        f"line {number + 1} of {stream} differs\n"
                        f"  without ktjit: {_excerpt(usual, start)}\n"
                        f"  with ktjit:    {_excerpt(found, start)}"
                    )
        return None


def _common_length(one: str, other: str) -> int:
    return next((i for i, (a, b) in enumerate(zip_longest(one, other)) if a != b), len(one))


def _excerpt(line: str | None, start: int) -> str:
    if line is None:
        return "(no such line)"
    return ("..." if start else "") + repr(line.removesuffix("\n")[start : start + _LONGEST_LINE])
