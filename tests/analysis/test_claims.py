"""Links on records with trends, seasons and few episodes: no claim is larger than its evidence."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import etesian
from etesian.data.calendars import calendar_of
from etesian.data.times import Times
from etesian.methods.statistics.baseline import Occurrences
from support import calibration, oracle
from support.helpers import catalogue, grid, linked, result, run, saved, series, small_study

DAYS = pd.date_range("1981-07-01", "2011-06-30")


def link_of(labels, values, **settings):
    """Of events where the values, a series or a table of stations, are 1."""
    field = etesian.field(values, name="x")
    return etesian.link(pd.Series(labels, values.index), etesian.find_events(field, above=0.5), **settings)


@pytest.mark.parametrize("months", [range(1, 13), (11, 12, 1, 2), (3, 4, 9)])
def test_the_baseline_is_a_plain_logistic_regression(months):
    rng, days = np.random.default_rng(0), DAYS[DAYS.month.isin(months)]
    chance = 0.1 * (1.2 + np.cos(days.day_of_year / 58)) * np.linspace(0.5, 1.5, len(days))
    event = pd.Series(1.0 * (rng.random(len(days)) < chance), days).mask(rng.random(len(days)) < 0.2)
    times = Times.from_dates(days)
    sites = Occurrences(
        event.notna().values[:, None], (event > 0).values[:, None], calendar_of(times, times.season_years())
    )
    np.testing.assert_allclose(sites.chances(sites.baseline)[:, 0], oracle.baseline(event) * event.notna(), atol=1e-3)


def test_the_interval_excludes_one_exactly_when_p_is_small():
    for case in (calibration.Case("", 4, sites=1), calibration.Case("", 10, classes=60, threshold=2.8)):
        _, low, high, p, _ = np.concatenate([calibration.trial(case, seed, 0.3).overall for seed in range(30)], axis=1)
        assert np.array_equal((low > 1) | (high < 1), p < 0.05) and 0 < (p < 0.05).sum() < np.isfinite(p).sum()


@pytest.mark.slow
def test_one_drought_is_too_few():
    days = DAYS[:3000]
    labels, event = np.random.default_rng(0).integers(1, 4, 3000), np.zeros(3000)
    labels[1000:1005], event[1000:1005] = 2, 1
    run(
        {
            "fields": {"x": series(event, days)},
            "patterns": {"p": catalogue(labels, days)},
            "events": {"e": {"field": "x", "above": 0.5}},
            "links": {"l": {"patterns": "p", "events": "e"}},
        },
        drawing=True,
    )
    table = result("links/l/table.csv")
    assert table.episodes.tolist() == [0, 1, 0] and set(table.verdict) == {"too few"} and table.lift_low.isna().all()
    assert "too few to judge" in Path("results/test/report.html").read_text(encoding="utf-8")


def test_a_strong_link_is_found_among_120_classes():
    days = DAYS[DAYS.month.isin([12, 1, 2])]
    for seed in range(5):
        rng = np.random.default_rng(seed)
        labels = rng.permutation(len(days)) % 120 + 1
        table = link_of(
            labels, pd.Series(1.0 * (rng.random(len(days)) < np.where(labels == 7, 0.65, 0.046)), days)
        ).table
        assert table.pattern[table.verdict == "more"].tolist() == [7]


def test_a_pattern_multiplies_the_seasons_chance():
    rng = np.random.default_rng(0)
    labels, is_winter = (
        rng.integers(1, 5, len(DAYS)),
        np.cos(2 * np.pi * (DAYS.day_of_year - 15) / 365.25).values.clip(0) ** 2,
    )
    truth = pd.Series(is_winter * np.where(labels == 4, 0.45, 0.05), DAYS)
    link = link_of(labels, 1.0 * (rng.random(len(DAYS)) < truth))
    given = link.tables["probabilities"].set_index(["month", "pattern"]).probability.sort_index()
    np.testing.assert_allclose(given, truth.groupby([DAYS.month, labels]).mean(), atol=0.04)
    assert given.loc[5:9].max() < 0.005 and given.min() > 0
    common = link.tables["reliability"].query("share > 0.05 and forecast > 0.01")
    assert len(common) > 5 and np.polyfit(common.forecast, common.occurred, 1) == pytest.approx([1, 0], abs=0.06)


def test_a_real_trend_is_held_beyond_the_record_and_noise_is_not():
    days, rng = DAYS[DAYS.month == 1], np.random.default_rng(0)
    weather = grid(times=days).x
    patterns = etesian.classify(etesian.extract_features(weather, modes=2), method="kmeans", k=2, stability=0)
    future = weather[:31].assign_coords(time=pd.date_range("2090", periods=31))
    for first, last in ((0.1, 0.5), (0.3, 0.3)):
        events = pd.Series(1.0 * (rng.random(len(days)) < np.linspace(first, last, len(days))), days)
        link = etesian.link(patterns, etesian.find_events(events, above=0.5))
        assert link.predict(future).probabilities.probability.mean() == pytest.approx(last, abs=0.06)


def test_a_station_that_opens_is_no_change():
    rng = np.random.default_rng(0)
    is_late = DAYS.year.values[:, None] > 1995
    for rise in (0, 0.1):
        values = 1.0 * (rng.random((len(DAYS), 3)) < np.array([0.1, 0.6, 0.4]) + rise * is_late)
        values[DAYS.year < 1997, 1] = values[DAYS.year < 1994, 2] = np.nan
        labels = rng.integers(1, 4, len(DAYS))
        linked(
            labels, saved(grid(values[:, None], DAYS, [0], [0, 1, 2])), DAYS, change=[{"end": 1995}, {"start": 1996}]
        )
        total = result("links/l/change.csv").set_index("part").loc["total"]
        assert total.change == pytest.approx(rise, abs=0.015) and total.verdict == ("more" if rise else "unclear")


@pytest.mark.slow
def test_targeted_patterns_count_events_only_in_held_out_labels():
    config = small_study(regions={})
    config["fields"]["wind"] = saved(grid(times=1461, units="m/s"))
    config["patterns"] = {"aimed": {"method": "targeted", "features": "pcs", "events": "gales", "k": 6, "stability": 0}}
    config["links"] = {"l": {"patterns": "aimed", "events": "gales"}}
    run(config)
    table, fits = result("links/l/table.csv"), result("patterns/aimed/patterns.nc")
    held_out = fits.fold_labels.values[fits.season - fits.season.min(), np.arange(1461)]
    assert (held_out != fits.label).any() and result("links/l/steps.csv").pattern.tolist() == held_out.tolist()
    is_event = (values := grid(times=1461).x) > values.quantile(0.95, "time")
    rates = is_event.assign_coords(pattern=("time", held_out)).groupby("pattern").mean()
    np.testing.assert_allclose(result("links/l/maps.nc").rate.sel(pattern=rates.pattern), rates, atol=1e-6)
    assert "more" not in set(table.verdict)


@pytest.mark.parametrize(
    ("values", "settings", "message"),
    [
        (lambda noise: 280 + noise, {"above": 20}, "holds at 100.0%"),
        (lambda noise: noise.clip(0), {"below": "p10"}, "equal the percentile"),
        (lambda noise: (noise - 2).clip(0), {"above": "p90"}, "equal the percentile"),
        (lambda noise: noise, {"above": "p90", "base": {"start": 1961, "end": 1985}}, "have only 1981-07-01"),
        (
            lambda noise: noise.mask((DAYS.year > 1981) & (DAYS.year < 2001)),
            {"above": "p90", "base": {"end": 2000}},
            "no site has enough",
        ),
        (lambda noise: noise["1981-12":], {"above": "p90", "base": {"end": 1981}}, "under half a season"),
    ],
)
def test_a_threshold_that_cannot_mean_what_it_says_stops(values, settings, message):
    with pytest.raises(etesian.StudyError, match=message):
        etesian.find_events(values(pd.Series(np.random.default_rng(0).normal(size=len(DAYS)), DAYS)), **settings)


def test_a_site_without_a_base_or_with_ties_is_named_in_the_definition():
    values = grid(times=DAYS, lat=[0], lon=range(4)).x
    values[30:4000, 0, 0], values[:, 0, 1] = np.nan, 0
    maps = etesian.find_events(values, below="p2", base={"start": 1978, "end": 1990, "months": 7}, months=[7, 8]).maps
    assert np.isnan(maps.threshold[0]).values.tolist() == [True, False, False, False]
    for words in (
        "x below the local 2nd percentile in Jul of 1981–1990",
        "counted in Jul, Aug",
        "1 sites have too few",
        "falls on ties",
    ):
        assert words in maps.definition


def test_one_gap_does_not_drop_many_sites():
    values = grid(times=400).x
    values[7, :, :2] = np.nan
    with pytest.raises(etesian.StudyError, match=r"6 of 12 sites .* set gaps: mean"):
        etesian.extract_features(values, modes=2)


def test_a_forecasts_climatology_knows_the_season():
    wave = 10 * np.cos(2 * np.pi * DAYS[:2000].day_of_year / 365.25).values[:, None, None]
    noise = grid(times=DAYS[:2000]).x
    errors = etesian.forecast(
        {"a": noise[::-1].assign_coords(time=noise.time) + wave}, {"b": noise + wave}, test={"start": 1986}
    ).errors
    test = errors.set_index("method").test
    assert test["climatology"] == pytest.approx(1, abs=0.03) and test["soft"] > test["climatology"]


def test_random_directions_form_no_groups():
    rng = np.random.default_rng(0)
    directions = rng.uniform(0, 360, (300, 4, 6))
    for verdict in ("within noise", "above noise"):
        field = etesian.field(grid(directions % 360, 300, range(4), range(6), "degree").x, circular=True)
        quality = etesian.find_regions(field=field, method="consensus", repeats=400).quality
        assert quality.verdict.item() == verdict
        directions = rng.uniform(0, 360, (300, 4, 1)) + rng.normal(0, 40, (300, 4, 6))


@pytest.mark.parametrize(
    ("share", "inside", "total"), [(0.9, 8, 8), (0.7, 6, 6), (0.33, 5, 5), (0.5, 0, 12), (0.5, 1, 20), (0.25, 0, 24)]
)
def test_isolated_events_are_judged_much_as_a_binomial_test_does(share, inside, total):
    rng = np.random.default_rng(0)
    labels, event = 1 + (rng.random(len(DAYS)) > share), np.zeros(len(DAYS))
    days = np.linspace(100, len(DAYS) - 100, total).astype(int) + rng.integers(-90, 90, total)
    event[days], labels[days] = 1, 1 + (rng.permutation(total) >= inside)
    row = link_of(labels, pd.Series(event, DAYS)).table.iloc[0]
    exact = stats.binomtest(inside, total, share)
    assert row.p > exact.pvalue / 5 and (row.p < 0.05) == (exact.pvalue < 0.05)
    assert row.lift_high - row.lift_low > 0.7 * np.ptp(exact.proportion_ci()) / share


def test_one_long_drought_is_too_few():
    labels, event = np.random.default_rng(0).integers(1, 5, len(DAYS)), np.zeros(len(DAYS))
    labels[5000:5240], event[5000:5240] = 2, 1
    assert set(link_of(labels, pd.Series(event, DAYS)).table.verdict) == {"too few"}


def test_a_stray_day_sets_no_months_chance():
    rng, is_winter = np.random.default_rng(0), DAYS.month.isin([12, 1, 2])
    values = 1.0 * (rng.random((len(DAYS), 1, 2)) < np.where(is_winter, 0.1, 0.002)[:, None, None])
    values[~is_winter, 0, 1], values[DAYS == "1990-07-15", 0, 1] = np.nan, 1
    labels = pd.Series(rng.integers(1, 3, len(DAYS)), DAYS)
    both, alone = (
        etesian.link(labels, etesian.find_events(grid(part, DAYS, [0], range(part.shape[2])).x, above=0.5))
        .tables["probabilities"]
        .query("month == 7")
        .probability
        for part in (values, values[..., 1:])
    )
    assert both.max() < 0.01 and alone.isna().all()


def test_more_frequent_reports_are_no_change():
    rng, hours = np.random.default_rng(0), pd.date_range("1995", "2007", freq="h", inclusive="left")
    values, days = pd.Series(rng.normal(size=len(hours)), hours), pd.date_range("1995", "2006-12-31")
    labels = pd.Series(rng.integers(1, 3, len(days)), days)
    for record, verdict in (
        (values, "unclear"),
        (values.where((hours.hour % 6 == 0) | (hours.year > 2000)), "too few"),
    ):
        assert etesian.link(labels, etesian.find_events(record, above=2.3)).change.verdict[0] == verdict
