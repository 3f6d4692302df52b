"""One run of the fleet benchmark: new engines, a router, and `warmgate trial run`."""

import json
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from lib import warmgate
from lib.command import BenchError
from lib.servers import HOST, Process, running
from suites.fleet import contestants
from suites.fleet import engines as fleet_engines
from suites.fleet.scenarios import MODEL, Scenario
from suites.fleet.sessions import MadeSessions

CALL_LIMIT_S = 600  # Round robin falls minutes behind, and its calls still count.
# Other work had the machine's cores if a hundredth of the offers were later than this, or if the
# router waited for a core for this share of the run.
DISTURBED_LAG_S = 0.02
DISTURBED_STARVED = 0.5
POOLED_RATE = 400
HELD_BACK_SEEDS = (201, 202, 203)

Json = dict[str, Any]


@dataclass(frozen=True)
class Job:
    scenario: Scenario
    seed: int
    router: str
    settings: str = ""


@dataclass(frozen=True)
class AgentFigures:
    load: float
    agents: int
    turns_per_s: float
    duration_s: float
    session_p50_s: float | None
    ttft_s: dict[str, float]  # By percentile.
    computed_tokens: int | None  # By the engines' own count.
    paused: int  # By Warmgate's journal.


@dataclass(frozen=True)
class Run:
    workload: str
    seed: int
    router: str
    settings: str
    rate: float
    ttft_p50_s: float
    ttft_p90_s: float
    ttft_p99_s: float
    tpot_mean_s: float
    tpot_p90_s: float
    failed: int
    hit_rate: float
    reported_hit_rate: float  # Before the router's own requests are charged.
    extra_requests: int
    backlog_growth: float
    lag_p99_s: float
    router_starved: float
    disturbed: bool
    cpu_s: dict[str, float]
    agents: AgentFigures | None


def _starved_s(process: Process) -> float:
    """The longest that one of its threads has waited for a core, in all."""
    longest_ns = 0
    for file in Path(f"/proc/{process.child.pid}/task").glob("*/schedstat"):
        with suppress(FileNotFoundError, ProcessLookupError):  # The thread has just ended.
            longest_ns = max(longest_ns, int(file.read_text().split()[1]))
    return longest_ns / 1e9


def _backlog_growth(records: Sequence[Json]) -> float:
    """Seconds that the mean TTFT gains in a second, from the first fifth of calls to the last."""
    calls = sorted((r["scheduled_start_s"], r["ttft_s"]) for r in records if r.get("ttft_s"))
    fifth = len(calls) // 5
    early_start, early_ttft = map(fmean, zip(*calls[:fifth], strict=True))
    late_start, late_ttft = map(fmean, zip(*calls[-fifth:], strict=True))
    return (late_ttft - early_ttft) / (late_start - early_start)


def _hit_rate(summary: Json, computed_tokens: int | None) -> float:
    """A pre-warm makes its calls report hits, so what no call accounts for is taken off again."""
    if computed_tokens is None:
        return float((summary["cached_tokens"] or 0) / summary["prompt_tokens"])
    parts = (summary["warmup"], summary)
    prompt_tokens: int = sum(part["prompt_tokens"] for part in parts)
    extra = computed_tokens - prompt_tokens + sum(part["cached_tokens"] or 0 for part in parts)
    return float((summary["cached_tokens"] or 0) / summary["prompt_tokens"] - extra / prompt_tokens)


