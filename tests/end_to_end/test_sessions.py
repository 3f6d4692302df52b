"""Sessions: how they are named and summed up, and when they are paused."""

import json

import pytest
from playwright.sync_api import expect

from harness.bodies import COMPLETIONS, MODEL, assistant, chat, document, short, system, usage, user
from harness.client import get
from harness.fake_endpoint import FakePagedEngine
from harness.gateway import as_key, keyed
from harness.sessions import SMALL_CACHE, crowd_out, turn


def session_of(gateway, fake, body, **how):
    call = gateway.send(body, **how)
    fake.serve(call)
    began = gateway.journal.wait_for("call_began", client_rid=call.id)
    assert began["session"] == gateway.journal.ended(call)["session"]
    return began["session"]


@pytest.mark.parametrize("header", ["x-claude-code-session-id", "session-id", "X-Session-Id"])
def test_a_clients_own_id_is_journaled(gateway, fake, header):
    assert session_of(gateway, fake, short(), headers={header: 'mine "é"'}) == 'mine "é"'


def test_an_id_that_is_too_long_costs_no_call(gateway, fake):
    assert len(session_of(gateway, fake, short(), headers={"session-id": "x" * 513})) == 15


def test_the_turns_of_a_chat_share_an_id_and_other_chats_do_not(gateway, fake):
    opening = [system(document("tools")), user("Context."), user("Fix it.")]
    first = session_of(gateway, fake, chat(*opening))
    assert session_of(gateway, fake, chat(*opening, assistant("Done."), user("More."))) == first
    assert session_of(gateway, fake, chat(*opening[:2], user("Test it."))) != first


def test_a_growing_text_is_one_session(gateway, fake):
    def session(text):
        return session_of(gateway, fake, {"model": MODEL, "prompt": text}, path=COMPLETIONS)

    text = document("text", 9000)
    assert len({session(text[:length]) for length in (3000, 3100, 5000, 9000)}) == 1
    assert session(text[:2000] + document("other")) != session(text)


def test_equal_chats_of_two_keys_are_two_sessions(start, fake):
    gateway = start(fake.url, route={"prewarm": {"share": "route"}}, **keyed(a={}, b={}))
    assert len({session_of(gateway, fake, short(), headers=as_key(key)) for key in "ab"}) == 2


def test_show_and_the_console_sum_a_session_up(gateway, fake, open_console):
    for counts in (usage(1000, 0, 7), usage(1200, 992, 5), None):
        call = gateway.send(short(), headers={"x-session-id": "job-7"})
        fake.take(call).answer(**({"usage": counts} if counts else {}))
        gateway.journal.ended(call)
    words = "2200 input tokens (992 from cache) and 12 output tokens; 1 had no usage"
    assert words in " ".join(gateway.journal.command("show", "job-7").split())
    found = json.loads(gateway.journal.command("show", "job-7", "--json"))
    assert (len(found["calls"]), found["session"]["calls"]) == (3, 3)
    page = open_console(gateway.admin)
    page.get_by_role("searchbox").fill("job-7")
    page.keyboard.press("Enter")
    expect(page.locator("#found")).to_contain_text(words)


def test_only_the_turn_that_has_lost_its_prompt_is_paused(start, fake):
    gateway = start(fake.url, endpoint=SMALL_CACHE, route={"queue": {"max_wait": "1ms"}})
    running = crowd_out(gateway, fake)
    named = {"x-session-id": "s"}
    paused = gateway.send_waiting("session_paused", turn("evicted", 2), headers=named)
    fake.serve(gateway.send(short()), gateway.send(turn("one-off")))
    [found] = get(gateway.admin, f"/v1/calls?id={paused.id}").json()["calls"]
    assert "session_paused" in found["standing"]
    for request in running:
        request.answer()
    fake.serve(paused)
    assert gateway.journal.ending(paused) == ("ok", None)
    assert "It was paused 1 time" in " ".join(gateway.journal.command("show", "s").split())


def test_with_admission_off_nothing_is_paused(start, fake):
    gateway = start(fake.url, endpoint=SMALL_CACHE, route={"sessions": {"admission": "off"}})
    crowd_out(gateway, fake)
    call = gateway.send(turn("evicted", 2))
    fake.serve(call)
    assert gateway.journal.ended(call)["waits_us"] == {}


@pytest.mark.parametrize(
    "settings",
    [{"route": {"sessions": {"max_pause": "50ms"}}}, {"keepalive": "100ms"}],
    ids=["max_pause", "half of keepalive if unstreamed"],
)
def test_a_pause_ends_at_its_limit(start, fake, settings):
    gateway = start(fake.url, endpoint=SMALL_CACHE, **settings)
    crowd_out(gateway, fake)
    call = gateway.send(turn("evicted", 2))
    fake.serve(call)
    assert gateway.journal.ended(call)["waits_us"] == {"session_paused": 50_000}


def test_a_paused_client_can_leave(start, fake):
    gateway = start(fake.url, endpoint=SMALL_CACHE)
    crowd_out(gateway, fake)
    call = gateway.send_waiting("session_paused", turn("evicted", 2))
    call.leave()
    assert gateway.journal.ending(call) == ("cancelled", "client_left")
    assert gateway.load()["waiting"] == 0


class FakeDynamo(FakePagedEngine):
    def _metrics(self):
        return (
            'dynamo_frontend_model_kv_cache_block_size{model="m"} 64\n'
            'dynamo_frontend_model_total_kv_blocks{model="m"} 1024\n'
        )


def test_dynamo_tells_the_size_of_its_cache(start, watch):
    endpoint = start(watch(FakeDynamo("nvidia")).url).endpoints()["e0"]
    assert (endpoint["engine"], endpoint["cache_tokens"]) == ("generic", 65_536)
    assert endpoint.get("kv_usage") is None
