"""`warmgate trial reconcile`: the client, the journal and the metrics must tell one story."""

import json
import os
import signal

import pytest

from harness import client
from harness.bodies import short
from harness.programs import WARMGATE, Server, warmgate
from harness.trials import arguments, reconcile, report, results, through


def client_rids(findings):
    return [finding["client_rid"] for finding in findings]


def details(found):
    return "\n".join(finding["detail"] for finding in found["disagreements"])


def rewrite(path, edit):
    path.write_text("".join(map(edit, path.read_text().splitlines(keepends=True))))


@pytest.fixture
def served(start_doomed, start_sim, out):
    """A stopped gateway that has served a good trial."""
    gateway = start_doomed(start_sim().url, route={"model": "sim"})
    report(*through(gateway, out, "--warmup 2 --requests 5"))
    assert gateway.stop() == 0
    found = reconcile(out, gateway)
    assert (found["classes"], found["warmup_classes"]) == ({"completed": 5}, {"completed": 2})
    assert found["metrics_checked"]
    return gateway


def test_every_fault_of_an_engine_has_its_outcome_and_reconciles(start, start_sim, out, tmp_path):
    faults = ("drop@1", "usage", "cut@2", "400", "hang@1")
    sim = start_sim(*(f"--fault={fault}=0.08" for fault in faults))
    gateway = start(sim.url, route={"model": "sim", "retries": 0})
    summary = report(*through(gateway, out, "--requests 60 --timeout 3s"), status=1)

    found = reconcile(out, gateway)
    assert set(found["classes"]) == {
        "completed",
        "invalid_stream",
        "failed/upstream_truncated",
        "failed/upstream_rejected",
        "cancelled/client_left",
    }
    assert sum(found["classes"].values()) == summary["sent"] == 60
    rows = results(out)[1]
    assert {row["outcome"] for row in rows} == {
        "completed",
        "invalid_stream",
        "http_error",
        "timeout",
    }
    for detail in ("3 events had output", "the usage says 5", "upstream_truncated"):
        assert any(detail in row.get("detail", "") for row in rows)

    listed = tmp_path / "classes.jsonl"
    report("trial", "reconcile", out, "--journal", gateway.journal.folder, "--classes", listed)
    classed = [json.loads(line) for line in listed.read_text().splitlines()]
    assert sorted(client_rids(classed)) == sorted(client_rids(rows))


@pytest.fixture
def begin(out, tmp_path, cleanup):
    def begin(gateway, flags):
        trial = Server([WARMGATE, *through(gateway, out, flags)], tmp_path / "trial.log")
        cleanup.callback(trial.kill)
        return trial

    return begin


def test_a_client_that_stalls_misses_offers_and_still_reconciles(start, start_sim, out, begin):
    sim = start_sim("--fault", "hang@1=1")
    gateway = start(sim.url, route={"model": "sim"}, endpoint={"timeouts": {"idle": "300ms"}})
    trial = begin(gateway, "--rate 50 --requests 100000 --max-lag 50ms --max-in-flight 4")
    trial.wait_for(lambda: gateway.load()["running"], "a call")
    os.kill(trial.pid, signal.SIGSTOP)
    gateway.wait_for_idle()
    calls = len(gateway.journal.records("call_began"))
    os.kill(trial.pid, signal.SIGCONT)
    trial.wait_for(lambda: len(gateway.journal.records("call_began")) > calls + 1, "more calls")
    trial.wait_for(lambda: gateway.load()["running"], "a call")
    assert trial.stop() == 1

    summary, rows = results(out)
    assert "later than --max-lag" in {row.get("detail") for row in rows}
    assert summary["client"]["was_limit"]
    found = reconcile(out, gateway)
    assert sum(found["classes"].values()) == summary["sent"] < summary["offered"]


