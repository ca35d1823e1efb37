"""Questions about effective access, put to a driver's Reading with no cluster."""

import time
from contextlib import nullcontext
from types import SimpleNamespace

from click.testing import CliRunner

from affidavit.api.times import format_time
from affidavit.cli import connection
from affidavit.cli.main import main
from affidavit.contract.identity import id_of, type_of
from affidavit.service.access import document
from affidavit.service.access.questions import Snapshot
from tests.support.simulated_cluster import Client


def stored(kind, name, spec, **rest):
    metadata = {"name": name, "namespace": "tests", "uid": f"{kind}-{name}", "resourceVersion": "1", "generation": 1}
    return {"apiVersion": "affidavit.dev/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec} | rest


def entries(items):
    return [
        {"type": type_of(each.key), "id": id_of(each.key), "fields": dict(each.fields), "gaps": dict(each.gaps)}
        for each in items
    ]


def observation(reading, source="catalog", age=0.0, **changed):
    spec = {"systemRef": {"name": "shop"}, "source": source, "readAt": format_time(time.time() - age)}
    spec |= {"version": reading.version}
    spec |= {"target": reading.target, "items": entries(reading.items), "facts": entries(reading.facts)}
    spec |= {"coverage": [each.dump() for each in reading.coverage]}
    spec |= {"factCoverage": [each.dump() for each in reading.fact_coverage]}
    return stored("Observation", f"shop.{source}", spec | changed)


def snapshot(spec, *objects):
    return Snapshot("tests", "shop", [*objects, stored("ExternalSystem", "shop", spec.dump())], time.time())


def who_can(known, privilege, table):
    return document.of_who_can(known.who_can(privilege, table))


def what_can(known, role):
    return document.of_what_can(known.what_can(role))


def client_of(objects, forbidden=()):
    def of_kind(kind):
        return [each for each in objects if each["kind"] == kind]

    def get(kind, name):
        return next((each for each in of_kind(kind) if each["metadata"]["name"] == name), None)

    return Client(SimpleNamespace(all=of_kind, server=SimpleNamespace(get=get)), None, forbidden, ())


def command(monkeypatch, objects, *args, exits=0, forbidden=()):
    """What a command prints, in a namespace that holds these objects."""
    monkeypatch.setattr(connection, "connect", lambda *_: nullcontext(client_of(objects, forbidden)))
    done = CliRunner().invoke(main, args, catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done.output
