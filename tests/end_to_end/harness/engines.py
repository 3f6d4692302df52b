"""The engines that answer by themselves: the simulator and llama-server."""

import os
import re
from pathlib import Path

from harness import client
from harness.bodies import PRIVATE
from harness.programs import WARMGATE, Server, find_program

PROVIDER_KEY = f"{PRIVATE}-provider"


class Engine(Server):
    def wait_ready(self):
        self.address = self.logged_address("listening on")
        self.url = client.url_of(self.address)
        self.wait_for(lambda: client.get(self.address, "/v1/models").status == 200, "a model")
        self.model = client.get(self.address, "/v1/models").json()["data"][0]["id"]


class Simulator(Engine):
    def __init__(self, log_path, *flags, port=0, host="127.0.0.1"):
        super().__init__([WARMGATE, "sim", "--listen", f"{host}:{port}", *flags], log_path)

    def count(self, counter):
        return client.metrics(self.address)[f"sim_{counter}_total"]


class Provider(Simulator):
    """The simulator as "anthropic" or "openai". It takes only PROVIDER_KEY."""

    def __init__(self, log_path, name, *flags):
        self.name, self.key = name, PROVIDER_KEY
        super().__init__(log_path, "--provider", name, "--api-key", PROVIDER_KEY, *flags)

    def wait_ready(self):
        self.address = self.logged_address("listening on")
        self.url = client.url_of(self.address)


class LlamaServer(Engine):
    def __init__(self, program, model_path, flags, log_path):
        # With one thread it does not spin against the gateway on a small machine.
        usual = ["-m", model_path, "--host", "127.0.0.1", "--port", "0", "-t", "1", "--metrics"]
        super().__init__([program, *usual, *flags], log_path, {"OMP_NUM_THREADS": "1"})

    def prompt_tokens_computed(self):
        return client.metrics(self.address)["llamacpp:prompt_tokens_total"]

    def tokens_of_cut_prefills(self, prompt_tokens):
        """The counter leaves out a prefill that was cancelled midway; the log has it."""
        log = self.log()
        cancelled = re.findall(r"cancel task, id_task = (\d+)", log)
        released = re.findall(r"task (\d+) \| stop processing: n_tokens = (\d+)", log)
        return sum(int(n) for task, n in released if task in cancelled and int(n) < prompt_tokens)


class LlamaRouter(Engine):
    def __init__(self, models, log_path):
        flags = [
            "--models-dir",
            models,
            "--host",
            "127.0.0.1",
            "--port",
            "0",
            "-c",
            "16384",
            "-t",
            "1",
        ]
        env = {"OMP_NUM_THREADS": "1", "LLAMA_CACHE": str(models.parent / "cache")}
        super().__init__([find_llama_server(), *flags], log_path, env)


def find_llama_server():
    if chosen := os.environ.get("LLAMA_SERVER"):
        return find_program(chosen, otherwise=f"LLAMA_SERVER names no program: {chosen}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return find_program(
        cache / "warmgate/llama/bin/llama-server",
        "llama-server",
        otherwise="no llama-server: run tools/install-llama, or set LLAMA_SERVER",
    )
