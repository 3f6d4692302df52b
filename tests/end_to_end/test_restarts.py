"""Hot restarts of one gateway, and rolling ones behind nginx."""

import signal
import socket
from collections import Counter

import pytest

from harness import client
from harness.bodies import DONE, FINISH, assistant, chat, delta, document, short, user
from harness.errors import assert_error
from harness.fake_endpoint import served_by
from harness.gateway import Gateway, as_key, configuration, keyed
from harness.nginx import Nginx
from harness.programs import reserve_port, warmgate
from harness.provider_bodies import RESPONSES, response
from harness.restarts import CLIENTS, Load, Successor
from harness.wire import ClosedError

RESTARTS = 20


@pytest.fixture
def restart(cleanup):
    def restart(gateway):
        successor = Successor(gateway)
        cleanup.callback(successor.close)
        return successor

    return restart


def endings(*journals):
    records = (record for each in journals for record in each.records("call_ended"))
    return Counter((record["client_rid"], record["terminal"]) for record in records)


def begin_stream(gateway, fake):
    call = gateway.send(short(stream=True))
    request = fake.take(call)
    request.stream(delta())
    call.response().next_event()
    gateway.journal.wait_for("call_began", client_rid=call.id)
    return call, request


@pytest.mark.concurrency
def test_twenty_hot_restarts_under_load_fail_no_call(start_doomed, start_sim, restart):
    gateway = start_doomed(start_sim("--model", "m").url, workers=2)
    with Load(gateway.address) as load:
        for _ in range(RESTARTS):
            load.wait_for_more()
            last = restart(gateway)
        load.wait_for_more()
    last.stop()
    assert gateway.wait() == 0
    assert "Sanitizer" not in gateway.log()
    gateway.journal.audit()
    assert endings(gateway.journal) == Counter((each, "ok") for each in load.ids)
    assert [run["end"] for run in gateway.journal.verify()["each_run"]] == [
        *["handed_over"] * RESTARTS,
        "closed",
    ]


# By default, which is 1, nginx shuns a server for 10 s after a refusal.
@pytest.mark.parametrize("max_fails", [0, pytest.param(1, marks=pytest.mark.long)])
def test_twenty_rolling_restarts_behind_nginx_fail_no_call(
    launch, start_sim, cleanup, tmp_path, max_fails
):
    sim = start_sim("--model", "m")
    ports = [cleanup.enter_context(reserve_port()).getsockname()[1] for _ in range(2)]

    def start(number):
        settings = {
            "listen": f"127.0.0.1:{ports[number % 2]}",
            "journal": {"dir": str(tmp_path / f"journal-{number % 2}")},
        }
        return launch(Gateway(tmp_path / str(number), configuration(sim.url, **settings)))

    def served(gateway):
        return sum(n for name, n in gateway.metrics().items() if name.startswith("requests_total"))

    gateways = [start(0), start(1)]
    addresses = (each.address for each in gateways)
    nginx = launch(Nginx(tmp_path / "nginx", *addresses, max_fails=max_fails))
    with Load(nginx.address) as load:
        for number in range(2, 2 + RESTARTS):
            assert gateways[number % 2].stop() == 0
            new = gateways[number % 2] = start(number)
            # A few calls come early: nginx's trial, and those whose SYN the old process dropped.
            new.wait_for(lambda new=new: served(new) > 2 * CLIENTS, "nginx to use it again")
    for each in gateways:
        each.stop_and_audit()
    assert endings(*(each.journal for each in gateways)) == Counter((i, "ok") for i in load.ids)


@pytest.mark.parametrize("sync", ["durable", "strict", "interval"])
def test_a_stream_outlives_two_restarts_and_ends_in_the_one_chain(
    start_doomed, fake, restart, sync
):
    gateway = start_doomed(fake.url, journal={"sync": sync})
    call, request = begin_stream(gateway, fake)
    restart(gateway)
    last = restart(gateway)
    newcomer = gateway.send(short("newcomer"))
    fake.serve(newcomer)
    request.end_stream(FINISH, DONE)
    assert call.response().events() == [FINISH, DONE]
    gateway.hang_up()
    assert gateway.wait() == 0
    last.stop()
    gateway.journal.audit()
    runs = [record["run"] for record in gateway.journal.records("run_opened")]
    assert gateway.journal.ended(call)["rid"].startswith(runs[0])
    assert gateway.journal.ended(newcomer)["rid"].startswith(runs[2])
    assert gateway.journal.verify()["verdict"] == "intact"


def test_the_calls_of_an_old_process_that_dies_end_as_crash(start_doomed, fake, restart):
    gateway = start_doomed(fake.url)
    old, _ = begin_stream(gateway, fake)
    successor = restart(gateway)
    new = gateway.send(short("new"))
    request = fake.take(new)
    gateway.kill()
    assert gateway.journal.ending(old) == ("aborted", "crash")
    request.answer()
    assert gateway.journal.ending(new) == ("ok", None)
    gateway.hang_up()
    successor.stop()
    gateway.journal.audit()


