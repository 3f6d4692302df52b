"""Real vLLM, SGLang and Ollama on the CPU. Each can be started again on its port."""

import json
import os
import re
import signal
import subprocess
from contextlib import ExitStack, suppress

from harness import client
from harness.programs import ROOT, Server, reserve_port
from harness.waiting import wait_until

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PATIENCE_S = 600


def free_port():
    with ExitStack() as stack:
        return stack.enter_context(reserve_port()).getsockname()[1]


class RealEngine(Server):
    model = SMOL

    def __init__(self, command, folder, port, env=None):
        self.address = ("127.0.0.1", port)
        self.url = client.url_of(self.address)
        folder.mkdir()
        # In a session of its own, so that its helpers can be ended with it.
        super().__init__(["setsid", *command], folder / "log", env)

    def wait_long_for(self, condition, what):
        def holds():
            assert self._process.poll() is None, self.log()
            return condition()

        wait_until(holds, what, PATIENCE_S)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self._process.wait()

    def total(self, metric):
        samples = client.metrics(self.address).items()
        return sum(value for name, value in samples if name.split("{")[0] == metric)


def publishing(port):
    return {"publisher": "zmq", "endpoint": f"tcp://*:{port}"}


class Vllm(RealEngine):
    name = "vllm"
    sim_flags = ("--engine", "vllm", "--block-tokens", "128")

    def __init__(self, folder, port, *flags):
        events = json.dumps(publishing(free_port()) | {"enable_kv_cache_events": True})
        usual = ["--port", str(port), "--max-model-len", "2048", "--kv-events-config", events]
        command = [ROOT / "tools/serve-vllm", *usual, *flags]
        super().__init__(command, folder, port, {"VLLM_SERVER_DEV_MODE": "1"})

    def tokens_computed(self):
        asked = self.total("vllm:prefix_cache_queries_total")
        return asked - self.total("vllm:prefix_cache_hits_total")


class Sglang(RealEngine):
    name = "sglang"
    sim_flags = ("--engine", "sglang", "--block-tokens", "1", "--chunk-tokens", "4096")

    def __init__(self, folder, port):
        events = json.dumps(publishing(free_port()))
        command = [ROOT / "tools/serve-sglang", "--port", str(port), "--kv-events-config", events]
        super().__init__(command, folder, port)

    def tokens_computed(self):
        return self.total("sglang:prompt_tokens_total") - self.total("sglang:cached_tokens_total")


class Ollama(RealEngine):
    name = "ollama"
    model = "Tiny"
    sim_flags = ("--max-running", "1", "--block-tokens", "1")

    def __init__(self, folder, port):
        found = subprocess.run([ROOT / "tools/install-ollama"], capture_output=True, text=True)
        self._program = found.stdout.strip()
        self._env = {
            "HOME": str(folder.parent),
            "OLLAMA_HOST": f"127.0.0.1:{port}",
            "OLLAMA_CONTEXT_LENGTH": "8192",
            "OLLAMA_DEBUG": "1",
        }
        super().__init__([self._program, "serve"], folder, port, self._env)

    def add_model(self, path):
        self.wait_for_log("Listening on")
        recipe = path.with_name("Modelfile")
        recipe.write_text(
            f'FROM {path}\nTEMPLATE "{{{{ .System }}}}{{{{ .Prompt }}}}"\nPARAMETER num_thread 1\n'
        )
        subprocess.run([self._program, "create", "tiny", "-f", recipe], env=self._env, check=True)

    def tokens_computed(self):
        """It reports no cached tokens but in its log."""
        return sum(map(int, re.findall(r"loading cache slot.* remaining=(\d+)", self.log())))
