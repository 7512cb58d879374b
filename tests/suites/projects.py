"""Real projects' own test suites, each as one unit."""

import hashlib
import os
import shutil
import sys
import tarfile
from dataclasses import dataclass, field
from pathlib import Path

from .execution import BUILD, SetupError, Unit, set_up

HOME = BUILD / f"projects-3.{sys.version_info.minor}"
PYTEST = "pytest==8.4.2"
HYPOTHESIS = "hypothesis==6.142.4"
# The pinned coverage.py has no C tracer for 3.15.
TRACER = "ctrace" if sys.version_info < (3, 15) else "pytrace"


@dataclass(frozen=True)
class Project:
    name: str
    version: str
    arguments: str  # For pytest, in the unpacked sdist.
    needs: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    from_sdist: bool = True


PROJECTS = [
    Project("attrs", "25.4.0", "tests --ignore=tests/test_pyright.py", (HYPOTHESIS, "cloudpickle")),
    Project("jinja2", "3.1.6", "tests", ("trio==0.31.0",)),
    Project(
        "sqlalchemy",
        "2.0.44",
        "--db=sqlite --db=aiosqlite test/base test/ext/asyncio test/sql/test_compiler.py "
        "test/orm/test_query.py test/orm/test_session.py test/orm/test_unitofworkv2.py",
        ("greenlet==3.2.4", "aiosqlite==0.21.0"),
    ),
    Project(
        "sympy",
        "1.14.0",
        "sympy/core/tests/test_arit.py sympy/core/tests/test_basic.py "
        "sympy/core/tests/test_expand.py sympy/core/tests/test_expr.py "
        "sympy/core/tests/test_numbers.py sympy/logic sympy/polys/tests/test_densearith.py "
        "sympy/polys/tests/test_factortools.py sympy/polys/tests/test_polytools.py "
        "sympy/polys/tests/test_rings.py sympy/ntheory/tests/test_factor_.py",
        (HYPOTHESIS,),
    ),
    # Even the metadata of NumPy's sdist takes a full build, and its wheel has the same tests.
    Project(
        "numpy",
        "2.3.4",
        "numpy/_core/tests/test_indexing.py numpy/_core/tests/test_numeric.py "
        "numpy/_core/tests/test_scalarmath.py numpy/lib/tests/test_function_base.py "
        "numpy/ma/tests/test_core.py numpy/polynomial",
        (HYPOTHESIS,),
        {"OPENBLAS_NUM_THREADS": "1"},
        from_sdist=False,
    ),
    Project(
        "coverage",
        "7.11.0",
        "--import-mode=append "  # The sdist's own copy of the package lacks the C tracer.
        "tests/test_api.py tests/test_arcs.py tests/test_context.py tests/test_coverage.py "
        "tests/test_data.py tests/test_oddball.py tests/test_parser.py tests/test_templite.py",
        (HYPOTHESIS, "flaky==3.8.1"),
        {"COVERAGE_TESTING": "True", "COVERAGE_CORE": TRACER},
    ),
    Project("more-itertools", "10.8.0", "tests"),
    Project("toolz", "1.1.0", "toolz"),
    Project(
        "networkx",
        "3.5",
        "networkx/classes networkx/algorithms/shortest_paths networkx/algorithms/traversal "
        "networkx/algorithms/tree",
    ),
]


def install(project: Project) -> Path:
    """Return a folder with the project and what it needs in `site`, and its sdist in `source`."""
    pinned = f"{project.name}=={project.version}"
    requirements = [pinned, PYTEST, *project.needs]
    folder = HOME / f"{project.name}-{hashlib.sha256(repr(requirements).encode()).hexdigest()[:8]}"
    if (folder / "ready").exists():
        return folder
    print(f"Installing {pinned} into {folder}", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    pip = [sys.executable, "-m", "pip"]
    set_up([*pip, "install", "--target", folder / "site", *requirements])
    if project.from_sdist:
        set_up([*pip, "download", "--no-deps", "--no-binary", project.name, "-d", folder, pinned])
        [archive] = folder.glob("*.tar.gz")
        with tarfile.open(archive) as tar:
            tar.extractall(folder, filter="data")
        (folder / archive.name.removesuffix(".tar.gz")).rename(folder / "source")
    (folder / "ready").touch()
    return folder


def unit(project: Project) -> Unit:
    folder = install(project)
    site = folder / "site"
    cwd = folder / "source" if project.from_sdist else site
    # pytest would otherwise search upwards and find ktjit's configuration.
    (folder / "pytest.ini").write_text("[pytest]\n")
    # -P, so that the installed package with its extension modules is the one under test.
    arguments = ["-P", "-m", "pytest", "-p", "ktjit_pytest", "-p", "no:cacheprovider", "-q"]
    arguments += ["--override-ini=addopts=", "--continue-on-collection-errors", "--tb=short"]
    arguments += ["-m", "not slow and not tooslow", *project.arguments.split()]
    env = {
        "CI": "true",  # Hypothesis then has fixed seeds and no deadlines.
        "PATH": os.pathsep.join(
            [str(site / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]
        ),
        "PYTEST_ADDOPTS": "",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    return Unit(project.name, tuple(arguments), folder, (site,), cwd, env | project.env)


def units(names: list[str]) -> list[Unit]:
    known = {project.name: project for project in PROJECTS}
    if unknown := [name for name in names if name.lower() not in known]:
        raise SetupError(f"no such project: {', '.join(unknown)}. There are: {', '.join(known)}")
    return [unit(known[name.lower()]) for name in names or known]
