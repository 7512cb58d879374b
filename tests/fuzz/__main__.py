"""Compare generated programs with and without ktjit, and shrink those that differ."""

import argparse
import os
import sys
import textwrap
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from . import campaign, standalone
from .judge import Difference, Judge, Settings
from .program import OPTIONAL, generate
from .runner import ROOT, WorkerError
from .shrink import shrink

PROGRESS_SECONDS = 15


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    add = parser.add_argument
    add("--seed", type=int, default=0)
    add("--count", type=int, default=1000, help="how many programs (%(default)s)")
    add("--first", type=int, default=0, help="the number of the first program")
    add("--jobs", type=int, default=1)
    add("--debug", default=os.environ.get("KTJIT_DEBUG", ""), help="KTJIT_DEBUG for compiled runs")
    add("--only", nargs="+", default=[], choices=OPTIONAL, metavar="FAMILY", help="%(choices)s")
    add("--no-balance", action="store_true", help="ignore reference counts and leaks")
    add("--timeout", type=float, default=10, help="CPU seconds that make a hang (%(default)s)")
    add("--max-failures", type=int, default=5, help="stop after so many (%(default)s)")
    add("--shrink-seconds", type=float, default=30, help="for each failure (%(default)s)")
    add("--output", type=Path, default=ROOT / "build" / "fuzz", help="where failures are saved")
    add("--show", action="store_true", help="print the first program as a script")
    add("--replay", type=Path, metavar="FILE", help="judge a saved failure again")
    return parser.parse_args()


def print_difference(title: str, found: Difference) -> None:
    print(f"{title}: {found.kind}\n{textwrap.indent(found.detail.rstrip(), '    ')}", flush=True)


def investigate(judge: Judge, failure: campaign.Failure, options: argparse.Namespace) -> None:
    """Shrink a failure, save it, and say how to see it again."""
    source, found = failure.source, failure.difference
    repeats = next((count for count in (1, 10) if judge.check(source, count)), 0)
    if repeats:
        kind = (judge.check(source, repeats) or found).kind

        def still_fails(candidate: str) -> bool:
            nonlocal found
            again = judge.check(candidate, repeats)
            if again and again.kind == kind:
                found = again
            return found is again

        source = shrink(source, still_fails, options.shrink_seconds)
    title = f"Seed {options.seed}, program {failure.index}"
    options.output.mkdir(parents=True, exist_ok=True)
    path = options.output / f"seed{options.seed}_{failure.index}.py"
    path.write_text(standalone.to_script(source, f"{title}: {found.kind}."), encoding="utf-8")
    print_difference(title, found)
    if not repeats:
        count = failure.index - failure.batch_start + 1
        print(f"    {path} fails only in its batch: --first {failure.batch_start} --count {count}")
    elif standalone.differs_as_script(path, options.debug, options.timeout):
        print(f"    KTJIT=eager KTJIT_DEBUG={options.debug} python {path}")
    else:
        print(f"    python -m tests.fuzz --debug={options.debug} --replay {path}")


def summary(counts: Counter, failures: int, seconds: float) -> str:
    return (
        f"{counts['programs']} programs, {failures} failed, {counts['skipped']} skipped; "
        f"{counts['compiled']} versions compiled, "
        f"{counts['with_own_versions']} programs ended with a compiled function; "
        f"{counts['programs'] / seconds:.0f} programs a second"
    )


def fuzz(settings: Settings, options: argparse.Namespace) -> int:
    indices = range(options.first, options.first + options.count)
    counts, failures = Counter(), []
    started = reported = time.monotonic()
    tallies = campaign.run(settings, options.seed, tuple(options.only), indices, options.jobs)
    with closing(tallies):
        for tally in tallies:
            counts += tally.counts
            failures += tally.failures
            if len(failures) >= options.max_failures:
                break
            if time.monotonic() - reported > PROGRESS_SECONDS:
                reported = time.monotonic()
                print(summary(counts, len(failures), reported - started), flush=True)
    seconds = time.monotonic() - started
    with Judge(settings) as judge:
        for failure in failures[: options.max_failures]:
            investigate(judge, failure, options)
    print(summary(counts, len(failures), seconds))
    if not counts["compiled"]:
        print("Nothing was compiled, so this run proves nothing.")
    return 1 if failures or not counts["compiled"] else 0


def replay(settings: Settings, path: Path) -> int:
    with Judge(settings) as judge:
        found = judge.check(standalone.to_program(path.read_text(encoding="utf-8")), repeats=10)
    if found:
        print_difference(str(path), found)
    else:
        print(f"{path}: no difference")
    return 1 if found else 0


def main() -> int | str:
    options = parse_arguments()
    os.environ["KTJIT"] = "0"  # The processes that generate and compare stay interpreted.
    settings = Settings(options.debug, options.timeout, not options.no_balance)
    if options.show:
        source = generate(options.seed, options.first, tuple(options.only))
        print(standalone.to_script(source, f"Seed {options.seed}, program {options.first}."))
        return 0
    try:
        return replay(settings, options.replay) if options.replay else fuzz(settings, options)
    except WorkerError as error:
        return str(error)


if __name__ == "__main__":
    sys.exit(main())
