"""An answer as plain data, for `-o json` and for any other front end."""

from affidavit.api.base import Json
from affidavit.api.times import format_time, parse_time
from affidavit.contract import dotted
from affidavit.contract.access import Access, Opening, Path
from affidavit.contract.identity import id_of, type_of
from affidavit.service.access.questions import Answer
from affidavit.service.access.standing import Standing, of_path


def of_who_can(answer: Answer) -> Json:
    def entry(access: Access) -> Json:
        return {"name": access.role, "login": access.login} | _person(answer, access.role) | _access(answer, access)

    reach = answer.reach
    lists = {"principals": reach.can, "blocked": reach.blocked, "couldGain": reach.could}
    return _heading(answer) | {name: list(map(entry, found)) for name, found in lists.items()}


def of_what_can(answer: Answer) -> Json:
    def entry(access: Access) -> Json:
        return {"table": dotted.joined(access.table), "privilege": access.privilege} | _access(answer, access)

    reach = answer.reach
    lists = {"privileges": reach.can, "blocked": reach.blocked, "couldGain": reach.could}
    others: Json = {"otherGrants": [{"type": type_of(key), "id": id_of(key)} for key in reach.others]}
    others |= _person(answer, reach.asked["role"])
    return _heading(answer) | {name: list(map(entry, found)) for name, found in lists.items()} | others


def of_opening(opening: Opening) -> Json:
    gaps = [gap._asdict() for gap in opening.gaps]
    return {"about": opening.about, "gives": opening.gives, "warnings": opening.warnings, "gaps": gaps}


def _heading(answer: Answer) -> Json:
    reads = [
        {"source": source, "readAt": at, "ageSeconds": at and round(answer.now - parse_time(at), 3)}
        | {"problem": problem and problem.message}
        for source, at, problem in answer.reads
    ]
    gaps = [gap._asdict() for gap in answer.reach.gaps]
    about = {"system": answer.system, **answer.reach.asked, "complete": answer.complete}
    return about | {"evidence": reads, "gaps": gaps, "notes": answer.reach.notes}


def _person(answer: Answer, role: str) -> Json:
    person = answer.standings.person(role)
    return person._asdict() if person else {}


def _access(answer: Answer, access: Access) -> Json:
    rest = {"morePaths": access.more_paths, "lacks": list(access.lacks), "means": list(access.means)}
    rest |= {"rowSecurity": access.row_security, "notes": list(access.notes)}
    return {"paths": [_path(answer, each) for each in access.paths]} | {k: value for k, value in rest.items() if value}


def _path(answer: Answer, path: Path) -> Json:
    standings = [answer.standings.of(step) for step in path.steps]
    steps = [
        {"kind": step.kind, "text": step.text} | (_standing(standing) if standing else {})
        for step, standing in zip(path.steps, standings, strict=True)
    ]
    way = {"kind": path.kind, "via": list(path.via), "setRole": path.set_role, "columns": list(path.columns)}
    return way | _standing(of_path(standings)) | {"steps": steps}


def _standing(standing: Standing) -> Json:
    found: Json = {"status": standing.state, "desiredState": standing.desired_state, "note": standing.note}
    if standing.until is not None:
        found |= {"until": format_time(standing.until), "approvers": list(standing.approvers)}
        found |= {"proposal": standing.proposal, "policy": standing.policy}
    return {name: value for name, value in found.items() if value is not None}
