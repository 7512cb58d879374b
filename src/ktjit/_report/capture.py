"""Sample this process, and write its report when it ends."""

# The program must find no module loaded on our account, so the rest is imported at exit.
import atexit
import os
import sys
import time

from ktjit import _engine
from ktjit._settings import warn

PID = "{pid}"


def arrange(destination: str) -> None:
    capture = Capture(destination)
    opened = _engine.open_timesheet()
    if opened is None:  # in a subinterpreter
        return
    if not opened:
        warn("there will be no report, because other extensions have taken all code watchers")
        return
    os.environ["KTJIT_REPORT"] = for_children(destination)
    os.register_at_fork(after_in_child=capture.restart)
    atexit.register(capture.finish)


def for_children(destination: str) -> str:
    """Return a destination that differs for each process, unless it is a stream that all share."""
    is_stream = os.path.exists(destination) and not os.path.isfile(destination)
    if destination == "-" or PID in destination or is_stream or destination.startswith("/dev/std"):
        return destination
    stem, ending = os.path.splitext(destination)
    return f"{stem}.{PID}{ending}"


class Capture:
    def __init__(self, destination: str) -> None:
        self.destination = destination
        # A program may replace the module's functions, as tests that freeze time do.
        self.clocks = time.monotonic, time.process_time
        self.started = self.now()

    def now(self) -> list[float]:
        return [clock() for clock in self.clocks]

    def restart(self) -> None:
        self.destination = for_children(self.destination)
        self.started = self.now()
        _engine.open_timesheet()
        # A worker forgets the exit handlers that it inherits, and then calls these hooks.
        if util := sys.modules.get("multiprocessing.util"):
            util.register_after_fork(self, lambda capture: atexit.register(capture.finish))

    def finish(self) -> None:
        sheet = _engine.read_timesheet()
        if sheet is None:
            return
        _engine.close_timesheet()
        elapsed, cpu = (end - start for start, end in zip(self.started, self.now(), strict=True))
        stats, discards = _engine.stats(), _engine.discards()
        destination = self.destination.replace(PID, str(os.getpid()))
        search_path = sys.path
        # The script's folder comes first, and may have a `token.py` or an `html.py`.
        sys.path = [os.path.dirname(os.__file__), *search_path]
        try:
            from ktjit._report import gather, output

            evidence = gather.Evidence(*sheet, discards)
            output.write(gather.report(evidence, stats, elapsed, cpu), destination)
        except Exception as error:
            warn(f"could not write the report to {destination!r}: {error}")
        finally:
            sys.path = search_path
