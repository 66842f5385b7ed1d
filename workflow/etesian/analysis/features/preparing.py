"""Bring fields onto shared steps, and remove and scale what the features' settings ask."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from etesian.config.features import BaseFeatures
from etesian.data.blocks import map_blocks, shares_memory
from etesian.data.calendars import regressors_at
from etesian.data.field import Field
from etesian.data.meeting import common_steps_of
from etesian.data.sites import gaussian_weight
from etesian.data.times import Times
from etesian.errors import StudyError
from etesian.methods.reduction.eof import Blocks, array_loaders
from etesian.methods.reduction.preparation import Preparation, Regressors, fill_gaps

log = logging.getLogger(__name__)
IN_MEMORY_VALUES = 2**28
"""A prepared field up to 1 GB is held. A larger one, or one that other processes work on, is read for each pass."""
BLOCK_VALUES = 2**25


def removed_at(settings: BaseFeatures, times: Times, trained: Times) -> Regressors:
    return regressors_at(times, trained, settings.anomaly, settings.detrend == "linear")


class Survey(NamedTuple):
    has_values: np.ndarray
    """For each step."""
    gaps: np.ndarray
    """For each site."""


class Reader:
    """A field's values at chosen steps, in blocks of sites that are kept if they fit in memory."""

    def __init__(self, field: Field, steps: np.ndarray) -> None:
        self.field, self.steps, self.rows = field, steps, np.arange(len(steps))
        self.blocks = field.column_blocks(BLOCK_VALUES // len(steps))
        self.holds = len(steps) * field.width <= IN_MEMORY_VALUES and shares_memory()
        self._held: dict[int, np.ndarray] = {}

    def raw(self, columns: slice) -> np.ndarray:
        block = self._held.get(columns.start)
        if block is None:
            block = self.field.read(self.steps, columns)
        if self.holds:
            self._held[columns.start] = block
        return block if len(self.rows) == len(block) else block[self.rows]

    def forget(self, columns: slice) -> None:
        self._held.pop(columns.start, None)

    @cached_property
    def survey(self) -> Survey:
        """Of all its steps."""

        def block(columns: slice) -> Survey:
            values = self.raw(columns)
            if not np.isnan(values.max()):
                return Survey(np.ones(len(values), bool), np.zeros(values.shape[1], int))
            is_gap = np.isnan(values)
            return Survey(~is_gap.all(axis=1), is_gap.sum(axis=0))

        has_values, gaps = zip(*map_blocks(block, self.blocks), strict=True)
        return Survey(np.any(has_values, axis=0), np.concatenate(gaps))

    def gaps(self) -> np.ndarray:
        """Each site's, in the chosen rows."""
        has_values, gaps = self.survey
        if has_values.sum() == len(self.rows) or not gaps.any():
            return gaps - (~has_values).sum()
        return np.concatenate(list(map_blocks(lambda c: np.isnan(self.raw(c)).sum(axis=0), self.blocks)))


@dataclass(frozen=True)
class Prepared:
    reader: Reader
    blocks: Blocks
    kept: np.ndarray
    preparation: Preparation
    squares: np.ndarray
    """Each step's sum of squares."""
    domain_mean: np.ndarray
    """For each step, the uniform departure that comes nearest to the field's own."""

    def on_all_sites(self, values: np.ndarray) -> np.ndarray:
        full = np.full((*values.shape[:-1], len(self.kept)), np.nan, values.dtype)
        full[..., self.kept] = values
        return full


def _usable_sites(name: str, reader: Reader, settings: BaseFeatures) -> np.ndarray:
    gaps = reader.gaps()
    alive = gaps < len(reader.rows)
    kept = alive if settings.gaps != "drop" else gaps == 0
    if 2 * kept.sum() < alive.sum():
        raise StudyError(
            f"{(alive & ~kept).sum()} of {alive.sum()} sites of '{name}' have gaps; set gaps: mean, or a shorter span"
        )
    if 10 * (nearly_whole := (~kept & (100 * gaps <= len(reader.rows))).sum()) > alive.sum():
        raise StudyError(
            f"{nearly_whole} of {alive.sum()} sites of '{name}' would be left out for gaps in at most 1% of their "
            "steps; set gaps: mean"
        )
    if dropped := np.flatnonzero(alive & ~kept).tolist():
        lat, lon = reader.field.sites.lat[dropped[0]], reader.field.sites.lon[dropped[0]]
        log.warning(f"{len(dropped)} sites of '{name}' have gaps and are left out, the first at {lat:g}, {lon:g}")
    return kept


def prepare(name: str, reader: Reader, settings: BaseFeatures, regressors: Regressors) -> Prepared:
    kept, area = _usable_sites(name, reader, settings), reader.field.sites.area
    columns, solve = regressors.columns, regressors.solver()
    weight = np.sqrt(area) if settings.weights == "coslat" else np.ones(len(area))
    if settings.focus:
        weight = weight * gaussian_weight(reader.field.sites.lat, reader.field.sites.lon, settings.focus)
    offset: np.ndarray | None = None

    def clean(block: slice) -> np.ndarray:
        values = reader.raw(block) if kept[block].all() else reader.raw(block)[:, kept[block]]
        values = fill_gaps(values, regressors) if settings.gaps != "drop" else values
        return values if offset is None else (values - offset[:, None]).astype(np.float32)

    def fit(block: slice) -> tuple[Preparation, np.ndarray, np.ndarray, list]:
        values = clean(block)
        fitted = Preparation.fit(values, columns, solve, settings.scale, weight[block][kept[block]])
        reader.forget(block)
        loaders = array_loaders(values) if reader.holds else [lambda: fitted.apply(clean(block), columns)]
        return (
            fitted,
            np.einsum("ij,ij->i", values, values, dtype=float),
            values @ fitted.factor.astype(np.float32),
            loaders,
        )

    blocks = [block for block in reader.blocks if kept[block].any()]
    if settings.detrend == "area-mean":
        offset = np.sum(list(map_blocks(lambda b: clean(b) @ area[b][kept[b]], blocks)), axis=0) / area[kept].sum()
    fits, squares, sums, loaders = zip(*map_blocks(fit, blocks), strict=True)
    preparation = Preparation(
        np.hstack([part.coefficients for part in fits]), np.hstack([part.factor for part in fits])
    )
    shape = (len(columns), int(kept.sum()))
    each_step = np.sum(squares, axis=0)
    matrix = Blocks([load for part in loaders for load in part], shape, each_step.sum(), map_blocks)
    domain_mean = np.sum(sums, axis=0, dtype=float) / (preparation.factor @ preparation.factor or 1)
    return Prepared(reader, matrix, kept, preparation, each_step, domain_mean)


def shared_steps(settings: BaseFeatures, fields: Mapping[str, Field]) -> tuple[Times, dict[str, Reader]]:
    times, index = common_steps_of(fields)
    chosen = times.within(settings)
    if chosen.sum() < 2:
        raise StudyError(f"months, start and end leave {chosen.sum()} of the steps from {times.span()}; widen them")
    readers = {name: Reader(field, index[name][chosen]) for name, field in fields.items()}
    present = np.ones(chosen.sum(), bool)
    for name, reader in readers.items():
        if fields[name].meta.circular:
            raise StudyError(f"'{name}' holds directions, which have no EOFs; use the wind's components")
        present &= reader.survey.has_values
        if present.sum() < 2:
            raise StudyError(f"'{name}' has no values at the times that the fields share; check its source")
        # One field in memory at a time.
        if len(fields) > 1 and sum(len(r.steps) * r.field.width for r in readers.values()) > IN_MEMORY_VALUES:
            for block in reader.blocks:
                reader.forget(block)
    if not present.all():
        log.warning(f"{(~present).sum()} steps at which a field has no value at all are left out")
    for reader in readers.values():
        reader.rows = np.flatnonzero(present)
    return times[chosen][present], readers
