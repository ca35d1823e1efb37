"""Whatever is done to an archive, `verify` names the first thing that is wrong."""

import base64
import hashlib
import json
import random
import re

import pytest
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from affidavit.archive import signing
from affidavit.archive.errors import ArchiveError
from tests.support.archives import make_key, offline
from tests.unit.archive.keeping import Keeper


def verify(archive, *keys, checkpoint=None):
    flags = [f"--public-key={each}" for each in keys] + ([f"--checkpoint={checkpoint}"] if checkpoint else [])
    return offline("verify", archive, *flags)


def named(result):
    assert result.exit_code == 1, result.output
    return int(re.match(r"error: entr(?:y|ies) (\d+)", result.stderr)[1])


def files(archive):
    return sorted(archive.glob("entries/*"))


def checkpoint_of(archive, *keys):
    return re.search(r"Checkpoint: (\S+)", verify(archive, *keys).stdout)[1]


def test_it_verifies_by_the_documented_format_alone(kept):
    """None of our code: docs/archive-format.md, and another's DSSE."""
    public = load_pem_public_key(kept.public.read_bytes())
    key = SSlibKey.from_crypto(public, keyid=hashlib.sha256(public.public_bytes_raw()).hexdigest()[:16])
    count, previous = 0, "0" * 64
    for file in files(kept.folder):
        assert file.name == f"{count + 1:012}.jsonl"
        for line in file.read_bytes().splitlines(keepends=True):
            envelope = Envelope.from_dict(json.loads(line))
            assert envelope.verify([key], 1) and envelope.payload_type == "application/vnd.affidavit.entry.v1+json"
            payload, count = json.loads(envelope.payload), count + 1
            assert (payload["number"], payload["previous"]) == (count, previous)
            previous = hashlib.sha256(line).hexdigest()
    assert count > 30 and f"{count}:{previous}" == checkpoint_of(kept.folder, kept.public)


def test_any_changed_bit_is_named(kept, archive):
    chance, (first, *_, last) = random.Random(1), files(archive)
    spots = [(file, chance.randrange(file.stat().st_size)) for file in files(archive)]
    # Outside the payload, which the signature alone would not cover.
    spots += [(first, at) for at in (*range(0, 70, 3), *range(-135, 0, 2))] + [(last, -1)]
    for file, at in spots:
        whole = bytearray(file.read_bytes())
        expected = int(file.stem) + whole[:at].count(b"\n")
        changed = whole.copy()
        changed[at] ^= 1 << chance.randrange(8)
        file.write_bytes(changed)
        assert named(verify(archive, kept.public)) == expected, (file, at)
        file.write_bytes(whole)


def test_a_removed_or_emptied_file_and_a_swapped_pair_are_named(kept, archive):
    for one, other in zip(files(archive), files(archive)[1:8], strict=False):
        first, second = one.read_bytes(), other.read_bytes()
        one.unlink()
        assert named(verify(archive, kept.public)) == int(one.stem)
        for content in (b"", second):
            one.write_bytes(content)
            other.write_bytes(first if content else second)
            assert named(verify(archive, kept.public)) == int(one.stem)
        one.write_bytes(first)
        other.write_bytes(second)
    assert verify(archive, kept.public).exit_code == 0


def test_lines_that_are_swapped_removed_or_doubled_are_named(kept, archive):
    file = next(each for each in files(archive) if each.read_bytes().count(b"\n") > 1)
    first, second, *rest = file.read_bytes().splitlines(keepends=True)
    for lines, offset in (([second, first], 0), ([second], 0), ([first, first, second], 1)):
        file.write_bytes(b"".join(lines + rest))
        assert named(verify(archive, kept.public)) == int(file.stem) + offset


def test_a_forged_entry_and_a_stray_file_are_named(kept, archive, tmp_path):
    (archive / "notes.txt").write_text("hello")
    stray = verify(archive, kept.public)
    assert stray.exit_code == 1 and "notes.txt" in stray.stderr
    last, forger = files(archive)[-1], signing.private_key(make_key(tmp_path)[0])
    envelope = json.loads(last.read_bytes().splitlines()[0])
    forged = signing.Envelope.signed(base64.b64decode(envelope["payload"]), forger)
    for each in (forged, forged._replace(key_id=envelope["signatures"][0]["keyid"])):
        last.write_bytes(each.line())
        assert named(verify(archive, kept.public)) == int(last.stem)


def test_a_cut_off_end_and_a_fork_show_against_a_checkpoint(kept, archive):
    checkpoint, cut = checkpoint_of(archive, kept.public), files(archive)[-2:]
    assert verify(archive, kept.public, checkpoint=f" {checkpoint.upper()}\n").exit_code == 0
    for file in cut:
        file.unlink()
    assert verify(archive, kept.public).exit_code == 0
    assert named(verify(archive, kept.public, checkpoint=checkpoint)) == int(cut[0].stem)
    keeper = Keeper(archive, kept.key)
    while keeper.contents.last.number < int(checkpoint.partition(":")[0]):
        keeper.relist("Approval", [], kept.sim.now)
    assert "fork" in verify(archive, kept.public, checkpoint=checkpoint).stderr


def test_a_rotated_key_needs_both_and_the_old_one_never_signs_again(kept, archive, tmp_path, monkeypatch):
    new_key, new_public = make_key(tmp_path)
    before = int(checkpoint_of(archive, kept.public).partition(":")[0])
    Keeper(archive, new_key).relist("Approval", [], kept.sim.now)
    assert named(verify(archive, new_public)) == 1
    assert named(verify(archive, kept.public)) == before + 1
    (both := tmp_path / "both.pub").write_text(kept.public.read_text() + new_public.read_text())
    assert verify(archive, kept.public, new_public).exit_code == verify(archive, both).exit_code == 0
    with pytest.raises(ArchiveError, match="may not sign again"):
        Keeper(archive, kept.key)
    thief, count = Keeper(archive, new_key), int(checkpoint_of(archive, both).partition(":")[0])
    monkeypatch.setattr(thief._writer, "_key", signing.private_key(kept.key))
    thief.relist("Approval", [], kept.sim.now)
    assert named(verify(archive, both)) == count + 1


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("{archive} --public-key {key}", 2, "not an Ed25519 public key"),
        ("{archive} --public-key /no/such.pub", 2, "cannot read /no/such.pub"),
        ("{archive} --public-key {public} --checkpoint 12", 2, "is not a checkpoint"),
        ("{archive}/typo --public-key {public}", 2, "there is no folder"),
        ("{archive}/entries --public-key {public}", 1, "is no archive"),
        ("file://archive --public-key {public}", 2, "three slashes"),
        ("s3://me:hunter2@bucket --public-key {public}", 2, "with no credentials"),
    ],
)
def test_mistakes_are_named(kept, words, status, said):
    result = offline("verify", *words.format(archive=kept.folder, key=kept.key, public=kept.public).split())
    assert (result.exit_code, said in result.stderr, "hunter2" in result.output) == (status, True, False)
