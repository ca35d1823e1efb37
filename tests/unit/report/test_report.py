"""Reports on a simulated history, judged by what the modelled outside system really held."""

import copy
import csv
import gzip
import io
import json
import random
from types import SimpleNamespace

import pytest
from click.testing import CliRunner
from playwright.sync_api import sync_playwright

from affidavit.api import names
from affidavit.api.times import format_time, parse_time
from affidavit.cli.main import main
from affidavit.contract.audit import AuditLine
from affidavit.core.state.store import WATCHED
from affidavit.report import page, tables
from affidavit.report.account import draw_up
from affidavit.report.ledger import Ledger
from affidavit.service.cluster import store_of
from affidavit.service.report import add_cluster
from affidavit.simulator.manifests import desired, entry, grant, policy, system
from affidavit.simulator.server import NAMESPACE
from affidavit.simulator.simulation import Simulation
from tests.support.observing import audited
from tests.support.tools import tool

MARKUP = "=cmd|' /c calc'!A1 </script><img src=x onerror=alert(1)>\n\u202e"


def account_of(sim, stream="", start=None, end=None):
    ledger = Ledger()
    ledger.take_stream(map(AuditLine.model_validate_json, stream.splitlines()), NAMESPACE)
    store = store_of(NAMESPACE, [raw for kind in WATCHED for raw in sim.all(kind)], sim.now)
    return draw_up(ledger, add_cluster(ledger, store, sim.now), NAMESPACE, start, end, sim.now)


def granted(account):
    return {row["id"]["name"]: row for row in tables.rows(account) if row["operation"] == "Create"}


def reasons(account):
    return {gap.reason for gap in account.gaps}


@pytest.fixture(scope="module")
def story():
    """A term that ends in two parts and is cleaned up, a denial, a running term, and a change that was refused."""
    with pytest.MonkeyPatch.context() as patch:
        sim = Simulation(keep_proposals=0)
        stream, began = audited(patch, sim), sim.now

        def ask(name, *entries, decide=sim.approve, **spec):
            sim.apply(desired(name, *entries, requester="rita", **spec))
            sim.settle()
            decide(sim.proposal(phase="Pending"))
            sim.advance(20)

        sim.apply(system(), policy(mode="Approve"))
        ask("audit", entry("orders", expiresAt=sim.time_in(100)), "users", duration="200s", justification="year end")
        ask("greedy", "payroll", decide=sim.deny)
        sim.advance(200)
        sim.delete("DesiredState", "audit")
        sim.delete("DesiredState", "greedy")
        sim.outside.refuses[grant("vault")] = "permission denied"
        login, table = entry(MARKUP, name="login"), entry("stock", "read", name="table", dependsOn=["login"])
        ask("on-call", login, table, entry("vault", dependsOn=["table"]), duration="1h", justification=MARKUP)
    return SimpleNamespace(sim=sim, stream=stream.getvalue(), began=began)


def test_it_says_who_had_what_when_and_on_whose_word(story):
    assert not any(raw["spec"].get("justification") == "year end" for raw in story.sim.proposals())
    account = account_of(story.sim, story.stream)
    rows = granted(account)
    states = {"orders": "Ended", "users": "Ended", MARKUP: "Standing", "stock": "Standing", "vault": "NotMade"}
    assert {name: row["state"] for name, row in rows.items()} == states
    for name in ("orders", "users"):
        row = rows[name]
        assert (row["requester"], row["justification"], row["authority"]) == ("rita", "year end", "alice")
        assert row["confirmedBy"] == row["endConfirmedBy"] == "catalog" and "expire" in row["endProposal"]
        moments = [parse_time(row[column]) for column in ("from", "confirmedAt", "approvedUntil", "until")]
        assert [grant(name) in story.sim.outside.as_of(at) for at in moments] == [False, True, True, False]
        assert moments[3] - moments[2] < 30
    (denied,) = (each for each in tables.as_data(account)["requests"] if each["phase"] == "Denied")
    assert [(each["approver"], each["counted"]) for each in denied["decisions"]] == [("alice", True)]
    assert not account.gaps


