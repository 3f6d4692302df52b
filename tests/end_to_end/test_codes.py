"""Each code is produced, then found at the client, in the journal, the log and both views."""

import re

import pytest

from harness import wire
from harness.bodies import delta, error, sharer, short
from harness.client import metrics
from harness.codes import CODES, counts, series_in_load, series_in_metrics, views
from harness.errors import assert_error
from harness.fake_endpoint import FakeLlamaServer
from harness.gateway import PROBED_OFTEN, as_key, keyed
from harness.programs import ROOT
from harness.sessions import SMALL_CACHE, crowd_out, turn

NO_PRODUCER = {
    "journal_unavailable": "needs a failing disk, which test_journal_strict.py has",
    "owner_unavailable": "needs a Redis that is down, which test_owners.py has",
    "crash": "outlives the process that would count it; see test_journal_crashes.py",
    "internal": "only a bug leads to it, so every test's audit of the journal forbids it",
}
FAMILY_OF = {
    "refused": "refusals",
    "expired": "refusals",
    "preempted": "refusals",
    "failed": "failures",
    "cancelled": "cancellations",
    "aborted": "cancellations",
}

ONE_PERMIT = {"max_in_flight": 1}
ONE_BODY = {"max_body": "32KiB", "max_buffered": "32KiB"}
NO_ROOM = {"queue": {"max_waiting": 0}}
SHORT_WAIT = {"queue": {"max_wait": "50ms"}}

WAITS = {}
ENDINGS = {}


def produces(table):
    """The function's name is the code."""
    return lambda producer: table.setdefault(producer.__name__.removeprefix("wait_"), producer)


class Scene:
    """A gateway in front of one fake engine."""

    def __init__(self, start, fake):
        self._start = start
        self.fake = fake

    def start(self, replicas=1, env=None, **settings):
        env = {"SPDLOG_LEVEL": "debug", **(env or {})}
        self.gateway = self._start(*[self.fake.url] * replicas, env=env, **settings)
        return self.gateway

    def occupy(self, body=None, headers=None):
        """Returns the request of a call that stays running."""
        return self.fake.take(self.gateway.send(body or short("running"), headers=headers))

    def send_waiting(self, code, body=None):
        """Keeps what the views say while the call waits."""
        call = self.gateway.send_waiting(code, body or short())
        self.views = views(self.gateway)
        return call


@pytest.fixture
def scene(start, new_paged):
    return Scene(start, new_paged())


def large(label):
    return wire.encode(short(label)).ljust(32 << 10)


# A wait's producer returns a call that has waited, and is now free to go to the fake.


@produces(WAITS)
def wait_prefix_held(scene):
    scene.start(route={"prewarm": {"mode": "always"}})
    call = scene.send_waiting("prefix_held", sharer("held"))
    scene.fake.take_prewarm().answer()
    return call


@produces(WAITS)
def wait_engine_busy(scene):
    scene.start(endpoint=ONE_PERMIT)
    running = scene.occupy()
    call = scene.send_waiting("engine_busy")
    running.answer()
    return call


@produces(WAITS)
def wait_kv_pool(scene):
    scene.fake.kv_usage = 1
    scene.start()
    running = scene.occupy()
    call = scene.send_waiting("kv_pool")
    running.answer()
    return call


@produces(WAITS)
def wait_session_paused(scene):
    running = crowd_out(scene.start(endpoint=SMALL_CACHE), scene.fake)
    call = scene.send_waiting("session_paused", turn("evicted", 2))
    for request in running:
        request.answer()
    return call


def wait_for_the_engine(scene, health, code):
    scene.fake.health = health
    scene.start(endpoint=PROBED_OFTEN)
    call = scene.send_waiting(code)
    scene.fake.health = "up"
    return call


@produces(WAITS)
def wait_engine_loading(scene):
    return wait_for_the_engine(scene, "loading", "engine_loading")


@produces(WAITS)
def wait_engine_unavailable(scene):
    return wait_for_the_engine(scene, "down", "engine_unavailable")