def test_a_stream_outlives_a_new_process_that_dies(start_doomed, fake, restart):
    gateway = start_doomed(fake.url)
    call, request = begin_stream(gateway, fake)
    successor = restart(gateway)
    successor.signal(signal.SIGKILL)
    successor.wait()
    request.end_stream(FINISH, DONE)
    assert call.response().events() == [FINISH, DONE]
    gateway.hang_up()
    gateway.wait()
    gateway.wait_for_log("this run dropped")
    start_doomed(fake.url).stop()
    assert gateway.journal.ending(call) == ("aborted", "crash")


def test_a_release_that_cannot_start_leaves_the_old_one_serving(gateway, fake):
    gateway.config_path.write_text("endpoints: 3")
    result = warmgate("restart", gateway.journal.folder)
    assert result.returncode == 1
    assert "exited with 2" in result.stderr
    fake.serve(gateway.send(short()))


def test_a_restart_does_not_drop_the_last_key(start_doomed, fake):
    gateway = start_doomed(fake.url, **keyed(a={}))
    del gateway.config["keys"]
    gateway.write_config(gateway.config)
    assert warmgate("restart", gateway.journal.folder).returncode == 1
    gateway.wait_for_log("no keys left")
    assert gateway.send(short()).response().status == 401


def test_a_drain_outlasts_two_restarts(start_doomed, new_fake, restart):
    gateway = start_doomed(new_fake().url, new_fake().url)
    gateway.control("e0", "drain")
    restart(gateway)
    restart(gateway)
    assert [each["drained"] for each in gateway.endpoints().values()] == [True, False]


def test_a_folder_without_a_gateway_cannot_be_restarted(tmp_path):
    result = warmgate("restart", tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    assert "no running gateway" in result.stderr


def test_a_restart_can_change_what_a_reload_cannot(start_doomed, fake, restart, cleanup):
    gateway = start_doomed(fake.url)
    address = cleanup.enter_context(reserve_port()).getsockname()
    journal = {"dir": str(gateway.journal.folder), "sync": "strict"}
    gateway.write_config(configuration(fake.url, listen="{}:{}".format(*address), journal=journal))
    restart(gateway)
    assert gateway.wait() == 0
    assert client.get(address, "/readyz").status == 200
    assert gateway.journal.wait_for("run_opened", took_over=True)["sync"] == "strict"


def test_conversations_return_to_their_engines(start_doomed, new_fake, restart):
    fakes = [new_fake() for _ in range(4)]
    gateway = start_doomed(*(each.url for each in fakes))
    opening = user(document("the same for all", 1000))
    turns = [[opening, assistant("Yes?"), user(document(number))] for number in range(8)]
    homes = [served_by(gateway, fakes, chat(*turn)) for turn in turns]
    restart(gateway)
    later = [chat(*turn, assistant("So."), user("And?")) for turn in turns]
    assert [served_by(gateway, fakes, body) for body in later] == homes
    assert len(set(homes)) > 1


def test_both_processes_find_and_store_owners(start_doomed, fake, restart):
    gateway = start_doomed(fake.url, route={"model": "*"}, **keyed(a={}, b={}))

    def store(connection, name):
        call = connection.send(response(user(name)), RESPONSES, as_key("a"))
        request = fake.take(call)
        return lambda: (
            request.reply(200, {"id": name, "object": "response"}),
            call.response().read(),
        )

    store(gateway.connect(), "before")()
    finish_in_old = store(gateway.connect(), "during")
    restart(gateway)
    store(gateway.connect(), "after")()
    finish_in_old()
    for name in ("before", "during", "after"):
        body = response(user("More"), previous_response_id=name, store=False)
        assert_error(gateway.send(body, RESPONSES, as_key("b")).response(), 404, "not_found")
        fake.serve(gateway.send(body, RESPONSES, as_key("a")))


def test_systemd_is_told_of_the_new_main_process(start_doomed, fake, restart, cleanup):
    systemd = cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    systemd.bind("")
    name = "@" + systemd.getsockname()[1:].decode()
    successor = restart(start_doomed(fake.url, env={"NOTIFY_SOCKET": name}))
    assert systemd.recv(100, socket.MSG_DONTWAIT) == b"MAINPID=%d" % successor.pid


def test_an_idle_connection_is_served_once_more_and_told_to_leave(start_doomed, fake, restart):
    gateway = start_doomed(fake.url)
    _, running = begin_stream(gateway, fake)
    connection = gateway.connect()
    fake.serve(connection.send(short("first")))
    restart(gateway)
    call = connection.send(short("second"))
    fake.serve(call)
    assert call.response().headers["connection"] == "close"
    with pytest.raises(ClosedError):
        connection.read_response()
    running.end_stream(FINISH, DONE)
