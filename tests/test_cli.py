"""The commands `run`, `doctor`, `compare` and `bisect`."""

import importlib.util
import json
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from support import environment

# The script names the environment by its real path, where `.venv` is a link.
KTJIT = Path(sys.executable).parent.resolve() / "ktjit"
PYTHON = str(KTJIT.with_name("python"))
SELF_PORTRAIT = """
import sys, traceback
print(__name__, __spec__ and __spec__.name, sys.argv, sys.path, sys.flags, sorted(globals()))
print(traceback.format_stack(), sys.stdin.read())
print("ktjit" in sys.modules and sys.modules["ktjit"].is_enabled(), file=sys.stderr)
sys.exit(7)
"""
HOT = """
def work(n):
    total = 0
    for i in range(n):
        total = (total + i) % 1000
    return total
"""
# The fault is planted by writing into a float, which compiled code has folded as a constant.
STALE_CONSTANT = """
import ctypes
RATE = float("1.5")
def charge(n):
    total = 0.0
    for i in range(n):
        total += RATE
    return total
def idle(n):
    return sum([i * i for i in range(n)])
def bill():
    idle(3000), charge(3000)
    ctypes.c_double.from_address(id(RATE) + object.__basicsize__).value = 2.0
    return charge(3000)
"""
# This one stands for a fault of inlining: it goes wrong just when `tax` has been inlined.
BAD_INLINING = """
import os, time, ktjit
def tax(x): return x + 1
def total(n):
    return sum([tax(i) for i in range(n)])
total(3000)
if any(one["callees"] for one in ktjit.versions(total)) and not ktjit.versions(tax):
    {fault}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def call(*command, stdin="", **env):
    return subprocess.run(
        command,
        env=environment(None, env),
        input=stdin,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return name


@pytest.mark.parametrize(
    ("launcher", "options"),
    [([KTJIT], []), ([PYTHON, "-Om", "ktjit"], ["-O"]), ([PYTHON, "-mktjit"], [])],
)
@pytest.mark.parametrize("program", [["sub/app.py"], ["-m", "sub.app"]])
def test_run_is_python_with_ktjit_on(launcher, options, program):
    write("sub/app.py", SELF_PORTRAIT)
    write("argparse.py", "raise SystemExit('shadowed')")
    arguments = [*program, "--help", "--", "a b", ""]
    plain = call(PYTHON, *options, *arguments, stdin="typed")
    ours = call(*launcher, "run", *arguments, stdin="typed")
    assert (ours.returncode, ours.stdout) == (7, plain.stdout)
    assert (plain.stderr, ours.stderr) == ("False\n", "True\n")


def test_run_leaves_the_settings_to_the_program(folder):
    result = call(KTJIT, "run", write("app.py", ""), KTJIT="1", KTJIT_REPORT="r.json", KTJIT_X="1")
    assert result.stderr.count("\n") == 1 and "KTJIT_X" in result.stderr
    assert [path.name for path in folder.glob("r*.json")] == ["r.json"]
    assert json.loads(Path("r.json").read_text())["command"][1:] == ["app.py"]
    assert "because KTJIT=0" in call(KTJIT, "run", "app.py", KTJIT="0").stderr


@pytest.mark.parametrize("command", [[], ["run"], ["doctor"], ["compare"], ["bisect"]])
def test_help(command):
    result = call(KTJIT, *command, "--help")
    assert result.returncode == 0
    assert result.stdout.startswith(" ".join(["usage: ktjit", *command]))


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["docter"], "'docter' is none of the commands"),
        (["run"], "name a script"),
        (["compare", "missing.py"], "there is no script 'missing.py'"),
        (["compare", "--runs", "1", "app.py"], "at least 2"),
        (["compare", "--ignore", "(", "app.py"], "no regular expression"),
        (["bisect"], "give the command"),
        (["bisect", "--", "./missing"], "./missing"),
    ],
)
def test_a_wrong_command_line_is_named(arguments, complaint):
    result = call(KTJIT, *arguments)
    assert result.returncode == 2
    assert complaint in result.stderr and "Traceback" not in result.stderr


def test_doctor_finds_all_well():
    result = call(KTJIT, "doctor")
    assert result.returncode == 0
    assert "a test loop was compiled" in result.stdout
    assert result.stdout.endswith("ktjit works here.\n")


def test_doctor_notes_another_allocator():
    result = call(KTJIT, "doctor", PYTHONMALLOC="malloc")
    assert result.returncode == 0
    assert "making objects is slower" in result.stdout


@pytest.mark.parametrize(
    ("startup", "env", "cause", "remedy"),
    [
        ("", {"KTJIT": "off"}, "KTJIT=off keeps it off", "Unset it"),
        ("", {"KTJIT_REPROT": "r"}, "'KTJIT_REPROT' is not a setting", "Correct it"),
        ("import sys; sys.settrace(lambda *_: None)", {}, "another tool watches", "sitecustomize"),
    ],
)
def test_doctor_names_the_cause_and_the_remedy(folder, startup, env, cause, remedy):
    write("sitecustomize.py", startup)
    result = call(KTJIT, "doctor", PYTHONPATH=folder, **env)
    failure, advice = result.stdout.partition("\nFAIL")[2].splitlines()[:2]
    assert result.returncode == 1
    assert cause in failure and remedy in advice


def test_doctor_sees_a_copy_without_the_hook_and_the_engine(folder):
    package = Path(importlib.util.find_spec("ktjit").origin).parent
    for source in package.rglob("*.py"):
        copy = folder / "copy" / source.relative_to(package.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(source.read_bytes())
    call(PYTHON, "-m", "venv", "--without-pip", "bare")
    result = call("bare/bin/python", "-m", "ktjit", "doctor", PYTHONPATH=folder / "copy")
    assert result.returncode == 1, result.stderr
    assert "Python does not run ktjit.pth" in result.stdout
    assert "ktjit cannot start: it needs a Python with the GIL" in result.stdout


def test_compare_measures_both_ways_in_turn():
    source = f"""{HOT}
