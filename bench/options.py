"""The command line's grammar."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from bench.engines import NAMES

REPORTS = ("tools", "server", "startup", "pyperformance", "numeric")
COMMANDS = ("run", "compile-time", "chart", "list", *REPORTS)


def _output(text: str) -> Path:
    """Refuses now what would otherwise fail after the whole run."""
    path = Path(text)
    if path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a file in an existing folder")
    return path


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def _names(text: str) -> list[str]:
    return text.split(",")


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    scripts = argparse.ArgumentParser(add_help=False)
    scripts.add_argument("--holdout", action="store_true", help="use the holdout set of scripts")

    timing = argparse.ArgumentParser(add_help=False)
    add = timing.add_argument
    add("--quick", action="store_true", help="short warm-up and few rounds, for tuning")
    add("--json", type=_output, metavar="FILE", help="write every figure to this file")
    add("--timeout", type=_positive, default=120, metavar="SECONDS", help="for one step (120)")

    measuring = argparse.ArgumentParser(add_help=False, parents=[scripts, timing])
    add = measuring.add_argument
    add("names", nargs="*", metavar="NAME", help="a suite, a row, or a pattern such as 'scimark*'")

    rows = argparse.ArgumentParser(add_help=False, parents=[timing])
    add = rows.add_argument
    add("names", nargs="*", metavar="NAME", help="a row, or a shell pattern for rows")
    add("--rounds", type=_positive, metavar="N", help="samples for each row and engine")

    parser = argparse.ArgumentParser(prog="python -m bench")
    commands = parser.add_subparsers(dest="command", required=True)
    run = commands.add_parser(
        "run",
        parents=[measuring],
        prog="python -m bench",
        description="Compare ktjit and its peers with plain CPython. "
        "Suites: kernels, scripts and apps (the default), and micro.",
        epilog=f"Other commands, each with its own --help: {', '.join(COMMANDS[1:])}.",
    )
    add = run.add_argument
    add("--svg", type=_output, metavar="FILE", help="draw the chart into this file")
    add("--rounds", type=_positive, metavar="N", help="samples for each row and engine")
    add(
        "--engines",
        type=_names,
        metavar="A,B",
        help=f"only these, of {', '.join(NAMES)} (default: all that are installed)",
    )
    add("--cinderx", metavar="PYTHON", help="a Python that has CinderX installed")
    add("--python315", metavar="PYTHON", help="a CPython 3.15 that was built with its JIT")
    add("--pypy", metavar="PYTHON", help="PyPy")

    commands.add_parser(
        "compile-time",
        parents=[measuring],
        description="Measure ktjit's compile time for each bytecode instruction. "
        "The default names are kernels, scripts and generated.",
    )
    commands.add_parser(
        "tools",
        parents=[rows],
        description="Time whole runs of mypy, black, pylint, sphinx and pytest, as pure Python.",
    )
    server = commands.add_parser(
        "server",
        parents=[timing],
        description="Load a Flask and SQLAlchemy application under gunicorn, on loopback.",
    )
    add = server.add_argument
    add("--seconds", type=_positive, metavar="N", help="for each engine (30, or 10 with --quick)")
    add("--engines", type=_names, metavar="A,B", help="only these, of cpython and ktjit")
    commands.add_parser(
        "startup", parents=[timing], description="Measure what ktjit adds to the start of Python."
    )
    commands.add_parser(
        "pyperformance", parents=[rows], description="Time all of pyperformance's benchmarks, warm."
    )
    commands.add_parser(
        "numeric",
        parents=[rows],
        description="Time hashes, loops over buffers and a ctypes call, beside C and Numba.",
    )
    chart = commands.add_parser("chart", description="Draw the chart of an earlier run.")
    chart.add_argument("json", type=Path, metavar="RESULTS.json")
    chart.add_argument("svg", type=_output, metavar="CHART.svg")
    commands.add_parser("list", parents=[scripts], description="List the suites and their rows.")

    if arguments and arguments[0] in COMMANDS:
        return parser.parse_args(arguments)
    return parser.parse_args(["run", *arguments])
