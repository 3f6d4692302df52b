"""`sync: strict`: nothing leaves before its record is synced, whatever the disk does."""

import select

import pytest

from harness import wire
from harness.bodies import DONE, FINISH, completion, delta, sharer, short
from harness.client import get, metrics
from harness.codes import counts
from harness.errors import assert_error, assert_stream_error

LONG_BODY = wire.encode(completion(padding="x" * 200_000))


@pytest.fixture
def start_strict(start, fake, machine):
    def start_strict(**settings):
        gateway = start(fake.url, env=machine.env, journal={"sync": "strict"}, **settings)
        fake.serve(gateway.send(short("so that all before it is synced")))
        return gateway

    return start_strict


@pytest.fixture
def strict(start_strict):
    return start_strict()


def settle(gateway):
    """Returns once the gateway's one worker has sent all that it was going to."""
    for _ in range(2):
        assert get(gateway.address, "/healthz").status == 200


def has_more(call):
    return bool(select.select([call.connection], [], [], 0)[0])


def test_a_call_goes_upstream_only_once_its_beginning_is_synced(strict, fake, machine):
    with machine.disk("sync-stalls"):
        call = strict.send(short())
        machine.wait_for_stall()
        settle(strict)
        assert strict.load()["running"] == 0
        assert fake.untaken() == []
    fake.serve(call)
    record = strict.journal.ended(call)
    assert 0 < record["journal_wait_us"] <= record["phases_us"]["wait"]
    assert "for the journal to be synced" in strict.journal.command("show", call.id)


def test_a_prewarm_goes_upstream_only_once_its_beginning_is_synced(start_strict, fake, machine):
    gateway = start_strict(route={"prewarm": {"mode": "always"}}, endpoint={"max_in_flight": 1})
    blocker = gateway.send(short())
    request = fake.take(blocker)
    call = gateway.send_held(sharer("held"))
    with machine.disk("sync-stalls"):
        request.answer()
        machine.wait_for_stall()
        settle(gateway)
        assert fake.untaken() == []
    fake.take_prewarm().answer()
    fake.serve(call)


def test_a_short_response_waits_whole_for_its_ending(strict, fake, machine):
    call = strict.send(short())
    request = fake.take(call)
    with machine.disk("sync-stalls"):
        request.answer()
        machine.wait_for_stall()
        settle(strict)
        assert not has_more(call)
    assert call.response().json() == completion()


def test_a_stream_flows_but_for_its_last_event(strict, fake, machine):
    call = strict.send(short(stream=True))
    request = fake.take(call)
    with machine.disk("sync-stalls"):
        request.stream(delta(), FINISH)
        assert [call.response().next_event() for _ in range(2)] == [delta(), FINISH]
        request.stream(DONE)  # This endpoint never ends its message.
        machine.wait_for_stall()
        settle(strict)
        assert not has_more(call)
    assert call.response().events() == [DONE]
    assert strict.journal.ending(call) == ("ok", None)


@pytest.mark.parametrize("last", ["completed", "failed"])
def test_a_stored_responses_stream_keeps_back_its_last_event_too(strict, fake, machine, last):
    first, end = (b"event: response.%s\ndata: {}\n\n" % n for n in (b"created", last.encode()))
    call = strict.connect().prepare(b"", path="/v1/responses/resp_1?stream=true")
    call.connection.write(call.head.replace(b"POST", b"GET"))
    request = fake.take(call)
    with machine.disk("sync-stalls"):
        request.stream(first)
        assert call.response().next_event() == first
        request.end_stream(end)
        machine.wait_for_stall()
        settle(strict)
        assert not has_more(call)
    assert call.response().events() == [end]


def test_a_body_that_only_the_close_would_end_is_kept_back(strict, fake, machine):
    def send_and_take():
        call = strict.connect().prepare(short())
        call.connection.write(call.head.replace(b"HTTP/1.1", b"HTTP/1.0") + call.body)
        return call, fake.take(call)

    as_json = {"Content-Type": "application/json"}
    call, request = send_and_take()
    with machine.disk("sync-stalls"):
        request.stream(wire.encode(completion()), b"", headers=as_json)
        machine.wait_for_stall()
        settle(strict)
        assert not has_more(call)
    assert call.response().json() == completion()

    call, request = send_and_take()
    request.stream(LONG_BODY, b"", headers=as_json)
    assert call.response().read() == LONG_BODY


