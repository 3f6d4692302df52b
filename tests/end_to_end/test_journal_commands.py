"""show, verify, tail, report, export and index, on journals that gateways wrote."""

import csv
import json
import sqlite3
import stat
from contextlib import closing

import pytest

from harness.bodies import DONE, FINISH, delta, sharer, short, usage
from harness.programs import WARMGATE, Server, run, warmgate
from harness.wire import event

PRICED = {"prices": {"*": {"input": 3, "output": 15, "cache_read": 0.3}}}
SMALL_FILES = {"rotate": "2KiB", "compress": True}
HOSTILE_MODEL = "=cmd()\x1b]0;title\x07\x9b2J\u202e\nterminal=ok"


def query(database, sql):
    with closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(sql)]


@pytest.fixture
def burst(start, fake):
    """A stopped gateway that held two calls, one of them streamed, behind a pre-warm."""
    gateway = start(fake.url, endpoint=PRICED, route={"prewarm": {"mode": "always"}})
    headers = {"x-request-id": "plain", "x-trace-id": "trace"}
    plain = gateway.send_held(sharer("a"), headers=headers)
    streamed = gateway.send_held(sharer("b", stream=True), headers={"x-request-id": "streamed"})
    fake.take_prewarm().answer(usage=usage(1500))
    fake.take(plain).answer(id="theirs", usage=usage(1510, 1500, 10) | {"cost": 0.002})
    counted = event({"choices": [], "usage": usage(1520, 1500, 5)})
    fake.take(streamed).end_stream(delta(), FINISH, counted, DONE)
    assert plain.response().json()["id"] == "theirs"
    streamed.response().read()
    gateway.stop()
    return gateway.journal


def test_show_finds_a_call_by_each_of_its_ids(burst):
    ended = burst.wait_for("call_ended", client_rid="plain")
    story = burst.command("show", "plain")
    for other in (ended["rid"], "theirs", "trace"):
        assert burst.command("show", other) == story
    by_warmer = burst.command("show", burst.wait_for("prewarm_began")["warm_id"])
    assert "which 2 calls waited for" in by_warmer
    assert story in by_warmer
    [call] = json.loads(burst.command("show", "theirs", "--json"))["calls"]
    assert call["records"] == burst.records(rid=ended["rid"])


def test_report_nets_the_savings_of_the_prewarms_cost(burst):
    total = json.loads(burst.command("report", "--json", "--since", "1h"))["total"]
    assert total["calls"]["gate"] == {"held": 2}
    assert total["calls"]["waits"]["prefix_held"]["total_us"] == sum(
        record["waited_us"] for record in burst.records("prefix_held")
    )
    assert total["calls"]["cost"] == {
        "estimated_usd_micros": 30 * 3 + 900 + 15 * 15,
        "estimated": 2,
        "billed_usd_micros": 2000,
        "billed": 1,
        "unpriced": 0,
        "unknown": 0,
    }
    assert total["prewarms"]["cost"]["estimated_usd_micros"] == 4515
    # Only the pre-warm's sender is known to have missed, on an engine of no known kind.
    assert total["savings"]["net_estimated_usd_micros"] == 4050 - 4515
    assert (total["savings"]["unknown"], total["savings"]["lower_bound"]) == (1, True)
    for by, name in (("model", "m"), ("endpoint", "e0"), ("key", None)):
        [group] = json.loads(burst.command("report", "--json", "--by", by))["groups"]
        assert (group.pop(by, None), group) == (name, total)
    assert "calls          0" in burst.command("report", "--until", "1h")


def test_export_gives_a_database_with_seconds_and_nulls(burst, tmp_path):
    out = tmp_path / "journal.db"
    burst.command("export", "--format", "sqlite", "--out", out)
    assert stat.S_IMODE(out.stat().st_mode) == 0o600
    plain, streamed = query(out, "SELECT * FROM requests ORDER BY client_rid")
    record = burst.wait_for("call_ended", client_rid="streamed")
    expected = {
        "schema_version": 1,
        "trace_id": None,
        "arrival_ts": record["arrival_ts_us"] / 1e6,
        "terminal_state": "ok",
        "reason": None,
        "prompt_tokens": 1520,
        "tokens_out": 5,
        "cache_hit_tokens": 1500,
        "held_s": record["waits_us"]["prefix_held"] / 1e6,
        "queue_wait_s": 0.0,
        **{f"{name}_s": record[f"{name}_us"] / 1e6 for name in ("ttft", "tpot", "total")},
    }
    assert streamed.items() >= expected.items()
    assert (plain["trace_id"], plain["ttft_s"], plain["billed_usd_micros"]) == ("trace", None, 2000)
    assert [row["record"] for row in query(out, "SELECT * FROM events")] == burst.text().split("\n")
    assert len(query(out, "SELECT * FROM waits JOIN prewarms USING (warm_id)")) == 2
    closed = burst.wait_for("run_closed")
    assert query(out, "SELECT run_id, rows_written, rows_dropped, closed FROM meta") == [
        {"run_id": closed["run"], "rows_written": closed["seq"], "rows_dropped": 0, "closed": 1}
    ]