@produces(WAITS)
def wait_memory_pressure(scene):
    scene.start(limits=ONE_BODY)
    running = scene.occupy(large("running"))
    call = scene.send_waiting("memory_pressure", large("waiting"))
    running.answer()
    return call


@produces(WAITS)
def wait_upstream_rate_limit(scene):
    gateway = scene.start()
    running = scene.occupy()
    scene.occupy(short("limited")).reply(429, error())
    gateway.wait_for(lambda: gateway.endpoints()["e0"]["permits"] == 1, "one permit")
    call = scene.send_waiting("upstream_rate_limit")
    running.answer()
    return call


@produces(WAITS)
def wait_retry_backoff(scene):
    # A backoff ends by itself. Each is longer than the last, so fail until both views catch one.
    gateway = scene.start(replicas=11, route={"retries": 10})
    call = gateway.send(short())

    def is_caught():
        if scene.fake.untaken():
            scene.fake.take(call).reply(500, error())
        scene.views = views(gateway)
        return all(("waiting_by_reason", "retry_backoff") in view for view in scene.views)

    gateway.wait_for(is_caught, "a backoff")
    return call


# An ending's producer returns a call that ends with the code. No other call ends.


@produces(ENDINGS)
def invalid_request(scene):
    return scene.start().send(b"{")


@produces(ENDINGS)
def unauthorized(scene):
    return scene.start(**keyed(a={})).send(short())


@produces(ENDINGS)
def forbidden(scene):
    return scene.start(**keyed(a={"models": ["other"]})).send(short(), headers=as_key("a"))


@produces(ENDINGS)
def model_not_found(scene):
    return scene.start().send(short(model="other"))


@produces(ENDINGS)
def not_found(scene):
    return scene.start().send(short(), "/elsewhere")


@produces(ENDINGS)
def request_too_large(scene):
    return scene.start(limits={"max_body": "1KiB"}).send(sharer("large"))


@produces(ENDINGS)
def rate_limited(scene):
    gateway = scene.start(**keyed(a=ONE_PERMIT))
    scene.occupy(headers=as_key("a"))
    return gateway.send(short(), headers=as_key("a"))


@produces(ENDINGS)
def budget_exhausted(scene):
    gateway = scene.start(**keyed(a={"budget": {"tokens": 1, "per": "day"}}))
    return gateway.send(short(), headers=as_key("a"))


def queue_behind_another(scene, route):
    gateway = scene.start(endpoint=ONE_PERMIT, route=route)
    scene.occupy()
    return gateway.send(short())


@produces(ENDINGS)
def slo_unreachable(scene):
    return queue_behind_another(scene, {"slo": {"ttft": "50ms"}})


@produces(ENDINGS)
def engine_busy(scene):
    return queue_behind_another(scene, NO_ROOM)


@produces(ENDINGS)
def queue_timeout(scene):
    return queue_behind_another(scene, SHORT_WAIT)


@produces(ENDINGS)
def engine_loading(scene):
    scene.fake.health = "loading"
    return scene.start(route=NO_ROOM).send(short())


@produces(ENDINGS)
def engine_unavailable(scene):
    scene.fake.health = "down"
    return scene.start(route=NO_ROOM).send(short())


@produces(ENDINGS)
def memory_pressure(scene):
    gateway = scene.start(limits=ONE_BODY, route=SHORT_WAIT)
    scene.occupy(large("running"))
    return gateway.send(large("refused"))


@produces(ENDINGS)
def server_restarting(scene):
    scene.fake.health = "down"
    gateway = scene.start()
    call = gateway.send_waiting("engine_unavailable", short())
    gateway.terminate()
    return call


@produces(ENDINGS)
def displaced(scene):
    keys = keyed(low={}, high={"priority": 1})
    gateway = scene.start(endpoint=ONE_PERMIT, route={"queue": {"max_waiting": 1}}, **keys)
    running = scene.occupy(headers=as_key("low"))
    call = gateway.send_waiting("engine_busy", short("low"), headers=as_key("low"))
    higher = gateway.send(short("high"), headers=as_key("high"))
    call.response()
    running.answer()
    scene.fake.take(higher)
    return call