def test_a_refusal_waits_for_its_record_too(strict, machine):
    with machine.disk("sync-stalls"):
        call = strict.send(short(), headers={"Content-Encoding": "gzip"})
        machine.wait_for_stall()
        settle(strict)
        assert not has_more(call)
    assert_error(call.response(), 400, "invalid_request")


def test_every_kind_of_response_arrives_unchanged(strict, fake):
    connection = strict.connect()
    for body in (b"", b"{}", LONG_BODY):
        call = connection.send(short())
        fake.take(call).reply(200, body)
        assert call.response().read() == body
    huge_last_event = wire.event({"error": {"message": "x" * 300_000}})
    call = connection.send(short(stream=True))
    fake.take(call).end_stream(delta(), huge_last_event)
    assert call.response().events() == [delta(), huge_last_event]
    over_http2 = strict.connect_http2().send(short(stream=True))
    fake.serve(over_http2)


@pytest.mark.parametrize("fault", ["full", "sync-fails", "sync-stalls"])
def test_calls_fail_while_the_disk_does_and_the_journal_says_so(strict, fake, machine, fault):
    plain, streamed, long = (strict.send(short(n, stream=n == 1)) for n in range(3))
    requests = [fake.take(call) for call in (plain, streamed, long)]
    with machine.disk(fault):
        requests[0].answer()
        requests[1].end_stream(delta(), DONE)
        requests[2].reply(200, LONG_BODY)
        assert_error(strict.send(short("early")).response(), 503, "journal_unavailable")

        assert_error(plain.response(), 503, "journal_unavailable")
        assert streamed.response().next_event() == delta()
        assert_stream_error(streamed.response(), "journal_unavailable")
        with pytest.raises(wire.ClosedError):
            long.response().read()

        strict.wait_for(lambda: not strict.is_ready(), "/readyz to fail")
        assert get(strict.address, "/healthz").status == 200
        assert_error(strict.send(short("late")).response(), 503, "journal_unavailable")
        assert counts(strict) == {("refusals", "journal_unavailable"): 2}
        assert metrics(strict.admin)["warmgate_journal_endings_withheld_total"] == 3

    strict.wait_for(strict.is_ready, "/readyz to pass")
    fake.serve(strict.send(short("after")))
    for call in (plain, streamed, long):
        strict.journal.wait_for("ending_withheld", rid=strict.journal.ended(call)["rid"])


def test_a_client_may_leave_while_either_record_is_being_synced(strict, fake, machine):
    ending = strict.send(short("ending"))
    request = fake.take(ending)
    with machine.disk("sync-stalls"):
        request.answer()
        machine.wait_for_stall()
        beginning = strict.send(short("beginning"))
        settle(strict)
        for call in (ending, beginning):
            call.leave()
        strict.wait_for(lambda: strict.load()["connections"] <= 1, "both to have left")
    assert strict.journal.ending(beginning) == ("cancelled", "client_left")
    assert strict.journal.ending(ending) == ("ok", None)


def test_a_shutdown_is_told_only_once_it_is_synced(start_strict, fake, machine):
    gateway = start_strict(drain="0s")
    call = gateway.send(short())
    fake.take(call)
    with machine.disk("sync-stalls"):
        gateway.terminate()
        machine.wait_for_stall()
        assert not has_more(call)
    assert_error(call.response(), 503, "shutdown")


def test_the_log_says_why_a_stop_takes_long(start, fake, machine):
    gateway = start(fake.url, env=machine.env)
    with machine.disk("sync-stalls"):
        fake.serve(gateway.send(short()))
        machine.wait_for_stall()
        gateway.terminate()
        gateway.wait_for_log("the journal's disk stalls; the gateway stops once it answers")
    gateway.wait_for_log("the journal's disk stalled for")


def test_a_change_of_the_journals_settings_needs_a_restart(strict, fake):
    with pytest.raises(AssertionError, match=r"journal\.sync has changed"):
        strict.reload(fake.url)
