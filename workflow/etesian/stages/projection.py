"""Features of new data, with the training run's climatology, scaling and EOFs."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from pydantic import TypeAdapter

from etesian.config.features import FeaturesNode
from etesian.data.field import Source
from etesian.data.sites import Sites
from etesian.data.times import DAY
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.reduction.preparation import Preparation
from etesian.methods.reduction.sammon import SammonMap
from etesian.sources.derived.mapped import regridded
from etesian.stages.encoding import torch_methods
from etesian.stages.preparing import cycle_columns
from etesian.storage.result_files import off_sites, read_netcdf, times_of


class Projector:
    def __init__(self, folder: Path) -> None:
        self.model: xr.Dataset = read_netcdf(folder / "features.nc")
        self.node: Any = TypeAdapter(FeaturesNode).validate_python(json.loads(self.model.attrs["settings"]))
        self.trained = times_of(self.model)

    def _prepared(self, name: str, field: Source, steps: np.ndarray) -> Iterator[np.ndarray]:
        """Batches of steps × members × sites, on the training sites and ready for projection."""
        removed = self.model[f"removed_{name}"]
        (coefficients, grid), (factor, _) = off_sites(removed), off_sites(self.model[f"factor_{name}"])
        kept = ~np.isnan(factor)
        if (field.times.step < DAY) != (self.trained.step < DAY) and self.node.anomaly:
            raise StudyError(f"the new '{name}' and the training data are not both daily; give one of them daily: mean")
        same = grid.digest == field.sites.digest
        source = field if same else regridded(field, Sites(grid.lat[kept], grid.lon[kept]))
        gain, offset = conversion(field.meta.units, removed.attrs["units"])
        preparation, area = Preparation(coefficients[:, kept], factor[kept]), grid.area[kept]
        span = self.trained.seconds[0], self.trained.seconds[-1]
        for rows in source.batches(len(steps)):
            values = source.read(steps[rows]).reshape(rows.stop - rows.start, -1, len(source.sites))
            values = (values[..., kept] if same else values) * np.float64(gain) + offset
            if self.node.detrend == "area-mean":
                values -= (np.nansum(values * area, axis=-1) / np.maximum(~np.isnan(values) @ area, 1e-30))[..., None]
            columns = cycle_columns(self.node, field.times[steps[rows]], span, self.trained.step < DAY)
            for member in range(values.shape[1]):
                preparation.apply(values[:, member], columns)
            gaps = np.isnan(values)
            empty = gaps.all(axis=-1)
            if self.node.gaps == "drop" and gaps[~empty].any():
                raise StudyError(
                    f"the new '{name}' ({field.sites.describe()}) lacks values at training sites "
                    f"({grid.describe()}); widen its area, or narrow that of the training field"
                )
            values[gaps & ~empty[..., None]] = np.nan if self.node.gaps == "keep" else 0
            yield values

    def _encoded(self, name: str, field: Source, steps: np.ndarray) -> np.ndarray:
        weights, example, methods = self.model[f"weights_{name}"], self.model[f"example_{name}"], torch_methods()
        known, grid = off_sites(example)
        source, (gain, offset) = regridded(field, grid), conversion(field.meta.units, example.attrs["units"])
        network, codes = methods.restored(example.shape[1:], weights.values), []
        for rows in source.batches(len(steps)):
            values = source.read(steps[rows]).reshape(-1, len(grid)) * gain + offset
            values = np.where(np.isnan(known[0]), np.nan, values - weights.attrs["mean"]) / weights.attrs["scale"]
            images = grid.on_grid(values).astype(np.float16)
            found = methods.apply(network.encode, images.__getitem__, np.arange(len(images)))
            found[np.isnan(values).all(axis=1)] = np.nan
            codes.append(found.reshape(rows.stop - rows.start, -1, found.shape[1]))
        return np.concatenate(codes)

    def bias(self, name: str, field: Source, steps: np.ndarray) -> np.ndarray:
        """The mean prepared map, which is zero for the training data."""
        if f"weights_{name}" in self.model:
            raise StudyError("remove_bias does not reach into an autoencoder; correct the field, or use eof features")
        total, count = 0, 0
        for values in self._prepared(name, field, steps):
            total, count = total + np.nansum(values, axis=(0, 1)), count + (~np.isnan(values)).sum(axis=(0, 1))
        return total / np.maximum(count, 1)

    def project(
        self, name: str, field: Source, steps: np.ndarray, bias: np.ndarray | float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Steps × members × modes, and whether more lies outside the modes than in any training step."""
        if f"weights_{name}" in self.model:
            found = self._encoded(name, field, steps)
            return found, np.zeros(found.shape[:2], bool)
        if f"eof_{name}" not in self.model:
            found = np.concatenate([values - bias for values in self._prepared(name, field, steps)])
            return found, np.zeros(found.shape[:2], bool)
        components = off_sites(self.model[f"eof_{name}"])[0]
        components = components[:, ~np.isnan(components[0])].astype(float)
        scores, squares = [], []
        for values in self._prepared(name, field, steps):
            values -= bias
            scores.append(values @ components.T)
            squares.append((values**2).sum(axis=-1))
        found, size = np.concatenate(scores), np.concatenate(squares)
        return found, size * (1 - 1e-4) - (found**2).sum(axis=-1) > self.model[f"eof_{name}"].attrs["largest_residual"]

    def features(self, scores: list[np.ndarray]) -> np.ndarray:
        """From each field's projections: scaled as in training, and placed on the map if there is one."""
        found = (np.concatenate(scores, axis=-1) - self.model["score_shift"].values) / self.model[
            "score_divisor"
        ].values
        if "landmarks" not in self.model:
            return found
        return sammon_map(self.model).place(found.reshape(-1, found.shape[-1])).reshape(*found.shape[:2], 2)


def sammon_map(features: xr.Dataset) -> SammonMap:
    return SammonMap(*(features[key].values for key in ("landmarks", "places", "counts")))
