"""Prefill on one endpoint and decode on another."""

import json

import pytest

from harness import client
from harness.bodies import MODEL, delta, document, error, sharer, short
from harness.errors import assert_error, assert_stream_error
from harness.fake_endpoint import take_from
from harness.gateway import PROBED_OFTEN
from harness.programs import WARMGATE, Server, warmgate
from harness.trials import read, report, through

P, D = "prefill", "decode"
ALWAYS = {"split": {"min_tokens": 0}}
WITH_USAGE = {"stream_options": {"include_usage": True}}
PARAMS = {"do_remote_prefill": True, "remote_block_ids": [[3, 1]], "unknown": {"kept": 1.5}}
both_engines = pytest.mark.parametrize("kind", ["vllm", "sglang"])


@pytest.fixture
def split(start):
    """A gateway in front of these engines, which have these roles."""

    def split(engines, roles, **settings):
        each = [
            {"role": role, "bootstrap_port": engine.address[1]}
            for engine, role in zip(engines, roles, strict=True)
        ]
        route = {**ALWAYS, **settings.pop("route", {})}
        if "routes" in settings:
            settings["routes"] = [ALWAYS | each for each in settings["routes"]]
        return start(*(engine.url for engine in engines), each=each, route=route, **settings)

    return split


def count(engine, what):
    return client.metrics(engine.address)[f"sim_{what}_total"]


def set_role(gateway, name, role):
    return gateway.post_admin(f"/endpoints/{name}/role", {"role": role})


def test_vllm_gets_its_legs_in_sequence(split, new_paged):
    prefill, decode = new_paged(), new_paged()
    gateway = split([prefill, decode], [P, D])
    own = {"stream": True, "stream_options": {}, "min_tokens": 4, "max_completion_tokens": 9}
    call = gateway.send(short(**own, kv_transfer_params={"remote_host": "the client's"}))

    first = prefill.take()
    remote = dict.fromkeys(["remote_engine_id", "remote_block_ids", "remote_host", "remote_port"])
    asked = {"do_remote_decode": True, "do_remote_prefill": False, **remote}
    sent = json.loads(call.body)
    assert first.json() == {
        **{key: sent[key] for key in ("model", "messages")},
        **{"stream": False, "max_tokens": 1, "max_completion_tokens": 1},
        "kv_transfer_params": asked,
    }
    assert decode.untaken() == []
    first.answer(kv_transfer_params=PARAMS)
    second = decode.take()
    assert second.json() == sent | {"kv_transfer_params": PARAMS, **WITH_USAGE}
    assert second.headers["x-request-id"] == first.headers["x-request-id"]
    assert [at["running"] for at in gateway.endpoints().values()] == [0, 1]
    second.answer()

    assert call.response().headers["x-warmgate-decode-endpoint"] == "e1"
    ended = gateway.journal.ended(call)
    assert (ended["terminal"], ended["endpoint"], ended["decode_endpoint"]) == ("ok", "e0", "e1")
    assert 0 < ended["prefill_us"] < ended["total_us"] - ended["decode_us"] < ended["total_us"]


def test_sglang_gets_its_legs_at_once_in_a_new_room(split, new_paged):
    prefill, decode = new_paged("sglang"), new_paged("sglang")
    gateway = split([prefill, decode], [P, D])
    rooms = set()
    for _ in range(2):
        call = gateway.send(short(stream=True, bootstrap_room=1, **WITH_USAGE))
        first, second = prefill.take(), decode.take()
        assert first.body == second.body
        rooms.add(room := first.json()["bootstrap_room"])
        where = {"bootstrap_host": "127.0.0.1", "bootstrap_port": prefill.address[1]}
        assert first.json() == json.loads(call.body) | where | {"bootstrap_room": room}
        first.answer()
        second.answer()
        assert gateway.journal.ending(call) == ("ok", None)
    assert len(rooms) == 2
    assert all(1 < room < 2**63 for room in rooms)


