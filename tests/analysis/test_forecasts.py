"""Filters, masked maps and forecasts."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal
from sklearn.metrics import adjusted_rand_score

import etesian
from etesian.methods.classify import forecasting
from etesian.methods.numerics.filters import lowpass
from etesian.study.config_files import read_config
from support import real_studies
from support.helpers import ROOT, grid, load, result, run, saved, series, synthetic
from support.samples import blobs


def test_the_low_pass_is_scipys_across_years_and_removes_tides():
    hours = np.arange(3000)
    slow = np.sin(hours / 40)
    values = slow + np.sin(2 * np.pi * hours / 12.42)
    found = load(series(values, pd.date_range("2001-11", periods=3000, freq="h"), lowpass="33h"))[1][:, 0]
    np.testing.assert_allclose(found[200:-200], signal.filtfilt(*signal.butter(4, 2 / 33), values)[200:-200], atol=1e-5)
    np.testing.assert_allclose(found[50:-50], slow[50:-50], atol=0.01)


def test_the_low_pass_never_reaches_across_a_long_gap():
    values = np.repeat([1, np.nan, 5, np.nan, 9, np.nan, 9], [60, 12, 10, 12, 30, 3, 30])[:, None]
    expected = np.where(values == 5, np.nan, values)
    np.testing.assert_allclose(lowpass(values, np.arange(len(values)), 33), expected, rtol=1e-6)
    rows = np.flatnonzero(np.isfinite(values))
    np.testing.assert_allclose(lowpass(values[rows], rows, 33), expected[rows], rtol=1e-6)


def test_a_masked_som_finds_the_complete_datas_groups():
    samples, truth = blobs(features=20)
    gappy = np.where(np.random.default_rng(0).random(samples.shape) < 0.3, np.nan, samples)
    fitted = etesian.SOM((1, 3), sigma_end=0.1, masked=True).fit(gappy)
    assert adjusted_rand_score(truth, fitted.labels_) == 1 and np.array_equal(fitted.predict(gappy), fitted.labels_)
    np.testing.assert_allclose(fitted.cluster_centers_, pd.DataFrame(gappy).groupby(fitted.labels_).mean(), atol=1e-4)


def test_complex_correlation_and_greedy_pairs():
    assert forecasting.complex_correlation(np.array([1j, 1, np.nan]), np.array([2, -2j, 5])) == pytest.approx((1, 90))
    assert forecasting.greedy_pairs(np.array([[5, 9, 1], [4, 8, 0], [7, 2, 3]])).tolist() == [1, 2, 0]


def test_persistence_uses_nothing_newer_than_its_lead():
    found = forecasting.persistence(np.arange(6.0)[:, None], np.arange(6), 2, 2)
    np.testing.assert_array_equal(found[:, 0], [np.nan, np.nan, 0, 0.5, 1.5, 2.5])


def currents():
    config = read_config(ROOT / "config/studies/surface-currents.yaml") | {"name": "test"}
    sea = {"area": {"north": 45.7, "south": 45.2, "west": 12.8, "east": 13.5}, "step": "1h", "start": 2008, "end": 2008}
    config["fields"] = {f"wind_{c}": synthetic(f"wind_{c}", shape=[3, 3], **sea) for c in "uv"}
    config["fields"] |= {c: synthetic(f"current_{c}", gaps=0.3, **sea) for c in "uv"}
    config["forecasts"]["currents"]["sizes"] = [[2, 2]]
    return config


@pytest.mark.slow
def test_wind_driven_currents_with_gaps():
    config = currents()
    field, values = load(config["fields"]["wind_u"] | {"start": "2008-08", "end": "2008-10"})
    new = grid(values.reshape(-1, 3, 3) * 3.6, pd.DatetimeIndex(field.times.text()), *field.sites.axes, units="km/h")
    config["fields"]["new"] = saved(new)
    config["forecasts"]["currents"]["shown"] = "soft"
    config["forecasts"]["next"] = {
        "method": "apply",
        "forecast": "currents",
        "predictors": {"wind_u": "new", "wind_v": "wind_v"},
    }
    run(config, drawing=True)
    errors = result("forecasts/currents/errors.csv").set_index("method").test
    sizes = result("forecasts/currents/sizes.csv").pivot(index="shape", columns="method", values="test")
    assert (sizes["quantization"] <= sizes["best unit"] + 1e-6).all()
    assert errors["soft"] < errors["best unit"] < errors["persistence"] < errors["climatology"]
    np.testing.assert_allclose(result("forecasts/currents/veering.csv").angle, 30, atol=1.5)
    assert result("forecasts/currents/pairs.csv").correlation.mean() > 0.9
    applied, fitted = result("forecasts/next/forecast.nc"), result("forecasts/currents/forecast.nc")
    np.testing.assert_allclose(applied.u.sel(time=fitted.case.values), fitted.forecast_u, atol=1e-5)
    assert 0.6 < errors["soft"] / float(applied.u_spread.mean()) < 1.4


def test_the_test_period_changes_nothing_fitted():
    config, models = currents(), []
    loaded = {name: load(field) for name, field in config["fields"].items()}
    for change in (0, 100):
        for name, (field, values) in loaded.items():
            values = (values + change * (field.times.month >= 8)[:, None]).reshape(-1, *field.sites.grid_lat.shape)
            config["fields"][name] = saved(
                grid(values, pd.DatetimeIndex(field.times.text()), *field.sites.axes, "m/s"), f"{name}.nc"
            )
        run(config)
        model = result("forecasts/currents/forecast.nc")
        errors = result("forecasts/currents/errors.csv")
        models.append((model[[key for key in model if key.startswith(("nodes", "mean", "scale", "spread"))]], errors))
    xr.testing.assert_identical(models[0][0], models[1][0])
    assert models[0][1].training.equals(models[1][1].training) and not models[0][1].test.equals(models[1][1].test)


def test_station_winds_from_real_pressure(data):
    run(real_studies.station_winds(data) | {"name": "test"})
    errors = result("forecasts/winds/errors.csv").set_index("method").test
    sizes = result("forecasts/winds/sizes.csv").pivot(index="shape", columns="method", values="test")
    assert (sizes["quantization"] <= sizes["best unit"] + 1e-6).all()
    assert errors["soft"] < errors["best unit"] < errors["climatology"]


def test_real_radar_gaps_are_masked(data):
    path = data / "hfradar/Monterey_Small_2km_Hourly_2017_01.nc"
    fields = {c: {"source": "files", "path": str(path), "variable": c} for c in "uv"}
    features = {"f": {"method": "raw", "fields": ["u", "v"], "gaps": "keep"}}
    forecast = {
        "method": "som",
        "predictors": "u",
        "targets": "v",
        "test": {"start": "2017-01-25"},
        "shape": [2, 2],
        "coverage": 0.5,
    }
    run(
        {
            "fields": fields,
            "features": features,
            "patterns": {"p": {"method": "som", "features": "f", "shape": [2, 3]}},
            "forecasts": {"f": forecast},
        }
    )
    radar = xr.load_dataset(path)
    assert result("features/f/features.nc").scores.count() == radar.u.count() + radar.v.count()
    assert result("patterns/p/labels.csv").dropna().shape == (136, 3)
    assert (
        result("forecasts/f/forecast.nc").scale_v.count()
        == (radar.v.sel(time=slice("2017-01-24")).notnull().mean("time") >= 0.5).sum()
    )
