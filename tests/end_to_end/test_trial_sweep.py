"""`warmgate trial sweep`, and the record that it leaves."""

import hashlib
from html.parser import HTMLParser

import pytest

from harness import client
from harness.programs import warmgate
from harness.prometheus import Prometheus
from harness.trials import arguments, read, report, through


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data + "\n"


def sweep(gateway, out, flags):
    own = f"--journal {gateway.journal.folder} -c {gateway.config_path}"
    return through(gateway, out, f"{own} {flags}", "sweep")


def test_a_sweep_before_llama_server_leaves_a_record_that_can_be_checked(
    start, llama_that_can_copy, launch, out, tmp_path
):
    llama = llama_that_can_copy
    gateway = start(llama.url, route={"model": llama.model})
    prometheus = launch(Prometheus(tmp_path / "prometheus", gateway))
    note = "<script>alert(1)</script>&tunnel"
    flags = (
        f"--model {llama.model} --accounting usage --rates 4,3 --ttft 1m --requests 8 "
        f"--prometheus {prometheus.url} --network-route {note}"
    )
    record = report(*sweep(gateway, out, flags), timeout_s=120)

    assert record == read(out / "acceptance.json")
    assert (record["accepted"], record["rate"], record["network_route"]) == (True, 4, note)
    assert [(point["rate"], point["reconciled"]) for point in record["points"]] == [
        (3, True),
        (4, True),
    ]
    assert record["mean_tokens"]["output"] == 4
    assert record["mean_tokens"]["cached"] < record["mean_tokens"]["prompt"] / 2
    for preflight in record["preflight"].values():
        assert preflight["passed"]
        assert preflight["config_digest"] == gateway.load()["config_digest"]
        assert preflight["revision"] == record["tool"]["revision"]
    evidence = {file["path"]: file["sha256"] for file in record["evidence"]}
    assert {"preflight-after.json", "02-rate-4/reconciliation.json"} <= set(evidence)
    for path, digest in evidence.items():
        assert hashlib.sha256((out / path).read_bytes()).hexdigest() == digest
    panels = read(out / "dashboard.json")["panels"]
    assert all(panel["series"] for panel in panels)

    page = Page(out / "report.html")
    assert "Accepted at 4 offers a second" in page.text
    assert note in page.text
    assert page.tags.count("svg") == 4 + len(panels)
    assert "script" not in page.tags
    assert not page.attributes & {"src", "href"}


def test_the_search_stops_where_the_server_turns_calls_away(start_sim, out):
    # It has room for four calls, and an answer takes 80 ms or more.
    sim = start_sim("--max-running", "4", "--max-waiting", "0", "--decode-time", "10ms")
    flags = "--rates 2,1000 --arrivals fixed --requests 6 --output-tokens 8"
    record = report(*arguments(sim.url, out, flags, "sweep"))
    assert [point["passed"] for point in record["points"]] == [True, False]
    assert record["rate"] == 2
    assert record["remarks"] == [
        "No point was reconciled, since no --journal was given",
        "No limit was set on TTFT or TPOT",
    ]


def test_a_burst_that_all_completes_proves_no_rate(sim, out):
    record = report(*arguments(sim.url, out, "--rates 100000 --ttft 1m", "sweep"), status=1)
    [point] = record["points"]
    assert point["summary"]["attainment"] == 1
    assert "fell behind" in point["faults"][0]


@pytest.mark.parametrize("flag", ["--admin", "--prometheus"])
def test_a_wrong_url_is_found_before_any_call(sim, out, flag):
    result = warmgate(*arguments(sim.url, out, f"{flag} {sim.url}", "sweep"))
    assert (result.returncode, out.exists()) == (1, False)
    assert client.metrics(sim.address)["sim_requests_total"] == 0


def test_a_target_that_no_rate_meets_is_not_accepted(sim, out):
    result = warmgate(*arguments(sim.url, out, "--ttft 1ms", "sweep"))
    assert result.returncode == 1
    assert result.stdout.endswith("No tested rate passed\nNot accepted\n")
    record = read(out / "acceptance.json")
    assert [point["rate"] for point in record["points"]] == [1000, 500, 250]
    assert record["rate"] is None


def test_a_failed_preflight_stops_it_before_the_load(sim, out):
    record = report(*arguments(sim.url, out, "--model other", "sweep"), status=1)
    assert record["points"] == []
    assert 'does not serve "other"' in record["faults"][0]


@pytest.mark.parametrize("wrong", ["journal", "config"])
def test_evidence_of_another_gateway_is_not_accepted(start, start_sim, out, wrong):
    sim = start_sim()
    gateway = start(sim.url, route={"model": "sim"})
    other = start(sim.url, route={"model": "sim", "retries": 0})
    flag = f"--journal {other.journal.folder}" if wrong == "journal" else f"-c {other.config_path}"
    record = report(*sweep(gateway, out, f"--rates 100,200 {flag}"), status=1)
    assert len(record["points"]) == 1
    assert ("reconciliation.json" if wrong == "journal" else "not the one") in record["faults"][0]
