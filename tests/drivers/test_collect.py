"""The collector and the API client, against a real API server."""

import secrets
import subprocess
import threading
import time

import pytest
import yaml

from affidavit.api.observation import Coverage
from affidavit.api.times import format_time, parse_time
from affidavit.collector.loop import Collector
from affidavit.contract.identity import key_of
from affidavit.contract.reading import Item, Reading
from affidavit.kube import client as kube
from affidavit.kube.access import from_text
from affidavit.kube.client import ApiError, Client
from affidavit.kube.paths import path
from affidavit.kube.wire import APPLY
from affidavit.testing.driving import hold
from tests.support.apiserver import ApiServer
from tests.support.running import exec_spec, server, shell
from tests.support.tools import ROOT, free_port, tool
from tests.support.waiting import wait_for

HEAD = "fleet.probe"


@pytest.fixture(scope="module")
def api():
    with ApiServer() as running:
        for plural in ("externalsystems", "observations"):
            crd = yaml.safe_load((ROOT / f"crds/{plural}.yaml").read_text())
            running.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", crd)
            wait_for(lambda plural=plural: running.call("GET", f"/apis/affidavit.dev/v1alpha1/{plural}"))
        yield running


@pytest.fixture
def namespace(api):
    return api.call("POST", path("Namespace"), {"metadata": {"name": f"n{secrets.token_hex(4)}"}})["metadata"]["name"]


class Fleet:
    """A system whose inventory is a list, with a collector on a thread."""

    def __init__(self, api, namespace, monkeypatch, folder):
        self.api, self.namespace, self.folder = api, namespace, folder
        self.items, self.error, self.during_read, self.work = [], None, None, "Active"
        self.facts, self.writes = [], []
        self.path = path("ExternalSystem", namespace, "fleet")
        self.collector = None
        spec = exec_spec({"command": ["unused"], "interval": "1h"}).model_dump(by_alias=True, exclude_none=True)
        body = {"apiVersion": "affidavit.dev/v1alpha1", "kind": "ExternalSystem", "spec": spec}
        self.uid = api.apply(self.path, body | {"metadata": {"name": "fleet"}})["metadata"]["uid"]
        request = Client.request

        def counted(client, method, *args, **options):
            self.writes += [method] if method != "GET" else []
            return request(client, method, *args, **options)

        monkeypatch.setattr(Client, "request", counted)

    def read(self, request):
        if self.during_read:
            self.during_read()
        if self.error:
            raise self.error
        executions = {each.proposal: self.work for each in request.holds}
        facts = {"facts": self.facts, "fact_coverage": [Coverage(type="rack", state="Complete")]} if self.facts else {}
        return Reading(
            "rack-7", [Coverage(type="server", state="Complete")], list(self.items), executions, version=18, **facts
        )

    def start(self):
        client = Client(from_text(self.api.kubeconfig("admin")))
        self.collector = Collector(client, self.namespace, "fleet", "probe", self.folder, self.read)
        self.thread = threading.Thread(target=self.collector.run, daemon=True)
        self.thread.start()

    def stop(self):
        self.collector.stop()
        self.thread.join(30)
        assert not self.thread.is_alive()

    def status(self, **status):
        self.api.patch(f"{self.path}/status", {"status": status})

    def at(self, name=None):
        return path("Observation", self.namespace, name)

    def head(self):
        return (self.api.call("GET", self.at(HEAD)) or {})["spec"]

    def stored(self):
        return {each["metadata"]["name"]: each for each in self.api.call("GET", self.at())["items"]}

    def inventory(self):
        stored = self.stored()
        parts = [stored[name]["spec"] for name in (HEAD, *stored[HEAD]["spec"].get("pages", ()))]
        return {item["id"]["name"]: item["fields"]["cpu"] for part in parts for item in part.get("items", ())}

    def ask(self):
        """Raises the read request, and returns the head that answers it."""
        request = time.time_ns()
        self.writes = []
        self.status(readRequest=request)
        return wait_for(self.head, lambda head: head["observedReadRequest"] == request, timeout=20)

    def swept(self):
        wait_for(self.stored, lambda stored: stored.keys() == {HEAD, *self.head().get("pages", ())}, timeout=20)


