"""Compares the legs that Warmgate sends with those of vllm-router (to vLLM) and smg (to SGLang).

Each router gets the same calls, in front of the same two simulated engines, and a relay records
what they are sent. Each field that differs is printed, but for those that a peer fills in though
the call has none and the hand-off needs none. The exit status is 1 if their outcomes differ, or a
field of the hand-off does.
"""

import json
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib import command, warmgate
from lib.http_server import serving
from lib.servers import HOST, running
from peers import routers

Json = dict[str, Any]

CHAT = {"model": "sim", "messages": [{"role": "user", "content": "Hello there"}]}
CALLS: dict[str, Json] = {
    "plain": {**CHAT, "max_tokens": 8},
    "streamed": {
        **CHAT,
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_completion_tokens": 8,
    },
    "min_tokens": {**CHAT, "max_tokens": 8, "min_tokens": 4},
    "completion": {"model": "sim", "prompt": "Hello there", "max_tokens": 8},
}
# The simulator refuses batches, but what it is sent can be compared all the same.
BATCHES: dict[str, Json] = {"prompts": {"model": "sim", "prompt": ["Hello", "there"]}}
OF_THE_HANDOFF = ("status", "kv_transfer_params", "bootstrap_", "max_")
PEERS = {
    "vllm": ("vllm-router", "--vllm-pd-disaggregation"),
    "sglang": ("smg", "--pd-disaggregation"),
}


def send(port: int, method: str, path: str, body: bytes | None) -> tuple[int, str, bytes]:
    connection = HTTPConnection(HOST, port, timeout=30)
    connection.request(method, path, body, {"content-type": "application/json"})
    response = connection.getresponse()
    return response.status, response.getheader("content-type", ""), response.read()


@contextmanager
def relay(engine_port: int, seen: list[Json], meeting: threading.Barrier) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.path.endswith("completions"):
                seen.append(json.loads(body))
                meeting.wait(30)
            status, kind, answer = send(engine_port, self.command, self.path, body or None)
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(answer)))
            with suppress(ConnectionError):  # The leg has been cancelled.
                self.end_headers()
                self.wfile.write(answer)

        def do_POST(self) -> None:
            self.do_GET()

        def log_message(self, *_: object) -> None:
            pass

    with serving(Handler) as port:
        yield port


def fields_of(body: Json) -> Json:
    """Flat, and with what is new for each call reduced to its type."""
    params = body.get("kv_transfer_params") or {}
    fields = {key: value for key, value in body.items() if key != "kv_transfer_params"}
    fields |= {f"kv_transfer_params.{key}": value for key, value in params.items()}
    for key in fields.keys() & {"bootstrap_room", "kv_transfer_params.remote_request_id"}:
        value = fields[key]
        fields[key] = (
            f"{len(set(value))} of them" if isinstance(value, list) else type(value).__name__
        )
    return fields


def observe(port: int, call: Json, legs: dict[str, list[Json]]) -> Json:
    for seen in legs.values():
        seen.clear()
    path = "/v1/completions" if "prompt" in call else "/v1/chat/completions"
    found: Json = {"status": send(port, "POST", path, json.dumps(call).encode())[0]}
    for leg, seen in legs.items():
        found |= {
            f"{leg} {key}": value for key, value in fields_of(seen[0] if seen else {}).items()
        }
    return found


def is_of_handoff(field: str) -> bool:
    return field.split()[-1].startswith(OF_THE_HANDOFF)


def compare(kind: str, binary: Path, folder: Path) -> list[Json]:
    peer, switch = PEERS[kind]
    legs: dict[str, list[Json]] = {"prefill": [], "decode": []}
    with ExitStack() as stack:
        start = [str(binary), "sim", "--listen", f"{HOST}:0", "--engine", kind, "--role"]
        sims = [stack.enter_context(running([*start, leg], folder / f"{leg}.log")) for leg in legs]
        ports = [sim.logged_port("listening on") for sim in sims]
        # A leg that is refused at once would have the other cancelled before it is recorded.
        meeting = threading.Barrier(2 if kind == "sglang" else 1)
        relays = map(relay, ports, legs.values(), [meeting] * 2)
        prefill, decode = map(stack.enter_context, relays)
        each = [{"role": leg, "bootstrap_port": ports[0]} for leg in legs]
        route = {"split": {"min_tokens": 0}}  # These prompts are short, and would go whole.
        ours = stack.enter_context(
            warmgate.serve(binary, folder, prefill, decode, each=each, route=route)
        )
        workers = f"--prefill http://{HOST}:{prefill} {ports[0]} --decode http://{HOST}:{decode}"
        flags = f"{switch} {workers} --disable-retries"
        theirs = stack.enter_context(routers.launch(peer, flags, 2, folder))
        differences = []
        for name, call in (CALLS | BATCHES if kind == "sglang" else CALLS).items():
            own, other = (observe(router.port, call, legs) for router in (ours, theirs))
            command.progress(f"{kind}, {name}: status {own['status']}, {len(own)} fields")
            differences += [
                {
                    "peer": peer,
                    "call": name,
                    "field": key,
                    "ours": own.get(key),
                    "theirs": other.get(key),
                }
                for key in sorted(own | other)
                if own.get(key) != other.get(key)
                and (key in own or key.split()[-1] in call or is_of_handoff(key))
            ]
        return differences


def main() -> int:
    options = command.new_parser("handoff", __doc__).parse_args()
    differences = []
    for kind in PEERS:
        with TemporaryDirectory(prefix="warmgate-bench-") as path:
            differences += compare(kind, options.warmgate.absolute(), Path(path))
    if options.json:
        print(json.dumps(differences))
    else:
        rows = [[str(value) for value in difference.values()] for difference in differences]
        command.print_table([["peer", "call", "field", "Warmgate", "the peer"], *rows])
    return 1 if any(is_of_handoff(each["field"]) for each in differences) else 0


if __name__ == "__main__":
    command.run(main)
