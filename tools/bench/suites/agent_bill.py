"""Has the real Claude Code start five sub-agents, with the gate off and then on.

The provider is Warmgate's simulation of Anthropic's caching and prices. It answers nonsense, so a
script between it and the gateway puts in what the model would say: first the five sub-agents, and
then a word from each. The requests are Claude Code's own, but that answers are cut to 16 tokens.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib import command, warmgate
from lib.command import BenchError
from lib.http_server import serving
from lib.network import isolate
from lib.servers import HOST, get, running

MODEL = "claude-sonnet-4-6"
TASK = "Have five agents look at this folder."
SUB_AGENTS = 5
ANSWER_TOKENS = 16
PATIENCE_S = 120

Json = dict[str, Any]


@dataclass(frozen=True)
class Bill:
    gate: str
    calls: int
    usd: float
    tokens_written: int
    tokens_read: int
    sub_agent_calls: int
    shared_writes: int  # Of the sub-agents' common prompt, pre-warms included.


def _event(kind: str, **fields: object) -> bytes:
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n".encode()


def _answer(body: Json) -> Iterator[bytes]:
    """All that follows `message_start`."""
    history = json.dumps(body["messages"])
    fans_out = TASK in history and "tool_use" not in history and bool(body.get("tools"))
    for index in range(SUB_AGENTS if fans_out else 1):
        block: Json = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": "Done."}
        if fans_out:
            block = {"type": "tool_use", "id": f"toolu_{index}", "name": "Agent", "input": {}}
            order = {"description": f"Part {index}", "prompt": f"Describe part {index}."}
            arguments = order | {"subagent_type": "general-purpose", "run_in_background": False}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        yield _event("content_block_start", index=index, content_block=block)
        yield _event("content_block_delta", index=index, delta=delta)
        yield _event("content_block_stop", index=index)
    ending = {"stop_reason": "tool_use" if fans_out else "end_turn"}
    yield _event("message_delta", delta=ending, usage={"output_tokens": ANSWER_TOKENS})
    yield _event("message_stop")


@contextmanager
def _script(provider_port: int, sub_agent_usages: list[Json]) -> Iterator[int]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            body["max_tokens"] = min(body.get("max_tokens", 0), ANSWER_TOKENS)
            body.pop("thinking", None)  # Its budget must be below that limit.
            headers = {k: v for k, v in self.headers.items() if k.lower() != "content-length"}
            with closing(HTTPConnection(HOST, provider_port)) as provider:
                provider.request("POST", self.path, json.dumps(body), headers)
                response = provider.getresponse()
                self.send_response(response.status)
                self.send_header("content-type", response.headers["content-type"])
                self.end_headers()
                if response.status != 200 or not body.get("stream"):
                    whole = response.read()
                    self._note(body, json.loads(whole))
                    self.wfile.write(whole)
                    return
                start = [response.readline() for _ in range(3)]
                self._note(body, json.loads(start[1].removeprefix(b"data:"))["message"])
                self.wfile.write(b"".join(start))
                response.read()
                self.wfile.write(b"".join(_answer(body)))

        @staticmethod
        def _note(body: Json, message: Json) -> None:
            if TASK not in json.dumps(body["messages"]) and "usage" in message:
                sub_agent_usages.append(message["usage"] | {"is_call": bool(body.get("stream"))})

        def log_message(self, *_: object) -> None:
            pass

    with serving(Handler) as port:
        yield port


def _run_claude(port: int, home: Path) -> None:
    home.mkdir()
    env = {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "ANTHROPIC_BASE_URL": f"http://{HOST}:{port}",
        "ANTHROPIC_API_KEY": "unused",
        "ANTHROPIC_MODEL": MODEL,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    program = shutil.which("claude") or "claude"
    result = subprocess.run(
        [program, "-p", TASK],
        cwd=home,
        env=env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )
    if result.returncode != 0 or result.stdout.strip() != "Done.":
        raise BenchError(f"Claude Code did not finish: {result.stdout}{result.stderr}")


def measure(binary: Path, mode: str) -> Bill:
    usages: list[Json] = []
    with TemporaryDirectory(prefix="warmgate-bench-") as path:
        folder = Path(path)
        # At this rate a cold prompt takes about a second, as it does at the provider.
        flags = f"sim --provider anthropic --listen {HOST}:0 --prefill-rate 10000".split()
        with running([binary, *flags], folder / "sim.log") as sim:
            provider_port = sim.logged_port("listening on")
            route = {"model": "*", "prewarm": {"mode": mode}}
            with (
                _script(provider_port, usages) as port,
                warmgate.serve(
                    binary, folder, port, endpoint={"engine": "anthropic"}, route=route
                ) as gateway,
            ):
                _run_claude(gateway.port, folder / "home")
            lines = (get(provider_port, "/metrics") or "").splitlines()
    counts = {line.split()[0]: int(line.split()[1]) for line in lines if line.startswith("sim_")}
    # One that reads the common prompt writes only its own task.
    writes = [u["cache_creation_input_tokens"] > u["cache_read_input_tokens"] for u in usages]
    return Bill(
        gate=mode,
        calls=counts["sim_requests_total"],
        usd=counts["sim_cost_usd_micros_total"] / 1e6,
        tokens_written=counts["sim_cache_write_tokens_total"],
        tokens_read=counts["sim_cache_read_tokens_total"],
        sub_agent_calls=sum(usage["is_call"] for usage in usages),
        shared_writes=sum(writes),
    )


def main() -> int:
    options = command.new_parser("agent-bill", __doc__).parse_args()
    isolate("suites.agent_bill")
    bills = [measure(options.warmgate.absolute(), mode) for mode in ("off", "auto")]
    if options.json:
        print(json.dumps({"simulated": True, "bills": list(map(asdict, bills))}, indent=2))
    else:
        names = ["Simulated provider", "requests", "bill", "written", "read", "shared writes"]
        rows = [
            [
                f"gate {bill.gate}",
                str(bill.calls),
                f"${bill.usd:.3f}",
                f"{bill.tokens_written:,}",
                f"{bill.tokens_read:,}",
                str(bill.shared_writes),
            ]
            for bill in bills
        ]
        command.print_table([names, *rows])
    return 0


if __name__ == "__main__":
    command.run(main)
