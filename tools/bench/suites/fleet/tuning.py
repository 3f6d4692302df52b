"""Searches for each peer's best settings on one workload."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean

from lib.command import print_table
from suites.fleet.run import Job, Run
from suites.fleet.scenarios import Scenario
from suites.fleet.series import Series
from suites.fleet.settings import CANDIDATES

FINALISTS = 3


@dataclass(frozen=True)
class Search:
    workload: str
    peer: str
    short_runs: list[Run]
    full_runs: list[Run]

    def as_json(self) -> dict[str, object]:
        return {**asdict(self), "best": ranked(self.full_runs)[0]}

    def print(self) -> None:
        def p90s(runs: Sequence[Run], settings: str) -> str:
            return " / ".join(
                f"{_time_s(run) * 1000:,.0f}{'!' if run.failed else ''}"
                f"{'?' if run.disturbed else ''}"
                for run in runs
                if run.settings == settings
            )

        order = dict.fromkeys(ranked(self.full_runs) + ranked(self.short_runs))
        rows = [[each, p90s(self.short_runs, each), p90s(self.full_runs, each)] for each in order]
        print_table([[f"{self.workload}, {self.peer}", "short run", "full runs"], *rows])


def _time_s(run: Run) -> float:
    return run.agents.duration_s if run.agents else run.ttft_p90_s


def ranked(runs: Sequence[Run]) -> list[str]:
    """The settings that were run, by fewest failures and then by mean time."""

    def score(settings: str) -> tuple[int, float]:
        own = [run for run in runs if run.settings == settings]
        return sum(run.failed for run in own), fmean(map(_time_s, own))

    return sorted(dict.fromkeys(run.settings for run in runs), key=score)


def search(series: Series, scenario: Scenario, peer: str, seeds: Sequence[int]) -> Search:
    """Every candidate gets half a run on the first seed, and the finalists a whole one on each."""
    if scenario.sessions:  # Half a run would end before its sessions do, so each gets whole ones.
        jobs = [
            Job(scenario, seed, peer, each)
            for each in CANDIDATES[scenario.name][peer]
            for seed in seeds
        ]
        return Search(scenario.name, peer, [], series.measure(jobs))
    short = replace(scenario, requests=scenario.requests // 2)
    short_runs = series.measure(
        [Job(short, seeds[0], peer, settings) for settings in CANDIDATES[scenario.name][peer]]
    )
    finalists = ranked(short_runs)[:FINALISTS]
    full_runs = series.measure(
        [Job(scenario, seed, peer, settings) for settings in finalists for seed in seeds]
    )
    return Search(scenario.name, peer, short_runs, full_runs)


def print_tables(searches: Sequence[Search]) -> None:
    print("Simulated p90 TTFT, or the time for all turns, in ms, best first.")
    print("! marks failed calls, and ? a disturbed run.")
    for each in searches:
        print()
        each.print()
