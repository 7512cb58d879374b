"""Processes as they are deployed: threads, forks, servers, signals, deep stacks and debuggers."""

import concurrent.futures
import http.client
import importlib.util
import json
import os
import signal
import socket
import subprocess
import sys
import textwrap
import time

import pytest

from tests.support import environment, run

# Every program starts with this. `warm` is its proof that what follows runs compiled code.
HEADER = """\
import itertools, os, sys, threading, time
import ktjit

def warm(function, *arguments):
    '''Call a function until it has been compiled, and return what one more call gives.'''
    deadline = time.monotonic() + 30
    while os.environ["KTJIT"] != "0" and not ktjit.versions(function):
        assert time.monotonic() < deadline, f"{function.__name__} was not compiled"
        list(itertools.starmap(function, [arguments] * 5))  # From C, so that nothing inlines it.
    return function(*arguments)

SCALE = 3

def work(n):
    total = 0
    for i in range(n):
        total += i * SCALE
    return total

def fresh():
    '''A function that no process has run yet.'''
    namespace = {}
    exec("def f(n):\\n t = 0\\n for i in range(n): t += i * i\\n return t", namespace)
    return namespace["f"]
"""


def program(source):
    return HEADER + textwrap.dedent(source)


def needs(*modules):
    missing = [name for name in modules if not importlib.util.find_spec(name)]
    return pytest.mark.skipif(bool(missing), reason=f"not installed: {', '.join(missing)}")


@pytest.fixture
def same_as_plain(jit_mode):
    """Checks that a program succeeds, and prints the same with ktjit as without."""

    def check(source, *args):
        plain, compiled = (run(program(source), mode, args=args) for mode in ("0", jit_mode))
        assert (plain.returncode, plain.stderr) == (0, "")
        assert (compiled.returncode, compiled.stderr) == (0, "")
        assert compiled.stdout == plain.stdout != ""

    return check


@pytest.fixture
def start(jit_mode, tmp_path):
    """Starts Python beside `app.py`, which holds a program, and ends it with the test."""
    processes = []

    def start(source, *arguments, **options):
        (tmp_path / "app.py").write_text(program(source))
        env = environment(jit_mode)
        command = [sys.executable, *arguments]
        processes.append(
            subprocess.Popen(command, cwd=tmp_path, env=env, start_new_session=True, **options)
        )
        return processes[-1]

    yield start
    for process in processes:
        with process:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def test_threads_share_and_compile_code(same_as_plain):
    same_as_plain("""
        from concurrent.futures import ThreadPoolExecutor

        def task(k):
            return warm(work, 300_000 + k), warm(fresh(), 100_000 + k)

        sys.setswitchinterval(1e-5)
        with ThreadPoolExecutor(8) as pool:
            print(list(pool.map(task, range(24))))
    """)


def test_a_thread_sees_a_global_that_another_rebinds(same_as_plain):
    same_as_plain("""
        RUNNING = True

        def spin(limit):
            n = 0
            while RUNNING and n < limit:
                n += 1
            return n < limit

        warm(spin, 1000)
        threads = [threading.Thread(target=spin, args=[1 << 62]) for _ in range(3)]
        for thread in threads:
            thread.start()
        time.sleep(0.1)
        print({sys._current_frames()[thread.ident].f_code.co_name for thread in threads})
        RUNNING = False
        for thread in threads:
            thread.join()
    """)


def test_a_forked_child_changes_only_its_own_code(same_as_plain):
    same_as_plain("""
        def forks_midway(n, when):
            global SCALE
            total, child = 0, None
            for i in range(n):
                if i == when and (child := os.fork()) == 0:
                    SCALE = 5
                total += i * SCALE
            return total, child

        warm(work, 1000), warm(forks_midway, 1000, -1)
        total, child = forks_midway(50_000, 40_000)
        if child == 0:
            print("child", total, warm(work, 1000), warm(fresh(), 1000), flush=True)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        assert os.environ["KTJIT"] == "0" or ktjit.versions(work)
        print("parent", status, total, work(1000), warm(fresh(), 1000))
    """)


def test_fork_while_another_thread_compiles(same_as_plain):
    same_as_plain("""
        import warnings

        def compile_until(done):
            while not done.is_set():
                warm(fresh(), 1000)

        warnings.simplefilter("ignore", DeprecationWarning)
        thread = threading.Thread(target=compile_until, args=[done := threading.Event()])
        thread.start()
        for _ in range(15):
            if (child := os.fork()) == 0:
                os._exit(warm(fresh(), 1000) % 100 + 1)
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        done.set()
        thread.join()
    """)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_multiprocessing(same_as_plain, method):
    source = """
        import multiprocessing

        def task(n):
            return warm(work, n), warm(fresh(), n)

        if __name__ == "__main__":
            warm(work, 1000)
            with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
                print(pool.map(task, range(5000, 5008)))
    """
    same_as_plain(source, method)


