"""The heap is left to the system at exit, unless something could tell."""

import subprocess
import sys

import pytest

from support import environment, run

LEFT = "ktjit: left the heap to the system\n"

# Most of the subjects hang in a cycle, which only a collection would free.
PRELUDE = """
import atexit, functools, gc, io, os, sys, threading, time, weakref
class Node:
    def __init__(self, held=None):
        self.cycle, self.held = self, held
class Speaker:
    def __del__(self, write=os.write):
        write(1, b"del")
class Key:
    def __hash__(self, write=os.write):
        return write(1, b"hash")
def guarded(write=os.write):
    try:
        yield
    finally:
        write(1, b"finally")
async def never_awaited(): pass
def capsule(destructor):
    import ctypes
    new = ctypes.pythonapi.PyCapsule_New
    new.restype = ctypes.py_object
    return new(ctypes.c_void_p(1), None, destructor and getattr(ctypes.CDLL(None), destructor))
def started(generator):
    next(generator)
    return generator
path = __file__ + ".out"
"""

SILENT = [
    "print('flushed', end='')",
    "import asyncio, ctypes, decimal, logging, sqlite3, tempfile; asyncio.run(never_awaited())",
    "kept = Node([started(x for x in 'ab'), guarded(), io.StringIO('text')])",
    "with open(path, 'w') as kept: kept.write('closed')",
    "kept = Node(); tables = weakref.WeakSet([kept]), weakref.WeakKeyDictionary({kept: 1})",
    "kept = Node(); weakref.finalize(kept, print, 'finalize')",
    "local = threading.local(); local.kept = Node()",
    "import datetime; kept = Node(capsule(None))",
    "sys.unraisablehook = print",
    "pipe = os.pipe(); sys.exit(3)",
]

# With what shows that they have died.
AUDIBLE = {
    "kept = Node(Speaker())": "del",
    "kept = Node(started(guarded()))": "finally",
    "kept = Node(open(1, 'w', closefd=False)); kept.held.write('late')": "",
    "sys.kept = Node(); sys.watch = weakref.ref(sys.kept, lambda _: None)": "",
    "kept = Node(); watch = weakref.ref(kept, print); atexit.register(id, watch)": "",
    "kept = Node(never_awaited())": "never awaited",
    "import socket, _socket; kept = Node(_socket.socket(socket.AF_UNIX))": "unclosed",
    "kept = Node(os.scandir())": "unclosed",
    "sys.stdout.write('replaced'); kept = Node(sys.stdout); sys.stdout = None": "replaced",
    "sys.stdout.close = functools.partial(os.write, 1, b'closing')": "closing",
    "atexit.register(lambda: globals().update(kept=Node(Speaker())))": "del",
    "atexit._run_exitfuncs(); kept = Node(Speaker())": "del",
    "sys.kept = [Speaker()]; gc.freeze()": "del",
    "gc.callbacks.append(lambda phase, _, write=os.write: write(1, b'.'))": "..",
    "sys.addaudithook(lambda name, _, write=os.write: write(1, name.encode()))": "cpython.",
    "threading.Thread(target=time.sleep, args=[99], daemon=True).start()": "",
    "kept = Node(); table = weakref.WeakValueDictionary({Key(): kept})": "hash",
    "os.close(0); kept = Node(os.scandir())": "unclosed",
    "kept = Node((capsule('puts'),))": "",
    "sys.modules['slots'] = kept = type(sys)('slots'); kept.__file__ = 'slots.so'": "",
    "sys.setprofile(lambda *_: None)": "",
    "import _struct; _struct.__name__ = 'stands_for_an_extension'": "",
}


def compare(source, **settings):
    """Gives whether the heap was left, and what the program printed."""
    settings |= {"KTJIT_DEBUG": "log", "PYTHONWARNINGS": "always", "PYTHONUNBUFFERED": ""}
    plain, actual = (run(PRELUDE + source, mode, settings) for mode in "01")

    def seen(result):
        lines = [result.stdout, *result.stderr.splitlines()]
        return result.returncode, [x.split("0x")[0] for x in lines if not x.startswith("ktjit:")]

    assert seen(actual) == seen(plain)
    return LEFT in actual.stderr, plain.stdout + plain.stderr


@pytest.mark.skipif(hasattr(sys, "gettotalrefcount"), reason="a debug build counts what is left")
@pytest.mark.skipif((3, 14) <= sys.version_info < (3, 14, 5), reason="an incremental collector")
@pytest.mark.parametrize("source", SILENT)
def test_a_silent_heap_is_left(source):
    assert compare(source)[0]


@pytest.mark.parametrize("source", AUDIBLE)
def test_a_heap_that_could_tell_dies_as_usual(source):
    is_left, printed = compare(source)
    assert not is_left
    assert AUDIBLE[source] in printed


@pytest.mark.parametrize("settings", [{"PYTHONDEVMODE": "1"}, {"PYTHONMALLOC": "malloc"}], ids=str)
def test_an_allocator_that_may_check_gets_its_blocks_back(settings):
    assert not compare("", **settings)[0]


HOOK = "kept = Node(); sys.unraisablehook = lambda _: setattr(kept, 'held', Complainer())"


@pytest.mark.parametrize(("source", "told"), [("", b"No space left"), (HOOK, b"died")])
def test_output_that_cannot_be_flushed_fails_as_usual(source, told):
    source = f"""import os, sys
class Node: pass
class Complainer:
    def __init__(self): self.cycle = self
    def __del__(self, write=os.write): write(2, b"died")
{source}
print(1)"""

    def outcome(mode):
        with open("/dev/full", "w") as full:
            command = [sys.executable, "-c", source]
            settings = environment(mode, {"PYTHONUNBUFFERED": ""})
            done = subprocess.run(command, env=settings, stdout=full, stderr=subprocess.PIPE)
        return done.returncode, done.stderr

    status, printed = outcome("1")
    assert (status, printed) == outcome("0")
    assert status == 120
    assert told in printed
