"""Functions of a chosen shape and size, to see how the cost of compiling grows."""

import dis
from collections.abc import Callable
from typing import Any

SIZES = (100, 300, 1_000, 3_000, 10_000)

# Each block feeds the next and the result, so that no pass can drop one. The values stay small
# ints, and both arms of each branch are taken.
SHAPES = {
    "straight": "    {a} = ({a} * {k} + {b}) & 0xFFFF\n",
    "branchy": (
        "    if {b} & 0x1000:\n"
        "        {a} = ({a} + {b} + {k}) & 0xFFFF\n"
        "    else:\n"
        "        {a} = ({a} * 3 + {k}) & 0xFFFF\n"
    ),
    "loops": "    for i in range(3):\n        {a} = ({a} * {k} + {b} + i) & 0xFFFF\n",
}


def _define(shape: str, blocks: int) -> Callable[[int], int]:
    body = "".join(
        SHAPES[shape].format(a="abcd"[i % 4], b="abcd"[(i - 1) % 4], k=2 * (i % 100) + 3)
        for i in range(blocks)
    )
    source = f"def generated(x):\n    a = b = c = d = x\n{body}    return a + b + c + d\n"
    namespace: dict[str, Any] = {"__name__": "generated"}
    exec(compile(source, f"<{shape}>", "exec"), namespace)
    function: Callable[[int], int] = namespace["generated"]
    return function


def _length(function: Callable[[int], int]) -> int:
    return sum(1 for _ in dis.get_instructions(function))


def generate(shape: str, instructions: int) -> Callable[[int], int]:
    """A new function of about so many bytecode instructions."""
    empty = _length(_define(shape, 0))
    per_block = (_length(_define(shape, 8)) - empty) / 8
    return _define(shape, round((instructions - empty) / per_block))
