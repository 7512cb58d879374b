"""Where the benchmarks and their cache lie."""

import sys
from pathlib import Path

BENCH = Path(__file__).resolve().parent
CHECKOUT = BENCH.parent
CACHE = CHECKOUT / "build" / "bench"
PACKAGES = CACHE / "packages"
PYPERFORMANCE = PACKAGES / "pyperformance" / "data-files" / "benchmarks"


def pinned_folder(name: str) -> Path:
    """Bytecode caches and C extensions suit one Python only, so each has its own folder."""
    return CACHE / f"{name}-{sys.implementation.cache_tag}"
