"""What an applier decides from its own read, just before it writes."""

from affidavit.contract.changes import Change
from affidavit.contract.reading import Item
from affidavit.contract.types import ResourceType


class Refused(Exception):
    """The change was not sent, for this reason."""


class Exists(Refused):
    """What was to be created stands there already. Its result is Found, so that no undo takes it."""


def check_target(found: str, frozen: str) -> None:
    if found != frozen:
        raise Refused(f"the runner reached {found}, but the Proposal is for {frozen}")


def outstanding(kind: ResourceType, change: Change, item: Item | None) -> bool:
    """Whether the change is still to be made. Raises Refused if the resource is on neither side of it."""
    replaced = item is not None and change.uid and change.operation != "Create" and item.uid != change.uid
    if change.precaution and (item is None or replaced):
        return False  # what the term gave is gone, and only its sessions may be left
    if item is None:
        if change.operation == "Update":
            raise Refused("it no longer exists")
        return change.operation == "Create"
    if replaced:
        raise Refused(f"it was replaced: its uid is {item.uid}, not {change.uid}")
    observed = dict(item.fields)
    if change.operation != "Delete" and kind.shows(observed, change.after, change.before):
        return False
    if change.operation == "Create":
        raise Exists("it exists already, with other values")
    if moved := [
        name for name, value in change.before.items() if not kind.shows(observed, {name: value}, change.after)
    ]:
        raise Refused(f"{', '.join(moved)} changed after the Proposal was made")
    return True
