"""The journal's records, its folder, and the commands that read it."""

import shutil
import stat
import time

from harness.bodies import DOCUMENT, MODEL, sharer, short, usage
from harness.programs import warmgate


def test_a_calls_record_says_what_happened_and_leaves_out_what_is_unknown(gateway, fake):
    before_us = time.time_ns() // 1000
    call = gateway.send(short())
    fake.take(call).answer(usage={"prompt_tokens": 9, "completion_tokens": 2, "cost": 0.0015})
    record = gateway.journal.ended(call)
    assert record.items() >= {
        ("api", "chat"),
        ("model", MODEL),
        ("route", MODEL),
        ("endpoint", "e0"),
        ("terminal", "ok"),
        ("status", 200),
        ("stream", False),
        ("attempts", 1),
        ("billed_usd_micros", 1500),
    }
    assert record["usage"] == {"input_tokens": 9, "output_tokens": 2}
    assert not record.keys() & {"reason", "ttft_us", "tpot_us", "trace_id", "key"}
    assert before_us - 1000 <= record["arrival_ts_us"] <= record["ts_us"]
    assert gateway.journal.wait_for("call_began")["arrival_ts_us"] == record["arrival_ts_us"]


def test_only_the_owner_may_read_the_journal(gateway):
    gateway.journal.wait_for("config_loaded")
    assert stat.S_IMODE(gateway.journal.folder.stat().st_mode) == 0o700
    assert {stat.S_IMODE(file.stat().st_mode) for file in gateway.journal.files()} == {0o600}


def test_a_second_writer_is_turned_away(gateway, fake):
    second = warmgate("serve", "-c", gateway.config_path)
    assert second.returncode == 1
    assert str(gateway.journal.folder) in second.stderr
    fake.serve(gateway.send(short()))
    gateway.journal.wait_for("run_opened")


def test_a_torn_tail_is_set_aside_and_the_chain_goes_on(start, fake):
    first = start(fake.url)
    fake.serve(first.send(short("before")))
    first.stop()
    torn = b'{"v":1,"seq":99,"prev":"half of a li'
    with first.journal.files()[-1].open("ab") as file:
        file.write(torn)

    second = start(fake.url, journal={"dir": str(first.journal.folder)})
    fake.serve(second.send(short("after")))
    second.stop_and_audit()
    assert len({record["run"] for record in second.journal.records("call_ended")}) == 2
    assert [file.read_bytes() for file in second.journal.folder.glob("*.torn")] == [torn]


def test_verify_finds_an_edited_record(gateway, fake, tmp_path):
    fake.serve(gateway.send(short()))
    gateway.stop()
    copy = shutil.copytree(gateway.journal.folder, tmp_path / "copy")
    [file] = copy.glob("*.jsonl")
    file.write_text(file.read_text().replace('"status":200', '"status":201'))
    result = warmgate("journal", "verify", copy)
    assert result.returncode == 1
    assert file.name in result.stdout + result.stderr


def test_show_tells_who_sent_the_prewarm_and_what_it_cost(always, fake):
    sender, waiter = (always.send_held(sharer(label)) for label in "ab")
    fake.take_prewarm().answer(usage=usage(len(DOCUMENT) // 4 + 37))
    fake.serve(sender, waiter)
    sender_rid, waiter_rid = (always.journal.ended(call)["rid"] for call in (sender, waiter))

    for name in (waiter.id, waiter_rid):
        result = warmgate("journal", "show", always.journal.folder, name)
        assert result.returncode == 0, result.stderr
        assert "pre-warm" in result.stdout
        assert sender_rid in result.stdout or sender.id in result.stdout
        assert "1537" in result.stdout.replace(",", "")


def test_show_says_so_when_there_is_no_such_call(gateway):
    gateway.journal.wait_for("run_opened")
    result = warmgate("journal", "show", gateway.journal.folder, "no-such-call")
    assert result.returncode == 1
    assert "no-such-call" in result.stderr
