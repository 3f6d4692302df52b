"""What the commands, the metrics and the console say of misses."""

import json
import re

import pytest
from playwright.sync_api import expect

from harness.bodies import PRIVATE, document
from harness.gateway import as_key, keyed

LINES = [document(f"rule {number}", 99) for number in range(200)]
CLOCK_LINE = 42


def with_clock(minute):
    return "\n".join([*LINES[: CLOCK_LINE - 1], f"It is 12:{minute:02}.", *LINES[CLOCK_LINE:]])


def ask(target, gateway, shared, key="search", **headers):
    call = target.send(gateway, target.body("q", shared, 1), as_key(key) | headers)
    return gateway.journal.ended(call)


def misses(gateway, *flags):
    return json.loads(gateway.journal.command("misses", "--json", *flags))


@pytest.fixture
def serve(start, start_target):
    def serve(kind, *flags, **endpoint):
        target = start_target(kind, "--prefill-rate", "10000000", *flags)
        settings, keys = target.settings(), keyed(search={}, chat={})
        settings["env"] |= keys["env"]
        settings["endpoint"] |= endpoint
        return target, start(target.server.url, keys=keys["keys"], **settings)

    return serve


def test_a_developer_gets_from_the_console_to_the_line(serve, open_console):
    target, gateway = serve("vllm")
    for minute in range(6):
        ask(target, gateway, with_clock(minute), **{"x-request-id": f"<b>call {minute}"})
    page = open_console(gateway.admin)
    expect(page.locator("#miss-causes tr").first).to_contain_text("changed")
    expect(page.locator("#curve-values")).to_contain_text(re.compile(r"today \d+%"))
    advice = page.locator("#edits li").inner_text()
    first, last = re.search(r"system text \(lines? (\d+)(?: to (\d+))?\)", advice).groups()
    assert int(first) <= CLOCK_LINE <= int(last or first) <= int(first) + 2
    assert "Calls of search" in advice
    page.locator("#edits").get_by_role("link", name="<b>call 5").click()
    expect(page.locator("#found")).to_contain_text("lay behind an edit (changed)")
    assert PRIVATE not in page.content() + gateway.journal.text()


def test_the_report_and_the_metrics_price_misses_beyond_a_hit(serve):
    target, gateway = serve("anthropic")
    ended = [ask(target, gateway, f"{minute} " + with_clock(0)) for minute in range(4)]
    ended.append(ask(target, gateway, document("other", 8000), "chat"))
    gateway.settle()
    written = sum(each["usage"]["cache_write_tokens"] for each in ended)
    plain = sum(each["usage"]["input_tokens"] for each in ended) - written
    extra = written * (3.75 - 0.3) + plain * (3 - 0.3)

    report, metrics = misses(gateway), gateway.metrics()
    assert (report["calls"], report["tokens"]) == (5, written + plain)
    assert report["estimated_usd_micros"] == pytest.approx(extra, abs=1)
    assert [each["cause"] for each in report["causes"]] == ["changed", "new"]
    for cause in report["causes"]:
        label = f'{{cause="{cause["cause"]}"}}'
        assert metrics["missed_tokens_total" + label] == cause["tokens"]
        usd = metrics["missed_usd_total" + label]
        assert usd * 1e6 == pytest.approx(cause["estimated_usd_micros"], abs=1)
    assert [(each["key"], each["calls"]) for each in report["by_key"]] == [
        ("search", 4),
        ("chat", 1),
    ]
    assert (len(report["by_model"]), len(report["by_session"])) == (1, 5)
    assert misses(gateway, "--key", "chat", "--by", "endpoint")["by_endpoint"][0]["calls"] == 1
    assert len(misses(gateway, "--top", "2")["by_session"]) == 2

    [edit] = report["edits"]
    assert (edit["calls"], edit["rid"]) == (3, ended[3]["rid"])
    words = " ".join(gateway.journal.command("misses").split())
    assert re.search(
        r"differ within the first 32 bytes of the system text \(line 1\), and \d{4} tokens", words
    )
    story = " ".join(gateway.journal.command("show", edit["rid"]).split())
    assert "within the first 32 bytes of the system text (line 1). Move what varies" in story


def test_the_curve_says_which_cache_would_hold_a_cycle_of_prompts(serve):
    # Six prompts of 1,500 tokens take turns, and need over twice this cache.
    target, gateway = serve("vllm", "--cache-tokens", "4096")
    for name in "abcdef" * 4:
        ask(target, gateway, document(name))
    curve = {point["scale"]: point["hit_rate"] for point in misses(gateway)["curve"]}
    assert curve[0.5] == curve[1] == curve[1.5] == 0
    assert curve[3] == curve[8] == pytest.approx(3 / 4, abs=0.03)


def test_the_bill_with_an_hours_lifetime_is_what_such_markers_then_cost(serve):
    lapsing = {"cache": {"lifetime": "1ms"}}
    target, gateway = serve("anthropic", "--cache-lifetime", "1ms", **lapsing)
    for _ in range(5):
        ask(target, gateway, document("a", 20_000))
    bills = {bill["name"]: bill["estimated_usd_micros"] for bill in misses(gateway)["bills"]}
    before = target.work()
    assert bills["actual"] == pytest.approx(before.usd_micros - 15 * before.output, abs=5)
    body = target.body("q", document("b", 20_000), 1)
    body["system"][0]["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
    for _ in range(5):
        gateway.journal.ended(target.send(gateway, body, as_key("search")))
    assert bills["1h"] == pytest.approx(target.work().usd_micros - before.usd_micros, rel=0.02)


def test_a_journal_without_misses_says_so(gateway):
    assert gateway.journal.command("misses").startswith("0 calls missed the cache")
    gateway.journal.command("misses", "--since", "1d", "--until", "2d", status=2)
