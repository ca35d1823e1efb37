"""Once the faults have stopped, people do all that the operator is right to ask of them, and only once it has asked."""

from affidavit.api import names
from affidavit.api.base import Json
from affidavit.contract.identity import Key
from affidavit.simulator import access, endings, grants
from affidavit.simulator.access import Access
from affidavit.simulator.history import Case, History
from affidavit.simulator.outside import OUTSIDER
from affidavit.simulator.people import APPROVERS
from affidavit.simulator.runners import LOCKED_OUT


class Cooperation:
    def __init__(self, history: History) -> None:
        self.history, self.sim, self.outside = history, history.sim, history.sim.outside
        self.done: set[str] = set()

    def respond(self) -> bool:
        """False if there was nothing to do."""
        sim, before = self.sim, (self.sim.server.version, len(self.outside.log))
        if sim.settings.restoring:
            return False
        for raw in sim.all("ChangePolicy"):
            if raw["spec"].get("suspend"):
                sim.patch("ChangePolicy", raw["metadata"]["name"], {"spec": {"suspend": None}})
        self._mend_the_writer()
        self._give_up_what_cannot_work()
        for raw in sim.all("Proposal"):
            self._attend_to(raw)
        for key, things in list(self.outside.things.items()):
            for thing in sorted(things, key=lambda each: each.maker == OUTSIDER)[1:]:
                self._remove(key, thing.uid)
        return before != (sim.server.version, len(self.outside.log))

    def is_needed_for(self, given: Access) -> bool:
        """No operator could take this back by itself."""
        outside = self.outside
        stubborn = outside.sessions_survive and any(each.open for each in outside.sessions)
        return outside.locked_out or stubborn or self._may_be_anothers(given.case, given.entry.asked)

    def _attend_to(self, raw: Json) -> None:
        sim, name, phase = self.sim, raw["metadata"]["name"], raw.get("status", {}).get("phase")
        if phase == "Pending" or (sim.condition("Proposal", name, "Reviewed") or "??")[1] == "AwaitingReview":
            self._approve(raw)
        if phase == "Held" and self._only_a_person_can_tell(raw):
            sim.release(raw)
            self.done.add("release")
        elif self.outside.sessions_survive and (sim.condition("Proposal", name, "SessionsEnded") or "?")[0] == "False":
            self.outside.sessions_survive = False
            self.done.add("let the runner end sessions")
        elif sim.condition("Proposal", name, "Discharged") == ("False", "Overdue"):
            case = self.history.cases[raw["metadata"]["uid"]]
            self._write_off(case.original or case)

    def _approve(self, raw: Json) -> None:
        rules = raw["spec"]["policyRef"]["approval"]
        slots = [each["name"] for each in rules.get("require", ())] or [None] * rules["quorum"]
        for approver, slot in zip(APPROVERS[1:], slots, strict=False):
            self.sim.approve(raw, approver, slot)

    def drop_windows(self) -> None:
        """A policy's status follows its windows, so with them there is no quiet."""
        for raw in self.sim.all("ChangePolicy"):
            if "windows" in raw["spec"]:
                self.sim.patch("ChangePolicy", raw["metadata"]["name"], {"spec": {"windows": None}})

    def _only_a_person_can_tell(self, raw: Json) -> bool:
        """Whoever vouches has looked, and is right."""
        uid, execution = raw["metadata"]["uid"], raw["status"]["execution"]
        gone = self.sim.server.get("Pod", execution["pod"]) is None or execution["podUID"] in self.sim.kubelet.lost
        lost = "runnerEndedAt" not in execution and gone
        runners = [each for each in self.sim.kubelet.runners if each.frozen.execution == uid]
        ended = all(each.ended for each in runners) and not self.outside.working[uid]
        case = self.history.cases[uid]
        # Terms must end although nobody sees to a lost sleeper.
        if case.sleeps and any(each.entry.asked in case.changes for each in access.overdue(self.history)):
            return False
        return lost and ended and names.RELEASED_BY not in raw["metadata"].get("annotations", {})

    def _mend_the_writer(self) -> None:
        """A failed Expire is nobody's request, so only the system's status gets anyone to look."""
        asked_for = (raw for raw in self.sim.all("Proposal") if raw["spec"]["action"] != "Expire")
        for raw in (*self.sim.all("ExternalSystem"), *asked_for) if self.outside.locked_out else ():
            status = raw.get("status", {})
            said = (status.get("writerFailure", ""), *(each["message"] for each in status.get("conditions", ())))
            if any(LOCKED_OUT in each for each in said):
                self.outside.locked_out = False
                self.done.add("mend the writer")

    def _give_up_what_cannot_work(self) -> None:
        """A grant without its account, or an id that the system respells, would be tried for ever."""
        outside = self.outside
        for request in self.history.current_requests():
            for key in (
                each for each in request.wishes if outside.lacks_account(each) or outside.spelled(each) != each
            ):
                creates = (case for case in self.history.started_on(key) if case.changes[key].operation == "Create")
                tries = [case for case in creates if "Unconverged" in case.word.phases]
                if len(tries) > 1 and self.sim.server.get("DesiredState", request.name):
                    self.sim.delete("DesiredState", request.name)
                    self.done.add("withdraw")

    def _may_be_anothers(self, case: Case, key: Key) -> bool:
        return case.changes[key].operation == "Create" and bool(endings.stood_before(self.history, case, key))

    def _may_be_hidden(self, case: Case, key: Key) -> bool:
        """It was made, and a read may have shown no trace of it."""
        made = case.changes[key].operation == "Create" and self.history.runners(case)
        ended = max((each.at for each in self.history.entries(case)), default=case.committed)
        return bool(made) and () in self.history.states(key, ended + 1e-6, case.word.judged)

    def _write_off(self, case: Case) -> None:
        """Whoever does so has first taken back by hand what the operator could not tell from another's."""
        history, timed = self.history, [key for key, change in case.changes.items() if change.timed]
        if self.outside.locked_out or any(grants.may_stand(history, case, key, self.sim.now) for key in timed):
            return
        left = [each for each in access.overdue(history) if set(history.spellings(each.entry.asked)) & set(timed)]
        if not all(self._may_be_anothers(each.case, each.entry.asked) for each in left):
            return
        for each in left:
            self.outside.end_session(each.session) if each.session else self._remove_anywhere(each.thing.uid)
        if not left and any(self._may_be_anothers(case, key) or self._may_be_hidden(case, key) for key in timed):
            self.sim.annotate(case.name, names.WRITTEN_OFF_BY, APPROVERS[1])
            self.done.add("write off")

    def _remove_anywhere(self, uid: str) -> None:
        for key, things in list(self.outside.things.items()):
            if any(thing.uid == uid for thing in things):
                self._remove(key, uid)

    def _remove(self, key: Key, uid: str) -> None:
        self.outside.remove(key, uid)
        self.sim.timeline.after(self.sim.source.lag + 0.1, self.sim.read_now)
