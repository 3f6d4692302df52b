"""Compares what Warmgate costs with nginx, HAProxy, smg, vllm-router and LiteLLM.

Each proxy has one CPU to itself, and the load has the others. Warmgate has one worker, `mode:
auto`, `policy: prefix` and its journal, with `sync: interval`; "durable" is the same with the
default. nginx has one worker, keeps connections alive, holds bodies
in memory and buffers its access log. HAProxy has one thread, and logs each call. smg and
vllm-router have their cache-aware policy, and log no calls. CPU time is the user and system time of
all of a proxy's threads. The proxies take turns, and each figure is the median of its runs, with
their range. Journals and logs go under TMPDIR.

The status is 1 if a target is missed, an answer is not 200, or a journal row is dropped.
"""

import argparse
import inspect
import json
import os
import platform
import re
import resource
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from lib import command
from peers import routers
from suites.cost import calls, profiles, release, scaling, stalls, streams, turns
from suites.cost.figures import Figure
from suites.cost.rig import PLAIN, ROUTERS, Rig

MEASURES: dict[str, Callable[[Rig], Iterator[Figure]]] = {
    "turns": turns.turns,
    "calls": calls.calls,
    "instructions": turns.instructions,
    "events": streams.events,
    "latency": calls.latency,
    "profiles": profiles.profiles,
    "stalls": stalls.stalls,
    "lock": calls.lock,
    "release": release.release,
    "memory": streams.memory,
    "scaling": scaling.scaling,
    "tracing": calls.tracing,
    "keys": calls.keys,
    "workers": calls.workers,
    "baseline": calls.baseline,
}
SIZES_KB = (1, 32, 400)


def parse_options() -> argparse.Namespace:
    methods = [f"{name}: {inspect.getdoc(measure)}" for name, measure in MEASURES.items()]
    parser = command.new_parser("cost", "\n\n".join([str(__doc__).strip(), *methods]))
    each = "may be repeated (default: all)"
    parser.add_argument("--measure", choices=MEASURES, action="append", help=each)
    parser.add_argument("--proxy", choices=[*PLAIN, *ROUTERS], action="append", help=each)
    parser.add_argument(
        "--size", type=int, choices=SIZES_KB, action="append", help=f"in KB of 1,024 bytes; {each}"
    )
    parser.add_argument("--runs", type=command.positive, default=9, help="(default: 9)")
    parser.add_argument(
        "--seconds", type=command.positive, default=1, help="of load in each run (default: 1)"
    )
    parser.add_argument("--baseline", type=Path, metavar="PATH", help="another build of Warmgate")
    return parser.parse_args()


def version(proxy: str, binary: Path) -> str:
    if proxy in ROUTERS:
        return routers.version(proxy)
    is_ours = proxy in ("warmgate", "durable")
    asking = [str(binary.absolute()), "--version"] if is_ours else [proxy, "-v"]
    said = subprocess.run(asking, capture_output=True, text=True, check=False)
    found = re.search(r"\d+(\.\d+)+", said.stdout + said.stderr)
    return found[0] if found else "unknown"


def setting(rig: Rig) -> dict[str, str]:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"
    versions = {proxy: version(proxy, rig.binary) for proxy in rig.proxies}
    return {"CPU": cpu, "Linux": platform.release(), **versions}


def main() -> int:
    options = parse_options()
    proxies = options.proxy or [*PLAIN, *ROUTERS]
    rig = Rig(
        options.warmgate,
        proxies,
        options.size or SIZES_KB,
        options.runs,
        options.seconds,
        options.baseline,
    )
    _, descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))

    if not options.json:
        print("; ".join(f"{name} {value}" for name, value in setting(rig).items()))
    figures = []
    for name in options.measure or MEASURES:
        for figure in MEASURES[name](rig):
            figures.append(figure)
            if options.json:
                command.progress(f"measured: {figure.title}")
            else:
                figure.show()
    if options.json:
        report = {"setting": setting(rig), "figures": [figure.as_json() for figure in figures]}
        print(json.dumps(report, indent=2))
    return 0 if all(verdict.met for figure in figures for verdict in figure.verdicts()) else 1


if __name__ == "__main__":
    command.run(main)
