"""Prices are for accounting. What someone else bills for is `metered`."""

from collections import Counter

import pytest

from harness.bodies import document, sharer

PRICED = {"prices": {"*": {"input": 3, "output": 15, "cache_read": 0.3}}}


@pytest.mark.parametrize("settings", [PRICED, {"metered": True}], ids=["priced", "metered"])
def test_a_hot_prefix_spreads(start, engine, settings):
    flags = ["--max-running", "2", "--step-time", "2ms", "--prefill-rate", "200000"]
    gateway = start(*(engine("vllm", *flags).url for _ in range(3)), endpoint=settings)
    served = Counter()
    for wave in range(10):
        bodies = [sharer((wave, n), stream=True, max_tokens=16) for n in range(12)]
        for call in gateway.send_together(bodies):
            call.response().read()
            served[call.response().headers["x-warmgate-endpoint"]] += 1
    assert len(served) == 3, served


def test_holding_stops_at_a_paid_host_that_counts_no_hits(start, fake):
    gateway = start(fake.url, endpoint={"metered": True})

    def verdict_of_sharer(burst):
        lead = fake.take(gateway.send(sharer("lead", document(burst), stream=True)))
        call = gateway.send(sharer("sharer", document(burst)))
        gateway.wait_for(lambda: gateway.waiting("prefix_held") or fake.untaken(), "its verdict")
        lead.answer()
        fake.take(call).answer(usage={"prompt_tokens": 1500, "completion_tokens": 1})
        return gateway.journal.ended(call)["gate"]

    assert [verdict_of_sharer(burst) for burst in range(4)] == ["held"] * 3 + ["no_gain"]