import os, sys, time
print(os.environ["KTJIT"], end="", file=open("turns", "a"), flush=True)
print(work(6_000_000), input(), sys.argv[1:], {{"a", "b", "c"}})
print(time.time_ns())
ballast = b"x" * (60 << 20) if os.environ["KTJIT"] == "1" else None"""
    write("app.py", source)
    options = "--runs", "2", "--json", "--input", write("typed", "words\n")
    result = call(KTJIT, "compare", *options, "-m", "app", "--runs")
    assert result.returncode == 0
    assert result.stderr.startswith("This runs `python -m app --runs` 5 times")
    assert "2 of 2" in result.stderr
    assert Path("turns").read_text() == "10101"
    found = json.loads(result.stdout)
    assert (found["outputs_match"], found["varying_lines"], found["failure"]) == (True, 1, None)
    ratios = [a / b for a, b in zip(*(found[s]["all_seconds"] for s in ("off", "on")), strict=True)]
    assert found["speedup_range"] == sorted(ratios)
    assert found["speedup"] > 1 and found["compile_seconds"] > 0
    assert 55 << 20 < found["on"]["peak_bytes"] - found["off"]["peak_bytes"] < 80 << 20


def test_compare_shows_a_difference():
    write("my app.py", STALE_CONSTANT + "print('due', bill()); raise SystemExit('unpaid')")
    result = call(KTJIT, "compare", "--runs", "2", "my app.py")
    assert result.returncode == 1
    for part in "Speed-up", "Memory", "Compiling", "DIFFERS: line 1 of stdout", "'due 6000.0'":
        assert part in result.stdout
    assert f"ktjit bisect -- {PYTHON} 'my app.py'" in result.stdout
    assert "Without ktjit it exits with status 1. unpaid" in result.stdout
    ignoring = call(KTJIT, "compare", "--runs", "2", "--ignore", r"\d+\.\d", "my app.py")
    assert ignoring.returncode == 0 and "Output      the same\n" in ignoring.stdout


def test_a_script_that_fails_anyway_is_called_out():
    write("app.py", "import no_such_module")
    assert "the script exits with status 1" in call(KTJIT, "compare", "--runs=2", "app.py").stderr
    result, _ = bisect()
    assert "Either way it exits with status 1.\nModuleNotFoundError" in result.stdout


def test_a_command_and_a_script_are_told_apart():
    write("app.py", "")
    assert "-- python app.py" in call(KTJIT, "bisect", "app.py").stderr
    assert "after `python`" in call(KTJIT, "compare", "python", "app.py").stderr


def bisect(*options, **env):
    result = call(KTJIT, "bisect", *options, "--", PYTHON, "app.py", **env)
    rows = [line.partition(":") for line in result.stdout.splitlines()]
    return result, {label: value.strip() for label, _, value in rows}


def test_bisect_finds_a_planted_fault_and_a_way_round_it():
    write("billing.py", STALE_CONSTANT)
    write(
        "app.py",
        f"import billing, time\n{HOT}print(work(3000), billing.bill(), '\\n', time.time())",
    )
    result, found = bisect(KTJIT_EXCLUDE="other")
    assert result.returncode == 0, result.stderr
    assert found["Function"] == "billing:charge"
    assert found["Pass"].startswith("none")
    assert found["Workaround"] == "KTJIT_EXCLUDE=other,billing:charge"
    command = f"KTJIT=1 {found['Workaround']} {shlex.quote(PYTHON)} app.py"
    assert " 6000.0 " in call("sh", "-c", command).stdout
    assert " 6000.0 " not in call("sh", "-c", found["Command"]).stdout


def test_bisect_finds_two_functions_at_module_level_and_below():
    loop = """
for turn in 1.0, 3.0:
    ctypes.c_double.from_address(id(RATE) + object.__basicsize__).value = turn
    total = 0.0
    for i in range(3000):
        total += RATE
print(total, bill())"""
    write("app.py", STALE_CONSTANT + loop)
    result, found = bisect()
    assert result.returncode == 0, result.stderr
    assert found["Workaround"] == "KTJIT_EXCLUDE='__main__:charge,__main__:<module>'"


@pytest.mark.parametrize(
    ("fault", "options", "symptom"),
    [
        ("os.kill(os.getpid(), 9)", [], "killed by signal 9"),
        pytest.param("time.sleep(99)", ["--timeout=3"], "not finish", marks=pytest.mark.slow),
    ],
)
def test_bisect_finds_the_pass_behind_a_crash_or_a_hang(fault, options, symptom):
    write("app.py", BAD_INLINING.format(fault=fault))
    result, found = bisect("--status-only", *options)
    assert result.returncode == 0, result.stderr
    assert symptom in found["Difference"]
    assert found["Function"] in ("__main__:total", "__main__:tax")
    assert found["Pass"] == "inlining"


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        (HOT + "print(work(3000))", 1, "behaves the same"),
        ("import sys; print('ktjit' in sys.modules)", 2, "even with nothing compiled"),
        ("open('n', 'a').write('x\\n'); print(open('n').read())", 2, "vary too much"),
    ],
)
def test_bisect_blames_no_function_without_cause(source, status, message):
    write("app.py", source)
    result, found = bisect()
    assert result.returncode == status
    assert message in result.stdout + result.stderr
    assert "Function" not in found
