"""The report as one page that needs no other file and no network."""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from affidavit.api.base import clip
from affidavit.api.times import format_time, parse_time
from affidavit.contract.identity import id_of, show
from affidavit.contract.wording import counted, ended_early, safe
from affidavit.report.account import Account, Case
from affidavit.report.holdings import STATES, TROUBLED, UNCHANGED, Holding
from affidavit.report.present import MAX_NODES, TONES

_SCRIPT = """
const box = document.getElementById("filter");
box.hidden = false;
box.addEventListener("input", () => {
  const words = box.value.toLowerCase().split(/\\s+/);
  for (const item of document.querySelectorAll(".item")) {
    const text = item.textContent.toLowerCase();
    item.hidden = !words.every(word => text.includes(word));
  }
});
"""


class Step(NamedTuple):
    time: float
    title: str
    text: str
    tone: str = "good"


def steps(case: Case) -> list[Step]:
    """A Proposal's timeline. Kubernetes keeps some times only to the second, so within one the usual order stands."""
    return sorted(dict.fromkeys(_steps(case)), key=lambda step: int(step.time))


def _steps(case: Case) -> Iterator[Step]:
    facts, times, record = case.dossier.facts, case.dossier.times, case.dossier.facts.record
    assert record is not None
    asked = facts.desired_state is not None
    yield Step(
        times["proposed"], "Asked" if asked else "Proposed", facts.requester or ("" if asked else "the operator")
    )
    for at, spec, used in case.decisions:
        words = f"{spec.approver}: “{spec.comment}”" if spec.comment else spec.approver
        title = "Approved" if spec.decision == "Approve" else "Denied"
        title += " on review" * (facts.mode == "Review")
        yield Step(at, title if used else f"{title}, not counted", words, "good" if used else "idle")
    if facts.opens_at and parse_time(facts.opens_at) <= parse_time(record.started_at):
        yield Step(parse_time(facts.opens_at), "Window opened", f"of policy {facts.policy}", "idle")
    yield Step(parse_time(record.started_at), "Started", "" if record.approvers else f"authority: {case.authority}")
    if record.released_at:
        yield Step(parse_time(record.released_at), "Released", record.released_by or "", "doubt")
    if read := record.outcome_read:
        title, tone = ("Not all made", "bad") if record.unconverged else ("Confirmed", "good")
        yield Step(parse_time(read.read_at), title, f"read by {read.source}", tone)
    for holding in case.holdings:
        fate, end = holding.fate, holding.approved_until
        if end and fate.state not in UNCHANGED and (fate.until is None or end <= fate.until):
            yield Step(end, "Approved end", "", "idle")
        if fate.until and fate.end_read:
            yield Step(fate.until, "Confirmed undone", f"read by {fate.end_read.source}")
        elif fate.until:
            yield Step(fate.until, "Passed on", "to a later grant")
    if record.written_off_by and record.discharged_at:
        yield Step(parse_time(record.discharged_at), "Written off", record.written_off_by, "bad")
    if "abandoned" in times:
        yield Step(times["abandoned"], "Abandoned", "its namespace was deleted", "bad")


class Axis:
    """One scale for every term's bar, so that they can be compared down the page."""

    def __init__(self, account: Account) -> None:
        held = [each for case in account.cases for each in case.holdings]
        self.now = account.now
        self.first = account.start or min((each.since for each in held), default=account.now)
        ends = (each.approved_until for each in held if each.approved_until and each.fate.state == "Standing")
        # One grant for ten years must not squeeze all that has happened into a line.
        future = min(max(ends, default=account.now), account.now + max(account.now - self.first, 60))
        self.last = max(account.end or max(account.now, future), self.first + 1)

    def at(self, moment: float) -> float:
        return round(100 * min(max((moment - self.first) / (self.last - self.first), 0), 1), 2)

    def held_until(self, holding: Holding) -> float:
        return self.at(min(holding.last, self.now))


def _tone(state: str) -> str:
    return "bad" if state in TROUBLED else "live" if state in ("Standing", "Lasting") else "idle"


def _when(moment: float | str | None) -> str:
    seconds = parse_time(moment) if isinstance(moment, str) else moment
    return "" if seconds is None else format_time(int(seconds)).replace("T", " ").removesuffix("Z")


def _value(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "" if value is None else clip(text, 300)


def _shown(value: Any) -> Any:
    """Escaping keeps text from being markup. This keeps it from hiding or reordering what is around it."""
    return value if isinstance(value, Markup) else safe("" if value is None else value)


def render(account: Account) -> str:
    folder = files("affidavit.report")
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, finalize=_shown)
    environment.filters |= {"when": _when, "value": _value, "clip": clip, "counted": counted, "tone": _tone}
    environment.filters |= {"show": show, "id_of": id_of, "steps": steps, "ended_early": ended_early}
    states: Counter[str] = Counter()
    for case in account.cases:
        for holding in case.holdings:
            states[holding.fate.state] += len(holding.keys)
    # An Expire that did its work is told on the timelines of the terms that it ended.
    told = {each.fate.ended_by for case in account.cases for each in case.holdings}
    facts = [case.dossier.facts for case in account.cases]
    told &= {each.name for each in facts if (each.action, each.phase) == ("Expire", "Verified")}
    cases = [case for case in reversed(account.cases) if case.dossier.facts.name not in told]
    return environment.from_string((folder / "page.html").read_text("utf-8")).render(
        account=account,
        cases=cases,
        states=states,
        meanings=STATES,
        subjects=sorted(account.subjects, key=lambda each: TONES.index(each.tone)),
        axis=Axis(account),
        max_nodes=MAX_NODES,
        style=Markup((folder / "page.css").read_text("utf-8")),
        script=Markup(_SCRIPT),
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
    )
