"""Features from an autoencoder for each field, trained in bounded memory and taken up after a kill."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.features.result import Encoder, Features, Part, Reading, Samples, Uniform, joined, ordinary
from etesian.analysis.features.warming import rises_with_warming
from etesian.analysis.running import Workspace
from etesian.config.features import AutoencoderFeatures
from etesian.data.field import Field
from etesian.data.labelled import grid_suffixes, off_sites, on_sites
from etesian.data.meeting import common_steps_of
from etesian.data.sites import block_centres
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods.numerics.parallel import slices
from etesian.methods.reduction.eof import array_loaders, blocks_of, leading_modes
from etesian.methods.statistics.contingency import ratio
from etesian.sources.derived.mapped import regridded
from etesian.support.atomic import atomically, remove

log = logging.getLogger(__name__)
BASELINE_VALUES = 2**25


class Splits(NamedTuple):
    """The numbers of each one's images."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def torch_methods() -> ModuleType:
    try:
        from etesian.methods.reduction import autoencoder
    except ModuleNotFoundError as error:
        raise StudyError(f"the autoencoder needs PyTorch ({error}); run `pip install torch`") from None
    return autoencoder


class Shuffleable:
    """A field's scaled images as float16 in a nameless file, since a store's chunks allow no random access."""

    def __init__(self, field: Field, steps: np.ndarray, folder: Path) -> None:
        assert field.sites.grid_lat is not None
        self.shape, self.file = field.sites.grid_lat.shape, tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        slabs = [steps[first:last] for first, last in pairwise(np.searchsorted(steps, field.row_edges)) if first < last]
        training, moments, present = steps[int(0.8 * len(steps))], np.zeros(3), []
        for values in (field.read(slab[slab < training]) for slab in slabs if slab[0] < training):
            for part in (values[rows][~np.isnan(values[rows])].astype(float) for rows in field.batches(len(values))):
                moments += len(part), part.sum(), part @ part
        self.mean = moments[1] / max(moments[0], 1)
        self.scale = np.sqrt(max(moments[2] / max(moments[0], 1) - self.mean**2, 0))
        if self.scale <= 1e-7 * abs(self.mean):
            raise StudyError("it has no values that vary in the training period; check its source")
        for values in map(field.read, slabs):
            present.append(~np.isnan(np.fmax.reduce(values, axis=1)))
            for rows in field.batches(len(values)):
                self.file.write(
                    field.sites.on_grid((values[rows] - self.mean) / self.scale).astype(np.float16).tobytes()
                )
        self.file.flush()
        self.present = np.concatenate(present)

    def __call__(self, numbers: np.ndarray) -> np.ndarray:
        size = 2 * self.shape[0] * self.shape[1]
        rows = bytearray().join(os.pread(self.file.fileno(), size, size * number) for number in numbers.tolist())
        return np.frombuffer(rows, np.float16).reshape(-1, *self.shape)


