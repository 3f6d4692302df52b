"""Traffic whose misses have known causes, against what the journal says of them."""

import json
import random

import pytest

from harness.bodies import MODEL, assistant, chat, document, system, user
from harness.client import ask
from harness.gateway import as_key, keyed
from harness.provider_bodies import CACHED, SCHEMA, messages, text

TARGETS = ["vllm", "anthropic", "llama.cpp"]
FAST = ["--prefill-rate", "10000000"]
NO_WARMING = {"prewarm": {"mode": "off", "rewarm": 0}}
LOCATED_WITHIN = 512
TOOLS = {name: document(name, 1500) for name in ("read", "write", "search", "run", "list")}


class Traffic:
    """Sends conversations, and scores the journal by the cause that each call was built to have."""

    def __init__(self, target, gateway):
        self.target, self.gateway = target, gateway
        self.right = self.missed = 0

    def body(self, opening, *turns, tools=(), marked=True, **fields):
        said = [(assistant if at % 2 else user)(turn) for at, turn in enumerate(turns or ["Go."])]
        if self.target.kind == "anthropic":
            marker = CACHED if marked else {}
            said[-1] = user([text(said[-1]["content"], **marker)])
            listed = [{"name": n, "description": TOOLS[n], "input_schema": SCHEMA} for n in tools]
            body = messages(*said, system=[text(opening, **marker)], **fields)
        else:
            functions = [{"name": name, "description": TOOLS[name]} for name in tools]
            listed = [{"type": "function", "function": each} for each in functions]
            model = self.target.server.model
            body = chat(system(opening), *said, model=model, max_tokens=1, **fields)
        return body | ({"tools": listed} if tools else {})

    def score(self, cause, call):
        assert call.response().status == 200
        ended = self.gateway.journal.ended(call)
        usage, miss = ended["usage"], ended.get("miss", {})
        missed = usage["input_tokens"] - usage.get("cache_read_tokens", 0)
        assert (miss.get("cause"), miss.get("tokens"), miss.get("belief")) == (cause, missed, None)
        self.missed += missed
        self.right += miss.get("by_cause", {cause: missed})[cause]
        return miss

    def send(self, cause, *parts, headers=None, **options):
        return self.score(
            cause, self.target.send(self.gateway, self.body(*parts, **options), headers)
        )

    def check(self):
        print(f"{self.target.kind}: {self.right} of {self.missed} missed tokens are right")
        assert self.right >= 0.95 * self.missed > 0


@pytest.fixture
def traffic(start, start_target):
    def traffic(kind, *flags, engines=1, endpoint=None, **more):
        flags = [*flags, *([] if kind == "llama.cpp" else FAST)]
        targets = [start_target(kind, *flags) for _ in range(engines)]
        settings = targets[0].settings(**NO_WARMING)
        settings["endpoint"] |= endpoint or {}
        settings["env"] |= more.pop("env", {})
        return Traffic(targets[0], start(*(t.server.url for t in targets), **settings, **more))

    return traffic


def edited(original, at, insertion):
    return original[:at] + insertion + original[at:]


def assert_located(miss, part, offset, message=None):
    assert (miss["part"], miss.get("message")) == (part, message)
    assert (
        miss["offset"] <= offset <= miss["offset"] + miss["span"] <= miss["offset"] + LOCATED_WITHIN
    )


