"""Providers at their compatible URLs. The endpoint is a fake: no such service is called."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest

from harness import client
from harness.bodies import PRIVATE, short, user
from harness.gateway import keyed
from harness.programs import warmgate
from harness.provider_bodies import MESSAGES, RESPONSES

CHAT = "/v1/chat/completions"
KEY = f"{PRIVATE}-own"
DEPLOYMENT = "/openai/deployments/d"
VERSIONED = "?api-version=2024-10-21"


@pytest.mark.parametrize(
    ("base", "path", "target"),
    [
        ("/openai/v1/", CHAT, "/openai/v1/chat/completions"),
        (DEPLOYMENT + VERSIONED, CHAT, f"{DEPLOYMENT}/chat/completions{VERSIONED}"),
        (DEPLOYMENT + VERSIONED, RESPONSES, f"/openai/responses{VERSIONED}"),
        ("/api/v1", CHAT, "/api/v1/chat/completions"),
        ("/v1beta/openai/", CHAT, "/v1beta/openai/chat/completions"),
        ("/anthropic", MESSAGES, "/anthropic/v1/messages"),
    ],
    ids=["azure v1", "azure deployment", "azure responses", "openrouter", "gemini", "deepseek"],
)
def test_a_call_goes_to_its_providers_path(start, fake, base, path, target):
    call = start(fake.url + base, endpoint={"metered": True}).send(short(), path)
    request = fake.take(call)
    assert request.path == target
    request.answer()


@pytest.mark.parametrize("deployment", [None, "d"])
def test_azures_own_client_works(start, fake, deployment):
    gateway = start(fake.url, **keyed(a={}))
    azure = openai.AzureOpenAI(
        azure_endpoint=client.url_of(gateway.address),
        azure_deployment=deployment,
        api_version="2024-10-21",
        api_key=f"{PRIVATE}-a",
        max_retries=0,
    )
    with contextlib.closing(azure), ThreadPoolExecutor() as pool:
        answer = pool.submit(azure.chat.completions.create, model="m", messages=[user("Hi")])
        request = fake.take()
        request.answer()
        assert answer.result().choices[0].message.content == PRIVATE
        assert [model.id for model in azure.models.list()] == ["m"]
    assert (request.path, request.headers.get("api-key")) == (CHAT, None)


def test_an_endpoints_key_and_headers_replace_the_clients(start, fake, tmp_path):
    (tmp_path / "a.key").write_bytes(b"\xef\xbb\xbf" + KEY.encode() + b"\r\n")
    endpoint = {
        "api_key_file": str(tmp_path / "a.key"),
        "api_key_header": "Api-Key",
        "headers_env": "H",
    }
    gateway = start(fake.url, endpoint=endpoint, env={"H": f"X-Title={PRIVATE}%20app"})

    def headers_seen():
        request = fake.take(gateway.send(short(), headers={"api-key": "no", "x-title": "no"}))
        request.answer()
        return [request.headers.get(name) for name in ("api-key", "x-title", "authorization")]

    assert headers_seen() == [KEY, f"{PRIVATE} app", None]
    (tmp_path / "a.key").write_text("next")
    gateway.reload(fake.url, endpoint=endpoint)
    assert headers_seen()[0] == "next"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (f'url: "http://a", api_key_file: {KEY}', "path of a file that holds the key"),
        ('url: "http://a", api_key_file: c.yaml', "only the key, on one line"),
        ('url: "http://a", api_key_header: host', "a header that can hold a key"),
        (f'url: "http://a?api-version=1&key={KEY}"', "must not hold a query"),
    ],
)
def test_a_mistake_is_named_and_no_key_is_printed(tmp_path, settings, cause):
    config = f"endpoints: [{{name: a, {settings}}}]\nroutes: [{{model: m, endpoints: [a]}}]\n"
    (tmp_path / "c.yaml").write_text(config)
    result = warmgate("check", "-c", tmp_path / "c.yaml")
    assert (result.returncode, cause in result.stderr, KEY in result.stderr) == (2, True, False)


@pytest.mark.parametrize(
    ("headers", "cause"),
    [(f"authorization={KEY}", "give that in api_key_env"), (f"x-pass={KEY}", "could spend")],
)
def test_a_secret_among_the_headers_is_not_open_to_strangers(tmp_path, headers, cause):
    (tmp_path / "c.yaml").write_text(
        'listen: "0.0.0.0:8080"\nendpoints: [{name: a, url: "http://a", headers_env: H}]\n'
        "routes: [{model: m, endpoints: [a]}]\n"
    )
    result = warmgate("check", "-c", tmp_path / "c.yaml", launcher=["env", f"H={headers}"])
    assert (result.returncode, cause in result.stderr, KEY in result.stderr) == (2, True, False)