def fail(scene, fault, **settings):
    call = scene.start(**settings).send(short(stream=True))
    fault(scene.fake.take(call))
    return call


@produces(ENDINGS)
def upstream_rejected(scene):
    return fail(scene, lambda request: request.reply(422, error()))


@produces(ENDINGS)
def upstream_error(scene):
    return fail(scene, lambda request: request.reply(500, error()))


@produces(ENDINGS)
def upstream_unreachable(scene):
    return fail(scene, lambda request: request.close())


@produces(ENDINGS)
def upstream_truncated(scene):
    return fail(scene, lambda request: request.end_stream(delta()))


@produces(ENDINGS)
def kv_transfer_failed(scene):
    gateway = scene.start(replicas=2, each=[{"role": "prefill"}, {"role": "decode"}])
    call = gateway.send(sharer("long"))
    scene.fake.take().reply(500, error())
    return call


@produces(ENDINGS)
def upstream_timeout(scene):
    timeouts = {"timeouts": {"first_byte": "300ms"}}
    return fail(scene, lambda request: request.wait_closed(), endpoint=timeouts)


@produces(ENDINGS)
def client_left(scene):
    call = scene.start().send(short())
    scene.fake.take(call)
    call.leave()
    return call


@produces(ENDINGS)
def client_stalled(scene):
    connection = scene.start(limits={"sender_timeout": "1s"}).connect()
    call = connection.prepare(short())
    connection.write(call.head)
    return call


def check_client(call, code):
    if code == "client_left":
        return
    response = call.response()
    if code in ("upstream_rejected", "upstream_error"):
        assert response.json() == error(), "an endpoint's own error is relayed untouched"
    elif code == "upstream_truncated":
        assert wire.event_data(response.events()[-1])["error"]["code"] == code
    else:
        assert_error(response, 408 if code == "client_stalled" else CODES[code].status, code)


@pytest.mark.parametrize("code", WAITS)
def test_a_wait(scene, code):
    call = WAITS[code](scene)
    for view in scene.views:
        waits = {name: n for (family, name), n in view.items() if family == "waiting_by_reason"}
        assert waits == {code: 1}
    scene.fake.serve(call)
    record = scene.gateway.journal.ended(call)
    assert (record["terminal"], record["waits_us"].keys()) == ("ok", {code})
    assert not {"waiting_by_reason", "refusals"} & {family for family, _ in counts(scene.gateway)}


@pytest.mark.parametrize("code", ENDINGS)
def test_an_ending(scene, code):
    call = ENDINGS[code](scene)
    gateway, terminal = scene.gateway, CODES[code].terminal
    check_client(call, code)
    assert gateway.journal.ending(call) == (terminal, code)
    gateway.wait_for_log(f"call {gateway.journal.ended(call)['rid']} ended: {code}")
    assert counts(gateway) == {(FAMILY_OF[terminal], code): 1}
    assert metrics(gateway.admin)[f'warmgate_requests_total{{terminal="{terminal}"}}'] == 1


def test_shutdown(scene):
    """The admin port closes at the same moment, so nobody can read its count."""
    gateway = scene.start(drain="50ms")
    call = gateway.send(short())
    scene.fake.take(call)
    assert gateway.stop() == 0
    assert_error(call.response(), CODES["shutdown"].status, "shutdown")
    assert gateway.journal.ending(call) == (CODES["shutdown"].terminal, "shutdown")
    gateway.wait_for_log("ended: shutdown")


def test_regrouped(start, watch):
    fake = watch(FakeLlamaServer())
    gateway = start(fake.url)
    first = gateway.send(sharer("first", stream=True))
    withdrawn = fake.take()
    gateway.send(sharer("second", stream=True))
    withdrawn.wait_closed()
    fake.take_prewarm()
    assert gateway.journal.wait_for("attempt_failed", client_rid=first.id)["reason"] == "regrouped"
    expected = {("failed_attempts", "regrouped"): 1, ("waiting_by_reason", "prefix_held"): 2}
    assert counts(gateway) == expected
    gateway.hang_up()


