"""The page of recipes, with the real agents in front of scripted engines."""

import functools
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from harness import client
from harness.agents import PATIENCE_S, find_agents, own_network, run_isolated
from harness.bodies import DONE, FINISH, PRIVATE, delta, short
from harness.nginx import Nginx
from harness.programs import ROOT, WARMGATE
from harness.scripted import OUTPUT_TOKENS, THOUGHT, TOOL_CALLS, ScriptedEngine, is_summary

PAGE = (ROOT / "docs/applications/recipes.md").read_text()
FINISHED = f"It said printed-{TOOL_CALLS}."


def block(language, having=""):
    blocks = re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.M | re.S)
    [only] = [each for each in blocks if having in each]
    return only


@pytest.fixture
def engines(watch):
    return [watch(ScriptedEngine()) for _ in range(3)]


def recipe_route():
    [route] = yaml.safe_load(block("yaml"))["routes"]
    del route["endpoints"]
    return route


@pytest.fixture
def gateway(start, engines):
    return start(*(each.url for each in engines), route=recipe_route())


@pytest.fixture
def run_at(tmp_path):
    home = tmp_path / "home"
    (home / ".codex").mkdir(parents=True)

    def run_at(gateway, script, more_settings=""):
        quiet = "[analytics]\nenabled = false\n"
        (home / ".codex/config.toml").write_text(
            f"check_for_update_on_startup = false\n{block('toml')}{more_settings}\n{quiet}"
        )
        return run_isolated(script, home, gateway.address)

    return run_at


@pytest.fixture
def run(run_at, gateway):
    return functools.partial(run_at, gateway)


@pytest.mark.parametrize(
    ("agent", "settings"),
    [("claude", ""), ("codex", ""), ("codex", "supports_websockets = true")],
)
def test_an_agent_finishes_its_tool_loop(run, gateway, engines, agent, settings):
    result = run(block("sh", agent), settings)
    assert (result.returncode, result.stdout.strip()) == (0, FINISHED), result.stderr
    # Told to try a WebSocket, Codex logs even the 426 that it asks for.
    screen = re.sub(".*failed to connect to Responses WebSocket.*", "", result.stderr, count=1)
    assert not re.search("error|reconnecting", screen, re.I), result.stderr

    [engine] = [each for each in engines if each.served]
    gateway.settle()
    calls = [each for each in gateway.journal.records("call_ended") if "model" in each]
    assert [each["terminal"] for each in calls] == ["ok"] * (TOOL_CALLS + 1)
    assert sum(each["usage"]["input_tokens"] for each in calls) == engine.prompt_tokens_served()
    assert {each["usage"]["output_tokens"] for each in calls} == {OUTPUT_TOKENS}
    headers = engine.served[0].headers
    session = headers.get("x-claude-code-session-id") or headers["session-id"]
    assert {each["session"] for each in calls} == {session}


def hit_rates(gateway):
    gateway.settle()
    calls = [each for each in gateway.journal.records("call_ended") if "model" in each]
    assert {(each["terminal"], each["upstream_api"]) for each in calls} == {("ok", "chat")}
    return [each["usage"]["cache_read_tokens"] / each["usage"]["input_tokens"] for each in calls]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_agent_finishes_its_tool_loop_on_engines_with_only_chat(run, gateway, engines, agent):
    for each in engines:
        each.serves_only_chat = True
    result = run(block("sh", agent))
    assert (result.returncode, result.stdout.strip()) == (0, FINISHED), result.stderr
    assert not re.search("error|reconnecting", result.stderr, re.I), result.stderr

    [engine] = [each for each in engines if each.served]
    turns = engine.served[-1].json()["messages"]
    assert [turn["reasoning"] for turn in turns if "tool_calls" in turn] == [THOUGHT] * TOOL_CALLS
    assert min(hit_rates(gateway)[1:]) >= 0.95


@pytest.mark.parametrize(
    ("agent", "resumed"), [("claude", '--continue "Go on"'), ("codex", 'resume --last "Go on"')]
)
def test_an_agent_talks_to_llama_server_in_chat(start, start_llama, run_at, agent, resumed):
    # The model is random, so a grammar makes it say something, and stop.
    llama = start_llama("-c", "131072", "-np", "1", "--grammar", 'root ::= "ok"')
    gateway = start(llama.url, endpoint={"apis": ["chat"]}, route=recipe_route())
    script = block("sh", agent)
    for turn in (script, script.replace('"Run the tests"', resumed)):
        result = run_at(gateway, turn)
        assert (result.returncode, result.stdout.strip()) == (0, "ok"), result.stderr
    first, second = hit_rates(gateway)
    assert (first, second >= 0.95) == (0, True), second


