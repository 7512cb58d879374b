"""KTJIT_REPORT: what it says, where it goes, and that the program cannot tell."""

import json
import re
from html.parser import HTMLParser

import pytest

from support import run

# Work is measured in CPU time, so that each part gets its samples on any machine.
SPEND = """
import time, ktjit
@ktjit.never
def spend(seconds, function, *args):
    end = time.process_time() + seconds
    while time.process_time() < end:
        function(*args)
def spin(n=300_000):
    total = 0
    for i in range(n):
        total = (total + i) % 1000
    return total
"""
SHOP = (
    SPEND
    + """
import re
from decimal import Decimal
LIMIT = 3
WORD = re.compile(r"(\\w+) (\\w+)x")
def add_up(prices):
    total = 0
    for price in prices:
        total += price  # mixed
    return total
def below(n):
    return sum([i % 7 < LIMIT for i in range(n)])
def scan(pattern, text):
    return pattern.search(text)  # in re
@ktjit.never
def plod():
    total = 0
    for i in range(50_000):
        total += i
spend(0.05, add_up, [Decimal(1)] * 5)
below(5000)
LIMIT = 4  # rebound
below(5000)
spend(0.3, spin)
spend(0.3, plod)
spend(1.2, scan, WORD, "lorem ipsum " * 100)
"""
)
HOSTILE = "</code></style><img src=x onerror=alert(1)>\x1b[2J"
HOSTILE_PROGRAM = (
    SPEND
    + f"""
def shady(items):
    for item in items:
        item.value, "<script>alert(1)</script>"
shady.__code__ = shady.__code__.replace(co_qualname={HOSTILE!r})
kinds = [type({HOSTILE!r} + str(i), (), {{"value": i}}) for i in range(6)]
spend(0.3, shady, [kind() for kind in kinds] * 5000)
"""
)


def line_of(marker):
    return next(i for i, line in enumerate(SHOP.splitlines(), 1) if marker in line)


def reported(source, destination, **options):
    result = run(source, env={"KTJIT_REPORT": destination}, **options)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def functions_in(path):
    return {function["name"]: function for function in json.loads(path.read_text())["functions"]}


def texts(owner):
    return [reason["text"] for reason in owner["reasons"]]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "shop.json"
    reported(SHOP, path)
    return json.loads(path.read_text()), functions_in(path)


def test_time_goes_to_the_activity_and_function_that_used_it(shop):
    report, functions = shop
    assert sum(report["seconds"].values()) == pytest.approx(report["cpu_seconds"], rel=0.15)
    for name, activity in ("spin", "compiled"), ("plod", "interpreter"), ("scan", "c"):
        seconds = functions[name]["seconds"]
        assert seconds[activity] > 0.6 * sum(seconds.values()), (name, seconds)
    scan = report["functions"][0]
    assert (scan["name"], scan["line"]) == ("scan", line_of("def scan"))
    assert scan["file"].endswith("snippet.py")
    assert max(scan["source"], key=lambda line: line["seconds"])["text"].endswith("# in re")
    assert {version["entry"] for version in functions["spin"]["versions"]} & {"loop", "call"}


def test_the_reasons_name_what_to_change(shop):
    report, functions = shop
    mixed = f"`total` is sometimes int and sometimes Decimal (line {line_of('# mixed')})"
    assert mixed in texts(functions["add_up"])
    rebound = rf"`LIMIT` was rebound at snippet.py:{line_of('# rebound')}, which discarded \d+ v"
    assert any(re.match(rebound, text) for text in texts(functions["below"]))
    assert any(re.match(rebound, text) for text in texts(report))
    in_re = "most of the time is in `re`, where ktjit cannot help"
    assert any(text.startswith(in_re) for text in texts(report)), texts(report)
    assert texts(functions["plod"]) == ["it has `@ktjit.never`"]


def test_the_tree_says_who_needs_what(shop):
    (module,) = [node for node in shop[0]["tree"] if node["name"] == "__main__"]
    edges = {edge["label"]: edge for edge in module["edges"]}
    assert edges["__main__.LIMIT"]["state"] == "diverges"
    assert any(name.startswith("below") for name in edges["slot of __main__.LIMIT"]["dependents"])


