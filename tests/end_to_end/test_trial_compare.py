"""`warmgate trial compare`."""

from harness import client
from harness.programs import warmgate
from harness.trials import report

SMALL = ("--model", "sim", "--bursts", "1", "--burst-size", "4", "--output-tokens", "8")


def compare(*urls):
    return ("trial", "compare", *(word for url in urls for word in ("--url", url)))


def test_the_gate_changes_no_output_of_llama_server(start, llama_that_can_copy):
    llama = llama_that_can_copy
    gateway = start(llama.url, route={"model": llama.model})
    flags = ("--model", llama.model, "--shared-tokens", "1100", "--burst-size", "3")
    found = report(*compare(llama.url, client.url_of(gateway.address)), *flags, timeout_s=120)
    assert (found["different"], found["failed"]) == (0, 0)
    assert found["same"] > 0
    assert found["held"] > 0
    assert gateway.journal.records("prefix_held", ended="answered")
    assert found["logprob_gap"] is not None


def test_it_names_the_first_token_that_differs(start_sim):
    good, lossy = start_sim(), start_sim("--fault", "drop@3=1")
    found = report(*compare(good.url, lossy.url), *SMALL, status=1)
    assert (found["same"], found["different"]) == (0, 4)
    for finding in found["findings"]:
        assert finding["token"] == 3
        assert finding["reference"]["id"] != finding["tested"]["id"]
    assert "Prompt 0 differs at token 3" in warmgate(*compare(good.url, lossy.url), *SMALL).stdout


def test_a_recording_stands_for_the_reference(start, start_sim, out):
    sim = start_sim()
    assert not report(*compare(sim.url), *SMALL, "--out", out)["compared"]
    gateway = client.url_of(start(sim.url, route={"model": "sim"}).address)
    assert report(*compare(gateway), *SMALL, "--baseline", out)["same"] == 4
    lossy = start_sim("--fault", "drop@3=1")
    assert report(*compare(lossy.url), *SMALL, "--baseline", out, status=1)["different"] == 4
    result = warmgate(*compare(gateway), *SMALL, "--baseline", out, "--seed", "2")
    assert (result.returncode, "other prompts" in result.stderr) == (1, True)


def test_a_failed_call_is_no_match(start_sim):
    broken = start_sim("--fault", "error@2=1")
    found = report(*compare(broken.url, broken.url), *SMALL, status=1)
    assert (found["failed"], found["same"]) == (4, 0)


def test_one_path_alone_is_wrong_usage(sim):
    result = warmgate(*compare(sim.url), *SMALL)
    assert (result.returncode, "give --url twice" in result.stderr) == (2, True)
