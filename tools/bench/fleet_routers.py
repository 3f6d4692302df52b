"""Starts each router of the fleet benchmark in front of some engines."""

import json
import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import warmgate
from servers import HOST, Process, get, running

PEERS = ("smg", "vllm-router")
ROUTERS = ("warmgate", *PEERS, "round-robin")

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warmgate"
# A peer polls its engines as often as it can, and logs no line for each call.
PEER_ARGUMENTS = {
    "smg": "launch --disable-tokenizer-autoload --history-backend none --log-level warn"
    " --load-monitor-interval 1",
    "vllm-router": "--log-level warning",
}


def peer_version(peer: str) -> str:
    pattern = f"{peer}/lib/*/site-packages/{peer.replace('-', '_')}-*.dist-info"
    return next(CACHE.glob(pattern)).stem.partition("-")[2]


@contextmanager
def _reserved_port() -> Iterator[int]:
    """The peers cannot pick a port. This one stays bound, but not listening, for them to share."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        yield reservation.getsockname()[1]


def _has_healthy_workers(port: int, count: int) -> bool:
    with suppress(ConnectionError):
        if get(port, "/readiness") is not None and (listing := get(port, "/workers")):
            return sum(worker["is_healthy"] for worker in json.loads(listing)["workers"]) == count
    return False


@contextmanager
def _peer(
    peer: str, settings: str, urls: Sequence[str], folder: Path
) -> Iterator[tuple[Process, int]]:
    with _reserved_port() as port, _reserved_port() as metrics_port:
        arguments = (
            f"{PEER_ARGUMENTS[peer]} --host {HOST} --port {port} --prometheus-host {HOST}"
            f" --prometheus-port {metrics_port} --worker-startup-check-interval 1 {settings}"
        )
        command = [str(CACHE / peer / "bin" / peer), *arguments.split(), "--worker-urls", *urls]
        env = {"NO_PROXY": HOST, "no_proxy": HOST, "HF_HUB_OFFLINE": "1"}
        with running(command, folder / f"{peer}.log", env) as process:
            process.wait_for(lambda: _has_healthy_workers(port, len(urls)), f"{peer}'s workers")
            yield process, port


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
    urls = [f"http://{HOST}:{port}" for port in engine_ports]
    with _peer(router, settings, urls, folder) as started:
        yield started
