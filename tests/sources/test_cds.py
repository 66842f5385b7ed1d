"""The real cdsapi client against a stand-in server."""

import os
import signal
import subprocess
import tarfile
import time
from datetime import date, timedelta
from pathlib import Path

import netCDF4
import numpy as np
import pandas as pd
import pytest
import yaml

import etesian
from etesian.cli import main
from etesian.errors import StudyError
from etesian.storage.field_store import open_field
from etesian.study.config_files import read_config
from support.helpers import ROOT, error_lines, load, result, run, snakemake, snakemake_command, stored
from support.servers import KEY, Cds, serving, times_of, truth

AREA = {"north": 50.5, "south": 50, "west": -0.25, "east": 0.25}


@pytest.fixture
def cds(tmp_path_factory, monkeypatch):
    service = Cds(tmp_path_factory.mktemp("cds"))
    with serving(service.handler()) as url:
        monkeypatch.setenv("CDSAPI_URL", f"{url}/api")
        monkeypatch.setenv("CDSAPI_KEY", KEY)
        yield service


def era5(**settings):
    return {
        "source": "era5",
        "variable": "mean_sea_level_pressure",
        "area": AREA,
        "start": 2001,
        "end": 2001,
        **settings,
    }


def assert_true(field, times):
    assert np.array_equal(field.times.seconds, pd.DatetimeIndex(times).as_unit("s").asi8)
    expected = truth(times, [50, 50.25, 50.5], [-0.25, 0, 0.25]).reshape(len(times), -1)
    assert np.array_equal(field.read(np.arange(len(times))), expected)


def hours(start, end, step="h"):
    return pd.date_range(start, end, freq=step, inclusive="left")


def test_hourly_years_and_a_longer_period(cds):
    assert_true(load(era5(start="2001-11-15", end=2002))[0], hours("2001-11-15", "2003"))
    dataset, first = cds.submitted[0]
    assert (dataset, first["area"], first["month"]) == (
        "reanalysis-era5-single-levels",
        [50.5, -0.25, 50, 0.25],
        ["11", "12"],
    )
    assert_true(load(era5(start="2001-10", end=2003))[0], hours("2001-10", "2004"))
    assert [(r["year"], len(r["month"])) for _, r in cds.submitted[2:]] == [(["2001"], 1), (["2003"], 12)]


def test_levels_chosen_hours_and_daily_statistics(cds):
    assert_true(load(era5(variable="geopotential", level=500, hours=[0, 12]))[0], hours("2001", "2002", "12h"))
    assert_true(load(era5(variable="geopotential", level=500, daily="max"))[0], hours("2001", "2002", "D"))
    (hourly, chosen), (daily, reduced) = cds.submitted
    assert (hourly, chosen["time"], chosen["pressure_level"]) == (
        "reanalysis-era5-pressure-levels",
        ["00:00", "12:00"],
        ["500"],
    )
    assert (daily, reduced["daily_statistic"]) == ("derived-era5-pressure-levels-daily-statistics", "daily_maximum")


def test_only_the_months_that_the_study_uses(cds):
    features = {"f": {"method": "eof", "fields": "p", "months": [12, 1, 2]}}
    before = run({"fields": {"p": era5(daily="mean")}, "features": features})
    after = run(
        {
            "fields": {"p": era5(daily="mean")},
            "features": features,
            "events": {"e": {"field": "p", "below": "p5", "months": 1}},
        }
    )
    assert [len(request["month"]) for _, request in cds.submitted] == [3, 9]
    assert before.nodes["features", "f"].stamp == after.nodes["features", "f"].stamp


@pytest.mark.parametrize("on_a_copy", [False, True])
@pytest.mark.parametrize(("smoothing", "margin"), [({"rolling": "9d"}, 1), ({"lowpass": "5d"}, 2)])
def test_filters_get_the_months_beside_those_that_are_used(cds, smoothing, margin, on_a_copy):
    cds.noise = 100
    fields = {"raw": era5(daily="mean"), "p": {"source": "field", "field": "raw", **smoothing}}
    fields = fields if on_a_copy else {"p": era5(daily="mean", **smoothing)}
    run(
        {
            "fields": fields,
            "events": {"e": {"field": "p", "above": "p50", "base": {"months": 6}, "months": 6, "area_mean": True}},
        }
    )
    assert [list(map(int, request["month"])) for _, request in cds.submitted] == [list(range(6 - margin, 7 + margin))]
    whole, values = load(fields.pop("p"), **fields)
    expected = np.average(values[whole.times.month == 6], axis=1, weights=whole.sites.area)
    np.testing.assert_allclose(result("events/e/series.nc").e, expected, rtol=2e-7)


