"""Who waits at the gate, and behind what, in each mode."""

import time

import pytest

from harness.bodies import (
    CHAT,
    COMMENT,
    DOCUMENT,
    ROLE,
    delta,
    document,
    sharer,
    short,
    system,
    usage,
    user,
)

DOCUMENT_TOKENS = len(DOCUMENT) // 4


def test_a_lone_call_leaves_at_once_and_makes_its_prefix_warm(gateway, fake):
    lone = gateway.send(sharer("lone"))
    fake.serve(lone)
    later = [gateway.send(sharer(label)) for label in "ab"]
    fake.serve(*later)
    assert gateway.journal.verdicts(lone, *later) == ["lone", "warm", "warm"]


def test_sharers_wait_for_a_streamed_calls_first_output(gateway, fake):
    lead = gateway.send(sharer("lead", stream=True))
    request = fake.take(lead)
    waiters = [gateway.send_held(sharer("a", stream=True)), gateway.send_held(sharer("b"))]

    request.stream(ROLE, COMMENT)
    assert [lead.response().next_event() for _ in range(2)] == [ROLE, COMMENT]
    assert gateway.waiting("prefix_held") == 2
    request.stream(delta())
    fake.serve(*waiters)
    request.answer()

    assert gateway.journal.verdicts(lead, *waiters) == ["lead", "held", "held"]
    [first], [second] = map(gateway.journal.holds, waiters)
    assert first["warm_id"] == second["warm_id"]
    assert (first["ended"], first["warmer"]) == ("answered", "lead")
    assert first["warmer_rid"] == gateway.journal.ended(lead)["rid"]
    assert first["prefix_tokens"] == pytest.approx(DOCUMENT_TOKENS, rel=0.1)
    headers = waiters[0].response().headers
    assert headers["x-warmgate-gate"] == "held"
    assert int(headers["x-warmgate-held-us"]) == first["waited_us"] > 0


def test_unstreamed_sharers_wait_behind_one_prewarm(gateway, fake):
    first = gateway.send(sharer("first"))
    first_request = fake.take(first)
    waiters = [gateway.send_held(sharer(label)) for label in "abc"]
    fake.take_prewarm().answer()
    fake.serve(*waiters)
    first_request.answer()
    assert gateway.journal.verdicts(first, *waiters) == ["lone", "held", "held", "held"]
    assert gateway.journal.wait_for("prewarm_began")["cause"] == "burst"


def test_a_streamed_second_sharer_becomes_the_lead(gateway, fake):
    fake.take(gateway.send(sharer("first")))
    lead = gateway.send(sharer("second", stream=True))
    request = fake.take(lead)
    waiter = gateway.send_held(sharer("third"))
    request.answer()
    fake.serve(waiter)
    assert gateway.journal.verdicts(lead, waiter) == ["lead", "held"]


def test_always_prewarms_the_system_text_even_for_a_lone_call(always, fake):
    call = always.send_held(sharer("lone"))
    prewarm = fake.take_prewarm()
    assert prewarm.json()["messages"] == [system(DOCUMENT), user(".")]
    prewarm.answer()
    fake.serve(call)
    later = always.send(sharer("later"))
    fake.serve(later)
    assert always.journal.verdicts(call, later) == ["held", "warm"]


def test_a_prewarm_is_the_senders_request_with_the_least_output(always, fake):
    tools = [{"type": "function", "function": {"name": "look_up", "parameters": {}}}]
    costly = {"stream_options": {"include_usage": True}, "n": 4, "logprobs": True, "min_tokens": 9}
    call = always.send(
        sharer("a", stream=True, max_tokens=500, tools=tools, cache_salt="salt", **costly),
        f"{CHAT}?api-version=1",
        {"Authorization": "Bearer mine"},
    )
    prewarm = fake.take_prewarm()
    body = prewarm.json()
    assert (body["max_tokens"], body["tools"], body["cache_salt"]) == (1, tools, "salt")
    assert not body.get("stream")
    assert not body.keys() & costly.keys()
    assert prewarm.path == f"{CHAT}?api-version=1"
    assert prewarm.headers["authorization"] == "Bearer mine"
    prewarm.answer()
    fake.serve(call)


def test_off_holds_nothing(start, fake):
    gateway = start(fake.url, route={"prewarm": {"mode": "off"}})
    calls = [gateway.send(sharer(label, stream=True)) for label in "abc"]
    for request in [fake.take(call) for call in calls]:
        request.answer()
    assert gateway.journal.verdicts(*calls) == ["off"] * 3


