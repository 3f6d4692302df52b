"""Compares routers in front of the same engines. All but `--engine vllm` are simulated.

engines:
  sim     `warmgate sim` as vLLM
  mocker  NVIDIA Dynamo's mock engine. The whole benchmark then runs in a network of its own
  h200    the same, with NVIDIA's timing model of Qwen3-32B on an H200
  vllm    one real vLLM on the CPU, with six layers of random weights and a cache of 6,144 tokens

routers:
  warmgate        with its defaults, and no session ids
  no-admission    the same with `sessions.admission: off`
  programs        vllm-router 0.1.17 with program scheduling
  dynamo          Dynamo's KV router; thunderagent is that with its ThunderAgent plugin

workloads, of which the first three are offered at a set rate, near capacity:
  trace     a stretch of the file given by --trace, with answers a quarter as long
  prefix    150 prefixes of 6,000 tokens, which fill 73% of the caches, and 1,200 new tokens a call
  fanout    200 agent conversations; a tenth of the turns are 4 to 12 calls about a new document
  sessions  real agents' sessions in a closed loop, with an eighth of the tokens in a tenth of the
            time. As many fit as mean prompts fill the caches
  turns     48 made-up sessions of ten turns, from 6,500 to 11,000 tokens, in a closed loop

The sessions are traces/ of github.com/callanjfox/kv-cache-tester (Apache-2.0), which its author
gathered at WEKA. Seeds 201 to 203 play the files after number 120, and other seeds the rest.

The trace is FAST25-release/traces/conversation_trace.jsonl of github.com/kvcache-ai/Mooncake
(Apache-2.0), published by Moonshot AI and Tsinghua University with their FAST'25 paper.

A run has new engines, a new router and a warm-up. It takes one to four minutes, mostly idle; the 36
open-loop ones take about 80 minutes at --jobs 1. A workload's rate is about the highest at which
the best peer's backlog grows by no more than 0.01. The peers have the settings that gave them the
lowest p90 time to first token (TTFT), or the most turns a second, on seeds 1 and 2; the seeds of
the report are held back from tuning. Round robin is vllm-router's.

columns:
  TPOT       the mean time for each output token after the first
  hits       the share of prompt tokens that were cached, less what a router's own requests computed
  of pooled  those hits, as a share of what one cache of the whole fleet's size gets
  backlog    the seconds that TTFT gains in each second of the run; above capacity it is well over 0

The open-loop targets are a p90 TTFT 30% below the best peer's on two workloads and no worse on the
third, no worse TPOT, and 95% of the pooled cache's hits. If all workloads and routers are run, the
exit status is 1 when one is missed.
"""

import argparse
import json
from dataclasses import asdict, replace
from pathlib import Path

from lib import command
from lib.network import isolate
from peers import routers as peer_routers
from suites.fleet import agent_report, tuning
from suites.fleet import report as fleet_report
from suites.fleet.contestants import DYNAMOS, PEERS, ROUTERS, usual_routers
from suites.fleet.run import HELD_BACK_SEEDS, Job, Rig
from suites.fleet.scenarios import BY_ENGINE, SCENARIOS, Scenario
from suites.fleet.series import Series
from suites.fleet.settings import BEST, CANDIDATES

TUNING_SEEDS = (1, 2)


def jobs_of(scenarios: list[Scenario], options: argparse.Namespace) -> list[Job]:
    return [
        Job(scenario, seed, router, BEST[scenario.name].get(router, ""))
        for seed in options.seed
        for scenario in scenarios
        for router in options.router or usual_routers(scenario)
    ]


