"""What a role has lost. A session may have kept it: see `lingering`."""

from typing import NamedTuple

WITH_OPTION = " WITH GRANT OPTION"


class Privilege(NamedTuple):
    role: int
    on: str
    """A Securable's uid, in the transaction's database."""
    privilege: str
    """As has_table_privilege takes it, so perhaps with WITH_OPTION."""


class Membership(NamedTuple):
    role: int
    group: int
    option: str = ""
    """The field of the one option that was lost, if the membership stays."""
    group_role: bool = False
    """The group is that of an all-tables-grant."""


class Attribute(NamedTuple):
    role: int
    field: str
    """A field of the type `role`, which may have been set to something less."""


class Existence(NamedTuple):
    """The role is about to be dropped, so its members lose all that it gave them."""

    role: int


Loss = Privilege | Membership | Attribute | Existence
