"""Resources under another id than the approved one: the system respelled it, or someone renamed it."""

from collections.abc import Iterator

from affidavit.contract.identity import Key, type_of
from affidavit.core import history
from affidavit.core.agenda import Topic
from affidavit.core.inventory import Inventory
from affidavit.core.runs import Run
from affidavit.core.world import World


def _inventories(world: World, run: Run) -> Iterator[Inventory]:
    """The last reads of the sources that the Proposal trusts, however old. They say where to look, not what is so."""
    for name in history.trusted(world, run).sources:
        if (each := world.inventories.get(name)) and each.read and each.read.target == run.spec.target:
            yield each


def renamed(world: World, run: Run, key: Key) -> list[Key]:
    """The other ids under which a source last saw the uid that the Proposal recorded."""
    if not (uid := run.uids.get(key)):
        return []
    hashed = bool(run.record and run.record.uid_hashes)
    found = (each.find(type_of(key), uid, hashed=hashed) for each in _inventories(world, run))
    return sorted({place for place in found if place and place != key})


def lookalikes(world: World, run: Run, key: Key) -> list[Key]:
    """What the system might take this id to mean, such as Bob for bob."""
    kind = world.types.get(type_of(key))
    if kind and not kind.may_respell:
        return []
    return sorted({other for each in _inventories(world, run) for other in each.lookalikes(key)})


def standing_already(world: World, run: Run) -> set[Key]:
    """Before the runner starts: the creates that have a lookalike. An undo must never take that one."""
    creates = {key for key, change in run.changes.items() if change.operation == "Create"}
    if next(_inventories(world, run), None) is None:
        return creates
    return {key for key in creates if lookalikes(world, run, key)}


def made_as(world: World, run: Run, key: Key) -> Key | None:
    """After a create that no read shows: the lookalike that came with it, and so is what it made."""
    if key in run.had_lookalike:
        return None
    new = (other for other in lookalikes(world, run, key) if not _created_meanwhile(world, run, other))
    return next(new, None)


def _created_meanwhile(world: World, run: Run, key: Key) -> bool:
    return any(
        each.changes[key].operation == "Create" and each.made(key) and (each.busy or (each.final_at or 0) >= run.moment)
        for each in world.history.get(key, ())
    )


def kept_as(world: World, key: Key, topic: Topic) -> Key | None:
    """The spelling that the system keeps in place of this one. Creating it again would get nowhere."""
    tried = (run for run in reversed(world.history.get(key, ())) if run.changes[key].operation == "Create")
    last = next((run for run in tried if run.outcome and run.started_at), None)
    if last is None or key not in last.unconverged:
        return None
    world.awaiting_read.add(topic)  # another spelling may come or go, which is no change to this id
    found = lookalikes(world, last, key)
    if last.other_ids.get(key) in found:
        return last.other_ids[key]
    accepted = last.succeeded or last.result(key) in ("Made", "Found")
    return found[0] if found and accepted else None
