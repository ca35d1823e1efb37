"""Reads every declared type through its list request."""

from concurrent.futures import ThreadPoolExecutor

from affidavit.api.observation import Coverage, WorkState
from affidavit.api.system import Hold
from affidavit.api.times import parse_duration
from affidavit.contract.identity import combinations
from affidavit.contract.reading import Item, Reading, ReadRequest
from affidavit.drivers.http.config import Config
from affidavit.drivers.http.inventory import take
from affidavit.drivers.http.operations import progress
from affidavit.drivers.http.session import Session
from affidavit.drivers.http.types import types

# Of the source's timeout. With the rest, what was read is still reported.
_SHARE = 0.9
# One at a time, a list that hangs would use up the time of all the others.
_AT_ONCE = 4


def read(request: ReadRequest) -> Reading:
    kinds = types(request.system)
    config = Config.parse(request.config)
    seconds = parse_duration(request.source.timeout) * _SHARE
    scopes = [
        (name, scope)
        for name, resource in config.resources.items()
        for scope in combinations({}, {key: sorted(set(each)) for key, each in resource.list.for_each.items()})
    ]
    session = Session(config, request.credentials, request.credentials_dir, seconds)
    with session, ThreadPoolExecutor(_AT_ONCE) as pool:
        target = session.target()
        executions = dict(pool.map(lambda hold: (hold.proposal, _work(session, hold)), request.holds))
        lists = [pool.submit(take, session, config.resources[name], kinds[name], scope) for name, scope in scopes]
    coverage: list[Coverage] = []
    items: list[Item] = []
    for (name, scope), inventory in zip(scopes, (each.result() for each in lists), strict=True):
        coverage += inventory.coverage(name, scope)
        items += (entry.item for same in inventory.entries.values() for entry in same)
    if not session.reached:
        return Reading(None, coverage)
    return Reading(target, coverage, items, executions, login=request.credentials.get("username", "").strip() or None)


def _work(session: Session, hold: Hold) -> WorkState:
    if hold.runner_ended_at is None:
        return "Active"
    states = {progress(session, handle).state for handle in hold.operations}
    if "Running" in states:
        return "Active"
    # Nothing in HTTP bounds how late a request that got no answer can take effect.
    return "Terminal" if hold.answered and "Unknown" not in states else "Unknown"
