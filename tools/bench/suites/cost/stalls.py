"""How long other work can hold up a stream."""

import gzip
import hashlib
import json
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from lib import agent_traffic, raw_sockets
from lib.command import BenchError
from lib.servers import API_KEY, HOST
from peers import nginx
from suites.cost import lockstep
from suites.cost.figures import Figure, Target, take_turns
from suites.cost.rig import LOAD_CPUS, Rig, kept_to, new_folder

LARGE_BYTES = 40 * 10**6
ENDPOINTS = 1000
KEYS = 10_000
PIN_BYTES = 900_000
LIMIT_MS = 20
CALL = b'{"model":"stream","messages":[{"role":"user","content":"Hello"}]}'


def _grown(size: int) -> dict[str, object]:
    body: dict[str, object] = json.loads(agent_traffic.conversation(size // 100, 0))
    if isinstance(messages := body["messages"], list):
        body["messages"] = [messages[0], *messages[1:] * 100]
    return body


def _in_messages_api(size: int) -> dict[str, object]:
    turns = [{"role": role, "content": "Go on. " * 140} for role in ("user", "assistant")]
    messages = [*turns * (size // 2000), turns[0]]
    return {"model": agent_traffic.MODEL, "max_tokens": 100, "messages": messages}


def _settings(stream_port: int, sink_port: int, pin: Path) -> dict[str, object]:
    def endpoint(name: str, port: int) -> dict[str, object]:
        return {"name": name, "url": f"http://{HOST}:{port}", "apis": ["chat"]}

    fleet = [endpoint(f"e{number}", sink_port) for number in range(ENDPOINTS)]
    secrets = [API_KEY, *map(str, range(KEYS - 1))]
    return {
        "endpoints": [endpoint("stream", stream_port), endpoint("sink", sink_port), *fleet],
        "routes": [
            {"model": "stream", "endpoints": ["stream"]},
            {"model": agent_traffic.MODEL, "endpoints": ["sink"], "pinned": [str(pin)]},
            {"model": "fleet", "endpoints": [each["name"] for each in fleet]},
        ],
        "keys": [
            {"name": f"k{number}", "sha256": hashlib.sha256(secret.encode()).hexdigest()}
            for number, secret in enumerate(secrets)
        ],
    }


def _longest_gap_ms(port: int, engine: raw_sockets.Engine, curl: Sequence[str]) -> float:
    """Every tenth event is the first of a new call, on a new connection."""
    request = raw_sockets.post(agent_traffic.streamed(CALL), b"authorization: Bearer " + API_KEY.encode())
    # At the lowest priority, so that it cannot hold up the client that it shares a CPU with.
    quiet = ["chrt", "--idle", "0", "curl", "--silent", "--fail", "--output", "/dev/null"]
    with subprocess.Popen([*quiet, *curl]) as other:
        longest, last = 0.0, time.monotonic()
        while other.poll() is None:
            with raw_sockets.connect(port) as client:
                stream = lockstep.begin(client, request, engine)
                for number in range(1, 10):
                    now = time.monotonic()
                    longest, last = max(longest, now - last), now
                    time.sleep(0.001)
                    lockstep.step([stream], agent_traffic.event(number))
                lockstep.finish([stream], 10, engine)
    if other.returncode != 0:
        raise BenchError(f"curl ended with {other.returncode}")
    return 1000 * max(longest, time.monotonic() - last)


def stalls(rig: Rig) -> Iterator[Figure]:
    """The longest gap between events that come a millisecond apart, on a gateway with one worker
    and one CPU, while curl gives it other work. Every tenth event is the first of a new call on a
    new connection, so the gap also covers accepting and placing. The config has 1,000 endpoints,
    10,000 keys and a pinned prompt of 900 KB.
    """
    with kept_to(LOAD_CPUS), ExitStack() as stack:
        folder = stack.enter_context(new_folder())
        engine = stack.enter_context(raw_sockets.engine())
        sink = stack.enter_context(nginx.engine(folder, agent_traffic.completion(1000), LOAD_CPUS))
        large = json.dumps(_grown(LARGE_BYTES)).encode()
        files = {
            "large": large,
            "gzip": gzip.compress(large, 1),
            "messages": json.dumps(_in_messages_api(LARGE_BYTES)).encode(),
            "pin": json.dumps(_grown(PIN_BYTES)).encode(),
        }
        for name, content in files.items():
            (folder / name).write_bytes(content)
        settings = _settings(engine.port, sink.ports[0], folder / "pin")
        gateway = stack.enter_context(rig.gateway(folder, [], settings=settings))
        api, admin = (f"http://{HOST}:{port}" for port in (gateway.port, gateway.admin_port))

        def post(name: str, path: str = "/v1/chat/completions") -> list[str]:
            upload = ["--request", "POST", "--upload-file", str(folder / name)]
            return [*upload, "--header", f"authorization: Bearer {API_KEY}", api + path]

        work = {
            "nothing": ["--rate", "5/s", *["--output", "/dev/null", f"{api}/healthz"] * 3],
            "a 40 MB body": post("large"),
            "the same in gzip": ["--header", "content-encoding: gzip", *post("gzip")],
            "one to translate": post("messages", "/v1/messages"),
            "a reload": ["--request", "POST", f"{admin}/reload"],
            "a scrape": [f"{admin}/metrics"],
        }
        sides = {
            name: partial(_longest_gap_ms, gateway.port, engine, curl)
            for name, curl in work.items()
        }
        runs = take_turns(sides, rig.runs)
    targets = [Target(LIMIT_MS, side=name) for name in work]
    yield Figure("The longest gap in a stream, in ms, beside", runs, targets)
