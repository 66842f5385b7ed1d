"""What every analysis returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from etesian.config.base import Inputs
from etesian.errors import StudyError

Tables = dict[str, pd.DataFrame]


@dataclass(eq=False)
class Result:
    """Tables and datasets, as the files of the same names hold them. Times are text, or seconds."""

    settings: Any
    tables: Mapping[str, pd.DataFrame]
    datasets: Mapping[str, xr.Dataset]
    inputs: Inputs = field(default_factory=dict, kw_only=True)
    """What its settings name."""

    def applied_with(self) -> list[tuple[str, str]]:
        """The kinds and names of the inputs that it needs to be applied to other data."""
        return []

    def for_applying(self) -> Mapping[str, xr.Dataset]:
        """Its datasets, without what is large and only describes the training steps."""
        return self.datasets


class SavedModel(NamedTuple):
    """What a `model.nc` holds."""

    kind: str
    name: str
    content: Any
    is_synthetic: bool

    def patterns(self, origin: str) -> Any:
        if self.kind not in ("patterns", "links"):
            raise StudyError(f"{origin} holds {self.kind}; give the model.nc of patterns or of a link")
        return self.content.patterns if self.kind == "links" else self.content
