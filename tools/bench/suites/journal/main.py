"""Measures what each `journal.sync` costs, and how fast a large journal is read.

wrk sends 1 KB chat calls through a gateway with default settings, to an nginx that answers at once.
All three share the machine's CPUs. The modes take turns, and their median calls a second are
compared: over 256 connections, and over one, where each call waits for its own syncs.

The same load then fills a journal, in which each call has its own client_rid. `verify`, `report`
and `show` read it with plain files, and again once the gateway has compressed them. The journals go
under TMPDIR, which must be a real disk with about 6 GB free. A missed target gives status 1.
"""

import argparse
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, TemporaryFile

from lib import agent_traffic, command, warmgate, wrk
from peers import nginx
from suites.journal.readers import Readers, Timing

MODES = ("interval", "durable", "strict")
CONNECTIONS = 256
BODY_BYTES = 1024
LEAST_RATIO = 0.5  # To `interval`, over many connections.
FILL_STEP_S = 10
SERIALS_IN_STEP = 10**8
ARCHIVE_LIMIT_S = 1800
PRICED = {"prices": {"*": {"input": 3, "output": 15}}}


@dataclass(frozen=True)
class Rig:
    binary: Path
    engine_port: int
    load: wrk.Load

    @contextmanager
    def serve(self, folder: Path, **journal: object) -> Iterator[warmgate.Gateway]:
        with warmgate.serve(
            self.binary, folder, self.engine_port, settings={"journal": journal}, endpoint=PRICED
        ) as gateway:
            yield gateway

    def calls_per_s(self, sync: str, seconds: int) -> float:
        with (
            TemporaryDirectory(prefix="warmgate-bench-") as path,
            self.serve(Path(path), sync=sync) as gateway,
        ):
            calls = self.load.send(gateway.port, seconds, 0).calls
            time.sleep(0.2)
            gateway.check_journal(calls)
        command.progress(f"{sync}: {calls / seconds:,.0f} calls a second")
        return calls / seconds

    def fill(self, folder: Path, records: int) -> list[str]:
        """Returns the ids of some calls, from the journal's start to its end."""
        ids: list[str] = []
        calls = 0
        with self.serve(folder) as gateway:
            while 2 * calls < records:
                first_serial = len(ids) * SERIALS_IN_STEP
                sent = self.load.send(gateway.port, FILL_STEP_S, first_serial).calls
                ids.append(f"call-{first_serial + sent // 2:012}")
                calls += sent
                command.progress(f"{2 * calls:,} records")
            wait_until_archived(gateway, folder / "journal", "*.jsonl")
        return [ids[0], ids[len(ids) // 2], ids[-1]]


def wait_until_archived(gateway: warmgate.Gateway, journal: Path, closed: str) -> None:
    """Until every file but the current one has this form, and a filter made for it."""

    def is_archived() -> bool:
        *files, _ = sorted(journal.glob("*.jsonl*"))
        filters = (journal / f"{file.name.split('.')[0]}.ids" for file in files)
        return all(
            file.match(closed) and ids.exists() and ids.stat().st_mtime >= file.stat().st_mtime
            for file, ids in zip(files, filters, strict=True)
        )

    gateway.process.wait_for(is_archived, "closed files to be archived", ARCHIVE_LIMIT_S)


def sync_ms() -> float:
    """The median time of a sync after a small append, which is what a call waits for."""
    samples = []
    with TemporaryFile(buffering=0) as file:
        for _ in range(200):
            file.write(b"x" * 16_384)
            began = time.monotonic()
            os.fsync(file.fileno())
            samples.append(1000 * (time.monotonic() - began))
    return median(samples)


def gigabytes(journal: Path, pattern: str) -> float:
    return sum(file.stat().st_size for file in journal.glob(pattern)) / 1e9


def measure_readers(rig: Rig, records: int) -> tuple[list[Timing], dict[str, float]]:
    with TemporaryDirectory(prefix="warmgate-bench-") as path:
        folder, journal = Path(path), Path(path, "journal")
        readers = Readers(rig.binary, journal, records, rig.fill(folder, records))
        sizes_gb = {"plain": gigabytes(journal, "*.jsonl"), "filters": gigabytes(journal, "*.ids")}
        timings = readers.peers() + readers.measure("plain")
        with rig.serve(folder, compress=True) as gateway:
            wait_until_archived(gateway, journal, "*.zst")
        sizes_gb["compressed"] = gigabytes(journal, "*.zst")
        return timings + readers.measure("compressed"), sizes_gb


def measure_modes(rig: Rig, runs: int, seconds: int) -> dict[str, list[float]]:
    rates: dict[str, list[float]] = {sync: [] for sync in MODES}
    for run in range(runs):
        for sync in reversed(MODES) if run % 2 else MODES:
            rates[sync].append(rig.calls_per_s(sync, seconds))
    return rates


def parse_options() -> argparse.Namespace:
    parser = command.new_parser("journal", __doc__)
    parser.add_argument(
        "--records", type=command.positive, default=10**7, help="at least (default: 10,000,000)"
    )
    parser.add_argument(
        "--runs", type=command.positive, default=5, help="for each sync mode (default: 5)"
    )
    parser.add_argument(
        "--seconds", type=command.positive, default=5, help="of load in each run (default: 5)"
    )
    parser.add_argument("--no-readers", action="store_true", help="only compare the sync modes")
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    with TemporaryDirectory(prefix="warmgate-bench-") as path:
        body = Path(path, "body.json")
        body.write_bytes(agent_traffic.conversation(BODY_BYTES, 0))
        with nginx.engine(Path(path), agent_traffic.completion(BODY_BYTES), []) as engine:
            rig = Rig(options.warmgate, engine.ports[0], wrk.Load("named", [body], [], CONNECTIONS))
            alone = replace(rig, load=replace(rig.load, connections=1))
            one_sync_ms = sync_ms()
            rates = measure_modes(rig, options.runs, options.seconds)
            lone_rates = measure_modes(alone, options.runs, options.seconds)
            timings, sizes_gb = (
                ([], {}) if options.no_readers else measure_readers(rig, options.records)
            )

    ratios = {sync: median(rates[sync]) / median(rates["interval"]) for sync in MODES}
    lone_ms = {sync: 1000 / median(lone_rates[sync]) for sync in MODES}
    if options.json:
        writing = {"calls_per_s": rates, "ratios": ratios, "lone_call_ms": lone_ms}
        reading = {"sizes_gb": sizes_gb, "readers": [asdict(timing) for timing in timings]}
        print(json.dumps(writing | {"sync_ms": one_sync_ms} | reading, indent=2))
    else:
        for sync, runs in rates.items():
            print(
                f"{sync}: {median(runs):,.0f} calls a second ({min(runs):,.0f}-{max(runs):,.0f}), "
                f"{ratios[sync]:.2f} of interval's; a lone call takes {lone_ms[sync]:.2f} ms"
            )
        print(f"A sync takes {one_sync_ms:.2f} ms\n")
    if timings and not options.json:
        print(", ".join(f"{form} {size:.3f} GB" for form, size in sizes_gb.items()))
        header = ["", "seconds", "records/s", "peak MB", ""]
        command.print_table([header, *(timing.as_row() for timing in timings)])
    missed = min(ratios.values()) < LEAST_RATIO or any(timing.met is False for timing in timings)
    return int(missed)


if __name__ == "__main__":
    command.run(main)
