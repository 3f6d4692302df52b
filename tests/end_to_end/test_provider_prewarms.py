"""The bodies that Warmgate makes for the providers: their SDKs' types and simulations take them."""

import contextlib

import pytest
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming

from harness import client
from harness.bodies import CHAT, DOCUMENT, assistant, chat, system, user
from harness.provider_bodies import (
    BREAKPOINT,
    CACHED,
    GPT_ANY_PREFIX,
    GPT_BREAKPOINTS,
    MESSAGES,
    RESPONSES,
    SCHEMA,
    TOOL,
    VERSION,
    attribution,
    input_text,
    marked,
    messages,
    response,
    text,
)
from harness.sdk_types import conforms

TYPES = {
    MESSAGES: MessageCreateParamsNonStreaming,
    CHAT: CompletionCreateParamsNonStreaming,
    RESPONSES: ResponseCreateParamsNonStreaming,
}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
THINKING = {"type": "enabled", "budget_tokens": 1024}
FORMAT = {"format": {"type": "json_schema", "schema": SCHEMA}}
CHAT_CALL = {"id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}


def use(name, **fields):
    return {"type": "tool_use", "id": name, "name": "look", "input": {}, **fields}


def result(name, content="found", **fields):
    return {"type": "tool_result", "tool_use_id": name, "content": content, **fields}


def with_tools(*turns):
    return messages(user(DOCUMENT), *turns, tools=[TOOL])


# Each is a path, a body, its x-warmgate-prefix, and what its pre-warm must say.
CASES = {
    "system": (MESSAGES, marked("a", stream=True), None, {"max_tokens": 0}),
    "attribution": (
        MESSAGES,
        messages(user("a"), system=[attribution(1), text(DOCUMENT, **CACHED)]),
        None,
        {"system": [attribution(1), text(DOCUMENT, **CACHED)]},
    ),
    "thinking": (
        MESSAGES,
        marked("a", 4 * DOCUMENT, thinking=THINKING, max_tokens=2000),  # Long enough to pay.
        None,
        {"thinking": THINKING, "max_tokens": 1025},
    ),
    "forced tool": (
        MESSAGES,
        marked("a", tools=[TOOL], tool_choice={"type": "any"}),
        None,
        {"tools": [TOOL], "tool_choice": {"type": "any"}, "max_tokens": 1},
    ),
    "format": (MESSAGES, marked("a", output_config=FORMAT), None, {"max_tokens": 1}),
    "automatic marker": (MESSAGES, messages(user(DOCUMENT), **CACHED), "1", CACHED),
    "explicit before automatic": (MESSAGES, marked("a", **CACHED), None, {"cache_control": None}),
    "open tool call": (
        MESSAGES,
        with_tools(assistant([use("t1", **CACHED)]), user([result("t1")])),
        "2",
        {},
    ),
    "some tool results": (
        MESSAGES,
        with_tools(assistant([use("t1"), use("t2")]), user([result("t1", **CACHED), result("t2")])),
        "3",
        {},
    ),
    "marker inside a result": (
        MESSAGES,
        with_tools(assistant([use("t1")]), user([result("t1", [text("x", **CACHED)]), text("b")])),
        "3",
        {},
    ),
    "added before an hour's": (
        MESSAGES,
        messages(user([text("a", **HOUR)]), system=DOCUMENT),
        None,
        {},
    ),
    "added to tools": (
        MESSAGES,
        messages(user("a"), tools=[{**TOOL, "description": DOCUMENT}]),
        None,
        {"tools": [{**TOOL, "description": DOCUMENT, **CACHED}]},
    ),
    "split block": (
        MESSAGES,
        messages(user([text(DOCUMENT + " and more", **CACHED)])),
        f"0+{len(DOCUMENT)}",
        {},
    ),
    "stored chat": (
        CHAT,
        chat(system(DOCUMENT), user("a"), model=GPT_ANY_PREFIX, store=True, metadata={"a": "b"}),
        None,
        {"max_completion_tokens": 1, "store": None, "metadata": None},
    ),
    "reasoning": (
        CHAT,
        chat(system(DOCUMENT), user("a"), model="o3", reasoning_effort="low"),
        None,
        {"max_completion_tokens": 16, "reasoning_effort": "low"},
    ),
    "json object": (
        CHAT,
        chat(
            system(DOCUMENT),
            user("In JSON."),
            model=GPT_ANY_PREFIX,
            response_format={"type": "json_object"},
        ),
        None,
        {"messages": [system(DOCUMENT), user("json")]},
    ),
    "open custom call": (
        RESPONSES,
        response(
            user(DOCUMENT),
            {"type": "custom_tool_call", "call_id": "c1", "name": "look", "input": ""},
            {"type": "custom_tool_call_output", "call_id": "c1", "output": "found"},
        ),
        "2",
        {},
    ),
    "open chat call": (
        CHAT,
        chat(
            user(DOCUMENT),
            {"role": "assistant", "tool_calls": [CHAT_CALL]},
            {"role": "tool", "tool_call_id": "c1", "content": "found"},
            model=GPT_ANY_PREFIX,
        ),
        "2",
        {},
    ),
    "chat breakpoint": (
        CHAT,
        chat(system([text(DOCUMENT, **BREAKPOINT)]), user("a"), model=GPT_BREAKPOINTS),
        None,
        {"prompt_cache_options": {"mode": "explicit"}},
    ),
    "instructions": (
        RESPONSES,
        response(instructions=DOCUMENT, stream=True) | {"input": "a"},
        None,
        {"max_output_tokens": 16, "store": False, "instructions": DOCUMENT},
    ),
    "open function call": (
        RESPONSES,
        response(
            user(DOCUMENT),
            {"type": "function_call", "call_id": "c1", "name": "look", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": "found"},
        ),
        "2",
        {},
    ),
    "half a day": (
        RESPONSES,
        response(
            user([input_text(DOCUMENT, **BREAKPOINT), input_text("a")]),
            model=GPT_BREAKPOINTS,
            prompt_cache_options={"ttl": "12h"},
        ),
        f"0+{len(DOCUMENT)}",
        {"prompt_cache_options": {"mode": "explicit", "ttl": "12h", "prewarm": True}},
    ),
    "implicit": (
        RESPONSES,
        response(user(DOCUMENT), model=GPT_BREAKPOINTS),
        "1",
        {"prompt_cache_options": {"mode": "implicit", "prewarm": True}},
    ),
    "split string": (
        RESPONSES,
        response(model=GPT_BREAKPOINTS) | {"input": DOCUMENT + " and more"},
        f"0+{len(DOCUMENT)}",
        {"input": [user([input_text(DOCUMENT, **BREAKPOINT)])]},
    ),
}


def pass_on(request, sim):
    """Has the simulated provider answer a request that the fake got."""
    with contextlib.closing(client.Connection(sim.address)) as connection:
        headers = {**VERSION, "Authorization": f"Bearer {sim.key}"}
        answer = connection.send(request.body, request.path, headers).response()
        assert answer.status == 200, answer.read()
        request.reply(200, answer.read(), {"Content-Type": answer.headers["content-type"]})


@pytest.mark.parametrize("case", CASES)
def test_a_prewarm_is_valid_and_its_call_reads_what_it_wrote(start, fake, provider, case):
    path, body, prefix, expected = CASES[case]
    sim = provider("anthropic" if path == MESSAGES else "openai")
    route = {"model": "*", "prewarm": {"mode": "always", "mark": True}}
    gateway = start(fake.url, endpoint={"engine": sim.name}, route=route)
    call = gateway.send(body, path, {**VERSION, "x-warmgate-prefix": prefix})

    prewarm = fake.take_prewarm()
    assert conforms(prewarm.json(), TYPES[path]), prewarm.json()
    assert {key: prewarm.json().get(key) for key in expected} == expected
    pass_on(prewarm, sim)
    request = fake.take()
    assert conforms(request.json() | {"stream": False}, TYPES[path])
    pass_on(request, sim)
    assert gateway.journal.ended(call)["usage"]["cache_read_tokens"] > 0.9 * len(DOCUMENT) / 4


@pytest.mark.parametrize(
    "spoiled", [{"unknown": 1}, {"max_tokens": "0"}, {"system": [text("a", cache_control={})]}]
)
def test_the_type_check_can_fail(spoiled):
    assert conforms(marked("a"), TYPES[MESSAGES])
    assert not conforms(marked("a") | spoiled, TYPES[MESSAGES])
