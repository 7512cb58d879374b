"""Run a test suite with KTJIT=eager and without ktjit, and compare each case's outcome."""

import argparse
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed

from . import projects, regression, report
from .comparison import Settings, baseline, compare
from .execution import SetupError
from .waivers import read_waivers


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m tests.suites", description=__doc__)
    add = parser.add_argument
    add("suite", choices=["regression", "projects"], help="CPython's tests, or real projects'")
    add("names", nargs="*", help="test modules or projects (all)")
    add("--core", action="store_true", help="the regression suite's language core")
    add("--random-exits", action="store_true", help="make guards fail at random")
    add("--seed", type=int, default=1, help="for --random-exits (%(default)s)")
    add("--debug", default=os.environ.get("KTJIT_DEBUG", ""), help="KTJIT_DEBUG for compiled runs")
    add("--jobs", type=int, default=2, help="(%(default)s)")
    add("--timeout", type=float, help="seconds for a module or project (600, or 120 with --core)")
    add("--every", type=int, default=1, metavar="N", help="run a fixed sample of one case in N")
    add("--baseline", action="store_true", help="only renew the runs without ktjit")
    options = parser.parse_intermixed_args()
    if options.core and options.suite != "regression":
        parser.error("--core selects from the regression suite")
    if options.every < 1 or options.jobs < 1:
        parser.error("--every and --jobs must be positive")
    return options


def main() -> int | str:
    options = parse_arguments()
    # A background job inherits an ignored SIGINT, and the tests that send one would hang.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    switches = [options.debug, f"exits={options.seed}" if options.random_exits else ""]
    timeout = options.timeout or (120 if options.core else 600)
    settings = Settings(",".join(filter(None, switches)), timeout, options.every, read_waivers())
    try:
        if options.suite == "regression":
            units = regression.units(options.names, options.core)
        else:
            units = projects.units(options.names)
    except SetupError as error:
        return str(error)

    pool = ThreadPoolExecutor(options.jobs)
    try:
        if options.baseline:
            runs = pool.map(lambda unit: baseline(unit, settings, refresh=True), units)
            for unit, run in zip(units, runs, strict=True):
                print(f"{unit.name}: {report.tally(run)}; {run.seconds:.1f} s", flush=True)
            return 0
        verdicts = []
        for future in as_completed([pool.submit(compare, unit, settings) for unit in units]):
            verdicts.append(future.result())
            report.print_verdict(verdicts[-1])
        return 0 if report.print_summary(verdicts) else 1
    finally:
        pool.shutdown(cancel_futures=True)


if __name__ == "__main__":
    sys.exit(main())
