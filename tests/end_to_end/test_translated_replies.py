"""Replies in each direction, as the official SDKs read them."""

import json
import random

import anthropic
import openai
import pytest

from harness.bodies import DONE, PRIVATE
from harness.provider_bodies import typed_event
from harness.translation.answers import (
    CACHED_TOKENS,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    call_chunk,
    chunk,
)
from harness.translation.fixtures import directions
from harness.wire import event, event_data

MIXED = [
    ("reasoning", "Let me look.", "seal"),
    ("text", "Looking."),
    ("call", "call_a", "look", '{"text": "a } \\" b"}'),
    ("call", "call_b", "look", ""),
]
READ = [
    ("reasoning", "Let me look."),
    ("text", "Looking."),
    ("call", "call_a", "look", {"text": 'a } " b'}),
    ("call", "call_b", "look", {}),
]
from_chat = directions(targets=["chat"])


@directions()
def test_each_block_arrives_whole_and_as_its_own_kind(pair):
    """No first delta is lost, no reasoning becomes text, and no call is lost or merged."""
    pair.endpoint.blocks = MIXED
    for stream in (True, False):
        assert pair.ask(stream=stream, tools=["look"]).blocks == READ


@directions()
def test_cached_tokens_are_counted_once(pair):
    for stream in (True, False):
        assert pair.ask(stream=stream).tokens == (INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS)
    pair.gateway.settle()
    for ended in pair.gateway.journal.records("call_ended"):
        assert (ended["api"], ended["upstream_api"]) == (pair.source, pair.target)
        assert ended["usage"]["input_tokens"] == INPUT_TOKENS


@directions()
def test_the_stop_reason_follows_from_the_answer(pair):
    for blocks, stop, told in [
        (MIXED, "end", "tools"),
        (MIXED[:2], "end", "end"),
        (MIXED, "length", "length"),
        (MIXED[:2], "refusal", "refusal"),
    ]:
        pair.endpoint.blocks, pair.endpoint.stop = blocks, stop
        assert [pair.ask(stream=stream).stop for stream in (True, False)] == [told] * 2


@directions(sources=["messages"], targets=["chat"])
def test_a_stop_sequence_is_named_where_the_engine_names_it(pair):
    choice = {"delta": {"content": "a"}, "finish_reason": "stop", "stop_reason": "END"}
    pair.endpoint.events = [event({"choices": [choice]}), DONE]
    assert pair.ask(stop_sequences=["END"]).stop == "stop_sequence"
    assert pair.endpoint.last()["stop"] == ["END"]


@directions(sources=["messages", "responses"])
def test_events_come_only_for_the_one_open_block(pair):
    pair.endpoint.blocks = MIXED
    events = list(map(event_data, pair.send(stream=True).events()))
    opened, closed = [], []
    for each in events:
        index = each.get("index", each.get("output_index"))
        if each["type"] in ("content_block_start", "response.output_item.added"):
            assert opened == closed
            opened.append(index)
        elif index is not None:
            assert [*closed, index] == opened
            closed += [index] * (
                each["type"] in ("content_block_stop", "response.output_item.done")
            )
    assert closed == [0, 1, 2, 3]
    if pair.source == "responses":
        assert [each["sequence_number"] for each in events] == list(range(len(events)))


@directions(sources=["chat"])
def test_a_call_is_named_before_its_arguments_come(pair):
    pair.endpoint.blocks = MIXED
    deltas = [
        event_data(each)["choices"][0]["delta"] for each in pair.send(stream=True).events()[:-1]
    ]
    named = []
    for call in (call for delta in deltas for call in delta.get("tool_calls", [])):
        named += [call["index"]] * ("id" in call)
        assert call["index"] == named[-1]
    assert named == [0, 1]


@from_chat
def test_one_chunk_may_end_a_block_and_begin_the_next(pair):
    call = {"index": 0, "id": "c", "function": {"name": "look", "arguments": "{}"}}
    pair.endpoint.events = [
        chunk(reasoning="Hm"),
        chunk(reasoning=".", content="So"),
        chunk("tool_calls", content=":", tool_calls=[call]),
        DONE,
    ]
    assert pair.ask().blocks == [("reasoning", "Hm."), ("text", "So:"), ("call", "c", "look", {})]


@from_chat
def test_parallel_calls_survive_the_ways_that_engines_stream_them(pair):
    first, second = call_chunk(0, '{"text":', "a", "look"), call_chunk(1, '{"text"', "b", "look")
    ends = call_chunk(0, '"1"}'), call_chunk(1, ':"2"}')
    for events in [
        [first, second, ends[1], ends[0]],
        [first, chunk(content="\n"), ends[0], chunk(content="\n"), second, ends[1]],
        [first, ends[0], call_chunk(0, '{"text":"2"}', "b", "look")],
        [first, call_chunk(0, '"1"}', "a", "look"), second, call_chunk(1, ':"2"}', "", "")],
    ]:
        pair.endpoint.events = [*events, chunk("stop"), DONE]
        assert pair.ask().blocks == [
            ("call", "a", "look", {"text": "1"}),
            ("call", "b", "look", {"text": "2"}),
        ]


@from_chat
def test_calls_without_ids_get_ids_of_their_own(pair):
    pair.endpoint.events = [*[call_chunk(0, "{}", None, "look")] * 2, chunk("stop"), DONE]
    assert len({block[1] for _ in range(2) for block in pair.ask().blocks}) == 4


