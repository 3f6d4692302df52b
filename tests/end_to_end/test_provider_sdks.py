"""The official SDKs through a gateway that has keys, to the simulated providers."""

from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from harness.bodies import PRIVATE, user
from harness.client import url_of
from harness.provider_bodies import (
    CLAUDE,
    GPT_ANY_PREFIX,
    SCHEMA,
    TEXT_DELTA,
    TOOL,
    message_start,
    typed_event,
)
from harness.waiting import DEADLINE_S

APP_KEY = f"{PRIVATE}-app"
HELLO = {"model": CLAUDE, "max_tokens": 4, "messages": [user("Hello")]}
CHAT_HELLO = {"model": GPT_ANY_PREFIX, "messages": [user("Hello")]}
RESPONSE_HELLO = {"model": GPT_ANY_PREFIX, "input": "Hello"}


@pytest.fixture(params=["http", "https"])
def connect(request, start_hosted, provider, identity, ca, cleanup):
    """Gives an SDK's client, and the gateway in front of both providers."""
    secure = request.param == "https"
    gateway = start_hosted(
        provider("anthropic"),
        provider("openai"),
        keys=[{"name": "app", "key_env": "APP_KEY", "models": ["claude-*", "gpt-*", "text-*"]}],
        env={"APP_KEY": APP_KEY},
        **({"tls": identity.settings()} if secure else {}),
    )

    def connect(sdk, api_key=APP_KEY):
        url = f"{request.param}://127.0.0.1:{gateway.address[1]}"
        kind, path = (openai.OpenAI, "/v1") if sdk is openai else (anthropic.Anthropic, "")
        http = sdk.DefaultHttpxClient(verify=ca.client_context(), trust_env=False)
        made = kind(base_url=url + path, api_key=api_key, http_client=http, timeout=DEADLINE_S)
        return cleanup.enter_context(made), gateway

    return connect


def test_messages_stream_count_and_list(connect):
    claude, gateway = connect(anthropic)
    whole = claude.messages.create(**HELLO)
    with claude.messages.stream(**HELLO) as stream:
        assert "".join(stream.text_stream) == whole.content[0].text
    counted = claude.messages.count_tokens(model=CLAUDE, messages=HELLO["messages"])
    assert counted.input_tokens == whole.usage.input_tokens
    assert CLAUDE in [model.id for model in claude.models.list()]

    streamed = gateway.journal.wait_for("call_ended", stream=True)
    assert (streamed["api"], streamed["key"], streamed["terminal"]) == ("messages", "app", "ok")
    assert streamed["usage"]["output_tokens"] == 4
    assert streamed["ttft_us"] > 0


def test_the_anthropic_sdk_finds_the_id_of_a_refused_call(connect):
    claude, _ = connect(anthropic)
    with pytest.raises(anthropic.PermissionDeniedError) as refusal:
        claude.messages.create(**HELLO | {"model": "other"}, extra_headers={"x-request-id": "mine"})
    assert refusal.value.request_id == "mine"


def test_messages_with_tools(connect):
    claude, _ = connect(anthropic)
    asked = {**HELLO, "max_tokens": 32, "tools": [TOOL]}
    with claude.messages.stream(**asked, tool_choice={"type": "any"}) as stream:
        [call] = stream.get_final_message().content
    assert (call.name, list(call.input)) == ("look", ["text"])
    result = {"type": "tool_result", "tool_use_id": call.id, "content": "found"}
    turns = [*HELLO["messages"], {"role": "assistant", "content": [call]}, user([result])]
    assert claude.messages.create(**asked | {"messages": turns}).content[0].text


def test_responses_stream_and_tools(connect):
    gpt, gateway = connect(openai)
    with gpt.responses.stream(**RESPONSE_HELLO) as stream:
        final = stream.get_final_response()
    assert final.output_text == gpt.responses.create(**RESPONSE_HELLO).output_text
    record = gateway.journal.wait_for("call_ended", stream=True)
    assert (record["api"], record["terminal"]) == ("responses", "ok")
    assert record["usage"]["input_tokens"] == final.usage.input_tokens

    tools = [{"type": "function", "name": "look", "parameters": SCHEMA, "strict": False}]
    [call] = gpt.responses.create(**RESPONSE_HELLO, tools=tools, tool_choice="required").output
    assert call.name == "look"


