"""Canaries."""

import json
from collections import Counter

import pytest
import yaml

from harness.bodies import MODEL, document, sharer, short
from harness.conversations import Conversation
from harness.gateway import configuration
from harness.programs import warmgate
from harness.provider_bodies import RESPONSES, response


def canary(stable=3, new=1, **route):
    variants = [
        {"name": "stable", "weight": stable, "endpoints": ["e0"]},
        {"weight": new, "endpoints": ["e1"], "upstream_model": "next"},
    ]
    return {"routes": [{"model": MODEL, "variants": variants, **route}]}


@pytest.fixture
def urls(engine):
    return [engine("vllm", "--step-time", "1ms", model=name).url for name in (MODEL, "next")]


def side_of(gateway, body, path="/v1/chat/completions", headers=None):
    call = gateway.send(body, path, headers)
    assert call.response().status == 200, call.response().read()
    call.response().read()
    call.leave()
    return call.response().headers["x-warmgate-variant"]


def test_conversations_divide_by_weight_and_stay_on_their_side_at_any_gateway(start, urls):
    gateways = [start(*urls, **canary()) for _ in range(2)]
    conversations = [Conversation(f"c{number}", 100) for number in range(120)]
    first = [side_of(gateways[0], each.next_body()) for each in conversations]
    assert 20 <= Counter(first)["e1"] <= 40
    assert [side_of(gateways[1], each.next_body()) for each in conversations] == first

    gateways[0].reload(*urls, **canary(stable=1))
    later = [side_of(gateways[0], each.next_body()) for each in conversations]
    assert set(zip(first, later, strict=True)) == {
        ("stable", "stable"),
        ("stable", "e1"),
        ("e1", "e1"),
    }


def test_a_session_id_keeps_rewritten_prompts_together(start, urls):
    gateway = start(*urls, **canary(1, 1))
    sides = [
        {
            side_of(gateway, short(turn, max_tokens=1), headers={"x-session-id": f"s{id}"})
            for turn in range(4)
        }
        for id in range(10)
    ]
    assert set(map(frozenset, sides)) == {frozenset(["stable"]), frozenset(["e1"])}


def test_a_stored_response_keeps_its_conversation_on_a_side_that_has_no_weight(start, urls):
    gateway = start(*urls, **canary(0, 1))
    first = gateway.send(response(model=MODEL) | {"input": "Hello"}, RESPONSES).response().json()
    gateway.reload(*urls, **canary(1, 0))
    body = response(model=MODEL, previous_response_id=first["id"]) | {"input": "More"}
    assert side_of(gateway, body, RESPONSES) == "e1"


def test_the_report_and_the_metrics_compare_the_sides(start, urls):
    gateway = start(*urls, **canary(1, 1))
    sides = Counter(side_of(gateway, short(number, max_tokens=1)) for number in range(20))
    gateway.settle()
    groups = json.loads(gateway.journal.command("report", "--by", "variant", "--json"))["groups"]
    assert {group["variant"]: group["calls"]["count"] for group in groups} == sides
    table = gateway.journal.command("report", "--by", "variant").partition("Side by side")[2]
    assert [line.split()[:2] for line in table.splitlines()[2:4]] == [
        [str(sides[name]), "0.0%"] for name in ("e1", "stable")
    ]
    labels = 'route="m",variant="stable",terminal="ok"'
    assert gateway.metrics()[f"route_requests_total{{{labels}}}"] == sides["stable"]
    models = {(r["variant"], r["upstream_model"]) for r in gateway.journal.records("call_ended")}
    assert models == {("stable", MODEL), ("e1", "next")}


def test_a_canary_that_is_out_falls_back_under_the_stable_name(start, urls):
    gateway = start(*urls, **canary(0, 1, fallback=[{"endpoint": "e0"}]))
    gateway.control("e1", "drain")
    ended = gateway.journal.ended(gateway.send(short(max_tokens=1)))
    assert (ended["terminal"], ended["endpoint"], ended["upstream_model"]) == ("ok", "e0", MODEL)
    table = gateway.journal.command("report", "--by", "variant").partition("Side by side")[2]
    assert table.splitlines()[2].split()[:3] == ["1", "0.0%", "100.0%"]
    assert gateway.metrics()['route_fallbacks_total{route="m",variant="e1"}'] == 1


def test_an_endpoint_of_a_side_is_no_fallback_there(start, urls):
    gateway = start(*urls, **canary(1, 0, fallback=[{"endpoint": "e0"}]))
    assert "fallback" not in gateway.journal.ended(gateway.send(short(max_tokens=1)))


def test_a_pin_is_warmed_on_every_side(start, urls):
    gateway = start(*urls, **canary())
    assert gateway.pin(sharer("a", document("pin"))).status == 202
    for name, model in (("e0", MODEL), ("e1", "next")):
        assert gateway.journal.wait_for("prewarm_began", endpoint=name)["upstream_model"] == model


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (canary(0, 0), "every weight is 0"),
        (canary(endpoints=["e0"]), "variants stand in place of endpoints"),
        (canary(-1), "weight"),
        (canary(model="*", fallback=[{"endpoint": "e0"}]), "needs a `model`"),
    ],
)
def test_a_bad_canary_is_refused_with_its_cause(tmp_path, settings, words):
    config = configuration("http://127.0.0.1:1", "http://127.0.0.1:2", **settings)
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(config))
    result = warmgate("check", "-c", tmp_path / "c.yaml")
    assert result.returncode == 2
    assert words in result.stderr
