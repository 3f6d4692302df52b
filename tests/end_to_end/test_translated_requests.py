"""Requests in each direction, as the endpoint gets them."""

import json
import random
import re

from anthropic.types.message_create_params import MessageCreateParamsStreaming
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from harness.bodies import DONE, PRIVATE
from harness.provider_bodies import CACHED, SCHEMA, attribution
from harness.sdk_types import conforms
from harness.translation.answers import chunk
from harness.translation.clients import IMAGE_URL
from harness.translation.fixtures import directions
from harness.translation.prompts import markers_in, prompt_of, tools_of

TYPES = {
    "chat": CompletionCreateParamsStreaming,
    "messages": MessageCreateParamsStreaming,
    "responses": ResponseCreateParamsStreaming,
}
CALL = ("call_a", "look", '{"text": "a"}')
PLAIN_NAME = r"[\w-]{1,64}"


def sent(pair):
    return prompt_of(pair.endpoint.last())


@directions()
def test_a_conversation_keeps_its_parts_and_fits_the_apis_types(pair):
    client = pair.client
    turns = client.turn("user", [client.text("What is this?"), client.image()])
    turns += client.calls(CALL) + client.results(("call_a", "A cat."))
    turns += client.turn("assistant", "A cat.") + client.turn("user", "Thanks.")
    assert pair.send(turns, system="Be brief.", tools=["look"], stream=True, top_p=0.5).read()
    assert sent(pair) == [
        ("system", "Be brief."),
        ("user", "What is this?"),
        ("image", IMAGE_URL),
        ("call", "call_a", "look", {"text": "a"}),
        ("result", "call_a", "A cat."),
        ("assistant", "A cat."),
        ("user", "Thanks."),
    ]
    body = pair.endpoint.last()
    assert body.pop("top_p") == 0.5
    assert conforms(body, TYPES[pair.target])


@directions()
def test_reasoning_returns_on_a_tool_turn_with_its_seals_and_in_order(pair):
    thoughts = [("reasoning", "First.", "seal 1"), ("reasoning", "", "seal 2")]
    thoughts += [("reasoning", "Then.", "seal 3")]
    pair.endpoint.blocks = [*thoughts, ("text", "Looking."), ("call", *CALL)]
    returned = [("reasoning", "First.Then.", None)] if pair.target == "chat" else thoughts
    for stream in (True, False):
        turns = pair.client.turn("user", "Look.")
        turns += pair.ask(turns, stream, tools=["look"]).turns
        pair.ask(turns + pair.client.results(("call_a", "Found.")), tools=["look"])
        assert sent(pair)[1:] == [
            *returned,
            ("assistant", "Looking."),
            ("call", "call_a", "look", {"text": "a"}),
            ("result", "call_a", "Found."),
        ]


@directions(targets=["chat"])
def test_reasoning_returns_under_the_name_that_the_engine_gave_it(pair):
    pair.endpoint.events = [chunk(reasoning="Hm."), chunk("stop", content="So."), DONE]
    turns = pair.client.turn("user", "Well?")
    pair.ask(turns + pair.ask(turns).turns + turns)
    turn = {"role": "assistant", "content": "So.", "reasoning": "Hm."}
    assert pair.endpoint.last()["messages"][1] == turn


@directions()
def test_a_late_system_turn_stays_where_it_is(pair):
    turn = pair.client.turn
    turns = turn("user", "One.") + turn("assistant", "Two.") + turn("system", "Late.")
    pair.ask(turns + turn("user", "Three."), system="Early.")
    # Only OpenAI is known to take one in its place.
    role = "system" if pair.target == "responses" else "user"
    early = [("system", "Early."), ("user", "One."), ("assistant", "Two.")]
    late = (
        [("user", "Late.\n\nThree.")]
        if pair.target == "chat"
        else [(role, "Late."), ("user", "Three.")]
    )
    assert sent(pair) == early + late


