"""An endpoint that answers probes by itself, and hands every other request to the test."""

import contextlib
import json
import re
import select
import socket
import threading
from collections import Counter
from http import HTTPStatus

from harness import bodies, wire
from harness.client import url_of
from harness.waiting import DEADLINE_S, wait_until

LOADING = {"error": {"message": "Loading model", "type": "unavailable_error", "code": 503}}


class Request:
    """A request that has arrived whole. The test writes its reply, a step at a time."""

    def __init__(self, connection, reader, closed):
        self.connection = connection
        self._closed = closed
        self._streaming = False
        request_line, self.headers = wire.read_head(reader)
        self.method, self.path, _ = request_line.split()
        self.body = b"".join(wire.read_body(reader, self.headers, until_close=False))

    def __repr__(self):
        kind = "pre-warm" if self.warm_id else self.method
        return f"<{kind} {self.path}, {len(self.body)} bytes, ending {self.body[-80:]}>"

    @property
    def warm_id(self):
        return self.headers.get("x-warmgate-prewarm")

    def json(self):
        return json.loads(self.body)

    def is_of(self, call):
        body = re.sub(rb',"cache_salt":"[0-9a-f]{32}"', b"", self.body)
        return call.body in (body, body.replace(bodies.ASKS_USAGE, b"", 1))

    def write(self, data):
        self.connection.sendall(data)

    def reply(self, status, body, headers=None):
        body = wire.encode(body)
        usual = {"Content-Type": "application/json", "Content-Length": len(body)}
        status_line = f"HTTP/1.1 {status} {HTTPStatus(status).phrase}"
        self.write(wire.head(status_line, usual | (headers or {})) + body)

    def stream(self, *pieces, headers=None):
        """Sends a chunk for each piece, after the head if that has not gone yet."""
        head = b""
        if not self._streaming:
            usual = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
            head = wire.head("HTTP/1.1 200 OK", usual | (headers or {}))
        self._streaming = True
        self.write(head + b"".join(map(wire.chunk, pieces)))

    def end_stream(self, *pieces):
        self.stream(*pieces, b"")

    def answer(self, **fields):
        """Finishes well, streamed if the request asks for that."""
        if self.json().get("stream"):
            self.end_stream(bodies.delta(), bodies.FINISH, bodies.DONE)
        else:
            self.reply(200, bodies.completion(**fields))

    def flood(self, data, limit, patience_s):
        """Repeats `data` until the peer closes or takes none for `patience_s`, up to `limit` bytes.

        Returns the number of bytes sent.
        """
        sent = 0
        with contextlib.suppress(OSError):
            while sent < limit and select.select([], [self.connection], [], patience_s)[1]:
                sent += self.connection.send(data[sent % len(data) :], socket.MSG_DONTWAIT)
        return sent

    def close(self):
        self.connection.shutdown(socket.SHUT_RDWR)

    def wait_closed(self):
        assert self._closed.wait(DEADLINE_S), f"the gateway left {self} open"


class FakeEndpoint:
    """`health` says how probes are answered: "up", "down", "loading", "frozen" or a status."""

    def __init__(self, host="127.0.0.1", port=0):
        self.health = "up"
        self.probes = 0
        self._arrived = threading.Condition()
        self._requests = []
        self._connections = set()
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._listener = socket.create_server((host, port), family=family, backlog=256)
        self.address = self._listener.getsockname()[:2]
        self.url = url_of(self.address)
        self._acceptor = threading.Thread(target=self._accept, daemon=True)
        self._acceptor.start()

    def take(self, call=None):
        """The request with this call's bytes, or else the oldest one.

        The bytes are exact, but for a request for a stream's usage, and a key's salt.
        """
        return self._take(lambda request: call is None or request.is_of(call))

    def take_prewarm(self):
        return self._take(lambda request: request.warm_id)

    def untaken(self):
        with self._arrived:
            return list(self._requests)

    def serve(self, *calls):
        """Answers each call, and checks that its client gets the answer."""
        for call in calls:
            self.take(call).answer()
            assert call.response().status == 200
            assert bodies.PRIVATE.encode() in call.response().read()

    def refuse_connections(self):
        """Stops listening but keeps the port, so that no other program can get it."""
        self._stop_listening()
        self._listener = socket.socket(self._listener.family)
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._listener.bind(self.address)

    def close(self):
        self._stop_listening()
        for connection in self._connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _stop_listening(self):
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()

    def _take(self, is_wanted):
        with self._arrived:
            request = self._arrived.wait_for(
                lambda: next(filter(is_wanted, self._requests), None), DEADLINE_S
            )
            assert request, f"the request never came; those that did: {self._requests}"
            self._requests.remove(request)
            return request

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._connections.add(connection)
                threading.Thread(target=self._read, args=[connection], daemon=True).start()

    def _read(self, connection):
        closed = threading.Event()
        with (
            connection,
            connection.makefile("rb") as reader,
            contextlib.suppress(OSError, wire.ClosedError),
        ):
            while True:
                self._dispatch(Request(connection, reader, closed))
        self._connections.discard(connection)
        closed.set()

    def _dispatch(self, request):
        if request.method == "GET" and "/responses/" not in request.path:
            self._answer_probe(request)
            return
        with self._arrived:
            self._requests.append(request)
            self._arrived.notify_all()

    def _answer_probe(self, request):
        self.probes += 1
        models = (200, {"data": []}) if request.path.endswith("/models") else (404, {})
        answers = {"up": models, "down": (503, {}), "loading": (503, LOADING), "frozen": None}
        if answer := answers.get(self.health, (self.health, {})):
            # The connection is not kept, so a test knows that its first call opens a new one.
            request.reply(*answer, headers={"Connection": "close"})


