"""Limits on connections, streams and slow peers. test_admission.py has those on memory."""

import resource
import select

import pytest
from h2.errors import ErrorCodes

from harness import wire
from harness.bodies import chat, delta, short, user
from harness.client import get, metrics
from harness.errors import assert_error
from harness.usage import open_files

MORE_THAN_ANY_BUFFER = 128 * 2**20


@pytest.fixture(params=["http1", "http2"])
def connect(request):
    return lambda gateway: (
        gateway.connect() if request.param == "http1" else gateway.connect_http2()
    )


def test_a_head_past_its_limit_is_refused(start, fake, connect):
    gateway = start(fake.url, limits={"max_head": "4KiB"})
    fake.serve(connect(gateway).send(short(), headers={"x-large": "x" * 3500}))
    call = connect(gateway).send(short(), headers={"x-large": "x" * 5000})
    assert "4 KiB" in assert_error(call.response(), 431, "request_too_large")


def test_too_many_header_fields_are_refused(gateway, connect):
    call = connect(gateway).send(short(), headers={f"x-{number}": "" for number in range(300)})
    assert_error(call.response(), 431, "request_too_large")


@pytest.mark.parametrize("headers", [{}, {"content-length": None}])
def test_a_body_past_its_limit_stops_only_its_stream(start, fake, headers):
    h2 = start(fake.url, limits={"max_body": "100KiB"}).connect_http2()
    call = h2.send(chat(user("x" * 3_000_000)), headers)
    assert_error(call.response(), 413, "request_too_large")
    assert call.wait_reset() == ErrorCodes.NO_ERROR
    fake.serve(h2.send(short()))


def test_a_stream_waits_for_memory_without_blocking_its_connection(start, fake):
    gateway = start(fake.url, limits={"max_body": "50KB", "max_buffered": "50KB"})
    h2 = gateway.connect_http2()
    first = h2.send(chat(user("a" * 40_000)))
    request = fake.take(first)
    second = h2.send(chat(user("b" * 40_000)))
    gateway.wait_for_waiting("memory_pressure", 1)
    request.answer()
    assert first.status == 200
    fake.serve(second)


def test_a_connection_past_the_limit_is_told_why(start, fake, connect):
    gateway = start(fake.url, limits={"max_connections": 1})
    first = gateway.send(short("first"))
    fake.serve(first)
    call = connect(gateway).send(short())
    assert "limits.max_connections" in assert_error(call.response(), 503, "memory_pressure")
    assert metrics(gateway.admin)["warmgate_connections_refused_total"] == 1
    assert gateway.journal.ending(call) == ("refused", "memory_pressure")

    first.leave()
    gateway.wait_for(lambda: gateway.load()["connections"] == 0, "the connection to close")
    fake.serve(connect(gateway).send(short()))


def test_a_stream_past_the_limit_is_refused_for_its_client_to_send_again(start, fake):
    h2 = start(fake.url, limits={"max_streams": 2}).connect_http2()
    *calls, extra = [h2.send(short(number)) for number in range(3)]
    assert extra.wait_reset() == ErrorCodes.REFUSED_STREAM
    assert h2.h2.remote_settings.max_concurrent_streams == 2
    fake.serve(*calls)


def test_a_client_that_ignores_the_stream_limit_loses_its_connection(start, fake):
    h2 = start(fake.url, limits={"max_streams": 1}).connect_http2()
    h2.round_trip()
    h2.round_trip()
    h2.h2.remote_settings.max_concurrent_streams = 2
    h2.h2.remote_settings.acknowledge()
    for _ in range(2):
        h2.begin(short())
    h2.wait(lambda: h2.goaway)
    assert h2.goaway.error_code == ErrorCodes.PROTOCOL_ERROR


