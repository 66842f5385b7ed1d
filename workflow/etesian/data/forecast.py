"""A forecast field: for each start, an ensemble over the times that follow."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from etesian.data.field import Source
from etesian.data.sites import Sites
from etesian.data.times import Times


class ForecastField:
    """It is read start by start and never stored whole. Starts are named by their seconds."""

    starts: Times
    """Ascending."""
    is_synthetic = False
    credit = ""
    """What its provider asks to be said wherever it is shown."""

    is_checked = False
    """Whether each start is known to have all the leads and members that were asked for."""

    def remedy(self, start: int) -> str:
        """What to do about a broken start."""
        return "mend the forecast"

    def origin(self, start: int) -> Any:
        """While this stays the same, so do the start's values."""
        raise NotImplementedError

    def kinship(self, start: int) -> Hashable:
        """Equal for starts that can be read together: they differ in nothing but their date and values."""
        return start

    def size(self, start: int) -> int:
        """About how many values reading it takes. Only starts that have kin need say."""
        return 0

    def ensemble(self, starts: Sequence[int], near: Sites | None = None) -> Source:
        """On the times of the first of these kindred starts, with the members of each after those of the one before.

        It may leave out the sites that an interpolation to `near` does not need.
        """
        raise NotImplementedError


def remedies(fields: Iterable[ForecastField], start: int) -> str:
    return ", or ".join(dict.fromkeys(field.remedy(start) for field in fields))


def moment_text(seconds: Any, calendar: str = "standard") -> list[str]:
    return Times(np.atleast_1d(np.asarray(seconds, np.int64)), calendar).text(with_clock=True)


def start_in_words(start: int, calendar: str = "standard") -> str:
    return moment_text(start, calendar)[0][:16].replace("T", " ")
