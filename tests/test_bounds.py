"""Past a limit ktjit declines and the program runs on, and churn leaves memory flat."""

import gc
import operator
import re
import resource
import types
from pathlib import Path

from test_harness import HOT, checked, define, entries, equal, ktjit, never, outcome, warm

HEADER = Path(__file__).parent.parent / "src/jit/limits.h"
LIMITS = {
    name: int(value.replace("'", ""))
    for name, value in re.findall(r"kMax(\w+) = ([\d']+)", HEADER.read_text())
}
SLACK = 4 << 20  # bytes, which 100,000 leaks of 42 bytes would pass


def resident_bytes():
    gc.collect()
    ktjit.stats()  # frees the versions that have been discarded
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def long_function(statements):
    return define("a += 1\n" * statements + "return a", {}), statements


def many_locals(count):
    return define("".join(f"v{i} = " for i in range(count)) + "a + 1\nreturn v0", {}), 1


def wide_and_long(statements):
    names = "".join(f"v{i} = " for i in range(LIMITS["Slots"] - 10))
    return define(f"{names}a\n" + "a += 1\n" * statements + "return a", {}), statements


def many_parameters(count):
    return define("a + p0", {}, "a, " + ", ".join(f"p{i}=1" for i in range(count))), 1


# How to make a function of some size, a size within the limit, and one past it.
SIZES = {
    "instructions": (long_function, 1000, LIMITS["CodeUnits"] // 4),
    "locals": (many_locals, LIMITS["Slots"] // 2, LIMITS["Slots"] + 1),
    "both": (wide_and_long, 10, LIMITS["SlotsTimesInstructions"] // LIMITS["Slots"]),
    "parameters": (many_parameters, 30, 300),
}


@checked(rows=SIZES, modes=["eager"])
def test_a_function_past_a_limit_is_interpreted(_, row):
    make, within, past = row
    function, result = make(within)
    equal(outcome(warm(function, 0), 0), repr(result))
    function, result = make(past)
    caller = warm(define("g(a)", {"g": function}), 0)
    for _ in range(10):
        equal((outcome(function, 0), outcome(caller, 0)), (repr(result),) * 2)
    equal(entries(function), [])


@checked
def test_a_chain_of_calls_is_deeper_than_inlining_goes():
    depth = 3 * LIMITS["InlineDepth"]
    namespace = {}
    exec("".join(f"def f{i}(x): return f{i + 1}(x) + 1\n" for i in range(depth)), namespace)
    exec(f"def f{depth}(x): return 1 // x", namespace)
    first = warm(namespace["f0"], 1)
    equal(outcome(first, 1), repr(depth + 1))
    equal(outcome(first, 0).count("'f"), depth + 1)


@checked
def test_versions_of_one_function_are_capped():
    namespace = {}
    exec("def walk(x, n): return walk(x, n - 1) if n else x", namespace)
    for i in range(4 * LIMITS["QuietVersions"]):
        namespace[f"value{i}"] = value = type(f"C{i}", (), {})()
        caller = warm(define(f"walk(value{i}, a)", namespace), 5)
        assert operator.call(caller, 5) is value
    count = entries(namespace["walk"]).count("direct call")
    assert 0 < count <= LIMITS["QuietVersions"] + 1, count


@checked(modes=["eager"])
def test_a_function_that_keeps_losing_its_version_is_left_to_the_interpreter():
    count = 3 * LIMITS["Rounds"]
    names = [f"name{i}" for i in range(count)]
    function = warm(define(" + ".join(names), dict.fromkeys(names, 0)), 0)
    discarded = 0
    for i, name in enumerate(names):
        discarded += len(entries(function))
        function.__globals__[name] = 1
        equal({outcome(function, 0) for _ in range(200)}, {repr(i + 1)})
    assert 1 < discarded <= LIMITS["Rounds"], discarded


@checked(modes=["1"])
def test_discarded_code_is_freed():
    function = warm(define("a + STEP", {"STEP": 1}), 1)
    (version,) = ktjit.versions(function)
    before = ktjit.stats()["code_bytes"]
    function.__globals__["STEP"] = 2
    equal(ktjit.stats()["code_bytes"], before - version["code_bytes"])


@checked
def test_code_that_is_discarded_while_it_runs_is_freed_afterwards():
    sizes = []

    @never
    def change(i):
        if i == HOT:
            sizes.append(sum(version["code_bytes"] for version in ktjit.versions(function)))
            ktjit.disable()
            sizes.append(ktjit.stats()["code_bytes"])

    function = define(f"for i in range({2 * HOT}): a(i)\nreturn i", {})
    equal(function(change), 2 * HOT - 1)
    assert sizes[1] >= sizes[0] > 0, sizes
    equal(ktjit.stats()["code_bytes"], 0)


@never
def assert_flat(step, count):
    for i in range(count // 10):
        step(i)
    before, code_before = resident_bytes(), ktjit.stats()["code_bytes"]
    for i in range(count // 10, count):
        step(i)
    growth = resident_bytes() - before, ktjit.stats()["code_bytes"] - code_before
    assert growth[0] < SLACK and growth[1] < 50_000, growth


def use(function, kind):
    return function(kind())


@checked(modes=["1"], debug="")
def test_generated_functions_and_classes_leave_memory_flat():
    template = define("a.value + 1", {}, "a").__code__

    def step(i):
        function = types.FunctionType(template.replace(co_name=f"f{i}"), globals())
        kind = type(f"C{i}", (), {"value": i})
        equal(use(function, kind), i + 1)
        if i % 1000 == 0:
            warm(function, kind())

    assert_flat(step, 100_000)
    assert ktjit.stats()["compiled"] >= 100


@checked(modes=["eager"], debug="")
def test_compiling_throwaway_code_leaves_memory_flat():
    template = define("a.value + STEP", {}, "a").__code__

    @never
    def step(i):
        function = types.FunctionType(template.replace(), {"STEP": 1})
        instance = type("C", (), {"value": i})()
        equal([function(instance) for _ in range(3)], [i + 1] * 3)
        if i % 100 == 0:
            gc.collect(1)

    assert_flat(step, 5000)
    assert ktjit.stats()["compiled"] >= 5000


@checked(
    rows=dict.fromkeys(["space['STEP'] = i", "space['get'] = lambda: i", "Settings.step = i"]),
    modes=["1"],
    debug="",
)
def test_a_million_rebindings_leave_memory_flat(rebinding, _):
    settings = type("Settings", (), {"step": 0})
    read = warm(
        define("STEP + get() + Settings.step", {"STEP": 0, "get": int, "Settings": settings}), 0
    )
    names = {"space": read.__globals__, "Settings": settings, "read": read}
    step = define(f"for i in range(a, a + 1000):\n    {rebinding}\n    assert read(0) == i", names)
    assert_flat(step, 1000)
    assert ktjit.stats()["invalidated"] < 2 * LIMITS["Rounds"], ktjit.stats()
