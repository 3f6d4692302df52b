"""A failed call whose fallback has another API. A large one fares just as a small one does."""

import json

import pytest

from harness.bodies import DONE, PRIVATE, error, short
from harness.gateway import PROBED_OFTEN
from harness.translation.answers import Answerer
from harness.translation.fixtures import SERVES_ONLY
from harness.wire import event

pytestmark = pytest.mark.concurrency

LARGE = "x" * 2**21  # A helper thread translates such a body.
UNTRANSLATABLE = {"mystery": 1}
LONG_ERROR = error("y" * 300_000)  # More than is read at once.

# For each: whether the call is streamed, what the endpoint does, and the client's status.
FAILURES = {
    "status": (False, lambda sent: sent.reply(500, error(), {"Retry-After": "7"}), 500),
    "status that is read": (True, lambda sent: sent.reply(503, error()), 503),
    "long error": (False, lambda sent: sent.reply(500, LONG_ERROR), 500),
    "error with 200": (False, lambda sent: sent.reply(200, error()), 200),
    "error event": (True, lambda sent: sent.end_stream(event(error()), DONE), 200),
    "error event and no end": (True, lambda sent: sent.stream(event(error())), 200),
    "bare error": (True, lambda sent: sent.end_stream(json.dumps(error()).encode()), 200),
    "empty stream": (True, lambda sent: sent.end_stream(), 502),
}


@pytest.fixture
def claude(watch):
    return watch(Answerer())


@pytest.fixture
def start_before_claude(start, claude):
    def start_before_claude(*own, each=({},), **settings):
        route = {
            "endpoints": [f"e{number}" for number in range(len(own))],
            "fallback": [{"endpoint": f"e{len(own)}", "model": "other"}],
            "prewarm": {"mode": "off"},
            "split": {"min_tokens": 0},
        }
        urls = [endpoint.url for endpoint in (*own, claude)]
        each = [*each, SERVES_ONLY["messages"]]
        return start(*urls, each=each, route=route, env={"KEY": "secret"}, **settings)

    return start_before_claude


def result(gateway, call):
    response = call.response()
    headers = [response.headers.get(name) for name in ("retry-after", "x-warmgate-untranslatable")]
    body = response.read()
    return response.status, headers, body, gateway.journal.ending(call)


def assert_answered_by_fallback(gateway, call, failed_at):
    assert call.response().headers["x-warmgate-upstream-api"] == "messages"
    assert PRIVATE.encode() not in call.response().read()
    assert gateway.journal.ending(call) == ("ok", None)
    assert [name for name, _ in gateway.journal.failed_attempts(call)] == [failed_at]


@pytest.mark.parametrize("failure", FAILURES)
def test_the_fallback_answers_or_the_client_gets_the_failure(start_before_claude, fake, failure):
    is_streamed, fail, status = FAILURES[failure]
    gateway = start_before_claude(fake)
    results = []
    for label in ("short", LARGE):
        call = gateway.send(short(label, stream=is_streamed, **UNTRANSLATABLE))
        fail(fake.take())
        results.append(result(gateway, call))
        assert gateway.journal.failed_attempts(call) == []
    assert results[0][0] == status
    assert results[1] == results[0]
    call = gateway.send(short(LARGE, stream=is_streamed))
    fail(fake.take())
    assert_answered_by_fallback(gateway, call, "e0")


@pytest.mark.parametrize("status", [500, 408])
@pytest.mark.parametrize("failing", [0, 1], ids=["prefill", "decode"])
def test_the_same_holds_for_a_split_call(start_before_claude, new_paged, failing, status):
    fakes = [new_paged("sglang"), new_paged("sglang")]
    gateway = start_before_claude(*fakes, each=[{"role": "prefill"}, {"role": "decode"}])

    def send_and_fail(body):
        call = gateway.send(body)
        legs = [fake.take() for fake in fakes]
        legs[failing].reply(status, error())
        return call

    small, large = (
        result(gateway, send_and_fail(short(label, **UNTRANSLATABLE))) for label in ("short", LARGE)
    )
    assert small[0] == {500: 502, 408: 408}[status]
    assert large == small
    assert_answered_by_fallback(gateway, send_and_fail(short(LARGE)), f"e{failing}")


@pytest.mark.parametrize("text", [LARGE, LARGE[: 2**19]], ids=["on a helper", "on the worker"])
@pytest.mark.parametrize("failing", [0, 1], ids=["prefill", "decode"])
def test_the_wait_for_a_translation_is_no_part_of_the_failed_attempt(
    start_before_claude, new_paged, collector, failing, text
):
    fakes = [new_paged("sglang"), new_paged("sglang")]
    roles = [{"role": "prefill"}, {"role": "decode"}]
    gateway = start_before_claude(*fakes, each=roles, tracing={"url": collector.url})

    def fail(body):
        call = gateway.send(body)
        [fake.take() for fake in fakes][failing].reply(500, error())
        call.response().read()
        _, [first_attempt, *_] = collector.trace_of(call)
        return gateway.journal.ended(call), first_attempt.micros

    ended, span = fail(short(text, **UNTRANSLATABLE))
    at_endpoints = sum(ended["phases_us"].get(name, 0) for name in ("connect", "upstream", "relay"))
    assert 0 < ended["prefill_us"] <= at_endpoints
    assert 0 < ended["decode_us"] <= at_endpoints
    assert 0 < span <= at_endpoints

    ended, span = fail(short(text))
    assert 0 < span <= gateway.journal.wait_for("attempt_failed", rid=ended["rid"])["took_us"]


def test_a_frozen_endpoint_is_left_only_by_a_call_that_can_be_translated(start_before_claude, fake):
    gateway = start_before_claude(fake, each=[{"timeouts": {"connect": "1s"}, **PROBED_OFTEN}])
    moved = gateway.send(short(LARGE))
    left = fake.take(moved)
    stuck = gateway.send(short(LARGE, **UNTRANSLATABLE))
    kept = fake.take(stuck)
    fake.health = "frozen"
    assert_answered_by_fallback(gateway, moved, "e0")
    left.wait_closed()
    gateway.wait_for_log("cannot express one of its fields")
    kept.answer()
    assert (stuck.response().status, gateway.journal.ended(stuck)["endpoint"]) == (200, "e0")


def test_a_client_may_leave_while_its_retry_is_translated(start_before_claude, fake):
    gateway = start_before_claude(fake)
    call = gateway.send(short(LARGE))
    fake.take(call).reply(500, error())
    call.leave()
    assert gateway.journal.ended(call)["terminal"] in ("cancelled", "ok")
    gateway.wait_for(lambda: gateway.load()["buffered_bytes"] == 0, "the bodies to be freed")
