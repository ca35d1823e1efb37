"""`affidavit run` as a process, with real commands."""

import json
import subprocess
import sys

import jsonschema
import pytest

from affidavit.contract import running
from affidavit.contract.changes import Change
from affidavit.contract.running import Report
from tests.support.running import FolderPod, alive, exec_spec, server, shell
from tests.support.tools import ROOT
from tests.support.waiting import wait_for

CHANGES = {
    server("app"): Change("Update", {"cpu": 4}, {"cpu": 8}, entry="app", depends_on=("db",), uid="vm-1"),
    server("db"): Change("Create", after={"cpu": 2}, entry="db"),
}


@pytest.fixture
def pod_with(tmp_path):
    def pod(script, **runner):
        spec = exec_spec(runner={"command": shell(script), **runner}, config={"zone": "a"})
        return FolderPod(tmp_path, spec, CHANGES, credentials={"TOKEN": "hunter2", "HOST": "rack.internal"})

    return pod


def test_prepare_writes_the_documented_input_and_nothing_else(pod_with, tmp_path):
    pod = pod_with("touch ran")
    assert pod.run("--prepare") == (0, "")
    document = json.loads(pod.mounts.input.read_text())
    jsonschema.validate(document, json.loads((ROOT / "docs/drivers/exec/apply-input.schema.json").read_text()))
    first, second = document["changes"]
    assert (document["execution"], document["target"], document["config"]) == ("execution-1", "rack-7", {"zone": "a"})
    assert (first["id"], first["operation"], first["uid"]) == ({"name": "db"}, "Create", None)
    assert (second["before"], second["after"], second["dependsOn"]) == ({"cpu": 4}, {"cpu": 8}, ["db"])
    assert first["key"] != second["key"]
    assert pod.mounts.input.stat().st_mode & 0o777 == 0o444
    assert not (tmp_path / "ran").exists()
    assert not pod.mounts.report.exists()


def test_a_command_runs_once_with_all_changes(pod_with, tmp_path):
    pod = pod_with('jq -c "[.changes[].id.name]" "$AFFIDAVIT_INPUT" >>ran')
    assert pod.run()[0] == 0
    assert pod.report == Report(applied=2)
    assert pod.run()[0] == 1
    assert (pod.report.answered, "has run before" in pod.report.errors[0]) == (False, True)
    assert (tmp_path / "ran").read_text() == '["db","app"]\n'


@pytest.mark.parametrize("flags", [(), ("--prepare",)])
def test_a_copied_pod_does_nothing(pod_with, tmp_path, flags):
    pod = pod_with("touch ran")
    pod.env[running.ENV_POD_UID] = "a copy"
    assert pod.run(*flags)[0] == 1
    assert pod.report.errors == ["nothing was done: this is not the pod that the Proposal was committed to"]
    assert not (tmp_path / "ran").exists()
    assert not pod.mounts.input.exists()


def test_a_failure_keeps_its_cause_and_exit_code_and_loses_its_secrets(pod_with):
    pod = pod_with('printf hun; printf "ter2\\n"; echo "$HOST refused $TOKEN, $(cat secrets/*/*)" >&2; exit 7')
    (pod.mounts.secrets / "logins").mkdir(parents=True)
    (pod.mounts.secrets / "logins/app-user").write_text("swordfish")
    code, log = pod.run()
    cause = "the command exited with 7: rack.internal refused [redacted], [redacted]"
    assert (code, pod.report) == (7, Report(failed=2, errors=[cause]))
    assert cause in log
    assert "hunter2" not in log
    assert "swordfish" not in log


