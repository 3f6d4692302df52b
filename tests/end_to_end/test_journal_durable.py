"""The default `sync`: a response's end waits for its record, for as long as the disk is well."""

import pytest

from harness.bodies import DONE, FINISH, delta, short


def test_a_kill_loses_no_finished_call(start_doomed, fake):
    gateway = start_doomed(fake.url)
    calls = [gateway.send(short(number, stream=number % 2 == 0)) for number in range(20)]
    fake.serve(*calls)
    gateway.kill()
    ended = gateway.journal.records("call_ended", terminal="ok")
    assert {record["client_rid"] for record in ended} == {call.id for call in calls}


def test_output_does_not_wait_for_the_disk(start, fake, machine):
    gateway = start(fake.url, env=machine.env)
    with machine.disk("sync-stalls"):
        call = gateway.send(short(stream=True))
        request = fake.take(call)
        machine.wait_for_stall()
        request.stream(delta())
        assert call.response().next_event() == delta()
        assert gateway.load()["journal"]["endings_unsynced"] == 0
    request.end_stream(FINISH, DONE)
    assert call.response().events() == [FINISH, DONE]


@pytest.mark.parametrize(("fault", "cause"), [("sync-stalls", "slow"), ("sync-fails", "failing")])
def test_calls_go_on_while_the_disk_is_unwell_and_that_is_told(start, fake, machine, fault, cause):
    gateway = start(fake.url, env=machine.env)
    with machine.disk(fault):
        for number in range(3):
            fake.serve(gateway.send(short(number)))
        metrics = gateway.metrics()
        assert (metrics["journal_lapsed"], metrics["journal_endings_unsynced_total"]) == (1, 3)
        gateway.wait_for_log(f"disk is {cause}")
        assert gateway.is_ready()

    def has_recovered():
        fake.serve(gateway.send(short()))
        return not gateway.load()["journal"]["lapsed"]

    gateway.wait_for(has_recovered, "a sync in time")
    assert gateway.journal.records("durability_changed")[0]["cause"] == cause
    recovery = gateway.journal.wait_for("durability_changed", durable=True)
    assert recovery["unsynced_endings"] >= 3


def test_a_gateway_starts_on_a_full_disk_and_counts_what_it_drops(start_doomed, fake, machine):
    start_doomed(fake.url).stop()
    with machine.disk("full"):
        gateway = start_doomed(fake.url, env=machine.env)
        fake.serve(gateway.send(short()))
        # The endpoint's state, and the call's beginning and ending.
        gateway.wait_for(lambda: gateway.load()["journal"]["rows_dropped"] == 3, "three drops")
        gateway.wait_for_log("No space left on device")
    assert gateway.journal.wait_for("records_dropped")["count"] == 3
    call = gateway.send(short())
    fake.serve(call)
    assert gateway.journal.ending(call) == ("ok", None)
    gateway.stop_and_audit()


def test_a_running_gateways_journal_is_intact_so_far(start_doomed, fake):
    gateway = start_doomed(fake.url)
    fake.serve(gateway.send(short()))
    fake.take(gateway.send(short("running")))
    assert gateway.journal.command("verify").startswith("intact so far")
    gateway.kill()
    assert gateway.journal.command("verify").startswith("incomplete")
