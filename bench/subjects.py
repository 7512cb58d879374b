"""One row on one engine, seen from the harness: something that gives samples and a result."""

import contextlib
import json
import select
import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from bench.engines import Engine
from bench.errors import RunError, describe_exit
from bench.paths import CHECKOUT
from bench.suites import Program


class SteadyOutput:
    """The result of a subject whose samples must all give the same output."""

    _output: bytes | None = None

    def keep(self, output: bytes) -> None:
        if self._output not in (None, output):
            raise RunError("the output changes from run to run")
        self._output = output

    def result(self) -> str:
        return (self._output or b"").decode(errors="backslashreplace")


class WholeProcess(SteadyOutput):
    """Each sample is a new process."""

    def __init__(self, engine: Engine, row: Program, timeout: float) -> None:
        self._engine = engine
        self._row = row
        self._timeout = timeout

    def sample(self) -> float:
        start = time.perf_counter()
        output = self._engine.run([str(self._row.path)], self._timeout)
        seconds = time.perf_counter() - start
        self.keep(output)
        return seconds


class WarmWorker:
    """All samples come from one process, which sleeps while it is another engine's turn."""

    def __init__(self, engine: Engine, arguments: Sequence[str], timeout: float) -> None:
        self._timeout = timeout
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115 (closed by close())
        self._process = subprocess.Popen(
            [engine.python, *arguments],
            env=engine.environment,
            cwd=CHECKOUT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
        )

    def ask(self, command: str, *arguments: float) -> Any:
        process = self._process
        assert process.stdin and process.stdout
        with contextlib.suppress(BrokenPipeError):
            process.stdin.write(json.dumps([command, *arguments]).encode() + b"\n")
            process.stdin.flush()
        if not select.select([process.stdout], [], [], self._timeout)[0]:
            process.kill()
            raise RunError(f"no result after {self._timeout:g} s")
        reply = process.stdout.readline()
        if not reply.endswith(b"\n"):
            status = process.wait()
            self._stderr.seek(0)
            raise RunError(describe_exit(status, self._stderr.read().decode(errors="replace")))
        return json.loads(reply)

    def sample(self) -> float:
        return float(self.ask("sample"))

    def result(self) -> str:
        return str(self.ask("result"))

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()
        self._stderr.close()
