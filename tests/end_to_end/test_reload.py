"""A new config, while calls go on."""

import os
import shutil
import signal
import ssl

import pytest

from harness.bodies import DONE, FINISH, delta, sharer, short
from harness.client import ask, get, metrics
from harness.errors import assert_error
from harness.gateway import configuration

ALWAYS = {"prewarm": {"mode": "always"}}


def rejection_of(gateway, config):
    gateway.write_config(config)
    return assert_error(ask(gateway.admin, "POST", "/reload"), 400, "invalid_request")


def test_a_route_is_replaced_while_its_stream_goes_on(gateway, fake, new_fake):
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream(delta())
    other = new_fake()
    digest = gateway.reload(other.url)["digest"]
    assert [(e["name"], e["running"]) for e in gateway.load()["endpoints"]] == [("e0", 1)]
    other.serve(gateway.send(short("new")))
    request.end_stream(FINISH, DONE)
    assert call.response().events() == [delta(), FINISH, DONE]
    assert gateway.journal.wait_for("config_loaded", digest=digest)
    assert gateway.load()["config_digest"] == digest


def test_sighup_reloads(gateway, fake):
    gateway.write_config(configuration(fake.url, route={"model": "renamed"}))
    os.kill(gateway.pid, signal.SIGHUP)
    gateway.wait_for_log("reloaded")
    assert [model["id"] for model in get(gateway.address, "/v1/models").json()["data"]] == [
        "renamed"
    ]
    fake.serve(gateway.send(short(model="renamed")))


@pytest.mark.parametrize(
    ("mistake", "named"),
    [
        ({"drian": "1s"}, 'did you mean "drain"'),
        ({"workers": 2}, "workers has changed"),
        ({"listen": "127.0.0.2:0"}, "listen has changed"),
        ({"journal": {"dir": "elsewhere"}}, "journal.dir has changed"),
        ({"tls": {"cert": "missing.pem", "key": "missing.pem"}}, "missing.pem"),
    ],
)
def test_one_mistake_keeps_all_of_the_old_config(gateway, fake, mistake, named):
    config = configuration(fake.url, route={"model": "renamed"}, **mistake)
    assert named in rejection_of(gateway, config)
    gateway.wait_for_log(named)
    fake.serve(gateway.send(short()))
    assert metrics(gateway.admin)['warmgate_reloads_total{outcome="rejected"}'] == 1


def test_held_calls_keep_their_prewarm_and_their_config(always, fake):
    call = always.send_held(sharer("old"))
    prewarm = fake.take_prewarm()
    always.reload(fake.url, route={"model": "other", "upstream_model": "x"})
    assert always.waiting("prefix_held") == 1
    prewarm.answer()
    fake.serve(call)
    assert [hold["ended"] for hold in always.journal.holds(call)] == ["answered"]


def test_warmth_outlasts_new_settings_and_a_new_order(start, fake, new_fake):
    gateway = start(fake.url, route=ALWAYS)
    first = gateway.send_held(sharer("first"))
    fake.take_prewarm().answer()
    fake.serve(first)
    endpoints = [
        {"name": "newcomer", "url": new_fake().url},
        {"name": "e0", "url": fake.url, "timeouts": {"idle": "1m"}},
    ]
    gateway.reload(endpoints=endpoints, routes=[{"model": "m", "endpoints": ["e0"], **ALWAYS}])
    call = gateway.send(sharer("second"))
    fake.serve(call)
    assert gateway.journal.verdicts(call) == ["warm"]


def test_another_url_under_the_same_name_starts_cold(always, fake, new_fake):
    first = always.send_held(sharer("first"))
    fake.take_prewarm().answer()
    fake.serve(first)
    other = new_fake()
    always.reload(other.url, route=ALWAYS)
    call = always.send(sharer("second"))
    other.take_prewarm().answer()
    other.serve(call)


def test_more_permits_release_the_queue(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 1})
    running = fake.take(gateway.send(short("running")))
    queued = gateway.send_waiting("engine_busy", short("queued"))
    gateway.reload(fake.url, endpoint={"max_in_flight": 2})
    fake.serve(queued)
    running.answer()


def test_a_removed_endpoint_drains_its_queue_and_is_then_forgotten(start, fake, new_fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 1})
    first = gateway.send(short("running"))
    running = fake.take(first)
    queued = gateway.send_waiting("engine_busy", short("queued"))
    other = new_fake()
    gateway.reload(
        endpoints=[{"name": "new", "url": other.url}], routes=[{"model": "m", "endpoints": ["new"]}]
    )
    assert gateway.state() == "draining"
    running.answer()
    fake.serve(queued)
    running.wait_closed()
    assert list(gateway.endpoints()) == ["new"]


def test_new_limits_apply_to_the_next_call_of_an_old_connection(gateway, fake):
    connection = gateway.connect()
    fake.serve(connection.send(sharer("a")))
    gateway.reload(fake.url, limits={"max_body": "2KiB"})
    assert_error(connection.send(sharer("a")).response(), 413, "request_too_large")


def test_a_certificate_is_replaced_whole_or_not_at_all(
    start, fake, ca, other_ca, identity, tmp_path
):
    tls = {"cert": str(tmp_path / "live.pem"), "key": str(tmp_path / "live.key")}
    shutil.copy(identity.cert, tls["cert"])
    shutil.copy(identity.key, tls["key"])
    gateway = start(fake.url, tls=tls)
    old_connection = gateway.connect(ca.client_context())

    renewed = other_ca.issue("127.0.0.1")
    shutil.copy(renewed.cert, tls["cert"])
    assert "does not belong" in rejection_of(gateway, configuration(fake.url, tls=tls))
    fake.serve(gateway.connect(ca.client_context()).send(short()))

    shutil.copy(renewed.key, tls["key"])
    gateway.reload(fake.url, tls=tls)
    fake.serve(gateway.connect(other_ca.client_context()).send(short()))
    fake.serve(old_connection.send(short()))
    with pytest.raises(ssl.SSLCertVerificationError):
        gateway.connect(ca.client_context())


def test_an_endpoints_new_authority_takes_effect(start, fake, behind_nghttpx, ca, other_ca):
    front = behind_nghttpx(fake)
    gateway = start(front.url, endpoint={"ca": other_ca.cert})
    assert gateway.state() == "down"
    gateway.reload(front.url, endpoint={"ca": ca.cert})
    gateway.wait_for_state("up")
    fake.serve(gateway.send(short()))
