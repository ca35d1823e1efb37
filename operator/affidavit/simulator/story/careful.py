"""The story as Affidavit plays it: the real core in the modelled cluster, given one read for each pass."""

from affidavit.api.base import Json
from affidavit.api.proposal import ENDED
from affidavit.contract.wording import ESCALATIONS
from affidavit.simulator import manifests
from affidavit.simulator.manifests import SOURCE, SYSTEM, grant
from affidavit.simulator.outside import Entry
from affidavit.simulator.simulation import Simulation
from affidavit.simulator.story.scenario import APPLY_AT, LAG, PASS, WANTED, Inputs, Pass

_TERM = 2 * PASS
_TWO_WEEKS = 14 * 24 * 3600


class Careful:
    def __init__(self, inputs: Inputs) -> None:
        self._sim = sim = Simulation()
        self.outside = sim.outside
        self._changes_left: int | None = None
        self._crashed = False
        source = {"interval": "1h"} | ({"lag": f"{LAG:.0f}s"} if inputs.stale_reads else {})
        runner = {"command": ["apply"], "concurrency": 1}
        if not inputs.expired:
            sim.operator.stop()
        sim.apply(
            manifests.system(idempotent=not inputs.non_idempotent, source=source, runner=runner),
            manifests.policy(prune="Auto", pruneAfter="0s", evidence={"sources": [SOURCE]}),
            manifests.desired("audit", *WANTED, expiresAt=sim.time_in(_TERM if inputs.expired else _TWO_WEEKS)),
        )
        if inputs.expired:
            # Only a real term is ever taken back, so the grants are made, and the operator sleeps through the end.
            sim.advance(PASS, settle=False)
            sim.operator.stop()
        sim.source.stop()
        sim.source.lag = LAG * inputs.stale_reads
        for name in inputs.strays:
            sim.outside.put(grant(name))
        sim.advance(_TERM, settle=False)
        self._told = {raw["metadata"]["name"] for raw in sim.proposals()}
        sim.outside.watchers.append(self._count)

    def play(self, crash_after: int | None) -> Pass:
        sim, began = self._sim, self._sim.now
        sim.kubelet.hanging, self._crashed = True, False
        sim.source.start()
        sim.advance(0.01, settle=False)
        sim.source.stop()
        sim.advance(0.1, settle=False)
        if sim.operator.store is None:
            sim.operator.start()
        sim.settle()
        read = [item["id"]["name"] for item in sim.get("Observation", f"{SYSTEM}.{SOURCE}")["spec"]["items"]]
        result = Pass(
            sorted(read), self._found("Missing"), self._found("Unexpected", "Expired"), notes=self._verdicts()
        )
        for raw in sim.proposals(phase="Pending"):
            result.notes.append(f"A person approves {_title(raw)}, since {ESCALATIONS[raw['spec']['escalation']]}.")
            sim.approve(raw)
        sim.timeline.run_until(began + APPLY_AT)
        self._changes_left = crash_after
        if crash_after == 0:
            self._crash()
        else:
            sim.kubelet.unhang()
        sim.timeline.run_until(began + PASS)
        self._changes_left, result.crashed = None, self._crashed
        return result

    def _count(self, entry: Entry) -> None:
        if self._changes_left is not None:
            self._changes_left -= 1
            if self._changes_left == 0:
                self._crash()

    def _crash(self) -> None:
        """The runner dies, and the operator with it. The next operator knows only what the objects say."""
        sim = self._sim
        sim.kubelet.hanging = self._crashed = True
        for runner in sim.kubelet.runners:
            runner.kill()
        sim.operator.start()

    def _found(self, *reasons: str) -> list[str]:
        findings = (raw["spec"] for raw in self._sim.all("Finding") if raw["spec"]["reason"] in reasons)
        return sorted({resource["id"]["name"] for spec in findings for resource in spec["resources"]})

    def _verdicts(self) -> list[str]:
        """What this read settled about earlier executions, and what it could not."""
        notes = []
        for raw in self._sim.proposals():
            name, phase = raw["metadata"]["name"], raw["status"]["phase"]
            if name in self._told or "runnerEndedAt" not in raw["status"].get("execution", {}):
                continue
            if phase in ENDED:
                self._told.add(name)
            if phase == "Verified":
                notes.append(f"This read confirms {_title(raw)}.")
            elif phase == "Unconverged":
                notes.append(f"This read is late enough to prove that {_title(raw)} fell short.")
            else:
                notes.append(f"This read may be too early to show {_title(raw)}, so its resources stay held.")
        return notes


def _title(proposal: Json) -> str:
    spec = proposal["spec"]
    return f"the {spec['action']} of {spec['count']} grant{'s' * (spec['count'] != 1)}"
