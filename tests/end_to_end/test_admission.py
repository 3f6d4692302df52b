"""Permits, the queue and the memory limit."""

from harness import wire
from harness.bodies import delta, short
from harness.errors import assert_error

ONE_PERMIT = {"max_in_flight": 1}
ONE_BODY = {"max_body": "32KiB", "max_buffered": "32KiB"}


def large(label, **fields):
    return wire.encode(short(label, **fields)).ljust(32 << 10)


def test_queued_calls_run_one_at_a_time_in_arrival_order(start, fake):
    gateway = start(fake.url, endpoint=ONE_PERMIT)
    running = fake.take(gateway.send(short("running")))
    queued = [gateway.send_waiting("engine_busy", short(label)) for label in "abcd"]
    for index, call in enumerate(queued, start=1):
        running.answer()
        running = fake.take()
        assert running.body == call.body
        assert gateway.waiting("engine_busy") == len(queued) - index
    running.answer()
    assert gateway.journal.ended(queued[-1])["waits_us"].keys() == {"engine_busy"}


def test_a_stream_keeps_its_permit_until_it_ends(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 3})
    streams = []
    for label in "abc":
        call = gateway.send(short(label, stream=True))
        streams.append(fake.take(call))
        streams[-1].stream(delta())
        call.response().next_event()
    fourth = gateway.send_waiting("engine_busy", short("fourth"))
    assert fake.untaken() == []
    streams.pop().answer()
    fake.serve(fourth)


def test_a_full_queue_refuses_the_newcomer(start, fake):
    gateway = start(fake.url, endpoint=ONE_PERMIT, route={"queue": {"max_waiting": 1}})
    running = fake.take(gateway.send(short("running")))
    queued = gateway.send_waiting("engine_busy", short("queued"))
    newcomer = gateway.send(short("newcomer"))
    assert_error(newcomer.response(), 503, "engine_busy")
    assert gateway.journal.ending(newcomer) == ("refused", "engine_busy")
    running.answer()
    fake.serve(queued)


def test_a_call_expires_after_max_wait(start, fake):
    gateway = start(fake.url, endpoint=ONE_PERMIT, route={"queue": {"max_wait": "200ms"}})
    fake.take(gateway.send(short("running")))
    call = gateway.send(short())
    assert_error(call.response(), 503, "queue_timeout")
    assert gateway.journal.ending(call) == ("expired", "queue_timeout")
    record = gateway.journal.ended(call)
    assert record["total_us"] >= 200_000
    assert record["endpoint"] == "e0"


def test_a_body_waits_unread_until_an_earlier_reply_has_begun(start, fake):
    gateway = start(fake.url, limits=ONE_BODY)
    first = fake.take(gateway.send(large("first", stream=True)))
    second = gateway.send_waiting("memory_pressure", large("second"))
    first.stream(delta())
    fake.serve(second)
    assert gateway.journal.ended(second)["waits_us"]["memory_pressure"] > 0


def test_a_body_that_finds_no_room_in_time_is_refused(start, fake):
    gateway = start(fake.url, limits=ONE_BODY, route={"queue": {"max_wait": "200ms"}})
    fake.take(gateway.send(large("first")))
    call = gateway.send(large("second"))
    assert_error(call.response(), 503, "memory_pressure")
    assert gateway.journal.ending(call) == ("refused", "memory_pressure")


def test_heads_alone_cannot_claim_the_memory(start, fake):
    gateway = start(fake.url, limits={"max_body": "1MiB", "max_buffered": "1MiB"})
    for _ in range(4):
        call = gateway.send(b"", headers={"Content-Length": 1 << 20, "Expect": "100-continue"})
        assert call.connection.read_response().status == 100
    fake.serve(gateway.send(short()))


def test_bodies_in_chunks_that_fill_the_memory_do_not_deadlock(start, fake):
    gateway = start(fake.url, limits={"max_body": "256KiB", "max_buffered": "256KiB"})
    body = wire.encode(short()).ljust(100 << 10)
    headers = {"Transfer-Encoding": "chunked", "Content-Length": None}
    calls = [gateway.send(wire.chunk(body[:100]), headers=headers) for _ in range(4)]
    gateway.wait_for(lambda: gateway.load()["buffered_bytes"] == 256 << 10, "the memory to fill")
    for call in calls:
        call.connection.write(wire.chunk(body[100:]) + wire.chunk(b""))
    for _ in calls:
        request = fake.take()
        assert request.body == body
        request.answer()


def test_a_client_is_seen_to_leave_while_its_body_waits_unread(start, fake):
    gateway = start(fake.url, limits=ONE_BODY)
    fake.take(gateway.send(large("first")))
    call = gateway.send_waiting("memory_pressure", large("second"))
    call.leave()
    assert gateway.journal.ending(call) == ("cancelled", "client_left")
    gateway.wait_for_waiting("memory_pressure", 0)
