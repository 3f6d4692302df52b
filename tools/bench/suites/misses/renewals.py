"""The bill of recorded sessions at the simulated Anthropic, with renewals and without."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from random import Random
from typing import Any

from lib import warmgate
from lib.command import BenchError
from lib.servers import API_KEY, HOST, get
from suites.cost.rig import new_folder
from suites.fleet.engines import simulated

SPEED = 150
LIFETIME = f"{300_000 // SPEED}ms"
LONGEST_PAUSE_S = 2.5 * 3600
LONGEST_SESSION_S = 6 * 3600
BLOCK_BYTES = 32  # An eighth of a block's 64 tokens.
STARTS_APART_S = 0.5
PRICES = {"*": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}}
HEADERS = {
    "content-type": "application/json",
    "anthropic-version": "2023-06-01",
    "x-api-key": API_KEY,
}


def _body(texts: list[str]) -> bytes:
    blocks: list[dict[str, object]] = [{"type": "text", "text": text} for text in texts]
    blocks[0]["cache_control"] = blocks[-1]["cache_control"] = {"type": "ephemeral"}
    messages = [{"role": "user", "content": blocks}]
    return json.dumps(
        {"model": "claude-sonnet-4-6", "max_tokens": 1, "messages": messages}
    ).encode()


def _turns(file: Path) -> list[tuple[float, list[str]]]:
    """When each turn is sent, and its text. It adds a block to what it has of an earlier one."""
    session = json.loads(file.read_bytes())
    opening = (session["tool_tokens"] + session["system_tokens"]) // 64
    turns, at, last_t = [], 0.0, 0.0
    ends: set[tuple[int, int]] = set()
    texts: dict[tuple[int, int], str] = {}
    for request in (each for each in session["requests"] if each.get("hash_ids")):
        at += min(max(request["t"] - last_t, 0), LONGEST_PAUSE_S)
        last_t, ids = request["t"], request["hash_ids"]
        if at > LONGEST_SESSION_S:
            break
        ends |= {(end, ids[end - 1]) for end in (opening, len(ids)) if 0 < end <= len(ids)}
        blocks, start = [], 0
        for end in (end for end, block in enumerate(ids, 1) if (end, block) in ends):
            name = (start, ids[end - 1])
            if name not in texts:
                size = (end - start) * BLOCK_BYTES // 2
                texts[name] = Random(f"{file.name} {name}").randbytes(size).hex()
            blocks.append(texts[name])
            start = end
        turns.append((at / SPEED, blocks))
    return turns


def _play(port: int, began: float, turns: list[tuple[float, list[str]]]) -> None:
    with closing(HTTPConnection(HOST, port, timeout=60)) as connection:
        for at, texts in turns:
            if (pause := began + at - time.monotonic()) > 1:
                connection.close()
            time.sleep(max(pause, 0))
            connection.request("POST", "/v1/messages", _body(texts), HEADERS)
            response = connection.getresponse()
            if (answer := response.read()) and response.status != 200:
                raise BenchError(f"a turn got {response.status}: {answer!r}")


def _bill(binary: Path, sessions: Path, renew: bool) -> tuple[float, int, dict[str, Any]]:
    flags = f"--provider anthropic --cache-lifetime {LIFETIME} --prefill-rate 100000000"
    endpoint = {"engine": "anthropic", "cache": {"lifetime": LIFETIME}, "prices": PRICES}
    played = [_turns(file) for file in sorted(sessions.iterdir())]
    with new_folder() as folder:
        with (
            simulated(binary, 1, [*flags.split(), "--step-time", "100us"], folder) as provider,
            warmgate.serve(
                binary,
                folder,
                *provider.ports,
                endpoint=endpoint,
                route={"prewarm": {"renew": renew}},
            ) as gateway,
        ):
            starts = [time.monotonic() + STARTS_APART_S * n for n in range(len(played))]
            with ThreadPoolExecutor(len(played)) as pool:
                list(pool.map(partial(_play, gateway.port), starts, played))
            # The last sessions' renewals are paid for too.
            time.sleep(LONGEST_PAUSE_S / SPEED)
            metrics = get(provider.ports[0], "/metrics") or ""
        [micros] = re.findall(r"^sim_cost_usd_micros_total (\S+)", metrics, re.MULTILINE)
        sent = warmgate.journal_summary(binary, folder, "report")["total"]["prewarms"]["cause"]
        return (
            float(micros) / 1e6,
            sent.get("renew", 0),
            warmgate.journal_summary(binary, folder, "misses"),
        )


def renewals(binary: Path, sessions: Path) -> tuple[list[list[str]], bool]:
    """Each session's main agent is replayed at its recorded times, 150 times as fast, with an
    eighth of its tokens and answers of one token. The cache's lifetime is scaled to match. Pauses
    are cut to 2.5 hours and sessions to 6. A turn marks its opening and its end. The bill is the
    provider's own count, renewals included.
    """
    with ThreadPoolExecutor() as pool:
        plain, renewed = pool.map(partial(_bill, binary, sessions), (False, True))
    rows = [["", "Bill", "Renewals", "Lapsed tokens"]]
    for name, (bill, sent, misses) in {"renew: false": plain, "renew: true": renewed}.items():
        lapsed = sum(each["tokens"] for each in misses["causes"] if each["cause"] == "lapsed")
        rows.append([name, f"${bill:.2f}", str(sent), str(lapsed)])
    for each in plain[2]["bills"]:
        rows.append(
            [f"predicted, {each['meaning']}", f"${each['estimated_usd_micros'] / 1e6:.2f}", "", ""]
        )
    return rows, renewed[0] < plain[0]
