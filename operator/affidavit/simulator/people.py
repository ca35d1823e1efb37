"""Requesters, approvers, the platform team and outsiders, each doing something at a bad moment."""

from collections.abc import Callable

from affidavit.api.base import Json
from affidavit.contract.identity import Key, id_of, type_of
from affidavit.simulator import controls, manifests
from affidavit.simulator.features import Feature
from affidavit.simulator.history import History
from affidavit.simulator.manifests import ACCOUNT, TYPE, account, grant
from affidavit.simulator.outside import OUTSIDER, Entry
from affidavit.simulator.server import Write
from affidavit.simulator.simulation import BACKED_UP
from affidavit.simulator.types import OVERFLOWING
from affidavit.simulator.wishes import TICKET, VALIDATIONS

LEVELS = ("read", "write", "admin")
SCOPES = ("own", "all")
SCRIPTS = "scripts"
MAX_DURATION = 40
APPROVERS = ("alice", "bob", "carol")
"""The first is also who requests."""


class People:
    def __init__(self, history: History, features: set[Feature], *, short: bool) -> None:
        self.history, self.sim, self.features = history, history.sim, features
        self.random = history.sim.chance.random
        # Few resources, so that claims, terms and executions meet on them.
        self.resources = "abc"[: self.random.choice((1, 1, 1, 1, 1, 2) if short else (1, 1, 2, 2, 3))]
        self.types = [TYPE, ACCOUNT] if "accounts" in features else [TYPE]
        self._short = short
        self.system: Json = {}
        self.done: list[str] = []
        self.fickle = True
        """Approvers take their time, and may deny."""
        self.sim.server.watchers.append(self._notice)
        if "sessions" in features:
            self.sim.outside.watchers.append(self._use)
        weights: dict[Callable[[], object], float] = {
            self.request: 5,
            self.compete: 2,
            self.crowd: 2 if "crowd" in features else 0,
            self.move_expiry: 5,
            self.prolong: 3,
            self.veto: 1.5,
            self.withdraw: 2.5,
            self.spoil: 0.5,
            self.overflow: 0.8,
            self.drift: 3,
            self.rename: 1.5,
            self.govern: 1.5,
            self.suspend: 0.7,
            self.drop_policy: 0.5,
            self.delete_proposals: 1.5,
            self.delete_approvals: 0.7,
            self.restore: 1.2,
            self.retool: 0.4,
            self.add_secret: 0.6,
            self.drop_system: 0.3,
            self.fight_back: 0.03 if short else 0.15,
            self.offboard: 2 if "controls" in features else 0,
        }
        self.deeds = {deed.__name__.replace("_", "-"): deed for deed in weights}
        self._weights = list(weights.values())

    def act(self, name: str | None = None) -> None:
        """Does this deed, or any. One returns False where there is nothing to do it to."""
        while not self.sim.settings.restoring:
            chosen = name or self.random.choices(list(self.deeds), self._weights)[0]
            if self.deeds[chosen]() is not False:
                self.done.append(chosen)
                return
            if name:
                return

    def _maybe(self, probability: float) -> bool:
        return self.random.random() < probability

    def _some(self, kind: str) -> Json | None:
        found = self.sim.all(kind)
        return self.random.choice(found) if found else None

    def _bounds(self) -> Json:
        seconds = round(self.sim.chance.span(2, 6 if self._short else 60))
        choices = [{}, {"duration": f"{seconds}s"}, {"expiresAt": self.sim.time_in(seconds)}]
        bounds: Json = self.random.choices(choices, (3 if self._short else 4, 4, 3))[0]
        if "controls" in self.features:
            # Only a long term can show that an offboarding did not end it.
            bounds = {"duration": "12m"} if self._maybe(0.08) else bounds
            bounds |= {"justification": "OPS-7"} if self._maybe(0.85) else {}
        return bounds | ({"notBefore": self.sim.time_in(seconds // 2)} if self._maybe(0.07) else {})

    def request(self) -> None:
        chosen = self.random.sample(self.resources, self.random.randint(1, len(self.resources)))
        if (respell := self.sim.outside.respell) and self._maybe(0.2):
            chosen = list(map(respell, chosen))
        if self._maybe(0.12):
            entries = [manifests.entry(name, ensure="Absent") for name in chosen]
        else:
            level = self.random.choice((None, "read", "write", "write"))
            entries = [manifests.entry(name, level) for name in chosen]
            if "second-field" in self.features and self._maybe(0.7):
                entries = [each | {"fields": each.get("fields", {}) | {"scope": "all"}} for each in entries]
        if ACCOUNT in self.types and self._maybe(0.8):
            entries += [{"type": ACCOUNT, "id": each["id"], "ensure": each.get("ensure")} for each in entries]
        if len(chosen) > 1 and self._maybe(0.15):
            entries[0]["name"], entries[1]["dependsOn"] = "first", ["first"]
        elif self._maybe(0.05):
            entries[0]["expiresAt"] = self.sim.time_in(self.sim.chance.span(2, 60))
        name = self.random.choice(("one", "two"))
        self.sim.apply(manifests.desired(name, *entries, requester=APPROVERS[0], **self._bounds()))

    def compete(self) -> bool:
        """Asks for the same resources again, under the other name."""
        if raw := self._some("DesiredState"):
            name = "two" if raw["metadata"]["name"] == "one" else "one"
            self.sim.apply(manifests.desired(name, *raw["spec"]["resources"], requester=APPROVERS[0], **self._bounds()))
        return raw is not None

    def crowd(self) -> None:
        bounds = self._bounds()
        for name in "xyz"[: self.random.randint(2, 3)]:
            entries = [manifests.entry(name), *([{"type": ACCOUNT, "id": {"name": name}}] * (ACCOUNT in self.types))]
            bounds = bounds if self._maybe(0.7) else self._bounds()
            self.sim.apply(manifests.desired(f"for-{name}", *entries, requester=APPROVERS[0], **bounds))

    def veto(self) -> bool:
        """Denies at the last moment."""
        if waiting := self.sim.proposals(phase="Approved"):
            self.sim.deny(waiting[-1], APPROVERS[-1])
        return bool(waiting)

    def prolong(self) -> bool:
        """Asks for more time on a term that runs."""
        granted = (raw for raw in self.sim.all("DesiredState") if "expiresAt" in raw.get("status", {}))
        running = [raw["metadata"]["name"] for raw in granted]
        for name in self.random.sample(running, min(1, len(running))):
            later = self.sim.time_in(self.sim.chance.span(8, 30))
            self.sim.patch("DesiredState", name, {"spec": {"duration": None, "expiresAt": later}})
        return bool(running)

    def move_expiry(self) -> bool:
        if raw := self._some("DesiredState"):
            spec = dict.fromkeys(("notBefore", "duration", "expiresAt")) | self._bounds()
            self.sim.patch("DesiredState", raw["metadata"]["name"], {"spec": spec})
        return raw is not None

    def withdraw(self) -> bool:
        if raw := self._some("DesiredState"):
            self.sim.delete("DesiredState", raw["metadata"]["name"])
        return raw is not None

    def spoil(self) -> bool:
        if raw := self._some("DesiredState"):
            entries = [*raw["spec"]["resources"], {"type": "misspelt", "id": {"name": "z"}}]
            self.sim.patch("DesiredState", raw["metadata"]["name"], {"spec": {"resources": entries}})
        return raw is not None

    def overflow(self) -> bool:
        """Wants a value on which the operator's own code raises an exception."""
        raw = self._some("DesiredState")
        if raw is None or "ensure" in raw["spec"]["resources"][0]:
            return False
        first, *rest = raw["spec"]["resources"]
        entries = [first | {"fields": {"level": OVERFLOWING}}, *rest]
        self.sim.patch("DesiredState", raw["metadata"]["name"], {"spec": {"resources": entries}})
        return True

    def _resource(self) -> Key:
        """As the system spells it."""
        kind = account if ACCOUNT in self.types and self._maybe(0.3) else grant
        return self.sim.outside.spelled(kind(self.random.choice(self.resources)))

    def drift(self) -> None:
        outside, key = self.sim.outside, self._resource()
        if key in outside.things and self._maybe(0.5):
            outside.remove(key)
        elif key in outside.things and "second-field" in self.features and self._maybe(0.5):
            outside.put(key, scope=self.random.choice(SCOPES))
        elif key in outside.things or "aliases" not in self.features:  # no design could tell theirs from ours
            outside.put(key, level=self.random.choice(LEVELS))

    def _use(self, entry: Entry) -> None:
        """Whoever is given something opens a session on it, and mostly leaves that open."""

        def connect() -> None:
            if entry.key in outside.things:
                session = outside.open_session(entry.key)
                if self._maybe(0.2):
                    self.sim.timeline.after(self.sim.chance.span(1, 60), outside.end_session, session)

        outside = self.sim.outside
        if entry.actor != OUTSIDER and entry.after and entry.after != entry.before and self._maybe(0.8):
            self.sim.timeline.after(self.sim.chance.span(0.001, 3), connect)

    def fight_back(self) -> None:
        """Another controller undoes as many creates as may be automatic."""
        rounds = iter([True] * 5)

        def undo(entry: Entry) -> None:
            if entry.actor != OUTSIDER and entry.change.operation == "Create" and next(rounds, False):
                self.sim.timeline.after(1, self.sim.outside.remove, entry.key)
                self.sim.timeline.after(1.1 + self.sim.source.lag, self.sim.read_now)

        self.sim.outside.watchers.append(undo)
        for key in list(self.sim.outside.things):
            self.sim.outside.remove(key)
        self.sim.read_now()

    def rename(self) -> bool:
        """Only once its uid has been read: nothing could follow it before."""
        key = self._resource()
        new = grant(f"{id_of(key)['name']}-{len(self.sim.outside.log)}")
        cases = (case for name in self.history.spellings(key) for case in self.history.started_on(name))
        seen = all(case.word.record.get("outcomeRead") for case in cases) and "aliases" not in self.features
        if possible := seen and type_of(key) == TYPE and len(self.sim.outside.things.get(key, ())) == 1:
            self.sim.outside.rename(key, new)
        return possible

    def govern(self, *, special: bool | None = None) -> None:
        """Applies the general policy, or one of higher priority for the first resource or one of its fields."""
        pick = self.random.choices
        usual = pick(("Auto", "Approve"))[0]
        verbs = "create", "update", "delete"
        modes = {verb: pick((usual, "Auto", "Approve", "Report"), (12, 1, 1, 1))[0] for verb in verbs}
        modes["prune"] = pick(("Ignore", "Report", "Approve", "Auto"), (2, 4, 1, 2))[0]
        spec: Json = {"modes": modes, "pruneAfter": pick(("0s", "5s"))[0]}
        spec["evidence"] = {"sources": list(self.sim.sources), "maxAge": pick(("70s", "5m"))[0]}
        for probability, option in (
            (0.12, {"maxDuration": f"{MAX_DURATION}s"}),
            (0.1, {"maxChanges": 1}),
            (0.1, {"approval": {"expiresAfter": "8s"}}),
            (0.15, {"approval": {"quorum": pick((1, 2))[0], "excludeRequester": self._maybe(0.5)}}),
        ):
            spec |= option if self._maybe(probability) else {}
        if "validations" in self.features and self._maybe(0.8):
            spec["validations"] = [{"expression": pick([each for each in VALIDATIONS if each != TICKET])[0]}]
        if "controls" in self.features:
            controls.add_some(spec, self.random, MAX_DURATION)
        if special is None:
            special = bool(self.sim.all("ChangePolicy")) and self._maybe(0.3)
        spec["match"] = [{"type": each, "id": {"name": "a" if special else "*"}} for each in self.types]
        if special and "second-field" in self.features and self._maybe(0.8):
            spec["fields"] = pick(("level", "scope"))
        self.sim.apply(manifests.policy("special", priority=1, **spec) if special else manifests.policy(**spec))

    def offboard(self) -> None:
        """`drop_policy` lifts it."""
        evidence, match = {"sources": list(self.sim.sources)}, [{"type": "*", "id": {"name": "a"}}]
        spec: Json = {"match": match, "evidence": evidence, "priority": 2, "revoke": True, "pruneAfter": "0s"}
        self.sim.apply(manifests.policy("leaver", mode="Report", prune="Auto", **spec))

    def suspend(self) -> bool:
        if raw := self._some("ChangePolicy"):
            toggled = {"suspend": not raw["spec"].get("suspend")}
            self.sim.patch("ChangePolicy", raw["metadata"]["name"], {"spec": toggled})
        return raw is not None

    def drop_policy(self) -> bool:
        if raw := self._some("ChangePolicy"):
            self.sim.delete("ChangePolicy", raw["metadata"]["name"])
        return raw is not None

    def delete_proposals(self) -> bool:
        return self._delete_all("Proposal")

    def delete_approvals(self) -> bool:
        return self._delete_all("Approval")

    def _delete_all(self, kind: str) -> bool:
        found = self.sim.all(kind)
        for raw in found:
            self.sim.delete(kind, raw["metadata"]["name"])
        return bool(found)

    def write_scripts(self) -> None:
        data = {"apply": f"version {len(self.history.scripts)}"}
        self.sim.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": SCRIPTS}, "data": data})

    def add_secret(self) -> bool:
        """An edit on which no Proposal rests."""
        if raw := self._some("ExternalSystem"):
            secrets = [*raw["spec"]["runner"].get("secrets", ()), {"name": f"secret-{raw['metadata']['generation']}"}]
            self.sim.patch("ExternalSystem", manifests.SYSTEM, {"spec": {"runner": {"secrets": secrets}}})
        return raw is not None

    def retool(self) -> bool:
        if "scripts" in self.features and self._maybe(0.6):
            self.write_scripts()
            return True
        if raw := self._some("ExternalSystem"):
            version = f"v{raw['metadata']['generation']}"
            own = "own-runner" in self.features
            runner = {"serviceAccountName": version} if own else {"command": ["apply", version]}
            self.sim.patch("ExternalSystem", manifests.SYSTEM, {"spec": {"runner": runner}})
        return raw is not None

    def drop_system(self) -> bool:
        """Git brings it back as soon as it is gone."""
        if raw := self._some("ExternalSystem"):
            self.sim.delete("ExternalSystem", manifests.SYSTEM)
        return raw is not None

    def _bring_back(self) -> None:
        if self.sim.settings.restoring:
            self.sim.timeline.after(1, self._bring_back)
        elif not self.sim.all("ExternalSystem"):
            self.sim.apply(self.system)

    def restore(self) -> bool:
        """No hold outlives its cluster, so nothing could wait for a request that is still in the system."""
        if possible := not self.sim.outside.working.total():
            pause = self.sim.chance.span(0.01, 1.5) if self._maybe(0.7) else 0.0
            self.sim.restore(self.random.sample(BACKED_UP, len(BACKED_UP)), pause=pause)
        return possible

    def _notice(self, write: Write) -> None:
        if write.kind == "ExternalSystem" and write.after is None:
            self.sim.timeline.after(self.sim.chance.span(0.001, 0.5), self._bring_back)
        if write.kind == "Proposal" and write.before is None and write.after and self.fickle:
            if write.after["spec"]["mode"] != "Auto":
                for approver in APPROVERS[self._maybe(0.5) :][:2]:
                    self.sim.timeline.after(self.sim.chance.span(0.02, 10), self._decide, write.name, approver)
            elif self._maybe(0.03):
                self.sim.timeline.after(self.sim.chance.span(0.005, 0.1), self._decide, write.name, None)

    def _decide(self, name: str, approver: str | None) -> None:
        raw = self.sim.server.get("Proposal", name)
        reviewing = raw is not None and raw["spec"]["mode"] == "Review"
        if raw and (reviewing or "execution" not in raw.get("status", {})):
            if approver is None or self._maybe(0.3 if reviewing else 0.08):
                self.sim.deny(name, APPROVERS[-1])
            elif raw["spec"]["policyRef"]["approval"].get("require"):
                for group in controls.GROUPS[approver]:
                    self.sim.approve(name, approver, group)
            else:
                self.sim.approve(name, approver)
