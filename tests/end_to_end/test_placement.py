"""The choice among a route's endpoints: policies, lists of models, and moves."""

import pytest

from harness.bodies import MODEL, delta, document, sharer, short
from harness.client import metrics
from harness.fake_endpoint import served_by, take_from
from harness.gateway import PROBED_OFTEN

POLICIES = ["prefix", "least_load", "round_robin"]


@pytest.fixture
def pair(new_fake):
    return [new_fake(), new_fake()]


def urls(fakes):
    return [fake.url for fake in fakes]


@pytest.mark.parametrize(
    "body",
    [short, lambda label: sharer(label, document(label)), lambda _: {"model": "m", "messages": 7}],
    ids=["short", "unrelated", "unreadable"],
)
def test_calls_that_share_nothing_go_to_the_least_loaded_endpoint(start, pair, body):
    gateway = start(*urls(pair))
    for label in "abcd":
        gateway.send(body(label))
        take_from(pair)
    assert [endpoint["running"] for endpoint in gateway.load()["endpoints"]] == [2, 2]


def test_a_cold_burst_stays_on_one_endpoint(start, pair):
    gateway = start(*urls(pair))
    calls = [gateway.send(sharer(number, stream=True)) for number in range(4)]
    gateway.wait_for_waiting("prefix_held", 3)
    at, lead = take_from(pair)
    lead.answer()
    pair[at].serve(*(call for call in calls if not lead.is_of(call)))


def test_a_large_cold_burst_pays_once_on_each_endpoint_that_it_uses(start, pair):
    gateway = start(*urls(pair))
    calls = [gateway.send(sharer(number, stream=True)) for number in range(32)]
    gateway.wait_for_waiting("prefix_held", 31)
    loads = zip(pair, gateway.load()["endpoints"], strict=True)
    warmers = [fake.take() for fake, load in loads if load["running"] or load["prewarms"]]
    assert [fake.untaken() for fake in pair] == [[], []]
    for warmer in warmers:
        warmer.answer()
    for _ in range(31):
        take_from(pair)[1].answer()
    assert sorted(gateway.journal.verdicts(*calls)) == ["held"] * 31 + ["lead"]


def test_a_hot_prefix_spreads_and_each_replica_is_warmed_once(start, engine):
    sims = [engine("vllm") for _ in range(3)]
    gateway = start(*urls(sims))

    def send_endless(number):
        call = gateway.send(sharer(number, stream=True, max_tokens=5000))
        call.response().next_event()
        return call.response().headers["x-warmgate-endpoint"]

    used = set()
    for number in range(150):
        used.add(send_endless(number))
        if len(used) == len(sims):
            break
    for sim in sims:
        assert metrics(sim.address)["sim_prompt_tokens_cached_total"] > 1200
    gateway.hang_up()
    gateway.stop()
    assert [record["cause"] for record in gateway.journal.records("prewarm_began")] == [
        "spread"
    ] * 2


def test_a_later_sharer_goes_where_the_prefix_is_warm_though_it_is_busier(start, pair):
    gateway = start(*urls(pair))
    first = gateway.send(sharer("first", stream=True))
    at, request = take_from(pair)
    request.stream(delta())
    first.response().next_event()
    pair[at].serve(gateway.send(sharer("later")))


def test_new_prefixes_spread_and_two_gateways_agree_on_where(start, pair):
    bodies = [sharer("a", document(f"prefix-{number}")) for number in range(12)]
    first, second = (
        [served_by(gateway, pair, body) for body in bodies]
        for gateway in (start(*urls(pair)), start(*urls(pair)))
    )
    assert first == second
    assert set(first) == {0, 1}


def test_round_robin_takes_turns_whatever_is_warm_or_busy(start, new_fake):
    fakes = [new_fake() for _ in range(3)]
    gateway = start(*urls(fakes), route={"policy": "round_robin"})
    fakes[0].take(gateway.send(short("running")))
    assert [served_by(gateway, fakes, sharer(label)) for label in "abcdef"] == [1, 2, 0, 1, 2, 0]


def test_least_load_avoids_the_busy_endpoint_whatever_is_warm(start, new_fake):
    fakes = [new_fake() for _ in range(3)]
    gateway = start(*urls(fakes), route={"policy": "least_load"})
    running = gateway.send(sharer("running", stream=True))
    fakes[0].take(running).stream(delta())
    running.response().next_event()
    assert [served_by(gateway, fakes, sharer(label)) for label in "abcd"] == [1, 2, 1, 2]


@pytest.mark.parametrize("policy", POLICIES)
def test_a_model_goes_only_to_the_replicas_that_list_it(start, engine, policy):
    fast = ("--step-time", "1ms")
    sims = [engine("vllm", *fast), engine("vllm", *fast, "--model", "lora")]
    gateway = start(*urls(sims), route={"model": "*", "policy": policy, "retries": 0})
    calls = [gateway.send(short(number, model="lora", max_tokens=1)) for number in range(8)]
    for call in calls:
        assert call.response().status == 200
        assert call.response().headers["x-warmgate-endpoint"] == "e1"


def test_a_lora_is_followed_as_it_is_loaded_and_unloaded(start, new_paged):
    fakes = [new_paged(models=[MODEL, "lora"]), new_paged()]
    route = {"model": "*", "policy": "round_robin"}
    gateway = start(*urls(fakes), route=route, endpoint=PROBED_OFTEN)

    def servers(model):
        return {served_by(gateway, fakes, short(label, model=model)) for label in "ab"}

    assert (servers(MODEL), servers("lora")) == ({0, 1}, {0})
    assert servers("listed-by-none") == {0, 1}
    fakes[0].models, fakes[1].models = fakes[1].models, fakes[0].models
    for fake in fakes:
        fake.wait_for_probe()
    assert servers("lora") == {1}


def test_a_call_waits_for_the_replica_that_lists_its_model(start, new_paged):
    holder, other = new_paged(models=[MODEL, "lora"]), new_paged()
    endpoint = {**PROBED_OFTEN, "max_in_flight": 1}
    gateway = start(holder.url, other.url, route={"model": "*"}, endpoint=endpoint)
    running = holder.take(gateway.send(short("running", model="lora")))
    call = gateway.send_waiting("engine_busy", short(model="lora"))
    other.serve(gateway.send(short()))
    holder.health = "down"
    gateway.wait_for_waiting("engine_unavailable", 1)
    running.answer()
    holder.health = "up"
    holder.serve(call)


def test_a_queued_call_moves_to_an_endpoint_that_has_become_free(start, pair):
    gateway = start(*urls(pair), endpoint={"max_in_flight": 1})
    running = {}
    for label in "ab":
        gateway.send(short(label))
        at, running[at] = take_from(pair)
    call = gateway.send_waiting("engine_busy", short("queued"))
    other = gateway.endpoints()["e0"]["waiting"]
    running[other].answer()
    pair[other].serve(call)
    assert metrics(gateway.admin)["warmgate_moves_total"] == 1
