"""Waiting for a condition. A deadline only bounds a failure; no test depends on its length."""

import time

DEADLINE_S = 30
POLL_INTERVAL_S = 0.01


def wait_until(condition, what, deadline_s=DEADLINE_S):
    """Returns the first true value of `condition()`."""
    give_up_at = time.monotonic() + deadline_s
    while not (value := condition()):
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        time.sleep(POLL_INTERVAL_S)
    return value
