"""Endpoints that refuse, fail, hang, go down and come back."""

import contextlib

import pytest

from harness import wire
from harness.bodies import completion, error, sharer, short
from harness.errors import assert_error
from harness.gateway import PROBED_OFTEN

NOT_UP = pytest.mark.parametrize(
    ("health", "code"), [("down", "engine_unavailable"), ("loading", "engine_loading")]
)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("status", "reason"),
    [(400, "upstream_rejected"), (500, "upstream_error"), (503, "upstream_error")],
)
def test_an_endpoints_error_is_relayed(gateway, fake, status, reason, stream):
    call = gateway.send(short(stream=stream, stream_options={"include_usage": True}))
    fake.take(call).reply(status, error())
    assert (call.response().status, call.response().json()) == (status, error())
    assert gateway.journal.ending(call) == ("failed", reason)
    assert gateway.journal.ended(call)["status"] == status


def test_an_error_inside_a_200_is_a_failure(gateway, fake):
    call = gateway.send(short())
    fake.take(call).reply(200, error())
    assert (call.response().status, call.response().json()) == (200, error())
    assert gateway.journal.ending(call) == ("failed", "upstream_error")


def test_a_refused_connection_is_unreachable(gateway, fake):
    fake.refuse_connections()
    call = gateway.send(short())
    assert_error(call.response(), 502, "upstream_unreachable")
    assert gateway.journal.ending(call) == ("failed", "upstream_unreachable")


def test_a_new_connection_that_closes_before_the_head_is_not_retried(gateway, fake):
    call = gateway.send(short())
    fake.take(call).close()
    assert_error(call.response(), 502, "upstream_unreachable")
    assert gateway.journal.ending(call) == ("failed", "upstream_unreachable")


def test_a_reply_that_is_not_http_is_a_bad_gateway(gateway, fake):
    call = gateway.send(short())
    fake.take(call).write(b"hello there\r\n\r\n")
    assert call.response().status == 502
    assert gateway.journal.ended(call)["terminal"] == "failed"


def test_a_body_that_is_cut_never_looks_whole(gateway, fake):
    call = gateway.send(short())
    request = fake.take(call)
    request.reply(200, completion(), {"Content-Length": 5000})
    request.close()
    # Once the head has been relayed, closing early is the only way to tell the client.
    with contextlib.suppress(wire.ClosedError, ConnectionResetError):
        call.response().read()
        assert_error(call.response(), 502, "upstream_truncated")
    assert gateway.journal.ending(call) == ("failed", "upstream_truncated")


def test_a_silent_endpoint_times_out(start, fake):
    gateway = start(fake.url, endpoint={"timeouts": {"first_byte": "500ms"}})
    call = gateway.send(short())
    fake.take(call).wait_closed()
    assert_error(call.response(), 504, "upstream_timeout")
    assert gateway.journal.ending(call) == ("failed", "upstream_timeout")


def test_a_hung_endpoint_does_not_hold_up_another(start, fake, new_fake):
    other = new_fake()
    routes = [{"model": "hung", "endpoints": ["e0"]}, {"model": "fine", "endpoints": ["e1"]}]
    gateway = start(fake.url, other.url, routes=routes, endpoint={"max_in_flight": 1})
    running = gateway.send(short("running", model="hung"))
    request = fake.take(running)
    queued = gateway.send_waiting("engine_busy", short("queued", model="hung"))
    other.serve(gateway.send(short(model="fine")))
    request.answer()
    fake.serve(queued)


def test_client_errors_do_not_take_an_endpoint_down(gateway, fake):
    for number in range(30):
        call = gateway.send(short(number))
        fake.take(call).reply(400, error("context_length_exceeded"))
        assert call.response().status == 400
    assert gateway.state() == "up"
    fake.serve(gateway.send(short()))


@NOT_UP
def test_calls_wait_until_the_endpoint_is_up(start, fake, health, code):
    fake.health = health
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    assert gateway.state() == health
    call = gateway.send_waiting(code, short())
    fake.health = "up"
    fake.serve(call)
    gateway.journal.wait_for_states("e0", health, "up")


def test_a_waits_code_follows_the_endpoint_through_a_restart(start, fake):
    gateway = start(fake.url, endpoint={**PROBED_OFTEN, "max_in_flight": 1})
    running = fake.take(gateway.send(short("running")))
    call = gateway.send_waiting("engine_busy", short())
    for health, code in [("down", "engine_unavailable"), ("loading", "engine_loading")]:
        fake.health = health
        gateway.wait_for_waiting(code, 1)
    running.close()
    fake.health = "up"
    fake.serve(call)
    waits = gateway.journal.ended(call)["waits_us"]
    assert waits.keys() == {"engine_busy", "engine_unavailable", "engine_loading"}


@NOT_UP
def test_a_stop_refuses_the_calls_that_wait_for_an_endpoint(start, fake, health, code):
    fake.health = health
    gateway = start(fake.url)
    call = gateway.send_waiting(code, short())
    assert gateway.stop() == 0
    assert_error(call.response(), 503, "server_restarting")
    assert gateway.journal.ending(call) == ("refused", "server_restarting")


@pytest.mark.parametrize(
    ("route", "code"),
    [
        ({"queue": {"max_waiting": 0}}, "engine_unavailable"),
        ({"queue": {"max_wait": "10ms"}}, "queue_timeout"),
        ({"slo": {"ttft": "10ms"}}, "engine_unavailable"),
    ],
)
def test_a_call_that_finds_no_endpoint_up_is_told_why(start, fake, route, code):
    fake.health = "down"
    response = start(fake.url, route=route).send(short()).response()
    assert "e0: its health check got status 503" in assert_error(response, 503, code)


def test_an_endpoint_that_never_answers_a_probe_does_not_block_the_start(start, fake):
    fake.health = "frozen"
    gateway = start(fake.url, endpoint={"timeouts": {"connect": "200ms"}})
    assert gateway.state() == "down"


def test_the_waiting_calls_of_a_lost_endpoint_move_to_another(start, fake, new_fake):
    spare = new_fake()
    spare.health = "down"
    endpoint = {**PROBED_OFTEN, "max_in_flight": 1}
    gateway = start(fake.url, spare.url, endpoint=endpoint, route={"prewarm": {"rewarm": 0}})
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    held = gateway.send_held(sharer("held", stream=True))
    queued = gateway.send_waiting("engine_busy", short("queued"))
    spare.health = "up"
    gateway.wait_for_state("up", "e1")

    fake.health = "down"
    for _ in range(2):
        spare.take().answer()
    for call in (held, queued):
        record = gateway.journal.ended(call)
        assert (record["terminal"], record["endpoint"]) == ("ok", "e1")
    lead.answer()
