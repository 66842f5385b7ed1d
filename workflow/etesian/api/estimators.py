"""The workflow's methods as scikit-learn estimators, for arrays and DataArrays.

A DataArray's samples run along its time, or else along its first dimension; the others are flattened.
"""

from collections.abc import Iterable
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from etesian.api.dask_chunks import mapper_for, scheduler_for
from etesian.methods.classify import kmeans, som
from etesian.methods.numerics.nearest import nearest
from etesian.methods.numerics.parallel import ordered_map, slices
from etesian.methods.reduction import eof, sammon

_LAZY_VALUES = 2**24
_TRAINING_KEYS = ("steps", "sigma", "sigma_end", "learning_rate", "learning_rate_end", "decay", "neighbourhood")


def _sample_dim(data: xr.DataArray) -> Any:
    dated = (dim for dim, index in data.indexes.items() if isinstance(index, pd.DatetimeIndex | xr.CFTimeIndex))
    return "time" if "time" in data.dims else next((dim for dim in dated if dim in data.dims), data.dims[0])


def _flat(data: Any, like: xr.DataArray | None = None) -> Any:
    """Samples × features, still lazy if it was. `like` is one sample of the training data."""
    if not isinstance(data, xr.DataArray):
        return data
    dim = _sample_dim(data)
    if like is not None and set(like.dims) == set(data.dims) - {dim}:
        reordered = {
            name: index for name, index in like.indexes.items() if not index.equals(data.indexes.get(name, index))
        }
        try:
            data = data.transpose(dim, *like.dims).sel(reordered)
        except KeyError:
            raise ValueError("the data's coordinates differ from those of the training data; regrid them") from None
    data = data.transpose(dim, ...)
    return data.data.reshape(len(data), -1)


def _is_lazy(values: Any) -> bool:
    return hasattr(values, "dask")


def _like_samples(values: np.ndarray, data: Any, *dims: str) -> Any:
    if not isinstance(data, xr.DataArray):
        return values
    dim = _sample_dim(data)
    coords = {name: coord for name, coord in data.coords.items() if coord.dims == (dim,)}
    return xr.DataArray(values, dims=(dim, *dims), coords=coords)


def _seed(random_state: Any) -> int:
    return int(random_state) if isinstance(random_state, Integral) else check_random_state(random_state).randint(2**31)


def _positive(**values: Any) -> None:
    for name, value in values.items():
        if not isinstance(value, Integral) or int(value) < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}")


class _Columns(NamedTuple):
    """A matrix in blocks of columns."""

    loaders: list[eof.Loader]
    ranges: list[slice]
    rows: int
    mapper: eof.Mapper


class _Estimator(BaseEstimator):
    def _checked(self, data: Any, fitting: bool, lazy: bool = False, **options: Any) -> Any:
        if fitting:
            is_labelled = isinstance(data, xr.DataArray)
            self._template = data.isel({_sample_dim(data): 0}, drop=True) if is_labelled else None
        else:
            check_is_fitted(self)
        values = _flat(data, self._template)
        if lazy and _is_lazy(values):
            return validate_data(self, values, reset=fitting, skip_check_array=True)
        if getattr(self, "masked", False):
            options["ensure_all_finite"] = "allow-nan"
        return validate_data(self, values, reset=fitting, dtype=[np.float64, np.float32], **options)

    def _as_maps(self, rows: np.ndarray, dim: str) -> xr.DataArray:
        check_is_fitted(self)
        if self._template is None:
            return xr.DataArray(rows, dims=(dim, "feature"))
        shape, dims = (len(rows), *self._template.shape), (dim, *self._template.dims)
        return xr.DataArray(rows.reshape(shape), self._template.coords, dims)


