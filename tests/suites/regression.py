"""CPython's regression suite, as one unit for each module."""

import platform
from pathlib import Path

from .debian import fetch_test_package
from .execution import BUILD, DRIVERS, SetupError, Unit

HOME = BUILD / f"regression-{platform.python_version()}"
LIBRARY = HOME / "lib"
# Packages that take too long as one unit.
SPLIT = (
    "test_asyncio",
    "test_concurrent_futures",
    "test_multiprocessing_fork",
    "test_multiprocessing_forkserver",
    "test_multiprocessing_spawn",
)


def module_list(name: str) -> set[str]:
    lines = Path(__file__).with_name(name).read_text().splitlines()
    return {f"test_{word}" for line in lines for word in line.partition("#")[0].split()}


def modules_in(folder: Path) -> list[str]:
    names = []
    for path in sorted(folder.glob("test_*")):
        if path.name in SPLIT:
            names += [f"{path.name}.{name}" for name in modules_in(path)]
        elif path.suffix == ".py" or (path / "__init__.py").exists():
            names.append(path.stem)
    return names


def units(names: list[str], core: bool) -> list[Unit]:
    if not LIBRARY.exists():
        print(f"Fetching the regression suite into {LIBRARY}", flush=True)
        fetch_test_package(LIBRARY)
    available = modules_in(LIBRARY / "test")
    wanted = {name if name.startswith("test_") else f"test_{name}" for name in names}
    if unknown := wanted - {*available, *SPLIT}:
        raise SetupError(f"no such test module: {', '.join(sorted(unknown))}")
    if core:
        wanted |= module_list("regression_core.txt")
    wanted = wanted or set(available) - module_list("regression_excluded.txt")
    return [
        Unit(name, (str(DRIVERS / "ktjit_unittest.py"), name), HOME, (LIBRARY,))
        for name in available
        if name in wanted or name.partition(".")[0] in wanted
    ]
