"""Each kind of endpoint, with the bodies that it takes and its own count of its work."""

import re
from typing import NamedTuple

from harness import client
from harness.bodies import CHAT, chat, question, system, user
from harness.engines import PROVIDER_KEY, LlamaServer
from harness.provider_bodies import (
    BREAKPOINT,
    GPT_ANY_PREFIX,
    GPT_BREAKPOINTS,
    MESSAGES,
    VERSION,
    marked,
    text,
)

# The simulator's own, for a million tokens.
PRICES = {
    "claude-*": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75},
    GPT_BREAKPOINTS: {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75},
    GPT_ANY_PREFIX: {"input": 3, "output": 15, "cache_read": 0.75},
    "*": {"input": 3, "output": 15, "cache_read": 0.3},
}


class Work(NamedTuple):
    computed: float
    cached: float
    output: float
    usd_micros: float


class Target:
    """`kind` is an engine's or a provider's name. For OpenAI it is a model's."""

    def __init__(self, kind, server):
        self.kind, self.server = kind, server
        self.path = MESSAGES if kind == "anthropic" else CHAT
        self.is_hosted = hasattr(server, "key")

    def settings(self, **route):
        """For `start`: the defaults, with prices and what a provider needs."""
        model = self.body("", "")["model"]
        pattern = "claude-*" if self.kind == "anthropic" else model if self.is_hosted else "*"
        endpoint = {"prices": {"*": PRICES[pattern]}}
        if self.is_hosted:
            endpoint |= {"engine": self.server.name, "api_key_env": "PROVIDER_KEY"}
        env = {"PROVIDER_KEY": PROVIDER_KEY}
        return {"endpoint": endpoint, "route": {"model": "*", **route}, "env": env}

    def body(self, label, shared, output=16, **fields):
        if self.kind == "anthropic":
            return marked(label, shared, max_tokens=output, **fields)
        if self.kind == GPT_BREAKPOINTS:
            shared = [text(shared, **BREAKPOINT)]
            fields["prompt_cache_options"] = {"mode": "explicit"}
        limit = "max_completion_tokens" if self.is_hosted else "max_tokens"
        fields |= {limit: output, "model": self.kind if self.is_hosted else self.server.model}
        return chat(system(shared), user(question(label)), **fields)

    def send(self, gateway, body, headers=None):
        return gateway.send(body, self.path, VERSION | (headers or {}))

    def work(self):
        if isinstance(self.server, LlamaServer):
            return self._work_of_llama()
        count = self.server.count
        return Work(
            count("uncached_tokens") + count("cache_write_tokens"),
            count("cache_read_tokens"),
            count("output_tokens"),
            count("cost_usd_micros"),
        )

    def is_idle(self):
        metrics = client.metrics(self.server.address)
        return metrics.get("sim_requests_running", metrics.get("llamacpp:requests_processing")) == 0

    def _work_of_llama(self):
        """Its counters leave out cached tokens and cancelled calls, which its log has."""
        log = self.server.log()
        prompts = dict(re.findall(r"task (\d+) \| new prompt,.* task.n_tokens = (\d+)", log))
        ends = dict(re.findall(r"task (\d+) \| stop processing: n_tokens = (\d+)", log))
        starts = dict(
            reversed(re.findall(r"task (\d+) \| cached n_tokens = (\d+), memory_seq_rm", log))
        )
        cached = sum(int(starts[task]) for task in starts)
        computed = sum(min(int(prompts[task]), int(ends[task])) for task in starts) - cached
        # The last token is never fed back.
        output = sum(max(int(ends[task]) - int(prompts[task]) + 1, 0) for task in starts)
        return Work(computed, cached, output, 3 * computed + 0.3 * cached + 15 * output)