class EOF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """Empirical orthogonal functions, with centred, unwhitened scores.

    `n_components` is a number of modes, or a fraction of the variance. Dask arrays are read block by block.
    Features that are always missing, as under a land mask, are left out and have NaN loadings.
    """

    def __init__(self, n_components: int | float = 0.9) -> None:
        self.n_components = n_components

    def _columns(self, data: Any, fitting: bool) -> _Columns:
        values = self._checked(data, fitting, True, ensure_all_finite=False, ensure_min_samples=1 + fitting)
        if not _is_lazy(values):
            return _Columns(eof.array_loaders(values), eof.column_ranges(values), len(values), ordered_map)
        dtype, chunk = np.result_type(values.dtype, np.float32), values.chunks[1][0]
        width = max(1, _LAZY_VALUES // len(values))
        # Narrow blocks of wide chunks would decode each chunk many times.
        width = width // chunk * chunk if chunk <= width else min(chunk, 4 * width)
        scheduler = scheduler_for(values)

        def loader(columns: slice) -> eof.Loader:
            return lambda: values[:, columns].astype(dtype).compute(scheduler=scheduler)

        ranges = slices(values.shape[1], width)
        return _Columns(list(map(loader, ranges)), ranges, len(values), mapper_for(values))

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        size: Any = self.n_components
        is_fraction = isinstance(size, float) and 0 < size <= 1
        if not is_fraction:
            _positive(n_components=size)
        loaders, _, rows, mapper = self._columns(X, fitting=True)
        with np.errstate(invalid="ignore"):
            blocks, self.mean_ = eof.blocks_of(loaders, rows, mapper)
        if np.isnan(self.mean_).any():
            masked = np.concatenate(list(mapper(lambda load: np.isnan(load()).all(axis=0), loaders)))
            if len(gappy := np.flatnonzero(np.isnan(self.mean_) & ~masked)):
                raise ValueError(f"feature {gappy[0]} holds NaN or inf among its values; fill them, or mask all of it")
        modes = eof.leading_modes(blocks, *((None, size) if is_fraction else (size, None)))
        self.n_components_ = self._n_features_out = len(modes.variance)
        self.components_ = np.full((self.n_components_, len(self.mean_)), np.nan)
        self.components_[:, ~np.isnan(self.mean_)] = modes.components
        self.explained_variance_, self.explained_variance_ratio_ = modes.variance, modes.explained
        return _like_samples(modes.scores, X, "mode")

    def transform(self, X: Any) -> Any:
        loaders, ranges, rows, mapper = self._columns(X, fitting=False)
        mean, components = self.mean_, self.components_

        def project(part: tuple[eof.Loader, slice]) -> np.ndarray:
            load, columns = part
            kept = ~np.isnan(mean[columns])
            return (load()[:, kept] - mean[columns][kept]) @ components[:, columns][:, kept].T

        scores = sum(mapper(project, list(zip(loaders, ranges, strict=True))), np.zeros((rows, self.n_components_)))
        if not np.isfinite(scores).all():
            raise ValueError("the data hold NaN or inf where the training data had values; fill them")
        return _like_samples(scores, X, "mode")

    def inverse_transform(self, X: Any) -> Any:
        check_is_fitted(self)
        values = np.asarray(X) @ self.components_ + self.mean_
        if not isinstance(X, xr.DataArray):
            return values
        return self._as_maps(values, _sample_dim(X)).assign_coords(_like_samples(values[:, 0], X).coords)

    def maps(self) -> xr.DataArray:
        """The EOFs on the training data's coordinates."""
        return self._as_maps(self.components_, "mode")


class _Clusterer(ClusterMixin, _Estimator):
    cluster_centers_: np.ndarray

    def predict(self, X: Any) -> Any:
        """Each sample's nearest centre, counted from 0 as in scikit-learn."""
        return _like_samples(nearest(self._checked(X, fitting=False), self.cluster_centers_)[0], X)

    def fit_predict(self, X: Any, y: Any = None) -> Any:
        return _like_samples(self.fit(X).labels_, X)

    def maps(self) -> xr.DataArray:
        """The centres on the training data's coordinates."""
        return self._as_maps(self.cluster_centers_, "pattern")


class KMeans(_Clusterer):
    """k-means++, the best of `n_init` starts, with clusters numbered by falling frequency."""

    def __init__(self, n_clusters: int = 8, n_init: int = 10, random_state: Any = 0) -> None:
        self.n_clusters = n_clusters
        self.n_init = n_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        _positive(n_clusters=self.n_clusters, n_init=self.n_init)
        samples = self._checked(X, fitting=True)
        found = kmeans.kmeans(samples, self.n_clusters, self.n_init, _seed(self.random_state)).by_frequency()
        self.cluster_centers_, (self.labels_, distance) = found.centres, nearest(samples, found.centres)
        self.inertia_ = float(distance @ distance)
        return self


class SOM(_Clusterer):
    """A self-organising map, with nodes numbered row by row.

    `steps` counts passes over the data in batch training, and single samples in online training.
    `decay="asymptotic"` is MiniSom's schedule. With `masked`, batch training leaves NaN out of distances.
    """

    def __init__(
        self,
        shape: tuple[int, int] = (3, 3),
        training: str = "batch",
        steps: int | None = None,
        random_state: Any = 0,
        *,
        sigma: float | None = None,
        sigma_end: float | None = None,
        learning_rate: float = 0.5,
        learning_rate_end: float | None = None,
        decay: str = "geometric",
        neighbourhood: str = "gaussian",
        topology: str = "rectangular",
        n_init: int = 1,
        masked: bool = False,
    ) -> None:
        self.shape = shape
        self.training = training
        self.steps = steps
        self.random_state = random_state
        self.sigma = sigma
        self.sigma_end = sigma_end
        self.learning_rate = learning_rate
        self.learning_rate_end = learning_rate_end
        self.decay = decay
        self.neighbourhood = neighbourhood
        self.topology = topology
        self.masked = masked
        self.n_init = n_init

    def fit(self, X: Any, y: Any = None) -> Self:
        rows, columns = self.shape
        _positive(rows=rows, columns=columns, n_init=self.n_init, steps=1 if self.steps is None else self.steps)
        training = som.Training(self.training, **{key: getattr(self, key) for key in _TRAINING_KEYS})
        lattice = som.Lattice((rows, columns), self.topology)
        samples, seed = self._checked(X, fitting=True), _seed(self.random_state)
        found = som.fit_som(samples, lattice, [training], self.n_init, seed, self.masked)
        self.cluster_centers_, self.labels_ = found.centres, found.labels
        self.quantization_error_, self.topographic_error_ = found.quantization_error, found.topographic_error
        return self


class Sammon(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """A Sammon map on a plane. `transform` places new samples on the fixed map.

    Of more than `max_samples` samples, landmarks are mapped and the rest placed; `stress_` is then estimated
    from a sample of pairs, and `landmark_stress_` is that among the landmarks.
    """

    def __init__(self, max_samples: int = sammon.MAX_SAMPLES) -> None:
        self.max_samples = max_samples

    def fit(self, X: Any, y: Any = None) -> Self:
        _positive(max_samples=self.max_samples)
        found = sammon.fit_sammon(self._checked(X, fitting=True), self.max_samples)
        self._map, self.embedding_, self._n_features_out = found.map, found.embedding, 2
        self.stress_, self.landmark_stress_ = found.stress, found.landmark_stress
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return _like_samples(self.fit(X).embedding_, X, "axis")

    def transform(self, X: Any) -> Any:
        samples = self._checked(X, fitting=False)
        return _like_samples(self._map.place(samples), X, "axis")


def elbow(X: Any, ks: Iterable[int] = range(1, 11), n_init: int = 10, random_state: Any = 0) -> pd.Series:
    """k-means' inertia for each k. The result's `attrs["knee"]` is the k that `k: auto` would take."""
    ks = sorted(set(ks))
    _positive(k=min(ks, default=0), n_init=n_init)
    samples = np.asarray(_flat(X))
    if samples.ndim != 2:
        raise ValueError(f"X must be samples × features, but has shape {samples.shape}")
    samples = samples.astype(np.result_type(samples.dtype, np.float32), copy=False)
    inertia = [found.inertia for found in kmeans.cluster(samples, ks, n_init, _seed(random_state))]
    curve = pd.Series(inertia, pd.Index(ks, name="k"), name="inertia")
    curve.attrs["knee"] = kmeans.knee(ks, inertia)
    return curve
