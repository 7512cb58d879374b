"""The bookshop under gunicorn on one engine, with a record of how it answers."""

import contextlib
import hashlib
import json
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bench import memory, server_load
from bench.engines import Engine
from bench.errors import RunError
from bench.paths import CHECKOUT

BATCH_SIZE = 100


@dataclass(frozen=True)
class Batch:
    latencies: list[float]
    generator_seconds: float  # The CPU time that sending and receiving took.
    resident_bytes: int


class Server:
    """Each sample is a batch of requests, the same on every engine."""

    def __init__(self, address: tuple[str, int], log: Path, timeout: float) -> None:
        self.batches: list[Batch] = []
        self.longest_pause: float | None = None
        self._address = address
        self._log = log
        self._timeout = timeout
        self._requests = server_load.requests()
        self._digest = hashlib.sha256()
        self._worker: int | None = None

    def _fetch(self, request: bytes) -> bytes:
        try:
            return server_load.fetch(self._address, request, self._timeout)
        except RunError as error:
            logged = self._log.read_text().strip().splitlines()[-1:]
            raise RunError("; ".join([str(error), *logged])) from None

    def poll(self) -> int:
        """Waits until the worker answers, and returns its process ID."""
        status = json.loads(self._fetch(server_load.encode("/status")))
        if self._worker not in (None, status["pid"]):
            raise RunError("the worker died, and gunicorn started another")
        self._worker, self.longest_pause = status["pid"], status["longest_pause_seconds"]
        return int(status["pid"])

    def sample(self) -> float:
        latencies = []
        start, cpu_start = time.perf_counter(), time.process_time()
        for request in islice(self._requests, BATCH_SIZE):
            sent = time.perf_counter()
            body = self._fetch(request)
            latencies.append(time.perf_counter() - sent)
            self._digest.update(body)
        seconds, cpu_seconds = time.perf_counter() - start, time.process_time() - cpu_start
        self.batches.append(Batch(latencies, cpu_seconds, memory.resident(self.poll())))
        return seconds

    def result(self) -> str:
        return self._digest.hexdigest()


@contextlib.contextmanager
def serving(engine: Engine, folder: Path, timeout: float) -> Iterator[Server]:
    log = folder / f"{engine.name}.log"
    engine = engine.with_variables(BOOKSHOP_DATABASE=str(folder / f"{engine.name}.sqlite"))
    # Gunicorn inherits the socket, so nothing else can take the port in between.
    with socket.create_server(("127.0.0.1", 0)) as listener, log.open("w") as output:
        address = listener.getsockname()
        options = f"--workers 1 --no-control-socket --bind fd://{listener.fileno()}"
        process = subprocess.Popen(
            [engine.python, "-m", "gunicorn", *options.split(), "bench.web.app:app"],
            env=engine.environment,
            cwd=CHECKOUT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[listener.fileno()],
        )
    try:
        yield Server(address, log, timeout)
    finally:
        process.terminate()
        process.wait()
