"""Each field's mean for each pattern, and the share of its variance that the patterns explain."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result
from etesian.analysis.running import Shelf, Shelves
from etesian.config.patterns import refuse_anomaly_names
from etesian.data.blocks import map_blocks
from etesian.data.field import Field, array_digest
from etesian.data.labelled import grid_suffixes, on_sites
from etesian.data.meeting import meeting
from etesian.data.sites import Sites
from etesian.data.times import DAY
from etesian.errors import StudyError
from etesian.methods.statistics.composites import Composite, Grouping, Totals
from etesian.methods.statistics.lifts import resampling_blocks
from etesian.methods.statistics.significance import false_discovery_rate

log = logging.getLogger(__name__)
MOST_FOLDS = 12
"""Years are dealt into so many groups, whose scatter tells how sure an anomaly is."""


def coordinate_suffixes(sites: Mapping[str, Sites]) -> dict[str, str]:
    """Refuses a field that is named as one of the coordinates."""
    suffixes = grid_suffixes(sites)
    maps = [on_sites(np.zeros(len(sites[name])), sites[name], suffix=suffixes[name]) for name in sites]
    if clash := {"pattern", *(str(name) for array in maps for name in (*array.coords, *array.dims))} & set(sites):
        raise StudyError(f"the field name '{clash.pop()}' is that of a coordinate in composites.nc; rename the field")
    return suffixes


def _meets(found: Classification, name: str, field: Field, required: bool) -> bool:
    try:
        if field.meta.members != found.members:
            raise StudyError("it and the patterns have different ensemble members")
        meeting(found.times, field.times)
    except StudyError as error:
        if required:
            raise StudyError(f"composites of '{name}': {error}") from None
        log.info(f"no composite of '{name}': {error}")
        return False
    return True


class _Summing:
    """A shelf keeps the sums of all years but the last, which hold for as long as their values and labels do."""

    def __init__(self, grouping: Grouping, field: Field, steps: np.ndarray, shelf: Shelf | None) -> None:
        self.grouping, self.field, self.steps, self.shelf = grouping, field, steps, shelf
        self.before_last_year = field.before_last_year(steps) if shelf else 0

    def _origin(self, rows: int) -> str:
        groups = (part[..., :rows] for part in (self.grouping.labels, self.grouping.strata, self.grouping.folds))
        return self.field.digest_of(self.steps[:rows]) + array_digest(*groups)

    def _add(self, totals: Totals, sites: slice, start: int, stop: int) -> None:
        self.grouping.add(totals, sites, self.field.stream_between(self.steps, sites, start, stop))

    def of(self, sites: slice) -> tuple[np.ndarray, np.ndarray]:
        totals, seen = self.grouping.no_totals(sites.stop - sites.start), 0
        held = self.shelf.get(str(sites.start)) if self.shelf else None
        if held and held["rows"] <= self.before_last_year and held["origin"] == self._origin(int(held["rows"])):
            totals, seen = Totals(*(held[name] for name in Totals._fields)), int(held["rows"])
        if self.shelf and seen < self.before_last_year:
            self._add(totals, sites, seen, self.before_last_year)
            seen = self.before_last_year
            mark = {"rows": np.array(seen), "origin": np.array(self._origin(seen))}
            self.shelf.put(str(sites.start), totals._asdict() | mark)
        self._add(totals, sites, seen, len(self.steps))
        return self.grouping.sums(totals)


def _composite(found: Classification, name: str, field: Field, by_month: bool, shelves: Shelves | None) -> Composite:
    classified, steps = meeting(found.times, field.times)
    labels, strata = np.atleast_2d(found.labels)[:, classified], found.times.strata[classified] * by_month
    folds = resampling_blocks(found.years[classified], found.times.month[classified]) % MOST_FOLDS
    grouping = Grouping(labels, strata, folds, found.count, len(field.sites), field.meta.circular)
    blocks, shelf = field.column_blocks(grouping.block_width), None
    if shelves and field.is_worth_remembering(steps):
        shape = [found.count, grouping.layers, grouping.fold_count, field.width]
        shelf = shelves([name, shape, [block.start for block in blocks]])
    return Composite(grouping, blocks, map_blocks(_Summing(grouping, field, steps, shelf).of, blocks))


def _examples(found: Classification, field: Field, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The values and times of random steps, as patterns × examples. Of an ensemble, the first member is shown."""
    classified, steps = meeting(found.times, field.times)
    labels, shuffled = np.atleast_2d(found.labels)[0, classified], np.random.default_rng(0).permutation(len(steps))
    values, times = (
        np.full((found.count, count, len(field.sites)), np.nan, np.float32),
        np.full((found.count, count), "", "U19"),
    )
    chosen = {
        row: (pattern, place)
        for pattern in range(found.count)
        for place, row in enumerate(shuffled[labels[shuffled] == pattern][:count])
    }
    distinct, which = np.unique(steps[list(chosen)], return_inverse=True)
    places = tuple(np.transpose(list(chosen.values())))
    values[places] = field.read(distinct)[which, : len(field.sites)]
    times[places] = np.array(field.times[distinct].text(field.times.step < DAY))[which]
    return values, times


def composites(
    patterns: Patterns,
    fields: Mapping[str, Field],
    required: bool,
    anomalies_from: str = "month",
    examples: int = 0,
    shelves: Shelves | None = None,
) -> Result:
    """Unless they are `required`, fields that the patterns do not meet are left out."""
    refuse_anomaly_names(fields)
    found = patterns.classification
    # The classified fields come first, and so keep the plain names lat and lon.
    names = sorted(fields, key=lambda name: [*patterns.fields, name].index(name))
    names = [name for name in names if _meets(found, name, fields[name], required)]
    suffixes = coordinate_suffixes({name: fields[name].sites for name in names})
    maps, explained = {}, []
    for name in names:
        sites, units = fields[name].sites, fields[name].meta.units
        composite = _composite(found, name, fields[name], anomalies_from == "month", shelves)
        for key, values in ((name, composite.mean()), (f"{name}_anomaly", composite.anomaly())):
            maps[key] = on_sites(values.astype(np.float32), sites, ["pattern"], suffixes[name], units=units)
        q = false_discovery_rate(composite.p_values()).astype(np.float32)
        maps[f"{name}_anomaly_q"] = on_sites(q, sites, ["pattern"], suffixes[name])
        if examples:
            shown, times = _examples(found, fields[name], examples)
            maps[f"{name}_example"] = on_sites(shown, sites, ["pattern", "example"], suffixes[name], units=units)
            maps[f"{name}_example_time"] = xr.DataArray(times, dims=("pattern", "example"))
        explained.append(composite.explained_variation(sites.area))
    dataset = (
        found.legend()
        .drop_vars(["name", "frequency"])
        .assign(maps)
        .assign_attrs(fields=" ".join(names), anomalies_from=anomalies_from)
    )
    table = pd.DataFrame({"field": names, "explained_variation": explained})
    return Result(patterns.settings, {"explained": table}, {"composites": dataset})
