"""KTJIT_DEBUG: each switch does what it says, and none changes a result."""

import functools
import json

import pytest

from support import run

PROGRAM = """
import json, ktjit
class Vec:
    def __init__(self, x, y): self.x, self.y = x, y
    def __add__(self, other): return Vec(self.x + other.x, self.y + other.y)
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def squares(n):
    for i in range(n): yield i * i
def work():
    position, counts, text = Vec(0, 0.0), {}, ""
    for i in range(3000):
        position += Vec(i, 0.5)
        counts[i % 7] = counts.get(i % 7, 0) + 1
        try: text += str(10 // (i % 50))
        except ZeroDivisionError: text = text[:3]
    return [vars(position), counts, text]
result = [work(), fib(18), sum(squares(3000))]
stats, versions = ktjit.stats(), ktjit.versions(work)
print(json.dumps({"result": result, "versions": versions, **stats}))
"""


@functools.cache
def report(debug, mode="1"):
    process = run(PROGRAM, mode, {"KTJIT_DEBUG": debug})
    assert process.returncode == 0, process.stderr
    found = json.loads(process.stdout) | {"stderr": process.stderr}
    assert mode == "0" or found["result"] == report("", "0")["result"]
    return found


@pytest.mark.parametrize(
    "switch",
    ["spill"] + [f"without={name}" for name in ("peeling", "reuse", "dead-code", "conditions")],
)
def test_a_switch_changes_the_code_and_not_the_result(switch):
    found = report(f"verify,{switch}")
    assert found["stderr"] == ""
    assert found["compiled"] > 0
    assert found["code_bytes"] != report("verify")["code_bytes"]


def test_without_inlining():
    assert report("verify,without=inlining")["compiled"] > report("verify")["compiled"]


@pytest.mark.parametrize("seed", [1, 2])
def test_forced_exits(seed, jit_mode):
    assert report(f"verify,exits={seed}", jit_mode)["exits"] > report("verify", jit_mode)["exits"]


@pytest.mark.parametrize("seed", [1, 2])
def test_forced_invalidation(seed):
    assert report(f"verify,invalidate={seed}")["invalidated"] > report("verify")["invalidated"]


@pytest.mark.parametrize("limit", [0, 1, 2])
def test_limit_compiles_only_the_first_versions(limit):
    assert report(f"limit={limit}")["compiled"] == limit


def test_log_names_each_version():
    found = report("log")
    assert "ktjit: compiled work from line " in found["stderr"]
    assert found["stderr"].count("ktjit: compiled ") >= found["compiled"]


def test_dump_prints_the_graph():
    assert "ktjit: work: final IR\nb0:\n" in report("dump")["stderr"]


@pytest.mark.parametrize("switch", ["fast", "without=references", "limit=x", "verify=1", "exits"])
def test_an_unknown_switch_warns_in_one_line(switch):
    found = report(switch)
    assert found["stderr"] == f"ktjit: KTJIT_DEBUG has no switch {switch!r}\n"
    assert found["compiled"] > 0
