"""Codes, fill values and absent rows and chunks."""

import shutil
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
from pytest import approx

from etesian.errors import StudyError
from support.helpers import flat, grid, load, notes, point, result, run, saved, series, table

DAYS = pd.date_range("2001", periods=400)
ZARR = {"source": "files", "path": "x.zarr", "variable": "x"}


def coded(container, code, units, low, high):
    """A field in which every twentieth value is the code."""
    values = np.random.default_rng(0).uniform(low, high, len(DAYS)).round(1)
    values[::20] = code
    if container == "table":
        return series(values, DAYS, units=units)
    dataset = point(values, DAYS, units)
    if container == "packed":
        span = np.ptp(values)
        dataset.x.encoding = {
            "dtype": "i2",
            "scale_factor": span / 60000,
            "add_offset": values.min() + span / 2,
            "_FillValue": -32767,
        }
    return saved(dataset)


CONTAINERS = pytest.mark.parametrize("container", ["table", "netcdf", "packed"])


@CONTAINERS
@pytest.mark.parametrize(
    "case",
    [(99, "m", 0, 5), (-99.9, "degC", -30, 10), (-999, "K", 250, 300), (999, "m/s", 0, 30), (9999.9, "hPa", 950, 1050)],
)
def test_impossible_nines_are_missing(container, case):
    field = coded(container, *case)
    assert np.flatnonzero(np.isnan(load(field)[1][:, 0])).tolist() == list(range(0, 400, 20))
    assert "is no possible value" in notes(field)


@CONTAINERS
@pytest.mark.parametrize("case", [(99.99, "", 0, 3), (99, "m/s", 0, 30), (999, "mm", 0, 60)])
def test_possible_nines_that_stand_apart_are_asked_about(container, case):
    field = coded(container, *case)
    with pytest.raises(StudyError, match=r"stands apart.*missing"):
        load(field)
    assert np.isnan(load(field | {"missing": [case[0]]})[1][:, 0]).sum() == 20
    assert load(field | {"missing": []})[1].max() == approx(case[0], rel=1e-4)


@CONTAINERS
@pytest.mark.parametrize("case", [(99, "%", 40, 98), (999, "hPa", 960, 1040), (99.9, "kPa", 99, 101)])
def test_nines_among_the_other_values_are_data(container, case):
    assert not np.isnan(load(coded(container, *case))[1]).any()


def test_valid_range_and_default_fill_values_are_missing():
    assert flat(saved(point([280, 20, 281, 282], DAYS[:4], "K", valid_range=[150, 350])))[1] == approx(
        [280, np.nan, 281, 282], nan_ok=True
    )
    for kind in ("f4", "i2"):
        point([0] * 4, DAYS[:4]).drop_vars("x").to_netcdf("unwritten.nc")
        with netCDF4.Dataset("unwritten.nc", "a") as file:
            file.createVariable("x", kind, ("time", "lat", "lon"))[:3] = 7
        assert flat(ZARR | {"path": "unwritten.nc"})[1] == approx([7, 7, 7, np.nan], nan_ok=True)


@pytest.mark.parametrize("endian", ["little", "big"])
@pytest.mark.parametrize(
    ("fill", "attrs", "code"),
    [
        (-2, {"_Unsigned": "true"}, -2),
        (None, {"_Unsigned": "true", "missing_value": np.int16(-2)}, -2),
        (-1, {"_Unsigned": "true", "valid_range": np.int16([0, -6])}, -2),
        (None, {}, -32767),
    ],
)
def test_packed_codes_are_missing_in_either_byte_order_and_sign(endian, fill, attrs, code):
    grid(times=10).drop_vars("x").to_netcdf("x.nc")
    raw = np.append(code, np.arange(119) * 300).astype(np.int16)
    with netCDF4.Dataset("x.nc", "a") as file:
        dtype = ">i2" if endian == "big" else "<i2"
        variable = file.createVariable("x", dtype, ("time", "lat", "lon"), fill_value=fill, endian=endian)
        variable.set_auto_maskandscale(False)
        variable.setncatts(attrs | {"scale_factor": 0.001, "add_offset": 250.0, "units": "K"})
        variable[:] = raw.reshape(10, 3, 4)
    expected = 250 + (raw.view(np.uint16) if attrs else raw) / 1000
    expected[0] = np.nan
    _, values = load({"source": "files", "path": "x.nc", "variable": "x"})
    np.testing.assert_allclose(values.ravel(), expected, rtol=1e-6)


