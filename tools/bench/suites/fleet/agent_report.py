"""What the runs of closed-loop workloads come to."""

from collections.abc import Callable, Sequence
from statistics import median

from lib.command import print_table
from suites.fleet.run import AgentFigures, Run

PERCENTILES = ("p50", "p75", "p90", "p99", "p100")


def _row(runs: Sequence[Run]) -> list[str]:
    figures = [run.agents for run in runs if run.agents]

    def middle(figure: Callable[[AgentFigures], float | None], form: str) -> str:
        values = [value for each in figures if (value := figure(each)) is not None]
        return format(median(values), form) if values else ""

    return [
        f"{runs[0].router}, {figures[0].agents} agents",
        middle(lambda each: each.turns_per_s, ".1f"),
        middle(lambda each: each.duration_s, ".0f"),
        f"{median(run.hit_rate for run in runs):.1%}",
        middle(lambda each: each.computed_tokens, ",.0f"),
        middle(lambda each: each.session_p50_s, ".0f"),
        *(f"{median(each.ttft_s[name] for each in figures):.2f}" for name in PERCENTILES[:-1]),
        f"{max(each.ttft_s[PERCENTILES[-1]] for each in figures):.1f}",
        middle(lambda each: each.paused, ".0f"),
        str(sum(run.failed for run in runs)),
        str(sum(run.disturbed for run in runs)),
    ]


def print_tables(runs: Sequence[Run]) -> None:
    """Medians over the seeds, but the longest TTFT of any."""
    header = [
        "turns/s",
        "all done, s",
        "hits",
        "computed",
        "session p50",
        "TTFT p50",
        *PERCENTILES[1:-1],
        "longest",
        "paused",
        "failed",
        "disturbed",
    ]
    for workload in dict.fromkeys(run.workload for run in runs):
        groups: dict[tuple[float, str], list[Run]] = {}
        for run in runs:
            if run.workload == workload and run.agents:
                groups.setdefault((run.agents.load, run.router), []).append(run)
        print()
        print_table([[workload, *header], *map(_row, groups.values())])
        for router, settings in dict.fromkeys(
            (own[0].router, own[0].settings) for own in groups.values()
        ):
            if settings:
                print(f"{router}: {settings}")