def test_calls_that_a_crash_cut_reconcile_after_the_next_start(
    start_doomed, start_sim, out, tmp_path, cleanup
):
    sim = start_sim("--fault", "hang@1=1")
    gateway = start_doomed(sim.url, route={"model": "sim"}, journal={"sync": "strict"})
    command = arguments(client.url_of(gateway.address), out, "")
    trial = Server([WARMGATE, *command], tmp_path / "trial.log")
    cleanup.callback(trial.kill)
    trial.wait_for(lambda: gateway.load()["running"] == 3, "the calls")
    gateway.kill()
    trial.wait_for((out / "manifest.json").exists, "the trial to end")
    assert results(out)[0]["outcomes"]["transport_error"] == 3
    assert reconcile(out, gateway, status=1)["classes"] == {"no_record": 3}

    assert start_doomed(sim.url).stop() == 0
    found = reconcile(out, gateway)
    assert (found["classes"], found["metrics_checked"]) == ({"aborted/crash": 3}, False)


@pytest.mark.parametrize("kind", ["call_ended", "call_began"])
def test_a_removed_journal_record_is_caught(served, out, kind):
    rid = results(out)[1][2]["client_rid"]
    [file] = served.journal.files()
    rewrite(file, lambda line: "" if f'"{rid}"' in line and kind in line else line)
    found = reconcile(out, served, status=1)
    assert "run journal verify" in details(found)
    if kind == "call_ended":
        assert client_rids(found["offers_without_record"]) == [rid]
        assert '{terminal="ok"} grew by 7, and the journals have 6' in details(found)


@pytest.mark.parametrize("position", [2, -1])
def test_a_repeated_journal_record_is_caught(served, out, position):
    rid = served.journal.records("call_ended")[position]["client_rid"]
    [file] = served.journal.files()
    rewrite(file, lambda line: line * 2 if f'"{rid}"' in line else line)
    found = reconcile(out, served, status=1)
    assert client_rids(found["offers_with_several_records"]) == [rid]
    assert found["classes"] == {"completed": 4, "several_records": 1}


@pytest.mark.parametrize("file", ["requests.jsonl", "warmup.jsonl"])
def test_a_removed_client_row_is_caught(served, out, file):
    first, *others = (out / file).read_text().splitlines(keepends=True)
    (out / file).write_text("".join(others))
    found = reconcile(out, served, status=1)
    assert client_rids(found["records_without_offer"]) == [json.loads(first)["client_rid"]]
    text = warmgate("trial", "reconcile", out, "--journal", served.journal.folder).stdout
    assert f"Records with no offer: 1\n  {json.loads(first)['client_rid']}" in text


@pytest.mark.parametrize(
    ("file", "old", "new", "detail"),
    [
        ("requests.jsonl", '"output_tokens":4', '"output_tokens":5', "the client has 5, and the"),
        ("requests.jsonl", '"completed"', '"http_error"', "has http_error, and the journal ok"),
        ("requests.jsonl", '{"sequence"', '{sequence"', "requests.jsonl, line 1: invalid JSON"),
        (
            "requests.jsonl",
            '"prompt_tokens":32',
            '"prompt_tokens":null',
            "lacks its status, tokens",
        ),
        ("summary.json", '"qualified": 5', '"qualified": 4', "the summary has 4, and the rows 5"),
        ("summary.json", '"p99": 0.', '"p99": 1.', "ttft_s: the summary has"),
        ("metrics-after-gateway-1.txt", 'output"} 28', 'output"} 29', "grew by 29"),
    ],
)
def test_a_disagreement_is_named(served, out, file, old, new, detail):
    rewrite(out / file, lambda line: line.replace(old, new))
    assert detail in details(reconcile(out, served, status=1))


def test_others_calls_count_only_during_the_trial(start, fake, out, begin):
    gateway = start(fake.url, route={"model": "*"})
    fake.serve(gateway.send(short()))
    trial = begin(gateway, f"--requests 1 --engine {fake.url}/v1")
    ours = fake.take()
    during = gateway.send(short())
    fake.serve(during)
    gateway.journal.ended(during)
    ours.reply(400, {})
    trial.wait_for((out / "manifest.json").exists, "the trial to end")
    fake.serve(gateway.send(short()))

    found = reconcile(out, gateway, status=1)
    assert client_rids(found["records_without_offer"]) == [during.id]
    assert found["problems"] == 1


def test_a_folder_that_is_no_trial_is_named(served, tmp_path):
    result = warmgate("trial", "reconcile", tmp_path, "--journal", served.journal.folder)
    assert result.returncode == 1
    assert "manifest.json" in result.stderr
