"""An exception that nobody expected, as users are told of it."""

from pydantic import ValidationError

from affidavit.api.base import clip
from affidavit.contract.types import Invalid
from affidavit.contract.wording import safe


def cause_of(error: Exception) -> str:
    """One short line that can be written to a status or a terminal, whatever the exception quotes."""
    if isinstance(error, ValidationError):
        error = Invalid.all_of(error)[0]
    text = str(error) if isinstance(error, Invalid) else f"{type(error).__name__}: {error}".removesuffix(": ")
    return clip(safe(clip(text)), 512)


def as_problem(error: Exception) -> Invalid:
    return error if isinstance(error, Invalid) else Invalid((), f"cannot be read: {cause_of(error)}")
