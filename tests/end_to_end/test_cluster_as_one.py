"""What gateways share beside leases: load, permits and operators' orders. Also Sentinel."""

import pytest

from harness import client
from harness.bodies import PRIVATE, delta, document, sharer, short, usage
from harness.fake_endpoint import take_from
from harness.programs import Server, reserve_port
from harness.waiting import wait_until


@pytest.fixture
def join(start, redis):
    gateways = []

    def join(*urls, **settings):
        gateways.append(start(*urls, **redis.joined() | settings))
        wait_for_peers(*gateways)
        return gateways[-1]

    return join


def wait_for_peers(*gateways):
    wanted = {"state": "up", "peers": len(gateways) - 1}.items()
    wait_until(lambda: all(wanted <= g.load()["cluster"].items() for g in gateways), "the cluster")


def wait_for(gateway, name="e0", **fields):
    gateway.wait_for(lambda: fields.items() <= gateway.endpoints()[name].items(), fields)


def test_a_call_avoids_the_engine_that_a_peer_has_loaded(join, new_fake):
    fakes = [new_fake(), new_fake()]
    first, second = (join(*(fake.url for fake in fakes)) for _ in range(2))
    for number in range(4):
        calls = [first.send(short(number))]
        busy, running = take_from(fakes)
        wait_for(second, f"e{busy}", peers_running=1)
        fakes[1 - busy].serve(second.send(short(number)))
        running.answer()
        assert calls[0].response().status == 200
        wait_for(first, f"e{1 - busy}", peers_running=0)


def test_permits_are_shared_and_a_busy_gateway_leaves_its_peer_some(join, fake):
    first, second = (join(fake.url, endpoint={"max_in_flight": 2}) for _ in range(2))
    running = [fake.take(first.send(short(label))) for label in "ab"]
    queued = first.send_waiting("engine_busy", short("c"))
    wait_for(second, peers_running=2)
    starved = second.send_waiting("engine_busy", short("d"))
    wait_for(first, permits=1)
    running[0].answer()
    fake.serve(starved, queued)
    running[1].answer()


def test_the_permits_of_a_gateway_that_dies_come_free(join, start_doomed, redis, fake):
    settings = {"endpoint": {"max_in_flight": 1}}
    survivor = join(fake.url, **settings)
    doomed = start_doomed(fake.url, **settings, **redis.joined())
    fake.take(doomed.send(short("a")))
    wait_for(survivor, peers_running=1)
    call = survivor.send_waiting("engine_busy", short("b"))
    doomed.kill()
    fake.serve(call)


def test_a_drain_reaches_all_and_is_safe_only_once_all_have_finished(join, new_fake):
    fakes = [new_fake(), new_fake()]
    urls = [fake.url for fake in fakes]
    first, second = join(*urls), join(*urls)
    second.send(short())
    at, running = take_from(fakes)
    name = f"e{at}"
    assert not first.control(name, "drain")["safe_to_stop"]
    wait_for(second, name, drained=True)
    assert second.journal.wait_for("admin_action", by="cluster")["action"] == "drain"
    wait_for(first, name, peers_running=1, safe_to_stop=False)
    running.answer()
    wait_for(first, name, safe_to_stop=True)

    newcomer = join(*urls)
    assert newcomer.endpoints()[name]["drained"]
    newcomer.control(name, "resume")
    wait_for(first, name, drained=False)
    assert not join(*urls).endpoints()[name]["drained"]


def test_pins_and_roles_reach_all_and_redis_cannot_read_them(join, engine, redis):
    urls = [engine("vllm", "--role", "both").url for _ in range(2)]
    first, second = join(*urls), join(*urls)
    assert first.pin(sharer("a")).status == 202
    assert first.post_admin("/endpoints/e1/role", {"role": "decode"}).status == 200
    for gateway in (second, join(*urls)):
        gateway.wait_for(lambda g=gateway: g.load()["kept_bytes"] > 0, "the pin")
        wait_for(gateway, "e1", role="decode")
    [key] = redis.ask("KEYS", "*pin*").split()
    assert PRIVATE.encode() not in redis.ask("GET", key.decode())
    assert client.ask(second.admin, "DELETE", "/prewarm").json() == {"dropped": 1}
    first.wait_for(lambda: first.load()["kept_bytes"] == 0, "the unpin")


