"""Fitted objects save themselves, and work without their training data."""

import tarfile
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import etesian
from support.helpers import ROOT, grid, run, small_study, synthetic


def weather(variable="pressure", **settings):
    return etesian.field(**synthetic(variable, **settings))


@pytest.mark.parametrize(
    ("described", "classified"),
    [
        ({"modes": 4, "anomaly": True}, {"method": "som", "shape": (2, 2)}),
        ({"method": "raw", "scale": "standard"}, {"method": "ward", "k": 3}),
        ({"method": "blocks", "size": 2}, {"method": "regimes", "k": 3}),
        ({"modes": 3}, {"method": "gmm", "k": 3}),
        ({"method": "sammon", "months": 1}, {"method": "equal-area", "shape": (2, 2)}),
        (None, {"method": "jenkinson-collison", "centre": {"lat": 45, "lon": 5}}),
    ],
)
def test_a_saved_link_predicts_as_the_fitted_one(described, classified):
    pressure, new = weather(), weather(seed=3, shape=[7, 9], units="hPa")
    data = pressure if described is None else etesian.extract_features(pressure, **described)
    patterns = etesian.classify(data, **classified, **({"stability": 0} if described else {}))
    link = etesian.link(patterns, etesian.find_events(weather("wind_speed", shape=[1, 1]), above="p80"))
    link.save("model.nc")
    loaded = etesian.load("model.nc")
    for name, table in link.tables.items():
        pd.testing.assert_frame_equal(loaded.tables[name], table, check_dtype=False)
    xr.testing.assert_equal(loaded.patterns.composites, patterns.composites)
    assert (loaded.predict({"pressure": pressure}).labels == patterns.labels).mean() > 0.99
    for settings in ({}, {"remove_bias": True}):
        ours, theirs = link.predict(new, **settings), loaded.predict(new, **settings)
        assert ours.labels.equals(theirs.labels) and ours.probabilities.equals(theirs.probabilities)
    assert "synthetic" in repr(loaded)


def test_features_transform_in_their_trainings_terms():
    pressure = weather().data.load()
    features = etesian.extract_features({"p": pressure}, modes=3, weights="none")
    features.save("features.nc")
    loaded, loadings = etesian.load("features.nc"), features.maps.eof_p
    new = weather(seed=1).data.load()
    expected = xr.dot(new.astype(float) - pressure.astype(float).mean("time"), loadings)
    np.testing.assert_allclose(loaded.transform(new), expected, atol=0.5)
    np.testing.assert_allclose(loaded.transform(pressure), features.scores, atol=0.5)
    members = xr.concat([new, pressure], pd.Index([1, 2], name="member"))
    np.testing.assert_allclose(loaded.transform(members).sel(member="1"), expected, atol=0.5)


def test_a_saved_forecast_and_a_later_format():
    fitted = etesian.forecast({"p": weather()}, {"w": weather("wind_speed")}, test={"start": 2004}, shape=(2, 2))
    fitted.save("model.nc")
    xr.testing.assert_equal(
        etesian.load("model.nc").predict(weather(seed=1)).maps, fitted.predict(weather(seed=1)).maps
    )
    with netCDF4.Dataset("model.nc", "a") as file:
        file.etesian_model = 99
    with pytest.raises(etesian.StudyError, match="later release"):
        etesian.load("model.nc")


def test_a_studys_nodes_and_fields_serve_in_python():
    run(small_study())
    results = etesian.open_results("results/test")
    assert results.patterns.som.labels.time.dtype.kind == "M" and list(results.fields) == ["mslp", "wind"]
    again = etesian.link(results.patterns.som, results.events.gales, regions=results.regions.zones)
    pd.testing.assert_frame_equal(again.table, results.links.link.table, check_dtype=False, rtol=1e-7)
    etesian.load(results.links.link.path).save("model.nc")
    labels = etesian.load("model.nc").predict({"mslp": results.fields.mslp}).labels
    assert labels.tolist() == results.patterns.som.labels.pattern.tolist()


def test_a_model_calendar_keeps_its_dates():
    times = xr.date_range("2001-01-01", periods=720, calendar="360_day", use_cftime=True)
    patterns = etesian.classify(etesian.extract_features(grid(times=times).x, modes=2), method="kmeans", k=2)
    assert patterns.labels.index.equals(times) and patterns.table.time.tolist() == times.tolist()


def test_a_model_that_release_0_2_0_stored_predicts():
    with tarfile.open(ROOT / "tests/support/release-0.2.0.tar.gz") as archive:
        archive.extractall(filter="data")
    folder = min(Path().glob("results/*/patterns/*"))
    patterns, fields = etesian.load(folder), etesian.open_results(folder.parents[1]).fields
    patterns.save("model.nc")
    predicted = etesian.load("model.nc").predict({name: fields[name] for name in patterns.content.fields})
    assert predicted.labels.equals(patterns.labels)


def test_new_fields_must_be_like_the_trainings(caplog):
    array = grid(times=800).x.expand_dims(level=[500, 850])
    features = etesian.extract_features({"z": etesian.field(array, level=500, rolling="5d")}, modes=3)
    with pytest.raises(etesian.StudyError, match="850 hPa"):
        features.transform(array.sel(level=850))
    with pytest.raises(etesian.StudyError, match="step every month"):
        features.transform(array.sel(level=500).resample(time="MS").mean())
    caplog.clear()
    features.transform(etesian.field(array, level=500, rolling="120h").data)
    assert "give both the same" not in caplog.text
    features.transform(array.sel(level=500))
    assert "had rolling: 120h" in caplog.text


def test_stations_are_known_by_their_names():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(90, 4)), pd.date_range("2001", periods=90), list("abcd"))
    sites = pd.DataFrame({"lat": [1, 2, 3], "lon": 0}, list("abd"))
    features = etesian.extract_features(etesian.field(frame[list("abd")], sites=sites), modes=2)
    np.testing.assert_allclose(features.transform(frame.iloc[:, ::-1]), features.scores, atol=1e-5)