def test_order_and_repeats_change_nothing_and_one_line_suffices(story):
    lines = story.stream.splitlines()
    whole = tables.as_data(account_of(story.sim, story.stream))["changes"]
    shuffled = random.Random(1).sample(lines * 2, 2 * len(lines))
    assert tables.as_data(account_of(story.sim, "\n".join(shuffled)))["changes"] == whole

    last = account_of(story.sim, [line for line in lines if '"event":"discharged"' in line][-1])
    assert (granted(last)["users"]["state"], granted(last)["users"]["authority"]) == ("Ended", "alice")
    assert reasons(last) == {"DecisionUnrecorded"}


def test_a_period_selects_what_was_held_in_it(story):
    def held(start, end):
        return set(granted(account_of(story.sim, story.stream, story.began + start, story.began + end)))

    assert held(50, 60) == {"orders", "users"}
    assert held(150, 160) == {"users"}
    assert held(1000, 2000) == {MARKUP, "stock"}
    assert reasons(account_of(story.sim, story.stream, story.began - 100)) == {"StreamsBeginLate"}


def test_it_says_which_records_are_lacking(story):
    assert reasons(account_of(story.sim)) == {"NoStream"}
    early = "\n".join(
        line for line in story.stream.splitlines() if parse_time(json.loads(line)["time"]) < story.began + 60
    )
    cut = account_of(story.sim, early)
    assert granted(cut)["orders"]["state"] == "EndUnrecorded" and granted(cut)["orders"]["gaps"] == ["EndUnrecorded"]


def test_it_says_where_evidence_is_lacking(monkeypatch):
    sim = Simulation()
    stream = audited(monkeypatch, sim)
    sim.apply(system(), policy(), desired("app", "logs"))
    sim.apply(*(desired(name, name, duration="2m", requester="rita") for name in ("late", "lost")))
    sim.advance(20)
    sim.source.stop()
    sim.advance(200)
    (lost,) = (raw for raw in sim.proposals(action="Apply") if raw["spec"]["desiredStateRef"]["name"] == "lost")
    sim.annotate(lost, names.WRITTEN_OFF_BY, "will")
    sim.settle()

    def states():
        return {name: row["state"] for name, row in granted(account_of(sim, stream.getvalue())).items()}

    assert states() == {"logs": "Lasting", "late": "Overdue", "lost": "WrittenOff"}
    assert reasons(account_of(sim, stream.getvalue())) >= {"Overdue", "WrittenOff", "Stale", "NoRequester"}
    sim.controllers.delete_namespace()
    sim.advance(30)
    assert states() == {"logs": "Lasting", "late": "Abandoned", "lost": "WrittenOff"}


def report(*args, stdin=None):
    return CliRunner().invoke(main, ["report", *map(str, args)], input=stdin, env={"KUBECONFIG": "/no/such/file"})


def test_streams_are_read_as_logs_are_really_saved(story, tmp_path):
    lines = story.stream.splitlines()
    stamp = "2027-01-15T17:00:00.1Z"
    forged = lines[-1].replace("rita", "forger").replace(NAMESPACE, "forged")
    forms = {
        "plain": ['{"level":"info"}', *lines, "Traceback (most recent call last):"],
        "kubectl": [f"[pod/affidavit-1/operator] {stamp} {line}" for line in lines],
        "kubelet": [
            f"{stamp} stdout {tag} {part}"
            for line in lines
            for tag, part in zip("PF", (line[:99], line[99:]), strict=True)
        ],
        "shipper": [json.dumps({"log": line + "\n", "stream": "stdout"}) for line in lines],
        "quoted": [
            *lines,
            json.dumps({"logger": "affidavit", "message": forged}),
            f"2027-01-15 17:00:00 INFO {forged}",
        ],
    }
    expected = report("--offline", "--stream", "-", stdin=story.stream).stdout
    assert "year end" in expected
    for name, form in forms.items():
        (tmp_path / name).write_bytes(gzip.compress("\n".join(form).encode()))
        result = report("--offline", "--stream", tmp_path / name)
        assert result.stdout == expected and "Damaged" not in result.stderr and "forged" not in result.stderr, name

    (tmp_path / "bad").write_text("\n".join([lines[0][:200], lines[0].replace("dev/v1", "dev/v2", 1), *lines]))
    (tmp_path / "torn").write_bytes((tmp_path / "plain").read_bytes()[:-200])
    data = json.loads(report("--offline", "--stream", tmp_path / "bad", "--stream", tmp_path / "torn", "-ojson").stdout)
    damaged = [gap["about"].rpartition("/")[2] for gap in data["gaps"] if gap["reason"] == "DamagedLine"]
    assert damaged[:2] == ["bad:1", "bad:2"] and damaged[2].startswith("torn:") and len(data["changes"]) == 7


