"""`warmgate trial run`, against the simulator and through a gateway."""

import hashlib
import json
import stat

import pytest

from harness import client
from harness.programs import WARMGATE, Server, reserve_port, warmgate
from harness.trials import arguments, read, report, results, through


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
    assert summary["cached_tokens"] == 20 * 64
    assert summary["qualified_per_s"] == pytest.approx(20 / summary["duration_s"])
    warmup = [json.loads(line) for line in (out / "warmup.jsonl").read_text().splitlines()]
    assert len(warmup) == 5
    assert max(row["end_s"] for row in warmup) <= records[0]["scheduled_start_s"]
    assert summary["client"]["cpu_s"] > 0
    assert client.metrics(sim.address)["sim_requests_total"] == 25
    assert stat.S_IMODE(out.stat().st_mode) == 0o700
    assert {stat.S_IMODE(path.stat().st_mode) for path in out.iterdir()} == {0o600}


def test_it_keeps_the_state_and_metrics_of_the_gateway_and_its_engines(start, start_sim, out):
    sim = start_sim("--engine", "vllm")
    gateway = start(sim.url, route={"model": "sim"})
    report(*through(gateway, out, "--warmup 2 --api chat"))

    for moment in ("before", "after-warmup", "after"):
        state = read(out / f"state-{moment}.json")
        assert state["drained"]
        assert state["gateways"][0]["load"]["endpoints"][0]["name"] == "e0"
        assert state["engines"] == [{"url": sim.url, "running": 0, "waiting": 0}]
    assert "sim_requests_total 0" in (out / "metrics-before-engine-1.txt").read_text()
    assert "sim_requests_total 5" in (out / "metrics-after-engine-1.txt").read_text()
    assert '{terminal="ok"} 5' in (out / "metrics-after-gateway-1.txt").read_text()
    before, after = (
        {link["name"]: link for link in read(out / f"network-{moment}.json")["interfaces"]}["lo"]
        for moment in ("before", "after")
    )
    assert after["sent"]["bytes"] > before["sent"]["bytes"]
    manifest = read(out / "manifest.json")
    assert manifest["tool"]["sha256"] == hashlib.sha256(WARMGATE.read_bytes()).hexdigest()
    assert manifest["gateways"][0]["revision"] in warmgate("--version").stdout
    assert manifest["gateways"][0]["config_digest"] == gateway.load()["config_digest"]
    assert (manifest["shape"]["api"], manifest["warmup"]["completed"]) == ("chat", 2)


@pytest.mark.parametrize(
    ("flags", "attainment", "status"),
    [
        ("--ttft 1m --tpot 1m", 1, 0),
        ("--ttft 1ms", 0, 1),
        ("--tpot 1ms", 0, 1),
        ("--ttft 1ms --attainment 0%", 0, 0),
    ],
)
def test_the_target_decides_the_exit_status(sim, out, flags, attainment, status):
    summary = report(*arguments(sim.url, out, flags), status=status)
    assert (summary["completed"], summary["attainment"]) == (3, attainment)
    assert summary["qualified"] == 3 * attainment


def test_a_key_is_sent_and_never_kept(provider, behind_nghttpx, ca, out, monkeypatch):
    sim = provider("none")
    monkeypatch.setenv("TRIAL_KEY", sim.key)
    flags = f"--api-key-env TRIAL_KEY --ca {ca.cert}"
    assert report(*arguments(behind_nghttpx(sim).url, out, flags))["completed"] == 3
    assert not any(sim.key in path.read_text() for path in out.iterdir())


def test_a_trace_is_named_as_the_workload(start_sim, out, tmp_path):
    trace = tmp_path / "trace.jsonl"
    calls = [
        {"timestamp": at, "input_length": 600, "output_length": 2, "hash_ids": [0, at + 1]}
        for at in range(3)
    ]
    trace.write_text("".join(json.dumps(call) + "\n" for call in calls))
    flags = f"--workload {trace} --rate 100 --requests 3 --max-lag 1m --model sim --out {out}"
    summary = report("trial", "run", "--url", start_sim().url, *flags.split())
    assert (summary["prompt_tokens"], summary["output_tokens"]) == (1800, 6)


def test_an_admin_port_that_cannot_be_read_stops_it_before_any_call(sim, out):
    result = warmgate(*arguments(sim.url, out, f"--admin {sim.url}"))
    assert result.returncode == 1
    assert "--admin" in result.stderr
    assert not out.exists()
    assert client.metrics(sim.address)["sim_requests_total"] == 0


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
    flags = "--rate 1000000 --requests 200 --input-tokens 20000 --max-lag 1ms"
    assert warmgate(*arguments(start_sim().url, out, flags)).returncode == 1
    summary, records = results(out)
    assert not summary["valid"]
    assert summary["client"]["was_limit"]
    assert summary["attainment"] == summary["completed"] / 200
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
        ("--attainment 95", "as 95%"),
        ("--api-key-env NO_SUCH_KEY", "is not set"),
    ],
)
def test_bad_flags_leave_no_folder(sim, out, flags, message):
    result = warmgate(*arguments(sim.url, out, flags))
    assert result.returncode == 2
    assert message in result.stderr
    assert not out.exists()
