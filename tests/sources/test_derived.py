"""Daily values, units, wind, regridding and means."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from etesian.data.units import conversion
from etesian.errors import StudyError
from support.helpers import grid, load, result, run, saved, series, small_study


@pytest.mark.parametrize("statistic", ["mean", "min", "max", "sum"])
def test_an_incomplete_day_is_missing(statistic):
    dataset = grid(times=24 * 400, freq="h", start="2001-01-01 05:00").drop_isel(time=100)
    dataset.x[200, 0, 0] = np.nan
    days = dataset.x.resample(time="D")
    expected = getattr(days, statistic)().where(days.count() == 24).values.reshape(-1, 12)
    np.testing.assert_allclose(load(saved(dataset, daily=statistic))[1], expected, atol=1e-5)
    assert np.isnan(load(saved(dataset, daily=statistic, daily_coverage=0.9))[1]).sum() == 2 * 12


def test_the_daily_mean_of_directions_is_circular():
    field = series([350, 20, 340, 30], pd.date_range("2001", periods=4, freq="12h"), circular=True, daily="mean")
    np.testing.assert_allclose(load(field)[1].ravel(), [5, 5], atol=1e-3)


@pytest.mark.parametrize(
    ("source", "target", "value", "expected"),
    [
        ("m**2 s**-2", "gpm", 9806.65, 1000),
        ("millibars", "Pa", 1013, 101300),
        ("degK", "°C", 273.15, 0),
        ("F", "deg C", 212, 100),
        ("knots", "m s-1", 1, 1852 / 3600),
        ("km/h", "m/s", 36, 10),
        ("kg m-2 s-1", "mm/day", 1 / 86400, 1),
        ("%", "1", 50, 0.5),
    ],
)
def test_units(source, target, value, expected):
    factor, offset = conversion(source, target)
    assert value * factor + offset == pytest.approx(expected, abs=1e-9)


def precipitation(values, freq="h", **settings):
    dataset = grid(np.reshape(values, (-1, 1, 1)), len(values), name="tp", units="m", freq=freq)
    dataset.tp.attrs["GRIB_paramId"] = 228
    return saved(dataset, daily="sum", units="mm", **settings)


def test_accumulations_belong_to_the_hour_before_their_stamp():
    field, values = load(precipitation([9] + [0.001] * 24 + [0.002] * 24))
    assert field.times.text() == ["2000-12-31", "2001-01-01", "2001-01-02"]
    np.testing.assert_allclose(values[:, 0], [np.nan, 24, 48], rtol=1e-6)
    with pytest.raises(StudyError, match="would miss the rest"):
        load(precipitation([0.001] * 40, "6h"))


def test_totals_since_midnight_are_recognised():
    running = np.concatenate([[0.024], np.tile(np.arange(1, 25) * 0.001, 3)])
    with pytest.raises(StudyError, match="accumulated: since-midnight"):
        load(precipitation(running))
    np.testing.assert_allclose(load(precipitation(running, accumulated="since-midnight"))[1][1:, 0], 24, rtol=1e-5)


def test_real_radiation_peaks_at_local_noon(data):
    path = data / "layouts/era5_legacy_packed.nc"
    field, values = load({"source": "files", "path": str(path), "variable": "ssrd", "units": "W/m²"})
    np.testing.assert_allclose(values[:, -1], xr.load_dataset(path).ssrd[:, 0, -1] / 3600, atol=1e-3)
    # The hours' midpoints, weighted by sunshine, against solar noon at 61.5°W.
    sun = pd.Series(values[:, 4]).groupby(field.times.hour).mean()[8:]
    assert np.average(sun.index + 0.5, weights=sun) == pytest.approx(12 + 61.5 / 15, abs=0.25)


def test_speed_and_direction():
    times = pd.date_range("2001", periods=5)
    parts = {
        "u": series([0, -3, 0, 3, 0], times, "u.csv", units="m/s"),
        "v": series([-7.2, 0, 3.6, 14.4, 0], times, "v.csv", units="km/h"),
    }
    np.testing.assert_allclose(
        load({"source": "speed", "u": "u", "v": "v"}, **parts)[1].ravel(), [2, 3, 1, 5, 0], rtol=1e-6
    )
    field, values = load({"source": "direction", "u": "u", "v": "v"}, **parts)
    np.testing.assert_allclose(values.ravel(), [0, 90, 180, 216.87, np.nan], atol=0.01)
    assert field.meta.circular


def test_wrfs_winds_are_turned_to_true_north(data):
    path = data / "layouts/wrf_output.nc"
    parts = {name: {"source": "files", "path": str(path), "variable": f"{name.upper()}10"} for name in "uv"}
    wrf = xr.load_dataset(path)
    u, v = wrf.U10 * wrf.COSALPHA - wrf.V10 * wrf.SINALPHA, wrf.V10 * wrf.COSALPHA + wrf.U10 * wrf.SINALPHA
    error = load({"source": "direction", "u": "u", "v": "v"}, **parts)[1] - np.degrees(
        np.arctan2(-u, -v)
    ).values.reshape(4, -1)
    assert np.abs((error + 180) % 360 - 180).max() < 0.05 < np.degrees(np.abs(wrf.SINALPHA).max())


def stations(lat, lon):
    pd.DataFrame({"time": "2001-01-01", "station": range(len(lat)), "lat": lat, "lon": lon, "x": 1}).to_csv(
        "at.csv", index=False
    )
    return {"source": "table", "path": "at.csv", "variable": "x"}


def test_regridding_is_bilinear_across_the_seam_and_missing_outside():
    dataset = grid(times=3, lat=(0, 10, 20), lon=range(0, 360, 20))
    fields = {"x": saved(dataset), "at": stations([5, 12, 20, 50], [170, -7, 40, 0])}
    closed = dataset.x.pad(lon=(0, 1), mode="wrap").assign_coords(lon=range(0, 361, 20))
    expected = closed.interp(lat=xr.DataArray([5, 12, 20, 50]), lon=xr.DataArray([170, 353, 40, 0]))
    np.testing.assert_allclose(load({"source": "regrid", "field": "x", "onto": "at"}, **fields)[1], expected, atol=1e-6)


def test_regridding_from_a_curvilinear_grid():
    y, x = np.indices((30, 30))
    lat, lon = 40 + 0.3 * y + 0.1 * x, 175 + 0.4 * x - 0.1 * y
    coords = {
        "time": pd.date_range("2001", periods=1),
        "lat": (("y", "x"), lat),
        "lon": (("y", "x"), (lon + 180) % 360 - 180),
    }
    fields = {
        "x": saved(xr.Dataset({"v": (("time", "y", "x"), [2 * lat + lon])}, coords)),
        "at": stations([45, 46, 40], [179, -178, 186]),
    }
    values = load({"source": "regrid", "field": "x", "onto": "at"}, **fields)[1]
    np.testing.assert_allclose(values[0], [269, 274, np.nan], atol=0.01)


def write_boxes(**boxes):
    features = [
        {
            "type": "Feature",
            "properties": {"name": name},
            "geometry": {"type": "Polygon", "coordinates": [[[w, s], [e, s], [e, n], [w, n], [w, s]]]},
        }
        for name, (w, s, e, n) in boxes.items()
    ]
    Path("zones.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))


def test_the_mean_over_a_shape_weighs_each_cells_part():
    write_boxes(west=(-7.5, 37.5, -0.5, 47.5), east=(20, 0, 30, 10))
    dataset, mean = grid(), {"source": "mean", "field": "x", "shape": "zones.geojson"}
    weights = np.outer(np.cos(np.radians([40, 45, 50])) * [1, 1, 0], [0, 1, 0.4, 0])
    expected = (dataset.x * weights).sum(["lat", "lon"]) / weights.sum()
    np.testing.assert_allclose(load(mean | {"where": {"name": "west"}}, x=saved(dataset))[1][:, 0], expected, atol=1e-6)
    for name, message in (("West", "did you mean 'west'"), ("east", "no site with data has any weight")):
        with pytest.raises(StudyError, match=message):
            load(mean | {"where": {"name": name}}, x=saved(dataset))


def test_the_mean_by_capacity_or_by_a_mask():
    dataset = grid()
    x = dataset.x.values
    Path("farms.csv").write_text("lat,lon,MW\n40.3,-9,100\n39,-11,200\n50,4,700\n")
    mean = {"source": "mean", "field": "x", "weights": "farms.csv", "weights_variable": "MW"}
    np.testing.assert_allclose(load(mean, x=saved(dataset))[1][:, 0], 0.3 * x[:, 0, 0] + 0.7 * x[:, 2, 3], atol=1e-6)
    mask = (dataset.x[0] * 0 + (dataset.lon > 0)).drop_vars("time").sortby("lat", ascending=False)
    mask.to_dataset(name="land").to_netcdf("mask.nc")
    expected = np.average(x[:, :, 3], axis=1, weights=np.cos(np.radians(dataset.lat)))
    np.testing.assert_allclose(
        load({"source": "mean", "field": "x", "weights": "mask.nc"}, x=saved(dataset))[1][:, 0], expected, atol=1e-6
    )


def test_a_copy_can_be_cut_and_converted():
    dataset = grid()
    copy = {"source": "field", "field": "x", "units": "hPa", "area": {"north": 50, "south": 44, "west": -6, "east": 1}}
    np.testing.assert_allclose(
        load(copy, x=saved(dataset))[1], dataset.x[:, 1:, 1:3].values.reshape(40, 4) / 100, rtol=1e-6
    )


def test_shapes_serve_as_regions():
    write_boxes(**{"=North": (-30, 45, 40, 70), "South": (-30, 20, 0, 45), "Elsewhere": (100, 0, 110, 10)})
    run(small_study(regions={"zones": {"method": "shapes", "field": "wind", "path": "zones.geojson"}}))
    assert result("regions/zones/regions.csv").region.value_counts().to_dict() == {"'=North": 10, "South": 4}
    table, rates = result("links/link/table.csv"), result("links/link/maps.nc").rate[:, :2, :2]
    expected = rates.weighted(np.cos(np.radians(rates.lat))).mean(["lat", "lon"])
    np.testing.assert_allclose(table[table.region == "South"].rate, expected, rtol=1e-6)
