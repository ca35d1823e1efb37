"""Questions about effective access, put to a driver's Reading with no cluster."""

import time

from affidavit.api.times import format_time
from affidavit.contract.identity import id_of, type_of
from affidavit.service.access import document
from affidavit.service.access.questions import Snapshot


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
