"""Tokens of an OIDC issuer in place of keys."""

import time

import pytest

from harness.bodies import short
from harness.issuer import Issuer, new_key
from harness.waiting import wait_until

TEAMS = [{"name": "search"}, {"name": "batch", "models": ["other"]}]


@pytest.fixture
def issuer(cleanup):
    issuer = Issuer()
    cleanup.callback(issuer.close)
    return issuer


@pytest.fixture
def gateway(start, start_sim, issuer):
    return start(start_sim("--model", "m").url, jwt=issuer.settings(), keys=TEAMS)


def call_with(gateway, token):
    call = gateway.send(short(), headers={"Authorization": f"Bearer {token}", "x-api-key": "none"})
    call.response().read()
    return call


def status_with(gateway, token):
    return call_with(gateway, token).response().status


def test_a_claim_chooses_the_key_and_the_subject_is_journaled(gateway, issuer):
    tokens = [
        issuer.token(),
        issuer.token("curve", "ES256", team=["staff", "search"], aud=["a", "warmgate"]),
    ]
    for token in tokens * 2:
        record = gateway.journal.ended(call_with(gateway, token))
        assert (record["terminal"], record["key"], record["subject"]) == ("ok", "search", "ann")
        assert token.split(".")[2] not in gateway.journal.text() + gateway.log()
    assert gateway.usage({"x-api-key": tokens[0]})["subject"] == "ann"
    assert status_with(gateway, issuer.token(team="batch")) == 403
    assert "names none" in call_with(gateway, issuer.token(team="x")).response().read().decode()
    assert issuer.fetches == 1


def test_a_bad_token_gets_401_with_its_cause(gateway, issuer):
    head, _, signature = issuer.token().split(".")
    causes = {
        issuer.token(exp=time.time() - 60): "expired at",
        issuer.token(exp=None): "has no expiry",
        issuer.token(nbf=time.time() + 300): "is not valid before",
        issuer.token(algorithm="none"): "is unsigned",
        issuer.token().rsplit(".", 1)[0] + ".": "is unsigned",
        issuer.token(aud="another"): 'is not for the audience "warmgate"',
        issuer.token(aud=None): "is not for the audience",
        issuer.token(iss="https://elsewhere.test"): 'has the issuer "https://elsewhere.test"',
        issuer.token(algorithm="HS256", key="k" * 32): 'has the algorithm "HS256"',
        issuer.token(algorithm="PS256"): "this gateway takes RS256, ES256",
        issuer.token(key=new_key("RS256")): "keys do not verify",
        issuer.token("curve", key=issuer.keys["first"]): "keys do not verify",
        issuer.token("unknown", key=issuer.keys["first"]): "is not known to have",
        f"{head}.{issuer.token(sub='bob').split('.')[1]}.{signature}": "keys do not verify",
        f"{head}.!.{signature}": "is malformed",
    }
    for token, cause in causes.items():
        response = call_with(gateway, token).response()
        assert response.status == 401
        assert cause in response.json()["error"]["message"]


def test_keys_are_rotated_and_a_withdrawn_one_ends_its_tokens(gateway, issuer):
    old = issuer.token()
    assert status_with(gateway, old) == 200
    issuer.keys = {"second": new_key("RS256")}
    wait_until(lambda: status_with(gateway, issuer.token("second")) == 200, "the new key")
    assert status_with(gateway, old) == 401


def test_a_token_that_was_verified_still_expires(start, start_sim, issuer, machine):
    gateway = start(
        start_sim("--model", "m").url, jwt=issuer.settings(), keys=TEAMS, env=machine.env
    )
    token = issuer.token()
    assert status_with(gateway, token) == 200
    machine.set_clock(3600)
    assert status_with(gateway, token) == 401


def test_an_issuer_that_is_down_stops_only_what_it_must(start, start_sim, issuer):
    issuer.is_up = False
    gateway = start(start_sim("--model", "m").url, jwt=issuer.settings(), keys=TEAMS)
    assert status_with(gateway, issuer.token()) == 503
    issuer.is_up = True
    wait_until(lambda: status_with(gateway, issuer.token()) == 200, "the keys")

    issuer.is_up = False
    assert status_with(gateway, issuer.token("unknown", key=issuer.keys["first"])) == 401
    gateway.wait_for_log("cannot fetch the issuer's keys", 2)
    assert status_with(gateway, issuer.token(sub="bob")) == 200
