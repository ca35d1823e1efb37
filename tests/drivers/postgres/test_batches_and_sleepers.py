"""`affidavit run` with an input of format 2, against a real server."""

import json
import signal
import time
from dataclasses import replace

import pytest
from pydantic import ValidationError

from affidavit.api.times import format_time
from affidavit.contract import running
from affidavit.contract.batches import ENV_COMMITTED_MEMBERS, Batch, BatchReport
from affidavit.contract.changes import Change
from tests.drivers.postgres.site import CREATE, WRITER, role, table
from tests.support.running import FolderPod
from tests.support.waiting import wait_for

UNDO = Change("Delete", precaution=True)


def pod_of(site, root, members, committed, *, action="Apply", **runner):
    driver = site.driver.but(action=action)
    pod = FolderPod(root, driver.spec, {table(): CREATE}, target=site.target, credentials=driver.writer)
    frozen = [driver.freeze(changes).dump() for changes in members]
    for each, changes in zip(frozen, members, strict=True):
        each["spec"]["runner"] |= runner
        each["spec"]["notBefore"] = min((one.not_before for one in changes.values() if one.not_before), default=None)
    pod.freeze(json.dumps({"format": 2, "members": frozen}))
    pod.env[ENV_COMMITTED_MEMBERS] = committed
    return pod


def reports(pod):
    return BatchReport.model_validate_json(pod.mounts.report.read_bytes()).reports()


def undo_in(seconds):
    end = round(time.time() + seconds, 3)
    return end, replace(UNDO, not_before=format_time(end))


def test_only_the_stamped_members_run_and_one_that_fails_does_not_fail_the_others(site, tmp_path):
    members = [{table(): CREATE}, {table("ordres"): CREATE}, {table(role="dave"): CREATE}, {table("invoices"): CREATE}]
    pod = pod_of(site, tmp_path, members, "0-1,3")
    assert pod.run()[0] == 1
    first, second, left_out, last = reports(pod)
    assert (first.applied, second.failed, left_out, last.applied) == (1, 1, None, 1)
    assert "ordres" in second.errors[0] and not first.errors
    assert site.can() and site.can(relation="invoices") and not site.can("dave")


def test_without_a_stamp_no_member_runs(site, tmp_path):
    pod = pod_of(site, tmp_path, [{table(): CREATE}], "")
    assert pod.run()[0] == 1
    assert "not committed" in pod.report.errors[0] and not site.can()


def test_a_member_that_waits_for_a_lock_is_overtaken(site, tmp_path):
    pod = pod_of(site, tmp_path, [{table(): CREATE}, {table("invoices"): CREATE}], "0-1")
    with site.server.connect("shop", autocommit=False) as migration:
        migration.execute("GRANT UPDATE ON orders TO dave")
        process = pod.start()
        wait_for(lambda: site.can(relation="invoices"), what="the second member")
        assert not site.can()
    process.communicate(timeout=60)
    assert process.returncode == 0 and site.can()


def test_each_change_waits_for_its_own_time_with_the_credentials_of_that_moment(site, tmp_path):
    site.apply({table(): CREATE})
    (first, soon), (second, later) = undo_in(4), undo_in(5.5)
    pod = pod_of(site, tmp_path, [{table(): soon, role("dave"): later}], "0", action="Expire")
    process = pod.start()
    assert "sleeping until" in process.stdout.readline()
    site.sql(f"ALTER ROLE {WRITER[0]} PASSWORD 'rotated'")
    (pod.mounts.credentials / "PGPASSWORD").write_text("rotated")

    def can_log_in():
        return site.sql("SELECT count(*) FROM pg_roles WHERE rolname = 'dave' AND rolcanlogin")[0][0]

    gone = {}

    def note_what_is_gone():
        for name, can in (("grant", site.can), ("login", can_log_in)):
            if not can():
                gone.setdefault(name, time.time())
        return len(gone) == 2

    wait_for(note_what_is_gone, what="both to go")
    assert gone["grant"] >= first and gone["login"] >= second
    process.communicate(timeout=60)
    assert (process.returncode, pod.report.applied) == (0, 2)


def test_a_sleeper_that_is_stopped_says_that_it_sent_nothing(site, tmp_path):
    site.apply({table(): CREATE})
    pod = pod_of(site, tmp_path, [{table(): undo_in(600)[1]}], "0", action="Expire")
    process = pod.start()
    assert "sleeping until" in process.stdout.readline()
    process.send_signal(signal.SIGTERM)
    process.communicate(timeout=60)
    assert (process.returncode, pod.report.asleep) == (0, True) and site.can()


def test_a_sleeper_refuses_to_act_long_after_its_time(site, tmp_path):
    site.apply({table(): CREATE})
    pod = pod_of(site, tmp_path, [{table(): undo_in(-10)[1]}], "0", action="Expire", startTimeout="5s")
    assert pod.run()[0] == 1
    assert "had to wake by" in pod.report.errors[0] and pod.report.packed_results == {"NotMade": "0"}
    assert site.can()


def test_a_runner_that_knows_only_format_1_refuses_it(site, tmp_path):
    pod = pod_of(site, tmp_path, [{table(): undo_in(600)[1]}], "0", action="Expire")
    content = pod.mounts.frozen.read_bytes()
    assert Batch.model_validate_json(content).members
    with pytest.raises(ValidationError, match="format"):
        running.Frozen.model_validate_json(content)
