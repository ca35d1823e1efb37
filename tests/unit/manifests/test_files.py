"""Bytes become the text that was saved, or are refused. They never become other text."""

import random

import pytest

from affidavit.manifests.files import MIB, read_text

LATIN = ["Zoë", "René", "Müller", "ÅSA", "Ñuño", "O\u2019Neil", "€5", "Œuvre", "ß", "bob", "a+b-c", "~{x~}"]
OTHERS = ["Łukasz", "Дарья", "李雷", "😀", "a\u200b", "Ã©"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_a_saved_file_reads_back_the_same(tmp_path, encoding):
    chance = random.Random(encoding)
    names = LATIN if encoding == "cp1252" else LATIN + OTHERS
    for _ in range(150):
        people = [*["bob"] * chance.choice((0, 0, 20_000)), *chance.choices(names, k=chance.choice((1, 2, 30)))]
        text = "person,table\n" + "".join(f"{each},orders\n" for each in people)
        (tmp_path / "saved").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "saved", 2 * MIB, windows=True) == text
