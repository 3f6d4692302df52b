"""A stream's usage is requested for the journal, and hidden from its client."""

import pytest

from harness import wire
from harness.bodies import CHAT, COMPLETIONS, DONE, FINISH, MODEL, delta, sharer, short, usage
from harness.provider_bodies import MESSAGES, RESPONSES, response

USAGE = wire.event({"choices": [], "usage": usage(30, 16, 2)})
JOURNALED = {"input_tokens": 30, "output_tokens": 2, "cache_read_tokens": 16}


def test_usage_is_requested_journaled_and_hidden(gateway, fake):
    absent = {}
    for options in [absent, None, {}, {"include_usage": False}, {"include_obfuscation": False}]:
        fields = {} if options is absent else {"stream_options": options}
        call = gateway.send(short(stream=True, **fields))
        request = fake.take()
        wanted = {**(options or {}), "include_usage": True}
        assert request.json() == short(stream=True, stream_options=wanted)
        request.end_stream(delta(), FINISH, USAGE, DONE)
        assert call.response().events() == [delta(), FINISH, DONE]
        assert gateway.journal.ended(call)["usage"] == JOURNALED


def test_a_client_that_asked_is_left_alone(gateway, fake):
    call = gateway.send(short(stream=True, stream_options={"include_usage": True}))
    fake.take(call).end_stream(delta(), FINISH, USAGE, DONE)
    assert call.response().events() == [delta(), FINISH, USAGE, DONE]
    assert gateway.journal.ended(call)["usage"] == JOURNALED


def test_other_calls_pass_byte_for_byte(gateway, fake):
    for body, path in [
        (short(), CHAT),
        (short(stream=True, stream_options=7), CHAT),
        (short(stream=True, max_tokens=4), MESSAGES),
        (response(model=MODEL, stream=True), RESPONSES),
    ]:
        fake.take(gateway.send(body, path)).reply(400, {})


def test_events_that_say_more_than_usage_are_relayed(gateway, fake):
    filtered = wire.event({"choices": [], "prompt_filter_results": [{}], "usage": None})
    choice = {"index": 0, "delta": {}, "finish_reason": "stop"}
    last = wire.event({"choices": [choice], "usage": usage(30, 16, 2)})
    call = gateway.send(short(stream=True))
    fake.take().end_stream(filtered, delta(), last, DONE)
    assert call.response().events() == [filtered, delta(), last, DONE]
    assert gateway.journal.ended(call)["usage"] == JOURNALED


def test_a_retry_follows_the_setting_of_its_own_endpoint(start, fake, new_fake):
    spare = new_fake()
    each = [{"ask_usage": True}, {"ask_usage": False}]
    routes = [{"model": MODEL, "endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}]
    call = start(fake.url, spare.url, each=each, routes=routes).send(short(stream=True))
    fake.take().reply(503, {})
    spare.take(call).end_stream(delta(), FINISH, USAGE, DONE)
    assert call.response().events() == [delta(), FINISH, USAGE, DONE]


def test_it_combines_with_another_name_and_a_prewarm(start, fake):
    route = {"upstream_model": "other", "prewarm": {"mode": "always"}}
    gateway = start(fake.url, route=route)
    gateway.send(sharer("a", stream=True))
    prewarm = fake.take_prewarm()
    assert "stream_options" not in prewarm.json()
    prewarm.answer()
    options = {"include_usage": True}
    assert fake.take().json() == sharer("a", model="other", stream=True, stream_options=options)


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_an_engine_reports_what_its_client_does_not_see(start, engine, kind):
    gateway = start(engine(kind, "--step-time", "1ms").url)
    text = {"model": MODEL, "prompt": "Once", "stream": True, "max_tokens": 3}
    for call in (gateway.send(short(stream=True, max_tokens=3)), gateway.send(text, COMPLETIONS)):
        *events, last = call.response().events()
        assert last == DONE
        assert all(
            data["choices"] and not data.get("usage") for data in map(wire.event_data, events)
        )
        record = gateway.journal.ended(call)
        assert (record["terminal"], record["usage"]["output_tokens"]) == ("ok", 3)


@pytest.mark.parametrize("status", [400, 422, 500])
def test_a_server_that_refuses_gets_the_call_as_written_from_then_on(gateway, fake, status):
    first = gateway.send(short("first", stream=True))
    refusing = fake.take()
    assert "stream_options" in refusing.json()
    refusing.reply(status, {"error": "unknown field stream_options"} if status == 500 else {})
    again = fake.take()
    assert again.body == first.body
    again.answer()
    assert first.response().events() == [delta(), FINISH, DONE]
    assert gateway.journal.failed_attempts(first) == [("e0", "upstream_rejected")]

    second = gateway.send(short("second", stream=True))
    assert fake.take().body == second.body


def test_a_call_that_is_bad_anyway_does_not_stop_the_asking(gateway, fake):
    bad = gateway.send(short("bad", stream=True))
    fake.take().reply(400, {"first": 1})
    fake.take().reply(400, {"second": 2})
    assert (bad.response().status, bad.response().json()) == (400, {"second": 2})
    gateway.send(short(stream=True))
    assert "stream_options" in fake.take().json()


def test_a_refusal_inside_a_stream_stops_the_asking(gateway, fake):
    first = gateway.send(short("first", stream=True))
    fake.take().end_stream(wire.event({"error": "unknown field stream_options"}))
    assert gateway.journal.ending(first) == ("failed", "upstream_error")
    second = gateway.send(short("second", stream=True))
    assert fake.take().body == second.body
