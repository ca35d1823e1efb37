"""One schedule: a seed decides the system, the people's deeds, the faults, and the order of everything.

First comes a stretch of trouble. Then the faults stop, and the system must converge, end every term on time, and fall
quiet, even for an operator that has just started. Last, the whole history is held against the promises.
"""

import math
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain

from affidavit.api.base import Json
from affidavit.core.model.effects import Create, Delete, Patch
from affidavit.core.performing import Reply
from affidavit.simulator import access, convergence, features, manifests, promises
from affidavit.simulator.chance import Fault
from affidavit.simulator.controls import MAX_TOTAL
from affidavit.simulator.cooperation import Cooperation
from affidavit.simulator.history import History
from affidavit.simulator.mishaps import Mishaps
from affidavit.simulator.outside import OUTSIDER
from affidavit.simulator.people import LEVELS, MAX_DURATION, SCOPES, SCRIPTS, People
from affidavit.simulator.promises import Violation
from affidavit.simulator.runners import LONGEST_LINGER
from affidavit.simulator.server import Write
from affidavit.simulator.simulation import Restless, Simulation

_RATES: dict[Fault, float] = {
    "crash-before-write": 0.04,
    "crash-after-write": 0.04,
    "lost-reply": 0.1,
    "server-error": 0.08,
    "slow-request": 0.04,
    "stale-cache": 0.08,
    "lost-events": 0.06,
    "slow-list": 0.7,
    "failed-read": 0.25,
    "partial-read": 0.3,
    "wrong-target": 0.15,
    "slow-read": 0.3,
    "late-page": 0.5,
    "old-head": 0.4,
    "runner-dies": 0.25,
    "runner-lingers": 0.4,
    "runner-slow": 0.25,
    "runner-does-nothing": 0.3,
    "report-without-results": 0.7,
    "change-refused": 0.3,
    "sessions-survive": 0.5,
    "pod-stuck": 0.3,
    "second-pod": 0.5,
}
_OPERATOR_SKEW = 2.0
_SOURCE_SKEW = 20.0
_PATIENCE = 600.0
_PROMPTLY = 5.0
_BEHIND_A_LOST_SLEEPER = 7.0
_QUIET = 21.0
_MOST_PASSES = 5000
_MOST_IDLE_PASSES = 40


class Broken(Exception):
    """Ends a schedule at a promise that did not come true."""


