"""Limits and budgets over several gateways, while Redis and gateways fail."""

import contextlib

import pytest

from harness import budgets
from harness.bodies import short, usage
from harness.budgets import CALL_USD, PRICED, QUICK, bill_of, outcome_of, spend_all, spent_at
from harness.gateway import as_key, keyed
from harness.waiting import wait_until

A = as_key("a")
BUDGET_USD = 1.5
GATEWAYS = 3


@pytest.fixture
def sim(engine):
    return engine("generic", *QUICK)


@pytest.fixture
def join(start_doomed, redis, tmp_path):
    """Starts the gateway of this number, with the journal that it had before."""

    def join(number, url, **limits):
        key = keyed(a=limits or {"budget": {"usd": BUDGET_USD, "per": "month"}})
        journal = {"dir": str(tmp_path / f"journal-{number}")}
        return start_doomed(
            url, endpoint=PRICED, journal=journal, keys=key["keys"], **redis.joined(env=key["env"])
        )

    return join


def wait_until_agreed(gateways, sim):
    wait_until(
        lambda: all(spent_at(each) == pytest.approx(bill_of(sim)) for each in gateways), "one total"
    )


def wait_until_exhausted(gateways):
    wait_until(lambda: spend_all(gateways) == {"budget_exhausted"}, "the budget's end")


@pytest.fixture
def gateways(join, sim):
    """They have spent a part of the budget, and each has heard of all of it."""
    gateways = [join(number, sim.url) for number in range(GATEWAYS)]
    assert set(map(outcome_of, budgets.burst(gateways, 12))) == {"ok"}
    wait_until_agreed(gateways, sim)
    return gateways


def test_three_gateways_overshoot_by_at_most_a_call_each(gateways, sim):
    wait_until_exhausted(gateways)
    assert BUDGET_USD - CALL_USD < bill_of(sim) <= BUDGET_USD + GATEWAYS * CALL_USD


def test_without_redis_each_keeps_to_its_share_and_the_totals_heal(
    gateways, sim, redis, start_redis
):
    redis.kill()
    before = bill_of(sim)
    spend_all(gateways[:1])
    assert CALL_USD < bill_of(sim) - before <= (BUDGET_USD - before) / GATEWAYS + CALL_USD
    spend_all(gateways)
    assert 0.8 * BUDGET_USD < bill_of(sim) <= BUDGET_USD + GATEWAYS * CALL_USD

    start_redis(port=redis.port)
    wait_until_agreed(gateways, sim)
    wait_until_exhausted(gateways)
    assert bill_of(sim) <= BUDGET_USD + GATEWAYS * CALL_USD


def test_without_redis_no_restart_and_no_new_gateway_gets_a_new_share(gateways, sim, redis, join):
    redis.kill()
    spend_all(gateways[:1])
    before = bill_of(sim)
    assert gateways[0].stop() == 0
    assert spend_all([join(0, sim.url), join(GATEWAYS, sim.url)]) == {"rate_limited"}
    assert bill_of(sim) == before


def test_a_gateway_that_is_killed_in_a_burst_refills_nothing(gateways, sim, join):
    share = (BUDGET_USD - bill_of(sim)) / GATEWAYS
    calls = budgets.burst(gateways)
    wait_until(lambda: any(each["running"] for each in gateways[0].endpoints().values()), "a call")
    gateways[0].kill()
    for call in calls:
        with contextlib.suppress(Exception):
            outcome_of(call)
    spend_all(gateways[1:])
    assert bill_of(sim) <= BUDGET_USD + share + GATEWAYS * CALL_USD

    gateways[0] = join(0, sim.url)
    wait_until(lambda: len({spent_at(each) for each in gateways}) == 1, "one total")


def test_spend_outlasts_its_gateway_and_then_redis(gateways, sim, join, redis):
    assert outcome_of(gateways[0].send(budgets.body(), headers=A)) == "ok"
    assert gateways[0].stop() == 0
    newcomer = join(GATEWAYS, sim.url)
    assert spent_at(newcomer) == pytest.approx(bill_of(sim))

    redis.kill()
    assert gateways[1].stop() == 0
    assert spent_at(join(1, sim.url)) == pytest.approx(bill_of(sim))


def test_calls_in_flight_and_tokens_count_at_every_gateway(join, fake):
    one, other = (
        join(number, fake.url, max_in_flight=1, tokens_per_minute=600) for number in (0, 1)
    )
    call = one.send(short(max_tokens=10), headers=A)
    request = fake.take()
    wait_until(lambda: other.usage(A)["in_flight"] == 1, "the call to be heard of")
    assert b"in flight" in other.send(short(), headers=A).response().read()

    request.answer(usage=usage(6000))
    assert outcome_of(call) == "ok"
    wait_until(
        lambda: other.usage(A)["remaining"]["tokens"] == other.usage(A)["in_flight"] == 0, "its end"
    )
    assert b"tokens a minute" in other.send(short(), headers=A).response().read()
