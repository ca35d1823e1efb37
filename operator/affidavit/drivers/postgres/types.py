"""The ten resource types."""

from affidavit.api.system import SystemSpec
from affidavit.contract.types import Invalid, Types
from affidavit.drivers.postgres.config import Config
from affidavit.drivers.postgres.grant_types import grant_types
from affidavit.drivers.postgres.role_types import Membership, Role
from affidavit.drivers.settings import checked


def types(spec: SystemSpec) -> Types:
    if spec.types:
        raise Invalid(("spec", "types"), "the postgres driver brings its own types")
    config = checked(spec, Config.parse)
    for index, source in enumerate(spec.sources):
        # A source that hid further roles would vouch for the absence of their grants.
        if others := source.config.keys() - {"databases"}:
            raise Invalid(("spec", "sources", index, "config", min(others)), "a source can only set databases")
    secrets = [secret.name for secret in spec.runner.secrets] if spec.runner else []
    kinds = (Role(config, secrets), Membership(config), *grant_types(config))
    return {kind.name: kind for kind in kinds}
