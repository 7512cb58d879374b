"""A server that runs each batch of programs in a fresh fork of itself.

A crash or a hang costs one fork, and what a batch does is independent of earlier batches.
"""

import faulthandler
import gc
import marshal
import os
import resource
import signal
import sys
from types import FunctionType

from . import observe

MEMORY_HEADROOM = 1 << 30


def serve(mode: str) -> None:
    requests, replies = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    faulthandler.enable()
    for number in signal.SIGPROF, signal.SIGALRM:
        faulthandler.register(number, chain=True)
    ktjit = _start_ktjit() if mode == "compiled" else _limit_memory()
    if mode == "unspecialized":
        _stop_specializer()
    # When an automatic collection happens may differ, and collecting only new objects is quick.
    gc.disable()
    gc.collect()
    gc.freeze()
    while requests.peek(1):
        blobs, seconds, check_balance = marshal.load(requests)
        if (child := os.fork()) == 0:
            for blob in blobs:
                signal.setitimer(signal.ITIMER_PROF, seconds)
                signal.setitimer(signal.ITIMER_REAL, seconds * 10)
                _send(replies, tuple(observe.observe(blob, ktjit, check_balance)))
            os._exit(0)
        _send(replies, os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


def _send(replies, value) -> None:
    """Each reply also says how much has been written to stderr, which is a file."""
    replies.write(marshal.dumps((value, os.fstat(2).st_size)))
    replies.flush()


def _start_ktjit():
    import ktjit

    # The judge stays interpreted: it must neither be wrong nor add to the count of versions.
    for function in [*vars(observe).values(), serve, _send]:
        if type(function) is FunctionType and function.__module__ in (observe.__name__, __name__):
            ktjit.never(function)
    return ktjit


def _limit_memory() -> None:
    """Shrinking can remove what bounds a program."""
    with open("/proc/self/statm") as statm:
        limit = int(statm.read().split()[0]) * resource.getpagesize() + MEMORY_HEADROOM
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))


def _stop_specializer() -> None:
    """An instrumented instruction always runs in its generic form."""
    monitoring = sys.monitoring
    monitoring.use_tool_id(monitoring.DEBUGGER_ID, "fuzz")
    monitoring.set_events(monitoring.DEBUGGER_ID, monitoring.events.INSTRUCTION)


if __name__ == "__main__":
    serve(sys.argv[1])
