"""Streams: flushing, backpressure, and telling a whole stream from a broken one."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wire
from harness.bodies import COMMENT, DONE, FINISH, ROLE, delta, error, short, usage
from harness.client import Connection
from harness.errors import assert_stream_error
from harness.nginx import Nginx

LARGE_DELTA = delta("x" * 60_000)
MORE_THAN_ANY_BUFFER = 256 << 20


def relay_in_step(call, request, events):
    """Sends each event only when the client has the one before, so that buffering cannot pass."""
    for event in events:
        request.stream(event)
        assert call.response().next_event() == event


def test_each_event_is_flushed_at_once(gateway, fake):
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    relay_in_step(call, request, [ROLE, delta("a"), COMMENT, delta("b"), FINISH])
    request.end_stream(DONE)
    assert call.response().events() == [DONE]
    assert call.response().headers["x-accel-buffering"] == "no"
    assert gateway.journal.ending(call) == ("ok", None)


def test_each_event_is_flushed_through_a_front_nginx(gateway, fake, launch, cleanup, tmp_path):
    nginx = launch(Nginx(tmp_path / "nginx", gateway.address))
    connection = cleanup.enter_context(contextlib.closing(Connection(nginx.address)))
    call = connection.send(short(stream=True))
    request = fake.take(call)
    relay_in_step(call, request, [delta(str(number)) for number in range(10)])
    request.end_stream(FINISH, DONE)
    assert call.response().events() == [FINISH, DONE]


def test_events_may_be_split_anywhere_and_end_in_crlf(gateway, fake):
    call = gateway.send(short(stream=True))
    stream = (delta() + FINISH + DONE).replace(b"\n", b"\r\n")
    fake.take(call).end_stream(*(bytes([byte]) for byte in stream))
    assert call.response().read() == stream
    assert gateway.journal.ending(call) == ("ok", None)


def test_a_comment_or_a_role_is_not_a_token(gateway, fake):
    call = gateway.send(short(stream=True))
    fake.take(call).end_stream(COMMENT, ROLE, COMMENT, FINISH, DONE)
    assert call.response().events() == [COMMENT, ROLE, COMMENT, FINISH, DONE]
    assert "ttft_us" not in gateway.journal.ended(call)


def test_usage_that_comes_last_is_recorded(gateway, fake):
    call = gateway.send(short(stream=True))
    last = wire.event({"choices": [], "usage": usage(12, cached_tokens=4, completion_tokens=3)})
    fake.take(call).end_stream(delta(), delta(), delta(), FINISH, last, DONE)
    record = gateway.journal.ended(call)
    assert record["usage"] == {"input_tokens": 12, "output_tokens": 3, "cache_read_tokens": 4}
    assert record["tpot_us"] == (record["total_us"] - record["ttft_us"]) // 2


def test_a_stream_that_finishes_without_done_is_whole(gateway, fake):
    call = gateway.send(short(stream=True))
    fake.take(call).end_stream(delta(), FINISH)
    assert call.response().events() == [delta(), FINISH]
    assert gateway.journal.ending(call) == ("ok", None)


def test_a_stream_that_is_cut_ends_in_an_error_and_no_half_event(gateway, fake):
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream(delta("a"), delta("b"), delta("c")[:20])
    request.close()
    assert assert_stream_error(call.response(), "upstream_truncated") == [delta("a"), delta("b")]
    assert gateway.journal.ending(call) == ("failed", "upstream_truncated")


def test_a_stream_that_ends_cleanly_before_it_has_finished_is_truncated(gateway, fake):
    call = gateway.send(short(stream=True))
    fake.take(call).end_stream(delta())
    assert assert_stream_error(call.response(), "upstream_truncated") == [delta()]
    assert gateway.journal.ending(call) == ("failed", "upstream_truncated")


def test_an_endpoints_error_event_is_relayed_untouched(gateway, fake):
    call = gateway.send(short(stream=True))
    fake.take(call).end_stream(delta(), wire.event(error()))
    assert call.response().events() == [delta(), wire.event(error())]
    assert gateway.journal.ending(call) == ("failed", "upstream_error")


def test_a_stream_that_falls_silent_times_out(start, fake):
    gateway = start(fake.url, endpoint={"timeouts": {"idle": "200ms"}})
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream(delta())
    assert assert_stream_error(call.response(), "upstream_timeout") == [delta()]
    request.wait_closed()
    assert gateway.journal.ending(call) == ("failed", "upstream_timeout")


def test_a_slow_client_slows_the_endpoint_and_loses_nothing(gateway, fake):
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream()
    piece = wire.chunk(LARGE_DELTA)
    sent = request.flood(piece, MORE_THAN_ANY_BUFFER, patience_s=0.5)
    assert sent < MORE_THAN_ANY_BUFFER

    whole_pieces, part = divmod(sent, len(piece))
    with ThreadPoolExecutor(1) as pool:
        events = pool.submit(lambda: call.response().events())
        request.write(piece[part:])
        request.end_stream(FINISH, DONE)
        assert events.result() == [LARGE_DELTA] * (whole_pieces + 1) + [FINISH, DONE]


def test_a_client_that_never_reads_is_dropped(start, fake):
    gateway = start(fake.url, limits={"reader_timeout": "1s"})
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream()
    request.flood(wire.chunk(LARGE_DELTA), MORE_THAN_ANY_BUFFER, patience_s=5)
    request.wait_closed()
    assert gateway.journal.ending(call) == ("cancelled", "client_stalled")


def test_a_stream_is_truncated_unless_every_choice_has_finished(gateway, fake):
    call = gateway.send(short(stream=True, n=2))
    fake.take(call).end_stream(delta(), FINISH)
    assert assert_stream_error(call.response(), "upstream_truncated") == [delta(), FINISH]


def test_done_needs_no_blank_line_after_it(gateway, fake):
    call = gateway.send(short(stream=True))
    fake.take(call).end_stream(delta(), DONE.rstrip())
    assert call.response().read() == delta() + DONE.rstrip()
    assert gateway.journal.ending(call) == ("ok", None)


@pytest.mark.parametrize(
    ("last", "ending"), [(DONE, ("ok", None)), (wire.event(error()), ("failed", "upstream_error"))]
)
def test_hanging_up_on_the_last_event_is_not_leaving(gateway, fake, last, ending):
    call = gateway.send(short(stream=True))
    relay_in_step(call, fake.take(call), [delta(), last])
    call.leave()
    assert gateway.journal.ending(call) == ending
