"""What a workload's runs come to, as tables or JSON."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import median

from lib.command import print_table
from suites.fleet.contestants import PEERS
from suites.fleet.run import Run
from suites.fleet.scenarios import Scenario

CLEAR_WIN = 0.7
CLEAR_WINS_NEEDED = 2
LEAST_POOLED_SHARE = 0.95


@dataclass(frozen=True)
class Figures:
    """One router's medians over the seeds."""

    settings: str
    ttft_p50_s: float
    ttft_p90_s: float
    ttft_p99_s: float
    ttft_p90_by_seed_s: list[float]
    tpot_mean_s: float
    hit_rate: float
    pooled_share: float
    backlog_growth: float

    def as_cells(self) -> list[str]:
        return [
            *map(_ms, (self.ttft_p50_s, self.ttft_p90_s, self.ttft_p99_s)),
            " / ".join(map(_ms, self.ttft_p90_by_seed_s)),
            f"{self.tpot_mean_s * 1000:.1f}",
            f"{self.hit_rate:.1%}",
            f"{self.pooled_share:.1%}",
            f"{self.backlog_growth:+.3f}",
        ]


@dataclass(frozen=True)
class Comparison:
    """A ratio is Warmgate ÷ the peer with the lowest p90 TTFT, so lower is better."""

    best_peer: str
    ttft_p90_ratio: float
    ttft_p90_ratio_by_seed: list[float]
    tpot_ratio: float
    pooled_share: float


@dataclass(frozen=True)
class Result:
    scenario: Scenario
    pooled_hit_rates: dict[int, float]  # By seed.
    runs: list[Run]

    def figures(self) -> dict[str, Figures]:
        routers = dict.fromkeys(run.router for run in self.runs)
        return {router: self._figures(router) for router in routers}

    def comparison(self) -> Comparison | None:
        figures = self.figures()
        peers = [peer for peer in PEERS if peer in figures]
        if not peers or "warmgate" not in figures:
            return None
        best = min(peers, key=lambda peer: figures[peer].ttft_p90_s)
        ours, theirs = figures["warmgate"], figures[best]
        pairs = zip(ours.ttft_p90_by_seed_s, theirs.ttft_p90_by_seed_s, strict=True)
        return Comparison(
            best_peer=best,
            ttft_p90_ratio=ours.ttft_p90_s / theirs.ttft_p90_s,
            ttft_p90_ratio_by_seed=[our / their for our, their in pairs],
            tpot_ratio=ours.tpot_mean_s / theirs.tpot_mean_s,
            pooled_share=ours.pooled_share,
        )

    def as_json(self) -> dict[str, object]:
        comparison = self.comparison()
        return {
            "scenario": asdict(self.scenario),
            "pooled_hit_rates": self.pooled_hit_rates,
            "routers": {router: asdict(each) for router, each in self.figures().items()},
            "comparison": comparison and asdict(comparison),
            "runs": list(map(asdict, self.runs)),
        }

    def _figures(self, router: str) -> Figures:
        runs = [run for run in self.runs if run.router == router]
        return Figures(
            settings=runs[0].settings,
            ttft_p50_s=median(run.ttft_p50_s for run in runs),
            ttft_p90_s=median(run.ttft_p90_s for run in runs),
            ttft_p99_s=median(run.ttft_p99_s for run in runs),
            ttft_p90_by_seed_s=[run.ttft_p90_s for run in runs],
            tpot_mean_s=median(run.tpot_mean_s for run in runs),
            hit_rate=median(run.hit_rate for run in runs),
            pooled_share=median(run.hit_rate / self.pooled_hit_rates[run.seed] for run in runs),
            backlog_growth=median(run.backlog_growth for run in runs),
        )


def targets(results: Sequence[Result]) -> dict[str, bool]:
    """Whether each target is met. They only apply to all workloads and routers together."""
    comparisons = [each for result in results if (each := result.comparison())]
    ratios = [each.ttft_p90_ratio for each in comparisons]
    own_runs = [run for result in results for run in result.runs if run.router == "warmgate"]
    return {
        f"p90 TTFT {1 - CLEAR_WIN:.0%} below the best peer's on {CLEAR_WINS_NEEDED} workloads": (
            sum(ratio <= CLEAR_WIN for ratio in ratios) >= CLEAR_WINS_NEEDED
        ),
        "p90 TTFT no worse on any": max(ratios) <= 1,
        "TPOT no worse on any": all(each.tpot_ratio <= 1 for each in comparisons),
        f"{LEAST_POOLED_SHARE:.0%} of a pooled cache's hits on each": all(
            each.pooled_share >= LEAST_POOLED_SHARE for each in comparisons
        ),
        "no failed call through Warmgate": not any(run.failed for run in own_runs),
    }


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.0f}"


def _print_result(result: Result) -> None:
    figures = result.figures()
    title = f"{result.scenario.name}, {result.scenario.rate:g} calls/s, in ms"
    header = ["TTFT p50", "p90", "p99", "p90 by seed", "TPOT", "hits", "of pooled", "backlog"]
    print_table([[title, *header], *([name, *each.as_cells()] for name, each in figures.items())])
    if comparison := result.comparison():
        by_seed = " / ".join(f"{ratio:.2f}" for ratio in comparison.ttft_p90_ratio_by_seed)
        print(
            f"warmgate ÷ {comparison.best_peer}: p90 TTFT {comparison.ttft_p90_ratio:.2f}"
            f" ({by_seed}), TPOT {comparison.tpot_ratio:.2f}"
        )
    for router, each in figures.items():
        if each.settings:
            print(f"{router}: {each.settings}")
    for run in result.runs:
        if run.failed:
            print(f"{run.router}, seed {run.seed}: {run.failed} failed calls are left out")
        if run.disturbed:
            print(f"{run.router}, seed {run.seed}: other work on the machine disturbed the run")


def print_tables(results: Sequence[Result], met: dict[str, bool]) -> None:
    for result in results:
        print()
        _print_result(result)
    if met:
        print()
        print_table([[target, "met" if is_met else "MISSED"] for target, is_met in met.items()])
