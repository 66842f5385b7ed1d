"""The shared studies, on real data."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from eofs.standard import Eof

import etesian
from support import oracle
from support.helpers import ROOT, result, run
from support.in_python import assert_same_results, features_and_events, in_python
from support.real_studies import HELD_OUT_CASES, held_out, iberian_cold, study_text


@pytest.mark.slow
def test_iberia_gusts_agrees_with_a_plain_calculation(data):
    run(yaml.safe_load(study_text(data, "iberia-gusts")))
    results = Path("results/iberia-gusts")

    variance = pd.read_csv(results / "features/pcs/variance.csv")
    scores = xr.load_dataset(results / "features/pcs/features.nc").scores
    for name, file, variable, kept in (
        ("mslp", "msl", "msl", 0.9),
        ("z500", "z500", "z", 0.9),
        ("t850", "t850", "t", 0.85),
    ):
        field = xr.load_dataset(data / f"era-interim/{file}_ei.nc")[variable]
        field = field[field.time.dt.month.isin([12, 1, 2])].values
        solver = Eof((field - field.min(axis=0)) / np.ptp(field, axis=0))
        count = np.searchsorted(solver.varianceFraction().cumsum(), kept) + 1
        np.testing.assert_allclose(
            variance[variance.field == name].explained, solver.varianceFraction(count), rtol=1e-4
        )
        for mode, theirs in enumerate(solver.pcs(npcs=count).T, 1):
            assert abs(np.corrcoef(scores.sel(feature=f"{name}_{mode}"), theirs)[0, 1]) > 0.99999
    assert np.allclose(scores.min("time"), 0) and np.allclose(scores.max("time"), 1)

    stations = pd.read_csv(data / "aemet/stations.csv", dtype={"station": str}).query("lat >= 35 and lon >= -10")
    gusts = pd.read_csv(data / "aemet/daily_2000_2010.csv", dtype={"station": str}, parse_dates=["time"])
    gusts = gusts.pivot(index="time", columns="station", values="gust")[sorted(stations.station)]
    threshold = gusts.quantile(0.98)
    found = xr.load_dataset(results / "events/gales/threshold.nc").threshold.to_series()
    pd.testing.assert_series_equal(found, threshold, check_names=False, check_index_type=False, rtol=1e-6)

    labels = pd.read_csv(results / "patterns/som/labels.csv", index_col="time", parse_dates=True).pattern
    region = pd.read_csv(results / "regions/zones/regions.csv", dtype=str, index_col="site").region
    table = pd.read_csv(results / "links/gales-by-pattern/table.csv", dtype={"region": str})
    oracle.assert_same_table(table, oracle.link_table(gusts, threshold, labels, region))
    means = gusts.where(gusts > threshold).mean().groupby(region).mean()
    assert list(means.index) == ["1", "2", "3", "4"] and means.is_monotonic_decreasing

    pressure = xr.load_dataset(data / "era-interim/msl_ei.nc").msl.sortby("latitude")
    pressure = pressure.assign_coords(time=pressure.time.dt.floor("D")).sel(time=labels.index[labels == 3])
    composites = xr.load_dataset(results / "patterns/som/composites.nc")
    np.testing.assert_allclose(composites.mslp.sel(pattern=3), pressure.mean("time"), rtol=1e-6)


@pytest.mark.slow
def test_targeted_patterns_on_iberian_gusts(data):
    config = yaml.safe_load(study_text(data, "iberia-skill")) | {"name": "test"}
    paper = {"training": "online", "decay": "asymptotic", "sigma": 0.5}
    config["patterns"]["paper"] = config["patterns"]["som"] | paper
    config["patterns"]["targeted"]["stability"] = 0
    config["links"]["paper"] = {"patterns": "paper", "events": "gales"}
    run(config)
    board = result("leaderboard.csv").set_index("link")
    assert board.brier_skill["targeted"] >= max(0.15, 4 * board.brier_skill["paper"])
    assert board.brier_skill_soft["targeted"] >= 0.18
    assert result("links/targeted/table.csv").steps.min() >= 15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "classes", "direct"), list(zip(HELD_OUT_CASES, (0.21, 0.305, 0.21), (0.3, 0.395, 0.22), strict=True))
)
def test_targeted_patterns_on_other_real_events(data, case, classes, direct):
    features, events = features_and_events(held_out(data, case))
    patterns = etesian.classify(features, method="targeted", events=events, k=9, context="1d", stability=0)
    skill = etesian.link(patterns, events).skill.iloc[-1]
    assert skill.brier_skill >= classes and skill.brier_skill_direct >= direct
    assert patterns.quality.kept_labels.item() >= 0.8


@pytest.mark.slow
def test_a_split_in_time_agrees_and_shuffled_years_have_no_skill(data):
    features, gales = features_and_events(config := held_out(data, "Spanish gusts"))
    aim, fields = {"method": "targeted", "k": 9, "context": "1d", "stability": 0}, features.content.inputs["fields"]
    whole = etesian.classify(features, events=gales, **aim)
    config["features"]["pcs"]["end"] = "2007-06"
    early = etesian.classify(features_and_events(config)[0], events=gales, **aim)
    later = early.predict({name: etesian.field(**config["fields"][name]) for name in fields}, start="2007-07")
    gust = etesian.field(**config["fields"]["x"]).data
    happened = (gust > gales.maps.threshold).where(gust.notnull()).assign_coords(time=gust.time + pd.Timedelta("12h"))
    strict = later.direct.probability
    happened = happened.sel(time=strict.time).where(strict.notnull())
    strict, by_year = (
        1 - float(((chance - happened) ** 2).mean() / happened.var()) for chance in (strict, whole.direct.probability)
    )
    # The split trains on 7.5 winters, and the folds on 10.
    assert by_year > 0.25 and strict > by_year - 0.035

    shifted = gust.roll(time=3 * 365 + 1, roll_coords=False).compute()
    unlinked = etesian.find_events(shifted, above="p98")
    link = etesian.link(etesian.classify(features, events=unlinked, **aim), unlinked)
    assert link.skill.direct_low.item() < 0 and link.skill.verdict.item() == "within noise"
    assert not {"more", "fewer"} & set(link.table.verdict)


@pytest.mark.slow
def test_the_cold_study_on_ncep_and_a_climate_model(data):
    config = iberian_cold(data) | {"name": "test"}
    for node in config["patterns"].values():
        if node["method"] == "som":
            node |= {"starts": 2, "phases": [phase | {"epochs": phase["epochs"] // 100} for phase in node["phases"]]}
    run(config)
    board = result("leaderboard.csv").set_index("link")
    assert board.classes[["easm", "efsm"]].tolist() == [98, 120]
    assert (
        100 == board.outer_error_percent["som1"] > board.outer_error_percent["som2"] > board.outer_error_percent["som3"]
    )
    ncep, model = (xr.load_dataset(data / f"iberia/{name}_tas.nc").tas for name in ("ncep", "cnrm-cm5_historical"))
    ncep = ncep.sel(lat=slice(35, 44), lon=slice(-9.5, 4))
    bias = (model.mean("time").interp_like(ncep.mean("time")) - 273.15 - ncep.mean("time")).weighted(
        np.cos(np.radians(ncep.lat))
    )
    assert result("comparisons/efsm/ranking.csv").mean_bias[0] == pytest.approx(float(bias.mean()), abs=0.01)


def as_a_notebook_has_it(name, settings):
    """Files as lazy DataArrays, and tables as DataFrames."""
    settings = {"name": name, **settings}
    source, path, variable = (settings.pop(key) for key in ("source", "path", "variable"))
    if source == "files":
        return etesian.field(xr.open_dataset(path, chunks={"time": 700})[variable], **settings)
    table = pd.read_csv(path, dtype={"station": str}, parse_dates=["time"])
    if "station" not in table:
        return etesian.field(table.set_index("time")[variable], **settings)
    return etesian.field(table.pivot(index="time", columns="station", values=variable), **settings)


@pytest.mark.parametrize("name", ["belgian-droughts", "iberia-gusts", "iberia-skill", "spanish-stations"])
@pytest.mark.slow
def test_python_and_the_workflow_give_equal_tables(data, name):
    config = yaml.safe_load(study_text(data, name))
    for node in config.get("patterns", {}).values():
        node |= {"stability": 1} if "features" in node else {}
    for node in config.get("regions", {}).values():
        node |= {"repeats": 300, "generations": 20} if node["method"] == "consensus" else {}
    run(config)
    fields = {name: as_a_notebook_has_it(name, settings) for name, settings in config["fields"].items()}
    assert assert_same_results(in_python(config, fields), etesian.open_results(f"results/{name}")) >= 5


@pytest.mark.slow
def test_the_readmes_python_runs_on_real_data(data):
    files = {
        "pressure.nc": "era-interim/msl_ei.nc",
        "gusts.csv": "aemet/daily_2000_2010.csv",
        "stations.csv": "aemet/stations.csv",
    }
    for name, real in files.items():
        Path(name).symlink_to(data / real)
    (code,), scope = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL), {}
    exec(code, scope)
    skill = scope["board"].table.set_index("link").brier_skill
    assert len(code.splitlines()) <= 10 and skill["targeted"] > 2 * skill["som"] > 0
    assert {path.name for path in Path().iterdir()} == set(files)


def test_chances_of_real_cold_days_lie_on_the_diagonal_in_every_season(data):
    height, pressure, temperature = (
        etesian.field(source="files", path=f"{data}/iberia-1961-2010/NCEP_{file}.nc", variable=variable)
        for file, variable in (("Z500", "Z"), ("SLP", "SLP"), ("2T", "2T"))
    )
    features = etesian.extract_features({"z": height, "p": pressure}, modes=6, anomaly=True)
    patterns = etesian.classify(features, method="kmeans", k=9, stability=0)
    link = etesian.link(patterns, etesian.find_events(temperature, below="p5"))
    bins = link.tables["reliability"]
    missed = ((bins.occurred - bins.forecast).abs() * bins.share).groupby(bins.season).sum()
    rate = (bins.occurred * bins.share).groupby(bins.season).sum()
    assert len(rate) == 4 and (missed < 0.001 + 0.15 * rate).all()
    assert bins.query("forecast > 0.01").eval("low <= forecast <= high").mean() > 0.75
    assert link.tables["probabilities"].query("5 <= month <= 9").probability.max() < 0.01
