"""Prints verdicts, and decides whether a run of a suite passes."""

import textwrap
from collections import Counter

from .comparison import Verdict, outcome
from .execution import Run
from .waivers import MAX_CONTRACT_CASES

DETAILED_CASES = 5
DETAIL_LINES = 14


def tally(run: Run) -> str:
    return ", ".join(f"{n} {name}" for name, n in Counter(run.outcomes.values()).most_common())


def print_verdict(verdict: Verdict) -> None:
    plain, compiled = verdict.plain, verdict.compiled
    print(
        f"{'DIFFERS' if verdict.differing else 'same':7} {verdict.unit.name}: {tally(compiled)}; "
        f"{compiled.compiled} compiled; {compiled.seconds:.1f} s, plain {plain.seconds:.1f} s"
    )
    for number, case in enumerate(verdict.differing):
        print(f"    {case}: {outcome(plain, case)} -> {outcome(compiled, case)}")
        if number < DETAILED_CASES and case in compiled.details:
            lines = compiled.details[case].splitlines()[-DETAIL_LINES:]
            print(textwrap.indent("\n".join(lines), " " * 8))
    for case in verdict.unsteady:
        print(f"    {case}: {outcome(plain, case)} -> {outcome(compiled, case)}, but only once")
    if verdict.differing:
        print(f"    Output: {verdict.unit.log('compiled')}")
    print(end="", flush=True)


def print_summary(verdicts: list[Verdict]) -> bool:
    """Return whether the run passes."""
    outcomes = Counter(name for v in verdicts for name in v.compiled.outcomes.values())
    waived = Counter(waiver.section for v in verdicts for waiver in v.waived.values())
    compiled = sum(v.compiled.compiled for v in verdicts)
    print(
        f"\n{outcomes.total()} cases, {outcomes['passed']} passed, "
        f"{sum(len(v.differing) for v in verdicts)} differ, "
        f"{sum(len(v.unsteady) for v in verdicts)} differed only once; waived: "
        f"{waived['contract']} by the contract, {waived['specializer']} of the specializer; "
        f"{compiled} versions compiled"
    )
    if broken := [v.unit.name for v in verdicts if _is_broken(v.plain)]:
        print(f"Even without ktjit, no case passes in: {' '.join(broken)}")
    problems = []
    if names := [v.unit.name for v in verdicts if v.differing]:
        problems.append(f"Differences in: {' '.join(names)}")
    if waived["contract"] > MAX_CONTRACT_CASES:
        problems.append(f"More than {MAX_CONTRACT_CASES} cases are waived by the contract.")
    if not compiled or len(broken) == len(verdicts):
        problems.append("No compiled code was tested, so this run proves nothing.")
    for problem in problems:
        print(problem)
    return not problems


def _is_broken(run: Run) -> bool:
    cases = {name for case, name in run.outcomes.items() if not case.endswith("(process)")}
    return "passed" not in cases and not set(run.outcomes.values()) <= {"passed", "skipped"}
