"""What the console reads: /v1/history, /v1/prefixes, /v1/report and /v1/calls."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import wire
from harness.bodies import sharer, short, usage
from harness.client import Connection, get
from harness.gateway import PROBED_OFTEN

DATA = ["/v1/history", "/v1/prefixes", "/v1/report", "/v1/calls?id=a"]


def test_only_the_consoles_own_files_need_no_token(start, fake):
    admin = {"listen": "127.0.0.1:0", "token_env": "TOKEN"}
    gateway = start(fake.url, admin=admin, env={"TOKEN": "t"})
    page = get(gateway.admin, "/")
    assert (page.status, page.headers["content-type"]) == (200, "text/html; charset=utf-8")
    assert "default-src 'none'" in page.headers["content-security-policy"]
    assert get(gateway.admin, "/console/main.js").status == 200
    assert get(gateway.admin, "/", {"Host": "elsewhere.test"}).status == 403
    assert get(gateway.address, "/").status == 404
    for path in [*DATA, "/console/../v1/load", "/console/none.js"]:
        assert get(gateway.admin, path).status == 401, path
    for path in DATA:
        assert get(gateway.admin, path, {"Authorization": "Bearer t"}).status == 200, path


def test_calls_and_the_report_are_those_of_the_journals_commands(start, fake):
    gateway = start(fake.url, route={"prewarm": {"mode": "always"}}, journal={"rotate": "1KiB"})
    for label in "ab":
        assert get(gateway.admin, "/v1/report").status == 200
        call = gateway.send(sharer(label, shared=label * 6000))
        fake.take_prewarm().answer(usage=usage(1500))
        fake.take(call).answer(usage=usage(1510, 1500))
        gateway.journal.ended(call)

    found = get(gateway.admin, f"/v1/calls?id={call.id}").json()
    assert found.pop("story") == gateway.journal.command("show", call.id)
    assert found == json.loads(gateway.journal.command("show", call.id, "--json"))
    report = get(gateway.admin, "/v1/report").json()
    assert report["total"] == json.loads(gateway.journal.command("report", "--json"))["total"]
    assert report["total"]["savings"]["tokens"] == 3000
    assert report["last_held"][0]["client_rid"] == call.id


def test_a_hot_prefix_has_the_hash_of_the_holds_for_it(gateway, fake):
    credential = {"Authorization": "Bearer their-own"}
    lead = fake.take(gateway.send(sharer("a", stream=True), headers=credential))
    call = gateway.send_held(sharer("b"), headers=credential)
    assert get(gateway.admin, "/v1/prefixes").json()["prefixes"][0]["warm_at"] == []
    lead.answer()
    fake.serve(call)
    [prefix] = get(gateway.admin, "/v1/prefixes").json()["prefixes"]
    assert prefix["prefix"] == gateway.journal.holds(call)[0]["prefix"]
    assert (prefix["route"], prefix["warm_at"]) == ("m", ["e0"])


@pytest.mark.parametrize("query", ["", "?id=", "?rid=a", "?"])
def test_a_search_needs_an_id(gateway, query):
    response = get(gateway.admin, f"/v1/calls{query}")
    assert (response.status, response.json()["error"]["code"]) == (400, "invalid_request")


def test_a_search_gives_at_most_100_calls(gateway):
    connection = gateway.connect()
    for _ in range(101):
        connection.send(short(model="other"), headers={"x-request-id": "same"}).response().read()
    found = get(gateway.admin, "/v1/calls?x=1&id=same").json()
    assert (len(found["calls"]), found["more_calls"]) == (100, True)


def test_a_journal_that_cannot_be_read_is_named(gateway):
    moved = gateway.journal.folder.rename(gateway.journal.folder.with_name("moved"))
    for path in DATA[2:]:
        assert "cannot read the journal" in get(gateway.admin, path).json()["error"]["message"]
    moved.rename(gateway.journal.folder)
    assert get(gateway.admin, "/v1/report").status == 200


@pytest.mark.concurrency
def test_questions_from_many_and_from_those_who_leave_do_no_harm(gateway):
    def ask(number):
        path = DATA[2 + number % 2]
        with contextlib.closing(Connection(gateway.admin)) as leaving:
            leaving.write(wire.head(f"GET {path} HTTP/1.1", {"Host": "localhost"}))
        return get(gateway.admin, path).status

    with ThreadPoolExecutor(24) as pool:
        assert {200} <= set(pool.map(ask, range(200))) <= {200, 429}
    gateway.wait_for(lambda: get(gateway.admin, "/v1/report").status == 200, "an answer")


def test_history_has_the_average_number_that_wait(start, fake):
    gateway = start(fake.url, endpoint={"max_in_flight": 1})
    running = fake.take(gateway.send(short("running")))
    queued = [gateway.send_waiting("engine_busy", short(label)) for label in "ab"]

    def whole_sample():
        samples = get(gateway.admin, "/v1/history").json()["samples"]
        return any(s["waiting"].get("engine_busy") == pytest.approx(2, abs=0.05) for s in samples)

    gateway.wait_for(whole_sample, "a sample in which both waited throughout")
    running.answer()
    fake.serve(*queued)


def test_the_console_and_the_report_count_the_same_implied_misses(start, new_paged):
    fake = new_paged("vllm")
    gateway = start(fake.url, endpoint=PROBED_OFTEN)
    silent = {"prompt_tokens": 100, "completion_tokens": 1}

    def is_implied_miss(label, reported):
        call = gateway.send(short(label))
        fake.take(call).answer(usage=reported)
        ended = gateway.journal.ended(call)
        assert ("cache_read_tokens" in ended["usage"]) == (reported is not silent)
        return ended.get("implied_miss", False)

    def hits():
        endpoint = gateway.endpoints()["e0"]
        return endpoint["hit_tokens"], endpoint["prompt_tokens"]

    assert not is_implied_miss("unknown", silent)
    assert not is_implied_miss("hit", usage(100, 80))
    assert is_implied_miss("miss", silent)
    assert hits() == (80, 300)

    # It may have come back without the flag that makes it count, and counters must not fall.
    fake.started_at += 60
    gateway.journal.wait_for_states("e0", "up", "up")
    assert not is_implied_miss("unknown again", silent)
    assert hits() == (80, 300)
    assert "26.7% of input tokens, in 1 of 3 calls; unknown for 1" in gateway.journal.command(
        "report"
    )