def test_export_has_a_row_for_a_call_that_is_still_running(gateway, fake, tmp_path):
    call = gateway.send(short())
    fake.take(call)
    gateway.journal.wait_for("call_began")
    gateway.journal.command("export", "--format", "sqlite", "--out", tmp_path / "db")
    assert query(tmp_path / "db", "SELECT client_rid, terminal_state, held_s FROM requests") == [
        {"client_rid": call.id, "terminal_state": None, "held_s": None}
    ]
    assert query(tmp_path / "db", "SELECT closed FROM meta") == [{"closed": 0}]


def test_export_replaces_a_file_only_when_told_to_and_only_whole(burst, tmp_path):
    out = tmp_path / "out.csv"
    out.write_text("mine")
    burst.command("export", "--format", "csv", "--out", out, status=1)
    burst.command("export", tmp_path / "absent", "--format=csv", "--out", out, "--force", status=1)
    assert [file.read_text() for file in tmp_path.glob("*out*")] == ["mine"]
    for refused in ("-", burst.files()[0], burst.folder / "new.jsonl"):
        burst.command("export", "--format", "csv", "--out", refused, "--force", status=1)
    burst.command("export", "--format", "CSV", "--table", "waits", "--out", out, "--force")
    assert [row["reason"] for row in csv.DictReader(out.read_text().splitlines())] == [
        "prefix_held"
    ] * 2


def test_a_clients_text_stays_text_everywhere(gateway, tmp_path):
    call = gateway.send(short(model=HOSTILE_MODEL), headers={"x-request-id": "@SUM(A1)"})
    assert gateway.journal.ended(call)["model"] == HOSTILE_MODEL
    journal, out = gateway.journal, tmp_path / "out.csv"
    journal.command("export", "--format", "csv", "--out", out)
    [row] = csv.DictReader(out.read_text().splitlines())
    assert (row["client_rid"], row["model"][:7]) == ("'@SUM(A1)", "'=cmd()")
    commands = [("show", call.id), ("tail", "--no-follow"), ("report", "--by", "model")]
    texts = [journal.command(*each, *flags) for each in commands for flags in ([], ["--json"])]
    for text in (out.read_text(), *texts):
        assert "=cmd()" in text
        assert text.replace("\n", "").isprintable()
        assert "\nterminal=ok" not in text


def test_tail_follows_with_filters_across_rotation(start, fake, tmp_path, cleanup):
    gateway = start(fake.url, journal=SMALL_FILES)
    flags = ["--json", "--kind", "call_ended", "--terminal", "ok", "-n", "100"]
    tail = Server([WARMGATE, "journal", "tail", gateway.journal.folder, *flags], tmp_path / "tail")
    cleanup.callback(tail.kill)
    calls = []
    for number in range(12):
        assert gateway.send(short(model="unknown")).response().status == 404
        calls.append(gateway.send(short(number)))
        fake.serve(calls[-1])
        if number == 0:
            tail.wait_for_log(calls[0].id)
    tail.wait_for_log("\n", len(calls))
    assert [json.loads(line)["client_rid"] for line in tail.log().splitlines()] == [
        call.id for call in calls
    ]
    gateway.stop()
    assert len(gateway.journal.files()) > 5


def test_the_head_that_load_gives_proves_the_journal_up_to_there(start, fake):
    gateway = start(fake.url, journal={"sync": "strict", "rotate": "2KiB"})
    fake.serve(gateway.send(short()))
    load = gateway.load()["journal"]
    fake.serve(gateway.send(short()))
    gateway.stop()
    assert (
        gateway.journal.verify("--head", load["head"])["given_head_seq"] == load["rows_written"] - 1
    )
    assert "cut or rewritten" in gateway.journal.command("verify", "--head", "a" * 64, status=1)
    gateway.journal.command("verify", "--head", "abc", status=2)


