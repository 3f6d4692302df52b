"""A DNS server and a corporate proxy, both on loopback."""

import contextlib
import select
import socket
import struct
import threading

from harness import wire

_HEADER = struct.Struct("!6H")
_TYPE_A = b"\0\1"


class NameServer:
    """Answers from `addresses`, which a test may change."""

    def __init__(self, addresses, ttl_s):
        self.addresses = addresses
        self._ttl_s = ttl_s
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._socket.getsockname())
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        self._socket.sendto(b"", self._socket.getsockname())
        self._thread.join()
        self._socket.close()

    def _serve(self):
        while (received := self._socket.recvfrom(512))[0]:
            self._socket.sendto(self._answer(received[0]), received[1])

    def _answer(self, query):
        at, labels = _HEADER.size, []
        while length := query[at]:
            labels.append(query[at + 1 : at + 1 + length].decode())
            at += 1 + length
        question = query[_HEADER.size : at + 5]
        address = self.addresses.get(".".join(labels))
        record = b""
        if address and question[-4:-2] == _TYPE_A:
            record = struct.pack("!3HIH", 0xC00C, 1, 1, self._ttl_s, 4) + socket.inet_aton(address)
        flags = 0x8180 if address else 0x8183
        query_id = _HEADER.unpack_from(query)[0]
        return _HEADER.pack(query_id, flags, 1, bool(record), 0, 0) + question + record


class TunnelProxy:
    """Whatever host it is asked for, it connects to `target`."""

    def __init__(self, target):
        self.status = "200 OK"
        self.requests = []
        self._target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.address = "{}:{}".format(*self._listener.getsockname())
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._tunnel, args=[client], daemon=True).start()

    def _tunnel(self, client):
        with (
            contextlib.suppress(OSError, wire.ClosedError),
            client,
            client.makefile("rb", buffering=0) as reader,
            socket.create_connection(self._target) as server,
        ):
            self.requests.append(wire.read_head(reader))
            client.sendall(wire.head(f"HTTP/1.1 {self.status}", {}))
            other = {client: server, server: client}
            while data := (source := select.select(other, [], [])[0][0]).recv(65536):
                other[source].sendall(data)
