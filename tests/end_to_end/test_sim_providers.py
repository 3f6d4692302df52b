"""The official SDKs against the simulated providers, with no gateway between."""

import json

import anthropic
import openai
import pytest

from harness import client
from harness.engines import PROVIDER_KEY
from harness.waiting import DEADLINE_S

CLAUDE = "claude-sonnet-4-6"
GPT = "gpt-5.6-sol"
DOCUMENT = "word " * 1600
HELLO = [{"role": "user", "content": "Hello"}]
SCHEMA = {"type": "object", "properties": {"text": {"type": "string"}}}
# Strict validation makes the SDKs check every reply and event against their own types.
SDK_SETTINGS = {"max_retries": 0, "timeout": DEADLINE_S, "_strict_response_validation": True}


@pytest.fixture
def connect(cleanup):
    def connect(sim, sdk_class):
        base_url = sim.url + ("/v1" if sdk_class is openai.OpenAI else "")
        return cleanup.enter_context(
            sdk_class(base_url=base_url, api_key=PROVIDER_KEY, **SDK_SETTINGS)
        )

    return connect


@pytest.fixture
def claude(provider, connect):
    return connect(provider("anthropic"), anthropic.Anthropic)


@pytest.fixture
def gpt(provider, connect):
    return connect(provider("openai"), openai.OpenAI)


def fault(kind):
    return {"extra_headers": {"x-sim-fault": kind}}


def test_a_prewarm_is_read_by_a_stream_and_billed(provider, connect):
    sim = provider("anthropic")
    claude = connect(sim, anthropic.Anthropic)
    system = [{"type": "text", "text": DOCUMENT, "cache_control": {"type": "ephemeral"}}]
    call = {"model": CLAUDE, "system": system, "messages": HELLO}
    warm = claude.messages.create(**call, max_tokens=0)
    assert (warm.content, warm.stop_reason) == ([], "max_tokens")
    assert warm.usage.cache_creation.ephemeral_5m_input_tokens == 2004

    with claude.messages.stream(**call, max_tokens=4) as stream:
        assert next(stream).message.usage.cache_read_input_tokens == 2004
        message = stream.get_final_message()
    assert len(message.content[0].text) == 16
    assert (message.usage.input_tokens, message.usage.output_tokens) == (12, 4)
    assert claude.messages.count_tokens(**call).input_tokens == 2016

    metrics = client.metrics(sim.address)
    assert (metrics["sim_requests_total"], metrics["sim_cache_writes_total"]) == (2, 1)
    assert metrics["sim_cost_usd_micros_total"] == round(3 * (2004 * 1.35 + 24) + 15 * 4)


def test_anthropic_tools(claude):
    call = {"model": CLAUDE, "max_tokens": 999, "tools": [{"name": "f", "input_schema": SCHEMA}]}
    forced = call | {"messages": HELLO, "tool_choice": {"type": "any"}}
    whole = claude.messages.create(**forced)
    with claude.messages.stream(**forced) as stream:
        (use,) = stream.get_final_message().content
    assert (whole.stop_reason, use.name, use.input) == ("tool_use", "f", whole.content[0].input)

    result = {"type": "tool_result", "tool_use_id": whole.content[0].id, "content": "done"}
    turns = [{"role": "assistant", "content": whole.content}, {"role": "user", "content": [result]}]
    assert (
        claude.messages.create(**call | {"max_tokens": 1}, messages=HELLO + turns).content[0].text
    )


def test_anthropic_errors(provider, connect):
    sim = provider("anthropic")
    claude = connect(sim, anthropic.Anthropic)
    call = {"model": claude.models.list().data[0].id, "max_tokens": 4, "messages": HELLO}
    for sdk, change, status, kind in [
        (claude.with_options(api_key="wrong"), {}, 401, "authentication_error"),
        (claude, {"model": GPT}, 404, "not_found_error"),
        (claude, fault("429"), 429, "rate_limit_error"),
        (claude, fault("529"), 529, "overloaded_error"),
        (claude, fault("error@1"), 200, "api_error"),
    ]:
        with pytest.raises(anthropic.APIStatusError) as raised:
            list(sdk.messages.create(**call | change, stream=True))
        assert (raised.value.status_code, raised.value.body["error"]["type"]) == (status, kind)
    assert client.get(sim.address, "/v1/models", {"x-api-key": PROVIDER_KEY}).status == 400
    assert client.metrics(sim.address)["sim_refusals_total"] == 3


