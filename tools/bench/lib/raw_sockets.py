"""An engine and clients on bare sockets, so that a benchmark decides when each byte is sent."""

import queue
import re
import selectors
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from lib.command import BenchError
from lib.servers import HOST

LIMIT_S = 30
STREAM_HEAD = (
    b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
)
PATH = b"/v1/chat/completions"
DATA, HEADERS, SETTINGS = 0, 1, 4
ACK, END_STREAM, END_HEADERS = 1, 1, 4
FRAME_BYTES = 16384
MODELS = b'{"object":"list","data":[]}'
CONTENT_LENGTH = re.compile(rb"content-length: *(\d+)", re.IGNORECASE)


def post(body: bytes, *fields: bytes) -> bytes:
    head = [b"POST %s HTTP/1.1" % PATH, b"host: bench", b"content-type: application/json", *fields]
    return b"\r\n".join([*head, b"content-length: %d" % len(body), b"", body])


def _frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3) + bytes([kind, flags]) + stream.to_bytes(4) + payload


def begin_http2(connection: socket.socket) -> None:
    connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + _frame(SETTINGS, 0, 0))
    receive(connection)
    connection.sendall(_frame(SETTINGS, ACK, 0))


def post_http2(body: bytes, number: int) -> bytes:
    """The connection's request of this number. Flow control allows one of 32 KB at a time."""
    fields = {b":method": b"POST", b":scheme": b"http", b":authority": b"bench", b":path": PATH}
    fields |= {b"content-type": b"application/json", b"content-length": b"%d" % len(body)}
    literals = (b"\0%c%s%c%s" % (len(k), k, len(v), v) for k, v in fields.items())
    stream = 2 * number + 1
    frames = [_frame(HEADERS, END_HEADERS, stream, b"".join(literals))]
    for start in range(0, len(body), FRAME_BYTES):
        frames.append(_frame(DATA, 0, stream, body[start : start + FRAME_BYTES]))
    return b"".join([*frames, _frame(DATA, END_STREAM, stream)])


def answer(body: bytes, status: bytes = b"200 OK") -> bytes:
    head = b"HTTP/1.1 %s\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
    return head % (status, len(body)) + body


def chunk(data: bytes) -> bytes:
    return b"%x\r\n%s\r\n" % (len(data), data)


def prepared(connection: socket.socket) -> socket.socket:
    connection.settimeout(LIMIT_S)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection


def connect(port: int) -> socket.socket:
    return prepared(socket.create_connection((HOST, port)))


def receive(connection: socket.socket) -> bytes:
    if not (data := connection.recv(1 << 16)):
        raise BenchError("the proxy closed a connection")
    return data


def read_until(connection: socket.socket, mark: bytes) -> bytes:
    data = receive(connection)
    while mark not in data:
        data += receive(connection)
    return data


def read_message(connection: socket.socket) -> bytes:
    """A request or an answer, which has a content-length or no body."""
    data = read_until(connection, b"\r\n\r\n")
    head_bytes = data.index(b"\r\n\r\n") + 4
    length = CONTENT_LENGTH.search(data, 0, head_bytes)
    while len(data) < head_bytes + (int(length[1]) if length else 0):
        data += receive(connection)
    return data


@dataclass(frozen=True)
class Call:
    connection: socket.socket
    request: bytes


class Engine:
    """Answers probes by itself. From its first chat call on, a connection is the caller's."""

    def __init__(self, listener: socket.socket) -> None:
        self.port: int = listener.getsockname()[1]
        self._listener = listener
        self._calls: queue.SimpleQueue[Call] = queue.SimpleQueue()
        self._accepted: list[socket.socket] = []
        self._stopping = threading.Event()
        self._selector = selectors.DefaultSelector()

    def next_call(self) -> Call:
        try:
            return self._calls.get(timeout=LIMIT_S)
        except queue.Empty:
            raise BenchError("no call reached the engine") from None

    def take_back(self, connection: socket.socket) -> None:
        """For the proxy to use again."""
        self._selector.register(connection, selectors.EVENT_READ, connection)

    def serve(self) -> None:
        with self._selector as selector:
            selector.register(self._listener, selectors.EVENT_READ)
            while not self._stopping.is_set():
                for key, _ in selector.select(0.2):
                    if key.data is None:
                        connection = prepared(self._listener.accept()[0])
                        self._accepted.append(connection)
                        self.take_back(connection)
                    else:
                        self._read_from(key.data)
        for connection in self._accepted:
            connection.close()

    def stop(self) -> None:
        self._stopping.set()

    def _read_from(self, connection: socket.socket) -> None:
        self._selector.unregister(connection)
        with suppress(BenchError, OSError):
            request = read_message(connection)
            if request.startswith(b"POST " + PATH):
                self._calls.put(Call(connection, request))
                return
            found = request.startswith((b"GET /v1/models ", b"GET /health "))
            connection.sendall(answer(MODELS) if found else answer(b"{}", b"404 Not Found"))
            self.take_back(connection)


@contextmanager
def engine() -> Iterator[Engine]:
    with socket.create_server((HOST, 0), backlog=4096) as listener:
        puppet = Engine(listener)
        thread = threading.Thread(target=puppet.serve)
        thread.start()
        try:
            yield puppet
        finally:
            puppet.stop()
            thread.join()
