"""Anomalies of a season, and warming that is no circulation."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import etesian
from support.helpers import grid
from support.real_studies import regime_agreement

WINTER = [12, 1, 2]


def opened(data, file, variable):
    return xr.load_dataset(data / file)[variable]


def regimes(fields, k=4, **settings):
    return etesian.classify(etesian.extract_features(fields, **settings), method="kmeans", k=k, stability=0)


def test_a_winters_anomalies_agree_with_the_whole_years_recipe(data):
    pressure = opened(data, "ncep/slp_2001_2010.nc", "slp")
    assert regime_agreement(pressure, WINTER) >= 0.95
    ours = regimes({"p": pressure}, modes=14, months=WINTER, anomaly=True)
    winters = pressure[pressure.time.dt.month.isin(WINTER)]
    assert regimes({"p": winters}, modes=14, anomaly=True).labels.equals(ours.labels)
    with pytest.raises(etesian.StudyError, match=r"not fitted to the months \[5\]"):
        ours.predict({"p": pressure}, months=[1, 5])
    assert ours.predict({"p": pressure}).quality.other_months.item() == len(pressure) - len(winters)


def test_the_cycle_is_held_beside_the_days_that_it_was_fitted_to():
    days = pd.date_range("2001", "2006")
    field = grid(times=days).x + np.cos(days.day_of_year.values / 20)[:, None, None]
    features = etesian.extract_features(field[(days.month == 6) & (days.day < 11)], modes=2, anomaly=True)
    same = xr.zeros_like(field).sel(time="2003-06")
    scores = features.transform(same).values
    assert np.ptp(scores[9:], axis=0).max() < 1e-6 < np.ptp(scores[:9], axis=0).min()


@pytest.mark.parametrize("settings", [{"anomaly": True, "months": WINTER}, {"scale": "minmax", "detrend": "linear"}])
def test_a_uniform_rise_is_no_circulation(data, settings):
    fields = {"z": opened(data, "era-interim/z500_ei.nc", "z"), "t": opened(data, "era-interim/t850_ei.nc", "t")}
    warmer = {
        name: (field + rise).assign_attrs(field.attrs)
        for (name, field), rise in zip(fields.items(), (392.266, 2), strict=True)
    }
    patterns, models = regimes(fields, 9, modes=8, **settings), {"warm": {"fields": warmer, "target": warmer["t"]}}
    found = etesian.compare(patterns, models, target=fields["t"])
    ranking, parts = found.table.iloc[0], found.bias.set_index("part").value
    assert (
        ranking.frequency_error < 0.002
        and ranking.verdict == "within noise"
        and ranking.shift_t == pytest.approx(2, abs=1e-3)
    )
    assert parts["within"] == pytest.approx(2, abs=0.01) and abs(parts["circulation"]) < 0.01
    assert etesian.compare(patterns, models, target=fields["t"], warming="keep").table.frequency_error.item() > 0.05
    # Any part of the training's weather keeps its patterns, and one winter keeps its own mean.
    part = patterns.predict({name: field.sel(time=slice("2003", "2009")) for name, field in fields.items()}).labels
    assert part.equals(patterns.labels[part.index])
    short = {name: field.sel(time="2005") for name, field in warmer.items()}
    assert patterns.predict(short).labels.equals(patterns.predict(short, warming="keep").labels)


def heights(years, rise=0.0, seed=0, start=1961):
    """January heights with one mode, whose positive phase is higher everywhere."""
    days = pd.date_range(str(start), str(start + years), inclusive="left")
    days, rng = days[days.month == 1], np.random.default_rng(seed)
    mode = 50 * rng.normal(size=(len(days), 1, 1))
    values = 5500 + mode * [1.5, 1, 0.7, 0.4] + rng.normal(0, 5, (len(days), 3, 4))
    return grid(values + np.linspace(0, rise, len(days))[:, None, None], days, units="m").x


@pytest.mark.parametrize("method", [{"modes": 3}, {"method": "raw"}, {"method": "sammon"}])
def test_a_change_through_warming_lies_within_patterns(method):
    height = heights(40, rise=80)
    patterns = regimes({"z": height}, 6, **method)
    hot = etesian.find_events(height, above="p70", area_mean=True)
    total, frequency, _ = etesian.link(patterns, hot).change.change
    kept = etesian.link(patterns, hot, warming="keep").change.change
    assert total == pytest.approx(kept[0]) and total > 0.2 and abs(frequency) < 0.1 * total < 0.7 * total < kept[1]
    assert etesian.link(patterns.predict({"z": height}), hot).change.change[1] == pytest.approx(frequency, abs=0.005)


def test_a_scenarios_own_mean_is_no_bias():
    patterns, tilt = regimes({"z": heights(20)}, modes=3), xr.DataArray([-60, -20, 20, 60], dims="lon")
    past, future = (
        (heights(20, seed=seed, start=start) + tilt + rise).assign_attrs(units="m")
        for seed, start, rise in ((1, 1961, 30), (2, 2081, 130))
    )
    with pytest.raises(etesian.StudyError, match="historical run"):
        etesian.compare(patterns, {"m": {"fields": {"z": future}}}, remove_bias=True)
    ranking = etesian.compare(patterns, {"m": {"fields": {"z": future}, "historical": {"z": past}}}).table.iloc[0]
    assert ranking.verdict == "within noise" and ranking.shift_z == pytest.approx(100, abs=8)
    whole = patterns.predict({"z": xr.concat([past, future], "time")}, remove_bias=True).labels
    assert whole["2081":].equals(patterns.predict({"z": future}, remove_bias={"z": past}).labels)


def test_the_noise_floor_of_frequency_errors_is_that_of_independent_records():
    patterns = regimes({"z": heights(10)}, 9, modes=3)
    models = {f"m{seed}": {"fields": {"z": heights(10, seed=seed)}} for seed in range(1, 21)}
    ranking = etesian.compare(patterns, models, warming="keep").table
    assert ranking.frequency_noise.mean() == pytest.approx(ranking.frequency_error.mean(), rel=0.3)
    assert (ranking.verdict == "above noise").sum() <= 3


@pytest.mark.parametrize(
    "trained", ["month in [12, 1, 2] or index in ['2003-03-01', '2004-07-15']", "month == 4 and day < 11"]
)
def test_a_partly_trained_month_is_no_warming_and_is_not_extrapolated(data, trained):
    height = opened(data, "era-interim/z500_ei.nc", "z")
    days = pd.DataFrame(
        {"month": height.time.dt.month, "day": height.time.dt.day}, height.time.dt.strftime("%F").values
    )
    patterns = regimes({"z": height[days.eval(trained).to_numpy()]}, modes=6, anomaly=True)
    labels = patterns.predict({"z": height}).labels
    shared = labels.index.intersection(patterns.labels.index)
    assert len(shared) >= len(patterns.labels) - 1 and labels[shared].equals(patterns.labels[shared])
    assert 7 not in labels.index.month and labels[labels.index.month.isin([3, 4])].index.day.max() <= 13


@pytest.mark.parametrize("threshold", ["reference", "own"])
def test_a_copy_with_other_months_has_no_bias(data, threshold):
    height, air = opened(data, "era-interim/z500_ei.nc", "z"), opened(data, "era-interim/t850_ei.nc", "t")
    is_winter, is_late_summer = (
        air.time.dt.month.isin(WINTER),
        air.time.dt.month.isin([6, 7, 8, 9]) & (air.time.dt.year > 2004),
    )
    models = {
        "winters": {"fields": {"z": height[is_winter]}, "target": air[is_winter]},
        "gaps": {"fields": {"z": height}, "target": air.where(~is_late_summer)},
    }
    cold = etesian.find_events(air, below="p10", area_mean=True)
    ranking = etesian.compare(
        regimes({"z": height}, modes=4), models, events=cold, threshold=threshold
    ).table.set_index("model")
    assert ranking.loc["winters", ["frequency_error", "mean_bias", "event_rate_bias"]].abs().max() < 1e-6
    assert abs(ranking.mean_bias["gaps"]) < 0.1 and ranking.reference_period["winters"].startswith("Dec–Feb")
