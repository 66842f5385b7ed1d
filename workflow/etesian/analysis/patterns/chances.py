"""The chance of an event that each newly classified step brings."""

import logging
from collections.abc import Mapping

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.patterns.classification import Classification
from etesian.analysis.result import Result, Tables
from etesian.data.times import DAY, Times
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


class Chances:
    """A link's, for each region."""

    def __init__(self, name: str, link: Result) -> None:
        self.name, self.stored = name, _stored(link)
        self.slots = Slots(self.stored["month"].values, self.stored["hour"].values, self.stored.sizes["part"])
        self.regions: list[str] = self.stored["region"].values.tolist()

    def slot(self, times: Times) -> np.ndarray:
        if times.step >= DAY and self.stored.attrs["is_sub_daily"]:
            raise StudyError(
                f"link '{self.name}' gives chances by the hour, and the new fields are daily; set links: []"
            )
        return self.slots.of(times.month, times.day, times.hour)

    def trend(self, times: Times) -> np.ndarray:
        """Steps × regions: factors on the odds. Beyond the link's record they are held."""
        years, each_region = self.stored["year"], self.stored["trend"].values.T
        return np.transpose([np.interp(times.year + times.phase, years, own) for own in each_region])

    def _at(self, by_slot: np.ndarray, times: Times, slot: np.ndarray) -> np.ndarray:
        trend = np.where(slot[:, None] >= 0, self.trend(times), np.nan)
        return by_slot * trend / (1 - by_slot + by_slot * trend)

    def of(self, times: Times, labels: np.ndarray) -> np.ndarray:
        """Labels run over steps along their last axis, and the result has one more for the regions."""
        slot, chance = self.slot(times), self.stored["chance"].values
        chance = chance.reshape(len(self.slots), *chance.shape[-2:])
        return self._at(chance[slot, labels], times, slot)

    def usual(self, times: Times) -> np.ndarray:
        """Steps × regions."""
        slot = self.slot(times)
        return self._at(self.stored["usual"].values.reshape(len(self.slots), -1)[slot], times, slot)


def probabilities(
    found: Classification, is_unusual: np.ndarray, has_none: np.ndarray, links: Mapping[str, Result]
) -> Tables:
    """`has_none` marks the steps that get none, such as the unusual ones. An ensemble also gets its mean."""
    steps, tables = pd.DataFrame(found.rows()).assign(unusual=1.0 * is_unusual.ravel()), []
    for name, link in links.items():
        chances = Chances(name, link)
        known = chances.of(found.times, np.atleast_2d(found.labels))
        if unknown := int(np.isnan(known).all(axis=(0, 2)).sum()):
            log.warning(
                f"{unknown} of {len(found.times)} steps lie in months or hours that link '{name}' lacks, and "
                "get no chance"
            )
        chance = np.where(has_none[..., None], np.nan, known)
        table = steps.merge(pd.DataFrame({"link": name, "region": chances.regions}), how="cross")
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
