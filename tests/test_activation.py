"""Turning ktjit on and off, its settings, and what it does where it cannot run."""

import pytest

from support import run

WORK = """
import sys
def work(n):
    total = 0
    for i in range(n):
        total += i
    return total
assert work(5000) == 12497500
"""
REPORT = "print(ktjit.is_enabled(), bool(ktjit.versions(work)))\n"


def output(source, mode="1", **env):
    result = run(source, mode, env)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout.strip()


def warning(source, mode="1", **env):
    result = run(source, mode, env)
    assert result.returncode == 0, result.stderr
    (line,) = result.stderr.splitlines()
    assert line.startswith("ktjit: ")
    return line, result.stdout.strip()


@pytest.mark.parametrize("mode", ["1", "yes", "On", " TRUE ", "y", "eager"])
def test_yes_compiles_an_unmodified_script(mode):
    assert output(WORK + "ktjit = sys.modules['ktjit']\n" + REPORT, mode) == "True True"


@pytest.mark.parametrize("mode", [None, "", "0", "no", "OFF", "false"])
def test_no_imports_nothing(mode):
    assert output(WORK + "print([name for name in sys.modules if 'ktjit' in name])", mode) == "[]"


def test_zero_overrides_the_import_and_leaves_the_api_usable():
    source = f"""import ktjit; ktjit.enable()\n{WORK}{REPORT}
print(sys.monitoring.get_tool(5), set(ktjit.stats().values()), ktjit.tree(work).edges)
print(ktjit.never(work) is work, ktjit.disable())"""
    assert output(source, "0").splitlines() == ["False False", "None {0} ()", "True None"]


def test_stats_has_the_same_counters_on_and_off():
    source = "import ktjit; print(*sorted(ktjit.stats()))"
    counters = output(source)
    assert counters == output(source, "0")
    assert {"compiled", "invalidated", "exits", "compile_seconds", "code_bytes"} <= {
        *counters.split()
    }


def test_the_import_reaches_a_loop_that_is_running():
    source = """
        def work():
            for i in range(5000):
                if i == 1000:
                    import ktjit
            return [version["entry"] for version in ktjit.versions(work)]
        print(work())
    """
    assert output(source, None) == "['loop']"


def test_a_loop_at_module_level_is_compiled(jit_mode):
    source = """
        import sys, ktjit
        total = 0
        for i in range(5000):
            total += i if i < 4000 else 0.5
            if i == 3000:
                print([version["entry"] for version in ktjit.versions(sys._getframe().f_code)])
        print(total)
    """
    assert output(source, jit_mode) == "['loop']\n7998500.0"


def test_a_child_process_inherits_the_setting():
    child = WORK + "ktjit = sys.modules['ktjit']\n" + REPORT
    source = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert output(source) == "True True"


def test_eager_compiles_what_is_barely_warm():
    source = "import ktjit\ndef work(): pass\nfor _ in range(3): work()\n" + REPORT
    assert (output(source, "eager"), output(source)) == ("True True", "True False")


@pytest.mark.parametrize("prelude", ["", "import ktjit"])
def test_an_unknown_spelling_warns_once(prelude):
    line, printed = warning(prelude + WORK + "print(sys.monitoring.get_tool(5))", "fast")
    assert "'fast'" in line
    assert printed == "None"


def test_disable_and_enable_from_inside_compiled_code(jit_mode):
    source = """
        import ktjit
        def switch(i):
            if i % 2000 == 1999:
                print(ktjit.is_enabled(), bool(ktjit.versions(work)))
                ktjit.disable() if ktjit.is_enabled() else ktjit.enable()
            return i * 0.5
        def work():
            total = 0
            for i in range(8000):
                total += switch(i)
            return total
        print(work())
    """
    expected = ["True True", "False False"] * 2 + ["15998000.0"]
    assert output(source, jit_mode).splitlines() == expected


SHAPES = """
import ktjit
class Shape:
    def area(self): return 2
    def edges(self): return (lambda: 3)()
def free(): return 4
def work(shape):
    return sum([shape.area() + shape.edges() + free() for _ in range(3000)])
@ktjit.never
def report():
    assert work(Shape()) == 27000
    names = {name for version in ktjit.versions(work) for name in version["callees"]}
    functions = Shape.area, Shape.edges, free, work
    print(*[f.__name__ for f in functions if ktjit.versions(f) or f.__qualname__ in names])
"""


@pytest.mark.parametrize(
    ("patterns", "compiled"),
    [
        ("other,__main__:are,__main", "area edges free work"),
        ("__main__:Shape.*", "free work"),
        ("__main__:Shape", "free work"),
        ("*:free, __main__:Shape.area", "edges work"),
        ("__main__", ""),
    ],
)
def test_exclude_neither_compiles_nor_inlines(patterns, compiled):
    assert output(SHAPES + "report()", KTJIT_EXCLUDE=patterns) == compiled


def test_never_also_takes_back_what_is_compiled(jit_mode):
    source = SHAPES + "ktjit.never(free); report(); ktjit.never(Shape().edges); report()"
    assert output(source, jit_mode).splitlines() == ["area edges work", "area work"]


def test_the_api_rejects_what_is_no_function():
    result = run("import ktjit; ktjit.never(len)")
    assert "TypeError: expected a Python function" in result.stderr


def test_a_taken_tool_id_means_interpreting():
    source = f"import sys; sys.monitoring.use_tool_id(5, 'other'); import ktjit\n{WORK}{REPORT}"
    line, printed = warning(source, None)
    assert "another tool" in line
    assert printed == "False False"


# PR_SET_MDWE with PR_MDWE_REFUSE_EXEC_GAIN: no further page of this process becomes executable.
REFUSE_EXECUTABLE_MEMORY = """
import ctypes
if ctypes.CDLL(None).prctl(65, *map(ctypes.c_ulong, (1, 0, 0, 0))):
    raise SystemExit(77)
"""


@pytest.fixture(scope="module")
def refusal():
    if run(REFUSE_EXECUTABLE_MEMORY, "0").returncode == 77:
        pytest.skip("PR_SET_MDWE needs Linux 6.3")
    return REFUSE_EXECUTABLE_MEMORY


def test_no_executable_memory_means_interpreting(refusal):
    line, printed = warning(f"{refusal}import ktjit\n{WORK}{REPORT}", None)
    assert "executable memory" in line
    assert printed == "False False"


def test_losing_executable_memory_later_loses_nothing(refusal):
    source = f"""import ktjit\n{WORK}{refusal}
def later(n): return sum([i for i in range(n)])
print(later(5000), work(5000), ktjit.versions(later), ktjit.stats()["declined"] > 0)
{REPORT}"""
    assert output(source).splitlines() == ["12497500 12497500 [] True", "True True"]


def test_no_page_is_writable_and_executable_or_shared():
    source = f"""import ktjit\n{WORK}{REPORT}
with open("/proc/self/maps") as maps:
    modes = {{line.split()[1] for line in maps if "[vsyscall]" not in line}}
print(*[mode for mode in modes if "x" in mode])"""
    assert output(source, "eager").splitlines() == ["True True", "r-xp"]
