"""Work that is done beside a worker, so that it holds up no stream."""

import gzip
import os

import pytest

from harness.bodies import (
    CHAT,
    MODEL,
    PRIVATE,
    chat,
    delta,
    document,
    error,
    sharer,
    short,
    system,
    user,
)
from harness.provider_bodies import MESSAGES, messages, text
from harness.translation.fixtures import SERVES_ONLY
from harness.wire import encode

pytestmark = pytest.mark.concurrency

LARGE = document("large") * 500  # 3 MB


def test_a_burst_of_large_bodies_is_held_behind_one_prewarm(always, fake):
    calls = always.send_together([sharer(number, LARGE) for number in range(3)])
    always.wait_for_waiting("prefix_held", 3)
    prewarm = fake.take_prewarm()
    assert prewarm.json()["messages"][0]["content"] == LARGE
    prewarm.answer()
    fake.serve(*calls)
    assert always.journal.verdicts(*calls) == ["held"] * 3


def test_a_large_body_is_translated(start, fake):
    gateway = start(fake.url, endpoint=SERVES_ONLY["chat"])
    call = gateway.send(messages(user(LARGE), model=MODEL), MESSAGES)
    request = fake.take()
    assert (request.path, request.json()["messages"]) == (CHAT, [user(LARGE)])
    request.answer()
    assert call.response().json()["content"] == [text(PRIVATE)]


def test_a_large_bodys_tokens_are_estimated(start, fake):
    gateway = start(fake.url, endpoint=SERVES_ONLY["chat"])
    call = gateway.send(messages(user(LARGE), model=MODEL), f"{MESSAGES}/count_tokens")
    assert call.response().json()["input_tokens"] == pytest.approx(len(LARGE) / 4, rel=0.01)


def test_a_large_body_is_edited_for_its_endpoint(start, fake):
    gateway = start(fake.url, endpoint={"fold_system_turns": True})
    call = gateway.send(chat(user(LARGE), system("Late.")))
    request = fake.take()
    assert request.json()["messages"] == [user(LARGE), user("Late.")]
    request.answer()
    assert call.response().status == 200


def test_a_large_call_that_no_fallback_can_take_gets_its_endpoints_error(start, fake, new_fake):
    fallback = [{"endpoint": "e1", "model": "other"}]
    gateway = start(
        fake.url,
        new_fake().url,
        each=[{}, SERVES_ONLY["messages"]],
        route={"endpoints": ["e0"], "fallback": fallback},
        env={"KEY": "secret"},
    )
    call = gateway.send(chat(user(LARGE), n=2))
    fake.take(call).reply(500, error())
    assert (call.response().status, call.response().json()) == (500, error())


def test_a_prompt_that_fits_no_context_is_not_searched_for_an_edit(gateway, fake):
    usage = {"prompt_tokens": 10**6, "prompt_tokens_details": {"cached_tokens": 0}}
    has_cause = []
    for copies in (2, 3):
        call = gateway.send(chat(user(LARGE * copies)))
        fake.take().answer(usage=usage)
        has_cause.append("miss" in gateway.journal.ended(call))
    assert has_cause == [True, False]


def test_a_large_body_that_is_broken_is_refused_with_its_cause(gateway):
    call = gateway.send(encode(sharer("broken", LARGE))[:-1])
    assert "does not end with '}'" in call.response().json()["error"]["message"]


def test_clients_may_leave_while_their_bodies_are_read(start, sim):
    gateway = start(sim.url, endpoint=SERVES_ONLY["chat"])
    body = encode(messages(user(LARGE), model=MODEL))
    calls = []
    for _ in range(4):
        for sent, headers in ((body, {}), (gzip.compress(body, 1), {"Content-Encoding": "gzip"})):
            calls.append(gateway.send(sent, MESSAGES, headers))
            calls[-1].leave()
    assert {gateway.journal.ended(call)["terminal"] for call in calls} <= {"cancelled", "failed"}
    gateway.wait_for(lambda: gateway.load()["buffered_bytes"] == 0, "the bodies to be freed")


def test_a_log_that_nobody_reads_holds_up_no_call(start, fake, tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    # Once it has passed on the ports, the reader waits until the pipe is written to.
    reader = f"sed -u '/admin on/q'; cat {pipe}; exec cat"
    launcher = ["bash", "-c", f'exec "$@" 2> >({reader})', "bash"]
    gateway = start(fake.url, launcher=launcher, journal={"sync": "interval"})
    stream = gateway.send(short(stream=True))
    upstream = fake.take(stream)
    while gateway.metrics()["log_lines_dropped_total"] == 0:
        for _ in range(200):
            gateway.control("e0", "resume")
    upstream.stream(delta())
    assert stream.response().next_event() == delta()
    fake.serve(gateway.send(short()))
    gateway.hang_up()
    assert gateway.stop() == 0
    pipe.write_text("")
