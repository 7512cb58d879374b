"""Run a script or a module with ktjit on, as `KTJIT=1 python ...` does.

The arguments are those of `python`:

  ktjit run app.py --verbose
  ktjit run -m pytest tests
  KTJIT_REPORT=report.html ktjit run app.py
"""

import os
import sys

from ktjit import _settings
from ktjit._cli import parser_for


def main(arguments: list[str]) -> int:
    parser = parser_for("run", "(SCRIPT | -m MODULE) [ARGUMENT ...]", __doc__)
    if not arguments:
        parser.error("name a script, or -m and a module")
    if arguments[0] in ("-h", "--help"):
        parser.parse_args(arguments[:1])
    mode = os.environ.get("KTJIT", "").strip() or "1"
    if _settings.MODES.get(mode.lower()) == "off":
        _settings.warn(f"running interpreted, because KTJIT={mode} is set")
    # Python itself takes this process over, so nothing can differ from a plain start.
    command = [sys.executable, *interpreter_options(), *arguments]
    os.execve(sys.executable, command, os.environ | {"KTJIT": mode})


def interpreter_options() -> list[str]:
    """Return the `-X dev` of `python -X dev -m ktjit`."""
    options = sys.orig_argv[1 : -len(sys.argv)]
    if sys.orig_argv[-len(sys.argv)] == "ktjit" and options:
        # The `m` may end a cluster, as in `-um`.
        cluster = options.pop().removesuffix("m")
        options += [cluster] if cluster != "-" else []
    return options