def overflow(engines, message):
    for each in engines:
        each.overflows_at, each.too_long = TOOL_CALLS, message


def has_compacted(engines):
    return any(is_summary(request) for each in engines for request in each.served)


def test_claude_code_compacts_after_an_overflow(run, engines):
    overflow(engines, "The engine prompt length 30000 exceeds the max_model_len 20000.")
    result = run(block("sh", "claude"))
    assert (result.returncode, result.stdout.strip()) == (0, FINISHED), result.stderr
    assert has_compacted(engines)


def test_claude_code_asks_for_less_output_where_that_overflows(run, engines):
    overflow(
        engines,
        "This model's maximum context length is 40000 tokens on this server. You requested a total "
        "of 52000 tokens: 20000 tokens from the input messages and 32000 tokens for the "
        "completion.",
    )
    result = run(block("sh", "claude"))
    assert (result.returncode, result.stdout.strip()) == (0, FINISHED), result.stderr
    [engine] = [each for each in engines if each.served]
    assert engine.served[-1].json()["max_tokens"] <= 20000
    assert not has_compacted(engines)


def test_codex_names_an_overflow_and_can_be_resumed(run, engines):
    overflow(engines, "This model's maximum context length is 20000 tokens.")
    script = block("sh", "codex")
    assert "ran out of room" in run(script).stderr
    for each in engines:
        each.overflows_at = None
    result = run(script.replace('"Run the tests"', 'resume --last "Go on"'))
    assert (result.returncode, result.stdout.strip()) == (0, FINISHED), result.stderr


def test_claude_codes_five_sub_agents_cause_one_cache_write():
    find_agents()
    command = [ROOT / "tools/bench/agent-bill", "--json", "--warmgate", WARMGATE]
    result = subprocess.run(command, capture_output=True, text=True, timeout=2 * PATIENCE_S)
    assert result.returncode == 0, result.stderr
    off, on = json.loads(result.stdout)["bills"]
    assert (on["sub_agent_calls"], on["shared_writes"]) == (5, 1)
    assert off["shared_writes"] > 1
    assert on["usd"] < off["usd"]


def test_the_agents_sdk_calls_its_tool(start, fake, tmp_path):
    def answer(item):
        request = fake.take()
        request.reply(200, {"id": "r", "object": "response", "output": [item | {"id": "i"}]})
        return request.json()

    # A skip that is raised in the pool's thread would be lost.
    find_agents()
    own_network()
    (tmp_path / "guide.py").write_text(block("python"))
    address = start(fake.url).address
    with ThreadPoolExecutor() as pool:
        result = pool.submit(run_isolated, "python guide.py", tmp_path, address)
        arguments = json.dumps({"city": "Oslo"})
        answer({"type": "function_call", "call_id": "c", "name": "weather", "arguments": arguments})
        text = {"type": "output_text", "text": "A coat.", "annotations": []}
        last = answer(
            {"type": "message", "role": "assistant", "status": "completed", "content": [text]}
        )
    assert last["input"][-1]["output"] == "It rains in Oslo."
    assert result.result().stdout == "A coat.\n", result.result().stderr


def test_a_web_page_shows_its_answer(start, start_sim, browser, cleanup):
    gateway = start(start_sim("--model", "m").url)
    page = browser.new_page()
    cleanup.callback(page.close)
    page.goto(client.url_of(gateway.admin) + "/healthz")
    script = block("js").replace("http://127.0.0.1:8080", client.url_of(gateway.address))
    page.evaluate(f"async () => {{ {script} }}")
    [ended] = gateway.journal.records("call_ended", terminal="ok")
    assert len(page.inner_text("body").split()) == ended["usage"]["output_tokens"]


def test_nginx_passes_a_long_turn_and_its_stream_at_once(start, fake, launch, tmp_path, cleanup):
    nginx = launch(Nginx(tmp_path / "nginx", start(fake.url).address, location=block("nginx")))
    connection = client.Connection(nginx.address)
    cleanup.callback(connection.close)
    call = connection.send(short(PRIVATE * 300_000, stream=True))
    request = fake.take(call)
    request.stream(delta())
    assert call.response().next_event() == delta()
    request.end_stream(FINISH, DONE)
    assert call.response().events() == [FINISH, DONE]
