"""Time a script with ktjit off and on, and check that its output stays the same.

The script runs several times, and so do its side effects. Options for ktjit go before it:

  ktjit compare app.py data.csv
  ktjit compare --runs 10 --json -m package.tool

The exit status is 1 if the outputs differ, and 0 if not.
"""

import argparse
import json
import os
import shlex
import statistics
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ktjit._cli import Failure, behaviour, parser_for
from ktjit._report import wording
from ktjit._tree import printable

MEGABYTE = 1 << 20


@dataclass(frozen=True)
class Run:
    outcome: behaviour.Outcome
    seconds: float
    peak_bytes: int


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = parser_for("compare", "[OPTION ...] (SCRIPT | -m MODULE) [ARGUMENT ...]", __doc__)
    parser.add_argument("-m", action="store_true", help="run a module, as `python -m` does")
    parser.add_argument(
        "--runs", metavar="N", type=int, default=5, help="timed runs each way, from 2 (default: 5)"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    behaviour.add_options(parser)
    parser.add_argument("program", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.program[:1] == ["--"]:
        del options.program[0]
    if not options.program:
        parser.error("name a script, or -m and a module")
    if options.runs < 2:
        parser.error("--runs must be at least 2, or the noise cannot be told")
    if not options.m and not os.path.exists(options.program[0]):
        hint = "; give what would come after `python`" * options.program[0].startswith("python")
        raise Failure(f"there is no script {options.program[0]!r}{hint}")
    return options


def say(text: str, end: str = "\n") -> None:
    print(text, end=end, file=sys.stderr, flush=True)


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    program = ["-m", *options.program] if options.m else options.program
    say(
        f"This runs `python {shlex.join(program)}` {2 * options.runs + 1} times, side effects "
        f"included: once to warm up, then {options.runs} times each with ktjit off and on."
    )
    for word in {"--json", "--runs"}.intersection(program):
        say(f"Note: {word} comes after the script's name, so it goes to the script.")
    behaviour.check_settings()
    with tempfile.TemporaryDirectory(prefix="ktjit-") as folder:
        runs, report = measure(program, options, Path(folder))
    result = summarize(program, runs, report, options)
    print(json.dumps(result, indent=1) if options.json else describe(result))
    return int(result["outputs_match"] is False)


def measure(
    program: list[str], options: argparse.Namespace, folder: Path
) -> tuple[dict[str, list[Run]], dict[str, Any] | None]:
    figures, report = folder / "figures", folder / "report.json"
    stopwatch = [sys.executable, "-I", "-S", str(Path(__file__).with_name("stopwatch.py"))]

    def run(**settings: str) -> Run:
        command = [*stopwatch, str(figures), sys.executable, *program]
        outcome = behaviour.observe(command, settings, options.input)
        if outcome.status:
            raise Failure(f"the process that times the script {outcome.ending()}")
        status, seconds, peak = figures.read_text().split()
        return Run(replace(outcome, status=int(status)), float(seconds), int(peak))

    modes = {"off": "0", "on": behaviour.mode_when_on()}
    # Reporting takes time, so it is done in the run that only fills the caches.
    say("  warming up")
    first = run(KTJIT=modes["on"], KTJIT_REPORT=str(report)).outcome
    if first.status:
        say(f"  Note: the script {first.ending()}.")
    runs: dict[str, list[Run]] = {"off": [], "on": []}
    for number in range(1, options.runs + 1):
        say(f"  {number} of {options.runs}:", end="")
        for name, mode in modes.items():
            runs[name].append(run(KTJIT=mode))
            say(f"  {name} {runs[name][-1].seconds:.3f} s", end="")
        say("")
    say("")
    return runs, json.loads(report.read_text()) if report.exists() else None


def summarize(
    program: list[str],
    runs: dict[str, list[Run]],
    report: dict[str, Any] | None,
    options: argparse.Namespace,
) -> dict[str, Any]:
    sides: dict[str, dict[str, Any]] = {
        name: {
            "seconds": statistics.median(run.seconds for run in side),
            "all_seconds": [run.seconds for run in side],
            "peak_bytes": statistics.median_low(run.peak_bytes for run in side),
        }
        for name, side in runs.items()
    }
    ratios = [off.seconds / on.seconds for off, on in zip(runs["off"], runs["on"], strict=True)]
    baseline = behaviour.Baseline([run.outcome for run in runs["off"]], options.ignore)
    difference = next(filter(None, (baseline.difference(run.outcome) for run in runs["on"])), None)
    usual = baseline.usual
    failure = [f"Without ktjit it {usual.ending()}.", *usual.stderr.splitlines()[-1:]]
    return {
        "command": [sys.executable, *program],
        **sides,
        "speedup": statistics.median(ratios),
        "speedup_range": [min(ratios), max(ratios)],
        "compile_seconds": report and report["stats"]["compile_seconds"],
        "split_seconds": report and report["seconds"],
        "reasons": [one["text"] for one in report["reasons"] if one["advice"]] if report else [],
        "outputs_match": False if difference else None if baseline.erratic else True,
        "difference": difference,
        "varying_lines": baseline.varying_lines,
        "not_compared": baseline.erratic,
        "failure": " ".join(failure) if usual.status else None,
    }


def describe(result: dict[str, Any]) -> str:
    off, on = result["off"], result["on"]
    low, high = result["speedup_range"]
    verdict = "faster" if low > 1 else "slower" if high < 1 else "no clear change"
    rows = {
        "Speed-up": f"{result['speedup']:.2f}x: {verdict} (from {low:.2f}x to {high:.2f}x)",
        "Time": f"{off['seconds']:.3f} s off, {on['seconds']:.3f} s on",
        "Memory": f"{off['peak_bytes'] / MEGABYTE:.1f} MB off, "
        f"{on['peak_bytes'] / MEGABYTE:.1f} MB on, at the peak",
        "Compiling": "unknown, as the script left no report",
    }
    if result["split_seconds"]:
        rows["Compiling"] = f"{result['compile_seconds'] * 1000:.0f} ms"
        if any(result["split_seconds"].values()):
            rows["With ktjit"] = wording.split(result["split_seconds"])
    rows["Output"] = describe_output(result)
    lines = [f"{label:12}{text}" for label, text in rows.items()]
    notes = [*filter(None, [result["failure"]]), *result["reasons"]]
    return "\n".join(lines + [f"* {printable(note)}" for note in notes])


def describe_output(result: dict[str, Any]) -> str:
    if result["difference"]:
        words = shlex.join(result["command"])
        return (
            f"DIFFERS: {result['difference']}\n"
            "If that is a timing, leave it out with --ignore. If not, find the cause with:\n"
            f"  ktjit bisect -- {words}"
        )
    if result["not_compared"]:
        return f"unknown: even without ktjit, {wording.listed(result['not_compared'])} varied"
    if varying := result["varying_lines"]:
        return (
            f"the same, apart from {wording.count(varying, 'line')} that varied without ktjit too"
        )
    return "the same"
