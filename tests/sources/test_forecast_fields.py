"""One forecast, held in the ways that providers hold theirs, gives one answer."""

import shutil
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import etesian
from etesian.cli import main
from etesian.errors import StudyError
from support.ensembles import PRESSURE, as_cfgrib, message, mixed, open_data_server, publish, record, write_grib
from support.helpers import result, run
from support.weather import daily

STARTS, LEADS = pd.date_range("2003-01-05", periods=3, freq="4D"), [0, 24, 48, 72]


@pytest.fixture(scope="module")
def patterns():
    return etesian.classify(etesian.extract_features({"mslp": record("mslp")}, modes=5), method="kmeans", k=6)


def by_hand(patterns, forecast):
    """Starts × leads × patterns, from each map's own label."""
    maps = forecast.transpose("start", "lead", "member", ...).values
    days = record("mslp")[: np.prod(maps.shape[:3])].copy(data=maps.reshape(-1, *maps.shape[3:]))
    labels = patterns.predict(days).labels.to_numpy().reshape(maps.shape[:3])
    return (labels[..., None] == np.arange(1, 7)).mean(axis=2)


def files(path, variable="msl", **settings):
    return etesian.ensemble(source="files", path=path, variable=variable, **settings)


def one_grib(forecast):
    write_grib("all.grib", forecast)
    return files("all.grib")


def control_apart(forecast):
    write_grib("cf.grib", forecast.isel(member=[0]))
    write_grib("pf.grib", forecast.isel(member=[1, 2]))
    return files("?f.grib")


def grib_for_each_lead(forecast):
    for lead in range(len(LEADS)):
        write_grib(f"{lead}.grib", forecast.isel(lead=[lead]))
    return files("*.grib")


def cfgrib_itself(forecast):
    write_grib("all.grib", forecast)
    xr.open_dataset("all.grib", engine="cfgrib", indexpath="").to_netcdf("all.nc")
    return files("all.nc")


def netcdf_with_its_control_apart(forecast):
    as_cfgrib(forecast).isel(number=0).to_netcdf("cf.nc")
    as_cfgrib(forecast).isel(number=[1, 2]).to_netcdf("pf.nc")
    return files("?f.nc")


def folder_of_starts(forecast):
    for start in range(len(STARTS)):
        as_cfgrib(forecast).isel(time=start).to_netcdf(f"{9 - start}.nc")
    return files("*.nc")


def folder_of_valid_times(forecast):
    for number, one in enumerate(forecast):
        one.assign_coords(lead=(one.start + one.lead).values).rename(lead="time").drop_vars("start").to_netcdf(
            f"{number}.nc"
        )
    return files("*.nc", forecast.name)


def subx(forecast):
    dataset = forecast.rename(start="S", lead="L", member="M", lat="Y", lon="X").to_dataset(name="msl")
    dataset["L"] = ("L", np.arange(4, dtype="f4") + 0.5, {"units": "days"})
    dataset.Y.attrs, dataset.X.attrs = {"units": "degree_north"}, {"units": "degree_east"}
    dataset.transpose("L", "M", "S", ...).to_netcdf("subx.nc")
    return files("subx.nc")


def weatherbench(forecast):
    names = {"start": "time", "lead": "prediction_timedelta", "member": "number", "lat": "latitude", "lon": "longitude"}
    dataset = forecast.rename(names).to_dataset(name="mean_sea_level_pressure").transpose(..., "longitude", "latitude")
    dataset.assign_coords(longitude=dataset.longitude % 360).sortby("longitude").chunk(time=1).to_zarr(
        "ens.zarr", zarr_format=2
    )
    return files("ens.zarr", "mean_sea_level_pressure")


def lazy_in_hectopascals(forecast):
    return (forecast / 100).assign_attrs(units="hPa").isel(start=[2, 0, 1], lead=[3, 1, 0, 2]).chunk(start=2)


def on_a_finer_and_wider_grid(forecast):
    lat, lon = (
        np.linspace(2 * axis[0] - axis[1], axis[-1], 3 * len(axis) + 1)
        for axis in (forecast.lat.values, forecast.lon.values)
    )
    return forecast.interp(lat=lat, lon=lon, kwargs={"fill_value": None})


def derived(forecast):
    half = etesian.ensemble(forecast.copy(data=forecast.values / 2))
    return etesian.ensemble(source="sum", terms={half: 2})


