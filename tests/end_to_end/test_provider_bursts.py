"""What bursts cost at the simulated providers, by their own counters."""

import asyncio
from collections import Counter

import openai
import pytest

from harness.bodies import CHAT, DOCUMENT, assistant, chat, document, question, sharer, system, user
from harness.client import url_of
from harness.provider_bodies import (
    BREAKPOINT,
    CACHED,
    CLAUDE,
    GPT_ANY_PREFIX,
    GPT_BREAKPOINTS,
    MESSAGES,
    RESPONSES,
    TOOL,
    VERSION,
    attribution,
    input_text,
    marked,
    messages,
    response,
    text,
)

BURST = 32
PREFIX_TOKENS = len(DOCUMENT) / 4
# The prefix takes a third of a second, so that a burst is whole before its first call answers.
SLOW = ["--prefill-rate", "5000"]
EXPLICIT = {"prompt_cache_options": {"mode": "explicit"}}


def marked_chat(label, **fields):
    turns = system([text(DOCUMENT, **BREAKPOINT)]), user(question(label))
    return chat(*turns, model=GPT_BREAKPOINTS, **EXPLICIT, **fields)


def marked_response(label, **fields):
    parts = [input_text(DOCUMENT, **BREAKPOINT), input_text(question(label))]
    return response(user(parts), model=GPT_BREAKPOINTS, **EXPLICIT, **fields)


def plain_response(label, **fields):
    # Such models cache in steps of 128 tokens, and each call pays for what is left over.
    return response(user(question(label)), instructions=document("steps", 12 * 512), **fields)


def in_one_string(label):
    return user(f"{DOCUMENT}\n\nWhat about {label}?")


APIS = {
    "messages": ("anthropic", MESSAGES, marked),
    "chat": ("openai", CHAT, marked_chat),
    "responses": ("openai", RESPONSES, marked_response),
    "responses, any prefix": ("openai", RESPONSES, plain_response),
}
UNMARKED = {
    "messages": ("anthropic", MESSAGES, lambda n: messages(in_one_string(n))),
    "system": ("anthropic", MESSAGES, lambda n: messages(user(question(n)), system=DOCUMENT)),
    "chat": ("openai", CHAT, lambda n: chat(in_one_string(n), model=GPT_BREAKPOINTS, **EXPLICIT)),
    "responses": (
        "openai",
        RESPONSES,
        lambda n: (
            response(model=GPT_BREAKPOINTS, **EXPLICIT) | {"input": in_one_string(n)["content"]}
        ),
    ),
}


def run(gateway, path, bodies, headers=None):
    calls = gateway.send_together(bodies, path, VERSION | (headers or {}))
    for call in calls:
        assert call.response().status == 200, call.response().read()
        call.response().read()
    return calls


def times_paid(sim):
    """For the prefix, whether it was written to the cache or not."""
    return round((sim.count("cache_write_tokens") + sim.count("uncached_tokens")) / PREFIX_TOKENS)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "unstreamed"])
@pytest.mark.parametrize("mode", ["auto", "always"])
@pytest.mark.parametrize("api", APIS)
def test_a_cold_burst_causes_one_cache_write(start_hosted, provider, api, mode, stream):
    name, path, body = APIS[api]
    sim = provider(name, *SLOW)
    gateway = start_hosted(sim, prewarm={"mode": mode})
    run(gateway, path, [body(number, stream=stream) for number in range(BURST)])
    assert (sim.count("cache_writes"), sim.count("refusals")) == (1, 0)
    assert times_paid(sim) == 1


def test_without_the_gate_each_call_of_the_burst_writes(start_hosted, provider):
    sim = provider("anthropic", "--prefill-rate", "20000", "--chunk-tokens", "100000")
    gateway = start_hosted(sim, prewarm={"mode": "off"})
    run(gateway, MESSAGES, [marked(number) for number in range(BURST)])
    assert sim.count("cache_writes") > 2


