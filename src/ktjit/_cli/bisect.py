"""Find the function that makes a command behave differently with ktjit, and a way round it.

The command can be anything that starts this Python. It runs many times, and so do its side
effects. A difference is another exit status, other output, a crash or a hang.

  ktjit bisect -- python app.py data.csv
  KTJIT=eager ktjit bisect --status-only -- python -m pytest tests/test_orders.py

The exit status is 0 if the function is found, 1 if nothing differs, and 2 if the search fails.
"""

import argparse
import os
import re
import shlex
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from ktjit import _settings
from ktjit._cli import Failure, behaviour, doctor, parser_for

BASELINE_RUNS = 3
EVERYTHING = "*"


def parse(arguments: list[str]) -> argparse.Namespace:
    parser = parser_for("bisect", "[OPTION ...] -- COMMAND [ARGUMENT ...]", __doc__)
    parser.add_argument("--status-only", action="store_true", help="do not compare the output")
    parser.add_argument(
        "--timeout",
        metavar="SECONDS",
        type=float,
        help="when a run with ktjit counts as hung (default: 10 s plus 5 times the usual)",
    )
    behaviour.add_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    options = parser.parse_args(arguments)
    if options.command[:1] == ["--"]:
        del options.command[0]
    if not options.command:
        parser.error("give the command to run, such as: -- python app.py")
    if options.command[0].endswith(".py") and not shutil.which(options.command[0]):
        parser.error(f"give the whole command, such as: -- python {options.command[0]}")
    if options.timeout is not None and not options.timeout > 0:
        parser.error("--timeout must be more than 0")
    return options


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


class Experiments:
    """Runs the command, and collects the names of all that any run has compiled."""

    def __init__(self, options: argparse.Namespace, trail: Path) -> None:
        self.options = options
        self.trail = trail
        self.runs = BASELINE_RUNS
        self.mode = behaviour.mode_when_on()
        say(f"  {BASELINE_RUNS} runs without ktjit")
        start = time.monotonic()
        outcomes = [
            behaviour.observe(options.command, {"KTJIT": "0"}, options.input)
            for _ in range(BASELINE_RUNS)
        ]
        self.timeout = options.timeout or 10 + 5 * (time.monotonic() - start) / BASELINE_RUNS
        streams = () if options.status_only else behaviour.STREAMS
        self.baseline = behaviour.Baseline(outcomes, options.ignore, streams)
        trail.touch()

    def difference(self, excluded: list[str], without: str = "") -> str | None:
        settings = {
            "KTJIT": self.mode,
            "KTJIT_TRAIL": str(self.trail),
            "KTJIT_EXCLUDE": added_to("KTJIT_EXCLUDE", excluded),
            "KTJIT_DEBUG": added_to("KTJIT_DEBUG", [f"without={without}"] if without else []),
        }
        outcome = behaviour.observe(
            self.options.command, settings, self.options.input, self.timeout
        )
        found = self.baseline.difference(outcome)
        self.runs += 1
        left_out = without or (f"{len(excluded)} names" if excluded[2:] else ", ".join(excluded))
        what = f"without {left_out}" if left_out else "with ktjit"
        say(f"  run {self.runs}, {what}: {'differs' if found else 'same'}")
        return found

    def cures(self, excluded: list[str]) -> bool:
        return not self.difference(excluded)

    def functions(self) -> list[str]:
        """Return a pattern for each function, in the order in which they were first compiled."""
        lines = self.trail.read_text(encoding="utf-8", errors="replace").splitlines()
        # Separators and wildcards cannot be quoted. Code that runs in several modules names none.
        names = [re.sub(r"[\s,*\[\\]", "?", line) for line in lines]
        return list(dict.fromkeys("*" + name if name.startswith(":") else name for name in names))


def added_to(variable: str, more: list[str]) -> str:
    return ",".join(_settings.items(variable) + more)


