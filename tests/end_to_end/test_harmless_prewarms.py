"""A pre-warm changes nothing, is valid, asks for the least, and is worth its cost."""

import pytest

from harness.bodies import DOCUMENT, MODEL, assistant, document, sharer, system, user
from harness.provider_bodies import CACHED, MESSAGES, VERSION, marked, messages, text

ALWAYS = {"model": "*", "prewarm": {"mode": "always"}}
MCP = {
    "mcp_servers": [{"type": "url", "name": "s", "url": "https://mcp.example"}],
    "tool_choice": {"type": "any"},
}


@pytest.fixture
def anthropic(start, fake):
    return start(fake.url, endpoint={"engine": "anthropic"}, route=ALWAYS)


def test_a_call_that_continues_spends_or_runs_something_gets_none(anthropic, fake):
    for number, fields in enumerate(
        [
            {"thread": {"type": "continue", "previous_message_id": "msg_1"}},
            {"thread": {"type": "create"}},
            {"fallback_credit_token": "once"},
            {"resumption": {"id": "r"}},
            {"compaction": {"type": "summarize"}},
            {"session_params": {"id": "s"}},
            MCP,
            {"next_years_feature": True},
        ]
    ):
        call = anthropic.send(marked("a", document(number), **fields), MESSAGES, VERSION)
        request = fake.take()
        assert not request.warm_id, fields
        request.answer()
        assert anthropic.journal.holds(call) == []


def test_it_asks_no_other_model(anthropic, fake):
    anthropic.send(marked("a", fallbacks=[{"model": "big"}]), MESSAGES, VERSION)
    assert "fallbacks" not in fake.take_prewarm().json()


def test_no_user_turn_follows_a_closing_system_turn(anthropic, fake):
    turns = user("Hello"), assistant("Yes"), user("Go on"), system([text(DOCUMENT, **CACHED)])
    anthropic.send(messages(*turns), MESSAGES, VERSION | {"x-warmgate-prefix": "4"})
    roles = [turn["role"] for turn in fake.take_prewarm().json()["messages"]]
    assert roles == ["user", "assistant", "user", "system"]


def test_it_asks_for_one_token_by_both_names_and_for_nothing_about_it(always, fake):
    always.send(sharer("a", max_completion_tokens=900, logprobs=True, logprob_token_ids=[1]))
    asked = fake.take_prewarm().json()
    del asked["messages"]
    assert asked == {"model": MODEL, "max_tokens": 1, "max_completion_tokens": 1}


def test_none_is_sent_that_could_cost_more_than_it_saves(start, start_target):
    def cost(mode):
        target = start_target("anthropic", "--prefill-rate", "2000")
        gateway = start(target.server.url, **target.settings(prewarm={"mode": mode}))
        thinks = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
        bodies = [target.body(label, DOCUMENT, 1100, **thinks) for label in "ab"]
        for call in gateway.send_together(bodies, MESSAGES, VERSION):
            assert call.response().status == 200, call.response().read()
        return target.work().usd_micros

    assert cost("auto") <= cost("off")
