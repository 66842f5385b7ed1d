"""Each step's label, and the model that gave it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.data.labelled import times_of
from etesian.data.times import Times
from etesian.methods.classify.models import numbered

_MODEL = "model_"
_OPTIONAL = {
    "distance": ("time",),
    "means": ("pattern", "feature"),
    "plane": ("time", "axis"),
    "places": ("pattern", "axis"),
    "fold_labels": ("fold", "time"),
    "steady_labels": ("time",),
    "one_sided_labels": ("side", "time"),
    "membership": ("fit", "time", "pattern"),
    "numbers": ("pattern",),
}


@dataclass
class Classification:
    times: Times
    labels: np.ndarray
    """From 0. An ensemble has a row for each member."""
    names: list[str]
    years: np.ndarray
    """Each step's season, the unit of folds and of resampling."""
    attrs: dict[str, Any] = field(default_factory=dict)
    members: list[str] = field(default_factory=list)
    distance: np.ndarray | None = None
    means: np.ndarray | None = None
    """The points in feature space from which distances are measured."""
    plane: np.ndarray | None = None
    places: np.ndarray | None = None
    """Where the steps and the classes lie on a map, if there is one."""
    fold_labels: np.ndarray | None = None
    """If it was fitted to events: all steps' labels from each fit without some years, which are dealt out in turn."""
    steady_labels: np.ndarray | None = None
    """If it has heights or temperatures: honest labels without the slow shift of the domain's mean."""
    one_sided_labels: np.ndarray | None = None
    """If it sees the steps around each: honest labels without those before, and without those after."""
    membership: np.ndarray | None = None
    """Soft labels of the one fit, or of each fit without some years."""
    numbers: np.ndarray | None = None
    """If it keeps an earlier model's numbers: the label of each of its own model's classes."""
    model: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return len(self.names)

    @property
    def honest_labels(self) -> np.ndarray:
        """Labels that have not seen their own year's events."""
        if self.fold_labels is None:
            return self.labels
        fit = np.unique(self.years, return_inverse=True)[1] % len(self.fold_labels)
        return self.fold_labels[fit, np.arange(len(self.times))]

    def labels_for(self, lag: float) -> np.ndarray:
        """Honest labels that have not looked toward events which come so much later."""
        if not lag or self.one_sided_labels is None:
            return self.honest_labels
        return self.one_sided_labels[int(lag > 0)]

    def legend(self) -> xr.Dataset:
        """What a file of maps by pattern needs, to be drawn."""
        frequency = np.bincount(self.labels.ravel(), minlength=self.count) / self.labels.size
        variables = {"name": ("pattern", self.names), "frequency": ("pattern", frequency)}
        layout = {key: value for key, value in self.attrs.items() if key == "layout"}
        return xr.Dataset(variables, {"pattern": np.arange(1, self.count + 1)}, layout)

    def rows(self) -> dict[str, Any]:
        """The columns that name each label's step."""
        time = np.tile(self.times.text(), max(1, len(self.members)))
        return {"time": time} | ({"member": np.repeat(self.members, len(self.times))} if self.members else {})

    def dataset(self) -> xr.Dataset:
        steps = ("member", "time") if self.members else ("time",)
        variables: dict[str, Any] = {"label": (steps, self.labels + 1), "season": ("time", self.years)}
        for key, dims in _OPTIONAL.items():
            if (values := getattr(self, key)) is not None:
                variables[key] = (steps if dims == ("time",) else dims, values + 1 if "labels" in key else values)
        for key, values in self.model.items():
            variables[_MODEL + key] = ([f"{key}_{axis}" for axis in range(values.ndim)], values)
        coords = {"time": self.times.coordinate()} | ({"member": self.members} if self.members else {})
        return self.legend().assign(variables).assign_coords(coords).assign_attrs(self.attrs)

    def table(self) -> pd.DataFrame:
        distance = np.nan if self.distance is None else self.distance.ravel()
        table = self.rows() | {"pattern": self.labels.ravel() + 1, "distance": distance}
        if self.names != numbered(self.count):
            table["name"] = np.array(self.names)[self.labels.ravel()]
        return pd.DataFrame(table)

    @classmethod
    def of(cls, dataset: xr.Dataset) -> Classification:
        members = dataset["member"].values.tolist() if "member" in dataset.dims else []
        optional: dict[str, Any] = {key: dataset[key].values for key in _OPTIONAL if key in dataset}
        optional |= {key: values - 1 for key, values in optional.items() if "labels" in key}
        model = {str(key)[len(_MODEL) :]: array.values for key, array in dataset.items() if str(key).startswith(_MODEL)}
        labels, names = dataset["label"].values - 1, dataset["name"].values.tolist()
        return cls(
            times_of(dataset), labels, names, dataset["season"].values, dataset.attrs, members, model=model, **optional
        )
