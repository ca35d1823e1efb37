"""`build` from a spreadsheet's cell to the database, and `validate` beside the API server."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from functools import reduce

from affidavit.api.kinds import KINDS
from affidavit.manifests.admission import admit
from tests.support.api import ApiError
from tests.support.namespace import example
from tests.support.tools import ROOT, run

TABLES = {
    "contractor-a": ("customers", "invoices", "orders"),
    "contractor-b": ("orders",),
    "reporting": ("invoices", "orders"),
}


def test_one_edited_row_is_one_approved_change(ns, shop, tmp_path):
    workspace, out = tmp_path / "workspace", tmp_path / "intent"
    shutil.copytree(ROOT / "examples/workspace", workspace)
    asset = workspace / "access.csv"
    until = (datetime.now(UTC) + timedelta(days=7)).date().isoformat()
    asset.write_text(re.sub(r"\d{4}-\d\d-\d\d", until, asset.read_text()))
    for role in TABLES:
        shop.sql(f'CREATE ROLE "{role}"')
    shop.sql("GRANT SELECT ON invoices, orders TO reporting", user="writer")
    objects = shop.manifests()
    policy = objects["ChangePolicy"]
    policy["spec"]["match"].append({"type": "table-grant", "id": {"role": "reporting"}})
    del policy["spec"]["maxDuration"]
    policy["spec"]["modes"]["prune"] = "Report"
    ns.apply(objects["ExternalSystem"], policy)
    alice = ns.approver("alice", "contractors")

    def build_and_apply():
        run("affidavit", "build", workspace, "--out", out)
        return ns.kubectl("apply", "-f", out).stdout

    def approve(person):
        proposal = ns.wait_proposal("Pending", labels=f"affidavit.dev/desired-state=access-{person}")
        alice.approve(proposal)
        return ns.wait_proposal("Verified", name=proposal["metadata"]["name"])

    def held():
        return {role: tuple(sorted(table for table, _ in shop.grants(role))) for role in TABLES}

    # One person's request is left waiting, and the other's is granted. The edit must disturb neither.
    build_and_apply()
    waiting = ns.wait_proposal("Pending", labels="affidavit.dev/desired-state=access-contractor-a")
    granted = approve("contractor-b")
    before = held()
    assert before == TABLES | {"contractor-a": ()}
    logged = len(shop.statements("GRANT"))

    asset.write_text(asset.read_text().replace("contractor-b,orders,", 'contractor-b,"orders, invoices",'))
    changed = [line for line in build_and_apply().splitlines() if not line.endswith("unchanged")]
    assert changed == ["desiredstate.affidavit.dev/access-contractor-b configured"]
    ns.wait_proposal("Pending", labels="affidavit.dev/desired-state=access-contractor-b")
    assert held() == before

    edit = approve("contractor-b")
    assert (edit["spec"]["count"], edit["spec"]["justification"]) == (1, "AUD-14")
    assert edit["spec"]["changes"][0]["expiresAt"] == f"{until}T23:59:59Z"
    assert held() == before | {"contractor-b": ("invoices", "orders")}
    assert (len(shop.statements("GRANT")), shop.statements("REVOKE")) == (logged + 1, [])
    assert {each["metadata"]["name"]: each["status"]["phase"] for each in ns.list("Proposal")} == {
        waiting["metadata"]["name"]: "Pending",
        granted["metadata"]["name"]: "Verified",
        edit["metadata"]["name"]: "Verified",
    }
    ns.wait_condition("DesiredState", "access-reporting", "Converged")


EDITS = [
    ("ChangePolicy", "spec.priority", [3, 3.0, "3", 3.5, True, None, 2**63, -(2**63)]),
    ("ChangePolicy", "spec.suspend", ["true", 1, False]),
    ("ChangePolicy", "spec.fields", [[], ["a", "a"], [None], [""], "a"]),
    ("ChangePolicy", "spec.maxDuration", ["1h30m", "1d", "1h\n", 60]),
    ("ChangePolicy", "spec.approval.quorum", [0, 16, 17]),
    ("ChangePolicy", "spec.max_changes", [1, None]),
    ("ChangePolicy", "metadata.name", ["a.b", "a" * 63, "a" * 64]),
    ("ChangePolicy", "metadata.labels", [{"a.b/c": ""}, {"A.b/c": "d"}, {"a": "b c"}, {"a/b/c": "d"}, {"a": 1}]),
    ("ChangePolicy", "metadata.annotations", [{"A.b/c": "d e"}, {"a@b": "c"}, {"a": "x" * 2**18}]),
    ("ExternalSystem", "spec.sources", [[], [{"name": "a"}] * 2, [{"name": "a", "interval": "999ms"}], [{}]]),
    ("ExternalSystem", "spec.types", [[], None]),
    ("DesiredState", "spec.duration", ["0s", "1ms"]),
    ("DesiredState", "spec.expiresAt", ["2127-01-15", "2127-01-15 17:00:00Z", "2127-02-30T00:00:00Z"]),
    ("DesiredState", "spec.justification", ["é" * 4096, "é" * 4097]),
    ("DesiredState", "spec.resources", [[], [{"type": "a", "id": {"a": None}}], [{"type": "a", "forEach": {"a": []}}]]),
    ("DesiredState", "status", [{"observedGeneration": 7}]),
    ("Observation", "spec.readAt", [None, "2027-01-15T17:00:00.123456+02:00"]),
    ("Observation", "metadata.name", ["a.b", "a..b", "A"]),
]


def test_validate_refuses_just_what_the_api_server_does(ns):
    disagreements, refused = [], 0
    for kind, path, values in EDITS:
        for value in values:
            body = example("pushed")[kind]
            *parents, last = path.split(".")
            reduce(lambda part, key: part.setdefault(key, {}), parents, body)[last] = value
            try:
                ns.create(body, dry_run=True)
                theirs = None
            except ApiError as error:
                theirs, refused = error.message[:200], refused + 1
            if bool(theirs) != bool(ours := admit(KINDS[kind], body)[1]):
                disagreements.append((path, repr(value)[:60], theirs, ours))
    assert disagreements == []
    assert 0 < refused < sum(len(values) for _, _, values in EDITS)
