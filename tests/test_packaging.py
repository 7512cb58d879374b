"""ktjit installs in each supported way, and stays out of the way until it is asked for.

The slow tests build a copy of the working tree, and need git and a package index.
"""

import importlib.machinery
import importlib.util
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import textwrap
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
        self.create(folder)
        # `site` loads a codec to read any .pth file, which is not the hook's doing.
        self.packages = next(folder.glob("lib/*/site-packages"))
        self.packages.joinpath("other.pth").write_text("# Nothing.\n")
        self.folder = folder
        self.python = folder / "bin" / "python"

    def create(self, folder):
        call(sys.executable, "-m", "venv", "--without-pip", folder)

    def files(self):
        """Those that an installer can have put there."""
        found = [*self.packages.rglob("*"), *self.folder.glob("bin/*")]
        return {path for path in found if "ktjit" in str(path.relative_to(self.folder))}

    def uv(self, command, *args, **options):
        args = [arg for arg in args if arg != "--yes"]
        uv = [sys.executable, "-m", "uv", "--no-cache", "pip", command]
        return call(*uv, "--python", self.python, *args, **options)

    def pip(self, *args, **options):
        return call(sys.executable, "-m", "pip", "--python", self.python, *args, **options)

    def run(self, source, mode):
        result = run(source, mode, {"PYTHONPATH": None}, python=self.python)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def check_install(self, *requirement, home=None, installer="pip"):
        """Installs ktjit, sees it work from the folder `home`, and removes it again."""
        modules = self.run(MODULES, None)
        install = getattr(self, installer)
        install("install", *requirement)
        assert self.run(MODULES, None) == modules
        assert self.run(MODULES, "0") == modules

        outcome, location = self.run(HOT_LOOP, "eager").splitlines()
        assert outcome == "4499998500000 True"
        assert Path(location).is_relative_to(home or self.folder)

        install("uninstall", "--yes", "ktjit")
        assert self.run(MODULES, "1") == modules
        assert not self.files()


class Conda(Venv):
    def create(self, folder):
        series = sysconfig.get_python_version()
        python = f"python={series}.*=*_cp{series.replace('.', '')}"
        channel = ["--override-channels", "--channel=conda-forge"]
        call("micromamba", "create", "--yes", "--quiet", "--prefix", folder, *channel, python)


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
    call(repository / "scripts" / "dist.sh", sys.executable, folder, cwd=folder)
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
    if "[libstdc++.so" in needed:
        assert needed.index("[libstdc++.so") < needed.index("[libmimalloc")
    else:
        # The engine has an `operator new` of its own, and shows it to nobody.
        assert " _Znw" not in call("nm", "--dynamic", engine)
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

    def test_with_uv(self, venv, dist):
        venv.check_install("--no-index", *dist.glob("*.whl"), installer="uv")

    def test_editable_with_uv(self, venv, clone):
        venv.check_install("--editable", clone, home=clone, installer="uv")

    @pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
    def test_in_a_conda_environment(self, tmp_path, dist):
        Conda(tmp_path / "conda").check_install("--no-index", *dist.glob("*.whl"))

    def test_without_root_on_a_read_only_file_system(self, venv, dist):
        nobody = ["unshare", "--map-user=65534", "--map-group=65534"]
        freeze = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && '
        freeze += 'mount -o remount,bind,ro / && exec "$@"'
        frozen = ["unshare", "--map-root-user", "--mount", "sh", "-c", freeze, venv.folder, *nobody]
        if subprocess.run([*frozen, "true"], check=False).returncode:
            pytest.skip("needs user namespaces")
        pip = [sys.executable, "-m", "pip", "--python", venv.python]
        call(*nobody, *pip, "install", "--no-index", "--no-compile", *dist.glob("*.whl"))
        assert "Read-only" in call(*frozen, "touch", venv.packages / "probe", succeeds=False)
        output = call(*frozen, venv.python, "-c", textwrap.dedent(HOT_LOOP), env={"KTJIT": "1"})
        assert output.splitlines()[0] == "4499998500000 True"

    @pytest.mark.skipif(sys.version_info < (3, 15), reason="PEP 829 is new in 3.15")
    def test_with_a_start_file(self, venv, clone):
        venv.pip("install", clone, env={"KTJIT_HOOK": "start"})
        assert [path.name for path in venv.packages.glob("ktjit.[ps]t*")] == ["ktjit.start"]
        assert venv.run(HOT_LOOP, "1").splitlines()[0] == "4499998500000 True"
        modules = venv.run(MODULES, None).split()
        assert "ktjit" not in modules
        # Once this fails, a .start file costs nothing, and should be the default.
        assert "pkgutil" in modules
        venv.pip("uninstall", "--yes", "ktjit")
        assert not venv.files()

    def test_wheel_needs_no_library_but_the_systems_own(self, venv, dist):
        venv.pip("install", "--no-index", *dist.glob("*.whl"))
        for line in call("ldd", *venv.packages.glob("ktjit/_engine*.so")).splitlines():
            system = line.split()[0].startswith(
                ("libc.", "libm.", "libgcc_s.", "linux-", "/lib64/")
            )
            assert system or str(venv.packages) in line

    def test_licences_are_shipped(self, dist):
        with (
            zipfile.ZipFile(*dist.glob("*.whl")) as wheel,
            tarfile.open(*dist.glob("*.gz")) as sdist,
        ):
            for names in wheel.namelist(), sdist.getnames():
                assert {"LICENSE", "asmjit.txt", "mimalloc.txt"} <= {Path(n).name for n in names}

    def test_wheel_has_types_and_no_sources(self, dist):
        with zipfile.ZipFile(*dist.glob("*.whl")) as wheel:
            names = {name for name in wheel.namelist() if ".dist-info/" not in name}
        assert {"ktjit/py.typed", "ktjit/_engine.pyi"} <= names
        assert {name.split("/")[0] for name in names} == {"ktjit", "ktjit.libs", "ktjit.pth"}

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
