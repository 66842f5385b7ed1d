"""Refuses maps that can be no weather, in forecasts and hindcasts alike."""

import numpy as np

from etesian.analysis.outlooks.batches import Batch
from etesian.data.field import Source
from etesian.data.times import DAY
from etesian.data.units import is_height_or_temperature, measure_of
from etesian.errors import StudyError

BEYOND_WEATHER = 3
"""No weather lies so many times as far from its pattern as any in the training."""
FOREIGN_RESIDUAL, LONGEST_RECORD = 4, 4 * DAY
"""Nor do most maps have so many times the training's most outside the features, or more than that for so long."""
SMOOTH, ROUGH = 1.8, 1.3
"""In `smoothness`: a training field above the first has no forecast below the second."""
CHECK = "check the forecast's variable, level and units"


def must_vary(source: Source) -> bool:
    """Whether it is a map of pressure, height or temperature."""
    meta = source.meta
    has_systems = measure_of(meta.units) == "pressure" or is_height_or_temperature(meta.units)
    return has_systems and len(source.sites) > 3 and meta.quantity is None and meta.kind != "total"


def are_flat(maps: np.ndarray) -> np.ndarray:
    """The sites run along the last axis."""
    is_flat = ~(np.abs(maps[..., 0] - maps[..., -1]) > 0)
    suspects = maps[is_flat]
    is_flat[is_flat] = (np.fmax.reduce(suspects, axis=-1) == np.fmin.reduce(suspects, axis=-1)) & (
        np.isfinite(suspects).sum(axis=-1) > 3
    )
    return is_flat


def refuse_flat(batch: Batch, is_flat: np.ndarray) -> None:
    batch.refuse(is_flat, "has one value everywhere")


def probed_leads(count: int) -> np.ndarray:
    """Marks the few that are searched for noise, which would take long on all."""
    return np.arange(count) % max(1, count // 4) == 0


def refuse_noise(batch: Batch, is_rough: np.ndarray, is_present: np.ndarray) -> None:
    """One map can be rough by nature, as with a small storm on a coarse grid, so a member's must mostly be."""
    is_probed = is_present & probed_leads(len(batch.leads))
    is_noise = 2 * is_rough.sum(axis=2, keepdims=True) > is_probed.sum(axis=2, keepdims=True)
    batch.refuse(is_rough & is_noise, "is noise: neighbouring points are unrelated, as they are not in training")


def refuse_turned(batch: Batch, is_turned: np.ndarray) -> None:
    if is_turned.any():
        raise StudyError(
            f"the maps of {batch.start_in_words(int(is_turned.argmax()))} fit the training's far better when turned "
            "upside down; check the order of their latitudes"
        )


def refuse_far(batch: Batch, farness: np.ndarray) -> None:
    if (is_beyond := farness > BEYOND_WEATHER).any():
        far = farness[is_beyond][0]
        batch.refuse(is_beyond, f"lies {far:.1f} times as far from its pattern as any step in training", CHECK)


def foreign_starts(batch: Batch, foreignness: np.ndarray, is_present: np.ndarray) -> str | None:
    """The error for the first start that is mostly unlike the training's maps, if there is one."""
    has_lead = is_present.any(axis=1)
    span = np.where(has_lead, batch.leads, 0).max(axis=1) - batch.leads[has_lead.argmax(axis=1)]
    limit = np.where(span >= LONGEST_RECORD, 1, FOREIGN_RESIDUAL)[:, None, None]
    is_foreign = 2 * ((foreignness > limit) & is_present).sum(axis=(1, 2)) > is_present.sum(axis=(1, 2))
    if not is_foreign.any():
        return None
    return (
        f"most maps of {batch.start_in_words(int(is_foreign.argmax()))} are unlike anything in training; {CHECK}. "
        "If it is the model's bias, set remove_bias with its own hindcasts"
    )
