"""The core's judgement, laid out for `diff`: one line for each thing compared, with what other sources say of it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from affidavit.api.policy import EvidenceSpec
from affidavit.contract import values
from affidavit.contract.identity import Key, type_of
from affidavit.contract.intent import Claim
from affidavit.core import claims, expiry, subjects, terms
from affidavit.core.agenda import Clock, Topic
from affidavit.core.authority import ESCALATIONS
from affidavit.core.claims import Standing
from affidavit.core.desires import Desire
from affidavit.core.evidence import CHECKS, Doubt, Sight, Value, View
from affidavit.core.inventory import Read
from affidavit.core.judgement import ABSENT, PRESENT, Judgement, Row, Want
from affidavit.core.judging import judge
from affidavit.core.policies import Policy
from affidavit.core.runs import EXISTENCE
from affidavit.core.world import World

AGREES, SCHEDULED, LAPSED = FINE = "Agrees", "Scheduled", "Lapsed"
BEYOND_TERM = "BeyondTerm"


@dataclass(frozen=True, slots=True)
class Aside:
    """What a source says that the deciding policy does not name."""

    observed: Any
    read: Read
    detail: str
    differs: bool


@dataclass(frozen=True, slots=True)
class Line:
    key: Key
    verdict: str
    field: str | None = None
    desired: Any = None
    observed: Any = None
    read: Read | None = None
    detail: str = ""
    asides: tuple[Aside, ...] = ()

    @property
    def in_doubt(self) -> bool:
        return self.verdict in CHECKS

    @property
    def differs(self) -> bool:
        return not self.in_doubt and self.verdict not in FINE


@dataclass
class Section:
    """One subject. A Proposal is one only for terms that have outlived their DesiredState."""

    system: str
    kind: str
    name: str
    lines: list[Line] = field(default_factory=list)
    agreeing: int = 0
    """How many resources are as wanted."""
    problems: list[str] = field(default_factory=list)
    """Why it cannot be compared."""
    blind: list[str] = field(default_factory=list)
    """Why nothing can be said of what is unexpected."""
    notes: list[str] = field(default_factory=list)


def sections(world: World, clock: Clock, *, only: Topic | None = None, everything: bool = False) -> list[Section]:
    comparer = _Comparer(world, clock, everything)
    found = [
        comparer.of_desire(desire) for _, desire in sorted(world.desires.items()) if only in (None, desire.topic)
    ] + [
        comparer.of_policy(policy)
        for name, policy in sorted(world.boundaries.policies.items())
        if only in (None, Topic("ChangePolicy", name))
    ]
    unreadable = [
        Section(world.name, kind, name, problems=[f"it cannot be read: {error}"])
        for (kind, name), error in sorted(world.unreadable.items())
    ]
    if only is None and world.problem:
        unreadable.append(Section(world.name, "ExternalSystem", world.name, problems=[str(world.problem)]))
    return unreadable + found + ([] if only else list(comparer.of_orphaned_terms()))


class _Comparer:
    def __init__(self, world: World, clock: Clock, everything: bool) -> None:
        self.world, self.clock, self.everything = world, clock, everything
        self._bystanders: dict[Policy | None, list[View]] = {}

    def of_desire(self, desire: Desire) -> Section:
        section = Section(self.world.name, *desire.topic)
        section.problems = self._system_problems() or [str(each) for each in desire.problems]
        if section.problems:
            return section
        judgement = judge(self.world, desire.topic, self.clock)
        expired = [self._expired(row) for row in subjects.expired_rows(self.world, desire, self.clock)]
        lines = [*self._differences(desire.topic, judgement), *expired]
        troubled = {(line.key, line.field) for line in lines}
        section.agreeing = len(desire.intent.claims.keys() - judgement.lapsed - {line.key for line in lines})
        # Going through what agrees is most of the cost, and by default it is shown only where a bystander dissents.
        if self.everything or any(map(self._others, self.world.boundaries.policies.values())):
            for key, claim in desire.intent.claims.items():
                if (key, None) not in troubled:
                    fine = self._lapsed(desire, key, claim) if key in judgement.lapsed else self._agreeing(key, claim)
                    lines += [line for line in fine if (key, line.field) not in troubled]
        section.lines = self._shown(lines)
        return section

    def of_policy(self, policy: Policy) -> Section:
        topic = Topic("ChangePolicy", policy.name)
        section = Section(self.world.name, *topic)
        section.problems = self._system_problems() or [str(each) for each in policy.problems]
        if section.problems:
            return section
        section.lines = self._shown(list(self._differences(topic, judge(self.world, topic, self.clock))))
        view = self.world.views[policy.name]
        doubts = [f"{doubt.reason}: {doubt.message}" for doubt in view.doubts.values()]
        if policy.spec.modes.prune == "Ignore":
            section.notes = doubts
            return section
        matched = {selector.type for selector in policy.spec.match}
        gaps = {
            read.source: f"IncompleteCoverage: source {read.source} reports {entry.state} coverage of {entry.type}"
            + (f": {entry.message}" if entry.message else "")
            for read, _ in view.witnesses
            for entry in read.coverage
            if entry.type in matched and entry.state in ("Partial", "Failed")
        }
        gaps |= {
            read.source: f"IncompleteCoverage: source {read.source} could not read the system"
            for read, _ in view.witnesses
            if read.target is None and read.source not in gaps
        }
        (section.notes if len(gaps) < len(view.witnesses) else section.blind).extend((*doubts, *gaps.values()))
        return section

    def of_orphaned_terms(self) -> Iterator[Section]:
        for name in sorted(self.world.indebted):
            run = self.world.runs[name]
            desire = self.world.desires.get(run.subject.name) if run.subject else None
            if desire is None or not terms.owns(self.world, desire, run):
                debts = expiry.debts_of(self.world, run, self.clock)
                lines = []
                for key in sorted(debts.unsettled):
                    undo = run.changes[key].undo
                    desired = ABSENT if EXISTENCE in run.aspects(key) else undo and undo.restore
                    lines.append(self._expired(Row(key, "Expired", desired=desired, read=debts.read)))
                yield Section(self.world.name, "Proposal", name, lines)

    def _system_problems(self) -> list[str]:
        if self.world.system is None:
            return [f"spec.systemRef.name: there is no ExternalSystem {self.world.name}"]
        return [f"ExternalSystem {self.world.name} is invalid: {self.world.problem}"] if self.world.problem else []

    def _differences(self, subject: Topic, judgement: Judgement) -> Iterator[Line]:
        runs = self.world.runs_of.get(subject, {}).values()
        proposed = {
            key: f"Proposal {run.name} is {run.status.phase or 'new'}"
            for run in runs
            if not run.ended
            for key in run.changes
        }
        for row in judgement.rows:
            parts = (row.message, *((_prospect(row.want), proposed.get(row.key)) if row.want else ()))
            yield Line(row.key, row.reason, row.field, row.desired, row.observed, row.read, _joined(*parts))
        for want in judgement.wants:
            if want.change.operation == "Extend":
                detail = _joined("it is wanted beyond any approved term", _prospect(want), proposed.get(want.key))
                yield Line(want.key, BEYOND_TERM, None, PRESENT, PRESENT, want.read, detail)

    def _expired(self, row: Row) -> Line:
        inventory = self.world.inventories.get(row.read.source) if row.read else None
        item = inventory.items.get(row.key) if inventory else None
        observed: Any = item and PRESENT
        if item and isinstance(row.desired, dict):
            observed = values.project(row.desired, dict(item.fields))
        detail = _joined("its term is over, and an Expire takes it back without approval", row.message)
        return Line(row.key, row.reason, None, row.desired, observed, row.read, detail)

    def _lapsed(self, desire: Desire, key: Key, claim: Claim) -> Iterator[Line]:
        early = claims.standing(self.world, desire, key, claim, self.clock) is Standing.EARLY
        line = replace(self._existence(key), detail="outside its time, it counts as no claim")
        yield replace(line, verdict=SCHEDULED if early else LAPSED)

    def _agreeing(self, key: Key, claim: Claim) -> Iterator[Line]:
        kind = self.world.types[type_of(key)]
        compared = {name: wanted for name, wanted in claim.fields.items() if not kind.fields[name].write_only}
        if not compared:
            yield replace(self._existence(key), desired=PRESENT if claim.present else ABSENT)
        for name, wanted in compared.items():
            policy = self._decider(key, name)
            found = policy and self.world.views[policy.name].value(key, kind, name, wanted)
            yield Line(key, AGREES, name, wanted, *(found if isinstance(found, Value) else (None, None)))

    def _existence(self, key: Key) -> Line:
        policy = self._decider(key, None)
        sight = policy and self.world.views[policy.name].existence(key)
        if isinstance(sight, Sight):
            return Line(key, AGREES, observed=PRESENT if sight.item else ABSENT, read=sight.read)
        return Line(key, AGREES)

    def _decider(self, key: Key, name: str | None) -> Policy | None:
        owners = self.world.boundaries.owners(key)
        return next(iter(owners.of_field(name) if name else owners.existence), None)

    def _others(self, policy: Policy | None) -> list[View]:
        """Each source that has reported and that the policy does not name, judged as if it did."""
        if policy not in self._bystanders:
            trust = policy.spec.evidence if policy else EvidenceSpec(sources=["none"])
            named = trust.sources if policy else ()
            self._bystanders[policy] = [
                View.of(
                    self.world.inventories, trust.model_copy(update={"sources": [name]}), self.world.target, self.clock
                )
                for name, inventory in sorted(self.world.inventories.items())
                if inventory.read and name not in named
            ]
        return self._bystanders[policy]

    def _shown(self, lines: list[Line]) -> list[Line]:
        shown = []
        for line in sorted(lines, key=lambda line: (line.key, line.field or "")):
            policy = self._decider(line.key, line.field)
            asides = tuple(filter(None, (self._aside(line, policy, view) for view in self._others(policy))))
            if self.everything or line.verdict not in FINE or any(each.differs for each in asides):
                shown.append(replace(line, asides=asides) if asides else line)
        return shown

    def _aside(self, line: Line, policy: Policy | None, view: View) -> Aside | None:
        """The value is shown even where a check would refuse it, with the reason."""
        if (kind := self.world.types.get(type_of(line.key))) is None:  # a term can outlive its type
            return None
        found = view.value(line.key, kind, line.field, line.desired) if line.field else view.existence(line.key)
        if found.read is None:
            return None
        item = self.world.inventories[found.read.source].items.get(line.key)
        if item is None and not isinstance(view.existence(line.key), Sight):
            return None
        observed: Any = PRESENT if item else ABSENT
        differs = line.desired is not None and observed != line.desired
        if item and line.field:
            if (observed := item.fields.get(line.field)) is None:
                return None
            observed = kind.relevant(line.field, line.desired, observed)
            differs = not kind.same(line.field, line.desired, observed)
        unnamed = f"policy {policy.name} does not name it" if policy else "no policy manages this"
        doubt = found.message if item and isinstance(found, Doubt) else None
        return Aside(
            observed, found.read, _joined(f"source {found.read.source} decides nothing: {unnamed}", doubt), differs
        )


def _prospect(want: Want) -> str:
    """How long a resource has been unexpected is known only to the operator, so that wait is stated as the rule."""
    if want.blocked and want.blocked.reason == "ReportOnly":
        return want.blocked.message
    mode = f"policy {want.policy.name} has modes.{want.verb}: {getattr(want.policy.spec.modes, want.verb)}"
    if want.escalation:
        return f"{mode}, but it needs approval, since {ESCALATIONS[want.escalation]}"
    if want.blocked and want.blocked.reason == "PruneAfter":
        return f"{mode}, after pruneAfter {want.policy.spec.prune_after}"
    return _joined(mode, want.blocked and want.blocked.message)


def _joined(*parts: str | None) -> str:
    return "; ".join(filter(None, parts))
