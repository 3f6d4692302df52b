"""Compares time to first token (TTFT) on real engines, through Warmgate with its default settings
("on", which is `mode: auto`) and through Warmgate with `mode: off`.

engines:
  llama          one llama-server; 5 trials of every scenario
  two-llamas     two llama-servers behind one route; 3 trials of burst, lone and mixed
  vllm           vLLM on the CPU, by tools/serve-vllm; 3 trials of burst and lone. `mode: always` is
                 measured too, and has no target

scenarios:
  burst          eight calls at once that share 5,000 cold bytes
  lone           three such calls that share nothing, one at a time
  default-flags  the burst, with llama-server's default flags
  mixed          two bursts among four conversations of eight turns, all on a fixed schedule

The target is a median TTFT at most 5% worse with the gate on: in mixed, for the turns, the bursts
and all. For the burst on one llama-server it is at least 3 times better.

Except in default-flags, llama-server has `-np 8 --no-kv-unified -c 65536 --slot-save-path DIR`,
with a DIR of its own under TMPDIR. Set LLAMA_SERVER to use one other than tools/install-llama's.

In each trial, each side gets a new gateway, new llama-servers or vLLM's cache emptied, one untimed
call for each engine, and the same cold prompts. The sides take turns at going first. Answers are 16
streamed tokens, and TTFT runs at the client from connecting to the first text, so it includes any
hold. A figure is the median of the trials' medians. The exit status is 1 if a target is missed or a
call fails.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from lib import command
from suites.burst import report
from suites.burst.plans import PLANS, Plan
from suites.burst.trials import Setup, Trial


def in_turn(sides: Sequence[str], trial_number: int) -> list[str]:
    first = (trial_number - 1) % len(sides)
    return [*sides[first:], *sides[:first]]


def measure(setup: Setup, plan: Plan, name: str, count: int) -> report.Result:
    scenario = plan.scenarios[name]
    trials: dict[str, list[Trial]] = {side: [] for side in plan.sides}
    for number in range(1, count + 1):
        for side in in_turn(plan.sides, number):
            trial = setup.run(scenario, side, seed=f"trial {number}")
            trials[side].append(trial)
            ttft_s = median(call.ttft_s for call in trial.calls["all"])
            tokens = " + ".join(f"{each:,}" for each in trial.tokens_by_engine)
            command.progress(
                f"{name}, trial {number}, gate {side}: {ttft_s * 1000:,.0f} ms, {tokens} tokens"
            )
    return report.Result(name, scenario.target, trials)


def parse_options() -> argparse.Namespace:
    parser = command.new_parser("burst", __doc__)
    parser.add_argument("--engine", choices=PLANS, default="llama", help="(default: llama)")
    parser.add_argument("--scenario", action="append", metavar="NAME", help="may be repeated")
    parser.add_argument("--trials", type=command.positive, help="for each side")
    parser.add_argument(
        "--model",
        help="a GGUF file, or for vLLM a model's name or folder "
        "(default: that of tools/tiny_gguf.py or tools/serve-vllm)",
    )
    parser.add_argument(
        "--threads", type=command.positive, default=1, help="for each engine (default: 1)"
    )
    options = parser.parse_args()
    known = PLANS[options.engine].scenarios
    for name in options.scenario or ():
        if name not in known:
            parser.error(f"{options.engine} has no scenario {name!r}; it has {', '.join(known)}")
    return options


def main() -> int:
    options = parse_options()
    plan = PLANS[options.engine]
    names = options.scenario or [name for name, each in plan.scenarios.items() if each.by_default]
    with (
        TemporaryDirectory(prefix="warmgate-bench-") as path,
        plan.testbed(options.model, options.threads, Path(path)) as cold_engines,
    ):
        setup = Setup(options.warmgate, cold_engines)
        results = [measure(setup, plan, name, options.trials or plan.trials) for name in names]
    met = all(result.met() for result in results)
    if options.json:
        scenarios = [result.as_json() for result in results]
        run = {"engine": options.engine, "model": options.model or "default", "met": met}
        print(json.dumps({**run, "scenarios": scenarios}, indent=2))
    else:
        report.print_tables(results)
    return 0 if met else 1


if __name__ == "__main__":
    command.run(main)
