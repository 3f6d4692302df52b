"""Reads a journal folder as another program would, and checks what holds for every run."""

import hashlib
import json
from collections import Counter

from harness.bodies import PRIVATE
from harness.programs import warmgate
from harness.waiting import wait_until


class Journal:
    def __init__(self, folder):
        self.folder = folder

    def files(self):
        return sorted(self.folder.glob("*.jsonl"))

    def lines(self):
        """Leaves out a line that is still being written."""
        return [line for file in self.files() for line in file.read_bytes().split(b"\n")[:-1]]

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
        verify = warmgate("journal", "verify", self.folder)
        assert verify.returncode == 0, verify.stdout + verify.stderr
        assert self.records()[-1]["kind"] == "run_closed"
        assert PRIVATE not in self.text()
        self._audit_chain()
        self._audit_calls()
        self._audit_prewarms()

    def _audit_chain(self):
        digest = "0" * 64
        for seq, line in enumerate(self.lines()):
            record = json.loads(line)
            assert (record["v"], record["seq"], record["prev"]) == (1, seq, digest)
            digest = hashlib.sha256(line).hexdigest()

    def _audit_calls(self):
        began, ended = self.records("call_began"), self.records("call_ended")
        assert _count("rid", began) == _count("rid", ended) == _once("rid", began)
        for record in ended:
            assert sum(record["phases_us"].values()) == record["total_us"], record
            assert min(record["phases_us"].values(), default=0) >= 0, record
            assert record.get("reason") != "internal", record

    def _audit_prewarms(self):
        began, ended = self.records("prewarm_began"), self.records("prewarm_ended")
        costs = [record for record in self.records() if "sent" in record]
        assert _count("warm_id", began) == _count("warm_id", ended) == _once("warm_id", began)
        assert _count("warm_id", costs) == _once("warm_id", began)


def _count(field, records):
    return Counter(record[field] for record in records)


def _once(field, records):
    return Counter({record[field] for record in records})
