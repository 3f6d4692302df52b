"""HTTP/1.1 on both sides of the gateway."""

import gzip
import socket

import pytest

from harness import wire
from harness.bodies import CHAT, COMPLETIONS, MODEL, completion, question, short
from harness.client import get
from harness.programs import skip_unless_in_ci


@pytest.fixture
def ipv6_loopback():
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        skip_unless_in_ci("no IPv6: enable it on the loopback interface")
    return "::1"


def test_one_connection_on_each_side_carries_many_calls(gateway, fake):
    connection = gateway.connect()
    upstream_connections = set()
    for stream in (False, True, False):
        call = connection.send(short(stream=stream))
        request = fake.take(call)
        request.answer()
        assert call.response().status == 200
        call.response().read()
        upstream_connections.add(request.connection)
    assert len(upstream_connections) == 1


def test_pipelined_calls_are_answered_in_order(gateway, fake):
    connection = gateway.connect()
    calls = [connection.prepare(short(label)) for label in "abc"]
    connection.write(b"".join(call.head + call.body for call in calls))
    for call in calls:
        fake.serve(call)
        assert call.response().headers["x-request-id"] == call.id


def test_connection_close_is_honoured(gateway, fake):
    call = gateway.send(short(), headers={"Connection": "close"})
    fake.serve(call)
    call.connection.wait_closed()


def test_an_http_1_0_client_gets_a_stream_without_chunks(gateway, fake):
    call = gateway.connect().prepare(short(stream=True))
    call.connection.write(call.head.replace(b"HTTP/1.1", b"HTTP/1.0") + call.body)
    fake.serve(call)
    assert "transfer-encoding" not in call.response().headers


def test_a_chunked_request_arrives_whole_and_without_its_trailers(gateway, fake):
    headers = {"Transfer-Encoding": "chunked", "Content-Length": None}
    call = gateway.connect().prepare(short(), headers=headers)
    chunks = wire.chunk(call.body[:7]) + wire.chunk(call.body[7:])
    call.connection.write(call.head + chunks + b"0\r\nx-trailer: late\r\n\r\n")
    request = fake.take(call)
    request.answer()
    assert "x-trailer" not in request.headers
    assert call.response().status == 200


def test_a_request_may_come_a_byte_at_a_time(gateway, fake):
    call = gateway.connect().prepare(short())
    for byte in call.head + call.body:
        call.connection.write(bytes([byte]))
    fake.serve(call)


def test_expect_100_continue_is_answered_by_the_gateway(gateway, fake):
    call = gateway.connect().prepare(short(), headers={"Expect": "100-continue"})
    call.connection.write(call.head)
    assert call.connection.read_response().status == 100
    call.connection.write(call.body)
    request = fake.take(call)
    request.answer()
    assert "expect" not in request.headers
    assert call.response().status == 200


BODY = wire.encode(completion())
FRAMINGS = {
    "chunked": b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    + b"".join(map(wire.chunk, [BODY[:9], BODY[9:], b""])),
    "ended by closing": b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" + BODY,
    "after an interim response": b"HTTP/1.1 100 Continue\r\n\r\n"
    + b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(BODY), BODY),
}


@pytest.mark.parametrize("framing", FRAMINGS)
def test_a_reply_is_relayed_however_it_is_framed(gateway, fake, framing):
    call = gateway.send(short())
    request = fake.take(call)
    request.write(FRAMINGS[framing])
    request.close()
    assert (call.response().status, call.response().read()) == (200, BODY)
    assert gateway.journal.ending(call) == ("ok", None)


def test_a_compressed_reply_is_not_asked_for_but_is_relayed_whole(gateway, fake):
    call = gateway.send(short(stream=True), headers={"Accept-Encoding": "gzip"})
    request = fake.take(call)
    assert request.headers["accept-encoding"] == "identity"
    compressed = gzip.compress(wire.event(completion()) + wire.event(b"[DONE]"))
    request.stream(compressed[:20], headers={"Content-Encoding": "gzip"})
    request.end_stream(compressed[20:])
    assert call.response().headers["content-encoding"] == "gzip"
    assert call.response().read() == compressed


def test_a_stale_kept_connection_costs_one_retry_on_a_new_one(gateway, fake):
    fake.serve(gateway.send(short("opens the connection")))
    call = gateway.send(short())
    fake.take(call).close()
    fake.serve(call)
    assert gateway.journal.ending(call) == ("ok", None)


def test_the_retry_is_not_retried(gateway, fake):
    fake.serve(gateway.send(short("opens the connection")))
    call = gateway.send(short())
    fake.take(call).close()
    fake.take(call).close()
    assert gateway.journal.ending(call) == ("failed", "upstream_unreachable")


def test_the_gateway_closes_a_kept_connection_that_stays_idle(gateway, fake):
    request = fake.take(gateway.send(short()))
    request.answer()
    request.wait_closed()


def test_ipv6_works_on_both_sides(start, new_fake, ipv6_loopback):
    fake = new_fake(ipv6_loopback)
    gateway = start(fake.url, listen="[::1]:0")
    call = gateway.send(short())
    request = fake.take(call)
    request.answer()
    assert gateway.address[0] == "::1"
    assert request.headers["host"] == f"[::1]:{fake.address[1]}"
    assert call.response().status == 200


def test_an_endpoint_may_be_named_by_its_host_name(start, fake):
    gateway = start(f"http://localhost:{fake.address[1]}")
    fake.serve(gateway.send(short()))


@pytest.mark.parametrize(
    ("base", "path"),
    [
        ("", "/v1/chat/completions"),
        ("/v1", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/team/v4", "/team/v4/chat/completions"),
        ("/team", "/team/v1/chat/completions"),
    ],
)
def test_the_path_is_joined_to_the_base_and_keeps_its_query(start, fake, base, path):
    call = start(fake.url + base).send(short(), f"{CHAT}?api-version=1")
    request = fake.take(call)
    request.answer()
    assert request.path == f"{path}?api-version=1"


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("prompt", [question("text"), [1, 2, 3]], ids=["text", "token ids"])
def test_completions_are_served(gateway, fake, prompt, stream):
    call = gateway.send({"model": MODEL, "prompt": prompt, "stream": stream}, COMPLETIONS)
    fake.serve(call)
    record = gateway.journal.ended(call)
    assert (record["api"], record["stream"], record["terminal"]) == ("completions", stream, "ok")


def test_models_and_health_are_answered_locally_and_not_journaled(gateway):
    models = get(gateway.address, "/v1/models").json()
    assert [model["id"] for model in models["data"]] == [MODEL]
    for address in (gateway.address, gateway.admin):
        assert get(address, "/healthz").status == get(address, "/readyz").status == 200
    gateway.stop()
    assert gateway.journal.records("call_began") == []
