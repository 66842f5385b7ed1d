"""Fit a joint map of predictors and targets, and test it on held-out steps."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.forecasts.sides import Side, filtered
from etesian.analysis.result import Result, Tables
from etesian.config.base import seconds
from etesian.config.forecasts import SomForecast
from etesian.data.calendars import regressors_at
from etesian.data.field import Source
from etesian.data.labelled import grid_suffixes, on_sites
from etesian.data.meeting import common_steps_of
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.classify import forecasting
from etesian.methods.classify.forecasting import JointMap, complex_correlation, rms
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.reduction.preparation import fitted_cycles
from etesian.methods.statistics.contingency import ratio

MAX_VALUES = 2**27
Forecasts = dict[str, np.ndarray]
"""Each method's scaled targets."""


def _check(settings: SomForecast, fields: Mapping[str, Source]) -> None:
    first = fields[settings.targets[0]]
    for name, field in fields.items():
        if field.meta.circular:
            raise StudyError(f"'{name}' holds directions; use source eastward and northward for its components")
        if name in settings.targets and (
            field.sites.digest != first.sites.digest or conversion(field.meta.units, first.meta.units) != (1, 0)
        ):
            raise StudyError(f"the targets {settings.targets} differ in sites or units; make them separate forecasts")


class Trial:
    """Both sides on their shared steps, split into training and test. `x` and `y` are scaled."""

    def __init__(self, settings: SomForecast, predictors: Mapping[str, Source], targets: Mapping[str, Source]) -> None:
        self.settings, self.fields = settings, {**predictors, **targets}
        _check(settings, self.fields)
        times, index = common_steps_of(self.fields)
        steps = times.steps_within(settings)
        if len(steps) * sum(field.width for field in self.fields.values()) > MAX_VALUES:
            raise StudyError(f"the fields hold more than {MAX_VALUES:,} values; set a stride, or a shorter period")
        self.times = times[steps]
        self.is_held_out = self.times.within(settings.test)

        def read(side: Mapping[str, Source]) -> np.ndarray:
            return np.hstack([field.read(index[name][steps]) for name, field in side.items()])

        self.unfiltered_targets = read(targets)
        self.predictor_values = filtered(read(predictors), self.times, settings.lowpass, self.is_held_out)
        target_values = filtered(self.unfiltered_targets, self.times, settings.lowpass, self.is_held_out)
        self.known = np.isfinite(self.predictor_values).any(axis=1) & np.isfinite(target_values).any(axis=1)
        self.training, self.test = self.known & ~self.is_held_out, self.known & self.is_held_out
        if min(self.training.sum(), self.test.sum()) < 10:
            raise StudyError(
                f"test leaves {self.training.sum()} training, {self.test.sum()} test steps with values in "
                f"{self.times.span()}, and each set needs ten; move it"
            )
        self.predictors = Side.fit(predictors, self.predictor_values[self.training], settings)
        self.targets = Side.fit(targets, target_values[self.training], settings)
        self.x, self.y = self.predictors.scaled(self.predictor_values), self.targets.scaled(target_values)

    @cached_property
    def observed(self) -> np.ndarray:
        return self.targets.physical(self.y)

    def fit(self, shape: tuple[int, int]) -> JointMap:
        return JointMap.fit(self.x[self.training], self.y[self.training], shape)

    def by_map(self, model: JointMap) -> Forecasts:
        soft, _ = model.soft(self.x)
        nearest = model.quantized(self.y, self.targets.scale[np.isfinite(self.targets.scale)])
        return {"best unit": model.targets[model.units(self.x)], "soft": soft, "quantization": nearest}

    def by_rivals(self) -> Forecasts:
        window = max(seconds(self.settings.lowpass or "0s"), self.times.step)
        recent = forecasting.persistence(
            self.unfiltered_targets, self.times.seconds, seconds(self.settings.lead), window
        )
        cycles = regressors_at(self.times, self.times[self.training], cycles=True, trend=False)
        return {
            "ridge": forecasting.ridge(self.x[self.training], self.y[self.training], self.x),
            "persistence": np.nan_to_num(self.targets.scaled(recent)),
            "climatology": fitted_cycles(np.where(self.training[:, None], self.y, np.nan), cycles),
        }

    def error(self, forecast: np.ndarray) -> np.ndarray:
        return self.targets.physical(forecast) - self.observed

    def scores(self, forecasts: Forecasts) -> list[dict]:
        errors = ((method, self.error(forecast)) for method, forecast in forecasts.items())
        return [
            {"method": method, "training": float(rms(error[self.training])), "test": float(rms(error[self.test]))}
            for method, error in errors
        ]


def _steps(trial: Trial, model: JointMap, forecasts: Forecasts) -> pd.DataFrame:
    table = {
        "time": trial.times.text(),
        "set": np.where(trial.is_held_out, "test", "training"),
        "pattern": model.units(trial.x) + 1,
        **{method: rms(trial.error(forecast), 1) for method, forecast in forecasts.items()},
    }
    return pd.DataFrame(table)[trial.known].reset_index(drop=True)


