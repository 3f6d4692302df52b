"""Times the commands that read a journal, beside tools that only read its bytes."""

import json
import os
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile

from lib.command import BenchError, progress

LEAST_RECORDS_PER_S = 300_000
MOST_MB = 200
MOST_SHOW_S = 1.0


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    peak_mb: float
    records_per_s: float | None = None
    met: bool | None = None  # Absent for a peer.

    def as_row(self) -> list[str]:
        rate = f"{self.records_per_s:,.0f}" if self.records_per_s else ""
        verdict = {True: "met", False: "MISSED", None: ""}[self.met]
        return [self.name, f"{self.seconds:.2f}", rate, f"{self.peak_mb:.0f}", verdict]


def run(*command: str | Path, status: int = 0) -> tuple[str, float, float]:
    """The output, the seconds and the peak resident MB."""
    # A child of this process would inherit its peak.
    with NamedTemporaryFile("r") as usage:
        began = time.monotonic()
        result = subprocess.run(
            ["/usr/bin/time", "--format=%M", f"--output={usage.name}", *command],
            capture_output=True,
            text=True,
            check=False,
        )
        seconds = time.monotonic() - began
        if result.returncode != status:
            raise BenchError(f"{command[:3]} ended with {result.returncode}:\n{result.stderr}")
        return result.stdout, seconds, int(usage.read().split()[-1]) * 1024 / 1e6


def evict(folder: Path) -> None:
    """Drops the files from the page cache."""
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@dataclass(frozen=True)
class Readers:
    binary: Path
    folder: Path
    records: int  # At least.
    ids: Sequence[str]

    def peers(self) -> list[Timing]:
        files = sorted(self.folder.glob("*.jsonl"))
        _, hash_s, hash_mb = run("sha256sum", *files)
        _, grep_s, grep_mb = run("grep", "--count", "--fixed-strings", self.ids[0], *files)
        return [
            Timing("sha256sum", hash_s, hash_mb, self.records / hash_s),
            Timing("grep for an id", grep_s, grep_mb),
        ]

    def measure(self, form: str) -> list[Timing]:
        progress(f"reading the {form} journal")
        timings = [self._read_all(form, "verify"), self._read_all(form, "report", "--by=model")]
        for cache in ("cached", "not cached"):
            seconds, peak_mb = max(self._show(each, cache) for each in (*self.ids, None))
            name = f"{form}: slowest show, {cache}"
            timings.append(Timing(name, seconds, peak_mb, met=seconds <= MOST_SHOW_S))
        return timings

    def _read_all(self, form: str, name: str, *flags: str) -> Timing:
        output, seconds, peak_mb = run(self.binary, "journal", name, self.folder, "--json", *flags)
        result = json.loads(output)
        read = result["records"] if name == "verify" else 2 * result["total"]["calls"]["count"]
        if read < self.records or result["records_dropped"] > 0:
            raise BenchError(f"{name} did not find all {self.records} records: {output}")
        met = read / seconds >= LEAST_RECORDS_PER_S and peak_mb < MOST_MB
        return Timing(f"{form}: {name}", seconds, peak_mb, read / seconds, met)

    def _show(self, call_id: str | None, cache: str) -> tuple[float, float]:
        if cache != "cached":
            evict(self.folder)
        command = ("journal", "show", str(self.folder), call_id or "no-such-call")
        output, seconds, peak_mb = run(self.binary, *command, status=0 if call_id else 1)
        if call_id and "Ended ok" not in output:
            raise BenchError(f"show did not find {call_id}:\n{output}")
        return seconds, peak_mb
