"""The chart's alerts and dashboard, as rendered, under promtool."""

import json
import re

import pytest
import yaml

from tests.support.release import CHART
from tests.support.tools import ROOT, run

JOB = 'job="blue-affidavit-metrics"'
SHOP = {"namespace": "team", "system": "shop"}
SESSIONS = SHOP | {"kind": "Proposal", "type": "SessionsEnded"}
REVIEWED = SHOP | {"kind": "Proposal", "type": "Reviewed"}
ON = [f"--set=monitoring.{part}.enabled=true" for part in ("serviceMonitor", "alerts", "dashboard")]

# The alert, its series, their values each minute, the labels it fires with, and a minute when it is quiet, and firing.
CASES = [
    ("OperatorDown", "working", {}, "1x10 0x20", {}, 14, 17),
    ("OperatorDown", "working", {}, "1x10 stale", {}, 14, 17),
    ("ExpiryOverdue", "terms", SHOP | {"state": "Overdue"}, "0x10 1x20", SHOP, 10, 11),
    ("WriterFailing", "writer_failing", SHOP, "0x10 1x20", SHOP, 11, 12),
    ("SessionOutlivesTerm", "conditions", SESSIONS | {"reason": "InUse"}, "_x10 1x20", SHOP, 9, 11),
    ("SessionsNotEnded", "conditions", SESSIONS | {"reason": "CannotEnd"}, "_x10 1x60", SHOP, 40, 11),
    ("SessionsNotEnded", "conditions", SESSIONS | {"reason": "CannotEnd"}, "1x40 2x20", SHOP, 39, 42),
    ("GuardsMissing", "guards_missing", SHOP, "0x10 2x20", {"namespace": "team"}, 12, 13),
    ("WorkAbandoned", "abandoned_total", SHOP, "_x10 1x100", SHOP, 75, 11),
    ("WorkAbandoned", "abandoned_total", SHOP, "1x100 2x20", SHOP, 99, 102),
    ("ProposalHeld", "proposals", SHOP | {"phase": "Held"}, "0x10 1x20", SHOP, 12, 13),
    ("EvidenceStale", "source_state", SHOP | {"source": "a", "state": "Stale"}, "1x20", SHOP | {"source": "a"}, 4, 5),
    ("Drift", "findings", SHOP | {"reason": "Unexpected"}, "3x40", SHOP | {"reason": "Unexpected"}, 29, 30),
    (
        "Drift",
        "conditions",
        SHOP | {"kind": "DesiredState", "type": "Converged", "reason": "Drifted"},
        "1x40",
        SHOP | {"reason": "Drifted"},
        29,
        30,
    ),
    ("ReviewOverdue", "conditions", REVIEWED | {"reason": "ReviewOverdue"}, "_x10 1x20", SHOP, 9, 11),
    ("NotificationsLost", "notifications_total", {"channel": "webhook/a", "result": "failed"}, "0x10 1x60", {}, 50, 12),
    ("AwaitingApproval", "approval_wait_seconds", SHOP, "0+60x70", SHOP, 60, 61),
    ("NotificationsLost", "notifications_total", {"channel": "webhook", "result": "failed"}, "0x10 1x60", {}, 50, 12),
    ("PassErrors", "pass_errors_total", {}, "0x10 1x60", {}, 30, 12),
    ("ArchiveBehind", "archive_lag_seconds", {}, "0+60x10", {}, 3, 4),
    ("ArchiveGap", "archive_gaps_total", {"reason": "NotWatching"}, "_x10 1x100", {"reason": "NotWatching"}, 75, 11),
    ("ArchiveGap", "archive_gaps_total", {"reason": "NotWatching"}, "0x100 1x20", {"reason": "NotWatching"}, 99, 102),
]


@pytest.fixture(scope="module")
def rendered():
    text = run("helm", "template", "blue", CHART, *ON, "--set=monitoring.alerts.runbookUrl=/runbook").stdout
    return {each["kind"]: each for each in yaml.load_all(text, yaml.CSafeLoader) if each}


def series(name, labels):
    job = JOB.replace("metrics", "notary") if name == "archive_gaps_total" else JOB
    return f"affidavit_{name}{{{', '.join([job, *(f'{key}={json.dumps(value)}' for key, value in labels.items())])}}}"


def test_each_alert_fires_when_it_should_and_not_otherwise(rendered, tmp_path):
    rules = {each["alert"]: each for each in rendered["PrometheusRule"]["spec"]["groups"][0]["rules"]}
    assert rules.keys() == {f"Affidavit{case[0]}" for case in CASES}
    tests = []
    for short, name, labels, values, fired, quiet_at, firing_at in CASES:
        alert = f"Affidavit{short}"
        texts = {
            key: re.sub(r"{{ \$labels\.(\w+) }}", lambda found, fired=fired: fired[found[1]], text)
            for key, text in rules[alert]["annotations"].items()
        }
        expected = {"exp_labels": fired | rules[alert]["labels"], "exp_annotations": texts}
        checks = [
            {"alertname": alert, "eval_time": f"{quiet_at}m", "exp_alerts": []},
            {"alertname": alert, "eval_time": f"{firing_at}m", "exp_alerts": [expected]},
        ]
        given = [{"series": series(name, labels), "values": values}]
        tests.append({"name": alert, "interval": "1m", "input_series": given, "alert_rule_test": checks})
    # A source that has never reported matters only if a policy trusts it, which a Finding shows.
    silent = [("source_state", SHOP | {"source": "a", "state": "NoEvidence"}, "1x30")]
    silent += [("findings", SHOP | {"reason": "NoEvidence"}, "_x10 1x20")]
    firing = 'count(ALERTS{alertname="AffidavitEvidenceStale", alertstate="firing"})'
    tests.append(
        {
            "interval": "1m",
            "input_series": [{"series": series(name, labels), "values": values} for name, labels, values in silent],
            "promql_expr_test": [
                {"expr": firing, "eval_time": "9m", "exp_samples": []},
                {"expr": firing, "eval_time": "20m", "exp_samples": [{"labels": "{}", "value": 1}]},
            ],
        }
    )
    (tmp_path / "rules.yaml").write_text(yaml.dump(rendered["PrometheusRule"]["spec"]))
    (tmp_path / "tests.yaml").write_text(json.dumps({"rule_files": ["rules.yaml"], "tests": tests}))
    assert "SUCCESS" in run("promtool", "test", "rules", tmp_path / "tests.yaml").stdout


def test_the_monitor_finds_the_service_and_each_alert_has_its_runbook_entry(rendered):
    service, monitor = rendered["Service"], rendered["ServiceMonitor"]["spec"]
    assert f'job="{service["metadata"]["name"]}"' == JOB
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    assert json.loads(rendered["ConfigMap"]["data"]["affidavit.json"])["title"] == "Affidavit"
    headings = re.findall(r"^## (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    links = [each["annotations"]["runbook_url"] for each in rendered["PrometheusRule"]["spec"]["groups"][0]["rules"]]
    assert links == [f"/runbook#{each.lower()}" for each in headings]


def test_alerts_can_be_left_out_by_their_right_names():
    def render(name):
        return run("helm", "template", CHART, *ON, f"--set=monitoring.alerts.disabled={{{name}}}", check=False)

    fewer = render("AffidavitDrift").stdout
    assert "AffidavitProposalHeld" in fewer and "AffidavitDrift" not in fewer
    assert "there is no alert Drift" in render("Drift").stderr
