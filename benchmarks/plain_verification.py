"""A hindcast's verification as a careful script would do it, with xarray and xskillscore.

It reads the same fitted EOFs and centres, and likewise leaves each year out of the climatology and of the patterns'
factors. Its climatology is by month. It scores every site: Brier skill with a jackknife, reliability and the ROC.
"""

import sys

import numpy as np
import pandas as pd
import xarray as xr
import xskillscore

EDGES = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.6, 0.8, 1.001])


def shares_of(folder):
    features = xr.load_dataset(f"{folder}/features/pcs/features.nc")
    centres = xr.load_dataset(f"{folder}/patterns/types/patterns.nc").means.rename(feature="mode_mslp")
    forecast = xr.open_dataset("hindcast.nc", chunks={"start": 50}).msl
    prepared = (forecast - features.removed_mslp[0].astype("f4")) * features.factor_mslp.astype("f4")
    scores = xr.dot(prepared, features.eof_mslp, dim=["lat", "lon"], optimize=True)
    labels = ((centres**2).sum("mode_mslp") - 2 * xr.dot(scores, centres, dim="mode_mslp")).argmin("pattern").compute()
    return (labels + 1 == centres.pattern).mean("member").astype("f4")


def verify(folder):
    shares, wind = shares_of(folder), xr.load_dataarray("wind.nc")
    event = wind > wind.quantile(0.95, "time").drop_vars("quantile")
    labels = xr.load_dataset(f"{folder}/patterns/types/patterns.nc").label
    season = (event.time.dt.year + (event.time.dt.month >= 7)).rename("season")
    counts = event.groupby(season).map(
        lambda year: year.groupby("time.month").sum().reindex(month=range(1, 13), fill_value=0)
    )
    days = (
        xr.ones_like(season)
        .groupby(season)
        .map(lambda year: year.groupby("time.month").sum().reindex(month=range(1, 13), fill_value=0))
    )
    usual = ((counts.sum("season") - counts + 0.05) / (days.sum("season") - days + 1)).astype("f4")
    expected = usual.sel(season=season, month=event.time.dt.month)
    in_pattern = (labels == shares.pattern).astype("f4")
    by_year = [(part * in_pattern).groupby(season).sum() for part in (event, expected.drop_vars(["season", "month"]))]
    seen, due = (part.sum("season") - part + 0.25 for part in by_year)
    factor, weights, rows = (seen / due).astype("f4"), np.cos(np.radians(wind.lat)), []
    for lead in shares.lead:
        valid = (shares.start + lead).drop_vars("lead")
        came, normal, year = (part.sel(time=valid) for part in (event, expected, season))
        chance = (normal * xr.dot(shares.sel(lead=lead), factor.sel(season=year), dim="pattern")).clip(0, 1)
        errors = [
            xskillscore.brier_score(came, own, dim=["lat", "lon"], weights=weights.broadcast_like(wind[0]))
            .groupby(year)
            .sum()
            for own in (chance, normal)
        ]
        left_out = 1 - (errors[0].sum() - errors[0]) / (errors[1].sum() - errors[1])
        xskillscore.reliability(came, chance, probability_bin_edges=EDGES)
        area = xskillscore.roc(came.astype("f4"), chance, bin_edges=EDGES)
        skill = 1 - errors[0].sum() / errors[1].sum()
        rows.append((skill.item(), 2 * left_out.std().item() * np.sqrt(left_out.size - 1), area.item()))
    pd.DataFrame(rows, columns=["brier_skill", "margin", "roc_area"]).to_csv("plain.csv", index=False)


if __name__ == "__main__":
    verify(sys.argv[1])
