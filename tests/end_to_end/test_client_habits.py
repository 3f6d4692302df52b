"""What today's agents and SDKs send, and what they need to be told."""

import gzip
import json
import zlib

import pytest

from harness import client
from harness.bodies import PRIVATE, completion, error, sharer, short, user
from harness.errors import assert_error
from harness.fake_endpoint import take_from
from harness.gateway import as_key, keyed
from harness.programs import run
from harness.provider_bodies import MESSAGES, RESPONSES, VERSION, messages, response, typed_event
from harness.wire import encode, event_data

COMPRESS = {
    "gzip": gzip.compress,
    "deflate": zlib.compress,
    "zstd": lambda data: run("zstd", "zstd", "-c", stdin=data).stdout,
}
TOO_LONG = {
    "vllm": "This model's maximum context length is 2048 tokens. However, your prompt contains "
    "at least 3000 input tokens.",
    "sglang": "Input length (3000 tokens) exceeds the maximum allowed length (2042 tokens). This "
    "model's maximum context length is 2048 tokens on this server.",
    "llama.cpp": "request (3000 tokens) exceeds the available context size (2048 tokens)",
}
FOR_CLAUDE = "prompt is too long: 3000 tokens > 2048 maximum"
STREAMED = response(user("Hi"), model="m", stream=True, store=False)


def send_compressed(gateway, encoding, data):
    return gateway.send(data, headers={"Content-Encoding": encoding})


@pytest.mark.parametrize("encoding", COMPRESS)
def test_a_compressed_body_is_decoded(gateway, fake, encoding):
    body = encode(sharer("q", "word " * 200_000))
    send_compressed(gateway, encoding, COMPRESS[encoding](body))
    request = fake.take()
    assert (request.body, request.headers.get("content-encoding")) == (body, None)
    request.answer()


@pytest.mark.parametrize("encoding", COMPRESS)
def test_a_compressed_body_must_be_whole_and_within_max_body(start, fake, encoding):
    gateway = start(fake.url, limits={"max_body": "100KB"})
    full = encode(short()).ljust(100_000)
    large = send_compressed(gateway, encoding, COMPRESS[encoding](full + b" "))
    assert_error(large.response(), 413, "request_too_large")
    for broken in (COMPRESS[encoding](full)[:-5], encode(short())):
        refused = send_compressed(gateway, encoding, broken).response()
        assert f"not valid {encoding}" in assert_error(refused, 400, "invalid_request")
    send_compressed(gateway, encoding, COMPRESS[encoding](full))
    fake.take().answer()


def test_a_websocket_is_told_to_fall_back(gateway):
    headers = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    assert client.ask(gateway.address, "GET", RESPONSES, headers).status == 426


@pytest.mark.parametrize("end", ["cut", "error", "both"])
def test_a_broken_responses_stream_ends_with_one_response_failed(gateway, fake, end):
    call = gateway.send(STREAMED, RESPONSES)
    request = fake.take(call)
    request.stream(typed_event("response.output_text.delta", delta="Hi"))
    call.response().next_event()
    last = [typed_event("error", code="busy", message="Busy")]
    failed = typed_event("response.failed", response={"error": {"code": "busy", "message": "Busy"}})
    request.close() if end == "cut" else request.end_stream(*last, *[failed] * (end == "both"))
    events = [event_data(each) for each in call.response().events()]
    assert [each["type"] for each in events] == ["error", "response.failed"]
    assert events[1]["response"]["error"]["message"] == events[0]["message"]


@pytest.mark.parametrize("engine", TOO_LONG)
def test_an_overflow_has_the_form_that_each_agent_knows(gateway, fake, engine):
    def told(body, path):
        call = gateway.send(body, path, VERSION)
        fake.take().reply(400, {"error": {"message": TOO_LONG[engine], "code": 400}})
        assert call.response().status == 400
        return call.response().json()["error"]

    assert told(messages(user("Hi"), model="m"), MESSAGES)["message"] == FOR_CLAUDE
    assert told(STREAMED, RESPONSES)["code"] == "context_length_exceeded"
    assert told(short(), "/v1/chat/completions") == {"message": TOO_LONG[engine], "code": 400}


