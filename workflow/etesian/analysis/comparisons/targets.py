"""The target of a model and of the reference, as two series that can be compared."""

import logging

import numpy as np

from etesian.analysis.comparisons.models import Run, Sides
from etesian.analysis.events.found import Block
from etesian.analysis.events.scanning import counted_steps, scan
from etesian.config.comparisons import ComparisonsNode
from etesian.config.events import Base, EventsNode
from etesian.data.field import MemoryField, Source
from etesian.data.times import DAY
from etesian.data.units import conversion
from etesian.errors import StudyError
from etesian.sources.derived.mapped import regridded
from etesian.sources.derived.means import mean_series, sites_with_data

log = logging.getLogger(__name__)


def means(reference: Source, model: Source) -> Sides[MemoryField]:
    """Over the reference's sites that both have, and in its units."""
    if (model.times.step < DAY) != (reference.times.step < DAY):
        raise StudyError("one target is daily and the other is not; give both the same daily setting")
    if bool(model.meta.units) != bool(reference.meta.units):
        raise StudyError("one target states its units and the other none; give it units")
    factor, offset = conversion(model.meta.units, reference.meta.units)
    weights = reference.sites.area * sites_with_data(reference, reference.sites.area)
    if np.isnan(reference.sites.lat).any() or len(model.sites) == 1:
        mean = mean_series(model, model.sites.area)
    else:
        model = regridded(model, reference.sites)
        shared = weights * sites_with_data(model, weights)
        if (lost := 1 - shared.sum() / weights.sum()) > 0:
            log.warning(f"a model's target lacks {lost:.0%} of the reference's area; both are averaged over the rest")
        mean, weights = mean_series(model, shared), shared
    modelled = MemoryField(mean.values * np.float64(factor) + offset, mean.times, mean.sites, reference.meta)
    return Sides(mean_series(reference, weights), modelled)


def _own_rule(rule: EventsNode, run: Run, months: np.ndarray) -> EventsNode:
    """Each percentile comes from the shared months and, unless the base has dates, from the compared years."""
    base, times = rule.base or Base(), run.patterns.times[run.is_used]
    shared: dict[str, object] = {"months": np.intersect1d(base.months or months, months).tolist()}
    if not (base.start or base.end):
        shared |= {"start": f"{times.year[0]:04}-01-01", "end": f"{times.year[-1]:04}-12-31"}
    return rule.model_copy(update={"base": base.model_copy(update=shared)})


def indicators(
    settings: ComparisonsNode, rule: EventsNode, series: Sides[MemoryField], runs: Sides[Run]
) -> Sides[MemoryField]:
    """1 for an event and 0 for none."""

    def indicator(series: MemoryField, block: Block) -> MemoryField:
        times = series.times[counted_steps(series, rule)]
        found = block.events.on_each_step(len(times))
        return MemoryField(np.where(found.observed, found.events, np.nan), times, series.sites, series.meta)

    if rule.percentile and settings.threshold == "own":
        observed_in, modelled_in = (one.times.month[np.isfinite(one.values[:, 0])] for one in series)
        months = np.intersect1d(observed_in, modelled_in)
        (observed,), (modelled,) = (
            scan(one, _own_rule(rule, run, months)) for one, run in zip(series, runs, strict=True)
        )
    else:
        (observed,) = scan(series.reference, rule)
        (modelled,) = scan(series.model, rule, observed.threshold.item() if rule.percentile else None)
    return Sides(indicator(series.reference, observed), indicator(series.model, modelled))
