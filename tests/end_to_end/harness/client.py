"""A client that sends exactly what it is given, and reads only when it is told to."""

import contextlib
import itertools
import json
import socket

from harness import wire
from harness.bodies import CHAT
from harness.waiting import DEADLINE_S

_call_numbers = itertools.count(1)


class Response:
    """Its head has been read. Its body is read on demand."""

    def __init__(self, reader):
        status_line, self.headers = wire.read_head(reader)
        self.status = int(status_line.split()[1])
        has_body = self.status >= 200 and self.status != 204
        self._pieces = wire.read_body(reader, self.headers, until_close=has_body)
        self._unread = b""

    def read(self):
        """The rest of the body."""
        self._unread += b"".join(self._pieces)
        return self._unread

    def skip(self, size):
        while len(self._unread) < size:
            self._unread += next(self._pieces)
        self._unread = self._unread[size:]

    def json(self):
        return json.loads(self.read())

    def next_event(self):
        while b"\n\n" not in self._unread:
            self._unread += next(self._pieces)
        event, _, self._unread = self._unread.partition(b"\n\n")
        return event + b"\n\n"

    def events(self):
        """The remaining events."""
        *events, rest = self.read().split(b"\n\n")
        assert rest == b"", "the stream ends inside an event"
        return [event + b"\n\n" for event in events]


class Call:
    """One request. `id` is its x-request-id, which the journal keeps as `client_rid`."""

    def __init__(self, connection, body, path, headers):
        self.connection = connection
        self.body = wire.encode(body)
        headers = {
            "Host": "warmgate.test",
            "Content-Type": "application/json",
            "Content-Length": len(self.body),
            "x-request-id": f"call-{next(_call_numbers)}",
            **headers,
        }
        self.id = headers["x-request-id"]
        self.head = wire.head(
            f"POST {path} HTTP/1.1",
            {name: value for name, value in headers.items() if value is not None},
        )
        self._response = None

    def response(self):
        self._response = self._response or self.connection.read_response()
        return self._response

    def leave(self):
        self.connection.close()


class Connection:
    def __init__(self, address, tls=None):
        self._socket = socket.create_connection(address, timeout=DEADLINE_S)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if tls:
            self._socket = tls.wrap_socket(self._socket, server_hostname=address[0])
        self._reader = self._socket.makefile("rb")

    def fileno(self):
        return self._socket.fileno()

    def write(self, data):
        # A server may refuse a request, and close, before all of it is sent.
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            self._socket.sendall(data)

    def prepare(self, body, path=CHAT, headers=None):
        """A call that the test writes itself. A header of None is left out."""
        return Call(self, body, path, headers or {})

    def send(self, body, path=CHAT, headers=None):
        call = self.prepare(body, path, headers)
        self.write(call.head + call.body)
        return call

    def read_response(self):
        return Response(self._reader)

    def wait_closed(self):
        with contextlib.suppress(ConnectionResetError):
            assert self._reader.read() == b"", "more bytes follow the response"

    def close(self):
        self._reader.close()
        self._socket.close()


def get(address, path, headers=None):
    return ask(address, "GET", path, headers)


def ask(address, method, path, headers=None):
    """A request without a body."""
    headers = {"Host": url_of(address).removeprefix("http://"), **(headers or {})}
    with contextlib.closing(Connection(address)) as connection:
        connection.write(wire.head(f"{method} {path} HTTP/1.1", headers))
        response = connection.read_response()
        response.read()
        return response


def metrics(address):
    """Prometheus samples, by their names and labels as written."""
    lines = get(address, "/metrics").read().decode().splitlines()
    samples = (line.rsplit(" ", 1) for line in lines if line and not line.startswith("#"))
    return {series: float(value) for series, value in samples}


def url_of(address):
    host, port = address
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
