"""A rolling restart under agents, with warm drains and without."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from lib import warmgate
from lib.servers import HOST, ask, reserved_port, running
from suites.cost.rig import new_folder
from suites.fleet.scenarios import MODEL, SESSIONS
from suites.fleet.sessions import RealSessions

AGENTS = 20
ROUNDS = 3
WARM_UP_S = 15
BETWEEN_S = 6

Call = dict[str, Any]


@dataclass(frozen=True)
class Outage:
    endpoint: str
    since_us: float
    until_us: float


def _roll(binary: Path, sessions: Path, seed: int, drain: str) -> tuple[list[Call], list[Outage]]:
    outages = []
    with new_folder() as folder:
        with ExitStack() as stack:
            ports = [stack.enter_context(reserved_port()) for _ in range(SESSIONS.engines)]
            engines = [stack.enter_context(ExitStack()) for _ in ports]

            def start(at: int) -> None:
                flags = ["--listen", f"{HOST}:{ports[at]}", *SESSIONS.engine_flags()]
                process = running([binary, "sim", *flags], folder / f"engine-{at}.log")
                engines[at].enter_context(process).logged_port("listening on")

            def wait_for(at: int, field: str, value: object) -> None:
                gateway.process.wait_for(
                    lambda: gateway.load()["endpoints"][at][field] == value, field
                )

            for at in range(len(ports)):
                start(at)
            serving = warmgate.serve(
                binary,
                folder,
                *ports,
                route={"prewarm": {"drain": drain}},
                endpoint={"health": {"interval": "250ms"}},
            )
            gateway = stack.enter_context(serving)
            flags = f"{SESSIONS.workload_flags} --api chat --requests 1000000"
            flags += f" --agents {AGENTS} --seed {seed} --model {MODEL}"
            trial = [
                *flags.split(),
                "--url",
                f"http://{HOST}:{gateway.port}",
                "--trace",
                str(sessions),
                "--out",
                str(folder / "trial"),
            ]
            stack.enter_context(running([binary, "trial", "run", *trial], folder / "trial.log"))
            time.sleep(WARM_UP_S)
            for at in [*range(len(ports))] * ROUNDS:
                since, name = time.time(), f"engine-{at}"
                ask(gateway.admin_port, "POST", f"/endpoints/{name}/drain")
                wait_for(at, "safe_to_stop", True)
                engines[at].close()
                start(at)
                time.sleep(1)
                ask(gateway.admin_port, "POST", f"/endpoints/{name}/resume")
                outages.append(Outage(name, since * 1e6, time.time() * 1e6))
                time.sleep(BETWEEN_S)
        calls = [each for each in warmgate.journal_records(folder) if each["kind"] == "call_ended"]
    # The trial asks for some pages of state, and its end cuts off its last calls.
    return [
        call for call in calls if "model" in call and call.get("reason") != "client_left"
    ], outages


def _moved(calls: list[Call], outages: list[Outage]) -> Iterator[tuple[Call, bool]]:
    """Each first turn after a move that adds to its conversation, and whether it hit."""
    last: dict[str, Call] = {}
    for call in sorted(
        (each for each in calls if "usage" in each), key=lambda each: each["arrival_ts_us"]
    ):
        before, last[call["session"]] = last.get(call["session"]), call
        if before is None or call["usage"]["input_tokens"] < before["usage"]["input_tokens"]:
            continue
        if any(
            before["endpoint"] == out.endpoint
            and before["arrival_ts_us"] < out.until_us
            and call["arrival_ts_us"] > out.since_us
            and (call["endpoint"] != out.endpoint or call["arrival_ts_us"] > out.until_us)
            for out in outages
        ):
            yield call, call["usage"]["cache_read_tokens"] >= 0.85 * before["usage"]["input_tokens"]


def _p99(calls: list[Call]) -> float:
    times = sorted(call["ttft_us"] / 1e3 for call in calls if "ttft_us" in call)
    return float(times[int(0.99 * (len(times) - 1))])


def restart(binary: Path, source: Path, seed: int) -> tuple[list[list[str]], bool]:
    """20 agents replay recorded sessions on four engines, scaled as in tools/bench/fleet. Three
    times over, each engine is drained, restarted once it is safe to stop, and resumed. A moved
    conversation hits if its next turn finds 85% of its last one cached. The two sides run at once.
    """
    with new_folder() as sessions, ThreadPoolExecutor() as pool:
        RealSessions(token_scale=1).link(source, False, sessions)
        runs = list(pool.map(partial(_roll, binary, sessions, seed), ("30s", "off")))
    rows = [
        [
            "prewarm.drain",
            "Calls",
            "Failed",
            "Moved",
            "Hit",
            "Their p99 TTFT",
            "That of all",
            "Mean drain",
        ]
    ]
    figures = []
    for name, (calls, outages) in zip(("30s", "off"), runs, strict=True):
        during = [call for call in calls if call["arrival_ts_us"] > outages[0].since_us]
        moved = list(_moved(calls, outages))
        failed = sum(call["terminal"] != "ok" for call in calls)
        hits = sum(has_hit for _, has_hit in moved) / len(moved)
        tails = _p99([call for call, _ in moved]), _p99(during)
        drain_s = sum(out.until_us - out.since_us for out in outages) / len(outages) / 1e6 - 1
        rows.append(
            [
                name,
                *map(str, (len(during), failed, len(moved))),
                f"{hits:.0%}",
                *(f"{tail:.0f} ms" for tail in tails),
                f"{drain_s:.1f} s",
            ]
        )
        figures.append((failed, hits, tails[1]))
    return rows, figures[0][0] == 0 and figures[0][1] >= 0.9 and figures[0][2] <= figures[1][2] / 2
