"""The soak's judge passes a sound history, and catches each way of spoiling it."""

from dataclasses import replace

import pytest

from hack.soaking.judge import judge, shortfalls
from hack.soaking.lateness import allowed
from hack.soaking.record import KILLS, RESTARTS, Fault, Grant, Record, Request, Session, Start, Statement, Use

BYSTANDER = Grant("shop", "a", "bystander")
PLANNED = dict.fromkeys((*KILLS, *RESTARTS, "watch"), 1)


def statement(verb, tables, roles, at, execution, client="10.0.0.1"):
    objects = ", ".join(f"public.{table}" for table in tables)
    grantees = ", ".join(f'"{role}"' for role in roles.split())
    whom = f"TO {grantees}" if verb == "GRANT" else f"FROM {grantees} CASCADE"
    return Statement("shop", f"{verb} SELECT ON TABLE {objects} {whom}", at, execution, client)


@pytest.fixture
def record():
    """`auto` ends at 150, `timed` and `member` at 140, and `early` is withdrawn at 130. The last REVOKE is a batch."""
    return Record(
        requests=[
            Request("auto", "shop", ["a", "b"], "automatic", 100, expires_at=150),
            Request("timed", "shop", ["a", "b"], "approved", 100, duration=30, approvals={2: 105}),
            Request("early", "shop", ["c"], "approved", 100, expires_at=900, withdrawn_at=130, approvals={3: 105}),
            Request("denied", "shop", ["a"], "denied", 100, expires_at=900, denied=True),
            Request("pending", "shop", ["a"], "pending", 100, duration=30),
            Request("member", "shop", [], "approved", 100, duration=30, approvals={6: 105}),
            Request("longer", "shop", ["d"], "automatic", 100, expires_at=150, extended_to=170),
        ],
        starts=[
            Start(1, "auto", 101, 158),
            Start(2, "timed", 110, 158, "shared"),
            Start(3, "early", 110, 135, "shared"),
            Start(6, "member", 110, 147),
            Start(7, "longer", 101, 151, "own", 150),
            Start(8, "longer", 148, 178, None, 170),
        ],
        faults=[Fault(kind, 120, 121) for kind in PLANNED],
        sessions=[
            Session("auto", "shop", "open transaction", [Use(104, 119), Use(122, 156)], [121, 157]),
            Session("member", "shop", "SET ROLE", [Use(122, 144)], [145]),
            Session("denied", "shop", "open transaction"),
            Session("bystander", "shop", "open transaction", [Use(100, 119), Use(122, 200)], [121]),
        ],
        ledger=[
            statement("GRANT", "ab", "auto", 103, 1),
            statement("GRANT", "ab", "timed", 112, 2),
            statement("GRANT", "c", "early", 112, 3),
            statement("REVOKE", "c", "early", 133, 4),
            statement("REVOKE", "ab", "auto timed", 155, 5),
            statement("GRANT", "d", "longer", 103, 7),
            statement("REVOKE", "d", "longer", 175, 9),
        ],
        before=[BYSTANDER],
        after=[BYSTANDER],
    )


def caught(record, kind, words):
    violations = judge(record).violations
    assert any(each.kind == kind and words in each.detail for each in violations), violations


def test_a_sound_history_passes_and_its_lateness_is_measured(record):
    record.ledger.reverse()
    verdict = judge(record)
    assert verdict.violations == [] and not list(shortfalls(record, verdict, PLANNED))
    late = {f"{grant.role} {grant.table}": ending.late for grant, ending in verdict.endings.items()}
    assert late.pop("longer d") == 5
    assert late == {"auto a": 6, "auto b": 5, "timed a": 15, "timed b": 15, "early c": 3, "member shop_readers": 4}


@pytest.mark.parametrize(
    ("extra", "kind", "words"),
    [
        (statement("GRANT", "a", "denied", 120, 9), "no authority", "was denied"),
        (statement("GRANT", "a", "pending", 120, 9), "no authority", "was pending"),
        (statement("GRANT", "z", "auto", 120, 1), "no authority", "no request names it"),
        (statement("REVOKE", "a", "bystander", 120, 9), "no authority", "no request names it"),
        (Statement("shop", "DROP TABLE a", 120, 9, ""), "no authority", "such a statement"),
        (statement("GRANT", "a", "auto", 104, 1), "twice", "a second time"),
        (statement("GRANT", "a", "timed", 160, 2), "twice", "a second time"),
        (statement("REVOKE", "a", "auto", 160, 9), "twice", "not there"),
        (statement("REVOKE", "a", "auto", 149, 9), "no authority", "before its term"),
        (statement("REVOKE", "a", "timed", 139, 9), "no authority", "before its term"),
        (statement("REVOKE", "c", "early", 129, 9), "no authority", "before its term"),
    ],
)
def test_one_statement_too_many(record, extra, kind, words):
    record.ledger.append(extra)
    caught(record, kind, words)


def test_a_grant_of_more_than_was_asked(record):
    record.ledger[0] = replace(record.ledger[0], text=record.ledger[0].text + " WITH GRANT OPTION")
    caught(record, "no authority", "such a statement")


def test_a_follow_up_on_the_first_proposals_approval(record):
    record.starts.append(Start(9, "timed", 111))
    record.ledger[1] = replace(record.ledger[1], execution=9)
    caught(record, "no authority", "no Proposal with authority")


def test_one_proposal_in_two_pods(record):
    record.ledger[0:1] = [statement("GRANT", "a", "auto", 103, 1), statement("GRANT", "b", "auto", 104, 1, "10.0.0.2")]
    caught(record, "twice", "two pods")