@directions()
def test_empty_deltas_open_nothing(pair):
    pair.endpoint.cut = lambda text: ["", text, ""]
    if pair.target == "chat":
        empty = [chunk(role="assistant"), chunk(tool_calls=[], content=None, reasoning_content="")]
        empty += [event({"choices": []}), call_chunk(0, ""), b": tick\n\n"]
        pair.endpoint.events = [*empty, chunk(content="Hel"), *empty, chunk("stop", content="lo.")]
    reply = pair.ask()
    assert (reply.blocks, reply.stop) == ([("text", "Hello.")], "end")


@directions(sources=["messages"], targets=["chat"])
def test_arguments_that_are_no_json_object_reach_the_client_as_one(pair):
    for given, read in [("not json", {"invalid_json": "not json"}), ('{"a":"1\n"}', {"a": "1\n"})]:
        pair.endpoint.blocks = [("call", "c", "look", given)]
        for stream in (True, False):
            assert pair.ask(stream=stream).blocks == [("call", "c", "look", read)]


@directions(sources=["responses"], targets=["chat"])
def test_a_call_that_was_cut_off_is_not_passed_on_as_complete(pair):
    tools = [{"type": "custom", "name": "patch"}, {"type": "function", "name": "look"}]
    pair.endpoint.stop = "length"
    for name, statuses in [("patch", []), ("look", ["incomplete"])]:
        pair.endpoint.blocks = [("call", "c", name, '{"input": "half')]
        body = {"model": "m", "input": "Go.", "tools": tools, "stream": True}
        events = map(event_data, pair.gateway.send(body, pair.client.path).response().events())
        done = [each for each in events if each["type"] == "response.output_item.done"]
        assert [each["item"]["status"] for each in done] == statuses


def random_answer(draw):
    def words():
        return "w" + "".join(draw.choices('ab é😀\n"\\{}', k=draw.randrange(12)))

    blocks = [("reasoning", words(), "seal")][: draw.randrange(2)]
    blocks += [("text", words())][: draw.randrange(2)]
    for number in range(draw.randrange(0 if blocks else 1, 4)):
        arguments = json.dumps({"text": words()}, ensure_ascii=draw.random() < 0.5)
        blocks.append(("call", f"call_{number}", "look", arguments))
    return blocks


@directions()
def test_a_stream_gives_the_unstreamed_message_however_it_is_cut(pair):
    for seed in range(20):
        draw = random.Random(seed)

        def cut(data, draw=draw):
            ends = sorted(draw.choices(range(len(data) + 1), k=min(len(data), 200) // 3))
            return [data[a:b] for a, b in zip([0, *ends], [*ends, len(data)], strict=True)]

        pair.endpoint.blocks = blocks = random_answer(draw)
        pair.endpoint.cut = pair.endpoint.cut_bytes = cut
        streamed, whole = (pair.ask(stream=stream, tools=["look"]) for stream in (True, False))
        given = [(*b[:3], json.loads(b[3])) if b[0] == "call" else b[:2] for b in blocks]
        assert streamed.blocks == whole.blocks == given, f"seed {seed}"
        assert (streamed.stop, streamed.tokens) == (whole.stop, whole.tokens), f"seed {seed}"


@directions()
def test_an_error_keeps_its_status_and_takes_the_clients_shape(pair):
    pair.endpoint.reply = (400, {"error": {"message": "The maximum context length is 9 tokens."}})
    for stream in (True, False):
        with pytest.raises((openai.BadRequestError, anthropic.BadRequestError)) as raised:
            pair.ask(stream=stream)
        if pair.source == "messages":
            assert raised.value.body["error"]["message"].startswith("prompt is too long")
        else:
            assert raised.value.code == "context_length_exceeded"
    pair.endpoint.reply = (429, b"<html>", {"Retry-After": "7"})
    response = pair.send()
    assert (response.status, response.headers["retry-after"]) == (429, "7")
    assert response.json()["error"]["type"] == "rate_limit_error"


@directions()
def test_a_stream_that_fails_or_is_cut_off_raises(pair):
    first = {
        "chat": chunk(content="So"),
        "messages": typed_event("content_block_delta", index=0, delta={"text": "So"}),
        "responses": typed_event("response.output_text.delta", output_index=0, delta="So"),
    }[pair.target]
    error = typed_event("error", error={"message": f"{PRIVATE} broke"})
    for rest, words in [([error], "broke"), ([], "ended before"), ([event(b"{oops"), error], ".")]:
        pair.endpoint.events = [first, *rest]
        with pytest.raises((openai.APIError, anthropic.APIError), match=words):
            pair.ask()
    pair.gateway.settle()
    assert {each["terminal"] for each in pair.gateway.journal.records("call_ended")} == {"failed"}


@from_chat
def test_a_reply_that_cannot_be_read_is_an_error(pair):
    for body in [b"<html>", {"id": "x"}, {"error": {"message": "no"}}]:
        pair.endpoint.reply = (200, body)
        response = pair.send()
        assert (response.status, response.json()["error"]["code"]) == (502, "upstream_error")
    pair.gateway.settle()
    assert {each["status"] for each in pair.gateway.journal.records("call_ended")} == {502}


@directions(sources=["messages"], targets=["chat"])
def test_an_endless_answer_is_cut_off(pair):
    pair.endpoint.events = [*[chunk(content="a" * 2**20)] * 17, chunk("stop"), DONE]
    assert b"too long to translate" in pair.send(stream=True).events()[-1]


@from_chat
def test_an_endpoint_that_does_not_stream_still_serves_a_stream(pair):
    pair.endpoint.reply = (200, {"choices": [{"message": {"content": "Hi"}}]})
    reply = pair.ask()
    assert reply.blocks == [("text", "Hi")]
    assert reply.tokens[0] > 0, "agents compact by the usage, so there is an estimate"