@pytest.mark.parametrize("failing", [0, 1])
@pytest.mark.parametrize("sync", ["interval", "strict"])
def test_a_failed_leg_cancels_the_other(split, new_paged, failing, sync):
    fakes = [new_paged("sglang"), new_paged("sglang")]
    gateway = split(fakes, [P, D], journal={"sync": sync})
    call = gateway.send(short(stream=True))
    legs = [fake.take() for fake in fakes]
    legs[1 - failing].stream()
    legs[failing].reply(500, error())
    legs[1 - failing].wait_closed()
    message = assert_error(call.response(), 502, "kv_transfer_failed")
    assert f"the {(P, D)[failing]} at endpoint e{failing} failed" in message


def test_a_client_that_leaves_cancels_both_legs(split, new_paged):
    fakes = [new_paged("sglang"), new_paged("sglang")]
    gateway = split(fakes, [P, D])
    call = gateway.send(short())
    legs = [fake.take() for fake in fakes]
    call.leave()
    for leg in legs:
        leg.wait_closed()
    gateway.wait_for_idle()


def test_a_failed_decode_is_retried_whole_with_another_decoder(split, new_paged):
    prefill, *decoders = (new_paged() for _ in range(3))
    gateway = split([prefill, *decoders], [P, D, D])
    call = gateway.send(short(stream=True))
    prefill.take().answer(kv_transfer_params=PARAMS)
    failed, leg = take_from(decoders)
    leg.end_stream(b"data: " + json.dumps(error()).encode() + b"\n\n")
    prefill.take().answer(kv_transfer_params=PARAMS)
    leg = decoders[1 - failed].take()
    leg.stream(delta())
    assert call.response().status == 200
    leg.close()
    assert_stream_error(call.response(), "upstream_truncated")
    assert gateway.journal.failed_attempts(call) == [(f"e{1 + failed}", "upstream_error")]


def test_a_prefill_is_retried_for_its_own_fault_but_not_for_the_requests(split, new_paged):
    *prefills, decode = (new_paged() for _ in range(3))
    gateway = split([*prefills, decode], [P, P, D])
    call = gateway.send(short())
    failed, leg = take_from(prefills)
    leg.reply(503, error())
    prefills[1 - failed].take().reply(400, error("too_long"))
    assert (call.response().status, call.response().json()) == (400, error("too_long"))
    assert gateway.journal.ending(call) == ("failed", "upstream_rejected")
    assert gateway.journal.failed_attempts(call) == [(f"e{failed}", "upstream_error")]


def test_what_cannot_be_handed_off_runs_whole_at_the_decoder(split, new_paged):
    prefill, decode = new_paged(), new_paged()
    gateway = split([prefill, decode], [P, D])
    decode.serve(gateway.send(short(n=2)), gateway.send({"model": MODEL}, "/v1/embeddings"))
    call = gateway.send(short())
    prefill.take().answer()
    decode.take().answer()
    assert call.response().status == 200
    gateway.wait_for_log("gave no kv_transfer_params")


def test_a_call_waits_until_a_decoder_is_up(split, new_paged):
    prefill, decode = new_paged(), new_paged()
    decode.health = "down"
    gateway = split([prefill, decode], [P, D], endpoint=PROBED_OFTEN)
    call = gateway.send_waiting("engine_unavailable", short())
    assert prefill.untaken() == []
    decode.health = "up"
    prefill.take().answer(kv_transfer_params=PARAMS)
    decode.take().answer()
    assert call.response().status == 200


