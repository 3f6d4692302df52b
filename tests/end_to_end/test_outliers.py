"""Endpoints that pass their health checks and are broken, and healthy ones that look broken."""

import pytest

from harness.bodies import DONE, FINISH, chat, delta, document, error, short, user
from harness.fake_endpoint import take_from
from harness.gateway import PROBED_OFTEN
from harness.wire import event

FULL = {
    "vllm": "The engine is currently busy and cannot accept new requests.",
    "sglang": "The request queue is full.",
}
IN_TURN = {"policy": "round_robin"}
ABORT = event({"choices": [{"index": 0, "delta": {}, "finish_reason": "abort"}]})


@pytest.fixture
def pair(new_fake):
    return new_fake(), new_fake()


def ejections(gateway):
    return gateway.metrics()["endpoint_ejections_total"]


def send_until_ejected(gateway, pair, fail, **fields):
    """e0 fails each call, and e1 answers it. Returns the calls."""
    calls = []
    while gateway.state() != "down":
        assert len(calls) < 20
        calls.append(gateway.send(short(len(calls), **fields)))
        at, request = take_from(pair)
        if at == 0:
            fail(request)
            request = pair[1].take(calls[-1])
        request.answer()
        assert calls[-1].response().status == 200
        calls[-1].response().read()
    return calls


@pytest.mark.parametrize("status", [400, 403, 404, 405])
def test_what_only_one_replica_rejects_is_retried_and_ejects_it(start, pair, status):
    gateway = start(*(each.url for each in pair), route=IN_TURN)
    send_until_ejected(gateway, pair, lambda request: request.reply(status, error()))
    assert f"status {status}" in gateway.endpoints()["e0"]["cause"]


def test_a_replica_that_fails_fast_draws_no_calls_while_its_retries_run(start, pair):
    gateway = start(*(each.url for each in pair), route={"policy": "least_load"})
    running = []
    for number in range(8):
        gateway.send(short(number))
        at, request = take_from(pair)
        if at == 0:
            request.reply(404, error())
            request = pair[1].take()
        running.append(request)
    assert gateway.load()["failed_attempts"]["upstream_rejected"] == 3


