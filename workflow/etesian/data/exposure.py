"""How many years of events a record is worth."""

import numpy as np
from scipy.special import gammaincinv

from etesian.data.cadence import DAY, MEAN_MONTH
from etesian.data.times import MONTH, Times
from etesian.methods.events.exceedances import Exceedances
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.significance import Estimate

DATES = 13 * 32
LEAP_DAY = 2 * 32 + 29


def record_years(times: Times, events: Exceedances, site: np.ndarray, step: np.ndarray) -> np.ndarray:
    """For each site, the counted events over their yearly rate. `site` and `step` say where those fall.

    Each stands for one in as many years as the site has values on its day of the year. So twenty winters are twenty
    years, and days on which no event falls do not matter.
    """
    _, first, day = np.unique(times.seconds // DAY, return_index=True, return_inverse=True)
    date = times.month * 32 + times.day * (times.pace <= DAY)
    years = group_sums(events.on_steps(day, len(first)).observed, date[first], DATES)
    if DAY < times.pace < MONTH:
        years *= times.pace / MEAN_MONTH
    years[LEAP_DAY] = np.maximum(years[LEAP_DAY], years[LEAP_DAY - 1])
    # Stray days, such as two in March beside forty winters, are counted with the season.
    most = years.max(axis=0)
    years = np.where((years <= 2) & (years < most / 4), most, years)
    return ratio(np.bincount(site, None, events.width), np.bincount(site, 1 / years[date[step], site], events.width))


def return_periods(years: float, reaching: np.ndarray) -> Estimate:
    """Of what is reached so many times in a record, with the exact interval of a Poisson count."""
    low, high = years / gammaincinv(reaching + 1, 0.975), years / gammaincinv(reaching, 0.025)
    return Estimate(years / reaching, low, high)
