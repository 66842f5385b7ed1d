"""Climate indices against xclim's, and the episodes that everybody knows."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import etesian
from support.indices import stations, xclim_indices

BASE = {"start": 1961, "end": 1990}


@pytest.mark.slow
def test_indices_agree_with_xclim(data):
    tmax, rain = (
        stations(data / f"trentino/{name}.csv.gz", units, 4)
        for name, units in (("tmax", "degC"), ("precipitation", "mm/d"))
    )
    theirs = xclim_indices(tmax, rain, BASE)
    hot = etesian.find_events(tmax, above="p90", window="5d", base=BASE)
    np.testing.assert_allclose(hot.threshold_by_day_nc.threshold, theirs["threshold"], atol=1e-5)
    assert abs(100 * hot.yearly_nc.rate.values - theirs["tx90p"]).mean() < 0.3
    spells = etesian.find_events(tmax, above="p90", window="5d", base=BASE, lasting="6d").yearly_nc.events
    assert abs(spells.values - theirs["wsdi"]).mean() / 3.65 < 0.3
    wet = etesian.find_events(rain, above="p95", base=BASE | {"at_least": "1 mm"})
    np.testing.assert_allclose(wet.yearly_nc.total, theirs["r95p"], rtol=1e-5)


def test_klaus_is_among_the_worst_spanish_storms(data):
    files = {"path": data / "aemet/daily_2000_2010.csv", "sites": data / "aemet/stations.csv"}
    gust = etesian.field(source="table", variable="gust", units="m/s", **files)
    worst = etesian.find_events(gust, above="p98").episodes.head(3)
    assert ((worst.start <= "2009-01-23") & (worst.worst_time == "2009-01-24") & (worst.hours <= 8 * 24)).any()


def test_gudrun_has_the_highest_peak_at_horns_rev(data):
    u, v = (etesian.field(source="files", path=data / "era5-hornsrev/*.nc", variable=name) for name in ("u100", "v100"))
    episodes = etesian.find_events(etesian.field(source="speed", u=u, v=v), above="p98").episodes
    assert episodes.peak_time[episodes.peak.idxmax()].floor("D") == pd.Timestamp("2005-01-08")


@pytest.mark.parametrize("rule", [{"above": "p95"}, {"above": "p90", "window": "5d", "lasting": "3d"}])
def test_2017_and_2022_lead_the_heat_waves_of_june(data, rule):
    heat = etesian.field(xr.load_dataset(data / "era5-june/t2m.nc"), units="K")
    assert set(etesian.find_events(heat, **rule).episodes.peak_time[:2].dt.year) == {2017, 2022}
