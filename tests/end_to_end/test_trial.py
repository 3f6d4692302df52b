"""`warmgate trial run`, against the simulator and through a gateway."""

import json
import stat

import pytest

from harness import client
from harness.engines import Simulator
from harness.programs import WARMGATE, Server, reserve_port, warmgate


def arguments(url, out, flags):
    """A busy machine may delay an offer, and that must not fail a test."""
    given = dict(zip(flags.split()[::2], flags.split()[1::2], strict=True))
    usual = {
        "--url": url,
        "--out": str(out),
        "--model": "sim",
        "--workload": "cold",
        "--rate": "1000",
        "--requests": "3",
        "--input-tokens": "32",
        "--output-tokens": "4",
        "--max-lag": "1m",
    }
    return ["trial", "run", *(word for pair in (usual | given).items() for word in pair)]


def results(out):
    records = map(json.loads, (out / "requests.jsonl").read_text().splitlines())
    summary = json.loads((out / "summary.json").read_text())
    return summary, sorted(records, key=lambda record: record["sequence"])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "trial"


@pytest.fixture
def start_sim(tmp_path, launch):
    return lambda *flags: launch(Simulator(tmp_path / "sim.log", "--step-time", "1ms", *flags))


@pytest.mark.parametrize("accounting", ["ids", "usage"])
def test_a_trial_measures_what_follows_its_warmup(start_sim, out, accounting):
    sim = start_sim("--share", "scheduled")
    flags = "--workload prefix --families 1 --shared-tokens 64 --warmup 5 --requests 20"
    result = warmgate(*arguments(sim.url, out, f"{flags} --accounting {accounting}"))
    assert result.returncode == 0, result.stderr
    assert "20 offered, 20 sent, 20 completed" in result.stdout

    summary, records = results(out)
    assert [record["sequence"] for record in records] == list(range(20))
    for record in records:
        assert (record["outcome"], record["status"]) == ("completed", 200)
        assert (record["prompt_tokens"], record["output_tokens"]) == (96, 4)
        assert record["scheduled_start_s"] <= record["actual_start_s"] < record["end_s"]
    assert summary["valid"]
    assert summary["accounting"] == accounting
    assert summary["ttft_s"]["p90"] == sorted(record["ttft_s"] for record in records)[17]
    assert summary["cached_tokens"] + summary["warmup"]["cached_tokens"] == 24 * 64
    assert summary["client"]["cpu_s"] > 0
    assert client.metrics(sim.address)["sim_requests_total"] == 25
    modes = [stat.S_IMODE(path.stat().st_mode) for path in (out, *out.iterdir())]
    assert modes == [0o700, 0o600, 0o600]


def test_each_call_is_in_the_journal_under_its_own_id(start, start_sim, out):
    gateway = start(start_sim().url, route={"model": "sim"})
    assert warmgate(*arguments(client.url_of(gateway.address), out, "")).returncode == 0
    gateway.stop()
    ids = {record["client_rid"] for record in results(out)[1]}
    assert len(ids) == 3
    assert ids <= {record.get("client_rid") for record in gateway.journal.records()}


@pytest.mark.parametrize(
    ("fault", "flags", "outcome", "detail"),
    [
        ("503", "", "http_error", "simulated"),
        ("drop@1", "", "invalid_stream", "3 events had output"),
        ("usage", "", "invalid_stream", "the usage says 5"),
        ("error@1", "", "invalid_stream", "an error event"),
        ("cut@1", "", "transport_error", "mid-response"),
        ("hang@1", "--timeout 50ms", "timeout", "50"),
    ],
)
def test_a_fault_has_its_outcome(start_sim, out, fault, flags, outcome, detail):
    sim = start_sim("--fault", f"{fault}=1")
    assert warmgate(*arguments(sim.url, out, flags)).returncode == 1
    summary, records = results(out)
    assert (summary["outcomes"][outcome], summary["ttft_s"], summary["valid"]) == (3, None, True)
    assert all(detail in record["detail"] for record in records)


def test_a_server_that_is_not_there(out):
    with reserve_port() as closed:
        result = warmgate(*arguments(client.url_of(closed.getsockname()), out, ""))
    assert result.returncode == 1
    assert "First failure: transport_error" in result.stdout


def test_a_late_offer_is_not_sent(start_sim, out):
    flags = "--rate 1000000 --requests 200 --input-tokens 100000 --max-lag 1ms"
    assert warmgate(*arguments(start_sim().url, out, flags)).returncode == 1
    summary, records = results(out)
    assert not summary["valid"]
    assert summary["sent"] < summary["offered"] == len(records) == 200
    assert (records[-1]["sent"], records[-1]["detail"]) == (False, "later than --max-lag")


def test_offers_past_the_bound_are_missed_and_a_signal_leaves_whole_files(
    start_sim, out, tmp_path, cleanup
):
    sim = start_sim("--fault", "hang=1")
    command = arguments(sim.url, out, "--requests 100000 --max-in-flight 2")
    trial = Server([WARMGATE, *command], tmp_path / "trial.log")
    cleanup.callback(trial.kill)
    requests = out / "requests.jsonl"
    trial.wait_for(lambda: requests.exists() and requests.stat().st_size, "missed offers")
    assert trial.stop() == 1

    summary, records = results(out)
    assert (summary["interrupted"], summary["valid"], summary["sent"]) == (True, False, 2)
    assert summary["offered"] == len(records)
    assert {record["detail"] for record in records[:2]} == {"the trial was interrupted"}
    assert {record["outcome"] for record in records[2:]} == {"client_schedule_miss"}


def test_a_folder_is_never_reused(sim, out):
    out.mkdir()
    result = warmgate(*arguments(sim.url, out, ""))
    assert result.returncode == 2
    assert "needs a new folder" in result.stderr
    assert list(out.iterdir()) == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--workload warm", "is not cold, prefix"),
        ("--rate 0", "--rate must be"),
        ("--conversations 5", "--conversations does not apply"),
        ("--url engine", "--url"),
    ],
)
def test_bad_flags_leave_no_folder(sim, out, flags, message):
    result = warmgate(*arguments(sim.url, out, flags))
    assert result.returncode == 2
    assert message in result.stderr
    assert not out.exists()
