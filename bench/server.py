"""`python -m bench server`: a web application's throughput, latency and memory."""

import argparse
import contextlib
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from bench import engines, packages, report
from bench.engines import BASELINE, KTJIT
from bench.measure import Effort, Turns
from bench.progress import Progress
from bench.results import Cell, RowResult, SuiteResult
from bench.server_process import BATCH_SIZE, Server, serving
from bench.table import format_seconds

_MEMORY_READINGS = 6

# By its label, a figure's value and how to print it.
_Figures = dict[str, tuple[float, Callable[[float], str]]]


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms"


def _figures(server: Server, seconds: list[float]) -> _Figures:
    """The server counts as warm in the second half of the run."""
    batches, half = server.batches, len(server.batches) // 2
    latencies = [latency for batch in batches[half:] for latency in batch.latencies]
    percentiles, elapsed = statistics.quantiles(latencies, n=100), sum(seconds[half:])
    generating = sum(batch.generator_seconds for batch in batches[half:])
    figures: _Figures = {
        "Requests a second, warm": (len(latencies) / elapsed, "{:.0f}".format),
        "Median latency, warm": (percentiles[49], _milliseconds),
        "99th percentile, warm": (percentiles[98], _milliseconds),
        "Load generator's share of the time": (generating / elapsed, "{:.1%}".format),
    }
    if server.longest_pause is not None:
        figures["Longest pause"] = server.longest_pause, format_seconds
    for reading in range(1, _MEMORY_READINGS + 1):
        done = math.ceil(len(batches) * reading / _MEMORY_READINGS)
        label = f"RSS after {done * BATCH_SIZE:,} requests"
        figures[label] = batches[done - 1].resident_bytes, report.format_bytes
    return figures


def _measure(servers: Mapping[str, Server], seconds_each: float) -> dict[str, Cell]:
    progress = Progress(1)
    progress.start("server")
    turns = Turns(servers, progress)
    for name, server in servers.items():
        with turns.turn(name, "starting"):
            server.poll()
    deadline = time.monotonic() + seconds_each * len(servers)
    while turns.working() and time.monotonic() < deadline:
        turns.sample(2)
    turns.check()
    progress.clear()
    return turns.cells


def _print_table(figures: Mapping[str, _Figures]) -> None:
    compared = len(figures) == 2
    report.print_heading("", [*map(engines.title, figures), *["Ratio"] * compared])
    for label in dict.fromkeys(label for own in reversed([*figures.values()]) for label in own):
        entries = [own.get(label) for own in figures.values()]
        cells = [entry[1](entry[0]) if entry else "-" for entry in entries]
        if compared:
            off, on = entries
            cells.append(f"{on[0] / off[0]:.2f}" if off and on else "-")
        report.print_line(label, *cells)


def run(args: argparse.Namespace, effort: Effort) -> int:
    names = report.choose([BASELINE, KTJIT], args.engines or [])
    found = [engine for engine in engines.find_all(names, {}) if engine.name in names]
    libraries = packages.ensure_pinned("server", pure=True)
    table = report.Report(SuiteResult("server", "batches"), found, args.quick, args.json)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        servers = {
            e.name: stack.enter_context(
                serving(e.with_path(libraries), Path(folder), effort.timeout)
            )
            for e in found
        }
        cells = _measure(servers, args.seconds or (10 if args.quick else 30))
    figures = {
        n: _figures(servers[n], cell.seconds) for n, cell in cells.items() if not cell.failure
    }
    for name, own in figures.items():
        cells[name].figures = {label: value for label, (value, _) in own.items()}
    table.record(RowResult("bookshop", cells))
    if figures:
        _print_table(figures)
    return table.finish()
