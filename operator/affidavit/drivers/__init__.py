"""The built-in drivers.

Each is a package of three modules, imported apart so that a program loads only what it uses:

- `types.types(spec)` checks an ExternalSystem's spec and returns its types, with no I/O. It raises Invalid.
- `reader.read` is a Reader.
- `applier.apply` is an Applier, and `applier.check` a Checker. `exec` has neither: the runner starts its command.
"""

from importlib import import_module
from typing import cast

from affidavit.api.system import DriverName, SystemSpec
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
