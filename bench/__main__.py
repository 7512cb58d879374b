"""`python -m bench`: the commands."""

import argparse
import importlib
import math
import sys
from dataclasses import replace

from bench import chart, compile_time, engines, options, packages, results, suites
from bench.errors import SetupError
from bench.generated import SHAPES
from bench.measure import FULL, QUICK, Effort, measure
from bench.progress import Progress
from bench.table import Table


def _effort(args: argparse.Namespace) -> Effort:
    effort = replace(QUICK if args.quick else FULL, timeout=args.timeout)
    if rounds := getattr(args, "rounds", None):
        return replace(
            effort, process_rounds=rounds, warm_rounds=rounds, max_sampling_seconds=math.inf
        )
    return effort


def _prepare(chosen: list[suites.Suite]) -> list[suites.Row]:
    rows = [row for suite in chosen for row in suite.rows]
    if any(isinstance(row, suites.Function) for row in rows):
        packages.ensure_installed()
    return rows


def _print(*lines: str) -> None:
    for line in lines:
        print(line, flush=True)


def _run(args: argparse.Namespace) -> int:
    chosen = suites.select(args.names or suites.DEFAULT_SUITES, args.holdout)
    found = engines.find_all(args.engines, vars(args))
    progress = Progress(len(_prepare(chosen)))
    measured = results.Results({engine.name: engine.version for engine in found}, args.quick)
    table = Table(measured)
    _print(table.preamble())
    for suite in chosen:
        outcome = results.SuiteResult(suite.name, suite.method)
        measured.suites.append(outcome)
        _print(table.heading(outcome))
        for row in suite.rows:
            progress.start(row.name)
            outcome.rows.append(measure(row, found, _effort(args), progress))
            progress.clear()
            _print(table.row(outcome.rows[-1]))
            if args.json:  # After each row, so that an interrupted run keeps what it has.
                measured.save(args.json)
        _print(*table.summary(outcome))
    _print(*table.failures())
    if args.svg:
        args.svg.write_text(chart.draw(measured))
    return measured.exit_status()


def _compile_time(args: argparse.Namespace) -> int:
    names = args.names or ["kernels", "scripts", "generated"]
    shapes = [shape for shape in SHAPES if shape in names or "generated" in names]
    chosen = suites.select([n for n in names if n not in ("generated", *SHAPES)], args.holdout)
    _, ktjit = engines.find_all([engines.KTJIT], {})
    costs = compile_time.run(ktjit, _prepare(chosen), shapes, _effort(args))
    if args.json:
        costs.save(args.json)
    return int(costs.failed())


def _chart(args: argparse.Namespace) -> int:
    args.svg.write_text(chart.draw(results.load(args.json)))
    return 0


def _list(args: argparse.Namespace) -> int:
    for suite in suites.all_suites(args.holdout):
        _print(f"{suite.name} ({suite.method})", *(f"  {row.name}" for row in suite.rows))
    return 0


def main() -> int:
    args = options.parse(sys.argv[1:])
    commands = {"run": _run, "compile-time": _compile_time, "chart": _chart, "list": _list}
    try:
        if args.command in options.REPORTS:
            return int(importlib.import_module(f"bench.{args.command}").run(args, _effort(args)))
        return commands[args.command](args)
    except (SetupError, OSError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nbench: interrupted", file=sys.stderr)
        return 130


if __name__ == "__main__":
    sys.exit(main())
