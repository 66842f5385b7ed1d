"""Single events and their analogues, against a search by brute force and planted truths."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.spatial.distance import cdist

import etesian
from etesian.errors import StudyError
from etesian.methods.numerics.neighbours import Eligible, nearest_steps
from support.calibration_climate import PERIODS, case_verdicts, flow
from support.helpers import result, run, small_study


def features_of(pressure):
    return etesian.extract_features({"mslp": pressure}, method="raw", weights="none")


@pytest.mark.parametrize(("width", "modes"), [(7, 7), (400, 10), (400, 400)])
def test_every_steps_neighbours_equal_brute_force(width, modes):
    rng = np.random.default_rng(width + modes)
    samples = (rng.normal(size=(1500, modes)) @ rng.normal(size=(modes, width))).astype(np.float32)
    moment = np.arange(1500.0)
    gap = np.abs(np.subtract.outer(day := moment % 366, day))
    distance = cdist(samples, samples)
    distance[(np.minimum(gap, 366 - gap) > 30) | (np.abs(np.subtract.outer(moment, moment)) < 180)] = np.inf
    found = nearest_steps(samples, 20, Eligible(day, moment, 30, 180))
    np.testing.assert_allclose(found.distance, np.sort(distance)[:, :20], rtol=1e-5)
    np.testing.assert_allclose(np.take_along_axis(distance, found.step, 1), found.distance, rtol=1e-5)


@pytest.mark.parametrize(("date", "days"), [("1990-07-10", 1), ("1990-12-31", 3)])
def test_a_cases_analogues_equal_brute_force(date, days):
    weather = flow(1)
    times, maps = weather.indexes["time"], weather.mslp.values.reshape(weather.sizes["time"], -1)
    first, features = times.get_loc(date), features_of(weather.mslp)
    found = etesian.analogues(features, date, end=times[first + days - 1], fields={"tas": weather.tas}, warming="keep")
    squares = [((maps[step : step + days] - maps[first : first + days]) ** 2).sum() for step in range(len(maps) - days)]
    chosen = []
    for step in np.argsort(squares):
        in_year = min(abs(times[step] - times[first].replace(year=times[step].year + shift)) for shift in (-1, 0, 1))
        if in_year.days <= 30 and abs(step - first) > 200 and all(abs(step - own) >= 4 + days for own in chosen):
            chosen.append(step)
        if len(chosen) == 20:
            break
    assert pd.to_datetime(found.analogues.time).tolist() == times[chosen].tolist()
    means = weather.tas.weighted(np.cos(np.radians(weather.lat))).mean(["lat", "lon"]).values
    assert found.analogues.tas_mean.tolist() == pytest.approx([means[step : step + days].mean() for step in chosen])


def test_planted_warming_is_found_and_a_strange_day_has_no_good_analogue():
    weather = flow(2)
    weather["tas"] += 3.0 * (weather.time.dt.year >= PERIODS[1]["start"])
    weather["mslp"].loc["2001-03-03"] += 3000 * np.array([1, -1, 1])
    settings = {"features": features_of(weather.mslp), "fields": {"tas": weather.tas}}
    case = etesian.analogues(date="1995-06-01", periods=PERIODS, **settings)
    change = case.change.set_index("field").loc["tas"]
    assert 1.5 < change.low < 3 < change.high < 4.5
    assert case.case.better_matched[0] < 0.95
    assert etesian.analogues(date="2001-03-03", **settings).case.verdict[0] == "no good analogue"
    with pytest.raises(StudyError, match="do not have 2030-01-01"):
        etesian.analogues(date="2030-01-01", **settings)


@pytest.mark.slow
def test_without_change_few_cases_differ():
    p = np.concatenate([case_verdicts(seed, 8) for seed in range(6)])
    assert 0.01 <= (p < 0.05).mean() <= 0.1


@pytest.mark.parametrize(("in_flow", "in_air"), [(0.3, 0), (0, 0.6)])
def test_a_planted_trend_lands_in_its_own_part(in_flow, in_air):
    weather = flow(3, drift=in_flow)
    weather["tas"] += in_air * xr.DataArray(np.arange(weather.sizes["time"]) / 3652.5, dims="time")
    trends = etesian.analogues(features_of(weather.mslp), fields={"tas": weather.tas}).table.set_index("part")
    from_flow = 2 * (weather.mslp[..., 0] - weather.mslp[..., 2]).mean("lat") / 1000
    parts = (part.groupby("time.year").mean() for part in (from_flow, weather.tas.mean(["lat", "lon"]) - from_flow))
    planted = [10 * np.polyfit(part.year, part, 1)[0] for part in parts]
    assert trends.per_decade[["circulation", "residual"]].tolist() == pytest.approx(planted, abs=0.05)


def test_a_study_gives_a_cases_pattern_footprint_and_rank():
    run(small_study())
    worst = result("events/gales/episodes.csv").iloc[0]
    day = worst.peak_time[:10]
    run(small_study(cases={"storm": {"features": "pcs", "events": "gales", "date": day, "analogues": 5}}))
    case, labels = result("cases/storm/case.csv").iloc[0], result("patterns/som/labels.csv")
    assert (case["rank"], case.return_years) == (1, 4)
    assert case.pattern == labels.pattern[labels.time.str.startswith(day)].item()
    assert 0 < case.extent == pytest.approx(result("cases/storm/lead_up.csv").event_share.iloc[-1])


@pytest.mark.slow
def test_a_longer_period_does_not_bring_more_extreme_analogues():
    weather, periods = flow(4), [{"end": 1978}, {"start": 1979}]
    settings = {"features": features_of(weather.mslp), "fields": {"tas": weather.tas}, "periods": periods}
    slope = (weather.mslp[..., 0] - weather.mslp[..., 2]).mean("lat").to_series()
    cases = [etesian.analogues(date=day, **settings) for day in slope.groupby(slope.index.month).idxmax()[::2]]
    assert cases[0].analogues.period.value_counts().tolist() == pytest.approx([80, 20], abs=12)
    assert np.mean([case.change.change[0] for case in cases]) == pytest.approx(0, abs=0.35)


def test_stations_that_open_and_close_keep_the_warming():
    weather = flow(5)
    heat = weather.tas + xr.DataArray(np.arange(weather.sizes["time"]) / 3652.5, dims="time") + 5 * weather.lon / 10
    year = weather.time.dt.year
    relayed = heat.where(((weather.lon == 0) & (year <= 1992)) | ((weather.lon > 0) & (year >= 1989)))
    fields = {"whole": heat.assign_attrs(units="K"), "relayed": relayed.assign_attrs(units="K")}
    case = etesian.analogues(features_of(weather.mslp), "2005-06-01", periods=PERIODS, fields=fields)
    assert case.change.change[1] == pytest.approx(case.change.change[0], abs=0.15)
    every = etesian.analogues(features_of(weather.mslp), fields=fields)
    whole, relayed = every.table.query("part == 'total'").per_decade
    assert relayed == pytest.approx(whole, abs=0.03)
    plain = heat.weighted(np.cos(np.radians(heat.lat))).mean(["lat", "lon"]).groupby("time.year").mean().values
    assert every.yearly.query("field == 'whole'").total.tolist() == pytest.approx(plain - plain.mean(), abs=0.02)


def test_a_case_says_how_many_of_its_analogues_a_short_field_has(caplog):
    weather = flow(5)
    late = weather.tas.sel(time=slice("1995", None))
    case = etesian.analogues(features_of(weather.mslp), "2005-06-01", fields={"late": late})
    held = int((case.analogues.time >= "1995").sum())
    assert 0 < held < 20 and case.weather.analogues_used.tolist() == [held, 20]
    assert f"'late' has only {held} of the 20 analogues" in caplog.text


def test_stations_without_a_shared_year_are_refused_only_where_periods_are_compared():
    weather = flow(5)
    year = weather.time.dt.year
    is_open = xr.where(weather.lon == 0, year <= 1991, year >= 1994)
    relayed = (weather.tas * 0 + weather.lon).where(is_open).assign_attrs(units="K")
    settings = {"features": features_of(weather.mslp), "date": "2005-06-01", "fields": {"relayed": relayed}}
    row = etesian.analogues(**settings).weather.iloc[0]
    assert [row.case, row.usual, row.analogues] == pytest.approx([float(weather.lon.mean())] * 3)
    with pytest.raises(StudyError, match="share no year"):
        etesian.analogues(periods=PERIODS, **settings)
