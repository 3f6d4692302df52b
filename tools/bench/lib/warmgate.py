"""`warmgate serve` in front of some endpoints, and what it wrote in its journal."""

import json
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lib.command import BenchError
from lib.servers import HOST, Server, get, running

LOCK_METRIC = "warmgate_router_lock_seconds_total"


@dataclass(frozen=True)
class Gateway(Server):
    admin_port: int

    def metric(self, name: str) -> float:
        """`name` has its labels, as they are written."""
        for line in (get(self.admin_port, "/metrics") or "").splitlines():
            if line.startswith(f"{name} "):
                return float(line.split()[1])
        raise BenchError(f"/metrics lacks {name}")

    def load(self) -> dict[str, Any]:
        page = get(self.admin_port, "/v1/load")
        if page is None:
            raise BenchError("/v1/load failed")
        return dict(json.loads(page))

    def held(self) -> int:
        """How many calls wait for a prefix."""
        return int(self.load()["waiting_by_reason"]["prefix_held"])

    def check_journal(self, calls: int, rows_before: float = 0) -> None:
        """Fails unless the journal has kept up with this many calls, after those rows."""
        journal = self.load()["journal"]
        if journal["rows_dropped"] > 0 or journal["rows_written"] < rows_before + 2 * calls:
            raise BenchError(f"the journal lacks rows after {calls} calls: {journal}")


@contextmanager
def serve(
    binary: Path,
    folder: Path,
    *endpoint_ports: int,
    settings: Mapping[str, object] | None = None,
    endpoint: Mapping[str, object] | None = None,
    each: Sequence[Mapping[str, object]] = (),
    route: Mapping[str, object] | None = None,
    launcher: Sequence[str] = (),
    env: Mapping[str, str] | None = None,
) -> Iterator[Gateway]:
    """All that `settings`, `endpoint`, `each` and `route` leave out has its default value."""
    endpoints = [
        {"name": f"engine-{number}", "url": f"http://{HOST}:{port}", **(endpoint or {})}
        for number, port in enumerate(endpoint_ports)
    ]
    for entry, own in zip(endpoints, each, strict=False):
        entry.update(own)
    names = [endpoint["name"] for endpoint in endpoints]
    config = {
        "listen": f"{HOST}:0",
        "admin": {"listen": f"{HOST}:0"},
        "endpoints": endpoints,
        "routes": [{"model": "*", "endpoints": names, **(route or {})}],
        **(settings or {}),
    }
    config_path = folder / "warmgate.yaml"
    config_path.write_text(json.dumps(config))
    command = [*launcher, str(binary.absolute()), "serve", "-c", str(config_path)]
    with running(command, folder / "warmgate.log", env) as process:
        port, admin_port = process.logged_port("listening on"), process.logged_port("admin on")
        process.wait_for(lambda: get(admin_port, "/readyz") is not None, "/readyz to pass")
        yield Gateway(process, port, admin_port)
    if process.child.returncode != 0:
        raise BenchError(f"warmgate ended with {process.child.returncode}:\n{process.log()}")


def journal_records(folder: Path) -> Iterator[dict[str, Any]]:
    """The records of a gateway that served from this folder, and has stopped."""
    for path in sorted(folder.glob("journal/*.jsonl")):
        with path.open("rb") as lines:
            yield from map(json.loads, lines)


def journal_summary(binary: Path, folder: Path, name: str) -> dict[str, Any]:
    """What `warmgate journal NAME` says of a gateway that served from this folder."""
    asking = [str(binary), "journal", name, str(folder / "journal"), "--json"]
    return dict(json.loads(subprocess.run(asking, capture_output=True, check=True).stdout))
