"""An endpoint that is new, restarted or resumed gets the hottest prefixes before it serves."""

import pytest

from harness.bodies import (
    CHAT,
    COMPLETIONS,
    DOCUMENT,
    MODEL,
    PRIVATE,
    chat,
    document,
    error,
    sharer,
    short,
    system,
    usage,
    user,
)
from harness.client import metrics
from harness.codes import counts
from harness.fake_endpoint import FakeLlamaServer, served_by, take_from
from harness.gateway import PROBED_OFTEN, as_key, keyed
from harness.provider_bodies import MESSAGES, RESPONSES, messages, response, text

IN_TURN = {"policy": "round_robin"}
TOOL = {"type": "function", "function": {"name": "look", "description": DOCUMENT}}


@pytest.fixture
def pair(new_paged):
    return [new_paged(), new_paged()]


def heat(gateway, fakes, shared=DOCUMENT, calls=2, headers=None):
    for number in range(calls):
        call = gateway.send(sharer(f"heat-{number}", shared), headers=headers)
        take_from(fakes)[1].answer()
        call.response().read()


def system_text(request):
    return request.json()["messages"][0]["content"]


def assert_warms(request, shared):
    """It has the shared text to within a block, and nothing of any call's own."""
    assert shared.startswith(system_text(request))
    assert len(system_text(request)) > len(shared) - 512
    assert b"<heat" not in request.body
    assert not request.json().get("stream")


def restart(gateway, pair):
    pair[1].started_at += 60


def resume(gateway, pair):
    gateway.control("e1", "drain")
    gateway.control("e1", "resume")


@pytest.mark.parametrize("change", [restart, resume])
def test_it_gets_its_share_only_once_it_is_warm(start, pair, change):
    gateway = start(*(fake.url for fake in pair), endpoint=PROBED_OFTEN, route=IN_TURN)
    heat(gateway, pair)
    change(gateway, pair)
    prewarm = pair[1].take_prewarm()
    assert_warms(prewarm, DOCUMENT)
    assert gateway.state("e1") == "warming"
    assert metrics(gateway.admin)['warmgate_endpoint_warming{endpoint="e1"}'] == 1
    for label in "abc":
        pair[0].serve(gateway.send(sharer(label)))

    prewarm.answer()
    gateway.wait_for_state("up", "e1")
    assert {served_by(gateway, pair, sharer(label)) for label in "de"} == {0, 1}
    gateway.stop()
    assert gateway.journal.records("call_ended", endpoint="e1")[-1]["gate"] == "warm"
    assert gateway.journal.states("e1")[-2:] == ["warming", "up"]
    began = gateway.journal.wait_for("prewarm_began")
    assert (began["endpoint"], began["cause"]) == ("e1", "rewarm")


def test_a_new_endpoint_gets_the_hottest_prefixes_one_at_a_time(start, pair):
    route = {**IN_TURN, "prewarm": {"rewarm": 2}}
    gateway = start(pair[0].url, route=route)
    for name, calls in [("cool", 2), ("hot", 6), ("hottest", 9)]:
        heat(gateway, pair, document(name), calls)
    heat(gateway, pair, document("once"), 1)
    gateway.reload(*(fake.url for fake in pair), route=route)
    for name in ("hottest", "hot"):
        prewarm = pair[1].take_prewarm()
        assert_warms(prewarm, document(name))
        pair[0].serve(gateway.send(short(name)))
        assert pair[1].untaken() == []
        prewarm.answer()
    gateway.journal.wait_for_states("e1", "warming", "up")
    assert {served_by(gateway, pair, short(label)) for label in "ab"} == {0, 1}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (CHAT, lambda own: chat(user(DOCUMENT + own), stream=True)),
        (CHAT, lambda own: chat(user(own), tools=[TOOL], tool_choice="auto")),
        (CHAT, lambda own: chat(system([text(DOCUMENT)]), user(own), cache_salt="salt")),
        (CHAT, lambda own: chat(system("é\n😀" * 1000), user(own))),
        (COMPLETIONS, lambda own: {"model": MODEL, "prompt": DOCUMENT + own}),
        (COMPLETIONS, lambda own: {"model": MODEL, "prompt": [*range(1500), *own.encode()]}),
        (MESSAGES, lambda own: messages(user(own), model=MODEL, system=DOCUMENT)),
        (RESPONSES, lambda own: response(user(own), model=MODEL, instructions=DOCUMENT)),
    ],
    ids=["in a message", "tools", "salt", "escapes", "text", "token ids", "messages", "responses"],
)
def test_a_rewarm_caches_what_the_calls_would(start, engine, path, body):
    old, new = (engine("vllm", "--step-time", "1ms", model="served") for _ in range(2))
    route = {"upstream_model": "served"}
    gateway = start(old.url, route=route, endpoint={"ask_usage": True})

    def usage_of(own):
        return gateway.journal.ended(gateway.send(body(own), path))["usage"]

    for own in "ab":
        usage_of(own)
    gateway.reload(new.url, route=route, endpoint={"ask_usage": True})
    assert gateway.journal.wait_for("prewarm_ended")["ended"] == "answered"
    first = usage_of("c")
    assert first["cache_read_tokens"] > 0.9 * first["input_tokens"]


def test_a_loras_prefix_goes_only_to_the_replicas_that_list_it(start, pair):
    pair[0].models = [MODEL, "lora"]
    gateway = start(*(fake.url for fake in pair), route={"model": "*"})
    for label in "ab":
        pair[0].serve(gateway.send(sharer(label, model="lora")))
    for name, state in [("e0", "warming"), ("e1", "up")]:
        gateway.control(name, "drain")
        assert gateway.control(name, "resume")["state"] == state
    assert pair[0].take_prewarm().json()["model"] == "lora"


