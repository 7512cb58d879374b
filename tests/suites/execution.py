"""Runs one unit of a suite in a process of its own, and reads its journal."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support import ROOT, environment

BUILD = ROOT / "build" / "suites"
DRIVERS = Path(__file__).with_name("drivers")
DEATHS = ("crashed", "timed out")
MAX_CRASHES = 5


class SetupError(Exception):
    """A suite could not be fetched or installed."""


@dataclass(frozen=True)
class Unit:
    name: str
    arguments: tuple[str, ...]  # For the interpreter.
    home: Path  # Where the unit's files are. Its logs and its baseline go here too.
    path: tuple[Path, ...]  # Comes first in PYTHONPATH.
    cwd: Path | None = None  # An empty folder by default.
    env: dict[str, str] = field(default_factory=dict)

    def log(self, mode: str) -> Path:
        return self.home / "logs" / f"{self.name}.{mode}.log"


@dataclass
class Run:
    outcomes: dict[str, str] = field(default_factory=dict)
    details: dict[str, str] = field(default_factory=dict)
    compiled: int = 0
    seconds: float = 0.0


def set_up(command: list, **options) -> str:
    """Run a tool that fetches or installs, and return its output."""
    done = subprocess.run(command, env=environment("0"), capture_output=True, text=True, **options)
    if done.returncode:
        raise SetupError(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done.stdout


def execute(unit: Unit, debug: str | None, timeout: float, every: int) -> Run:
    """Run with KTJIT=eager and these debug switches, or without ktjit for None."""
    log = unit.log("plain" if debug is None else "compiled")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.write_bytes(b"")
    started = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="ktjit-", ignore_cleanup_errors=True) as scratch:
        journal = Path(scratch, "journal")
        journal.touch()
        inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
        path = [*unit.path, DRIVERS, *map(os.path.abspath, inherited)]
        settings = {"KTJIT_DEBUG": debug or None, "PYTHONPATH": os.pathsep.join(map(str, path))}
        settings |= {"SUITE_JOURNAL": journal, "SUITE_EVERY": every, "TMPDIR": scratch}
        env = environment("0" if debug is None else "eager", unit.env | settings)
        for _ in range(MAX_CRASHES):
            cwd = unit.cwd or tempfile.mkdtemp(dir=scratch)
            status = _run_process(unit.arguments, cwd, env, log, timeout)
            if not _record_ending(unit, journal, status, log):
                break
        run = _read(journal)
    run.seconds = time.monotonic() - started
    return run


def _run_process(arguments, cwd, env, log: Path, timeout: float) -> int | None:
    """Return the exit status, or None after a timeout. No descendant outlives the call."""
    with log.open("ab") as output:
        process = subprocess.Popen(
            [sys.executable, *arguments],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        process.send_signal(signal.SIGRTMAX)  # The journal's cue to print the stacks.
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(2)
        return None
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _record_ending(unit: Unit, journal: Path, status: int | None, log: Path) -> bool:
    """Blame a bad ending on the case that was running. Return whether to go on after that case."""
    last = json.loads((journal.read_text().splitlines() or ["{}"])[-1])
    in_case = last.get("outcome") == "started"
    if status is None:
        outcome = "timed out"
    elif status < 0 or in_case:
        outcome = "crashed"
    elif status == 0 or (status == 1 and last):  # pytest's status when some test fails.
        outcome = "passed"
    else:
        outcome = "failed"
    case = last["case"] if in_case else f"{unit.name} (process)"
    # A dump has the innermost frames first, and the log keeps the rest.
    lines = log.read_text(errors="replace").splitlines()
    dumps = [i for i, line in enumerate(lines) if line.startswith("Current thread 0x")]
    excerpt = lines[max(0, dumps[-1] - 4) :][:12] if dumps and outcome in DEATHS else lines[-12:]
    detail = "\n".join([f"status {status}", *excerpt])
    with journal.open("a") as file:
        print(json.dumps({"case": case, "outcome": outcome, "detail": detail}), file=file)
    return in_case and outcome == "crashed"


def _read(journal: Path) -> Run:
    run, compiled = Run(), {}
    for entry in map(json.loads, journal.read_text().splitlines()):
        case, outcome = entry["case"], entry["outcome"]
        compiled[entry.get("pid")] = entry.get("compiled", 0)
        # Of cases that share a name, one failure is enough.
        if outcome != "started" and run.outcomes.get(case, "passed") == "passed":
            run.outcomes[case] = outcome
            if outcome != "passed":
                run.details[case] = entry["detail"]
    run.compiled = sum(compiled.values())
    return run
