"""Load from wrk."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lib.command import BenchError
from lib.servers import API_KEY, HOST, on_cpus

CONNECTIONS = 16
SCRIPT = Path(__file__).with_name("calls.lua")


@dataclass(frozen=True)
class Outcome:
    calls: int
    p50_us: int
    p99_us: int


@dataclass(frozen=True)
class Load:
    kind: str  # As calls.lua names it.
    bodies: Sequence[Path]
    cpus: Sequence[int]
    connections: int = CONNECTIONS
    mean_pause_ms: float = 0

    def send(self, port: int, seconds: int, first_serial: int) -> Outcome:
        """Fails unless every call is answered with 200."""
        command = [
            *on_cpus(self.cpus),
            *("wrk", "--threads", "1", "--connections", str(self.connections), "--timeout", "10s"),
            *("--duration", f"{seconds}s", "--script", str(SCRIPT)),
            *("--header", f"Authorization: Bearer {API_KEY}"),
            f"http://{HOST}:{port}/v1/chat/completions",
            *("--", self.kind, str(first_serial), str(self.mean_pause_ms), *map(str, self.bodies)),
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0 or result.stderr:
            raise BenchError(f"wrk failed:\n{result.stdout}{result.stderr}")
        counts: dict[str, int] = json.loads(result.stdout.splitlines()[-1])
        if counts["calls"] == 0 or counts["not_200"] > 0 or counts["socket_errors"] > 0:
            raise BenchError(f"not every call was answered with 200: {counts}")
        return Outcome(counts["calls"], counts["p50_us"], counts["p99_us"])