@needs("gunicorn", "gevent")
@pytest.mark.parametrize("worker_class", ["sync", "gthread", "gevent"])
def test_gunicorn_with_preload(start, worker_class):
    source = """
        import json

        def pauses(n, every):
            '''Under gevent, other requests run while this loop's frame is switched out.'''
            total = 0
            for i in range(n):
                total += i * SCALE
                if i % every == every - 1:
                    time.sleep(0.001)
            return total

        def app(environ, start_response):
            n = int(environ["PATH_INFO"][1:])
            body = json.dumps([warm(work, n), warm(pauses, n, 1000), warm(fresh(), n)])
            start_response("200 OK", [])
            return [body.encode()]

        warm(work, 1000)
    """

    def get(n):
        connection = http.client.HTTPConnection(*address, timeout=60)
        try:
            connection.request("GET", f"/{n}")
            return json.load(connection.getresponse())
        finally:
            connection.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        address, descriptor = listener.getsockname(), listener.fileno()
        options = ["--preload", "--workers=2", f"--worker-class={worker_class}"]
        options += [f"--bind=fd://{descriptor}", "--no-control-socket", "app:app"]
        # A worker that is still booting misses the request to stop.
        options.insert(0, "--graceful-timeout=2")
        server = start(
            source, "-m", "gunicorn", *options, pass_fds=[descriptor], stderr=subprocess.PIPE
        )
    sizes = range(4000, 4040)
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        answers = list(pool.map(get, sizes))
    assert answers == [[3 * sum(range(n))] * 2 + [sum(i * i for i in range(n))] for n in sizes]
    server.terminate()
    assert b"[ERROR]" not in server.communicate(timeout=60)[1]
    assert server.returncode == 0


@needs("greenlet")
def test_code_is_invalidated_while_its_greenlets_are_switched_out(same_as_plain):
    same_as_plain("""
        import gc, greenlet

        def pauses(n, pause):
            total = 0.5
            for i in range(n):
                total += i * SCALE
                if i % 100 == 99:
                    pause()
            return total

        def task(n):
            print(pauses(n, main.switch))

        main = greenlet.getcurrent()
        warm(pauses, 1000, int)
        tasks = [greenlet.greenlet(task) for _ in range(5)]
        for turn in range(60):
            for number, each in enumerate(tasks):
                each.switch(4000 + number)
            if turn in (20, 30):
                SCALE += 0.5
                gc.collect()
                warm(fresh(), 1000)
    """)


@needs("distributed")
def test_dask_workers_compile_the_functions_they_are_sent(jit_mode):
    source = """
        from distributed import Client, LocalCluster

        def task(n):
            return os.getpid(), warm(work, n)

        def stay_on_loopback(event, arguments):
            if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
                assert arguments[1][0] == "127.0.0.1", arguments

        sys.addaudithook(stay_on_loopback)
        if __name__ == "__main__":
            loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
            with (
                LocalCluster(n_workers=2, threads_per_worker=2, **loopback) as cluster,
                Client(cluster) as client,
            ):
                pids, totals = zip(*client.gather(client.map(task, range(200_000, 200_012))))
            print(os.getpid() in pids, list(totals))
    """
    done = run(program(source), jit_mode, timeout=300)
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"False {[3 * sum(range(n)) for n in range(200_000, 200_012)]}\n"


@pytest.mark.parametrize("config", ["isolated", "legacy"])
def test_subinterpreters_stay_interpreted(same_as_plain, config):
    source = """
        import _interpreters

        SCRIPT = '''if True:
            import ktjit
            def f(n):
                total = 0
                for i in range(n):
                    total += i
                return total
            print(sum(f(20_000) for _ in range(50)), ktjit.versions(f), flush=True)
        '''

        def visit():
            interpreter = _interpreters.create(sys.argv[1])
            print(_interpreters.exec(interpreter, SCRIPT), flush=True)
            _interpreters.destroy(interpreter)

        warm(work, 1000)
        visit()
        thread = threading.Thread(target=visit)
        thread.start()
        while thread.is_alive():
            warm(fresh(), 1000)
        SCALE = 4
        print(warm(work, 1000))
    """
    same_as_plain(source, config)


def test_shutdown_with_daemon_threads(same_as_plain):
    same_as_plain("""
        import atexit

        def naps(n):
            for _ in range(n):
                time.sleep(0)

        def compiles():
            while True:
                warm(fresh(), 1000)

        warm(work, 1000), warm(naps, 100)
        for target, args in (work, [1 << 62]), (naps, [1 << 62]), (compiles, []):
            threading.Thread(target=target, args=args, daemon=True).start()
        atexit.register(lambda: print(work(1000)))
        time.sleep(0.05)
    """)