def test_chat_with_tools_and_embeddings(connect):
    gpt, gateway = connect(openai)
    tools = [{"type": "function", "function": {"name": "look", "parameters": SCHEMA}}]
    with gpt.chat.completions.stream(**CHAT_HELLO, tools=tools, tool_choice="required") as stream:
        [call] = stream.get_final_completion().choices[0].message.tool_calls
    assert call.function.name == "look"
    embedded = gpt.embeddings.create(model="text-embedding-3-small", input="Hello")
    record = gateway.journal.wait_for("call_ended", api="other")
    assert record["usage"]["input_tokens"] == embedded.usage.prompt_tokens


@pytest.mark.parametrize("sdk", [anthropic, openai], ids=["anthropic", "openai"])
def test_errors_become_the_sdks_own_and_retries_work(connect, sdk):
    def call(api_key=APP_KEY, fault="none", **changes):
        client, _ = connect(sdk, api_key)
        extra = {"extra_headers": {"x-sim-fault": fault, "x-request-id": fault}}
        if sdk is openai:
            return client.responses.create(**RESPONSE_HELLO | changes, **extra)
        return client.messages.create(**HELLO | changes, **extra)

    with pytest.raises(sdk.AuthenticationError, match="not one of this gateway's"):
        call(api_key="stranger")
    with pytest.raises(sdk.PermissionDeniedError, match="may not use the model"):
        call(model="barred")
    with pytest.raises(sdk.BadRequestError):
        call(fault="400")
    with pytest.raises(sdk.InternalServerError):
        call(fault="500")
    gateway = connect(sdk)[1]
    gateway.stop()
    tries = [len(gateway.journal.records("call_ended", client_rid=rid)) for rid in ("400", "500")]
    assert tries == [1, 3]


def test_an_sdk_retries_a_keys_rate_limit_until_it_passes(start_hosted, provider):
    keys = [{"name": "app", "key_env": "APP_KEY", "requests_per_second": 1}]
    gateway = start_hosted(provider("anthropic"), keys=keys, env={"APP_KEY": APP_KEY})
    with anthropic.Anthropic(base_url=url_of(gateway.address), api_key=APP_KEY) as claude:
        assert all(claude.messages.create(**HELLO).content for _ in range(3))
    assert gateway.load()["refusals"]["rate_limited"] > 0


@pytest.mark.parametrize("sdk", [anthropic, openai], ids=["anthropic", "openai"])
def test_a_stream_that_is_cut_raises(start, fake, sdk):
    def cut(*events):
        request = fake.take()
        request.stream(*events)
        request.close()

    url = url_of(start(fake.url, route={"model": "*"}).address)
    with ThreadPoolExecutor(1) as pool:
        if sdk is openai:
            pool.submit(cut, typed_event("response.output_text.delta", delta="a"))
            client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")
            stream = client.responses.create(**RESPONSE_HELLO, stream=True)
        else:
            pool.submit(cut, message_start(input_tokens=1), TEXT_DELTA)
            client = anthropic.Anthropic(base_url=url, api_key="unused")
            stream = client.messages.create(**HELLO, stream=True)
        with client, pytest.raises(sdk.APIError) as raised:
            list(stream)
    assert "upstream_truncated" in str(raised.value.body)


def test_both_apis_run_against_llama_server(start, llama):
    gateway = start(llama.url, route={"model": "*"})
    url = url_of(gateway.address)
    with anthropic.Anthropic(base_url=url, api_key="unused") as claude:
        assert claude.messages.create(**HELLO).usage.output_tokens == 4
        with claude.messages.stream(**HELLO) as stream:
            assert stream.get_final_message().stop_reason == "max_tokens"
    with openai.OpenAI(base_url=f"{url}/v1", api_key="unused") as gpt:
        assert gpt.responses.create(**RESPONSE_HELLO, max_output_tokens=4).usage.output_tokens == 4
        *_, last = gpt.responses.create(**RESPONSE_HELLO, max_output_tokens=4, stream=True)
        assert last.type == "response.completed"
    gateway.stop()
    endings = gateway.journal.records("call_ended")
    assert [(e["terminal"], e["usage"]["output_tokens"]) for e in endings] == [("ok", 4)] * 4
