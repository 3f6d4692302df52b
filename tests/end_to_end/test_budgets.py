"""Token limits and budgets at one gateway."""

import datetime

import pytest
from playwright.sync_api import expect

from harness import budgets
from harness.bodies import MODEL, delta, sharer, short, usage
from harness.budgets import ERROR_USD, PRICED, QUICK, bill_of, outcome_of, spent_at
from harness.gateway import as_key, configuration, keyed
from harness.restarts import Successor
from harness.waiting import wait_until

A = as_key("a")
DOLLAR = {"budget": {"usd": 1, "per": "month"}}


def tokens_spent(gateway, per="month"):
    return gateway.usage(A)["spend"][per]["tokens"]


def serve(gateway, fake, body=None, **counts):
    call = gateway.send(body or short(max_tokens=10), headers=A)
    fake.take().answer(usage=usage(**counts))
    call.response().read()
    return call


def test_a_burst_overshoots_by_at_most_one_calls_error(start, engine):
    sim = engine("generic", *QUICK)
    gateway = start(sim.url, endpoint=PRICED, workers=2, **keyed(a=DOLLAR))
    assert budgets.spend_all([gateway]) == {"budget_exhausted"}
    assert 1 - budgets.CALL_USD < bill_of(sim) <= 1 + ERROR_USD
    assert spent_at(gateway) == pytest.approx(bill_of(sim))


def test_a_spent_budget_says_when_to_come_back_and_refills_then(start, fake, machine):
    budget = {"budget": {"tokens": 1000, "per": "week"}}
    settings = keyed(a=budget, b=budget)
    gateway = start(fake.url, keys=settings["keys"], env=settings["env"] | machine.env)
    serve(gateway, fake, prompt_tokens=995)
    refused = gateway.send(short(), headers=A).response()
    assert (refused.status, refused.headers["x-should-retry"]) == (429, "false")
    assert refused.headers["x-ratelimit-remaining-budget"] == "4"
    resets_at = gateway.usage(A)["budget"]["resets_at"]
    assert resets_at in refused.json()["error"]["message"]
    monday = datetime.datetime.fromisoformat(resets_at)
    assert (monday.weekday(), monday.hour) == (0, 0)
    left_s = (monday - datetime.datetime.now(datetime.UTC)).total_seconds()
    assert int(refused.headers["retry-after"]) == pytest.approx(left_s, abs=60)
    assert gateway.usage(as_key("b"))["budget"]["remaining"] == 1000

    machine.set_clock(int(left_s) + 60)
    assert serve(gateway, fake, prompt_tokens=5).response().status == 200
    assert tokens_spent(gateway, "week") == 6


def test_tokens_a_minute_are_settled_and_shown_in_the_usual_headers(start, fake):
    gateway = start(fake.url, **keyed(a={"tokens_per_minute": 600, "requests_per_second": 50}))
    call = gateway.send(short(max_tokens=10), headers=A)
    theirs = {"x-ratelimit-limit-tokens": "9000000"}
    fake.take().reply(200, {"usage": usage(6000)}, theirs)
    headers = call.response().headers
    assert (headers["x-ratelimit-limit-tokens"], headers["x-ratelimit-limit-requests"]) == (
        "600",
        "50",
    )
    call.response().read()
    refused = gateway.send(short(max_tokens=10), headers=A).response()
    assert (refused.status, refused.headers["x-ratelimit-remaining-tokens"]) == (429, "0")
    assert "600 tokens a minute" in refused.json()["error"]["message"]
    assert 500 < int(refused.headers["x-ratelimit-reset-tokens"].removesuffix("s")) <= 601


def test_cached_tokens_count_at_their_price(start, fake):
    gateway = start(fake.url, endpoint=PRICED, **keyed(a={}))
    serve(gateway, fake, prompt_tokens=1100, cached_tokens=1000, completion_tokens=10)
    assert gateway.usage(A)["spend"]["day"] == {"tokens": 210, "usd": 0.00075}


def test_each_way_to_end_is_settled(start, fake):
    gateway = start(fake.url, route={"prewarm": {"mode": "always"}}, **keyed(a={}))
    rejected = gateway.send(short(), headers=A)
    fake.take().reply(400, {})
    assert gateway.journal.ending(rejected) == ("failed", "upstream_rejected")
    counting = gateway.send(short(), "/v1/messages/count_tokens", A)
    fake.take().reply(200, {"input_tokens": 9})
    assert gateway.journal.ending(counting) == ("ok", None)
    assert tokens_spent(gateway) == 0

    left = gateway.send(short(stream=True), headers=A)
    fake.take().stream(delta(), delta())
    left.response().next_event()
    left.leave()
    estimate = gateway.journal.ended(left)["estimated_usage"]
    so_far = estimate["input_tokens"] + estimate["output_tokens"]
    assert tokens_spent(gateway) == so_far > 0

    held = gateway.send_held(sharer("q"), headers=A)
    fake.take_prewarm().answer(usage=usage(1500))
    fake.take().answer(usage=usage(1510, 1500))
    gateway.journal.ended(held)
    assert tokens_spent(gateway) == so_far + 1501 + 1511
    charges = [record["charge"] for record in gateway.journal.records() if "charge" in record]
    assert sum(charge["tokens"] for charge in charges) == tokens_spent(gateway)