ENDLESS = {
    "while": "while n: n -= 1",
    "range": "for i in range(n): x ^= i",
    "floats": "while x < n: x = x + 0.5",
    "nested": "for i in range(n):\n        for j in range(50): x ^= j",
    "calls": "for i in range(n): x = (lambda a: a ^ i)(x)",
    "generator": "for i in (j for j in range(n)): x ^= i",
    "builtin consumer": "sum(j & 1 for j in range(n))",
    "handler": "while n:\n        try: n -= 1; 1 // 0\n        except ZeroDivisionError: pass",
    "recursion": "return n and endless(n >> 1) + endless(n >> 1)",
}


@pytest.mark.parametrize("loop", ENDLESS)
def test_ctrl_c_arrives_within_50_ms(start, loop):
    source = f"def endless(n, x=0):\n    {ENDLESS[loop]}\n" + textwrap.dedent("""
        import signal

        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.alarm(60)
        while True:
            warm(endless, 500)
            try:
                print("running", flush=True)
                endless(1 << 60)
            except KeyboardInterrupt:
                print(time.monotonic(), flush=True)
    """)
    process = start(source, "app.py", stdout=subprocess.PIPE, text=True)
    delays = []
    for _ in range(5):
        assert process.stdout.readline() == "running\n"
        time.sleep(0.05)
        sent = time.monotonic()
        process.send_signal(signal.SIGINT)
        delays.append(float(process.stdout.readline() or "inf") - sent)
    # The median, because a busy machine may be slow to schedule the process.
    assert sorted(delays)[2] < 0.05


RECURSIVE = """
    def depth(n, last=0):
        return 1 + depth(n - 1, last) if n else 1 // (last + 1) + last

    class Walker:
        def down(self, n):
            return self.across(n - 1) + 1 if n > 0 else 0

        def across(self, n):
            return self.down(n - 1) + 1

    def descend(n, failing):
        warm(depth, 20), warm(Walker.down, Walker(), 20)
        print(depth(n), Walker().down(n), depth(n, 0.5))
        try:
            depth(failing, -1)
        except ZeroDivisionError as error:
            import traceback
            print(sum(1 for _ in traceback.walk_tb(error.__traceback__)))

    sys.setrecursionlimit(1_000_000)
"""


def test_recursion_500_000_deep(same_as_plain):
    same_as_plain(f"{RECURSIVE}\n    descend(500_000, 100_000)")


@pytest.mark.parametrize("kilobytes", [256, 1024])
def test_recursion_on_a_small_thread_stack(same_as_plain, kilobytes):
    # CPython 3.13 itself overflows a small stack when it frees a long traceback.
    same_as_plain(f"""{RECURSIVE}
    threading.stack_size({kilobytes} * 1024)
    threading.Thread(target=descend, args=[100_000, 300]).start()
    """)


# `attach` runs inside a C iterator, so the compiled loop takes no new branch to reach it.
ATTACHED_MIDWAY = """
    import operator

    def helper(i):
        if i % 2:
            return i
        return -1

    def watched(*parts):
        total = 0
        for i, _ in enumerate(itertools.chain(*parts)):
            total += helper(i)
        total += 1
        return total

    def run_watched(attach):
        warm(watched, range(1000))
        return watched(range(200_000), map(operator.call, [attach]), range(9))
"""


def test_pdb_attached_midway(same_as_plain):
    same_as_plain(f"""{ATTACHED_MIDWAY}
    import io, pdb

    commands = "next; next; p i, total; step; step; args; return; next; total = 0.5; next; continue"
    script = io.StringIO(commands.replace("; ", "\\n") + "\\n")
    debugger = pdb.Pdb(stdin=script, stdout=sys.stdout, nosigint=True, readrc=False)
    print(run_watched(lambda: debugger.set_trace(sys._getframe(1))))
    """)


def test_cprofile_attached_midway(same_as_plain):
    same_as_plain(f"""{ATTACHED_MIDWAY}
    import cProfile

    profile = cProfile.Profile()
    print(run_watched(profile.enable), work(1000))
    profile.disable()
    entries = [entry for entry in profile.getstats() if not isinstance(entry.code, str)]
    calls = sorted((entry.code.co_name, entry.callcount) for entry in entries)
    assert ("helper", 10) in calls
    print(calls, warm(fresh(), 1000))
    """)


@needs("coverage")
@pytest.mark.parametrize("core", ["ctrace", "pytrace", "sysmon"])
def test_coverage_attached_midway(same_as_plain, core):
    same_as_plain(f"""{ATTACHED_MIDWAY}
    import coverage

    os.environ["COVERAGE_CORE"] = "{core}"
    measure = coverage.Coverage(data_file=None, config_file=False, include=[__file__])
    print(run_watched(measure.start), work(1000))
    measure.stop()
    lines = sorted(measure.get_data().lines(__file__))
    assert helper.__code__.co_firstlineno + 2 in lines
    print(lines, warm(fresh(), 1000))
    """)
