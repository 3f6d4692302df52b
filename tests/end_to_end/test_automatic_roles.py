"""Engines whose role is `auto`."""

from collections import Counter

import pytest

from harness.bodies import document, sharer
from harness.client import get
from harness.gateway import PROBED_OFTEN

AUTO = {"endpoint": {"role": "auto", **PROBED_OFTEN}}


def roles_of(gateway):
    return {name: e["role"] for name, e in gateway.endpoints().items() if e["state"] == "up"}


def wait_for_roles(gateway, **counts):
    gateway.wait_for(lambda: Counter(roles_of(gateway).values()) == counts, counts)


def long_prompts(gateway, count):
    bodies = [
        sharer(n, document(f"long {n}", 8000), stream=True, max_tokens=2) for n in range(count)
    ]
    return gateway.send_together(bodies)


@pytest.fixture
def fleet(engine):
    def fleet(kind):
        roles = ["both"] * 4 if kind == "vllm" else ["prefill", "prefill", "decode", "decode"]
        engines = [engine(kind, "--role", role, "--prefill-rate", "10000") for role in roles]
        each = [{"bootstrap_port": sim.address[1]} for sim in engines]
        return engines, {"each": each, **AUTO}

    return fleet


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_a_backlog_of_prompts_takes_a_decoder_and_no_call_fails(start, fleet, kind):
    engines, settings = fleet(kind)
    gateway = start(*(sim.url for sim in engines), **settings)
    wait_for_roles(gateway, prefill=2, decode=2)
    # SGLang's decoders have a leg of each call that has been sent, and must finish those first.
    calls = long_prompts(gateway, 30)
    wait_for_roles(gateway, prefill=3, decode=1)
    calls += long_prompts(gateway, 4)
    assert {gateway.journal.ended(call)["terminal"] for call in calls} == {"ok"}
    [move] = [
        r for r in gateway.journal.records("endpoint_changed") if "projected" in r.get("cause", "")
    ]
    assert move["role"] == "prefill"
    if kind == "sglang":
        modes = [get(sim.address, "/model_info").json()["disaggregation_mode"] for sim in engines]
        assert modes == list(roles_of(gateway).values())


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_a_role_that_is_lost_is_filled(start, fleet, kind):
    engines, settings = fleet(kind)
    gateway = start(*(sim.url for sim in engines), **settings)
    wait_for_roles(gateway, prefill=2, decode=2)
    for name, role in roles_of(gateway).items():
        if role == "prefill":
            gateway.control(name, "drain")
    wait_for_roles(gateway, prefill=1, decode=1)
    assert gateway.journal.ended(long_prompts(gateway, 1)[0])["decode_endpoint"]


def test_an_operators_role_holds_until_it_is_automatic_again(start, fleet):
    engines, settings = fleet("vllm")
    gateway = start(*(sim.url for sim in engines), **settings)
    wait_for_roles(gateway, prefill=2, decode=2)
    entry = gateway.post_admin("/endpoints/e0/role", {"role": "both"}).json()
    assert (entry["role"], entry["automatic_role"]) == ("both", False)
    assert gateway.post_admin("/endpoints/e0/role", {"role": "auto"}).json()["automatic_role"]
    gateway.wait_for(lambda: roles_of(gateway).get("e0") in ("prefill", "decode"), "a role")


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_one_gateway_of_a_cluster_decides_and_the_other_follows(start, fleet, redis, kind):
    engines, settings = fleet(kind)
    gateways = [
        start(*(sim.url for sim in engines), **settings, **redis.joined()) for _ in range(2)
    ]
    for gateway in gateways:
        wait_for_roles(gateway, prefill=2, decode=2)
    for name, role in roles_of(gateways[0]).items():
        if role == "prefill":
            gateways[0].control(name, "drain")
    for gateway in gateways:
        wait_for_roles(gateway, prefill=1, decode=1)
    gateways[0].wait_for(lambda: roles_of(gateways[0]) == roles_of(gateways[1]), "agreement")
    calls = [long_prompts(gateway, 1)[0] for gateway in gateways]
    assert [g.journal.ended(c)["terminal"] for g, c in zip(gateways, calls, strict=True)] == [
        "ok",
        "ok",
    ]


def test_an_sglang_that_will_not_tell_its_role_gets_no_calls_until_it_does(start, new_paged):
    fake = new_paged("sglang")
    fake.statuses["/model_info"] = 429
    gateway = start(fake.url, **AUTO)
    gateway.wait_for_log("until its /model_info tells its role")
    assert gateway.state() == "draining"
    fake.statuses["/model_info"] = 404
    wait_for_roles(gateway, both=1)
