"""`affidavit build`, from files to output."""

import os
import random
import re

import pytest

from affidavit.manifests.reader import read_manifests
from affidavit.spreadsheets.assembly import valid_name
from tests.support.tools import ROOT, run

TOML = (ROOT / "examples/workspace/workspace.toml").read_text()
TITLES = "person,tables,privilege,until,ticket\n"
ENDLESS = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"

FLEET = """
namespace = "fleet"
date_format = "DD/MM/YYYY"

[variables]
region = "eu"
resolvers = ["10.0.0.1", "10.0.0.2"]

[[models]]
name = "server"
assets = "servers.csv"
desired_state = "{team}"
system = "fleet"
type = "server"
id = { region = "{region}", name = "{host name:lower}" }
fields = { cpu = "{cpus:int}", disk = "{disk}Gi", public = "{public:bool}", tags = "{tags:list}", dns = "{resolvers}" }
ensure = "{state}"

[[models]]
assets = "servers.csv"
desired_state = "{team}"
system = "fleet"
type = "file"
id = { host = "{host name:lower}", path = "/etc/{{site}}.conf" }
fields = { content = { template = "site.conf" } }
depends_on = ["server"]
"""
SERVERS = {
    "workspace.toml": FLEET,
    "servers.csv": 'Team,Host Name,CPUs,Disk,Public,Tags,State\nweb,WEB-1,8,100,yes,"a, {{ 7*7 }}",\nweb,web-2,4,,,,\n',
    "site.conf": "server {\r\n  name {{ host_name }}.{{ region }};\r\n"
    "{% for t in tags | members %}\n  # {{ t }}\n{% endfor %}\n}\n",
}


def test_the_example_builds_into_manifests_that_validate(affidavit, built):
    specs = built()
    assert list(specs) == ["access-contractor-a", "access-contractor-b", "access-reporting"]
    assert specs["access-contractor-a"] == {
        "systemRef": {"name": "shop"},
        "justification": "AUD-12",
        "expiresAt": "2027-01-15T23:59:59Z",
        "resources": [
            {
                "type": "table-grant",
                "id": {"database": "shop", "schema": "public", "role": "contractor-a", "privilege": "SELECT"},
                "forEach": {"table": ["customers", "invoices", "orders"]},
            }
        ],
    }
    assert "expiresAt" not in specs["access-reporting"]
    assert affidavit("validate", "-", stdin=affidavit("build", ".").stdout).stdout == "no problems in 3 objects\n"


def test_models_have_fields_templates_variables_and_dependencies(built):
    first, second, server, bare = sorted(built(SERVERS)["web"]["resources"], key=lambda each: each["type"])
    assert server == {
        "name": "server",
        "type": "server",
        "id": {"region": "eu", "name": "web-1"},
        "fields": {
            "cpu": 8,
            "disk": "100Gi",
            "public": True,
            "tags": ["a", "{{ 7*7 }}"],
            "dns": ["10.0.0.1", "10.0.0.2"],
        },
    }
    assert bare["fields"].keys() == {"cpu", "dns"}
    assert first["id"] == {"host": "web-1", "path": "/etc/{site}.conf"}
    assert first["fields"] == {"content": "server {\n  name WEB-1.eu;\n  # a\n  # {{ 7*7 }}\n}\n"}
    assert first["dependsOn"] == second["dependsOn"] == ["server"]


def test_a_row_marked_absent_is_removed_in_order_beside_rows_that_stay(built):
    files = SERVERS | {"workspace.toml": FLEET + 'ensure = "{state}"\n'}
    files["servers.csv"] = SERVERS["servers.csv"].replace("4,,,,", "4,,,,absent")
    entries = {(each["type"], each.get("ensure")): each for each in built(files)["web"]["resources"]}
    for ensure in (None, "Absent"):
        assert entries["file", ensure]["dependsOn"] == [entries["server", ensure]["name"]]
        assert ("fields" in entries["server", ensure]) == (ensure is None)


