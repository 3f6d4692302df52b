"""What a request may ask of an endpoint: its paths, its models, and how it works."""

import pytest

from harness.bodies import CHAT, MODEL, short
from harness.errors import assert_error
from harness.gateway import as_key, keyed

KEY = as_key("a")


@pytest.fixture
def gateway(start, fake):
    return start(fake.url, route={"model": "*"}, **keyed(a={"models": [MODEL]}))


def test_only_inference_paths_pass(gateway, fake):
    for path in ("load_lora_adapter", "fine_tuning/jobs", "messages/batches", "embeddings/x"):
        response = gateway.send({"model": MODEL}, f"/v1/{path}", KEY).response()
        assert "`paths`" in assert_error(response, 404, "not_found")
    fake.serve(gateway.send({"model": MODEL}, "/v1/embeddings", KEY))


def test_a_listed_path_goes_only_where_it_is_listed(start, fake, new_fake):
    gateway = start(new_fake().url, fake.url, each=[{}, {"paths": ["/v1/mine/*"]}])
    for number in range(4):
        fake.serve(gateway.send({"model": MODEL, "n": number}, "/v1/mine/run"))
    assert_error(gateway.send({"model": MODEL}, "/v1/yours/run").response(), 404, "not_found")


def test_a_key_may_not_name_another_model_anywhere(gateway, fake):
    for fields in [
        {"fallbacks": [{"model": "big"}]},
        {"fallbacks": ["big"]},
        {"fallbacks": "default"},
        {"models": [MODEL, "big"]},
        {"lora_path": "big"},
        {"lora": [{"id": 0, "scale": 1}]},
        {"tools": [{"type": "advisor_20260301", "model": "big"}]},
    ]:
        assert_error(gateway.send(short(**fields), CHAT, KEY).response(), 403, "forbidden")
    assert_error(gateway.send(short(), f"{CHAT}?model=big", KEY).response(), 403, "forbidden")
    assert_error(gateway.send(short(Models=["big"]), CHAT, KEY).response(), 400, "invalid_request")
    fake.serve(gateway.send(short(models=[MODEL], fallbacks=[{"model": MODEL}]), CHAT, KEY))


def form(*dispositions):
    parts = (
        f"--b\r\nContent-Disposition: form-data; {how}\r\n\r\n{value}\r\n"
        for how, value in dispositions
    )
    return "".join([*parts, "--b--\r\n"]).encode()


def test_a_form_cannot_hide_another_model(gateway, fake):
    def send(*more):
        headers = KEY | {"Content-Type": "multipart/form-data; boundary=b"}
        body = form(('name="model"', MODEL), *more)
        return gateway.send(body, "/v1/audio/transcriptions", headers)

    for hidden in ["name*=UTF-8''model", "name=model", 'NAME="model"', 'name="x"; name="model"']:
        assert send((hidden, "big")).response().status in (400, 403), hidden
    call = send(('name="file"; filename="a.wav"', "sound"))
    fake.take(call).reply(200, {})
    assert call.response().status == 200


STEERING = {
    "kv_transfer_params": {"remote_host": "192.0.2.7"},
    "bootstrap_host": "192.0.2.7",
    "bootstrap_room": 7,
    "data_parallel_rank": 1,
    "rid": "another's",
    "priority": -999,
}


def test_with_keys_a_client_cannot_steer_the_engine(gateway, fake):
    for body in (short(**STEERING), STEERING | short()):
        gateway.send(body, CHAT, KEY | {"x-prefiller-host-port": "192.0.2.7:1"})
        request = fake.take()
        assert request.json() == short()
        assert "x-prefiller-host-port" not in request.headers


def test_without_keys_a_client_may_make_its_own_hand_off(start, fake):
    fake.serve(start(fake.url).send(short(**STEERING)))
