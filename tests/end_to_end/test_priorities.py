"""Who leaves the queue first: priorities, turns between keys, deadlines and `slo`."""

import pytest

from harness.bodies import document, sharer, short
from harness.errors import assert_error
from harness.gateway import as_key, keyed

ONE_PERMIT = {"max_in_flight": 1}


class Queue:
    """A gateway whose one permit is taken. A call's label is its key's name and a number."""

    def __init__(self, gateway, fake, key):
        self.gateway, self.fake = gateway, fake
        self.running = fake.take(self.send(f"{key} 0"))

    def send(self, label):
        return self.gateway.send(short(label), headers=as_key(label.split()[0]))

    def add(self, *labels):
        calls = {}
        for label in labels:
            waiting = self.gateway.waiting("engine_busy")
            calls[label] = self.send(label)
            self.gateway.wait_for_waiting("engine_busy", waiting + 1)
        return calls

    def next(self):
        """Frees the permit, and returns the label of the call that gets it."""
        self.running.answer()
        self.running = self.fake.take()
        return self.running.json()["messages"][0]["content"].partition("<")[2].rstrip(">")

    def order(self):
        return [self.next() for _ in range(self.gateway.waiting("engine_busy"))]


@pytest.fixture
def queue(start, fake):
    def queue(route=None, **keys):
        route = {"queue": {"max_wait": "1h", **(route or {})}}
        gateway = start(fake.url, endpoint=ONE_PERMIT, route=route, **keyed(**keys))
        return Queue(gateway, fake, next(iter(keys)))

    return queue


def test_a_higher_priority_goes_first(queue):
    queue = queue(low={"priority": -1}, usual={}, high={"priority": 5})
    queue.add("low 1", "usual 1", "high 1", "usual 2", "high 2")
    assert queue.order() == ["high 1", "high 2", "usual 1", "usual 2", "low 1"]


def test_keys_of_one_priority_take_turns(queue):
    queue = queue(a={}, b={}, c={})
    queue.add("a 1", "a 2", "a 3", "a 4", "b 1", "b 2", "c 1")
    assert queue.order() == ["b 1", "c 1", "a 1", "b 2", "a 2", "a 3", "a 4"]


def test_the_newest_call_of_the_lowest_priority_is_displaced(queue):
    queue = queue({"max_waiting": 3}, low={"priority": -1}, usual={}, high={"priority": 1})
    calls = queue.add("low 1", "low 2", "usual 1")
    for newcomer, loser in [("high 1", "low 2"), ("usual 2", "low 1")]:
        queue.send(newcomer)
        assert_error(calls[loser].response(), 503, "displaced")
        assert queue.gateway.journal.ending(calls[loser]) == ("preempted", "displaced")
    for label in ("usual 3", "low 3"):
        assert_error(queue.send(label).response(), 503, "engine_busy")
    assert queue.order() == ["high 1", "usual 1", "usual 2"]


def test_a_keys_max_wait_may_be_shorter_than_the_routes(queue):
    queue = queue(usual={}, hasty={"max_wait": "50ms"})
    queue.add("usual 1")
    call = queue.send("hasty 1")
    assert_error(call.response(), 503, "queue_timeout")
    assert queue.gateway.journal.ended(call)["waits_us"] == {"engine_busy": 50_000}
    assert queue.order() == ["usual 1"]


def test_a_keys_max_wait_may_be_longer_than_the_routes(queue):
    queue = queue({"max_wait": "50ms"}, usual={}, patient={"max_wait": "1h"})
    queue.add("patient 1")
    assert_error(queue.send("usual 1").response(), 503, "queue_timeout")
    assert queue.order() == ["patient 1"]


def test_a_queued_call_is_refused_when_its_slo_has_passed(start, fake):
    gateway = start(fake.url, endpoint=ONE_PERMIT, route={"slo": {"ttft": "50ms"}})
    running = gateway.send(short("running"))
    request = fake.take(running)
    assert_error(gateway.send(short()).response(), 429, "slo_unreachable")
    request.answer()
    assert gateway.journal.ending(running) == ("ok", None), "a call that was sent is not cut"


def test_a_call_that_cannot_meet_the_slo_is_refused_without_waiting(start, engine):
    sim = engine("vllm", "--prefill-rate", "10000", "--step-time", "1ms")
    gateway = start(sim.url, route={"slo": {"ttft": "20s"}})

    def send(label, size):
        return gateway.send(sharer(label, document(label, size), stream=True, max_tokens=1))

    for size in (2000, 6000, 3000, 5000, 4000):
        assert gateway.journal.ending(send(f"timed-{size}", size)) == ("ok", None)
    hopeless = gateway.send(sharer("hopeless", "long " * 800_000, stream=True))
    assert_error(hopeless.response(), 429, "slo_unreachable")
    record = gateway.journal.ended(hopeless)
    assert (record["attempts"], record.get("waits_us", {})) == (0, {})
    assert gateway.journal.ending(send("later", 2000)) == ("ok", None)
