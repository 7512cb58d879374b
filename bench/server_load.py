"""The bookshop's visitor: one request at a time, on bare sockets, to cost as little as it can."""

import socket
from collections.abc import Iterator
from random import Random

from bench.errors import RunError

_SEARCHES = ("river", "winter", "garden", "tower", "night", "unheard")


def encode(path: str, form: str = "") -> bytes:
    head = f"{'POST' if form else 'GET'} {path} HTTP/1.1\r\nHost: localhost\r\nAccept: */*\r\n"
    if form:
        head += "Content-Type: application/x-www-form-urlencoded\r\n"
        head += f"Content-Length: {len(form)}\r\n"
    return f"{head}\r\n{form}".encode()


def requests() -> Iterator[bytes]:
    """The same endless mix each time. One request in ten writes."""
    random = Random(1)
    while True:
        for _ in range(2):
            yield encode(f"/books?page={random.randint(1, 25)}")
            yield encode(f"/books/{random.randint(1, 500)}")
            yield encode(f"/api/authors/{random.randint(1, 50)}")
        yield encode(f"/books?q={random.choice(_SEARCHES)}")
        book = f"/books/{random.randint(1, 500)}"
        yield encode(book)
        form = f"stars={random.randint(1, 5)}&text=Read+it+%3C{random.randint(2, 99)}%3E+times"
        yield encode(f"{book}/reviews", form)
        yield encode(book)


def fetch(address: tuple[str, int], request: bytes, timeout: float) -> bytes:
    """The body of the response. A sync worker closes the connection after each."""
    try:
        with socket.socket() as connection:
            connection.settimeout(timeout)
            connection.connect(address)
            connection.sendall(request)
            response = b"".join(iter(lambda: connection.recv(1 << 16), b""))
    except OSError as error:
        raise RunError(f"no response: {error}") from None
    head, _, body = response.partition(b"\r\n\r\n")
    if not head.startswith((b"HTTP/1.1 200", b"HTTP/1.1 303")):
        raise RunError(f"{head[:40]!r} in answer to {request[:40]!r}")
    return body
