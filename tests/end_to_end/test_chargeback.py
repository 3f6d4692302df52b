"""Each team's bill, and its part of an engine."""

import csv
import datetime
import io
import json
import sqlite3

import pytest

from harness.bodies import chat, document, sharer, short, user
from harness.gateway import as_key, keyed
from harness.provider_bodies import MESSAGES, VERSION, marked
from harness.waiting import wait_until

TEAMS = ["ads", "batch", "chat", "docs", "search"]
DAY_S = 86400


def test_last_weeks_bill_of_each_team_is_the_providers(start, start_target, machine, tmp_path):
    target = start_target("anthropic", "--prefill-rate", "1000000")
    limits = {"tokens_per_minute": 10**7, "budget": {"usd": 500, "per": "month"}}
    keys, settings = (
        keyed(**dict.fromkeys(TEAMS, limits)),
        target.settings(prewarm={"mode": "always"}),
    )
    settings["env"] |= keys["env"] | machine.env
    gateway = start(target.server.url, keys=keys["keys"], **settings)
    today = datetime.datetime.now(datetime.UTC).date()
    monday = today - datetime.timedelta(today.weekday())

    bills = dict.fromkeys(TEAMS, 0)
    for days_before_monday in (9, 6, 2, 0):
        machine.set_clock(-DAY_S * (today.weekday() + days_before_monday))
        for size, team in enumerate(TEAMS, 1):
            before = target.work().usd_micros
            shared = document(f"{team} {days_before_monday}", 30_000 * size)
            bodies = [marked(n, shared, stream=n % 2 == 0, max_tokens=20) for n in range(3)]
            headers = VERSION | as_key(team) | {"x-session-id": f"{team}-{days_before_monday}"}
            for call in gateway.send_together(bodies, MESSAGES, headers):
                assert call.response().status == 200
                call.response().read()
            bills[team] += target.work().usd_micros - before if days_before_monday in (6, 2) else 0
    gateway.settle()

    week = ["--since", str(monday - datetime.timedelta(7)), "--until", str(monday)]
    rows = csv.DictReader(
        io.StringIO(gateway.journal.command("report", *week, "--by", "key", "--csv"))
    )
    assert {row["key"]: float(row["estimated_usd"]) * 1e6 for row in rows} == pytest.approx(
        bills, abs=1
    )

    flags = ["--key", "s*", "--by", "day", "--by", "session", "--json"]
    groups = json.loads(gateway.journal.command("report", *week, *flags))["groups"]
    assert [(group["day"], group["session"], group["prewarms"]["count"]) for group in groups] == [
        (str(monday - datetime.timedelta(days)), f"search-{days}", 1) for days in (6, 2)
    ]
    assert sum(group["estimated_usd_micros"] for group in groups) == pytest.approx(
        bills["search"], abs=2
    )

    gateway.journal.command("export", "--format", "sqlite", "--out", tmp_path / "calls.db")
    query = """SELECT key, sum(estimated_usd_micros) FROM (
        SELECT key, estimated_usd_micros, arrival_time AS time FROM requests
        UNION ALL SELECT key, estimated_usd_micros, began_time FROM prewarms
    ) WHERE time >= ? AND time < ? GROUP BY key"""
    database = sqlite3.connect(tmp_path / "calls.db")
    assert dict(database.execute(query, week[1::2])) == pytest.approx(bills, abs=8)
    database.close()


@pytest.mark.parametrize("weight", [1, 3])
def test_short_prompts_get_their_share_of_tokens_beside_a_flood(start, engine, weight):
    sim = engine(
        "generic", "--step-time", "100us", "--prefill-rate", "100000000", "--chunk-tokens", "100000"
    )
    gateway = start(
        sim.url,
        endpoint={"max_in_flight": 1},
        route={"sessions": {"admission": "off"}, "queue": {"max_wait": "10m"}},
        **keyed(flood={}, small={"weight": weight}),
    )
    gateway.control("e0", "drain")
    text = document("text", 400_000)
    sizes = {"flood": [400_000] * 8, "small": [8000] * 260 * weight}
    for name, each in sizes.items():
        for number, size in enumerate(each):
            body = chat(user(f"{name} {number} {text[:size]}"), max_tokens=1)
            gateway.send(body, headers=as_key(name))
    wait_until(lambda: gateway.load()["waiting"] == sum(map(len, sizes.values())), "all to wait")
    gateway.control("e0", "resume")
    gateway.settle()

    # Until the fifth long call has been followed by its due, both keys have calls waiting.
    tokens = dict.fromkeys(sizes, 0)
    for record in gateway.journal.records("call_ended"):
        if record["key"] == "flood" and tokens["flood"] > 450_000:
            break
        tokens[record["key"]] += record["usage"]["input_tokens"]
    assert tokens["small"] / tokens["flood"] == pytest.approx(weight, rel=0.05)


def cached_for(gateway, name, **fields):
    response = gateway.send(sharer("q", **fields), headers=as_key(name)).response()
    return response.json()["usage"]["prompt_tokens_details"]["cached_tokens"]


@pytest.mark.parametrize("mode", ["auto", "always"])
def test_a_key_cannot_see_anothers_prompt_in_an_engines_cache(start, engine, mode):
    sim = engine("vllm", "--step-time", "1ms")
    gateway = start(sim.url, route={"prewarm": {"mode": mode}}, **keyed(a={}, b={}))

    def computed():
        return sim.count("uncached_tokens") + sim.count("cache_write_tokens")

    for name, fields in (("a", {}), ("b", {}), ("a", {"cache_salt": "own"})):
        before = computed()
        cached_for(gateway, name, **fields)
        assert cached_for(gateway, name, **fields) > 1400
        assert 1400 < computed() - before < 1700

    # Another gateway, or this one after a restart, finds the same entries.
    assert cached_for(start(sim.url, **keyed(b={})), "b") > 1400


def test_a_shared_route_shares_the_cache_and_no_salt_names_a_keys_own(start, new_paged):
    fake = new_paged()
    routes = [
        {"model": "m", "endpoints": ["e0"]},
        {
            "model": "open",
            "upstream_model": "m",
            "endpoints": ["e0"],
            "prewarm": {"share": "route"},
        },
    ]
    gateway = start(fake.url, routes=routes, **keyed(a={}, b={}))

    def salt_of(name, path="/v1/chat/completions", **fields):
        call = gateway.send(short(**fields), path, as_key(name))
        request = fake.take()
        request.answer()
        call.response().read()
        return request.json().get("cache_salt")

    own = salt_of("a")
    assert salt_of("a", cache_salt=None) == salt_of("a", "/v1/embeddings") == own is not None
    assert salt_of("a", model="open") is None
    assert (
        salt_of("a", model="open", cache_salt=own)
        == salt_of("b", model="open", cache_salt=own)
        != own
    )
    assert own not in (salt_of("b", cache_salt=own), salt_of("b", "/generate", cache_salt=own))


def test_a_pin_can_be_warmed_for_one_key(start, engine):
    gateway = start(engine("vllm", "--step-time", "1ms").url, **keyed(a={}, b={}))
    assert gateway.pin(sharer("pin"), {"x-warmgate-key": "c"}).status == 404
    assert gateway.pin(sharer("pin"), {"x-warmgate-key": "a"}).status == 202
    gateway.journal.wait_for("prewarm_ended", key="a")
    assert (cached_for(gateway, "a") > 1400, cached_for(gateway, "b")) == (True, 0)
    assert "serves no key" in gateway.pin(sharer("pin")).json()["warning"]
