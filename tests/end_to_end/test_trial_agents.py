"""`warmgate trial run --workload agents`."""

import json
from itertools import pairwise

import pytest

from harness.programs import warmgate
from harness.trials import results


def turns(*blocks, first=0):
    return [{"out": 3, "think_time": 5, "hash_ids": list(range(first, first + n))} for n in blocks]


def run(url, out, folder, *flags, requests=99):
    usual = f"trial run --model sim --workload agents --requests {requests} --time-scale 0"
    return warmgate(*usual.split(), "--url", url, "--out", out, "--trace", folder, *flags)


@pytest.fixture
def folder(tmp_path):
    requests = turns(4, 6, 9)
    requests.insert(1, {"type": "subagent", "requests": turns(2, 3, first=100)})
    (tmp_path / "sessions").mkdir()
    text = json.dumps({"tool_tokens": 128, "system_tokens": 64, "requests": requests}, indent=1)
    (tmp_path / "sessions/one.JSON").write_text(text, encoding="utf-8-sig", newline="\r\n")
    (tmp_path / "sessions/._one.json").write_bytes(b"\0")
    return tmp_path / "sessions"


@pytest.mark.parametrize("api", ["completions", "chat"])
def test_each_turn_follows_its_answer_and_hits_its_history(start, start_sim, out, folder, api):
    gateway = start(start_sim("--engine", "vllm").url, route={"model": "sim"})
    url = "http://{}:{}".format(*gateway.address)
    result = run(url, out, folder, "--agents", "1", "--sessions", "2", "--api", api)
    assert result.returncode == 0, result.stderr
    summary, records = results(out)
    assert [record["prompt_tokens"] // 64 for record in records] == [4, 2, 3, 6, 9] * 2
    # The second playing shares only the tools with the first.
    assert [record["cached_tokens"] // 64 for record in records] == [0, 0, 2, 4, 6, 2, 0, 2, 4, 6]
    assert all(a["end_s"] <= b["actual_start_s"] for a, b in pairwise(records))
    assert (summary["agents"]["sessions_finished"], summary["rate"]) == (4, None)
    assert summary["agents"]["ttft_s"]["p100"] == summary["ttft_s"]["max"]
    # Given no ids, the gateway finds the same sessions.
    found = {
        each["client_rid"]: each["session"]
        for each in gateway.journal.records("call_began")
        if "session" in each
    }
    assert len({(record["session"], found[record["client_rid"]]) for record in records}) == 4


def test_a_router_can_be_told_of_sessions_and_their_ends(start, start_sim, out, folder):
    gateway = start(start_sim().url, route={"model": "sim"})
    flags = "--agents 1 --sessions 1 --session-header X-Session-Id --session-end-header x-last"
    assert run("http://{}:{}".format(*gateway.address), out, folder, *flags.split()).returncode == 0
    _, records = results(out)
    began = gateway.journal.records("call_began", session=records[0]["session"])
    assert len(records) == 5
    assert [each["client_rid"].endswith("-end") for each in began] == [False] * 3 + [True]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[]", "a list of requests"),
        ('{"requests": []}', "no session with a request"),
        ('{"requests": [{"out": -1, "hash_ids": []}]}', "request 1: out must be"),
        ('{"requests": [{"out": 1, "hash_ids": ["a"]}]}', "whole numbers"),
        ('{"requests": [', "invalid JSON"),
    ],
)
def test_a_bad_session_is_named(out, tmp_path, text, words):
    (tmp_path / "bad.json").write_text(text)
    result = run("http://127.0.0.1:1", out, tmp_path / "bad.json")
    assert result.returncode == 2
    assert words in result.stderr
    assert "bad.json" in result.stderr


def test_sessions_that_the_trial_cuts_off_are_ended_too(start, start_sim, out, folder):
    gateway = start(start_sim().url, route={"model": "sim"})
    flags = "--agents 3 --warmup 0 --session-header x-session-id --session-end-header x-last"
    url = "http://{}:{}".format(*gateway.address)
    assert run(url, out, folder, *flags.split(), requests=4).returncode == 0
    began = [each for each in gateway.journal.records("call_began") if "session" in each]
    ended = [each["session"] for each in began if each["client_rid"].endswith("-end")]
    assert sorted(ended) == sorted({each["session"] for each in began})
