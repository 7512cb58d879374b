"""Compares a unit's run with ktjit against its baseline."""

import hashlib
import json
import sys
from dataclasses import asdict, dataclass, field

from .execution import DEATHS, DRIVERS, Run, Unit, execute
from .waivers import Waiver, find_waiver

MISSING = "not run"


@dataclass(frozen=True)
class Settings:
    debug: str
    timeout: float
    every: int
    waivers: list[Waiver]


@dataclass
class Verdict:
    unit: Unit
    plain: Run
    compiled: Run
    differing: list[str] = field(default_factory=list)
    unsteady: list[str] = field(default_factory=list)  # Differed once, and not in a second run.
    waived: dict[str, Waiver] = field(default_factory=dict)


def baseline(unit: Unit, settings: Settings, refresh: bool = False) -> Run:
    """The run without ktjit, kept for as long as the interpreter, unit and drivers are the same."""
    drivers = [path.read_text() for path in sorted(DRIVERS.glob("*.py"))]
    key = repr((sys.version, sys.prefix, unit.arguments, unit.path, settings.every, drivers))
    path = unit.home / "baselines" / f"{unit.name}.{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    if path.exists() and not refresh:
        return Run(**json.loads(path.read_text()))
    run = execute(unit, None, settings.timeout, settings.every)
    if "timed out" not in run.outcomes.values():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(run)))
    return run


def outcome(run: Run, case: str) -> str:
    return run.outcomes.get(case, MISSING)


def differing_cases(plain: Run, other: Run) -> list[str]:
    cases = [c for c in plain.outcomes | other.outcomes if outcome(plain, c) != outcome(other, c)]
    # A process that dies accounts for the cases that it did not reach.
    for run in plain, other:
        if any(outcome(run, case) in DEATHS for case in cases):
            cases = [case for case in cases if case in run.outcomes]
    # A suite that is newer than the interpreter may test for memory errors that it still has.
    return [case for case in cases if outcome(plain, case) != "crashed"]


def compare(unit: Unit, settings: Settings) -> Verdict:
    plain = baseline(unit, settings)
    compiled = execute(unit, settings.debug, settings.timeout, settings.every)
    verdict = Verdict(unit, plain, compiled)
    suspects = []
    for case in differing_cases(plain, compiled):
        died = outcome(compiled, case) in DEATHS
        if not died and (waiver := find_waiver(settings.waivers, case)):
            verdict.waived[case] = waiver
        elif died:
            verdict.differing.append(case)
        else:
            suspects.append(case)
    if suspects and not verdict.differing:
        # Some tests depend on timing. A death is never put down to that.
        plain = baseline(unit, settings, refresh=True)
        second = execute(unit, settings.debug, settings.timeout, settings.every)
        again = differing_cases(plain, second)
        if deaths := [case for case in again if outcome(second, case) in DEATHS]:
            return Verdict(unit, plain, second, deaths, waived=verdict.waived)
        verdict.unsteady = [case for case in suspects if case not in again]
        suspects = [case for case in suspects if case in again]
    verdict.differing += suspects
    return verdict
