"""The models of targeted patterns that have each left out some years, which classify forecasts for those years."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from etesian.methods.classify.models import Model


def folds_dataset(models: Sequence[Model]) -> xr.Dataset:
    """Their sizes differ, so each array has dimensions of its own."""
    arrays = {f"{key}_{fold}": values for fold, model in enumerate(models) for key, values in model.arrays().items()}
    return xr.Dataset(
        {name: ([f"{name}_axis{axis}" for axis in range(values.ndim)], values) for name, values in arrays.items()},
        attrs={"folds": len(models)},
    )


def fold_arrays(dataset: xr.Dataset, fold: int) -> dict[str, np.ndarray]:
    names = (str(name).rpartition("_") for name in dataset)
    return {key: dataset[f"{key}_{own}"].values for key, _, own in names if own == str(fold)}
