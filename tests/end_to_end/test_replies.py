"""What is read from an endpoint's reply: its usage, its output and its failure."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wire
from harness.bodies import (
    CHAT,
    DONE,
    FINISH,
    MODEL,
    ROLE,
    completion,
    delta,
    document,
    sharer,
    short,
    usage,
)
from harness.fake_endpoint import take_from
from harness.provider_bodies import (
    MESSAGE_STOP,
    MESSAGES,
    RESPONSES,
    TEXT_DELTA,
    message_start,
    response,
    typed_event,
)
from harness.wire import event

READ = {"input_tokens": 100, "output_tokens": 5, "cache_read_tokens": 64}
COUNTS = {"prompt_tokens": 100, "completion_tokens": 5}


def test_usage_is_read_in_each_dialect(gateway, fake):
    for reported in [
        COUNTS | {"prompt_cache_hit_tokens": 64, "prompt_cache_miss_tokens": 36},
        COUNTS | {"cached_tokens": 64},
        COUNTS | {"prompt_tokens_details": {"cached_tokens": 0}, "num_cached_tokens": 64},
        usage(100, 64, 2) | {"total_tokens": 105},  # The rest is reasoning.
    ]:
        call = gateway.send(short())
        fake.take(call).answer(usage=reported)
        assert gateway.journal.ended(call)["usage"] == READ, reported


def test_a_count_that_is_repeated_as_zero_is_kept(gateway, fake):
    call = gateway.send(short(stream=True, max_tokens=5), MESSAGES)
    last = {"input_tokens": 0, "cache_read_input_tokens": 0, "output_tokens": 5}
    fake.take(call).end_stream(
        message_start(input_tokens=36, cache_read_input_tokens=64, output_tokens=1),
        TEXT_DELTA,
        typed_event("message_delta", delta={"stop_reason": "end_turn"}, usage=last),
        MESSAGE_STOP,
    )
    assert gateway.journal.ended(call)["usage"] == READ


def test_a_stream_with_no_content_type_is_read(gateway, fake):
    call = gateway.send(short(stream=True, stream_options={"include_usage": True}))
    events = [delta(), FINISH, event({"choices": [], "usage": usage(100, 64, 5)}), DONE]
    head = wire.head("HTTP/1.1 200 OK", {"Transfer-Encoding": "chunked"})
    fake.take(call).write(head + b"".join(map(wire.chunk, [*events, b""])))
    assert call.response().events() == events
    record = gateway.journal.ended(call)
    assert (record["usage"], "ttft_us" in record) == (READ, True)


def test_the_usage_at_the_end_of_a_long_reply_is_read(gateway, fake):
    call = gateway.send({"model": MODEL, "input": "a"}, "/v1/embeddings")
    body = {"data": [{"embedding": "A" * 9 * 2**20}], "usage": {"prompt_tokens": 100}}
    request = fake.take(call)
    with ThreadPoolExecutor() as pool:
        pool.submit(request.reply, 200, body)
        assert call.response().json() == body
    assert gateway.journal.ended(call)["usage"] == {"input_tokens": 100}


def test_a_stream_that_is_left_has_an_estimate(gateway, fake):
    calibrating = gateway.send(sharer("a", document("first")))
    fake.take(calibrating).answer(usage=usage(2000))
    assert "estimated_usage" not in gateway.journal.ended(calibrating)

    call = gateway.send(sharer("a", document("second", 12_000), stream=True))
    fake.take(call).stream(*[delta()] * 7)
    for _ in range(7):
        call.response().next_event()
    call.leave()
    record = gateway.journal.ended(call)
    assert "usage" not in record
    assert record["estimated_usage"]["input_tokens"] == pytest.approx(4000, rel=0.02)
    assert record["estimated_usage"]["output_tokens"] == 7


def ends_by(reason):
    return {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}


FAILURES = {
    "abort": (short(stream=True), CHAT, [event(ends_by("abort")), DONE]),
    "error": (short(stream=True), CHAT, [ROLE, event(ends_by("error")), DONE]),
    "in a choice": (short(stream=True), CHAT, [event({"choices": [{"error": {"code": 1}}]}), DONE]),
    "an object": (short(stream=True), CHAT, [event(ends_by({"type": "ABORT"})), DONE]),
    "a list": (short(stream=True), CHAT, [event({"errors": [{"code": 1}]}), DONE]),
    "a status": (short(stream=True), CHAT, [event({"base_resp": {"status_code": 1008}}), DONE]),
    "nothing": (short(stream=True), CHAT, [DONE]),
    "bare": (short(stream=True), CHAT, [ROLE, event({"detail": "It broke"}), DONE]),
    "unstreamed": (short(), CHAT, ends_by("abort")),
    "response": (response(model=MODEL), RESPONSES, {"id": "resp_1", "status": "failed"}),
}


@pytest.mark.parametrize("shape", FAILURES)
def test_a_failure_before_any_output_is_retried_and_never_ok(start, new_fake, shape):
    body, path, answer = FAILURES[shape]
    fakes = [new_fake(), new_fake()]
    gateway = start(*(fake.url for fake in fakes))
    call = gateway.send(body, path)
    for _ in fakes:
        _, request = take_from(fakes)
        if body.get("stream"):
            request.end_stream(*answer)
        else:
            request.reply(200, answer)
    assert gateway.journal.ending(call) == ("failed", "upstream_error")
    assert [reason for _, reason in gateway.journal.failed_attempts(call)] == ["upstream_error"]


def test_an_abort_after_output_is_a_failure(gateway, fake):
    call = gateway.send(short(stream=True))
    fake.take(call).end_stream(delta(), event(ends_by("abort")), DONE)
    assert call.response().events()[:2] == [delta(), event(ends_by("abort"))]
    assert gateway.journal.ending(call) == ("failed", "upstream_error")


def test_a_providers_unstreamed_abort_with_output_is_relayed_and_counted(start, new_fake):
    fakes = [new_fake(), new_fake()]
    gateway = start(*(fake.url for fake in fakes), endpoint={"metered": True})
    call = gateway.send(short())
    choice = {"message": {"content": "Half"}, "finish_reason": "abort"}
    take_from(fakes)[1].reply(200, {"choices": [choice], "usage": usage(100, 64, 5)})
    assert gateway.journal.ending(call) == ("failed", "upstream_error")
    assert gateway.journal.ended(call)["usage"] == READ


@pytest.mark.parametrize(
    "generated",
    [{"thinking": "Hm"}, {"content": [{"type": "text", "text": "Hi"}]}, {"images": [{"url": "u"}]}],
    ids=str,
)
def test_output_of_any_shape_ends_a_hold(gateway, fake, generated):
    lead = gateway.send(sharer("a", stream=True))
    request = fake.take(lead)
    call = gateway.send_held(sharer("b"))
    request.stream(event({"choices": [{"index": 0, "delta": generated}]}))
    fake.take(call).reply(200, completion())
    request.end_stream(FINISH, DONE)
    assert "ttft_us" in gateway.journal.ended(lead)
