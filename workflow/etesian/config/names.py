"""What a pattern's name is tied to: a typical day, or a map."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from etesian.config.base import Name, Place, Settings, WholeDay


class MapAnchor(Settings):
    path: str | None = Field(None, description="A NetCDF file with one map: a whole field, or its departure.")
    variable: str | None = Field(None, description="Its variable, if it has several.")
    high: Place | None = Field(None, description="In place of a file: where the pattern lies above normal.")
    low: Place | None = Field(None, description="And where below.")
    field: Name | None = Field(None, description="Which of the classified fields; the first by default.")

    @model_validator(mode="after")
    def _one_map(self) -> Self:
        if bool(self.path) == bool(self.high or self.low):
            raise ValueError("give a day, a map's path, or the places high and low")
        return self


def _shown_name(name: str) -> str:
    if not re.fullmatch(r"\S(.{0,38}\S)?", name) or name == "none":
        raise ValueError(f"{name[:50]!r} cannot name a pattern; use 1 to 40 characters on one line, but not 'none'")
    return name


def _kind(anchor: Any) -> str:
    return "map" if isinstance(anchor, dict | MapAnchor) else "day"


Anchor = Annotated[Annotated[WholeDay, Tag("day")] | Annotated[MapAnchor, Tag("map")], Discriminator(_kind)]
PatternNames = dict[Annotated[str, BeforeValidator(str), AfterValidator(_shown_name)], Anchor]
