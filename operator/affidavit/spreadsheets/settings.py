"""workspace.toml as it is written."""

import re
import tomllib
from datetime import date, time
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from affidavit.api.scalars import Label
from affidavit.contract.suggesting import suggestion
from affidavit.contract.types import Invalid
from affidavit.contract.types import Path as Place
from affidavit.manifests.admission import complaints
from affidavit.manifests.files import MIB, Problem, Unusable, read_text

FILE = "workspace.toml"
_MAX_DEPTH = 64

Texts = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


class Table(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True)


class ModelTable(Table):
    name: str | None = None
    assets: Annotated[str, Field(min_length=1)] | None = None
    allow_empty: bool = False
    date_format: str | None = None
    desired_state: str
    system: str
    type: str
    id: dict[str, str] = {}
    for_each: dict[str, Texts] = {}
    fields: dict[str, Any] = {}
    ensure: str | None = None
    depends_on: Texts = []
    not_before: str | None = None
    expires_at: str | None = None
    duration: str | None = None
    justification: str | None = None


class RuleTable(Table):
    expression: str
    message: str | None = None
    models: Texts | None = None


class Root(Table):
    timezone: str = "UTC"
    date_format: str | None = None
    namespace: Label | None = None
    systems: Texts = []
    variables: dict[str, Any] = {}
    models: Annotated[list[dict[str, Any]], Field(min_length=1)]
    rules: list[dict[str, Any]] = []


Shape = TypeVar("Shape", bound=Table)


class Settings:
    """The file, and the problems found in it so far. Raises Unusable if it is not TOML."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.file = str(folder / FILE)
        self.problems: list[Problem] = []
        text = read_text(folder / FILE, MIB, windows=True)
        self._lines = text.split("\n")
        try:
            self.data = _as_json(tomllib.loads(text), 0)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"at line (\d+)", str(error))
            raise Unusable(self.file, int(line[1]) if line else len(self._lines), f"not valid TOML: {error}") from None
        except (ValueError, RecursionError):
            raise Unusable(self.file, 0, "holds inf, nan, a NUL, or a value too large or too deeply nested") from None

    def table(self, shape: type[Shape], data: dict[str, Any], *place: str | int) -> Shape | None:
        """A misspelt key is a problem: without its `expires_at`, a model would grant for ever."""
        for key in data:
            if key not in shape.model_fields:
                self.complain((*place, key), f"unknown key{suggestion(key, shape.model_fields)}")
        try:
            return shape.model_validate(data)
        except ValidationError as error:
            for each in complaints(error):
                self.complain((*place, *each.path), each.message)
            return None

    def complain(self, place: Place, message: str) -> None:
        self.problems.append(self.problem(place, message))

    def problem(self, place: Place, message: str) -> Problem:
        return Problem(self.file, self._line(place), str(Invalid(place, message)))

    def inside(self, name: str, kind: Literal["an asset", "a template"]) -> Path:
        """A build in CI must not print whatever file a pull request names. Raises ValueError."""
        path = self.folder / name.replace("\\", "/")
        try:
            confined = path.resolve().is_relative_to(self.folder.resolve())
        except RuntimeError:
            raise ValueError(f"{name} is a loop of links") from None
        if not confined:
            raise ValueError(f"{kind} must be inside the workspace's folder, and {name} is not")
        return path

    def _line(self, place: Place) -> int:
        """tomllib keeps no positions, so this looks for the table's header, and for the key below it."""
        found, end, keys = 0, len(self._lines), place
        if len(place) > 1 and isinstance(place[1], int):
            header = re.compile(rf"\s*\[\[\s*{place[0]}\s*\]\]")
            starts = [number for number, line in enumerate(self._lines, 1) if header.match(line)]
            if place[1] < len(starts):
                found, end, keys = starts[place[1]], [*starts, end][place[1] + 1], place[2:]
        for key in keys:
            written = re.compile(rf"""[^#]*?(?<![\w-])["']?{re.escape(str(key))}["']?\s*[=.\]]""")
            found = next((at for at in range(max(found, 1), end + 1) if written.match(self._lines[at - 1])), found)
        return found


def _as_json(value: Any, depth: int) -> Any:
    """Raises ValueError for what no object can hold."""
    too_large = isinstance(value, int | float) and not abs(value) < 2**63
    if depth > _MAX_DEPTH or too_large or (isinstance(value, str) and "\0" in value):
        raise ValueError
    if isinstance(value, dict):
        return {_as_json(key, depth): _as_json(member, depth + 1) for key, member in value.items()}
    if isinstance(value, list):
        return [_as_json(member, depth + 1) for member in value]
    return value.isoformat() if isinstance(value, date | time) else value
