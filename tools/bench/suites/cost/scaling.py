"""The measures of how cost grows, from router_bench.cc."""

import json
import subprocess
from collections.abc import Iterator
from itertools import pairwise

from lib.command import BenchError
from lib.servers import on_cpus
from suites.cost.figures import Figure, Runs, Target
from suites.cost.rig import PROXY_CPUS, Rig

LINEAR = 1.0
MOST_RUNS = 5
MEASURES = {
    "body": ("Scanning a body of so many bytes, for each KB", LINEAR),
    "queue": ("A queue of so many calls, for each call that passes", LINEAR),
    "index": ("An index of so many prompts, for each call", LINEAR),
    "placement": ("A call's routing over so many endpoints", 3.0),
}


def scaling(rig: Rig) -> Iterator[Figure]:
    """The router alone, by Google Benchmark: a body, a queue and an index of one size and of ten
    times that, and routes of 8 and 1,000 endpoints. Time and memory are given for each unit of
    input, so linear growth has a ratio of 1. The program is `router_bench`, beside the binary.
    """
    program = rig.binary.absolute().with_name("router_bench")
    flags = ["--benchmark_format=json", f"--benchmark_repetitions={min(rig.runs, MOST_RUNS)}"]
    flags.append("--benchmark_enable_random_interleaving")
    result = subprocess.run(
        [*on_cpus(PROXY_CPUS), program, *flags], capture_output=True, text=True, check=False
    )
    if result.returncode != 0:
        raise BenchError(f"router_bench failed:\n{result.stderr}")
    rows = [row for row in json.loads(result.stdout)["benchmarks"] if "aggregate_name" not in row]
    if failed := [row["error_message"] for row in rows if row.get("error_occurred")]:
        raise BenchError(f"router_bench failed: {failed[0]}")

    for measure, (title, limit) in MEASURES.items():
        times: Runs = {}
        memory: Runs = {}
        own = [row for row in rows if row["name"].startswith(f"{measure}/")]
        for row in sorted(own, key=lambda row: int(row["name"].split("/")[1])):
            size = f"{int(row['name'].split('/')[1]):,}"
            times.setdefault(size, []).append(1e9 / row["items_per_second"])
            if "bytes" in row:
                memory.setdefault(size, []).append(row["bytes"])
        targets = [Target(limit, [smaller], larger) for smaller, larger in pairwise(times)]
        yield Figure(f"{title}, in ns", times, targets)
        if memory:
            yield Figure(f"{title}, in bytes", memory, targets)
