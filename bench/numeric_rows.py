"""The rows of `python -m bench numeric`: which function of `loops`, on what input."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any


@dataclass(frozen=True)
class Loop:
    module: str
    function: str
    size: int
    # Makes the arguments from a generator and the size.
    arguments: Callable[[Random, int], tuple[Any, ...]]
    reduces: bool = False  # Whether its form in C returns a number.


def _floats(random: Random, size: int, count: int) -> list[array[float]]:
    return [array("d", (random.uniform(-1, 1) for _ in range(size))) for _ in range(count)]


def _bytes(random: Random, size: int, count: int) -> list[bytearray]:
    return [bytearray(random.randbytes(size)) for _ in range(count)]


def _integers(random: Random, size: int, count: int, code: str) -> list[array[int]]:
    return [array(code, data) for data in _bytes(random, size * array(code).itemsize, count)]


LOOPS = {
    "fnv1a": Loop("hashing", "fnv1a", 100_000, lambda r, n: (r.randbytes(n),)),
    "splitmix64": Loop("hashing", "splitmix64", 100_000, lambda r, n: (r.getrandbits(64), n)),
    "murmur": Loop("hashing", "murmur", 100_000, lambda r, n: (*_integers(r, n, 1, "Q"), 42)),
    "axpy": Loop("buffers", "axpy", 10_000, lambda r, n: (*_floats(r, n, 3), 2.5)),
    "diffuse": Loop("buffers", "diffuse", 100_000, lambda r, n: (*_floats(r, n, 2), 0.1)),
    "leaky_relu": Loop("buffers", "leaky_relu", 50_000, lambda r, n: (*_floats(r, n, 2), 0.01)),
    "blend": Loop("buffers", "blend", 1_000_000, lambda r, n: (*_bytes(r, n, 3), 77)),
    "mix_clipped": Loop(
        "buffers",
        "mix_clipped",
        441_000,
        lambda r, n: tuple(memoryview(a) for a in _integers(r, n, 3, "h")),
    ),
    "distance": Loop(
        "buffers", "distance", 200_000, lambda r, n: (*_integers(r, n, 2, "i"),), reduces=True
    ),
    "ctypes_cos": Loop("foreign", "integrate_cos", 100_000, lambda _, n: (10.0, n)),
}
