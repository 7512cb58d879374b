"""What keeps ktjit from costing more than it gains: sampling, trials and compiling in steps."""

import json
import textwrap

import pytest

from support import run

# A program counts as large once it has a hundred versions.
LARGE = """
import dis, sys, time, ktjit
def make():
    names = {}
    exec("def made(n):\\n total = 0\\n for i in range(n): total += i\\n return total", names)
    return names["made"]
kept = []
while ktjit.stats()["compiled"] < 100:
    kept.append(make())
    kept[-1](20_000)
def lukewarm(items):
    total = 0
    for item in items:
        total += item
    return total
def other(): pass
def mute():
    # A sample may have begun, so it can take more than one try.
    for _ in range(50):
        lukewarm([1, 2]), other()
        if dis._all_opname[lukewarm.__code__._co_code_adaptive[0]] == "RESUME":
            return
        time.sleep(0.001)
    sys.exit("it is never muted")
"""


def output(source, mode="1", debug="verify"):
    result = run(source, mode, {"KTJIT_DEBUG": debug})
    assert result.returncode == 0, result.stderr
    return result


def in_large_program(source):
    return output(LARGE + textwrap.dedent(source)).stdout


def test_muted_code_is_compiled_once_it_gets_hot():
    shown = in_large_program("""
        mute()
        def hot():
            for _ in range(1000):
                lukewarm([1, 2, 3]), other()
        while not ktjit.versions(hot) or not ktjit.versions(hot)[-1]["callees"]:
            hot()
        print(*sorted(ktjit.versions(hot)[-1]["callees"]))
    """)
    assert shown == "lukewarm other\n"


def test_new_loops_and_recursions_are_not_muted():
    shown = in_large_program("""
        def fib(n):
            return n if n < 2 else fib(n - 1) + fib(n - 2)
        def ping(n):
            return n if n < 2 else pong(n - 1) + pong(n - 2)
        def pong(n):
            return ping(n)
        def count(n):
            for i in [0] * n:
                pass
        for function, much in (fib, 29), (ping, 29), (count, 3_000_000):
            function(3), other(), mute()
            function(much)
            print(bool(ktjit.versions(function) or function is ping and ktjit.versions(pong)))
    """)
    assert shown == "True\n" * 3


MUTE_LOOP = """
JUMP = next(i.offset for i in dis.get_instructions(lukewarm) if i.opname == "JUMP_BACKWARD")
def mute_loop():
    for _ in range(16):
        lukewarm([]), other()
    # Each turn takes a period, and lets its sample pass.
    for _ in range(40):
        time.sleep(0.002), lukewarm([1]), other()
        if dis._all_opname[lukewarm.__code__._co_code_adaptive[JUMP]].startswith("JUMP_BACKWARD"):
            return
        sum(range(4_000_000))
    sys.exit("its loop is never muted")
mute_loop()
"""


def test_a_muted_loop_is_compiled_once_it_gets_hot():
    shown = in_large_program(
        MUTE_LOOP
        + "while not ktjit.versions(lukewarm):\n    total = lukewarm(range(500))\nprint(total)"
    )
    assert shown == "124750\n"


@pytest.mark.parametrize(
    ("before", "items"),
    [
        ("", "[-1] * 2_000_000"),
        ("hear_loop()", "itertools.chain([1, 2], map(operator.call, [rare]), range(1_000_000))"),
    ],
    ids=["muted, and calls compiled code", "heard, and calls lukewarm code once"],
)
def test_one_long_run_of_a_lukewarm_loop_is_compiled(before, items):
    source = f"""
        import itertools, operator
        def rare():
            return other() or 0
        def hear_loop():
            while dis._all_opname[lukewarm.__code__._co_code_adaptive[JUMP]].startswith("JUMP"):
                time.sleep(0.002), other()
            time.sleep(0.001)
        {before}
        lukewarm({items})
        print(bool(ktjit.versions(lukewarm)))
    """
    large = LARGE.replace("total += item", "total += kept[0](1) if item < 0 else item")
    assert output(large + MUTE_LOOP + textwrap.dedent(source)).stdout == "True\n"


@pytest.mark.parametrize("where", ["set_events(1,", "set_local_events(1, lukewarm.__code__,"])
def test_other_tools_hear_a_muted_loop(where):
    source = f"""
        jumps, tool = [], sys.monitoring
        tool.use_tool_id(1, "test")
        tool.register_callback(1, tool.events.JUMP, lambda code, *_: jumps.append(code))
        tool.{where} tool.events.JUMP)
        for _ in range(40):
            lukewarm([1, 2]), other(), time.sleep(0.001)
        print(jumps.count(lukewarm.__code__))
    """
    assert in_large_program(MUTE_LOOP + textwrap.dedent(source)) == "80\n"


def test_a_program_of_many_lukewarm_functions_is_sampled():
    source = LARGE.replace('ktjit.stats()["compiled"] < 100', "len(kept) < 200")
    shown = output(source.replace("(20_000)", "(20)") + "mute()\nprint(ktjit.stats()['compiled'])")
    assert int(shown.stdout) < 10


