"""Retries, fallbacks, ejection, and endpoints that answer 429."""

import pytest

from harness import wire
from harness.bodies import DONE, FINISH, delta, error, sharer, short
from harness.client import metrics
from harness.errors import assert_error, assert_stream_error
from harness.fake_endpoint import take_from
from harness.waiting import wait_until

FAULTS = {
    "503": (lambda request: request.reply(503, error()), "upstream_error"),
    "500": (lambda request: request.reply(500, error()), "upstream_error"),
    "429": (lambda request: request.reply(429, error()), "upstream_rejected"),
    "hangs up": (lambda request: request.close(), "upstream_unreachable"),
    "dies in prefill": (lambda request: (request.stream(), request.close()), "upstream_truncated"),
    "empty stream": (lambda request: request.end_stream(), "upstream_truncated"),
    "error event": (lambda request: request.end_stream(wire.event(error())), "upstream_error"),
}


@pytest.fixture
def pair(new_fake):
    return new_fake(), new_fake()


@pytest.fixture
def spare(new_fake):
    return new_fake()


def with_fallback(**fallback):
    return {"endpoints": ["e0"], "fallback": [{"endpoint": "e1", **fallback}]}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failure_before_the_first_byte_is_retried_elsewhere(start, pair, fault):
    gateway = start(*(endpoint.url for endpoint in pair))
    call = gateway.send(short(stream=True))
    first, request = take_from(pair)
    fail, reason = FAULTS[fault]
    fail(request)
    retry = pair[1 - first].take(call)
    assert retry.headers["x-request-id"] != request.headers["x-request-id"]
    retry.answer()
    assert call.response().events() == [delta(), FINISH, DONE]
    assert call.response().headers["x-warmgate-endpoint"] == f"e{1 - first}"
    assert gateway.journal.failed_attempts(call) == [(f"e{first}", reason)]
    assert gateway.journal.ended(call)["attempts"] == 2
    assert sum(gateway.load()["failures"].values()) == 0


def test_a_silent_endpoint_is_left_for_another(start, pair):
    gateway = start(*(e.url for e in pair), endpoint={"timeouts": {"first_byte": "2s"}})
    call = gateway.send(short())
    first, request = take_from(pair)
    request.wait_closed()
    pair[1 - first].serve(call)
    assert gateway.journal.failed_attempts(call) == [(f"e{first}", "upstream_timeout")]


def test_nothing_is_retried_once_the_client_has_seen_output(start, pair):
    gateway = start(*(endpoint.url for endpoint in pair))
    call = gateway.send(short(stream=True))
    _, request = take_from(pair)
    request.stream(delta())
    assert call.response().next_event() == delta()
    request.close()
    assert_stream_error(call.response(), "upstream_truncated")


@pytest.mark.parametrize(
    ("status", "headers", "route"),
    [
        (400, {"x-should-retry": "false"}, {}),
        (503, {"x-should-retry": "false"}, {}),
        (503, {}, {"retries": 0}),
    ],
)
def test_what_must_not_be_retried_is_relayed(start, pair, status, headers, route):
    gateway = start(*(endpoint.url for endpoint in pair), route=route)
    call = gateway.send(short())
    take_from(pair)[1].reply(status, error(), headers)
    assert (call.response().status, call.response().json()) == (status, error())


def test_a_client_that_has_left_gets_no_retry(start, pair):
    gateway = start(*(endpoint.url for endpoint in pair))
    call = gateway.send(short())
    _, request = take_from(pair)
    call.leave()
    request.wait_closed()
    assert gateway.journal.ended(call)["attempts"] == 1


def test_retries_come_before_the_fallback_whose_error_is_the_last_word(start, new_fake):
    *own, spare = endpoints = [new_fake() for _ in range(4)]
    route = {"endpoints": ["e0", "e1", "e2"], "fallback": [{"endpoint": "e3", "model": "other"}]}
    gateway = start(*(endpoint.url for endpoint in endpoints), route=route)
    call = gateway.send(short())
    for _ in range(2):
        take_from(own)[1].reply(503, error())
    request = spare.take()
    assert request.json() == short(model="other")
    request.reply(502, error("last"), {"Retry-After": 7})
    assert call.response().json() == error("last")
    assert call.response().headers["retry-after"] == "7"
    record = gateway.journal.ended(call)
    assert (record["endpoint"], record["upstream_model"], record["attempts"]) == ("e3", "other", 3)


def test_the_fallback_serves_only_while_the_endpoints_are_down(start, fake, spare):
    fake.health = "down"
    gateway = start(
        fake.url, spare.url, route=with_fallback(), endpoint={"health": {"interval": "50ms"}}
    )
    spare.serve(gateway.send(short()))
    fake.health = "up"
    gateway.wait_for_state("up")
    fake.serve(gateway.send(short()))


def test_a_burst_is_gated_at_the_fallback_under_its_model(start, fake, spare):
    fake.health = "down"
    route = {**with_fallback(model="other"), "prewarm": {"mode": "always"}}
    gateway = start(fake.url, spare.url, route=route)
    call = gateway.send_held(sharer("a"))
    prewarm = spare.take_prewarm()
    assert prewarm.json()["model"] == "other"
    prewarm.answer()
    spare.take().answer()
    assert call.response().status == 200
    assert gateway.journal.wait_for("prewarm_began")["upstream_model"] == "other"


