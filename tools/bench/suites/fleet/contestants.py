"""Starts each router of the fleet benchmark in front of some engines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from lib import clusters, warmgate
from lib.servers import Process
from peers import routers

PEERS = ("smg", "vllm-router")
ROUTERS = ("warmgate", *PEERS, "round-robin")
CLUSTER = "three-gateways"
WITH_EVENTS = "with-events"


@contextmanager
def start(
    router: str, settings: str, engines: Sequence[Process], binary: Path, folder: Path
) -> Iterator[tuple[Process, list[int]]]:
    """Gives the router's process and its ports. Only a peer has `settings`, which are its flags."""
    engine_ports = [engine.logged_port("listening on") for engine in engines]
    if router in ("warmgate", WITH_EVENTS):
        heard = engines if router == WITH_EVENTS else []
        each = [{"kv_events": {"port": engine.logged_port("KV events on")}} for engine in heard]
        with warmgate.serve(binary, folder, *engine_ports, each=each) as gateway:
            yield gateway.process, [gateway.port]
        return
    if router == CLUSTER:
        with clusters.start(binary, folder, 3, engine_ports) as cluster:
            yield cluster.gateways[0].process, [gateway.port for gateway in cluster.gateways]
        return
    if router == "round-robin":
        router, settings = "vllm-router", "--policy round_robin"
    with routers.start(router, settings, engine_ports, folder) as peer:
        yield peer.process, [peer.port]