@directions(sources=["responses"])
def test_custom_and_namespaced_tools_go_there_and_back(pair):
    grammar = {"type": "grammar", "syntax": "lark", "definition": 'start: "patch"'}
    inner = {"type": "function", "name": "spawn", "parameters": SCHEMA}
    tools = [
        {"type": "custom", "name": "apply_patch", "format": grammar},
        {"type": "namespace", "name": "agents", "description": "Sub-agents.", "tools": [inner]},
    ]
    calls = [
        ("call", "a", "apply_patch", {"input": '*** "patch"\n'}),
        ("call", "b", "agents__spawn", {"text": "x"}),
    ]
    pair.endpoint.blocks = [(*call[:3], json.dumps(call[3])) for call in calls]
    body = pair.client.body(pair.client.turn("user", "Go.")) | {"tools": tools}
    for stream in (True, False):
        patch, spawn = pair.client.ask(body, stream).turns
        assert (patch["type"], patch["input"]) == ("custom_tool_call", '*** "patch"\n')
        assert (spawn["namespace"], spawn["name"]) == ("agents", "spawn")
    offered = tools_of(pair.endpoint.last())
    assert [tool["name"] for tool in offered] == ["apply_patch", "agents__spawn"]
    assert 'start: "patch"' in offered[0]["description"]
    assert "Sub-agents." in offered[1]["description"]

    body["input"] += [
        patch,
        spawn,
        {"type": "custom_tool_call_output", "call_id": "a", "output": "1"},
    ]
    body["input"] += pair.client.results(("b", "2"))
    pair.client.ask(body, stream=True)
    assert sent(pair)[1:] == [*calls, ("result", "a", "1"), ("result", "b", "2")]


@directions(sources=["chat"])
def test_a_chat_clients_custom_tool_goes_there_and_back(pair):
    pair.endpoint.blocks = [("call", "a", "sql", '{"input": "SELECT 1"}')]
    body = pair.client.body(pair.client.turn("user", "Go."))
    body["tools"] = [{"type": "custom", "custom": {"name": "sql"}}]
    [call] = pair.client.sdk.chat.completions.create(**body).choices[0].message.tool_calls
    assert (call.custom.name, call.custom.input) == ("sql", "SELECT 1")


@directions(sources=["responses"], targets=["chat"])
def test_tools_that_the_client_finds_by_a_search_are_offered(pair):
    pair.endpoint.blocks = [("call", "a", "tool_search", '{"text": "mail"}')]
    body = pair.client.body(pair.client.turn("user", "Go."))
    body["tools"] = [{"type": "tool_search", "execution": "client", "parameters": SCHEMA}]
    [search] = pair.client.ask(body, stream=True).turns
    assert (search["type"], search["arguments"]) == ("tool_search_call", {"text": "mail"})
    found = [{"type": "function", "name": "send", "parameters": SCHEMA}]
    body["input"] += [search, {"type": "tool_search_output", "call_id": "a", "tools": found}]
    pair.client.ask(body, stream=True)
    assert [tool["name"] for tool in tools_of(pair.endpoint.last())] == ["tool_search", "send"]


@directions()
def test_names_and_ids_follow_the_rules_of_the_api_that_gets_them(pair):
    names = ["files.read", "files read", "x" * 100 + "a", "x" * 100 + "b"]
    pair.ask(tools=names)
    offered = [tool["name"] for tool in tools_of(pair.endpoint.last())]
    assert len(set(offered)) == len(names)
    assert all(re.fullmatch(PLAIN_NAME, name) for name in offered)

    odd_id = "functions.read:0" if pair.target == "chat" else "call_0"
    pair.endpoint.blocks = [("call", odd_id, offered[0], "{}")]
    turns = pair.client.turn("user", "Go.")
    for _ in range(2):
        reply = pair.ask(turns, tools=names)
        [(_, call_id, name, _)] = reply.blocks
        assert name == names[0]
        assert pair.source != "messages" or re.fullmatch(PLAIN_NAME, call_id)
        turns += reply.turns + pair.client.results((call_id, "Done."))
    turns += pair.client.calls(("a|b" * 40, names[0], "{}")) + pair.client.results(("a|b" * 40, ""))
    pair.ask(turns, tools=names)
    ids = [part[1] for part in sent(pair) if part[0] == "call"]
    assert [part[1] for part in sent(pair) if part[0] == "result"] == ids
    assert {part[2] for part in sent(pair) if part[0] == "call"} == {offered[0]}
    if pair.target == "chat":
        assert ids[:2] == [odd_id] * 2, "an engine gets its own ids back"
    else:
        assert len({each for each in ids if re.fullmatch(PLAIN_NAME, each)}) == 3


