"""Compares Warmgate (`policy: prefix`), smg, vllm-router and round robin in front of the same eight
simulated vLLM engines, near capacity. Every figure is simulated.

workloads:
  trace   a stretch of the file given by --trace, with answers a quarter as long
  prefix  150 prefixes of 6,000 tokens, which fill 73% of the caches, and 1,200 new tokens a call
  fanout  200 agent conversations; a tenth of the turns are 4 to 12 calls about a new document

The trace is FAST25-release/traces/conversation_trace.jsonl of github.com/kvcache-ai/Mooncake
(Apache-2.0), published by Moonshot AI and Tsinghua University with their FAST'25 paper.

A run has new engines, a new router and a warm-up. It takes one to four minutes, mostly idle; all 36
take about 80 minutes at --jobs 1. A workload's rate is about the highest at which the best peer's
backlog grows by no more than 0.01. The peers have the settings that gave them the lowest p90 time
to first token (TTFT) on seeds 1 and 2; the seeds of the report are held back from tuning. Round
robin is vllm-router's.

columns:
  TPOT       the mean time for each output token after the first
  hits       the share of prompt tokens that were cached, less what a router's own requests computed
  of pooled  those hits, as a share of what one cache of the whole fleet's size gets
  backlog    the seconds that TTFT gains in each second of the run; above capacity it is well over 0

The targets are a p90 TTFT 30% below the best peer's on two workloads and no worse on the third, no
worse TPOT, and 95% of the pooled cache's hits. If all workloads and routers are run, the exit
status is 1 when one is missed.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from lib import command
from peers import routers as peer_routers
from suites.fleet import report as fleet_report
from suites.fleet import tuning
from suites.fleet.contestants import PEERS, ROUTERS
from suites.fleet.run import Job, Rig
from suites.fleet.scenarios import SCENARIOS, Scenario
from suites.fleet.series import Series
from suites.fleet.settings import BEST

TUNING_SEEDS = (1, 2)
HELD_BACK_SEEDS = (201, 202, 203)


def measure(
    series: Series, scenarios: list[Scenario], seeds: list[int], routers: list[str]
) -> list[fleet_report.Result]:
    pooled = {
        scenario: {seed: series.rig.pooled_hit_rate(scenario, seed) for seed in seeds}
        for scenario in scenarios
    }
    runs = series.measure(
        [
            Job(scenario, seed, router, BEST[scenario.name].get(router, ""))
            for seed in seeds
            for scenario in scenarios
            for router in routers
        ]
    )
    return [
        fleet_report.Result(each, pooled[each], [run for run in runs if run.workload == each.name])
        for each in scenarios
    ]


def parse_options() -> argparse.Namespace:
    parser = command.new_parser("fleet", __doc__)
    add, repeated = parser.add_argument, "may be repeated (default: all)"
    add("--trace", type=Path, metavar="FILE", help="calls in Mooncake's format")
    add("--workload", choices=SCENARIOS, action="append", help=repeated)
    add("--router", choices=ROUTERS, action="append", help=repeated)
    add(
        "--seed",
        type=command.positive,
        action="append",
        help="may be repeated (default: 201, 202 and 203; with --tune, 1 and 2)",
    )
    add("--rate", type=float, help="calls a second, in place of one workload's own")
    add("--tune", action="store_true", help="search for the peers' best settings instead")
    add("--jobs", type=command.positive, default=1, help="runs at a time (default: 1)")
    add(
        "--attempts",
        type=command.positive,
        default=2,
        help="at a run that other work on the machine disturbs (default: 2)",
    )
    add("--save", type=Path, metavar="FILE", help="write the JSON here too")
    options = parser.parse_args()

    options.workload = list(dict.fromkeys(options.workload or SCENARIOS))
    options.router = list(dict.fromkeys(options.router or (PEERS if options.tune else ROUTERS)))
    options.seed = sorted(set(options.seed or (TUNING_SEEDS if options.tune else HELD_BACK_SEEDS)))
    if "trace" in options.workload and not (options.trace and options.trace.is_file()):
        parser.error("the workload trace needs a file as --trace; --help says where to get one")
    if options.rate is not None and not (options.rate > 0 and len(options.workload) == 1):
        parser.error("--rate must be above 0, and goes with one --workload")
    if options.tune and not set(options.router) <= set(PEERS):
        parser.error(f"only {' and '.join(PEERS)} have settings to tune")
    if options.tune and set(options.seed) & set(HELD_BACK_SEEDS):
        parser.error("seeds 201 to 203 are held back from tuning")
    if options.save and not options.save.parent.is_dir():
        parser.error(f"--save: there is no folder {options.save.parent}")
    return options


def write_json(report: dict[str, object], options: argparse.Namespace) -> None:
    versions = {peer: peer_routers.version(peer) for peer in PEERS}
    text = json.dumps(
        {"simulated": True, "seeds": options.seed, "versions": versions, **report}, indent=2
    )
    if options.json:
        print(text)
    if options.save:
        options.save.write_text(text + "\n")


def tune(series: Series, scenarios: list[Scenario], options: argparse.Namespace) -> int:
    searches = [
        tuning.search(series, scenario, peer, options.seed)
        for scenario in scenarios
        for peer in options.router
    ]
    if not options.json:
        tuning.print_tables(searches)
    write_json({"searches": [each.as_json() for each in searches]}, options)
    return 0


def compare(series: Series, scenarios: list[Scenario], options: argparse.Namespace) -> int:
    results = measure(series, scenarios, options.seed, options.router)
    whole = len(scenarios) == len(SCENARIOS) and len(options.router) == len(ROUTERS)
    met = fleet_report.targets(results) if whole else {}
    if not options.json:
        fleet_report.print_tables(results, options.seed, met)
    write_json({"targets": met, "workloads": [each.as_json() for each in results]}, options)
    return 0 if all(met.values()) else 1


def main() -> int:
    options = parse_options()
    series = Series(Rig(options.warmgate.absolute(), options.trace), options.jobs, options.attempts)
    scenarios = [SCENARIOS[name] for name in options.workload]
    if options.rate:
        scenarios = [replace(scenario, rate=options.rate) for scenario in scenarios]
    return (tune if options.tune else compare)(series, scenarios, options)


if __name__ == "__main__":
    command.run(main)
