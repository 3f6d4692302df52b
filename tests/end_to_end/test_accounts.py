"""The report, the console and the metrics, against an engine's own count of tokens and dollars."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from harness import wire
from harness.bodies import CHAT, MODEL, document, short
from harness.provider_bodies import CLAUDE, GPT_ANY_PREFIX, GPT_BREAKPOINTS, MESSAGES, marked, text
from harness.targets import PRICES, Work
from harness.waiting import wait_until

KINDS = ["generic", "vllm", "sglang", "anthropic", GPT_ANY_PREFIX, GPT_BREAKPOINTS, "llama.cpp"]
OUTPUT = 48


def handbook(kind, number):
    # The tiny model has one token for each byte.
    return document(number, (1200 if kind == "llama.cpp" else 6000) + 300 * number)


def send_reported(gateway, target):
    """Whole calls of each form, and some that the endpoint refuses."""
    asks = {"stream_options": {"include_usage": True}} if target.path == CHAT else {}
    for number in range(18):
        form = [{}, {"stream": True}, {"stream": True, **asks}][number % 3]
        body = target.body(number, handbook(target.kind, number % 4), OUTPUT, **form)
        response = target.send(gateway, body).response()
        assert response.status == 200, response.read()
        response.read()
    bad = target.body("bad", "", stream=True) | {"messages": 7}
    assert target.send(gateway, bad).response().status == 400


def send_unreported(gateway, target):
    """Streams that are left midway, and where the endpoint can be made to, that fail midway."""
    for number, name in enumerate([0, 4, 1, 4]):
        call = target.send(
            gateway, target.body(f"left {number}", handbook(target.kind, name), 4000, stream=True)
        )
        for _ in range(OUTPUT):
            call.response().next_event()
        call.leave()
        gateway.journal.ended(call)
        wait_until(target.is_idle, "the engine to notice")
    for name, fault in enumerate([] if target.kind == "llama.cpp" else ["cut", "error"]):
        body = target.body(fault, handbook(target.kind, name), OUTPUT, stream=True)
        call = target.send(gateway, body, {"x-sim-fault": f"{fault}@{OUTPUT // 2}"})
        with contextlib.suppress(wire.ClosedError):
            call.response().read()
        assert gateway.journal.ended(call)["terminal"] == "failed"


def by_report(gateway):
    calls = gateway.journal.report()["calls"]
    input_tokens, cached, output = (
        calls["usage"][kind] + calls["unreported"][kind]
        for kind in ("input_tokens", "cache_read_tokens", "output_tokens")
    )
    work = Work(input_tokens - cached, cached, output, calls["cost"]["estimated_usd_micros"])
    return work, calls["cache"]["hit_tokens"] / calls["cache"]["reporting_input_tokens"]


def by_metrics(gateway):
    metrics = gateway.metrics()
    input_tokens, cached, output = (
        metrics[f'tokens_total{{kind="{kind}"}}']
        + metrics[f'unreported_tokens_total{{kind="{kind}"}}']
        for kind in ("input", "cache_read", "output")
    )
    usd_micros = metrics['estimated_cost_usd_total{of="calls"}'] * 1e6
    hits, prompts = (f'endpoint_{name}_tokens_total{{endpoint="e0"}}' for name in ("hit", "prompt"))
    return Work(input_tokens - cached, cached, output, usd_micros), metrics[hits] / metrics[prompts]


def expect_console_to_show(page, work, hit_rate):
    figures = page.locator("#spending dd")
    expect(figures.nth(0)).to_have_text(f"{work.computed + work.cached:,}")
    expect(figures.nth(1)).to_have_text(f"{work.output:,}")
    expect(figures.nth(2)).to_have_text(re.compile(r"\$"))
    assert float(figures.nth(2).inner_text()[1:]) == pytest.approx(work.usd_micros / 1e6, abs=6e-5)
    expect(page.locator("#endpoints").get_by_text(f"{hit_rate:.0%}", exact=True)).to_be_visible()


@pytest.mark.parametrize("kind", KINDS)
def test_mixed_traffic_adds_up_to_the_engines_own_counts(start, start_target, open_console, kind):
    target = start_target(kind, *([] if kind == "llama.cpp" else ["--prefill-rate", "500000"]))
    gateway = start(target.server.url, **target.settings())
    page = open_console(gateway.admin)

    def compare(tolerance):
        gateway.settle()
        truth = target.work()
        (work, hit_rate), (metered, metered_rate) = by_report(gateway), by_metrics(gateway)
        print(f"{kind}: {work} for {truth}")
        assert truth.cached > 0
        assert tuple(work) == pytest.approx(tuple(truth), rel=tolerance, abs=0.5)
        assert hit_rate == pytest.approx(
            truth.cached / (truth.cached + truth.computed), rel=tolerance
        )
        assert [*metered, metered_rate] == pytest.approx([*work, hit_rate], rel=1e-4)
        expect_console_to_show(page, work, hit_rate)

    send_reported(gateway, target)
    compare(0)
    assert gateway.journal.report()["calls"]["unreported"]["count"] == 0
    send_unreported(gateway, target)
    compare(0.05)
    assert gateway.journal.report()["calls"]["unreported"]["count"] >= 4


def test_each_cache_lifetime_has_its_price(start, start_target):
    target = start_target("anthropic", "--prefill-rate", "500000")
    gateway = start(target.server.url, **target.settings())
    for number in range(3):
        for_an_hour = text(document(number), cache_control={"type": "ephemeral", "ttl": "1h"})
        target.send(gateway, marked(number) | {"system": [for_an_hour]}).response().read()
    gateway.settle()
    cost = gateway.journal.report()["calls"]["cost"]["estimated_usd_micros"]
    assert cost == pytest.approx(target.work().usd_micros, abs=1)


def test_all_of_a_messages_iterations_are_counted_at_their_models_prices(start, fake):
    prices = {MODEL: {"input": 1, "output": 2}, CLAUDE: PRICES["claude-*"]}
    gateway = start(fake.url, endpoint={"prices": prices})
    own = {"input_tokens": 100, "output_tokens": 10}
    iterations = [
        {"type": "compaction", "input_tokens": 5000, "output_tokens": 300},
        {"type": "advisor_message", "model": CLAUDE, "input_tokens": 1000, "output_tokens": 100},
        {"type": "message", **own},
    ]
    call = gateway.send(short(max_tokens=10), MESSAGES)
    fake.take(call).reply(200, {"type": "message", "usage": own | {"iterations": iterations}})
    assert gateway.journal.ended(call)["usage"] == {"input_tokens": 6100, "output_tokens": 410}
    cost = gateway.journal.report()["calls"]["cost"]["estimated_usd_micros"]
    assert cost == 5100 * 1 + 310 * 2 + 1000 * 3 + 100 * 15
