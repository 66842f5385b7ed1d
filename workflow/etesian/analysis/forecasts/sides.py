"""The predictors and the targets of a forecast, as scaled columns."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from etesian.config.base import seconds
from etesian.config.forecasts import SomForecast
from etesian.data.field import Source
from etesian.data.sites import Sites
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.classify.forecasting import rms
from etesian.methods.numerics.filters import lowpass
from etesian.methods.statistics.contingency import ratio


def filtered(values: np.ndarray, times: Times, cutoff: str | None, sets: np.ndarray) -> np.ndarray:
    """Each unbroken stretch of one set is filtered on its own, so that nothing leaks between them."""
    if not cutoff:
        return values
    stretches = np.split(np.arange(len(times)), np.flatnonzero(np.diff(sets)) + 1)
    return np.vstack(
        [lowpass(values[rows], times.seconds[rows] // times.step, seconds(cutoff) / times.step) for rows in stretches]
    )


@dataclass(frozen=True)
class Side:
    """The predictors or the targets: fields side by side, and how their usable columns are scaled."""

    sites: dict[str, Sites]
    mean: np.ndarray
    scale: np.ndarray
    """NaN for a column that is left out."""

    @classmethod
    def fit(cls, fields: Mapping[str, Source], train: np.ndarray, settings: SomForecast) -> Side:
        sites = {name: field.sites for name, field in fields.items()}
        count = np.isfinite(train).sum(axis=0)
        mean = ratio(np.nansum(train, axis=0, dtype=float), count)
        spread = rms(train - mean, 0)
        usable = (count >= settings.coverage * len(train)) & (spread > 0)
        if not usable.any():
            raise StudyError(
                f"no site of {list(sites)} varies at {settings.coverage:.0%} of the training steps; lower coverage"
            )
        return cls(sites, mean, np.where(usable, spread * (np.sqrt(usable.sum()) if settings.balance else 1), np.nan))

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.mean) / self.scale)[:, np.isfinite(self.scale)]

    def physical(self, scaled: np.ndarray, centred: bool = False) -> np.ndarray:
        full = np.full((len(scaled), len(self.scale)), np.nan)
        full[:, np.isfinite(self.scale)] = scaled
        return full * self.scale + (0 if centred else self.mean)

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        edges = np.cumsum([len(sites) for sites in self.sites.values()])[:-1]
        return dict(zip(self.sites, np.split(values, edges, axis=-1), strict=True))

    def vectors(self, values: np.ndarray) -> np.ndarray | None:
        if len(self.sites) != 2 or len({sites.digest for sites in self.sites.values()}) > 1:
            return None
        u, v = self.split(values).values()
        return u + 1j * v
