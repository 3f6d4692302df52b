"""A streaming client is never left silent for longer than `keepalive`."""

import json

import anthropic
import openai
import pytest

from harness.bodies import DONE, FINISH, MODEL, PRIVATE, delta, error, short, user
from harness.client import url_of

PING = b": keep-alive\n\n"
MOST_EVENTS = 1500
ONE_PERMIT = {"max_in_flight": 1}


@pytest.fixture
def quick(start, fake):
    def quick(*urls, endpoint=None, **settings):
        # Otherwise a 400 would be taken for a refusal of `stream_options`, and sent again.
        endpoint = {"ask_usage": False, **(endpoint or {})}
        return start(*(urls or [fake.url]), keepalive="20ms", endpoint=endpoint, **settings)

    return quick


def without_pings(response):
    """Pings keep a socket from timing out, so a stream that never ends is cut off here."""
    events = []
    for _ in range(MOST_EVENTS):
        try:
            events.append(response.next_event())
        except StopIteration:
            return [event for event in events if event != PING]
    pytest.fail("the stream never ended")


def pinged(gateway):
    call = gateway.send(short(stream=True))
    response = call.response()
    assert (response.status, response.headers["content-type"]) == (200, "text/event-stream")
    assert response.headers["x-request-id"] == call.id
    assert response.next_event() == PING
    return call, response


def test_a_queued_call_is_pinged_and_then_answered(quick, fake):
    gateway = quick(endpoint=ONE_PERMIT)
    running = fake.take(gateway.send(short("running")))
    call, response = pinged(gateway)
    assert response.next_event() == PING
    running.answer()
    fake.take(call).answer()
    assert without_pings(response) == [delta(), FINISH, DONE]
    assert gateway.journal.ending(call) == ("ok", None)


def test_a_ping_comes_between_events_and_never_inside_one(quick, fake):
    call, response = pinged(quick())
    request = fake.take(call)
    request.stream(delta(), FINISH[:20])
    while (event := response.next_event()) == PING:
        pass
    assert (event, response.next_event()) == (delta(), PING)
    request.end_stream(FINISH[20:], DONE)
    assert without_pings(response) == [FINISH, DONE]


def test_a_pinged_call_is_still_retried(quick, fake):
    gateway = quick(fake.url, fake.url)
    call, response = pinged(gateway)
    fake.take(call).reply(503, error())
    fake.take(call).answer()
    assert without_pings(response) == [delta(), FINISH, DONE]


@pytest.mark.parametrize(
    ("status", "body", "kind", "words", "reason"),
    [
        (400, error(), "invalid_request_error", PRIVATE, "upstream_rejected"),
        (429, {"detail": "Slow down"}, "rate_limit_error", "Slow down", "upstream_rejected"),
        (502, b"<html>", "server_error", "answered 502", "upstream_error"),
        (200, {"choices": []}, "server_error", "with no stream", "upstream_error"),
    ],
)
def test_a_late_status_becomes_an_error_event(quick, fake, status, body, kind, words, reason):
    gateway = quick()
    call, response = pinged(gateway)
    fake.take(call).reply(status, body)
    [event] = without_pings(response)
    told = json.loads(event.removeprefix(b"data: "))["error"]
    assert told["type"] == kind
    assert words in told["message"]
    ended = gateway.journal.ended(call)
    assert (ended["status"], ended["reason"]) == (200, reason)


def test_an_own_error_after_a_ping_is_an_event(quick, fake):
    gateway = quick()
    call, response = pinged(gateway)
    fake.take(call).close()
    [event] = without_pings(response)
    assert gateway.journal.ending(call)[1].encode() in event


def test_a_call_near_its_deadline_gets_its_real_status(quick, fake):
    gateway = quick(endpoint=ONE_PERMIT, route={"queue": {"max_wait": "200ms"}})
    fake.take(gateway.send(short("running")))
    response = gateway.send(short(stream=True)).response()
    assert (response.status, response.json()["error"]["code"]) == (503, "queue_timeout")


def test_an_unstreamed_call_is_not_pinged(quick, fake):
    gateway = quick()
    call = gateway.send(short("whole"))
    request = fake.take(call)
    other, response = pinged(gateway)
    assert response.next_event() == PING
    fake.take(other)
    request.reply(400, error())
    assert call.response().status == 400


def test_the_sdks_skip_pings_and_raise_on_late_errors(quick, fake):
    url = url_of(quick().address)
    asked = {"model": MODEL, "stream": True}
    with openai.OpenAI(base_url=url + "/v1", api_key="k", max_retries=0) as client:
        stream = client.chat.completions.create(messages=[user("Hi")], **asked)
        fake.take().answer()
        assert next(iter(stream)).choices[0].delta.content == PRIVATE
        stream = client.responses.create(input="Hi", store=False, **asked)
        fake.take().reply(400, error())
        with pytest.raises(openai.APIError, match="went wrong"):
            list(stream)
    with anthropic.Anthropic(base_url=url, api_key="k", max_retries=0) as client:
        stream = client.messages.create(messages=[user("Hi")], max_tokens=9, **asked)
        fake.take().reply(400, {"type": "error", "error": {"message": "prompt is too long"}})
        with pytest.raises(anthropic.APIStatusError, match="prompt is too long"):
            list(stream)


def test_anthropics_api_gets_its_own_ping(quick, fake):
    call = quick().send(short(stream=True, max_tokens=9), "/v1/messages")
    assert call.response().next_event() == b'event: ping\ndata: {"type": "ping"}\n\n'
    fake.take()
