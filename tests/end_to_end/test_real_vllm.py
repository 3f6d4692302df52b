"""Hand-offs and KV events of real vLLM, on the CPU."""

import json
import random
from contextlib import ExitStack

import pytest
import zmq

from harness import client
from harness.bodies import chat, user
from harness.programs import ROOT, Server, reserve_port, wait_until
from harness.trials import report

pytestmark = pytest.mark.long

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENCE_S = 600


class Vllm(Server):
    """Its cache holds 3,072 tokens."""

    def __init__(self, log_path):
        with ExitStack() as stack:
            http, side, events, replay = (
                stack.enter_context(reserve_port()).getsockname()[1] for _ in range(4)
            )
        self.address = ("127.0.0.1", http)
        self.url = client.url_of(self.address)
        self.kv_events = {"port": events, "replay_port": replay}
        transfer = {
            "kv_connector": "NixlConnector",
            "kv_role": "kv_both",
            "kv_buffer_device": "cpu",
        }
        publishing = {
            "enable_kv_cache_events": True,
            "publisher": "zmq",
            "endpoint": f"tcp://*:{events}",
            "replay_endpoint": f"tcp://127.0.0.1:{replay}",
        }
        flags = f"--port {http} --max-model-len 2048 --block-size 128 --num-gpu-blocks-override 25"
        command = [ROOT / "tools/serve-vllm", *flags.split()]
        command += ["--kv-transfer-config", json.dumps(transfer)]
        command += ["--kv-events-config", json.dumps(publishing)]
        env = {"VLLM_NIXL_SIDE_CHANNEL_HOST": "127.0.0.1", "VLLM_NIXL_SIDE_CHANNEL_PORT": str(side)}
        super().__init__(
            command, log_path, env | {"VLLM_SERVER_DEV_MODE": "1", "UCX_NET_DEVICES": "lo"}
        )

    def wait_ready(self):
        def is_ready():
            assert self._process.poll() is None, self.log()
            return "Application startup complete" in self.log()

        wait_until(is_ready, "vLLM to start", PATIENCE_S)


@pytest.fixture
def start_vllm(tmp_path, cleanup):
    def start_vllm(count):
        engines = [Vllm(tmp_path / f"vllm-{at}.log") for at in range(count)]
        for engine in engines:
            cleanup.callback(engine.stop)
        for engine in engines:
            engine.wait_ready()
        return engines

    return start_vllm


def test_hand_offs_bring_the_kv_and_change_no_output(start, start_vllm):
    prefill, decode = start_vllm(2)
    each = [{"role": "prefill"}, {"role": "decode"}]
    gateway = start(
        prefill.url, decode.url, each=each, route={"model": MODEL, "split": {"min_tokens": 0}}
    )
    urls = ("--url", client.url_of(gateway.address), "--url", prefill.url)
    flags = f"--model {MODEL} --bursts 1 --burst-size 3 --shared-tokens 300 --output-tokens 12"
    found = report("trial", "compare", *urls, *flags.split(), timeout_s=PATIENCE_S)
    assert (found["same"], found["different"], found["failed"]) == (3, 0, 0)
    assert gateway.journal.records("call_ended", terminal="ok", decode_endpoint="e1")
    assert "gave no kv_transfer_params" not in gateway.log()

    command = ("preflight", "-c", gateway.config_path, "--ring", "--timeout", "5m")
    ring = report(*command, timeout_s=PATIENCE_S)["endpoints"][0]["checks"][-1]
    print("vllm:", ring["detail"])
    assert (ring["check"], ring["status"]) == ("ring", "passed")


def test_its_evictions_and_clears_are_heard_and_its_gaps_replayed(start, start_vllm, cleanup):
    [engine] = start_vllm(1)
    context = zmq.Context()
    cleanup.callback(context.destroy, linger=0)
    source, lossy = context.socket(zmq.SUB), context.socket(zmq.PUB)
    source.subscribe("")
    source.connect(f"tcp://127.0.0.1:{engine.kv_events['port']}")
    ports = engine.kv_events | {"port": lossy.bind_to_random_port("tcp://127.0.0.1")}
    route = {"model": MODEL, "prewarm": {"min_prefix_tokens": 128}}
    gateway = start(engine.url, endpoint={"kv_events": ports}, route=route)

    def body(seed):
        words = random.Random(seed).choices(["red", "fox", "sun", "map", "old", "sea"], k=300)
        return chat(user(" ".join(words)), model=MODEL, max_tokens=1)

    def pass_events_on():
        """All but the third."""
        while source.poll(1000):
            frames = source.recv_multipart()
            if int.from_bytes(frames[1]) != 2:
                lossy.send_multipart(frames)

    def ask():
        call = gateway.send(body(0))
        cached = call.response().json()["usage"]["prompt_tokens_details"] or {}
        pass_events_on()
        return gateway.journal.ended(call)["gate"], bool(cached.get("cached_tokens"))

    assert [ask(), ask()] == [("lone", False), ("warm", True)]
    for seed in range(1, 15):
        assert client.Connection(engine.address).send(body(seed)).response().status == 200
        pass_events_on()
    assert [ask(), ask()] == [("lone", False), ("warm", True)]

    assert client.ask(engine.address, "POST", "/reset_prefix_cache").status == 200
    # vLLM publishes the clear with its next step.
    assert client.Connection(engine.address).send(body(99)).response().status == 200
    pass_events_on()
    assert ask() == ("lone", False)
    counts = gateway.endpoints()["e0"]["kv_events"]
    print("vllm:", counts)
    assert (counts["gaps"], counts["replayed"], counts["unreadable"]) == (1, 1, 0)
