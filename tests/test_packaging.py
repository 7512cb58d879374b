"""ktjit installs in each supported way, and stays out of the way until it is asked for.

The slow tests build a copy of the working tree, and need git and a package index.
"""

import importlib.machinery
import importlib.util
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from support import ROOT, environment, run

MODULES = "import sys; print(*sorted(sys.modules))"
HOT_LOOP = """
    import sys

    total = 0
    for i in range(3_000_000):
        total += i
    ktjit = sys.modules["ktjit"]
    print(total, ktjit.stats()["compiled"] > 0)
    print(ktjit.__file__)
"""


def call(*command, cwd=None, env=None, succeeds=True):
    result = subprocess.run(
        command,
        cwd=cwd,
        env=environment(None, {"PYTHONPATH": None} | (env or {})),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=1200,
        check=False,
    )
    assert (result.returncode == 0) == succeeds, result.stdout
    return result.stdout


class Venv:
    """An empty virtual environment outside the checkout."""

    def __init__(self, folder):
        call(sys.executable, "-m", "venv", "--without-pip", folder)
        # `site` loads a codec to read any .pth file, which is not the hook's doing.
        next(folder.glob("lib/*/site-packages")).joinpath("other.pth").write_text("# Nothing.\n")
        self.folder = folder
        self.python = folder / "bin" / "python"

    def pip(self, *args, **options):
        return call(sys.executable, "-m", "pip", "--python", self.python, *args, **options)

    def run(self, source, mode):
        result = run(source, mode, {"PYTHONPATH": None}, python=self.python)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def check_install(self, *requirement, home=None):
        """Installs ktjit, sees it work from the folder `home`, and removes it again."""
        modules = self.run(MODULES, None)
        self.pip("install", *requirement)
        assert self.run(MODULES, None) == modules
        assert self.run(MODULES, "0") == modules

        outcome, location = self.run(HOT_LOOP, "eager").splitlines()
        assert outcome == "4499998500000 True"
        assert Path(location).is_relative_to(home or self.folder)

        self.pip("uninstall", "--yes", "ktjit")
        assert self.run(MODULES, "1") == modules


@pytest.fixture
def venv(tmp_path):
    return Venv(tmp_path / "venv")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the working tree as it stands, uncommitted changes included."""
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    names = call("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in names.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    call(*git, "init", cwd=folder)
    call(*git, "add", ".", cwd=folder)
    call(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Snapshot", cwd=folder)
    return folder


@pytest.fixture
def clone(repository, tmp_path):
    call("git", "clone", repository, tmp_path / "clone")
    return tmp_path / "clone"


@pytest.fixture(scope="module")
def dist(repository, tmp_path_factory):
    """A folder with the sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    call(sys.executable, "-m", "build", "--outdir", folder, repository, cwd=folder)
    return folder


@pytest.mark.parametrize("mode", [None, "", "0", "no", "N", "Off", "FALSE", " 0\n"])
def test_off_imports_nothing(mode):
    modules = run(MODULES, mode).stdout.split()
    assert "sys" in modules
    assert not [name for name in modules if "ktjit" in name]


@pytest.mark.parametrize("mode", ["1", "yes", " On ", "eager", "nonsense"])
def test_any_other_value_is_left_to_the_package(mode):
    assert "ktjit" in run(MODULES, mode).stdout.split()


def test_mimalloc_does_not_take_over_allocation():
    """Symbols resolve in the order of the libraries that the engine names."""
    (package,) = importlib.util.find_spec("ktjit").submodule_search_locations
    engine = importlib.machinery.PathFinder.find_spec("_engine", [package]).origin
    needed = call("readelf", "--dynamic", engine)
    assert needed.index("[libstdc++.so") < needed.index("[libmimalloc")
    assert needed.index("[libc.so") < needed.index("[libmimalloc")


@pytest.mark.slow
class TestInstall:
    def test_from_a_clone(self, venv, clone):
        venv.check_install(clone)

    def test_again_from_the_same_clone(self, venv, clone):
        venv.pip("install", clone)
        venv.check_install("--force-reinstall", clone)

    def test_editable(self, venv, clone):
        venv.check_install("--editable", clone, home=clone)

    def test_from_a_git_url(self, venv, repository):
        venv.check_install(f"git+{repository.as_uri()}")

    def test_from_an_sdist(self, venv, dist):
        venv.check_install(*dist.glob("*.tar.gz"))

    def test_from_a_wheel(self, venv, dist):
        venv.check_install("--no-index", *dist.glob("*.whl"))

    def test_wheel_has_types_and_no_sources(self, dist):
        with zipfile.ZipFile(*dist.glob("*.whl")) as wheel:
            names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        assert {"ktjit/py.typed", "ktjit/_engine.pyi"} <= names
        assert {name.split("/")[0] for name in names} == {"ktjit", "ktjit.pth"}

    @pytest.mark.parametrize(
        ("options", "package"),
        [
            ("-DMIMALLOC_LIBRARY=", "libmimalloc-dev"),
            ("-DASMJIT_LIBRARY= -DKTJIT_ASMJIT_REPOSITORY=no-such-folder", "libasmjit-dev"),
        ],
        ids=["mimalloc", "asmjit"],
    )
    def test_missing_package_is_named(self, venv, clone, options, package):
        output = venv.pip("install", clone, env={"CMAKE_ARGS": options}, succeeds=False)
        assert f"apt-get install {package}" in output
