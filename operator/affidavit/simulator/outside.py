"""The outside system. Its own log, never the operator's status, is what the promises are judged by."""

import base64
import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from affidavit.api.base import Json
from affidavit.contract.changes import Change
from affidavit.contract.identity import Key, id_of, key_of, type_of
from affidavit.simulator.manifests import ACCOUNT, TYPE
from affidavit.simulator.timeline import Timeline

OUTSIDER = "outsider"
"""Whoever changes the system past Affidavit."""


class Thing(NamedTuple):
    uid: str
    fields: Json
    maker: str


Things = tuple[Thing, ...]
"""All that has one identity. More than one is a duplicate."""


class Entry(NamedTuple):
    """A request that reached the system. One that changed nothing is logged too."""

    at: float
    actor: str
    """The UID of a Proposal, or OUTSIDER."""
    key: Key
    """As the system spells it."""
    change: Change
    before: Things
    after: Things
    error: str | None
    asked: Key
    """As the request spelled it."""


@dataclass(eq=False)
class Session:
    """It can use a thing as it was when the session began, whatever has become of the thing since."""

    key: Key
    thing: Thing
    opened: float
    ended: float = math.inf
    ended_by: str | None = None

    @property
    def open(self) -> bool:
        return self.ended_by is None


class Outside:
    def __init__(self, timeline: Timeline) -> None:
        self.timeline = timeline
        self.target = "simulated-system"
        self.things: dict[Key, Things] = {}
        self.defaults: Json = {}
        """The values of the fields that a create leaves out."""
        self.log: list[Entry] = []
        self.working: Counter[str] = Counter()
        """By actor: the requests that were received and have not taken effect yet."""
        self.refuses: dict[Key, str] = {}
        """The error with which every change to a resource fails."""
        self.respell: Callable[[str], str] | None = None
        """How it spells the id of what it creates. It matches a request in either spelling, whatever the case."""
        self.uid_of_new: str | None = None
        """While set, what is created has this uid, and not one of its own."""
        self.has_accounts = False
        """A grant is refused without the account of its name, and goes when that does."""
        self.locked_out = False
        """While set, the runner's password is wrong."""
        self.secrets: dict[Key, list[str]] = {}
        """The sealed secrets that each resource has had. Only the last one works."""
        self.sessions: list[Session] = []
        self.sessions_survive = False
        """While set, a runner lacks the right to end sessions."""
        self.watchers: list[Callable[[Entry], None]] = []

    @property
    def respells(self) -> bool:
        """Setting it has a new `bob` kept as `Bob`."""
        return self.respell is not None

    @respells.setter
    def respells(self, wanted: bool) -> None:
        self.respell = str.capitalize if wanted else None

    def fields(self, key: Key) -> Json | None:
        """None if the resource is absent."""
        return self.things[key][0].fields if key in self.things else None

    def spelled(self, key: Key) -> Key:
        """The resource that a request for this id reaches, or would create."""
        if self.respell is None or key in self.things:
            return key
        usual = key_of(type_of(key), {name: self.respell(value) for name, value in id_of(key).items()})
        return next((each for each in self.things if each.lower() == key.lower()), usual)

    def usable(self, key: Key) -> bool:
        """The resource exists in some spelling, or a session still has it."""
        return self.spelled(key) in self.things or any(each.open for each in self.sessions_of(key))

    def new_secret(self, key: Key) -> str:
        """It only looks sealed: real encryption would keep a seed from replaying exactly."""
        body = base64.b64encode(f"age-encryption.org/v1 {len(self.log)}".encode()).decode()
        sealed = f"-----BEGIN AGE ENCRYPTED FILE-----\n{body}\n-----END AGE ENCRYPTED FILE-----\n"
        self.secrets.setdefault(key, []).append(sealed)
        return sealed

    def open_session(self, key: Key) -> Session:
        key = self.spelled(key)
        self.sessions.append(Session(key, self.things[key][0], self.timeline.now))
        return self.sessions[-1]

    def sessions_of(self, key: Key) -> list[Session]:
        """Those that use whatever has had this id."""
        places = key, self.spelled(key)
        uids = {thing.uid for entry in self.log if entry.key in places for thing in entry.after}
        return [each for each in self.sessions if each.thing.uid in uids]

    def outliving(self, key: Key) -> list[Session]:
        """The open sessions that have something of this resource which a new session would not get."""
        now = {thing.uid: thing.fields for things in self.things.values() for thing in things}
        return [each for each in self.sessions_of(key) if each.open and now.get(each.thing.uid) != each.thing.fields]

    def end_session(self, session: Session, actor: str = OUTSIDER) -> None:
        if session.open:
            session.ended, session.ended_by = self.timeline.now, actor

    def as_of(self, moment: float) -> dict[Key, Things]:
        things = dict(self.things)
        for entry in reversed(self.log):
            if entry.at <= moment:
                break
            things[entry.key] = entry.before
        return {key: each for key, each in things.items() if each}

    def put(self, key: Key, **fields: object) -> None:
        """An outsider creates the resource, or sets some of its fields."""
        self.apply(OUTSIDER, key, Change("Update" if self.spelled(key) in self.things else "Create", after=fields))

    def remove(self, key: Key, uid: str | None = None) -> None:
        self.apply(OUTSIDER, key, Change("Delete", uid=uid))

    def rename(self, key: Key, new: Key) -> None:
        things = tuple(each._replace(maker=OUTSIDER) for each in self.things[key])
        self._write(OUTSIDER, key, Change("Delete"), ())
        self._write(OUTSIDER, new, Change("Create", after=things[0].fields), things)

    def apply(self, actor: str, key: Key, change: Change, *, idempotent: bool = True) -> str | None:
        """Returns the error, if any. Where the system is not idempotent, each create makes another thing."""
        error = self._refusal(key, change) if actor != OUTSIDER else None
        asked, key = key, self.spelled(key)
        before = after = self.things.get(key, ())
        meant = [each for each in before if change.uid in (None, each.uid)]
        if error:
            pass
        elif change.operation == "Create":
            if before and self.respells and not idempotent:
                error = "the name is taken"
            elif not before or not idempotent:
                uid = self.uid_of_new or f"item-{len(self.log) + 1}"
                after = (*before, Thing(uid, self.defaults | change.after, actor))
        elif before and not meant:
            error = None if change.precaution else "another item has taken its identity"
        elif change.operation == "Delete":
            after = tuple(each for each in before if each not in meant)
        elif not meant:
            error = None if change.precaution else "it does not exist"
        elif any(meant[0].fields.get(name) not in (old, change.after[name]) for name, old in change.before.items()):
            error = "its value is not the one that was approved"
        else:
            changed = meant[0]._replace(fields=meant[0].fields | change.after)
            after = tuple(changed if each is meant[0] else each for each in before)
        self._write(actor, key, change, after, error, asked)
        if self.has_accounts and type_of(key) == ACCOUNT and before and not after:
            self.remove(key_of(TYPE, id_of(key)))
        return error

    def lacks_account(self, key: Key) -> bool:
        needs_one = self.has_accounts and type_of(key) == TYPE
        return needs_one and self.spelled(key_of(ACCOUNT, id_of(key))) not in self.things

    def _refusal(self, key: Key, change: Change) -> str | None:
        if change.operation == "Create" and self.lacks_account(key):
            return "there is no such account"
        return self.refuses.get(key)

    def _write(
        self, actor: str, key: Key, change: Change, after: Things, error: str | None = None, asked: Key | None = None
    ) -> None:
        before = self.things.get(key, ())
        self.log.append(Entry(self.timeline.now, actor, key, change, before, after, error, asked or key))
        if after:
            self.things[key] = after
        else:
            self.things.pop(key, None)
        for watcher in self.watchers:
            watcher(self.log[-1])