def test_a_gateway_that_joins_waits_for_a_lease_that_is_live(join, fake):
    shared = document("burst", 24_000)
    lead = fake.take(join(fake.url).send(sharer("a", shared, stream=True)))
    newcomer = join(fake.url)
    call = newcomer.send_held(sharer("b", shared))
    lead.stream(delta())
    fake.take(call).answer(usage=usage(6010, 6000))
    assert [hold["warmer"] for hold in newcomer.journal.holds(call)] == ["peer"]
    lead.answer()


def test_gateways_follow_sentinel_to_a_new_primary(
    start, start_redis, redis, fake, tmp_path, cleanup
):
    replica = start_redis("--replicaof", "127.0.0.1", redis.port)
    redis.ask("CONFIG", "SET", "repl-diskless-sync-delay", "0")
    wait_until(lambda: b"state=online" in redis.ask("INFO", "replication"), "the replica")
    port, dead = (cleanup.enter_context(reserve_port()).getsockname()[1] for _ in range(2))
    settings = tmp_path / "sentinel.conf"
    settings.write_text(
        f"bind 127.0.0.1\nport {port}\nsentinel monitor main 127.0.0.1 {redis.port} 1\n"
        "sentinel down-after-milliseconds main 500\n"
    )
    sentinel = Server([redis.program, settings, "--sentinel"], tmp_path / "sentinel.log")
    cleanup.callback(sentinel.kill)
    sentinel.wait_for_log("+slave slave")

    joined = redis.joined(sentinel={"primary": "main", "others": [f"127.0.0.1:{port}"]})
    joined["cluster"]["redis"] = f"redis://127.0.0.1:{dead}"
    first, second = (start(fake.url, **joined) for _ in range(2))
    wait_for_peers(first, second)
    redis.kill()
    sentinel.wait_for_log("+switch-master")
    first.control("e0", "drain")
    wait_for(second, drained=True)
    wait_for_peers(first, second)
    assert b"cmd=xread" in replica.ask("CLIENT", "LIST")


def test_the_calls_at_an_endpoint_that_one_gateway_has_dropped_end_for_all(join, new_fake):
    kept, dropped = new_fake(), new_fake()
    first, second = (join(kept.url, dropped.url) for _ in range(2))
    first.control("e0", "drain")
    running = dropped.take(first.send(short()))
    wait_for(second, "e1", peers_running=1)
    first.reload(kept.url, cluster=first.config["cluster"])
    running.answer()
    wait_for(second, "e1", peers_running=0)


def test_an_order_waits_for_a_gateway_to_learn_of_its_endpoint(join, new_fake):
    urls = [new_fake().url for _ in range(2)]
    first, second = join(*urls), join(urls[0])
    for name in ("e1", "e0"):
        first.control(name, "drain")
    wait_for(second, drained=True)
    second.reload(*urls, cluster=second.config["cluster"])
    wait_for(second, "e1", drained=True)


def test_a_gateway_that_joins_gets_roles_that_were_swapped(join, new_paged):
    urls, each = [new_paged().url for _ in range(2)], [{"role": "prefill"}, {"role": "decode"}]
    first = join(*urls, each=each)
    for name, role in (("e0", "both"), ("e1", "prefill"), ("e0", "decode")):
        assert first.post_admin(f"/endpoints/{name}/role", {"role": role}).status == 200
    assert [e["role"] for e in join(*urls, each=each).endpoints().values()] == ["decode", "prefill"]
