"""Features that are sums over the prepared sites: EOFs, block means, or the sites themselves."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from etesian.analysis.features.preparing import IN_MEMORY_VALUES, Prepared, prepare, removed_at, shared_steps
from etesian.analysis.features.result import Encoder, Features, Part, Reading, Samples, Uniform, joined, ordinary
from etesian.analysis.features.warming import rises_with_warming
from etesian.analysis.running import Arrays
from etesian.config.features import BaseFeatures, BlockFeatures, EofFeatures, RawFeatures
from etesian.data.field import Field, array_digest
from etesian.data.labelled import grid_suffixes, off_sites, on_sites, times_of
from etesian.data.sites import Sites, block_centres
from etesian.data.times import DAY
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.numerics.parallel import ordered_map
from etesian.methods.reduction.eof import Modes, leading_modes, modes_by_eofs
from etesian.methods.reduction.preparation import Preparation
from etesian.methods.statistics.contingency import ratio

log = logging.getLogger(__name__)
MOST_RAW_VALUES = 2**29
FOREIGN_SHARE = 0.4
"""A foreign map has at least this share of its variance outside the features."""


@dataclass(frozen=True)
class Reduction:
    """Of one prepared field."""

    scores: np.ndarray
    components: np.ndarray | None = None
    """Features × kept sites."""
    places: Sites | None = None
    divisor: float = 1


def _part(name: str, prepared: Prepared, reduction: Reduction, suffix: str) -> Part:
    field, preparation = prepared.reader.field, prepared.preparation
    model, explained = {}, np.ones(1)
    if reduction.components is not None:
        squares = reduction.scores**2
        explained = squares.sum(axis=0) / prepared.blocks.squares
        loadings = prepared.on_all_sites(reduction.components.astype(np.float32))
        residual = prepared.squares - squares.sum(axis=1)
        sizes = {"largest_residual": residual.max(), "mean_residual": residual.mean()}
        model[f"eof_{name}"] = on_sites(loadings, field.sites, [f"mode_{name}"], suffix, **sizes)
    removed, factor = map(prepared.on_all_sites, (preparation.coefficients, preparation.factor))
    model[f"removed_{name}"] = on_sites(removed, field.sites, ["regressor"], suffix, units=field.meta.units)
    model[f"factor_{name}"] = on_sites(factor, field.sites, [], suffix)
    response = preparation.factor if reduction.components is None else reduction.components @ preparation.factor
    uniform = Uniform(prepared.domain_mean, response) if rises_with_warming(field.meta) else None
    return Part(reduction.scores, explained, model, reduction.places, reduction.divisor, uniform)


def linear_features(
    settings: BaseFeatures, fields: Mapping[str, Field], reduce: Callable[[str, Prepared], Reduction]
) -> Features:
    """One field is prepared and held at a time."""
    times, readers = shared_steps(settings, fields)
    regressors = removed_at(settings, times, times)
    suffixes, parts = grid_suffixes({name: field.sites for name, field in fields.items()}), {}
    for name in fields:
        prepared = prepare(name, readers.pop(name), settings, regressors)
        try:
            parts[name] = _part(name, prepared, reduce(name, prepared), suffixes[name])
        except UnfitInput as error:
            raise StudyError(f"field '{name}': {error}") from None
        del prepared
    return joined(settings, times, parts, fields)


def of_modes(name: str, modes: Modes, divisor: float = 1) -> Reduction:
    log.info(f"{len(modes.variance)} modes explain {modes.explained.sum():.1%} of '{name}'")
    return Reduction(modes.scores, modes.components, divisor=divisor)


def by_eofs(settings: EofFeatures, fields: Mapping[str, Field]) -> Features:
    solve = modes_by_eofs if settings.engine == "eofs" else leading_modes
    return linear_features(
        settings, fields, lambda name, prepared: of_modes(name, solve(prepared.blocks, *settings.size(name)))
    )


def raw(settings: RawFeatures, fields: Mapping[str, Field]) -> Features:
    def all_sites(_: str, prepared: Prepared) -> Reduction:
        (steps, sites), reader, kept = prepared.blocks.shape, prepared.reader, prepared.kept
        if steps * sites > MOST_RAW_VALUES:
            raise UnfitInput(f"{steps:,} steps of {sites:,} sites pass 2 GB; use method eof, or a stride")
        scores = prepared.blocks.whole()
        if settings.gaps == "keep":
            scores[np.isnan(reader.field.read(reader.steps[reader.rows])[:, kept])] = np.nan
        return Reduction(scores, places=Sites(reader.field.sites.lat[kept], reader.field.sites.lon[kept]))

    return linear_features(settings, fields, all_sites)


def _block_means(prepared: Prepared, size: int) -> Reduction:
    """Times the root of their number of points, which keeps distances as they are."""
    sites = prepared.reader.field.sites
    if sites.grid_lat is None:
        raise UnfitInput("blocks need a grid; use method raw or eof")
    centres, block = block_centres(sites, size)
    used, block = np.unique(block[prepared.kept], return_inverse=True)
    if len(used) * len(block) > IN_MEMORY_VALUES:
        raise UnfitInput(f"{len(used):,} blocks are too many; raise size")
    root = np.sqrt(np.bincount(block, minlength=len(used))).astype(np.float32)
    components = (block == np.arange(len(used))[:, None]) / root[:, None]
    scores, start = np.zeros((prepared.blocks.shape[0], len(used))), 0
    for values in ordered_map(lambda load: load(), prepared.blocks.loaders):
        scores += values @ components[:, start : start + values.shape[1]].T
        start += values.shape[1]
    return Reduction(scores, components, Sites(centres.lat[used], centres.lon[used]))


def by_blocks(settings: BlockFeatures, fields: Mapping[str, Field]) -> Features:
    return linear_features(settings, fields, lambda _, prepared: _block_means(prepared, settings.size))


def _end_to_end(parts: list[Arrays]) -> Arrays:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


class Preparer(Encoder):
    """Puts new data on the training sites, and prepares them as the training data were."""

    def prepared(self, name: str, new: Reading) -> Iterator[np.ndarray]:
        """Batches of steps × members × sites."""
        return self._preparing(name, new)(new.steps)

    def _by_year(self, name: str, new: Reading, purpose: Any, summed: Callable[[np.ndarray], Arrays]) -> Arrays:
        """What `summed` makes of each prepared batch, end to end. A year that was worked on before is not read."""
        preparing = cache(partial(self._preparing, name, new))

        def compute(steps: np.ndarray) -> Arrays:
            return _end_to_end([summed(values) for values in preparing()(steps)])

        if not isinstance(new.field, Field):
            return compute(new.steps)
        years = np.split(new.steps, new.field.year_edges(new.steps))
        if not (self.remember and new.field.is_worth_remembering(new.steps)):
            return _end_to_end(list(map(compute, years)))
        arrays = [self.model[key].values for key in (f"removed_{name}", f"factor_{name}", "time")]
        trained = [name, self.model.attrs["settings"], array_digest(*arrays), purpose]
        return _end_to_end([self.remember([trained, new.field.digest_of(own)], partial(compute, own)) for own in years])

    def _preparing(self, name: str, new: Reading) -> Callable[[np.ndarray], Iterator[np.ndarray]]:
        """What prepares any of its steps."""
        from etesian.sources.derived.mapped import regridded

        field, settings, trained, removed = (
            new.field,
            self.settings,
            times_of(self.model),
            self.model[f"removed_{name}"],
        )
        (coefficients, grid), (factor, _) = off_sites(removed), off_sites(self.model[f"factor_{name}"])
        kept = ~np.isnan(factor)
        if (field.times.step < DAY) != (trained.step < DAY) and settings.anomaly:
            raise StudyError(f"the new '{name}' and the training data are not both daily; give one of them daily: mean")
        if settings.anomaly and (untrained := sorted(set(new.times.month.tolist()) - set(trained.month.tolist()))):
            raise StudyError(
                f"the seasonal cycle of '{name}' was not fitted to the months {untrained}; "
                "leave them out of months, or train on them too"
            )
        is_same = grid.digest == field.sites.digest
        source = (
            field
            if is_same
            else regridded(
                field, Sites(grid.lat[kept], grid.lon[kept], None if grid.names is None else grid.names[kept])
            )
        )
        gain, offset = conversion(field.meta.units, removed.attrs["units"])
        preparation, area = Preparation(coefficients[:, kept], factor[kept]), grid.area[kept]

        def batches(steps: np.ndarray) -> Iterator[np.ndarray]:
            for rows in source.batches(len(steps)):
                values = source.read(steps[rows]).reshape(rows.stop - rows.start, -1, len(source.sites))
                values = values[..., kept] if is_same and not kept.all() else values
                shift = np.full(values.shape[:2], float(offset))
                if settings.detrend == "area-mean":
                    shift = -gain * np.nansum(values * area, axis=-1) / np.maximum(~np.isnan(values) @ area, 1e-30)
                columns = removed_at(settings, field.times[steps[rows]], trained).columns
                values, gaps = preparation.applied_to_members(values, columns, gain, shift)
                is_empty = gaps == len(area)
                if gaps[~is_empty].any():
                    is_gap = np.isnan(values) & ~is_empty[..., None]
                    is_lacking = is_gap[~is_empty].all(axis=0)
                    if settings.gaps == "drop" and field.has_gaps_judged and not is_lacking.any():
                        values[gaps > 0], is_gap[:] = np.nan, False
                    elif settings.gaps == "drop" and not is_lacking.any():
                        step, _, site = np.argwhere(is_gap)[0]
                        raise StudyError(
                            f"the new '{name}' has a gap on {field.times.text_at(steps[rows])[step]} at "
                            f"{grid.lat[kept][site]:g}, {grid.lon[kept][site]:g}, which the features cannot take; "
                            "fit them with gaps: mean, or leave that step out"
                        )
                    elif settings.gaps == "drop" or (settings.gaps == "mean" and is_lacking.mean() > 0.5):
                        raise StudyError(
                            f"the new '{name}' ({field.sites.describe()}) lacks values at training sites "
                            f"({grid.describe()}); widen its area, or narrow that of the training field"
                        )
                    values[is_gap] = np.nan if settings.gaps == "keep" else 0
                yield values

        return batches

    def bias(self, name: str, reference: Reading | None) -> np.ndarray | float:
        """The mean prepared map, which is zero for the training data."""
        total, count = 0, 0
        for values in self.prepared(name, reference) if reference else ():
            total, count = (
                total + np.nansum(values, axis=(0, 1), dtype=float),
                count + (~np.isnan(values)).sum(axis=(0, 1)),
            )
        return total / np.maximum(count, 1)

    def _factor(self, name: str) -> np.ndarray:
        factor, _ = off_sites(self.model[f"factor_{name}"])
        return factor[~np.isnan(factor)]

    def domain_mean(self, name: str, new: Reading) -> np.ndarray:
        factor = self._factor(name)

        def means(values: np.ndarray) -> Arrays:
            return {"mean": ratio(np.nansum(values, axis=1) @ factor, np.isfinite(values).sum(axis=1) @ factor**2)}

        return self._by_year(name, new, "domain mean", means)["mean"]

    def departures(self, name: str, new: Reading, reference: Reading | None, shift: np.ndarray) -> Iterator[np.ndarray]:
        bias, factor, done = self.bias(name, reference), self._factor(name), 0
        for values in self.prepared(name, new):
            if reference or shift.any():
                values -= bias + shift[done : done + len(values), None, None] * factor
            done += len(values)
            yield values

    def encode(self, name: str, new: Reading, reference: Reading | None, shift: np.ndarray) -> Samples:
        return ordinary(np.concatenate(list(self.departures(name, new, reference, shift))))


class Projector(Preparer):
    def encode(self, name: str, new: Reading, reference: Reading | None, shift: np.ndarray) -> Samples:
        loadings = self.model[f"eof_{name}"]
        components, _ = off_sites(loadings)
        components = components[:, ~np.isnan(components[0])]
        bias, factor = self.bias(name, reference), self._factor(name)

        def sums(values: np.ndarray) -> Arrays:
            if reference:
                values -= bias
            scores = (values.reshape(-1, values.shape[-1]) @ components.T).reshape(*values.shape[:2], -1)
            return {"scores": scores, "squares": np.vecdot(values, values), "along": values @ factor.astype(np.float32)}

        found = self._by_year(name, new, ["scores", array_digest(components, np.asarray(bias))], sums)
        # The shift changes with each new year, so it is taken off the sums and not off the maps.
        scores = found["scores"] - shift[:, None, None] * (components @ factor)
        whole = found["squares"] + shift[:, None] * (shift[:, None] * (factor @ factor) - 2 * found["along"])
        residual, largest = whole * (1 - 1e-4) - np.vecdot(scores, scores), loadings.attrs["largest_residual"]
        foreignness = np.where(residual > FOREIGN_SHARE * whole, residual / max(largest, 1e-30), 0)
        outside = residual.clip(0) / max(loadings.attrs.get("mean_residual", np.inf), 1e-30)
        return ordinary(scores)._replace(is_unusual=residual > largest, foreignness=foreignness, outside=outside)
