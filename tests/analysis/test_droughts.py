"""Compound and lasting events, capacity factors, and features around a place."""

from pathlib import Path

import numpy as np
import pandas as pd
import pvlib
import pytest
import yaml
from sklearn.metrics import davies_bouldin_score

from etesian.errors import StudyError
from etesian.methods.events.spells import Timeline, lasting_events
from support.helpers import grid, load, result, run, saved, series, small_study, synthetic
from support.real_studies import study_text


@pytest.mark.parametrize(
    ("record", "least", "gap", "bridge", "expected"),
    [
        ("xx.xxx.x", 3, 0, 0, "...xxx.."),
        ("xx.xx..x", 3, 1, 0, "xxxxx..."),
        ("xx?xx.x.", 3, 1, 0, "...xxxx."),
        (".x.|x.xx", 1, 2, 0, ".x.xxxx"),
        ("xx|xx", 3, 5, 0, "...."),
        ("x?x|x.x?.x", 5, 0, 1, "x.xx....."),
        ("xx??xx", 3, 0, 1, "......"),
        ("x.?x..?x", 4, 2, 1, "xx.x...."),
    ],
)
def test_spells_worked_by_hand(record, least, gap, bridge, expected):
    """x is an event, ? is missing, and | a gap in the record."""
    steps = np.array(list(record.replace("|", "")))[:, None].repeat(2, axis=1)
    begins = np.array([place for place, sign in enumerate(record) if sign != "|"])
    found = lasting_events(steps == "x", steps != "?", Timeline(begins, begins + 1, bridge), least, gap)
    assert ["".join(np.where(site, "x", ".")) for site in found.T] == [expected] * 2


def test_belgian_spells_equal_a_pandas_count(data):
    run(yaml.safe_load(study_text(data, "belgian-droughts")) | {"name": "test"})
    table = pd.read_csv(data / "elia/hourly_cf_2016_2019.csv")
    low = (table.wind_cf < 0.2) & (table.solar_cf < 0.2)
    groups = table.assign(deficit=0.4 - table.wind_cf - table.solar_cf)[low].groupby((~low).cumsum())
    expected = groups.agg(
        start=("time", "first"), end=("time", "last"), steps=("time", "size"), deficit=("deficit", "sum")
    )
    expected = expected[expected.steps >= 24].replace("Z", "", regex=True).reset_index(drop=True)
    pd.testing.assert_frame_equal(
        result("events/dunkelflaute/spells.csv")[expected.columns], expected, check_dtype=False
    )
    assert result("events/dunkelflaute/spells_by_month.csv").spells.sum() == len(expected) > 50
    assert result("events/dunkelflaute/spell_periods.csv").years.iloc[-1] == pytest.approx(4, abs=0.01)


@pytest.mark.slow
def test_calm_spells_at_horns_rev_link_to_patterns(data):
    fields = {c: {"source": "files", "path": f"{data}/era5-hornsrev/*.nc", "variable": f"{c}100"} for c in "uv"}
    fields |= {"speed": {"source": "speed", "u": "u", "v": "v"}, "output": {"source": "wind-power", "speed": "speed"}}
    fields["mslp"] = {"source": "files", "path": f"{data}/era-interim/msl_ei.nc", "variable": "msl"}
    run(
        {
            "fields": fields,
            "features": {"pcs": {"method": "eof", "fields": "mslp", "focus": {"lat": 55.6, "lon": 7.9, "width": 500}}},
            "patterns": {"k": {"method": "kmeans", "features": "pcs", "k": 9, "stability": 0}},
            "events": {
                "calm": {"field": "output", "area_mean": True, "below": 0.1, "lasting": "24h", "merge_gap": "2h"}
            },
            "links": {"l": {"patterns": "k", "events": "calm", "timeline": "2003-08"}},
        }
    )
    spells, labels = result("links/l/spells.csv"), result("patterns/k/labels.csv").set_index("time").pattern
    assert (
        result("links/l/table.csv").query("q < 0.05").lift_low.max() > 1.2
        and result("links/l/skill.csv").skill_low[0] > 0
    )
    for spell in spells.itertuples():
        counts = labels[pd.date_range(spell.start, spell.end, freq="h").strftime("%Y-%m-%d")].value_counts(
            normalize=True
        )
        assert counts[spell.pattern] == counts.max() == pytest.approx(spell.pattern_share)
    assert len(result("links/l/timeline.csv")) == 744


