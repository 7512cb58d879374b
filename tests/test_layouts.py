"""On a Python that is not laid out as expected, ktjit uses the API or stays off."""

import sys

import pytest

from support import run

WORK = """
    import ktjit

    class Node:
        def __init__(self, value, rest):
            self.value, self.rest = value, rest

    def work():
        chain = None
        for i in range(30_000):
            chain = Node((i * 0.5, [str(i)], {i: i}, {i}), chain if i % 50 else None)
        return chain.value

    print(work(), ktjit.stats()["compiled"] > 0)
"""
RESULT = "(14999.5, ['29999'], {29999: 29999}, {29999})"


@pytest.mark.parametrize("kind", ["type(lambda: 0)", "list", "set", "zip", "type(iter(range(1)))"])
def test_an_unknown_layout_leaves_the_program_interpreted(kind):
    # A class whose objects have grown, as they might in a later micro release.
    grow = f"""
    import ctypes
    ctypes.c_ssize_t.from_address(id({kind}) + 4 * 8).value += 8
    """
    result = run(grow + WORK, None)
    assert result.stdout == f"{RESULT} False\n"
    assert result.stderr == (
        "ktjit: running interpreted, because this Python's objects have an unknown layout\n"
    )


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc", "debug", "malloc_debug"])
def test_compiled_code_runs_on_any_allocator(allocator):
    result = run(WORK, "1", {"PYTHONMALLOC": allocator})
    assert (result.stdout, result.stderr) == (f"{RESULT} True\n", "")


def test_the_allocator_is_found_where_every_pool_is_one_block_from_full():
    source = """
    blocks = [i.to_bytes(8) for i in range(150_000)]
    blocks[::400] = [None] * len(blocks[::400])
    import ktjit
    print(ktjit._engine.knows_heap())
    """
    has_incremental_collector = (3, 14) <= sys.version_info < (3, 14, 5)
    result = run(source, None, {"PYTHONMALLOC": "pymalloc"})
    assert result.stdout == f"{not has_incremental_collector}\n"
