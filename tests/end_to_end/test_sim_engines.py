"""The simulator as vLLM and as SGLang, with no gateway between."""

import contextlib
import json

import pytest

from harness import client
from harness.bodies import CHAT, COMPLETIONS, DOCUMENT, MODEL, chat, sharer, short, user
from harness.programs import warmgate

VLLM = '{engine="0",model_name="m"}'
SGLANG = '{engine_type="unified",model_name="m"}'
SGLANG_RANK = '{engine_type="unified",model_name="m",moe_ep_rank="0",pp_rank="0",tp_rank="0"}'
SGLANG_HITS = (
    'sglang:cached_tokens_total{cache_source="device",engine_type="unified",model_name="m"}'
)
WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}
# Nothing gets past its first step.
STALLED = ("--step-time", "1h")


@pytest.fixture
def send(cleanup):
    def send(sim, body, path=CHAT, headers=None):
        connection = cleanup.enter_context(contextlib.closing(client.Connection(sim.address)))
        return connection.send(body, path, headers)

    return send


def tokens(count, first=0, **fields):
    """A completion whose prompt has exactly `count` tokens."""
    return {"model": MODEL, "prompt": list(range(first, first + count)), "max_tokens": 1, **fields}


def chunks(call):
    *events, done = call.response().events()
    assert done == b"data: [DONE]\n\n"
    return [json.loads(event.removeprefix(b"data: ")) for event in events]


def cached(call):
    return call.response().json()["usage"]["prompt_tokens_details"]["cached_tokens"]


def metrics_when(sim, **counts):
    """The first scrape in which the simulator's own series have these values."""

    def scrape():
        samples = client.metrics(sim.address)
        return all(samples[f"sim_{name}"] == n for name, n in counts.items()) and samples

    return sim.wait_for(scrape, counts)


@pytest.mark.parametrize("kind", ["vllm", "sglang"])
def test_the_model_list_names_the_engine_and_a_lora_its_base(engine, kind):
    sim = engine(kind, "--model", "tuned", "--context-tokens", "4096")
    listed = client.get(sim.address, "/v1/models").json()["data"]
    fields = ("id", "owned_by", "root", "parent", "max_model_len")
    assert [tuple(model[field] for field in fields) for model in listed] == [
        (MODEL, kind, MODEL, None, 4096),
        ("tuned", kind, "tuned", MODEL, None),
    ]
    health = client.get(sim.address, "/health")
    assert (health.status, health.read()) == (200, b"")


def test_by_default_it_looks_like_no_engine(sim):
    [model] = client.get(sim.address, "/v1/models").json()["data"]
    assert (model["id"], model["owned_by"]) == ("sim", "warmgate-sim")
    assert all(series.startswith("sim_") for series in client.metrics(sim.address))


def test_each_model_has_its_own_cache_entries(engine, send):
    sim = engine("generic", "--model", "tuned")
    hits = [
        cached(send(sim, tokens(100, model=name), COMPLETIONS)) for name in [MODEL, "tuned"] * 2
    ]
    assert hits == [0, 0, 96, 96]
    refused = send(sim, tokens(100, model="other"), COMPLETIONS).response()
    assert refused.status == 404
    assert "tuned" in refused.json()["error"]["message"]


@pytest.mark.parametrize(("kind", "on_a_miss"), [("vllm", {"cached_tokens": 0}), ("sglang", None)])
def test_a_miss_is_reported_as_the_engine_does(engine, send, kind, on_a_miss):
    sim = engine(kind)
    miss, hit = (chunks(send(sim, tokens(100, **WITH_USAGE), COMPLETIONS))[-1] for _ in range(2))
    assert miss["usage"]["prompt_tokens_details"] == on_a_miss
    assert hit["usage"]["prompt_tokens_details"] == {"cached_tokens": 96}


def test_vllm_counts_hits_and_prompts(engine, send):
    sim = engine("vllm", "--cache-tokens", "1600")
    assert client.metrics(sim.address)[f"vllm:prompt_tokens_total{VLLM}"] == 0
    for _ in range(2):
        send(sim, tokens(100), COMPLETIONS).response().read()
    samples = client.metrics(sim.address)
    assert samples[f"vllm:prompt_tokens_total{VLLM}"] == 200
    assert samples[f"vllm:prefix_cache_queries_total{VLLM}"] == 200
    assert samples[f"vllm:prefix_cache_hits_total{VLLM}"] == 96
    assert samples[f"vllm:generation_tokens_total{VLLM}"] == 2
    assert samples[f"vllm:kv_cache_usage_perc{VLLM}"] == 0, "cached blocks are not in use"
    [info] = [series for series in samples if series.startswith("vllm:cache_config_info{")]
    assert 'block_size="16"' in info
    assert 'num_gpu_blocks="100"' in info


def test_sglang_has_no_counter_until_it_counts(engine, send):
    sim = engine("sglang", "--cache-tokens", "1600")
    counted = []
    for _ in range(3):
        samples = client.metrics(sim.address)
        counted.append(
            (samples.get(f"sglang:prompt_tokens_total{SGLANG}"), samples.get(SGLANG_HITS))
        )
        send(sim, tokens(100), COMPLETIONS).response().read()
    assert counted == [(None, None), (100, None), (200, 96)]
    assert samples[f"sglang:max_total_num_tokens{SGLANG_RANK}"] == 1600
    assert "process_start_time_seconds" not in samples


