"""Applications that speak HTTP/2."""

import json
import re
import socket

import pytest
from h2.errors import ErrorCodes
from h2.settings import SettingCodes

from harness import wire
from harness.bodies import CHAT, DONE, FINISH, chat, completion, delta, sharer, short, user
from harness.errors import assert_error
from harness.programs import run

MORE_THAN_ANY_BUFFER = 128 * 2**20


@pytest.fixture
def h2(gateway):
    return gateway.connect_http2()


@pytest.fixture(params=["http", "https"])
def real(request, start, sim, identity, tmp_path):
    """A gateway in front of the simulator, its chat URL, and a file with a streamed call."""
    tls = {"tls": identity.settings()} if request.param == "https" else {}
    gateway = start(sim.url, route={"upstream_model": sim.model}, workers=2, **tls)
    body = tmp_path / "body.json"
    body.write_text(json.dumps(sharer("real", stream=True, max_tokens=3)))
    return gateway, f"{request.param}://127.0.0.1:{gateway.address[1]}{CHAT}", body


@pytest.mark.concurrency
def test_h2load_gets_every_answer(real):
    gateway, url, body = real
    report = run("nghttp2-client", "h2load", "-n300", "-c4", "-m16", "-d", body, url).stdout
    assert re.search(rb"Application protocol: h2.*300 succeeded.*300 2xx", report, re.S), report
    gateway.stop()
    assert len(gateway.journal.records("call_ended", terminal="ok")) == 300


def test_nghttp_gets_a_stream(real):
    _, url, body = real
    assert run("nghttp2-client", "nghttp", "-d", body, url).stdout.endswith(DONE)


@pytest.mark.parametrize("flag", ["--http2", "--http2-prior-knowledge"])
def test_curl_gets_a_stream(real, ca, flag):
    _, url, body = real
    result = run(
        "curl", "curl", flag, "--cacert", ca.cert, "-d", f"@{body}", "-w%{http_version}", url
    )
    # On the plain port `--http2` only offers an upgrade, which the standard has since dropped.
    version = b"1.1" if flag == "--http2" and url.startswith("http:") else b"2"
    assert result.stdout.endswith(DONE + version), result.stderr


def test_calls_on_one_connection_end_in_any_order(h2, fake):
    calls = [h2.send(short(number)) for number in range(3)]
    fake.serve(*reversed(calls))


def test_a_call_becomes_sound_http_1(h2, fake):
    call = h2.send(short(), {"content-length": None, "te": "trailers", "x-own": "kept"})
    request = fake.take(call)
    assert request.headers["host"] == fake.url.removeprefix("http://")
    assert request.headers["x-own"] == "kept"
    assert "te" not in request.headers
    request.reply(200, completion(), {"Keep-Alive": "timeout=5", "X-Theirs": "kept"})
    assert call.json() == completion()
    assert (call.headers["x-theirs"], call.headers["x-request-id"]) == ("kept", call.id)


def test_each_event_is_flushed_at_once(h2, fake):
    call = h2.send(short(stream=True))
    request = fake.take(call)
    for event in (delta("a"), delta("b")):
        request.stream(event)
        h2.wait(lambda event=event: call.received.endswith(event))
    request.end_stream(FINISH, DONE)
    assert call.read().endswith(DONE)


@pytest.mark.parametrize("length", ["declared", "unknown"])
def test_a_body_larger_than_the_window_arrives_whole(h2, fake, length):
    headers = {"content-length": None} if length == "unknown" else {}
    fake.serve(h2.send(chat(user("x" * 3_000_000)), headers))


def test_expect_100_continue_is_answered(h2, fake):
    call = h2.begin(short(), {"expect": "100-continue"})
    h2.wait(lambda: call.interim == ["100"])
    call.send(call.body, end=True)
    fake.serve(call)


def test_a_reset_ends_that_call_alone(gateway, h2, fake):
    leaver, stayer = h2.send(short("leaver")), h2.send(short("stayer"))
    request = fake.take(leaver)
    leaver.reset()
    request.wait_closed()
    assert gateway.journal.ending(leaver) == ("cancelled", "client_left")
    fake.serve(stayer)


