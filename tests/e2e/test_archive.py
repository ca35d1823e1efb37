"""The chart's notary, a real MinIO and a real PostgreSQL. The questions are then asked with no cluster."""

import json
import time
from contextlib import ExitStack

from affidavit.api.times import format_time, parse_time
from tests.support.archives import bodies, keep_in_minio, offline, published
from tests.support.observing import total
from tests.support.waiting import wait_for


def test_the_archive_answers_for_what_the_cluster_has_forgotten(ns, shop, isolated, node_ip):
    home, notary, before = isolated.home, f"{isolated.name}-notary", time.time()

    def who_can(moment):
        result = offline(
            "who-can",
            "shop",
            "SELECT",
            "shop.public.orders",
            "--archive",
            url,
            "--public-key",
            public,
            "--at",
            format_time(moment),
            "-o",
            "json",
        )
        answer = json.loads(result.stdout)
        assert result.exit_code == (0 if answer["complete"] else 3)
        return answer, {each["name"]: each for each in answer["principals"]}

    with ExitStack() as stack:
        isolated.values["retention"] = {"proposals": 0, "age": "1s"}
        url, public, minio = keep_in_minio(stack, isolated, node_ip)
        ns.apply(*shop.manifests(duration="1h").values())
        ns.approver("alice", "contractors").approve(ns.wait_proposal("Pending"))
        ns.wait_condition("DesiredState", "quarterly-audit", "Granted")
        wait_for(lambda: any(each["event"] == "ended" for each in bodies(url)), what="the grant to be kept")
        during = time.time()
        assert shop.can_select()

        minio.__exit__()
        ns.delete("DesiredState", "quarterly-audit")
        ns.wait_proposal("Verified", action="Expire")
        after = time.time()
        assert not shop.can_select()
        wait_for(
            lambda: not any(each["metadata"].get("finalizers") for each in ns.list("Proposal")), what="terms to close"
        )
        behind = lag(isolated)
        wait_for(lambda: lag(isolated) > behind + 12, what="retention to have had its turn")
        assert len(ns.list("Proposal")) == 2
        minio.__enter__()
        wait_for(lambda: not ns.list("Proposal"), what="retention, once the archive has them")

        checkpoint = published(isolated).checkpoint
        assert offline("verify", url, "--public-key", public, "--checkpoint", checkpoint).exit_code == 0
        answer, principals = who_can(during)
        (path,) = principals["contractor"]["paths"]
        assert answer["complete"] and (path["status"], path["approvers"]) == ("temporary", ["alice"])
        assert before < parse_time(answer["evidence"][0]["readAt"]) <= during
        answer, principals = who_can(after)
        assert answer["complete"] and "contractor" not in principals and "writer" in principals
        answer, principals = who_can(before)
        assert not answer["complete"] and not principals
        report = json.loads(offline("report", "--archive", url, "-o", "json").stdout)
        grants = (each for each in report["changes"] if each["operation"] == "Create")
        assert [(each["state"], each["authority"]) for each in grants] == [("Ended", "alice")] * 3

    as_operator, as_notary = home.as_account(isolated.name), ns.as_user(f"system:serviceaccount:{home.name}:{notary}")
    assert not as_operator.can("get", "secrets", group="") and not as_operator.can("create", "jobs", group="batch")
    assert not as_operator.can("patch", "leases", notary, group="coordination.k8s.io")
    assert as_notary.can("watch", "proposals") and not as_notary.can("patch", "proposals")


def lag(release):
    return total(release.metrics(), "affidavit_archive_lag_seconds")