def test_a_shared_part_under_min_prefix_tokens_is_not_held(start, fake):
    gateway = start(fake.url, route={"prewarm": {"min_prefix_tokens": 2 * DOCUMENT_TOKENS}})
    fake.take(gateway.send(sharer("first", stream=True)))
    call = gateway.send(sharer("second", stream=True))
    fake.serve(call)
    assert gateway.journal.verdicts(call) == ["too_short"]


def test_a_held_call_does_not_block_an_unrelated_one(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 2})
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    held = gateway.send_held(sharer("held"))
    fake.serve(gateway.send(short()))
    lead.answer()
    fake.serve(held)


def test_a_prewarm_goes_ahead_of_the_queue_and_its_waiters_keep_their_order(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 1}, route={"prewarm": {"mode": "always"}})
    running = fake.take(gateway.send(short("running")))
    queued = gateway.send_waiting("engine_busy", short("queued"))
    held = [gateway.send_held(sharer(label)) for label in "abc"]
    latecomer = gateway.send_waiting("engine_busy", short("latecomer"))
    running.answer()
    fake.take_prewarm().answer()
    fake.serve(queued, *held, latecomer)


def test_calls_skip_the_gate_once_their_routes_queue_is_full(start, fake):
    gateway = start(fake.url, route={"queue": {"max_waiting": 2}})
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    held = [gateway.send_held(sharer(label)) for label in "ab"]
    third = gateway.send(sharer("c"))
    fake.serve(third)
    lead.answer()
    fake.serve(*held)
    assert gateway.journal.verdicts(*held, third) == ["held", "held", "full"]


def test_release_delay_covers_a_cache_that_is_readable_late(start, fake):
    gateway = start(fake.url, endpoint={"cache": {"release_delay": "300ms"}})
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    call = gateway.send_held(sharer("held"))
    lead.answer()
    fake.serve(call)
    [hold] = gateway.journal.holds(call)
    assert hold["waited_us"] >= 300_000


def test_warmth_lapses_with_the_cache_lifetime(start, fake):
    lifetime_us = 200_000
    gateway = start(fake.url, endpoint={"cache": {"lifetime": f"{lifetime_us // 1000}ms"}})
    first = gateway.send(sharer("first"))
    fake.serve(first)
    expiry_us = gateway.journal.ended(first)["ts_us"] + lifetime_us
    gateway.wait_for(lambda: time.time() * 1e6 > expiry_us, "the lifetime to pass")
    later = gateway.send(sharer("later"))
    fake.serve(later)
    assert gateway.journal.verdicts(later) == ["lone"]


def test_warmth_lapses_when_the_endpoint_goes_down(start, fake):
    gateway = start(fake.url, endpoint={"health": {"interval": "50ms"}})
    fake.serve(gateway.send(sharer("first")))
    for health in ("down", "up"):
        fake.health = health
        gateway.wait_for_state(health)
    later = gateway.send(sharer("later"))
    fake.serve(later)
    assert gateway.journal.verdicts(later) == ["lone"]


@pytest.mark.parametrize(("cached_tokens", "verdict"), [(DOCUMENT_TOKENS, "warm"), (0, "lone")])
def test_usage_that_shows_a_miss_makes_warmth_lapse(gateway, fake, cached_tokens, verdict):
    # The reporting call recomputes its own branch, so it is the other branch that lapses.
    branch = DOCUMENT + document("branch")
    fake.serve(gateway.send(sharer("first", branch)))
    reporter = gateway.send(sharer("reporter"))
    fake.take(reporter).answer(usage=usage(DOCUMENT_TOKENS + 10, cached_tokens))
    assert gateway.journal.verdicts(reporter) == ["warm"]
    later = gateway.send(sharer("later", branch))
    fake.serve(later)
    assert gateway.journal.verdicts(later) == [verdict]


def test_auto_finds_out_that_an_engine_shares_by_itself(gateway, fake):
    def is_sharer_held(burst):
        shared = document(burst)
        lead = fake.take(gateway.send(sharer("lead", shared, stream=True)))
        call = gateway.send(sharer("sharer", shared))
        gateway.wait_for(lambda: gateway.waiting("prefix_held") or fake.untaken(), "its verdict")
        lead.answer()
        fake.take(call).answer(usage=usage(1520, 1500))
        return gateway.journal.verdicts(call) == ["held"]

    held = [is_sharer_held(burst) for burst in range(16)]
    assert held[:3] == [True] * 3
    assert held[-6:] == [False] * 6