@pytest.mark.parametrize("kind", TARGETS)
def test_edits_are_told_from_new_text_and_located(traffic, kind):
    # llama-server reads a byte as a token, and is slow.
    size, rounds = (6000, 1) if kind == "llama.cpp" else (24_000, 4)
    sent, draw = traffic(kind), random.Random(7)
    first = 0 if kind == "anthropic" else 1
    for number in range(rounds):
        rules, early, late, more = (document(f"{name}{number}", size) for name in "abcd")
        sent.send("new", rules)
        for minute in range(2):
            miss = sent.send("changed", edited(rules, 20, f" It is 12:0{minute}. "))
            assert_located(miss, "system", 20 if minute == 0 else 31)

        opening = document(f"opening {number}", 600)
        sent.send("new", opening, early)
        sent.send("new", opening, early, "Yes.", late)
        at = draw.randrange(size // 2)
        miss = sent.send("changed", opening, edited(early, at, "#"), "Yes.", late)
        assert_located(miss, "messages", at, first)
        sent.send("new", opening, edited(early, at, "#"), "Yes.", late, "Yes.", more)
        miss = sent.send("changed", opening, "In short: fine.", "Yes.", more)
        assert_located(miss, "messages", 0, first)
        assert miss["edit"] == "compacted"
    sent.check()


@pytest.mark.parametrize("kind", ["vllm", "anthropic"])
def test_reordered_and_added_tools_are_found(traffic, kind):
    sent, rules = traffic(kind), document("rules", 60_000)
    sent.send("new", rules, tools=list(TOOLS)[:4])
    miss = sent.send("changed", rules, tools=list(TOOLS)[3::-1])
    assert (miss["part"], miss["edit"]) == ("tools", "reordered")
    miss = sent.send("changed", rules, tools=[*list(TOOLS)[3::-1], "list"])
    assert "edit" not in miss
    assert miss["part"] == "tools"
    assert 4 * 1500 < miss["offset"] + miss["span"] < 4 * 1500 + 1200
    sent.check()


def test_a_changed_option_is_found(traffic):
    sent, parts = traffic("anthropic"), (document("rules", 6000), document("task", 60_000))
    sent.send("new", *parts, tools=["read"], tool_choice={"type": "auto"})
    miss = sent.send("changed", *parts, tools=["read"], tool_choice={"type": "none"})
    assert miss["part"] == "options"
    sent.check()


@pytest.mark.parametrize(
    ("kind", "flags"),
    [("vllm", ["--cache-tokens", "4096"]), ("llama.cpp", ["-np", "1", "--cache-ram", "0"])],
)
def test_what_other_prompts_pushed_out_is_evicted(traffic, kind, flags):
    sent = traffic(kind, *flags)
    for cause in ("new", "evicted"):
        for name in "abcd":
            sent.send(cause, document(name))
    sent.check()


def test_what_outlived_its_lifetime_has_lapsed(traffic):
    # Each call takes longer than that.
    flags = ["--cache-lifetime", "1ms"]
    sent = traffic("anthropic", *flags, endpoint={"cache": {"lifetime": "1ms"}})
    for cause in ("new", "lapsed", "lapsed"):
        sent.send(cause, document("a", 20_000))
    sent.check()


def test_a_prompt_without_a_marker_is_unmarked(traffic):
    sent = traffic("anthropic")
    for cause in ("new", "unmarked", "unmarked"):
        sent.send(cause, document("a", 20_000), marked=False)
    sent.check()


@pytest.mark.parametrize("kind", TARGETS)
def test_what_another_endpoint_has_is_elsewhere(traffic, kind):
    sent = traffic(kind, engines=2)
    sent.gateway.control("e1", "drain")
    sent.send("new", document("a", 8000))
    sent.gateway.control("e1", "resume")
    sent.gateway.control("e0", "drain")
    sent.send("elsewhere", document("a", 8000))
    sent.check()


def test_a_burst_that_is_not_gated_is_concurrent(start, start_target):
    target = start_target("anthropic", "--prefill-rate", "5000")
    sent = Traffic(target, start(target.server.url, **target.settings(**NO_WARMING)))
    calls = [target.send(sent.gateway, sent.body(document("a"), "First."))]
    sent.gateway.wait_for(lambda: sent.gateway.load()["running"] == 1, "the first call")
    calls += [target.send(sent.gateway, sent.body(document("a"), label)) for label in "xyz"]
    for call in calls:
        sent.score("new" if call is calls[0] else "concurrent", call)
    sent.check()


def test_a_cache_that_was_lost_is_restarted_if_that_was_seen_and_else_unexplained(traffic, engine):
    sent = traffic("vllm", endpoint={"health": {"interval": "50ms"}})
    sent.send("new", document("a"))
    server = sent.target.server
    for _ in range(3):
        assert ask(server.address, "POST", "/reset_prefix_cache").status == 200
        assert sent.send("unexplained", document("a"))["cause"] == "unexplained"
    server.stop()
    sent.gateway.wait_for_state("down")
    engine("vllm", *FAST, model=MODEL, port=server.address[1])
    sent.gateway.wait_for_state("up")
    sent.send("restarted", document("a"))
    sent.check()


def test_one_keys_prompts_explain_nothing_of_anothers(traffic):
    sent, rules = traffic("vllm", **keyed(a={}, b={})), document("rules", 20_000)
    sent.send("new", "At noon. " + rules, headers=as_key("a"))
    assert "part" not in sent.send("new", "At one. " + rules, headers=as_key("b"))
    sent.send("changed", "At two. " + rules, headers=as_key("a"))


def test_a_miss_that_the_engine_does_not_count_is_a_belief(traffic):
    sent, rules = traffic("vllm", "--hide-cached-tokens"), document("rules", 20_000)
    found = []
    for opening in (rules, rules, "At noon. " + rules):
        call = sent.target.send(sent.gateway, sent.body(opening))
        found.append(sent.gateway.journal.ended(call).get("miss", {}))
    assert [(m.get("cause"), m.get("belief")) for m in found] == [
        ("new", True),
        (None, None),
        ("changed", True),
    ]


@pytest.mark.parametrize("lifetime", ["1ms", "5m"])
def test_what_varies_inside_a_marked_block_is_located_and_no_lifetime_cures_it(traffic, lifetime):
    settings = {"cache": {"lifetime": lifetime}}
    sent = traffic("anthropic", "--cache-lifetime", lifetime, endpoint=settings)
    rules = document("rules", 20_000)
    sent.send("new", rules + "Now 0")
    miss = sent.send("unmarked", rules + "Now 1")
    assert_located(miss, "system", len(rules))
    assert_located(sent.send("changed", edited(rules, 14_000, "Now 2")), "system", 14_000)
    report = json.loads(sent.gateway.journal.command("misses", "--json"))
    assert "give it a cache marker" in " ".join(edit["advice"] for edit in report["edits"])
    assert min(report["bills"], key=lambda bill: bill["estimated_usd_micros"])["name"] == "actual"
    sent.check()


def test_an_edit_is_not_located_in_what_hit(traffic):
    sent, manual = traffic("vllm"), document("manual", 20_000)
    for minute, persona in enumerate("abab"):
        opening = f"{document(persona, 3000)}{minute}{manual}"
        miss = sent.send("changed" if minute else "new", opening)
    assert_located(miss, "system", 3000)


def test_a_retry_after_a_failure_has_the_same_cause(traffic):
    sent, manual = traffic("vllm"), document("manual", 20_000)
    sent.send("new", "Now 0" + manual)
    failed = sent.target.send(sent.gateway, sent.body("Now 1" + manual), {"x-sim-fault": "500"})
    assert sent.gateway.journal.ended(failed)["terminal"] == "failed"
    assert_located(sent.send("changed", "Now 1" + manual), "system", 4)
