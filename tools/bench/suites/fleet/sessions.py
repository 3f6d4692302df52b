"""The sessions that the closed-loop workloads play."""

import json
import random
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from lib.command import BenchError

BLOCK_TOKENS = 64
CONTEXT_TOKENS = 262_144
LAST_TUNING_FILE = 120


@dataclass(frozen=True)
class RealSessions:
    """Those that never outgrow an engine's context."""

    token_scale: float

    def link(self, source: Path, for_tuning: bool, folder: Path) -> float:
        """Gives the mean prompt, in scaled tokens."""
        prompts = []
        for file in sorted(source.glob("trace_*.json")):
            if (int(file.stem.removeprefix("trace_")) <= LAST_TUNING_FILE) != for_tuning:
                continue
            turns = [each for each in json.loads(file.read_bytes())["requests"] if "in" in each]
            if all(turn["in"] + turn["out"] <= CONTEXT_TOKENS for turn in turns):
                (folder / file.name).symlink_to(file.absolute())
                prompts += [turn["in"] for turn in turns]
        if not prompts:
            raise BenchError(f"{source} has no trace_N.json for these seeds")
        return fmean(prompts) * self.token_scale


@dataclass(frozen=True)
class MadeSessions:
    """All begin at once, share nothing, and think for about a second between turns."""

    count: int
    turns: int
    first_tokens: int
    more_tokens: int
    output_tokens: int

    def write(self, seed: int, folder: Path) -> None:
        draw = random.Random(seed)
        for number in range(self.count):
            lengths = (self.first_tokens + turn * self.more_tokens for turn in range(self.turns))
            requests = [
                {
                    "out": self.output_tokens,
                    "think_time": draw.uniform(0.5, 1.5),
                    "hash_ids": list(range(round(length / BLOCK_TOKENS))),
                }
                for length in lengths
            ]
            (folder / f"{number}.json").write_text(json.dumps({"requests": requests}))
