"""Runs Python programs in a subprocess, where ktjit starts as it does for a user."""

import os
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def environment(mode="1", env=None):
    """This process's environment with `KTJIT=mode` (unset for None) and then `env` applied.

    Inherited ktjit settings are dropped, so that a test means the same in every shell. A value of
    None in `env` removes that variable.
    """
    merged = {name: value for name, value in os.environ.items() if not name.startswith("KTJIT")}
    # CPython's own JIT changes what some programs print, so it is no reference.
    merged |= {"PYTHON_JIT": "0", "PYTHONHASHSEED": "0", "KTJIT": mode}
    merged |= env or {}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(source_or_path, mode="1", env=None, timeout=120, *, args=(), python=sys.executable):
    """Runs a script (a `Path`) or source text (a `str`, dedented), and captures its output as text.

    Source runs from a real file, so tracebacks, `inspect` and `multiprocessing` can find it. The
    file's folder is cut from the output, so that two runs of the same source compare equal.
    """
    if isinstance(source_or_path, os.PathLike):
        return subprocess.run(
            [python, source_or_path, *args],
            env=environment(mode, env),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="backslashreplace",
            timeout=timeout,
            check=False,
        )
    with tempfile.TemporaryDirectory(prefix="ktjit-") as folder:
        script = Path(folder, "snippet.py")
        script.write_text(textwrap.dedent(source_or_path), encoding="utf-8")
        result = run(script, mode, env, timeout, args=args, python=python)
    result.stdout = result.stdout.replace(folder + os.sep, "")
    result.stderr = result.stderr.replace(folder + os.sep, "")
    return result
