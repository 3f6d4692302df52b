"""The way to an endpoint: its name, and a corporate proxy."""

import base64
import contextlib

import pytest

from harness.bodies import PRIVATE, short
from harness.client import metrics
from harness.errors import assert_error
from harness.network import NameServer, TunnelProxy
from harness.waiting import wait_until


@pytest.fixture
def new_dns(cleanup):
    return lambda addresses, ttl_s: cleanup.enter_context(
        contextlib.closing(NameServer(addresses, ttl_s))
    )


@pytest.fixture
def twins(fake, new_fake):
    """Two endpoints on one port, at 127.0.0.1 and 127.0.0.2."""
    return fake, new_fake("127.0.0.2", fake.address[1])


@pytest.fixture
def front(fake, behind_nghttpx):
    return behind_nghttpx(fake)


@pytest.fixture
def proxy(cleanup, front):
    return cleanup.enter_context(contextlib.closing(TunnelProxy(front.address)))


@pytest.fixture
def start_proxied(start, front, proxy, ca, new_dns):
    dns = new_dns({"engine.test": "127.0.0.1"}, 60)

    def start_proxied(host, no_proxy="", user=""):
        env = {"HTTPS_PROXY": f"http://{user}{proxy.address}", "NO_PROXY": no_proxy}
        return start(
            f"https://{host}:{front.port}",
            endpoint={"ca": ca.cert},
            resolvers=[dns.address],
            env={**env, "https_proxy": "", "no_proxy": "", "SPDLOG_LEVEL": "trace"},
        )

    return start_proxied


def test_endpoints_that_swap_addresses_are_followed_within_the_ttl(start, twins, new_dns):
    dns = new_dns({"a.test": "127.0.0.1", "b.test": "127.0.0.2"}, 1)
    port = twins[0].address[1]
    routes = [{"model": "a", "endpoints": ["e0"]}, {"model": "b", "endpoints": ["e1"]}]
    gateway = start(
        f"http://a.test:{port}", f"http://b.test:{port}", routes=routes, resolvers=[dns.address]
    )

    def who_serves(model):
        """Each call leaves an idle connection, which must not outlive the address."""
        call = gateway.send(short(model=model))
        server = wait_until(lambda: next((t for t in twins if t.untaken()), None), "the call")
        server.serve(call)
        return twins.index(server)

    assert (who_serves("a"), who_serves("b")) == (0, 1)
    dns.addresses = {"a.test": "127.0.0.2", "b.test": "127.0.0.1"}
    wait_until(lambda: (who_serves("a"), who_serves("b")) == (1, 0), "the swap")


def test_a_failure_to_connect_looks_the_name_up_before_its_ttl(start, twins, new_dns):
    old, new = twins
    dns = new_dns({"a.test": "127.0.0.1"}, 300)
    gateway = start(f"http://a.test:{old.address[1]}", resolvers=[dns.address])
    old.refuse_connections()
    assert_error(gateway.send(short()).response(), 502, "upstream_unreachable")
    dns.addresses = {"a.test": "127.0.0.2"}
    new.serve(gateway.send(short()))


def test_every_worker_uses_the_last_answer_while_dns_fails(start, fake, new_dns):
    dns = new_dns({"a.test": "127.0.0.1"}, 1)
    gateway = start(f"http://a.test:{fake.address[1]}", resolvers=[dns.address], workers=2)
    dns.addresses = {}
    fake.serve(*(gateway.send(short(number)) for number in range(2)))


def test_a_name_that_does_not_resolve_yet_does_not_stop_the_start(start, fake, new_dns):
    dns = new_dns({}, 1)
    gateway = start(f"http://a.test:{fake.address[1]}", resolvers=[dns.address])
    assert "cannot resolve a.test" in gateway.endpoints()["e0"]["cause"]
    dns.addresses = {"a.test": "127.0.0.1"}
    gateway.wait_for_state("up")
    fake.serve(gateway.send(short()))


def test_the_proxy_tunnels_with_its_password_and_keeps_it(start_proxied, proxy, front, fake):
    gateway = start_proxied("engine.test", user=f"me:{PRIVATE}%40@")
    call = gateway.send(short())
    request = fake.take(call)
    assert "proxy-authorization" not in request.headers
    request.answer()
    assert call.response().status == 200
    secret = base64.b64encode(f"me:{PRIVATE}@".encode()).decode()
    line, headers = proxy.requests[-1]
    assert line == f"CONNECT engine.test:{front.port} HTTP/1.1"
    assert headers["proxy-authorization"] == f"Basic {secret}"
    assert front.served_calls(1)[0][:2] == ("h2", "engine.test")
    assert secret not in gateway.log() + str(gateway.load()) + str(metrics(gateway.admin))


@pytest.mark.parametrize(
    ("host", "no_proxy"),
    [("engine.test", "a.example, .test"), ("localhost", ""), ("127.0.0.1", "")],
)
def test_loopback_and_no_proxy_go_direct(start_proxied, proxy, fake, host, no_proxy):
    fake.serve(start_proxied(host, no_proxy).send(short()))
    assert proxy.requests == []


def test_a_proxys_refusal_is_named(start_proxied, proxy):
    proxy.status = "407 Proxy Authentication Required"
    cause = start_proxied("engine.test").endpoints()["e0"]["cause"]
    assert cause == f"the proxy {proxy.address} refused the tunnel with status 407"
