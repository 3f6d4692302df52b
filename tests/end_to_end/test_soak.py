"""Everything at once. tools/check-long runs the long tests under each sanitizer and in release."""

import os
import time
from statistics import median

import pytest

from harness.soak import Soak
from harness.usage import memory_mib, open_files
from harness.waiting import wait_until

SECONDS = int(os.environ.get("WARMGATE_SOAK_SECONDS", "120"))


@pytest.fixture
def soak(start, launch, behind_nghttpx, ca, tmp_path):
    return Soak(start, launch, behind_nghttpx, ca, tmp_path)


def run_for_the_set_time(soak):
    """Returns the gateway's memory and open files at each second."""
    samples = []
    with soak.under_load():
        for second in range(SECONDS):
            time.sleep(1)
            soak.reload()
            if second % 3 == 0:
                soak.restart_an_endpoint()
            samples.append((memory_mib(soak.gateway.pid), len(open_files(soak.gateway.pid))))
    terminals = soak.check_the_books()
    print(f"soak: {soak.calls} calls and {SECONDS} reloads: {dict(terminals)}")
    assert terminals["ok"] > soak.calls / 2
    assert {"cancelled", "failed"} <= terminals.keys()
    return samples


@pytest.mark.concurrency
def test_every_call_ends_once_through_reloads_and_restarts(soak):
    with soak.under_load():
        for step in range(1, 13):
            wait_until(lambda step=step: soak.calls >= 40 * step, "more calls")
            soak.reload()
            if step % 3 == 0:
                soak.restart_an_endpoint()
    assert soak.check_the_books().keys() >= {"ok", "cancelled"}


@pytest.mark.long
def test_a_long_soak_keeps_the_books(soak):
    run_for_the_set_time(soak)


@pytest.mark.long
def test_a_long_soak_leaves_memory_flat(soak):
    samples = run_for_the_set_time(soak)
    quarter = len(samples) // 4
    second, last = samples[quarter : 2 * quarter], samples[-quarter:]
    (early_mib, early_files), (late_mib, late_files) = (
        map(median, zip(*part, strict=True)) for part in (second, last)
    )
    print(f"soak: {early_mib:.1f} MiB in the second quarter, {late_mib:.1f} MiB in the last")
    assert late_mib < early_mib * 1.1
    assert late_files < early_files * 1.5
