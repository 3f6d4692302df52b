"""An endpoint that gives a scripted answer, in whichever API it is asked.

An answer is a list of blocks: ("text", TEXT), ("reasoning", TEXT, SEAL) or
("call", ID, NAME, ARGUMENTS).
"""

import itertools
import json

from harness.bodies import DONE
from harness.fake_endpoint import FakeEndpoint
from harness.provider_bodies import MESSAGE_STOP, typed_event
from harness.wire import event

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 900, 7


class Answerer(FakeEndpoint):
    """`events` and `reply`, if set, take the place of what `blocks` would give."""

    def __init__(self):
        self.asked = []
        self.blocks, self.stop = [("text", "Hello.")], "end"
        self.events = self.reply = None
        self.cut = lambda text: [text[:2], text[2:]]  # Into deltas.
        self.cut_bytes = lambda data: [data]
        super().__init__()

    def last(self):
        return self.asked[-1].json()

    def _dispatch(self, request):
        if request.method == "GET":
            super()._dispatch(request)
            return
        self.asked.append(request)
        write = {"completions": _chat, "messages": _message, "responses": _response}
        whole, events = write[request.path.rpartition("/")[2]](self.blocks, self.stop, self.cut)
        if self.reply:
            request.reply(*self.reply)
        elif request.json().get("stream"):
            request.end_stream(*filter(None, self.cut_bytes(b"".join(self.events or events))))
        else:
            request.reply(200, whole)


def chunk(finish_reason=None, **delta):
    return event({"model": "m", "choices": [{"delta": delta, "finish_reason": finish_reason}]})


def call_chunk(index, arguments, call_id=None, name=None):
    call = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}
    return chunk(tool_calls=[call])


def _chat(blocks, stop, cut):
    message, events = {"role": "assistant", "content": None}, [chunk(role="assistant", content="")]
    for kind, *block in blocks:
        if kind == "call":
            calls = message.setdefault("tool_calls", [])
            events.append(call_chunk(len(calls), "", *block[:2]))
            events += [call_chunk(len(calls), piece) for piece in cut(block[2])]
            calls.append({"id": block[0], "function": {"name": block[1], "arguments": block[2]}})
        else:
            key = "content" if kind == "text" else "reasoning_content"
            message[key] = (message.get(key) or "") + block[0]
            events += [chunk(**{key: piece}) for piece in cut(block[0])]
    # As many engines do, it says `stop` after a call.
    reason = {"end": "stop", "length": "length", "refusal": "content_filter"}[stop]
    usage = {
        "prompt_tokens": INPUT_TOKENS,
        "completion_tokens": OUTPUT_TOKENS,
        "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }
    whole = {"model": "m", "choices": [{"message": message, "finish_reason": reason}]}
    events += [chunk(reason), event({"choices": [], "usage": usage}), DONE]
    return whole | {"usage": usage}, events


def _message(blocks, stop, cut):
    usage = {
        "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
    }
    head = {"id": "msg_1", "type": "message", "model": "m", "content": [], "usage": usage}
    content, events = [], [typed_event("message_start", message=head), typed_event("ping")]
    for index, (kind, *block) in enumerate(blocks):
        if kind == "call":
            start = {"type": "tool_use", "id": block[0], "name": block[1], "input": {}}
            content.append(start | {"input": json.loads(block[2] or "{}")})
            deltas = [{"type": "input_json_delta", "partial_json": p} for p in cut(block[2])]
        elif kind == "reasoning" and not block[0]:
            start, deltas = {"type": "redacted_thinking", "data": block[1]}, []
            content.append(start)
        else:
            key = "text" if kind == "text" else "thinking"
            start, sealed = {"type": key, key: ""}, [{"signature": seal} for seal in block[1:]]
            content.append(start | {key: block[0]} | (sealed[0] if sealed else {}))
            deltas = [{"type": f"{key}_delta", key: piece} for piece in cut(block[0])]
            deltas += [{"type": "signature_delta", **seal} for seal in sealed]
        events.append(typed_event("content_block_start", index=index, content_block=start))
        events += [typed_event("content_block_delta", index=index, delta=each) for each in deltas]
        events.append(typed_event("content_block_stop", index=index))
    usual = "tool_use" if any(block[0] == "call" for block in blocks) else "end_turn"
    end = {"stop_reason": {"end": usual, "length": "max_tokens", "refusal": "refusal"}[stop]}
    events += [typed_event("message_delta", delta=end, usage=usage), MESSAGE_STOP]
    return head | end | {"content": content}, events


def _response(blocks, stop, cut):
    output, events = [], [typed_event("response.created", response={"id": "r", "model": "m"})]
    for index, (kind, *block) in enumerate(blocks):
        if kind == "call":
            start = {"type": "function_call", "call_id": block[0], "name": block[1]}
            done, name, text = {"arguments": block[2]}, "function_call_arguments", block[2]
        elif kind == "text":
            start, name, text = {"type": "message"}, "output_text", block[0]
            done = {"content": [{"type": "output_text", "text": text}]}
        else:
            start, name, text = {"type": "reasoning"}, "reasoning_summary_text", block[0]
            done = {"summary": [{"text": text}] if text else [], "encrypted_content": block[1]}
        output.append(start | done)
        steps = itertools.chain(
            [("output_item.added", {"item": start})],
            ((f"{name}.delta", {"delta": piece}) for piece in cut(text)),
            [("output_item.done", {"item": output[-1]})],
        )
        events += [typed_event(f"response.{step}", output_index=index, **of) for step, of in steps]
    usage = {
        "input_tokens": INPUT_TOKENS,
        "output_tokens": OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
    }
    status = "completed" if stop == "end" else "incomplete"
    reason = {"end": None, "length": "max_output_tokens", "refusal": "content_filter"}[stop]
    whole = {"id": "r", "model": "m", "status": status, "output": output, "usage": usage}
    whole["incomplete_details"] = reason and {"reason": reason}
    return whole, [*events, typed_event(f"response.{status}", response=whole)]