def parse_options() -> argparse.Namespace:
    parser = command.new_parser("fleet", __doc__)
    add, repeated = parser.add_argument, "may be repeated (default: all)"
    add("--trace", type=Path, metavar="FILE", help="calls in Mooncake's format")
    add("--sessions", type=Path, metavar="DIR", help="sessions in kv-cache-tester's format")
    add("--engine", choices=BY_ENGINE, default="sim", help="(default: sim)")
    add("--workload", choices=CANDIDATES, action="append", help=repeated)
    add("--router", choices=ROUTERS, action="append", help=repeated)
    add("--load", type=float, action="append", help="times the sessions that fit (default: 2.25)")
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

    known = BY_ENGINE[options.engine]
    usual = [name for name in known if name != "sessions" or options.sessions or len(known) == 1]
    options.workload = list(dict.fromkeys(options.workload or usual))
    options.router = list(dict.fromkeys(options.router or ()))
    if not set(options.workload) <= set(known):
        parser.error(f"the workloads for {options.engine} are {', '.join(known)}")
    if set(options.router) & set(DYNAMOS) and options.engine not in ("mocker", "h200"):
        parser.error("Dynamo routes only to its own engines: mocker and h200")
    if "sessions" in options.workload and not (options.sessions and options.sessions.is_dir()):
        parser.error("the workload sessions needs a folder as --sessions; --help says which")
    if options.load and not (min(options.load) > 0 and options.workload == ["sessions"]):
        parser.error("--load must be above 0, and goes with --workload sessions")
    options.seed = sorted(set(options.seed or (TUNING_SEEDS if options.tune else HELD_BACK_SEEDS)))
    if "trace" in options.workload and not (options.trace and options.trace.is_file()):
        parser.error("the workload trace needs a file as --trace; --help says where to get one")
    if options.rate is not None and not (options.rate > 0 and len(options.workload) == 1):
        parser.error("--rate must be above 0, and goes with one --workload")
    if options.tune and not set(options.router) <= set(PEERS):
        parser.error(f"only {', '.join(PEERS)} have settings to tune")
    if options.tune and set(options.seed) & set(HELD_BACK_SEEDS):
        parser.error("seeds 201 to 203 are held back from tuning")
    if options.save and not options.save.parent.is_dir():
        parser.error(f"--save: there is no folder {options.save.parent}")
    return options


def write_json(report: dict[str, object], options: argparse.Namespace) -> None:
    installed = ["smg", "vllm-router", "programs"]
    installed += ["dynamo"] if options.engine in ("mocker", "h200") else []
    versions = {peer: peer_routers.version(peer) for peer in installed}
    text = json.dumps(
        {
            "simulated": options.engine != "vllm",
            "seeds": options.seed,
            "versions": versions,
            **report,
        },
        indent=2,
    )
    if options.json:
        print(text)
    if options.save:
        options.save.write_text(text + "\n")


def tune(series: Series, scenarios: list[Scenario], options: argparse.Namespace) -> int:
    searches = [
        tuning.search(series, scenario, peer, options.seed)
        for scenario in scenarios
        for peer in options.router or usual_routers(scenario)
        if peer in CANDIDATES[scenario.name]
    ]
    if not options.json:
        tuning.print_tables(searches)
    write_json({"searches": [each.as_json() for each in searches]}, options)
    return 0


def compare(series: Series, scenarios: list[Scenario], options: argparse.Namespace) -> int:
    runs = series.measure(jobs_of(scenarios, options))
    results = [
        fleet_report.Result(
            each,
            {seed: series.rig.pooled_hit_rate(each, seed) for seed in options.seed},
            [run for run in runs if run.workload == each.name],
        )
        for each in scenarios
        if not each.sessions
    ]
    whole = len(results) == len(SCENARIOS) and options.engine == "sim" and not options.router
    met = fleet_report.targets(results) if whole else {}
    agent_runs = [run for run in runs if run.agents]
    if not options.json:
        kind = "A real vLLM" if options.engine == "vllm" else "Simulated engines"
        print(f"{kind}; medians over seeds {', '.join(map(str, options.seed))}.")
        fleet_report.print_tables(results, met)
        agent_report.print_tables(agent_runs)
    workloads = [each.as_json() for each in results]
    write_json(
        {"targets": met, "workloads": workloads, "agent_runs": list(map(asdict, agent_runs))},
        options,
    )
    return 0 if all(met.values()) else 1


def main() -> int:
    options = parse_options()
    if options.engine in ("mocker", "h200"):
        isolate("suites.fleet.main")  # Dynamo binds every interface whatever it is told.
    rig = Rig(options.warmgate.absolute(), options.trace, options.sessions)
    series = Series(rig, options.jobs, options.attempts)
    scenarios = [BY_ENGINE[options.engine][name] for name in options.workload]
    if options.load:
        scenarios = [replace(scenarios[0], load=load) for load in options.load]
    if options.rate:
        scenarios = [replace(scenario, rate=options.rate) for scenario in scenarios]
    return (tune if options.tune else compare)(series, scenarios, options)


if __name__ == "__main__":
    command.run(main)
