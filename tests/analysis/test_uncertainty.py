"""p-values, intervals and held-out skill."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from etesian.data.calendars import calendar_of
from etesian.data.times import Times
from etesian.methods.statistics import behaviour, significance, skill
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.targeted import training
from etesian.report.findings import link_summary
from etesian.report.study import Study
from support import calibration, oracle
from support.helpers import catalogue, grid, linked, result, run, saved, series, small_study, stored, synthetic


@pytest.mark.parametrize("case", [calibration.CASES[0], calibration.Case("trend", 15, (12, 1, 2), 5, trend=2)])
@pytest.mark.slow
def test_p_values_and_intervals_are_calibrated(case):
    """The quick version of benchmarks/calibration.py, with bounds that suit its 900 values."""
    null, planted = calibration.without_link(case, 150), calibration.with_link(case, 150)
    assert 0.025 <= null.false_alarms <= 0.075 and null.dots < 0.1 and null.skill <= 0
    assert 0.92 <= planted.coverage <= 0.98 and planted.power > 0.2


@pytest.mark.slow
def test_targeted_patterns_find_no_link_where_there_is_none(monkeypatch):
    monkeypatch.setattr(training, "SEARCHED", 100)
    null = calibration.without_link(calibration.Case("", 6, (1, 2), 5, targeted=True), 30)
    assert null.tested > 100 and null.false_alarms <= 0.08 and null.skill <= 0


def test_false_discovery_rate_is_scipys():
    p = np.random.default_rng(0).random(40) ** 3
    found = significance.false_discovery_rate(np.append(p, np.nan))
    np.testing.assert_allclose(found, [*stats.false_discovery_control(p), np.nan])


@pytest.mark.parametrize("clock", ["month", "hour"])
def test_knowing_the_clock_earns_nothing(clock):
    times = pd.date_range("2001", "2009", freq="3h", inclusive="left")
    chance = 0.25 * (1 + 0.9 * np.cos(times.day_of_year / 58.1)) * (times.hour > 11)
    field = series((np.random.default_rng(0).random(len(times)) < chance) * 1, times)
    table, score = linked(getattr(times, clock) + 1, field, times)
    assert table.lift.max() > 1.5 and abs(score.brier_skill) < 1e-3
    assert set(table.verdict) <= {"unclear", "too few"} and score.verdict == "within noise"
    np.testing.assert_allclose(table.lift_adjusted[table.events > 150], 1, rtol=0.1)


def test_skill_equals_a_plain_loop_over_winters():
    rng, times = np.random.default_rng(0), pd.date_range("2001", "2008-12-31")
    times = times[times.month.isin([11, 12, 1, 2])]
    labels = rng.integers(1, 5, len(times))
    event = 1.0 * (rng.random((len(times), 2)) < 0.04 * labels[:, None] * (1 + (times.month == 1))[:, None])
    event[rng.random(event.shape) < 0.2] = np.nan
    _, score = linked(labels, saved(grid(event[:, None], times, [0], [0, 1])), times)
    winters, errors = times.year + (times.month > 6), np.zeros(2)
    for own in (pd.Series(site, times) for site in event.T):
        for winter in winters.unique():
            train = own.where(winters != winter)
            usual = oracle.baseline(train)
            above, below = (part.groupby(labels).sum() for part in (train * (1 - usual), (1 - train) * usual))
            above, below = (part + 5 * below.sum() / own.count() for part in (above, below))
            odds = usual / (1 - usual) * (above / below)[labels].to_numpy()
            errors += [((chance - own)[winters == winter] ** 2).sum() for chance in (odds / (1 + odds), usual)]
    assert score.brier_skill == pytest.approx(1 - errors[0] / errors[1], rel=5e-3) and score.years == 9
    assert score.skill_low < score.brier_skill < score.skill_high


def occurrences(observed, event):
    times = Times((181 + np.arange(len(event))) * 86_400)
    return Occurrences(observed, event, calendar_of(times, times.season_years()))


def test_one_hot_membership_scores_as_labels_do():
    rng = np.random.default_rng(0)
    labels, observed = rng.integers(0, 4, 1400), rng.random((1400, 6)) > 0.1
    sites = occurrences(observed, rng.random((1400, 6)) < 0.1 * labels[:, None])
    soft = [year.errors() for year in skill.held_out_softly(sites, np.eye(4)[labels][None], 5)]
    np.testing.assert_allclose(soft, [year.errors() for year in skill.held_out(sites, labels[None], 4, 5)], rtol=1e-2)


def test_a_lag_is_found_and_one_year_gives_no_p():
    rng, times = np.random.default_rng(0), pd.date_range("2001", periods=3000)
    labels = rng.integers(1, 4, 3000)
    field = series((rng.random(3000) < np.where(np.roll(labels, 2) == 3, 0.4, 0.05)) * 1, times)
    linked(labels, field, times, lags=[-2, 1, 2])
    lags = result("links/l/lags.csv").query("pattern == 3").set_index("lag")
    assert lags.index[lags.q < 0.01].tolist() == [2] and lags.lift_low[2] < 2.4 < lags.lift_high[2]
    table, score = linked(labels[:150], field, times[:150])
    assert table.p.isna().all() and np.isnan(score.brier_skill) and set(table.verdict) == {"too few"}
    assert not Path("results/test/links/l/lags.csv").exists()


def test_fits_that_years_take_in_turn_score_as_a_fit_stored_for_each_year():
    rng = np.random.default_rng(0)
    sites, fits = occurrences(np.ones((2920, 2), bool), rng.random((2920, 2)) < 0.2), rng.integers(0, 4, (3, 2920))
    each = fits[np.arange(len(sites.calendar.years)) % 3]
    np.testing.assert_equal(*(skill.nested_errors(sites, labels, 4, 5).parts() for labels in (fits, each)))


def test_the_winner_of_a_sweep_is_not_flattered():
    """Twenty useless classifications: the best looks better than the rest, and the nested score does not."""
    gains = []
    for seed in range(15):
        rng = np.random.default_rng(seed)
        sites = occurrences(np.ones((2920, 1), bool), rng.random((2920, 1)) < 0.2)
        nested = [skill.nested_errors(sites, rng.integers(0, 4, (1, 2920)), 4, 5) for _ in range(20)]
        own = np.array([each.errors[:, skill.FORECAST, 0] for each in nested])
        choices = np.argmin([each.elsewhere[:, 0] for each in nested], axis=0)
        gains.append(own.sum(axis=1).mean() - [own.sum(axis=1).min(), own[choices, range(8)].sum()])
    picked, nested = np.mean(gains, axis=0)
    assert nested < 0.25 * picked


@pytest.mark.slow
def test_sweeps_and_the_leaderboard():
    config = small_study(regions={})
    config["fields"] = {name: field | {"end": 2010} for name, field in config["fields"].items()}
    config["patterns"]["km"] = {"method": "kmeans", "features": "pcs", "k": [2, 12]}
    config["patterns"]["aimed"] = {"method": "targeted", "features": "pcs", "events": "gales", "k": 12, "stability": 2}
    config["links"] = {name: {"patterns": name, "events": "gales"} for name in config["patterns"]}
    plan = run(config, drawing=["leaderboard"])
    study = Study(Path("results/test"), {"links": ["km"], "patterns": ["km.k12"], "events": ["gales"]})
    assert "picked on the same events" in link_summary(study, study.node("links", "km"))
    board, pairs = result("leaderboard.csv").set_index("link"), result("differences.csv").set_index(["link", "rival"])
    assert board.index[0] == "aimed" and board.patterns["km"] == "km.k12" and list(board["rank"]) == [1, 2, 3]
    assert board.brier_skill_direct["aimed"] > board.brier_skill["aimed"] and board.stability.between(0.3, 1).all()
    paired = pairs.loc["aimed", "som"]
    assert paired.difference == pytest.approx(board.brier_skill["aimed"] - board.brier_skill["som"], abs=1e-6)
    assert paired.low > 0 and paired.same_steps
    field, labels = stored(plan, "mslp"), result("patterns/som/labels.csv").pattern
    values = pd.DataFrame(field.read(np.arange(len(labels))), dtype=float)
    share = values.groupby(labels).transform("mean").var() @ field.sites.area / (values.var() @ field.sites.area)
    assert board.explained_variation["som"] == pytest.approx(share, rel=1e-5)
    assert (result("links/aimed/maps.nc").q.sel(pattern=1) < 0.05).any()


def test_persistence_and_transitions_stop_at_a_gap():
    times = pd.to_datetime(["2001-02-26", "2001-02-27", "2001-02-28", "2001-12-01", "2001-12-02", "2001-12-03"])
    run({"patterns": {"p": catalogue(["NA", "W", "W", "W", "NA", "NA"], times)}})
    assert result("patterns/p/transitions.csv").steps.tolist() == [1, 1, 1, 1]
    assert result("patterns/p/persistence.csv")[["spells", "mean_steps", "stay"]].values.tolist() == [[2, 1.5, 0.5]] * 2
    assert result("patterns/p/yearly.csv").year.tolist() == [2001, 2001, 2002, 2002]


def test_trends_agree_with_scipy_where_residuals_do_not_persist():
    years = np.arange(20.0)
    values = 0.01 * years + 0.05 * (-1) ** years
    fitted = stats.linregress(years, values)
    margin = fitted.stderr * stats.t.ppf(0.975, 18)
    np.testing.assert_allclose(
        np.ravel(behaviour.trends(years, values[:, None])), fitted.slope + margin * np.array([0, -1, 1])
    )


@pytest.mark.parametrize(("part", "frequency", "chance"), [("frequency", 0.6, 0.3), ("within", 0.2, 0.9)])
def test_a_change_is_split_into_its_cause(part, frequency, chance):
    rng, times = np.random.default_rng(0), pd.date_range("1981", "2020-12-31")
    late = times.year > 2000
    stormy = rng.random(len(times)) < np.where(late, frequency, 0.2)
    field = series(1 * (rng.random(len(times)) < stormy * np.where(late, chance, 0.3)), times)
    linked(stormy + 1, field, times, change=[{"end": 2000}, {"start": 2001}])
    change = result("links/l/change.csv").set_index("part")
    (other,) = {"frequency", "within"} - {part}
    days = pd.read_csv("series.csv").value.groupby([late, stormy])
    shares, rates = days.size()[:, True] / 7305, days.mean()[:, True]
    assert change.change["frequency"] == pytest.approx(shares.diff()[True] * rates.mean(), abs=1e-3)
    assert change.change[part] == pytest.approx(0.12, abs=0.02) and abs(change.change[other]) < 0.02
    assert change.verdict[part] == "more"
    counts = days.sum()[:, True]
    binomial = np.sqrt((counts * (1 - counts / 7305)).sum()) / 7305
    assert change.high["total"] - change.change["total"] == pytest.approx(2.09 * binomial, rel=0.4)
    assert change.change["total"] == pytest.approx(change.change[part] + change.change[other])


def test_a_southern_winter_stays_whole():
    area = {"north": -20, "south": -50, "west": 120, "east": 160}
    run(small_study(fields={"mslp": synthetic(area=area), "wind": synthetic("wind_speed", area=area)}))
    assert result("links/link/folds.csv").year.unique().tolist() == [2001, 2002, 2003, 2004]
