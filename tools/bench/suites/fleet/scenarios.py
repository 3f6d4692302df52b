"""The fleet benchmark's engines and workloads."""

from dataclasses import dataclass, replace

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

    def engine_flags(self) -> list[str]:
        """The speeds are the simulator's defaults."""
        flags = f"--engine vllm --share scheduled --cache-tokens {self.cache_tokens}"
        return f"{flags} {self.more_engine_flags}".split()

    def trial_flags(self) -> list[str]:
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
