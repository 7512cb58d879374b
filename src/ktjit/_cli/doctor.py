"""Check that ktjit works in this environment, and say what to do if it does not.

It starts Python with KTJIT=1 and sees whether a loop is compiled. The exit status is 0 if all is
well, and 1 if not.
"""

import contextlib
import importlib.metadata
import io
import json
import os
import platform
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

from ktjit import _settings
from ktjit._cli import parser_for

PROBE = """
import sys
hooked = "ktjit" in sys.modules
import ktjit
def work():
    total = 0
    for i in range(100_000):
        total += i
    return total
right = work() == 4_999_950_000
compiled = bool(ktjit.versions(work))
tools = [tool for number in range(5) if (tool := sys.monitoring.get_tool(number))]
tools += ["a trace or profile function"] if sys.gettrace() or sys.getprofile() else []
direct = ktjit.is_enabled() and ktjit._engine.knows_heap()
import json
print("\\n" + json.dumps([hooked, ktjit.is_enabled(), compiled, right, tools, direct]))
"""
PYTHON = shlex.quote(sys.executable)
REINSTALL = f"Install it again, in ktjit's folder: {PYTHON} -m pip install --force-reinstall ."
REPORT_IT = "This is a fault in ktjit. Please report it, with this output."
OBSTACLE = "ktjit: running interpreted, because "
# By a phrase of the engine's message.
REMEDIES = {
    "with the GIL": "Use the ordinary build of CPython 3.13 to 3.15, on Linux x86-64.",
    "executable memory": (
        "A security policy forbids it. Look for systemd's MemoryDenyWriteExecute, SELinux's "
        "execmem or a seccomp filter."
    ),
    "another tool": "Look for another JIT that a .pth file or sitecustomize starts.",
    "watchers": "Look for extensions that a .pth file or sitecustomize imports.",
}


@dataclass(frozen=True)
class Finding:
    """`verdict` is "ok", "note" or "FAIL"."""

    verdict: str
    text: str
    remedy: str = ""


def main(arguments: list[str]) -> int:
    parser_for("doctor", "", __doc__).parse_args(arguments)
    print(f"{versions()}\n{sys.executable}\n")
    findings = [*try_it(), *check_settings(), *check_path()]
    for finding in findings:
        print(f"{finding.verdict:6}{finding.text}")
        if finding.remedy:
            print(f"{'':6}{finding.remedy}")
    failed = any(finding.verdict == "FAIL" for finding in findings)
    print("\nSomething needs fixing: see FAIL above." if failed else "\nktjit works here.")
    return int(failed)


def versions() -> str:
    # A copy of the package that pip has not installed has no version.
    installed = importlib.metadata.distributions(name="ktjit")
    version = next((one.version for one in installed), "(not installed)")
    return (
        f"ktjit {version}, {platform.python_implementation()} "
        f"{platform.python_version()}{sys.abiflags}, {platform.system()} {platform.machine()}"
    )


def try_it() -> Iterator[Finding]:
    clean = {name: value for name, value in os.environ.items() if name[:5].upper() != "KTJIT"}
    probe = subprocess.run(
        [sys.executable, "-P", "-c", PROBE],
        env=clean | {"KTJIT": "1"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        errors="replace",
        check=False,
    )
    complaints = probe.stderr.splitlines()
    if probe.returncode:
        text = f"Python ended with status {probe.returncode} under KTJIT=1"
        yield Finding("FAIL", ": ".join([text, *complaints[-1:]]), REINSTALL)
        return
    answer = [line for line in probe.stdout.splitlines() if line.startswith("[")][-1]
    hooked, enabled, compiled, right, tools, direct = json.loads(answer)
    if hooked:
        yield Finding("ok", "KTJIT=1 loads ktjit when Python starts")
    else:
        text = "KTJIT=1 and `ktjit run` do nothing, because Python does not run ktjit.pth"
        yield Finding("FAIL", text, f"Put `import ktjit` in the program. Or: {REINSTALL}")
    if not enabled:
        why = next((line for line in complaints if line.startswith(OBSTACLE)), "it was turned off")
        remedy = next((REMEDIES[phrase] for phrase in REMEDIES if phrase in why), REINSTALL)
        yield Finding("FAIL", f"ktjit cannot start: {why.removeprefix(OBSTACLE)}", remedy)
    elif not right:
        yield Finding("FAIL", "a test loop gave a wrong result", REPORT_IT)
    elif compiled:
        yield Finding("ok", "a test loop was compiled, and gave the right result")
        if not direct:
            text = "making objects is slower, as this Python's allocator or collector is unusual"
            yield Finding("note", text, "Unset PYTHONMALLOC, or use a newer micro release.")
    elif tools:
        text = f"nothing is compiled while another tool watches: {', '.join(tools)}"
        remedy = "Look for COVERAGE_PROCESS_START, a .pth file or a sitecustomize that starts it."
        yield Finding("FAIL", text, remedy)
    else:
        yield Finding("FAIL", "a test loop was not compiled", REPORT_IT)


def check_settings() -> Iterator[Finding]:
    with contextlib.redirect_stderr(io.StringIO()) as warnings:
        mode = _settings.mode()
        _settings.check_names()
        _settings.report()
        _settings.switches()
    for line in warnings.getvalue().splitlines():
        yield Finding("FAIL", line.removeprefix("ktjit: "), "Correct it or unset it.")
    given = os.environ.get("KTJIT", "").strip()
    if not given:
        remedy = "Turn it on with `KTJIT=1 python app.py`, `ktjit run app.py` or `import ktjit`."
        yield Finding("note", "KTJIT is not set, so plain `python` runs without ktjit", remedy)
    elif mode != "off":
        yield Finding("ok", f"KTJIT={given} turns it on")
    elif given.lower() in _settings.MODES:
        yield Finding("FAIL", f"KTJIT={given} keeps it off, even after `import ktjit`", "Unset it.")
    for name in _settings.VARIABLES[1:]:
        if value := os.environ.get(name):
            yield Finding("note", f"{name}={shlex.quote(value)} is set")


def check_path() -> Iterator[Finding]:
    found = shutil.which("python") or shutil.which("python3")
    if found and not os.path.samefile(os.path.dirname(found), os.path.dirname(sys.executable)):
        text = f"`{os.path.basename(found)}` here is {found}, which may not have ktjit"
        yield Finding("note", text, f"Use `ktjit run`, or {PYTHON}.")