@pytest.mark.parametrize(
    ("written", "code", "expected"),
    [
        ('{"applied": 2, "answered": true, "operations": ["t-1"]}', 0, (2, True, ["t-1"], "")),
        ('{"applied": 1, "failed": 1, "errors": ["bad hunter2"]}', 1, (1, False, [], "bad [redacted]")),
        ('{"answered": true, "applied', 1, (0, False, [], "the command's report is wrong: Invalid JSON")),
    ],
)
def test_the_command_may_report_for_itself(pod_with, written, code, expected):
    pod = pod_with(f"echo '{written}' >\"$AFFIDAVIT_REPORT\"")
    assert pod.run()[0] == code
    report = pod.report
    assert (report.applied, report.answered, report.operations) == expected[:3]
    assert "".join(report.errors).startswith(expected[3])


@pytest.mark.parametrize(("timeout", "cause"), [("2s", "its timeout of 2s"), ("5m", "told to stop")])
def test_a_runner_that_is_stopped_ends_its_command_and_still_reports(pod_with, tmp_path, timeout, cause):
    last_words = '{"applied": 1, "answered": true, "operations": ["t-1"]}'
    (tmp_path / "last").write_text(last_words)
    script = "trap 'cp last $AFFIDAVIT_REPORT; exit' TERM; (trap '' TERM; exec sleep 600) & echo $! >child; wait"
    pod = pod_with(script, timeout=timeout)
    with pod.start() as runner:
        child = wait_for(lambda: "".join(each.read_text() for each in tmp_path.glob("child")))
        if timeout == "5m":
            runner.terminate()
        assert runner.wait(30) == 1
    assert cause in pod.report.errors[0]
    assert (pod.report.applied, pod.report.operations, pod.report.answered) == (1, ["t-1"], False)
    wait_for(lambda: not alive(child), timeout=10)


def reporting(report):
    """A script that writes this jq expression of its input as its report."""
    return f"""jq '{report}' "$AFFIDAVIT_INPUT" >"$AFFIDAVIT_REPORT\""""


@pytest.mark.parametrize(
    ("report", "results", "error"),
    [
        ('{results: {(.changes[0].key): "Found"}}', {"db": "Found", "app": "Unknown"}, ""),
        ('{results: {(.changes[1].key): "NotMade", db: "Made"}}', {"db": "Unknown", "app": "NotMade"}, 'key "db"'),
        ('{results: {(.changes[0].key): "gone"}}', {}, "'Made', 'Found'"),
        ("{answered: true}", {"db": "Unknown", "app": "Unknown"}, ""),
        ('{packedResults: {Found: "0-1"}}', {}, ""),
    ],
)
def test_a_command_gives_results_by_key_and_what_it_leaves_out_is_unknown(pod_with, report, results, error):
    pod = pod_with(reporting(report))
    assert pod.run()[0] == bool(error)
    assert pod.results == results
    assert error in "".join(pod.report.errors)


def test_a_command_that_is_stopped_may_have_made_what_it_had_not_yet(pod_with, tmp_path):
    so_far = reporting('{results: {(.changes[0].key): "Made", (.changes[1].key): "NotMade"}}')
    pod = pod_with(f"{so_far}; touch reported; exec sleep 600")
    with pod.start() as runner:
        wait_for((tmp_path / "reported").exists)
        runner.terminate()
        assert runner.wait(30) == 1
    assert pod.results == {"db": "Made", "app": "Unknown"}


def test_a_precaution_is_an_ordinary_delete_to_a_command(tmp_path):
    inputs = []
    for precaution in (False, True):
        change = {server("db"): Change("Delete", precaution=precaution)}
        pod = FolderPod(tmp_path / str(precaution), exec_spec(runner={"command": ["true"]}), change)
        assert pod.run("--prepare")[0] == 0
        inputs.append(pod.mounts.input.read_text())
    assert inputs[0] == inputs[1]


def test_the_runner_starts_without_the_heavy_libraries():
    heavy = {"aiohttp", "asyncio", "cel_expr_python", "httpx", "kopf", "kubernetes", "psycopg", "yaml"}
    program = f"import sys, affidavit.cli.run, affidavit.runner.program; print(*sys.modules.keys() & {heavy})"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""