def test_merged_rows_keep_their_own_expiry_and_justification(built):
    rows = 'a,orders,SELECT,2027-01-15,ONE\na,"f(int, text), g()",EXECUTE,,TWO\na,orders,SELECT,2027-01-15,ONE\n'
    spec = built({"access.csv": TITLES + rows})["access-a"]
    assert spec.keys() == {"systemRef", "resources"}
    assert [(each["forEach"]["table"], each.get("expiresAt"), each["justification"]) for each in spec["resources"]] == [
        (["f(int, text)", "g()"], None, "TWO"),
        (["orders"], "2027-01-15T23:59:59Z", "ONE"),
    ]


def test_output_ignores_row_order_and_an_edit_changes_one_object(affidavit):
    chance = random.Random(7)
    people = ["Bob", "bob", "bob@example.com", "Zoë", "李", "x" * 70 + "a", "x" * 70 + "b"]
    rows = [f"{chance.choice(people)},t{n % 9},SELECT,2027-01-{chance.randint(1, 28):02},T-{n}\n" for n in range(60)]

    def documents(lines):
        return affidavit("build", files={"access.csv": TITLES + "".join(lines)}).stdout.split("---\n")[1:]

    before = documents(rows)
    assert len(before) == len(people)
    for _ in range(10):
        assert documents(chance.sample(rows, len(rows))) == before
        at = chance.randrange(len(rows))
        after = documents([*rows[:at], rows[at].replace("SELECT", "INSERT"), *rows[at + 1 :]])
        assert sum(old != new for old, new in zip(before, after, strict=True)) == 1


