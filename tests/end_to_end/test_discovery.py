"""`discover: dns`, against a real DNS server."""

import pytest

from harness import client
from harness.bodies import MODEL, sharer, short
from harness.dnsmasq import NAME, Dnsmasq
from harness.engines import Simulator
from harness.programs import WARMGATE, Server
from harness.trials import reconcile, report, results, through

A, B, C = "127.0.0.1", "127.0.0.2", "127.0.0.3"


@pytest.fixture
def start_dns(tmp_path, launch):
    return lambda *addresses: launch(Dnsmasq(tmp_path / "dns", *addresses))


@pytest.fixture
def discover(start):
    def discover(dns, port, scheme="http", endpoint=None, **settings):
        endpoint = {"name": "gpu", "discover": "dns", **(endpoint or {})}
        url = f"{scheme}://{NAME}:{port}"
        return start(url, endpoint=endpoint, resolvers=[dns.resolver], **settings)

    return discover


def wait_for_fleet(gateway, *addresses, state="up"):
    wanted = {f"gpu@{address}": state for address in addresses}
    gateway.wait_for(
        lambda: {name: at["state"] for name, at in gateway.endpoints().items()} == wanted, wanted
    )


def test_addresses_come_and_go_under_load_and_no_call_fails(
    discover, start_dns, launch, out, tmp_path, cleanup
):
    sims, port = {}, 0
    for host in (A, B, C):
        sims[host] = launch(Simulator(tmp_path / f"{host}.log", host=host, port=port))
        port = sims[host].address[1]
    dns = start_dns(A)
    gateway = discover(dns, port, route={"model": "sim", "retries": 0})
    command = through(gateway, out, "--rate 40 --requests 100000 --output-tokens 20")
    trial = Server([WARMGATE, *command], tmp_path / "trial.log")
    cleanup.callback(trial.kill)

    for fleet in ([A], [A, B], [B, C], [C]):
        dns.set(*fleet)
        wait_for_fleet(gateway, *fleet)
        newest = sims[fleet[-1]].address
        trial.wait_for(lambda at=newest: client.metrics(at)["sim_requests_total"] > 3, "calls")
    trial.stop()

    rows = results(out)[1]
    assert {row.get("detail") for row in rows} <= {None, "the trial was interrupted"}
    assert set(reconcile(out, gateway)["classes"]) - {
        "cancelled/client_left",
        "transport_error",
    } == {"completed"}
    assert gateway.journal.records("attempt_failed") == []
    assert len(gateway.journal.records("config_loaded")) == 1


def test_a_new_address_is_warmed_first_and_a_removed_one_drains(
    discover, start_dns, fake, new_fake
):
    new = new_fake(B, fake.address[1])
    dns = start_dns(A)
    gateway = discover(dns, fake.address[1])
    for number in range(4):
        fake.serve(gateway.send(sharer(number)))
    gateway.wait_for(lambda: gateway.load()["kept_bytes"], "a hot prefix")

    dns.set(A, B)
    prewarm = new.take_prewarm()
    assert gateway.state(f"gpu@{B}") == "warming"
    call = gateway.send(short())
    running = fake.take(call)
    assert running.headers["host"] == f"{NAME}:{fake.address[1]}"
    prewarm.answer()
    wait_for_fleet(gateway, A, B)

    dns.set(B)
    gateway.wait_for_state("draining", f"gpu@{A}")
    new.serve(gateway.send(short()))
    running.answer()
    assert call.response().status == 200
    wait_for_fleet(gateway, B)
    assert gateway.control(f"gpu%40{B}", "drain")["state"] == "draining"