def test_compound_events_on_a_grid_with_a_series_and_targeted():
    config = small_study(regions={})
    config["fields"]["t"] = synthetic("temperature", shape=[4, 5], start=2002)
    config["events"] |= {
        "cold": {"field": "t", "below": "p50", "area_mean": True},
        "windy": {"field": "wind", "above": "p50"},
        "gales": {"all_of": ["windy", "cold"], "lasting": "2d"},
    }
    config["patterns"] = {"som": {"method": "targeted", "features": "pcs", "events": "gales", "k": 4, "stability": 0}}
    config["links"]["link"].pop("regions")
    run(config)
    wind, cold = load(config["fields"]["wind"])[1], result("events/cold/series.nc").cold
    both = np.pad((wind > np.median(wind, axis=0))[365:] & (cold < cold.threshold).values[:, None], ((1, 1), (0, 0)))
    expected = both[1:-1] & (both[:-2] | both[2:])
    np.testing.assert_allclose(result("events/gales/threshold.nc").rate.values.ravel(), expected.mean(axis=0))
    assert result("links/link/skill.csv").brier_skill[0] > 0.03


@pytest.mark.parametrize("hours", [5, 24])
def test_rolling_means_are_pandas_and_stop_at_gaps(hours):
    times = pd.date_range("2001-12-25", periods=400, freq="h").delete(range(300, 303))
    values = pd.Series(np.random.default_rng(0).random(397), times).mask(times == times[50])
    expected = values.asfreq("h").rolling(hours, center=True).mean()[times]
    np.testing.assert_allclose(load(series(values.values, times, rolling=f"{hours}h"))[1][:, 0], expected, rtol=1e-6)


def test_residual_load_and_changing_capacity():
    times = pd.date_range("2001", periods=96, freq="h")
    parts = {
        "demand": series(9.0, times, "d.csv", units="GW"),
        "output": series(1000.0, times, "o.csv", units="MW"),
        "capacity": series([2.0, 4.0], ["2001-01-02", "2001-01-04"], "c.csv", units="GW"),
    }
    assert set(load({"source": "sum", "terms": {"demand": 1, "output": -2}, "units": "GW"}, **parts)[1].ravel()) == {7}
    assert (
        load({"source": "ratio", "field": "output", "over": "capacity"}, **parts)[1].ravel().tolist()
        == [0.5] * 48 + [0.25] * 24
    )


def test_capacity_factors_from_elias_own_file(data):
    table = {
        "source": "table",
        "path": str(data / "elia/original/Wind_Wallonie_Elia_16.csv"),
        "timezone": "Europe/Brussels",
    }
    parts = {"power": table | {"variable": "Power(MW)"}, "capacity": table | {"variable": "Capacity(MWp)"}}
    values = load({"source": "ratio", "field": "power", "over": "capacity", "every": "1h"}, **parts)[1][:, 0]
    np.testing.assert_allclose(values, pd.read_csv(data / "elia/hourly_cf_2016_2019.csv").wind_cf[:8784], atol=1e-5)


def test_a_turbines_curve():
    speed = series([2, 15, 30, np.nan, 8], pd.date_range("2001", periods=5), units="m/s")
    power = {"source": "wind-power", "speed": "s", "losses": 0}
    values = load(power, s=speed)[1].ravel()
    np.testing.assert_allclose(values, [0, 1, 1, np.nan, 0.45], atol=0.02)
    np.testing.assert_allclose(load(power | {"cut_out": True}, s=speed)[1].ravel(), values * [1, 1, 0, 1, 1])
    assert load(power | {"height": 10}, s=speed)[1][-1] > 0.9
    with pytest.raises(StudyError, match="did you mean 'V112/3075'"):
        load(power | {"turbine": "V112-3075"}, s=speed)


