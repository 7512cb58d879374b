"""The language core of CPython's regression suite ends the same with ktjit as without."""

import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, environment


@pytest.mark.skipif(not shutil.which("apt-get"), reason="the suite comes from Debian's packages")
def test_language_core():
    done = subprocess.run(
        [sys.executable, "-m", "tests.suites", "regression", "--core"],
        cwd=ROOT,
        env=environment("0"),
        capture_output=True,
        text=True,
    )
    report = [line for line in done.stdout.splitlines() if not line.startswith("same ")]
    assert done.returncode == 0, "\n".join(report) + done.stderr
