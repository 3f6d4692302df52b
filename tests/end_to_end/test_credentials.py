"""Where a client's credential and its other headers may go."""

import pytest
import yaml

from harness.bodies import CHAT, MODEL, PRIVATE, sharer, short, usage
from harness.gateway import as_key, configuration, keyed
from harness.programs import warmgate
from harness.provider_bodies import MESSAGES, VERSION

CREDENTIAL = {
    "authorization": f"Bearer {PRIVATE}",
    "x-api-key": PRIVATE,
    "openai-organization": PRIVATE,
    "cookie": f"session={PRIVATE}",
    "x-auth-token": PRIVATE,
}
OF_AN_EDGE = {
    "cookie": "a=b",
    "x-forwarded-for": "192.0.2.7",
    "forwarded": "for=192.0.2.7",
    "cf-connecting-ip": "192.0.2.7",
    "cdn-loop": "edge",
    "x-forwarded-email": "someone@example.com",
    "anthropic-user-profile-id": "profile",
    "traceparent": f"00-{'1' * 32}-{'2' * 16}-01",
}


def request_at_fallback(start, first, spare, of_first, of_spare):
    route = {"model": MODEL, "endpoints": ["e0"], "fallback": [{"endpoint": "e1"}]}
    gateway = start(first.url, spare.url, each=[of_first, of_spare], routes=[route])
    call = gateway.send(short(), f"{CHAT}?api-version=1&key={PRIVATE}", CREDENTIAL)
    failing = first.take()
    assert failing.headers["authorization"] == CREDENTIAL["authorization"]
    failing.reply(503, {})
    request = spare.take()
    request.answer()
    assert call.response().status == 200
    return request


@pytest.mark.parametrize("first", [{"engine": "openai"}, {}], ids=["provider", "own"])
def test_a_fallback_at_another_origin_gets_no_credential(start, fake, new_fake, first):
    request = request_at_fallback(start, fake, new_fake(), first, {})
    assert PRIVATE not in str(request.headers)
    assert request.path == f"{CHAT}?api-version=1"


def test_a_fallback_gets_the_credential_if_it_is_told_to(start, fake, new_fake):
    request = request_at_fallback(start, fake, new_fake(), {}, {"forward_credential": True})
    assert CREDENTIAL.items() <= request.headers.items()


def test_a_fallback_at_the_same_origin_gets_the_credential(start, fake):
    request = request_at_fallback(start, fake, fake, {}, {"url": f"{fake.url}/spare"})
    assert CREDENTIAL.items() <= request.headers.items()


def test_an_engine_beside_a_provider_does_not_get_the_providers_key(start, fake, new_fake):
    gateway = start(new_fake().url, fake.url, each=[{"engine": "openai"}])
    gateway.control("e0", "drain")
    gateway.send(short(), headers=CREDENTIAL)
    assert PRIVATE not in str(fake.take().headers)


@pytest.mark.parametrize("provider", [{"engine": "anthropic"}, {"metered": True}], ids=str)
def test_a_provider_gets_only_the_headers_of_its_api(start, fake, provider):
    gateway = start(fake.url, endpoint=provider, **keyed(a={}))
    of_the_api = VERSION | {"anthropic-beta": "b", "user-agent": "sdk", "x-stainless-lang": "py"}
    gateway.send(short(max_tokens=1), MESSAGES, as_key("a") | OF_AN_EDGE | of_the_api)
    headers = fake.take().headers
    assert of_the_api.items() <= headers.items()
    assert headers.keys() & OF_AN_EDGE.keys() == set()


def test_an_engine_of_ones_own_gets_cookies_and_tokens_but_not_the_key(start, fake):
    headers = as_key("a") | {name: CREDENTIAL[name] for name in ("cookie", "x-auth-token")}
    start(fake.url, **keyed(a={})).send(short(), f"{CHAT}?code=1", headers)
    request = fake.take()
    assert request.headers.keys() & CREDENTIAL.keys() == {"cookie", "x-auth-token"}
    assert request.path == f"{CHAT}?code=1"


def test_without_keys_a_provider_gets_the_key_and_no_cookie(start, fake):
    start(fake.url, endpoint={"engine": "openai"}).send(short(), headers=CREDENTIAL)
    passed = fake.take().headers.keys() & CREDENTIAL.keys()
    assert passed == {"authorization", "x-api-key", "openai-organization"}


@pytest.mark.parametrize("own_key", [False, True], ids=["forwarded", "replaced"])
@pytest.mark.parametrize("place", ["cookie", "x-auth-token", "authorization", "?key", "?api_key"])
def test_a_verdict_says_nothing_of_a_strangers_prompt(start, fake, place, own_key):
    endpoint = {"api_key_env": "OWN"} if own_key else {}
    gateway = start(fake.url, endpoint=endpoint, env={"OWN": "own"})

    def verdict(who):
        where = (f"{CHAT}{place}={who}",) if place[0] == "?" else (CHAT, {place: who})
        call = gateway.send(sharer("a"), *where)
        fake.take(call).answer(usage=usage(1500, 1400))
        return gateway.journal.ended(call)["gate"]

    assert [verdict("ann"), verdict("bob"), verdict("ann")] == ["lone", "lone", "warm"]


def test_an_open_relay_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("OWN", "own")
    path = tmp_path / "warmgate.yaml"

    def check(**settings):
        config = configuration("http://127.0.0.1:1", endpoint={"api_key_env": "OWN"})
        path.write_text(yaml.safe_dump(config | {"listen": "0.0.0.0:0"} | settings))
        return warmgate("check", "-c", path)

    refused = check()
    assert refused.returncode == 2
    assert "allow_anonymous" in refused.stdout + refused.stderr
    assert check(allow_anonymous=True).returncode == 0
    assert check(keys=[{"name": "app", "key_env": "OWN"}]).returncode == 0
    assert check(listen="127.0.0.1:0").returncode == 0
    # No machine has this address, so nothing would listen even if it were let through.
    by_flag = warmgate("serve", "-c", path, "--listen", "192.0.2.1:0")
    assert by_flag.returncode != 0
    assert "allow_anonymous" in by_flag.stderr