def test_a_closed_connection_ends_all_its_calls(gateway, h2, fake):
    lead = h2.send(sharer("lead", stream=True))
    request = fake.take(lead)
    held, half_sent = h2.send(sharer("held")), h2.begin(short())
    gateway.wait_for_waiting("prefix_held", 1)
    h2.round_trip()
    h2.close()
    request.wait_closed()
    for call in (lead, held, half_sent):
        assert gateway.journal.ending(call) == ("cancelled", "client_left")


def test_a_stream_that_is_not_read_holds_back_only_its_own_endpoint(h2, fake):
    slow = h2.send(short("slow", stream=True))
    slow.opens_window = False
    request = fake.take(slow)
    request.stream()
    piece = wire.chunk(delta("x" * 60_000))
    sent = request.flood(piece, MORE_THAN_ANY_BUFFER, patience_s=0.5)
    assert sent < MORE_THAN_ANY_BUFFER
    fake.serve(h2.send(short("other")))

    slow.open_window()
    whole_events = sent // len(piece)
    h2.wait(lambda: len(slow.received) >= whole_events * len(delta("x" * 60_000)))
    assert slow.received.startswith(delta("x" * 60_000) * whole_events)


def test_a_body_that_is_cut_ends_in_a_reset(gateway, h2, fake):
    call = h2.send(short())
    request = fake.take(call)
    request.write(wire.head("HTTP/1.1 200 OK", {"Transfer-Encoding": "chunked"}) + wire.chunk(b"{"))
    h2.wait(lambda: call.received)
    request.close()
    assert call.wait_reset() == ErrorCodes.INTERNAL_ERROR
    assert not call.ended
    assert gateway.journal.ending(call) == ("failed", "upstream_truncated")


def test_a_body_shorter_than_its_declared_length_is_not_forwarded(gateway, h2, fake):
    call = h2.begin(short(), {"content-length": 10_000})
    call.send(call.body, end=True)
    assert call.wait_reset() == ErrorCodes.PROTOCOL_ERROR
    assert gateway.journal.ending(call) == ("refused", "invalid_request")
    fake.serve(h2.send(short()))


def test_a_bad_body_leaves_the_connection_usable(h2, fake):
    assert_error(h2.send(b"{").response(), 400, "invalid_request")
    fake.serve(h2.send(short()))


def test_a_drain_says_goaway_and_lets_streams_finish(gateway, h2, fake):
    call = h2.send(short(stream=True))
    request = fake.take(call)
    gateway.terminate()
    h2.wait(lambda: h2.goaway)
    assert (h2.goaway.error_code, h2.goaway.last_stream_id) == (ErrorCodes.NO_ERROR, 2**31 - 1)
    h2.wait(lambda: h2.goaway.last_stream_id == call.number)
    request.answer()
    assert call.read().endswith(DONE)
    assert gateway.stop() == 0


def test_a_drain_waits_until_the_client_has_the_last_bytes(gateway, h2, fake):
    h2.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    h2.h2.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 200_000})
    call = h2.send(short())
    request = fake.take(call)
    gateway.begin_drain()
    request.reply(200, completion(padding="x" * 150_000))
    assert gateway.journal.ending(call) == ("ok", None)
    assert not gateway.is_ready(), "it still answers, so it has not gone"
    assert call.json() == completion(padding="x" * 150_000)


def test_a_stream_that_outlasts_the_drain_is_told(start, fake):
    gateway = start(fake.url, drain="0s")
    h2 = gateway.connect_http2()
    call = h2.send(short(stream=True))
    fake.take(call).stream(delta())
    h2.wait(lambda: call.received)
    assert gateway.stop() == 0
    assert wire.event_data(call.read().removeprefix(delta()))["error"]["code"] == "shutdown"
    assert gateway.journal.ending(call) == ("aborted", "shutdown")
