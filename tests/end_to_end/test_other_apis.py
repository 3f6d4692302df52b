"""Calls that are routed but not gated, and calls that need stored state."""

import openai
import pytest

from harness.bodies import DOCUMENT, MODEL, user
from harness.client import ask, get, url_of
from harness.errors import assert_error
from harness.provider_bodies import GPT_ANY_PREFIX, RESPONSES, response

EMBEDDINGS = "/v1/embeddings"
FORM = {"Content-Type": 'multipart/form-data; boundary="b"'}


def embedding(label):
    return {"model": MODEL, "input": f"{DOCUMENT} {label}"}


def form(*fields):
    parts = (
        b'--b\r\nContent-Disposition: form-data; name="%s"\r\n\r\n%s\r\n' % field
        for field in fields
    )
    return b"".join(parts) + b"--b--\r\n"


def test_embeddings_take_permits_and_are_never_held(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 60}, route={"prewarm": {"mode": "always"}})
    calls = [gateway.send(embedding(number), EMBEDDINGS) for number in range(100)]
    gateway.wait_for_waiting("engine_busy", 40)
    assert gateway.load()["running"] == 60
    for _ in calls:
        fake.take().reply(200, {"usage": {"prompt_tokens": 7}})
    record = gateway.journal.ended(calls[-1])
    assert (record["api"], record["gate"], record["usage"]) == ("other", "off", {"input_tokens": 7})


def test_a_form_is_routed_by_its_model_field(start, fake):
    gateway = start(fake.url, route={"upstream_model": "whisper"})
    sound = (b"file", b'\0\xff name="model"\r\n\r\nx')
    call = gateway.send(form(sound, (b"model", b"m")), "/v1/audio/transcriptions", FORM)
    request = fake.take()
    assert request.body == form(sound, (b"model", b"whisper"))
    request.reply(200, {"text": "heard"})
    assert call.response().json() == {"text": "heard"}
    twice = gateway.send(form((b"model", b"m"), (b"model", b"x")), "/v1/audio/transcriptions", FORM)
    assert "twice" in assert_error(twice.response(), 400, "invalid_request")


@pytest.mark.parametrize(
    "path",
    [
        "/v1/../slots/0",
        "/v1/%2e%2e/slots/0",
        "/slots/0",
        "/v1/responses/.",
        "/v1/responses//resp_1/cancel",
    ],
)
def test_a_path_that_could_be_read_as_another_is_refused(gateway, path):
    assert_error(gateway.send(embedding("a"), path).response(), 404, "not_found")


def test_a_call_without_a_model_has_nowhere_to_go(gateway):
    assert "model" in assert_error(gateway.send({}, "/v1/batches").response(), 404, "not_found")


def test_one_model_can_be_fetched(gateway):
    assert get(gateway.address, f"/v1/models/{MODEL}").json()["id"] == MODEL
    assert_error(get(gateway.address, "/v1/models/other"), 404, "model_not_found")


@pytest.mark.parametrize("stream", [False, True])
def test_stored_responses_are_continued_fetched_and_deleted_where_they_are(
    start_hosted, provider, stream
):
    gateway = start_hosted(provider("openai"), provider("openai"), provider("openai"))
    with openai.OpenAI(base_url=f"{url_of(gateway.address)}/v1", api_key="x", max_retries=0) as gpt:
        previous = None
        for turn in range(4):
            asked = {"model": GPT_ANY_PREFIX, "input": str(turn), "previous_response_id": previous}
            made = gpt.responses.create(**asked, stream=stream)
            previous = (list(made)[-1].response if stream else made).id
        assert gpt.responses.retrieve(previous).id == previous
        gpt.responses.delete(previous)
        with pytest.raises(openai.NotFoundError, match="which endpoint"):
            gpt.responses.retrieve("resp_unknown")
    gateway.stop()
    served = gateway.journal.records("call_ended", terminal="ok")
    assert len({record["endpoint"] for record in served}) == 1
    assert [("usage" in record) for record in served] == [True] * 4 + [False] * 2


def test_a_continuation_is_not_retried_where_its_state_is_not(start, fake, new_fake):
    route = {"model": "*", "endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(fake.url, new_fake().url, route=route)
    first = gateway.send(response(user("a")), RESPONSES)
    fake.take(first).reply(200, {"id": "resp_1"})
    first.response().read()
    second = gateway.send(response(user("b"), previous_response_id="resp_1"), RESPONSES)
    fake.take(second).reply(503, {})
    assert second.response().status == 503


def test_an_unknown_id_is_looked_for_if_there_is_one_endpoint(start_hosted, provider):
    answer = ask(start_hosted(provider("openai")).address, "GET", f"{RESPONSES}/resp_old")
    assert (answer.status, answer.headers["x-warmgate-endpoint"]) == (404, "e0")


@pytest.mark.parametrize("setting", [{"conversation": "conv_1"}, {"background": True}])
def test_a_call_that_a_prewarm_would_disturb_is_not_gated(start, fake, setting):
    gateway = start(fake.url, route={"model": "*", "prewarm": {"mode": "always"}})
    call = gateway.send(response(user("a"), instructions=DOCUMENT, **setting), RESPONSES)
    fake.take(call).reply(200, {})
    assert gateway.journal.verdicts(call) == ["off"]
