"""Scenarios of many models: planted changes land in their own part."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import etesian
from etesian.errors import StudyError
from support.climates import EVEN, PATH, SHIFTED, WARMTH, climate, in_runs, scenario_study, write_model, write_run
from support.helpers import error_lines, result, run, snakemake


def compared(**settings):
    reference = climate(0)
    patterns = etesian.classify(etesian.extract_features({"mslp": reference.psl}, modes=3), method="kmeans", k=3)
    runs = scenario_study()["comparisons"]["future"]["runs"] | settings.pop("runs", {})
    return etesian.compare(patterns, events=etesian.find_events(reference.tas, above="p90"), runs=runs, **settings)


def made_runs():
    return {path.parent.name: path.stat().st_mtime_ns for path in Path().glob("**/run.nc")}


@pytest.mark.slow
def test_planted_changes_land_in_their_own_part_and_a_new_model_computes_only_itself():
    planted = {number: write_model(number) for number in range(9)}
    run(scenario_study())
    before = made_runs()
    planted[9] = write_model(9)
    run(scenario_study())
    after = made_runs()
    assert len(before) == 27
    assert sorted(name for name in after if after[name] != before.get(name)) == [
        f"M-9.{experiment}.r1" for experiment in ("historical", "shifted", "warmed")
    ]
    together = result("comparisons/future/agreement.csv").set_index(["quantity", "experiment", "part"])
    mean, rate = together.loc["mean"], together.loc["event_rate"]
    expected = {"shifted": [(SHIFTED - EVEN) @ WARMTH, 0], "warmed": [0, 3]}
    for experiment, parts in expected.items():
        assert mean.value[experiment][["circulation", "within"]].tolist() == pytest.approx(parts, abs=0.12)
    assert rate.risk_ratio["shifted"].tolist() == pytest.approx([SHIFTED[0] / EVEN[0]] * 2 + [1], rel=0.08)
    assert rate.risk_ratio["warmed", "circulation"] == pytest.approx(1, abs=0.08)
    assert mean.agreement["shifted", "circulation"] == mean.agreement["warmed", "within"] == 1
    assert set(together.models) == {10}

    own = result("comparisons/future/scenarios.csv").set_index(["model", "experiment", "quantity", "part"])
    for number, runs in planted.items():
        earlier, later = (runs[experiment].tas.mean(["lat", "lon"]) for experiment in ("historical", "warmed"))
        rows = own.loc[f"M-{number}", "warmed"]
        assert rows.value["mean", "total"] == pytest.approx(float(later.mean() - earlier.mean()), abs=1e-3)
        assert rows.value["event_rate", "total"] == pytest.approx(
            float((later > earlier.quantile(0.9)).mean()) - 0.1, abs=1e-3
        )


def test_each_model_has_one_vote_and_members_in_one_file_equal_members_in_many():
    runs = {
        (number, member): write_model(number, member, years=6) for number, member in [(0, 1), (1, 1), (1, 2), (2, 1)]
    }
    apart = compared()
    changes = apart.scenarios.query("experiment == 'warmed' and quantity == 'mean' and part == 'total'")
    votes = changes.groupby("model").value.mean()
    together = apart.agreement.query("experiment == 'warmed' and quantity == 'mean' and part == 'total'").iloc[0]
    assert [together.value, together.spread] == pytest.approx([votes.mean(), votes.std()])
    assert together.member_noise == pytest.approx(changes.query("model == 'M-1'").value.std())

    shutil.rmtree("cmip")
    for experiment in runs[1, 1]:
        members = xr.concat([runs[1, 1][experiment], runs[1, 2][experiment]], pd.Index([1, 2], name="member"))
        write_run(members, "M-1", experiment, "all")
    joined = compared(exclude=[]).scenarios
    # In one file the members share a bias and a threshold, so only the means are the same.
    for table in (pair := [joined, apart.scenarios.query("model == 'M-1'")]):
        table.query("quantity == 'mean'", inplace=True)
    assert pair[0].value.tolist() == pytest.approx(pair[1].value.tolist(), abs=0.01)


def test_a_warming_level_is_the_first_twenty_years_that_reach_it():
    history, future = climate(1, 1981, 25, model=0), climate(2, 2006, 35, model=0)
    future["tas"] = (future.tas + 0.1 * (future.time.dt.year - 2005)).assign_attrs(units="K")
    for experiment, weather in (("historical", history), ("ssp", future)):
        write_run(weather, "M", experiment)
        years = np.arange(1850, 2006) if experiment == "historical" else np.arange(2006, 2041)
        rise = xr.DataArray(
            287 + 0.1 * (years - 2005).clip(0), {"time": pd.to_datetime(years.astype(str), format="%Y")}
        )
        write_run(rise.assign_attrs(units="K").to_dataset(name="gmst"), "M", experiment, variables=["gmst"])
    found = compared(runs={"global_temperature": in_runs("gmst")}, warming_levels=[0.5, 2, 4])
    # The mean of 0.1 K × (1 … n) over twenty years first passes 0.5 at n = 14, and that of n - 19 … n passes 2 at 30.
    assert found.warming.last_year.fillna(0).tolist() == [2019, 2035, 0]
    changes = found.scenarios.query("quantity == 'mean' and part == 'within'")
    assert changes.period.tolist() == ["+0.5 K", "+2 K"]
    assert changes.value.tolist() == pytest.approx([0.525, 2.05], abs=0.08)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda weather: weather.assign(psl=weather.psl.assign_attrs(units="Pa")), "check its variable and units"),
        (lambda weather: weather.assign(tas=weather.tas.assign_attrs(units="K")), "check its units"),
        (lambda weather: weather.isel(time=slice(800)), "it has 3 years"),
        (lambda weather: weather.isel(time=weather.time.dt.month > 2), "steps in Jan, Feb"),
        (lambda weather: weather.assign(tas=weather.tas.where(weather.time.dt.year != 2073, -273.15)), "on 2073-01-01"),
    ],
)
def test_a_run_that_would_give_a_wrong_change_is_named(damage, cause):
    write_model(0, years=6)
    write_run(damage(write_model(1, years=6)["warmed"]), "M-1", "warmed")
    with pytest.raises(StudyError, match=f"M-1/warmed/r1.*{cause}"):
        compared()
    assert compared(exclude="M-1/warmed").agreement.groupby("experiment").models.max().tolist() == [2, 1]


@pytest.mark.slow
def test_missing_and_broken_runs_fail_the_comparison_and_the_others_finish():
    for number in range(2):
        write_model(number, years=5)
    Path((PATH % "tas").format(model="M-1", experiment="warmed", member="r1")).unlink()
    Path((PATH % "psl").format(model="M-1", experiment="shifted", member="r1")).write_text("cut off")
    study = scenario_study() | {"name": "test", "figures": {"dpi": 72}}
    (error,) = error_lines(snakemake(study, fails=True))
    assert "M-1/warmed/r1: no file matches" in error
    assert "M-1/shifted/r1" in error
    finished = {name: moment for name, moment in made_runs().items() if name.startswith("M-0")}
    assert len(finished) == 3
    study["comparisons"]["future"]["exclude"] = "M-1"
    run(study, drawing=True)
    assert finished.items() <= made_runs().items()
    assert "warmed" in Path("results/test/summary.txt").read_text()


def test_dry_days_count_although_the_models_threshold_is_zero():
    def with_rain(weather, dry):
        amount = np.where(np.random.default_rng(0).random(weather.sizes["time"]) < dry, 0, 2 + np.abs(weather.tas.T))
        return weather.assign(tas=(weather.tas.dims, amount.T / 10, {"units": "mm"}))

    reference = with_rain(climate(0), 0.5)
    write_run(with_rain(climate(1, model=0), 0.55), "M", "historical")
    write_run(with_rain(climate(2, 2071, model=0), 0.75), "M", "ssp")
    patterns = etesian.classify(etesian.extract_features({"mslp": reference.psl}, modes=3), method="kmeans", k=3)
    runs = scenario_study()["comparisons"]["future"]["runs"]
    found = etesian.compare(patterns, events=etesian.find_events(reference.tas, below=1), runs=runs).scenarios
    total = found.query("quantity == 'event_rate' and part == 'total'").iloc[0]
    assert [total.baseline, total.value] == pytest.approx([0.55, 0.2], abs=0.02)


def test_weather_types_are_correlated_with_the_reference_from_a_models_own_grid():
    def pressure(lat, lon):
        flows = np.random.default_rng(0).normal(0, 100, (2, 3652, 1, 1))
        values = 101300 + flows[0] * (lat[:, None] - 45) + flows[1] * lon
        places = {"time": pd.date_range("1981", periods=3652), "lat": lat, "lon": lon}
        return xr.DataArray(values, places, name="psl", attrs={"units": "Pa"})

    reference = pressure(np.arange(30.0, 61, 5), np.arange(-20.0, 21, 5))
    for experiment in ("historical", "future"):
        own = pressure(np.arange(62.0, 27, -4.25), np.arange(-24.0, 25, 8))
        own = own.assign_coords(time=own.time + pd.Timedelta(days=14610 * (experiment == "future")))
        write_run(own.to_dataset(), "M", experiment, variables=["psl"])
    types = etesian.classify(reference, method="jenkinson-collison", centre={"lat": 45, "lon": 0}, types=11)
    found = etesian.compare(types, runs={"fields": {"psl": in_runs("psl")}})
    assert found.ranking.correlation.item() == pytest.approx(1, abs=1e-3)