@both_engines
@pytest.mark.parametrize("mode", ["auto", "always"])
def test_a_burst_computes_its_prefix_once_and_no_decoder_does(split, engine, kind, mode):
    engines = [engine(kind, "--role", role) for role in (P, D, D)]
    gateway = split(engines, [P, D, D], route={"prewarm": {"mode": mode}})
    shared = document("burst", 24_000)
    calls = gateway.send_together([sharer(n, shared, max_tokens=8) for n in range(12)])
    assert [call.response().status for call in calls] == [200] * 12
    assert 6000 <= count(engines[0], "prompt_tokens_computed") < 7500
    for decode in engines[1:]:
        assert 0 < count(decode, "prompt_tokens_computed") <= count(decode, "requests")
    waits = gateway.journal.records("prefix_held")
    assert {(wait["endpoint"], wait["ended"]) for wait in waits} <= {("e0", "answered")}
    assert bool(waits) == ((kind, mode) != ("vllm", "auto"))


def test_output_is_the_same_across_a_role_change_with_calls_resident(
    split, engine, tmp_path, cleanup
):
    engines = [engine("vllm", "--role", "both") for _ in range(3)]
    gateway = split(engines, [P, D, D])
    urls = (
        "--url",
        engine("vllm", "--step-time", "0s").url,
        "--url",
        client.url_of(gateway.address),
    )
    flags = f"--model {MODEL} --bursts 3 --burst-size 4 --output-tokens 100 --out {tmp_path}/out"
    compare = Server(
        [WARMGATE, "trial", "compare", *urls, *flags.split()], tmp_path / "compare.log"
    )
    cleanup.callback(compare.kill)

    gateway.wait_for(lambda: gateway.endpoints()["e1"]["running"], "a resident call")
    changed = set_role(gateway, "e1", P).json()
    assert (changed["role"], changed["running"] > 0) == (P, True)
    assert set_role(gateway, "e0", D).status == 200
    assert compare.wait() == 0, compare.log()

    ended = gateway.journal.records("call_ended")
    assert {record["terminal"] for record in ended} == {"ok"}
    paths = {(record["endpoint"], record["decode_endpoint"]) for record in ended}
    assert {("e0", "e1"), ("e1", "e0")} <= paths
    assert gateway.journal.records("endpoint_changed", endpoint="e1")[-1]["role"] == P


def test_a_role_change_that_would_leave_a_route_short_is_refused(split, new_paged):
    gateway = split([new_paged(), new_paged()], [P, D])
    for name, role, cause in [
        ("e0", D, "whose role is prefill or both"),
        ("e1", P, "whose role is decode or both"),
        ("e0", "encode", "is not a role"),
        ("e0", None, "such as"),
    ]:
        assert cause in assert_error(set_role(gateway, name, role), 400, "invalid_request")
    assert [at["role"] for at in gateway.endpoints().values()] == [P, D]


def test_a_route_whose_decoder_is_down_does_not_hold_up_another(split, new_paged):
    prefill, lost, decode = (new_paged(models=(MODEL, "other")) for _ in range(3))
    lost.health = "down"
    routes = [
        {"model": "other", "endpoints": ["e0", "e1"]},
        {"model": MODEL, "endpoints": ["e0", "e2"]},
    ]
    gateway = split([prefill, lost, decode], [P, D, D], routes=routes)
    gateway.send_waiting("engine_unavailable", short(model="other"))
    call = gateway.send(short())
    prefill.take().answer(kv_transfer_params=PARAMS)
    decode.take().answer()
    assert call.response().status == 200


def test_a_call_from_before_the_roles_runs_whole(start, new_paged):
    old, new = new_paged(), new_paged()
    gateway = start(old.url, endpoint={"max_in_flight": 1})
    running = old.take(gateway.send(short()))
    queued = gateway.send_waiting("engine_busy", short("queued"))
    gateway.reload(old.url, new.url, each=[{"role": P}, {"role": D}])
    running.answer()
    old.serve(queued)


