"""URL templates and remote Zarr, against a server on loopback."""

from datetime import date, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

from etesian.cli import main
from etesian.errors import StudyError
from etesian.study.config_files import read_config
from support.helpers import ROOT, grid, load, run, snakemake, stored
from support.servers import file_server


@pytest.fixture
def web():
    Path("www").mkdir()
    requested, faults = [], []
    with file_server("www", requested, faults) as url:
        yield url, requested, faults


def yearly_files():
    dataset = grid(times=3 * 365)
    for year in ("2001", "2002", "2003"):
        dataset.sel(time=year).to_netcdf(f"www/x.{year}.nc")
    return dataset.x.values.reshape(3 * 365, -1)


def template(url, end=2002):
    return {"source": "files", "path": url + "/x.{year}.nc?token=secret", "variable": "x", "start": 2001, "end": end}


@pytest.mark.slow
def test_a_template_fetches_each_year_once(web):
    url, requested, faults = web
    values = yearly_files()
    faults += [503, "cut"]
    snakemake({"name": "test", "fields": {"x": template(url)}})
    requested.clear()
    assert np.array_equal(load(template(url, 2003))[1], values)
    assert requested == ["/x.2003.nc?token=secret"]


def test_bad_replies_are_named_and_not_kept(web):
    url, _, faults = web
    with pytest.raises(StudyError, match=r"x.2001.nc answers 404") as error:
        load(template(url))
    assert "secret" not in str(error.value)
    Path("www/x.2001.nc").write_text('{"message": "outside the domain"}')
    with pytest.raises(StudyError, match=r"no whole NetCDF.*outside the domain"):
        load(template(url))
    faults += [502] * 4
    with pytest.raises(StudyError, match="HTTP 502, in 4 tries"):
        load(template(url))
    assert not list(Path("resources/downloads/web").iterdir())


@pytest.fixture
def archive(web):
    """Like ARCO-ERA5: a global chunk for each step, with all levels, and a time axis that starts too early."""
    times = pd.date_range("2000-12-20", "2001-01-10", freq="6h", inclusive="left")
    coords = {
        "time": times,
        "level": [500, 850],
        "latitude": np.arange(90, -91, -30.0),
        "longitude": np.arange(0, 360, 30.0),
    }
    values = np.random.default_rng(0).random((len(times), 2, 7, 12), "f4")
    dataset = xr.Dataset(
        {"geopotential": (list(coords), values, {"units": "m**2 s**-2"})}, coords, {"valid_time_start": "2000-12-25"}
    )
    dataset.chunk(time=1).to_zarr("www/era5.zarr-v3", zarr_format=2)
    area = {"north": 60, "south": 30, "west": -30, "east": 30}
    field = {"source": "arco", "path": f"{web[0]}/era5.zarr-v3", "variable": "geopotential", "level": 850, "area": area}
    return dataset.geopotential, field | {"start": "2000-12", "end": "2001-01", "hours": [12]}


def test_remote_zarr_keeps_only_the_subset(web, archive, capsys):
    array, field = archive
    Path("s.yaml").write_text(yaml.safe_dump({"name": "s", "fields": {"z": field}}))
    assert main(["check", "s.yaml"]) == 0
    assert f"transfers {16 * 2 * 7 * 12 * 4 / 1e3:.1f} kB of whole chunks, to keep 0.4 kB" in capsys.readouterr().out
    expected = array.sel(level=850, latitude=[30, 60], longitude=[330, 0, 30], time=slice("2000-12-25", None))[2::4]
    assert np.array_equal(load(field)[1], expected.values.reshape(16, -1))
    assert sum("/geopotential/" in path for path in web[1]) == 16
    web[1].clear()
    load(field | {"units": "m"})
    assert not web[1]


def test_remote_zarr_survives_a_failed_chunk_and_names_a_missing_month(web, archive):
    _, field = archive
    web[2].extend([None] * 12 + [500])
    assert np.isfinite(load(field)[1]).all() and not web[2]
    with pytest.raises(StudyError, match="no data for 2001-02"):
        load(field | {"end": "2001-02"})


def test_a_chunk_that_the_archive_lacks_is_not_stored_as_missing(archive):
    _, field = archive
    Path("www/era5.zarr-v3/geopotential/50.0.0.0").unlink()
    with pytest.raises(StudyError, match="lacks the chunk geopotential/50"):
        load(field)
    assert np.isnan(load(field | {"sparse": True})[1]).all(axis=1).sum() == 1


def test_the_keyless_study_runs_on_files_laid_out_as_nceps(web):
    config = read_config(ROOT / "config/studies/north-atlantic-regimes.yaml")
    lat, lon = np.arange(90, -1, -2.5), np.arange(0, 360, 10.0)
    for field in config["fields"].values():
        path = field["path"].split("/ncep.reanalysis/")[1]
        field |= {"path": f"{web[0]}/{path}", "start": 2001, "end": 2002}
        for year in (2001, 2002):
            dataset = grid(
                times=365,
                lat=lat,
                lon=lon,
                start=str(year),
                name=field["variable"],
                units="Pa" if "slp" in path else "degK",
            )
            if "level" in field:
                dataset = dataset.expand_dims(level=[1000.0, 850.0, 500.0], axis=1)
            (file := Path("www", path.format(year=year))).parent.mkdir(parents=True, exist_ok=True)
            dataset.to_netcdf(file, encoding={"time": {"units": "hours since 1800-01-01 00:00:0.0"}})
    run(config | {"name": "test"})
    assert (
        pd.read_csv(next(Path("results/test/links").glob("*/table.csv"))).query("region == 'all'").steps.sum() == 2 * 90
    )


def test_a_month_that_the_store_had_not_finished_is_fetched_again(web):
    today = date.today()
    first = date(today.year - 1, 12, 1)
    whole = grid(times=31, start=first)
    field = {"source": "files", "path": f"{web[0]}/x.zarr", "variable": "x", "start": f"{first:%Y-%m}"}
    Path("cache").mkdir()

    def days_read(published, end, day=today):
        whole.isel(time=slice(published)).to_zarr("www/x.zarr", mode="w", zarr_format=2)
        web[1].clear()
        read = stored(
            run({"fields": {"x": field | {"end": f"{first:%Y-%m}-{end}"}}}, today=day, cache=Path("cache")), "x"
        )
        assert np.array_equal(read.read(np.arange(len(read.times))), whole.x.values.reshape(31, -1)[: len(read.times)])
        return len(read.times), bool(web[1])

    assert days_read(10, 10) == (10, True)
    assert days_read(20, 10) == (10, False)
    assert days_read(20, 25) == (20, True)
    assert days_read(31, 25) == (20, False)
    assert not list(Path("cache").glob("etesian-download-*"))
    assert days_read(31, 25, today + timedelta(1)) == (25, True)
    assert days_read(31, 31, today + timedelta(9)) == (31, False)


def test_remote_zarr_goes_through_the_proxy(web, archive, monkeypatch):
    """The server is its own proxy here, and a request through one names the whole URL."""
    monkeypatch.setenv("NO_PROXY", "")
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", web[0])
    with pytest.raises(StudyError):
        load(archive[1])
    assert web[1] and all(path.startswith(web[0]) for path in web[1])