def test_a_tool_that_stops_stepping_keeps_its_other_events():
    shown = in_large_program("""
        calls, events = [], sys.monitoring.events
        sys.monitoring.use_tool_id(1, "test")
        sys.monitoring.register_callback(1, events.PY_START, lambda code, _: calls.append(code))
        mute()
        sys.monitoring.set_events(1, events.PY_START | events.INSTRUCTION)
        other()
        sys.monitoring.set_events(1, events.PY_START)
        for _ in range(20):
            lukewarm([]), other(), time.sleep(0.002)
        print(calls.count(other.__code__))
    """)
    assert shown == "21\n"


@pytest.mark.parametrize(
    "attach",
    [
        "sys.setprofile(lambda frame, event, _: event == 'call' and note(frame.f_code))",
        "sys.settrace(lambda frame, event, _: note(frame.f_code))",
        "listen(); sys.monitoring.set_events(1, sys.monitoring.events.PY_START)",
        "listen(); sys.monitoring.set_local_events(1, lukewarm.__code__, 1)",
    ],
)
def test_other_tools_hear_muted_code(attach):
    shown = in_large_program(f"""
        calls = []
        def note(code, *_):
            calls.extend([1] * (code is lukewarm.__code__))
        def listen():
            sys.monitoring.use_tool_id(1, "test")
            sys.monitoring.register_callback(1, sys.monitoring.events.PY_START, note)
        mute()
        {attach}
        for _ in range(40):
            lukewarm([1]), other(), time.sleep(0.001)
        print(len(calls))
    """)
    assert shown == "40\n"


@pytest.mark.parametrize("change", ["del lukewarm", "ktjit.disable()", "ktjit.never(lukewarm)"])
def test_muted_code_may_go_away(change):
    shown = in_large_program(f"""
        lukewarm.__code__ = lukewarm.__code__.replace()
        mute()
        {change}
        other(), ktjit.enable(), time.sleep(0.05)
        print(make()(100_000))
    """)
    assert shown == "4999950000\n"


BUSY = """
import json, ktjit
from decimal import Decimal
def busy(n, step):
    total, marks = Decimal(0), []
    for i in range(n):
        total = (total + step) * 1 - 0
        if i % 1000 == 0:
            marks.append(bool(ktjit.versions(busy)))
    return str(total), marks
def light(n):
    total = 0
    for i in range(n):
        total += i
    return total
def caller(turns):
    return [busy(turns, Decimal("0.5"))[0] for _ in range(30_000 // turns)][-1]
"""


@pytest.mark.parametrize("call", ["busy(30_000, Decimal('0.5'))[0]", "caller(3)", "caller(300)"])
def test_a_loop_that_loses_is_withdrawn(call, jit_mode):
    source = f"""{BUSY}
print({call}, light(30_000))
print(json.dumps([ktjit.versions(busy), bool(ktjit.versions(light)), str(ktjit.explain(busy))]))"""
    result = output(source, jit_mode, "verify,withdraw,log,without=inlining")
    values, described = result.stdout.splitlines()
    assert values == output(source, "0").stdout.splitlines()[0]
    assert "ktjit: compiled busy" in result.stderr
    versions, keeps_light, explanation = json.loads(described)
    assert (versions, keeps_light) == ([], True)
    assert "was no faster than the interpreter" in explanation


def test_a_loop_that_wins_keeps_its_version():
    """Its rare escapes make it doubtful, and the rest is about fifty times as fast."""
    source = f"""
        import ktjit
        def mostly_numbers(n):
            x = 0.0
            for i in range(n):
                {"x = x * 0.5 + i; " * 40}
                if i < 300:
                    dir(x), vars(ktjit), repr(ktjit), ascii(x)
            return x
        mostly_numbers(1_000_000)
        print(sum(version["exits"] for version in ktjit.versions(mostly_numbers)) > 0)
    """
    assert output(source, debug="").stdout == "True\n"


def test_code_with_a_second_loop_is_not_withdrawn():
    source = BUSY.replace(
        "    return str(total)", "    for _ in marks: pass\n    return str(total)"
    )
    shown = output(f"{source}print(busy(30_000, Decimal(1))[1][-1])", debug="verify,withdraw")
    assert shown.stdout == "True\n"


HUGE = """
import ktjit
SCALE = 3
body = "".join(f"        x = (x * SCALE + len(str(x)) + {i}) % 9973\\n" for i in range(700))
exec(f"def huge(turns):\\n    x = 1\\n    for i in turns:\\n{body}    return x")
@ktjit.never
def has_paused(before, after):
    same = all(before[name] == after[name] for name in ("compiled", "declined"))
    return same and before["compile_seconds"] < after["compile_seconds"]
"""


@pytest.mark.parametrize(
    "meanwhile", ["pass", "SCALE += 1", "ktjit.disable(), ktjit.enable()", "ktjit.never(huge)"]
)
def test_the_program_runs_between_the_steps_of_a_long_compilation(meanwhile):
    source = f"""{HUGE}
@ktjit.never
def turns():
    global SCALE
    changed = False
    for i in range(1500):
        before = ktjit.stats()
        yield i
        if not changed and has_paused(before, ktjit.stats()):
            changed = True
            print(i)
            {meanwhile}
print(huge(turns()), bool(ktjit.versions(huge)))"""
    result = output(source, debug="log")
    assert "ktjit: paused huge" in result.stderr
    turn, value, compiled = result.stdout.split()
    plain = source.replace("and has_paused(before, ktjit.stats())", f"and i == {turn}")
    assert value == output(plain, "0").stdout.split()[1]
    assert compiled == str("never" not in meanwhile)
