"""Features from an autoencoder for each field, trained in bounded memory and taken up after a kill."""

import logging
import os
import tempfile
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from etesian.config.features import AutoencoderFeatures
from etesian.data.field import Field
from etesian.data.meeting import common_steps_of
from etesian.data.sites import Sites, block_centres
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.numerics.parallel import slices
from etesian.methods.reduction.eof import array_loaders, blocks_of, leading_modes
from etesian.planning.identity import digest
from etesian.planning.jobs import Job
from etesian.planning.places import CHECKPOINTS
from etesian.storage.field_store import open_field
from etesian.storage.result_files import grid_suffixes, on_sites, write_csv
from etesian.support.atomic import atomically, remove

log = logging.getLogger(__name__)
BASELINE_VALUES = 2**25
SPLITS = ("training", "validation", "test")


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
    squares, count = np.sum([(np.nansum(own**2), np.isfinite(own).sum()) for own in parts], axis=0)
    return float(np.sqrt(squares / count))


def _train(name: str, images: Shuffleable, splits: list[np.ndarray], node: Any, seed: int, checkpoint: Path) -> Any:
    training = torch_methods().Training(images.shape, node.learning_rate, node.batch_size, seed)
    if checkpoint.exists():
        with np.load(checkpoint) as state:
            training.resume(dict(state))
        log.info(f"'{name}' goes on after epoch {len(training.history)}")
    for epoch in training.epochs(images, splits[0], splits[1], node.epochs, node.patience):
        errors = training.history[-1] * images.scale
        if not np.isfinite(errors).all():
            raise StudyError("training diverged; lower learning_rate")
        with atomically(checkpoint) as scratch, scratch.open("wb") as file:
            np.savez(file, allow_pickle=False, **training.state())
        log.info(f"'{name}', epoch {epoch} of {node.epochs}: RMS error {errors[0]:.4g}, in validation {errors[1]:.4g}")
    return training


def _encode(
    name: str, field: Field, images: Shuffleable, training: Any, example: np.ndarray, suffix: str
) -> dict[str, Any]:
    methods, sites = torch_methods(), field.sites
    network = methods.restored(images.shape, training.best)
    original = images(example)[0].astype(np.float32)
    rebuilt = np.where(np.isnan(original), np.nan, methods.apply(network, images, example)[0])
    maps = np.array([original, rebuilt]) * images.scale + images.mean
    scaling = {"mean": images.mean, "scale": images.scale}
    return {
        f"weights_{name}": xr.DataArray(training.best, dims=f"weight_{name}", attrs=scaling),
        f"example_{name}": on_sites(
            maps.reshape(2, -1)[:, sites.cells], sites, ["stage"], suffix, units=field.meta.units
        ),
        f"code_{name}": xr.DataArray(
            methods.apply(network.encode, images, example).reshape(network.code_shape),
            dims=[f"row_{name}", f"column_{name}"],
        ),
    }


def autoencoder_features(
    job: Job, node: AutoencoderFeatures, out: Path
) -> tuple[Times, dict[str, tuple[np.ndarray, Sites, float]], dict[str, Any]]:
    """The times; each field's codes, their places and the share of variance they keep; and the model."""
    methods, fields = torch_methods(), {name: open_field(job.input("fields", name)) for name in node.fields}
    times, index = common_steps_of(fields)
    chosen, folder = times.steps_within(node), CHECKPOINTS / digest([job.target, job.identity, job.fetched()])
    suffixes = grid_suffixes({name: field.sites for name, field in fields.items()})
    folder.mkdir(parents=True, exist_ok=True)
    model: dict[str, Any] = {}
    parts, losses, errors, present = {}, [], [], np.ones(len(chosen), bool)
    for name, field in fields.items():
        try:
            if field.sites.grid_lat is None or field.meta.circular or len(chosen) < 30:
                raise StudyError("the network needs a grid, 30 steps and no directions; use method eof")
            images = Shuffleable(field, index[name][chosen], folder)
            numbers = np.flatnonzero(images.present)
            splits = np.split(numbers, [int(0.8 * len(numbers)), int(0.9 * len(numbers))])
            training = _train(name, images, splits, node, job.settings["seed"], folder / f"{name}.npz")
        except StudyError as error:
            raise StudyError(f"field '{name}': {error}") from None
        network = methods.restored(images.shape, training.best)
        codes, present = methods.apply(network.encode, images, np.arange(len(chosen))), present & images.present
        baseline = _eof_rebuilder(images, splits[0], codes.shape[1])
        for split, own in zip(SPLITS, splits, strict=True):
            both = np.array([methods.rms_error(network, images, own), _rms(baseline, own)]) * images.scale
            errors.append([name, split, len(own), *both, codes.shape[1], field.meta.units])
        loss = pd.DataFrame(training.history * images.scale, columns=SPLITS[:2])
        losses.append(loss.assign(field=name, epoch=loss.index + 1)[["field", "epoch", *SPLITS[:2]]])
        # The liveliest of the first held-out steps, so that radiation is not shown at night.
        example = splits[1][[np.nanstd(images(splits[1][:48]).astype(float), axis=(1, 2)).argmax()]]
        model |= _encode(name, field, images, training, example, suffixes[name])
        model[f"example_{name}"].attrs["time"] = times[chosen].text()[example[0]]
        parts[name] = codes, block_centres(field.sites, network.shrink)[0], 1 - (errors[-3][3] / images.scale) ** 2
        images.file.close()
    write_csv(pd.concat(losses), out / "loss.csv")
    write_csv(
        pd.DataFrame(errors, columns=["field", "split", "steps", "autoencoder", "eofs", "size", "units"]),
        out / "errors.csv",
    )
    remove(folder)
    return times[chosen][present], {name: (codes[present], *rest) for name, (codes, *rest) in parts.items()}, model  # type: ignore[misc]
