"""One term, as a real Prometheus, a chat, and an auditor with the saved log see it."""

import csv
import io
import json
import re
import subprocess

import httpx
import pytest

from tests.support.observing import total
from tests.support.release import CHART
from tests.support.tools import free_port, tool
from tests.support.waiting import wait_for
from tests.support.web import SILENCE, Answer, WebServer

MONITORING = CHART / "files/monitoring"


@pytest.fixture
def chat(node_ip):
    """It takes the first message, and never answers again."""
    with WebServer(lambda call: Answer() if len(server.calls) == 1 else SILENCE, node_ip) as server:
        yield server


@pytest.fixture
def start_prometheus(request, tmp_path):
    def start(target):
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(MONITORING / "alerts.yaml")],
            "scrape_configs": [{"job_name": "affidavit-metrics", "static_configs": [{"targets": [target]}]}],
        }
        (tmp_path / "prometheus.yaml").write_text(json.dumps(config))
        address = f"127.0.0.1:{free_port()}"
        flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
        server = subprocess.Popen([tool("prometheus"), *flags, "--log.level=warn"], cwd=tmp_path)
        request.addfinalizer(lambda: (server.kill(), server.wait()))

        def query(expression):
            try:
                reply = httpx.get(f"http://{address}/api/v1/query", params={"query": expression}, trust_env=False)
            except httpx.TransportError:
                return None
            assert reply.status_code == 200, reply.text
            return reply.json()["data"]["result"]

        return query

    return start


@pytest.mark.parametrize("isolated", [{"replicas": 0}], indirect=True)
def test_a_term_is_announced_alerted_on_and_accounted_for(ns, shop, isolated, chat, start_prometheus, tmp_path):
    isolated.home.secret("chat", {"url": f"{chat.url}/hooks/hush-hush"})
    isolated.set(replicas=1, webhook={"secretName": "chat", "reasons": ["AwaitingApproval", "Approved", "Running"]})
    query = start_prometheus(f"{isolated.leader()['status']['podIP']}:8080")
    objects = shop.manifests(duration="10m")
    objects["DesiredState"]["metadata"]["annotations"] = {"affidavit.dev/requested-by": ns.whoami()}
    ns.apply(*objects.values())

    (call,) = wait_for(lambda: chat.calls, what="a message")
    assert "Reconcile the invoices" in call.body["text"] and '"orders"' in call.body["text"]
    program, *words = call.body["text"].rsplit("`", 2)[1].split()
    ns.approver("alice")
    subprocess.run([tool(program), *words, "--as", "alice", "--yes"], check=True)
    name = ns.wait_proposal("Verified")["metadata"]["name"]
    assert shop.can_select() and len(chat.calls) > 1
    assert total(isolated.metrics(), "affidavit_notifications_total", channel="webhook") == 1, "one post still hangs"

    wait_for(lambda: query('affidavit_terms{state="Standing"} == 1'), what="a scrape")
    for panel in json.loads((MONITORING / "dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            expression = re.sub(r"\$(namespace|system)", ".*", target["expr"])
            # Findings may have come and gone between two scrapes, and none is open.
            if panel["title"] != "Findings":
                wait_for(lambda each=expression: query(each), timeout=30, what=f"data in {panel['title']}")
            assert query(expression) is not None
    wait_for(lambda: query("ALERTS") == [], what="no alert, not even a pending one")

    shop.sql("ALTER ROLE reader NOLOGIN")
    shop.sql("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'reader'")
    ns.wait_condition("ExternalSystem", "shop", "Ready", "False")
    ns.delete("DesiredState", "quarterly-audit")
    (alert,) = wait_for(lambda: query('ALERTS{alertstate="firing", severity="critical"}'), timeout=120, what="an alert")
    about = {"alertname": "AffidavitExpiryOverdue", "namespace": ns.name, "system": "shop"}
    assert about.items() <= alert["metric"].items()
    wait_for(lambda: not shop.can_select(), what="the last resort, which closes no term")
    rows = json.loads(ns.affidavit("report", "-o", "json").stdout)["changes"]
    assert {(row["operation"], row["state"]) for row in rows} == {("Create", "Overdue"), ("Delete", "Unconfirmed")}

    shop.sql("ALTER ROLE reader LOGIN")
    ns.annotate("ExternalSystem", "shop", {"affidavit.dev/read-requested-at": "now"})
    ns.wait_condition("Proposal", name, "Discharged")
    assert not shop.can_select()
    wait_for(lambda: query('ALERTS{severity="critical"}') == [], what="the alert to end")

    ns.delete("Proposal", name)
    ns.wait_gone("Proposal", name)
    log = wait_for(isolated.logs, lambda text: "the webhook was not told" in text, what="the hanging post to fail")
    assert all(json.loads(line) for line in log.splitlines())
    assert "hush-hush" not in log + json.dumps([isolated.pods(), ns.list("Event")])
    (tmp_path / "operator.log").write_text(log)
    table = ns.affidavit("report", "--from", "1h", "--stream", tmp_path / "operator.log").stdout
    rows = [row for row in csv.DictReader(io.StringIO(table)) if row["proposal"] == name]
    told = [(row["state"], row["requester"], row["authority"], row["endConfirmedBy"], row["gaps"]) for row in rows]
    assert told == [("Ended", ns.whoami(), "alice", "catalog", "EndedLate")] * 3