@pytest.fixture
def fleet(api, namespace, monkeypatch, tmp_path):
    made = Fleet(api, namespace, monkeypatch, tmp_path)
    yield made
    if made.collector:
        made.stop()


def servers(count):
    return [Item(server(f"web-{number}"), fields={"cpu": 4}) for number in range(count)]


def test_a_read_costs_the_writes_of_what_changed(fleet):
    fleet.items = servers(700)
    fleet.start()
    first = fleet.ask()
    assert (len(first["pages"]), len(fleet.inventory())) == (4, 700)
    for each in fleet.stored().values():
        assert each["metadata"]["labels"] == {"affidavit.dev/system": "fleet", "affidavit.dev/source": "probe"}
        assert [owner["uid"] for owner in each["metadata"]["ownerReferences"]] == [fleet.uid]
        assert ("readAt" in each["spec"]) == (each["metadata"]["name"] == HEAD)

    assert parse_time(fleet.ask()["readAt"]) > parse_time(first["readAt"])
    assert fleet.writes == ["PUT"]

    fleet.items[7] = Item(server("web-7"), fields={"cpu": 8})
    fleet.ask()
    fleet.swept()
    assert (fleet.writes, fleet.inventory()["web-7"]) == (["POST", "PUT", "DELETE"], 8)

    fleet.error = OSError("no route")
    failed = fleet.ask()
    assert (failed["coverage"][0]["state"], failed.keys() & {"target", "items", "pages"}) == ("Failed", set())
    fleet.error = None
    assert len(fleet.ask()["pages"]) == 4
    assert set(fleet.writes) == {"PUT"}

    fleet.items = servers(3)
    assert len(fleet.ask()["items"]) == 3
    fleet.swept()


def test_what_was_deleted_edited_or_left_by_a_crash_is_put_right(api, fleet):
    fleet.items = servers(400)
    fleet.start()
    pages = fleet.ask()["pages"]
    for name in (pages[0], HEAD):
        api.call("DELETE", fleet.at(name))
        assert len(wait_for(fleet.inventory, timeout=20)) == 400
    fleet.stop()

    leftover = fleet.stored()[pages[0]]
    leftover["metadata"] = {"name": f"{HEAD}.leftover", "labels": leftover["metadata"]["labels"]}
    api.call("POST", fleet.at(), leftover)
    api.patch(fleet.at(pages[1]), {"spec": {"items": []}})
    untouched = fleet.stored()[pages[0]]
    fleet.start()
    fleet.ask()
    fleet.swept()
    assert (len(fleet.inventory()), fleet.stored()[pages[0]]) == (400, untouched)


def test_a_head_answers_only_what_was_asked_before_its_read_began(api, fleet):
    entered, heads = [], []

    def meanwhile():
        entered.append(time.time())
        if len(entered) == 1:
            fleet.status(readRequest=7, holds=[hold().dump()])
        else:
            heads.append(fleet.head())

    fleet.during_read = meanwhile
    fleet.start()
    second = wait_for(fleet.head, lambda head: head["observedReadRequest"] == 7, timeout=20)
    assert (heads[0]["observedReadRequest"], heads[0].get("executions")) == (0, None)
    assert parse_time(heads[0]["readAt"]) <= entered[0]
    assert second["executions"] == [{"proposal": "proposal", "state": "Active"}]