def test_a_total_gets_the_days_before_its_months(cds):
    sun = era5(variable="surface_solar_radiation_downwards", start="2001-04", end="2001-07", daily="sum", total="3d")
    (june, values), (whole, expected) = load(sun | {"months": [6]}), load(sun)
    assert len(june.times) == 30 and np.isfinite(values).all()
    np.testing.assert_array_equal(values, expected[whole.times.month == 6])


def test_a_download_that_changes_outdates_what_was_made_from_it(cds, tmp_path):
    config = {"fields": {"p": era5(end="2001-01", hours=[0])}, "events": {"e": {"field": "p", "above": "p50"}}}
    run(config, cache=tmp_path)
    before, (piece,) = result("events/e/threshold.nc").threshold, Path().glob("resources/downloads/cds/*/*.nc")
    with netCDF4.Dataset(piece, "a") as file:
        file["msl"][:] += 7
    run(config, cache=tmp_path)
    assert (result("events/e/threshold.nc").threshold == before + 7).all() and len(cds.submitted) == 1


def test_a_directory_of_release_0_2_opens_and_fetches_only_the_margins(cds):
    with tarfile.open(ROOT / "tests/support/release-0.2.0.tar.gz") as archive:
        archive.extractall(filter="data")
    old = etesian.open_results("results/old")
    table, labels = old.links.link.table, old.patterns.two.labels
    assert set(old.events) == {"high", "ridge"} and len(old.leaderboard) == 1 and old.links.link.plots()
    for manifest in Path("resources/fields").glob("*.json"):
        field = open_field(manifest)
        assert np.isfinite(field.read(np.arange(len(field.times)))).any()
    run(read_config(Path("study.yaml")))
    assert [(r["variable"], r["month"]) for _, r in cds.submitted] == [(["geopotential"], ["03", "12"])] * 2
    assert old.links.link.table.loc[:, :"correlation"].equals(
        table.loc[:, :"correlation"]
    ) and old.patterns.two.labels.equals(labels)
    assert Path("resources/retired/old/links/link/links-unrecorded/table.csv").exists()


def test_radiation_gets_its_last_hour_from_the_next_year(cds):
    field, values = load(era5(variable="surface_solar_radiation_downwards", start="2001-12", units="W m-2"))
    assert field.times.text()[0] == "2001-12-01T00:00:00" and field.times.text()[-1] == "2001-12-31T23:00:00"
    np.testing.assert_allclose(
        values[:, 0], truth(hours("2001-12-01 01:00", "2002-01-01 01:00"), [50], [-0.25]).ravel() / 3600
    )


def test_daily_gusts_are_reduced_from_the_hours_that_they_describe(cds):
    values = load(era5(variable="10m_wind_gust_since_previous_post_processing", end="2001-01", daily="max"))[1]
    assert {dataset for dataset, _ in cds.submitted} == {"reanalysis-era5-single-levels"}
    hourly = truth(hours("2001-01-01 01:00", "2001-02-01 01:00"), [50], [-0.25])
    assert np.array_equal(values[:, 0], hourly.reshape(31, 24).max(axis=1))


@pytest.mark.parametrize(
    "variable", ["surface_solar_radiation_downwards", "mean_surface_downward_short_wave_radiation_flux"]
)
def test_hours_of_a_past_hour_variable_are_fetched_by_their_ends(cds, variable):
    field, values = load(era5(variable=variable, end="2001-01", hours=[22, 23]))
    assert cds.submitted[0][1]["time"] == ["00:00", "23:00"]
    starts = hours("2001", "2001-02")[hours("2001", "2001-02").hour >= 22]
    assert field.times.text() == list(starts.strftime("%Y-%m-%dT%H:%M:%S"))
    assert np.array_equal(values[:, 0], truth(starts + pd.Timedelta("1h"), [50], [-0.25]).ravel())


