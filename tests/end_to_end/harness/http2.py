"""Both ends of HTTP/2, a frame at a time. Nothing is read until a test waits for something."""

import contextlib
import itertools
import json
import socket
import ssl

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from harness import wire
from harness.bodies import CHAT
from harness.waiting import DEADLINE_S

_call_numbers = itertools.count(1)


class Stream:
    """What has come on one stream, and the means to send on it."""

    def __init__(self, peer, number):
        self.peer = peer
        self.number = number
        self.headers = None
        self.received = b""
        self.interim = []
        self.ended = False
        self.reset_code = None
        self.opens_window = True

    def send(self, data, *, end=False):
        """Waits for window as it needs it, and gives up on a reset."""
        h2 = self.peer.h2
        while data and self.reset_code is None:
            self.peer.wait(lambda: self.reset_code is not None or self.window())
            if self.reset_code is None:
                size = min(self.window(), h2.max_outbound_frame_size)
                h2.send_data(self.number, data[:size])
                data = data[size:]
        if end and self.reset_code is None:
            h2.end_stream(self.number)
        self.peer.flush()

    def window(self):
        return self.peer.h2.local_flow_control_window(self.number)

    def reset(self, code=8):
        self.peer.h2.reset_stream(self.number, code)
        self.peer.flush()

    def read(self):
        self.peer.wait(lambda: self.ended or self.reset_code is not None)
        assert self.ended, f"reset with code {self.reset_code}"
        return self.received

    def json(self):
        return json.loads(self.read())

    def wait_reset(self):
        self.peer.wait(lambda: self.reset_code is not None)
        return self.reset_code

    def open_window(self):
        self.opens_window = True
        self.peer.h2.acknowledge_received_data(len(self.received), self.number)


class Call(Stream):
    """It stands for its own response too."""

    @property
    def status(self):
        self.peer.wait(lambda: self.headers)
        return int(self.headers[":status"])

    def response(self):
        assert self.status
        return self


class Request(Stream):
    def reply(self, status, body=b"", *, end=True, content_type="application/json"):
        headers = [(":status", str(status)), ("content-type", content_type)]
        self.peer.h2.send_headers(self.number, headers)
        self.send(wire.encode(body), end=end)


class _StateMachine(h2.connection.H2ConnectionStateMachine):
    """h2 takes a GOAWAY for the end, though the streams before it may go on."""

    def process_input(self, input_):
        return [] if input_.name.endswith("GOAWAY") else super().process_input(input_)


class Peer:
    def __init__(self, connection, *, client_side):
        connection.settimeout(DEADLINE_S)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = connection
        self.streams = {}
        self.goaway = None
        self.has_settings = False
        self._pongs = 0
        self.h2 = h2.connection.H2Connection(
            h2.config.H2Configuration(
                client_side=client_side, header_encoding="utf-8", validate_outbound_headers=False
            )
        )
        self.h2.state_machine = _StateMachine()
        self.h2.initiate_connection()
        # One stream that is not read must not hold back the others.
        self.h2.increment_flow_control_window(2**30)
        self.flush()

    def flush(self):
        self.socket.sendall(self.h2.data_to_send())

    def wait(self, condition):
        while not condition():
            self.flush()
            if not (data := self.socket.recv(2**16)):
                raise wire.ClosedError
            for event in self.h2.receive_data(data):
                self._note(event)

    def round_trip(self):
        """Returns once the other end has read all that was sent."""
        pongs = self._pongs
        self.h2.ping(b"12345678")
        self.wait(lambda: self._pongs > pongs)

    def say_goaway(self, last_stream):
        self.h2.close_connection(last_stream_id=last_stream)
        self.flush()

    def close(self):
        self.socket.close()

    def _note(self, event):
        stream = self.streams.get(getattr(event, "stream_id", None))
        match event:
            case h2.events.RequestReceived():
                stream = self.streams[event.stream_id] = Request(self, event.stream_id)
                stream.headers = dict(event.headers)
            case h2.events.ResponseReceived():
                stream.headers = dict(event.headers)
            case h2.events.InformationalResponseReceived():
                stream.interim.append(dict(event.headers)[":status"])
            case h2.events.DataReceived():
                stream.received += event.data
                if stream.opens_window:
                    self.h2.acknowledge_received_data(event.flow_controlled_length, stream.number)
            case h2.events.StreamEnded():
                stream.ended = True
            case h2.events.StreamReset():
                stream.reset_code = event.error_code
            case h2.events.RemoteSettingsChanged():
                self.has_settings = True
            case h2.events.PingAckReceived():
                self._pongs += 1
            case h2.events.ConnectionTerminated():
                self.goaway = event


class Client(Peer):
    def __init__(self, address, tls=None):
        connection = socket.create_connection(address, timeout=DEADLINE_S)
        if tls:
            connection = tls.wrap_socket(connection, server_hostname=address[0])
        super().__init__(connection, client_side=True)

    def begin(self, body, headers=None):
        """Sends a call's head. A header of None is left out."""
        body, call_id = wire.encode(body), f"h2-call-{next(_call_numbers)}"
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":authority": "warmgate.test",
            ":path": CHAT,
            "content-length": len(body),
            "x-request-id": call_id,
            **(headers or {}),
        }
        call = self.open(
            [(name, str(value)) for name, value in fields.items() if value is not None]
        )
        call.body, call.id = body, call_id
        return call

    def open(self, fields):
        call = Call(self, self.h2.get_next_available_stream_id())
        self.streams[call.number] = call
        self.h2.send_headers(call.number, fields)
        self.flush()
        return call

    def send(self, body, headers=None):
        call = self.begin(body, headers)
        call.send(call.body, end=True)
        return call


class Endpoint:
    """Listens with TLS. The test accepts each connection and answers each request, probes too."""

    def __init__(self, identity):
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(identity.cert, identity.key)
        self._tls.set_alpn_protocols(["h2"])
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(DEADLINE_S)
        self.url = f"https://127.0.0.1:{self._listener.getsockname()[1]}"
        self._open = contextlib.ExitStack()

    def accept(self):
        connection = self._tls.wrap_socket(self._listener.accept()[0], server_side=True)
        return self._open.enter_context(contextlib.closing(Served(connection, client_side=False)))

    def close(self):
        self._open.close()
        self._listener.close()


class Served(Peer):
    _taken = 0

    def take(self):
        """The next request, once it is whole."""
        self.wait(lambda: len(self.streams) > self._taken)
        request = list(self.streams.values())[self._taken]
        self._taken += 1
        request.read()
        return request
