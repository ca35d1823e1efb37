"""Resource types: what the core needs to know of a driver, with no I/O."""

from collections.abc import Iterable, Mapping
from typing import Any

from pydantic import ValidationError

from affidavit.api.base import Json
from affidavit.api.system import TypeSpec
from affidavit.contract import values
from affidavit.contract.identity import Key, key_of
from affidavit.contract.known import Known, Reference
from affidavit.contract.names import shown

Path = tuple[str | int, ...]


class Invalid(ValueError):
    """Something that a user wrote is wrong. `path` leads to the field, from whatever was being checked."""

    def __init__(self, path: Path, message: str) -> None:
        super().__init__(path, message)
        self.path = path
        self.message = message

    def __str__(self) -> str:
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"{place.removeprefix('.')}: {self.message}" if place else self.message

    def under(self, *parents: str | int) -> "Invalid":
        return Invalid((*parents, *self.path), self.message)

    @staticmethod
    def all_of(error: ValidationError) -> "list[Invalid]":
        """pydantic's complaints, without the values that it would quote."""
        return [Invalid(each["loc"], each["msg"].removeprefix("Value error, ")) for each in error.errors()]


def no_such(noun: str, name: str, meant: str | None) -> str:
    return f"There is no {noun} {name}; did you mean {meant}?" if meant else f"There is no {noun} {name}."


