"""Every step's analogues, and so the part of a field's anomalies and trend that the circulation explains."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from etesian.analysis.cases.search import OWN_SEASON_DAYS, eligible_in, samples_of
from etesian.analysis.cases.weather import span_means, span_weights, year_effects
from etesian.analysis.composites import coordinate_suffixes
from etesian.analysis.features.result import Features
from etesian.analysis.result import Result
from etesian.config.cases import CasesNode
from etesian.data.blocks import map_blocks
from etesian.data.calendars import regressors_at
from etesian.data.field import Field
from etesian.data.labelled import on_sites
from etesian.data.times import Times
from etesian.errors import StudyError, naming
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.numerics.neighbours import Neighbours, nearest_steps
from etesian.methods.reduction.preparation import SiteFits
from etesian.methods.statistics.behaviour import trends, whole_years
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import beside_zero
from etesian.methods.statistics.overlaps import Overlaps
from etesian.methods.statistics.significance import Estimate

PARTS = ["total", "circulation", "residual"]
LEAST_YEAR = 0.5
"""A site's year needs this share of its steps."""


class Adjusted(NamedTuple):
    """Of some sites, which run along the last axis."""

    slopes: np.ndarray
    """Of the total and of the circulation's part, in a decade."""
    explained: np.ndarray
    """The share of the variance about the trend."""


