"""Compares time to first token (TTFT) on a real llama-server, through Warmgate with its default
settings and through Warmgate with `mode: off`.

scenarios, and the target for median TTFT with the gate on:
  burst          eight calls at once that share 5,000 cold bytes      at least 3 times better
  lone           three such calls that share nothing, one at a time   at most 5% worse
  default-flags  the burst, with llama-server's default flags         at most 5% worse
  mixed          two bursts among four conversations of eight turns   at most 5% worse, for the
                                                                      turns, the bursts and all

All but default-flags use `-np 8 --no-kv-unified -c 65536 --slot-save-path DIR`, with DIR under
TMPDIR. Set LLAMA_SERVER to use a llama-server other than that of tools/install-llama.

In each trial, each side gets a new engine and gateway, one untimed call, and the same cold prompts.
The sides take turns at going first. Answers are 16 streamed tokens, and TTFT runs at the client
from connecting to the first text, so it includes any hold. A figure is the median of the trials'
medians. The exit status is 1 if a target is missed or a call fails.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import burst_report
import command
from trials import SCENARIOS, Setup, Trial


def write_tiny_model(folder: Path) -> Path:
    model = folder / "tiny.gguf"
    subprocess.run([sys.executable, command.ROOT / "tools/tiny_gguf.py", model], check=True)
    return model


def measure(setup: Setup, name: str, count: int) -> burst_report.Result:
    trials: dict[str, list[Trial]] = {"off": [], "on": []}
    for number in range(1, count + 1):
        for side in ("off", "on") if number % 2 else ("on", "off"):
            trial = setup.run(SCENARIOS[name], side, seed=f"trial {number}")
            trials[side].append(trial)
            ttft_s = median(call.ttft_s for call in trial.calls["all"])
            command.progress(
                f"{name}, trial {number}, gate {side}: "
                f"{ttft_s * 1000:,.0f} ms, {trial.tokens_computed:,} tokens"
            )
    return burst_report.Result(name, trials["off"], trials["on"])


def parse_options() -> argparse.Namespace:
    parser = command.new_parser("burst", __doc__)
    parser.add_argument(
        "--scenario",
        choices=SCENARIOS,
        action="append",
        metavar="NAME",
        help="may be repeated (default: all)",
    )
    parser.add_argument(
        "--trials", type=command.positive, default=5, help="for each side (default: 5)"
    )
    parser.add_argument(
        "--model", type=Path, metavar="FILE.gguf", help="(default: that of tools/tiny_gguf.py)"
    )
    parser.add_argument(
        "--threads", type=command.positive, default=1, help="for llama-server (default: 1)"
    )
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    with TemporaryDirectory(prefix="warmgate-bench-") as path:
        model = options.model or write_tiny_model(Path(path))
        setup = Setup(options.warmgate, model, options.threads)
        results = [measure(setup, name, options.trials) for name in options.scenario or SCENARIOS]
    met = all(result.met() for result in results)
    if options.json:
        scenarios = [result.as_json() for result in results]
        print(json.dumps({"model": model.name, "met": met, "scenarios": scenarios}, indent=2))
    else:
        burst_report.print_tables(results)
    return 0 if met else 1


if __name__ == "__main__":
    command.run(main)
