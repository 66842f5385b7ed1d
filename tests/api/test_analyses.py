"""The Python functions: equal to the workflow, and right for the data that notebooks hold."""

import doctest
import gc
from pathlib import Path

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import etesian
from etesian import StudyError
from etesian.api import room
from etesian.storage import field_store
from support.helpers import grid, point, run, saved, synthetic
from support.in_python import assert_same_results, in_python

DAYS = pd.date_range("2001-01-01", periods=400)


def weather(variable="pressure", **settings):
    return etesian.field(**synthetic(variable, **settings))


def every_kind():
    def patterns(method, **settings):
        return {"method": method, "features": "pcs", "stability": 1, **settings}

    return {
        "name": "test",
        "fields": {
            "p": synthetic(),
            "model": synthetic(seed=2, shape=[7, 9]),
            "w": synthetic("wind_speed", shape=[3, 4], gaps=0.05, step="12h"),
            "t": synthetic("temperature"),
            "model_t": synthetic("temperature", seed=2),
            "gust": {"source": "field", "field": "w", "daily": "max", "daily_coverage": 0.5},
        },
        "features": {
            "pcs": {"method": "eof", "fields": ["p"], "modes": 4, "anomaly": True, "detrend": "linear"},
            "blocks": {"method": "blocks", "fields": ["p", "t"], "size": 3, "months": [1, 2]},
            "near": {"method": "focus", "features": "blocks", "lat": 45, "lon": 0, "width": 900},
        },
        "patterns": {
            "sweep": patterns("kmeans", k=[2, 3], k_max=3),
            "regimes": patterns("regimes", k=3),
            "aimed": patterns("targeted", k=3, events="both", stability=0),
            "near": patterns("som", shape=[2, 2], features="near"),
            "lamb": {"method": "jenkinson-collison", "field": "p", "centre": {"lat": 45, "lon": 3}},
            "new": {"method": "assign", "patterns": "regimes", "fields": {"p": "model"}, "links": ["regimes"]},
        },
        "events": {
            "gales": {"field": "w", "above": "p90"},
            "cold": {"field": "t", "below": "p30", "area_mean": True},
            "windy": {"field": "gust", "above": "p70", "area_mean": True},
            "both": {"all_of": ["cold", "windy"], "merge_gap": "1d"},
        },
        "regions": {"zones": {"method": "kmeans", "events": "gales", "k": 2}},
        "links": {
            "sweep": {"patterns": "sweep", "events": "gales", "regions": "zones", "lags": [1]},
            "regimes": {"patterns": "regimes", "events": "gales"},
            "aimed": {"patterns": "aimed", "events": "both"},
            "near": {"patterns": "near", "events": "gales"},
        },
        "levels": {"gales": {"events": "gales", "patterns": "lamb"}},
        "comparisons": {
            "model": {
                "patterns": "regimes",
                "events": "cold",
                "models": {"m": {"fields": {"p": "model"}, "target": "model_t"}},
            }
        },
        "forecasts": {
            "fit": {
                "method": "som",
                "predictors": ["p"],
                "targets": ["gust"],
                "test": {"start": 2004},
                "shape": [2, 2],
            },
            "new": {"method": "apply", "forecast": "fit", "predictors": {"p": "model"}},
        },
    }


@pytest.mark.parametrize("held_bytes", [2**28, 0], ids=["in memory", "on disk"])
@pytest.mark.slow
def test_every_kind_of_node_equals_the_workflows(held_bytes, monkeypatch):
    monkeypatch.setattr(room, "HELD_BYTES", held_bytes)
    monkeypatch.setattr(field_store, "CHUNK_VALUES", 9000)
    run(every_kind())
    results = etesian.open_results("results/test")
    given = {name: results.fields[name] for name in ("p", "w", "model")} | {"t": results.fields.t.load()}
    assert assert_same_results(in_python(every_kind(), given), results) > 80


def test_the_docstrings_examples():
    pressure, wind = weather(end=2008), weather("wind_speed", shape=[3, 4], end=2008)
    scope = {"etesian": etesian, "pressure": pressure, "wind": wind}
    order = "find_events extract_features classify find_regions link leaderboard return_levels compare forecast"
    order += " ensemble outlook analogues agreement"
    for name in [*order.split(), "load", "percentile", "field", "run"]:
        function = getattr(etesian, name)
        assert all(f"{heading}\n" in function.__doc__ for heading in ("Parameters", "Returns", "Examples"))
        example = doctest.DocTestParser().get_doctest(function.__doc__, scope, name, None, None)
        assert not doctest.DocTestRunner().run(example, clear_globs=False).failed
        scope = example.globs
    assert all(getattr(etesian, name).__doc__ for name in etesian.__all__)


@pytest.mark.slow
def test_an_array_gives_the_same_events_however_it_is_laid_out():
    array = grid(times=400).x
    expected = array.quantile(0.9, "time").values
    ways = [
        array,
        array.chunk(time=37, lon=3),
        array.transpose("lon", "time", "lat").rename(lat="latitude", lon="longitude", time="valid_time"),
        array.isel(lat=slice(None, None, -1), time=np.random.default_rng(0).permutation(400)),
        array.assign_coords(lon=array.lon % 360).sortby("lon").rename(None),
        array.convert_calendar("noleap"),
        array.expand_dims(level=[500]),
        array.to_dataset(),
    ]
    for way in ways:
        np.testing.assert_allclose(etesian.find_events(way, above="p90").maps.threshold, expected, rtol=1e-6)


