"""Data-parallel ranks behind one port."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import zmq

from harness import client
from harness.bodies import document, sharer, short
from harness.gateway import PROBED_OFTEN
from harness.programs import DEADLINE_S

RANKS = [f"e0@rank{number}" for number in range(4)]
both_engines = pytest.mark.parametrize("kind", ["vllm", "sglang"])


def vllm_ranks(*labels):
    return "".join(f'vllm:kv_cache_usage_perc{{engine="{label}"}} 0\n' for label in labels)


@both_engines
def test_a_burst_is_computed_once_and_others_use_every_rank(start, engine, kind):
    sim = engine(kind, "--ranks", "4", "--step-time", "1ms", "--prefill-rate", "1000000")
    gateway = start(sim.url)
    calls = gateway.send_together([sharer(number, stream=True) for number in range(4)])
    assert len({gateway.journal.ended(call)["endpoint"] for call in calls}) == 1
    assert sim.count("prompt_tokens_computed") < 1.2 * 1500
    others = [gateway.send(sharer(number, document(number))) for number in range(40)]
    assert {gateway.journal.ended(call)["endpoint"] for call in others} == set(RANKS)


@both_engines
@pytest.mark.parametrize(("ranks", "sizes"), [("auto", [16_000] * 4), (1, [64_000])])
def test_each_rank_has_its_own_size(start, engine, kind, ranks, sizes):
    sim = engine(kind, "--ranks", "4", "--cache-tokens", "16000")
    gateway = start(sim.url, endpoint={"ranks": ranks})
    members = [each for each in gateway.endpoints().values() if each["state"] == "up"]
    assert [each["cache_tokens"] for each in members] == sizes


def test_the_header_counts_from_the_servers_first_rank_and_replaces_a_clients(start, new_paged):
    fake = new_paged()
    fake.pages["/metrics"] = vllm_ranks(4, 5).replace('"5"} 0', '"5"} 0.5').encode()
    gateway = start(fake.url)
    assert [gateway.endpoints()[name]["kv_usage"] for name in RANKS[:2]] == [0, 0.5]
    gateway.control(RANKS[0], "drain")
    call = gateway.send(short(), headers={"x-data-parallel-rank": "0"})
    request = fake.take(call)
    assert request.headers["x-data-parallel-rank"] == "1"
    request.answer()


def test_the_servers_name_and_limit_apply_to_all_its_ranks(start, engine):
    gateway = start(engine("vllm", "--ranks", "4").url, endpoint={"max_in_flight": 10})
    assert [gateway.endpoints()[name]["permits"] for name in RANKS] == [3, 3, 2, 2]
    gateway.control("e0", "drain")
    assert [gateway.state(name) for name in RANKS] == ["draining"] * 4


def test_ranks_follow_a_restart(start, new_paged):
    fake = new_paged()
    fake.more_metrics = vllm_ranks(1)
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    gateway.wait_for(lambda: list(gateway.endpoints()) == RANKS[:2], "two ranks")
    fake.more_metrics, fake.started_at = "", fake.started_at + 1
    gateway.wait_for(lambda: list(gateway.endpoints()) == ["e0"], "one")
    fake.serve(gateway.send(short()))


def test_a_servers_drain_and_role_outlast_a_change_of_its_ranks(start, new_paged):
    fake, other = new_paged(), new_paged()
    fake.more_metrics = vllm_ranks(1)
    gateway = start(fake.url, other.url, endpoint=PROBED_OFTEN)
    gateway.control("e0", "drain")
    assert gateway.post_admin("/endpoints/e0/role", {"role": "prefill"}).status == 200
    fake.more_metrics = vllm_ranks(1, 2, 3)

    def is_inherited():
        last = gateway.endpoints().get(RANKS[3], {})
        return (last.get("state"), last.get("role")) == ("draining", "prefill")

    gateway.wait_for(is_inherited, "the new rank")


def test_a_layout_that_could_not_be_read_is_asked_for_again(start, new_paged):
    fake = new_paged("sglang")
    fake.pages["/server_info"], fake.statuses["/server_info"] = {"dp_size": 4}, 500
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    fake.statuses.clear()
    gateway.wait_for(lambda: list(gateway.endpoints()) == RANKS, "four ranks")


def test_an_id_with_no_owner_is_fetched_from_the_only_server(start, new_paged):
    fake = new_paged()
    gateway = start(fake.url, endpoint={"ranks": 2})
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(client.ask, gateway.address, "DELETE", "/v1/responses/r")
        fake.take().reply(200, {})
    assert answer.result().status == 200


@both_engines
def test_each_ranks_kv_events_are_taken_from_where_the_engine_says(start, new_paged, cleanup, kind):
    context = zmq.Context()
    context.setsockopt(zmq.RCVTIMEO, 1000 * DEADLINE_S)
    cleanup.callback(context.destroy, linger=0)
    fake = new_paged(kind)
    publishers = [context.socket(zmq.XPUB) for _ in range(2 if kind == "vllm" else 1)]
    ports = [each.bind_to_random_port("tcp://127.0.0.1") for each in publishers]
    fake.more_metrics = vllm_ranks(1) if kind == "vllm" else ""
    fake.pages["/kv_event_sources"] = {
        rank: {"endpoint": f"tcp://*:{port}"} for rank, port in enumerate(ports)
    }
    fake.pages["/server_info"] = {"dp_size": 1, "kv_events": {"endpoint_port_base": ports[0]}}
    start(fake.url)
    assert [each.recv() for each in publishers] == [b"\x01"] * len(ports)


def test_prompts_behind_tls_are_not_fetched_in_the_clear(start, new_paged, behind_nghttpx, ca):
    fake = new_paged()
    fake.pages["/kv_event_sources"] = {0: {"endpoint": "tcp://*:1"}}
    gateway = start(behind_nghttpx(fake).url, endpoint={"ca": ca.cert})
    assert gateway.endpoints()["e0"]["engine"] == "vllm"
    assert not gateway.endpoints()["e0"].get("kv_events")


def test_sglangs_decoder_is_told_the_prefills_rank(start, new_paged):
    prefill, decode = new_paged("sglang"), new_paged("sglang")
    each = [{"role": "prefill", "ranks": 2}, {"role": "decode"}]
    gateway = start(prefill.url, decode.url, each=each)
    gateway.control(RANKS[0], "drain")
    gateway.send(short())
    legs = prefill.take(), decode.take()
    assert [leg.json()["disagg_prefill_dp_rank"] for leg in legs] == [1, 1]
    assert [leg.headers.get("x-data-parallel-rank") for leg in legs] == ["1", None]