@directions()
def test_each_call_is_followed_by_its_result_and_images_are_kept(pair):
    client = pair.client
    turns = client.turn("user", "Go.") + client.calls(*[(i, "look", "{}") for i in "abc"])
    turns += client.results(("c", [client.text("Seen."), client.image()]))
    turns += client.turn("user", "Hurry.") + client.results(("a", "First."), ("z", "Stray."))
    pair.ask(turns)
    assert (
        sent(pair)[4:9]
        == [
            ("result", "a", "First."),
            ("result", "b", "The tool gave no result."),
            ("result", "c", "Seen."),
            *([("user", "Attached to the result of c:")] if pair.target == "chat" else []),
            ("image", IMAGE_URL),
            ("user", "Hurry."),
        ][:5]
    )
    assert sent(pair)[-1][0] == "user"
    assert sent(pair)[-1][1].endswith("Stray.")


@directions(targets=["messages"])
def test_markers_are_placed_for_a_client_that_has_none(pair):
    turn = pair.client.turn
    turns = [t for n in "123" for t in turn("user", f"Q{n}") + turn("assistant", f"A{n}")]
    pair.ask(turns[:-1], system="Rules.", tools=["look"])
    assert [each["text"] for each in markers_in(pair.endpoint.last())] == ["Rules.", "Q2", "Q3"]


@directions(targets=["messages"])
def test_a_clients_own_markers_stay_and_no_more_than_four(pair):
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    parts = [pair.client.text(str(n)) | (CACHED if n else hour) for n in range(6)]
    assert pair.send(pair.client.turn("user", [*parts, pair.client.text("6")])).read()
    marked = markers_in(pair.endpoint.last())
    assert [each["text"] for each in marked] == ["0", "3", "4", "5"]
    assert marked[0]["cache_control"] == hour["cache_control"]


@directions(sources=["messages"])
def test_what_changes_with_each_turn_stays_out_of_the_prompt(pair):
    client = pair.client
    pair.ask(client.turn("user", "Go."), system=[attribution(1), client.text("Rules.")])
    plain = pair.endpoint.asked[-1].body
    marked = [client.text("Go.") | CACHED]
    pair.ask(client.turn("user", marked), system=[attribution(2), client.text("Rules.") | CACHED])
    assert pair.endpoint.asked[-1].body == plain
    assert b"billing" not in plain
    ended = client.text(attribution(3)["text"] + "\n")
    pair.ask(client.turn("user", "Go."), system=[ended, client.text("Rules.")])
    assert pair.endpoint.asked[-1].body == plain


