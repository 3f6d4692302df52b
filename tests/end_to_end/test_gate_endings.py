"""The four ways for a wait to end, and where a pre-warm's cost is recorded."""

import pytest

from harness import wire
from harness.bodies import DOCUMENT, ROLE, error, sharer, usage

TOKENS = len(DOCUMENT) // 4
COST = {"usage": {"input_tokens": TOKENS, "output_tokens": 1, "cache_read_tokens": 0}}


def endings(gateway, call):
    return [hold["ended"] for hold in gateway.journal.holds(call)]


def prewarm_ended(gateway, prewarm):
    return gateway.journal.wait_for("prewarm_ended", warm_id=prewarm.warm_id)


def test_answered_puts_the_cost_on_the_senders_record_alone(always, fake):
    sender, other = (always.send_held(sharer(label)) for label in "ab")
    prewarm = fake.take_prewarm()
    prewarm.answer(usage=usage(TOKENS))
    fake.serve(sender, other)

    [senders], [others] = always.journal.holds(sender), always.journal.holds(other)
    for hold in (senders, others):
        assert (hold["ended"], hold["warmer"]) == ("answered", "prewarm")
        assert (hold["warm_id"], hold["warmer_rid"]) == (prewarm.warm_id, senders["rid"])
    assert senders["prefix"] == others["prefix"]
    assert senders["sent"] == COST
    assert prewarm_ended(always, prewarm)["ended"] == "answered"
    assert always.journal.ended(other)["waits_us"]["prefix_held"] == others["waited_us"]


# How a pre-warm fails, and what `sent.refused` then holds.
FAILURES = {
    "5xx": (
        lambda prewarm: prewarm.reply(500, error("engine_fault")),
        {"code": "upstream_error", "status": 500, "upstream_code": "engine_fault"},
    ),
    "4xx": (
        lambda prewarm: prewarm.reply(429, error("slow_down")),
        {"code": "upstream_rejected", "status": 429, "upstream_code": "slow_down"},
    ),
    "error inside a 200": (lambda prewarm: prewarm.reply(200, error()), {"code": "upstream_error"}),
    "closed": (lambda prewarm: prewarm.close(), {"code": "upstream_unreachable"}),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_after_a_refusal_the_waiters_wait_once_more(always, fake, failure):
    fail, refusal = FAILURES[failure]
    calls = [always.send_held(sharer(label)) for label in "ab"]
    fail(fake.take_prewarm())
    fake.take_prewarm().answer()
    fake.serve(*calls)
    for call in calls:
        assert endings(always, call) == ["refused", "answered"]
    assert always.journal.holds(calls[0])[0]["sent"]["refused"].items() >= refusal.items()


def test_after_a_second_refusal_the_waiters_go_on_unharmed(always, fake):
    calls = [always.send_held(sharer(label)) for label in "ab"]
    for _ in range(2):
        fake.take_prewarm().reply(500, error())
    fake.serve(*calls)
    for call in calls:
        assert endings(always, call) == ["refused", "refused"]


@pytest.mark.parametrize(
    ("end_lead", "ending"),
    [
        (lambda _, request: request.reply(500, error()), "refused"),
        (lambda _, request: request.end_stream(ROLE, wire.event(error())), "refused"),
        (lambda call, _: call.leave(), "abandoned"),
    ],
    ids=["5xx", "error event", "its client leaves"],
)
def test_a_lost_lead_is_replaced_by_its_first_waiter(gateway, fake, end_lead, ending):
    lead = gateway.send(sharer("lead", stream=True))
    request = fake.take(lead)
    first, second = (gateway.send_held(sharer(label, stream=True)) for label in "ab")
    end_lead(lead, request)
    fake.serve(first, second)
    assert endings(gateway, first) == [ending]
    assert endings(gateway, second) == [ending, "answered"]
    assert not any("left" in hold for hold in gateway.journal.holds(second))


def test_a_wait_times_out_and_the_prewarm_goes_on(start, fake):
    # max_wait is the shorter, to show that a hold is not charged to it.
    route = {"prewarm": {"mode": "always", "hold_max": "400ms"}, "queue": {"max_wait": "100ms"}}
    gateway = start(fake.url, route=route)
    call = gateway.send(sharer("a"))
    prewarm = fake.take_prewarm()
    fake.serve(call)
    [hold] = gateway.journal.holds(call)
    assert hold["ended"] == "timed_out"
    assert gateway.journal.ended(call)["total_us"] >= 400_000

    prewarm.answer(usage=usage(TOKENS))
    record = prewarm_ended(gateway, prewarm)
    assert (record["ended"], record["sent"]) == ("answered", COST)


def test_a_prewarm_outlives_its_sender(always, fake):
    sender, other = (always.send_held(sharer(label)) for label in "ab")
    prewarm = fake.take_prewarm()
    sender.leave()
    [hold] = always.journal.holds(sender)
    assert (hold["ended"], hold["left"]) == ("abandoned", True)
    assert always.journal.ending(sender) == ("cancelled", "client_left")

    prewarm.answer(usage=usage(TOKENS))
    fake.serve(other)
    assert endings(always, other) == ["answered"]
    assert prewarm_ended(always, prewarm)["sent"] == COST


def test_a_prewarm_is_cancelled_when_every_waiter_has_left(always, fake):
    calls = [always.send_held(sharer(label)) for label in "ab"]
    prewarm = fake.take_prewarm()
    for call in calls:
        call.leave()
        assert endings(always, call) == ["abandoned"]
    prewarm.wait_closed()
    record = prewarm_ended(always, prewarm)
    assert (record["ended"], record["sent"]) == ("abandoned", {"unknown": "cancelled"})
    always.wait_for_idle()

    finds_it_cold = always.send_held(sharer("c"))
    fake.take_prewarm().answer()
    fake.serve(finds_it_cold)
