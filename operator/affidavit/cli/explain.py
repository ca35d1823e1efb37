"""`affidavit explain`: the first thing in the way, since when, who can clear it, and the command to run."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import click

from affidavit.api.base import Json
from affidavit.api.kinds import KINDS
from affidavit.api.times import format_time
from affidavit.cli.proposals import labelled, moment
from affidavit.cli.references import reference
from affidavit.cli.terminal import Failure, output_option, print_data, safe
from affidavit.core.model.agenda import Clock, WorkItem
from affidavit.core.state.store import NO_SYSTEM
from affidavit.kube.client import ApiError
from affidavit.service.cluster import JUDGED, Cluster, cluster_options, store_of
from affidavit.service.diff.preview import system_of
from affidavit.service.explain import obstacles, remaining_access, remedies
from affidavit.service.explain.trail import Link, Trail

_DISPENSABLE = ("Observation", "Finding", "Approval")


@dataclass
class Explanation:
    links: list[Link]
    cleared_by: list[tuple[str, list[str]]]
    """Who, and with which commands. Empty if nothing is in the way."""
    notes: list[str]

    @property
    def since(self) -> float | None:
        return next((link.since for link in reversed(self.links) if link.since), None)


@click.command("explain")
@click.argument("words", metavar="KIND/NAME", nargs=-1, required=True)
@output_option
@cluster_options
def command(cluster: Cluster, words: tuple[str, ...], output: str | None) -> None:
    """Say what is in an object's way, since when, who can clear it, and the command to run. It only reads.

    KIND is any of Affidavit's kinds, spelled as for kubectl. A bare NAME is a DesiredState.
    """
    if len(words) > 2 or (len(words) == 2 and "/" in "".join(words)):
        raise click.UsageError("give one object, as KIND/NAME")
    kind, name = reference("/".join(words), "DesiredState", *KINDS)
    raw = cluster.get(kind, name)
    owner = (
        cluster.client.find(cluster.path("Proposal", raw["spec"]["proposalRef"]["name"])) if kind == "Approval" else raw
    )
    system = system_of(owner) if owner else NO_SYSTEM
    objects, hidden = _readable(cluster, system) if owner else ([], [])
    now = time.time()
    found = explain(raw, system, objects, now, cluster.command, sees_evidence="Observation" not in hidden)
    if output:
        print_data(as_data(found), output)
    else:
        click.echo(as_text(found, now))


def _readable(cluster: Cluster, system: str) -> tuple[list[Json], list[str]]:
    """The system's objects, and the kinds that the caller may not list. A requester has no right to Observations."""
    objects, hidden = [], []
    for kind in (*JUDGED, "Finding", "Approval"):
        try:
            objects += cluster.objects(kind, system)
        except ApiError as error:
            if error.status != 403 or kind not in _DISPENSABLE:
                raise
            hidden.append(kind)
    return objects, hidden


def explain(
    raw: Json,
    system: str,
    objects: Iterable[Json],
    now: float,
    command_line: Callable[..., str],
    *,
    sees_evidence: bool = True,
) -> Explanation:
    kind, name = raw["kind"], raw["metadata"]["name"]
    store = store_of(raw["metadata"]["namespace"], (*objects, raw), now)
    trail = Trail(store.system(system), Clock(now), sees_evidence)
    notes = []
    if problem := trail.state.unreadable.get((kind, name)):
        trail.add(kind, name, "Unreadable", problem)
        trail.clear_by(remedies.OF_SYSTEM["Unreadable"])
    elif (deleted := raw["metadata"].get("deletionTimestamp")) and kind in ("DesiredState", "ChangePolicy"):
        waits_for = ", ".join(raw["metadata"].get("finalizers", ()))
        trail.add(kind, name, "Deleted", f"it counts as gone already; its finalizers are {waits_for}", deleted)
    elif name not in store.known[kind]:
        raise Failure(f"{kind} {name} has just been deleted")
    else:
        notes = _follow(trail, raw)

    def line(template: str, words: dict[str, str]) -> str:
        return command_line(*(word.format_map(words) for word in template.split()))

    cleared_by = [
        (remedy.who.format_map(words), [line(each, words) for each in remedy.commands])
        for remedy, words in trail.cleared_by
    ]
    return Explanation(trail.links, cleared_by, notes)


def _follow(trail: Trail, raw: Json) -> list[str]:
    """Fills the trail, and returns what else there is to know."""
    state, name = trail.state, raw["metadata"]["name"]
    match raw["kind"]:
        case "DesiredState":
            obstacles.of_desired_state(trail, name)
            return remaining_access.of_subject(trail, WorkItem("DesiredState", name))
        case "ChangePolicy":
            obstacles.of_policy(trail, name)
            return remaining_access.of_subject(trail, WorkItem("ChangePolicy", name))
        case "ExternalSystem":
            obstacles.of_system(trail)
            return remaining_access.of_proposals(trail, state.proposals.values())
        case "Proposal":
            obstacles.of_proposal(trail, state.proposals[name])
            return remaining_access.of_proposals(trail, [state.proposals[name]])
        case "Finding":
            obstacles.of_finding(trail, next(each[name] for each in state.findings.values() if name in each))
        case "Approval":
            obstacles.of_approval(trail, state.namespace.approvals[raw["spec"]["proposalRef"]["name"]][name])
        case "Observation":
            obstacles.of_observation(trail, name, raw["spec"]["source"])
    return []


def as_text(found: Explanation, now: float) -> str:
    way = []
    for depth, link in enumerate(found.links):
        # An object's message often only quotes the next one's, and the last is printed below.
        quoting = bool(found.cleared_by) and link.message.endswith(
            found.links[min(depth + 1, len(found.links) - 1)].message
        )
        arrow = f"{'  ' * depth}-> " if depth else ""
        way.append(safe(f"{arrow}{link.kind} {link.name}: {link.reason}" + ("" if quoting else f" ({link.message})")))
    last = found.links[-1]
    facts: list[tuple[str, object]] = [("In the way", last.message if found.cleared_by else "nothing")]
    facts.append(("Since", found.cleared_by and found.since and moment(found.since, now)))
    for index, (who, commands) in enumerate(found.cleared_by):
        facts.append(("Or" if index else "Who can clear it", who))
        facts += [("" if at else "Run", each) for at, each in enumerate(commands)]
    return "\n\n".join(filter(None, ("\n".join(way), labelled(facts), "\n".join(map(safe, found.notes)))))


def as_data(found: Explanation) -> Json:
    trail = [link._asdict() | {"since": link.since and format_time(link.since)} for link in found.links]
    return {
        "obstacle": trail[-1] | {"since": found.since and format_time(found.since)} if found.cleared_by else None,
        "clearedBy": [{"who": who, "commands": commands} for who, commands in found.cleared_by],
        "trail": trail,
        "notes": found.notes,
    }
