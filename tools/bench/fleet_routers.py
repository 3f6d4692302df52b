"""Starts each router of the fleet benchmark in front of some engines."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import peer_routers
import warmgate
from servers import Process

PEERS = ("smg", "vllm-router")
ROUTERS = ("warmgate", *PEERS, "round-robin")


@contextmanager
def start(
    router: str, settings: str, engine_ports: Sequence[int], binary: Path, folder: Path
) -> Iterator[tuple[Process, int]]:
    """Gives the router's process and port. Only a peer has `settings`, which are its flags."""
    if router == "warmgate":
        with warmgate.serve(binary, folder, *engine_ports, route={"policy": "prefix"}) as gateway:
            yield gateway.process, gateway.port
        return
    if router == "round-robin":
        router, settings = "vllm-router", "--policy round_robin"
    with peer_routers.start(router, settings, engine_ports, folder) as peer:
        yield peer.process, peer.port
