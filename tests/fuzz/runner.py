"""The client of a worker process."""

import marshal
import os
import signal
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple

from .observe import Observation

ROOT = Path(__file__).parents[2]


class WorkerError(Exception):
    """The worker ended outside any program."""


class Outcome(NamedTuple):
    seen: Observation | None  # None if the process died.
    death: str
    stderr: str


def compile_program(source: str) -> bytes:
    with warnings.catch_warnings(action="ignore"):
        return marshal.dumps(compile(source, "<program>", "exec", dont_inherit=True))


def environment(compiled: bool, debug: str) -> dict[str, str]:
    env = os.environ | {"PYTHONHASHSEED": "0", "PYTHON_JIT": "0", "PYTHONWARNINGS": "ignore"}
    env.pop("KTJIT_REPORT", None)
    return env | ({"KTJIT": "eager", "KTJIT_DEBUG": debug} if compiled else {"KTJIT": "0"})


def describe_death(status: int) -> str:
    if -status in (signal.SIGPROF, signal.SIGALRM):
        return "hang"
    return f"crash ({signal.Signals(-status).name if status < 0 else f'status {status}'})"


class Runner:
    """Runs programs in one mode: "plain", "unspecialized" or "compiled"."""

    def __init__(self, mode: str, debug: str = ""):
        self.stderr = tempfile.TemporaryFile()  # noqa: SIM115 (lives until `close`)
        self.stderr_read = 0
        self.process = subprocess.Popen(
            [sys.executable, "-m", "tests.fuzz.worker", mode],
            cwd=ROOT,
            env=environment(mode == "compiled", debug),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.stderr,
        )

    def close(self) -> None:
        self.process.communicate()
        self.stderr.close()

    def run(self, blobs: list[bytes], seconds: float, check_balance: bool) -> list[Outcome]:
        """Run each program for at most `seconds` of CPU time."""
        outcomes = []
        try:
            while len(outcomes) < len(blobs):
                marshal.dump((blobs[len(outcomes) :], seconds, check_balance), self.process.stdin)
                self.process.stdin.flush()
                outcomes += self._replies()
        except (EOFError, BrokenPipeError):
            status = self.process.wait()
            text = self._stderr_up_to(os.fstat(self.stderr.fileno()).st_size)
            raise WorkerError(f"a worker ended with status {status}:\n{text}") from None
        return outcomes[: len(blobs)]

    def _replies(self):
        while True:
            value, stderr_size = marshal.load(self.process.stdout)
            stderr = self._stderr_up_to(stderr_size)
            if isinstance(value, int):
                if value:
                    yield Outcome(None, describe_death(value), stderr)
                return
            yield Outcome(Observation(*value), "", stderr)

    def _stderr_up_to(self, size: int) -> str:
        data = os.pread(self.stderr.fileno(), size - self.stderr_read, self.stderr_read)
        self.stderr_read = size
        return data.decode(errors="replace")
