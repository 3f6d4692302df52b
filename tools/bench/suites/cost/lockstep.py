"""Streams whose events move in step, as an engine's do, so that no proxy can merge two."""

import socket
from collections.abc import Sequence
from dataclasses import dataclass

from lib import agent_traffic, raw_sockets

HEAD_BYTES = 1024
PREWARM_ANSWER = b'{"choices":[{"finish_reason":"length"}]}'


@dataclass(frozen=True)
class Stream:
    client: socket.socket
    upstream: socket.socket


def begin(client: socket.socket, request: bytes, engine: raw_sockets.Engine) -> Stream:
    """Returns once the client has the first event."""
    event = agent_traffic.event(0)
    client.sendall(request)
    while b"\r\nx-warmgate-prewarm:" in (call := engine.next_call()).request[:HEAD_BYTES]:
        call.connection.sendall(raw_sockets.answer(PREWARM_ANSWER))
        engine.take_back(call.connection)
    upstream = call.connection
    upstream.sendall(raw_sockets.STREAM_HEAD + raw_sockets.chunk(event))
    raw_sockets.read_until(client, event)
    return Stream(client, upstream)


def step(streams: Sequence[Stream], event: bytes) -> None:
    framed = raw_sockets.chunk(event)
    for stream in streams:
        stream.upstream.sendall(framed)
    for stream in streams:
        raw_sockets.read_until(stream.client, event)


def finish(streams: Sequence[Stream], output_tokens: int, engine: raw_sockets.Engine) -> None:
    step(streams, agent_traffic.event(0, output_tokens))
    for stream in streams:
        stream.upstream.sendall(raw_sockets.chunk(b"data: [DONE]\n\n") + raw_sockets.chunk(b""))
    for stream in streams:
        raw_sockets.read_until(stream.client, b"0\r\n\r\n")
        engine.take_back(stream.upstream)
