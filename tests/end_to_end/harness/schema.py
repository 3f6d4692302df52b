"""The published JSON Schema of the journal's records."""

import json

import jsonschema_rs

from harness.programs import ROOT

SCHEMA = json.loads((ROOT / "docs/journal.schema.json").read_text())
KINDS = [case["if"]["properties"]["kind"]["const"] for case in SCHEMA["allOf"]]


def _closed(part):
    if isinstance(part, list):
        return [_closed(item) for item in part]
    if not isinstance(part, dict):
        return part
    closing = {"unevaluatedProperties": False} if part.get("type") == "object" else {}
    return {name: _closed(value) for name, value in part.items()} | closing


PUBLISHED = jsonschema_rs.validator_for(SCHEMA)
# What this release writes may hold nothing that the schema does not describe.
_EXACT = jsonschema_rs.validator_for(_closed(SCHEMA))


def check(records):
    for record in records:
        assert record["kind"] in KINDS
        assert _EXACT.is_valid(record), (record, next(_EXACT.iter_errors(record)).message)
