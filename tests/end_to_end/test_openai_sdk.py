"""The official SDK, pointed at the gateway by `base_url`, against engines that really answer."""

from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from harness.bodies import MODEL, delta, question, short
from harness.client import url_of
from harness.waiting import DEADLINE_S


@pytest.fixture(params=["sim", "llama"])
def engine(request):
    return request.getfixturevalue(request.param)


def sdk_for(gateway):
    base_url = f"{url_of(gateway.address)}/v1"
    return openai.OpenAI(base_url=base_url, api_key="unused", timeout=DEADLINE_S)


@pytest.fixture
def sdk(start, engine):
    with sdk_for(start(engine.url, route={"upstream_model": engine.model})) as sdk:
        yield sdk


def test_chat(sdk):
    reply = sdk.chat.completions.create(**short(max_tokens=4))
    assert reply.choices[0].message.content
    assert reply.usage.completion_tokens == 4


def test_streamed_chat(sdk):
    request = short(max_tokens=4, stream=True, stream_options={"include_usage": True})
    *chunks, last = sdk.chat.completions.create(**request)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks)
    assert chunks[-1].choices[0].finish_reason == "length"
    assert last.usage.completion_tokens == 4


@pytest.mark.filterwarnings("ignore:deprecated")  # By the SDK; engines still serve it.
def test_completions_of_text_and_of_token_ids(sdk):
    reply = sdk.completions.create(model=MODEL, prompt=question("text"), max_tokens=4)
    assert reply.choices[0].text
    chunks = sdk.completions.create(model=MODEL, prompt=[100, 101], max_tokens=4, stream=True)
    assert "".join(choice.text for chunk in chunks for choice in chunk.choices)


def test_models(sdk):
    assert [model.id for model in sdk.models.list()] == [MODEL]


def test_the_gateways_and_the_engines_errors_become_the_sdks(sdk):
    with pytest.raises(openai.NotFoundError) as raised:
        sdk.chat.completions.create(**short(model="no-such-model", max_tokens=1))
    assert raised.value.code == "model_not_found"
    assert raised.value.request_id
    with pytest.raises(openai.BadRequestError):
        sdk.chat.completions.create(model=MODEL, messages="not a list")


def test_a_stream_that_is_cut_raises(gateway, fake):
    def cut():
        request = fake.take()
        request.stream(delta())
        request.close()

    with sdk_for(gateway) as sdk, ThreadPoolExecutor(1) as pool:
        pool.submit(cut)
        with pytest.raises(openai.APIError) as raised:
            list(sdk.chat.completions.create(**short(stream=True)))
    assert raised.value.code == "upstream_truncated"
