"""The chat bodies that agents send, and an engine's answer to them."""

import itertools
import json
from collections.abc import Iterator
from random import Random

from lib import prose

MODEL = "bench"
# calls.lua replaces this with as many digits, which differ on each call.
SERIAL = "@" * 16
TOOLS = ("read_file", "write_file", "search", "run_tests", "list_folder", "apply_patch")
BYTES_PER_TOOL = 4000
# calls.lua adds from one to eight turns.
MOST_TURNS = 8
MEAN_TURNS = (1 + MOST_TURNS) / 2

Json = dict[str, object]


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()


def _tool(rng: Random, name: str, opening: str) -> Json:
    path = {"type": "string", "description": prose.sentence(rng)}
    parameters = {"type": "object", "properties": {"path": path}, "required": ["path"]}
    description = opening + prose.text(rng, 200)
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def _talk(rng: Random, longest: int) -> list[Json]:
    return [
        {"role": role, "content": prose.text(rng, rng.randint(longest // 4, longest), prose.remark)}
        for role in ("user", "assistant")
    ]


def _tool_use(rng: Random) -> list[Json]:
    call_id = f"call_{rng.getrandbits(64):016x}"
    arguments = json.dumps({"path": f"src/{rng.choice(prose.NOUNS)}.py"})
    function = {"name": rng.choice(TOOLS), "arguments": arguments}
    call = {"id": call_id, "type": "function", "function": function}
    result = prose.text(rng, rng.randint(200, 4000), prose.code)
    return [
        {"role": "assistant", "content": prose.remark(rng), "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": result},
    ]


def _body(size: int, number: int, opening: str) -> bytes:
    """Exactly `size` bytes. Bodies of one size share their tools and system text."""
    shared, rng = Random(size), Random(f"{size} {number}")
    tools = [_tool(shared, name, opening) for name in TOOLS[: size // BYTES_PER_TOOL]]
    system = opening + prose.text(shared, min(size // 5, 8000), prose.remark)
    messages: list[Json] = [{"role": "system", "content": system}]
    last: Json = {"role": "user", "content": "Go on. "}
    body: Json = {"model": MODEL, "messages": messages, "max_tokens": 1024, "temperature": 0.2}
    if tools:
        body["tools"] = tools

    room = size - len(_encode(body)) - len(_encode([last]))
    step = _talk(rng, min(size // 8, 600))
    while (cost := len(_encode(step)) - 1) <= room:
        messages += step
        room -= cost
        step = _tool_use(rng) if tools and rng.random() < 0.75 else _talk(rng, min(size // 8, 600))
    messages.append(last)
    last["content"] = f"{last['content']}{prose.text(rng, size - len(_encode(body)))}"
    return _encode(body)


def conversation(size: int, number: int) -> bytes:
    return _body(size, number, "")


def never_seen(size: int, number: int) -> bytes:
    """Its system text and each tool open with the serial number, so no call shares a prefix."""
    return _body(size, number, f"{SERIAL} ")


def growing(size: int, number: int) -> bytes:
    """The three lines that calls.lua makes a conversation of, whose bodies average `size` bytes."""
    rng = Random(f"turn {size} {number}")
    answer = prose.text(rng, size // 256, prose.remark)
    question = f"{SERIAL} {prose.text(rng, size // 128, prose.code)}"
    messages = [{"role": "assistant", "content": answer}, {"role": "user", "content": question}]
    turn = b"," + _encode(messages)[1:-1]
    start, between, end = conversation(size - round(MEAN_TURNS * len(turn)), number).rpartition(
        b'],"max_tokens"'
    )
    return b"\n".join([start, turn, between + end])


def numbered(template: bytes, serial: int) -> bytes:
    return template.replace(SERIAL.encode(), b"%016d" % serial)


def turns(size: int, number: int, escaped: bool = False) -> Iterator[bytes]:
    """What calls.lua makes of `growing`. With `escaped`, it is as `json.dumps` writes it."""
    start, turn, end = growing(size, number).split(b"\n")
    if escaped:
        whole = json.dumps(json.loads(start + end)).encode()
        start, between, end = whole.rpartition(b'], "max_tokens"')
        end = between + end
        turn = b", " + json.dumps(json.loads(b"[%s]" % turn[1:])).encode()[1:-1]
    added = b""
    for serial in itertools.count():
        added = (added if serial % MOST_TURNS else b"") + numbered(turn, serial)
        yield start + added + end


def new_prompts(size: int, number: int, known_opening: bool = False) -> Iterator[bytes]:
    """With `known_opening`, they share their system text, and differ from the first question on."""
    question = b'"role":"user","content":"'
    template = (
        conversation(size, number).replace(question, question + SERIAL.encode(), 1)
        if known_opening
        else never_seen(size, number)
    )
    return (numbered(template, serial) for serial in itertools.count(number * 10**8))


def streamed(body: bytes) -> bytes:
    return body[:-1] + b',"stream":true,"stream_options":{"include_usage":true}}'


def event(number: int, output_tokens: int | None = None) -> bytes:
    """A server-sent event as vLLM writes it: a token, or with `output_tokens`, the usage."""
    delta = {"content": f" {prose.NOUNS[number % len(prose.NOUNS)]}"}
    choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": None}
    chunk: Json = {
        "id": "chatcmpl-8f3a1c0d5e7b4a29b6d2c4e1f0a97d53",
        "object": "chat.completion.chunk",
        "created": 1700000000,
        "model": MODEL,
        "choices": [choice],
    }
    if output_tokens is not None:
        chunk.update(choices=[], usage={"prompt_tokens": 8000, "completion_tokens": output_tokens})
    return b"data: " + _encode(chunk) + b"\n\n"


def completion(size: int) -> Json:
    """The answer of an engine that had cached all but the end of a body of this size."""
    prompt, output = size // 4, 60
    message = {"role": "assistant", "content": prose.text(Random(0), 4 * output)}
    return {
        "id": "chatcmpl-8f3a1c0d5e7b4a29b6d2",
        "object": "chat.completion",
        "created": 1700000000,
        "model": MODEL,
        "choices": [{"index": 0, "message": message, "logprobs": None, "finish_reason": "stop"}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": output,
            "total_tokens": prompt + output,
            "prompt_tokens_details": {"cached_tokens": prompt - 32},
        },
    }