def _pairs(trial: Trial, model: JointMap) -> pd.DataFrame:
    """The joint map's targets against a map of the targets alone."""
    from sklearn.manifold import Isomap

    joint, (alone, *_) = model.targets, forecasting.masked_map(trial.y[trial.training], trial.settings.shape)
    partner = forecasting.greedy_pairs(-((joint[:, None] - alone) ** 2).sum(axis=-1))

    def patterns(nodes: np.ndarray) -> np.ndarray:
        values = trial.targets.physical(nodes)
        return values if (vectors := trial.targets.vectors(values)) is None else vectors

    size, angle = np.array(list(map(complex_correlation, patterns(alone[partner]), patterns(joint), strict=True))).T
    table = {"pattern": np.arange(len(joint)) + 1, "partner": partner + 1, "correlation": size, "angle": angle}
    if len(joint) > 2:
        nodes = np.vstack([joint, alone[partner]])
        plane = Isomap(n_neighbors=min(8, len(nodes) - 1), eigen_solver="dense").fit_transform(nodes)
        table |= dict(zip(("x", "y", "partner_x", "partner_y"), np.hstack(np.split(plane, 2)).T, strict=True))
    return pd.DataFrame(table)


def _veering(trial: Trial, soft: np.ndarray) -> Tables:
    """Only where both sides are vectors."""
    wind = trial.predictors.vectors(trial.predictor_values)
    flows = {"observed": trial.targets.vectors(trial.observed), "forecast": trial.targets.vectors(soft)}

    def area_mean(vectors: np.ndarray) -> np.ndarray:
        return ratio(np.nansum(vectors[trial.test], axis=1), np.isfinite(vectors[trial.test]).sum(axis=1))

    rows = [
        (name, *complex_correlation(area_mean(wind), area_mean(flow)))
        for name, flow in flows.items()
        if wind is not None and flow is not None
    ]
    return {"veering": pd.DataFrame(rows, columns=["targets", "correlation", "angle"])} if rows else {}


def _best_and_worst(trial: Trial, forecast: np.ndarray) -> np.ndarray:
    """Of the test's steps. One with few observations would win or lose by chance."""
    seen = np.isfinite(trial.observed).sum(axis=1)
    fair = np.flatnonzero(trial.test & (seen >= np.median(seen[trial.test]) / 2))
    return fair[np.argsort(rms(forecast - trial.observed, 1)[fair], kind="stable")[[0, -1]]]


def _dataset(trial: Trial, model: JointMap, forecast: np.ndarray) -> xr.Dataset:
    predictors, targets, cases = trial.predictors, trial.targets, _best_and_worst(trial, forecast)
    suffixes, variables = grid_suffixes(targets.sites | predictors.sites), {}

    def add(side: Side, key: str, values: np.ndarray, *dims: str) -> None:
        for name, part in side.split(values).items():
            field = trial.fields[name]
            variables[f"{key}_{name}"] = on_sites(part, field.sites, dims, suffixes[name], units=field.meta.units)

    for side, nodes in ((predictors, model.predictors), (targets, model.targets)):
        add(side, "nodes", side.physical(nodes), "pattern")
        add(side, "mean", side.mean)
        add(side, "scale", side.scale)
    add(targets, "spread", targets.physical(np.sqrt(model.variance), centred=True), "pattern")
    add(targets, "error", rms((forecast - trial.observed)[trial.test], 0))
    add(targets, "observed", trial.observed[cases], "case")
    add(targets, "forecast", forecast[cases], "case")
    attrs = {
        "settings": trial.settings.model_dump_json(),
        "temperature": model.temperature,
        "step": trial.times.step,
        "calendar": trial.times.calendar,
    }
    coords = {"pattern": np.arange(len(model.targets)) + 1, "case": trial.times.text_at(cases)}
    return xr.Dataset(variables, coords, attrs)


def fit_forecast(settings: SomForecast, predictors: Mapping[str, Source], targets: Mapping[str, Source]) -> Result:
    trial = Trial(settings, predictors, targets)
    shapes, sizes = sorted({settings.shape, *settings.sizes}, key=lambda shape: (np.prod(shape), shape)), []
    for (rows, columns), candidate in zip(shapes, list(ordered_map(trial.fit, shapes)), strict=True):
        by_map = trial.by_map(candidate)
        sizes += [{"shape": f"{rows}x{columns}", "nodes": rows * columns, **row} for row in trial.scores(by_map)]
        if (rows, columns) == settings.shape:
            model, forecasts = candidate, by_map | trial.by_rivals()
    soft = trial.targets.physical(forecasts["soft"])
    tables = {
        "errors": pd.DataFrame(trial.scores(forecasts)).assign(units=targets[settings.targets[0]].meta.units),
        "sizes": pd.DataFrame(sizes),
        "steps": _steps(trial, model, forecasts),
        "pairs": _pairs(trial, model),
        **_veering(trial, soft),
    }
    return Result(
        settings, tables, {"forecast": _dataset(trial, model, trial.targets.physical(forecasts[settings.shown]))}
    )