def test_retention_leaves_a_journal_that_verifies(start_doomed, fake, machine):
    machine.set_clock(-100 * 86_400)
    old = start_doomed(fake.url, env=machine.env, journal=SMALL_FILES)
    calls = [old.send(short(number)) for number in range(8)]
    fake.serve(*calls)
    old.stop()
    files = len({file.name.split(".")[0] for file in old.journal.files()})

    new = start_doomed(fake.url, journal={"retain": "90d"})
    new.wait_for(lambda: len(list(new.journal.folder.glob("*.jsonl*"))) == 2, "old files to go")
    new.stop_and_audit()
    assert len(new.journal.records("file_removed")) == files - 1
    assert new.journal.verify().items() >= {("verdict", "intact"), ("runs", 2)}
    assert "where the files now start" in new.journal.command("report")


def test_a_clock_that_was_behind_does_not_age_the_files_before(start_doomed, fake, machine):
    for days_off in (-200, -200, 0, -100):
        machine.set_clock(days_off * 86_400)
        earlier = start_doomed(fake.url, env=machine.env)
        earlier.stop()
    oldest, *others = earlier.journal.files()
    last = start_doomed(fake.url, journal={"retain": "90d"})
    last.wait_for(lambda: not oldest.exists(), "the oldest file to go")
    last.stop_and_audit()
    assert len(last.journal.records("file_removed")) == 1
    assert all(file.exists() for file in others)


def test_closed_files_may_be_compressed_or_linked_by_hand(start_doomed, fake, tmp_path):
    for _ in range(3):
        earlier = start_doomed(fake.url)
        earlier.stop()
    packed, moved, _ = earlier.journal.files()
    run("zstd", "zstd", "--quiet", "--rm", packed).check_returncode()
    moved.symlink_to(moved.rename(tmp_path / "elsewhere"))
    for ids in earlier.journal.folder.glob("*.ids"):
        ids.unlink()
    assert earlier.journal.verify()["verdict"] == "intact"
    last = start_doomed(fake.url, journal={"retain": "1s"})
    last.wait_for(lambda: not moved.is_symlink(), "the link to go")
    last.stop()
    assert last.journal.verify()["verdict"] == "intact"


def test_show_takes_the_id_that_the_endpoint_was_sent(gateway, fake):
    call = gateway.send(short())
    request = fake.take(call)
    request.answer()
    gateway.journal.ended(call)
    assert call.id in gateway.journal.command("show", request.headers["x-request-id"])


def test_index_rebuilds_the_filters(burst):
    story = burst.command("show", "plain")
    assert burst.command("index") == "indexed 1 file\n"
    assert len(list(burst.folder.glob("*.ids"))) == 1
    assert burst.command("show", "plain") == burst.command("show", "plain", "--scan") == story


def test_every_command_takes_one_folder_for_each_gateway(start, fake, tmp_path):
    gateways = [start(fake.url) for _ in range(2)]
    for gateway in reversed(gateways):
        fake.serve(gateway.send(short(), headers={"x-request-id": "same"}))
        gateway.stop()
    first, second = (gateway.journal for gateway in gateways)

    story = "".join(first.command("show", second.folder, "same").split())
    assert story.index(str(second.folder)) < story.index(str(first.folder))
    assert "calls          2: 2 ok" in first.command("report", second.folder)
    lines = first.command("tail", second.folder, "--no-follow", "--id", "same").splitlines()
    assert [line.split(":")[0] for line in lines] == [str(second.folder)] * 2 + [
        str(first.folder)
    ] * 2
    first.command("export", second.folder, "--format", "sqlite", "--out", tmp_path / "db")
    assert len(query(tmp_path / "db", "SELECT DISTINCT run_id FROM requests")) == 2
    heads = [f"--head={journal.verify()['head']}" for journal in (first, second)]
    assert first.command("verify", second.folder, *heads).count("intact") == 2
    first.command("verify", second.folder, *reversed(heads), status=1)
    first.command("verify", second.folder, heads[0], status=2)
    assert (
        "name each journal once" in warmgate("journal", "report", first.folder, first.folder).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["report", "--since", "01/02/2026"], "is not a moment"),
        (["report", "--since", "2026-02", "--until", "2026-01"], "earlier than --until"),
        (["report", "--by", "colour"], "key, model, endpoint"),
        (["export", "--format", "sqlite", "--table", "meta", "--out", "db"], "--table is for"),
        (["show"], "and then an id"),
    ],
)
def test_wrong_usage_names_its_cause(arguments, cause, tmp_path):
    result = warmgate("journal", arguments[0], tmp_path, *arguments[1:])
    assert result.returncode == 2
    assert cause in result.stderr
