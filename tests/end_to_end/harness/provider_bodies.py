"""Bodies for Anthropic's Messages API and OpenAI's Responses API."""

from harness.bodies import DOCUMENT, PRIVATE, question, user
from harness.wire import event

MESSAGES = "/v1/messages"
RESPONSES = "/v1/responses"
VERSION = {"anthropic-version": "2023-06-01"}
CLAUDE = "claude-sonnet-4-6"
GPT_ANY_PREFIX = "gpt-4.1"
GPT_BREAKPOINTS = "gpt-5.6-sol"

CACHED = {"cache_control": {"type": "ephemeral"}}
BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
TOOL = {"name": "look", "description": "Looks something up.", "input_schema": SCHEMA}


def text(content, **fields):
    return {"type": "text", "text": content, **fields}


def input_text(content, **fields):
    return {"type": "input_text", "text": content, **fields}


def attribution(nonce):
    return text(f"x-anthropic-billing-header: cc_version=2.1; cch={nonce};")


def messages(*turns, **fields):
    return {"model": CLAUDE, "max_tokens": 4, "messages": list(turns), **fields}


def marked(label, shared=DOCUMENT, **fields):
    """A Messages call whose system text is `shared` and carries a marker."""
    return messages(user(question(label)), system=[text(shared, **CACHED)], **fields)


def response(*items, model=GPT_ANY_PREFIX, **fields):
    return {"model": model, "max_output_tokens": 16, "input": list(items), **fields}


def typed_event(kind, **fields):
    return f"event: {kind}\n".encode() + event({"type": kind, **fields})


def message_start(**usage):
    return typed_event("message_start", message={"id": "msg_1", "usage": usage})


TEXT_DELTA = typed_event("content_block_delta", delta={"type": "text_delta", "text": PRIVATE})
MESSAGE_STOP = typed_event("message_stop")
