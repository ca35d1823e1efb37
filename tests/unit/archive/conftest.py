import shutil
from types import SimpleNamespace

import pytest

from affidavit.simulator.manifests import desired, entry, policy, system
from affidavit.simulator.simulation import Simulation
from tests.support.archives import make_key
from tests.support.observing import audited
from tests.unit.archive.keeping import Keeper


@pytest.fixture(scope="session")
def kept(tmp_path_factory):
    """The archive of a simulated history: a term that ends and is tidied away, a denial, and a running term."""
    folder = tmp_path_factory.mktemp("kept")
    key, public = make_key(folder)
    with pytest.MonkeyPatch.context() as patch:
        sim = Simulation(keep_proposals=0)
        stream = audited(patch, sim)
        Keeper(folder / "archive", key).follow(sim)

        def ask(name, *entries, decide=sim.approve, **spec):
            sim.apply(desired(name, *entries, requester="rita", **spec))
            sim.settle()
            decide(sim.proposal(phase="Pending"))
            sim.advance(20)

        sim.apply(system(), policy(mode="Approve"))
        ask("audit", entry("orders", expiresAt=sim.time_in(100)), "users", duration="200s", justification="=year end")
        ask("greedy", "payroll", decide=sim.deny)
        sim.advance(200)
        sim.delete("DesiredState", "audit")
        ask("on-call", "stock", duration="1h")
    return SimpleNamespace(folder=folder / "archive", key=key, public=public, stream=stream.getvalue(), sim=sim)


@pytest.fixture
def archive(kept, tmp_path):
    """A copy to damage."""
    return shutil.copytree(kept.folder, tmp_path / "archive")