def test_sharers_of_a_long_unstreamed_answer_get_a_prewarm_that_only_reads(start_hosted, provider):
    sim = provider("anthropic")
    gateway = start_hosted(sim)
    first = gateway.send(marked("long", max_tokens=100_000), MESSAGES, VERSION)
    gateway.wait_for(lambda: sim.count("requests") == 1, "the first call")
    sharers = run(gateway, MESSAGES, [marked(number) for number in range(4)])
    first.leave()
    assert sim.count("cache_writes") == 1
    holds = [(hold["warmer"], hold["ended"]) for hold in gateway.journal.holds(sharers[0])]
    assert holds[-1] == ("prewarm", "answered")


@pytest.mark.parametrize("api", UNMARKED)
def test_a_burst_without_a_breakpoint_is_not_held(start_hosted, provider, api):
    name, path, body = UNMARKED[api]
    sim = provider(name, *SLOW)
    gateway = start_hosted(sim)
    calls = run(gateway, path, map(body, range(4)))
    assert Counter(gateway.journal.verdicts(*calls)) == {"lone": 1, "no_breakpoint": 3}
    assert sim.count("requests") == 4


@pytest.mark.parametrize("api", UNMARKED)
def test_mark_gives_a_burst_and_later_calls_a_breakpoint(start_hosted, provider, api):
    name, path, body = UNMARKED[api]
    sim = provider(name, *SLOW)
    gateway = start_hosted(sim, prewarm={"mark": True})
    run(gateway, path, map(body, range(BURST)))
    [later] = run(gateway, path, [body("something else")])
    assert gateway.journal.verdicts(later) == ["warm"]
    assert (sim.count("cache_writes"), sim.count("refusals")) == (1, 0)
    assert times_paid(sim) == 2, "the first call had left unmarked"


@pytest.mark.parametrize(("mode", "writes"), [("auto", 2), ("always", 1)])
def test_openais_implicit_mode_can_read_a_shared_system_message(
    start_hosted, provider, mode, writes
):
    sim = provider("openai", *SLOW)
    gateway = start_hosted(sim, prewarm={"mode": mode})
    run(gateway, CHAT, [sharer(number, model=GPT_BREAKPOINTS) for number in range(BURST)])
    assert times_paid(sim) == writes


def test_a_prefix_below_the_models_minimum_is_not_held(start_hosted, provider):
    sim = provider("anthropic", *SLOW)
    gateway = start_hosted(sim, prewarm={"mode": "always"})
    calls = run(gateway, MESSAGES, [marked(n, model="claude-haiku-4-5") for n in range(3)])
    assert set(gateway.journal.verdicts(*calls)) == {"too_short"}


def agent_turn(nonce, turns, instructions=DOCUMENT, **fields):
    """As a coding agent sends it: the marker in the conversation is always on its last block."""
    *earlier, last = turns
    last = {**last, "content": [text(last["content"], **CACHED)]}
    blocks = [attribution(nonce), text(instructions, **CACHED)]
    return messages(*earlier, last, system=blocks, tools=[TOOL], stream=True, **fields)


def test_an_agent_that_fans_out_writes_the_sub_agents_prefix_once(start_hosted, provider):
    sim = provider("anthropic", *SLOW)
    gateway = start_hosted(sim)
    path, beta = f"{MESSAGES}?beta=true", {"anthropic-beta": "claude-code-20250219"}
    run(gateway, path, [agent_turn("parent", [user("Plan it.")], document("parent"))], beta)
    written = sim.count("cache_write_tokens")
    calls = run(gateway, path, [agent_turn(n, [user(question(n))]) for n in range(8)], beta)
    assert round((sim.count("cache_write_tokens") - written) / PREFIX_TOKENS) == 1
    assert Counter(gateway.journal.verdicts(*calls)) == {"lead": 1, "held": 7}
    assert sim.count("requests") == 9


