"""Measures a cluster of gateways on a real Redis. The engines are simulated.

hits    The workloads of tools/bench/fleet, through one gateway and through three that take the
        calls in turn. Three must get 95% of the cache hits of one, and at most 1.1 times its
        p90, or the exit status is 1. The workload trace runs only with --trace.
sizing  Two gateways in front of 1,000 endpoints, which four simulators stand for. One gets calls
        of 32 KB, and the other only hears of them.
"""

import json
from pathlib import Path
from statistics import median

from lib import command
from lib.command import print_table
from suites.cluster import sizing
from suites.fleet.contestants import CLUSTER
from suites.fleet.run import Job, Rig, Run
from suites.fleet.scenarios import SCENARIOS
from suites.fleet.series import Series

LEAST_SHARE = 0.95
MOST_P90_RATIO = 1.1
SIDES = ("warmgate", CLUSTER)

Figures = dict[str, float]


def compare(runs: list[Run]) -> Figures:
    one, three = ([run for run in runs if run.router == side] for side in SIDES)
    shares = [b.hit_rate / a.hit_rate for a, b in zip(one, three, strict=True) if a.seed == b.seed]
    return {
        "hits_one": median(run.hit_rate for run in one),
        "hits_three": median(run.hit_rate for run in three),
        "least_share": min(shares),
        "p90_ttft_one_s": median(run.ttft_p90_s for run in one),
        "p90_ttft_three_s": median(run.ttft_p90_s for run in three),
        "failed": sum(run.failed for run in runs),
    }


def measure_hits(series: Series, seeds: list[int]) -> dict[str, Figures]:
    scenarios = [s for name, s in SCENARIOS.items() if name != "trace" or series.rig.trace]
    jobs = [Job(each, seed, side) for each in scenarios for seed in seeds for side in SIDES]
    runs = sorted(series.measure(jobs), key=lambda run: run.seed)
    return {s.name: compare([run for run in runs if run.workload == s.name]) for s in scenarios}


def main() -> int:
    parser = command.new_parser("cluster", __doc__)
    add = parser.add_argument
    add("--only", choices=("hits", "sizing"), help="one measure")
    add("--trace", type=Path, metavar="FILE", help="as for tools/bench/fleet")
    add("--seed", type=command.positive, action="append", help="may be repeated [201, 202, 203]")
    add("--jobs", type=command.positive, default=1, help="runs of hits at a time [1]")
    options = parser.parse_args()
    binary = options.warmgate.absolute()
    results: dict[str, dict[str, Figures]] = {}
    if options.only != "sizing":
        series = Series(Rig(binary, options.trace), options.jobs, 1)
        results["hits"] = measure_hits(series, options.seed or [201, 202, 203])
    if options.only != "hits":
        results["sizing"] = {f"run {at + 1}": sizing.measure(binary) for at in range(3)}
    if options.json:
        print(json.dumps({"simulated": True, **results}))
    else:
        for name, columns in results.items():
            keys = next(iter(columns.values()))
            rows = [[key, *(f"{column[key]:.4g}" for column in columns.values())] for key in keys]
            print_table([[name, *columns], *rows])
    hits = results.get("hits", {}).values()
    if any(h["p90_ttft_three_s"] > MOST_P90_RATIO * h["p90_ttft_one_s"] for h in hits):
        return 1
    return 0 if all(h["least_share"] >= LEAST_SHARE and not h["failed"] for h in hits) else 1


if __name__ == "__main__":
    command.run(main)
