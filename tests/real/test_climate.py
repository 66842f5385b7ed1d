"""A scenario, two famous events and the Atlantic regimes, on real data."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import etesian
from support.helpers import ROOT


def from_file(path, variable, **settings):
    return etesian.field(source="files", path=str(path), variable=variable, **settings)


def test_cnrm_warms_iberia_within_its_patterns(data):
    area, folder = {"north": 44, "south": 35, "west": -9.5, "east": 4}, data / "iberia"
    features = etesian.extract_features({"mslp": from_file(folder / "ncep_psl.nc", "psl", area=area)}, modes=6)
    heat = from_file(folder / "ncep_tas.nc", "tas", area=area)
    paths = {
        name: {"path": f"{folder}/{{model}}_{{experiment}}_{name}.nc", "variable": name} for name in ("psl", "tas")
    }
    found = etesian.compare(
        etesian.classify(features, method="kmeans", k=6),
        target=heat,
        runs={"fields": {"mslp": paths["psl"]}, "target": paths["tas"]},
    ).scenarios.set_index("part")
    earlier, later = (
        xr.load_dataset(folder / f"cnrm-cm5_{run}_tas.nc").tas.mean("time") for run in ("historical", "rcp85")
    )
    change = (later - earlier).interp(lat=heat.data.lat, lon=heat.data.lon)
    assert found.value["total"] == pytest.approx(
        float(change.weighted(np.cos(np.radians(change.lat))).mean()), abs=0.01
    )
    assert found.verdict[["circulation", "within"]].tolist() == ["unclear", "more"]


@pytest.mark.slow
def test_the_analogues_of_june_2022_have_warmed(data):
    features = etesian.extract_features(
        {"z500": from_file(data / "era5-june/z500.nc", "z", units="m2 s-2")}, variance=0.99
    )
    heat, periods = from_file(data / "era5-june/t2m.nc", "t2m", units="K"), [{"end": 1985}, {"start": 1986}]
    case = etesian.analogues(features, "2022-06-14", end="2022-06-17", fields={"t2m": heat}, periods=periods)
    means = heat.data.weighted(np.cos(np.radians(heat.data.lat))).mean(["lat", "lon"]).to_series()
    plain = case.analogues.time.map(lambda first: means[first:].head(4).mean()).groupby(case.analogues.period).mean()
    change = case.change.set_index("field").loc["t2m"]
    assert change.change == pytest.approx(plain.iloc[1] - plain.iloc[0], abs=1e-3)
    assert change.low > 0.5


def test_klaus_ranks_first_and_has_no_good_analogue(data):
    features = etesian.extract_features({"mslp": from_file(data / "era-interim/msl_ei.nc", "msl")}, variance=0.99)
    gusts = yaml.safe_load((data.parent / "studies/iberia-gusts.yaml").read_text().replace("../shared/data", str(data)))
    gales = etesian.find_events(etesian.field(**gusts["fields"]["gust"]), above="p98")
    case = etesian.analogues(features, "2009-01-24", events=gales).case.iloc[0]
    assert (case["rank"], case.verdict) == (1, "no good analogue")


def test_named_regimes_agree_with_the_nao_index_and_with_grams(data):
    study = yaml.safe_load((ROOT / "config/studies/north-atlantic-regimes.yaml").read_text())
    pressure = {"mslp": from_file(data / "ncep/slp_2001_2010.nc", "slp")}
    features = etesian.extract_features(pressure, months="DJF", anomaly=True, variance=0.9)
    # This record ends at 10°E.
    names = study["patterns"]["regimes"]["names"] | {"Blocking": {"high": {"lat": 60, "lon": 10}}}
    regimes = etesian.classify(features, method="kmeans", k=4, names=names)
    nao = pd.read_csv(data / "catalogues/nao_daily.csv")
    nao = nao.set_index(pd.to_datetime(nao[["year", "month", "day"]])).nao_index_cdas
    by_name = nao[regimes.table.time].groupby(regimes.table.name.values).mean()
    assert by_name["NAO-"] == by_name.min() < -0.4 < 0.4 < by_name.max() == by_name["NAO+"]
    grams = pd.read_csv(data / "catalogues/grams_wr7.csv.gz", index_col="time", parse_dates=True).pattern
    assert etesian.agreement({"ours": regimes, "grams": grams}).table.cramers_v[0] > 0.6
