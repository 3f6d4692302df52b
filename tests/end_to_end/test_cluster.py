"""Several gateways on a real Redis."""

import itertools
import shutil

import pytest

from harness import client
from harness.bodies import MODEL, PRIVATE, assistant, chat, delta, document, sharer, short, user
from harness.programs import WARMGATE, Server
from harness.provider_bodies import RESPONSES
from harness.redis import SECRET
from harness.trials import arguments, reconcile

# An engine that has not been timed counts as slow, so a claim gets its longest patience.
PREFIX_BYTES = 24_000


def cluster_of(gateway):
    return gateway.load()["cluster"]


def wait_for_cluster(gateways, state, peers):
    for gateway in gateways:
        wanted = {"state": state, "peers": peers}.items()
        gateway.wait_for(lambda g=gateway, w=wanted: w <= cluster_of(g).items(), f"{wanted}")


@pytest.fixture
def start_cluster(start, redis):
    def start_cluster(count, *urls, **settings):
        gateways = [start(*urls, **redis.joined(), **settings) for _ in range(count)]
        wait_for_cluster(gateways, "up", count - 1)
        return gateways

    return start_cluster


def burst(gateways, bodies):
    """Deals the calls to the gateways, and has every one on its way before any is whole."""
    calls = [g.connect().prepare(body) for g, body in zip(itertools.cycle(gateways), bodies)]
    for call in calls:
        call.connection.write(call.head + call.body[:-1])
    for call in calls:
        call.connection.write(call.body[-1:])
    return calls


def endpoint_of(call):
    response = call.response()
    assert response.status == 200, response.read()
    response.read()
    return response.headers["x-warmgate-endpoint"]


@pytest.mark.parametrize(("mode", "stream"), [("auto", True), ("always", False)])
def test_a_cold_burst_over_three_gateways_is_computed_once_on_each_engine_used(
    start_cluster, engine, redis, mode, stream
):
    engines = {f"e{at}": engine("generic", "--prefill-rate", "4000") for at in range(3)}
    gateways = start_cluster(
        3, *(e.url for e in engines.values()), route={"prewarm": {"mode": mode}}
    )
    shared = document("burst", PREFIX_BYTES)
    calls = burst(gateways, [sharer(n, shared, stream=stream, max_tokens=2) for n in range(48)])
    used = {endpoint_of(call) for call in calls}

    for name, sim in engines.items():
        prefixes = client.metrics(sim.address)["sim_prompt_tokens_computed_total"] / (
            PREFIX_BYTES / 4
        )
        assert 1 <= prefixes < 1.5 if name in used else prefixes == 0
    for gateway in gateways:
        gateway.stop_and_audit()
    waits = [wait for gateway in gateways for wait in gateway.journal.records("prefix_held")]
    for name in used:
        here = [wait for wait in waits if wait["endpoint"] == name]
        assert len({(wait["warm_id"], wait["warmer_rid"], wait["ended"]) for wait in here}) == 1
        for wait in here:
            assert (wait["warmer"] == "peer") == (not wait["warm_id"].startswith(wait["run"]))
    assert any(wait["warmer"] == "peer" for wait in waits)

    keys = redis.ask("KEYS", "*").split()
    stored = b"".join(key + redis.ask("XRANGE", key.decode(), "-", "+") for key in keys)
    assert PREFIX_BYTES / 512 * 16 < len(stored) < 48 * PREFIX_BYTES / 4, (
        "hashes, and too few bytes for text"
    )
    assert PRIVATE.encode() not in stored
    assert shared[-40:].encode() not in stored


def turns(count):
    history = [user(document("conversation", 6000))]
    for number in range(count):
        yield chat(*history, max_tokens=2)
        history += [assistant("Yes."), user(document(f"turn {number}", 600))]


def test_a_conversation_keeps_its_engine_at_another_gateway_and_after_a_restart(
    start, start_cluster, redis, start_sim
):
    sim = start_sim("--model", MODEL)
    urls = [sim.url] * 6
    first, second = start_cluster(2, *urls)
    opening, moved, resumed = turns(3)
    # So that it begins where no gateway would put it by itself.
    natural = endpoint_of(start(*urls).send(opening))
    first.control(natural, "drain")
    home = endpoint_of(first.send(opening))
    assert home != natural

    newcomer = start(*urls, **redis.joined())
    assert endpoint_of(second.send(moved)) == home
    for gateway in (first, second, newcomer):
        gateway.stop_and_audit()
    assert endpoint_of(start(*urls, **redis.joined()).send(resumed)) == home
    assert len({endpoint_of(start(*urls).send(body)) for body in (moved, resumed)} - {home}) > 0


def test_a_stored_response_is_found_through_another_gateway(start_cluster, start_sim):
    first, second = start_cluster(2, *(start_sim("--model", MODEL).url for _ in range(2)))
    made = first.send({"model": MODEL, "input": "Hello"}, RESPONSES).response().json()
    path = f"/v1/responses/{made['id']}"
    second.wait_for(lambda: client.get(second.address, path).status == 200, "the response")


def test_when_the_holder_of_a_lease_is_killed_another_gateway_takes_over(
    start, start_doomed, redis, fake
):
    holder = start_doomed(fake.url, **redis.joined())
    others = [start(fake.url, **redis.joined()) for _ in range(2)]
    wait_for_cluster([holder, *others], "up", 2)
    fake.take(holder.send(sharer("holder", stream=True)))
    calls = [other.send_held(sharer(at, stream=True)) for at, other in enumerate(others)]
    holder.kill()

    lead = fake.take()
    lead.stream(delta())
    fake.take().answer()
    lead.answer()
    assert [endpoint_of(call) for call in calls] == ["e0", "e0"]
    wait_for_cluster(others, "up", 1)
    for other, call in zip(others, calls, strict=True):
        other.journal.ended(call)
        wait = other.journal.records("prefix_held")[0]
        assert (wait["warmer"], wait["ended"]) == ("peer", "abandoned")


