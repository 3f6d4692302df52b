"""Compares the CPU time that Warmgate and nginx spend on one chat call.

Each has one worker. Warmgate has its default settings, so the gate and the journal are on; nginx
keeps upstream connections alive, holds bodies in memory and buffers its access log. wrk sends 16
agent conversations over 16 connections, with a new last message on each call, and another nginx
reads each body and answers with a short completion, not streamed.

A run starts a new proxy on a CPU of its own, warms it up, and divides the user and system time of
all its threads by the calls answered. The proxies take turns. The journal and the access log go
under TMPDIR. An answer other than 200, or a dropped journal row, ends the benchmark with status 1.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import agent_traffic
import command
import nginx
import warmgate
import wrk

PROXIES = ("nginx", "warmgate")
SIZES_KB = (1, 32, 400)
WARM_UP_S = 1
# The journal is synced within a second, and that work belongs to the calls that caused it.
SETTLE_S = 1.1
# Past any serial number that the warm-up can reach.
FIRST_TIMED_SERIAL = 10**9

Proxy = nginx.Nginx | warmgate.Gateway


@dataclass(frozen=True)
class Rig:
    binary: Path
    engine_port: int
    proxy_cpus: list[int]
    load: wrk.Load

    @contextmanager
    def start(self, name: str) -> Iterator[Proxy]:
        with TemporaryDirectory(prefix="warmgate-bench-") as path:
            folder, port, cpus = Path(path), self.engine_port, self.proxy_cpus
            with (
                nginx.proxy(folder, port, cpus)
                if name == "nginx"
                else warmgate.serve(self.binary, folder, port, settings={"workers": 1}, cpus=cpus)
            ) as proxy:
                yield proxy

    def cpu_us_per_call(self, name: str, seconds: int) -> float:
        with self.start(name) as proxy:
            untimed = self.load.send(proxy.port, WARM_UP_S, 0)
            time.sleep(SETTLE_S)
            before = proxy.process.cpu_seconds()
            calls = self.load.send(proxy.port, seconds, FIRST_TIMED_SERIAL)
            time.sleep(SETTLE_S)
            spent = proxy.process.cpu_seconds() - before
            if isinstance(proxy, warmgate.Gateway):
                proxy.check_journal(untimed + calls)
        return spent / calls * 1e6


@dataclass(frozen=True)
class Result:
    size_kb: int
    runs_us: dict[str, list[float]]

    def ratio(self) -> float:
        return median(self.runs_us["warmgate"]) / median(self.runs_us["nginx"])

    def as_json(self) -> dict[str, object]:
        sides = {
            name: {"median_us": median(us), "runs_us": us} for name, us in self.runs_us.items()
        }
        return {"body_kb": self.size_kb, **sides, "ratio": self.ratio()}

    def as_row(self) -> list[str]:
        times = [f"{median(us):.1f} ({min(us):.1f}-{max(us):.1f})" for us in self.runs_us.values()]
        return [f"{self.size_kb} KB", *times, f"{self.ratio():.2f}"]


@contextmanager
def rig_for(size: int, binary: Path) -> Iterator[Rig]:
    *other_cpus, last_cpu = sorted(os.sched_getaffinity(0))
    with TemporaryDirectory(prefix="warmgate-bench-") as path:
        bodies = [Path(path, f"{number}.json") for number in range(wrk.CONNECTIONS)]
        for number, body in enumerate(bodies):
            body.write_bytes(agent_traffic.conversation(size, number))
        with nginx.engine(Path(path), agent_traffic.completion(size), other_cpus) as engine:
            yield Rig(binary, engine.port, [last_cpu], wrk.Load(bodies, other_cpus))


def measure(size_kb: int, options: argparse.Namespace) -> Result:
    runs_us: dict[str, list[float]] = {name: [] for name in PROXIES}
    with rig_for(size_kb * 1024, options.warmgate) as rig:
        for run in range(options.runs):
            for name in reversed(PROXIES) if run % 2 else PROXIES:
                runs_us[name].append(rig.cpu_us_per_call(name, options.seconds))
                command.progress(f"{size_kb} KB, run {run + 1}, {name}: {runs_us[name][-1]:.1f} µs")
    return Result(size_kb, runs_us)


def parse_options() -> argparse.Namespace:
    parser = command.new_parser("cpu", __doc__)
    parser.add_argument(
        "--size",
        type=int,
        choices=SIZES_KB,
        action="append",
        help="a body size in KB of 1,024 bytes; may be repeated (default: all)",
    )
    parser.add_argument(
        "--runs", type=command.positive, default=5, help="for each proxy and size (default: 5)"
    )
    parser.add_argument(
        "--seconds", type=command.positive, default=3, help="of load in each run (default: 3)"
    )
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    results = [measure(size_kb, options) for size_kb in options.size or SIZES_KB]
    if options.json:
        print(json.dumps({"sizes": [result.as_json() for result in results]}, indent=2))
    else:
        print(f"CPU for one call in µs: the median of {options.runs} runs, and their range\n")
        command.print_table([["body", *PROXIES, "ratio"], *(each.as_row() for each in results)])
    return 0


if __name__ == "__main__":
    command.run(main)
