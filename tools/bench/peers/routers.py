"""The LLM routers to compare with, as the entry scripts install them."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from lib.servers import API_KEY, HOST, Server, answers, get, on_cpus, reserved_port, running

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "warmgate"
# A peer polls its engines as often as it can, and logs no line for each call.
ARGUMENTS = {
    "smg": "launch --disable-tokenizer-autoload --history-backend none --log-level warn"
    " --load-monitor-interval 1",
    "vllm-router": "--log-level warning",
    "programs": "--log-level warning",
}
# Each has a folder of its own, named as the peer is.
PACKAGES = {"programs": "vllm-router", "dynamo": "ai-dynamo"}
OFFLINE = {
    "NO_PROXY": HOST,
    "no_proxy": HOST,
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOG": "ERROR",
}


def version(peer: str) -> str:
    package = PACKAGES.get(peer, peer).replace("-", "_")
    pattern = f"{peer}/lib/*/site-packages/{package}-*.dist-info"
    return next(CACHE.glob(pattern)).stem.partition("-")[2]


def _program(peer: str) -> Path:
    return CACHE / peer / "bin" / PACKAGES.get(peer, peer)


def _has_healthy_workers(port: int, count: int) -> bool:
    with suppress(ConnectionError):
        if get(port, "/readiness") is not None and (listing := get(port, "/workers")):
            return sum(worker["is_healthy"] for worker in json.loads(listing)["workers"]) == count
    return False


def start(
    peer: str, flags: str, engine_ports: Sequence[int], folder: Path, cpus: Sequence[int] = ()
) -> AbstractContextManager[Server]:
    """smg, vllm-router, or `programs`, which is the vllm-router that schedules them."""
    urls = " ".join(f"http://{HOST}:{port}" for port in engine_ports)
    return launch(peer, f"{flags} --worker-urls {urls}", len(engine_ports), folder, cpus)


@contextmanager
def launch(
    peer: str, flags: str, workers: int, folder: Path, cpus: Sequence[int] = ()
) -> Iterator[Server]:
    """The flags name its workers."""
    with reserved_port() as port, reserved_port() as metrics_port:
        arguments = (
            f"{ARGUMENTS[peer]} --host {HOST} --port {port} --prometheus-host {HOST}"
            f" --prometheus-port {metrics_port} --worker-startup-check-interval 1 {flags}"
        )
        command = [*on_cpus(cpus), str(_program(peer)), *arguments.split()]
        with running(command, folder / f"{peer}.log", OFFLINE) as process:
            process.wait_for(lambda: _has_healthy_workers(port, workers), f"{peer}'s workers")
            yield Server(process, port)


@contextmanager
def litellm(
    model: str, engine_ports: Sequence[int], folder: Path, cpus: Sequence[int]
) -> Iterator[Server]:
    """One worker, with its master key, and no database or callbacks. Its engines serve chat."""
    engine = {"model": f"hosted_vllm/{model}", "api_key": "none", "use_chat_completions_api": True}
    deployments = [{**engine, "api_base": f"http://{HOST}:{port}/v1"} for port in engine_ports]
    config = {
        "model_list": [{"model_name": model, "litellm_params": each} for each in deployments],
        "general_settings": {"master_key": API_KEY},
    }
    config_path = folder / "litellm.yaml"
    config_path.write_text(json.dumps(config))
    with reserved_port() as port:
        arguments = f"--host {HOST} --port {port} --num_workers 1 --telemetry False".split()
        command = [*on_cpus(cpus), str(_program("litellm")), *arguments, "-c", str(config_path)]
        with running(command, folder / "litellm.log", OFFLINE) as process:
            process.wait_for(lambda: answers(port, "/health/liveliness"), "LiteLLM to answer")
            yield Server(process, port)
