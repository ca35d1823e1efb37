"""The generated files, and what every schema promises."""

import pytest

from affidavit.api.crds import object_schema
from affidavit.api.kinds import KINDS
from tests.support.tools import ROOT, run


def test_the_generated_files_are_current():
    assert run(str(ROOT / "hack/generate"), "--check").stdout == ""


def fields(path, schema):
    for name, child in schema.get("properties", {}).items():
        yield f"{path}.{name}", child
        yield from fields(f"{path}.{name}", child.get("items", child))


@pytest.mark.parametrize("kind", KINDS)
def test_every_field_is_described_and_bounded(kind):
    for path, schema in fields("", object_schema(KINDS[kind])):
        if path not in (".apiVersion", ".kind", ".metadata"):
            assert schema.get("description"), path
            if schema.get("type") == "array":
                assert "maxItems" in schema and "x-kubernetes-list-type" in schema, path
            if schema.get("type") == "string":
                assert "maxLength" in schema or "enum" in schema, path
