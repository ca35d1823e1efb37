"""The writes of an offboarding, with the caller's own rights. One that is refused keeps no other from being made."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial

from affidavit.api.base import Json
from affidavit.contract.suggesting import suggestion
from affidavit.kube.client import ApiError
from affidavit.kube.paths import path
from affidavit.service.cluster import Cluster, system_of
from affidavit.service.errors import Refused, explained
from affidavit.service.offboarding import revoking
from affidavit.service.offboarding.plan import Plan, Withdrawal
from affidavit.service.refresh import refresh


def carry_out(cluster: Cluster, plan: Plan, *, dry_run: bool = False) -> list[str]:
    """Returns what could not be done. The policies come first, so that Git cannot bring back what they match."""
    writes = [
        (f"write ChangePolicy {each['metadata']['name']}", partial(_write, cluster, each)) for each in plan.policies
    ]
    writes += [(each.what, partial(_withdraw, cluster, each)) for each in plan.withdrawals]
    failures = list(_attempt(writes, dry_run))
    for policy in () if dry_run else plan.policies:
        with suppress(ApiError):  # without the right to ask, the next regular read serves
            refresh(cluster, system_of(policy), (), None)
    return failures


def _attempt(writes: list[tuple[str, partial[None]]], dry_run: bool) -> Iterator[str]:
    for what, write in writes:
        try:
            write(dry_run)
        except ApiError as error:
            cause = "it was changed since it was shown; run this again" if error.status == 409 else explained(error)
            yield f"cannot {what}: {cause}"


def _write(cluster: Cluster, policy: Json, dry_run: bool) -> None:
    """One that is there already may have been edited to reach further than was shown, or suspended."""
    place = cluster.path("ChangePolicy", policy["metadata"]["name"])
    if old := cluster.client.find(place):
        cluster.client.patch(place, {"spec": dict.fromkeys(old["spec"]) | policy["spec"]}, dry_run=dry_run)
    else:
        cluster.client.create(cluster.path("ChangePolicy"), policy, dry_run=dry_run)


def _withdraw(cluster: Cluster, withdrawal: Withdrawal, dry_run: bool) -> None:
    """It takes only the DesiredState that was shown: a status may have been written since, but no spec."""
    desired, patch = withdrawal
    if origin := desired.obj.spec.request:
        try:
            cluster.client.delete(path("AccessRequest", origin.namespace, origin.name), dry_run=dry_run)
        except ApiError as error:
            if error.status != 404:
                raise
        return
    if (now := cluster.client.find(place := cluster.path("DesiredState", desired.name))) is None:
        return
    if (now["metadata"]["uid"], now["metadata"]["generation"]) != (desired.uid, desired.obj.metadata.generation):
        raise ApiError(409, "Conflict", "it has changed")
    if patch:
        cluster.client.patch(place, patch | {"metadata": patch["metadata"] | {"uid": desired.uid}}, dry_run=dry_run)
    else:
        cluster.client.delete(place, uid=desired.uid, dry_run=dry_run)


def to_lift(cluster: Cluster, identity: Mapping[str, str], system: str | None) -> dict[str, list[str]]:
    """The policies that offboard this id, each with the DesiredStates whose claims would count again."""
    store, found = cluster.load(system), {}
    for _, state in sorted(store.systems.items()):
        if (name := revoking.policy_name(state.name, identity)) in state.policies:
            claims = state.desired_states.by_resource.items()
            found[name] = sorted({e.name for key, each in claims if revoking.matches(state, name, key) for e in each})
    if not found:
        revoked = (each.spec for state in store.systems.values() for each in state.policies.values())
        known = {value for spec in revoked if spec.revoke for each in spec.match for value in each.id.values()}
        raise Refused(f"that id is not offboarded{suggestion(next(iter(identity.values())), known)}")
    return found


def lift(cluster: Cluster, policy: str, *, dry_run: bool = False) -> None:
    cluster.client.delete(cluster.path("ChangePolicy", policy), dry_run=dry_run)