def test_a_step_that_is_empty_by_nature_blocks_nothing(cds):
    cds.faults = ["empty"] * 4
    values = load(era5(variable="convective_inhibition", end="2001-01"))[1]
    assert np.isnan(values).any(axis=1).nonzero()[0].tolist() == [743] and len(cds.submitted) == 1


def test_requests_are_split_under_the_limit(cds):
    cds.limit = 500
    assert_true(load(era5(end="2001-05"))[0], hours("2001", "2001-06"))
    assert sorted(t for _, request in cds.submitted for t in times_of(request)) == list(hours("2001", "2001-06"))


@pytest.mark.parametrize("fault", ["busy", "expired", "truncated", "short", "empty", "dropped"])
def test_a_passing_fault_leaves_no_wrong_value(cds, fault):
    cds.faults = [fault, fault]
    assert_true(load(era5(end="2001-01"))[0], hours("2001", "2001-02"))


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"faults": ["licence"]}, "accept the licence at .*reanalysis-era5-single-levels"),
        ({"faults": ["failed"]}, r"MARS has no data for \*\*\*.*check variable"),
        ({"faults": ["short"] * 9}, "incomplete reply .*lacks 1 of 744 steps"),
        ({"limit": 3}, "even one day too large"),
        ({"down": True}, "out of service .*run again"),
        ({"queued": True}, "still waits at the CDS"),
    ],
)
def test_a_lasting_fault_says_what_to_do(cds, state, message, monkeypatch):
    monkeypatch.setenv("ETESIAN_QUEUE_HOURS", "0.0001")
    vars(cds).update(state)
    with pytest.raises(StudyError, match=message):
        load(era5(end="2001-01"))
    assert not list(Path("resources").glob("downloads/cds/*/*.nc"))


def test_a_bad_key_reaches_no_output(cds, monkeypatch):
    monkeypatch.setenv("CDSAPI_KEY", "wrong-secret")
    output = snakemake({"name": "test", "fields": {"p": era5()}}, fails=True)
    assert "refused the key" in error_lines(output)[0]
    assert not any(
        b"wrong-secret" in text
        for text in [output.encode(), *(p.read_bytes() for p in Path().rglob("*") if p.is_file())]
    )


def test_preliminary_months_are_refreshed_once_final(cds):
    today = date.today()
    end = today - timedelta(days=40)
    config = {"fields": {"p": era5(start=f"{end:%Y-%m}", end=f"{end:%Y-%m}", hours=[0])}}
    days = pd.date_range(f"{end:%Y-%m}", periods=pd.Timestamp(end).days_in_month)
    cds.preliminary_from = days[10]
    run(config)
    run(config, today=today + timedelta(days=10))
    assert len(cds.submitted) == 1
    cds.preliminary_from = None
    assert_true(stored(run(config, today=today + timedelta(days=120)), "p"), days)
    run(config, today=today + timedelta(days=900))
    assert len(cds.submitted) == 2


def test_an_end_beyond_era5_is_refused():
    with pytest.raises(StudyError, match="ERA5 reaches only to about"):
        load(era5(end=date.today().year + 1))


@pytest.mark.slow
def test_a_killed_run_takes_up_its_queued_requests(cds):
    config = {"name": "test", "fields": {"p": era5(end=2004, hours=[6])}}
    cds.queued = True
    inventory = "results/test/fields.csv"
    command = snakemake_command(config, inventory, "--cores", "4")
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True)
    deadline = time.monotonic() + 90
    while len(list(Path().rglob("*.request"))) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    assert "cannot be locked" in snakemake(config, inventory, fails=True)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    assert cds.most_at_once == 2
    cds.queued = False
    assert "last run was killed" in snakemake(config, inventory)
    assert len(cds.submitted) == 4
    assert_true(stored(run(config), "p"), hours("2001-01-01 06:00", "2005", "D"))
    snakemake(config, inventory, "--forceall")
    assert len(cds.submitted) == 4


def test_check_counts_requests_and_sends_none(cds, capsys):
    Path("s.yaml").write_text(yaml.safe_dump({"name": "s", "fields": {"p": era5(end=2003, months=[1])}}))
    assert main(["check", "s.yaml"]) == 0
    assert f"3 CDS requests for {3 * 744 * 9 * 4 / 1e3:.1f} kB" in capsys.readouterr().out
    assert not cds.submitted
