"""A client that leaves frees its place and stops its upstream request."""

from harness.bodies import delta, short

CLIENT_LEFT = ("cancelled", "client_left")


def test_leaving_before_any_header_closes_the_upstream_request_for_good(gateway, fake):
    # On a kept connection, a close could be mistaken for the one fault that is retried.
    fake.serve(gateway.send(short("opens the connection")))
    call = gateway.send(short())
    request = fake.take(call)
    call.leave()
    request.wait_closed()
    assert gateway.journal.ending(call) == CLIENT_LEFT
    assert gateway.journal.ended(call)["attempts"] == 1


def test_leaving_in_mid_stream_is_recorded(gateway, fake):
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream(delta(), delta(), delta())
    for _ in range(3):
        call.response().next_event()
    call.leave()
    request.wait_closed()
    assert gateway.journal.ending(call) == CLIENT_LEFT
    assert gateway.journal.ended(call)["ttft_us"] > 0


def test_leaving_in_mid_upload_is_recorded(gateway):
    call = gateway.connect().prepare(short(), headers={"Expect": "100-continue"})
    call.connection.write(call.head)
    assert call.connection.read_response().status == 100
    call.connection.write(call.body[:10])
    call.leave()
    assert gateway.journal.ending(call) == CLIENT_LEFT


def test_leaving_the_queue_frees_the_place(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 1}, route={"queue": {"max_waiting": 1}})
    running = fake.take(gateway.send(short("running")))
    leaver = gateway.send_waiting("engine_busy", short("leaver"))
    leaver.leave()
    assert gateway.journal.ending(leaver) == CLIENT_LEFT
    gateway.wait_for_waiting("engine_busy", 0)
    successor = gateway.send_waiting("engine_busy", short("successor"))
    running.answer()
    fake.serve(successor)


def test_cancelled_streams_return_their_permits(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 2})
    calls = [gateway.send(short(label, stream=True)) for label in "ab"]
    for call in calls:
        fake.take(call).stream(delta())
    for call in calls:
        call.response().next_event()
        call.leave()
    successors = [fake.take(gateway.send(short(label))) for label in "cd"]
    for request in successors:
        request.answer()
    gateway.wait_for_idle()
