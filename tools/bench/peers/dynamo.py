"""NVIDIA Dynamo: its routers, and its mock engine, which is a simulator that we did not write."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from lib.command import BenchError
from lib.network import has_only_loopback
from lib.servers import HOST, Process, Server, get, reserved_port, running
from peers.routers import CACHE, OFFLINE

PYTHON = CACHE / "dynamo/bin/python"
TOKENIZER = CACHE / "dynamo/tokenizer"


@contextmanager
def _part(name: str, flags: Sequence[str], folder: Path, label: str) -> Iterator[Process]:
    if not has_only_loopback():
        raise BenchError("Dynamo may run only in a network that has nothing but loopback")
    (folder / "discovery").mkdir(exist_ok=True)
    env = {
        **OFFLINE,
        "DYN_DISCOVERY_BACKEND": "file",
        "DYN_FILE_KV": str(folder / "discovery"),
        "DYN_REQUEST_PLANE": "tcp",
        "DYN_EVENT_PLANE": "zmq",
        "DYN_TCP_RPC_HOST": HOST,
        "DYN_TCP_RESPONSE_STREAM_HOST": HOST,
        "DYN_EVENT_PLANE_HOST": HOST,
        "DYN_IGNORE_OPENAI_FE_UNSUPPORTED_FIELDS": "1",
        "DYN_LOG": "warn",
    }
    command = [str(PYTHON), "-m", f"dynamo.{name}", *flags]
    with running(command, folder / f"{name}-{label}.log", env) as process:
        yield process


def _lists(port: int, model: str) -> bool:
    with suppress(ConnectionError):
        return f'"{model}"' in (get(port, "/v1/models") or "")
    return False


@contextmanager
def _deploy(
    model: str, parts: Sequence[tuple[Sequence[str], Sequence[str]]], folder: Path
) -> Iterator[list[Server]]:
    """Each part is the flags of a mocker, and those of the frontend before it."""
    with ExitStack() as stack:
        frontends = []
        for number, (mocker, frontend) in enumerate(parts):
            port = stack.enter_context(reserved_port())
            named = ["--model-path", str(TOKENIZER), "--model-name", model]
            stack.enter_context(_part("mocker", [*named, *mocker], folder, str(number)))
            flags = ["--http-host", HOST, "--http-port", str(port), *frontend]
            process = stack.enter_context(_part("frontend", flags, folder, str(number)))
            frontends.append(Server(process, port))
        for server in frontends:
            server.process.wait_for(partial(_lists, server.port, model), "Dynamo's mocker")
        yield frontends


@contextmanager
def engines(count: int, model: str, flags: Sequence[str], folder: Path) -> Iterator[list[Server]]:
    """For another router. A mocker speaks no HTTP, so each has a frontend that only passes on."""
    parts = [
        (
            [*flags, "--endpoint", f"dyn://e{number}.backend.generate"],
            ["--namespace", f"e{number}", "--router-mode", "round-robin"],
        )
        for number in range(count)
    ]
    with _deploy(model, parts, folder) as frontends:
        yield frontends


def thunderagent_flags(parameters: str, folder: Path) -> list[str]:
    """`parameters` are such as "pause_threshold=0.9 pause_target=0.8"."""
    pairs = (each.split("=") for each in parameters.split())
    plugin = {"name": "thunderagent", "type": "thunderagent"}
    policy = {
        "request_classifier": {
            "type": "thunderagent",
            "parameters": {name: json.loads(value) for name, value in pairs},
        },
        "worker_selection": {"aggregated": "thunderagent", "instances": [plugin]},
    }
    (folder / "policy.yaml").write_text(json.dumps(policy))
    affinity = "--router-session-affinity-ttl-secs 1800 --router-session-affinity-mode soft"
    return ["--router-policy-config", str(folder / "policy.yaml"), *affinity.split()]


@contextmanager
def router(
    count: int, model: str, engine_flags: Sequence[str], flags: Sequence[str], folder: Path
) -> Iterator[Server]:
    """The KV router, with its own mockers, whose events and sizes it knows."""
    mocker = [*engine_flags, "--num-workers", str(count)]
    frontend = ["--router-mode", "kv", "--router-min-initial-workers", str(count), *flags]
    with _deploy(model, [(mocker, frontend)], folder) as (server,):
        yield server
