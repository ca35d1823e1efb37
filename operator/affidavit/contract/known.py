"""What a resource type may ask about the system while claims are judged."""

from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from affidavit.contract.facts import Facts
from affidavit.contract.identity import Key, key_of
from affidavit.contract.names import Names
from affidavit.contract.reading import Item

MAX_HINTS = 50
"""For so many wrong names of one DesiredState the nearest is looked for. A Finding lists no more."""


class Reference(NamedTuple):
    """An object that a resource's id names. Its fact has the type `noun`, and its name under the id key `noun`."""

    noun: str
    name: str
    scope: tuple[tuple[str, str], ...] = ()
    """The fact's other id keys."""
    given_as: str | None = None
    """The resource's id key that has the name, if that is not `noun`."""

    @property
    def key(self) -> Key:
        return key_of(self.noun, {**dict(self.scope), self.noun: self.name})


class Known:
    """One read's facts, and what is claimed. `watch` is told all that an answer rests on."""

    def __init__(
        self,
        facts: Facts,
        version: int | None = None,
        claimed: Collection[Key] = (),
        wanted: Callable[[Key], bool] = lambda key: False,
        watch: Callable[[Key], None] = lambda key: None,
    ) -> None:
        self.facts, self.version = facts, version
        self._claimed, self._wanted, self._watch = claimed, wanted, watch
        self._answers: dict[Reference, tuple[Item | None, bool]] = {}
        self._lists: dict[tuple[Reference, str], Names | None] = {}
        self._claims: dict[str, list[Key]] = {}
        self._hinted: set[Reference] = set()

    def fact(self, reference: Reference) -> Item | None:
        return self._answer(reference)[0]

    def field(self, reference: Reference, name: str) -> Any:
        fact = self._answer(reference)[0]
        return fact.fields.get(name) if fact else None

    def listed(self, reference: Reference, name: str) -> Names | None:
        """A field that is a list of names, such as a table's columns."""
        if (reference, name) not in self._lists:
            names = self.field(reference, name)
            self._lists[reference, name] = Names(map(str, names)) if isinstance(names, list) else None
        return self._lists[reference, name]

    def lacks(self, reference: Reference) -> bool:
        """It is known not to exist, and no claim will create it."""
        return self._answer(reference)[1]

    def is_wanted(self, reference: Reference) -> bool:
        """It is a resource too, which a claim will create, or may change."""
        self._watch(reference.key)
        return self._wanted(reference.key)

    def claims_of(self, type_name: str) -> list[Key]:
        if type_name not in self._claims:
            self._claims[type_name] = [key for key in self._claimed if key.startswith(f"{type_name}\0")]
        return self._claims[type_name]

    def others(self, reference: Reference, id_key: str | None = None) -> Names:
        """The values of one id key, by default the name, among the facts that share all its other id keys."""
        self._watch(Key(reference.noun))
        return self.facts.values(reference.key, id_key or reference.noun)

    def may_hint(self, reference: Reference) -> bool:
        if len(self._hinted) < MAX_HINTS:
            self._hinted.add(reference)
        return reference in self._hinted

    def _answer(self, reference: Reference) -> tuple[Item | None, bool]:
        if (known := self._answers.get(reference)) is None:
            self._watch(key := reference.key)
            known = self._answers[reference] = self.facts.get(key), self.facts.lacks(key) and not self._wanted(key)
        return known
