"""The Grafana dashboard and the alert rules, against a real Prometheus."""

import json
import re

import yaml

from harness.bodies import error, sharer, short, usage
from harness.client import get
from harness.programs import ROOT, run
from harness.prometheus import Prometheus

FOLDER = ROOT / "tools/packaging/monitoring"
DASHBOARD = json.loads((FOLDER / "grafana-dashboard.json").read_text())
[GROUP] = yaml.safe_load((FOLDER / "alerts.yaml").read_text())["groups"]


def promtool(*arguments):
    result = run("prometheus", "promtool", *arguments)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()


def with_variables(query):
    return re.sub(r"\$job|\$instance", ".+", query).replace("$__rate_interval", "1m")


def without_threshold(rule):
    """With it, a rule gives a series only while it fires."""
    return re.fullmatch(r"(.*) (==|>) [\d.]+", rule["expr"])[1]


def test_every_query_gives_a_series_with_a_number(always, fake, launch, tmp_path):
    prometheus = launch(Prometheus(tmp_path / "prom", always, rules=[FOLDER / "alerts.yaml"]))
    call = always.send(sharer("a", stream=True))
    fake.take_prewarm().answer(usage=usage(1500))
    fake.serve(call)
    fake.take(always.send(short("counted"))).answer(usage=usage(8, 4))
    fake.take(always.send(short("failed"))).reply(500, error())

    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel["targets"]]
    variables = [each for each in DASHBOARD["templating"]["list"] if each["type"] == "query"]
    queries += [re.fullmatch(r"label_values\((.*), \w+\)", v["query"])[1] for v in variables]
    for query in [*map(with_variables, queries), *map(without_threshold, GROUP["rules"])]:
        prometheus.wait_for(
            lambda query=query: any(s["value"][1] != "NaN" for s in prometheus.query(query)), query
        )
    [loaded] = get(prometheus.address, "/api/v1/rules").json()["data"]["groups"]
    assert [rule["name"] for rule in loaded["rules"]] == [rule["alert"] for rule in GROUP["rules"]]


def test_the_rules_name_only_label_values_that_exist(gateway):
    scrape = get(gateway.admin, "/metrics").read().decode()
    selectors = re.findall(r'(warmgate_\w+)\{(\w+)\W+([\w|]+)"', str(GROUP["rules"]))
    assert selectors
    for metric, label, values in selectors:
        for value in values.split("|"):
            assert f'{metric}{{{label}="{value}"}}' in scrape


CALLS = {'warmgate_requests_total{terminal="ok"}': "0+100x40"}
# For each alert, the series of a gateway that is well, and what they are when it must fire.
TROUBLES = {
    "WarmgateDown": {"up{}": ("1x40", "0x40")},
    "WarmgateHasNoEndpoint": {'warmgate_endpoint_warming{endpoint="a"}': ("1x40", "0x40")},
    "WarmgateEndpointOut": {'warmgate_endpoint_up{endpoint="a"}': ("1x30 0x10", "0x40")},
    "WarmgateCallsFail": {
        'warmgate_request_failures_total{reason="upstream_error"}': ("0+4x40", "0+6x40")
    },
    "WarmgateCannotServe": {
        'warmgate_request_refusals_total{reason="journal_unavailable"}': ("0x36 9x4", "0+1x40")
    },
    "WarmgateOverloaded": {
        'warmgate_request_refusals_total{reason="queue_timeout"}': ("0x40", "0+2x40")
    },
    "WarmgatePrewarmsRefused": {'warmgate_prewarms_total{ended="refused"}': ("0x40", "0+1x40")},
    "WarmgateJournalDropsRecords": {"warmgate_journal_rows_dropped_total{}": ("5x40", "0x35 1x5")},
    "WarmgateJournalNotDurable": {
        "warmgate_journal_endings_unsynced_total{}": ("5x40", "0x35 1x5")
    },
    "WarmgateReloadRejected": {"warmgate_last_reload_rejected{}": ("1x9 0x31", "0x9 1x31")},
    "WarmgateLostItsCluster": {"warmgate_cluster_up{}": ("0x40", "1x20 0x20")},
    "WarmgateDropsSpans": {'warmgate_spans_total{outcome="dropped"}': ("9x40", "0+1x40")},
}


def test_promtool_passes_the_rules_and_each_fires_in_its_trouble_alone(tmp_path):
    promtool("check", "rules", "--lint-fatal", FOLDER / "alerts.yaml")
    assert list(TROUBLES) == [rule["alert"] for rule in GROUP["rules"]]

    def case(in_trouble):
        series = CALLS | {
            name: values[alert == in_trouble]
            for alert, each in TROUBLES.items()
            for name, values in each.items()
        }
        firing = [{"labels": f'{{alertname="{in_trouble}"}}', "value": 1}] if in_trouble else []
        query = 'count by (alertname) (ALERTS{alertstate="firing"})'
        return {
            "interval": "1m",
            "input_series": [
                {"series": name.replace("{", '{job="warmgate",instance="g",'), "values": values}
                for name, values in series.items()
            ],
            "promql_expr_test": [{"expr": query, "eval_time": "40m", "exp_samples": firing}],
        }

    tests = {"rule_files": [str(FOLDER / "alerts.yaml")], "tests": [*map(case, [None, *TROUBLES])]}
    (tmp_path / "tests.yaml").write_text(yaml.safe_dump(tests))
    promtool("test", "rules", tmp_path / "tests.yaml")


def test_the_pod_monitor_drops_the_operators_endpoint_label_from_the_admin_port():
    monitor = yaml.safe_load((ROOT / "tools/packaging/monitoring/pod-monitor.yaml").read_text())
    manifests = yaml.safe_load_all((ROOT / "tools/packaging/kubernetes/gateway.yaml").read_text())
    [pod] = [each["spec"]["template"] for each in manifests if "template" in each["spec"]]
    [scrape] = monitor["spec"]["podMetricsEndpoints"]
    assert monitor["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    assert {"name": scrape["port"], "containerPort": 8081} in pod["spec"]["containers"][0]["ports"]
    assert {"action": "labeldrop", "regex": "endpoint"} in scrape["relabelings"]