def test_so_has_an_overflow_inside_a_stream(gateway, fake):
    cause = {"code": "server_error", "message": TOO_LONG["sglang"]}
    call = gateway.send(messages(user("Hi"), model="m", stream=True), MESSAGES, VERSION)
    fake.take().end_stream(typed_event("error", error=cause))
    assert [event_data(each)["error"]["message"] for each in call.response().events()] == [
        FOR_CLAUDE
    ]
    call = gateway.send(STREAMED, RESPONSES)
    fake.take().end_stream(typed_event("response.failed", response={"error": cause}))
    [failed] = map(event_data, call.response().events())
    assert failed["response"]["error"]["code"] == "context_length_exceeded"


def test_another_400_is_relayed_untouched(gateway, fake):
    call = gateway.send(STREAMED, RESPONSES)
    fake.take().reply(400, error())
    assert call.response().read() == encode(error())


def test_lists_keep_their_fields_and_pages_but_not_the_engines_paths(start, new_paged):
    fakes = new_paged(), new_paged()
    for fake, size in zip(fakes, (2048, 65536), strict=True):
        first = [{"id": "m", "max_model_len": size, "root": f"/{PRIVATE}"}]
        fake.pages["/v1/models"] = {"data": first, "has_more": True, "last_id": "m"}
        fake.pages["/v1/models?after_id=m"] = {"data": [{"id": "n", "display_name": "Next"}]}
    gateway = start(*(each.url for each in fakes), route={"model": "*"})
    listed = client.get(gateway.address, "/v1/models")
    first, second = listed.json()["data"]
    assert (first["max_model_len"], second["display_name"]) == (65536, "Next")
    assert PRIVATE.encode() not in listed.read()
    assert client.get(gateway.address, "/v1/models/m").json() == first


@pytest.mark.parametrize("path", ["/tokenize", "/detokenize", "/rerank", "/generate", "/api/embed"])
def test_an_engines_own_path_goes_by_its_model_or_to_the_only_route(start, fake, path):
    gateway = start(fake.url + "/v1")
    for body in ({"model": "m", "text": "Hi"}, {"text": "Hi"}):
        call = gateway.send(body, path)
        request = fake.take(call)
        request.reply(200, {"meta_info": {"prompt_tokens": 3}})
        assert (request.path, gateway.journal.ended(call)["usage"]) == (path, {"input_tokens": 3})


def test_such_a_path_is_refused_where_it_could_reach_what_it_must_not(start, fake):
    routes = [{"model": name, "endpoints": ["e0"]} for name in "mn"]
    two_routes = start(fake.url, routes=routes)
    assert_error(two_routes.send({"text": "Hi"}, "/generate").response(), 404, "not_found")
    assert_error(two_routes.send({"model": "m"}, "/api/pull").response(), 404, "not_found")
    metered = start(fake.url, endpoint={"metered": True})
    assert_error(metered.send({"model": "m"}, "/generate").response(), 404, "not_found")
    keys = start(fake.url, route={"model": "*"}, **keyed(a={"models": ["small"]}))
    assert_error(keys.send({"text": "Hi"}, "/generate", as_key("a")).response(), 403, "forbidden")


def test_ollamas_lines_pass_at_once_and_the_last_has_the_usage(start, new_fake):
    fakes = new_fake(), new_fake()
    gateway = start(*(each.url for each in fakes))
    call = gateway.send(short(), "/api/chat")
    _, request = take_from(fakes)
    line = encode({"message": {"content": "Hi"}, "done": False}) + b"\n"
    request.stream(line, headers={"Content-Type": "application/x-ndjson"})
    call.response().skip(len(line))
    last = encode({"done": True, "prompt_eval_count": 9, "eval_count": 2}) + b"\n"
    request.end_stream(line + last[:9], last[9:])
    assert gateway.journal.ended(call)["usage"] == {"input_tokens": 9, "output_tokens": 2}


@pytest.mark.parametrize("stream", [False, True])
def test_replies_can_name_the_model_that_was_asked_for(start, fake, stream):
    gateway = start(fake.url, route={"upstream_model": "real", "reply_model": "client"})
    call = gateway.send(messages(user("Hi"), model="m", stream=stream), MESSAGES, VERSION)
    tool = {"type": "tool_use", "input": {"model": "real"}, "text": '"model":"real"'}
    message = {"content": [tool], "model": "real"}
    if stream:
        fake.take().end_stream(
            typed_event("message_start", message=message), typed_event("message_stop")
        )
        seen = event_data(call.response().events()[0])["message"]
    else:
        fake.take().reply(200, json.dumps(completion(**message), indent=1).encode())
        seen = call.response().json()
    assert (seen["model"], seen["content"]) == ("m", [tool])
