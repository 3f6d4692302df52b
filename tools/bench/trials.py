"""The scenarios, and one trial of a scenario with the gate on or off."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import llama
import warmgate
import workloads

ROUTE_BY_SIDE: dict[str, dict[str, object]] = {"off": {"prewarm": {"mode": "off"}}, "on": {}}


@dataclass(frozen=True)
class Scenario:
    workload: workloads.Workload
    can_copy: bool
    # The highest median TTFT with the gate on, as a multiple of that with it off.
    target: float


SCENARIOS = {
    "burst": Scenario(workloads.burst, can_copy=True, target=1 / 3),
    "lone": Scenario(workloads.lone, can_copy=True, target=1.05),
    "default-flags": Scenario(workloads.burst, can_copy=False, target=1.05),
    "mixed": Scenario(workloads.mixed, can_copy=True, target=1.05),
}


@dataclass(frozen=True)
class Trial:
    calls: workloads.Groups
    tokens_computed: int
    copy_waits_us: list[int]
    slot_file_bytes: list[int]


@dataclass(frozen=True)
class Setup:
    binary: Path
    model: Path
    threads: int

    def run(self, scenario: Scenario, side: str, seed: str) -> Trial:
        with TemporaryDirectory(prefix="warmgate-bench-") as path:
            folder, route = Path(path), ROUTE_BY_SIDE[side]
            with (
                llama.serve(self.model, self.threads, folder, can_copy=scenario.can_copy) as engine,
                warmgate.serve(self.binary, folder, engine.port, route=route) as gateway,
            ):
                workloads.warm_up(gateway.port)
                measured = scenario.workload(gateway.port, seed)
                before = engine.prompt_tokens_computed()
                calls = measured()
                computed = engine.prompt_tokens_computed() - before
            copy_waits_us = [
                record["waited_us"]
                for record in warmgate.journal_records(folder)
                if record["kind"] == "prefix_held" and record.get("warmer") == "copy"
            ]
            return Trial(calls, computed, copy_waits_us, llama.slot_file_sizes(folder))
