"""`ktjit.explain`, and the HTML forms that notebooks show."""

import re

from support import run

PROGRAM = """\
import functools, ktjit
SCALE = 2
class Point:
    def __init__(self, x): self.x = x
    def size(self): return self.x * SCALE
def work(values):
    total = 0
    for value in values:
        total += Point(value).size()
    return total
def grow(n):
    x = 2 ** 80
    for i in range(n):
        x = x + i
        try: int("?")
        except ValueError: pass
@functools.cache
def rare(): pass
"""


def output(source, mode="1", **env):
    result = run(PROGRAM + source, mode, env)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_it_tells_what_became_of_each_function():
    shown = output("""
work([1] * 5000); SCALE = 3; work([1] * 5000); grow(3000)
for function in work, Point(1).size, rare, grow: print(ktjit.explain(function))""")
    assert shown.startswith("work (snippet.py:6): compiled\n  version for the loop at line 8: ")
    for sentence in (
        "`SCALE` was rebound at snippet.py:20, which discarded 1 version",
        "Point.size (snippet.py:5): compiled as part of work",
        "rare (snippet.py:17): interpreted, as it has not run often enough",
        "some ints reach 2**63 (line 14)",
        "`int('?')` often raises an exception (line 15)",
    ):
        assert sentence in shown
    assert "IR of" not in shown


def test_an_inlined_callee_s_trouble_is_its_caller_s():
    shown = output("work([1, 0.5] * 5000); print(ktjit.explain(work))")
    assert "in `Point.size` (snippet.py:5), `self.x` is sometimes " in shown


def test_it_names_what_keeps_a_function_interpreted():
    source = "work([1] * 5000); print(ktjit.explain(work))"
    assert "`KTJIT_EXCLUDE` names it" in output(source, KTJIT_EXCLUDE="__main__:work")
    assert "ktjit is off" in output(source, "0")
    watched = "import sys; sys.setprofile(lambda *event: None)\n"
    assert "profiler or coverage tool is watching it" in output(watched + source)


def test_ir_and_machine_code_come_on_request_and_change_nothing():
    shown = output("""
work([1] * 5000)
before = ktjit.versions(work)
print(ktjit.explain(work, ir=True, asm=True))
assert ktjit.versions(work) == before and work([1] * 10) == 20""")
    ir, machine_code = shown.split("IR of the version")[1].split("machine code of the version")
    assert re.search(r"v\d+:i = Add", ir)
    assert re.search(r"[0-9a-f]+: +push +rbp", machine_code)


def test_it_has_times_while_a_report_is_being_taken(tmp_path):
    source = """
import time
values, end = [1] * 1_000_000, time.process_time() + 0.4
while time.process_time() < end: work(values)
print(ktjit.explain(work))"""
    shown = output(source, KTJIT_REPORT=tmp_path / "r.txt")
    assert re.search(r"\d\.\d\d s: \d+% compiled code", shown)


def test_the_html_forms_keep_names_as_text():
    shown = output("""
import sys
SCALE = "<b>"
def repeat(n): return [Point(i % 2).size() for i in range(n)]
repeat(5000)
print(ktjit.tree(sys.modules[__name__])._repr_html_(), ktjit.explain(repeat)._repr_html_())""")
    assert "<summary>class <code>Point</code></summary>" in shown
    assert "&#x27;&lt;b&gt;&#x27;" in shown and "<b>" not in shown
    assert "<code>def repeat(n): return" in shown


def test_it_rejects_what_is_no_function():
    assert "TypeError: expected a Python function" in run(PROGRAM + "ktjit.explain(len)").stderr
