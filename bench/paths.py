"""Where the benchmarks and their cache lie."""

from pathlib import Path

BENCH = Path(__file__).resolve().parent
CHECKOUT = BENCH.parent
CACHE = CHECKOUT / "build" / "bench"
PACKAGES = CACHE / "packages"
PYPERFORMANCE = PACKAGES / "pyperformance" / "data-files" / "benchmarks"