def test_values_that_were_changed_in_memory_count_and_later_changes_do_not():
    grid(times=300, lat=range(10), lon=range(10)).to_netcdf("x.nc", encoding={"x": {"zlib": True}})
    array = xr.load_dataset("x.nc").x
    array[:] = 7
    field = etesian.field(array)
    array[:] = 8
    assert (field.data == 7).all()


def test_an_array_keeps_the_bounds_of_its_file_or_asks():
    rain = point([1.0, 2, 3], DAYS[1:4], bounds=(DAYS[:3], DAYS[1:4]), cell_methods="time: sum")
    saved(rain)
    opened = xr.open_dataset("x.nc")
    for data in (opened, opened.x, opened.x[:2], etesian.field(opened).data):
        field = etesian.field(data)
        assert field.data.time[0] == DAYS[0] and field.record["kind"] == "total"
    with pytest.raises(StudyError, match="stamp='start' or stamp='end'"):
        etesian.field(rain.x)
    assert etesian.field(rain.x, stamp="end").data.time[0] == DAYS[0]


def stations():
    values = np.random.default_rng(0).gamma(4, 3, (400, 3)).round(1)
    values[::7, 1] = np.nan
    return pd.DataFrame(values, DAYS, [30, 4, "b"])


def test_a_dataframe_equals_pandas_with_its_gaps_and_codes():
    frame, sites = stations(), pd.DataFrame({"Latitude": [40, 41, 42], "lon": [1, 2, 3]}, ["B", 4, 30])
    coded = frame.fillna(-999.0)
    for given in (
        frame,
        coded,
        frame.astype("Float64"),
        frame.tz_localize("Asia/Tokyo"),
        frame.to_period("D"),
        frame[::-1],
    ):
        maps = etesian.find_events(etesian.field(given, sites=sites, units="m/s"), above="p90").maps
        assert maps.site.values.tolist() == ["30", "4", "B"] and maps.lat.values.tolist() == [42, 41, 40]
        np.testing.assert_allclose(maps.threshold, frame.quantile(0.9), rtol=1e-6)
        np.testing.assert_allclose(maps.rate, (frame > frame.quantile(0.9) + 1e-5).sum() / frame.count())


def test_a_series_has_spells_with_dates_in_utc():
    hours = pd.date_range("2001-01-01", periods=48, freq="h", tz="Europe/Berlin")
    spells = etesian.find_events(pd.Series(np.isin(np.arange(48), [5, 6, 7]) * 1.0, hours), above=0.5).spells
    assert spells.start.tolist() == [pd.Timestamp("2001-01-01 04:00")] and spells.hours.tolist() == [3]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: etesian.field(np.zeros((3, 3))), "needs times and sites"),
        (lambda: etesian.field(stations().reset_index()), "index must hold times"),
        (lambda: etesian.field(stations().assign(station="a")), "pivot a long table"),
        (lambda: etesian.field(stations(), sites=pd.DataFrame({"lat": [1], "lon": [1]}, ["b"])), "no position for"),
        (lambda: etesian.field(source="era5", variable="2m_temperature", start=2001, end=2001), "the workflow's"),
        (lambda: etesian.find_events(stations(), abve="p98"), "did you mean 'above'"),
        (lambda: etesian.find_events(stations().iloc[np.cumsum(np.arange(25))], above=1), "absent: 0"),
        (lambda: etesian.find_events(grid().x.expand_dims(member=[1, 2]), above=1), "2 ensemble members"),
        (lambda: etesian.classify(grid().x, method="kmeans", k=2), "must be Features"),
        (lambda: etesian.classify(method="kmean"), "did you mean 'kmeans'"),
        (lambda: etesian.load("absent.nc"), "cannot be read"),
        (lambda: etesian.load(saved(grid())["path"]), "is no model"),
        (lambda: etesian.run({"name": "x", "fields": {"x": {"source": "table", "path": "no.csv"}}}), "no file matches"),
    ],
)
def test_mistakes_name_the_cause(call, message):
    with pytest.raises(StudyError, match=message):
        call()


def test_labels_of_any_kind_link_unless_they_have_seen_the_events():
    features = etesian.extract_features(weather(), modes=4)
    gales = etesian.find_events(weather("wind_speed", shape=[2, 2]), above="p90")
    patterns = etesian.classify(features, method="kmeans", k=3, stability=0)
    table = etesian.link(patterns, gales).table.drop(columns="name")
    for labels in (patterns.labels, patterns.labels.to_xarray(), patterns.labels.map({1: "a", 2: "b", 3: "c"})):
        pd.testing.assert_frame_equal(etesian.link(labels, gales).table.drop(columns="name"), table)
    aimed = etesian.classify(features, method="targeted", events=gales, k=3, stability=0)
    for flattering in (aimed.labels["2002":], aimed.predict(weather()), aimed.predict(weather()).labels):
        with pytest.raises(StudyError, match="fitted to"):
            etesian.link(flattering, gales)
    assert len(etesian.link(aimed.predict(weather(seed=5)), gales).table) == 3


