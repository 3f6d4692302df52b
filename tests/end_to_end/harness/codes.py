"""The source's table of codes, and what the operator's views count under each."""

import re
from typing import NamedTuple

from harness.client import metrics
from harness.programs import ROOT

# The members of /v1/load that go by code, and their families in /metrics.
FAMILIES = {
    "waiting_by_reason": "requests_waiting_by_reason",
    "refusals": "request_refusals_total",
    "failures": "request_failures_total",
    "cancellations": "request_cancellations_total",
    "failed_attempts": "failed_attempts_total",
}


class Code(NamedTuple):
    is_wait: bool
    terminal: str | None
    status: int


def _read_codes():
    header, source = (ROOT.joinpath(f"journal/codes.{end}").read_text() for end in ("h", "cc"))
    waits, total = (
        int(re.search(rf"{name} = (\d+);", header)[1]) for name in ("kWaitCodeCount", "kCodeCount")
    )
    rows = re.findall(r'\{Code::\w+,\s*"(\w+)",\s*(?:kNeverEnds|Terminal::(\w+)),\s*(\d+),', source)
    assert len(rows) == total, "a row of journal/codes.cc has a form that this does not read"
    return {
        name: Code(position < waits, terminal.lower() or None, int(status))
        for position, (name, terminal, status) in enumerate(rows)
    }


CODES = _read_codes()


def series_in_load(gateway):
    load = gateway.load()
    return {(family, code): count for family in FAMILIES for code, count in load[family].items()}


def series_in_metrics(gateway):
    samples = metrics(gateway.admin).items()
    return {
        (family, match[1]): count
        for family, name in FAMILIES.items()
        for series, count in samples
        if (match := re.fullmatch(rf'warmgate_{name}\{{reason="(\w+)"\}}', series))
    }


def views(gateway):
    """What /v1/load and then /metrics count, by family and code, without the zeros."""
    return [
        {series: count for series, count in read(gateway).items() if count}
        for read in (series_in_load, series_in_metrics)
    ]


def counts(gateway):
    """As `views`, for a gateway at rest: they must agree."""
    in_load, in_metrics = views(gateway)
    assert in_load == in_metrics
    return in_load
