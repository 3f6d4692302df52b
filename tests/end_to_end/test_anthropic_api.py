"""The Messages API and coding agents, with the test as the endpoint, and at a real llama-server."""

import pytest

from harness import wire
from harness.bodies import COMPLETIONS, DOCUMENT, document, question, user
from harness.errors import assert_error
from harness.provider_bodies import (
    CACHED,
    MESSAGE_STOP,
    MESSAGES,
    RESPONSES,
    TEXT_DELTA,
    VERSION,
    attribution,
    marked,
    message_start,
    messages,
    response,
    text,
    typed_event,
)

ANY_MODEL = {"model": "*"}


@pytest.fixture
def gateway(start, fake):
    endpoint = {"engine": "anthropic", "api_key_env": "OWN_KEY"}
    return start(fake.url, endpoint=endpoint, route=ANY_MODEL, env={"OWN_KEY": "own"})


def agent(nonce, shared=DOCUMENT, **fields):
    blocks = [attribution(nonce), text(shared, **CACHED)]
    return messages(user([text(question(nonce), **CACHED)]), system=blocks, **fields)


def test_a_lead_has_answered_at_message_start_whatever_its_nonce(gateway, fake):
    lead = gateway.send(agent("a", stream=True), MESSAGES)
    request = fake.take(lead)
    request.stream(typed_event("ping"))
    follower = gateway.send_held(agent("b"), MESSAGES)
    request.stream(message_start(input_tokens=1))
    fake.take(follower).reply(200, {"type": "message"})
    request.end_stream(MESSAGE_STOP)
    assert gateway.journal.verdicts(lead, follower) == ["lead", "held"]
    assert "ttft_us" not in gateway.journal.ended(lead)


def test_a_prewarm_carries_the_query_the_betas_and_the_endpoints_key(start, fake):
    endpoint = {"engine": "anthropic", "api_key_env": "OWN_KEY"}
    route = {**ANY_MODEL, "prewarm": {"mode": "always"}}
    gateway = start(fake.url, endpoint=endpoint, route=route, env={"OWN_KEY": "own"})
    headers = {**VERSION, "anthropic-beta": "a,b", "Authorization": "Bearer clients"}
    call = gateway.send(agent("a"), f"{MESSAGES}?beta=true", headers)
    for take in (fake.take_prewarm, lambda: fake.take(call)):
        request = take()
        assert request.path == f"{MESSAGES}?beta=true"
        assert {
            **VERSION,
            "anthropic-beta": "a,b",
            "x-api-key": "own",
        }.items() <= request.headers.items()
        assert "authorization" not in request.headers
        request.reply(200, {"type": "message"})


def test_usage_is_merged_as_it_comes(gateway, fake):
    call = gateway.send(marked("a", stream=True), MESSAGES)
    start = message_start(
        cache_read_input_tokens=100, cache_creation_input_tokens=20, output_tokens=1
    )
    late = typed_event("message_delta", delta={}, usage={"input_tokens": 3, "output_tokens": 9})
    fake.take(call).end_stream(start, TEXT_DELTA, late, MESSAGE_STOP)
    assert gateway.journal.ended(call)["usage"] == {
        "input_tokens": 123,
        "output_tokens": 9,
        "cache_read_tokens": 100,
        "cache_write_tokens": 20,
    }


def test_an_error_event_is_relayed_and_a_missing_end_is_ours_to_report(gateway, fake):
    overloaded = typed_event("error", error={"type": "overloaded_error", "message": "busy"})
    failed = gateway.send(marked("a", stream=True), MESSAGES)
    fake.take(failed).end_stream(message_start(), TEXT_DELTA, overloaded)
    assert failed.response().events()[-1] == overloaded
    assert gateway.journal.ending(failed) == ("failed", "upstream_error")

    cut = gateway.send(marked("b", stream=True), MESSAGES)
    fake.take(cut).end_stream(message_start(), TEXT_DELTA)
    last = wire.event_data(cut.response().events()[-1].removeprefix(b"event: error\n"))
    assert (last["type"], last["error"]["code"]) == ("error", "upstream_truncated")


def test_our_own_errors_have_anthropics_shape(gateway):
    answer = gateway.send(b"{", MESSAGES).response()
    assert_error(answer, 400, "invalid_request")
    assert (answer.json()["type"], answer.json()["error"]["type"]) == (
        "error",
        "invalid_request_error",
    )


def test_an_api_that_cannot_be_translated_is_refused_by_name(gateway):
    call = gateway.send({"model": "m", "prompt": "a"}, COMPLETIONS)
    assert COMPLETIONS in assert_error(call.response(), 404, "not_found")


@pytest.mark.parametrize("strips", [True, False])
def test_strip_attribution_removes_that_block_and_no_other_byte(start, fake, strips):
    gateway = start(fake.url, endpoint={"strip_attribution": strips or "auto"}, route=ANY_MODEL)
    gateway.send(agent("a"), MESSAGES)
    request = fake.take()
    expected = agent("a") | ({"system": [text(DOCUMENT, **CACHED)]} if strips else {})
    assert request.body == wire.encode(expected)
    request.reply(200, {})


@pytest.mark.parametrize("path", [MESSAGES, RESPONSES])
def test_agents_at_llama_server_compute_their_prefix_once(start, start_llama, tmp_path, path):
    llama = start_llama("-np", "4", "--no-kv-unified", "--slot-save-path", tmp_path, "-c", "32768")
    gateway = start(llama.url, route=ANY_MODEL)
    shared = document("agents", 5000)
    bodies = [
        agent(n, shared, stream=True)
        if path == MESSAGES
        else response(user(question(n)), instructions=shared, stream=True)
        for n in range(8)
    ]
    calls = gateway.send_together(bodies, f"{path}?beta=true", {"anthropic-beta": "a"})
    assert {gateway.journal.ending(call) for call in calls} == {("ok", None)}
    assert llama.prompt_tokens_computed() + llama.tokens_of_cut_prefills(5000) < 1.3 * 5000
