"""Bad input gets a 4xx that names the cause, and a record. Other calls do not notice."""

import pytest

from harness import wire
from harness.bodies import CHAT, DONE, FINISH, MODEL, delta, short
from harness.errors import assert_error

MALFORMED_HTTP = {
    "not HTTP": b"hello there\r\n\r\n",
    "header without a colon": b"POST /v1/completions HTTP/1.1\r\nHost: h\r\nbroken\r\n\r\n",
    "no Host": b'POST /v1/completions HTTP/1.1\r\nContent-Length: 13\r\n\r\n{"model":"m"}',
    "length that is no number": b"POST /v1/completions HTTP/1.1\r\nHost: h\r\n"
    b"Content-Length: ten\r\n\r\n",
    "two framings": b"POST /v1/completions HTTP/1.1\r\nHost: h\r\n"
    b"Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
    "unknown coding": b"POST /v1/completions HTTP/1.1\r\nHost: h\r\n"
    b"Transfer-Encoding: gzip\r\n\r\n",
    "bad chunk size": b"POST /v1/completions HTTP/1.1\r\nHost: h\r\n"
    b"Transfer-Encoding: chunked\r\n\r\nxyz\r\n\r\n",
}


def nested(depth):
    return b'{"model":"m","messages":[],"x":' + b"[" * depth + b"]" * depth + b"}"


# Each body, and a word that its error must hold.
BAD_BODIES = {
    "empty": (b"", "json"),
    "cut short": (b'{"model":"m","messages":[', "json"),
    "unclosed string": (b'{"model":"m","messages":[{"content":"a}]}', "json"),
    "broken in a field that is not read": (b'{"model":"m","messages":[],"x":[1,}}', "json"),
    "followed by more": (b'{"model":"m","messages":[]} {}', "json"),
    "not an object": (b'["m"]', "object"),
    "no model": (b'{"messages":[]}', "model"),
    "model that is no string": (b'{"model":7,"messages":[]}', "model"),
    "model twice": (b'{"model":"m","model":"other","messages":[]}', "model"),
    "model twice, once escaped": (b'{"model":"m","mod\\u0065l":"other","messages":[]}', "model"),
    "stream twice": (b'{"model":"m","stream":true,"stream":false,"messages":[]}', "stream"),
    "nested too deep": (nested(300), "256"),
    "nested far too deep": (nested(200_000), "256"),
}


@pytest.fixture
def gateway(start, fake):
    """It carries a stream throughout the test, which must then end well."""
    gateway = start(fake.url, limits={"max_body": "1MiB"})
    bystander = gateway.send(short("bystander", stream=True))
    request = fake.take(bystander)
    request.stream(delta())
    yield gateway
    request.end_stream(FINISH, DONE)
    assert bystander.response().events() == [delta(), FINISH, DONE]


def assert_refused(gateway, response, status, code):
    """Returns the error's message."""
    message = assert_error(response, status, code)
    record = gateway.journal.wait_for("call_ended")
    assert (record["terminal"], record["reason"], record["status"]) == ("refused", code, status)
    return message


@pytest.mark.parametrize("fault", MALFORMED_HTTP)
def test_malformed_http_is_refused_and_its_connection_closed(gateway, fault):
    connection = gateway.connect()
    connection.write(MALFORMED_HTTP[fault])
    assert_refused(gateway, connection.read_response(), 400, "invalid_request")
    connection.wait_closed()


@pytest.mark.parametrize("fault", BAD_BODIES)
def test_a_bad_body_is_refused_with_its_cause(gateway, fault):
    body, cause = BAD_BODIES[fault]
    response = gateway.send(body).response()
    assert cause in assert_refused(gateway, response, 400, "invalid_request").lower()


def test_a_connection_outlives_a_bad_body(gateway, fake):
    connection = gateway.connect()
    assert_error(connection.send(b"{").response(), 400, "invalid_request")
    fake.serve(connection.send(short()))


def test_nesting_within_the_limit_is_forwarded(gateway, fake):
    fake.serve(gateway.send(nested(250)))


def test_prompt_text_that_cannot_be_read_is_forwarded_ungated(gateway, fake):
    call = gateway.send({"model": MODEL, "messages": 7})
    fake.serve(call)
    assert gateway.journal.verdicts(call) == ["unreadable"]


def test_a_lone_surrogate_is_left_for_the_endpoint_to_judge(gateway, fake):
    fake.serve(gateway.send(b'{"model":"m","messages":[{"role":"user","content":"\\ud83d!"}]}'))


@pytest.mark.parametrize(
    ("name", "value"), [("x-request-id", "x" * 513), ("x-warmgate-prefix", "1+many")], ids=len
)
def test_a_bad_header_is_refused_by_name(gateway, name, value):
    response = gateway.send(short(), headers={name: value}).response()
    assert name in assert_refused(gateway, response, 400, "invalid_request").lower()


def test_a_request_id_must_be_utf_8(gateway):
    call = gateway.connect().prepare(short(), headers={"x-request-id": "id?"})
    call.connection.write(call.head.replace(b"id?", b"id\xff") + call.body)
    assert "UTF-8" in assert_refused(gateway, call.response(), 400, "invalid_request")


def test_an_unknown_model_is_named_as_text(gateway):
    model = 'no"such\nmodel'
    response = gateway.send(short(model=model)).response()
    assert "such" in assert_refused(gateway, response, 404, "model_not_found")
    assert gateway.journal.wait_for("call_ended")["model"] == model


def test_an_unknown_path_is_not_found(gateway):
    assert_refused(gateway, gateway.send(short(), "/nowhere").response(), 404, "not_found")


@pytest.mark.parametrize("expect", [None, "100-continue"])
def test_a_declared_length_past_the_limit_is_refused_before_the_body(gateway, expect):
    headers = {"Content-Length": (1 << 20) + 1, "Expect": expect}
    response = gateway.send(b"", CHAT, headers).response()
    assert "max_body" in assert_refused(gateway, response, 413, "request_too_large")


def test_a_chunked_body_is_refused_when_it_passes_the_limit(gateway):
    headers = {"Transfer-Encoding": "chunked", "Content-Length": None}
    response = gateway.send(wire.chunk(b" " * (64 << 10)) * 17, CHAT, headers).response()
    assert_refused(gateway, response, 413, "request_too_large")


def test_a_body_of_exactly_the_limit_is_forwarded(gateway, fake):
    fake.serve(gateway.send(wire.encode(short()).ljust(1 << 20)))


def test_a_head_past_64_kib_is_refused(gateway):
    response = gateway.send(short(), headers={f"x-{n}": "x" * 1000 for n in range(70)}).response()
    assert_refused(gateway, response, 431, "request_too_large")
