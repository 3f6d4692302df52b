"""A journal of format version 1, which every release must read whole, and the manual's use of it.

Never change tests/journal/version-1. A later format gets a folder of its own.
"""

import csv
import json
import os
import re
import shutil
import subprocess

import duckdb
import pytest

from harness import schema
from harness.journal import Journal
from harness.programs import ROOT, WARMGATE, find_program

HEAD = "b768ac5332958baad66707f67d730e773cf679f7c5b28f610583bf1189af4f6f"
LATER_KINDS = {"admin_action", "spend", "saving", "durability_changed"}
RECORDS = 42
AUDITING = (ROOT / "docs/auditors/auditing.md").read_text()


@pytest.fixture
def kept(tmp_path):
    return Journal(shutil.copytree(ROOT / "tests/journal/version-1", tmp_path / "journal"))


def exported(journal, table):
    out = journal.folder.with_name(f"{table}.csv")
    journal.command("export", "--format", "csv", "--table", table, "--out", out)
    return list(csv.DictReader(out.read_text().splitlines()))


def test_a_version_1_journal_reads_whole(kept):
    records = kept.records()
    assert {record["kind"] for record in records} == set(schema.KINDS) - LATER_KINDS
    assert all(map(schema.PUBLISHED.is_valid, records))
    assert kept.verify("--head", HEAD)["records"] == len(records) == RECORDS
    tail = kept.command("tail", "--no-follow", "--json", "-n", "1000")
    assert list(map(json.loads, tail.splitlines())) == records
    assert len(exported(kept, "events")) == RECORDS
    calls = {record["rid"] for record in records if "rid" in record}
    assert {row["rid"] for row in exported(kept, "requests")} == calls
    assert json.loads(kept.command("report", "--json"))["total"]["calls"]["count"] == len(calls)
    for rid in calls:
        [call] = json.loads(kept.command("show", rid, "--json"))["calls"]
        assert call["records"] == kept.records(rid=rid)


def test_a_gateway_continues_a_version_1_journal(kept, start, fake):
    start(fake.url, journal={"dir": str(kept.folder)}).stop()
    assert kept.verify("--head", HEAD)["records"] > RECORDS


def test_the_schema_allows_what_is_new_and_refuses_what_is_wrong(kept):
    record = kept.records("call_ended", client_rid="bob")[0]
    assert schema.PUBLISHED.is_valid(record | {"new_field": 1.5})
    assert schema.PUBLISHED.is_valid(record | {"kind": "new_kind", "total_us": "its own"})
    for wrong in ({"total_us": 1.5}, {"terminal": "fine"}, {"prev": "0"}, {"rid": None}):
        assert not schema.PUBLISHED.is_valid(record | wrong), wrong
    for undescribed in ({"new_field": 1}, {"usage": {"new_count": 1}}, {"warm_id": "w"}):
        with pytest.raises(AssertionError):
            schema.check([record | undescribed])


def test_the_reference_names_every_kind_and_field():
    reference = (ROOT / "docs/auditors/journal-format.md").read_text()
    fields = [
        part.get("properties", {}) for part in (schema.SCHEMA, *schema.SCHEMA["$defs"].values())
    ]
    names = {*schema.KINDS, *(name for each in fields for name in each)}
    assert {name for name in names if not re.search(f'[`"]{name}[`":]', reference)} == set()


@pytest.mark.parametrize("table", ["requests", "waits", "prewarms", "events", "meta"])
def test_the_manual_lists_each_tables_columns(kept, table):
    columns = re.search(rf"(?m)^\| `{table}` \|.*\|(.*)\|$", AUDITING)[1]
    listed = re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", columns))
    assert listed == list(exported(kept, table)[0])


def test_the_manuals_commands_print_what_it_shows(kept):
    for program in ("jq", "sqlite3", "zstd"):
        find_program(program, otherwise=f"no {program}: on Debian, install {program}")
    blocks = re.findall(r"(?s)```console\n(.*?)```", AUDITING)
    assert len(blocks) >= 6
    for block in blocks:
        script = "\n".join(re.findall(r"(?m)^\$ (.*)", block))
        result = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=kept.folder.parent,
            env=os.environ | {"PATH": f"{WARMGATE.parent}:{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        )
        assert (result.returncode, result.stdout) == (0, re.sub(r"(?m)^\$ .*\n", "", block))


def test_the_manuals_duckdb_query_gives_what_it_shows(kept, monkeypatch):
    [(query, shown)] = re.findall(r"(?s)```sql\n(.*?)-- (.*?)\n```", AUDITING)
    monkeypatch.chdir(kept.folder.parent)
    [row] = duckdb.connect(config={"autoinstall_known_extensions": False}).sql(query).fetchall()
    assert ", ".join(map(str, row)) == shown
