"""A schedule's history as text, one line for each thing that happened."""

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.contract.identity import show
from affidavit.contract.values import canonical
from affidavit.simulator.schedule import Schedule
from affidavit.simulator.server import Write
from affidavit.simulator.timeline import EPOCH

_WORTH_SHOWING = ("action", "mode", "escalation", "changes", "ends", "lastResort")


def lines(schedule: Schedule) -> list[str]:
    sim, cases = schedule.sim, schedule.history.cases
    events = [(at, f"FAULT {fault}") for at, fault in sim.chance.fired]
    events += [(write.at, f"{write.actor} {write.kind}/{write.name} {_written(write)}") for write in sim.server.log]
    for entry in sim.outside.log:
        actor = cases[entry.actor].name if entry.actor in cases else entry.actor
        result = entry.error or [(thing.uid, thing.fields) for thing in entry.after]
        events.append((entry.at, f"OUTSIDE {actor} {entry.change.operation} {show(entry.asked)} -> {result}"))
    for session in sim.outside.sessions:
        events.append((session.opened, f"SESSION opens on {session.thing.uid} {session.thing.fields}"))
        if by := session.ended_by:
            events.append(
                (session.ended, f"SESSION on {session.thing.uid} ends: {cases[by].name if by in cases else by}")
            )
    events.insert(0, (EPOCH, f"WORLD {' '.join(sorted(schedule.features))}"))
    events += [(at, "RESTORE") for at in sim.lost_at]
    return [f"{at - EPOCH:8.3f} {text}" for at, text in sorted(events, key=lambda event: event[0])]


def _written(write: Write) -> str:
    if write.after is None:
        return "gone"
    before, after = _outline(write.before) if write.before else {}, _outline(write.after)
    changed = {name: after.get(name) for name in before | after if before.get(name) != after.get(name)}
    verb = "" if write.before else "created "
    return verb + " ".join(f"{name}={canonical(each)}" for name, each in changed.items())


def _outline(raw: Json) -> Json:
    meta, status, spec = raw["metadata"], raw.get("status", {}), raw.get("spec", {})
    if raw["kind"] == "Proposal":
        spec = {name: spec[name] for name in _WORTH_SHOWING if name in spec}
    elif raw["kind"] in ("Job", "Pod", "Finding"):
        spec = {name: spec[name] for name in ("schedulingGates", "nodeName", "count") if name in spec}
    outline: Json = spec | {name: meta[name] for name in ("finalizers", "deletionTimestamp") if name in meta}
    outline |= {name.removeprefix(f"{names.GROUP}/"): value for name, value in meta.get("annotations", {}).items()}
    outline |= {name: part for name, part in status.items() if name not in ("conditions", "containerStatuses")}
    conditions = {each["type"]: f"{each['status']}/{each.get('reason')}" for each in status.get("conditions", ())}
    return outline | conditions