def test_a_queued_call_moves_to_the_fallback_after_its_wait(start, fake, spare):
    route = with_fallback(after="100ms")
    gateway = start(fake.url, spare.url, route=route, endpoint={"max_in_flight": 1})
    running = fake.take(gateway.send(short("running")))
    call = gateway.send(short())
    spare.serve(call)
    assert gateway.journal.ended(call)["waits_us"] == {"engine_busy": 100_000}
    running.answer()


def test_each_endpoint_gets_only_its_own_key(start, fake, spare):
    endpoints = [
        {"name": "e0", "url": fake.url, "api_key_env": "OWN_KEY"},
        {"name": "e1", "url": spare.url, "forward_credential": True},
    ]
    routes = [{"model": "m", **with_fallback()}]
    gateway = start(endpoints=endpoints, routes=routes, env={"OWN_KEY": "own"})
    call = gateway.send(short(), headers={"Authorization": "Bearer clients"})
    first = fake.take(call)
    first.reply(503, error())
    second = spare.take(call)
    second.answer()
    assert [r.headers["authorization"] for r in (first, second)] == ["Bearer own", "Bearer clients"]


def test_an_endpoint_that_fails_calls_but_not_probes_is_ejected_and_returns(start, fake, spare):
    gateway = start(fake.url, spare.url, route=with_fallback())
    for number in range(3):
        call = gateway.send(short(number))
        fake.take(call).reply(503, error())
        spare.serve(call)
    assert gateway.state() == "down"
    spare.serve(gateway.send(short()))
    assert metrics(gateway.admin)["warmgate_endpoint_ejections_total"] == 1

    gateway.wait_for_state("up")
    fake.serve(gateway.send(short()))
    gateway.stop()
    changes = gateway.journal.records("endpoint_changed", endpoint="e0")
    assert [change["state"] for change in changes] == ["up", "down", "up"]


def test_one_bad_body_ejects_nobody(start, pair):
    gateway = start(*(endpoint.url for endpoint in pair), route={"retries": 0})
    for _ in range(30):
        call = gateway.send(short("poison"))
        take_from(pair)[1].reply(500, error())
        assert call.response().status == 500
    assert metrics(gateway.admin)["warmgate_endpoint_ejections_total"] == 0


def test_an_endpoint_that_is_too_busy_for_probes_stays_up_while_it_answers(start, fake):
    endpoint = {"health": {"interval": "10ms"}, "timeouts": {"connect": "500ms"}}
    gateway = start(fake.url, endpoint=endpoint)
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    fake.health, probes = "frozen", fake.probes

    def has_outlasted_three_probes():
        request.stream(delta())
        return fake.probes > probes + 3

    wait_until(has_outlasted_three_probes, "three probes")
    assert gateway.state() == "up"
    gateway.wait_for_state("down")


def test_a_429_pauses_the_endpoint_for_its_retry_after(gateway, fake):
    refused = gateway.send(short("refused"))
    fake.take(refused).reply(429, error(), {"Retry-After": 1})
    assert (refused.response().status, refused.response().json()) == (429, error())
    gateway.wait_for_idle()
    call = gateway.send(short())
    fake.serve(call)
    ended, limited = gateway.journal.ended(call), gateway.journal.ended(refused)
    assert ended["waits_us"].keys() <= {"upstream_rate_limit"}
    assert ended["ts_us"] - limited["arrival_ts_us"] >= 1_000_000


def test_a_pause_longer_than_max_wait_is_passed_on_at_once(start, fake):
    gateway = start(fake.url, route={"queue": {"max_wait": "5s"}})
    fake.take(gateway.send(short("refused"))).reply(429, error(), {"Retry-After": 45})
    gateway.wait_for_idle()
    response = gateway.send(short()).response()
    assert "pause" in assert_error(response, 503, "engine_busy")
    assert 5 < int(response.headers["retry-after"]) <= 45


def test_a_429_narrows_the_permits_and_successes_widen_them(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 4})
    for request in [fake.take(gateway.send(short(number))) for number in range(4)]:
        request.reply(429, error())
    gateway.wait_for_idle()
    assert gateway.endpoints()["e0"]["permits"] == 2
    running = [gateway.send(short(number)) for number in range(2)]
    gateway.wait_for(lambda: gateway.load()["running"] == 2, "two to run")
    queued = gateway.send_waiting("upstream_rate_limit", short("queued"))
    fake.serve(*running, queued)
    gateway.wait_for_idle()
    assert gateway.endpoints()["e0"]["permits"] == 4


def test_one_clients_rate_limit_does_not_hold_back_another(gateway, fake):
    limited = gateway.send(short(), headers={"Authorization": "Bearer a"})
    fake.take(limited).reply(429, error(), {"Retry-After": 45})
    gateway.wait_for_idle()
    fake.serve(gateway.send(short(), headers={"Authorization": "Bearer b"}))
