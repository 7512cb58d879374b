"""What perf, gdb, faulthandler and py-spy see of compiled code.

The slow tests need those programs, which `make test-interactive` installs.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import environment, run

SPINNING = """
import os, time
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
def outer(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        fib(18)
outer({seconds})
print(os.getpid())
"""
# The last turn takes the same path as the others, so it is in compiled code that it dies.
CRASHING = """
import os, resource
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def inner(signal, depth):
    return inner(signal, depth - 1) if depth else os.kill(os.getpid(), signal)
def outer(signals):
    for signal in signals:
        inner(signal, 3)
outer([0] * 5000 + [11])
"""


def under(tool, source, folder, **env):
    (folder / "app.py").write_text(source)
    return call(*tool, sys.executable, "app.py", folder=folder, **env)


def call(*command, folder, **env):
    return subprocess.run(
        command,
        cwd=folder,
        env=environment("1", env),
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    ).stdout


def take_perf_map(pid):
    path = Path(f"/tmp/perf-{pid.strip()}.map")
    text = path.read_text()
    path.unlink()
    return text


def test_the_perf_map_names_each_version():
    names = take_perf_map(run(SPINNING.format(seconds=0.1), env={"KTJIT_PERF": "Yes"}).stdout)
    assert re.search(r"^[0-9a-f]+ [0-9a-f]+ py::fib:/.*/snippet\.py$", names, re.MULTILINE)
    assert " ktjit::enter\n" in names


def test_a_forked_child_gets_a_perf_map_of_its_own():
    source = f"""{SPINNING.format(seconds=0.1)}
def late(n): return sum([i for i in range(n)])
print(end="", flush=True)
os.wait() if os.fork() else print(os.getpid() + 0 * late(5000))"""
    parent, child = map(take_perf_map, run(source, env={"KTJIT_PERF": "1"}).stdout.split())
    assert "py::fib" in child and "py::late" in child
    assert "py::fib" in parent and "py::late" not in parent


def test_faulthandler_lists_every_frame():
    def frames(mode):
        result = run(CRASHING, mode, {"PYTHONFAULTHANDLER": "1"})
        assert result.returncode == -11
        return re.findall(r"line (\d+) in (\S+)", result.stderr)

    assert frames("1") == frames("0") == [("5", "inner")] * 4 + [("8", "outer"), ("9", "<module>")]


def test_the_c_library_unwinds_through_compiled_code():
    source = """
        import ctypes, ktjit
        addresses = (ctypes.c_void_p * 200)()
        backtrace = ctypes.CDLL(None).backtrace
        def outermost(turns):
            for _ in range(turns):
                depth = backtrace(addresses, 200)
            return depth, addresses[depth - 1]
        cold, hot = outermost(1), outermost(2000)
        print(bool(ktjit.versions(outermost)), hot[0] > cold[0], hot[1] == cold[1])
    """
    assert run(source).stdout == "True True True\n"


@pytest.mark.slow
def test_gdb_passes_through_compiled_code(tmp_path):
    gdb = ["gdb", "-q", "-nx", "-batch", "-ex", "run", "-ex", "backtrace", "--args"]
    above = under(gdb, CRASHING, tmp_path).partition("ktjit_compiled_code")[2]
    assert "Py_RunMain" in above and "??" not in above.partition("take_over")[0]


@pytest.mark.slow
def test_perf_shows_python_names_and_callers(tmp_path):
    perf = ["perf", "record", "--no-buildid-cache", "-e", "cpu-clock:u", "-g", "-o", "perf.data"]
    pid = under(perf, SPINNING.format(seconds=0.5), tmp_path, KTJIT_PERF="1")
    stacks = call("perf", "script", "-i", "perf.data", "-F", "ip,sym", folder=tmp_path).split(
        "\n\n"
    )
    take_perf_map(pid)
    whole = [one for one in stacks if re.search("py::fib.*py::outer.*ktjit::enter", one, re.DOTALL)]
    assert len(whole) > len(stacks) / 2


@pytest.mark.slow
def test_py_spy_charges_a_frameless_callee_to_its_caller(tmp_path):
    spy = [Path(sys.executable).with_name("py-spy"), "record", "-f", "raw", "-o", "stacks", "--"]
    under(spy, SPINNING.format(seconds=1), tmp_path)
    stacks = (tmp_path / "stacks").read_text().splitlines()
    commonest = max(stacks, key=lambda line: int(line.split()[-1]))
    assert re.fullmatch(r"<module> \(app.py:8\);outer \(app.py:\d\) \d+", commonest)
