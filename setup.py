"""Teaches setuptools to build the engine with CMake and to install the start-up hook.

Environment variables:

    CMAKE_ARGS       more arguments for CMake's configure step
    KTJIT_BUILD_DIR  a CMake build folder to reuse, in place of a fresh one
    KTJIT_HOOK       `start` installs the hook as a .start file, which needs Python 3.15
"""

import os
import platform
import shlex
import shutil
import subprocess
import sys
import sysconfig
import textwrap
from pathlib import Path
from typing import cast

from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.command.install import install
from setuptools.errors import CompileError, SetupError

ROOT = Path(__file__).resolve().parent
STARTUP_HOOK = ROOT / "src" / "ktjit.pth"


def can_serve() -> bool:
    """Whether the engine runs on this Python. Elsewhere only the Python package is installed."""
    return (
        sys.implementation.name == "cpython"
        and (platform.system(), platform.machine()) == ("Linux", "x86_64")
        and sys.maxsize > 2**32
        and not sysconfig.get_config_var("Py_GIL_DISABLED")
    )


def hook_files() -> dict[str, str]:
    """What has Python look at KTJIT as it starts, by file name."""
    hook = STARTUP_HOOK.read_text()
    # For any .start file (PEP 829), `site` imports pkgutil, re and all that they need, at every
    # start. It honours the import line of a .pth file until 3.18.
    if os.environ.get("KTJIT_HOOK") != "start":
        return {STARTUP_HOOK.name: hook}
    if sys.version_info < (3, 15):
        raise SetupError("KTJIT_HOOK=start needs Python 3.15")
    return {
        "ktjit.start": "_ktjit_start:start\n",
        "_ktjit_start.py": "def start():\n" + textwrap.indent(hook, "    "),
    }


def cmake(*args: str | Path) -> None:
    if not shutil.which("cmake"):
        raise CompileError("ktjit needs CMake. On Debian or Ubuntu: sudo apt-get install cmake")
    if subprocess.run(["cmake", *args], check=False).returncode:
        raise CompileError("CMake could not build ktjit's engine; its message is above")


class BuildEngine(build_ext):
    def build_extension(self, ext: Extension) -> None:
        # As deep as the Makefile's folders, so that ccache sees the same relative paths.
        default = ROOT / "build" / f"pip-{sysconfig.get_config_var('SOABI')}" / "cmake"
        folder = os.environ.get("KTJIT_BUILD_DIR", default)
        options = [f"-DPython_EXECUTABLE={sys.executable}"]
        if "KTJIT_BUILD_DIR" not in os.environ:
            # The cache of an earlier run names tools in a build environment that pip has deleted.
            options += ["--fresh", *(["-GNinja"] if shutil.which("ninja") else [])]
        options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.process_cpu_count() or 1)
        prefix = Path(self.get_ext_fullpath(ext.name)).resolve().parent.parent
        strip = [] if self.editable_mode or self.debug else ["--strip"]

        cmake("-S", ROOT, "-B", folder, *options)
        cmake("--build", folder, "--target", "engine", "--parallel", jobs)
        cmake("--install", folder, "--prefix", prefix, *strip)


class BuildPackage(build_py):
    def run(self) -> None:
        super().run()
        # An editable wheel takes nothing from the build folder, so there the hook goes straight to
        # the folder that becomes the wheel.
        if self.editable_mode:
            folder = cast(install, self.get_finalized_command("install")).install_lib
        else:
            folder = self.build_lib
        assert folder
        self.mkpath(folder)
        # An earlier build may have chosen the other hook.
        for name in ("ktjit.pth", "ktjit.start", "_ktjit_start.py"):
            Path(folder, name).unlink(missing_ok=True)
        for name, text in hook_files().items():
            Path(folder, name).write_text(text)


class PlatformDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        # Tagged as pure, a wheel without the engine would be reused for Pythons that can have one.
        return True


setup(
    distclass=PlatformDistribution,
    ext_modules=[Extension("ktjit._engine", sources=[])] if can_serve() else [],
    cmdclass={"build_ext": BuildEngine, "build_py": BuildPackage},
)