def test_calls_from_before_a_change_move_and_retry_at_the_new_address(
    discover, start_dns, fake, new_fake
):
    new = new_fake(B, fake.address[1])
    dns = start_dns(A)
    gateway = discover(dns, fake.address[1], endpoint={"max_in_flight": 1})
    running = gateway.send(short())
    doomed = fake.take(running)
    queued = gateway.send_waiting("engine_busy", short())

    dns.set(B)
    new.serve(queued)
    doomed.close()
    new.serve(running)
    assert [gateway.journal.ended(call)["endpoint"] for call in (queued, running)] == [
        f"gpu@{B}"
    ] * 2


def test_a_call_outlives_the_decoder_that_it_suspects(start, start_dns, new_fake):
    prefill, first = new_fake(), new_fake(A)
    second, third = (new_fake(host, first.address[1]) for host in (B, C))
    dns = start_dns(A)
    each = [{"role": "prefill"}, {"role": "decode", "discover": "dns", "max_in_flight": 1}]
    url = f"http://{NAME}:{first.address[1]}"
    gateway = start(prefill.url, url, each=each, resolvers=[dns.resolver])
    gateway.send(short())
    prefill.take().answer()
    first.take()
    call = gateway.send_waiting("engine_busy", short())

    dns.set(A, B)
    prefill.take().answer()
    failing = second.take()
    dns.set(A, C)
    gateway.wait_for(lambda: gateway.endpoints().get(f"e1@{C}", {}).get("state") == "up", C)
    failing.reply(500, {})
    prefill.take().answer()
    retry = third.take()
    dns.set(C)  # Each change sweeps away the endpoints that no call needs.
    gateway.wait_for_state("draining", f"e1@{A}")
    retry.answer()
    assert gateway.journal.failed_attempts(call) == [(f"e1@{B}", "upstream_error")]


def test_an_answer_that_has_lost_its_ipv4_half_changes_nothing(discover, start_dns, fake):
    dns = start_dns(A, "::1")
    gateway = discover(dns, fake.address[1])
    dns.set("::1")
    gateway.wait_for(lambda: "IPv4" in gateway.load()["discovery"][0].get("cause", ""), "a cause")
    wait_for_fleet(gateway, A)


def test_an_empty_or_failed_answer_changes_nothing(discover, start_dns, fake):
    dns = start_dns(A)
    gateway = discover(dns, fake.address[1])
    causes = {None}
    for harm in (dns.set, dns.kill):
        harm()
        gateway.wait_for(
            lambda: gateway.load()["discovery"][0].get("cause") not in causes, "a cause"
        )
        [name] = gateway.load()["discovery"]
        causes.add(name["cause"])
        assert (name["name"], name["addresses"]) == (NAME, 1)
        fake.serve(gateway.send(short()))


def test_a_call_waits_for_a_fleet_that_has_no_address_yet(discover, start_dns, fake):
    dns = start_dns()
    gateway = discover(dns, fake.address[1])
    assert "cannot resolve" in gateway.endpoints()["gpu"]["cause"]
    call = gateway.send_waiting("engine_unavailable", short())
    dns.set(A)
    fake.serve(call)
    wait_for_fleet(gateway, A)


def test_a_fleet_that_needs_tcp_to_be_told_of_is_found_whole(discover, start_dns, fake):
    addresses = [f"127.0.1.{last}" for last in range(1, 201)]
    gateway = discover(start_dns(*addresses), fake.address[1])
    assert set(gateway.endpoints()) == {f"gpu@{address}" for address in addresses}


def test_preflight_checks_each_address_under_the_names_certificate(
    discover, start_dns, start_sim, behind_nghttpx, ca
):
    front = behind_nghttpx(start_sim("--model", MODEL), presents=ca.issue(NAME))
    gateway = discover(start_dns(A, B), front.port, "https", {"ca": str(ca.cert)})
    assert gateway.send(short()).response().status == 200
    found = report("preflight", "-c", gateway.config_path, status=1)
    assert [(e["name"], e["checks"][-1]["check"]) for e in found["endpoints"]] == [
        (f"gpu@{A}", "prewarm"),
        (f"gpu@{B}", "reach"),
    ]
