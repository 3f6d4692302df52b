"""Starts each router of the fleet benchmark, with its engines."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lib import clusters, warmgate
from lib.servers import HOST, Process
from peers import dynamo, routers
from suites.fleet import engines as fleet_engines
from suites.fleet.engines import Engines
from suites.fleet.scenarios import MODEL, Scenario

DYNAMOS = ("dynamo", "thunderagent")
PEERS = ("smg", "vllm-router", "programs", *DYNAMOS)
CLUSTER = "three-gateways"
WITH_EVENTS = "with-events"
NO_ADMISSION = "no-admission"
ROUTERS = ("warmgate", NO_ADMISSION, CLUSTER, *PEERS, "round-robin")


def usual_routers(scenario: Scenario) -> tuple[str, ...]:
    """Dynamo routes only to its own engines."""
    if scenario.engine == "vllm":
        return "warmgate", NO_ADMISSION
    if not scenario.sessions:
        return (
            ("warmgate", "smg", "vllm-router", "round-robin")
            if scenario.engine == "sim"
            else ("warmgate", "dynamo")
        )
    others = ("smg", "vllm-router") if scenario.engine == "sim" else DYNAMOS
    return "warmgate", NO_ADMISSION, *others, "programs"


def session_flags(router: str) -> list[str]:
    """Peers get the session ids that they can use. Warmgate gets none."""
    if router == "thunderagent":
        return [
            "--session-header",
            "x-dynamo-session-id",
            "--session-end-header",
            "x-dynamo-session-final",
        ]
    if router in PEERS:
        return [
            "--session-header",
            {"dynamo": "x-dynamo-session-id", "smg": "x-smg-routing-key"}.get(
                router, "x-session-id"
            ),
        ]
    return []


@dataclass(frozen=True)
class Contestant:
    process: Process
    ports: list[int]
    engines: Engines


@contextmanager
def start(
    router: str, settings: str, scenario: Scenario, binary: Path, folder: Path
) -> Iterator[Contestant]:
    """Only a peer has `settings`, which are its flags or parameters."""
    if router in DYNAMOS:
        flags = (
            settings.split() if router == "dynamo" else dynamo.thunderagent_flags(settings, folder)
        )
        with dynamo.router(
            scenario.engines, MODEL, scenario.engine_flags(), flags, folder
        ) as front:
            yield Contestant(front.process, [front.port], Engines())
        return
    events = ["--kv-events", f"{HOST}:0"] if router == WITH_EVENTS else []
    with fleet_engines.start(binary, scenario, events, folder) as engines:
        if router == CLUSTER:
            with clusters.start(binary, folder, 3, engines.ports) as cluster:
                ports = [gateway.port for gateway in cluster.gateways]
                yield Contestant(cluster.gateways[0].process, ports, engines)
        elif router in PEERS or router == "round-robin":
            if router == "round-robin":
                router, settings = "vllm-router", "--policy round_robin"
            settings = settings.replace("CACHE_TOKENS", str(scenario.cache_tokens))
            with routers.start(router, settings, engines.ports, folder) as peer:
                yield Contestant(peer.process, [peer.port], engines)
        else:
            heard = engines.servers if events else []
            with warmgate.serve(
                binary,
                folder,
                *engines.ports,
                each=[
                    {"kv_events": {"port": at.process.logged_port("KV events on")}} for at in heard
                ],
                route={"sessions": {"admission": "off"}} if router == NO_ADMISSION else {},
            ) as gateway:
                yield Contestant(gateway.process, [gateway.port], engines)