@pytest.mark.parametrize(
    ("kind", "labels", "names"),
    [
        ("vllm", VLLM, ["num_requests_running", "num_requests_waiting", "kv_cache_usage_perc"]),
        ("sglang", SGLANG_RANK, ["num_running_reqs", "num_queue_reqs", "token_usage"]),
    ],
)
def test_the_gauges_show_the_batch_the_queue_and_the_blocks_held(engine, send, kind, labels, names):
    sim = engine(kind, "--cache-tokens", "160000")

    def gauges():
        samples = client.metrics(sim.address)
        return [samples[f"{kind}:{name}{labels}"] for name in names]

    calls = [send(sim, tokens(1, first=i, max_tokens=95999), COMPLETIONS) for i in range(3)]
    sim.wait_for(lambda: gauges() == [1, 2, 0.6], "one call to run and two to wait")
    for call in calls:
        call.leave()
    sim.wait_for(lambda: gauges() == [0, 0, 0], "an idle engine")


def test_in_mid_step_vllm_has_sent_only_headers_and_looks_idle(engine, send):
    sim = engine("vllm", *STALLED)
    call = send(sim, short(stream=True))
    assert call.response().status == 200
    samples = metrics_when(sim, requests_running=1)
    assert samples[f"vllm:num_requests_running{VLLM}"] == 0
    assert samples[f"vllm:kv_cache_usage_perc{VLLM}"] == 0


@pytest.mark.parametrize(("kind", "roles"), [("generic", 1), ("vllm", 0), ("sglang", 0)])
def test_a_real_engines_role_event_waits_for_the_first_token(engine, send, kind, roles):
    call = send(engine(kind), short(stream=True), headers={"x-sim-fault": "error"})
    *before, failure = chunks(call)
    assert len(before) == roles
    assert "error" in failure


def test_vllm_ends_a_stream_on_its_last_token_unless_the_model_stops(engine, send):
    sim = engine("vllm", "--output-tokens", "2")

    def shape(body):
        choices = (chunk["choices"][0] for chunk in chunks(send(sim, body)))
        return [(list(choice["delta"]), choice["finish_reason"]) for choice in choices]

    role, token = (["role", "content"], None), (["content"], None)
    assert shape(short(stream=True, max_tokens=1)) == [role, (["content"], "length")]
    assert shape(short(stream=True)) == [role, token, token, ([], "stop")]


def test_vllm_reports_the_blocks_that_a_chat_cached(engine, send):
    sim = engine("vllm")
    miss, hit = (chunks(send(sim, sharer("a", **WITH_USAGE)))[-1]["usage"] for _ in range(2))
    blocks = hit["prompt_tokens_details"]["cached_tokens"]
    assert blocks > 0
    assert miss["prompt_tokens_details"] == {"cached_tokens": 0, "created_cache_tokens": blocks}
    assert hit["prompt_tokens_details"]["created_cache_tokens"] == 0


def test_vllm_gives_a_messages_cache_counts_only_at_its_end(engine, send):
    sim = engine("vllm")
    body = chat(user(DOCUMENT), max_tokens=1, stream=True)
    for counted_as in ("cache_creation_input_tokens", "cache_read_input_tokens"):
        events = send(sim, body, "/v1/messages").response().events()
        start, *_, delta, _ = (json.loads(event.partition(b"data: ")[2]) for event in events)
        first, last = start["message"]["usage"], delta["usage"]
        assert first == {
            "input_tokens": last["input_tokens"] + last[counted_as],
            "output_tokens": 0,
        }
        assert last[counted_as] >= 1500 - 16


@pytest.mark.parametrize(
    ("content_type", "status"),
    [(None, 400), ("text/plain", 400), ("Application/JSON; charset=utf-8", 200)],
)
def test_vllm_takes_only_bodies_that_are_declared_json(engine, send, content_type, status):
    call = send(engine("vllm"), short(), headers={"Content-Type": content_type})
    assert call.response().status == status


def test_only_vllm_has_a_version_and_it_says_that_it_is_simulated(engine):
    assert client.get(engine("vllm").address, "/version").json()["version"].endswith("sim")
    assert client.get(engine("sglang").address, "/version").status == 404


def test_vllm_closes_an_idle_connection(engine, send):
    call = send(engine("vllm"), short())
    call.response().read()
    call.connection.wait_closed()


def test_a_later_vllm_has_a_later_start_time(engine):
    first, second = (client.metrics(engine("vllm").address) for _ in range(2))
    assert first["process_start_time_seconds"] < second["process_start_time_seconds"]


def test_a_models_name_is_escaped_in_labels(engine):
    samples = client.metrics(engine("vllm", model='a"b\\c').address)
    assert r'vllm:num_requests_running{engine="0",model_name="a\"b\\c"}' in samples


def test_vllm_computes_a_cold_bursts_prefix_once(engine, send):
    sim = engine("vllm")
    calls = [send(sim, sharer(label)) for label in range(8)]
    miss, *hits = sorted(cached(call) for call in calls)
    assert miss == 0
    assert min(hits) >= 1500


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--engine", "tgi"], "is not generic, vllm or sglang"),
        (["--engine", "vllm", "--provider", "openai"], "exclude each other"),
        (["--model", "a", "--model", "a"], "twice"),
        (["--model", "a", "--model", ""], "not empty"),
    ],
)
def test_bad_flags_are_refused(flags, message):
    result = warmgate("sim", "--listen", "127.0.0.1:0", *flags)
    assert result.returncode == 2
    assert message in result.stderr
