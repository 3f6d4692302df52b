"""Several workers at once. CI runs these under ThreadSanitizer too."""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.bodies import document, sharer
from harness.client import metrics

pytestmark = pytest.mark.concurrency

WORKERS = 4
BURST = 48


def test_a_streamed_burst_across_workers_has_one_lead(start, fake):
    gateway = start(fake.url, workers=WORKERS)
    calls = gateway.send_together([sharer(number, stream=True) for number in range(BURST)])
    gateway.wait_for_waiting("prefix_held", BURST - 1)
    lead = fake.take()
    assert fake.untaken() == []
    lead.answer()
    fake.serve(*(call for call in calls if not lead.is_of(call)))
    assert Counter(gateway.journal.verdicts(*calls)) == {"lead": 1, "held": BURST - 1}


def test_an_unstreamed_burst_across_workers_has_one_prewarm(start, fake):
    gateway = start(fake.url, workers=WORKERS)
    calls = gateway.send_together([sharer(number) for number in range(BURST)])
    gateway.wait_for_waiting("prefix_held", BURST - 1)
    prewarm, lone = fake.take_prewarm(), fake.take()
    assert fake.untaken() == []
    prewarm.answer()
    fake.serve(*(call for call in calls if call.body != lone.body))
    lone.answer()
    assert Counter(gateway.journal.verdicts(*calls)) == {"lone": 1, "held": BURST - 1}
    assert {hold["warm_id"] for hold in gateway.journal.records("prefix_held")} == {prewarm.warm_id}


@pytest.mark.parametrize("sync", ["interval", "strict"])
def test_every_place_is_freed_while_clients_come_and_go(start, sim, sync):
    gateway = start(
        sim.url,
        sim.url,
        workers=WORKERS,
        journal={"sync": sync, "rotate": "32KiB", "compress": True},
        endpoint={"max_in_flight": 6, "health": {"interval": "100ms"}},
        route={"upstream_model": sim.model},
    )

    def call_and_maybe_leave(number):
        """Returns whether the client stayed for the whole answer."""
        rng = random.Random(number)
        shared = document(f"burst-{number // 16}")
        call = gateway.send(sharer(number, shared, stream=rng.random() < 0.5, max_tokens=4))
        if rng.random() < 0.3:
            # Reading the operator's views races with the workers, and varies the moment of leaving.
            gateway.load()
            metrics(gateway.admin)
            call.leave()
            return False
        assert call.response().status == 200
        call.response().read()
        return True

    with ThreadPoolExecutor(16) as pool:
        stayed = sum(pool.map(call_and_maybe_leave, range(160)))
    gateway.wait_for_idle()
    gateway.stop()
    terminals = Counter(record["terminal"] for record in gateway.journal.records("call_ended"))
    assert terminals.keys() == {"ok", "cancelled"}
    assert terminals["ok"] >= stayed
