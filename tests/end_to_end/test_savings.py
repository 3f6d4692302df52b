"""Claimed savings, against the same traffic with the gate off."""

import pytest

from harness.bodies import (
    DONE,
    FINISH,
    assistant,
    chat,
    delta,
    document,
    sharer,
    system,
    usage,
    user,
)
from harness.client import get
from harness.provider_bodies import GPT_ANY_PREFIX, GPT_BREAKPOINTS, VERSION
from harness.wire import event

BURSTS = 2
BURST = 6
# A prefix takes half a second, so that a burst is whole before its first call answers.
SLOW = ["--prefill-rate", "6000"]
KNOWN, BOUNDED = True, False


def send_bursts(gateways, target, stream):
    size = 2500 if target.kind == "llama.cpp" else 12_000
    for burst in range(BURSTS):
        bodies = [target.body(n, document(burst, size), stream=stream) for n in range(BURST)]
        shares = [bodies[at :: len(gateways)] for at in range(len(gateways))]
        sent = [
            gateway.send_together(share, target.path, VERSION)
            for gateway, share in zip(gateways, shares, strict=True)
        ]
        for call in (call for calls in sent for call in calls):
            assert call.response().status == 200, call.response().read()
            call.response().read()
    for gateway in gateways:
        gateway.settle()
    return target.work()


def claims_of(gateway):
    """The net saving in tokens and dollars, which the console and the metrics must agree with."""
    savings, metrics = gateway.journal.report()["savings"], gateway.metrics()
    assert get(gateway.admin, "/v1/report").json()["total"]["savings"] == savings
    tokens, usd_micros = savings["net_tokens"], savings.get("net_estimated_usd_micros", 0)
    assert tokens == metrics["saved_tokens_total"] - metrics["prewarm_computed_tokens_total"]
    usd = metrics["saved_usd_total"] - metrics['estimated_cost_usd_total{of="prewarms"}']
    assert usd_micros == pytest.approx(usd * 1e6, abs=1)
    assert savings["unknown"] == metrics["savings_unknown"]
    return tokens, usd_micros, savings["lower_bound"]


def check(gateways, off, on, is_known):
    tokens, usd_micros, lower_bounds = zip(*map(claims_of, gateways), strict=True)
    claims = sum(tokens), sum(usd_micros)
    truths = off.computed - on.computed, off.usd_micros - on.usd_micros
    print(f"claimed {claims} of {truths}")
    assert not (is_known and any(lower_bounds))
    for claimed, true in zip(claims, truths, strict=True):
        assert claimed <= true + 0.02 * abs(true)
        assert any(lower_bounds) or claimed >= true - 0.1 * abs(true)


@pytest.mark.parametrize(
    ("kind", "mode", "stream", "is_known"),
    [
        ("anthropic", "auto", True, KNOWN),
        ("anthropic", "always", False, KNOWN),
        ("anthropic", "auto", False, BOUNDED),
        (GPT_ANY_PREFIX, "auto", True, KNOWN),
        (GPT_ANY_PREFIX, "always", False, KNOWN),
        (GPT_BREAKPOINTS, "auto", True, BOUNDED),
        ("vllm", "always", True, KNOWN),
        ("sglang", "auto", True, BOUNDED),
        ("sglang", "always", False, BOUNDED),
        ("generic", "auto", False, BOUNDED),
    ],
)
def test_a_saving_is_never_above_the_truth(start, start_target, kind, mode, stream, is_known):
    def run(mode):
        target = start_target(kind, *SLOW)
        gateway = start(target.server.url, **target.settings(prewarm={"mode": mode}))
        return gateway, send_bursts([gateway], target, stream)

    (_, off), (gateway, on) = run("off"), run(mode)
    assert gateway.journal.records("prefix_held")
    check([gateway], off, on, is_known)


@pytest.mark.parametrize("copies", [False, True], ids=["default flags", "copies"])
def test_nor_is_it_on_a_real_llama_server(start, start_target, tmp_path, copies):
    flags = ["-np", "4", "--no-kv-unified", "--slot-save-path", tmp_path] if copies else []

    def run(mode):
        target = start_target("llama.cpp", *flags)
        gateway = start(target.server.url, **target.settings(prewarm={"mode": mode}))
        return gateway, send_bursts([gateway], target, True)

    (_, off), (gateway, on) = run("off"), run("auto")
    check([gateway], off, on, BOUNDED)


def test_waits_behind_a_peer_count(start, start_target, redis):
    def run(mode):
        target = start_target("anthropic", *SLOW)
        settings = target.settings(prewarm={"mode": mode})
        settings |= redis.joined(secret=f"a secret for {mode} alone", env=settings["env"])
        gateways = [start(target.server.url, **settings) for _ in range(2)]
        for gateway in gateways:
            gateway.wait_for(lambda g=gateway: g.load()["cluster"]["peers"] == 1, "its peer")
        return gateways, send_bursts(gateways, target, True)

    (_, off), (gateways, on) = run("off"), run("auto")
    assert any(gateway.journal.records("prefix_held", warmer="peer") for gateway in gateways)
    check(gateways, off, on, KNOWN)


def test_a_call_behind_two_leads_is_credited_each_token_once(start, fake):
    gateway = start(fake.url, endpoint={"engine": "openai"}, route={"model": "*"})
    fields = {"model": GPT_ANY_PREFIX, "stream": True, "stream_options": {"include_usage": True}}
    opening = system(document("opening")), user(document("turn")), assistant("Yes")
    first = fake.take(gateway.send(sharer("a", document("opening"), **fields)))
    waiting = [gateway.send_held(chat(*opening, user(label), **fields)) for label in "bc"]
    first.stream(delta())
    second = fake.take(waiting[0])
    gateway.wait_for_waiting("prefix_held", 1)
    second.stream(delta())
    last = fake.take(waiting[1])
    for request, counts in [(first, (1510, 0)), (second, (3010, 0)), (last, (3010, 3000))]:
        request.end_stream(FINISH, event({"choices": [], "usage": usage(*counts)}), DONE)
    assert len(gateway.journal.holds(waiting[1])) == 2
    gateway.stop()
    assert gateway.journal.report()["savings"]["tokens"] == 3000
