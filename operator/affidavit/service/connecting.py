"""What a client needs to use a granted request. The secret is opened here, and goes nowhere but to the caller."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from affidavit import drivers
from affidavit.api.request import AccessRequest
from affidavit.service import keys


@dataclass(frozen=True)
class Details:
    request: AccessRequest
    secret: str | None = field(repr=False)

    @staticmethod
    def of(request: AccessRequest) -> "Details":
        sealed = request.status.sealed_secret
        return Details(request, keys.unseal(sealed, request.metadata.name) if sealed else None)

    @property
    def values(self) -> dict[str, str]:
        """By the names that `-o json` gives them."""
        status = self.request.status
        address = status.connection.dump() if status.connection else {}
        found = address | {"login": status.login, "secret": self.secret}
        return {name: str(value) for name, value in found.items() if value is not None}

    def environment(self, inherited: Mapping[str, str]) -> dict[str, str]:
        """For any driver AFFIDAVIT_HOST, AFFIDAVIT_SECRET and so on, and then its clients' usual variables."""
        own = {f"AFFIDAVIT_{name.upper()}": value for name, value in self.values.items()}
        own["AFFIDAVIT_REQUEST"] = self.request.metadata.name
        return drivers.client_environment(self.request.status.driver, self.values, {**inherited, **own})
