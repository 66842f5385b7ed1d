"""The chance of an event that each newly classified step brings."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.patterns.classification import Classification
from etesian.analysis.result import Result, Tables
from etesian.data.times import DAY
from etesian.errors import StudyError
from etesian.methods.statistics.slots import Slots

log = logging.getLogger(__name__)
MOST_UNUSUAL = 0.1
"""An ensemble with a larger share of unusual members gets no mean, since those may be the ones that matter."""


def _stored(link: Result) -> xr.Dataset:
    """A link in format 1 has its chances by month alone, in its table."""
    if "chances" in link.datasets:
        return link.datasets["chances"]
    table = link.tables["probabilities"]
    rows = table.assign(hour=table.get("hour", 0), part=0).set_index(["hour", "month", "part", "pattern", "region"])
    chance = rows.probability.to_xarray().sel(region=table.region.unique().tolist())
    trend = xr.ones_like(chance["region"], float).expand_dims(year=[0])
    return xr.Dataset({"chance": chance, "trend": trend}, attrs={"is_sub_daily": "hour" in table})


def _chances(name: str, stored: xr.Dataset, found: Classification) -> np.ndarray:
    """Members × steps × regions. Beyond the link's record, its trend is held."""
    times, slots = found.times, Slots(stored["month"].values, stored["hour"].values, stored.sizes["part"])
    if times.step >= DAY and stored.attrs["is_sub_daily"]:
        raise StudyError(f"link '{name}' gives chances by the hour, and the new fields are daily; set links: []")
    slot = slots.of(times.month, times.day, times.hour)
    chance = stored["chance"].values.reshape(len(slots), found.count, -1)
    if unknown := int(((slot < 0) | np.isnan(chance).all(axis=(1, 2))[slot]).sum()):
        log.warning(
            f"{unknown} of {len(slot)} steps lie in months or hours that link '{name}' lacks, and get no chance"
        )
    usual = chance[slot, np.atleast_2d(found.labels)]
    trend = np.transpose([np.interp(times.year + times.phase, stored["year"], own) for own in stored["trend"].values.T])
    return np.where(slot[:, None] >= 0, usual * trend / (1 - usual + usual * trend), np.nan)


def probabilities(
    found: Classification, is_unusual: np.ndarray, has_none: np.ndarray, links: Mapping[str, Result]
) -> Tables:
    """`has_none` marks the steps that get none, such as the unusual ones. An ensemble also gets its mean."""
    steps, tables = pd.DataFrame(found.rows()).assign(unusual=1.0 * is_unusual.ravel()), []
    for name, link in links.items():
        stored = _stored(link)
        chance = np.where(has_none[..., None], np.nan, _chances(name, stored, found))
        table = steps.merge(pd.DataFrame({"link": name, "region": stored["region"].values}), how="cross")
        tables.append(
            table.assign(probability=chance.ravel())[[*found.rows(), "link", "region", "probability", "unusual"]]
        )
    if not tables:
        return {}
    if found.members:
        by_step = pd.concat(tables).groupby(["time", "link", "region"], sort=False, as_index=False)
        mean = by_step[["probability", "unusual"]].mean()
        tables.append(mean.assign(member="mean", probability=mean.probability.mask(mean.unusual > MOST_UNUSUAL)))
    return {"probabilities": pd.concat(tables, ignore_index=True)}
