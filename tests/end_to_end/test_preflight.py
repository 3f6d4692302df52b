"""`warmgate preflight`: each check can fail, and then says what to change."""

import json

import pytest
import yaml

from harness import bodies, client
from harness.engines import PROVIDER_KEY
from harness.gateway import configuration
from harness.programs import WARMGATE, Server, reserve_port, warmgate

ALL = ["reach", "tls", "credential", "engine", "model", "stream", "cached_tokens", "prewarm"]


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.setenv("RIGHT_KEY", PROVIDER_KEY)
    monkeypatch.setenv("WRONG_KEY", f"{bodies.PRIVATE}-wrong")

    def command(*urls, model="sim", route=None, **settings):
        path = tmp_path / "warmgate.yaml"
        config = configuration(*urls, route={"model": model, **(route or {})}, **settings)
        path.write_text(yaml.safe_dump(config))
        return ["preflight", "-c", path]

    return command


def checks_in(output):
    assert bodies.PRIVATE not in output
    [endpoint] = json.loads(output)["endpoints"]
    for check in endpoint["checks"]:
        assert (check["advice"] is None) == (check["status"] == "passed")
    return {check["check"]: check for check in endpoint["checks"]}


@pytest.fixture
def preflight(command):
    def preflight(url, *flags, **settings):
        result = warmgate(*command(url, **settings), "--json", *flags, timeout_s=120)
        checks = checks_in(result.stdout)
        assert result.returncode == ("failed" in statuses(checks).values()), result.stderr
        return checks

    return preflight


def statuses(checks):
    return {name: check["status"] for name, check in checks.items()}


def assert_fails(checks, name, advice):
    assert [check for check, status in statuses(checks).items() if status == "failed"] == [name]
    assert advice in checks[name]["advice"]


@pytest.mark.parametrize("kind", ["generic", "vllm", "sglang"])
def test_a_good_engine_passes_every_check(preflight, start_sim, kind):
    checks = preflight(start_sim("--engine", kind).url, model="*")
    assert statuses(checks) == dict.fromkeys(ALL, "passed")
    assert (checks["engine"]["detail"], checks["model"]["model"]) == (kind, "sim")


def test_llama_server_passes_with_the_flags_for_copies(preflight, llama_that_can_copy):
    checks = preflight(llama_that_can_copy.url, model=llama_that_can_copy.model)
    assert statuses(checks) == dict.fromkeys(ALL, "passed")
    assert checks["engine"]["detail"] == "llama.cpp, 8 slots"


def test_llama_server_without_those_flags_is_told_them(preflight, start_llama):
    checks = preflight(start_llama("-np", "2", "-c", "16384").url)
    assert_fails(checks, "prewarm", "--slot-save-path DIR --no-kv-unified")
    assert checks["model"]["status"] == "warning"


def test_one_endpoint_that_is_down_hides_no_other(command, sim):
    with reserve_port() as closed:
        arguments = command(client.url_of(closed.getsockname()), sim.url)
        result = warmgate(*arguments)
        assert warmgate(*arguments, "--only", "e1").returncode == 0
    assert result.returncode == 1
    assert "failed   reach          cannot connect" in result.stdout
    assert result.stdout.endswith("Failed: 8 passed, 0 with a warning, 1 failed, 0 skipped\n")
    assert warmgate(*arguments, "--only", "e2").returncode == 2


def test_a_certificate_must_be_trusted(preflight, sim, behind_nghttpx, ca):
    url = behind_nghttpx(sim).url
    assert_fails(preflight(url), "tls", "Set ca")
    assert statuses(preflight(url, endpoint={"ca": str(ca.cert)})) == dict.fromkeys(ALL, "passed")


def test_a_key_must_be_set_and_right(preflight, provider):
    url = provider("none").url
    assert_fails(preflight(url), "credential", "api_key_env")
    assert_fails(preflight(url, endpoint={"api_key_env": "WRONG_KEY"}), "credential", "WRONG_KEY")
    assert preflight(url, endpoint={"api_key_env": "RIGHT_KEY"})["prewarm"]["status"] == "passed"


def test_the_engine_and_the_model_must_be_those_of_the_config(preflight, start_sim):
    url = start_sim("--engine", "vllm").url
    assert_fails(preflight(url, endpoint={"engine": "sglang"}), "engine", "engine setting")
    checks = preflight(url, model="other")
    assert_fails(checks, "model", "--served-model-name")
    assert '"sim"' in checks["model"]["detail"]
    renamed = preflight(url, model="other", route={"upstream_model": "sim"})
    assert renamed["model"]["status"] == "passed"


@pytest.mark.parametrize("fault", ["error", "cut@1", "500"])
def test_a_stream_must_bring_a_token_and_end(preflight, start_sim, fault):
    assert_fails(preflight(start_sim("--fault", f"{fault}=1").url), "stream", "log")


@pytest.mark.parametrize(
    ("details", "name", "advice"),
    [
        (None, "cached_tokens", "--enable-prompt-tokens-details"),
        ({"cached_tokens": 16}, "prewarm", "--enable-prefix-caching"),
    ],
)
def test_vllm_is_told_the_flag_that_it_lacks(
    command, new_paged, tmp_path, cleanup, details, name, advice
):
    engine = new_paged(models=("sim",))
    quiet = {"SPDLOG_LEVEL": "off"}
    running = Server([WARMGATE, *command(engine.url), "--json"], tmp_path / "log", quiet)
    cleanup.callback(running.kill)
    requests = []
    for _ in range(6):
        requests.append(engine.take())
        usage = {"prompt_tokens": 1300, "completion_tokens": 1, "prompt_tokens_details": details}
        requests[-1].answer(usage=usage)
    running.wait_for(lambda: running.log().endswith("\n}\n"), "its report")
    assert_fails(checks_in(running.log()), name, advice)
    _, prewarm, *burst = (request.json() for request in requests)
    assert prewarm["max_tokens"] == 1
    assert all(call["messages"][0] == prewarm["messages"][0] for call in burst)


@pytest.mark.parametrize(
    ("name", "model"),
    [
        ("anthropic", "claude-haiku-4-5"),
        ("openai", "gpt-4o"),
        ("openai", "gpt-5.5"),
        ("openai", "gpt-5.6"),
    ],
)
def test_a_priced_endpoint_gets_calls_only_with_the_flag_and_within_the_estimate(
    preflight, provider, name, model
):
    sim = provider(name)
    prices = {"*": {"input": 3, "output": 15, "cache_write": 3.75}}
    endpoint = {"engine": name, "api_key_env": "RIGHT_KEY", "prices": prices}
    assert preflight(sim.url, model="*", endpoint=endpoint)["model"]["status"] == "skipped"
    calls = preflight(sim.url, "--model", model, model="*", endpoint=endpoint)["calls"]
    assert (calls["status"], sim.count("requests")) == ("skipped", 0)
    assert "--spend" in calls["advice"]

    checks = preflight(sim.url, "--spend", model=model, endpoint=endpoint)
    assert statuses(checks) == dict.fromkeys(ALL, "passed")
    assert calls["detail"].startswith(f"they would be {sim.count('requests'):.0f} requests")
    estimate_usd = float(calls["detail"].split("USD ")[1].split()[0])
    assert 0 < sim.count("cost_usd_micros") <= estimate_usd * 1e6
