"""Request and reply bodies in the OpenAI format."""

import random
import string

from harness.wire import event

CHAT = "/v1/chat/completions"
COMPLETIONS = "/v1/completions"
MODEL = "m"

# It stands in every prompt, output and endpoint's error, so that a leak of any is easy to find.
PRIVATE = "Zanzibar"


def document(name, size=6000):
    """`size` bytes that differ from every other name's from the start.

    The default size is well over the default `min_prefix_tokens`.
    """
    letters = random.Random(name).choices(string.ascii_lowercase + "    ", k=size)
    return f"{name} {PRIVATE} {''.join(letters)}"[: size - 1] + "."


DOCUMENT = document("shared")


def question(label):
    return f"{PRIVATE} question <{label}>"


def system(content):
    return {"role": "system", "content": content}


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def chat(*messages, **fields):
    return {"model": MODEL, "messages": list(messages), **fields}


def short(label="short", **fields):
    """A call that is too short for the gate."""
    return chat(user(question(label)), **fields)


def sharer(label, shared=DOCUMENT, **fields):
    """A call whose system text is `shared`, with a question of its own."""
    return chat(system(shared), user(question(label)), **fields)


def usage(prompt_tokens, cached_tokens=0, completion_tokens=1):
    return {
        "prompt_tokens": prompt_tokens,
        "completion_tokens": completion_tokens,
        "prompt_tokens_details": {"cached_tokens": cached_tokens},
    }


def completion(**fields):
    choice = {"index": 0, "message": assistant(PRIVATE), "finish_reason": "stop"}
    return {"object": "chat.completion", "choices": [choice], **fields}


def error(code="engine_fault"):
    return {"error": {"message": f"{PRIVATE} went wrong", "type": "server_error", "code": code}}


def delta(text=PRIVATE):
    return event({"choices": [{"index": 0, "delta": {"content": text}}]})


ROLE = event({"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]})
FINISH = event({"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
DONE = event(b"[DONE]")
ASKS_USAGE = b',"stream_options":{"include_usage":true}'
COMMENT = b": tick\n\n"