class Schedule:
    def __init__(self, seed: int, *, short: bool = False, aim: Collection[str] = ()) -> None:
        """A short one has brief terms and little trouble, and ends without the test of quiet.

        With an `aim`, it has the features, faults and deeds of these names, and no others.
        """
        self.short, self.aim = short, aim
        self.features = features.draw(seed, aim)
        failing: set[str] = set()
        self.sim = sim = Simulation(seed, **features.deployment(self.features, failing))
        self.history = History(sim)
        self.people = People(self.history, self.features, short=short)
        self.cooperation = Cooperation(self.history)
        self.mishaps = Mishaps(self.history, failing)
        self._random = sim.chance.random
        self.idempotent = "not-idempotent" not in self.features
        self._slowness = 0.0
        """How long the source's own nature may delay a verdict."""
        self._troubles: list[Callable[[], None]] = []
        self._countdown = 0
        sim.server.watchers.append(self._notice)

    def _maybe(self, probability: float) -> bool:
        return self._random.random() < probability

    def run(self) -> list[Violation]:
        found = []
        try:
            self._set_up()
            self._trouble()
            self._recover()
        except Broken as broken:
            found.append(Violation(*broken.args))
        except Restless as restless:
            found.append(Violation("Level-triggered", str(restless)))
        return [*promises.violations(self.history, idempotent=self.idempotent), *found]

    def _set_up(self) -> None:
        sim, skewed = self.sim, self._maybe(0.2)
        self.history.skew = _OPERATOR_SKEW if skewed else 0.0
        # What the platform team declares is true, with a margin for the clocks of two operators.
        margin = 2 * self.history.skew + 0.01
        source: Json = {"interval": "60s"}
        lag = self._random.uniform(1, 10) if self._maybe(0.1 if self.short else 0.25) else 0.0
        tells_work, echoes = self._maybe(0.95 if self.short else 0.85), self.short or self._maybe(0.93)
        source |= {"lag": f"{math.ceil(lag + margin)}s"} if lag else {}
        source |= {} if tells_work else {"settleAfter": f"{math.ceil(LONGEST_LINGER + margin)}s"}
        concurrency = self._random.choice((1, 4))
        runner = {"command": ["apply"], "timeout": "30s", "startTimeout": "8s", "concurrency": concurrency}
        system = manifests.system(idempotent=self.idempotent, source=source, runner=runner, target=sim.outside.target)
        self._furnish(system["spec"])
        if self._maybe(0.1) and not self.short:
            system["spec"]["sources"].append(system["spec"]["sources"][0] | {"name": "second"})
        self.people.system = system
        if self.short:
            sim.operator.stop()
        if "scripts" in self.features:
            self.people.write_scripts()
        sim.apply(system)
        for each in sim.sources.values():
            each.lag, each.tells_work, each.echoes, each.paged = lag, tells_work, echoes, self._maybe(0.2)
            each.skew = self._random.uniform(-1, 1) * _SOURCE_SKEW * skewed
        if skewed:
            sim.operator.skew = self.mishaps.skew()
            sim.chance.note("clock-skew")
        self.history.doubt += lag + _SOURCE_SKEW * skewed
        self._slowness = lag + 2 * margin + (0 if tells_work else LONGEST_LINGER) + (0 if echoes else 250)
        sim.outside.defaults = {"level": LEVELS[0]} if self._maybe(0.85) else {}
        sim.outside.defaults |= {"scope": SCOPES[0]} if "second-field" in self.features else {}
        for name in self.people.resources if "aliases" not in self.features else ():
            standing = self._maybe(0.3)
            if sim.outside.has_accounts and (standing or self._maybe(0.3)):
                sim.outside.put(manifests.account(name))
            if standing:
                sim.outside.put(manifests.grant(name), level=self._random.choice(LEVELS))
        self.people.govern()
        if "second-field" in self.features and self._maybe(0.7):
            self.people.govern(special=True)
        self.people.request()
        if self._maybe(0.1 if self.short else 0.3):
            self.people.compete()
        if "crowd" in self.features:
            self.people.crowd()
        if self.short:
            self._advance(0.1)
            sim.operator.start()

    def _furnish(self, spec: Json) -> None:
        """Gives the ExternalSystem, the outside system and the namespace their features."""
        outside, has = self.sim.outside, self.features.__contains__
        outside.respell = features.alias if has("aliases") else str.capitalize if has("respelling") else None
        outside.has_accounts = has("accounts")
        spec["types"][0]["fields"] += [{"name": "scope"}] * has("second-field")
        spec["types"] += [spec["types"][0] | {"name": manifests.ACCOUNT}] * has("accounts")
        spec["runner"] |= {"configMapRef": {"name": SCRIPTS}} if has("scripts") else {}
        if has("own-runner"):
            del spec["runner"]["command"]
            spec["driver"] = "http"
            spec["runner"] |= {"lead": self._random.choice(("6s", "10m")), "maxSleepers": self._random.choice((1, 8))}
        if has("job-quota"):
            self.sim.server.admit = self._quota

    def _quota(self, request: Create | Patch | Delete) -> Reply | None:
        if isinstance(request, Create) and request.kind == "Job" and self.sim.all("Job"):
            message = f'jobs.batch "{request.name}" is forbidden: exceeded quota: jobs, requested: count/jobs.batch=1'
            return Reply(403, {"message": f"{message}, used: count/jobs.batch=1, limited: count/jobs.batch=1"})
        return None

    def _draws(self, name: str, probability: float) -> bool:
        return name in self.aim if self.aim else self._maybe(probability)

    def _wait_for_an_end(self) -> None:
        """Lets the first grant be made in peace, and runs until its term is about to end."""
        sim, deadline = self.sim, self.sim.now + 12
        while sim.now < deadline and not (ends := [each for each in self._ends() if each > sim.now]):
            self._advance(0.5)
        if sim.now < deadline:
            self._advance(min(ends) - sim.now - sim.chance.span(0.01, 6 if "own-runner" in self.features else 2))

    def _trouble(self) -> None:
        """Each schedule has only some of the faults: with all at once, nothing would get far enough to break."""
        sim, share = self.sim, self._random.choice((0.1, 0.2, 0.35))
        if self._maybe(0.5 if "own-runner" in self.features else 0.35 if self.short else 0.15):
            self._wait_for_an_end()
        sim.chance.rates = {fault: rate for fault, rate in _RATES.items() if self._draws(fault, share)}
        sim.operator.restart_after = sim.chance.span(0.01, 20)
        deeds = 0 if self.aim else self._random.choice((0, 0, 1, 1, 2) if self.short else (0, 1, 2, 3, 4, 6, 9))
        longest = 2 if self.short else 30
        self._troubles = [self._act_unseen if self._maybe(share) else self.people.act for _ in range(deeds)]
        self._troubles += [partial(self.people.act, deed) for deed in self.people.deeds if deed in self.aim]
        self._troubles += [
            partial(self.mishaps.cause, fault)
            for fault in self.mishaps.kinds
            if self._draws(fault, share / (6 if self.short else 2.5))
        ]
        self._troubles += [partial(self.mishaps.cause, "two-operators")] * self._draws("", 0.03 if self.short else 0.12)
        if "own-runner" in self.features and self._draws("", 0.4):  # it needs a sleeper, and few schedules have one
            self._troubles.append(partial(self.mishaps.cause, "sleeper-lost"))
        self._random.shuffle(self._troubles)
        while left := len(self._troubles):
            # Races last milliseconds, so trouble mostly comes on the heels of some write.
            self._countdown = round(sim.chance.span(1, 20)) if self._maybe(0.8) else 0
            deadline = sim.now + sim.chance.span(1, longest)
            while len(self._troubles) == left and sim.now < deadline:
                self._advance(0.5)
            self._strike(left)
        self._advance(sim.chance.span(1, longest))
        sim.chance.calm()
        self.mishaps.repair_all()
        self.people.fickle = False
        sim.read_now()

    def _act_unseen(self) -> None:
        """A deed of which the operator hears late, if it is of the kind whose watch has stalled."""
        self.sim.chance.note("stale-cache")
        for kind in self._random.sample(("DesiredState", "DesiredState", "ChangePolicy", "Proposal"), 2):
            self.sim.operator.stall(kind, self.sim.chance.span(0.5, 30), lose=self._maybe(0.5))
        self.people.act()

    def _notice(self, write: Write) -> None:
        if write.kind not in ("Proposal", "Job", "Pod"):
            return
        self._countdown -= 1
        if self._countdown == 0:
            self.sim.timeline.after(self._random.random() * 0.005, self._strike, len(self._troubles))

    def _strike(self, left: int) -> None:
        if self._troubles and len(self._troubles) == left:
            self._troubles.pop()()

    def _advance(self, seconds: float) -> None:
        until = self.sim.now + seconds
        while self.sim.now < until:
            self.sim.timeline.run_until(min(until, self.sim.now + 2))
            if sum(operator.passes for operator in self.sim.operators) > _MOST_PASSES:
                raise Broken("Level-triggered", "the operator is in a busy loop")

    def _recover(self) -> None:
        sim = self.sim
        self._converge()
        while coming := [moment for each in self._moments() if (moment := each + self.history.skew) > sim.now]:
            self._advance(min(coming) - sim.now + 0.01)
            deadline = sim.now + _PROMPTLY + 2 * self._slowness + _BEHIND_A_LOST_SLEEPER * bool(sim.kubelet.lost)
            while (late := self._late()) and sim.now < deadline:
                self._advance(1)
                late &= self._late()
            self._expect_none("Temporary means temporary", sorted(late))
            self._converge()
        if not self.short:
            self._stay_quiet()

    def _late(self) -> set[str]:
        overdue = (each for each in access.overdue(self.history) if not self.cooperation.is_needed_for(each))
        return {f"{each} is past its term" for each in overdue}

    def _ends(self) -> Iterator[float]:
        for case in self.history.cases.values():
            yield from (case.end(key) for key in case.changes if case.end(key) < math.inf and case.started < math.inf)

    def _moments(self) -> Iterator[float]:
        """When a term ends, or a claim begins or ends."""
        yield from self._ends()
        for wish in (wish for request in self.history.current_requests() for wish in request.wishes.values()):
            lapses = (case.started + wish.duration for case in self.history.cases.values())
            admitted = (wish.ends - limit for limit in (MAX_DURATION, *[MAX_TOTAL] * ("controls" in self.features)))
            yield from (each for each in (wish.begins, *admitted, wish.ends, *lapses) if each < math.inf)

    def _converge(self) -> None:
        """What is open must end, and what differs must be put right."""
        sim, history, began, pause = self.sim, self.history, self.sim.now, 1.0
        while True:
            self._advance(pause)
            if self.cooperation.respond():
                pause = 1.0
            elif sim.operator.behind or any(chain(convergence.unfinished(history), access.overdue(history))):
                pause = min(pause * 1.5, 10)
            else:
                return
            meddled = max((entry.at for entry in sim.outside.log if entry.actor == OUTSIDER), default=0.0)
            if sim.now > max(began, meddled) + _PATIENCE + 4 * self._slowness:
                overdue = (f"{each} is past its term" for each in access.overdue(history))
                self._expect_none("Temporary means temporary", overdue)
                self._expect_none("Converges", convergence.unfinished(history))

    def _stay_quiet(self) -> None:
        """Reads go on, and nothing else does, even for an operator that works everything out afresh."""
        sim, operator = self.sim, self.sim.operator
        self.cooperation.drop_windows()
        for _ in range(12):
            sim.read_now()
            writes, passes = len(operator.requests), operator.passes
            self._advance(_QUIET)
            if len(operator.requests) == writes:
                break
            self._converge()
        else:
            raise Broken("Stays quiet", f"the operator keeps writing: {operator.requests[-1][1]}")
        if operator.passes - passes > _MOST_IDLE_PASSES:
            raise Broken("Stays quiet", f"{operator.passes - passes} passes with nothing to do")
        for state in operator.store.systems.values() if operator.store else ():
            self._expect_none("Level-triggered", (f"{name} is unreadable" for name in state.unreadable))
        operator.start()
        self._advance(0.2)
        self._expect_none("Level-triggered", (f"a restart wrote {each[1]}" for each in operator.requests[writes:]))

    def _expect_none(self, promise: str, details: Iterable[str]) -> None:
        for detail in details:
            raise Broken(promise, detail)
