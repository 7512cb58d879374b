"""Runs many programs, in batches spread over processes."""

import multiprocessing
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from typing import NamedTuple

from .judge import Difference, Judge, Settings, difference, is_reference
from .program import generate
from .runner import compile_program

BATCH = 250


class Failure(NamedTuple):
    index: int
    batch_start: int
    source: str
    difference: Difference


class Tally(NamedTuple):
    counts: Counter
    failures: list[Failure]


def run_batch(judge: Judge, seed: int, only: tuple[str, ...], indices: range) -> Tally:
    sources = [generate(seed, index, only) for index in indices]
    blobs = [compile_program(source) for source in sources]
    plain = judge.run("plain", blobs)
    usable = [i for i, outcome in enumerate(plain) if is_reference(outcome)]
    counts = Counter(programs=len(blobs), skipped=len(blobs) - len(usable))
    failures = []
    for i, outcome in zip(usable, judge.run("compiled", [blobs[i] for i in usable]), strict=True):
        if outcome.seen:
            counts["compiled"] += outcome.seen.compiled
            counts["with_own_versions"] += outcome.seen.own_versions > 0
        if found := difference(plain[i], outcome):
            if judge.is_settled(blobs[i], plain[i]):
                failures.append(Failure(indices[i], indices.start, sources[i], found))
            else:
                counts["skipped"] += 1
    return Tally(counts, failures)


@cache
def _judge_of_this_process(settings: Settings) -> Judge:
    """Its workers end with this process, when their pipes close."""
    return Judge(settings)


def _run_batch_in_pool(settings: Settings, *arguments) -> Tally:
    return run_batch(_judge_of_this_process(settings), *arguments)


def run(settings: Settings, seed: int, only: tuple, indices: range, jobs: int) -> Iterator[Tally]:
    batches = [indices[start : start + BATCH] for start in range(0, len(indices), BATCH)]
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        yield from pool.map(partial(_run_batch_in_pool, settings, seed, only), batches)
    finally:
        pool.shutdown(cancel_futures=True)
