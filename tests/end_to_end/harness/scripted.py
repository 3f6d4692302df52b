"""A vLLM whose model has a tool called twice, and then repeats what that last printed."""

import itertools
import json
import re

from harness.bodies import CHAT, DONE
from harness.fake_endpoint import FakePagedEngine
from harness.provider_bodies import MESSAGE_STOP, typed_event
from harness.translation.answers import call_chunk, chunk
from harness.wire import event

TOOL_CALLS = 2
OUTPUT_TOKENS = 7
THOUGHT = "The shell will know."
_numbers = itertools.count()


class ScriptedEngine(FakePagedEngine):
    def __init__(self):
        self.served = []  # The requests that it answered.
        self.overflows_at = None  # After so many tool calls, once.
        self.too_long = ""
        self.serves_only_chat = False
        super().__init__()

    def prompt_tokens_served(self):
        return sum(map(tokens_of, self.served))

    def _dispatch(self, request):
        if request.method == "GET":
            super()._dispatch(request)
            return
        if self.serves_only_chat and request.path != CHAT:
            request.reply(404, {"detail": "Not Found"})
            return
        if "count_tokens" in request.path:
            request.reply(200, {"input_tokens": tokens_of(request)})
            return
        printed = re.findall(rb"printed-(\d+)", request.body)
        done = max(map(int, printed), default=0)
        if done == self.overflows_at:
            self.overflows_at = None
            request.reply(400, {"error": {"message": self.too_long, "code": 400}})
            return
        self.served.append(request)
        # The shell works the number out, so only the tool's result has it.
        command = f"echo printed-$(({done} + 1))"
        calls_tool = done < TOOL_CALLS and request.json().get("tools") and not is_summary(request)
        write = _message if "messages" in request.path else _response
        write = self._completion if request.path == CHAT else write
        write(request, command if calls_tool else None, f"It said printed-{done}.")

    def _completion(self, request, command, text):
        """It reasons first, and has cached the prompts that it has served."""
        prompt, *earlier = map(_rendered, reversed(self.served))
        cached = max((len(each) for each in earlier if prompt.startswith(each)), default=0)
        usage = {
            "prompt_tokens": len(prompt) // 4,
            "completion_tokens": OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": cached // 4},
        }
        said = chunk(content=text)
        if command:
            name, key = ("Bash", "command") if '"Bash"' in prompt else ("exec_command", "cmd")
            said = call_chunk(0, json.dumps({key: command}), f"call_{next(_numbers)}", name)
        last = event({"choices": [], "usage": usage})
        request.end_stream(chunk(reasoning=THOUGHT), said, chunk("stop"), last, DONE)


def _rendered(request):
    body = request.json()
    return "".join(map(json.dumps, [body.get("tools"), *body["messages"]]))


def tokens_of(request):
    return len(request.body) // 4


def is_summary(request):
    body = request.json()
    return "summary" in json.dumps((body.get("messages") or body["input"])[-1]).lower()[-6000:]


def _message(request, command, text):
    if command:
        block = {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": "Bash", "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps({"command": command})}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
    start = {
        "id": f"msg_{next(_numbers)}",
        "type": "message",
        "role": "assistant",
        "model": "m",
        "content": [],
        "usage": {"input_tokens": tokens_of(request), "output_tokens": 0},
    }
    request.end_stream(
        typed_event("message_start", message=start),
        typed_event("content_block_start", index=0, content_block=block),
        typed_event("content_block_delta", index=0, delta=delta),
        typed_event("content_block_stop", index=0),
        typed_event(
            "message_delta",
            delta={"stop_reason": "tool_use" if command else "end_turn"},
            usage={"output_tokens": OUTPUT_TOKENS},
        ),
        MESSAGE_STOP,
    )


def _response(request, command, text):
    number = next(_numbers)
    if command:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": command})
    else:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        item = {"type": "message", "role": "assistant", "content": content}
    item |= {"id": f"item_{number}", "status": "completed"}
    usage = {
        "input_tokens": tokens_of(request),
        "output_tokens": OUTPUT_TOKENS,
        "total_tokens": tokens_of(request) + OUTPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    whole = {"id": f"resp_{number}", "object": "response", "output": [item], "usage": usage}
    if not request.json().get("stream"):
        request.reply(200, whole)
        return
    request.end_stream(
        typed_event("response.created", response={"id": whole["id"]}),
        typed_event("response.output_item.done", output_index=0, item=item),
        typed_event("response.completed", response=whole),
    )
