"""Each limit, pushed far past, in a release build that a cap on memory and CPU time would kill."""

import contextlib
import resource
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from h2.errors import ErrorCodes

from harness import wire
from harness.bodies import CHAT, chat, delta, short, user
from harness.errors import assert_error
from harness.usage import cpu_seconds, memory_mib, open_files

pytestmark = pytest.mark.long

CAP_MIB = 256
CAP_CPU_S = 20
MIB = b"x" * 2**20
ENDLESS = 4 * CAP_MIB


@pytest.fixture
def start_capped(start, fake, cleanup):
    """After the test, the gateway must still serve."""
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

    def check_it_serves(gateway):
        gateway.hang_up()
        gateway.wait_for(lambda: gateway.load()["connections"] == 0, "connections to close")
        peak, cpu = memory_mib(gateway.pid, "VmHWM"), cpu_seconds(gateway.pid)
        print(f"limits: peak {peak:.0f} MiB, {cpu:.2f} s of CPU")
        fake.serve(gateway.send(short("afterwards")))

    def start_capped(cap_mib=CAP_MIB, **settings):
        launcher = ["prlimit", f"--data={cap_mib * 2**20}", f"--cpu={CAP_CPU_S}"]
        gateway = start(fake.url, launcher=launcher, **settings)
        cleanup.callback(check_it_serves, gateway)
        return gateway

    return start_capped


def post_head(**fields):
    return wire.head(f"POST {CHAT} HTTP/1.1", {"Host": "h", **fields})


def test_an_endless_body(start_capped):
    connection = start_capped().connect()
    connection.write(post_head(**{"Transfer-Encoding": "chunked"}))
    for _ in range(ENDLESS):
        connection.write(wire.chunk(MIB))
    assert_error(connection.read_response(), 413, "request_too_large")


def test_an_endless_head(start_capped):
    connection = start_capped().connect()
    connection.write(b"POST / HTTP/1.1\r\nx: ")
    for _ in range(ENDLESS):
        connection.write(MIB)
    assert_error(connection.read_response(), 431, "request_too_large")


def test_heads_that_expand_from_a_few_bytes(start_capped):
    h2 = start_capped().connect_http2()
    for _ in range(20):
        fields = [(":method", "GET"), (":scheme", "http"), (":authority", "h"), (":path", "/")]
        call = h2.open(fields + [("x", "x" * 3000)] * 10_000)
        assert_error(call.response(), 431, "request_too_large")


def test_more_bodies_than_fit_in_memory(start_capped, fake):
    # The cap also counts the address space that the parsers reserve and never touch.
    # The gate is off, or these equal bodies would add a pre-warm to the requests counted below.
    gateway = start_capped(
        2 * CAP_MIB, workers=2, limits={"max_buffered": "64MiB"}, route={"prewarm": {"mode": "off"}}
    )
    body, count = wire.encode(chat(user("x" * 16 * 2**20))), 64
    with ThreadPoolExecutor(count) as pool:
        statuses = [pool.submit(lambda: gateway.send(body).response().status) for _ in range(count)]
        for _ in range(count):
            fake.take().reply(200, {})
    assert {status.result() for status in statuses} == {200}
    assert memory_mib(gateway.pid, "VmHWM") < CAP_MIB


def test_a_body_that_fits_in_memory_when_its_parser_does_not(start_capped):
    call = start_capped().send(chat(user("x" * 48 * 2**20)))
    response = call.response()
    assert_error(response, 503, "memory_pressure")
    assert "to parse this body" in response.json()["error"]["message"]


def test_far_more_connections_than_allowed(start_capped):
    gateway = start_capped(limits={"max_connections": 2000})
    connections = [gateway.connect() for _ in range(6000)]
    assert gateway.load()["connections"] == 2000
    assert len(open_files(gateway.pid)) < 2000 + 1024 + 50
    connections[-1].wait_closed()


def test_streams_that_are_opened_and_reset_without_end(start_capped):
    h2 = start_capped().connect_http2()
    with contextlib.suppress(OSError):
        for _ in range(100_000):
            h2.begin(short()).reset()
    with contextlib.suppress(OSError, wire.ClosedError):
        h2.wait(lambda: h2.goaway)
    assert h2.goaway or len(h2.streams) < 100_000


def test_far_more_streams_than_allowed(start_capped):
    h2 = start_capped().connect_http2()
    calls = [h2.begin(short()) for _ in range(900)]
    assert {call.wait_reset() for call in calls[256:]} == {ErrorCodes.REFUSED_STREAM}


def test_many_senders_that_promise_much_and_stall(start_capped):
    gateway = start_capped(limits={"sender_timeout": "3s"})
    connections = [gateway.connect() for _ in range(1000)]
    for connection in connections:
        connection.write(post_head(**{"Content-Length": 60 * 2**20}) + b"{")
    for connection in connections:
        assert_error(connection.read_response(), 408, "client_stalled")


@pytest.mark.parametrize("protocol", ["http1", "http2"])
def test_many_readers_that_stall(start_capped, fake, protocol):
    gateway = start_capped(limits={"reader_timeout": "3s"})
    h2 = gateway.connect_http2()
    calls = [
        (h2 if protocol == "http2" else gateway).send(short(number, stream=True))
        for number in range(100)
    ]

    def flood(request):
        request.stream()
        request.flood(wire.chunk(delta("x" * 60_000)), ENDLESS * 2**20, patience_s=20)

    with ThreadPoolExecutor(len(calls)) as pool:
        list(pool.map(flood, [fake.take(call) for call in calls]))
    gateway.wait_for_idle()
    assert {gateway.journal.ending(call) for call in calls} == {("cancelled", "client_stalled")}


def test_no_descriptors_and_no_spinning(start_capped):
    gateway = start_capped(endpoint={"health": {"interval": "100ms"}})
    usual = resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, (3, usual[1]))
    for _ in range(100):
        gateway.connect()
    before = cpu_seconds(gateway.pid)
    time.sleep(3)
    assert cpu_seconds(gateway.pid) - before < 0.3
    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, usual)
    assert gateway.state() == "up"