def test_a_client_that_leaves_pays_for_what_it_did_not_see(start, fake):
    gateway = start(fake.url, **keyed(a={}))
    for path, body in [
        ("/v1/chat/completions", short(max_tokens=5)),
        ("/v1/embeddings", {"model": MODEL, "input": "x" * 4000}),
    ]:
        call = gateway.send(body, path, A)
        fake.take()
        gateway.journal.wait_for("call_began", client_rid=call.id)
        call.leave()
        gateway.journal.ended(call)
    unstreamed, _ = gateway.journal.records("call_ended")
    assert unstreamed["estimated_usage"]["output_tokens"] > 0
    assert tokens_spent(gateway) > 1000


@pytest.mark.parametrize(
    "fields",
    [
        '"prompt":["a","b","c","d"],"max_tokens":5000',
        '"prompt":"a","best_of":4,"max_tokens":5000',
        '"prompt":"a","max_tokens":2e4',
    ],
)
def test_a_running_call_holds_all_the_output_that_it_allows(start, fake, fields):
    gateway = start(fake.url, **keyed(a={"budget": {"tokens": 20_000, "per": "day"}}))
    running = gateway.send(f'{{"model":"m",{fields}}}'.encode(), "/v1/completions", A)
    request = fake.take()
    assert outcome_of(gateway.send(short(), headers=A)) == "rate_limited"
    request.answer(usage=usage(1))
    assert outcome_of(running) == "ok"


def test_no_reload_restart_or_kill_refills_a_budget(start_doomed, fake, tmp_path):
    settings = {"journal": {"rotate": "1KiB"}, **keyed(a={}, b={})}
    gateway = start_doomed(fake.url, **settings)
    for _ in range(10):
        serve(gateway, fake, prompt_tokens=99)
    journal = {"dir": str(tmp_path / "journal"), "rotate": "1KiB"}
    for keys in (settings["keys"][1:], settings["keys"]):
        gateway.reload(fake.url, keys=keys, journal=journal)
    assert gateway.stop() == 0

    gateway = start_doomed(fake.url, **settings)
    assert tokens_spent(gateway) == 1000
    serve(gateway, fake, prompt_tokens=99)
    cut_off = gateway.send(short(max_tokens=50), headers=A)
    fake.take()
    reserved = gateway.journal.wait_for("call_began", client_rid=cut_off.id)["charge"]["tokens"]
    gateway.kill()

    # The history is not read.
    for file in gateway.journal.files()[:-3]:
        file.write_text("damaged\n")
    assert tokens_spent(start_doomed(fake.url, **settings)) == 1100 + reserved


def test_a_hot_restart_keeps_the_spend_and_the_old_processs_endings(start_doomed, fake, cleanup):
    gateway = start_doomed(fake.url, **keyed(a={}))
    serve(gateway, fake, prompt_tokens=99)
    running = gateway.send(short(), headers=A)
    request = fake.take()
    successor = Successor(gateway)
    cleanup.callback(successor.close)
    request.answer(usage=usage(4999))
    assert outcome_of(running) == "ok"
    gateway.hang_up()
    assert gateway.wait() == 0
    assert tokens_spent(gateway) == 5100
    successor.stop()
    assert tokens_spent(start_doomed(fake.url, **keyed(a={}))) == 5100


def test_spend_on_a_full_disk_is_journaled_once_that_is_back(start_doomed, fake, machine):
    settings = keyed(a={})
    gateway = start_doomed(fake.url, keys=settings["keys"], env=settings["env"] | machine.env)
    with machine.disk("full"):
        serve(gateway, fake, prompt_tokens=99)
        wait_until(lambda: gateway.load()["journal"]["rows_dropped"] >= 2, "the drops")
    gateway.journal.wait_for("spend")
    gateway.kill()
    assert tokens_spent(start_doomed(fake.url, **settings)) == 100


def test_a_budget_in_dollars_needs_prices(start, fake):
    gateway = start(fake.url, **keyed(a={}))
    gateway.write_config(configuration(fake.url, keys=keyed(a=DOLLAR)["keys"]))
    refusal = gateway.post_admin("/reload", b"").json()["error"]["message"]
    assert f'endpoint "e0" has no price for "{MODEL}"' in refusal


def test_the_metrics_and_the_console_show_each_team(start, fake, open_console):
    limits = {"tokens_per_minute": 200_000, "budget": {"usd": 0.01, "per": "day"}}
    gateway = start(fake.url, endpoint=PRICED, **keyed(a=limits, b={}))
    serve(gateway, fake, prompt_tokens=2000, cached_tokens=1000, completion_tokens=100)
    metrics = gateway.metrics()
    for of, name in (("key", "a"), ("route", MODEL)):
        assert metrics[f'{of}_requests_total{{{of}="{name}",terminal="ok"}}'] == 1
        assert metrics[f'{of}_tokens_total{{{of}="{name}",kind="cache_read"}}'] == 1000
        assert metrics[f'{of}_cost_usd_total{{{of}="{name}"}}'] == 0.0048
    assert metrics['key_budget_spent{key="a",unit="usd"}'] == 0.0048

    rows = open_console(gateway.admin).locator("#teams tr")
    expect(rows).to_have_count(2)
    for text in ("$0.0048 of $0.01 a day", "of 200,000 tokens a minute", "50%"):
        expect(rows.first).to_contain_text(text)
    rows.page.set_viewport_size({"width": 380, "height": 4000})
    expect(rows.first.locator('[data-label="Limits"]')).to_be_in_viewport(ratio=0.99)