@pytest.mark.parametrize("prewarm", [{}, {"mark": True}])
def test_a_chat_whose_marker_moves_causes_no_extra_request(start_hosted, provider, prewarm):
    sim = provider("anthropic")
    gateway = start_hosted(sim, prewarm=prewarm)
    turns, calls = [], []
    for turn in range(5):
        turns.append(user(document(f"turn-{turn}")))
        calls += run(gateway, MESSAGES, [agent_turn(turn, turns)])
        turns.append(assistant("Noted."))
    assert gateway.journal.verdicts(*calls) == ["lone"] + ["warm"] * 4
    assert sim.count("requests") == 5
    assert times_paid(sim) == 6
    usage = gateway.journal.ended(calls[-1])["usage"]
    assert usage["input_tokens"] >= usage["cache_read_tokens"] + usage["cache_write_tokens"]
    assert usage["cache_write_tokens_by_ttl"] == {"5m": usage["cache_write_tokens"], "1h": 0}


@pytest.mark.parametrize("api", APIS)
def test_a_lone_call_causes_no_extra_request(start_hosted, provider, api):
    name, path, body = APIS[api]
    sim = provider(name)
    gateway = start_hosted(sim)
    calls = [run(gateway, path, [body(number)])[0] for number in range(2)]
    assert gateway.journal.verdicts(*calls) == ["lone", "warm"]
    assert sim.count("requests") == 2


def test_renew_refreshes_an_entry_by_reading_it(start, provider):
    sim = provider("anthropic")
    endpoint = {"engine": "anthropic", "cache": {"lifetime": "3s"}}
    gateway = start(sim.url, endpoint=endpoint, route={"model": CLAUDE, "prewarm": {"renew": True}})
    run(gateway, MESSAGES, [marked("a")], {"x-api-key": sim.key})
    assert gateway.journal.wait_for("prewarm_began")["cause"] == "renew"
    usage = gateway.journal.wait_for("prewarm_ended")["sent"]["usage"]
    assert (usage["cache_write_tokens"], usage["output_tokens"]) == (0, 0)
    assert usage["cache_read_tokens"] >= PREFIX_TOKENS


@pytest.mark.parametrize("order", ["by document", "by question"])
@pytest.mark.parametrize("model", [GPT_ANY_PREFIX, GPT_BREAKPOINTS])
@pytest.mark.parametrize(
    ("questions", "size"), [(50, 40_000), pytest.param(500, 400_000, marks=pytest.mark.long)]
)
def test_a_batch_pays_for_each_document_at_most_twice(
    start_hosted, provider, questions, size, model, order
):
    sim = provider("openai", "--prefill-rate", "200000", "--chunk-tokens", "1000000")
    gateway = start_hosted(sim, workers="auto", env={"SPDLOG_LEVEL": "info"})
    documents = [document(f"batch-{number}", size) for number in range(6)]
    work = [(shared, number) for shared in documents for number in range(questions)]
    if order == "by question":
        work.sort(key=lambda item: item[1])

    async def ask(sdk, in_flight, shared, number):
        async with in_flight:
            content = f"{shared}\n\nQuestion {number}?"
            if model == GPT_BREAKPOINTS:
                content = [text(shared, **BREAKPOINT), text(f"Question {number}?")]
            named = {"x-request-id": shared.split()[0]}
            asked = {"model": model, "messages": [user(content)], "extra_headers": named}
            return (await sdk.chat.completions.create(**asked)).usage

    async def ask_all():
        url, in_flight = f"{url_of(gateway.address)}/v1", asyncio.Semaphore(256)
        async with openai.AsyncOpenAI(base_url=url, api_key="unused", max_retries=0) as sdk:
            return await asyncio.gather(*(ask(sdk, in_flight, *item) for item in work))

    assert len(asyncio.run(ask_all())) == len(work)
    gateway.stop()
    costs = [
        (r["client_rid"], r["usage"]) for r in gateway.journal.records("call_ended", terminal="ok")
    ]
    assert len(costs) == len(work)
    records = gateway.journal.records()
    document_of = {r["warm_id"]: r["client_rid"] for r in records if r["kind"] == "prefix_held"}
    costs += [(document_of[r["warm_id"]], r["sent"]["usage"]) for r in records if "sent" in r]
    paid = Counter(name for name, u in costs if u["cache_read_tokens"] < u["input_tokens"] / 2)
    print(f"batch: {len(work)} calls, {len(costs) - len(work)} pre-warms; cold: {dict(paid)}")
    assert len(paid) == len(documents)
    assert max(paid.values()) <= 2