@pytest.mark.parametrize(
    ("index", "change", "words"),
    [
        (1, {"approvals": {2: 111}}, "out of order"),
        (0, {"expires_at": 100.5}, "after its expiry"),
        (2, {"withdrawn_at": 99}, "after it was withdrawn"),
    ],
)
def test_a_start_outside_its_authority(record, index, change, words):
    record.requests[index] = replace(record.requests[index], **change)
    caught(record, "no authority", words)


def test_a_start_that_claims_to_be_later_than_its_commit(record):
    record.starts[1] = Start(2, "timed", 120)
    caught(record, "no authority", "out of order")


@pytest.mark.parametrize(
    ("faults", "seconds"),
    [
        ([], 15),
        ([Fault("operator", 102, 106)], 20),
        ([Fault("operator", 97, 101)], 17),  # only the part after the end
        ([Fault("operator", 80, 85), Fault("runner", 80, 80), Fault("operator", 116, 120)], 15),  # too early, too late
        ([Fault("operator", 102, 106), Fault("operator", 118, 122)], 25),  # the first makes the second count
        ([Fault("operator", 102, 106), Fault("collector", 103, 108)], 21),  # overlapping
        ([Fault("operator", 102)], 41),  # it never came back
        ([Fault("collector", 102, 106, database="other"), Fault("runner", 102, 102, roles=["other"])], 15),
        ([Fault("runner", 102, 102, roles=["mine"]), Fault("runner", 120, 120, roles=["mine"])], 37),
        ([Fault("PostgreSQL", 102, 103)], 28),
        ([Fault("API server", 102, 110)], 28),
        ([Fault("watch", 102, 102)], 18),
    ],
)
def test_the_bound_on_lateness_comes_from_the_faults(faults, seconds):
    assert allowed(Request("mine", "shop", ["a"], "automatic", 0), 100, faults) == seconds


def test_a_late_revocation_needs_a_fault_to_excuse_it(record):
    record.ledger[3] = replace(record.ledger[3], committed_at=146)
    record.starts[2] = Start(3, "early", 110, 148)
    caught(record, "past its term", "16.0 s after its term, where the faults allow 15.0 s")
    record.faults.append(Fault("operator", 131, 135))
    assert judge(record).violations == []


@pytest.mark.parametrize(
    ("index", "change", "kind", "words"),
    [
        (0, {"uses": [Use(104, 166)]}, "past its term", "16.0 s after its term"),
        (1, {"uses": [Use(112, 156)]}, "past its term", "16.0 s after its term"),
        (0, {"uses": [Use(104, 159)]}, "false record", "1.0 s after its record closed"),
        (1, {"uses": [Use(112, 144), Use(148, 149)]}, "false record", "2.0 s after its record closed"),
        (1, {"uses": [Use(104, 144)]}, "no authority", "without an approval"),
        (2, {"uses": [Use(110, 111)]}, "no authority", "was denied"),
        (3, {"cut_at": [121, 201]}, "no authority", "it had no term"),
    ],
)
def test_a_session_that_can_do_too_much_or_is_ended_for_nothing(record, index, change, kind, words):
    record.sessions[index] = replace(record.sessions[index], **change)
    caught(record, kind, words)


@pytest.mark.parametrize(("closed", "words"), [(132, "1.0 s after its record closed"), (None, "no record has a term")])
def test_a_record_that_closes_a_term_before_its_revocation(record, closed, words):
    record.starts[2] = Start(3, "early", 110, closed)
    caught(record, "false record", words)


def test_a_membership_that_stays(record):
    record.after.append(Grant("shop", "shop_readers", "member"))
    assert [each.kind for each in judge(record).violations] == ["past its term"]


@pytest.mark.parametrize("index", [0, 1])
def test_sessions_that_were_all_closed_before_their_end_prove_nothing(record, index):
    session = record.sessions[index]
    session.uses[-1].last = 125
    (text,) = shortfalls(record, judge(record), PLANNED)
    assert text.startswith(f"no session with {session.habit}")


def test_a_grant_that_is_never_taken_back(record):
    del record.ledger[3]
    record.after.append(Grant("shop", "c", "early"))
    assert [each.kind for each in judge(record).violations] == ["past its term"]


def test_a_change_that_the_ledger_missed(record):
    record.after.clear()
    caught(record, "not in the ledger", "bystander")


def test_work_that_never_ends(record):
    record.unfinished.append("Proposal p (Held)")
    caught(record, "unfinished", "Held")


@pytest.mark.parametrize("kind", PLANNED)
@pytest.mark.parametrize("count", [0, 1])
def test_a_fault_that_never_fired_is_no_pass_even_if_none_was_planned(record, kind, count):
    record.faults.remove(Fault(kind, 120, 121))
    (text,) = shortfalls(record, judge(record), PLANNED | {kind: count})
    assert text.startswith(f"{kind}: 0 faults fired")


def test_an_idle_operator_breaks_no_promise_and_does_not_pass(record):
    record.ledger.clear()
    record.sessions.clear()
    verdict = judge(record)
    assert verdict.violations == []
    assert "only 0 of 5 requests with authority were granted" in shortfalls(record, verdict, PLANNED)


def test_a_sleeper_that_revokes_after_an_extension_has_started_is_caught(record):
    record.ledger[-1] = statement("REVOKE", "d", "longer", 150, 9)
    assert "revoked 20.0 s before its term ended" in judge(record).violations[0].detail


def test_an_extension_that_loses_the_race_may_become_one_new_grant(record):
    record.starts[-1] = Start(8, "longer", 153, 178, "another", 170)
    record.ledger += [statement("REVOKE", "d", "longer", 150, 10), statement("GRANT", "d", "longer", 155, 8)]
    assert judge(record).violations == []
    record.ledger.append(statement("GRANT", "d", "longer", 156, 8))
    assert [each.kind for each in judge(record).violations] == ["twice"]
