"""How long other work can hold up a stream."""

import gzip
import hashlib
import itertools
import json
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from random import Random

from lib import agent_traffic, prose, raw_sockets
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
TURN_BYTES = 4000
LIMIT_MS = 20
CALL = b'{"model":"stream","messages":[{"role":"user","content":"Hello"}]}'


def _body(size: int, opening: str) -> bytes:
    """Valid in both chat and Messages. Its turns are long enough for the gate to read them all."""
    text = prose.text(Random(0), TURN_BYTES, prose.code)
    turns = [{"role": role, "content": text} for role in ("assistant", "user")]
    messages = [{"role": "user", "content": opening}, *turns * (size // len(json.dumps(turns)))]
    body = {"model": agent_traffic.MODEL, "max_tokens": 100, "messages": messages}
    return json.dumps(body).encode()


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


def _longest_gap_ms(port: int, engine: raw_sockets.Engine, curl: Callable[[], list[str]]) -> float:
    """Every tenth event is the first of a new call, on a new connection."""
    request = raw_sockets.post(
        agent_traffic.streamed(CALL), b"authorization: Bearer " + API_KEY.encode()
    )
    # At the lowest priority, so that it cannot hold up the client that it shares a CPU with.
    quiet = ["chrt", "--idle", "0", "curl", "--silent", "--fail", "--output", "/dev/null"]
    with subprocess.Popen([*quiet, *curl()]) as other:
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
        (folder / "pin").write_bytes(_body(PIN_BYTES, "Pinned."))
        settings = _settings(engine.port, sink.ports[0], folder / "pin")
        gateway = stack.enter_context(rig.gateway(folder, [], settings=settings))
        api, admin = (f"http://{HOST}:{port}" for port in (gateway.port, gateway.admin_port))

        serials = itertools.count()

        def post(path: str, encoding: str = "identity") -> list[str]:
            body = _body(LARGE_BYTES, f"Never seen: {next(serials)}")
            (folder / "body").write_bytes(gzip.compress(body, 1) if encoding == "gzip" else body)
            fields = [f"authorization: Bearer {API_KEY}", f"content-encoding: {encoding}"]
            upload = ["--request", "POST", "--upload-file", str(folder / "body")]
            return [*upload, *(word for each in fields for word in ("--header", each)), api + path]

        work: dict[str, Callable[[], list[str]]] = {
            "nothing": lambda: ["--rate", "5/s", *["--output", "/dev/null", f"{api}/healthz"] * 3],
            "a 40 MB body": partial(post, "/v1/chat/completions"),
            "the same in gzip": partial(post, "/v1/chat/completions", "gzip"),
            "one to translate": partial(post, "/v1/messages"),
            "one to count": partial(post, "/v1/messages/count_tokens"),
            "a reload": lambda: ["--request", "POST", f"{admin}/reload"],
            "a scrape": lambda: [f"{admin}/metrics"],
        }
        sides = {
            name: partial(_longest_gap_ms, gateway.port, engine, curl)
            for name, curl in work.items()
        }
        runs = take_turns(sides, rig.runs)
        if gateway.metric('warmgate_gate_verdicts_total{gate="unreadable"}') > 0:
            raise BenchError("a large body passed unread")
    targets = [Target(LIMIT_MS, side=name) for name in work]
    yield Figure("The longest gap in a stream, in ms, beside", runs)
    yield Figure("The same in the worst run", {name: [max(runs[name])] for name in runs}, targets)