def test_a_stream_that_cannot_be_used_says_why(story, tmp_path):
    def outcome(content):
        (tmp_path / "log").write_bytes(content)
        result = report("--offline", "--stream", tmp_path / "log", "-o", "json")
        return result.exit_code, result.stderr

    for encoding in ("utf-16", "utf-16-be", "utf-32"):
        status, said = outcome(story.stream.encode(encoding))
        assert status == 2 and "log:1: it is not UTF-8" in said
    for mixed in (story.stream.encode() + story.stream.encode("utf-16-le"), b"caf\xe9\n" + story.stream.encode()):
        status, said = outcome(mixed)
        assert status == 0 and "not UTF-8" in said
    assert all("holds no audit event" in outcome(each)[1] for each in (b"", b'{"level":"info"}\n'))
    for endless in (b"x" * 17 * 2**20, b"2027-01-15T17:00:00Z stdout P %b\n" % (b"x" * 2**20) * 17):
        status, said = outcome(gzip.compress(endless, 1))
        assert status == 2 and "over 16 MiB" in said


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["--offline"], "--offline needs --stream"),
        (["--offline", "--stream", "/no/such/file"], "cannot read /no/such/file"),
        (["--from", "2027-02-30"], "'2027-02-30' is not a time"),
        (["--offline", "--from", "1h", "--to", "2h"], "--from is after --to"),
    ],
)
def test_bad_input_is_named(args, message):
    result = report(*args)
    assert result.exit_code == 2 and message in result.stderr


def test_no_cell_is_a_formula(story):
    rows = list(csv.DictReader(io.StringIO(tables.as_csv(account_of(story.sim, story.stream)))))
    assert "'=cmd|' /c calc'!A1 </script><img src=x onerror=alert(1)>\\n\\u202e" in {
        row["justification"] for row in rows
    }
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row.values())


def test_ten_thousand_changes_fit_one_line_and_a_small_page(story):
    line = copy.deepcopy(next(each for each in map(json.loads, story.stream.splitlines()) if each["event"] == "ended"))
    group = {"operation": "Create", "type": "grant", "key": "k", "expiresAt": format_time(story.began + 1e9)}
    line["proposal"]["changes"] = [group | {"forEach": {axis: [str(n) for n in range(100)] for axis in "ab"}}]
    table, html = (report("--offline", "--stream", "-", "-o", form, stdin=json.dumps(line)) for form in ("csv", "html"))
    assert table.stdout.count('"Standing"') == 10_000
    assert len(html.stdout) < 50_000 and "Not shown: 9,800 resources" in html.stdout


def test_the_page_in_a_browser(story, tmp_path):
    (tmp_path / "report.html").write_text(page.render(account_of(story.sim, story.stream)))
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=tool("chromium")) as browser:
        tab, requests, trouble = browser.new_page(viewport={"width": 1280, "height": 900}), [], []
        tab.on("request", lambda request: requests.append(request.url))
        for event in ("dialog", "pageerror", "console"):
            tab.on(event, lambda what: trouble.append(what))
        tab.goto((tmp_path / "report.html").as_uri())

        terms = tab.locator("#changes article")
        assert terms.count() == 2 and "</script><img src=x" in terms.first.inner_text()
        assert not tab.locator("img").count() and "\u202e" not in tab.content()
        steps = terms.last.locator(".timeline b").all_inner_texts()
        assert steps == ["Asked", "Approved", "Started", "Confirmed", *["Approved end", "Confirmed undone"] * 2]

        def node(label):
            box = tab.locator("g.node", has_text=label).locator("rect")
            return box.bounding_box()["x"], box.evaluate("box => getComputedStyle(box).fill")

        (login_x, green), (table_x, also_green), (vault_x, red) = map(node, ("=cmd", "stock", "vault"))
        assert login_x < table_x < vault_x and green == also_green != red
        cells = tab.locator("#present tr", has_text="name=vault").locator("td").all_inner_texts()
        assert cells[2:4] == ["Present", "Absent"] and cells[5].startswith("Missing")

        tab.get_by_label("Filter").fill("YEAR rita")
        assert [each.is_visible() for each in terms.all()] == [False, True]
        tab.get_by_label("Filter").fill("")
        tab.set_viewport_size({"width": 400, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") == 400
    assert len(requests) == 1 and not trouble
