"""Reads a server with a login that needs no privilege but to connect."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache, partial

import psycopg

from affidavit.api.observation import MAX_COVERAGE, Coverage, CoverageState, WorkState
from affidavit.api.times import parse_duration
from affidavit.contract.reading import Item, Reading, ReadRequest
from affidavit.drivers.postgres import catalog, directory, encoding, executions, facts, group_roles, inventory, oddities
from affidavit.drivers.postgres.config import Config
from affidavit.drivers.postgres.inventory import Inventory
from affidavit.drivers.postgres.server import Reached, Server, cause
from affidavit.drivers.precheck import Refused

MAX_DATABASES = 400  # each takes eight entries of an Observation's coverage

_OF_SERVER = ("role", "membership")
_OF_DATABASE = (*catalog.KINDS, group_roles.TYPE)
_SNAPSHOT = "ISOLATION LEVEL REPEATABLE READ READ ONLY"
_PARALLEL = 4
_PROVIDERS_DATABASES = "rdsadmin", "cloudsqladmin", "alloydbadmin", "alloydbmetadata", "azure_maintenance", "azure_sys"

# The last read's inventories, by database. They only save work: each is checked against the catalog before it is used.
_last: dict[str, Inventory] = {}


@dataclass
class _Overview:
    reached: Reached
    work: dict[str, WorkState]
    databases: dict[str, bool]
    """Every database, and whether a glob may match it."""
    hidden: Callable[[str], bool]
    items: list[Item]
    facts: list[Item]
    database_facts: list[Item]


@dataclass
class _Database:
    items: list[Item]
    facts: list[Item] = field(default_factory=list)
    replica: bool = False
    error: str | None = None


def read(request: ReadRequest) -> Reading:
    config = Config.parse(request.config)
    try:
        # Some time is kept back, to report the databases that did answer.
        seconds = 0.9 * parse_duration(request.source.timeout)
        server = Server(request.credentials, request.credentials_dir, "collector", seconds)
        overview = _enter(server, config, request)
    except Refused as error:
        return Reading(None, _coverage((*_OF_SERVER, *_OF_DATABASE), {}, "Failed", str(error)))
    target, login, version = overview.reached.target, overview.reached.login, overview.reached.version
    matched = (name for name, ordinary in overview.databases.items() if ordinary and config.lists(name))
    listed = sorted({*config.named_databases, *matched})
    if len(listed) > MAX_DATABASES:
        message = f"config.databases matches {len(listed)} databases, and one ExternalSystem can read {MAX_DATABASES}"
        return Reading(target, _coverage((*_OF_SERVER, *_OF_DATABASE), {}, "Failed", message), version=version)
    for name in _last.keys() - listed:
        del _last[name]
    # Those that failed last time go last, or a few that hang would use up the time of all the others.
    order = sorted(listed, key=lambda name: name not in _last)
    with ThreadPoolExecutor(_PARALLEL) as pool:
        databases = dict(zip(order, pool.map(partial(_read_database, server, overview), order), strict=True))
    items, coverage = overview.items, _coverage(_OF_SERVER, {}, "Complete")
    for name, database in sorted(databases.items()):
        items += database.items
        state: CoverageState = "Failed" if database.error else "Complete"
        coverage += _coverage(_OF_DATABASE, {"database": name}, state, database.error)
    coverage += _left_out(config, overview, listed)
    items, unnamed = oddities.set_aside(items, MAX_COVERAGE - len(coverage))
    coverage += unnamed
    # A replica sees neither the primary's locks nor, for a while, its commits.
    replica = overview.reached.replica or any(database.replica for database in databases.values())
    work: dict[str, WorkState] = dict.fromkeys(overview.work, "Unknown") if replica else overview.work
    found, covered = _facts(overview, databases)
    return Reading(target, coverage, items, work, login=login, version=version, facts=found, fact_coverage=covered)


def _facts(overview: _Overview, databases: dict[str, _Database]) -> tuple[list[Item], list[Coverage]]:
    """A database that was not read has no coverage, so nothing in it is taken not to exist."""
    found, coverage = overview.facts, _coverage(facts.OF_SERVER, {}, "Complete")
    of_databases = {fact.key: fact for fact in overview.database_facts}
    for name in sorted(name for name, database in databases.items() if not database.error):
        coverage += _coverage(facts.OF_DATABASE, {"database": name}, "Complete")
        for fact in databases[name].facts:
            if outside := of_databases.get(fact.key):
                of_databases[fact.key] = Item(fact.key, None, {**outside.fields, **fact.fields})
            else:
                found.append(fact)
    return [*found, *of_databases.values()], coverage


def _left_out(config: Config, overview: _Overview, listed: list[str]) -> list[Coverage]:
    coverage = []
    if not config.protects(login := overview.reached.login):
        coverage += _coverage((*_OF_SERVER, *_OF_DATABASE), {"role": login}, "Excluded", "the source's own login")
    # A database that only a glob names may come and go, and once it is gone its grants are absent. One that is named
    # in full and is missing is more likely a mistake, or was renamed with its grants intact, and stays Failed.
    if config.named_databases != config.databases and len(overview.databases.keys() | listed) <= MAX_DATABASES:
        coverage += _coverage(_OF_DATABASE, {}, "Complete")
        for name in sorted(overview.databases.keys() - listed):
            coverage += _coverage(_OF_DATABASE, {"database": name}, "Excluded", "not among config.databases")
    return coverage


def _enter(server: Server, config: Config, request: ReadRequest) -> _Overview:
    failures = []
    for database in server.entrances(config):
        try:
            return _overview(server, database, config, request)
        except (psycopg.Error, Refused) as error:
            failures.append(cause(error))
    raise Refused(failures[0])


def _overview(server: Server, database: str, config: Config, request: ReadRequest) -> _Overview:
    with server.connect(database, share=1 / 3) as connection:
        work = {}
        if request.holds:
            # In a transaction of its own: a snapshot taken before the answer could miss what was just committed.
            asked = server.begin(connection, database, "READ ONLY")
            work = executions.states(connection, request.holds, config.runner_login)
            connection.execute("COMMIT")
        reached = server.begin(connection, database, _SNAPSHOT)
        if request.holds and asked != reached:
            raise Refused("the address leads to more than one server")
        hidden = cache(lambda role: role == reached.login or config.protects(role))
        names = catalog.role_names(connection)
        roles = directory.roles(connection, names)
        items = [item for oid, item in roles.items() if not hidden(names[oid])]
        items += [
            directory.membership_item(member, group, grantors, names)
            for (member, group), grantors in directory.memberships(connection, reached.version).items()
            if member in names
            and group in names
            and not hidden(names[member])
            and not names[group].startswith(group_roles.PREFIX)
        ]
        found = [Item(role.key, None, role.fields) for role in roles.values()]
        found += facts.of_server(connection, reached.version, names, {item.key for item in items})
        database_facts = facts.databases(connection, names)
        names_of = catalog.databases(connection)
        templates = catalog.databases(connection, "datistemplate")
        connection.execute("COMMIT")
    databases = {name: oid not in templates and name not in _PROVIDERS_DATABASES for oid, name in names_of.items()}
    return _Overview(reached, work, databases, hidden, items, found, database_facts)


def _read_database(server: Server, overview: _Overview, name: str) -> _Database:
    if name not in overview.databases:
        return _Database([], error=f"the database {name} does not exist")
    try:
        with server.connect(name) as connection:
            reached = server.begin(connection, name, _SNAPSHOT)
            if reached.target != overview.reached.target:
                raise Refused(f"the database {name} is on another server, {reached.target}")
            names = catalog.role_names(connection)
            taken = _last[name] = inventory.take(connection, name, names, overview.hidden, _last.get(name, Inventory()))
            items = [
                group_role.item(*taken.database, member, names)
                for group_role in group_roles.read(connection, reached.version, names)
                for member in group_role.members
                if member in names and not overview.hidden(names[member])
            ]
            # PgBouncer discards a session that is left inside a transaction.
            connection.execute("COMMIT")
    except (psycopg.Error, Refused) as error:
        _last.pop(name, None)
        return _Database([], error=cause(error))
    found = []
    for each in taken.objects.values():
        items += each.items
        found += [each.fact] if each.fact else []
    return _Database(items, found, reached.replica)


def _coverage(
    types: Iterable[str], scope: dict[str, str], state: CoverageState, message: str | None = None
) -> list[Coverage]:
    scope = {key: encoding.as_latin1(value) for key, value in scope.items()}
    return [Coverage(type=name, scope=scope, state=state, message=message) for name in types]
