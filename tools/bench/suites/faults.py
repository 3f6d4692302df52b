"""Compares routers in front of four simulated vLLM replicas, of which one is broken.

Each router has its default settings, and smg and vllm-router their cache-aware policy. It gets 20
calls a second, every other one streamed, which share 16 system prompts. Clients do not retry. A
call fails if its status is not 200, if its answer has an error or is cut short, or if it takes over
20 s.

faults, of which all but the fourth last from the start, and pass the health checks:
  4xx       it answers 404 to every call
  5xx       it answers 500
  silent    it never answers
  frozen    its process is stopped after 5 s
  slow      it takes ten times as long
  aborting  each answer ends in an error after three tokens

"Late" failures are those of the calls that were sent in the second half of the run. The exit status
is 1 if Warmgate fails 1% of its calls, or any late one.
"""

import json
import os
import signal
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, astuple, dataclass
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from lib import command, prose, warmgate
from lib.servers import HOST, running
from peers import routers

RATE = 20
PATIENCE_S = 20
FROZEN_AFTER_S = 5
ANSWER_TOKENS = 16
ROUTERS = ("warmgate", "smg", "vllm-router")
FAULTS = {
    "4xx": "--fault 404=1",
    "5xx": "--fault 500=1",
    "silent": "--fault hang=1",
    "frozen": "",
    "slow": "--step-time 100ms --prefill-rate 2000",
    "aborting": "--fault error@3=1",
}


@dataclass(frozen=True)
class Run:
    fault: str
    router: str
    calls: int
    failed: int
    failed_late: int
    p99_s: float  # A failed call counts as the longest.


def _call(port: int, system: str, number: int) -> float | None:
    """The time that it took, or None if it failed."""
    messages = [{"role": "system", "content": system}, {"role": "user", "content": str(number)}]
    body = {"model": "sim", "messages": messages, "max_tokens": ANSWER_TOKENS}
    began = time.monotonic()
    try:
        with closing(HTTPConnection(HOST, port, timeout=PATIENCE_S)) as connection:
            sent = json.dumps({**body, "stream": number % 2 == 0})
            headers = {"Content-Type": "application/json"}
            connection.request("POST", "/v1/chat/completions", sent, headers)
            response = connection.getresponse()
            # Some routers keep a hung stream alive.
            answer = b""
            while time.monotonic() - began <= PATIENCE_S and (piece := response.read1()):
                answer += piece
    except (OSError, HTTPException):
        return None
    took = time.monotonic() - began
    is_whole = response.status == 200 and b'"length"' in answer and b'"error"' not in answer
    return took if is_whole and took <= PATIENCE_S else None


@contextmanager
def _start(router: str, binary: Path, ports: list[int], folder: Path) -> Iterator[int]:
    if router == "warmgate":
        with warmgate.serve(binary, folder, *ports) as gateway:
            yield gateway.port
    else:
        with routers.start(router, "--policy cache_aware", ports, folder) as peer:
            yield peer.port


def measure(fault: str, router: str, binary: Path, seconds: int) -> Run:
    rng = Random(1)
    systems = [f"{number} {prose.text(rng, 3000)}" for number in range(16)]
    with TemporaryDirectory(prefix="warmgate-bench-") as path, ExitStack() as stack:
        folder = Path(path)
        usual = f"sim --engine vllm --listen {HOST}:0".split()
        engines = [
            stack.enter_context(
                running([str(binary), *usual, *flags.split()], folder / f"{at}.log")
            )
            for at, flags in enumerate([FAULTS[fault], "", "", ""])
        ]
        ports = [engine.logged_port("listening on") for engine in engines]
        port = stack.enter_context(_start(router, binary, ports, folder))
        stack.callback(os.kill, engines[0].child.pid, signal.SIGCONT)
        with ThreadPoolExecutor(RATE * PATIENCE_S) as pool:
            began, calls = time.monotonic(), []
            for number in range(RATE * seconds):
                time.sleep(max(began + number / RATE - time.monotonic(), 0))
                if fault == "frozen" and number == RATE * FROZEN_AFTER_S:
                    os.kill(engines[0].child.pid, signal.SIGSTOP)
                calls.append(pool.submit(_call, port, rng.choice(systems), number))
    times = [call.result() for call in calls]
    ranked = sorted(PATIENCE_S if took is None else took for took in times)
    late = times[len(times) // 2 :]
    run = Run(
        fault, router, len(times), times.count(None), late.count(None), ranked[-len(times) // 100]
    )
    command.progress(f"{fault}, {router}: {run.failed} of {run.calls} failed")
    return run


def main() -> int:
    parser = command.new_parser("faults", __doc__)
    parser.add_argument("--fault", action="append", choices=FAULTS, help="may be repeated")
    parser.add_argument("--router", action="append", choices=ROUTERS, help="may be repeated")
    parser.add_argument("--seconds", type=command.positive, default=60, help="(default: 60)")
    parser.add_argument("--jobs", type=command.positive, default=1, help="runs at a time")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        jobs = [
            pool.submit(measure, fault, router, options.warmgate.absolute(), options.seconds)
            for fault in options.fault or FAULTS
            for router in options.router or ROUTERS
        ]
    runs = [job.result() for job in jobs]
    if options.json:
        print(json.dumps({"simulated": True, "runs": list(map(asdict, runs))}, indent=2))
    else:
        rows = (
            [f"{fault}, {router}", *map(str, counts), f"{p99_s:.2f}"]
            for fault, router, *counts, p99_s in map(astuple, runs)
        )
        command.print_table([["Simulated engines", "calls", "failed", "late", "p99, s"], *rows])
    ours = [run for run in runs if run.router == "warmgate"]
    return int(any(100 * run.failed >= run.calls or run.failed_late for run in ours))


if __name__ == "__main__":
    command.run(main)