def test_only_so_many_bodies_may_wait_for_memory(start, fake):
    gateway = start(fake.url, limits={"max_body": "2KB", "max_buffered": "2KB", "max_streams": 300})
    h2 = gateway.connect_http2()
    *_, last = [h2.begin(chat(user("x" * 1500))) for _ in range(1 + 256 + 1)]
    assert_error(last.response(), 503, "memory_pressure")
    assert gateway.waiting("memory_pressure") == 256


def test_blank_lines_do_not_keep_a_connection_open(start, fake):
    connection = start(fake.url, limits={"sender_timeout": "300ms"}).connect()
    for _ in range(1000):
        connection.write(b"\r\n")
        if select.select([connection], [], [], 0.02)[0]:
            return
    pytest.fail("it is still open")


@pytest.mark.parametrize("part", ["head", "body"])
def test_a_sender_that_trickles_is_refused(start, fake, part):
    gateway = start(fake.url, limits={"sender_timeout": "300ms"})
    connection = gateway.connect()
    call = connection.prepare(chat(user("x" * 10_000)), headers={"x-large": "x" * 10_000})
    start_at = 100 if part == "head" else len(call.head)
    request = call.head + call.body
    connection.write(request[:start_at])
    for byte in request[start_at : start_at + 1000]:
        if select.select([connection], [], [], 0.02)[0]:
            break
        connection.write(bytes([byte]))
    else:
        pytest.fail("a trickle keeps the request alive")
    assert "limits.sender_timeout" in assert_error(call.response(), 408, "client_stalled")
    assert gateway.journal.wait_for("call_ended")["reason"] == "client_stalled"


def test_a_silent_sender_loses_only_its_stream(start, fake):
    gateway = start(fake.url, limits={"sender_timeout": "1s"})
    h2 = gateway.connect_http2()
    assert_error(h2.begin(short()).response(), 408, "client_stalled")
    fake.serve(h2.send(short()))


@pytest.mark.parametrize("tls", [False, True])
def test_a_connection_that_says_nothing_is_closed(start, fake, identity, tls):
    settings = {"tls": identity.settings()} if tls else {}
    start(fake.url, limits={"sender_timeout": "1s"}, **settings).connect().wait_closed()


def test_a_stream_whose_window_stays_shut_is_reset(start, fake):
    gateway = start(fake.url, limits={"reader_timeout": "1s"})
    h2 = gateway.connect_http2()
    call = h2.send(short(stream=True))
    call.opens_window = False
    request = fake.take(call)
    request.stream()
    request.flood(wire.chunk(delta("x" * 60_000)), MORE_THAN_ANY_BUFFER, patience_s=5)
    request.wait_closed()
    assert call.wait_reset() == ErrorCodes.CANCEL
    assert gateway.journal.ending(call) == ("cancelled", "client_stalled")


def test_a_low_limit_on_open_files_bounds_the_connections(start, fake):
    gateway = start(fake.url, launcher=["prlimit", "--nofile=256"])
    gateway.wait_for_log("allows 96 connections")
    calls = [gateway.send(short(number)) for number in range(96)]
    message = assert_error(gateway.send(short()).response(), 503, "memory_pressure")
    assert "open files" in message
    fake.serve(*calls)


def test_running_out_of_descriptors_refuses_calls_and_blames_no_endpoint(start, fake):
    gateway = start(fake.url, endpoint={"health": {"interval": "1h"}})
    connection = gateway.connect()
    # UBSan needs a descriptor to check an object of a type that it has not yet seen.
    warm_up = connection.send(short())
    fake.take(warm_up).close()
    warm_up.response().read()
    usual = resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, (open_files(gateway.pid)[3], usual[1]))

    unaccepted = gateway.send(short("unaccepted"))
    for _ in range(4):
        response = connection.send(short()).response()
        assert "Too many open files" in assert_error(response, 503, "memory_pressure")
    resource.prlimit(gateway.pid, resource.RLIMIT_NOFILE, usual)
    fake.serve(unaccepted)
    assert get(gateway.admin, "/readyz").status == 200
    assert gateway.state() == "up"