class FakeLlamaServer(FakeEndpoint):
    """Has four slots that it can save. Saves and restores go to the test."""

    def __init__(self):
        self.props = (200, {"total_slots": 4, "media_marker": "first process"})
        super().__init__()

    def _dispatch(self, request):
        if request.path == "/props" and self.health == "up":
            request.reply(*self.props)
        elif request.path.endswith("action=none"):
            request.reply(400, {})
        else:
            super()._dispatch(request)


class FakePagedEngine(FakeEndpoint):
    """Answers probes as "vllm" or "sglang", with the figures that the test sets."""

    CACHE_TOKENS = 160_000

    def __init__(self, kind="vllm", models=(bodies.MODEL,)):
        self.kind = kind
        self.models = models
        self.kv_usage = 0
        self.started_at = 1_700_000_000
        self.prompt_tokens = 0
        self.statuses = {}  # By path, in place of its usual answer.
        self.pages = {}  # More of them, or others.
        self.more_metrics = ""
        self.asked = Counter()
        super().__init__()

    def wait_for_probe(self):
        """Returns once the gateway has acted on a probe that began after this call."""
        asked = self.asked["/v1/models"]
        wait_until(lambda: self.asked["/v1/models"] >= asked + 2, "a whole probe")

    def _metrics(self):
        if self.kind == "sglang":
            return (
                f'sglang:token_usage{{tp_rank="0"}} {self.kv_usage}\n'
                f'sglang:max_total_num_tokens{{tp_rank="0"}} {self.CACHE_TOKENS}\n'
                f'sglang:prompt_tokens_total{{model_name="m"}} {self.prompt_tokens}\n'
            )
        blocks = f'block_size="16",num_gpu_blocks="{self.CACHE_TOKENS // 16}"'
        return (
            f"process_start_time_seconds {self.started_at}\n"
            f'vllm:kv_cache_usage_perc{{engine="0"}} {self.kv_usage}\n'
            f'vllm:prompt_tokens_total{{engine="0"}} {self.prompt_tokens}\n'
            f"vllm:cache_config_info{{{blocks}}} 1.0\n"
        )

    def _answer_probe(self, request):
        self.asked[request.path] += 1
        if self.health != "up":
            super()._answer_probe(request)
            return
        pages = {
            "/v1/models": {"data": [{"id": name, "owned_by": self.kind} for name in self.models]},
            "/health": b"",
            "/metrics": (self._metrics() + self.more_metrics).encode(),
            **self.pages,
        }
        status = self.statuses.get(request.path, 200 if request.path in pages else 404)
        request.reply(status, pages[request.path] if status == 200 else {}, {"Connection": "close"})


def take_from(endpoints):
    """The position of the endpoint that gets the next request, and that request."""
    wait_until(lambda: any(endpoint.untaken() for endpoint in endpoints), "a request")
    return next((at, e.take()) for at, e in enumerate(endpoints) if e.untaken())


def served_by(gateway, fakes, body):
    """The position of the endpoint that serves this call."""
    call = gateway.send(body)
    at, request = take_from(fakes)
    request.answer()
    assert call.response().status == 200
    call.response().read()
    return at
