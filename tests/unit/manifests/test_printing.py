"""The short way of writing YAML gives the very bytes of the long one."""

import random

from affidavit.manifests import printing

TEXTS = [
    "a",
    "id",
    "systemRef",
    "a b",
    "a-b.c/d@e_f",
    "no",
    "Null",
    "1e3",
    "2027-01-15T17:00:00Z",
    "1h",
    "a -",
    "x" * 102,
]
ODD = ["", "a ", "a: b", "a,b", "a #b", "é", "a\n", '1"', "x" * 130, 1, 1.5, True, None]


def test_simple_documents_are_written_as_libyaml_writes_them(monkeypatch):
    chance, emitted, long_way = random.Random(13), printing._emitted, []
    monkeypatch.setattr(printing, "_emitted", lambda value: long_way.append(value) or emitted(value))

    def scalar():
        return chance.choice(ODD if chance.random() < 0.03 else TEXTS)

    def value(depth, shape):
        members = [value(depth - 1, chance.random()) for _ in range(chance.choice([0, *[1, 2] * 9]))] if depth else None
        if members is None or shape < 0.4:
            return scalar()
        return members if shape < 0.6 else {scalar(): each for each in members}

    for document in (value(4, 1) for _ in range(3000)):
        assert printing.to_yaml(document) == emitted(document)
    assert 500 < len(long_way) < 2500
