"""Cold bursts on a real llama-server, judged by the engine's own count of tokens computed."""

import pytest

from harness.bodies import DONE, document, sharer
from harness.wire import event_data

BURST = 8
PREFIX_TOKENS = 5000  # The tiny model has one token for each byte.
DEFAULT_PROBES = {"health": {"interval": "2s"}}


def usage_of(call, stream):
    response = call.response()
    assert response.status == 200, response.read()
    if not stream:
        return response.json()["usage"]
    *_, last, done = response.events()
    assert done == DONE
    return event_data(last)["usage"]


def burst(gateway, name, stream=False, size=BURST):
    """Sends calls that share a document, and returns the tokens in all of their tails."""
    fields = {"stream": True, "stream_options": {"include_usage": True}} if stream else {}
    shared = document(name, PREFIX_TOKENS)
    calls = [gateway.send(sharer(n, shared, max_tokens=16, **fields)) for n in range(size)]
    usages = [usage_of(call, stream) for call in calls]
    assert [usage["completion_tokens"] for usage in usages] == [16] * size
    return sum(usage["prompt_tokens"] - PREFIX_TOKENS for usage in usages)


@pytest.mark.parametrize("stream", [True, False], ids=["streamed", "unstreamed"])
def test_a_cold_burst_pays_for_its_prefix_once(start, llama_that_can_copy, stream):
    llama = llama_that_can_copy
    gateway = start(llama.url, workers="auto", endpoint=DEFAULT_PROBES)

    def computed():
        return llama.prompt_tokens_computed() + llama.tokens_of_cut_prefills(PREFIX_TOKENS)

    # The second burst finds every slot taken by the first.
    for name in ("first", "second"):
        before = computed()
        tails = burst(gateway, name, stream)
        spent = computed() - before
        assert PREFIX_TOKENS <= spent <= 1.3 * PREFIX_TOKENS + tails, f"the {name} burst"
    assert gateway.journal.records("prefix_held", ended="answered")
    assert "--slot-save-path" not in gateway.log()


def test_without_the_gate_each_call_pays_for_the_prefix(start, llama_that_can_copy):
    gateway = start(llama_that_can_copy.url, route={"prewarm": {"mode": "off"}})
    burst(gateway, "first", size=3)
    assert llama_that_can_copy.prompt_tokens_computed() > 2 * PREFIX_TOKENS


def test_a_lone_call_costs_nothing_extra(start, llama_that_can_copy):
    gateway = start(llama_that_can_copy.url)
    tail = burst(gateway, "first", size=1)
    assert llama_that_can_copy.prompt_tokens_computed() == PREFIX_TOKENS + tail
    assert gateway.journal.wait_for("call_ended")["gate"] == "lone"
    assert gateway.journal.wait_for("endpoint_changed", state="up")["engine"] == "llama.cpp"


def test_with_default_flags_calls_succeed_and_the_flags_to_add_are_logged_once(start, llama):
    gateway = start(llama.url, workers="auto", endpoint=DEFAULT_PROBES)
    burst(gateway, "first", stream=True, size=3)
    burst(gateway, "second", stream=False, size=3)
    gateway.wait_for_log("--slot-save-path")
    assert len([line for line in gateway.log().splitlines() if "--slot-save-path" in line]) == 1
