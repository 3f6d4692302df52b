"""Measures `warmgate trial run` itself, against the simulator.

rate       The client, on one core, offers 5,000 calls a second for 10 s: 1 KB, four output tokens.
           It must miss none.
agreement  It and aiperf each send 60 cold calls of about 2,000 tokens through a gateway, two a
           second. Their median TTFTs must agree within 10%. aiperf downloads GPT-2's tokenizer;
           its prompts are sent first, and ours are then made as long.

The exit status is 1 if a target is missed in any run.
"""

import json
import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib import command, warmgate
from lib.command import BenchError, print_table, progress
from lib.servers import HOST, on_cpus, running

Json = dict[str, Any]

RATE = 5000
AGREEMENT = 0.1
CALLS = 60


@contextmanager
def simulator(binary: Path, folder: Path, flags: str, cpus: Sequence[int] = ()) -> Iterator[int]:
    start = [*on_cpus(cpus), str(binary), "sim", "--listen", f"{HOST}:0", *flags.split()]
    with running(start, folder / "sim.log") as process:
        yield process.logged_port("listening on")


def trial(binary: Path, port: int, folder: Path, flags: str, cpus: Sequence[int] = ()) -> Json:
    usual = f"trial run --url http://{HOST}:{port} --model sim --workload cold --json {flags}"
    start = [*on_cpus(cpus), str(binary), *usual.split(), "--out", str(folder / "trial")]
    client = subprocess.run(start, capture_output=True, text=True, check=False)
    if not client.stdout:
        raise BenchError(f"the client failed: {client.stderr}")
    summary: Json = json.loads(client.stdout)
    return summary


def measure_rate(binary: Path, folder: Path) -> Json:
    own, *others = sorted(os.sched_getaffinity(0))
    quick = "--step-time 1ms --decode-time 0s --prefill-rate 1000000000 --chunk-tokens 1000000"
    with simulator(binary, folder, f"{quick} --max-running 4096", others) as port:
        flags = f"--rate {RATE} --requests {10 * RATE} --input-tokens 256 --output-tokens 4"
        summary = trial(binary, port, folder, flags, [own])
    client = summary["client"]
    return {
        "missed": summary["offered"] - summary["sent"],
        "completed": summary["completed"],
        "core_share": client["cpu_s"] / client["wall_s"],
        "lag_p99_ms": 1000 * client["scheduling_lag_s"]["p99"],
        "lag_max_ms": 1000 * client["scheduling_lag_s"]["max"],
        "peak_memory_mb": client["peak_memory_bytes"] / 1e6,
        "met": summary["target_met"],
    }


def aiperf(port: int, folder: Path) -> Json:
    flags = (
        f"profile --url http://{HOST}:{port} --model sim --endpoint-type chat --streaming"
        f" --tokenizer openai-community/gpt2 --request-rate 2 --arrival-pattern constant"
        f" --request-count {CALLS} --num-dataset-entries {CALLS} --isl 2000 --osl 16"
        " --use-server-token-count --no-gpu-telemetry --no-server-metrics --ui none"
    )
    start = [os.environ["AIPERF"], *flags.split(), "--artifact-dir", str(folder / "aiperf")]
    done = subprocess.run(start, capture_output=True, text=True, check=False, cwd=folder)
    if done.returncode != 0:
        raise BenchError(f"aiperf failed: {(done.stdout + done.stderr)[-2000:]}")
    figures: Json = json.loads((folder / "aiperf/profile_export_aiperf.json").read_text())
    if figures["request_count"]["avg"] != CALLS:
        raise BenchError("some of aiperf's calls failed")
    return figures


def measure_agreement(binary: Path, folder: Path) -> Json:
    with simulator(binary, folder, "") as engine, warmgate.serve(binary, folder, engine) as gateway:
        theirs = aiperf(gateway.port, folder)
        tokens = round(theirs["input_sequence_length"]["p50"])
        flags = f"--api chat --arrivals fixed --rate 2 --requests {CALLS} --output-tokens 16"
        ours = trial(binary, gateway.port, folder, f"{flags} --input-tokens {tokens}")
    ours_ms, theirs_ms = 1000 * ours["ttft_s"]["p50"], theirs["time_to_first_token"]["p50"]
    return {
        "prompt_tokens": tokens,
        "our_ttft_ms": ours_ms,
        "aiperf_ttft_ms": theirs_ms,
        "ratio": theirs_ms / ours_ms,
        "met": ours["target_met"] and abs(theirs_ms / ours_ms - 1) <= AGREEMENT,
    }


def main() -> int:
    measures = {"rate": measure_rate, "agreement": measure_agreement}
    parser = command.new_parser("client", __doc__)
    parser.add_argument("--only", choices=measures, help="one measure")
    parser.add_argument("--runs", type=command.positive, default=3, help="of each [3]")
    options = parser.parse_args()
    results: dict[str, list[Json]] = {}
    for name in [options.only] if options.only else measures:
        for number in range(options.runs):
            progress(f"{name}, run {number + 1}")
            with TemporaryDirectory(prefix="warmgate-bench-") as path:
                run = measures[name](options.warmgate.absolute(), Path(path))
            results.setdefault(name, []).append(run)
    if options.json:
        print(json.dumps(results))
    else:
        for name, runs in results.items():
            rows = [[key, *(f"{round(run[key], 3)}" for run in runs)] for key in runs[0]]
            print_table([[name, *(f"run {at + 1}" for at in range(len(runs)))], *rows])
    return 0 if all(run["met"] for runs in results.values() for run in runs) else 1


if __name__ == "__main__":
    command.run(main)
