"""SIGTERM: what finishes, what is refused, and what is cut."""

import pytest

from harness.bodies import DONE, FINISH, delta, sharer, short
from harness.client import get
from harness.errors import assert_stream_error


def test_it_stops_accepting_and_serves_what_comes_on_open_connections(gateway, fake):
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream(delta())
    call.response()
    idle = gateway.connect()
    gateway.begin_drain()
    assert get(gateway.admin, "/healthz").status == 200
    with pytest.raises(ConnectionRefusedError):
        gateway.connect()
    newcomer = idle.send(short("newcomer"))
    fake.serve(newcomer)
    assert newcomer.response().headers["connection"] == "close"

    request.end_stream(FINISH, DONE)
    assert call.response().events() == [delta(), FINISH, DONE]
    # Its head had promised that the connection would stay open.
    fake.serve(call.connection.send(short("next")))
    gateway.hang_up()
    assert gateway.stop() == 0
    assert gateway.journal.ending(call) == ("ok", None)


def test_what_is_left_at_the_drain_deadline_is_aborted(start, fake):
    gateway = start(fake.url, drain="200ms", endpoint={"max_in_flight": 1})
    stream = gateway.send(short(stream=True))
    request = fake.take(stream)
    request.stream(delta())
    stream.response().next_event()
    queued = gateway.send_waiting("engine_busy", short("queued"))
    assert gateway.stop() == 0
    assert_stream_error(stream.response(), "shutdown")
    for call in (stream, queued):
        assert gateway.journal.ending(call) == ("aborted", "shutdown")


def test_held_calls_are_released(always, fake):
    calls = [always.send_held(sharer(label)) for label in "ab"]
    prewarm = fake.take_prewarm()
    always.terminate()
    fake.serve(*calls)
    prewarm.wait_closed()
    for call in calls:
        assert [hold["ended"] for hold in always.journal.holds(call)] == ["abandoned"]


def test_an_idle_connection_does_not_delay_the_exit(gateway, fake):
    call = gateway.send(short())
    fake.serve(call)
    assert gateway.stop() == 0
    call.connection.wait_closed()


def test_no_record_is_lost_at_exit(gateway, fake):
    fake.serve(*(gateway.send(short(number)) for number in range(50)))
    gateway.stop()
    assert len(gateway.journal.records("call_ended", terminal="ok")) == 50
    *before, closed = gateway.journal.records()
    assert (closed["rows_written"], closed["rows_dropped"]) == (len(before), 0)