def test_it_keeps_asking_while_work_remains_and_follows_its_settings(api, fleet):
    fleet.start()
    fleet.status(holds=[hold(runner_ended_at=format_time(time.time())).dump()])
    assert fleet.ask()["executions"][0]["state"] == "Active"
    fleet.work = "Terminal"
    wait_for(fleet.head, lambda head: head["executions"][0]["state"] == "Terminal", timeout=20)

    source = {"name": "probe", "command": ["unused"], "interval": "1h", "secretRef": {"name": "login"}}
    api.patch(fleet.path, {"spec": {"sources": [source]}})
    wait_for(fleet.head, lambda head: "the Secret login is missing" in head["coverage"][0]["message"], timeout=20)
    (fleet.folder / "TOKEN").write_text("hunter2")
    assert fleet.ask()["target"] == "rack-7"


def test_read_at_does_not_go_back_unless_it_was_far_ahead(api, fleet):
    fleet.start()
    fleet.ask()
    for ahead, kept in ((20, True), (86_400, False)):
        fleet.stop()
        dated = format_time(time.time() + ahead)
        api.patch(fleet.at(HEAD), {"spec": {"readAt": dated}})
        fleet.start()
        assert (parse_time(fleet.ask()["readAt"]) > parse_time(dated)) == kept


def test_a_later_head_of_another_collector_is_not_overwritten(api, fleet):
    fleet.start()
    fleet.ask()
    later = {"readAt": format_time(time.time() + 20), "target": "theirs"}
    fleet.during_read = lambda: api.patch(fleet.at(HEAD), {"spec": later})
    request = time.time_ns()
    fleet.status(readRequest=request)
    wait_for(fleet.head, lambda head: head["target"] == "theirs", timeout=20)
    fleet.stop()
    assert (fleet.head()["target"], fleet.head()["observedReadRequest"] < request) == ("theirs", True)


def test_an_inventory_that_the_api_server_refuses_is_failed_coverage(fleet):
    fleet.items = [Item(server("web"), uid="x" * 2000)]
    fleet.start()
    (coverage,) = fleet.ask()["coverage"]
    assert coverage["state"] == "Failed"
    assert "did not take the inventory" in coverage["message"]
    assert "items[0].uid" in coverage["message"]


def test_facts_have_pages_of_their_own_that_are_written_once(fleet):
    fleet.facts = [Item(key_of("rack", {"name": str(number)}), fields={"row": 1}) for number in range(600)]
    fleet.start()
    head, stored = fleet.ask(), fleet.stored()
    assert sum(len(stored[name]["spec"]["facts"]) for name in head["factPages"]) == 600
    assert head["factCoverage"] == [{"type": "rack", "state": "Complete"}]
    assert "pages" not in head
    assert fleet.ask()["factPages"] == head["factPages"]
    assert fleet.writes == ["PUT"]


def test_a_read_that_reached_nothing_repeats_the_version_even_after_a_restart(fleet):
    fleet.start()
    assert fleet.ask()["version"] == 18
    fleet.stop()
    fleet.error = OSError("no route")
    fleet.start()
    head = fleet.ask()
    assert (head["coverage"][0]["state"], head["version"]) == ("Failed", 18)


def test_a_passing_error_does_not_cost_the_next_read_its_facts(fleet, monkeypatch):
    fleet.facts, errors = [Item(server("rack"))], [ApiError(500, "InternalError", "leader changed")]
    create = Client.create

    def failing_once(*args, **options):
        if errors:
            raise errors.pop()
        return create(*args, **options)

    monkeypatch.setattr(Client, "create", failing_once)
    fleet.start()
    assert wait_for(fleet.head, timeout=20)["coverage"][0]["state"] == "Failed"
    assert not errors
    assert fleet.ask()["factCoverage"][0]["state"] == "Complete"


def test_facts_that_the_api_server_refuses_do_not_keep_the_items_from_it(fleet):
    fleet.items, fleet.facts = [Item(server("web"), fields={"cpu": 1})], [Item(server("rack"), uid="x" * 2000)]
    fleet.start()
    head = fleet.ask()
    assert (head["coverage"][0]["state"], head["factCoverage"][0]["state"]) == ("Complete", "Failed")
    assert "did not take the facts" in head["factCoverage"][0]["message"]
    assert fleet.inventory() == {"web": 1}


