"""Endpoints that speak HTTP/2."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from harness import http2
from harness.bodies import DONE, FINISH, chat, completion, delta, short, user
from harness.errors import assert_error, assert_stream_error

EVENTS = "text/event-stream"


@pytest.fixture
def endpoint(cleanup, identity):
    return cleanup.enter_context(contextlib.closing(http2.Endpoint(identity)))


@pytest.fixture
def start_probed(start, endpoint, ca):
    def start_probed(**settings):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: endpoint.accept().take().reply(200, {"data": []}))
            return start(endpoint.url, endpoint={"engine": "generic", "ca": ca.cert, **settings})

    return start_probed


@pytest.fixture
def gateway(start_probed):
    return start_probed()


@pytest.fixture
def served(gateway, endpoint):
    """The worker's connection, after one call."""
    call = gateway.send(short("first"))
    served = endpoint.accept()
    answer(served, call)
    return served


def answer(served, call):
    request = served.take()
    assert request.received == call.body
    request.reply(200, completion())
    assert call.response().json() == completion()


def test_an_endpoint_behind_nghttpx_gets_all_calls_on_one_connection(
    start, fake, behind_nghttpx, ca
):
    front = behind_nghttpx(fake)
    gateway = start(front.url, endpoint={"ca": ca.cert})
    large = chat(user("x" * 3_000_000))
    calls = [gateway.send(body) for body in (short(), short(stream=True), large)]
    fake.serve(*reversed(calls))
    [(protocol, _, _)] = set(front.served_calls(3))
    assert protocol == "h2"


def test_a_client_that_leaves_resets_its_stream_and_no_more(gateway, served):
    leaver = gateway.send(short("leaver"))
    request = served.take()
    leaver.leave()
    assert request.wait_reset() == ErrorCodes.CANCEL
    answer(served, gateway.send(short()))


def test_a_refused_stream_is_sent_again(gateway, served):
    call = gateway.send(short())
    served.take().reset(ErrorCodes.REFUSED_STREAM)
    answer(served, call)
    assert gateway.journal.ended(call)["attempts"] == 1


def test_another_reset_is_not_sent_again(gateway, served):
    call = gateway.send(short())
    served.take().reset(ErrorCodes.INTERNAL_ERROR)
    assert "INTERNAL_ERROR" in assert_error(call.response(), 502, "upstream_unreachable")


@pytest.mark.parametrize("code", [ErrorCodes.INTERNAL_ERROR, ErrorCodes.NO_ERROR])
def test_a_reset_in_mid_stream_is_a_truncation(gateway, served, code):
    call = gateway.send(short(stream=True))
    request = served.take()
    request.reply(200, delta(), end=False, content_type=EVENTS)
    request.reset(code)
    assert assert_stream_error(call.response(), "upstream_truncated") == [delta()]


def test_goaway_moves_only_the_streams_that_were_not_taken(gateway, endpoint, served):
    kept_call = gateway.send(short("kept", stream=True))
    kept = served.take()
    moved_call = gateway.send(short("moved"))
    served.take()
    served.say_goaway(kept.number)
    answer(endpoint.accept(), moved_call)
    kept.reply(200, delta() + FINISH + DONE, content_type=EVENTS)
    assert kept_call.response().events() == [delta(), FINISH, DONE]


def test_calls_past_the_endpoints_stream_limit_get_another_connection(gateway, endpoint, served):
    served.h2.update_settings({SettingCodes.MAX_CONCURRENT_STREAMS: 1})
    served.round_trip()
    first = gateway.send(short("first"))
    request = served.take()
    second = gateway.send(short("second"))
    answer(endpoint.accept(), second)
    request.reply(200, completion())
    assert first.response().status == 200


def test_a_client_that_does_not_read_closes_only_its_streams_window(gateway, served):
    slow = gateway.send(short("slow", stream=True))
    request = served.take()
    request.reply(200, end=False, content_type=EVENTS)
    event, sent = delta("x" * 16_000), 0
    while request.window() >= len(event):
        while request.window() >= len(event):
            request.send(event)
            sent += 1
        assert sent < 8000, "the gateway buffers without end"
        served.round_trip()
        served.round_trip()
    answer(served, gateway.send(short("other")))

    with ThreadPoolExecutor(1) as pool:
        events = pool.submit(lambda: slow.response().events())
        request.send(event * 100 + FINISH + DONE, end=True)
        assert events.result() == [event] * (sent + 100) + [FINISH, DONE]


def test_a_connection_that_has_died_in_silence_is_not_used_again(start_probed, endpoint):
    gateway = start_probed(timeouts={"first_byte": "1s"})
    lost = gateway.send(short("lost"))
    endpoint.accept()
    assert_error(lost.response(), 504, "upstream_timeout")
    call = gateway.send(short())
    answer(endpoint.accept(), call)


def test_a_burst_is_spread_over_connections_that_take_few_streams(start, fake, behind_nghttpx, ca):
    front = behind_nghttpx(fake, "--frontend-http2-max-concurrent-streams=4")
    gateway = start(front.url, endpoint={"ca": ca.cert})
    calls = [gateway.send(short(number)) for number in range(40)]
    for request in [fake.take(call) for call in calls]:
        request.answer()
    assert {call.response().status for call in calls} == {200}
    assert len(set(front.served_calls(40))) == 10


def test_a_large_head_does_not_share_a_connection(start, fake, behind_nghttpx, ca):
    front = behind_nghttpx(fake)
    gateway = start(front.url, endpoint={"ca": ca.cert})
    fake.serve(gateway.send(short()))
    fake.serve(gateway.send(short(), headers={"cookie": "x" * 14_000}))
    assert [served[0] for served in front.served_calls(2)] == ["h2", "http/1.1"]
