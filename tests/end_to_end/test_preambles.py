"""Only output commits a call, warms a prefix or satisfies a timeout."""

import contextlib

import pytest

from harness.bodies import COMMENT, DONE, FINISH, PRIVATE, ROLE, delta, document, error, short, user
from harness.fake_endpoint import take_from
from harness.provider_bodies import (
    MESSAGE_STOP,
    MESSAGES,
    RESPONSES,
    TEXT_DELTA,
    VERSION,
    marked,
    message_start,
    messages,
    response,
    typed_event,
)
from harness.wire import encode, event, event_data

INSTRUCTIONS = document("instructions", 80_000)
ERROR = typed_event("error", error={"message": "Overloaded"})
CASES = {
    "comment": ("/v1/chat/completions", short(stream=True), COMMENT, event(error())),
    "role": ("/v1/chat/completions", short(stream=True), ROLE, event(error())),
    "message_start": (
        MESSAGES,
        messages(user("Hi"), stream=True),
        message_start(input_tokens=9),
        ERROR,
    ),
    "a long response.created": (
        RESPONSES,
        response(user("Hi"), instructions=INSTRUCTIONS, stream=True, store=False),
        typed_event("response.created", response={"instructions": INSTRUCTIONS}),
        ERROR,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_error_after_a_preamble_is_retried(start, new_fake, case):
    path, body, preamble, failure = CASES[case]
    pair = new_fake(), new_fake()
    gateway = start(*(each.url for each in pair), route={"model": "*"})
    call = gateway.send(body, path, VERSION)
    first, request = take_from(pair)
    request.stream(preamble)
    if case == "comment":
        assert call.response().next_event() == COMMENT
    request.end_stream(failure)
    pair[1 - first].take().end_stream(delta(), FINISH, DONE)
    assert call.response().events() == [delta(), FINISH, DONE]


def test_an_early_message_start_releases_nobody(start, new_paged):
    engine = new_paged("sglang")
    gateway = start(engine.url, route={"model": "*"})
    lead = gateway.send(marked("lead", stream=True), MESSAGES, VERSION)
    request = engine.take()
    request.stream(message_start(input_tokens=1500))
    lead.response().next_event()
    follower = gateway.send_held(marked("follower", stream=True), MESSAGES, VERSION)
    request.end_stream(TEXT_DELTA, MESSAGE_STOP)
    engine.take().end_stream(TEXT_DELTA, MESSAGE_STOP)
    assert [hold["ended"] for hold in gateway.journal.holds(follower)] == ["answered"]


@pytest.mark.parametrize("before", [ROLE, delta()], ids=["no output", "after output"])
def test_keep_alives_do_not_put_off_a_timeout(start, fake, before):
    gateway = start(fake.url, endpoint={"timeouts": {"first_byte": "500ms", "idle": "500ms"}})
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream(before)

    def has_ended():
        with contextlib.suppress(OSError):
            request.stream(COMMENT)
        return gateway.journal.records("call_ended")

    assert gateway.wait_for(has_ended, "a timeout")[0]["reason"] == "upstream_timeout"


@pytest.mark.parametrize("end", [b"", b"\n", b"\n\n"])
def test_a_bare_error_in_a_stream_reaches_the_client_as_an_event(gateway, fake, end):
    call = gateway.send(short(stream=True))
    fake.take(call).end_stream(encode(error()) + end)
    [only] = call.response().events()
    assert event_data(only)["error"]["message"] == f"{PRIVATE} went wrong"
    assert gateway.journal.ending(call) == ("failed", "upstream_error")
