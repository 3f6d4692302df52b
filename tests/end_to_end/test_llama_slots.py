"""Regrouping, slot copies and their failures, step by step on a fake llama-server."""

import contextlib

import pytest

from harness.bodies import ROLE, completion, delta, error, sharer, short, usage
from harness.client import metrics
from harness.fake_endpoint import FakeLlamaServer
from harness.gateway import PROBED_OFTEN

TOKENS = 1500


@pytest.fixture
def fake(cleanup):
    return cleanup.enter_context(contextlib.closing(FakeLlamaServer()))


def regroup(gateway, fake):
    """Returns two calls, and the request to save the slot that was pre-warmed for them."""
    first = gateway.send(sharer("first", stream=True))
    withdrawn = fake.take()
    withdrawn.stream(ROLE)
    second = gateway.send(sharer("second", stream=True))
    withdrawn.wait_closed()
    prewarm = fake.take_prewarm()
    assert prewarm.json()["id_slot"] == withdrawn.json()["id_slot"]
    prewarm.reply(200, completion(usage=usage(TOKENS)))
    save = fake.take()
    assert save.path == f"/slots/{prewarm.json()['id_slot']}?action=save"
    return [first, second], save


def serve_on_two_slots(gateway, fake, calls):
    requests = [fake.take(), fake.take()]
    assert len({request.json()["id_slot"] for request in requests}) == 2
    for request in requests:
        request.answer()
    for call in calls:
        assert ROLE not in call.response().events()
        assert gateway.journal.ending(call) == ("ok", None)


def test_the_first_call_is_withdrawn_unseen_and_its_slot_copied(gateway, fake):
    calls, save = regroup(gateway, fake)
    save.reply(200, {"n_saved": TOKENS})
    restore = fake.take()
    assert restore.path.endswith("action=restore")
    assert restore.json() == save.json() == {"filename": "warmgate-e0-0.bin"}
    restore.reply(200, {"n_restored": TOKENS})
    serve_on_two_slots(gateway, fake, calls)

    failed = gateway.journal.wait_for("attempt_failed")
    assert (failed["client_rid"], failed["reason"]) == (calls[0].id, "regrouped")
    assert [hold["warmer"] for hold in gateway.journal.holds(calls[0])] == ["prewarm", "copy"]


@pytest.mark.parametrize("fault", ["error", "another state", "hang"])
def test_calls_go_on_when_copies_fail(start, fake, fault):
    gateway = start(fake.url, endpoint={"timeouts": {"first_byte": "3s"}})

    def spoil(save):
        if fault == "hang":
            save.wait_closed()
        else:
            save.reply(*((500, error()) if fault == "error" else (200, {"n_saved": 7})))

    calls, save = regroup(gateway, fake)
    spoil(save)
    fake.take_prewarm().reply(200, completion(usage=usage(TOKENS)))
    spoil(fake.take())
    serve_on_two_slots(gateway, fake, calls)
    assert metrics(gateway.admin)["warmgate_restore_fallbacks_total"] > 0


@pytest.mark.parametrize("outage", ["down", "props fail"])
def test_a_call_that_outlasts_an_outage_keeps_its_slot(start, fake, outage):
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    gateway.send(short("running", stream=True))
    running = fake.take()
    running.stream(delta())
    healthy = fake.health, fake.props
    fake.health, fake.props = ("down", fake.props) if outage == "down" else ("up", (500, {}))
    gateway.wait_for_state("down")
    fake.health, fake.props = healthy
    gateway.wait_for_state("up")
    gateway.send(short("later"))
    assert fake.take().json()["id_slot"] != running.json()["id_slot"]


def test_a_restart_between_two_probes_is_noticed(start, fake):
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    fake.props = (200, {"total_slots": 4, "media_marker": "second process"})
    changes = gateway.wait_for(lambda: gateway.journal.records("endpoint_changed")[1:], "a change")
    assert [(change["state"], change["engine"]) for change in changes] == [("up", "llama.cpp")]


def test_counting_tokens_does_not_wait_for_a_slot(gateway, fake):
    for number in range(4):
        gateway.send(short(number))
    assert {fake.take().json()["id_slot"] for _ in range(4)} == {0, 1, 2, 3}
    counting = gateway.send(short(), "/v1/messages/count_tokens")
    fake.take(counting).reply(200, {"input_tokens": 1})
    assert counting.response().status == 200


def test_usage_is_not_asked_for_since_that_would_move_the_timings(start, fake):
    gateway = start(fake.url, endpoint={"ask_usage": True})
    call = gateway.send(short(stream=True))
    request = fake.take()
    assert "stream_options" not in request.json()
    request.answer()
    call.response().read()
