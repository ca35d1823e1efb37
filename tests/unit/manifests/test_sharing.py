"""DesiredStates that share a resource cost no more to validate than those that do not."""

import json

from affidavit.manifests import review
from affidavit.manifests.reader import read_manifests
from affidavit.simulator.manifests import desired, entry, policy, system


def test_each_claim_is_compared_once_and_a_conflict_names_one_that_overlaps(tmp_path, monkeypatch):
    compared, disagreement = [], review.disagreement
    monkeypatch.setattr(review, "disagreement", lambda *claims: compared.append(claims) or disagreement(*claims))
    early = [desired(f"early-{n}", entry("orders", "read"), expiresAt="2127-01-01T00:00:00Z") for n in range(200)]
    late = desired("late", entry("orders", "admin"), notBefore="2127-06-01T00:00:00Z")
    objects = system(), policy(), *early, desired("lasting", entry("orders", "read")), late
    (tmp_path / "all.yaml").write_text("\n---\n".join(map(json.dumps, objects)))

    (problem,) = review.review(read_manifests([tmp_path]), 0).problems
    assert "Conflict: DesiredState lasting" in problem.message and len(compared) <= len(objects)
