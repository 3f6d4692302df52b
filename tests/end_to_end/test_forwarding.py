"""What reaches the endpoint, and what reaches the client: bodies, headers, ids and credentials."""

import pytest

from harness.bodies import MODEL, PRIVATE, chat, completion, error, sharer, short, user
from harness.client import get

ODD_BODY = (
    b'{ "x_knob":7,\n"messages":[{"role":"oracle","content":"caf\\u00e9 \xc3\xa9 \\/"}],'
    b'\t"model" : "m", "temperature":1.50, "seed":12345678901234567890, "x":{"model":"m"} }'
)


def test_bodies_pass_byte_for_byte(gateway, fake):
    call = gateway.send(ODD_BODY)
    reply = b'{ "choices" : [], "x_cost":1.50,\n"n":12345678901234567890 }\n'
    fake.take(call).reply(200, reply)
    assert call.response().read() == reply


def test_upstream_model_is_the_only_part_that_is_edited(start, fake):
    gateway = start(fake.url, route={"upstream_model": "org/large"})
    call = gateway.send(ODD_BODY)
    request = fake.take()
    request.answer()
    assert request.body == ODD_BODY.replace(b'"model" : "m"', b'"model" : "org/large"')
    record = gateway.journal.ended(call)
    assert (record["model"], record["upstream_model"]) == (MODEL, "org/large")


def test_the_first_route_that_matches_wins(start, fake, new_fake):
    other = new_fake()
    routes = [{"model": "llama-*", "endpoints": ["e0"]}, {"model": "*", "endpoints": ["e1"]}]
    gateway = start(fake.url, other.url, routes=routes)
    fake.serve(gateway.send(short(model="llama-3")))
    other.serve(gateway.send(short(model="qwen")))


def test_a_large_image_under_the_limit_is_accepted(start, fake):
    gateway = start(fake.url, limits={"max_body": "16MiB"})
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * (6 << 20)}}
    fake.serve(gateway.send(chat(user([image]))))


def test_hop_by_hop_headers_stop_at_the_gateway(gateway, fake):
    hop_by_hop = {"Connection": "x-hop", "x-hop": "1", "Keep-Alive": "timeout=9", "TE": "trailers"}
    call = gateway.send(short(), headers={**hop_by_hop, "x-app": "kept"})
    request = fake.take(call)
    request.reply(200, completion(), {**hop_by_hop, "x-app": "kept"})
    for headers in (request.headers, call.response().headers):
        assert headers["x-app"] == "kept"
        assert not headers.keys() & {"x-hop", "keep-alive", "te"}


def test_a_rate_limit_is_relayed_with_its_headers(gateway, fake):
    call = gateway.send(short())
    headers = {"retry-after": "45", "x-ratelimit-remaining-tokens": "0"}
    fake.take(call).reply(429, error("rate_limit"), headers)
    response = call.response()
    assert (response.status, response.json()) == (429, error("rate_limit"))
    assert headers.items() <= response.headers.items()


def test_response_headers_tie_a_call_to_its_records(gateway, fake):
    call = gateway.send(short(), headers={"x-trace-id": "trace-7"})
    request = fake.take(call)
    request.reply(200, completion(), {"x-request-id": "engine-9"})
    record = gateway.journal.ended(call)
    assert request.headers["x-trace-id"] == record["trace_id"] == "trace-7"
    assert record["upstream_rid"] == "engine-9"
    assert call.response().headers.items() >= {
        ("x-request-id", call.id),
        ("x-trace-id", "trace-7"),
        ("x-warmgate-rid", record["rid"]),
        ("x-warmgate-upstream-rid", "engine-9"),
        ("x-warmgate-endpoint", "e0"),
        ("x-warmgate-gate", "too_short"),
    }


@pytest.mark.parametrize(
    ("headers", "client_rid"),
    [
        ({"x-request-id": "a", "x-client-request-id": "b", "x-trace-id": "c"}, "a"),
        ({"x-client-request-id": "b", "x-trace-id": "c"}, "b"),
        ({"x-trace-id": "c"}, "c"),
        ({"x-request-id": 'é"\\' + "x" * 508}, 'é"\\' + "x" * 508),
        ({}, None),
    ],
    ids=["x-request-id", "x-client-request-id", "x-trace-id", "512 bytes of UTF-8", "none"],
)
def test_client_rid_comes_from_the_first_id_header(gateway, fake, headers, client_rid):
    call = gateway.send(short(), headers={"x-request-id": None, **headers})
    fake.serve(call)
    record = gateway.journal.wait_for("call_ended")
    assert call.response().headers["x-request-id"] == record["client_rid"]
    assert record["client_rid"] == (client_rid or record["rid"])


def test_calls_with_one_id_get_different_ids_upstream(gateway, fake):
    calls = [gateway.send(short(label), headers={"x-request-id": "same"}) for label in "ab"]
    requests = [fake.take(call) for call in calls]
    for request in requests:
        request.answer()
    assert len({request.headers["x-request-id"] for request in requests}) == 2


def test_the_clients_credential_goes_upstream_when_the_endpoint_has_none(gateway, fake):
    request = fake.take(gateway.send(short(), headers={"Authorization": "Bearer mine"}))
    request.answer()
    assert request.headers["authorization"] == "Bearer mine"


def test_the_endpoints_key_replaces_the_clients_and_neither_is_ever_shown(start, fake):
    gateway = start(
        fake.url,
        endpoint={"api_key_env": "TEST_KEY"},
        route={"prewarm": {"mode": "always"}},
        env={"TEST_KEY": f"{PRIVATE}-endpoint", "SPDLOG_LEVEL": "trace"},
    )
    credentials = {"Authorization": f"Bearer {PRIVATE}-client", "x-api-key": f"{PRIVATE}-client"}
    call = gateway.send(sharer("a"), headers=credentials)
    prewarm = fake.take_prewarm()
    prewarm.reply(200, completion(), {"Connection": "close"})
    request = fake.take(call)
    request.close()
    for headers in (prewarm.headers, request.headers):
        assert headers["authorization"] == f"Bearer {PRIVATE}-endpoint"
        assert f"{PRIVATE}-client" not in str(headers)

    shown = [call.response(), get(gateway.admin, "/metrics"), get(gateway.admin, "/v1/load")]
    assert [response.status for response in shown] == [502, 200, 200]
    for response in shown:
        assert PRIVATE not in f"{response.headers} {response.read()}"
    gateway.stop()
    assert PRIVATE not in gateway.log() + gateway.journal.text()