def test_the_program_logs_no_secret_and_ends_on_sigterm(api, fleet, tmp_path):
    source = {"name": "probe", "command": shell('echo "bad $TOKEN" >&2; exit 1'), "secretRef": {"name": "login"}}
    api.patch(fleet.path, {"spec": {"sources": [source]}})
    (tmp_path / "kubeconfig").write_text(api.kubeconfig("admin"))
    (tmp_path / "login").mkdir()
    (tmp_path / "login/TOKEN").write_text("hunter2")
    flags = ["-n", fleet.namespace, "--system=fleet", "--source=probe", "--kubeconfig=kubeconfig"]
    command = [tool("affidavit"), "collect", *flags, "--credentials=login", "--verbose"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as program:
        try:
            head = wait_for(fleet.head, timeout=60)
        finally:
            program.terminate()
        log = program.stderr.read()
    assert (program.returncode, head["coverage"][0]["message"]) == (0, "the command exited with 1: bad [redacted]")
    assert "bad [redacted]" in log
    assert "hunter2" not in log


def test_the_client_pages_watches_and_keeps_preconditions(api, namespace):
    maps, first = path("ConfigMap", namespace), path("ConfigMap", namespace, "m0")
    with Client(from_text(api.kubeconfig("admin"))) as client:
        made = [client.create(maps, {"metadata": {"name": f"m{n}", "labels": {"odd": str(n % 2)}}}) for n in range(5)]
        assert [len(page["items"]) for page in client.pages(maps, limit=2)] == [2, 2, 1]
        assert [each["metadata"]["name"] for each in client.list(maps, labels="odd=1")] == ["m1", "m3"]
        text = "line\u2028 separator\x85\x7f😀"
        applied = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": text}}
        client.request("PATCH", first, applied, params={"fieldManager": "test"}, content_type=APPLY)
        for stale in (lambda: client.replace(first, made[0]), lambda: client.delete(first, uid="another")):
            with pytest.raises(ApiError) as refusal:
                stale()
            assert (refusal.value.status, refusal.value.reason) == (409, "Conflict")
        client.delete(first, uid=made[0]["metadata"]["uid"])
        events = client.watch(maps, version=made[-1]["metadata"]["resourceVersion"], seconds=1)
        assert [(event, found["data"]["a"]) for event, found in events] == [("MODIFIED", text), ("DELETED", text)]
        assert client.find(first) is None
        assert client.find(path("ConfigMap", namespace, "m1?x=#")) is None


def test_the_client_acts_as_whom_kubectl_would(api, tmp_path):
    def user(client):
        review = client.create("/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return review["status"]["userInfo"]["username"]

    (tmp_path / "config").write_text(api.kubeconfig("admin", **{"as": "bob"}))
    assert user(kube.connect(str(tmp_path / "config"))) == "bob"
    assert user(kube.connect(str(tmp_path / "config"), as_user="zoë")) == "zoë"


def test_the_client_says_why_it_cannot_connect_and_quotes_no_token(api, tmp_path):
    nowhere = api.kubeconfig("admin", server=f"https://127.0.0.1:{free_port()}")
    for connect, reason, cause in (
        (lambda: kube.connect(str(tmp_path / "absent")), "NotConfigured", "there is no kubeconfig at"),
        (lambda: Client(from_text("token: hunter2: [")), "NotConfigured", "it is not YAML"),
        (lambda: Client(from_text("hunter2")), "NotConfigured", "cannot use the kubeconfig"),
        (lambda: Client(from_text(nowhere, "other")), "NotConfigured", "other"),
        (lambda: Client(from_text(api.kubeconfig("admin", token="hunter2\nx"))), "NotConfigured", "header"),
        (lambda: Client(from_text(nowhere)), "Unreachable", "cannot reach the API server at https://127"),
    ):
        with pytest.raises(ApiError, match=cause) as error:
            connect().get("/version")
        assert (error.value.status, error.value.reason, "hunter2" in str(error.value)) == (0, reason, False)
