"""Verification on real hindcasts, against xskillscore."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import xskillscore

import etesian
from etesian.methods.statistics.chances import BIN_EDGES


def files(path, variable, **settings):
    return {"source": "files", "path": str(path), "variable": variable, **settings}


def test_the_mjo_hindcasts_score_as_in_xskillscore(data):
    observed = xr.load_dataset(data / "hindcasts/observed_rmm1.nc").rmm1
    events = etesian.find_events(etesian.field(**files(data / "hindcasts/observed_rmm1.nc", "rmm1")), above=1)
    found = etesian.outlook(target=etesian.ensemble(**files(data / "hindcasts/gmao_rmm1.nc", "RMM1")), observed=events)
    hindcast = xr.load_dataset(data / "hindcasts/gmao_rmm1.nc", decode_timedelta=False).RMM1
    scores = found.scores.set_index("lead")
    assert len(scores) == 45 and (scores.starts == 510).all()
    for day in (0, 9, 44):
        chance = (hindcast.isel(L=day) > 1).mean("M")
        came = (observed.dropna("time").sel(time=chance.S + pd.Timedelta(days=day)) > 1).astype(float)
        row, usual = scores.loc[24 * day + 12], chance.copy(data=found.events.climatology[day::45])
        assert row.brier == pytest.approx(xskillscore.brier_score(came, chance).item(), rel=1e-6)
        assert row.brier_climatology == pytest.approx(xskillscore.brier_score(came, usual).item(), rel=1e-6)
        assert row.roc_area == pytest.approx(xskillscore.roc(came, chance, bin_edges="continuous").item(), rel=1e-6)
        theirs = xskillscore.reliability(
            came.astype(bool), chance, probability_bin_edges=BIN_EDGES + 1e-9 * (BIN_EDGES == 1)
        )
        np.testing.assert_allclose(
            found.reliability.query("lead == @row.name").occurred, theirs.dropna("forecast_probability")
        )
    assert 10 * 24 < found.horizon.set_index("against").ends["climatology"] < 40 * 24


def test_the_seasonal_rain_hindcasts_score_as_in_xskillscore(data):
    observed = xr.load_dataarray(data / "hindcasts/eobs_pr.nc")
    target = etesian.ensemble(**files(data / "hindcasts/cfs_pr.nc", "pr"))
    found = etesian.outlook(target=target, observed=etesian.find_events(observed, above="5 mm"))
    model = xr.load_dataarray(data / "hindcasts/cfs_pr.nc")
    on_grid = model.assign_coords(lon=model.lon.round(4)).interp(lat=observed.lat, lon=observed.lon)
    assert len(found.starts) == 20
    for day in (0, 50):
        days = (target.starts + pd.Timedelta(days=day)).values
        members, rain = on_grid.sel(time=days), observed.sel(time=days)
        weights = (np.cos(np.radians(rain.lat)) * (rain + members.isel(member=0)).notnull()).broadcast_like(rain)
        brier = xskillscore.brier_score(
            1.0 * (rain > 5), (members > 5).mean("member"), weights=weights, dim=list(rain.dims)
        )
        assert found.scores.brier[day] == pytest.approx(brier.item(), rel=1e-5)


@pytest.mark.slow
def test_skill_of_real_analogues_falls_with_the_lead_and_their_chances_are_reliable(data):
    folder = data / "iberia-1961-2010"
    pressure = etesian.field(**files(folder / "NCEP_SLP.nc", "SLP", start=1981))
    rain = etesian.field(source="table", path=str(folder / "gsn_precip.txt"), time="YYYYMMDD", wide=True, units="mm")
    wet = etesian.find_events(rain, above=3)
    features = etesian.extract_features({"mslp": pressure}, modes=8)
    link = etesian.link(etesian.classify(features, method="kmeans", k=16, stability=0), wet)
    forecasts = etesian.ensemble(source="analogues", field=pressure, members=25, lead="10d", spacing="8d")
    found = etesian.outlook(link, forecasts, observed=wet)
    skill = found.scores.brier_skill.to_numpy()
    assert skill[0] > 0.1 and skill[0] > skill[2] > skill[5] and abs(skill[-1]) < 0.01
    assert 48 <= found.horizon.ends[0] <= 200
    bins = found.reliability.query("share > 0.02")
    assert ((bins.low <= bins.forecast) & (bins.forecast <= bins.high)).mean() > 0.8
    assert np.average((bins.forecast - bins.occurred).abs(), weights=bins.share) < 0.01
