"""The chance of an event at every site and step, as the regression behind targeted patterns gives it."""

import hashlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.data.calendars import regressors_at
from etesian.data.labelled import off_sites, on_sites
from etesian.data.times import Times
from etesian.methods.numerics.parallel import slices
from etesian.methods.statistics.lifts import ENOUGH_YEARS
from etesian.methods.targeted.sites import Curve, SiteLines, chance_from
from etesian.methods.targeted.training import Fold

ALL_FIELDS = "(all)"
WHOLE = -1
"""The place of the fit to all years."""
HELD_VALUES = 2**24
"""More are computed piece by piece, as they are used or written."""


def date_columns(times: Times, trained: Times) -> np.ndarray:
    """The season, the hour and the trend, which is held beyond the training."""
    has_trend = np.ptp(trained.year) + 1 >= ENOUGH_YEARS
    return regressors_at(times, trained, cycles=True, trend=bool(has_trend)).columns.astype(np.float32)


def fingerprint(events: Events) -> str:
    """Equal for the same events under any name."""
    record = events.record
    digest = hashlib.sha256(record.times.seconds.tobytes() + record.counts.astype(np.int64).tobytes())
    for _, block in record.in_turn():
        digest.update(block.steps.astype(np.int64).tobytes())
    return digest.hexdigest()[:16]


class Odds(NamedTuple):
    """Of some steps. A site's log odds are `slope` times its predicted margin in errors, plus `shared`."""

    scores: np.ndarray
    slope: np.ndarray
    shared: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, curves: Sequence[Curve], which: np.ndarray) -> Odds:
        """`which` gives each step's curve."""
        slope, on_scores, intercept = (np.array(part)[which] for part in zip(*curves, strict=True))
        return cls(scores, slope.astype(np.float32), ((scores * on_scores).sum(axis=1) + intercept).astype(np.float32))

    def at(self, steps: np.ndarray | slice) -> Odds:
        return Odds(*(part[steps] for part in self))

    def chances(self, lines: SiteLines) -> np.ndarray:
        return chance_from(self.slope[:, None] * (self.scores @ lines.loadings + lines.level) + self.shared[:, None])


class SiteParts(NamedTuple):
    """Sites run along the last axis."""

    loadings: np.ndarray
    level: np.ndarray
    spread: np.ndarray
    """For each variant."""
    class_log_odds: np.ndarray
    """For each fit and class."""


class ClassOdds(NamedTuple):
    """Logarithms, which add up."""

    by_class: np.ndarray
    by_date: np.ndarray


class Direct:
    """What `regression.nc` holds. The first variant has all fields, each next one lacks one, and the last all."""

    def __init__(self, dataset: xr.Dataset) -> None:
        self.dataset, self.lacking = dataset, dataset["without"].values.tolist()

    @staticmethod
    def dataset_of(
        events: Events,
        parts: SiteParts,
        held_out: dict[str, Odds],
        fits: list[Fold],
        groups: np.ndarray,
        dates: np.ndarray,
    ) -> xr.Dataset:
        """`fits` are those without each of the `groups`, and last with all. `dates` depart from their mean."""
        sites, (scores, slope, shared) = events.record.sites, map(np.array, zip(*held_out.values(), strict=True))
        variables = {
            "loadings": on_sites(parts.loadings, sites, ["score"]),
            "level": on_sites(parts.level, sites),
            "spread": on_sites(parts.spread, sites, ["without"]),
            "class_log_odds": on_sites(parts.class_log_odds, sites, ["fit", "pattern"]),
            "held_out_scores": (("without", "step", "score"), scores),
            "held_out_slope": (("without", "step"), slope),
            "held_out_shared": (("without", "step"), shared),
            "group": ("step", groups.astype(np.int16)),
            "dates": (("step", "regressor"), dates),
            "on_dates": (("fit", "regressor", "score"), np.array([fit.on_dates for fit in fits])),
            "slope": ("fit", [fit.curve.slope for fit in fits]),
            "shared": (("fit", "score"), np.array([fit.curve.shared for fit in fits])),
            "intercept": ("fit", [fit.curve.intercept for fit in fits]),
        }
        return xr.Dataset(variables, {"without": list(held_out)}, {"events": fingerprint(events)})

    def _curve(self, fit: int) -> Curve:
        return Curve(*(self.dataset[key].values[fit] for key in Curve._fields))

    def class_odds(self, fit: int, steps: np.ndarray, cells: np.ndarray) -> ClassOdds:
        """For these training steps and sites."""
        by_date = self.dataset["dates"].values[steps] @ self.dataset["on_dates"].values[fit]
        loadings, _ = self._curve(fit).lines(self.lines(0, cells))
        by_class = off_sites(self.dataset["class_log_odds"]).values[fit][:, cells]
        return ClassOdds(by_class, (by_date @ loadings).astype(np.float32))

    def lines(self, variant: int, cells: np.ndarray | slice = slice(None)) -> SiteLines:
        loadings, level, spread = (
            off_sites(self.dataset[key]).values[..., cells] for key in ("loadings", "level", "spread")
        )
        return SiteLines(loadings, level).over(spread[variant])

    def held_out(self, variant: int) -> Odds:
        return Odds(*(self.dataset[f"held_out_{key}"].values[variant] for key in Odds._fields))

    def odds(self, circulation: np.ndarray, dates: np.ndarray) -> Odds:
        """Of new steps."""
        scores = circulation + dates @ self.dataset["on_dates"].values[WHOLE]
        return Odds.of(scores, [self._curve(WHOLE)], np.zeros(len(dates), int))

    def maps(self, each: Sequence[Odds], times: Times, members: Sequence[str] = ()) -> xr.Dataset:
        """For each member, or the one record. Months in which no event was observed have no chance."""
        lines, one_map = self.lines(0), self.dataset["level"]

        def piece(steps: slice) -> np.ndarray:
            chances = np.stack([odds.at(steps).chances(lines) for odds in each], axis=1, dtype=np.float32)
            chances[~np.isin(times.month[steps], self.dataset["month"])] = np.nan
            return chances.reshape(len(chances), len(each), *one_map.shape)

        data = _in_pieces(piece, len(times), (len(each), *one_map.shape))
        attrs = {"units": "1", "long_name": "chance of an event"}
        array = xr.DataArray(
            data, {"time": times.coordinate(), **one_map.coords}, ("time", "member", *one_map.dims), attrs=attrs
        )
        return xr.Dataset(
            {"probability": array.assign_coords(member=list(members)) if members else array.squeeze("member")}
        )


def _in_pieces(piece: Callable[[slice], np.ndarray], length: int, shape: tuple[int, ...]) -> object:
    if len(parts := slices(length, HELD_VALUES // int(np.prod(shape)))) == 1:
        return piece(parts[0])
    import dask.array

    delayed = dask.delayed(piece, pure=False)
    return dask.array.concatenate(
        [dask.array.from_delayed(delayed(rows), (rows.stop - rows.start, *shape), np.float32) for rows in parts]
    )