@pytest.mark.parametrize(
    "held",
    [
        one_grib, control_apart, grib_for_each_lead, cfgrib_itself, netcdf_with_its_control_apart, folder_of_starts,
        folder_of_valid_times, subx, weatherbench, lazy_in_hectopascals, on_a_finer_and_wider_grid, derived,
    ],
)  # fmt: skip
def test_every_layout_gives_each_maps_own_pattern(patterns, held):
    forecast = mixed(record("mslp"), STARTS, LEADS)
    table = etesian.outlook(patterns, held(forecast)).patterns
    np.testing.assert_allclose(table.probability, by_hand(patterns, forecast).ravel())
    assert table.lead.unique().tolist() == [lead + 12 * (held is subx) for lead in LEADS]
    assert table.start.unique().tolist() == STARTS.tolist()
    assert (table.time == table.start + pd.to_timedelta(table.lead // 24, "D")).all()


@pytest.mark.parametrize("hour", [0, 12])
def test_days_are_means_of_whole_days_where_the_training_has_means(hour):
    training = etesian.field(record("mslp"), kind="mean")
    patterns = etesian.classify(etesian.extract_features({"mslp": training}, modes=5), method="kmeans", k=6)
    leads = [*range(0, 48, 3), *range(48, 121, 6)]
    forecast = mixed(record("mslp"), STARTS, [0] * len(leads))
    forecast = forecast.assign_coords(start=STARTS + pd.Timedelta(hours=hour), lead=pd.to_timedelta(leads, "h"))
    table = etesian.outlook(patterns, forecast).patterns
    day = (np.array(leads) + hour) // 24
    days = xr.concat(
        [forecast.isel(lead=day == number).mean("lead", keep_attrs=True) for number in range(hour > 0, 5)], "lead"
    )
    assert table.lead.unique().tolist() == list(range(hour, 120 - hour, 24))
    np.testing.assert_allclose(table.probability, by_hand(patterns, days).ravel())


def test_days_are_the_trainings_hour_where_it_has_instants(patterns):
    noons = record("mslp").assign_coords(time=record("mslp").time + pd.Timedelta("12h"))
    at_noon = etesian.classify(etesian.extract_features({"mslp": noons}, modes=5), method="kmeans", k=6)
    forecast = mixed(record("mslp"), STARTS, [0] * 9).assign_coords(lead=pd.to_timedelta(range(0, 49, 6), "h"))
    table = etesian.outlook(at_noon, forecast).patterns
    assert table.lead.unique().tolist() == [12, 36]
    assert (table.time == table.start + pd.to_timedelta(table.lead, "h")).all()
    np.testing.assert_allclose(table.probability, by_hand(patterns, forecast.isel(lead=[2, 6])).ravel())


@pytest.mark.parametrize("held", ["grib", "cfgrib", "own totals"])
def test_totals_since_the_start_become_each_days_own(held):
    rng, hours = np.random.default_rng(0), np.arange(0, 73, 6)
    grid = mixed(record("mslp"), STARTS, [0] * len(hours), 5).assign_coords(lead=pd.to_timedelta(hours, "h"))
    own = rng.gamma(0.5, 0.002, grid.shape) * (hours > 0)[:, None, None]
    observed = (
        record("mslp")
        .copy(data=rng.gamma(2, 2, record("mslp").shape))
        .assign_attrs(units="mm", cell_methods="time: sum")
    )
    with open("tp.grib", "wb") as file:
        for start, member, lead in np.ndindex(grid.shape[:3]):
            keys = {
                "productDefinitionTemplateNumber": 11,
                "stepType": "accum",
                "shortName": "tp",
                "stepRange": f"0-{hours[lead]}",
            }
            file.write(
                message(
                    own[start, member, : lead + 1].sum(axis=0),
                    grid.lat.values,
                    grid.lon.values,
                    STARTS[start],
                    0,
                    member,
                    **keys,
                )
            )
    target = files("tp.grib", "tp", source_units="m")
    if held == "cfgrib":
        target = etesian.ensemble(xr.load_dataset("tp.grib", engine="cfgrib", indexpath=""), source_units="m")
    if held == "own totals":
        target = grid.copy(data=1000 * own).isel(lead=slice(1, None)).rename("rain").assign_attrs(units="mm")
    found = etesian.outlook(target=target, observed=etesian.find_events(observed, above="5 mm"))
    days = own[:, :, 1:].reshape(3, 5, 3, 4, *own.shape[3:]).sum(axis=3)
    np.testing.assert_allclose(found.maps.probability, (days > 0.005).mean(axis=1), atol=1e-6)


def test_lagged_members_come_from_earlier_starts_at_the_same_time(patterns):
    forecast = mixed(record("mslp"), pd.date_range("2003-01-05", periods=3), LEADS)
    shares = by_hand(patterns, forecast)
    found = etesian.outlook(patterns, forecast, lagged="1d", start="2003-01-07")
    expected = np.vstack([(shares[2, :3] + shares[1, 1:]) / 2, shares[2, 3]])
    np.testing.assert_allclose(found.patterns.probability, expected.ravel())
    assert found.starts[["members", "fewest_members"]].values.tolist() == [[6, 3]]


@pytest.mark.parametrize("held", ["grib", "netcdf"])
def test_members_with_starts_of_their_own(patterns, held):
    """As the Met Office's and NCEP's seasonal ensembles have."""
    forecast = mixed(record("mslp"), pd.date_range("2003-01-05", periods=2), LEADS, 2)
    if held == "grib":
        write_grib("a.grib", forecast.isel(start=[0]))
        write_grib("b.grib", forecast.isel(start=[1]).assign_coords(member=[2, 3]))
        Path("all.grib").write_bytes(Path("a.grib").read_bytes() + Path("b.grib").read_bytes())
        field = files("all.grib")
    else:
        by_time = [one.assign_coords(lead=(one.start + one.lead).values).rename(lead="time") for one in forecast]
        field = xr.concat(by_time, "member", coords=["start"], join="outer").assign_coords(member=range(4))
    shares, table = by_hand(patterns, forecast), etesian.outlook(patterns, field, lagged="1d").patterns
    np.testing.assert_allclose(table.probability[24:42], ((shares[1, :3] + shares[0, 1:]) / 2).ravel())


def broken(change):
    forecast = mixed(record("mslp"), STARTS, LEADS)
    change(forecast.values)
    return forecast


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda values: values[1, 2].fill(np.nan), "start 2003-01-09 00:00, member 2, lead 0 h has no values"),
        (lambda values: values[2].fill(np.nan), "start 2003-01-13 00:00, member 0, lead 0 h has no values"),
        (lambda values: values[0, :, 1].fill(np.nan), "lead 24 h has no values"),
        (lambda values: values[0, 1, 3, 2].fill(np.nan), "member 1, lead 72 h has no values, or not at every site"),
        (lambda values: values[0, 1, 2].fill(101325), "member 1, lead 48 h has one value everywhere"),
        (lambda values: np.divide(values, 100, out=values), "times as far from its pattern"),
        (lambda values: np.subtract(values[..., 2, 3], 15000, out=values[..., 2, 3]), "is noise"),
        (lambda values: np.subtract(values[..., 2, :], 5000, out=values[..., 2, :]), "unlike anything in training"),
    ],
)
def test_broken_forecasts_get_no_chances(patterns, change, words):
    with pytest.raises(StudyError, match=words):
        etesian.outlook(patterns, broken(change))


