"""The official SDKs, with strict checks of their types, behind one interface."""

import json
from dataclasses import dataclass

import anthropic
import openai
from openai.lib.streaming.chat import ChatCompletionStreamState

from harness.bodies import MODEL
from harness.client import url_of
from harness.provider_bodies import SCHEMA
from harness.waiting import DEADLINE_S

PNG = "iVBORw0KGgo="
IMAGE_URL = f"data:image/png;base64,{PNG}"


@dataclass
class Reply:
    blocks: list  # As an `Answerer`'s, without seals, and with arguments parsed.
    stop: str
    tokens: tuple  # All of the input, its cached part, and the output.
    turns: list  # What the client adds to its history.


def _plain(model):
    return model.model_dump(mode="json", exclude_none=True, warnings=False)


class Client:
    def __init__(self, sdk, kind, url):
        self.sdk = kind(
            base_url=url,
            api_key="unused",
            max_retries=0,
            timeout=DEADLINE_S,
            http_client=sdk.DefaultHttpxClient(trust_env=False),
            _strict_response_validation=True,
        )

    def turn(self, role, text):
        return [{"role": role, "content": text}]


class ChatClient(Client):
    path, prompt_key = "/v1/chat/completions", "messages"

    def __init__(self, address):
        super().__init__(openai, openai.OpenAI, url_of(address) + "/v1")

    def body(self, turns, system=None, tools=(), **fields):
        offered = [
            {"type": "function", "function": {"name": n, "parameters": SCHEMA}} for n in tools
        ]
        turns = [*(self.turn("system", system) if system else []), *turns]
        return {
            "model": MODEL,
            "messages": turns,
            **({"tools": offered} if tools else {}),
            **fields,
        }

    def image(self):
        return {"type": "image_url", "image_url": {"url": IMAGE_URL}}

    def text(self, text):
        return {"type": "text", "text": text}

    def calls(self, *calls):
        made = [
            {"id": i, "type": "function", "function": {"name": name, "arguments": arguments}}
            for i, name, arguments in calls
        ]
        return [{"role": "assistant", "content": None, "tool_calls": made}]

    def results(self, *results):
        return [{"role": "tool", "tool_call_id": i, "content": content} for i, content in results]

    def ask(self, body, stream):
        if stream:
            state = ChatCompletionStreamState()
            options = {"stream": True, "stream_options": {"include_usage": True}}
            for chunk in self.sdk.chat.completions.create(**body, **options):
                state.handle_chunk(chunk)
            whole = _plain(state.current_completion_snapshot)
        else:
            whole = _plain(self.sdk.chat.completions.create(**body))
        [choice], usage = whole["choices"], whole["usage"]
        message = choice["message"]
        details = message.get("reasoning_details", [])
        assert message.get("reasoning_content", "") == "".join(each["text"] for each in details)
        blocks = [("reasoning", each["text"]) for each in details]
        blocks += [("text", message["content"])] if message.get("content") else []
        for call in message.get("tool_calls", []):
            function = call["function"]
            blocks.append(("call", call["id"], function["name"], json.loads(function["arguments"])))
        stops = {"stop": "end", "tool_calls": "tools", "content_filter": "refusal"}
        cached = usage["prompt_tokens_details"].get("cached_tokens")
        return Reply(
            blocks,
            stops.get(choice["finish_reason"], choice["finish_reason"]),
            (usage["prompt_tokens"], cached, usage["completion_tokens"]),
            [message],
        )