@dataclass(frozen=True)
class Rig:
    binary: Path
    trace: Path | None
    sessions: Path | None = None

    def measure(self, job: Job) -> Run:
        scenario = job.scenario
        with TemporaryDirectory(prefix="warmgate-bench-") as path:
            folder = Path(path)
            agents, agent_flags = self._agents(job, folder / "sessions")
            flags = [*scenario.trial_flags(), *agent_flags]
            with contestants.start(
                job.router, job.settings, scenario, self.binary, folder
            ) as router:
                engines = router.engines
                with self._others(scenario, engines.ports, folder) as others:
                    summary, records = self._trial(router.ports, flags, job.seed, folder)
                computed = engines.computed_tokens() if engines.computed_tokens else None
                requests = engines.requests() if engines.requests else 0
                starved = _starved_s(router.process) / max(each.get("end_s", 0) for each in records)
                cpu_s = {
                    "client": summary["client"]["cpu_s"],
                    "router": router.process.cpu_seconds(),
                    "engines": sum(engine.process.cpu_seconds() for engine in engines.servers),
                }
            paused = sum(
                "session_paused" in record.get("waits_us", {})
                for own in (folder, *folder.glob("gateway-*"))
                for record in warmgate.journal_records(own)
            )
        warmup, lag = summary["warmup"], summary["client"]["scheduling_lag_s"]["p99"]
        return Run(
            workload=scenario.name,
            seed=job.seed,
            router=job.router,
            settings=job.settings,
            rate=scenario.rate,
            ttft_p50_s=summary["ttft_s"]["p50"],
            ttft_p90_s=summary["ttft_s"]["p90"],
            ttft_p99_s=summary["ttft_s"]["p99"],
            tpot_mean_s=summary["tpot_s"]["mean"],
            tpot_p90_s=summary["tpot_s"]["p90"],
            failed=sum(part["offered"] - part["completed"] for part in (warmup, summary)),
            hit_rate=_hit_rate(summary, computed and computed - others.get("prompt_tokens", 0)),
            reported_hit_rate=(summary["cached_tokens"] or 0) / summary["prompt_tokens"],
            extra_requests=max(
                0, requests - warmup["sent"] - summary["sent"] - others.get("sent", 0)
            ),
            backlog_growth=_backlog_growth(records),
            lag_p99_s=lag,
            router_starved=starved,
            disturbed=lag > DISTURBED_LAG_S or starved > DISTURBED_STARVED or not summary["valid"],
            cpu_s=cpu_s,
            agents=AgentFigures(
                scenario.load,
                agents,
                summary["agents"]["turns_per_s"],
                summary["duration_s"],
                (summary["agents"]["session_s"] or {}).get("p50"),
                summary["agents"]["ttft_s"],
                computed,
                paused,
            )
            if agents
            else None,
        )

    def _agents(self, job: Job, folder: Path) -> tuple[int, list[str]]:
        """Lays out the sessions. Gives how many run at once, and the trial's flags for them."""
        scenario, sessions = job.scenario, job.scenario.sessions
        if sessions is None:
            return 0, []
        folder.mkdir()
        flags = ["--trace", str(folder), *contestants.session_flags(job.router)]
        if isinstance(sessions, MadeSessions):
            sessions.write(job.seed, folder)
            agents = sessions.count
            flags += ["--sessions", str(agents)]
        else:
            prompt = sessions.link(self.sessions or Path(), job.seed not in HELD_BACK_SEEDS, folder)
            agents = round(scenario.load * scenario.engines * scenario.cache_tokens / prompt)
        return agents, [*flags, "--agents", str(agents)]

    def pooled_hit_rate(self, scenario: Scenario, seed: int) -> float:
        """One engine with the whole fleet's cache, which takes no time, gets the same prompts."""
        engine_flags = (
            f"--engine vllm --cache-tokens {scenario.engines * scenario.cache_tokens}"
            " --prefill-rate 1000000000 --step-time 0s --decode-time 0s"
        )
        flags = (
            f"{scenario.workload_flags} --warmup {scenario.warmup} --requests {scenario.requests}"
        )
        with (
            TemporaryDirectory(prefix="warmgate-bench-") as path,
            fleet_engines.simulated(self.binary, 1, engine_flags.split(), Path(path)) as engine,
        ):
            summary, _ = self._trial(
                engine.ports, f"{flags} --rate {POOLED_RATE}".split(), seed, Path(path)
            )
        if summary["completed"] < scenario.requests or not summary["valid"]:
            raise BenchError(
                f"the pooled engine did not complete every call: {summary['outcomes']}"
            )
        return float(summary["cached_tokens"] / summary["prompt_tokens"])

    @contextmanager
    def _others(self, scenario: Scenario, ports: Sequence[int], folder: Path) -> Iterator[Json]:
        """Gives their trial's summary, which is filled in at the end."""
        summary: Json = {}
        if not scenario.others_flags:
            yield summary
            return
        urls = " ".join(f"--url http://{HOST}:{port}" for port in ports[: len(ports) // 2])
        flags = (
            f"trial run {urls} --model {MODEL} --requests 100000 --accounting usage --max-lag 2s"
        )
        command = [str(self.binary), *flags.split(), *scenario.others_flags.split()]
        with running([*command, "--out", str(folder / "others")], folder / "others.log"):
            yield summary
        summary.update(json.loads((folder / "others/summary.json").read_text()))

    def _trial(
        self, ports: Sequence[int], flags: Sequence[str], seed: int, folder: Path
    ) -> tuple[Json, list[Json]]:
        """Gives the summary and the records."""
        out = folder / "trial"
        # Asking for token ids would have each answer start with those of its whole prompt.
        urls = " ".join(f"--url http://{HOST}:{port}" for port in ports)
        usual = (
            f"trial run {urls} --model {MODEL} --seed {seed} --json"
            f" --accounting usage --no-drain --max-lag 2s --timeout {CALL_LIMIT_S}s"
        )
        trace = ["--trace", str(self.trace)] if "trace" in flags else []
        command = [str(self.binary), *usual.split(), *flags, *trace, "--out", str(out)]
        client = subprocess.run(command, capture_output=True, text=True, check=False)
        if not client.stdout:
            raise BenchError(f"the client failed: {client.stderr}")
        summary: Json = json.loads(client.stdout)
        summary["warmup"] = json.loads((out / "manifest.json").read_text())["warmup"]
        with (out / "requests.jsonl").open() as lines:
            records = [json.loads(line) for line in lines]
        if summary["interrupted"] or 2 * summary["completed"] < summary["offered"]:
            failure = next((record for record in records if "detail" in record), "interrupted")
            raise BenchError(f"too few calls completed: {failure}")
        return summary, records
