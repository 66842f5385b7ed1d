"""Apply a fitted joint map to new predictors."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.forecasts.sides import Side, filtered
from etesian.analysis.result import Result
from etesian.config.forecasts import AppliedForecast
from etesian.data.field import Source
from etesian.data.labelled import off_sites, on_sites
from etesian.data.meeting import common_steps_of, refuse_other_steps
from etesian.data.times import Times
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.classify.forecasting import JointMap
from etesian.sources.derived.mapped import regridded


class Saved:
    """The sides and the map in a forecast's dataset."""

    def __init__(self, forecast: Result) -> None:
        self.dataset, predictors, targets = (
            forecast.datasets["forecast"],
            forecast.settings.predictors,
            forecast.settings.targets,
        )
        self.predictors, self.targets = self._side(predictors), self._side(targets)
        self.model = JointMap(
            self.predictors.scaled(self._joined("nodes", predictors)),
            self.targets.scaled(self._joined("nodes", targets)),
            self.targets.scaled(self._joined("spread", targets) + self.targets.mean) ** 2,
            self.dataset.attrs["temperature"],
        )

    def _joined(self, key: str, names: list[str]) -> np.ndarray:
        return np.concatenate([off_sites(self.dataset[f"{key}_{name}"]).values for name in names], axis=-1)

    def _side(self, names: list[str]) -> Side:
        sites = {name: off_sites(self.dataset[f"mean_{name}"]).sites for name in names}
        return Side(sites, self._joined("mean", names), self._joined("scale", names))

    def units(self, name: str) -> str:
        return self.dataset[f"mean_{name}"].attrs["units"]


def _read(settings: AppliedForecast, saved: Saved, predictors: Mapping[str, Source]) -> tuple[Times, np.ndarray]:
    """On the training's sites, and in its units."""
    fields = {name: regridded(predictors[name], sites) for name, sites in saved.predictors.sites.items()}
    times, index = common_steps_of(fields)
    refuse_other_steps(next(iter(fields)), times, saved.dataset.attrs["step"])
    steps, parts = times.steps_within(settings), []
    for name, field in fields.items():
        factor, offset = conversion(field.meta.units, saved.units(name))
        parts.append(field.read(index[name][steps]) * factor + offset)
    return times[steps], np.hstack(parts)


def apply_forecast(settings: AppliedForecast, forecast: Result, predictors: Mapping[str, Source]) -> Result:
    settings.check_fitted(forecast.settings)
    saved, lowpass = Saved(forecast), forecast.settings.lowpass
    times, values = _read(settings, saved, predictors)
    x = saved.predictors.scaled(filtered(values, times, lowpass, np.zeros(len(times))))
    if not (known := np.isfinite(x).any(axis=1)).any():
        raise StudyError(f"the new predictors have no values, or no stretch as long as the lowpass of {lowpass}")
    times, targets, (mean, spread) = times[known], saved.targets, saved.model.soft(x[known])
    variables = {
        name + ending: on_sites(part.astype(np.float32), targets.sites[name], ["time"], units=saved.units(name))
        for ending, array in (("", targets.physical(mean)), ("_spread", targets.physical(spread, centred=True)))
        for name, part in targets.split(array).items()
    }
    steps = pd.DataFrame({"time": times.text(), "pattern": saved.model.units(x[known]) + 1})
    return Result(settings, {"steps": steps}, {"forecast": xr.Dataset(variables, {"time": times.coordinate()})})
