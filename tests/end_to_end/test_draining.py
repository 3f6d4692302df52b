"""POST /endpoints/NAME/drain and /resume."""

import pytest

from harness.bodies import DONE, FINISH, delta, sharer, short
from harness.client import ask, metrics
from harness.errors import assert_error
from harness.fake_endpoint import served_by
from harness.gateway import PROBED_OFTEN


@pytest.fixture
def pair(new_fake):
    return [new_fake(), new_fake()]


def test_a_drained_endpoint_finishes_its_calls_and_gets_no_more(start, pair):
    gateway = start(*(fake.url for fake in pair), route={"policy": "round_robin"})
    call = gateway.send(short("running", stream=True))
    request = pair[0].take(call)
    request.stream(delta())
    expected = {"name": "e0", "state": "draining", "running": 1}
    assert gateway.control("e0", "drain").items() >= expected.items()
    assert metrics(gateway.admin)['warmgate_endpoint_up{endpoint="e0"}'] == 0
    for label in "abc":
        pair[1].serve(gateway.send(short(label)))
    request.end_stream(FINISH, DONE)
    assert call.response().events() == [delta(), FINISH, DONE]

    assert gateway.control("e0", "resume")["state"] == "up"
    assert {served_by(gateway, pair, short(label)) for label in "ab"} == {0, 1}
    gateway.journal.wait_for_states("e0", "up", "draining", "up")


def test_its_held_and_queued_calls_are_placed_again(start, pair):
    gateway = start(*(fake.url for fake in pair), endpoint={"max_in_flight": 1})
    gateway.control("e1", "drain")
    lead = pair[0].take(gateway.send(sharer("lead", stream=True)))
    held = gateway.send_held(sharer("held", stream=True))
    queued = gateway.send_waiting("engine_busy", short("queued"))
    gateway.control("e0", "drain")
    assert gateway.waiting("engine_unavailable") == 2
    gateway.control("e1", "resume")
    for _ in range(3):
        pair[1].take().answer()
    for call in (held, queued):
        record = gateway.journal.ended(call)
        assert (record["terminal"], record["endpoint"]) == ("ok", "e1")
    lead.answer()


def test_calls_wait_for_the_only_endpoint_to_be_resumed(gateway, fake):
    gateway.control("e0", "drain")
    call = gateway.send_waiting("engine_unavailable", short())
    gateway.control("e0", "resume")
    fake.serve(call)


def test_a_call_that_expires_is_told_of_the_drain(start, fake):
    gateway = start(fake.url, route={"queue": {"max_wait": "50ms"}})
    gateway.control("e0", "drain")
    assert "drained" in assert_error(gateway.send(short()).response(), 503, "queue_timeout")


def test_the_fallback_serves_while_the_endpoints_are_drained(start, pair):
    route = {"endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(*(fake.url for fake in pair), route=route)
    gateway.control("e0", "drain")
    pair[1].serve(gateway.send(short()))


def test_a_drain_outlasts_an_outage_and_a_reload(start, new_paged):
    fake = new_paged()
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    gateway.control("e0", "drain")
    fake.health = "down"
    gateway.wait_for_log("endpoint e0 is down")
    fake.health, fake.started_at = "up", fake.started_at + 60
    gateway.wait_for_log("endpoint e0 is up", 2)
    gateway.reload(fake.url, endpoint={**PROBED_OFTEN, "max_in_flight": 7})
    fake.wait_for_probe()
    assert gateway.state() == "draining"
    assert gateway.control("e0", "resume")["state"] == "up"


def test_a_drain_stays_with_the_name_when_its_url_changes(start, pair):
    gateway = start(pair[0].url)
    gateway.control("e0", "drain")
    earlier = gateway.send_waiting("engine_unavailable", short())
    gateway.reload(pair[1].url)
    gateway.wait_for_log("endpoint e0 is up", 2)
    assert gateway.state() == "draining"
    gateway.control("e0", "resume")
    pair[0].serve(earlier)
    pair[1].serve(gateway.send(short()))


def test_a_resume_does_not_bring_up_an_endpoint_that_is_down(start, fake):
    fake.health = "down"
    gateway = start(fake.url)
    assert gateway.control("e0", "drain")["state"] == "draining"
    assert gateway.control("e0", "resume")["state"] == "down"


def test_saying_it_twice_changes_nothing(gateway):
    for action in ("resume", "drain", "drain", "resume", "resume"):
        gateway.control("e0", action)
    gateway.stop()
    assert gateway.journal.states("e0") == ["up", "draining", "up"]


def test_other_names_actions_and_methods_are_not_found(gateway):
    for path in ("e1/drain", "e0/halt", "e0", "e0/", "e0/drain/more", "/drain", ""):
        assert_error(ask(gateway.admin, "POST", f"/endpoints/{path}"), 404, "not_found")
    assert_error(ask(gateway.admin, "GET", "/endpoints/e0/drain"), 404, "not_found")
    assert_error(ask(gateway.address, "POST", "/endpoints/e0/drain"), 404, "not_found")
    assert gateway.state() == "up"
