"""A call is held only while that beats going now."""

import pytest

from harness.bodies import (
    DOCUMENT,
    DONE,
    FINISH,
    chat,
    delta,
    document,
    sharer,
    short,
    system,
    user,
)
from harness.errors import assert_error
from harness.gateway import as_key, keyed


def test_short_calls_do_not_wait_for_a_long_lead(gateway, fake):
    long = gateway.send(chat(system(DOCUMENT), user(document("long", 200_000)), stream=True))
    slow = fake.take(long)
    first = gateway.send(sharer("first", stream=True))
    request = fake.take(first)
    others = [gateway.send_held(sharer(number, stream=True)) for number in range(5)]
    request.answer()
    fake.serve(*others)
    rid = gateway.journal.ended(first)["rid"]
    assert {hold["warmer_rid"] for call in others for hold in gateway.journal.holds(call)} == {rid}
    slow.answer()


@pytest.mark.parametrize("waiters", [1, 3])
def test_sharers_stop_waiting_for_a_lead_that_stays_silent(start, new_paged, waiters):
    engine = new_paged("sglang")
    gateway = start(engine.url)
    silent = engine.take(gateway.send(sharer("lead", stream=True)))
    calls = [gateway.send_held(sharer(number, stream=True)) for number in range(waiters)]
    engine.take_prewarm().answer()
    engine.serve(*calls)
    assert [hold["ended"] for hold in gateway.journal.holds(calls[0])] == ["abandoned", "answered"]
    silent.answer()


def test_sharers_go_as_soon_as_another_call_has_made_their_prefix_warm(start, fake):
    gateway = start(fake.url, route={"prewarm": {"hold_max": "10m"}})
    shared = document("long enough to wait minutes for", 100_000)
    silent = fake.take(gateway.send(sharer("lead", shared, stream=True)))
    held = gateway.send_held(sharer("held", shared, stream=True))
    passer = gateway.send(
        sharer("passer", shared, stream=True), headers={"x-warmgate-prefix": "off"}
    )
    request = fake.take(passer)
    request.stream(delta())
    fake.serve(held)
    request.end_stream(FINISH, DONE)
    silent.answer()


def test_as_many_calls_can_be_held_as_could_queue(start, fake):
    gateway = start(fake.url, route={"queue": {"max_waiting": 12}})
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    calls = [gateway.send_held(sharer(number, stream=True)) for number in range(12)]
    lead.answer()
    fake.serve(*calls)


def test_a_burst_that_outranks_a_full_queue_is_held(start, fake):
    keys = keyed(low={}, high={"priority": 5})
    gateway = start(
        fake.url, route={"queue": {"max_waiting": 1}}, endpoint={"max_in_flight": 1}, **keys
    )
    lead = fake.take(gateway.send(sharer("lead", stream=True), headers=as_key("high")))
    low = gateway.send_waiting("engine_busy", short(), headers=as_key("low"))
    held = gateway.send_held(sharer("held", stream=True), headers=as_key("high"))
    assert_error(low.response(), 503, "displaced")
    lead.answer()
    fake.serve(held)
