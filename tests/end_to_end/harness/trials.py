"""Running `warmgate trial`, and reading what it leaves."""

import json

from harness import client
from harness.programs import warmgate


def arguments(url, out, flags, command="run"):
    """A busy machine may delay an offer, and that must not fail a test."""
    given = dict(zip(flags.split()[::2], flags.split()[1::2], strict=True))
    usual = {
        "--url": url,
        "--out": str(out),
        "--model": "sim",
        "--workload": "cold",
        **({} if "--rates" in given else {"--rate": "1000"}),
        "--requests": "3",
        "--input-tokens": "32",
        "--output-tokens": "4",
        "--max-lag": "1m",
    }
    return ["trial", command, *(word for pair in (usual | given).items() for word in pair)]


def through(gateway, out, flags, command="run"):
    admin = client.url_of(gateway.admin)
    return arguments(client.url_of(gateway.address), out, f"--admin {admin} {flags}", command)


def read(path):
    return json.loads(path.read_text())


def results(out):
    records = map(json.loads, (out / "requests.jsonl").read_text().splitlines())
    return read(out / "summary.json"), sorted(records, key=lambda record: record["sequence"])


def report(*command, status=0, **settings):
    """What a command prints with --json."""
    result = warmgate(*command, "--json", **settings)
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def reconcile(out, *gateways, status=0):
    journals = [gateway.journal.folder for gateway in gateways]
    return report("trial", "reconcile", out, "--journal", *journals, status=status)
