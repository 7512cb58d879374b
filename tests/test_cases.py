"""Each program in cases/ behaves the same with ktjit as without it."""

import functools

import pytest

from support import ROOT, run

CASES = sorted((ROOT / "tests" / "cases").glob("*.py"))


@functools.cache
def interpreted(case):
    return run(case, mode="0")


def test_ktjit_is_on(jit_mode):
    """Without this, every comparison would pass where the start-up hook or the engine is absent."""
    result = run("import sys; print(sys.modules['ktjit'].is_enabled())", jit_mode)
    assert (result.stdout, result.stderr) == ("True\n", "")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case(case, jit_mode):
    expected = interpreted(case)
    assert expected.returncode == 0, expected.stderr
    actual = run(case, jit_mode)
    assert actual.returncode == expected.returncode, actual.stderr
    assert actual.stderr == expected.stderr
    assert actual.stdout == expected.stdout


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case_with_cpythons_own_jit_asked_for(case):
    actual, expected = run(case, "1", {"PYTHON_JIT": "1"}), interpreted(case)
    assert (actual.returncode, actual.stdout, actual.stderr) == (
        0,
        expected.stdout,
        expected.stderr,
    )


OWN_TRACES = """
import dis, ktjit
@ktjit.never
def loop():
    total = 0
    for i in range(100_000):
        total += i
loop(), loop()
code = loop.__code__._co_code_adaptive
print(any(code[i.offset] == dis.opmap["ENTER_EXECUTOR"] for i in dis.get_instructions(loop)))
"""


@pytest.mark.parametrize("mode", ["1", "eager", ""], ids=["variable", "eager", "import"])
def test_cpythons_own_jit_is_turned_off(mode):
    if run(OWN_TRACES, "0", {"PYTHON_JIT": "1"}).stdout == "False\n":
        pytest.skip("this CPython has no JIT of its own")
    assert run(OWN_TRACES, mode, {"PYTHON_JIT": "1"}).stdout == "False\n"
