"""Starts the proxies of the cost benchmark, each on a CPU that the load does not use."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lib import agent_traffic, warmgate
from lib.servers import Server, on_cpus
from peers import haproxy, nginx, routers

# "warmgate" has `journal.sync: interval`, since the peers' logs are buffered too.
PLAIN = ("warmgate", "durable", "nginx", "haproxy")
ROUTERS = ("smg", "vllm-router", "litellm")
ROUTER_FLAGS = {
    "smg": "--policy cache_aware --disable-worker-overload-protection",
    "vllm-router": "--policy cache_aware",
}
CONVERSATIONS = 32
# The journal is synced within a second, and that work belongs to the calls that caused it.
SETTLE_S = 1.1
ALL_CPUS = sorted(os.sched_getaffinity(0))
LOAD_CPUS, PROXY_CPUS = ALL_CPUS[:-1], ALL_CPUS[-1:]


@contextmanager
def new_folder() -> Iterator[Path]:
    with TemporaryDirectory(prefix="warmgate-bench-") as path:
        yield Path(path)


@contextmanager
def kept_to(cpus: Sequence[int]) -> Iterator[None]:
    """Keeps this thread, and those that it starts, to these CPUs, if any are named."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus or before)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


@dataclass(frozen=True)
class Rig:
    binary: Path
    proxies: Sequence[str]
    sizes_kb: Sequence[int]
    runs: int
    seconds: int
    baseline: Path | None = None

    def chosen(self, names: Sequence[str]) -> list[str]:
        return [name for name in names if name in self.proxies]

    def gateway(
        self,
        folder: Path,
        engine_ports: Sequence[int],
        *,
        workers: int = 1,
        cpus: Sequence[int] = PROXY_CPUS,
        mode: str = "auto",
        max_in_flight: int = 256,
        sync: str = "interval",
        launcher: Sequence[str] = (),
        settings: Mapping[str, object] | None = None,
        endpoint: Mapping[str, object] | None = None,
    ) -> AbstractContextManager[warmgate.Gateway]:
        return warmgate.serve(
            self.binary,
            folder,
            *engine_ports,
            settings={
                "workers": workers,
                "drain": "1s",
                "journal": {"sync": sync},
                **(settings or {}),
            },
            endpoint={"max_in_flight": max_in_flight, **(endpoint or {})},
            route={"policy": "prefix", "prewarm": {"mode": mode}},
            launcher=[*on_cpus(cpus), *launcher],
        )

    def proxy(
        self, name: str, folder: Path, engine_ports: Sequence[int], streams: int = 0
    ) -> AbstractContextManager[Server]:
        """`streams` is how many it must hold open."""
        if name in ("warmgate", "durable"):
            sync = "interval" if name == "warmgate" else name
            return self.gateway(folder, engine_ports, max_in_flight=max(streams, 256), sync=sync)
        if name == "nginx":
            # It starts to close connections when fewer than one in sixteen are free.
            connections = max(2048, streams * 9 // 4)
            return nginx.proxy(folder, engine_ports, PROXY_CPUS, streams > 0, connections)
        if name == "haproxy":
            return haproxy.proxy(folder, engine_ports, PROXY_CPUS)
        if name == "litellm":
            return routers.litellm(agent_traffic.MODEL, engine_ports, folder, PROXY_CPUS)
        return routers.start(name, ROUTER_FLAGS[name], engine_ports, folder, PROXY_CPUS)
