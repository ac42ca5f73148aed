"""The chart's options, and the examples that go with it."""

import json
import subprocess

import pytest
import yaml

from harness import ROOT
from harness.cluster import Namespace
from harness.manifests import to_yaml

CHART = str(ROOT / "charts/tributary")
EVERYTHING = ",".join(f"{name}.enabled=true" for name in ["networkPolicy", "podMonitor", "alerts", "dashboard"])


def render(values):
    return subprocess.run(["helm", "template", "lake", CHART, "--set", values], capture_output=True, text=True)


def objects(values):
    result = render(values)
    assert result.returncode == 0, result.stderr
    return [found for found in yaml.safe_load_all(result.stdout) if found]


@pytest.mark.parametrize("wrong", ["replica=2", "upgradeWave=0", "image.pullPolicy=Sometimes", "watchNamespace=A b"])
def test_a_wrong_value_is_refused_by_name(wrong):
    assert wrong.split("=")[0].split(".")[-1] in render(wrong).stderr


@pytest.mark.parametrize("scope", ["", "default"])
def test_the_api_server_takes_every_option(scope):
    scrapers = "networkPolicy.metricsFrom[0].podSelector.matchLabels.app=prometheus,podMonitor.labels.release=a"
    rendered = objects(f"{EVERYTHING},{scrapers},watchNamespace={scope}")
    assert ("ClusterRole" in [found["kind"] for found in rendered]) == (scope == "")
    monitors = [found for found in rendered if found["kind"] == "PodMonitor"]
    assert [monitor["metadata"]["labels"]["release"] for monitor in monitors] == ["a", "a"]
    built_in = [found for found in rendered if not found["apiVersion"].startswith("monitoring.")]
    built_in.append(yaml.safe_load((ROOT / "examples/hpa.yaml").read_text()))
    Namespace("default").kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", stdin=to_yaml(built_in))


def test_prometheus_takes_the_alerts_and_the_dashboards_queries(tmp_path):
    rendered = {found["kind"]: found for found in objects(f"{EVERYTHING},alerts.lagSeconds=60")}
    rules = rendered["PrometheusRule"]["spec"]
    panels = json.loads(rendered["ConfigMap"]["data"]["tributary.json"])["panels"]
    queries = [panel["targets"][0]["expr"].replace("$__rate_interval", "5m") for panel in panels]
    rules["groups"].append({"name": "panels", "rules": [{"record": f"p{n}", "expr": q} for n, q in enumerate(queries)]})
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))

    def resource(metric, name, reason, value):
        return {"series": f'tributary_resource_{metric}{{name="{name}",reason="{reason}"}}', "values": f"{value}+0x20"}

    series = [
        resource("ready", "paused", "Suspended", 0),
        resource("ready", "slow", "NoProgress", 0),
        resource("ready", "broken", "BadRecord", 0),
        resource("stalled", "broken", "BadRecord", 1),
        {"series": 'tributary_lag_seconds{writer="late"}', "values": "61+0x20"},
        {"series": 'tributary_lag_seconds{writer="current"}', "values": "0+0x20"},
        {"series": "tributary_operator_leader", "values": "1+0x20"},
    ]
    firing = [
        ("TributaryStalled", 'name="broken"'),
        ("TributaryNotReady", 'name="slow"'),
        ("TributaryLagging", 'writer="late"'),
    ]
    expected = [{"labels": f'{{alertname="{alert}",{label}}}', "value": 1} for alert, label in firing]
    check = {
        "expr": 'sum by (alertname, name, writer) (ALERTS{alertstate="firing"})',
        "eval_time": "15m",
        "exp_samples": expected,
    }
    cases = {
        "rule_files": ["rules.yaml"],
        "tests": [{"interval": "1m", "input_series": series, "promql_expr_test": [check]}],
    }
    (tmp_path / "cases.yaml").write_text(yaml.safe_dump(cases))
    result = subprocess.run(["promtool", "test", "rules", "cases.yaml"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("generation", "reason", "true", "health"),
    [
        (1, "Idle", "Ready", "Healthy"),
        (2, "Idle", "Ready", "Progressing"),
        (1, "PodsNotReady", "", "Progressing"),
        (1, "NoProgress", "", "Degraded"),
        (1, "BadRecord", "Stalled", "Degraded"),
        (1, "Suspended", "Suspended", "Suspended"),
    ],
)
def test_argo_cds_health_check(generation, reason, true, health):
    customizations = yaml.safe_load((ROOT / "examples/argocd-health.yaml").read_text())["data"][
        "resource.customizations"
    ]
    script = yaml.safe_load(customizations)["tributary.dev/*"]["health.lua"]
    conditions = ",".join(
        f'{{type="{kind}", status="{kind == true}", reason="{reason}", observedGeneration=1}}'
        for kind in ["Ready", "Stalled", "Suspended"]
    )
    resource = f"obj = {{metadata={{generation={generation}}}, status={{conditions={{{conditions}}}}}}}"
    program = f"{resource}\nprint((function() {script} end)().status)"
    assert subprocess.check_output(["lua5.1", "-"], input=program, text=True).strip() == health
