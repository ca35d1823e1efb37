"""Lists each kind in each of its namespaces."""

import time
from concurrent.futures import ThreadPoolExecutor

from affidavit.api.base import clip
from affidavit.api.observation import Coverage, CoverageState, WorkState
from affidavit.api.system import Hold
from affidavit.api.times import parse_duration, parse_time
from affidavit.contract.oddities import LeftOut, is_name, with_left_out
from affidavit.contract.reading import Item, Reading, ReadRequest
from affidavit.drivers.kubernetes.cluster import METADATA, Cluster, Unusable
from affidavit.drivers.kubernetes.config import EVERYWHERE, TYPE, Config, Kind
from affidavit.drivers.kubernetes.objects import item_of
from affidavit.kube.errors import ApiError

PAGE_SIZE = 250

# Of the source's timeout. With the rest, what was read is still reported.
_SHARE = 0.9
# For the clocks of the operator's node and of this one, and for etcd to finish a write that it had begun.
_MARGIN = 10
_AT_ONCE = 4  # so that a kind whose conversion webhook hangs leaves time for the rest


def read(request: ReadRequest) -> Reading:
    config = Config.parse(request.config)
    # The runner knows only the system's settings.
    landing = parse_duration(Config.parse(request.system.config).request_timeout) + _MARGIN
    with Cluster(config, request.credentials, parse_duration(request.source.timeout) * _SHARE) as cluster:
        target = cluster.target()
        executions = {hold.proposal: _work(cluster, hold, landing) for hold in request.holds}
        scopes = [(kind, namespace) for kind in config.kinds for namespace in _namespaces(kind)]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            lists = list(pool.map(lambda scope: _list(cluster, *scope), scopes))
        login = _login(cluster)
    coverage = [each for entries, _ in lists for each in entries]
    return Reading(target, coverage, [item for _, items in lists for item in items], executions, login=login)


def _login(cluster: Cluster) -> str | None:
    """The runner needs it only where a change could lock this source out."""
    try:
        user = cluster.user() if any(kind.gives_access for kind in cluster.config.kinds) else None
    except (ApiError, Unusable):
        return None
    return user["username"] if user and is_name(user.get("username")) else None


def _namespaces(kind: Kind) -> list[str | None]:
    return [None] if not kind.namespaces or EVERYWHERE in kind.namespaces else [*sorted(set(kind.namespaces))]


def _list(cluster: Cluster, kind: Kind, namespace: str | None) -> tuple[list[Coverage], list[Item]]:
    scope = {"kind": kind.kind} | ({"namespace": namespace} if namespace else {})
    items: list[Item] = []
    left_out: list[Coverage] = []
    accept = METADATA.replace("Metadata", "MetadataList") if kind.is_secret else "application/json"
    try:
        for body in cluster.objects(cluster.address(kind, namespace), PAGE_SIZE, accept):
            try:
                items.append(item_of(kind, body))
            except LeftOut as odd:
                left_out.append(odd.coverage)
    except (ApiError, Unusable) as error:
        state: CoverageState = "Partial" if items else "Failed"
        return [Coverage(type=TYPE, scope=scope, state=state, message=clip(str(error)))], items
    return with_left_out([Coverage(type=TYPE, scope=scope, state="Complete")], left_out), items


def _work(cluster: Cluster, hold: Hold, landing: float) -> WorkState:
    if hold.runner_ended_at is None or (not hold.answered and time.time() < parse_time(hold.runner_ended_at) + landing):
        return "Active"
    states = {_removal(cluster, operation) for operation in hold.operations}
    return "Active" if "Active" in states else "Unknown" if "Unknown" in states else "Terminal"


def _removal(cluster: Cluster, operation: str) -> WorkState:
    """An operation is `kind/namespace/name/uid` of an object that was still terminating."""
    try:
        kind_name, namespace, name, uid = operation.split("/")
        if (kind := cluster.config.kind(kind_name)) is None:
            return "Unknown"
        found = cluster.find(kind, namespace, name, metadata_only=True)
    except (ValueError, ApiError, Unusable):
        return "Unknown"
    return "Active" if found and found["metadata"]["uid"] == uid else "Terminal"
