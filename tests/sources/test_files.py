"""Gridded files, in the layouts that users have."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
import zarr

from etesian.cli import main
from etesian.errors import StudyError
from etesian.sources.gridded import deflated
from etesian.storage import field_store as store
from support.helpers import grid, load, result, run, saved, synthetic


def files(path, variable="x", **settings):
    return {"source": "files", "path": str(path), "variable": variable, **settings}


def direct(path, **options):
    return xr.load_dataset(path, **options)


def from_zip(path):
    return direct(zipfile.ZipFile(path).extract("data_1.nc")).msl.sortby("latitude")


SAMPLES = {
    "era5_cds_pressure_levels.nc": ("t", {"level": 700}, lambda p: direct(p).t.sortby("latitude"), "2025-01-10"),
    "era5_cds_single_levels.nc": ("u10", {}, lambda p: direct(p).u10.sortby("latitude"), "2025-05-23"),
    "era5_cds_zip_named_nc.nc": ("msl", {}, from_zip, "1984-01-01"),
    "era5_legacy_packed.nc": ("ssrd", {}, lambda p: direct(p).ssrd.sortby("latitude"), "2018-01-31"),
    "era5_legacy_pressure_levels.nc": (
        "u",
        {"level": 850},
        lambda p: direct(p).u.sel(level=850).sortby("latitude"),
        "2021-02-15",
    ),
    "era5_legacy_expver.nc": ("u100", {}, lambda p: direct(p).u100.max("expver").sortby("latitude"), "2020-01-01"),
    "era5_single_time.grib": ("t2m", {}, lambda p: direct(p, indexpath="").t2m.sortby("latitude"), "2017-01-01"),
    "cordex_rotated_pole.nc": ("tas", {}, lambda p: direct(p).tas, "2021-01-01"),
    "cordex_rotated_daily_psl.nc": ("psl", {}, lambda p: direct(p).psl, "2006-01-01"),
    "wrf_output.nc": ("T2", {}, lambda p: direct(p).T2, "2005-09-21"),
    "hadgem2_360_day.nc": ("tasmin", {}, lambda p: direct(p).tasmin.sortby("lat"), "2095-01-01"),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_real_layouts_equal_a_direct_read(data, name, capsys):
    variable, settings, read, first = SAMPLES[name]
    path = data / "layouts" / name
    field, values = load(files(path, variable, **settings))
    np.testing.assert_array_equal(values.ravel(), read(path).values.astype("f4").ravel())
    assert field.times.text()[0][:10] == first and np.ptp(field.sites.lon) < 130
    assert main(["inspect", str(path)]) == 0
    (entry,) = yaml.safe_load(capsys.readouterr().out.split("\n\n")[-1])["fields"].values()
    # WRF's first variable is a running total, whose first value covers no known step.
    assert len(load(entry)[0].times) == len(field.times) - (name == "wrf_output.nc")


def test_rotated_coordinates_are_rebuilt_and_areas_cut(data):
    full = direct(data / "layouts/cordex_rotated_pole.nc")
    area = {"north": 60, "south": 45, "west": -10, "east": 10}
    inside = (full.lat >= 45) & (full.lat <= 60) & ((full.lon >= 350) | (full.lon <= 10))
    bare = full[["tas", "rotated_latitude_longitude"]].drop_vars(["lat", "lon"]).drop_encoding()
    field, values = load(saved(bare, area=area))
    assert np.array_equal(values[0], full.tas.values[0][inside])
    np.testing.assert_allclose(field.sites.lat, full.lat.values[inside], atol=1e-3)
    rlat = full.rlat.broadcast_like(full.lat).values[inside]
    np.testing.assert_allclose(field.sites.area, np.cos(np.radians(rlat)) / np.cos(np.radians(rlat)).mean(), rtol=2e-3)


def split_and_pack(d):
    for year, part in d.groupby("time.year"):
        low, high = float(part.x.min()), float(part.x.max()) + 500 * (year % 2)
        packing = {
            "dtype": "int16",
            "scale_factor": (high - low) / 65000,
            "add_offset": (high + low) / 2,
            "_FillValue": -32767,
        }
        part.rename(lat="latitude", lon="longitude").to_netcdf(
            f"{year}.nc", format="NETCDF3_64BIT", encoding={"x": packing}
        )
    return files("{year}.nc")


def two_generations(d):
    old, new = d.isel(time=slice(400)), d.isel(time=slice(390, None))
    old.expand_dims(level=[500, 850], axis=1).to_netcdf("a.nc")
    new = new.assign(x=(new.x / 100).assign_attrs(units="hPa")).isel(time=slice(None, None, -1))
    new = new.expand_dims(plev=xr.Variable("plev", [50000.0]), axis=1).assign_coords(
        number=0, expver=("time", ["0001"] * len(new.time))
    )
    new.plev.attrs["units"] = "Pa"
    new.rename(time="valid_time").to_netcdf("b.nc")
    return files("?.nc", level=500)


def zipped(d):
    with zipfile.ZipFile("data.nc", "w") as archive:
        for name, part in (("instant", d), ("accum", d.rename(x="tp"))):
            part.to_netcdf("member")
            archive.write("member", f"{name}.nc")
    return files("data.nc")


def in_zarr(d):
    d.chunk(time=100).to_zarr("x.zarr", zarr_format=2)
    return files("x.zarr")


def like_wrf(d):
    lat, lon = (np.broadcast_to(c.values, d.x.shape) for c in xr.broadcast(d.lat, d.lon))
    dims = ("Time", "south_north", "west_east")
    stamps = d.indexes["time"].strftime("%Y-%m-%d_%H:%M:%S").to_numpy("S19")
    return saved(
        xr.Dataset({"x": (dims, d.x.values), "XLAT": (dims, lat), "XLONG": (dims, lon), "Times": ("Time", stamps)})
    )


def like_newa(d):
    lat, lon = (c.values for c in xr.broadcast(d.lat, d.lon))
    space = ("south_north", "west_east")
    coords = {"time": d.time, "height": [50.0, 100.0], "XLAT": (space, lat), "XLON": (space, lon)}
    return saved(xr.Dataset({"x": (("time", "height", *space), np.stack([0 * d.x, d.x], axis=1))}, coords), level=100)


def in_grib(d):
    import eccodes

    with open("x.grib", "wb") as file:
        message = eccodes.codes_grib_new_from_samples("regular_ll_sfc_grib2")
        settings = {"shortName": "msl", "Nj": 7, "Ni": 11, "bitsPerValue": 24}
        corners = {"latitudeOfFirst": 60, "latitudeOfLast": 30, "longitudeOfFirst": 340, "longitudeOfLast": 30}
        settings |= {f"{key}GridPointInDegrees": value for key, value in corners.items()}
        for key, value in (settings | {f"{axis}DirectionIncrementInDegrees": 5 for axis in "ij"}).items():
            eccodes.codes_set(message, key, value)
        for day, values in zip(d.indexes["time"], d.x.values, strict=True):
            eccodes.codes_set(message, "dataDate", int(f"{day:%Y%m%d}"))
            eccodes.codes_set_values(message, values[::-1].ravel().astype(float))
            eccodes.codes_write(message, file)
    return files("x.grib", "msl")


def other_calendar(name):
    return lambda d: saved(
        d.assign_coords(time=xr.date_range("2001", periods=len(d.time), calendar=name, use_cftime=True))
    )


REWRITES = {
    "descending": lambda d: saved(d.isel(lat=slice(None, None, -1))),
    "0-360": lambda d: saved(d.assign_coords(lon=d.lon % 360).sortby("lon")),
    "transposed": lambda d: saved(d.transpose("lon", "time", "lat")),
    "expver": lambda d: saved(
        xr.concat([d.where(d.time < d.time[600]), d.where(d.time >= d.time[600])], pd.Index([1, 5], name="expver"))
    ),
    "360_day": other_calendar("360_day"),
    "noleap": other_calendar("noleap"),
    **{f.__name__: f for f in (split_and_pack, two_generations, zipped, in_zarr, like_wrf, like_newa, in_grib)},
}


@pytest.mark.parametrize("layout", REWRITES)
def test_every_layout_gives_the_same_labels(layout):
    clean = synthetic(shape=[7, 11], end=2002)
    field, values = load(clean)
    rewritten = REWRITES[layout](grid(values.reshape(-1, 7, 11), 730, *field.sites.axes))
    run(
        {
            "fields": {"a": clean, "b": rewritten},
            "features": {name: {"method": "eof", "fields": name, "modes": 5} for name in "ab"},
            "patterns": {name: {"method": "kmeans", "features": name, "k": 4} for name in "ab"},
        }
    )
    assert result("patterns/a/labels.csv").pattern.equals(result("patterns/b/labels.csv").pattern)
    np.testing.assert_allclose(load(rewritten)[1], values, atol=0.2)


@pytest.mark.parametrize("lon", [np.arange(0, 360, 5), np.arange(-180, 181, 5)])
@pytest.mark.parametrize(("west", "east", "start"), [(-10, 10, -10), (350, 10, -10), (170, -170, 170), (170, 190, 170)])
def test_areas_across_either_seam(lon, west, east, start):
    area = {"north": 65, "south": 45, "west": west, "east": east}
    field, values = load(saved(grid(lon % 360, 2, (60, 50, 40), lon), area=area))
    assert [axis.tolist() for axis in field.sites.axes] == [[50, 60], list(range(start, start + 21, 5))]
    assert np.array_equal(values[0], field.sites.lon % 360)


@pytest.mark.parametrize("shuffle", [True, False])
@pytest.mark.parametrize("packing", [{}, {"dtype": "f8"}, {"dtype": "i2", "scale_factor": 0.01, "_FillValue": -9}])
def test_compressed_chunks_equal_hdf5s_own_reading(shuffle, packing, monkeypatch):
    inflated, inflate = [], deflated._inflated
    monkeypatch.setattr(deflated, "FEWEST_READ", 0)
    monkeypatch.setattr(deflated, "_inflated", lambda *chunk: inflated.append(1) or inflate(*chunk))
    one_level = grid(times=150, lat=range(30), lon=range(50))
    dataset = one_level.expand_dims(level=[1, 2, 3], axis=1) * xr.DataArray([1, 2, 3], dims="level")
    encoding = {"zlib": True, "shuffle": shuffle, "chunksizes": (70, 2, 13, 21), **packing}
    dataset.where(dataset.x < 4).to_netcdf("x.nc", encoding={"x": encoding})
    area = {"south": 5, "north": 28, "west": 20, "east": 49}
    expected = direct("x.nc").x.sel(level=2, lat=slice(5, 28), lon=slice(20, 49))[10:].values.astype("f4")
    _, values = load(files("x.nc", level=2, area=area, start="2001-01-11"))
    np.testing.assert_array_equal(values, expected.reshape(140, -1))
    assert inflated


def test_end_is_the_whole_day_and_stride_starts_in_the_south_west():
    field, _ = load(saved(grid(times=100, freq="h", lat=(3, 2, 1, 0)), end="2001-01-02", stride=2))
    assert field.times.text()[-1] == "2001-01-02T23:00:00"
    assert [axis.tolist() for axis in field.sites.axes] == [[0, 2], [-10, 0]]


def test_final_values_win_over_preliminary_ones():
    final, early = (grid(np.reshape(v, (2, 1, 1)), 2, [0], [0]) for v in ([280, np.nan], [281, 282]))
    assert load(saved(xr.concat([early, final], pd.Index([5, 1], name="expver"))))[1].ravel().tolist() == [280, 282]
    for name, part, version in (("a.nc", early, "0005"), ("b.nc", final, "0001")):
        part.assign_coords(expver=("time", [version] * 2)).to_netcdf(name)
    assert load(files("[ab].nc"))[1].ravel().tolist() == [280, 282]


def test_files_that_disagree_are_refused_unless_one_is_chosen():
    grid(1.0, 10).to_netcdf("a.nc")
    grid(2.0, 10, start="2001-01-10").to_netcdf("b.nc")
    with pytest.raises(StudyError, match=r"a.nc and b.nc give different values for 2001-01-10"):
        load(files("?.nc"))
    assert load(files("?.nc", overlap="last"))[1][8:10, 0].tolist() == [1, 2]


def test_a_360_day_year_has_its_30_february():
    dataset = grid(times=xr.date_range("2001", periods=1080, calendar="360_day", use_cftime=True))
    features = {"f": {"method": "eof", "fields": "x", "anomaly": True}}
    run(
        {
            "fields": {"x": saved(dataset)},
            "features": features,
            "patterns": {"p": {"method": "kmeans", "features": "f", "k": 2}},
        }
    )
    times = result("patterns/p/labels.csv").time
    assert len(times) == 1080 and "2002-02-30" in times.values


def test_mistakes_name_the_file_and_the_way_out():
    field = saved(grid(name="msl").expand_dims(level=[500, 850], run=["a", "b"]))
    good = field | {"level": 500, "select": {"run": "b"}}
    for settings, message in [
        (good | {"variable": "mslp"}, "x.nc: no variable 'mslp'; did you mean 'msl'"),
        (field, "set level to one of 500, 850"),
        (good | {"level": 700}, "no level 700"),
        (field | {"level": 500}, "also runs over 'run'"),
        (
            good | {"area": {"north": 10, "south": 0, "west": 0, "east": 5}},
            "none of the data, which cover latitude 40 to 50",
        ),
        (good | {"start": 2005}, "cover 2001-01-01 to 2001-02-09"),
        (good | {"units": "K"}, "'Pa' cannot become 'K'"),
    ]:
        with pytest.raises(StudyError, match=message):
            load(settings)


@pytest.mark.parametrize("kind", ["NETCDF4", "NETCDF3_64BIT"])
def test_a_truncated_file_is_refused(kind):
    grid(times=2000).to_netcdf("x.nc", format=kind)
    Path("x.nc").write_bytes(Path("x.nc").read_bytes()[:-20_000])
    with pytest.raises(StudyError, match=r"x.nc cannot be read.*fetch it again"):
        load(files("x.nc"))


@pytest.mark.parametrize(
    ("zarr_format", "encoding"),
    [
        (2, {}),
        (3, {}),
        (2, {"compressors": None}),
        (2, {"order": "F"}),
        (3, {"chunks": (60, 2, 3)}),
        (3, {"chunks": (60, 2, 4), "shards": (120, 2, 4)}),
        (3, {"compressors": [zarr.codecs.BloscCodec()]}),
        (3, {"serializer": zarr.codecs.BytesCodec(endian="big")}),
    ],
)
def test_a_suitable_zarr_is_read_in_place(monkeypatch, zarr_format, encoding):
    monkeypatch.setattr("etesian.sources.gridded.files.CHUNK_VALUES", 1000)
    dataset = grid(times=500)
    with zarr.config.set({"array.order": encoding.get("order", "C")}):
        own = {"chunks": (60, 2, 4)} | {key: value for key, value in encoding.items() if key != "order"}
        dataset.to_zarr("x.zarr", zarr_format=zarr_format, consolidated=False, encoding={"x": own})
    field, values = load(files("x.zarr", months=[1, 3]))
    assert isinstance(field, store.InPlaceField) and not list(Path("resources").rglob("*.zarr"))
    assert np.array_equal(values, dataset.x[dataset.time.dt.month.isin([1, 3])].values.reshape(-1, 12))
    assert isinstance(load(files("x.zarr", units="hPa"))[0], store.StoredField)
