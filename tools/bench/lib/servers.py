"""Servers that run as child processes, on loopback."""

import os
import re
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import TypeVar

from lib.command import BenchError

HOST = "127.0.0.1"
START_LIMIT_S = 120
STOP_LIMIT_S = 10
LOG_TAIL = 2000
# Load from wrk carries this, as LiteLLM demands a key.
API_KEY = f"sk-{secrets.token_hex(24)}"

T = TypeVar("T")


def get(port: int, path: str) -> str | None:
    return ask(port, "GET", path)


def ask(port: int, method: str, path: str) -> str | None:
    """The body, if the status is 200."""
    with closing(HTTPConnection(HOST, port, timeout=30)) as connection:
        connection.request(method, path)
        response = connection.getresponse()
        return response.read().decode() if response.status == 200 else None


@contextmanager
def reserved_port() -> Iterator[int]:
    """For a server that cannot pick a port. It stays bound, not listening, so nobody takes it."""
    with socket.socket() as reservation:
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind((HOST, 0))
        yield reservation.getsockname()[1]


def answers(port: int, path: str) -> bool:
    with suppress(ConnectionError):
        return get(port, path) is not None
    return False


@dataclass(frozen=True)
class Process:
    child: subprocess.Popen[bytes]
    log_path: Path

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def wait_for(
        self, condition: Callable[[], T | None], what: str, limit_s: float = START_LIMIT_S
    ) -> T:
        deadline = time.monotonic() + limit_s
        while not (value := condition()):
            if self.child.poll() is not None or time.monotonic() > deadline:
                raise BenchError(f"gave up waiting for {what}")
            time.sleep(0.02)
        return value

    def logged_port(self, label: str) -> int:
        pattern = re.compile(rf"{label} \w+://[\d.]+:(\d+)\D")
        return int(self.wait_for(lambda: pattern.search(self.log()), f'"{label}" in the log')[1])

    def cpu_seconds(self) -> float:
        """User and system time of all its threads, ended ones too, not rounded to ticks."""
        # This is the clock that clock_getcpuclockid() returns on Linux; Python lacks that call.
        return time.clock_gettime(~self.child.pid << 3 | 2)

    def resident_bytes(self) -> int:
        pages = Path(f"/proc/{self.child.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE")


@dataclass(frozen=True)
class Server:
    process: Process
    port: int


def on_cpus(cpus: Sequence[int]) -> list[str]:
    """The start of a command line that keeps its program to these CPUs, if any are named."""
    return ["taskset", "--cpu-list", ",".join(map(str, cpus))] if cpus else []


@contextmanager
def running(
    command: Sequence[str | Path], log_path: Path, env: Mapping[str, str] | None = None
) -> Iterator[Process]:
    """A BenchError that passes through gains the end of the server's log."""
    with log_path.open("wb") as log:
        child = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, **(env or {})},
        )
    process = Process(child, log_path)
    try:
        yield process
    except BenchError as error:
        if tail := process.log()[-LOG_TAIL:].rstrip():
            raise BenchError(f"{error}\n--- {log_path.name}\n{tail}") from error
        raise
    finally:
        child.terminate()
        try:
            child.wait(STOP_LIMIT_S)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()
