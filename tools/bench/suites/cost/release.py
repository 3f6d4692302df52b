"""The measure of how fast the gate lets a burst go."""

import json
import select
import socket
import struct
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial

from lib import agent_traffic, raw_sockets, warmgate
from lib.command import BenchError
from lib.servers import HOST
from suites.cost.figures import Figure, Target, take_turns
from suites.cost.rig import LOAD_CPUS, PROXY_CPUS, Rig, kept_to, new_folder

WAITERS = 256
BODY_BYTES = 32 * 1024
ROUNDS_PER_RUN = 3
SO_TIMESTAMPNS = 35  # Linux's, which Python does not name.
TIMESPEC = struct.Struct("qq")
# Nothing is read before the last write, so that no reader takes time from the writer.
QUIET_S = 0.1
COMPLETION = raw_sockets.answer(json.dumps(agent_traffic.completion(BODY_BYTES)).encode())


def _stamped(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    return connection


def _last_arrival_ns(connections: Sequence[socket.socket], at_least: int) -> int:
    """Reads one request from each, and gives the kernel's time for the last of their bytes."""
    time.sleep(QUIET_S)
    last = 0
    for connection in connections:
        data, control, _, _ = connection.recvmsg(2 * BODY_BYTES, socket.CMSG_SPACE(TIMESPEC.size))
        if len(data) < at_least or not control:
            raise BenchError(f"{len(data)} bytes of a request had come after {QUIET_S} s")
        seconds, nanos = TIMESPEC.unpack(control[0][2])
        last = max(last, seconds * 10**9 + nanos)
    return last


class Bursts:
    """Clients of a gateway, and the engine's ends of as many pooled connections."""

    def __init__(
        self, gateway: warmgate.Gateway, engine: raw_sockets.Engine, clients: list[socket.socket]
    ) -> None:
        self._gateway, self._clients, self._serial = gateway, clients, 0
        self._template = agent_traffic.never_seen(BODY_BYTES, 0)
        shared_messages = len(json.loads(self._template)["messages"]) - 1
        self._hint = b"x-warmgate-prefix: %d" % shared_messages
        for client in clients:
            client.sendall(raw_sockets.post(agent_traffic.conversation(1024, 0)))
        self._upstreams = [_stamped(engine.next_call().connection) for _ in clients]
        self._finish()

    def release_us(self) -> float:
        self._serial += 1
        shared = self._template.replace(agent_traffic.SERIAL.encode(), b"%016d" % self._serial)
        start, between, end = shared.rpartition(b'"}],"max_tokens"')
        for number, client in enumerate(self._clients):
            client.sendall(raw_sockets.post(start + b" %d" % number + between + end, self._hint))
        self._gateway.process.wait_for(
            self._all_are_held, "the burst to be held", raw_sockets.LIMIT_S
        )
        warmer = self._sole_caller()
        raw_sockets.read_message(warmer)
        answered = time.time_ns()
        warmer.sendall(COMPLETION)
        last = _last_arrival_ns(self._upstreams, BODY_BYTES)
        self._finish()
        return (last - answered) / 1000

    def _all_are_held(self) -> bool:
        return self._gateway.held() == WAITERS

    def _sole_caller(self) -> socket.socket:
        poller = select.poll()
        for upstream in self._upstreams:
            poller.register(upstream, select.POLLIN)
        ready = {descriptor for descriptor, _ in poller.poll(raw_sockets.LIMIT_S * 1000)}
        if len(ready) != 1:
            raise BenchError(f"{len(ready)} requests passed the gate, not one pre-warm")
        return next(each for each in self._upstreams if each.fileno() in ready)

    def _finish(self) -> None:
        for upstream in self._upstreams:
            upstream.sendall(COMPLETION)
        for client in self._clients:
            if not raw_sockets.read_message(client).startswith(b"HTTP/1.1 200"):
                raise BenchError("a call of the burst failed")


def _bare_writes_us(writers: Sequence[socket.socket], readers: Sequence[socket.socket]) -> float:
    body = agent_traffic.conversation(BODY_BYTES, 0)
    writes = [(writer.send, raw_sockets.post(body)) for writer in writers]
    with kept_to(PROXY_CPUS):
        time.sleep(QUIET_S)
        started = time.time_ns()
        for send, request in writes:
            send(request)
    return (_last_arrival_ns(readers, BODY_BYTES) - started) / 1000


def release(rig: Rig) -> Iterator[Figure]:
    """From a pre-warm's answer to the arrival of the last of 256 waiters of 32 KB, on pooled
    connections, by the kernel's timestamps. It is set against a Python loop that writes 256 such
    requests to as many open connections, on the gateway's CPU.
    """
    with kept_to(LOAD_CPUS), new_folder() as folder, ExitStack() as stack:
        engine = stack.enter_context(raw_sockets.engine())
        start = rig.gateway(folder, [engine.port], mode="always", max_in_flight=2 * WAITERS)
        gateway = stack.enter_context(start)
        clients = [stack.enter_context(raw_sockets.connect(gateway.port)) for _ in range(WAITERS)]
        listener = stack.enter_context(socket.create_server((HOST, 0), backlog=WAITERS))
        port = listener.getsockname()[1]
        writers = [stack.enter_context(raw_sockets.connect(port)) for _ in range(WAITERS)]
        for writer in writers:
            writer.setblocking(False)  # With a timeout, Python polls before each write.
        readers = [_stamped(stack.enter_context(listener.accept()[0])) for _ in writers]
        sides: dict[str, Callable[[], float]] = {
            "warmgate": Bursts(gateway, engine, clients).release_us,
            "bare writes": partial(_bare_writes_us, writers, readers),
        }
        take_turns(sides, 2)  # The connections' windows open.
        runs = take_turns(sides, ROUNDS_PER_RUN * rig.runs)
    yield Figure(f"Release of {WAITERS} waiters, in µs", runs, [Target(2.0, ["bare writes"])])