class MessagesClient(Client):
    path, prompt_key = "/v1/messages", "messages"

    def __init__(self, address):
        super().__init__(anthropic, anthropic.Anthropic, url_of(address))

    def body(self, turns, system=None, tools=(), **fields):
        fields |= {"system": system} if system else {}
        fields |= {"tools": [{"name": n, "input_schema": SCHEMA} for n in tools]} if tools else {}
        return {"model": MODEL, "max_tokens": 64, "messages": turns, **fields}

    def image(self):
        source = {"type": "base64", "media_type": "image/png", "data": PNG}
        return {"type": "image", "source": source}

    def text(self, text):
        return {"type": "text", "text": text}

    def calls(self, *calls):
        made = [
            {"type": "tool_use", "id": i, "name": name, "input": json.loads(arguments)}
            for i, name, arguments in calls
        ]
        return self.turn("assistant", made)

    def results(self, *results):
        made = [{"type": "tool_result", "tool_use_id": i, "content": c} for i, c in results]
        return self.turn("user", made)

    def ask(self, body, stream):
        if stream:
            with self.sdk.messages.stream(**body) as events:
                whole = _plain(events.get_final_message())
        else:
            whole = _plain(self.sdk.messages.create(**body))
        blocks = [
            ("call", block["id"], block["name"], block["input"])
            if block["type"] == "tool_use"
            else ({"thinking": "reasoning", "text": "text"}[block["type"]], block[block["type"]])
            for block in whole["content"]
        ]
        usage, stops = whole["usage"], {"end_turn": "end", "tool_use": "tools"}
        total = sum(count for key, count in usage.items() if key.endswith("input_tokens"))
        return Reply(
            blocks,
            (stops | {"max_tokens": "length"}).get(whole["stop_reason"], whole["stop_reason"]),
            (total, usage.get("cache_read_input_tokens"), usage["output_tokens"]),
            self.turn("assistant", whole["content"]),
        )


class ResponsesClient(Client):
    path, prompt_key = "/v1/responses", "input"

    def __init__(self, address):
        super().__init__(openai, openai.OpenAI, url_of(address) + "/v1")

    def body(self, turns, system=None, tools=(), **fields):
        offered = [{"type": "function", "name": name, "parameters": SCHEMA} for name in tools]
        fields |= {"instructions": system} if system else {}
        return {"model": MODEL, "input": turns, **({"tools": offered} if tools else {}), **fields}

    def image(self):
        return {"type": "input_image", "image_url": IMAGE_URL}

    def text(self, text):
        return {"type": "input_text", "text": text}

    def calls(self, *calls):
        return [
            {"type": "function_call", "call_id": i, "name": name, "arguments": arguments}
            for i, name, arguments in calls
        ]

    def results(self, *results):
        return [{"type": "function_call_output", "call_id": i, "output": c} for i, c in results]

    def ask(self, body, stream):
        whole = self._streamed(body) if stream else _plain(self.sdk.responses.create(**body))
        blocks = list(map(_block_of, whole["output"]))
        stop = "tools" if any(block[0] == "call" for block in blocks) else "end"
        stops = {"max_output_tokens": "length", "content_filter": "refusal", None: stop}
        usage = whole["usage"]
        cached = usage["input_tokens_details"]["cached_tokens"]
        return Reply(
            blocks,
            stops[whole.get("incomplete_details", {}).get("reason")],
            (usage["input_tokens"], cached, usage["output_tokens"]),
            whole["output"],
        )

    def _streamed(self, body):
        """The last event repeats the answer, so the deltas are checked against it."""
        with self.sdk.responses.stream(**body) as stream:
            events = list(stream)
        whole = _plain(events[-1].response)
        for index, item in enumerate(whole["output"]):
            deltas = (
                e.delta for e in events if e.type.endswith("delta") and e.output_index == index
            )
            assert "".join(deltas) == _text_of(item)
        return whole


def _text_of(item):
    parts = item.get("content") or item.get("summary") or []
    if item["type"] in ("function_call", "custom_tool_call"):
        return item.get("arguments") or item["input"]
    return "".join(part["text"] for part in parts)


def _block_of(item):
    if item["type"] == "function_call":
        return ("call", item["call_id"], item["name"], json.loads(item["arguments"]))
    return ({"message": "text"}.get(item["type"], item["type"]), _text_of(item))


CLIENTS = {"chat": ChatClient, "messages": MessagesClient, "responses": ResponsesClient}
