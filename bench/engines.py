"""Finds the interpreters to compare, and checks that each one's JIT is really on."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from bench.errors import RunError, SetupError, describe_exit
from bench.paths import BENCH, CHECKOUT

BASELINE = "cpython"
KTJIT = "ktjit"


@dataclass(frozen=True)
class Engine:
    name: str
    python: str
    environment: Mapping[str, str]
    version: str = ""

    def with_path(self, *folders: Path) -> "Engine":
        """This engine, with the folders added to the import path of it and its children."""
        entries = [*map(str, folders), self.environment.get("PYTHONPATH", "")]
        return self.with_variables(PYTHONPATH=os.pathsep.join(filter(None, entries)))

    def with_variables(self, **variables: str) -> "Engine":
        return replace(self, environment={**self.environment, **variables})

    def run(self, arguments: Sequence[str], timeout: float | None) -> bytes:
        """Runs the interpreter to its end and returns what it printed."""
        try:
            done = subprocess.run(
                [self.python, *arguments],
                env=self.environment,
                cwd=CHECKOUT,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=timeout,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise RunError(f"no result after {timeout:g} s") from None
        except OSError as error:
            raise RunError(str(error)) from None
        if done.returncode:
            raise RunError(describe_exit(done.returncode, done.stderr.decode(errors="replace")))
        return done.stdout


@dataclass(frozen=True)
class _Recipe:
    title: str
    # The option that names the interpreter, and where to look without it. No option: this Python.
    option: str
    commands: tuple[str, ...]
    variables: Mapping[str, str]
    # Fails unless the JIT is on. It may set `version`, which is otherwise the interpreter's.
    check: str


_CINDERX_SITE = {"PYTHONPATH": str(BENCH / "cinderx_site")}
_CINDERX_CHECK = """
import cinderx.jit, importlib.metadata
assert cinderx.jit.get_compile_after_n_calls() is not None, "its JIT is off"
version = importlib.metadata.version("cinderx")
"""
# Importing ktjit turns it on, so look first whether the variable alone did.
_KTJIT_CHECK = """
started = any(name.startswith(("ktjit", "_ktjit")) for name in sys.modules)
import ktjit
assert started and ktjit.is_enabled(), "KTJIT=1 does not turn it on"
version = getattr(ktjit, "__version__", "")
"""
_JIT_CHECK = "assert sys.version_info >= (3, 15) and sys._jit.is_enabled(), 'no 3.15 with a JIT'"
_PYPY_CHECK = "version = '%d.%d.%d' % sys.pypy_version_info[:3]"
_JIT_COMMANDS = (sys.executable, "python3.15")
_CINDERX_COMMANDS = (sys.executable, "python3.14")

_RECIPES = {
    BASELINE: _Recipe("CPython", "", (sys.executable,), {}, ""),
    KTJIT: _Recipe("ktjit", "", (sys.executable,), {"KTJIT": "1"}, _KTJIT_CHECK),
    "cinderx": _Recipe("CinderX", "cinderx", _CINDERX_COMMANDS, _CINDERX_SITE, _CINDERX_CHECK),
    # Neither threshold suits every program: a long function may be called only a few times.
    "cinderx-early": _Recipe(
        "CinderX",
        "cinderx",
        _CINDERX_COMMANDS,
        {**_CINDERX_SITE, "BENCH_CINDERX_CALLS": "2"},
        _CINDERX_CHECK,
    ),
    "3.15-jit": _Recipe(
        "CPython 3.15 JIT", "python315", _JIT_COMMANDS, {"PYTHON_JIT": "1"}, _JIT_CHECK
    ),
    "pypy": _Recipe("PyPy", "pypy", ("pypy3", "pypy"), {}, _PYPY_CHECK),
}
NAMES = tuple(_RECIPES)


def title(name: str) -> str:
    """The product's name. Engines that are settings of one product share it."""
    return _RECIPES[name].title


def _start(name: str, command: str) -> Engine:
    recipe = _RECIPES[name]
    python = shutil.which(command)
    if python is None:
        raise RunError(f"{command} not found")
    python = os.path.abspath(python)
    environment = {**os.environ, "KTJIT": "0", "PYTHON_JIT": "0", "PYTHONHASHSEED": "0"}
    if recipe.option:
        # The caller's path is meant for this Python, and may hold a build of ktjit.
        environment.pop("PYTHONPATH", None)
    environment.update(recipe.variables)
    source = f"import sys\nversion = sys.version.split()[0]\n{recipe.check}\nprint(version)"
    version = Engine(name, python, environment).run(["-c", source], timeout=60)
    return Engine(name, python, environment, version.decode().strip())


def find(name: str, interpreters: Mapping[str, str | None], required: bool) -> Engine | None:
    """The engine, or None for a peer that nobody asked for and that is not installed."""
    recipe = _RECIPES[name]
    given = interpreters.get(recipe.option)
    problem = ""
    for command in (given,) if given else recipe.commands:
        try:
            return _start(name, command)
        except RunError as error:
            problem = problem or f"{command}: {error}"
    if not recipe.option:
        raise SetupError(f"{name} does not run ({problem}). Use the Python that has ktjit.")
    if required or given:
        raise SetupError(f"{name} does not run ({problem}). Name its Python: --{recipe.option}")
    return None


def find_all(names: Sequence[str] | None, interpreters: Mapping[str, str | None]) -> list[Engine]:
    """The baseline, then the named engines, or else all that are installed."""
    for name in names or ():
        if name not in NAMES:
            raise SetupError(f"no engine is named {name!r}: choose from {', '.join(NAMES)}")
    wanted = [name for name in NAMES if names is None or name in (BASELINE, *names)]
    found = (find(name, interpreters, required=names is not None) for name in wanted)
    return [engine for engine in found if engine]