def fewest(suspects: Callable[[], list[str]], cures: Callable[[list[str]], bool]) -> list[str]:
    """Return suspects that are a cure together, and of which none can be spared."""
    # Leaving a function out can make its callees hot, which adds suspects.
    candidates: list[str] = []
    while not (candidates and cures(candidates)):
        if candidates == suspects():
            raise Failure("the difference comes and goes, so its cause cannot be narrowed down")
        candidates = suspects()
    needed: list[str] = []
    while candidates:
        # With all the candidates it is a cure. The last of the shortest curing start is needed.
        low, high = 1, len(candidates)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if cures(needed + candidates[:middle]) else (middle + 1, high)
        needed.append(candidates[low - 1])
        candidates = candidates[: low - 1]
        if candidates and cures(needed):
            break
    return needed


def find_functions(experiments: Experiments) -> list[str]:
    def module_of(function: str) -> str:
        return function.partition(":")[0] + ":*"

    # Modules come first, since a variable could not hold every function of a large program.
    modules = fewest(
        lambda: list(dict.fromkeys(map(module_of, experiments.functions()))), experiments.cures
    )
    return fewest(
        lambda: [name for name in experiments.functions() if module_of(name) in modules],
        experiments.cures,
    )


def main(arguments: list[str]) -> int:
    options = parse(arguments)
    say(f"This runs `{shlex.join(options.command)}` many times, side effects included.")
    behaviour.check_settings()
    with tempfile.TemporaryDirectory(prefix="ktjit-") as folder:
        experiments = Experiments(options, Path(folder, "trail"))
        difference = experiments.difference([])
        if not difference:
            print(all_is_well(experiments))
            return 1
        if not experiments.difference([]):
            raise Failure(
                f"only one of two runs with ktjit differs, so it cannot search: {difference}"
            )
        if still := experiments.difference([EVERYTHING]):
            raise Failure(f"it differs even with nothing compiled; try `ktjit doctor`: {still}")
        functions = find_functions(experiments)
        if not experiments.cures(functions):
            raise Failure("the difference comes and goes, so its cause cannot be narrowed down")
        passes = [name for name in _settings.PASSES if not experiments.difference([], name)]
    print(conclusion(experiments, difference, functions, passes))
    return 0


def all_is_well(experiments: Experiments) -> str:
    if erratic := experiments.baseline.erratic:
        raise Failure(f"even without ktjit, these vary too much to compare: {', '.join(erratic)}")
    lines = ["It behaves the same with ktjit as without it."]
    if (usual := experiments.baseline.usual).status:
        lines += [f"Either way it {usual.ending()}.", *usual.stderr.splitlines()[-1:]]
    elif not experiments.functions():
        lines.append("Nothing was compiled. Does the command start the Python that has ktjit?")
    if experiments.mode != "eager":
        lines.append("`KTJIT=eager ktjit bisect ...` compiles more, and sooner.")
    return "\n".join(lines)


def conclusion(
    experiments: Experiments, difference: str, functions: list[str], passes: list[str]
) -> str:
    settings = {
        name: os.environ[name] for name in ("KTJIT_EXCLUDE", "KTJIT_DEBUG") if os.environ.get(name)
    }
    settings |= {"KTJIT": experiments.mode, "PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")}
    words = [f"{name}={shlex.quote(value)}" for name, value in settings.items()]
    words.append(shlex.join(experiments.options.command))
    if experiments.options.input != os.devnull:
        words.append(f"< {shlex.quote(experiments.options.input)}")
    workaround = f"KTJIT_EXCLUDE={shlex.quote(added_to('KTJIT_EXCLUDE', functions))}"
    return f"""
The difference comes from compiling {" and ".join(functions)}. To get round it, set:

  {workaround}

If what differs is a timing, run this again with --ignore or --status-only.
If not, it is a fault in ktjit. Please report it with this text and the function's source:

Versions:    {doctor.versions()}
Command:     {" ".join(words)}
Difference:  {difference}
Function:    {", ".join(functions)}
Pass:        {" or ".join(passes) or "none of those that can be turned off"}
Workaround:  {workaround}"""