def test_when_redis_is_killed_calls_go_on_and_sharing_resumes(
    start_cluster, start_redis, redis, fake
):
    first, second = gateways = start_cluster(2, fake.url)
    lead = fake.take(first.send(sharer("lead", stream=True)))
    held = second.send_held(sharer("held", stream=True))
    redis.kill()
    fake.serve(held)
    lead.answer()
    wait_for_cluster(gateways, "down", 0)
    assert client.metrics(first.admin)["warmgate_cluster_up"] == 0
    assert first.is_ready()
    cold = first.send(sharer("cold", document("other", PREFIX_BYTES)))
    fake.serve(cold)
    assert "lease_wait_us" not in first.journal.ended(cold)

    start_redis(port=redis.port)
    wait_for_cluster(gateways, "up", 1)
    shared = document("again", PREFIX_BYTES)
    lead = fake.take(first.send(sharer("lead", shared, stream=True)))
    held = second.send_held(sharer("held", shared, stream=True))
    lead.answer()
    fake.serve(held)


def test_a_frozen_redis_holds_up_no_warm_call_and_is_seen_to_be_slow(start_cluster, redis, fake):
    [gateway] = start_cluster(1, fake.url)
    lone = gateway.send(sharer("lone"))
    fake.serve(lone)
    ended = gateway.journal.ended(lone)
    assert (ended["gate"], ended["lease_wait_us"] > 0) == ("lone", True)
    assert gateway.journal.records("prefix_held") == []

    redis.freeze()
    warm, cold = gateway.send(sharer("warm")), gateway.send(sharer("cold", document("new", 9000)))
    fake.serve(warm, cold)
    assert "lease_wait_us" not in gateway.journal.ended(warm)
    assert gateway.journal.ended(cold).get("lease_wait_us", 0) <= 250_000
    gateway.wait_for_log("is slow")
    assert "answer" in cluster_of(gateway)["cause"]
    redis.thaw()
    wait_for_cluster([gateway], "up", 0)


@pytest.mark.concurrency
def test_a_trial_over_three_gateways_reconciles_though_redis_is_killed(
    start_cluster, redis, start_sim, out, tmp_path, cleanup
):
    sims = [start_sim() for _ in range(2)]
    gateways = start_cluster(3, *(sim.url for sim in sims), route={"model": "sim"}, workers=2)
    flags = "--workload prefix --families 12 --shared-tokens 1500 --rate 40 --requests 120"
    command = arguments(client.url_of(gateways[0].address), out, flags)
    command += [f"--url={client.url_of(gateway.address)}" for gateway in gateways[1:]]
    command += [f"--admin={client.url_of(gateway.admin)}" for gateway in gateways]
    trial = Server([WARMGATE, *command], tmp_path / "trial.log")
    cleanup.callback(trial.kill)
    trial.wait_for(lambda: len(gateways[0].journal.records("call_ended")) > 15, "some calls")
    redis.kill()
    trial.wait_for((out / "manifest.json").exists, "the trial to end")

    found = reconcile(out, *gateways)
    assert (found["classes"], found["metrics_checked"]) == ({"completed": 120}, True)
    assert len(reconcile(out, *gateways[:2], status=1)["offers_without_record"]) == 40


def test_it_uses_a_password_and_tls_and_says_what_redis_refuses(
    start, start_redis, fake, identity, ca
):
    password = f"{PRIVATE}-redis"
    redis = start_redis("--requirepass", password, identity=identity)

    def cluster_with(given, **settings):
        joined = redis.joined(env={"PASSWORD": given}, password_env="PASSWORD", **settings)
        gateway = start(fake.url, **joined)
        fake.serve(gateway.send(short()))
        gateway.wait_for(lambda: cluster_of(gateway)["state"] in ("up", "down"), "a verdict")
        return cluster_of(gateway)

    assert cluster_with(password, ca=str(ca.cert), redis=f"{redis.url}/2")["state"] == "up"
    assert "WRONGPASS" in cluster_with(f"{password}!", ca=str(ca.cert))["cause"]
    assert "certificate" in cluster_with(password)["cause"]


def test_gateways_with_other_secrets_never_meet(start, start_cluster, redis, fake):
    [ours] = start_cluster(1, fake.url)
    theirs = start(fake.url, **redis.joined(secret=f"{SECRET}-2"))
    lead = fake.take(ours.send(sharer("lead", stream=True)))
    fake.serve(theirs.send(sharer("other", stream=True)))
    lead.answer()
    assert cluster_of(theirs)["peers"] == 0


def test_a_reload_takes_a_new_authority_for_redis(
    start, start_redis, fake, identity, ca, other_ca, tmp_path
):
    trusted = tmp_path / "trusted.pem"
    shutil.copy(other_ca.cert, trusted)
    gateway = start(fake.url, **start_redis(identity=identity).joined(ca=str(trusted)))
    wait_for_cluster([gateway], "down", 0)
    shutil.copy(ca.cert, trusted)
    assert client.ask(gateway.admin, "POST", "/reload").status == 200
    wait_for_cluster([gateway], "up", 0)