def test_gaps_are_skipped_only_when_asked(patterns):
    forecast = broken(lambda values: values[1, 2].fill(np.nan))
    found = etesian.outlook(patterns, forecast, gaps="skip")
    assert found.starts.members.tolist() == [3, 2, 3]
    np.testing.assert_allclose(found.patterns.probability[24:48], by_hand(patterns, forecast[1:2, :2]).ravel())


def test_what_is_no_whole_forecast_is_named(patterns):
    forecast = mixed(record("mslp"), STARTS[:1], LEADS)
    write_grib("all.grib", forecast)
    content = Path("all.grib").read_bytes()
    for size, words in (
        (len(content) * 11 // 12, "member 2, lead 72 h has no values"),
        (len(content) - 50, "cannot be read"),
    ):
        Path("cut.grib").write_bytes(content[:size])
        with pytest.raises(StudyError, match=words):
            etesian.outlook(patterns, files("cut.grib"))
    with pytest.raises(StudyError, match="is no forecast"):
        etesian.outlook(patterns, record("mslp"))
    with pytest.raises(StudyError, match="lacks values at training sites"):
        etesian.outlook(patterns, forecast.isel(lon=slice(2, None)))
    with pytest.raises(StudyError, match="needs starts and leads"):
        etesian.outlook(patterns, daily(np.zeros(9)))


def open_data_study(url, **settings):
    ensemble = {
        "source": "ecmwf-open-data",
        "variable": "msl",
        "server": url,
        "members": 3,
        "lead": "3d",
        "step": "24h",
    }
    return {
        "fields": {"mslp": PRESSURE, "ens": ensemble | {"area": PRESSURE["area"]} | settings},
        "features": {"pcs": {"method": "eof", "fields": ["mslp"], "modes": 5}},
        "patterns": {"types": {"method": "kmeans", "features": "pcs", "k": 6}},
        "outlooks": {"today": {"patterns": "types", "fields": {"mslp": "ens"}}},
    }


def around_the_globe(forecast):
    """From 180° on, as ECMWF's grid runs, with the forecast's own points among its."""
    return forecast.reindex(lat=np.arange(34, 62, 3.0), lon=np.arange(-178, 180, 4.0), fill_value=90_000)


@pytest.mark.parametrize("model", ["ifs", "aifs"])
def test_the_latest_open_ensemble_is_fetched_in_part_and_earlier_ones_stay(patterns, model):
    today = pd.Timestamp(datetime.now(UTC).date())
    starts = today - pd.to_timedelta([24, 12], "h")
    forecast, sent, faults = mixed(record("mslp"), STARTS[:2], LEADS).assign_coords(start=starts), [], [503]
    publish("site", around_the_globe(forecast[:1]), {"ifs": "ifs", "aifs": "aifs-ens"}[model])
    with open_data_server("site", sent, faults) as url:
        study = open_data_study(url, model=model)
        run(study)
        assert not faults and len(result("outlooks/today/starts.csv")) == 1
        data = sum(len(content) for path, content in sent if path.endswith("grib2"))
        assert data < sum(file.stat().st_size for file in Path("site").rglob("*.grib2"))
        assert sum(content.count(b"GRIB") for _, content in sent) == 3 * len(LEADS)
        (kept,) = Path("resources/downloads").rglob("*.grib2")
        assert kept.stat().st_size < data / 5
        shutil.rmtree("site")
        publish("site", around_the_globe(forecast[1:]), {"ifs": "ifs", "aifs": "aifs-ens"}[model])
        run(study)
        sent.clear()
        run(study)
        assert not sent
    np.testing.assert_allclose(result("outlooks/today/patterns.csv").probability, by_hand(patterns, forecast).ravel())
    with pytest.raises(StudyError, match=f"cannot be asked.*set date to {starts[1]:%Y-%m-%dT%H}"):
        run(study)
    run(open_data_study(url, model=model, date=f"{starts[1]:%Y-%m-%dT%H}"))
    assert main(["stores"]) == 0


def test_open_data_that_are_lacking_leave_no_file():
    forecast = mixed(record("mslp"), STARTS[:1], LEADS).assign_coords(start=pd.to_datetime(["2026-12-01"]))
    publish("site", around_the_globe(forecast))
    with open_data_server("site", [], []) as url:
        for settings, words in (
            ({"members": 4}, "sent 2 of 3 members"),
            ({"variable": "z", "level": 500}, "has no 'z' at 500.*as gh"),
            ({"date": "2026-12-02"}, "HTTP 404"),
            ({"date": "latest"}, "no whole ensemble"),
        ):
            with pytest.raises(StudyError, match=words):
                run(open_data_study(url, **{"date": "2026-12-01"} | settings))
    assert not list(Path("resources/downloads").rglob("*.grib2"))


@pytest.mark.slow
def test_open_data_of_another_day_are_not_kept_and_another_lead_keeps_earlier_starts():
    forecast = mixed(record("mslp"), STARTS[:2], LEADS[:2], 1).assign_coords(
        start=pd.date_range("2026-12-01", periods=2)
    )
    publish("site", around_the_globe(forecast))
    stale, newer = sorted(Path("site").rglob("*-24h-*.grib2"))
    sound = newer.read_bytes()
    newer.write_bytes(stale.read_bytes())
    with open_data_server("site", [], []) as url:
        run(open_data_study(url, date="2026-12-01", lead="12h", members=1))
        study = open_data_study(url, date="2026-12-02", lead="1d", members=1)
        with pytest.raises(StudyError, match="sent step 24 of 20261201 00 UTC in place of step 24 of 2026-12-02"):
            run(study)
        newer.write_bytes(sound)
        run(study)
    assert result("outlooks/today/starts.csv").last_lead.tolist() == [0, 24]
