"""Where a proxy's CPU time goes."""

import itertools
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial

from lib import agent_traffic, raw_sockets
from lib.command import BenchError
from lib.servers import Server
from suites.cost import calls, turns
from suites.cost.figures import Figure, Runs
from suites.cost.rig import CONVERSATIONS, LOAD_CPUS, Rig, kept_to, new_folder

KERNEL = "The kernel"
REST = "HTTP, the event loop and the rest"
# A sample counts for the first part that matches its function's name and file.
PARTS = {
    KERNEL: r"\[kernel",
    "Allocating, copying and the rest of the C library": (
        r"libc\.so|operator (new|delete)|basic_string<[^(]*>::_M_"
    ),
    "The journal, its threads included": r"journal::|JsonWriter|CallRecord|libcrypto",
    "Reading the reply": r"Reply|UsageReader|JsonSkimmer|SseReader",
    "Scanning and hashing the body": (
        r"XXH|xxhash|simdjson|[Ss]can|Hasher|JsonWalker|Reader::|[Cc]anonical|Checkpoint"
        r"|[Cc]hunk(Prompt|er)|Sketches|Outline|Prompt::"
    ),
    "Placement, the index and the gate": r"router::",
}
PROXIES = ("warmgate", "nginx")
SECONDS = 5


def _shares(proxy: Server, load: Callable[[], object]) -> dict[str, float]:
    with new_folder() as folder:
        data = str(folder / "perf.data")
        record = ["perf", "record", "--quiet", "--event", "cpu-clock", "--output", data]
        # It records until `cat` ends, which is when its input is closed.
        target = ["--pid", str(proxy.process.child.pid), "--", "cat"]
        with subprocess.Popen([*record, *target], stdin=subprocess.PIPE):
            load()
        show = ["perf", "script", "--input", data, "--fields", "ip,sym,dso"]
        samples = subprocess.run(show, capture_output=True, text=True, check=False).stdout
    counts: Counter[str] = Counter()
    for line, count in Counter(samples.splitlines()).items():
        counts[next((part for part in PARTS if re.search(PARTS[part], line)), REST)] += count
    if counts[KERNEL] == 0:
        raise BenchError("perf could not sample the kernel; run this as root")
    return {part: 100 * counts[part] / counts.total() for part in [*PARTS, REST]}


def _figure(title: str, shares: dict[str, dict[str, float]]) -> Figure:
    runs: Runs = {part: [share] for part, share in shares.get("warmgate", {}).items()}
    if "nginx" in shares:
        runs["The kernel, in nginx"] = [shares["nginx"][KERNEL]]
    return Figure(f"Percent of the CPU, {title}", runs)


def _of_turn(rig: Rig, name: str) -> dict[str, float]:
    conversations = [agent_traffic.turns(turns.TURN_BYTES, n) for n in range(CONVERSATIONS)]
    with (
        kept_to(LOAD_CPUS),
        new_folder() as folder,
        raw_sockets.engine() as engine,
        rig.proxy(name, folder, [engine.port] * 2, CONVERSATIONS) as proxy,
        turns.agents(proxy, engine, conversations) as take_turn,
    ):

        def load() -> None:
            for _ in range(SECONDS * turns.ROUNDS):
                take_turn(turns.EVENTS)

        return _shares(proxy, load)


def _of_calls(rig: Rig, kind: str, size_kb: int, is_paced: bool = False) -> Figure:
    with (
        calls.workload(kind, size_kb) as (full, engine),
        calls.warm_proxies(rig, rig.chosen(PROXIES), full, engine) as proxies,
    ):
        load = calls.paced(full) if is_paced else full
        shares = {
            name: _shares(proxy, partial(calls.send, load, proxy, SECONDS))
            for name, proxy in proxies.items()
        }
    title = f"for calls {calls.KINDS[kind][0]}, {size_kb} KB"
    return _figure(title + (", paced" if is_paced else ""), shares)


def profiles(rig: Rig) -> Iterator[Figure]:
    """Where the CPU time goes under the loads of `turns`, `calls` and `latency`, in one run of
    `perf record`. Samples are sorted by their function's name, so inlined code counts for its
    caller. It needs root, to see the kernel.
    """
    yield _figure("for a whole turn", {name: _of_turn(rig, name) for name in rig.chosen(PROXIES)})
    for kind, size_kb in itertools.product(calls.KINDS, rig.sizes_kb):
        yield _of_calls(rig, kind, size_kb)
    yield _of_calls(rig, "growing", 32, is_paced=True)
