"""A disk and a wall clock that misbehave on demand, through tests/journal/machine_faults.cc."""

import contextlib

from harness.programs import WARMGATE
from harness.waiting import wait_until


class Machine:
    def __init__(self, folder):
        library = WARMGATE.with_name("libmachine_faults.so")
        assert library.exists(), "build the target machine_faults"
        folder.mkdir()
        self._folder = folder
        self.env = {
            "LD_PRELOAD": str(library),
            "WARMGATE_FAULTS": str(folder),
            "ASAN_OPTIONS": "verify_asan_link_order=0",
        }

    @contextlib.contextmanager
    def disk(self, fault):
        """`fault` is "full", "sync-fails" or "sync-stalls"."""
        (self._folder / "stalled").unlink(missing_ok=True)
        (self._folder / fault).touch()
        try:
            yield
        finally:
            (self._folder / fault).unlink()

    def wait_for_stall(self):
        wait_until((self._folder / "stalled").exists, "a sync to stall")

    def set_clock(self, seconds_off):
        (self._folder / "next-clock").symlink_to(str(seconds_off))
        (self._folder / "next-clock").replace(self._folder / "clock")
