"""One trial of a scenario, with the gate in one mode."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lib import warmgate
from peers import llama
from suites.burst import workloads
from suites.burst.plans import Scenario
from suites.burst.testbeds import ColdEngines

ROUTE_BY_SIDE: dict[str, dict[str, object]] = {
    "off": {"prewarm": {"mode": "off"}},
    "on": {},
    "always": {"prewarm": {"mode": "always"}},
}


@dataclass(frozen=True)
class Trial:
    calls: workloads.Groups
    tokens_by_engine: list[int]
    tokens_computed: int
    copy_waits_us: list[int]
    slot_file_bytes: list[int]


@dataclass(frozen=True)
class Setup:
    binary: Path
    cold_engines: ColdEngines

    def run(self, scenario: Scenario, side: str, seed: str) -> Trial:
        with TemporaryDirectory(prefix="warmgate-bench-") as path:
            folder, route = Path(path), ROUTE_BY_SIDE[side]
            with (
                self.cold_engines(folder, scenario.can_copy) as engines,
                warmgate.serve(
                    self.binary, folder, *(engine.port for engine in engines), route=route
                ) as gateway,
            ):
                workloads.warm_up(gateway.port, len(engines))
                measured = scenario.workload(gateway.port, seed)
                before = {engine: engine.prompt_tokens_computed() for engine in engines}
                calls = measured()
                computed = [engine.prompt_tokens_computed() - before[engine] for engine in engines]
            copy_waits_us = [
                record["waited_us"]
                for record in warmgate.journal_records(folder)
                if record["kind"] == "prefix_held" and record.get("warmer") == "copy"
            ]
            slot_file_bytes = llama.slot_file_sizes(folder)
            return Trial(calls, computed, sum(computed), copy_waits_us, slot_file_bytes)
