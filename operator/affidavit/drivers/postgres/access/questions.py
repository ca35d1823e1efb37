"""who-can and what-can."""

from collections.abc import Iterable, Iterator

from affidavit.contract import dotted
from affidavit.contract.access import Evidence, Reach
from affidavit.contract.identity import Key, key_of
from affidavit.contract.names import Names
from affidavit.contract.suggesting import some, suggestion
from affidavit.contract.types import Invalid
from affidavit.contract.values import brief
from affidavit.drivers.postgres.access.graph import DATABASE_OWNER
from affidavit.drivers.postgres.access.judging import Judge
from affidavit.drivers.postgres.access.objects import Name, Object
from affidavit.drivers.postgres.access.picture import LEVELS, Picture
from affidavit.drivers.postgres.access.powers import Powers
from affidavit.drivers.postgres.config import PUBLIC

PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "DELETE", "TRUNCATE", "REFERENCES", "TRIGGER", "MAINTAIN")
NOT_FOLLOWED = "not followed: views, parent tables and SECURITY DEFINER functions, and the rules of pg_hba.conf"

_MAINTAIN_SINCE = 17
_OTHER_GRANTS = ("database-grant", "schema-grant", "sequence-grant", "function-grant")


def who_can(evidence: Evidence, privilege: str, table: str) -> Reach:
    picture = Picture(evidence)
    privilege, name = _privilege(picture, privilege), _table(picture, table)
    picture.take_grants_on(name[2])
    reach = Reach({"privilege": privilege, "table": dotted.joined(name)}, gaps=picture.gaps(name))
    if name not in picture.objects:
        _refuse_if_absent(picture, name)
        picture.take_grants_to(picture.graph.everyone)
        reach.notes.append(f"no read shows the table {dotted.joined(name)}{_nearest_table(picture, name)}")
        picture.objects[name] = Object()
    Judge(picture, name[0]).judge(name, privilege, reach)
    reach.notes += [*_notes_on(picture, name, privilege), NOT_FOLLOWED]
    return reach


def what_can(evidence: Evidence, role: str) -> Reach:
    picture = Picture(evidence)
    picture.take_grants_to([role])
    if role in (PUBLIC, "public"):
        picture.assume_role(role := PUBLIC, {"login": False})
    if role not in picture.graph.roles:
        absent = f"{dotted.quoted(role)}{suggestion(role, picture.graph.roles)}"
        if not evidence.facts.gaps("role", {"role": role}):
            raise Invalid((), f"there is no role {absent}")
        return Reach({"role": role, "login": None}, gaps=picture.gaps(), notes=[f"no read shows the role {absent}"])
    reach = reach_of(picture, role)
    unread = sorted(picture.database_owners.keys() - {*picture.databases, "template0", "template1"})
    if unread:
        names = some(map(dotted.quoted, unread))
        reach.notes.append(f"not read, and so not judged: the database{'s' * (len(unread) > 1)} {names}")
    reach.notes.append(NOT_FOLLOWED)
    return reach


def reach_of(picture: Picture, role: str) -> Reach:
    """What one role can do, in every database that the system covers."""
    judges = {database: Judge(picture, database, role) for database in picture.databases}
    picture.take_grants_to({PUBLIC, DATABASE_OWNER, *picture.graph.above(role).roles})
    reach = Reach(
        {"role": role, "login": picture.logs_in(role)}, gaps=picture.gaps(*((database,) for database in judges))
    )
    privileges = _privileges(picture)
    for name in picture.tables:
        for privilege in judges[name[0]].within_reach(name, privileges):
            judges[name[0]].judge(name, privilege, reach)
    reach.others = sorted(set(_others(picture, role)))
    return reach


def _others(picture: Picture, role: str) -> Iterator[Key]:
    """Not PUBLIC's, which are mostly PostgreSQL's defaults, nor CONNECT and USAGE, which only lead to tables."""
    drawn_on = Powers(picture.graph, role).drawn_on
    for type_name in _OTHER_GRANTS:
        for identity in (each["id"] for each in picture.evidence.items.of(type_name)):
            leads_on = identity.get("privilege") == {"database-grant": "CONNECT", "schema-grant": "USAGE"}.get(
                type_name
            )
            if drawn_on.get(identity.get("role")) == () and not leads_on:
                yield key_of(type_name, identity)


def _privileges(picture: Picture) -> tuple[str, ...]:
    version = picture.graph.version
    return PRIVILEGES[:-1] if version and version < _MAINTAIN_SINCE else PRIVILEGES


def _privilege(picture: Picture, text: str) -> str:
    known, word = _privileges(picture), text.upper()
    if word in PRIVILEGES and word not in known:
        raise Invalid((), f"the server is PostgreSQL {picture.graph.version}, and {word} came with {_MAINTAIN_SINCE}")
    if word not in known:
        hint = (
            suggestion({"READ": "SELECT", "WRITE": "INSERT"}.get(word, word), known) or f"; they are {', '.join(known)}"
        )
        raise Invalid((), f"{brief(text)} is not one privilege on a table{hint}")
    return word


def _table(picture: Picture, text: str) -> Name:
    try:
        name = dotted.split(text)
    except ValueError as error:
        raise Invalid((), str(error)) from None
    if len(name) != len(LEVELS):
        meant = [each for each in picture.tables if text in (".".join(each), ".".join(each[::2]))]
        meant = meant or [each for each in picture.tables if each[-len(name) :] == name]
        hint = f"; did you mean {some(map(dotted.joined, meant), 'or')}?" if meant else _nearest_table(picture, name)
        raise Invalid((), f"{brief(text)} is not DATABASE.SCHEMA.TABLE{hint}")
    return name


def _refuse_if_absent(picture: Picture, name: Name) -> None:
    """Only a whole and fresh list of what exists shows that something does not."""
    if name[1].startswith("pg_") or name[1] == "information_schema":
        raise Invalid((), f"{dotted.quoted(name[1])} is a system schema, which no source reads")
    for depth, level in enumerate(LEVELS, start=1):
        scope = dict(zip(LEVELS, name[:depth], strict=False))
        if name[:depth] not in picture.objects and not picture.evidence.facts.gaps(level, scope):
            raise Invalid((), f"there is no {level} {dotted.joined(name[:depth])}{_nearest_table(picture, name)}")


def _nearest_table(picture: Picture, name: Name) -> str:
    """By its own name first. A long database and schema would make every table seem near."""
    tables = picture.tables
    if not (word := Names({each[-1] for each in tables}).nearest(name[-1])):
        return ""
    alike = [dotted.joined(each) for each in tables if each[-1] == word]
    return suggestion(dotted.joined(name), alike) or f"; did you mean {alike[0]}?"


def _notes_on(picture: Picture, name: Name, privilege: str) -> Iterable[str]:
    table = picture.objects[name]
    if PUBLIC in table.holders(privilege):
        yield "PUBLIC holds it, and so will every role that is created later"
    if table.row_security:
        yield "row security is on: its policies, which are not evaluated, decide the rows of those to whom it applies"
    if table.kind == "view":
        yield "it is a view: whether the tables beneath it can be reached through it is not judged"
    found, seen = [name], {name}
    for each in found:
        found += (further := sorted(picture.shown_by[each] - seen))
        seen.update(further)
    if found[1:]:
        yield f"its rows can also be reached through {some(map(dotted.joined, found[1:]))}: ask about each"
