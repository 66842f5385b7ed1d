"""Regions of sites whose extremes are alike."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.events.result import Events
from etesian.analysis.regions.result import Regions, regions_of
from etesian.config.base import fixed
from etesian.config.regions import KMeansRegions
from etesian.data.event_record import EventRecord
from etesian.errors import StudyError
from etesian.methods.classify.kmeans import elbow_and_choice
from etesian.methods.classify.models import numbered
from etesian.methods.reduction.preparation import spread

log = logging.getLogger(__name__)
MAX_VALUES = 2**27
"""Tails are read at fewer quantile levels where they would take more than 512 MB."""


class Tails(NamedTuple):
    quantiles: np.ndarray
    """Sites with events × levels, each level scaled from 0 to 1."""
    means: np.ndarray


def _tails(record: EventRecord) -> Tails:
    used = record.counts > 0
    levels = min(int(record.counts.max()), max(100, MAX_VALUES // int(used.sum())))
    quantiles, means, row = np.empty((used.sum(), levels), np.float32), np.empty(used.sum()), 0
    for part in record.map(
        lambda sites, events: Tails(events.quantiles(levels)[used[sites]], events.means()[used[sites]])
    ):
        rows = slice(row, row + len(part.means))
        quantiles[rows], means[rows], row = part.quantiles, part.means, rows.stop
    quantiles -= quantiles.min(axis=0)
    quantiles /= spread(quantiles, "minmax").astype(np.float32)
    return Tails(quantiles, means)


def by_extremes(settings: KMeansRegions, events: Events) -> Regions:
    record, k = events.record, fixed(settings.k)
    sites, used = record.sites, record.counts > 0
    if used.sum() < (k or 1):
        raise StudyError(
            f"k = {settings.k} is more than the {used.sum()} sites with events; lower k, or ease the threshold"
        )
    if not used.all():
        log.info(f"{(~used).sum()} sites have no events and belong to no region")
    tails, weight = _tails(record), sites.area[used]
    clustering, curve = elbow_and_choice(tails.quantiles, k, settings.k_max, settings.starts, settings.random_seed)
    level = np.bincount(clustering.labels, weight * tails.means) / np.bincount(clustering.labels, weight)
    region = np.full(len(sites), -1)
    region[used] = clustering.ordered_by(level).labels
    means = xr.DataArray(np.sort(level)[::-1], dims="name", attrs={"units": record.units})
    return regions_of(
        settings, sites, region, numbered(len(level)), variables={"mean": means}, tables={"elbow": pd.DataFrame(curve)}
    )