def test_every_code_has_a_producer_or_a_reason_for_having_none():
    assert WAITS.keys() == {name for name, code in CODES.items() if code.is_wait}
    endings = [name for name, code in CODES.items() if code.terminal or not code.is_wait]
    assert sorted([*ENDINGS, "shutdown", "regrouped", *NO_PRODUCER]) == sorted(endings)


def test_both_views_have_every_code_from_the_start(gateway):
    series = series_in_load(gateway)
    assert series == series_in_metrics(gateway)
    assert set(series.values()) == {0}
    expected = {("waiting_by_reason", name) for name, code in CODES.items() if code.is_wait}
    expected |= {(FAMILY_OF[code.terminal], name) for name, code in CODES.items() if code.terminal}
    assert {key for key in series if key[0] != "failed_attempts"} == expected


@pytest.mark.parametrize("code", ["kv_pool", "upstream_rate_limit"])
def test_a_wait_that_clients_never_see_is_refused_as_engine_busy(scene, code):
    scene.fake.kv_usage = int(code == "kv_pool")
    gateway = scene.start(route=NO_ROOM)
    scene.occupy()
    if code == "upstream_rate_limit":
        scene.occupy(short("limited")).reply(429, error())
        gateway.wait_for(lambda: gateway.endpoints()["e0"]["permits"] == 1, "one permit")
    assert_error(gateway.send(short()).response(), 503, "engine_busy")
    assert counts(gateway)["refusals", "engine_busy"] == 1


def test_a_retry_that_succeeds_is_neither_a_refusal_nor_a_failure(scene):
    call = scene.start(replicas=2).send(short())
    scene.fake.take(call).reply(503, error())
    scene.fake.serve(call)
    assert scene.gateway.journal.ending(call) == ("ok", None)
    assert counts(scene.gateway) == {("failed_attempts", "upstream_error"): 1}


def test_a_failed_prewarm_is_neither_a_refusal_nor_a_failure(always, fake):
    call = always.send_held(sharer("held"))
    while (request := fake.take()).warm_id:
        request.reply(503, error())
    request.answer()
    assert always.journal.ending(call) == ("ok", None)
    assert metrics(always.admin)['warmgate_prewarms_total{ended="refused"}'] >= 1
    assert counts(always) == {}


def test_a_client_that_leaves_the_queue_was_not_refused(scene):
    gateway = scene.start(endpoint=ONE_PERMIT)
    scene.occupy()
    call = gateway.send_waiting("engine_busy", short())
    call.leave()
    gateway.journal.ended(call)
    assert counts(gateway) == {("cancellations", "client_left"): 1}


def test_errors_on_the_admin_port_are_not_counted(gateway):
    assert_error(gateway.pin(b"{"), 400, "invalid_request")
    assert counts(gateway) == {}


def section_of_manual(title):
    return re.search(rf"(?ms)^## {title}\n(.*?)(^## |\Z)", (ROOT / "docs/codes.md").read_text())[1]


def rows_of_manual(title):
    rows = (line for line in section_of_manual(title).splitlines() if line.startswith("|"))
    return [[cell.strip(" `") for cell in row.split("|")[1:-1]] for row in rows][2:]


def test_the_manual_has_the_sources_table():
    waits = [row[0] for row in rows_of_manual("Waits")]
    assert sorted(waits) == sorted(name for name, code in CODES.items() if code.is_wait)

    endings = [row[:3] for row in rows_of_manual("Endings") if row[0] != "ok"]
    expected = [[code.terminal, name] for name, code in CODES.items() if code.terminal]
    assert sorted(row[:2] for row in endings) == sorted(expected)
    for _, name, statuses in endings:
        assert not CODES[name].status or str(CODES[name].status) in statuses, name

    assert "`regrouped`" in section_of_manual("Withdrawn attempts")
