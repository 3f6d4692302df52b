"""The fleet benchmark's engines and workloads."""

import json
from dataclasses import dataclass, replace

from suites.fleet.sessions import MadeSessions, RealSessions

ENGINES = 8
MODEL = "sim"


@dataclass(frozen=True)
class Scenario:
    """Runs are in real time: faster engines would make a peer's polled load staler than it is."""

    name: str
    workload_flags: str
    cache_tokens: int  # Of each engine.
    rate: float
    requests: int
    warmup: int
    warmup_rate: float
    others_flags: str = ""  # Of a load that goes straight to half of the engines.
    more_engine_flags: str = ""
    engine: str = "sim"
    engines: int = ENGINES
    # These make it a closed loop, whose `rate` means nothing.
    sessions: RealSessions | MadeSessions | None = None
    load: float = 1  # Real sessions at once, as a multiple of those that fit.

    def engine_flags(self) -> list[str]:
        if self.engine in ("mocker", "h200"):
            blocks = self.cache_tokens // 64
            return f"--num-gpu-blocks-override {blocks} {self.more_engine_flags}".split()
        if self.engine == "vllm":
            blocks = self.cache_tokens // 128
            flags = f"--block-size 128 --num-gpu-blocks-override {blocks}"
            return f"{flags} {self.more_engine_flags}".split()
        flags = f"--engine vllm --share scheduled --cache-tokens {self.cache_tokens}"
        return f"{flags} {self.more_engine_flags}".split()

    def trial_flags(self) -> list[str]:
        if self.sessions:
            return (
                f"{self.workload_flags} --requests {self.requests} --warmup {self.warmup}".split()
            )
        return (
            f"{self.workload_flags} --rate {self.rate:g} --requests {self.requests}"
            f" --warmup {self.warmup} --warmup-rate {self.warmup_rate:g}"
        ).split()


SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario(
            "trace",
            "--workload trace --output-scale 0.25",
            cache_tokens=1_048_576,
            rate=15,
            requests=2000,
            warmup=900,
            warmup_rate=12,
        ),
        Scenario(
            "prefix",
            "--workload prefix --shared-tokens 6000 --input-tokens 1200 --output-tokens 64",
            cache_tokens=154_112,  # 150 prefixes of 6,000 tokens fill 73% of eight.
            rate=55,
            requests=2400,
            warmup=400,
            warmup_rate=32,
        ),
        Scenario(
            "fanout",
            "--workload fanout --conversations 200 --output-tokens 64",
            cache_tokens=262_144,
            rate=70,
            requests=2800,
            warmup=600,
            warmup_rate=35,
        ),
    )
}

# Other clients take 30% of four engines' time, and fill their caches in 26 s.
SHARED = replace(
    SCENARIOS["prefix"],
    name="shared",
    rate=40,
    others_flags="--workload cold --input-tokens 2000 --output-tokens 16 --rate 12",
)
UNREPORTED = replace(SHARED, name="unreported", more_engine_flags="--hide-cached-tokens")

# An eighth of the tokens in a tenth of the time. The engines are scaled to match: these stand for
# four of the simulator's default speed, with a million tokens each.
SESSIONS = Scenario(
    "sessions",
    "--workload agents --token-scale 0.125 --time-scale 0.1",
    cache_tokens=131_072,
    rate=0,
    requests=1800,
    warmup=900,
    warmup_rate=0,
    more_engine_flags="--prefill-rate 25000 --step-time 8ms",
    engines=4,
    sessions=RealSessions(token_scale=0.125),
    load=2.25,
)
TURNS = replace(
    SESSIONS,
    name="turns",
    workload_flags="--workload agents",
    cache_tokens=65_536,
    requests=480,
    warmup=0,
    sessions=MadeSessions(count=48, turns=10, first_tokens=6500, more_tokens=500, output_tokens=24),
    engine="mocker",
    more_engine_flags="--max-model-len 32768 --speedup-ratio 0.25",
)
H200 = {"model": "Qwen/Qwen3-32B", "backend": "vllm", "system": "h200_sxm", "tp": 1}


def _on_mocker(scenario: Scenario) -> Scenario:
    """Half as many engines, at half speed, so that two cores can tokenize their prompts."""
    return replace(
        scenario,
        engine="mocker",
        engines=ENGINES // 2,
        cache_tokens=2 * scenario.cache_tokens,
        more_engine_flags="--max-model-len 131072 --speedup-ratio 0.5",
        rate=scenario.rate / 4,
        warmup_rate=scenario.warmup_rate / 4,
        requests=scenario.requests // 4,
        warmup=scenario.warmup // 2,
    )


BY_ENGINE = {
    "sim": {**SCENARIOS, "sessions": SESSIONS},
    "mocker": {**{name: _on_mocker(each) for name, each in SCENARIOS.items()}, "turns": TURNS},
    "h200": {
        "sessions": replace(
            SESSIONS,
            engine="h200",
            requests=1000,
            warmup=500,
            more_engine_flags="--max-model-len 32768 --speedup-ratio 3 --ais-perf-config "
            + json.dumps(H200, separators=(",", ":")),
        )
    },
    "vllm": {
        "turns": replace(
            TURNS,
            engine="vllm",
            engines=1,
            cache_tokens=6144,
            # One core would take an hour with the whole model, and the weights play no part.
            more_engine_flags="--dtype float32 --load-format dummy"
            ' --hf-overrides {"num_hidden_layers":6}',
            requests=60,
            sessions=MadeSessions(6, 10, first_tokens=1280, more_tokens=64, output_tokens=4),
        )
    },
}
