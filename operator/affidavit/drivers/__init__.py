"""The built-in drivers.

Each is a package of three modules, imported apart so that a program loads only what it uses:

- `types.types(spec)` checks an ExternalSystem's spec and returns its types, with no I/O. It raises Invalid.
- `reader.read` is a Reader.
- `applier.apply` is an Applier, and `applier.check` a Checker. `exec` has neither: the runner starts its command.

A driver that can say who can do what also has `access`, an Analyst. One that leaves things out on purpose has
`omissions.omissions`, and one whose clients read their address from variables has `client.environment`.
"""

from collections.abc import Mapping
from importlib import import_module
from importlib.util import find_spec
from typing import cast, get_args

from affidavit.api.system import DriverName, SystemSpec
from affidavit.contract.access import Analyst
from affidavit.contract.omissions import Omissions
from affidavit.contract.reading import Reader
from affidavit.contract.running import Applier, Checker
from affidavit.contract.types import Types


def types_of(spec: SystemSpec) -> Types:
    """Raises Invalid, with a path from the object's root, for a spec that its driver cannot work with."""
    return cast(Types, import_module(f"{__name__}.{spec.driver}.types").types(spec))


def reader(driver: DriverName) -> Reader:
    return cast(Reader, import_module(f"{__name__}.{driver}.reader").read)


def applier(driver: DriverName) -> Applier:
    return cast(Applier, import_module(f"{__name__}.{driver}.applier").apply)


def checker(driver: DriverName) -> Checker:
    return cast(Checker, import_module(f"{__name__}.{driver}.applier").check)


def analyst(driver: DriverName) -> Analyst | None:
    name = f"{__name__}.{driver}.access"
    return cast(Analyst, import_module(name)) if find_spec(name) else None


def omissions(driver: DriverName) -> Omissions | None:
    name = f"{__name__}.{driver}.omissions"
    return cast(Omissions, import_module(name).omissions) if find_spec(name) else None


def client_environment(driver: str | None, details: Mapping[str, str], inherited: Mapping[str, str]) -> dict[str, str]:
    """The driver's name comes from a status, so it may be one that this version lacks."""
    name = f"{__name__}.{driver}.client"
    known = driver in get_args(DriverName) and find_spec(name)
    return dict(import_module(name).environment(details, inherited) if known else inherited)