class ResourceType:
    """A declared type. A driver overrides the methods where its system has rules of its own."""

    binds_uid = True
    """An update or delete names the uid that was observed. That keeps like changes from being stored as one."""

    may_respell = True
    """The system may keep what it is asked to create under another spelling of the id, such as Bob for bob."""

    ends_sessions = False
    """An open session can go on using what was revoked. So a term ends only once its runner has ended those."""

    makes_others = False
    """Other resources come about by themselves while this one exists."""

    implied: Json = {}
    """Fields that every claim on a present resource wants without saying so."""

    as_login: Json | None = None
    """The `id` and `fields` of the sealed resource that an Offer's `login` adds, if it is of this type."""

    longest_login = 63
    """With `as_login`: how long its name can be."""

    short_secret = False
    """Its secret has at most 64 characters. Then several requests share a pod, whose one report must hold them all."""
    reseals = False
    """A sealed Update sets a new secret, and only on the very resource that the same request created."""

    def __init__(self, spec: TypeSpec) -> None:
        self.name = spec.name
        self.id_keys = tuple(spec.id_keys)
        self.idempotent = spec.idempotent
        self.fields = {field.name: field for field in spec.fields}

    def at_version(self, version: int) -> "ResourceType":
        """This type on a system of that version. It must be `self` if ids mean the same there."""
        return self

    def identities(self, identity: dict[str, str]) -> list[dict[str, str]]:
        """The ids, spelled as a source reports them, that a user's id stands for. Raises Invalid.

        This is where `select` becomes SELECT and ALL becomes several privileges.
        """
        if identity.keys() != set(self.id_keys):
            for name in identity:
                if name not in self.id_keys:
                    raise Invalid(("id", name), f"{self.name} has no such id key; it has {', '.join(self.id_keys)}")
            missing = ", ".join(name for name in self.id_keys if name not in identity)
            raise Invalid(("id",), f"{self.name} also needs {missing}")
        return [identity]

    def pattern(self, id_key: str, glob: str) -> str:
        """A policy's pattern for an id key, spelled so that it matches what `identities` returns."""
        return glob

    def check_fields(self, fields: Json) -> None:
        """Raises Invalid unless these are values that a user may want."""
        for name, value in fields.items():
            if name not in self.fields:
                known = ", ".join(self.fields) or "none"
                raise Invalid(("fields", name), f"{self.name} has no such field; it has {known}")
            try:
                self.comparable(name, value)
            except ValueError as error:
                raise Invalid(("fields", name), str(error)) from None
            except ArithmeticError:
                raise Invalid(("fields", name), f"{values.brief(value)} is out of range") from None

    def check_claim(self, identity: Mapping[str, str], fields: Json) -> None:
        """Raises Invalid unless these fields may be wanted of this very resource."""

    def completed(self, fields: Json, observed: Json) -> Json:
        """What a claim with these fields wants of a resource that stands so: more, if it would still give nothing."""
        return fields

    def requires(self, identity: Mapping[str, str], fields: Json) -> Iterable[Key]:
        """The resources that must exist before this one can, and that can go only after it."""
        return ()

    def refers_to(self, identity: Mapping[str, str], known: Known) -> list[Reference]:
        """The objects that the id names, outermost first: by default, for each id key that is a type of facts too."""
        shapes = ((name, known.facts.id_keys(name)) for name in self.id_keys)
        fitting = sorted((len(keys), name, keys) for name, keys in shapes if keys and name in keys <= identity.keys())
        return [
            Reference(name, identity[name], tuple((each, identity[each]) for each in sorted(keys - {name})))
            for _, name, keys in fitting
        ]

    def obstacle(self, identity: Mapping[str, str], fields: Json, known: Known) -> str | None:
        """A sentence on why the resource cannot exist with these fields. None if it can, or if that is not known."""
        for each in filter(known.lacks, self.refers_to(identity, known)):
            if each.key != key_of(self.name, identity):
                return self._missing(each, known)
        return None

    def _missing(self, reference: Reference, known: Known) -> str:
        nearest = known.others(reference).nearest(reference.name) if known.may_hint(reference) else None
        return no_such(reference.noun, shown(reference.name), nearest and shown(nearest))

    def inherent(self, identity: Mapping[str, str], known: Known) -> str | None:
        """Why the access is there without this resource, and cannot be taken away: an owner needs no grant."""
        return None

    def other_meanings(self, identity: Mapping[str, str], known: Known) -> Iterable[Key]:
        """The resources that the id likely stands for, if it names an object that does not exist."""
        return [key_of(self.name, each) for each in self._respelled(identity, known) if each != identity]

    def _respelled(self, identity: Mapping[str, str], known: Known) -> list[dict[str, str]]:
        """The id, with each name that does not exist replaced by those like it that do."""
        lacking = next(filter(known.lacks, self.refers_to(identity, known)), None)
        if lacking is None:
            return [dict(identity)]
        mended = ({**identity, lacking.given_as or lacking.noun: name} for name in self._alike(lacking, known))
        return [found for each in mended for found in self._respelled(each, known)]

    def _alike(self, reference: Reference, known: Known) -> list[str]:
        return known.others(reference).alike(reference.name)

    def made_by(self, identity: Mapping[str, str], known: Known) -> Iterable[Key]:
        """The resources that make this one by themselves. While one of them is wanted, this is not unexpected."""
        return ()

    def makes(self, identity: Mapping[str, str]) -> tuple[str, tuple[tuple[str, str], ...]]:
        """With `makes_others`: the type of the resources whose `made_by` may name this one, and some of their id."""
        return self.name, ()

    def also_granted_by(self, identity: Mapping[str, str]) -> Iterable[Key]:
        """Other resources that would give the same access as this one."""
        return ()

    def outlasts_term(self, identity: Mapping[str, str]) -> str | None:
        """What stays usable after this resource is taken back, and the driver cannot end. Users are shown it."""
        return None

    def comparable(self, field: str, value: Any) -> object:
        """A form in which equal values are equal. Raises ValueError for a value that the field cannot have."""
        return values.comparable(self.fields[field].type, value)

    def relevant(self, field: str, wanted: Any, observed: Any) -> Any:
        """The part of an observed value that the wanted one speaks of."""
        return values.project(wanted, observed) if self.fields[field].type == "Object" else observed

    def mentioning(self, field: str, other: Any, wanted: Any) -> Any:
        """A value that speaks of all that either side of a change does, for `relevant`."""
        return values.overlay(other, wanted)

    def same(self, field: str, one: Any, other: Any) -> bool:
        try:
            return self.comparable(field, one) == self.comparable(field, other)
        except (ValueError, ArithmeticError):
            return False

    def shows(self, observed: Json, expected: Json, other: Json) -> bool:
        """Whether observed fields are on the `expected` side of a change between `expected` and `other`.

        A part of an Object that only `other` mentions must be absent.
        """
        return all(
            name in observed
            and self.same(
                name, value, self.relevant(name, self.mentioning(name, other.get(name), value), observed[name])
            )
            for name, value in expected.items()
            if name in self.fields and not self.fields[name].write_only
        )


Types = Mapping[str, ResourceType]


def declared(specs: Iterable[TypeSpec]) -> Types:
    return {spec.name: ResourceType(spec) for spec in specs}
