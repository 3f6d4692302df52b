"""Automatic roles, against every fixed split."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lib import warmgate
from lib.servers import HOST
from suites.cost.rig import new_folder
from suites.fleet.engines import simulated
from suites.fleet.scenarios import MODEL

ENGINES = 6
PHASE_S = 40
SLO = {"ttft": "2s", "tpot": "25ms"}


@dataclass(frozen=True)
class Phase:
    input_tokens: int
    output_tokens: int
    rate: int


LONG_PROMPTS, LONG_ANSWERS, MIXED = Phase(8000, 16, 8), Phase(1000, 200, 10), Phase(4000, 100, 10)
LOADS = {"shifting": (LONG_PROMPTS, LONG_ANSWERS, LONG_PROMPTS), "steady": (MIXED, MIXED)}


def _offer(binary: Path, url: str, folder: Path, seed: int, number: int, phase: Phase) -> int:
    time.sleep(number * PHASE_S)
    flags = f"""--workload cold --rate {phase.rate} --requests {phase.rate * PHASE_S}
        --input-tokens {phase.input_tokens} --output-tokens {phase.output_tokens}
        --ttft {SLO["ttft"]} --tpot {SLO["tpot"]} --seed {10 * seed + number} --timeout 15s
        --max-lag 1s --no-drain --url {url} --model {MODEL} --json"""
    command = [
        str(binary),
        "trial",
        "run",
        *flags.split(),
        "--out",
        str(folder / f"phase-{number}"),
    ]
    return int(
        json.loads(subprocess.run(command, capture_output=True, check=False).stdout)["qualified"]
    )


def _compare(binary: Path, urls: list[str], seed: int, number: int) -> bool:
    """It runs just after a shift, which is when engines move."""
    time.sleep(number * PHASE_S + 2)
    flags = f"--url {urls[0]} --url {urls[1]} --model {MODEL} --seed {10 * seed + number}"
    return (
        subprocess.run(
            [binary, "trial", "compare", *flags.split()], capture_output=True, check=False
        ).returncode
        == 0
    )


def _run(
    binary: Path, seed: int, phases: tuple[Phase, ...], prefillers: int
) -> tuple[int, int, bool]:
    """The calls within their targets, the moves, and whether the outputs were an engine's own."""
    fixed = ["prefill"] * prefillers + ["decode"] * (ENGINES - prefillers)
    each = [{"role": role if prefillers else "auto"} for role in fixed]
    flags = ["--engine", "vllm", "--role", "both", "--decode-time", "1ms"]
    with new_folder() as folder:
        with (
            simulated(binary, ENGINES + 1, flags, folder) as engines,
            warmgate.serve(
                binary, folder, *engines.ports[1:], each=each, route={"slo": SLO}
            ) as gateway,
            ThreadPoolExecutor(2 * len(phases)) as pool,
        ):
            urls = [f"http://{HOST}:{port}" for port in (engines.ports[0], gateway.port)]
            served = pool.map(
                partial(_offer, binary, urls[1], folder, seed), range(len(phases)), phases
            )
            # Each split gets these calls, or they would count against one alone.
            same = pool.map(partial(_compare, binary, urls, seed), range(len(phases)))
            qualified, is_same = sum(served), all(same)
        moves = sum(
            "projected" in record.get("cause", "") for record in warmgate.journal_records(folder)
        )
    return qualified, moves, is_same


def roles(binary: Path, seed: int) -> tuple[list[list[str]], bool]:
    """Six vLLM engines get cold calls in phases of 40 s, whose targets are 2 s to the first token
    and 25 ms for each other. Long prompts have 8,000 tokens in and 16 out, at 8 a second. Long
    answers have 1,000 and 200, and the steady load 4,000 and 100, at 10 a second. All splits run
    at once. In each phase, `trial compare` checks outputs against a lone engine's.
    """
    rows = [
        [
            "Load",
            "Offered",
            "auto",
            *(f"{n}P {ENGINES - n}D" for n in range(1, ENGINES)),
            "Moves",
            "Outputs",
        ]
    ]
    is_met = True
    for name, phases in LOADS.items():
        with ThreadPoolExecutor(ENGINES) as pool:
            runs = list(pool.map(partial(_run, binary, seed, phases), range(ENGINES)))
        (auto, moves, is_same), best = runs[0], max(run[0] for run in runs[1:])
        offered = sum(phase.rate * PHASE_S for phase in phases)
        rows.append(
            [
                name,
                str(offered),
                *(str(run[0]) for run in runs),
                str(moves),
                "same" if is_same else "differ",
            ]
        )
        is_met &= is_same and auto >= best * (1.2 if name == "shifting" else 0.95)
    return rows, is_met
