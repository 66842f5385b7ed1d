"""Return levels."""

import numpy as np
import pandas as pd
import pytest
from scipy import ndimage, optimize, stats

import etesian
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
@pytest.mark.slow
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
        drawing=sign < 0,  # the demo draws high levels
    )
    levels = result("levels/l/levels.csv")
    truth = sign * np.log(levels.years * 90.25 / 3)
    assert levels.record_years[0] == pytest.approx(60, abs=0.1) and abs((levels.level / truth).mean() - 1) < 0.02
    assert truth.between(levels.low, levels.high).mean() > 0.88
    rarest = result("levels/l/patterns.csv").query("at_least_years == 10").set_index("pattern")
    assert rarest.share[3] == 1 and rarest.peaks[3] == pytest.approx(40 * 6, rel=0.15)


DAYS = pd.date_range("1970-07-01", "2011-06-30")


def levels_of(values, units="m/s", years=(10, 50), limit=None, **threshold):
    events = etesian.find_events(etesian.field(values, units=units), **threshold)
    return etesian.return_levels(events, years=years, limit=limit).table


def test_levels_are_those_of_pyextremes(data):
    import pyextremes

    table = pd.read_csv(data / "aemet/daily_2000_2010.csv", dtype={"station": str}, parse_dates=["time"])
    gusts = table.pivot(index="time", columns="station", values="gust")
    for _, gust in gusts[gusts.count().nlargest(3).index].items():
        threshold, theirs = float(gust.quantile(0.96).round() + 0.05), pyextremes.EVA(gust.dropna())
        theirs.get_extremes("POT", threshold=threshold, r="48h")
        theirs.fit_model(distribution="genpareto")
        ours = levels_of(gust, above=threshold)
        assert ours.peaks[0] == len(theirs.extremes) >= 60
        np.testing.assert_allclose(ours.level, theirs.get_return_value([10, 50])[0], rtol=2e-3)


def test_years_are_counted_however_the_months_are_given():
    values = pd.Series(np.random.default_rng(0).exponential(3, len(DAYS)), DAYS)
    is_winter = DAYS.month.isin([12, 1, 2])
    values[["1990-03-01", "1990-11-30"]] = 15
    for record in (
        values[is_winter],
        values.where(is_winter),
        values[is_winter | (values == 15)],
        values[DAYS.day < 9],
    ):
        assert levels_of(record, above=10).record_years[0] == pytest.approx(41)
    # Ten of the summers stand for all.
    partly = levels_of(values[is_winter | (DAYS.year > 2000)], above=10).iloc[0]
    whole = levels_of(values, above=10).iloc[0]
    assert partly.peaks / partly.record_years == pytest.approx(whole.peaks / whole.record_years, rel=0.12)


@pytest.mark.parametrize("absent", [True, False])
def test_missing_hours_do_not_cut_spells(absent):
    rng, hours = np.random.default_rng(0), pd.date_range("2001", "2021", freq="h", inclusive="left")
    values = pd.Series(ndimage.gaussian_filter1d(rng.normal(size=len(hours)), 20), hours)
    holed = values.mask(rng.random(len(hours)) < 0.03)

    def period(values, **settings):
        periods = etesian.find_events(values, below=-0.1, **settings).tables["spell_periods"]
        return periods.query("at_least_hours >= 48").years.iloc[0]

    for settings in ({}, {"lasting": "48h"}):
        assert period(holed.dropna() if absent else holed, **settings) == pytest.approx(period(values), rel=0.03)


@pytest.mark.parametrize("units", ["1", None])
def test_no_level_passes_a_physical_bound(units):
    shares = pd.Series(np.random.default_rng(0).beta(1.2, 3, 400), DAYS[:400])
    table = levels_of(shares, units, below="p6")
    assert (table.low == 0).all() and (table.level >= 0).all() and set(table.verdict) == {"at the bound"}
    assert levels_of(shares, units, below="p6", limit=-1).low.max() < 0
    with pytest.raises(etesian.StudyError, match=r"limit is 0\.05"):
        levels_of(shares, units, below="p6", limit=0.05)


@pytest.mark.parametrize("shape", [-0.15, 0, 0.15])
def test_few_peaks_give_steady_levels_that_still_cover(shape):
    truth = stats.genpareto(shape, scale=3)
    excess, wanted = truth.rvs((600, 20), random_state=np.random.default_rng(0)), truth.isf(1 / 100)
    fitted = Pareto.fit(excess)
    level, low, high = fitted.levels(np.array([[100]]))[:, 0]
    assert np.mean((low < wanted) & (wanted < high)) >= 0.9 and level.max() < 2.5 * wanted and high.max() < 7 * wanted

    def cost(parameters):
        prior = (60 - 20) / 45 * (parameters[0] / (0.16 if parameters[0] > 0 else 0.25)) ** 2 / 2
        return prior - stats.genpareto.logpdf(excess[0], parameters[0], scale=parameters[1]).sum()

    best = optimize.minimize(cost, [0.1, 3], method="Nelder-Mead").x
    assert (fitted.shape[0], fitted.scale[0]) == pytest.approx(best, abs=5e-3)


def test_a_poor_fit_is_named_and_a_true_one_rarely():
    rng = np.random.default_rng(0)
    for shape, count in ((-0.3, 100), (0.2, 100), (0, 25)):
        excess = stats.genpareto(shape).rvs((1500, count), random_state=rng)
        assert 0.001 < np.mean(Pareto.fit(excess).misfit(excess) > 1) < 0.03
    two_kinds = pd.Series(rng.exponential(1, len(DAYS)) + 15 * (rng.random(len(DAYS)) < 0.01), DAYS)
    assert set(levels_of(two_kinds, above=4).verdict) == {"poor fit"}
    table = levels_of(pd.Series(rng.exponential(1, 3652), DAYS[:3652]), years=[0.01, 10, 100], above=3)
    assert table.verdict.tolist() == ["too few", "sound", "beyond the record"]


def test_one_storm_at_many_sites_is_one_episode():
    rng, days = np.random.default_rng(0), DAYS[:3652]
    values, labels = (
        np.repeat(rng.exponential(size=(3652, 1, 1)), 20, axis=2),
        pd.Series(rng.integers(1, 4, 3652), days),
    )
    values[500], labels.iloc[500] = 14, 2
    events = etesian.find_events(grid(values, days, [0], range(20), "m/s").x, above="p95")
    rarest = etesian.return_levels(events, patterns=labels).tables["patterns"].query("at_least_years == 10")
    assert rarest.peaks.tolist() == [0, 20, 0] and rarest.episodes.tolist() == [0, 1, 0]
    assert set(rarest.verdict) == {"too few"}
