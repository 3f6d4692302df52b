"""The measures of streamed answers."""

import resource
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from lib import agent_traffic, raw_sockets, warmgate
from lib.command import BenchError
from lib.servers import Server
from suites.cost import lockstep
from suites.cost.figures import Figure, Runs, Target, take_turns
from suites.cost.rig import LOAD_CPUS, PLAIN, Rig, kept_to, new_folder

BUSY_STREAMS = 64
OPEN_STREAMS = 10_000
STREAMS_IN_HTTP2 = 100
# Of its limit on open files, which Warmgate gives to clients' connections.
CLIENTS_SHARE = 3 / 8
BODY_BYTES = 32 * 1024


@contextmanager
def _open_streams(
    proxy: Server, engine: raw_sockets.Engine, count: int, http2: bool = False
) -> Iterator[list[lockstep.Stream]]:
    """Each has a prompt of its own, and has brought its client one token."""
    template = agent_traffic.streamed(agent_traffic.never_seen(BODY_BYTES, 0))
    with ExitStack() as stack:
        streams = []
        for number in range(count):
            place = number % STREAMS_IN_HTTP2 if http2 else 0
            if place == 0:
                client = stack.enter_context(raw_sockets.connect(proxy.port))
                if http2:
                    raw_sockets.begin_http2(client)
            body = agent_traffic.numbered(template, number)
            request = raw_sockets.post_http2(body, place) if http2 else raw_sockets.post(body)
            streams.append(lockstep.begin(client, request, engine))
        yield streams


def _cpu_us_per_event(rig: Rig, name: str) -> float:
    with new_folder() as folder:
        with (
            raw_sockets.engine() as engine,
            rig.proxy(name, folder, [engine.port], BUSY_STREAMS) as proxy,
            _open_streams(proxy, engine, BUSY_STREAMS) as streams,
        ):
            steps, end = 0, time.monotonic() + rig.seconds
            before = proxy.process.cpu_seconds()
            while time.monotonic() < end:
                steps += 1
                lockstep.step(streams, agent_traffic.event(steps))
            spent = proxy.process.cpu_seconds() - before
            lockstep.finish(streams, steps + 1, engine)
        if name == "warmgate":
            _check_observed(list(warmgate.journal_records(folder)), steps + 1)
    return spent / (steps * BUSY_STREAMS) * 1e6


def _check_observed(records: list[dict[str, Any]], output_tokens: int) -> None:
    observed = [
        record
        for record in records
        if record.get("ttft_us") and record.get("usage", {}).get("output_tokens") == output_tokens
    ]
    if len(observed) != BUSY_STREAMS:
        raise BenchError(f"the journal has TTFT and usage for {len(observed)} streams only")


def events(rig: Rig) -> Iterator[Figure]:
    """CPU for one relayed event. As an engine's step does, the upstream writes one token's event,
    in vLLM's form, to each of 64 streams. The next step waits until every client has it, so no
    proxy can merge events. Warmgate's journal must then have each stream's TTFT and usage.
    """
    with kept_to(LOAD_CPUS):
        sides = {name: partial(_cpu_us_per_event, rig, name) for name in rig.chosen(PLAIN)}
        runs = take_turns(sides, rig.runs)
    yield Figure("CPU for one stream event, in µs", runs, [Target(1.0, ["nginx"])])


def _memory(rig: Rig, name: str, count: int, http2: bool) -> tuple[float, float]:
    """In MB at rest, and in KB for each stream."""
    with (
        kept_to(LOAD_CPUS),
        new_folder() as folder,
        raw_sockets.engine() as engine,
        rig.proxy(name, folder, [engine.port], count) as proxy,
    ):
        before = proxy.process.resident_bytes()
        with _open_streams(proxy, engine, count, http2):
            return before / 1e6, (proxy.process.resident_bytes() - before) / count / 1e3


def memory(rig: Rig) -> Iterator[Figure]:
    """Resident memory at rest, and its growth with 10,000 open streams that are past their first
    event, each with a prompt of its own of 32 KB. By HTTP/1.1 there are fewer, if the hard limit on
    open files is under 27,000. By HTTP/2, each client has 100.
    """
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    count = min(OPEN_STREAMS, int(descriptors * CLIENTS_SHARE))
    sides = {name: _memory(rig, name, count, False) for name in rig.chosen(["warmgate", "nginx"])}
    at_rest: Runs = {name: [megabytes] for name, (megabytes, _) in sides.items()}
    yield Figure("Memory at rest, in MB", at_rest, [Target(20)])
    each: Runs = {name: [kilobytes] for name, (_, kilobytes) in sides.items()}
    yield Figure(f"Memory for each of {count:,} streams by HTTP/1.1, in KB", each, [Target(32)])
    each = {name: [_memory(rig, name, OPEN_STREAMS, True)[1]] for name in rig.chosen(["warmgate"])}
    title = f"Memory for each of {OPEN_STREAMS:,} streams by HTTP/2, in KB"
    yield Figure(title, each, [Target(32)])