SETTINGS = {
    "chat": {
        "tool_choice": {"type": "function", "function": {"name": "look"}},
        "parallel_tool_calls": False,
        "max_tokens": 64,
    },
    "responses": {
        "tool_choice": {"type": "function", "name": "look"},
        "parallel_tool_calls": False,
        "max_output_tokens": 64,
    },
    "messages": {
        "tool_choice": {"type": "tool", "name": "look", "disable_parallel_tool_use": True},
        "max_tokens": 64,
    },
}
NAMED = {"name": "output", "schema": SCHEMA}
FORMATS = {
    "chat": {"response_format": {"type": "json_schema", "json_schema": NAMED}},
    "responses": {"text": {"format": {"type": "json_schema", **NAMED}}},
    "messages": {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
}


@directions()
def test_a_forced_tool_a_limit_and_a_schema_are_kept(pair):
    assert pair.send(tools=["look"], **SETTINGS[pair.source], **FORMATS[pair.source]).read()
    given = pair.endpoint.asked[-1].body
    assert (b'"additionalProperties":false' in given) == (pair.target == "messages")
    body = json.loads(re.sub(rb',"(strict|additionalProperties)":\w+', b"", given))
    wanted = SETTINGS[pair.target] | FORMATS[pair.target]
    assert {key: body.get(key) for key in wanted} == wanted


@directions()
def test_half_a_surrogate_pair_does_not_end_a_conversation(pair):
    assert pair.send(pair.client.turn("user", "a\ud83d \ude00 😀 \\ud83d")).status == 200
    assert sent(pair) == [("user", "a\ufffd \ufffd 😀 \\ud83d")]


@directions(targets=["messages"])
def test_anthropic_is_sent_nothing_that_it_would_refuse(pair):
    assert pair.send(temperature=0.7, top_p=1, cache_control={"ttl": "1h"}).read()
    body = pair.endpoint.last()
    assert (body["temperature"], "top_p" in body) == (0.7, False)
    assert [each["cache_control"]["ttl"] for each in markers_in(body)] == ["1h"]
    turn = pair.client.turn
    for refused in [
        pair.send(temperature=0.7, top_p=0.9),
        pair.send(turn("user", "Hi.") + turn("assistant", "Hello.") + turn("user", " ")),
        pair.send(turn("system", "Rules.")),
    ]:
        assert refused.headers["x-warmgate-untranslatable"] in ("top_p", pair.client.prompt_key)


@directions(sources=["chat"], targets=["responses"])
def test_openai_gets_its_least_limit_and_a_files_data(pair):
    file = {"type": "file", "file": {"file_data": "JVBERi0x"}}
    pair.ask(pair.client.turn("user", [file]), max_tokens=1)
    body = pair.endpoint.last()
    assert body["max_output_tokens"] == 16
    assert body["input"][0]["content"][0]["file_data"] == "data:application/pdf;base64,JVBERi0x"


@directions(sources=["messages"], targets=["chat"])
def test_a_body_of_countless_values_is_refused(pair):
    response = pair.send(metadata={"x": [0] * 300_000})
    assert "250000 values" in response.json()["error"]["message"]


PREFILL = [{"role": "user", "content": "Say"}, {"role": "assistant", "content": "{"}]
STORED_IMAGE = {"type": "image", "source": {"type": "file", "file_id": "f"}}
INEXPRESSIBLE = {
    "chat": [("n", {"n": 2}), ("logprobs", {"logprobs": True}), ("min_p", {"min_p": 0.1})],
    "responses": [
        ("previous_response_id", {"previous_response_id": "resp_1"}),
        ("tools[0]", {"tools": [{"type": "web_search"}]}),
        ("input[0]", {"input": [{"type": "compaction", "encrypted_content": "x"}]}),
        ("background", {"background": True}),
    ],
    "messages": [
        ("tools[0]", {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}),
        ("messages", {"messages": PREFILL}),
        ("messages[0].content[0]", {"messages": [{"role": "user", "content": [STORED_IMAGE]}]}),
        ("context_management", {"context_management": {"edits": [{"type": "compact_20260112"}]}}),
    ],
}


@directions()
def test_what_the_other_api_cannot_express_is_refused_by_name(pair):
    for field, members in INEXPRESSIBLE[pair.source]:
        body = pair.client.body(pair.client.turn("user", PRIVATE)) | members
        response = pair.gateway.send(body, pair.client.path).response()
        assert (response.status, response.headers["x-warmgate-untranslatable"]) == (400, field)
        assert response.json()["error"]["message"].startswith(f"`{field}`")
    assert not pair.endpoint.asked


def further_turns(client, draw, number):
    """What an agent adds between two calls."""

    def words():
        return "w" + "".join(draw.choices('ab é😀\n"\\', k=draw.randrange(9)))

    def content():
        return draw.choice([words(), [client.text(words()), client.image()]])

    ids = [draw.choice([f"c{number}-{n}", f"odd.{n}"]) for n in range(draw.randrange(4))]
    turns = client.turn("assistant", words()) if not ids or draw.random() < 0.5 else []
    if ids:
        turns += client.calls(*[(i, "look", json.dumps({"text": words()})) for i in ids])
        turns += client.results(*[(i, content()) for i in draw.sample(ids, len(ids))])
    for role in draw.sample(["user", "system"], draw.randrange(0 if ids else 1, 3)):
        turns += client.turn(role, content() if role == "user" else words())
    return turns


@directions()
def test_a_turn_that_extends_the_last_is_translated_into_one_that_does(pair):
    key = "input" if pair.target == "responses" else "messages"
    for seed in range(8):
        draw, turns, earlier = random.Random(seed), pair.client.turn("user", "Go."), b""
        for number in range(6):
            assert pair.send(turns, system="Rules.", tools=["look"]).read()
            # A marker moves with each turn, and is no part of the prompt.
            body = re.sub(rb',"cache_control":{[^}]*}', b"", pair.endpoint.asked[-1].body)
            assert body.startswith(earlier), f"seed {seed}, turn {number}"
            last = json.dumps(json.loads(body)[key][-1], ensure_ascii=False, separators=(",", ":"))
            earlier = body[: body.rindex(last.encode())] + last.encode()
            turns += further_turns(pair.client, draw, number)
