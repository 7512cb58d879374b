"""A quick run of the fuzzer, and tests that it would notice a fault."""

import subprocess
import sys

import pytest

from tests.fuzz import standalone
from tests.fuzz.families import FAMILIES
from tests.fuzz.judge import Judge, Settings, is_reference
from tests.fuzz.program import OPTIONAL, generate
from tests.fuzz.runner import compile_program
from tests.fuzz.shrink import shrink
from tests.support import ROOT, environment, run


def when_compiled(statement):
    """A planted fault: a program that misbehaves only in the run with ktjit."""
    return f"import os\nif os.environ['KTJIT'] != '0':\n    {statement}\n"


@pytest.fixture(scope="module")
def judge():
    with Judge(Settings(seconds=1)) as judge:
        yield judge


@pytest.mark.parametrize(
    ("seed", "count", "debug"),
    [(1, 1500, ""), (2, 500, "verify,spill"), (3, 500, "exits=3"), (4, 500, "invalidate=4")],
)
def test_programs_do_the_same_compiled(seed, count, debug):
    arguments = [f"--seed={seed}", f"--count={count}", f"--debug={debug}", "--max-failures=2"]
    done = subprocess.run(
        [sys.executable, "-m", "tests.fuzz", *arguments, "--shrink-seconds=10"],
        cwd=ROOT,
        env=environment("0"),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("family", OPTIONAL)
def test_programs_end_and_do_not_depend_on_warm_up(judge, family):
    blobs = [compile_program(generate(0, index, (family,))) for index in range(40)]
    plain = judge.run("plain", blobs)
    assert all(map(is_reference, plain))
    unspecialized = judge.run("unspecialized", blobs)
    assert [outcome.seen.trace for outcome in plain] == [o.seen.trace for o in unspecialized]


def test_every_hole_has_rows():
    kinds = {kind.removeprefix("lit_") for family in FAMILIES.values() for kind in family.rows}
    kinds |= {"block", "loop", "jump", "nonlocal", "tmp", "when"}
    holes = {
        part.kind.removeprefix("lit_")
        for family in FAMILIES.values()
        for rows in family.rows.values()
        for row in rows
        for part in row
        if not isinstance(part, str)
    }
    assert holes <= kinds


def test_a_seed_gives_the_same_program_in_any_process():
    source = f"""
        import sys
        sys.path.insert(0, {str(ROOT)!r})
        from tests.fuzz.program import generate
        print(ascii([generate(5, index) for index in range(50)]))
    """
    expected = ascii([generate(5, index) for index in range(50)])
    assert run(source, "0", {"PYTHONHASHSEED": 77}).stdout.strip() == expected


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        ("log(-0.0)", "output"),
        ("1 // 0", "output"),
        ("Fuse(lambda: log('finalized'))", "output"),
        ("vars(sys).setdefault('kept', []).append(BIG)", "balance"),
        ("vars(sys).setdefault('kept', []).append(0.125)", "balance"),
        ("vars(sys).setdefault('kept', []).extend([i / 7 for i in range(20)])", "balance"),
        ("os.write(2, b'verifier')", "stderr"),
        ("os.abort()", "crash (SIGABRT)"),
        ("while True: pass", "hang"),
    ],
)
def test_faults_are_noticed(judge, fault, kind):
    assert judge.check(when_compiled(fault)).kind == kind


def test_a_batch_goes_on_after_a_crash(judge):
    blobs = [compile_program(source) for source in ("log(1)", "import os; os.abort()", "log(2)")]
    traces = [outcome.seen and outcome.seen.trace for outcome in judge.run("plain", blobs)]
    assert traces == [["(1,)"], None, ["(2,)"]]


def test_a_program_that_shows_addresses_is_not_blamed(judge):
    assert judge.check("import os; log(id(os), os.getpid())") is None


def test_a_failure_shrinks_to_a_small_script(judge, tmp_path):
    source = when_compiled("log(math.floor(2.5) + 3)") + generate(0, 0)
    small = shrink(source, lambda candidate: judge.check(candidate) is not None, seconds=60)
    assert len(small.splitlines()) <= 3
    script = tmp_path / "failure.py"
    script.write_text(standalone.to_script(small, "A planted fault."))
    assert standalone.differs_as_script(script, debug="", seconds=60)
    assert standalone.to_program(script.read_text()) == small