def test_output_is_the_same_in_any_process_and_locale(affidavit, tmp_path):
    expected = affidavit("build", files=SERVERS | {"site.conf": "né {{ team }}"}).stdout
    env = {"PYTHONHASHSEED": "1", "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "TZ": "Asia/Tokyo"}
    assert "né web" in expected
    assert run("affidavit", "build", tmp_path, env=env, cwd=ROOT).stdout == expected


def test_names_are_valid_and_never_shared():
    wanted = [
        "bob",
        "Bob",
        "bob.",
        "b_b",
        "b-b",
        "é",
        "李",
        "王",
        "-",
        "a" * 63,
        "a" * 64,
        "a" * 48 + "-b" * 9,
        "bob\n",
    ]
    wanted += [valid_name(each) for each in wanted]
    names = {each: valid_name(each) for each in wanted}
    assert len(set(names.values())) == len(names)
    assert all(re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", each) for each in names.values())
    assert (names["bob"], valid_name("Zoë")[:5]) == ("bob", "zoe--")


def test_cells_stay_text_all_the_way(affidavit, tmp_path):
    cells = ["007", "no", "1e3", "n", "0o7", "null", "2027-01-15", "{ticket}", "a: b", "*x", "=1+1", "'; DROP"]
    affidavit("build", "--out", "out", files={"access.csv": TITLES + "".join(f"{c},{c},SELECT,,{c}\n" for c in cells)})
    specs = [each.object.spec for each in read_manifests([tmp_path / "out"]).objects]
    found = [(each.resources[0].id["role"], *each.resources[0].for_each["table"], each.justification) for each in specs]
    assert sorted(found) == sorted((cell,) * 3 for cell in cells)


def test_every_problem_is_reported_in_one_run(refused):
    model = '[[models]]\nname = "{}"\ndepends_on = "{}"\ndesired_state = "x"\nsystem = "shop"\ntype = "role"\n'
    model += 'id.role = "r"\n'
    absent = TOML[TOML.index("[[models]]") : TOML.index("expires_at")].replace("access", "gone") + 'ensure = "absent"\n'
    files = {
        "workspace.toml": TOML.replace("{ticket}", "{tickets}")
        + model.format("a", "b")
        + model.format("b", "a")
        + model.format("c", "d")
        + absent
        + 'expire_at = "2027-01-15"\n[[rules]]\nexpression = "1 +"\n',
        "access.csv": TITLES + 'contractor-a,"t, u",SELECT\nb,t,SELECT,soon\nc,t,SELECT\ncontractor-d,t,SELECT\n',
        "gone.csv": "person,tables,privilege\nc,t,SELECT\n",
    }
    expected = [
        "access.csv:2: row 2, columns person, until: a contractor's access must end .* and 1 more",
        'access.csv:3: row 3, column until: "soon" is not a date',
        "access.csv:5: row 5, columns person, until: a contractor's access must end",
        "gone.csv:2: row 2, columns person, privilege, tables: conflicts with access.csv row 4 in ensure",
        r'workspace.toml:12: models\[0\].justification: access.csv row 1 has no column "tickets".*did you mean ticket',
        r"workspace.toml:\d+: models\[[12]\].depends_on: a dependency cycle: (a -> b -> a|b -> a -> b)",
        r"workspace.toml:33: models\[3\].depends_on: no model is named d",
        r"workspace.toml:46: models\[4\].expire_at: unknown key; did you mean expires_at",
        r"workspace.toml:48: rules\[1\].expression: .*Syntax error",
    ]
    problems = refused(files)
    assert len(problems) == len(expected), problems
    assert [each for each, pattern in zip(problems, expected, strict=True) if not re.match(pattern, each)] == []


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("workspace.toml", "namespace", 'timezone = "Europe/berlinn"\nnamespace', ":2: timezone: .*Europe/Berlin"),
        ("workspace.toml", "DD/MM/YYYY", "soon", ':3: date_format: "soon" is not a format'),
        ("workspace.toml", '"fleet"\ndate', '"fleet\ndate', ":2: not valid TOML"),
        ("workspace.toml", 'type = "file"', "", r"models\[1\].type: is required"),
        ("workspace.toml", 'type = "file"', 'type = "File"', r':23: models\[1\].type: "File" is not a DNS label'),
        ("workspace.toml", 'system = "fleet"', 'system = ""', r"models\[0\].system: is empty"),
        ("workspace.toml", '"eu"', "nan", "workspace.toml: holds inf, nan"),
        ("workspace.toml", "{{site}}", "{site", "id.path: has a lone {"),
        ("workspace.toml", "{disk}Gi", "{disk:int}Gi", "only be the whole value"),
        ("workspace.toml", "[variables]", '[variables]\nteam = "x"', "variables.team: servers.csv has a column"),
        ("workspace.toml", '"site.conf"', '"../site.conf"', "a template must be inside the workspace"),
        ("workspace.toml", '"servers.csv"', '"missing.csv"', "missing.csv: cannot be read: No such file"),
        ("workspace.toml", '"{team}"', '"{team}-x"', 'row 2, column Team: depends on "server", which has no row'),
        ("workspace.toml", 'depends_on = ["server"]', 'duration = "1h"', "can have only one duration"),
        ("workspace.toml", "ensure", 'expires_at = 2027-01-15\nnot_before = "1/2/2027"\n#', "only one notBefore"),
        ("servers.csv", ",8,", ",8.5,", 'row 2, column CPUs: "8.5" is not a whole number'),
        ("servers.csv", "web,web-2", "db,web-1", "row 3, columns CPUs, Host Name: conflicts with .* row 2 in cpu"),
        ("servers.csv", "4,,,,", "4,,,,gone", 'row 3, column State: "gone" is not Present or Absent'),
        ("site.conf", "endfor", "end", "site.conf:5: not a valid template"),
        ("site.conf", "host_name", "hostname", "no column .hostname.*did you mean Host Name"),
        ("site.conf", "region", "region.__class__.__mro__", "site.conf cannot be rendered: .*unsafe"),
        ("site.conf", "region", "region * 600000", "larger than 1 MiB"),
        ("site.conf", "region", "region * 10**9", "site.conf cannot be rendered: .*more than 128 MiB"),
        ("site.conf", "{{ region }}", ENDLESS, "site.conf cannot be rendered: .*more than 1 s"),
    ],
)
def test_a_fault_is_named_with_its_place(refused, file, old, new, expected):
    assert old in SERVERS[file]
    problems = refused(SERVERS | {file: SERVERS[file].replace(old, new, 1)})
    assert any(re.search(expected, each) for each in problems), problems