def test_a_rejection_does_not_go_to_a_fallback(start, pair):
    route = {"endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(*(each.url for each in pair), route=route)
    call = gateway.send(short())
    pair[0].take(call).reply(400, error())
    assert call.response().json() == error()


@pytest.mark.parametrize("status", [401, 402])
def test_a_dead_account_is_left_for_another_and_is_down(start, pair, status):
    route = {"endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(
        *(each.url for each in pair), route=route, endpoint={"api_key_env": "K"}, env={"K": "own"}
    )
    refuse = lambda request: request.reply(status, error(), {"x-should-retry": "false"})  # noqa: E731
    assert len(send_until_ejected(gateway, pair, refuse)) == 3
    assert f"its own key or account: status {status}" in gateway.endpoints()["e0"]["cause"]


@pytest.mark.parametrize("status", [400, 500])
def test_bodies_that_fail_everywhere_eject_nobody(start, pair, status):
    gateway = start(*(each.url for each in pair))
    for number in range(100):
        call = gateway.send(short(number))
        while not gateway.journal.records("call_ended", client_rid=call.id):
            for request in (each.take() for each in pair if each.untaken()):
                request.reply(status, error())
        assert call.response().status == status
    assert ejections(gateway) == 0


@pytest.mark.parametrize("engine", FULL)
def test_a_full_engine_is_given_less_and_not_ejected(start, pair, engine):
    route = {"endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(*(each.url for each in pair), route=route)
    calls = [gateway.send(short(number)) for number in range(8)]
    for request in [pair[0].take(call) for call in calls]:
        request.reply(503, {"error": {"message": FULL[engine]}})
    pair[1].serve(*calls)
    assert (ejections(gateway), gateway.endpoints()["e0"]["permits"]) == (0, 4)


def test_at_most_half_of_a_pool_is_ejected(start, start_sim):
    sims = [start_sim("--model", "m", "--fault", "502=1") for _ in range(4)]
    gateway = start(*(each.url for each in sims), route={**IN_TURN, "retries": 0})
    for number in range(16):
        assert gateway.send(short(number)).response().status == 502
    assert ejections(gateway) == 2


@pytest.mark.parametrize("stream", [False, True])
def test_calls_leave_a_replica_that_passes_its_checks_and_never_answers(start, start_sim, stream):
    sims = [start_sim("--model", "m", *flags) for flags in (["--fault", "hang=1"], [])]
    gateway = start(*(each.url for each in sims), route=IN_TURN)
    calls = [gateway.send(short(number, stream=stream)) for number in range(24)]
    assert [call.response().status for call in calls] == [200] * 24
    assert all(call.response().read() for call in calls)
    assert gateway.journal.records("attempt_failed", endpoint="e0", reason="upstream_timeout")
    assert gateway.journal.records("prewarm_began", cause="probe", endpoint="e0")
    assert "down" in gateway.journal.states("e0")


def test_a_long_answer_is_left_alone_if_its_endpoint_answers_a_probe(start, pair):
    route = {"endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(*(each.url for each in pair), route=route)
    for number in range(10):
        pair[0].serve(gateway.send(short(number)))
    call = gateway.send(short("long"))
    long = pair[0].take(call)
    probe = pair[0].take_prewarm()
    assert probe.json()["max_tokens"] == 1
    probe.answer()
    gateway.journal.wait_for("prewarm_ended", ended="answered")
    long.answer()
    assert (gateway.journal.ended(call)["attempts"], ejections(gateway)) == (1, 0)


def test_calls_with_no_output_leave_a_frozen_endpoint_once_it_is_down(start, pair):
    route = {"endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    each = [{**PROBED_OFTEN, "timeouts": {"connect": "1s"}}]
    gateway = start(*(e.url for e in pair), route=route, each=each)
    stream, waiting = gateway.send(short("a", stream=True)), gateway.send(short("b"))
    begun, silent = pair[0].take(stream), pair[0].take(waiting)
    begun.stream(delta())
    stream.response().next_event()
    pair[0].health = "frozen"
    pair[1].serve(waiting)
    silent.wait_closed()
    begun.end_stream(FINISH, DONE)
    assert stream.response().events() == [FINISH, DONE]


def test_a_replica_that_aborts_answers_is_ejected_and_its_trial_fails_no_call(start, pair):
    route = {"endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(*(each.url for each in pair), route=route)
    for number in range(2):
        call = gateway.send(short(number, stream=True))
        pair[0].take(call).end_stream(delta(), ABORT, DONE)
        assert gateway.journal.ending(call) == ("failed", "upstream_error")
    unstreamed = gateway.send(short())
    pair[0].take(unstreamed).reply(500, error())
    pair[1].serve(unstreamed)
    gateway.journal.wait_for_states("e0", "up", "down", "up")
    trial = gateway.send(short("trial", stream=True))
    pair[0].take(trial).end_stream(delta("lost"), ABORT, DONE)
    pair[1].take(trial).answer()
    assert trial.response().events() == [delta(), FINISH, DONE]


def test_a_long_prompt_goes_where_the_context_is_long_enough(start, start_sim):
    flags = ("--model", "m", "--engine", "vllm", "--context-tokens")
    sims = [start_sim(*flags, size) for size in ("2048", "65536")]
    gateway = start(*(each.url for each in sims), route={**IN_TURN, "retries": 0})
    for number in range(4):
        response = gateway.send(chat(user(document(number, 20_000)))).response()
        assert (response.status, response.headers["x-warmgate-endpoint"]) == (200, "e1")


def test_a_list_that_is_unknown_is_preferred_to_one_that_lacks_the_model(start, new_paged, fake):
    gateway = start(new_paged(models=["other"]).url, fake.url, route=IN_TURN)
    for number in range(4):
        fake.serve(gateway.send(short(number)))


@pytest.mark.parametrize("status", [500, 501])
def test_an_endpoint_that_only_fails_its_list_is_tried_if_there_is_no_other(start, pair, status):
    pair[0].health = status
    gateway = start(*(each.url for each in pair), endpoint=PROBED_OFTEN)
    assert gateway.state() == "down"
    pair[1].serve(gateway.send(short()))
    pair[1].health = "down"
    gateway.wait_for_state("down", "e1")
    pair[0].serve(gateway.send(short()))
    gateway.wait_for_state("up")


def test_one_bad_body_does_not_excuse_a_replica_that_aborts_answers(start, pair):
    gateway = start(*(each.url for each in pair), route=IN_TURN)
    bad = gateway.send(short("bad"))
    for _ in pair:
        take_from(pair)[1].reply(400, error())
    assert bad.response().status == 400
    for number in range(8):
        call = gateway.send(short(number, stream=True))
        at, request = take_from(pair)
        request.end_stream(delta(), FINISH if at else ABORT, DONE)
        call.response().read()
    assert ejections(gateway) == 1


def test_a_bad_body_does_not_wait_for_a_busy_sibling(start, pair):
    gateway = start(*(each.url for each in pair), endpoint={"max_in_flight": 1})
    gateway.send(short("long"))
    busy, running = take_from(pair)
    for number in range(4):
        call = gateway.send(short(number))
        pair[1 - busy].take(call).reply(400, error())
        assert call.response().status == 400
    pair[1 - busy].serve(gateway.send(short()))
    running.answer()


def test_bodies_that_every_account_wants_money_for_eject_nobody(start, pair):
    gateway = start(*(each.url for each in pair), endpoint={"api_key_env": "K"}, env={"K": "own"})
    for number in range(4):
        call = gateway.send(short(number))
        for _ in pair:
            take_from(pair)[1].reply(402, error())
        assert call.response().status == 402
    assert ejections(gateway) == 0


def test_a_503_whose_text_never_comes_is_retried(start, pair):
    gateway = start(*(each.url for each in pair))
    call = gateway.send(short())
    at, request = take_from(pair)
    request.write(b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: 9\r\n\r\n")
    pair[1 - at].serve(call)