def test_compiling_is_an_activity_and_code_that_died_keeps_its_time(tmp_path):
    source = """
        import time
        body = "def made(x):\\n" + "  x = (x * 3 + len(str(x))) % 91\\n" * 60
        code = compile(body + "for i in range(9): made(i)", "<made>", "exec")
        end = time.process_time() + 0.3
        while time.process_time() < end:
            made = code.co_consts[0].replace()
            exec(code.replace(co_consts=(made, *code.co_consts[1:])), {})
    """
    reported(source, tmp_path / "r.json", mode="eager")
    assert functions_in(tmp_path / "r.json")["made"]["seconds"]["compiling"] > 0.02


def test_a_script_s_own_code_keeps_its_versions_and_reasons(tmp_path):
    source = """
        import time
        end = time.process_time() + 0.3
        while time.process_time() < end:
            for item in [1, 0.5] * 500:
                item + 1
    """
    reported(source, tmp_path / "r.json")
    module = functions_in(tmp_path / "r.json")["<module>"]
    assert module["status"] == "compiled" and module["versions"]
    assert any(text.startswith("`item` is sometimes") for text in texts(module))


def test_threads_are_sampled_also_without_the_gil(tmp_path):
    source = f"""{SPEND}
import threading, zlib
def squeeze(data):
    spin(1000)
    spend(0.6, lambda: zlib.compress(data, 9))
thread = threading.Thread(target=squeeze, args=[bytes(range(256)) * 5000])
thread.start(), thread.join(), time.sleep(2)"""
    reported(source, tmp_path / "r.json")
    found = "\n".join(texts(json.loads((tmp_path / "r.json").read_text())))
    assert "most of the time is in `zlib`" in found
    assert "most of the time went on waiting" in found


def test_c_time_that_is_spread_out_is_named_together(tmp_path):
    source = f"""{SPEND}
import hashlib
data = list(range(100_000))
spend(0.3, lambda: sorted(data))
spend(0.3, lambda: hashlib.pbkdf2_hmac("sha256", b"", b"", 1000))
spend(0.3, lambda: data.count(-1))"""
    reported(source, tmp_path / "r.json")
    found = texts(json.loads((tmp_path / "r.json").read_text()))
    (together,) = [text for text in found if "C code of many kinds" in text]
    assert all(name in together for name in ("`sorted`", "`hashlib`", "`list.count`")), together


@pytest.mark.parametrize(
    ("name", "start"),
    [("r.txt", "ktjit report"), ("r", "ktjit report"), ("R.JSON", "{"), ("a b.Html", "<!DOCTYPE")],
)
def test_the_ending_picks_the_form(tmp_path, name, start):
    reported("import os; os.chdir('/')", f" {tmp_path / name}\r\n")
    assert [path.name for path in tmp_path.iterdir()] == [name]
    assert (tmp_path / name).read_text().startswith(start)


def test_a_dash_is_stderr_and_names_cannot_steer_the_terminal():
    source = HOSTILE_PROGRAM + "import sys; sys.stderr = None; sys.exit(3)"
    result = run(source, env={"KTJIT_REPORT": "-"})
    assert (result.returncode, result.stdout) == (3, "")
    assert re.search(r"compiled code +\d+\.\d\d s", result.stderr)
    assert "alert(1)>\\x1b[2J (snippet.py:" in result.stderr
    assert "\x1b" not in result.stderr


def test_names_and_source_stay_text_in_the_page(tmp_path):
    reported(HOSTILE_PROGRAM, tmp_path / "r.html", args=[HOSTILE])
    tags, attributes, text = set(), set(), []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, given: (tags.add(tag), attributes.update(dict(given)))
    parser.handle_data = text.append
    parser.feed((tmp_path / "r.html").read_text())
    assert not tags & {"script", "img", "link"}
    assert not attributes & {"src", "href", "onerror"}
    assert HOSTILE in text
    assert '        item.value, "<script>alert(1)</script>"' in text
    assert f"has many classes, such as {HOSTILE}" in "".join(text)


def test_each_child_has_a_report_of_its_own(tmp_path):
    source = f"""{SPEND}
import multiprocessing, os, subprocess, sys
def child(): spend(0.2, spin)
if __name__ == "__main__":
    spend(0.1, lambda: sum(range(9999)))
    worker = multiprocessing.get_context("fork").Process(target=child)
    worker.start(), worker.join()
    forked = os.fork() or sys.exit(child())
    os.waitpid(forked, 0)
    spawned = subprocess.Popen([sys.executable, "-c", "pass"], cwd="/")
    spawned.wait()
    print(os.getpid(), worker.pid, forked, spawned.pid)"""
    parent, *children = map(int, reported(source, tmp_path / "r.json").split())
    pids = {path.name: json.loads(path.read_text())["pid"] for path in tmp_path.iterdir()}
    assert pids == {"r.json": parent} | {f"r.{pid}.json": pid for pid in children}
    for pid in children[:2]:
        functions = functions_in(tmp_path / f"r.{pid}.json")
        assert functions["spin"]["seconds"]["compiled"] > 0
        assert sum(functions.get("<lambda>", {}).get("seconds", {}).values()) == 0