def test_rows_can_depend_on_rows(built, refused):
    toml = '[[models]]\nassets = "a.csv"\ndesired_state = "all"\nsystem = "s"\ntype = "t"\nid = { n = "{n}" }\n'
    files = {"workspace.toml": toml + 'name = "{n}"\ndepends_on = "{after}"\n'}
    entries = built(files | {"a.csv": 'n,after\na,\nb,a\nc,"b, a"\n'})["all"]["resources"]
    assert [each.get("dependsOn") for each in sorted(entries, key=lambda each: each["id"]["n"])] == [
        *(None, ["a"], ["a", "b"])
    ]
    cycle, dangling = refused({"a.csv": "n,after\na,b\nb,a\nc,z\n"})
    assert "column after: a dependency cycle" in cycle
    assert 'row 4, column after: depends on "z"' in dangling


def test_with_the_system_at_hand_rules_see_what_a_policy_would(built, refused):
    rule = "[[rules]]\nexpression = \"resource.id.privilege != 'TRUNCATE'\"\n"
    files = {"workspace.toml": TOML + rule, "access.csv": TITLES + "a,t,all\nb,t,selct\n"}
    assert len(built(files)) == 2
    system = (ROOT / "examples/contractor.yaml").read_text()
    broad, typo = refused({"workspace.toml": f'systems = ["shop.yaml"]\n{TOML}{rule}', "shop.yaml": system})
    assert "row 2, column privilege: fails resource.id.privilege != 'TRUNCATE'" in broad
    assert 'row 3, column privilege: "selct" is not one of SELECT' in typo


def test_an_empty_asset_builds_only_where_it_is_allowed(built):
    toml = TOML.replace("system =", "allow_empty = true\nsystem =")
    assert built({"workspace.toml": toml, "access.csv": TITLES}) == built({"access.csv": ""}) == {}


def test_the_limits_of_a_desired_state_are_kept(affidavit, refused):
    def tables(count, width):
        return '"' + ",".join(f"{n:0{width}}" for n in range(count)) + '"'

    many = TITLES + "".join(f"a,t{n},SELECT\n" for n in range(5001))
    (rows,) = refused({"workspace.toml": TOML.partition("[[rules]]")[0], "access.csv": many})
    assert "access-a would have 5,001 rows, and the limit is 5,000" in rows
    (resources,) = refused({"access.csv": f"{TITLES}a,{tables(10_001, 1)},SELECT\na,{tables(10_001, 1)},INSERT\n"})
    assert "20,002 resources, and the limit is 20,000" in resources
    (size,) = refused({"access.csv": f"{TITLES}a,{tables(900, 1000)},SELECT\na,{tables(900, 1000)},INSERT\n"})
    assert "bytes, and the limit is" in size
    done = affidavit("build", files={"access.csv": f"{TITLES}a,{tables(300, 1000)},SELECT\n"})
    assert (done.exit_code, "--server-side" in done.stderr) == (0, True)


def test_out_touches_only_what_a_build_wrote(affidavit, tmp_path):
    out = tmp_path / "out"

    def contents():
        return {path.name: path.read_bytes() for path in out.iterdir()}

    affidavit("build", "--out", "out")
    theirs = {"kustomization.yaml": b"resources: []\n", "kept.yaml": contents()["access-contractor-b.yaml"]}
    for name, data in theirs.items():
        (out / name).write_bytes(data)
    os.utime(out / "access-reporting.yaml", (1, 1))
    rows = TITLES + 'reporting,"orders, invoices",SELECT,,OPS-3\nnew,t,SELECT\n'
    done = affidavit("build", "--out", "out", files={"access.csv": rows})
    assert done.stderr == "2 DesiredStates in out: 1 written, 2 removed\n"
    assert contents().keys() == {"access-reporting.yaml", "access-new.yaml", *theirs}
    assert (out / "access-reporting.yaml").stat().st_mtime == 1

    (out / "access-mine.yaml").write_text("mine")
    before = contents()
    for row, cause in (("mine,t,SELECT\n", "not written by a build"), ("contractor,t,SELECT\n", "must end")):
        done = affidavit("build", "--out", "out", files={"access.csv": TITLES + "other,t,SELECT\n" + row})
        assert (done.exit_code, cause in done.stderr, contents()) == (1, True, before)
    assert affidavit("build", "--out", "access.csv/x", files={"access.csv": rows}).exit_code == 2
