"""Several gateways on a Redis of their own."""

import json
import secrets
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lib import warmgate
from lib.servers import HOST, Server, get, reserved_port, running


@dataclass(frozen=True)
class Cluster:
    redis: Server
    gateways: list[warmgate.Gateway]

    def redis_figure(self, name: str) -> float:
        """From its INFO."""
        command = ["redis-cli", "-h", HOST, "-p", str(self.redis.port), "INFO"]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return float(dict(line.split(":", 1) for line in lines.split() if ":" in line)[name])

    def is_whole(self) -> bool:
        loads = (json.loads(get(each.admin_port, "/v1/load") or "") for each in self.gateways)
        wanted = {"state": "up", "peers": len(self.gateways) - 1}
        return all(wanted.items() <= load["cluster"].items() for load in loads)


@contextmanager
def start(binary: Path, folder: Path, count: int, engine_ports: Sequence[int]) -> Iterator[Cluster]:
    with ExitStack() as stack:
        port = stack.enter_context(reserved_port())
        command = ["redis-server", "--bind", HOST, "--port", str(port), "--save", ""]
        redis = stack.enter_context(running([*command, "--dir", folder], folder / "redis.log"))
        redis.wait_for(lambda: "Ready to accept" in redis.log(), "Redis")
        settings = {"cluster": {"redis": f"redis://{HOST}:{port}", "secret_env": "SECRET"}}
        env = {"SECRET": secrets.token_hex(32)}
        cluster = Cluster(Server(redis, port), [])
        for number in range(count):
            own = folder / f"gateway-{number}"
            own.mkdir()
            serving = warmgate.serve(binary, own, *engine_ports, settings=settings, env=env)
            cluster.gateways.append(stack.enter_context(serving))
        redis.wait_for(cluster.is_whole, "the gateways to hear each other")
        yield cluster
