"""Compares the CPU that Warmgate and LiteLLM take to translate an agent's turn into chat.

The turn has 20 tools and 400 KB of history, grows by one tool call each time, and is answered
with 200 events, a millisecond apart. It is sent in the Messages API and in the Responses API. The
two gateways take turns, and the figures are the medians of the runs.

The exit status is 1 if Warmgate takes more than a twentieth of LiteLLM's CPU.
"""

import json
import random
import statistics
import string
import time
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lib import command, warmgate
from lib.command import BenchError, print_table, progress
from lib.http_server import serving
from lib.servers import API_KEY, HOST, Server
from peers import routers

Json = dict[str, Any]

MODEL = "m"
EVENTS = 200
TOOL_CALLS = 90
RESULT_BYTES = 4000
CALLS_IN_RUN = 10
TARGET = 1 / 20
LAST_WORD = b"finis"
SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}}


def words(seed: object, size: int) -> str:
    return "".join(random.Random(str(seed)).choices(string.ascii_lowercase + '    \n"', k=size))


class ChatEngine(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_: object) -> None:
        pass

    def do_GET(self) -> None:
        self.send_error(404)

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        results = sum(turn["role"] == "tool" for turn in body.get("messages", []))
        if results < TOOL_CALLS:
            self.send_error(400, "this is not the whole turn, in chat")
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        head = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": MODEL}
        # LiteLLM breaks off an answer that repeats itself.
        for text in [*(f"word {n}" for n in range(EVENTS - 1)), LAST_WORD.decode()]:
            self.send_event(head | {"choices": [{"index": 0, "delta": {"content": text}}]})
            time.sleep(0.001)
        self.send_event(head | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]})
        usage = {"prompt_tokens": 100_000, "completion_tokens": EVENTS, "total_tokens": 100_200}
        self.send_event(head | {"choices": [], "usage": usage})
        self.wfile.write(b"e\r\ndata: [DONE]\n\n\r\n0\r\n\r\n")

    def send_event(self, data: Json) -> None:
        event = f"data: {json.dumps(data)}\n\n".encode()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(event), event))


def messages_turn(tool_calls: int) -> Json:
    turns: list[Json] = [{"role": "user", "content": "Mend the tests."}]
    for n in range(tool_calls):
        call = {"type": "tool_use", "id": f"c{n}", "name": "t0", "input": {"path": f"{n}.py"}}
        result = {"type": "tool_result", "tool_use_id": f"c{n}", "content": words(n, RESULT_BYTES)}
        turns += [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    tools = [
        {"name": f"t{n}", "description": words(-n, 400), "input_schema": SCHEMA} for n in range(20)
    ]
    return {"system": words("rules", 4000), "tools": tools, "messages": turns, "max_tokens": 1000}


def responses_turn(tool_calls: int) -> Json:
    items: list[Json] = [{"role": "user", "content": "Mend the tests."}]
    for n in range(tool_calls):
        arguments = json.dumps({"path": f"{n}.py"})
        items += [
            {"type": "function_call", "call_id": f"c{n}", "name": "t0", "arguments": arguments},
            {"type": "function_call_output", "call_id": f"c{n}", "output": words(n, RESULT_BYTES)},
        ]
    tools = [
        {"type": "function", "name": f"t{n}", "description": words(-n, 400), "parameters": SCHEMA}
        for n in range(20)
    ]
    return {"instructions": words("rules", 4000), "tools": tools, "input": items, "store": False}


TURNS: dict[str, Callable[[int], Json]] = {"messages": messages_turn, "responses": responses_turn}


def cpu_ms_of_a_call(server: Server, api: str, bodies: list[bytes]) -> float:
    headers = {"Content-Type": "application/json", "Authorization": f"Bearer {API_KEY}"}
    before = server.process.cpu_seconds()
    with closing(HTTPConnection(HOST, server.port, timeout=60)) as connection:
        for body in bodies:
            connection.request("POST", f"/v1/{api}", body, headers)
            answer = connection.getresponse().read()
            if answer.count(b"word ") < EVENTS - 1 or LAST_WORD not in answer:
                raise BenchError(f"an answer in the {api} API is not whole: {answer[-500:]!r}")
    return 1000 * (server.process.cpu_seconds() - before) / len(bodies)


def measure(servers: dict[str, Server], api: str, runs: int) -> Json:
    bodies = [
        json.dumps({"model": MODEL, "stream": True, **TURNS[api](TOOL_CALLS + n)}).encode()
        for n in range(CALLS_IN_RUN)
    ]
    samples: dict[str, list[float]] = {name: [] for name in servers}
    for run in range(runs + 1):
        progress(f"{api}, run {run}" if run else f"{api}, warming up")
        for name, server in servers.items():
            cpu_ms = cpu_ms_of_a_call(server, api, bodies)
            samples[name] += [cpu_ms] if run else []
    ours, theirs = (statistics.median(samples[name]) for name in ("warmgate", "litellm"))
    size_kb = statistics.mean(map(len, bodies)) / 1000
    return {"kb": size_kb, "ours_ms": ours, "theirs_ms": theirs, "samples": samples}


def main() -> int:
    parser = command.new_parser("translate", __doc__)
    parser.add_argument("--runs", type=command.positive, default=5, help="of each [5]")
    options = parser.parse_args()
    with (
        TemporaryDirectory(prefix="warmgate-bench-") as path,
        serving(ChatEngine) as port,
        warmgate.serve(options.warmgate, Path(path), port, endpoint={"apis": ["chat"]}) as ours,
        routers.litellm(MODEL, [port], Path(path), ()) as theirs,
    ):
        servers = {"warmgate": ours, "litellm": theirs}
        results = {api: measure(servers, api, options.runs) for api in TURNS}
    if options.json:
        print(json.dumps(results))
    else:
        rows = [["To chat from", "KB", "Warmgate, ms", "LiteLLM, ms", "Share"]]
        for api, of in results.items():
            figures = (f"{of[key]:.1f}" for key in ("kb", "ours_ms", "theirs_ms"))
            rows.append([api, *figures, f"1/{of['theirs_ms'] / of['ours_ms']:.0f}"])
        print_table(rows)
    return 0 if all(of["ours_ms"] <= TARGET * of["theirs_ms"] for of in results.values()) else 1


if __name__ == "__main__":
    command.run(main)
