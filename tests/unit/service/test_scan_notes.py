"""What `scan` says that it left out, whatever the driver."""

from tests.support.namespace import example
from tests.unit.service.test_scan import scanned


def test_it_names_excluded_scopes_and_unmanaged_fields_and_they_are_no_gaps():
    objects = example("pushed")
    del objects["DesiredState"]
    objects["ChangePolicy"]["spec"]["fields"] = ["cpu"]
    excluded = {"type": "server", "state": "Excluded", "message": "the lab"}
    coverage = [excluded | {"scope": {"region": f"lab-{number:02}"}} for number in range(22)]
    objects["Observation"]["spec"]["coverage"] = [{"type": "server", "state": "Complete"}, *coverage]
    result = scanned(objects)
    fields, scopes = result.notes
    assert "the field disk, which no policy manages" in fields
    assert scopes.startswith("left out what source hypervisor excludes (the lab): region=lab-00, region=lab-01")
    assert scopes.endswith("region=lab-19 and 2 more")
    assert not result.gaps