def test_the_users_curve_and_a_fleet():
    speeds = np.array([1, 3.5, 8, 12, 24, 40])
    speed = series(speeds, pd.date_range("2001", periods=6), units="m/s")
    power = {"source": "wind-power", "speed": "s", "losses": 0, "curve": "curve.csv"}
    Path("curve.csv").write_text("speed,power\n3,0\n13,2000\n25,2000\n25,0\n")
    expected = (speeds - 3).clip(0, 10) / 10
    np.testing.assert_allclose(load(power, s=speed)[1].ravel(), expected)
    winds = np.abs(speeds + 1.5 * np.random.default_rng(0).normal(size=(200_000, 1)))
    fleet = ((winds - 3).clip(0, 10) / 10 * (winds < 25)).mean(axis=0)
    np.testing.assert_allclose(load(power | {"smoothing": 1.5, "cut_out": True}, s=speed)[1].ravel(), fleet, atol=0.004)
    Path("curve.csv").write_text("Type 2\nWind speed (km/h);Power (MW)\n90;1,5\n\n10,8;0\n64,8;1,5\n")
    np.testing.assert_allclose(load(power, s=speed)[1].ravel(), (speeds - 3).clip(0, 15) / 15, rtol=1e-5)
    Path("curve.csv").write_text("speed;power\n3.5;20\n9;686\n10;1.024\n12;2.000\n")
    with pytest.raises(StudyError, match="the power drops at 10 m/s"):
        load(power, s=speed)
    Path("curve.csv").write_text("speed,power\n11,0\n47,2000\n")
    with pytest.raises(StudyError, match="state the speeds' units"):
        load(power, s=speed)


@pytest.mark.parametrize(("lat", "facing"), [(51, 180), (-33, 0)])
def test_solar_power_agrees_with_pvlibs_exact_sun(lat, facing):
    """ERA5's totals end at their stamp, so the sun stands where it did half an hour before."""
    ends, place = pd.date_range("2001-03-01 01:00", periods=72, freq="h"), pvlib.location.Location(lat, 140)
    middles = (ends - pd.Timedelta("30min")).tz_localize("UTC")
    sun, sky = place.get_solarposition(middles), 0.9 * place.get_clearsky(middles, "haurwitz").ghi
    dataset = grid(sky.values[:, None, None] * 3600, ends, [lat], [140], "J m**-2", "ssrd")
    values = load({"source": "solar-power", "radiation": "r"}, r=saved(dataset))[1][:, 0]
    split = pvlib.irradiance.erbs(sky, sun.zenith, middles)
    light = pvlib.irradiance.get_total_irradiance(
        30, facing, sun.zenith, sun.azimuth, split.dni, sky, split.dhi
    ).poa_global
    expected = 0.86 * pvlib.pvsystem.pvwatts_dc(light, pvlib.temperature.faiman(light, 15), 1, -0.004)
    np.testing.assert_allclose(values, expected, atol=0.012)


def test_block_means_a_focus_and_davies_bouldin():
    dataset = grid(times=300, lat=range(4), lon=range(6))
    focus = {"lat": 0.5, "lon": 0.5, "width": 222.39}
    features = {
        "b": {"method": "blocks", "fields": "x", "size": 2, "weights": "none"},
        "f": {"method": "focus", "features": "b", **focus},
    }
    run(
        {
            "fields": {"x": saved(dataset)},
            "features": features,
            "patterns": {"k": {"method": "kmeans", "features": "f", "k": 4}},
        }
    )
    means = (dataset.x - dataset.x.mean("time")).coarsen(lat=2, lon=2).mean().values.reshape(300, 6)
    focused = result("features/f/features.nc").scores
    np.testing.assert_allclose(focused, 2 * means * np.exp(-0.5 * np.array([0, 1, 4, 1, 2, 5])), atol=2e-3)
    expected = davies_bouldin_score(focused, result("patterns/k/labels.csv").pattern)
    assert result("patterns/k/elbow.csv").davies_bouldin[3] == pytest.approx(expected, rel=1e-5)
