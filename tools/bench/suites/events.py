"""Measures Warmgate with the engines' KV events and without. The engines are simulated.

The workloads are those of tools/bench/fleet, and `shared`: its prefixes at 40 calls a second, while
other clients send cold prompts straight to four of the eight engines. Replies report their cached
tokens, but not in `unreported`, which is otherwise the same, and whose hits include its warm-up.
The workload trace runs only with --trace.
"""

import json
from dataclasses import asdict
from pathlib import Path

from lib import command
from lib.command import print_table
from suites.fleet.contestants import WITH_EVENTS
from suites.fleet.run import Job, Rig, Run
from suites.fleet.scenarios import SCENARIOS, SHARED, UNREPORTED
from suites.fleet.series import Series

WORKLOADS = {**SCENARIOS, SHARED.name: SHARED, UNREPORTED.name: UNREPORTED}


def row(without: Run, heard: Run) -> list[str]:
    return [
        f"{without.workload}, seed {without.seed}",
        *(f"{run.ttft_p90_s * 1000:,.0f}" for run in (without, heard)),
        *(f"{run.hit_rate:.1%}" for run in (without, heard)),
        "disturbed" if without.disturbed or heard.disturbed else "",
    ]


def main() -> int:
    parser = command.new_parser("events", __doc__)
    add = parser.add_argument
    add("--workload", choices=WORKLOADS, action="append", help="may be repeated [all]")
    add("--trace", type=Path, metavar="FILE", help="as for tools/bench/fleet")
    add("--seed", type=command.positive, action="append", help="may be repeated [201, 202, 203]")
    add("--jobs", type=command.positive, default=1, help="runs at a time [1]")
    options = parser.parse_args()
    jobs = [
        Job(WORKLOADS[name], seed, side)
        for name in options.workload or WORKLOADS
        if name != "trace" or options.trace
        for seed in options.seed or [201, 202, 203]
        for side in ("warmgate", WITH_EVENTS)
    ]
    runs = Series(Rig(options.warmgate.absolute(), options.trace), options.jobs, 1).measure(jobs)
    if options.json:
        print(json.dumps({"simulated": True, "runs": [asdict(run) for run in runs]}))
    else:
        head = ["simulated", "p90 TTFT ms", "with events", "hits", "with events", ""]
        print_table([head, *map(row, runs[::2], runs[1::2])])
    return 1 if any(run.failed for run in runs) else 0


if __name__ == "__main__":
    command.run(main)
