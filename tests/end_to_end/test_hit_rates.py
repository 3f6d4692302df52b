"""Hit rates, where an engine leaves counts out."""

import csv

import pytest

from harness.bodies import MODEL, document, sharer, user
from harness.provider_bodies import MESSAGES, messages


def ask(gateway, name):
    call = gateway.send(sharer("a", document(name), max_tokens=2))
    assert call.response().status == 200, call.response().read()
    gateway.journal.ended(call)


def rates(gateway):
    """By the report, the console's source and the metrics."""
    cache = gateway.journal.report()["calls"]["cache"]
    shown, metrics = gateway.endpoints(), gateway.metrics()
    hits, prompts = (f'endpoint_{name}_tokens_total{{endpoint="e0"}}' for name in ("hit", "prompt"))
    return [
        cache["hit_tokens"] / cache["reporting_input_tokens"],
        shown["e0"]["hit_tokens"] / shown["e0"]["prompt_tokens"],
        metrics[hits] / metrics[prompts],
    ]


def test_misses_before_the_first_hit_count(start, engine):
    gateway = start(engine("sglang", "--step-time", "1ms", "--prefill-rate", "1000000").url)
    for name in [*range(20), 0]:
        ask(gateway, name)
    assert "4.7% of input tokens" in gateway.journal.command("report")
    assert rates(gateway) == pytest.approx([1 / 21] * 3, rel=0.02)


def test_a_split_calls_hits_are_those_of_its_prefill(start, engine):
    flags = ["--role", "both", "--step-time", "1ms", "--prefill-rate", "1000000"]
    urls = [engine("vllm", *flags).url for _ in range(2)]
    each = [{"role": "prefill"}, {"role": "decode"}]
    gateway = start(*urls, each=each, route={"split": {"min_tokens": 0}})
    for name in [0, 1, 2, 0]:
        ask(gateway, name)
    assert rates(gateway) == pytest.approx([1 / 4] * 3, rel=0.02)


@pytest.mark.parametrize(
    ("kind", "flag"),
    [("vllm", "--enable-prompt-tokens-details"), ("sglang", "--enable-cache-report")],
)
def test_an_engine_that_hides_hits_has_no_rate_and_a_hint(start, engine, kind, flag):
    gateway = start(engine(kind, "--step-time", "1ms", "--hide-cached-tokens").url)
    for name in [0, 0]:
        ask(gateway, name)
    report = gateway.journal.command("report")
    assert flag in report
    assert "%" not in report
    shown = gateway.endpoints()["e0"]
    assert flag in shown["hint"]
    assert (shown["prompt_tokens"], shown["uncounted_calls"]) == (0, 2)


def test_the_cost_of_hidden_hits_is_an_upper_bound_in_every_api(start, engine):
    hiding = engine("vllm", "--step-time", "1ms", "--hide-cached-tokens")
    gateway = start(hiding.url, endpoint={"prices": {"*": {"input": 3, "output": 15}}})
    call = gateway.send(messages(user("Hello"), model=MODEL), MESSAGES)
    assert call.response().status == 200
    gateway.journal.ended(call)
    ask(gateway, 0)
    assert "at most $0.0" in gateway.journal.command("report")
    [bill] = csv.DictReader(gateway.journal.command("report", "--csv").splitlines())
    assert bill["without_cache_count"] == "2"
    gateway.reload(hiding.url)
    ask(gateway, 0)
    assert "at most" not in gateway.journal.command("report"), "one call has no price"
