"""A fleet that changes while several workers serve it. CI runs these under ThreadSanitizer too."""

import contextlib
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.bodies import chat, document, sharer, system
from harness.client import ask
from harness.codes import counts, views
from harness.gateway import as_key, keyed
from harness.programs import reserve_port

pytestmark = pytest.mark.concurrency

WORKERS = 4
CLIENTS = 8
MOST_CALLS = 20_000
PREFIXES = [document(f"hot-{number}") for number in range(4)]
PROBED = {"health": {"interval": "100ms"}}


@contextlib.contextmanager
def steady_load(gateway, send):
    """Each client calls `send(connection, number)` again as soon as it has its answer."""
    numbers, stopping = itertools.count(), threading.Event()

    def keep_calling():
        connection = gateway.connect()
        while not stopping.is_set() and (number := next(numbers)) < MOST_CALLS:
            response = send(connection, number).response()
            assert response.status == 200, response.read()
            response.read()

    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(keep_calling) for _ in range(CLIENTS)]
        try:
            yield
        finally:
            stopping.set()
            for client in clients:
                client.result()


def hot_call(number, **fields):
    return sharer(number, PREFIXES[number % len(PREFIXES)], max_tokens=4, **fields)


def test_the_first_calls_after_a_restart_under_load_hit_the_cache(start, engine, cleanup):
    port = cleanup.enter_context(reserve_port()).getsockname()[1]
    *others, restarted = [engine("vllm") for _ in range(3)] + [engine("vllm", port=port)]
    urls = [sim.url for sim in (*others, restarted)]
    gateway = start(*urls, workers=WORKERS, endpoint=PROBED)

    def ended(since=0, **fields):
        return [r for r in gateway.journal.records("call_ended", **fields) if r["seq"] > since]

    with steady_load(gateway, lambda connection, number: connection.send(hot_call(number))):
        gateway.wait_for(lambda: len(ended()) >= 40 and ended(endpoint="e3"), "calls at e3")
        restarted.kill()
        gateway.wait_for_log("endpoint e3 is down: cannot connect")
        engine("vllm", port=port)
        since = gateway.journal.wait_for("endpoint_changed", endpoint="e3", state="warming")["seq"]
        gateway.wait_for(lambda: len(ended(since, endpoint="e3")) >= 12, "calls at e3 again")

    gateway.stop()
    assert gateway.journal.states("e3")[-3:] == ["down", "warming", "up"]
    rewarms = gateway.journal.records("prewarm_began", cause="rewarm")
    assert [record["endpoint"] for record in rewarms] == ["e3"] * len(PREFIXES)
    for record in ended(since, endpoint="e3"):
        assert record["usage"]["cache_read_tokens"] > 0.9 * record["usage"]["input_tokens"]
    assert ended() == ended(terminal="ok")


def test_no_call_is_lost_while_an_operator_drains_pins_and_reloads(start, engine):
    urls = [engine(kind, "--step-time", "2ms").url for kind in ("vllm", "sglang", "vllm")]
    keys = keyed(a={}, b={}, c={"priority": 1})
    settings = {"workers": WORKERS, "endpoint": {**PROBED, "max_in_flight": 2, "ask_usage": True}}
    gateway = start(*urls, **settings, **keys)

    def send(connection, number):
        body = hot_call(number, stream=number % 5 < 3)
        return connection.send(body, headers=as_key("abc"[number % 3]))

    def let_calls_pass():
        rows = gateway.load()["journal"]["rows_written"] + 10
        gateway.wait_for(lambda: gateway.load()["journal"]["rows_written"] > rows, "more calls")
        views(gateway)

    with steady_load(gateway, send):
        for turn, policy in enumerate(["prefix", "least_load", "round_robin"] * 2):
            gateway.control(f"e{turn % 2}", "drain")
            assert gateway.pin(chat(system(document(f"pinned-{turn}")))).status == 202
            let_calls_pass()
            fleet = urls[: 2 + turn % 2]
            gateway.reload(*fleet, route={"policy": policy}, keys=keys["keys"], **settings)
            gateway.control(f"e{turn % 2}", "resume")
            let_calls_pass()
            assert ask(gateway.admin, "DELETE", "/prewarm").json() == {"dropped": 1}

    gateway.wait_for_idle()
    assert not {"refusals", "failures"} & {family for family, _ in counts(gateway)}