def test_chat_tools_and_usage(gpt):
    call = {
        "model": GPT,
        "messages": [{"role": "user", "content": DOCUMENT}],
        "tools": [
            {"type": "function", "function": {"name": name, "strict": True}} for name in "fg"
        ],
        "tool_choice": {"type": "function", "function": {"name": "g"}},
    }
    whole = gpt.chat.completions.create(**call)
    with gpt.chat.completions.stream(**call, stream_options={"include_usage": True}) as stream:
        streamed = stream.get_final_completion()
    first, second = (r.choices[0].message.tool_calls[0].function for r in (whole, streamed))
    assert (second.name, second.arguments) == ("g", first.arguments)
    assert json.loads(first.arguments)["text"]
    written = whole.usage.prompt_tokens_details.cache_write_tokens
    assert streamed.usage.prompt_tokens_details.cached_tokens == written > 2000


def test_responses_are_stored_and_continued(gpt):
    warm = gpt.responses.create(model=GPT, input=DOCUMENT, prompt_cache_options={"prewarm": True})
    assert (warm.output, warm.usage.input_tokens_details.cache_write_tokens) == ([], 2003)
    with gpt.responses.stream(model=GPT, input=DOCUMENT) as stream:
        events = list(stream)
        first = stream.get_final_response()
    assert events[0].type == "response.created"
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert gpt.responses.retrieve(first.id).output_text == first.output_text != ""

    second = gpt.responses.create(
        model=GPT, input="More", previous_response_id=first.id, store=False
    )
    assert second.usage.input_tokens_details.cached_tokens == 2003
    assert second.usage.input_tokens > first.usage.total_tokens
    gpt.responses.delete(first.id)
    for gone in (first, second):
        with pytest.raises(openai.NotFoundError):
            gpt.responses.retrieve(gone.id)
    with pytest.raises(openai.BadRequestError) as raised:
        gpt.responses.create(model=GPT, input="More", previous_response_id=first.id)
    assert raised.value.code == "previous_response_not_found"


def test_responses_tools(gpt):
    call = {"model": GPT, "tools": [{"type": "function", "name": "f", "parameters": SCHEMA}]}
    with gpt.responses.stream(**call, input="Hello", tool_choice="required") as stream:
        deltas = [event.delta for event in stream if event.type.endswith("arguments.delta")]
        response = stream.get_final_response()
    (use,) = response.output
    assert json.loads("".join(deltas)) == json.loads(use.arguments)

    call["previous_response_id"] = response.id
    with pytest.raises(openai.BadRequestError, match="not followed by its output"):
        gpt.responses.create(**call, input="Never mind")
    result = {"type": "function_call_output", "call_id": use.call_id, "output": "done"}
    assert gpt.responses.create(**call, input=[result], max_output_tokens=16).status == "incomplete"


def test_openai_errors(gpt):
    with pytest.raises(openai.AuthenticationError) as raised:
        gpt.with_options(api_key="wrong").models.list()
    assert raised.value.code == "invalid_api_key"
    with pytest.raises(openai.NotFoundError) as raised:
        gpt.responses.create(model=CLAUDE, input="Hello")
    assert raised.value.code == "model_not_found"
    with pytest.raises(openai.RateLimitError):
        gpt.embeddings.create(model="text-embedding-3-small", input="a", **fault("429"))
    events = list(gpt.responses.create(model=GPT, input="Hello", stream=True, **fault("error@1")))
    assert [event.type for event in events[-2:]] == ["error", "response.failed"]


def test_embeddings_in_both_encodings(provider):
    # Not strict: the SDK validates before it decodes base64.
    with openai.OpenAI(base_url=provider("openai").url + "/v1", api_key=PROVIDER_KEY) as gpt:
        call = {"model": "text-embedding-3-small", "input": ["a", "b"], "dimensions": 16}
        packed = gpt.embeddings.create(**call).data
        plain = gpt.embeddings.create(**call, encoding_format="float").data
    assert packed[0].embedding == plain[0].embedding != plain[1].embedding


def test_a_self_hosted_engine_has_one_cache_for_all_apis(sim, connect):
    claude, gpt = connect(sim, anthropic.Anthropic), connect(sim, openai.OpenAI)
    call = {
        "model": sim.model,
        "messages": [{"role": "user", "content": DOCUMENT}],
        "max_tokens": 2,
    }
    text = gpt.chat.completions.create(**call).choices[0].message.content
    message = claude.messages.create(**call)
    response = gpt.responses.create(model=sim.model, input=DOCUMENT, max_output_tokens=2)
    assert message.content[0].text == response.output_text == text
    assert message.usage.cache_read_input_tokens == 2000
    assert response.usage.input_tokens_details.cached_tokens == 2000


def test_json_object_needs_the_word_in_a_message(gpt):
    call = {"model": GPT, "text": {"format": {"type": "json_object"}}, "instructions": "In JSON."}
    with pytest.raises(openai.BadRequestError, match="json"):
        gpt.responses.create(**call, input="Hello")
    assert gpt.responses.create(**call, input="Hello, JSON").output_text
