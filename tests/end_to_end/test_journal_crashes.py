"""kill -9, a full disk and a wall clock that jumps. tools/check-long runs the long tests."""

import time

import pytest

from harness import schema
from harness.bodies import DONE, FINISH, delta, sharer, short
from harness.kills import Clients, Witness

ALWAYS = {"prewarm": {"mode": "always"}}
DAY_S = 86_400


def test_a_restart_closes_the_calls_and_prewarms_that_a_kill_cut_off(start_doomed, fake):
    first = start_doomed(fake.url, route=ALWAYS)
    call = first.send_held(sharer("cut"), headers={"x-trace-id": "trace"})
    prewarm = fake.take_prewarm()
    first.journal.wait_for("prewarm_began")
    first.kill()
    assert first.journal.verify()["each_run"][0].items() >= {("end", "open"), ("unended", 2)}

    second = start_doomed(fake.url)
    second.stop_and_audit()
    journal = second.journal
    assert journal.ending(call) == ("aborted", "crash")
    assert journal.ended(call)["trace_id"] == "trace"
    assert "total_us" not in journal.ended(call)
    assert journal.wait_for("prewarm_ended", warm_id=prewarm.warm_id)["sent"] == {
        "unknown": "crash"
    }
    assert "cut off, as by a crash; 2 closed as crash" in journal.command("verify")
    assert "(crash)" in journal.command("show", call.id)


def kill_again_and_again(start_doomed, cleanup, sync, rounds):
    engine, clients = Witness(), Clients(seed=1)
    cleanup.callback(engine.close)
    journal = {"rotate": "32KiB", "compress": True} | ({} if sync == "default" else {"sync": sync})
    for round_number in range(rounds + 1):
        gateway = start_doomed(engine.url, journal=journal, route=ALWAYS, workers=2)
        *cut_off, _ = gateway.journal.verify()["each_run"]
        assert [(run["end"], run["unended"]) for run in cut_off] == [("cut_off", 0)] * round_number
        if round_number < rounds:
            clients.run_until_killed(gateway)
    gateway.stop_and_audit()

    records = gateway.journal.records()
    crashed = sum(run["closed_as_crash"] for run in cut_off)
    print(f"kills: {rounds} with {sync}: {len(clients.finished)} calls, {crashed} closed as crash")
    if sync == "strict":
        assert crashed > 0
        assert engine.warm_ids
        assert engine.rids <= {r["rid"] for r in records if r["kind"] == "call_began"}
        assert engine.warm_ids <= {r["warm_id"] for r in records if r["kind"] == "prewarm_began"}
    if sync != "interval":
        assert clients.finished <= {r["client_rid"] for r in records if r.get("terminal") == "ok"}


@pytest.mark.parametrize("sync", ["default", "interval", "strict"])
def test_kills_under_load_leave_a_journal_that_verifies(start_doomed, cleanup, sync):
    kill_again_and_again(start_doomed, cleanup, sync, rounds=6)


@pytest.mark.long
@pytest.mark.parametrize("sync", ["default", "interval", "strict"])
def test_many_kills(start_doomed, cleanup, sync):
    kill_again_and_again(start_doomed, cleanup, sync, rounds=200)


def test_calls_go_on_beside_a_full_disk_and_each_drop_is_counted(start, fake, machine):
    gateway = start(fake.url, env=machine.env)
    running = gateway.send(short("running"))
    gateway.journal.wait_for("call_began")
    with machine.disk("full"):
        fake.serve(running, *(gateway.send(short(number)) for number in range(3)))
        gateway.wait_for(lambda: gateway.load()["journal"]["rows_dropped"] == 6, "six drops")
        gateway.wait_for_log("No space left on device")
        assert gateway.is_ready()
    assert gateway.journal.ending(running) == ("ok", None)
    assert gateway.journal.wait_for("records_dropped")["count"] == 6
    gateway.stop()
    assert gateway.journal.command("verify").startswith("incomplete")


def test_drops_outlive_a_kill_while_the_disk_is_full(start_doomed, fake, machine):
    first = start_doomed(fake.url, env=machine.env, journal={"sync": "interval"})
    first.journal.wait_for("endpoint_changed")
    running = first.send(short("running"))
    first.journal.wait_for("call_began")
    with machine.disk("full"):
        fake.serve(running)  # Its ending is kept in memory, and so dies with the process.
        fake.serve(first.send(short()))
        first.wait_for(lambda: first.load()["journal"]["rows_dropped"] == 2, "two drops")
        first.kill()
    second = start_doomed(fake.url)
    dropped = second.journal.wait_for("records_dropped")
    assert (dropped["count"], dropped["of_run"]) == (3, second.journal.records()[0]["run"])
    schema.check([dropped])


@pytest.mark.parametrize("jump_s", [DAY_S, -DAY_S])
def test_a_wall_clock_that_jumps_changes_no_duration(start, fake, machine, jump_s):
    gateway = start(fake.url, env=machine.env, route=ALWAYS)
    began_ns = time.monotonic_ns()
    call = gateway.send_held(sharer("held", stream=True))
    prewarm = fake.take_prewarm()
    machine.set_clock(jump_s)
    prewarm.answer()
    request = fake.take(call)
    request.stream(delta())
    call.response().next_event()
    machine.set_clock(2 * jump_s)
    request.end_stream(FINISH, DONE)
    record = gateway.journal.ended(call)
    elapsed_us = (time.monotonic_ns() - began_ns) // 1000

    wall_us = record["ts_us"] - record["arrival_ts_us"]
    assert round(wall_us / 1e6 / DAY_S) == 2 * jump_s // DAY_S
    [hold] = gateway.journal.holds(call)
    assert 0 < hold["waited_us"] < record["ttft_us"] < record["total_us"] < elapsed_us
    assert 0 < gateway.journal.wait_for("prewarm_ended")["took_us"] < elapsed_us
    assert gateway.journal.verify()["calls_across_clock_steps"] == 1