def test_impossible_values_are_kept_and_counted():
    run({"fields": {"t": series([280, 285, 1200, 290], DAYS[:4], units="K")}})
    assert result("fields.csv").loc[0, ["impossible", "highest"]].tolist() == [1, 1200]


@pytest.mark.parametrize("layout", [{"zarr_format": 2}, {"zarr_format": 3}, {"zarr_format": 3, "shards": (20, 3, 4)}])
def test_only_chunks_under_a_mask_may_be_absent(layout):
    def written(dataset):
        shutil.rmtree("x.zarr", ignore_errors=True)
        encoding = {"chunks": (10, 3, 2)} | {key: layout[key] for key in layout.keys() - {"zarr_format"}}
        encoding |= {"fill_value": np.nan} if layout["zarr_format"] == 3 else {}
        options = {"zarr_format": layout["zarr_format"], "consolidated": False, "write_empty_chunks": False}
        dataset.to_zarr("x.zarr", encoding={"x": encoding}, **options)
        return dataset.x.values.reshape(40, -1)

    sea = grid().where(lambda own: own.lon < -1)
    assert np.array_equal(written(sea), load(ZARR)[1], equal_nan=True)
    expected = written(sea.where(sea.time > DAYS[9]))
    with pytest.raises(StudyError, match=r"lacks .*chunk.*sparse: true"):
        load(ZARR)
    assert np.array_equal(expected, load(ZARR | {"sparse": True})[1], equal_nan=True)


def test_a_list_of_losses_must_say_what_its_absent_days_are():
    rng, days = np.random.default_rng(0), pd.date_range("2001", "2010-12-31")
    dates, losses = np.sort(rng.choice(days[5:-5], 60, replace=False)), rng.integers(1, 90, 60)
    config = {"fields": {"loss": series(losses, dates)}, "events": {"e": {"field": "loss", "above": 50}}}
    with pytest.raises(StudyError, match="absent: 0"):
        run(config)
    for settings, count in (({"absent": 0, "start": 2001, "end": 2010}, len(days)), ({"absent": "missing"}, 60)):
        run(config | {"fields": {"loss": config["fields"]["loss"] | settings}})
        assert result("events/e/threshold.nc").event_rate == approx((losses > 50).sum() / count)


def test_a_year_of_a_template_that_lacks_the_variable_is_named():
    for year in (2001, 2002, 2003):
        saved(grid(times=365, start=str(year), name="y" if year == 2002 else "x"), f"x_{year}.nc")
    with pytest.raises(StudyError, match=r"2002 would be missing, since x_2002.nc: no variable 'x'"):
        load(ZARR | {"path": "x_{year}.nc"})
    assert "1 of their years are missing" in notes(ZARR | {"path": "x_*.nc"})


def test_letter_case_makes_no_new_station_unless_it_lies_elsewhere():
    field = table("time,station,v\n2001-01-01,BILBAO,1\n2001-01-02,Bilbao,2\n")
    assert load(field)[1].tolist() == [[1], [2]]
    Path("sites.csv").write_text("station,lat,lon\nBILBAO,43,-3\nBilbao,6,-75\n")
    assert len(load(field | {"sites": "sites.csv"})[0].sites) == 2


def test_a_percentile_of_zero_is_warned_of(caplog):
    run({"fields": {"rain": series([0] * 390 + [5] * 10, DAYS)}, "events": {"e": {"field": "rain", "above": "p95"}}})
    assert "the percentile is 0" in caplog.text