class Adjustment:
    """The analogues lend their anomalies without the trend, so that their own dates bring no warming with them."""

    def __init__(self, field: Field, times: Times, found: Neighbours, years: np.ndarray) -> None:
        if field.meta.circular:
            raise StudyError("directions have no anomaly; take the wind's components")
        weights = span_weights(np.arange(len(times))[:, None], times, field.times)
        steps, regressors = np.unique(weights.indices), regressors_at(times, times, cycles=True, trend=True)
        weights, row = weights[:, steps], np.arange(len(times)).repeat(found.step.shape[1])
        analogues = sparse.csr_array((np.ones(len(row), np.float32), (row, found.step.ravel())), (len(times),) * 2)
        self.years, year, sizes = np.unique(years, return_inverse=True, return_counts=True)
        is_whole = np.isin(self.years, whole_years(years))

        def fitted(values: np.ndarray) -> np.ndarray:
            return SiteFits(regressors, values.shape[1]).add(regressors, values).coefficients()

        def block(columns: slice) -> tuple[Adjusted, np.ndarray, Overlaps]:
            values = span_means(weights, field.read(steps, columns))
            coefficients = fitted(values)
            steady = (values - regressors.columns @ coefficients).astype(np.float32)
            total = steady + np.outer(regressors.columns[:, -1], coefficients[-1])
            lent = np.where(np.isnan(steady), np.nan, span_means(analogues, steady))
            lent -= ratio(np.nansum(lent, axis=0), (~np.isnan(lent)).sum(axis=0))
            # A mean of analogues is weaker than the weather that it stands for, and noisier. Regression undoes both.
            # It too goes without the trend, which would else weaken the very part that is sought.
            moving = lent - regressors.columns @ fitted(lent)
            shared = np.nansum(moving * steady, axis=0)
            gain = np.nan_to_num(ratio(shared, np.nansum(moving**2, axis=0))).clip(0)
            parts = np.array([np.where(np.isnan(lent), np.nan, total), gain * lent])
            seen = group_sums(~np.isnan(lent), year, len(sizes))
            seen *= (seen >= LEAST_YEAR * sizes[:, None]) & is_whole[:, None]
            by_year = np.array([ratio(group_sums(np.nan_to_num(part), year, len(sizes)), seen) for part in parts])
            decade = np.where(seen > 0, self.years[:, None] / 10, np.nan)
            decade -= ratio(np.nansum(decade, axis=0), (seen > 0).sum(axis=0))
            slopes = ratio(np.nansum(by_year * decade, axis=1), np.nansum(decade**2, axis=0))
            area = field.sites.area[columns]
            sums = np.array([*(np.nan_to_num(parts) @ area), ~np.isnan(lent) @ area])
            overlaps = Overlaps.of(np.nan_to_num(by_year) * seen, seen, area)
            return Adjusted(slopes, ratio(gain * shared, np.nansum(steady**2, axis=0))), sums, overlaps

        adjusted, sums, overlaps = zip(
            *map_blocks(block, field.column_blocks(2**21 // max(weights.shape)), each_thread=2), strict=True
        )
        self.sites = Adjusted(*(np.concatenate(own, axis=-1) for own in zip(*adjusted, strict=True)))
        *parts, weight = np.sum(sums, axis=0)
        self.by_step = _with_residual(ratio(np.array(parts), weight))
        """Parts × steps, of the area mean."""
        seen = np.bincount(year, weight > 0) * (sum(own.weight for own in overlaps) > 0)
        plain = ratio(group_sums(np.nan_to_num(self.by_step.T), year, len(sizes)), seen[:, None])
        level = ratio(seen @ np.nan_to_num(plain), seen.sum())
        self.by_year = np.where(seen[:, None] > 0, _with_residual(year_effects(overlaps).T).T + level, np.nan)
        self.by_step += np.nan_to_num(self.by_year - plain)[year].T

    def trends(self) -> Estimate:
        is_known = ~np.isnan(self.by_year[:, 0])
        return trends(self.years[is_known] / 10, self.by_year[is_known])


def _with_residual(parts: np.ndarray) -> np.ndarray:
    total, circulation = parts
    return np.array([total, circulation, total - circulation])


def every_step(settings: CasesNode, features: Features, fields: Mapping[str, Field]) -> Result:
    times, eligible = features.times, eligible_in(settings, features.times)
    found = nearest_steps(samples_of(settings, features), settings.analogues, eligible)
    if (is_short := found.step[:, -1] < 0).any():
        raise StudyError(
            f"{times.text()[is_short.argmax()]} has under {settings.analogues} steps of other years within "
            f"{settings.window} of its time of year; lower analogues, or widen window or the record"
        )
    years = times.year if len(np.unique(times.month)) == 12 else times.season_years()
    suffixes = coordinate_suffixes({name: field.sites for name, field in fields.items()})
    maps, series, yearly, slopes = {}, {}, [], []
    for name, field in fields.items():
        with naming(f"field '{name}'"):
            own, units = Adjustment(field, times, found, years), field.meta.units
        maps[f"{name}_trend"] = on_sites(
            _with_residual(own.sites.slopes), field.sites, ["part"], suffixes[name], units=units
        )
        maps[f"{name}_explained"] = on_sites(own.sites.explained, field.sites, [], suffixes[name])
        series[f"{name}_anomaly"] = (("part", "time"), own.by_step.astype(np.float32), {"units": units})
        yearly.append(
            pd.DataFrame({"field": name, "year": own.years, **dict(zip(PARTS, own.by_year.T, strict=True))}).dropna()
        )
        trend, is_known = own.trends(), np.isfinite(own.sites.explained)
        explained = ratio(np.nansum(own.sites.explained * field.sites.area), field.sites.area @ is_known)
        columns = {"per_decade": trend.value, "low": trend.low, "high": trend.high, "verdict": beside_zero(trend)}
        slopes.append(
            pd.DataFrame({"field": name, "part": PARTS, **columns, "explained": float(explained), "units": units})
        )
    clock = times.coordinate()[2]
    analogues = {
        "analogue": (("time", "rank"), times.seconds[found.step], {key: clock[key] for key in ("units", "calendar")}),
        "distance": (("time", "rank"), found.distance.astype(np.float32)),
    }
    account = (
        f"Each step's analogues (Yiou et al. 2017) are the {settings.analogues} nearest in "
        f"‘{settings.features}’ that lie "
        f"within {settings.window} of its time of year and {OWN_SEASON_DAYS} days or more from it. The "
        "circulation's part "
        "of an anomaly is the mean of their detrended anomalies, scaled at each site by least squares."
    )
    coords = {"time": times.coordinate(), "rank": np.arange(settings.analogues) + 1, "part": PARTS}
    datasets = {
        "maps": xr.Dataset(maps, {"part": PARTS}, {"fields": " ".join(fields), "account": account}),
        "analogues": xr.Dataset(analogues | series, coords),
    }
    tables = {"yearly": yearly, "trends": slopes}
    return Result(
        settings, {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items() if parts}, datasets
    )
