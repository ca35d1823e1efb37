"""Objects as people name them to kubectl: `proposal/x`, `dstate x`, `findings.affidavit.dev/x`."""

from affidavit.api import names
from affidavit.api.kinds import KINDS
from affidavit.cli.terminal import Failure
from affidavit.contract.suggesting import suggestion

_SPELLINGS = {word: name for name, kind in KINDS.items() for word in (name.lower(), kind.plural, *kind.short_names)}


def _bare(word: str) -> str:
    return word.lower().removesuffix(f".{names.GROUP}").removesuffix(f".{names.VERSION}")


def is_kind(word: str) -> bool:
    return _bare(word) in _SPELLINGS


def kind_named(word: str) -> str:
    if (bare := _bare(word)) not in _SPELLINGS:
        hint = suggestion(bare, _SPELLINGS) or f"; the kinds are {', '.join(KINDS)}"
        raise Failure(f"Affidavit has no kind {word!r}{hint}")
    return _SPELLINGS[bare]


def reference(text: str, *kinds: str) -> tuple[str, str]:
    """The kind and name in KIND/NAME, which must be one of `kinds`. A bare NAME is of the first."""
    word, slash, name = text.rpartition("/")
    kind = kind_named(word) if slash else kinds[0]
    if kind not in kinds:
        raise Failure(f"{text} is of kind {kind}, and this command takes {' or '.join(kinds)}")
    return kind, name
