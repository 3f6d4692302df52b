"""Starts each router of the fleet benchmark in front of some engines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import clusters
import peer_routers
import warmgate
from servers import Process

PEERS = ("smg", "vllm-router")
ROUTERS = ("warmgate", *PEERS, "round-robin")
CLUSTER = "three-gateways"


@contextmanager
def start(
    router: str, settings: str, engine_ports: Sequence[int], binary: Path, folder: Path
) -> Iterator[tuple[Process, list[int]]]:
    """Gives the router's process and its ports. Only a peer has `settings`, which are its flags."""
    if router == "warmgate":
        with warmgate.serve(binary, folder, *engine_ports, route={"policy": "prefix"}) as gateway:
            yield gateway.process, [gateway.port]
        return
    if router == CLUSTER:
        with clusters.start(binary, folder, 3, engine_ports) as cluster:
            yield cluster.gateways[0].process, [gateway.port for gateway in cluster.gateways]
        return
    if router == "round-robin":
        router, settings = "vllm-router", "--policy round_robin"
    with peer_routers.start(router, settings, engine_ports, folder) as peer:
        yield peer.process, [peer.port]
