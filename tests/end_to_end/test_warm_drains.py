"""A drained engine's conversations are warmed at the others."""

import pytest

from harness.bodies import PRIVATE, delta, short, usage
from harness.conversations import Conversation, hit_share
from harness.gateway import as_key, keyed

pytestmark = pytest.mark.concurrency

FAST = ("--prefill-rate", "400000", "--step-time", "1ms")


def wait_until_safe(gateway, name):
    gateway.wait_for(
        lambda: gateway.endpoints()[name]["safe_to_stop"], f"{name} to be safe to stop"
    )


def begin_at_e0(gateway, count, headers=None):
    others = [name for name in gateway.endpoints() if name != "e0"]
    for name in others:
        gateway.control(name, "drain")
    conversations = [Conversation(f"c{number}", 60_000) for number in range(count)]
    for conversation in conversations * 2:
        assert conversation.turn(gateway, headers)["endpoint"] == "e0"
    for name in others:
        gateway.control(name, "resume")
        gateway.wait_for_state("up", name)
    return conversations


def test_moved_conversations_hit_and_their_key_pays_nothing_for_that(start, engine):
    gateway = start(*(engine("vllm", *FAST).url for _ in range(3)), **keyed(team={}))
    conversations = begin_at_e0(gateway, 4, as_key("team"))
    spent = gateway.usage(as_key("team"))["spend"]
    assert not gateway.control("e0", "drain")["safe_to_stop"]
    wait_until_safe(gateway, "e0")
    assert gateway.usage(as_key("team"))["spend"] == spent
    turns = [conversation.turn(gateway, as_key("team")) for conversation in conversations]
    assert {turn["endpoint"] for turn in turns} == {"e1", "e2"}
    assert min(map(hit_share, turns)) > 0.95
    assert {record["cause"] for record in gateway.journal.records("prewarm_began")} == {"drain"}


@pytest.mark.parametrize("prewarm", [{"drain": "off"}, {"rewarm": 0}])
def test_with_warm_drains_off_no_turn_is_kept(start, engine, prewarm):
    gateway = start(*(engine("vllm", *FAST).url for _ in range(2)), route={"prewarm": prewarm})
    [conversation] = begin_at_e0(gateway, 1)
    assert gateway.load()["kept_turn_bytes"] == 0
    assert gateway.control("e0", "drain")["safe_to_stop"]
    assert hit_share(conversation.turn(gateway)) == 0


def test_kept_turns_are_bounded_and_go_with_their_key(start, engine):
    urls = [engine("vllm", *FAST).url for _ in range(2)]
    limits = {"max_buffered": "4MiB", "max_body": "1MiB"}
    keys = keyed(team={}, other={})
    gateway = start(*urls, limits=limits, **keys)
    begin_at_e0(gateway, 12, as_key("team"))
    assert 400_000 < gateway.load()["kept_turn_bytes"] <= 4 * 2**20 / 8
    gateway.reload(*urls, limits=limits, keys=keys["keys"][1:])
    assert gateway.load()["kept_turn_bytes"] == 0


def test_a_conversation_stays_until_it_is_warm_elsewhere_and_others_do_not(start, new_fake):
    old, new = new_fake(), new_fake()
    gateway = start(old.url, new.url)
    gateway.control("e1", "drain")
    earlier, latest = Conversation("earlier", 6000), Conversation("latest", 6000)

    def turn_at(fake, conversation):
        call = gateway.send(conversation.next_body(), headers={"Cookie": PRIVATE})
        fake.take(call).answer(usage=usage(1500, 1400))
        gateway.journal.ended(call)

    for conversation in (earlier, latest) * 2:
        turn_at(old, conversation)
    gateway.control("e1", "resume")
    standing = gateway.control("e0", "drain")
    assert (standing["state"], standing["prewarms"], standing["safe_to_stop"]) == (
        "draining",
        1,
        False,
    )

    prewarm = new.take_prewarm()
    assert prewarm.json()["messages"][0]["content"].startswith("latest")
    assert "cookie" not in prewarm.headers
    turn_at(old, earlier)
    turn_at(new, Conversation("newcomer", 100))
    prewarm.answer(usage=usage(1500))
    prewarm = new.take_prewarm()
    assert prewarm.json()["messages"][0]["content"].startswith("earlier")
    turn_at(new, latest)
    prewarm.answer(usage=usage(1500))
    wait_until_safe(gateway, "e0")
    turn_at(new, earlier)


def test_a_drain_stops_serving_at_its_limit(start, new_fake):
    old, new = new_fake(), new_fake()
    gateway = start(old.url, new.url, route={"prewarm": {"drain": "50ms"}})
    gateway.control("e1", "drain")
    conversation = Conversation("a", 6000)
    for _ in range(2):
        old.serve(gateway.send(conversation.next_body()))
    gateway.control("e1", "resume")
    gateway.control("e0", "drain")
    prewarm = new.take_prewarm()
    wait_until_safe(gateway, "e0")
    prewarm.answer(usage=usage(1500))


def test_a_prefill_engine_is_not_safe_to_stop_until_its_kv_has_been_used(start, new_paged):
    prefill, decode = new_paged(), new_paged()
    each = [{"role": "prefill"}, {"role": "decode"}]
    gateway = start(prefill.url, decode.url, each=each, route={"split": {"min_tokens": 0}})
    gateway.send(short(stream=True))
    prefill.take().answer(kv_transfer_params={"remote_block_ids": [1]})
    leg = decode.take()
    assert not gateway.control("e0", "drain")["safe_to_stop"]
    leg.stream(delta())
    wait_until_safe(gateway, "e0")
    leg.answer()
