"""Starts the engines of one run of the fleet benchmark."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lib.command import BenchError
from lib.servers import HOST, Server, get, running
from peers import dynamo, vllm_engine
from suites.fleet.scenarios import MODEL, Scenario


@dataclass(frozen=True)
class Engines:
    servers: Sequence[Server] = ()
    # Their own counts, if they keep any.
    computed_tokens: Callable[[], int] | None = None
    requests: Callable[[], int] | None = None

    @property
    def ports(self) -> list[int]:
        return [server.port for server in self.servers]


def _counter(servers: Sequence[Server], name: str) -> int:
    """The sum over all engines."""
    pattern = re.compile(rf"^sim_{name}_total (\d+)$", re.MULTILINE)
    matches = [pattern.search(get(server.port, "/metrics") or "") for server in servers]
    if not all(matches):
        raise BenchError(f"an engine does not report sim_{name}_total")
    return sum(int(match[1]) for match in matches if match)


@contextmanager
def simulated(binary: Path, count: int, flags: Sequence[str], folder: Path) -> Iterator[Engines]:
    command = [str(binary), "sim", "--listen", f"{HOST}:0", "--model", MODEL, *flags]
    with ExitStack() as stack:
        logs = (folder / f"engine-{index}.log" for index in range(count))
        processes = [stack.enter_context(running(command, log)) for log in logs]
        servers = [Server(each, each.logged_port("listening on")) for each in processes]
        yield Engines(
            servers,
            lambda: _counter(servers, "prompt_tokens_computed"),
            lambda: _counter(servers, "requests"),
        )


@contextmanager
def start(binary: Path, scenario: Scenario, more: Sequence[str], folder: Path) -> Iterator[Engines]:
    flags = [*scenario.engine_flags(), *more]
    if scenario.engine == "sim":
        with simulated(binary, scenario.engines, flags, folder) as engines:
            yield engines
    elif scenario.engine == "vllm":
        with vllm_engine.serve(None, 1, folder, [*flags, "--served-model-name", MODEL]) as real:
            yield Engines([Server(real.process, real.port)], real.prompt_tokens_computed)
    else:
        with dynamo.engines(scenario.engines, MODEL, flags, folder) as servers:
            yield Engines(servers)
