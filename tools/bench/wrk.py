"""Load from wrk."""

import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from command import BenchError
from servers import HOST, on_cpus

CONNECTIONS = 16
SCRIPT = Path(__file__).with_name("calls.lua")


@dataclass(frozen=True)
class Load:
    bodies: Sequence[Path]
    cpus: Sequence[int]
    connections: int = CONNECTIONS
    # Whether the serial number goes in x-request-id, as "call-N", and not in the body.
    names_calls: bool = False

    def send(self, port: int, seconds: int, first_serial: int) -> int:
        """Returns the number of calls, all of which were answered with 200."""
        command = [
            *on_cpus(self.cpus),
            *("wrk", "--threads", "1", "--connections", str(self.connections), "--timeout", "10s"),
            *("--duration", f"{seconds}s", "--script", str(SCRIPT)),
            f"http://{HOST}:{port}/v1/chat/completions",
            *(
                "--",
                str(first_serial),
                "header" if self.names_calls else "body",
                *map(str, self.bodies),
            ),
        ]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0 or result.stderr:
            raise BenchError(f"wrk failed:\n{result.stdout}{result.stderr}")
        counts: dict[str, int] = json.loads(result.stdout.splitlines()[-1])
        if counts["calls"] == 0 or counts["not_200"] > 0 or counts["socket_errors"] > 0:
            raise BenchError(f"not every call was answered with 200: {counts}")
        return counts["calls"]
