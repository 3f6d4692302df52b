"""Reads a journal folder as another program would, and checks what holds for every run."""

import hashlib
import json
from collections import Counter

from harness import schema
from harness.bodies import PRIVATE
from harness.programs import run, warmgate
from harness.waiting import wait_until


class Journal:
    def __init__(self, folder):
        self.folder = folder

    def files(self):
        return sorted([*self.folder.glob("*.jsonl"), *self.folder.glob("*.jsonl.zst")])

    def lines(self):
        """Leaves out a line that is still being written."""
        by_name = {file.name.removesuffix(".zst"): file for file in reversed(self.files())}
        return [
            line for _, file in sorted(by_name.items()) for line in _plain(file).split(b"\n")[:-1]
        ]

    def command(self, name, *arguments, status=0):
        """The output of `warmgate journal NAME` on this folder."""
        result = warmgate("journal", name, self.folder, *arguments)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    def verify(self, *arguments):
        return json.loads(self.command("verify", "--json", *arguments))

    def report(self):
        """The total of `journal report --json`."""
        return json.loads(self.command("report", "--json"))["total"]

    def text(self):
        return b"\n".join(self.lines()).decode()

    def records(self, kind=None, **fields):
        wanted = fields | ({"kind": kind} if kind else {})
        records = map(json.loads, self.lines())
        return [record for record in records if wanted.items() <= record.items()]

    def wait_for(self, kind, **fields):
        """The one record that matches, once it is written."""
        [record] = wait_until(lambda: self.records(kind, **fields), f"{kind} with {fields}")
        return record

    def ended(self, call):
        return self.wait_for("call_ended", client_rid=call.id)

    def ending(self, call):
        record = self.ended(call)
        return record["terminal"], record.get("reason")

    def verdicts(self, *calls):
        return [self.ended(call)["gate"] for call in calls]

    def failed_attempts(self, call):
        """The endpoint and the reason of each, once the call has ended."""
        records = self.records("attempt_failed", rid=self.ended(call)["rid"])
        return [(record["endpoint"], record["reason"]) for record in records]

    def states(self, endpoint):
        """Each state that the endpoint has entered so far."""
        return [record["state"] for record in self.records("endpoint_changed", endpoint=endpoint)]

    def wait_for_states(self, endpoint, *states):
        wait_until(lambda: len(self.states(endpoint)) >= len(states), f"the states {states}")
        assert self.states(endpoint) == list(states)

    def holds(self, call):
        """The call's prefix_held records, once it has ended."""
        return self.records("prefix_held", rid=self.ended(call)["rid"])

    def audit(self):
        """Only for a journal whose writer has stopped."""
        self.verify()
        records = self.records()
        assert records[-1]["kind"] == "run_closed"
        schema.check(records)
        assert PRIVATE not in self.text()
        self._audit_chain()
        # What is missing on purpose is left to `verify`, which weighs it against the counts.
        if records[0]["seq"] == 0 and not self.records("records_dropped"):
            self._audit_calls()
            self._audit_prewarms()

    def _audit_chain(self):
        lines = self.lines()
        first = json.loads(lines[0])
        digest = first["prev"] if first["seq"] else "0" * 64
        for seq, line in enumerate(lines, first["seq"]):
            record = json.loads(line)
            assert (record["v"], record["seq"], record["prev"]) == (1, seq, digest)
            digest = hashlib.sha256(line).hexdigest()

    def _audit_calls(self):
        began, ended = self.records("call_began"), self.records("call_ended")
        assert _count("rid", began) == _count("rid", ended) == _once("rid", began)
        for record in (record for record in ended if record.get("reason") != "crash"):
            assert sum(record["phases_us"].values()) == record["total_us"], record
            assert min(record["phases_us"].values(), default=0) >= 0, record
            assert record.get("reason") != "internal", record

    def _audit_prewarms(self):
        began, ended = self.records("prewarm_began"), self.records("prewarm_ended")
        costs = [record for record in self.records() if "sent" in record]
        assert _count("warm_id", began) == _count("warm_id", ended) == _once("warm_id", began)
        assert _count("warm_id", costs) == _once("warm_id", began)


def _plain(file):
    if file.suffix != ".zst":
        return file.read_bytes()
    result = run("zstd", "zstd", "--decompress", "--stdout", file)
    assert result.returncode == 0, result.stderr
    return result.stdout


def _count(field, records):
    return Counter(record[field] for record in records)


def _once(field, records):
    return Counter({record[field] for record in records})
