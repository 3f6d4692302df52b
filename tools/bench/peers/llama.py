"""A real llama-server."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lib.chat import MODEL
from lib.command import BenchError
from lib.servers import HOST, get, running

# The slots split the context evenly. Left to the model, it can be too short for one prompt each.
COPYING_FLAGS = ("-np", "8", "--no-kv-unified", "-c", "65536")


@dataclass(frozen=True)
class Engine:
    port: int
    log: Path

    def prompt_tokens_computed(self) -> int:
        metrics = get(self.port, "/metrics") or ""
        match = re.search(r"^llamacpp:prompt_tokens_total (\S+)$", metrics, re.MULTILINE)
        if match is None:
            raise BenchError("llama-server's /metrics has no prompt_tokens_total")
        return round(float(match[1])) + self._tokens_of_cut_prefills()

    def _tokens_of_cut_prefills(self) -> int:
        """The counter leaves these out. A slot's earlier content counts too, so it errs high."""
        log = self.log.read_text(errors="replace")
        cancelled = re.findall(r"cancel task, id_task = (\d+)", log)
        released = dict(re.findall(r"task (\d+) \| stop processing: n_tokens = (\d+)", log))
        return sum(int(released.get(task, 0)) for task in cancelled)


@contextmanager
def serve(model: Path, threads: int, folder: Path, *, can_copy: bool) -> Iterator[Engine]:
    command = [
        os.environ.get("LLAMA_SERVER", "llama-server"),
        *("-m", str(model), "--host", HOST, "--port", "0", "-t", str(threads), "--metrics"),
        *("--alias", MODEL),
    ]
    if can_copy:
        (folder / "slots").mkdir()
        command += [*COPYING_FLAGS, "--slot-save-path", str(folder / "slots")]
    with running(
        command, folder / "llama-server.log", {"OMP_NUM_THREADS": str(threads)}
    ) as process:
        port = process.logged_port("listening on")
        process.wait_for(lambda: get(port, "/health"), "llama-server to load the model")
        yield Engine(port, folder / "llama-server.log")


def slot_file_sizes(folder: Path) -> list[int]:
    """In bytes, for the servers that served from folders in this one."""
    return sorted(path.stat().st_size for path in folder.glob("*/slots/*"))
