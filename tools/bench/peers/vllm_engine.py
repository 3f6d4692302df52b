"""A real vLLM on the CPU."""

import json
import re
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from lib.chat import MODEL
from lib.command import ROOT, BenchError
from lib.servers import HOST, Process, ask, get, running

# The first start also downloads the model.
START_LIMIT_S = 600


@dataclass(frozen=True)
class Engine:
    port: int
    process: Process

    def prompt_tokens_computed(self) -> int:
        """Counted as a call is scheduled, so one that was cancelled counts in full."""
        metrics = get(self.port, "/metrics") or ""

        def counter(name: str) -> int:
            match = re.search(rf"^vllm:{name}{{.*}} (\S+)$", metrics, re.MULTILINE)
            if match is None:
                raise BenchError(f"vLLM's /metrics has no {name}")
            return round(float(match[1]))

        return counter("prefix_cache_queries_total") - counter("prefix_cache_hits_total")

    def empty_cache(self) -> None:
        answer = ask(self.port, "POST", "/reset_prefix_cache")
        if answer is None or not json.loads(answer)["success"]:
            raise BenchError(f"vLLM did not empty its cache: {answer}")


def _free_port() -> int:
    """Given port 0, vLLM does not say which it got."""
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def _is_up(port: int) -> bool:
    with suppress(ConnectionError):
        return get(port, "/health") is not None
    return False


@contextmanager
def serve(
    model: str | None, threads: int, folder: Path, flags: Sequence[str] = ()
) -> Iterator[Engine]:
    port = _free_port()
    command = [str(ROOT / "tools/serve-vllm"), "--port", str(port), "--served-model-name", MODEL]
    command += flags
    if model:
        command += ["--model", model]
    # Only in its development mode can the cache be emptied.
    env = {"OMP_NUM_THREADS": str(threads), "VLLM_SERVER_DEV_MODE": "1"}
    with running(command, folder / "vllm.log", env) as process:
        process.wait_for(lambda: _is_up(port), "vLLM to load the model", START_LIMIT_S)
        yield Engine(port, process)
