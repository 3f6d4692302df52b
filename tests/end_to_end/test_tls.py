"""TLS towards applications and towards endpoints."""

import ssl

import pytest

from harness import wire
from harness.bodies import chat, short, user
from harness.errors import assert_error
from harness.programs import warmgate

SHORT_WAIT = {"queue": {"max_wait": "10ms"}}


@pytest.fixture
def secure(start, fake, identity):
    return start(fake.url, tls=identity.settings())


def refusal_of(gateway):
    """What a client, the log and the operator's view all say of an endpoint that is down."""
    cause = gateway.endpoints()["e0"]["cause"]
    assert cause in assert_error(gateway.send(short()).response(), 503, "queue_timeout")
    gateway.wait_for_log(cause)
    return cause


@pytest.mark.parametrize("protocols", [(), ("http/1.1",)])
def test_a_client_without_http2_is_served(secure, fake, ca, protocols):
    connection = secure.connect(ca.client_context(*protocols))
    for body in (short(stream=True), chat(user("x" * 3_000_000))):
        fake.serve(connection.send(body))


def test_a_client_that_leaves_is_noticed(secure, fake, ca):
    call = secure.connect(ca.client_context()).send(short())
    request = fake.take(call)
    call.leave()
    request.wait_closed()


def test_plain_http_on_the_tls_port_is_logged(secure):
    with pytest.raises((wire.ClosedError, ConnectionResetError)):
        secure.send(short()).response()
    secure.wait_for_log("it does not speak TLS")


def test_tls_on_the_plain_port_is_logged(gateway, ca):
    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        gateway.connect(ca.client_context())
    gateway.wait_for_log("it speaks TLS, and this port does not")


@pytest.mark.parametrize("issuer", [None, "other_ca"])
def test_client_ca_keeps_out_strangers(request, start, fake, ca, identity, issuer):
    gateway = start(fake.url, tls={**identity.settings(), "client_ca": ca.cert})
    theirs = request.getfixturevalue(issuer).issue("app") if issuer else None
    with pytest.raises((ssl.SSLError, ConnectionResetError)):
        gateway.connect(ca.client_context(identity=theirs)).send(short()).response()
    gateway.wait_for_log("certificate")
    fake.serve(gateway.connect(ca.client_context(identity=ca.issue("app"))).send(short()))


def test_an_endpoint_without_http2_is_reached_by_its_name(start, fake, behind_nghttpx, ca):
    front = behind_nghttpx(fake, "--npn-list=http/1.1")
    gateway = start(f"https://localhost:{front.port}", endpoint={"ca": ca.cert})
    calls = [gateway.send(short(number)) for number in range(3)]
    fake.serve(*reversed(calls))
    assert {served[:2] for served in front.served_calls(3)} == {("http/1.1", "localhost")}


def test_the_systems_authorities_are_the_default(start, fake, behind_nghttpx, ca):
    gateway = start(behind_nghttpx(fake).url, env={"SSL_CERT_FILE": ca.cert})
    fake.serve(gateway.send(short()))


@pytest.mark.parametrize("trusts", ["the system's", "another"])
def test_an_unknown_authority_is_refused(start, fake, behind_nghttpx, other_ca, trusts):
    settings = {"ca": other_ca.cert} if trusts == "another" else {}
    gateway = start(behind_nghttpx(fake).url, endpoint=settings, route=SHORT_WAIT)
    assert "its certificate is not trusted" in refusal_of(gateway)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1"])
def test_a_certificate_for_another_host_is_refused(start, fake, behind_nghttpx, ca, host):
    front = behind_nghttpx(fake, presents=ca.issue("elsewhere.test"))
    gateway = start(f"https://{host}:{front.port}", endpoint={"ca": ca.cert}, route=SHORT_WAIT)
    assert f"its certificate is not for the host name {host}" in refusal_of(gateway)


def test_https_to_a_plain_endpoint_says_so(start, sim):
    assert "TLS" in refusal_of(start(sim.url.replace("http:", "https:"), route=SHORT_WAIT))


def test_an_endpoint_may_demand_our_certificate(start, fake, behind_nghttpx, ca):
    front = behind_nghttpx(fake, "--verify-client", f"--verify-client-cacert={ca.cert}")
    assert start(front.url, endpoint={"ca": ca.cert}).state() == "down"
    gateway = start(front.url, endpoint={"ca": ca.cert, **ca.issue("gateway").settings()})
    fake.serve(gateway.send(short()))


@pytest.mark.parametrize("command", ["check", "serve"])
def test_a_key_that_does_not_fit_its_certificate_is_named(tmp_path, ca, identity, command):
    stray = ca.issue("other").key
    config = tmp_path / "c.yaml"
    config.write_text(
        f"tls: {{cert: {identity.cert}, key: {stray}}}\n"
        "endpoints: [{name: a, url: 'http://127.0.0.1:1'}]\nroutes: [{model: m, endpoints: [a]}]"
    )
    result = warmgate(command, "-c", config)
    assert result.returncode == 2
    assert f"{stray}: this key does not belong" in result.stderr