def test_a_held_call_follows_a_reload_that_swaps_the_roles(split, new_paged):
    first, second = new_paged("sglang"), new_paged("sglang")
    route = {"prewarm": {"mode": "always"}}
    gateway = split([first, second], [P, D], route=route, endpoint={"max_in_flight": 2})
    call = gateway.send_held(sharer("a"))
    stale = [first.take_prewarm(), second.take_prewarm()]
    port = second.address[1]
    each = [{"role": D, "max_in_flight": 1}, {"role": P, "bootstrap_port": port}]
    gateway.reload(first.url, second.url, each=each, route=route)

    # The decoder's one permit is taken by the old pre-warm, and the new one needs none.
    legs = [first.take_prewarm(), second.take_prewarm()]
    assert [leg.json()["bootstrap_port"] for leg in legs] == [port, port]
    stale[0].answer()
    legs[1].answer()
    # The prefill first, since the decode's answer ends the call and closes the other leg.
    for leg in (second.take(), first.take()):
        assert leg.json()["bootstrap_port"] == port
        leg.answer()
    assert gateway.journal.ended(call)["endpoint"] == "e1"


def ring_of(found):
    return {
        (endpoint["name"], check["detail"][3:5]): check["status"]
        for endpoint in found["endpoints"]
        for check in endpoint["checks"]
        if check["check"] == "ring"
    }


@pytest.mark.parametrize(
    ("kind", "flags"), [("vllm", []), ("vllm", ["--recompute"]), ("sglang", [])]
)
def test_the_ring_finds_one_broken_path_among_four_engines(split, engine, kind, flags):
    engines = [engine(kind, "--role", role) for role in (P, P, D)]
    cut_off = f"127.0.0.1:{engines[1].address[1]}"
    engines.append(engine(kind, "--role", D, "--unreachable", cut_off, *flags))
    config = split(engines, [P, P, D, D]).config_path
    assert report("preflight", "-c", config)["passed"]
    assert ring_of(report("preflight", "-c", config, "--ring", status=1)) == {
        ("e0", "e2"): "passed",
        ("e0", "e3"): "passed",
        ("e1", "e2"): "passed",
        ("e1", "e3"): "failed",
    }
    result = warmgate("preflight", "-c", config, "--ring", "--only", "e0")
    assert (result.returncode, "--ring needs" in result.stderr) == (2, True)


def test_a_sweep_runs_the_ring_after_its_load(split, engine, out):
    gateway = split([engine("sglang", "--role", role) for role in (P, D)], [P, D])
    flags = f"--journal {gateway.journal.folder} -c {gateway.config_path} --model {MODEL} --rates 5"
    warmgate(*through(gateway, out, flags, "sweep"))
    assert ring_of(read(out / "preflight-after.json")) == {("e0", "e1"): "passed"}
    assert len(gateway.journal.records("call_ended", terminal="ok", decode_endpoint="e1")) >= 3


def post(engine, body):
    return client.Connection(engine.address).send(body)


def test_the_simulated_vllm_refuses_wrong_legs(engine):
    prefill, decode = engine("vllm", "--role", P), engine("vllm", "--role", D)
    body = short(max_tokens=1)
    first = body | {"kv_transfer_params": {"do_remote_decode": True}}

    def params():
        return post(prefill, first).response().json()["kv_transfer_params"]

    def status(at, sent, **fields):
        return post(at, sent | fields).response().status

    assert status(prefill, first, stream=True) == status(prefill, first, max_tokens=2) == 400
    assert status(decode, first) == status(prefill, body, kv_transfer_params=params()) == 400
    assert status(decode, body, kv_transfer_params=params() | {"tp_size": None}) == 400
    assert status(decode, short("another"), kv_transfer_params=params()) == 400
    once = params()
    assert [status(decode, body, kv_transfer_params=once) for _ in range(2)] == [200, 500]


def test_the_simulated_sglang_refuses_wrong_legs(engine):
    prefill = engine("sglang", "--role", P, "--handoff-timeout", "100ms")
    host, port = prefill.address
    body = short(bootstrap_host=host, bootstrap_port=port)
    for room, status in [(None, 400), (2**63, 400), ("7", 400), (7, 500)]:
        assert post(prefill, body | {"bootstrap_room": room}).response().status == status
    assert count(prefill, "prompt_tokens_computed") == 0