def test_different_events_of_one_name_are_no_rivals():
    wind, labels = weather("wind_speed", shape=[2, 2]), weather("regime", shape=[1, 1]).data.squeeze()
    links = [etesian.link(labels, etesian.find_events(wind, above="p90", months=months)) for months in (1, 7)]
    with pytest.raises(StudyError, match="two different events"):
        etesian.leaderboard(links)


def test_large_fields_live_in_a_folder_that_goes_with_them(monkeypatch, tmp_path):
    monkeypatch.setattr(room, "HELD_BYTES", 0)
    with dask.config.set({"temporary-directory": str(tmp_path)}):
        events = etesian.find_events(grid(times=400).x.chunk(time=50), above="p90")
    assert len(list(tmp_path.iterdir())) == 2 and etesian.return_levels(events).table.level.notna().all()
    del events
    gc.collect()
    assert not list(Path().iterdir())


def test_results_show_themselves_and_say_that_they_are_synthetic():
    frame = stations().rename(columns={"b": "<b>"})
    assert "&lt;b&gt;" in etesian.return_levels(etesian.find_events(frame, above="p80"))._repr_html_()
    features = etesian.extract_features(weather().data, modes=2)
    assert "synthetic data" in repr(features) and "synthetic" not in repr(etesian.find_events(frame, above="p50"))
    figure = features.plots()["variance"]
    assert [text.get_text() for text in figure.texts] == ["synthetic data"] and figure._repr_png_()[1:4] == b"PNG"


def six_hourly_rain():
    ends = pd.date_range("2001-01-01 06:00", periods=40, freq="6h")
    return saved(point(np.ones(40), ends, bounds=(ends - pd.Timedelta("6h"), ends), cell_methods="time: sum"))["path"]


def test_spans_follow_an_arrays_times_or_are_asked_for():
    opened = xr.open_dataset(six_hourly_rain())
    rain = etesian.field(opened[["x"]]).data
    later = etesian.field(rain.assign_coords(time=rain.time + np.timedelta64(2, "D")), units="mm/day").data
    assert rain.time[0] == DAYS[0] and later.time[0] == DAYS[2] and (later == 4).all()
    with pytest.raises(StudyError, match="no longer have the step"):
        etesian.field(rain.coarsen(time=4).sum())


def test_arrays_as_a_notebook_leaves_them():
    array = (grid(times=400).x * 3 + 10).assign_attrs(units="m/s", valid_range=[0, 20])
    expected = array.quantile(0.98, "time")
    array.to_netcdf("x.nc", encoding={"x": {"dtype": "i2", "scale_factor": 0.001, "_FillValue": -32000}})
    for way in (array.stack(z=["lat", "lon"]), array.rename("lat"), xr.open_dataset("x.nc", decode_cf=False).x):
        np.testing.assert_allclose(etesian.find_events(way, above="p98").maps.threshold, expected, atol=0.3)
    scaled = etesian.field(array * 3.6, source_units="km/h")
    np.testing.assert_allclose(etesian.find_events(scaled, above="p98").maps.threshold, 3.6 * expected, rtol=1e-5)
    assert etesian.find_events(array > 10, above=array.min() * 0).rate == pytest.approx(0.5, abs=0.03)
    with pytest.raises(StudyError, match="zonal mean"):
        etesian.field(array.mean("lon"))


def test_pandas_own_ways_of_dating_and_naming():
    frame = stations().rename(columns={"b": "rain"})
    np.testing.assert_allclose(etesian.field(frame, variable="rain").data.squeeze(), frame.rain, rtol=1e-6)
    assert etesian.field(frame.rain.replace(frame.rain.max(), np.inf)).record["highest"] < frame.rain.max()
    assert (
        etesian.field(frame.rain.tz_localize("Europe/Madrid").rename_axis("time").to_xarray()).data.time[0] == DAYS[0]
    )
    with pytest.raises(StudyError, match="to_period"):
        etesian.field(frame.resample("W").mean())
    gales = etesian.find_events(weather("wind_speed", shape=[1, 1]), above="p80")
    starts, ends = (pd.Series(np.arange(16) % 3, pd.date_range("2001", periods=16, freq=f)) for f in ("QS", "QE"))
    pd.testing.assert_frame_equal(etesian.link(ends, gales).table, etesian.link(starts, gales).table)


def test_a_masked_model_is_compared_where_it_has_values():
    pressure, warmth = weather(), weather("temperature").data.load()
    patterns = etesian.classify(etesian.extract_features(pressure, modes=3), method="kmeans", k=2, stability=0)
    model = {"the same": {"fields": {"pressure": pressure}, "target": warmth.where(warmth.lat > 45)}}
    cold = etesian.find_events(warmth, below="p10", area_mean=True)
    table = etesian.compare(patterns, model, events=cold).table
    assert table.mean_bias.item() == 0 == table.event_rate_bias.item()
