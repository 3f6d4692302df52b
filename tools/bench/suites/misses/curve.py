"""The sizing curve, against caches of the sizes that it speaks of."""

import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from lib import warmgate
from lib.command import BenchError
from lib.servers import HOST
from suites.cost.rig import new_folder
from suites.fleet.engines import simulated
from suites.fleet.scenarios import MODEL

CACHE_TOKENS = 131_072
SCALES = (0.5, 1, 2)
AGENTS = (12, 20)
MOST_POINTS_OFF = 5
TRIAL = "--workload agents --token-scale 0.125 --time-scale 0.05 --api chat --requests 2000"


def _predicted_from(binary: Path, sessions: Path, agents: int, scale: float) -> dict[float, float]:
    flags = f"--engine vllm --cache-tokens {int(scale * CACHE_TOKENS)} --prefill-rate 200000"
    route = {"sessions": {"admission": "off"}}
    with new_folder() as folder:
        with (
            simulated(binary, 2, [*flags.split(), "--step-time", "2ms"], folder) as engines,
            warmgate.serve(binary, folder, *engines.ports, route=route) as gateway,
        ):
            trial = [str(binary), "trial", "run", *TRIAL.split(), "--model", MODEL]
            trial += ["--url", f"http://{HOST}:{gateway.port}", "--trace", str(sessions)]
            trial += ["--agents", str(agents), "--out", str(folder / "trial")]
            done = subprocess.run(trial, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise BenchError(f"the trial failed:\n{done.stdout}{done.stderr}")
        points = warmgate.journal_summary(binary, folder, "misses")["curve"]
        hits = warmgate.journal_summary(binary, folder, "report")["total"]["calls"]["cache"]
    measured = hits["hit_tokens"] / hits["reporting_input_tokens"]
    return {point["scale"]: 100 * point["hit_rate"] for point in points} | {1: 100 * measured}


def curve(binary: Path, sessions: Path) -> tuple[list[list[str]], bool]:
    """Agents replay the sessions in a closed loop, with an eighth of their tokens in a twentieth
    of their time, on two simulated vLLM engines, with admission off. The curve of the run with
    131,072 tokens of cache at each is compared with runs that have half and twice that.
    """
    rows, is_met = [["Agents", "Cache", "Predicted hits", "Measured"]], True
    for agents in AGENTS:
        with ThreadPoolExecutor() as pool:
            half, today, twice = pool.map(
                partial(_predicted_from, binary, sessions, agents), SCALES
            )
        for scale, run in zip(SCALES, (half, today, twice), strict=True):
            predicted = f"{today[scale]:.1f}%" if scale != 1 else ""
            rows.append([str(agents), f"{scale}x", predicted, f"{run[1]:.1f}%"])
            is_met &= abs(today[scale] - run[1]) <= MOST_POINTS_OFF
    return rows, is_met
