"""Reading and printing manifests. kubectl itself says what a scalar means."""

import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from affidavit.cli import terminal
from affidavit.manifests.documents import parse
from affidavit.manifests.printing import as_list, json_list, to_json, to_yaml
from affidavit.manifests.reader import MAX_FILE, read_manifests
from tests.support.namespace import documents
from tests.support.tools import ROOT, run

EXAMPLE = (ROOT / "examples/pushed.yaml").read_text().replace('"2026-12-01T09:30:00Z"', "2026-12-01T09:30:00Z")
OBJECTS = documents(EXAMPLE)
HEAD = "apiVersion: example.com/v1\nkind: Sample\nmetadata: {name: sample}\n"
SPELLINGS = (
    "y Y yes Yes YES yEs n N no on On off OFF true True tRue null Null NULL nUll ~ 007 08 0o17 0x1F -0x1F 0b101 -0b11 "
    "+12 1_000 _1 1e3 1E-2 1.0 1. .5 -.5 1.2.3 1:30 1e999 0 -0 00 0.10 + . = 9223372036854775807 9223372036854775808 "
    "99999999999999999999 2027-01-15 2027-01-15T17:00:00Z 100Gi 1e 0x 1__0 .5_0 ._5 1_0.5"
)
SCALARS = SPELLINGS.split()


def as_kubectl_reads(text):
    printed = run("kubectl", "label", "--local", "-f", "-", "-o", "json", "read=yes", stdin=text).stdout
    return json.loads(printed, parse_int=float)["spec"]


def as_we_read(text):
    (document,), problems = parse(text, "sample.yaml")
    assert problems == []
    return document.body["spec"]


def test_values_are_those_that_kubectl_sends():
    text = HEAD + "spec:\n  scalars:\n" + "".join(f"  - [{each}, '{each}']\n" for each in SCALARS)
    text += """
  keys: {1: a, 0x10: b, yes: c, 1.5: d, 2027-01-15: e}
  tagged: [!!str 5, !!int "5", !!float 5, !custom 5]
  base: &base {a: 1, b: 2}
  after: {<<: *base, a: 3}
  before: {a: 3, <<: *base}
  several: {<<: [{a: 4}, *base]}
  empty:
  folded: >
    one
    two
"""
    assert json.dumps(
        json.loads(json.dumps(as_we_read(text)), parse_int=float), sort_keys=True, indent=0
    ) == json.dumps(as_kubectl_reads(text), sort_keys=True, indent=0)


def test_printed_text_reaches_kubectl_as_text():
    texts = [
        *SCALARS,
        "",
        " a",
        "a: b",
        "a #b",
        "<<",
        "a\n",
        "\n",
        " a\nb",
        "a\n\n",
        "a \nb",
        "\x1b[2J",
        "\u202e",
        "😀",
    ]
    spec = {
        "list": texts,
        "keys": dict.fromkeys(set(texts) - {"<<"}, "x"),
        "id": {"a": "b, c]", "d": "e\nf", "g": "h?"},
    }
    printed = HEAD + to_yaml({"spec": spec})
    assert as_kubectl_reads(printed) == yaml.safe_load(printed)["spec"] == spec


LEAVES = st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats(-1e9, 1e9) | st.text()


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10))
def test_what_is_printed_reads_back_the_same_and_cannot_steer_a_terminal(value):
    for text in (to_yaml({"spec": value}), to_json({"spec": value})):
        assert as_we_read(text) == value
        assert text.replace("\n", "").isprintable()
    assert json.loads("".join(json_list([{"a": value}] * 2))) == as_list([{"a": value}] * 2)


FORMS = {
    "documents": EXAMPLE,
    "mark and CRLF": "\ufeff" + EXAMPLE.replace("\n", "\r\n"),
    "UTF-16": EXAMPLE.encode("utf-16"),
    "files joined": EXAMPLE.replace("---\n", "--- # next\n\ufeff"),
    "empty documents": f"---\n---\n{EXAMPLE}...\n---\n# nothing\n",
    "List": yaml.safe_dump(as_list(OBJECTS)),
    "JSON List with tabs": json.dumps(as_list(OBJECTS), indent="\t"),
    "JSON objects in a row": "\n".join(map(json.dumps, OBJECTS)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_objects(tmp_path, form):
    (tmp_path / "in.YAML").write_bytes(FORMS[form] if isinstance(FORMS[form], bytes) else FORMS[form].encode())
    found = read_manifests([tmp_path, tmp_path / "in.YAML"])
    assert (found.problems, [each.document.body for each in found.objects]) == ([], OBJECTS)
    assert found.objects[-1].object.spec.read_at == "2026-12-01T09:30:00Z"


BOMB = "a0: &a0 [xxxxxxxx]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (HEAD + "spec: 1\nspec: 2\n", ':5: the key "spec" is given on line 4 too'),
        ('{"apiVersion": "v1", "kind": "A",\n"kind": "B"}', ':2: the key "kind" is given on line 1 too'),
        (HEAD + "---\na: 1\n\tb: 2\n", ":6: not valid YAML or JSON"),
        ('{"a": 1,\n"b": [}', ":2: not valid YAML or JSON"),
        (HEAD + "a: \x1b[2J\n", ":4: not valid YAML or JSON: control characters"),
        (HEAD + "a: .inf\n", ":4: .inf is a number that JSON cannot hold"),
        (HEAD + "a: {{ .Values.a }}\n", ":4: a key must be text"),
        (HEAD + "a: &a [*a]\n", ":4: *a names no earlier anchor"),
        (BOMB, "aliases repeat more than"),
        ("[" * 100_000, "nest"),
        ("[" * 500 + "]" * 500, "nested more than 100 levels"),
        (HEAD + "a: \udce9\n", ":4: is not valid UTF-8"),
        ("- a\n", ":1: is not an object with an apiVersion and a kind"),
        ("apiVersion: affidavit.io/v1alpha1\nkind: DesiredState\n", ":1: apiVersion: must be affidavit.dev/v1alpha1"),
        ("apiVersion: affidavit.dev/v1alpha1\nkind: desiredState\n", ":2: kind: affidavit.dev has no kind"),
    ],
    ids=lambda text: ascii(text[-24:]),
)
def test_bad_input_is_one_problem_with_its_line(tmp_path, text, expected):
    (tmp_path / "in.yaml").write_text(text, errors="surrogateescape")
    (problem,) = read_manifests([tmp_path / "in.yaml"]).problems
    assert expected in str(problem)


def test_one_bad_file_or_document_hides_no_other(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "values.yaml").write_text("replicas: 2\n")
    (tmp_path / "mixed.yml").write_text(f"a: [\n---\n{EXAMPLE}")
    with (tmp_path / "huge.json").open("wb") as huge:
        huge.truncate(MAX_FILE + 1)
    found = read_manifests([tmp_path, tmp_path / "empty", tmp_path / "missing"])
    assert [each.message[:14] for each in found.problems] == [
        *("holds no file ", "is larger than", "cannot be read", "not valid YAML")
    ]
    assert (len(found.objects), len(found.others)) == (len(OBJECTS), 1)


def test_a_table_lines_up_whatever_its_cells_hold():
    rows = [["李", "a\nb"], ["\x1b[2J\u202e", None]]
    assert terminal.table(["NAME", "NOTE"], rows).splitlines() == [
        "NAME            NOTE",
        "李              a\\nb",
        "\\x1b[2J\\u202e",
    ]