def test_the_program_cannot_tell(tmp_path):
    source = f"""{SPEND}
import os, sys
print(sorted(name for name in sys.modules if not name.startswith(("ktjit", "atexit"))))
import ctypes, signal, threading, weakref
print([signal.getsignal(number) for number in sorted(signal.valid_signals())])
print(signal.getitimer(signal.ITIMER_PROF), threading.active_count())
print(len(os.listdir("/proc/self/task")), os.listdir("/proc/self/fd"))
caught = []
for number in signal.valid_signals() - {{signal.SIGKILL, signal.SIGSTOP}}:
    signal.signal(number, lambda number, frame: caught.append(number))
spend(0.03, spin)
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
spend(0.03, spin)
print(caught, signal.sigpending())
usleep = ctypes.CDLL(None).usleep
print({{usleep(100) + 0 * spin(20_000) for _ in range(300)}})
names = {{}}
exec("def passing(): return sum(range(999))", names)
spend(0.03, names["passing"])
code = weakref.ref(names.pop("passing").__code__)
print(code(), flush=True)
os.execv("/bin/sh", ["sh", "-c", "i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done; echo $i"])"""
    assert reported(source, tmp_path / "r.txt") == reported(source, None)


def test_a_subinterpreter_adds_no_report(tmp_path):
    source = """
        import _interpreters
        other = _interpreters.create()
        print(_interpreters.exec(other, "for i in range(3_000_000): abs(i)"))
        _interpreters.destroy(other)
    """
    assert reported(source, tmp_path / "r.txt") == "None\n"
    assert [path.name for path in tmp_path.iterdir()] == ["r.txt"]


def test_a_script_may_shadow_the_standard_library(tmp_path):
    for name in "html", "token", "json":
        (tmp_path / f"{name}.py").write_text("print('imported')")
    (tmp_path / "app.py").write_text("pass")
    assert reported(tmp_path / "app.py", tmp_path / "r.html") == ""
    assert "Hot functions" in (tmp_path / "r.html").read_text()


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("KTJIT_REPORT", "1", "KTJIT_REPORT='1' names no file"),
        ("KTJIT_REPORT", "missing/r.txt", "folder that does not exist"),
        ("KTJIT_REPORT", ".", "is a folder"),
        ("KTJIT_REPORT", "/dev/full", "could not write the report to '/dev/full'"),
        ("KTJIT_EXLUDE", "a", "'KTJIT_EXLUDE' is not a setting"),
        ("ktjit_report", "r.txt", "'ktjit_report' is not a setting"),
        ("KTJIT_PERF", "maybe", "KTJIT_PERF='maybe'"),
    ],
)
def test_a_wrong_setting_gets_one_line(tmp_path, monkeypatch, name, value, complaint):
    monkeypatch.chdir(tmp_path)
    result = run("print('ran')", env={name: value})
    (line,) = result.stderr.splitlines()
    assert line.startswith("ktjit: ") and complaint in line
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (0, "ran\n", [])


@pytest.mark.parametrize("value", [None, "", "Off"])
def test_unasked_it_loads_samples_and_writes_nothing(tmp_path, monkeypatch, value):
    monkeypatch.chdir(tmp_path)
    source = f"""{SPEND}
import sys
spin()
print(*sorted(name for name in sys.modules if "ktjit" in name))
print(sys.modules["ktjit._engine"].read_timesheet())"""
    assert reported(source, value) == "ktjit ktjit._engine ktjit._settings\nNone\n"
    assert not list(tmp_path.iterdir())


def test_interpreted_constructors_and_callbacks_are_sampled_and_blame_no_c_code():
    source = f"""{SPEND}
class Plain:
    @ktjit.never
    def __init__(self):
        pass
@ktjit.never
def build(make):
    for _ in range(10_000):
        make(); make(); make(); make()
spend(0.5, build, Plain)
"""
    result = run(source, "1", {"KTJIT_REPORT": "-"})
    assert result.returncode == 0
    assert "build (" in result.stderr and "cannot help" not in result.stderr
