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
