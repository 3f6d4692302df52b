"""Makes many runs of the fleet benchmark, and repeats those that other work disturbed."""

import os
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from multiprocessing import Pool

from lib import command
from suites.fleet.run import Job, Rig, Run


def describe(run: Run) -> str:
    notes = [f"p90 TTFT {run.ttft_p90_s * 1000:,.0f} ms"]
    if agents := run.agents:
        notes = [
            f"{agents.agents} agents, {agents.turns_per_s:.1f} turns/s, {agents.duration_s:.0f} s",
            f"{run.hit_rate:.0%} hits, longest TTFT {agents.ttft_s['p100']:.1f} s",
        ]
    if run.failed:
        notes.append(f"{run.failed} calls failed")
    if run.disturbed:
        notes.append("disturbed")
    router = f"{run.router} {run.settings}".strip()
    return f"{run.workload}, seed {run.seed}, {router}: {', '.join(notes)}"


def _start_worker() -> None:
    # Linux shares the cores between sessions first, so each run gets a share of its own.
    os.setsid()
    # Unwinding stops the run's servers.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())


@dataclass(frozen=True)
class Series:
    rig: Rig
    at_once: int
    attempts: int

    def measure(self, jobs: Sequence[Job]) -> list[Run]:
        """The runs are in the order of the jobs. One that was disturbed every time says so."""
        with Pool(self.at_once, _start_worker) as pool:
            return list(pool.imap(self._measure, jobs))

    def _measure(self, job: Job) -> Run:
        runs = []
        for _ in range(self.attempts):
            runs.append(self.rig.measure(job))
            command.progress(describe(runs[-1]))
            if not runs[-1].disturbed:
                return runs[-1]
        return min(runs, key=lambda run: run.lag_p99_s)
