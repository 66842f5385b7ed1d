"""Return levels."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from etesian.methods.events.extremes import Pareto, peaks_of
from support.helpers import grid, result, run, saved


@pytest.mark.parametrize("shape", [-0.3, 0, 0.2])
def test_the_fit_is_scipys_and_its_interval_covers(shape):
    rng, truth = np.random.default_rng(0), stats.genpareto(shape, scale=3)
    excess = truth.rvs(150, random_state=rng)
    padded = np.vstack([np.append(excess, [np.nan] * 9), np.arange(1.0, len(excess) + 10)])
    fitted, (own_shape, _, own_scale) = Pareto.fit(padded), stats.genpareto.fit(excess, floc=0)
    assert (fitted.shape[0], fitted.scale[0]) == pytest.approx((own_shape, own_scale), abs=2e-3)
    theirs = stats.genpareto(fitted.shape[0], scale=fitted.scale[0])
    assert fitted.levels(np.array([[300]]))[0, 0, 0] == pytest.approx(theirs.isf(1 / 300))
    np.testing.assert_allclose(fitted.rarity(padded)[0, :150], 1 / theirs.sf(excess))
    bounds = Pareto.fit(truth.rvs((500, 150), random_state=rng)).levels(np.array([[300]]))[1:, 0].T
    assert 0.92 <= np.mean((bounds[:, 0] < truth.isf(1 / 300)) & (truth.isf(1 / 300) < bounds[:, 1])) <= 0.98


def test_a_storm_has_one_peak():
    assert peaks_of(np.array([0, 1, 3, 6, 7, 20]), np.array([1, 5, 2, 4, 4, 1.0]), 2).tolist() == [1, 3, 5]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_known_distribution_is_recovered_from_winters(sign):
    rng, times = np.random.default_rng(1), pd.date_range("1961", "2020-12-31")
    times = times[times.month.isin([12, 1, 2])]
    labels = rng.integers(1, 4, len(times))
    values = rng.exponential(size=(len(times), 5, 8)) * np.where(labels == 3, 1, 0.1)[:, None, None]
    pd.DataFrame({"time": times, "pattern": labels}).to_csv("types.csv", index=False)
    run(
        {
            "fields": {"x": saved(grid(sign * values, times, range(5), range(8)))},
            "patterns": {"p": {"method": "table", "path": "types.csv"}},
            "events": {"e": {"field": "x", **({"above": "p97"} if sign > 0 else {"below": "p3"})}},
            "levels": {"l": {"events": "e", "patterns": "p"}},
        },
        drawing=True,
    )
    levels = result("levels/l/levels.csv")
    truth = sign * np.log(levels.years * 90.25 / 3)
    assert levels.record_years[0] == pytest.approx(60, abs=0.1) and abs((levels.level / truth).mean() - 1) < 0.02
    assert truth.between(levels.low, levels.high).mean() > 0.88
    rarest = result("levels/l/patterns.csv").query("at_least_years == 10").set_index("pattern")
    assert rarest.share[3] == 1 and rarest.peaks[3] == pytest.approx(40 * 6, rel=0.15)
