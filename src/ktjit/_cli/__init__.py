"""The `ktjit` command."""

import argparse
import signal
import sys
from importlib import import_module

from ktjit._settings import warn

COMMANDS = {
    "run": "run a script or a module with ktjit on",
    "doctor": "check that ktjit works here, and say what to do if not",
    "compare": "time a script with ktjit off and on, and check its output",
    "bisect": "find the function that makes a command behave differently with ktjit",
}
SETTINGS = """\
settings, for any way of starting Python:
  KTJIT=1                   turn ktjit on; 0 keeps it off
  KTJIT_REPORT=FILE         write where the time went: .html, .json, text, or - for stderr
  KTJIT_EXCLUDE=mod:func    leave these functions to the interpreter
  KTJIT_PERF=1              name compiled code for Linux perf

`ktjit COMMAND --help` says more."""


class Failure(Exception):
    """A command cannot do its job. The message says why."""


def parser_for(command: str, usage: str, description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(
        prog=f"ktjit {command}",
        usage=f"%(prog)s {usage}",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )


def main() -> int:
    commands = "\n".join(f"  {name:10}{summary}" for name, summary in COMMANDS.items())
    parser = argparse.ArgumentParser(
        prog="ktjit",
        usage="%(prog)s COMMAND [ARGUMENT ...]",
        description="A just-in-time compiler that makes unchanged Python programs faster.",
        epilog=f"commands:\n{commands}\n\n{SETTINGS}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="store_true", help="show the version and exit")
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    # The rest is the command's, and may hold a program's own options.
    options = parser.parse_args(sys.argv[1:2])
    if options.version:
        print(import_module("ktjit._cli.doctor").versions())
        return 0
    if options.command is None:
        parser.print_help()
        return 2
    if options.command not in COMMANDS:
        parser.error(f"{options.command!r} is none of the commands {', '.join(COMMANDS)}")
    try:
        status: int = import_module(f"ktjit._cli.{options.command}").main(sys.argv[2:])
    except (Failure, OSError) as error:
        warn(str(error))
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return status
