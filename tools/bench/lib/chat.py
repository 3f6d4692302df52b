"""One streamed chat call, timed as its client sees it."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException, HTTPResponse
from threading import Barrier
from typing import Any

from lib.command import BenchError
from lib.servers import HOST

MODEL = "bench"
ANSWER_TOKENS = 16
PATIENCE_S = 900

Message = dict[str, str]


@dataclass(frozen=True)
class Call:
    ttft_s: float
    prompt_tokens: int
    gate: str | None


def _body(messages: Sequence[Message]) -> bytes:
    request = {
        "model": MODEL,
        "messages": messages,
        "max_tokens": ANSWER_TOKENS,
        "ignore_eos": True,
        "temperature": 0,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    return json.dumps(request).encode()


def _events(response: HTTPResponse) -> Iterator[dict[str, Any]]:
    for line in response:
        if line.startswith(b"data: {"):
            event = json.loads(line.removeprefix(b"data: "))
            if "error" in event:
                raise BenchError(f"a stream ended in an error: {event}")
            yield event


def _has_output(event: dict[str, Any]) -> bool:
    deltas = (choice["delta"] for choice in event["choices"])
    return any(delta.get("content") or delta.get("reasoning_content") for delta in deltas)


def _read(response: HTTPResponse, sent_at: float) -> Call:
    if response.status != 200:
        raise BenchError(f"a call got {response.status}: {response.read().decode()}")
    ttft_s = None
    usage: dict[str, int] = {}
    for event in _events(response):
        if ttft_s is None and _has_output(event):
            ttft_s = time.perf_counter() - sent_at
        usage = event.get("usage") or usage
    if ttft_s is None or usage.get("completion_tokens") != ANSWER_TOKENS:
        raise BenchError(f"an answer was not {ANSWER_TOKENS} tokens of text; its usage: {usage}")
    return Call(ttft_s, usage["prompt_tokens"], response.getheader("x-warmgate-gate"))


def send(port: int, messages: Sequence[Message], together: Barrier | None = None) -> Call:
    """The calls that share a barrier are sent at the same moment."""
    body = _body(messages)
    if together:
        together.wait()
    try:
        with closing(HTTPConnection(HOST, port, timeout=PATIENCE_S)) as connection:
            sent_at = time.perf_counter()
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/v1/chat/completions", body, headers)
            return _read(connection.getresponse(), sent_at)
    except (OSError, HTTPException) as error:
        raise BenchError(f"a call broke: {error!r}") from error