def test_a_restarted_llama_server_is_warmed_in_a_slot(start, watch):
    fake = watch(FakeLlamaServer())
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    heat(gateway, [fake])
    fake.props = (200, {"total_slots": 4, "media_marker": "second process"})
    prewarm = fake.take_prewarm()
    assert_warms(prewarm, DOCUMENT)
    prewarm.answer(usage=usage(1500))
    gateway.wait_for_state("up")
    gateway.send(sharer("first"))
    assert fake.take().json()["id_slot"] == prewarm.json()["id_slot"]


def test_it_serves_while_it_warms_if_nothing_else_can(start, new_paged):
    fake = new_paged()
    gateway = start(fake.url)
    heat(gateway, [fake])
    gateway.control("e0", "drain")
    assert gateway.control("e0", "resume")["state"] == "warming"
    prewarm = fake.take_prewarm()
    fake.serve(gateway.send(short()))
    prewarm.answer()
    gateway.wait_for_state("up")


def test_a_failed_rewarm_does_not_keep_it_from_serving(start, pair):
    gateway = start(*(fake.url for fake in pair), route=IN_TURN)
    heat(gateway, pair)
    resume(gateway, pair)
    pair[1].take_prewarm().reply(500, error())
    gateway.wait_for_state("up", "e1")
    assert gateway.journal.wait_for("prewarm_ended")["ended"] == "refused"
    assert counts(gateway) == {}


def test_a_stop_does_not_wait_for_a_rewarm(start, pair):
    gateway = start(*(fake.url for fake in pair))
    heat(gateway, pair)
    resume(gateway, pair)
    prewarm = pair[1].take_prewarm()
    assert gateway.stop() == 0
    prewarm.wait_closed()
    assert gateway.journal.wait_for("prewarm_ended")["ended"] == "abandoned"


def test_an_endpoint_may_be_removed_while_it_warms(start, pair):
    gateway = start(*(fake.url for fake in pair))
    for name in "ab":
        heat(gateway, pair, document(name))
    resume(gateway, pair)
    prewarm = pair[1].take_prewarm()
    gateway.reload(pair[0].url)
    prewarm.answer()
    gateway.wait_for(lambda: "e1" not in gateway.endpoints(), "e1 to go")


@pytest.mark.parametrize(
    ("settings", "headers"),
    [
        ({}, {"x-warmgate-prefix": "off"}),
        ({"route": {"prewarm": {"rewarm": 0}}}, {}),
        ({"endpoint": {"metered": True}}, {}),
    ],
    ids=["prefix off", "rewarm 0", "metered"],
)
def test_nothing_is_kept(start, pair, settings, headers):
    gateway = start(*(fake.url for fake in pair), **settings)
    heat(gateway, pair, calls=4, headers=headers)
    assert gateway.load()["kept_bytes"] == 0
    gateway.control("e1", "drain")
    assert gateway.control("e1", "resume")["state"] == "up"


@pytest.mark.parametrize("header", ["Authorization", "x-api-key", "cookie"])
def test_an_engine_that_needs_no_credential_is_rewarmed_without_the_clients(start, pair, header):
    gateway = start(*(fake.url for fake in pair))
    heat(gateway, pair, headers={header: PRIVATE})
    resume(gateway, pair)
    prewarm = pair[1].take_prewarm()
    assert_warms(prewarm, DOCUMENT)
    assert PRIVATE not in str(prewarm.headers)


def test_nothing_is_kept_for_engines_that_demand_the_clients_credential(start, pair):
    for fake in pair:
        fake.statuses["/v1/models"] = 401
    gateway = start(*(fake.url for fake in pair))
    heat(gateway, pair, calls=4, headers={"Authorization": PRIVATE})
    assert gateway.load()["kept_bytes"] == 0
    gateway.wait_for_log("api_key_env")


@pytest.mark.parametrize("kept_back_by", ["keys", "api_key_env"])
def test_a_prefix_is_kept_without_the_credential_that_stayed_here(start, pair, kept_back_by):
    own_key = {"endpoint": {"api_key_env": "OWN"}, "env": {"OWN": "own"}}
    gateway = start(*(f.url for f in pair), **keyed(a={}) if kept_back_by == "keys" else own_key)
    heat(gateway, pair, headers={**as_key("a"), "x-session": PRIVATE})
    resume(gateway, pair)
    prewarm = pair[1].take_prewarm()
    assert_warms(prewarm, DOCUMENT)
    assert PRIVATE not in str(prewarm.headers)
    assert prewarm.headers.get("authorization") == (
        None if kept_back_by == "keys" else "Bearer own"
    )


def test_kept_text_is_bounded_and_never_on_disk(start, pair):
    limits = {"max_body": "1MiB", "max_buffered": "1MiB"}
    gateway = start(pair[0].url, limits=limits, env={"SPDLOG_LEVEL": "trace"})
    for number in range(16):
        heat(gateway, pair, document(number))
    gateway.wait_for(lambda: gateway.load()["buffered_bytes"] == 0, "the bodies to be let go")
    assert 0 < gateway.load()["kept_bytes"] <= (1 << 20) // 8
    gateway.stop()
    for path in gateway.config_path.parent.rglob("*"):
        assert path.is_dir() or PRIVATE.encode() not in path.read_bytes(), path
