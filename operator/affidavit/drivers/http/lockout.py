"""Refuses a change to the accounts through which terms are ended, as far as an API's config and Secrets show them."""

from affidavit.contract.identity import Key, id_of
from affidavit.contract.running import Work
from affidavit.contract.values import brief
from affidavit.drivers.http.config import Resource
from affidavit.drivers.precheck import Refused

# In an id of several keys, only these name an account. The role `admin` is not the user `admin`.
_ACCOUNT_KEYS = ("user", "username", "login", "account", "member", "principal", "email")


def check(work: Work, resource: Resource, key: Key) -> None:
    """An Expire is never refused: it only takes back what a term gave."""
    if work.frozen.spec.action == "Expire":
        return
    identity = {name: value.casefold() for name, value in id_of(key).items()}
    for protected in resource.protected:
        if all(identity[name] == value.casefold() for name, value in protected.items()):
            raise Refused(f"the system's config lists {brief(protected)} as protected")
    accounts = {value for name, value in identity.items() if len(identity) == 1 or name.lower() in _ACCOUNT_KEYS}
    logins = {f"source {each.source}": each.login for each in work.frozen.spec.evidence}
    for who, login in (logins | {"the runner": work.credentials.get("username", "").strip()}).items():
        if login and login.casefold() in accounts:
            raise Refused(f"{who} logs in as {brief(login)}, and no term could end if this change locked it out")
