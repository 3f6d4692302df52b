"""What 1,000 endpoints and each call cost a gateway, its peers and Redis."""

import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

from lib import clusters
from lib.command import BenchError, progress
from lib.servers import HOST, running

ENDPOINTS = 1000
SIMULATORS = 4
RATE = 300
CALLS = 4500
REST_S = 10


def _counters(cluster: clusters.Cluster) -> dict[str, float]:
    serving, hearing = cluster.gateways
    lock = "warmgate_router_lock_seconds_total"
    return {
        "s": time.monotonic(),
        "serving_cpu": serving.process.cpu_seconds(),
        "hearing_cpu": hearing.process.cpu_seconds(),
        "redis_cpu": cluster.redis.process.cpu_seconds(),
        "serving_lock": serving.metric(lock),
        "hearing_lock": hearing.metric(lock),
        "redis_in": cluster.redis_figure("total_net_input_bytes"),
    }


def _growth(cluster: clusters.Cluster, during: Callable[[], None]) -> dict[str, float]:
    before = _counters(cluster)
    during()
    return {name: value - before[name] for name, value in _counters(cluster).items()}


def _offer(binary: Path, port: int, out: Path) -> None:
    flags = (
        f"trial run --url http://{HOST}:{port} --model sim --workload prefix --accounting usage"
        f" --output-tokens 4 --rate {RATE} --requests {CALLS} --max-lag 2s --out {out}"
    )
    done = subprocess.run([binary, *flags.split()], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"the trial failed: {done.stdout}{done.stderr}")


def measure(binary: Path) -> dict[str, float]:
    progress("sizing")
    quick = "--engine vllm --step-time 1ms --prefill-rate 1000000 --chunk-tokens 100000"
    with TemporaryDirectory(prefix="warmgate-bench-") as path, ExitStack() as stack:
        folder = Path(path)
        start = [str(binary), "sim", "--listen", f"{HOST}:0", *quick.split()]
        sims = [running(start, folder / f"sim-{at}.log") for at in range(SIMULATORS)]
        ports = [stack.enter_context(sim).logged_port("listening on") for sim in sims]
        fleet = [ports[at % SIMULATORS] for at in range(ENDPOINTS)]
        cluster = stack.enter_context(clusters.start(binary, folder, 2, fleet))
        serving, hearing = cluster.gateways
        rest = _growth(cluster, lambda: time.sleep(REST_S))
        rest_bytes = serving.process.resident_bytes()
        load = _growth(cluster, lambda: _offer(binary, serving.port, folder / "trial"))
        if not cluster.is_whole():
            raise BenchError("the cluster fell apart under load")

        def each_call(name: str) -> float:
            return (load[name] - rest[name] * load["s"] / rest["s"]) / CALLS

        return {
            "cores_at_rest": rest["serving_cpu"] / rest["s"],
            "mb_at_rest": rest_bytes / 1e6,
            "own_call_cpu_us": 1e6 * each_call("serving_cpu"),
            "own_call_lock_us": 1e6 * each_call("serving_lock"),
            "peer_call_cpu_us": 1e6 * each_call("hearing_cpu"),
            "peer_call_lock_us": 1e6 * each_call("hearing_lock"),
            "redis_call_cpu_us": 1e6 * each_call("redis_cpu"),
            "redis_call_bytes": each_call("redis_in"),
            "peer_mb_after": hearing.process.resident_bytes() / 1e6,
        }
