"""Reports from an archive, and what an auditor takes away."""

import json
import shutil

import pytest

from affidavit.api.times import format_time
from affidavit.simulator.server import NAMESPACE
from tests.support.archives import bodies, offline
from tests.unit.archive.keeping import Keeper


def report(*args):
    return json.loads(offline("report", *args, "-o", "json").stdout)


def reasons(found):
    return {each["reason"] for each in found["gaps"]}


def test_it_is_the_report_that_the_operators_stream_gives(kept, tmp_path):
    (tmp_path / "log").write_text(kept.stream)
    ours = report("--archive", kept.folder.as_uri(), "--public-key", kept.public)
    assert len(ours["changes"]) == 5 and ours["changes"] == report("--offline", "--stream", tmp_path / "log")["changes"]
    assert all(each["confirmedAt"] for each in ours["changes"])


def test_a_period_that_the_archive_does_not_cover_is_admitted(kept):
    def of(start, end):
        return reasons(report("--archive", kept.folder, "--from", format_time(start), "--to", format_time(end)))

    assert of(kept.sim.now - 200, kept.sim.now - 100) == set()
    assert of(kept.sim.now - 9999, kept.sim.now + 100) == {"ArchiveBeginsLate", "ArchiveEnds"}


def test_damage_is_a_gap_and_the_rest_is_reported(kept, archive):
    sorted(archive.glob("entries/*"))[2].write_text("oops\n")
    found = report("--archive", archive)
    assert "DamagedArchive" in reasons(found) and len(found["changes"]) == 5
    refused = offline("report", "--archive", archive, "--bundle", archive.parent / "bundle")
    assert refused.exit_code == 2 and not (archive.parent / "bundle").exists()


@pytest.fixture
def bundle(kept, archive, tmp_path):
    """Of one namespace, from an archive that has a second, and a gap that concerns both."""
    keeper, finding = Keeper(archive, kept.key), kept.sim.all("Finding")[0]
    for at, namespace in enumerate(("elsewhere", None, NAMESPACE)):
        if namespace:
            keeper.see(
                finding | {"metadata": finding["metadata"] | {"namespace": namespace, "name": "f", "uid": str(at)}}, 0
            )
        else:
            keeper.relist("Approval", kept.sim.all("Approval"), kept.sim.now)
    result = offline("report", "--archive", archive, "-n", NAMESPACE, "--bundle", tmp_path / "bundle")
    assert result.exit_code == 0, result.output
    shutil.rmtree(archive)
    return tmp_path / "bundle"


def test_a_bundle_verifies_alone_and_has_no_other_namespace(kept, bundle):
    result = offline("verify", bundle, "--public-key", kept.public)
    assert result.exit_code == 0 and f"Namespaces: {NAMESPACE}\n" in result.stdout and "NotWatching" in result.stdout
    assert len((bundle / "entries.jsonl").read_bytes().splitlines()) == len(bodies(str(kept.folder))) + 2
    assert "'=year end" in (bundle / "report.csv").read_text()
    assert not any(b"BEGIN PUBLIC KEY" in each.read_bytes() for each in bundle.iterdir())
    assert len(report("--archive", bundle, "--public-key", kept.public)["changes"]) == 5
    assert "is left as it is" in offline("report", "--archive", kept.folder, "--bundle", bundle).stderr


def test_whatever_is_changed_in_a_bundle_or_left_out_of_it_shows(kept, bundle):
    def refusal(file, content):
        before = file.read_bytes() if file.exists() else None
        file.write_bytes(content)
        result = offline("verify", bundle, "--public-key", kept.public)
        file.unlink() if before is None else file.write_bytes(before)
        assert result.exit_code == 1
        return result.stderr

    lines = (bundle / "entries.jsonl").read_bytes().splitlines(keepends=True)
    for at in range(len(lines) - 1):
        assert "removed" in refusal(bundle / "entries.jsonl", b"".join(lines[:at] + lines[at + 1 :]))
    assert "report." in refusal(bundle / "entries.jsonl", b"".join(lines[:-1]))
    for name in ("report.csv", "report.html", "report.json"):
        assert name in refusal(bundle / name, (bundle / name).read_bytes().replace(b"rita", b"rosa"))
    for name in ("README.txt", "notary.pub", "bundle.json"):
        assert name in refusal(bundle / name, b"trust me")
    question = json.loads((bundle / "bundle.json").read_text()) | {"affidavit": "0.0.1"}
    (bundle / "bundle.json").write_text(json.dumps(question))
    assert offline("verify", bundle, "--public-key", kept.public).exit_code == 2


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("report --bundle out", "--bundle needs --archive"),
        ("report --public-key k.pub", "--public-key needs --archive"),
        ("report --archive {archive}/entries", "there is no archive at"),
        ("report --archive {archive} -n typo --bundle {archive}/../out", "no event in typo"),
        ("who-can shop SELECT a.b.c --archive {archive}", "--archive needs --at"),
        ("who-can shop SELECT a.b.c --archive {archive} --at 2999-01-01", "still to come"),
        ("who-can nosuch SELECT a.b.c --archive {archive} --at 1h", "has no ExternalSystem nosuch"),
    ],
)
def test_mistakes_are_named(kept, words, said):
    result = offline(*words.format(archive=kept.folder).split())
    assert result.exit_code == 2 and said in result.stderr
