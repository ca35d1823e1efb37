"""The requesters and the approver."""

import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import httpx

from affidavit.api.times import format_time
from hack.soaking.database import DATABASES, TABLES
from hack.soaking.record import FATES, HABITS, Fate, Habit, Request, group_of
from hack.soaking.stage import Stage, execution_of, role_of
from tests.support.api import ApiError, Json
from tests.support.namespace import manifest

_SHARES = dict(zip(FATES, (3, 5, 1, 1), strict=True))
_HABITS: tuple[Habit | None, ...] = (*HABITS, None)
_TERM = (20, 45)
_EXTENSION = 20
_CROWD_EVERY = 30
LONGEST_TERM = _TERM[1] + _EXTENSION


@dataclass(frozen=True)
class Script:
    """What will be done about one request. Times count from the start of the soak."""

    at: float
    role: str
    database: str
    tables: list[str]
    fate: Fate
    habit: Habit | None
    term: int
    by_duration: bool
    withdraw_after: float | None
    deletes: bool
    """It is withdrawn by deleting the DesiredState, and otherwise by moving its expiry into the past."""
    extend_before: float | None
    """How long before its end more time is asked for."""


def scripts(chance: random.Random, count: int, seconds: float) -> list[Script]:
    deck = [fate for fate, share in _SHARES.items() for _ in range(share)]
    fates = (deck * count)[:count]
    chance.shuffle(fates)
    habits = (_HABITS * count)[:count]
    drawn = [
        Script(
            # Half come in crowds, which share pods.
            at=chance.uniform(0, seconds) // (step := chance.choice((_CROWD_EVERY, 0.001))) * step,
            role=f"{'automatic' if fate == 'automatic' else 'reviewed'}_{number}",
            database=chance.choice(DATABASES),
            tables=[] if habit == "SET ROLE" else chance.sample(TABLES, chance.randint(1, 3)),
            fate=fate,
            habit=habit,
            term=chance.randint(*_TERM),
            by_duration=chance.random() < 0.5,
            withdraw_after=chance.uniform(2, _TERM[0]) if chance.random() < 0.3 else None,
            deletes=chance.random() < 0.5,
            extend_before=None,
        )
        for number, (fate, habit) in enumerate(zip(fates, habits, strict=True))
    ]
    return [_extended(each, chance) if (each.fate, each.habit) == ("automatic", None) else each for each in drawn]


def _extended(play: Script, chance: random.Random) -> Script:
    return replace(play, by_duration=False, withdraw_after=None, extend_before=chance.uniform(0, 8))


class People:
    def __init__(self, stage: Stage, plays: list[Script], began: float) -> None:
        self.requests: dict[str, Request] = {}
        self._stage = stage
        self._decided: set[int] = set()
        self._agenda: list[tuple[float, Callable[[], None]]] = []
        for play in plays:
            self._agenda.append((began + play.at, partial(self._ask, play)))
            if play.withdraw_after:
                self._agenda.append((began + play.at + play.withdraw_after, partial(self._withdraw, play)))
            if play.extend_before:
                self._agenda.append((began + play.at + play.term - play.extend_before, partial(self._extend, play)))
        self._agenda.sort(key=lambda each: each[0])

    def done(self) -> bool:
        return not self._agenda

    def act(self) -> None:
        """A write that fails, as some do just after the API server's restart, is tried again the next time."""
        with suppress(ApiError, httpx.TransportError):
            while self._agenda and self._agenda[0][0] <= time.time():
                self._agenda[0][1]()
                del self._agenda[0]
        for proposal in self._stage.proposals:
            if proposal.get("status", {}).get("phase") == "Pending" and role_of(proposal):
                with suppress(ApiError, httpx.TransportError):
                    self._decide(proposal, self.requests[role_of(proposal)])

    def _ask(self, play: Script) -> None:
        now = round(time.time() - 0.001, 3)
        expires_at, duration = (None, play.term) if play.by_duration else (now + play.term, None)
        fresh = Request(play.role, play.database, play.tables, play.fate, now, expires_at, duration, habit=play.habit)
        request = self.requests.setdefault(play.role, fresh)
        spec = {
            "systemRef": {"name": play.database},
            "resources": [_resource(play)],
            **({"expiresAt": format_time(request.expires_at)} if request.expires_at else {"duration": f"{duration}s"}),
        }
        self._stage.ns.apply(manifest("DesiredState", _name(play), spec=spec))

    def _extend(self, play: Script) -> None:
        request = self.requests[play.role]
        request.extended_to = round((request.expires_at or 0) + _EXTENSION, 3)
        self._stage.ns.patch("DesiredState", _name(play), {"spec": {"expiresAt": format_time(request.extended_to)}})

    def _withdraw(self, play: Script) -> None:
        request, ns = self.requests[play.role], self._stage.ns
        request.withdrawn_at = request.withdrawn_at or time.time()
        if not play.deletes:
            spec = {"duration": None, "expiresAt": format_time(request.withdrawn_at)}
            ns.patch("DesiredState", _name(play), {"spec": spec})
        elif ns.find("DesiredState", _name(play)):
            ns.delete("DesiredState", _name(play))

    def _decide(self, proposal: Json, request: Request) -> None:
        execution = execution_of(proposal)
        if execution in self._decided or request.fate == "pending":
            return
        if request.fate == "denied":
            self._stage.approver.approve(proposal, "denied-by")
            request.denied = True
        else:
            request.approvals.setdefault(execution, time.time())
            self._stage.approver.approve(proposal)
        self._decided.add(execution)


def _resource(play: Script) -> Json:
    if not play.tables:
        return {"type": "membership", "id": {"role": play.role, "memberOf": group_of(play.database)}}
    identity = {"database": play.database, "schema": "public", "role": play.role, "privilege": "SELECT"}
    return {"type": "table-grant", "id": identity, "forEach": {"table": play.tables}}


def _name(play: Script) -> str:
    return play.role.replace("_", "-")
