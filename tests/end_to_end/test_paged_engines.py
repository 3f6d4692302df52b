"""In front of vLLM and SGLang: detection, health, cache reports and restarts."""

import pytest

from harness.bodies import document, sharer, short, usage
from harness.client import metrics
from harness.fake_endpoint import take_from
from harness.gateway import PROBED_OFTEN

KINDS = ["vllm", "sglang"]
NO_REWARM = {"prewarm": {"rewarm": 0}}


def usage_of(gateway, body):
    call = gateway.send(body)
    assert call.response().status == 200
    return gateway.journal.ended(call)["usage"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_engine_and_the_size_of_its_cache_are_detected(start, engine, kind):
    gateway = start(engine(kind, "--cache-tokens", "64000").url)
    expected = {"state": "up", "engine": kind, "cache_tokens": 64000, "kv_usage": 0}
    assert gateway.endpoints()["e0"].items() >= expected.items()
    assert gateway.journal.wait_for("endpoint_changed")["engine"] == kind


@pytest.mark.parametrize("kind", KINDS)
def test_hits_are_journaled_and_counted_against_those_that_were_reachable(start, engine, kind):
    gateway = start(engine(kind, "--step-time", "1ms").url)
    cold, warm = (usage_of(gateway, sharer(label, max_tokens=1)) for label in "ab")
    assert cold.get("cache_read_tokens", 0) == 0
    assert 1400 < warm["cache_read_tokens"] <= warm["input_tokens"]
    cache, samples = gateway.load()["cache"], metrics(gateway.admin)
    assert warm["cache_read_tokens"] == cache["hit_tokens"] <= cache["reachable_tokens"]
    assert cache["reachable_tokens"] <= warm["input_tokens"]
    assert cache == {name: samples[f"warmgate_cache_{name}_total"] for name in cache}


def test_a_miss_counts_as_reachable_if_another_endpoint_had_the_prefix(start, engine):
    sims = [engine("vllm", "--step-time", "1ms") for _ in range(2)]
    gateway = start(*(sim.url for sim in sims), route={"policy": "round_robin"})
    for label in "ab":
        assert usage_of(gateway, sharer(label, max_tokens=1))["cache_read_tokens"] == 0
    cache = gateway.load()["cache"]
    assert cache["hit_tokens"] == 0
    assert 1400 < cache["reachable_tokens"] < 1600


def test_a_declared_engine_is_believed_whatever_it_calls_itself(start, new_paged):
    fake = new_paged("behind-a-proxy")
    assert start(fake.url).endpoints()["e0"]["engine"] == "generic"
    assert fake.asked["/metrics"] == 0
    declared = start(fake.url, endpoint={"engine": "vllm"}).endpoints()["e0"]
    assert (declared["engine"], declared["cache_tokens"]) == ("vllm", fake.CACHE_TOKENS)


def test_vllm_is_down_when_its_health_fails_though_it_lists_its_models(start, new_paged):
    fake = new_paged("vllm")
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    fake.statuses["/health"] = 503
    gateway.wait_for_state("down")
    gateway.wait_for_log("/health got status 503")
    call = gateway.send_waiting("engine_unavailable", short())
    fake.statuses.clear()
    fake.serve(call)
    assert gateway.endpoints()["e0"]["engine"] == "vllm"


def test_sglang_is_not_made_to_generate_for_its_health(start, new_paged):
    fake = new_paged("sglang")
    fake.pages["/ready"] = b""
    assert start(fake.url).state() == "up"
    assert (fake.asked["/health"], fake.asked["/metrics"]) == (0, 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("status", [404, 500])
def test_an_engine_without_metrics_serves_and_never_seems_to_restart(
    start, new_paged, kind, status
):
    fake = new_paged(kind)
    fake.statuses["/metrics"] = status
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    fake.wait_for_probe()
    fake.serve(gateway.send(short()))
    assert "kv_usage" not in gateway.endpoints()["e0"]
    gateway.stop()
    assert gateway.journal.states("e0") == ["up"]


@pytest.mark.parametrize("kind", KINDS)
def test_while_the_cache_is_full_a_call_goes_only_when_another_ends(start, new_paged, kind):
    fake = new_paged(kind)
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    running = [fake.take(gateway.send(short(label))) for label in "ab"]
    fake.kv_usage = 0.99
    gateway.wait_for(lambda: gateway.endpoints()["e0"]["kv_usage"] == 0.99, "the report")
    first, *others = (gateway.send_waiting("kv_pool", short(label)) for label in "cde")
    running.pop().answer()
    fake.take(first)
    fake.wait_for_probe()
    assert gateway.waiting("kv_pool") == 2
    fake.kv_usage = 0.5
    for call in others:
        fake.take(call)


def test_a_call_avoids_an_engine_whose_cache_is_full(start, new_paged):
    fakes = [new_paged(), new_paged()]
    fakes[0].kv_usage = 1
    gateway = start(*(fake.url for fake in fakes))
    placed = []
    for label in "abcdef":
        gateway.send(sharer(label, document(label)))
        placed.append(take_from(fakes)[0])
    assert placed.count(0) <= 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_restart_between_two_probes_makes_the_cache_cold(start, new_paged, kind):
    fake = new_paged(kind)
    fake.prompt_tokens = 5000
    gateway = start(fake.url, endpoint=PROBED_OFTEN, route=NO_REWARM)

    def verdict(label):
        call = gateway.send(sharer(label))
        fake.take(call).answer(usage=usage(1510, 1500))
        return gateway.journal.ended(call)["gate"]

    assert [verdict("a"), verdict("b")] == ["lone", "warm"]
    fake.prompt_tokens += 3000
    fake.wait_for_probe()
    assert verdict("c") == "warm"

    # vLLM says when it started. SGLang's only sign is a counter that falls.
    if kind == "vllm":
        fake.started_at += 60
    else:
        fake.prompt_tokens = 0
    gateway.journal.wait_for_states("e0", "up", "up")
    assert verdict("d") == "lone"


def test_a_burst_is_not_held_for_vllm_which_shares_a_prefix_by_itself(start, new_paged):
    fake = new_paged("vllm")
    gateway = start(fake.url)
    calls = [gateway.send(sharer(label, stream=True)) for label in "abc"]
    for request in [fake.take(call) for call in calls]:
        request.answer()
    assert sorted(gateway.journal.verdicts(*calls)) == ["lone", "no_gain", "no_gain"]


def test_a_burst_follows_its_lead_at_sglang(start, new_paged):
    fake = new_paged("sglang")
    gateway = start(fake.url)
    lead = fake.take(gateway.send(sharer("lead", stream=True)))
    held = gateway.send_held(sharer("held", stream=True))
    lead.answer()
    fake.serve(held)


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({"prompt_cache_key": "other"}, "warm"),
        ({"output_config": {"effort": "low"}}, "lone"),
        ({"cache_salt": "other"}, "lone"),
    ],
    ids=str,
)
def test_a_field_splits_a_prefix_only_if_the_engines_cache_does(start, new_paged, fields, verdict):
    fake = new_paged("sglang")
    gateway = start(fake.url)
    calls = []
    for body in (sharer("a"), sharer("b", **fields)):
        calls.append(gateway.send(body))
        fake.serve(calls[-1])
    assert gateway.journal.verdicts(*calls) == ["lone", verdict]