def _eof_rebuilder(images: Shuffleable, train: np.ndarray, size: int) -> Callable[[np.ndarray], np.ndarray]:
    """The error of rebuilding images from as many EOFs as the code has numbers."""
    chosen = np.random.default_rng(0).permutation(train)[: max(8 * size, BASELINE_VALUES // np.prod(images.shape))]
    sample = np.nan_to_num(images(chosen).reshape(len(chosen), -1).astype(np.float32))
    blocks, mean = blocks_of(array_loaders(sample), len(sample))
    components = leading_modes(blocks, min(size, *sample.shape), max_passes=6).components

    def error(numbers: np.ndarray) -> np.ndarray:
        values = images(numbers).reshape(len(numbers), -1) - mean
        return values - np.nan_to_num(values) @ components.T @ components

    return error


def _rms(error: Callable[[np.ndarray], np.ndarray], numbers: np.ndarray) -> float:
    parts = (error(numbers[rows]) for rows in slices(len(numbers), 256))
    squares, count = np.sum([(np.nansum(part**2), np.isfinite(part).sum()) for part in parts], axis=0)
    return float(np.sqrt(squares / count))


def _train(name: str, images: Shuffleable, splits: Splits, settings: AutoencoderFeatures, checkpoint: Path) -> Any:
    training = torch_methods().Training(images.shape, settings.learning_rate, settings.batch_size, settings.random_seed)
    if checkpoint.exists():
        with np.load(checkpoint) as state:
            training.resume(dict(state))
        log.info(f"'{name}' goes on after epoch {len(training.history)}")
    for epoch in training.epochs(images, splits.training, splits.validation, settings.epochs, settings.patience):
        error, held_out = training.history[-1] * images.scale
        if not np.isfinite(error + held_out):
            raise StudyError("training diverged; lower learning_rate")
        with atomically(checkpoint) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **training.state())
        log.info(f"'{name}', epoch {epoch} of {settings.epochs}: RMS error {error:.4g}, in validation {held_out:.4g}")
    return training


def _example(
    name: str, reading: Reading, images: Shuffleable, network: Any, held_out: np.ndarray, suffix: str
) -> dict[str, xr.DataArray]:
    """The liveliest of the first held-out steps, so that radiation is not shown at night."""
    number = held_out[[np.nanstd(images(held_out[:48]).astype(float), axis=(1, 2)).argmax()]]
    methods, sites = torch_methods(), reading.field.sites
    (original,) = images(number).astype(np.float32)
    (rebuilt,) = np.where(np.isnan(original), np.nan, methods.apply(network, images, number))
    maps = (np.array([original, rebuilt]) * images.scale + images.mean).reshape(2, -1)[:, sites.cells]
    attrs = {"units": reading.field.meta.units, "time": reading.times.text()[number.item()]}
    code = methods.apply(network.encode, images, number).reshape(network.code_shape)
    return {
        f"example_{name}": on_sites(maps, sites, ["stage"], suffix, **attrs),
        f"code_{name}": xr.DataArray(code, dims=[f"row_{name}", f"column_{name}"]),
    }


def _errors(images: Shuffleable, network: Any, splits: Splits, size: int) -> pd.DataFrame:
    baseline = _eof_rebuilder(images, splits.training, size)
    return pd.DataFrame(
        {
            "split": Splits._fields,
            "steps": list(map(len, splits)),
            "autoencoder": [torch_methods().rms_error(network, images, split) * images.scale for split in splits],
            "eofs": [_rms(baseline, split) * images.scale for split in splits],
            "size": size,
        }
    )


def _mean_of_each(images: np.ndarray) -> np.ndarray:
    return ratio(np.nansum(images, axis=(1, 2), dtype=float), np.isfinite(images).sum(axis=(1, 2)))


def _uniform(images: Shuffleable, network: Any, codes: np.ndarray) -> Uniform:
    """The network is not linear, so its response is the mean of some steps'."""
    numbers, rise = np.arange(len(codes)), np.float16(0.25)
    means = np.concatenate([_mean_of_each(images(numbers[rows])) for rows in slices(len(numbers), 256)])
    some = numbers[images.present][:: max(1, len(numbers) // 256)]
    raised = torch_methods().apply(network.encode, lambda chosen: images(chosen) + rise, some)
    return Uniform(means * images.scale, (raised - codes[some]).mean(axis=0) / (float(rise) * images.scale))


@dataclass(frozen=True)
class Trained:
    """One field's network."""

    part: Part
    is_present: np.ndarray
    loss: pd.DataFrame
    errors: pd.DataFrame


def _trained(
    name: str, field: Field, steps: np.ndarray, settings: AutoencoderFeatures, scratch: Path, suffix: str
) -> Trained:
    reading, methods = Reading(field, steps), torch_methods()
    if field.sites.grid_lat is None or field.meta.circular or len(reading.steps) < 30:
        raise StudyError("the network needs a grid, 30 steps and no directions; use method eof")
    images = Shuffleable(field, reading.steps, scratch)
    with images.file:
        numbers = np.flatnonzero(images.present)
        splits = Splits(*np.split(numbers, [int(0.8 * len(numbers)), int(0.9 * len(numbers))]))
        training = _train(name, images, splits, settings, scratch / f"{name}.npz")
        network = methods.restored(images.shape, training.best)
        codes = methods.apply(network.encode, images, np.arange(len(reading.steps)))
        errors = _errors(images, network, splits, codes.shape[1]).assign(units=field.meta.units)
        example = _example(name, reading, images, network, splits.validation, suffix)
        uniform = _uniform(images, network, codes) if rises_with_warming(field.meta) else None
    weights = xr.DataArray(training.best, dims=f"weight_{name}", attrs={"mean": images.mean, "scale": images.scale})
    kept = 1 - (errors.set_index("split").autoencoder["training"] / images.scale) ** 2
    places, _ = block_centres(field.sites, network.shrink)
    loss = pd.DataFrame(training.history * images.scale, columns=["training", "validation"])
    loss.insert(0, "epoch", loss.index + 1)
    return Trained(
        Part(codes, np.array([kept]), {f"weights_{name}": weights, **example}, places, uniform=uniform),
        images.present,
        loss,
        errors,
    )


def _by_field(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, names=["field"]).reset_index(level="field").reset_index(drop=True)


def by_autoencoder(settings: AutoencoderFeatures, fields: Mapping[str, Field], workspace: Workspace) -> Features:
    torch_methods()
    times, index = common_steps_of(fields)
    chosen, suffixes = (
        times.steps_within(settings),
        grid_suffixes({name: field.sites for name, field in fields.items()}),
    )
    workspace.scratch.mkdir(parents=True, exist_ok=True)
    networks = {}
    for name, field in fields.items():
        try:
            networks[name] = _trained(name, field, index[name][chosen], settings, workspace.scratch, suffixes[name])
        except StudyError as error:
            raise StudyError(f"field '{name}': {error}") from None
    remove(workspace.scratch)
    present = np.all([network.is_present for network in networks.values()], axis=0)
    parts = {name: network.part.at(present) for name, network in networks.items()}
    tables = {
        "loss": _by_field({name: network.loss for name, network in networks.items()}),
        "errors": _by_field({name: network.errors for name, network in networks.items()}),
    }
    return joined(settings, times[chosen][present], parts, fields, tables)


class NetworkEncoder(Encoder):
    def _images(self, name: str, new: Reading, shift: np.ndarray) -> Iterator[np.ndarray]:
        """Scaled, in batches of steps × members × rows × columns."""
        weights, example = self.model[f"weights_{name}"], self.model[f"example_{name}"]
        (original, _), grid = off_sites(example)
        source, (gain, offset) = regridded(new.field, grid), conversion(new.field.meta.units, example.attrs["units"])
        for rows in source.batches(len(new.steps)):
            values = source.read(new.steps[rows]).reshape(rows.stop - rows.start, -1, len(grid)) * gain + offset
            values = np.where(np.isnan(original), np.nan, values - weights.attrs["mean"] - shift[rows, None, None])
            yield grid.on_grid(values / weights.attrs["scale"]).astype(np.float16)

    def domain_mean(self, name: str, new: Reading) -> np.ndarray:
        batches = self._images(name, new, np.zeros(len(new.steps)))
        means = [_mean_of_each(images.reshape(*images.shape[:2], -1)) for images in batches]
        return np.concatenate(means) * self.model[f"weights_{name}"].attrs["scale"]

    def encode(self, name: str, new: Reading, reference: Reading | None, shift: np.ndarray) -> Samples:
        if reference:
            raise StudyError("remove_bias does not reach into an autoencoder; correct the field, or use eof features")
        methods, codes = torch_methods(), []
        network = methods.restored(self.model[f"example_{name}"].shape[1:], self.model[f"weights_{name}"].values)
        for batch in self._images(name, new, shift):
            images = batch.reshape(-1, *batch.shape[2:])
            found = methods.apply(network.encode, images.__getitem__, np.arange(len(images)))
            found[np.isnan(images).all(axis=(1, 2))] = np.nan
            codes.append(found.reshape(*batch.shape[:2], -1))
        return ordinary(np.concatenate(codes))
