"""Features, events, regions and links against plain calculations."""

import numpy as np
import pandas as pd
import pytest
from eofs.standard import Eof

from etesian.analysis.features import preparing
from etesian.errors import StudyError
from etesian.methods import UnfitInput
from etesian.methods.events import tails
from etesian.storage import field_store as store
from support import oracle
from support.helpers import grid, result, run, saved, series, small_study, stored, synthetic


@pytest.fixture
def tiny_chunks(monkeypatch):
    """Makes small fields span many chunks and blocks, as large ones do."""
    monkeypatch.setattr(store, "CHUNK_VALUES", 3000)
    monkeypatch.setattr(store, "SLAB_VALUES", 9000)
    monkeypatch.setattr(tails, "BUFFER_BYTES", 40_000)


def eofs_of(dataset, **settings):
    run({"fields": {"x": saved(dataset)}, "features": {"f": {"method": "eof", "fields": "x", "modes": 3, **settings}}})
    return result("features/f/features.nc"), result("features/f/variance.csv")


@pytest.mark.parametrize("engine", ["etesian", "eofs"])
@pytest.mark.parametrize("in_memory", [True, False])
def test_weights_follow_scaling(engine, in_memory, tiny_chunks, monkeypatch):
    monkeypatch.setattr(preparing, "IN_MEMORY_VALUES", 10**9 * in_memory)
    dataset = grid(times=800, lat=(0, 30, 60), lon=range(12))
    dataset["x"] = dataset.x.cumsum("lon") * (1 + dataset.lat) + 5000
    found, variance = eofs_of(dataset, scale="standard", engine=engine)
    standard = (dataset.x - dataset.x.mean("time")) / dataset.x.std("time")
    solver = Eof((standard * np.sqrt(np.cos(np.radians(dataset.lat)) / np.cos(np.radians(dataset.lat)).mean())).values)
    np.testing.assert_allclose(variance.explained, solver.varianceFraction(3), rtol=1e-4)
    np.testing.assert_allclose(np.abs(found.scores), np.abs(solver.pcs(npcs=3)), atol=2e-3)


@pytest.mark.parametrize(
    ("settings", "nuisance"),
    [
        (
            {"anomaly": True},
            lambda t, site: 40 * site * np.cos(2 * np.pi * t.day_of_year / 365.25 - 1).values[:, None, None],
        ),
        (
            {"anomaly": True, "months": [12, 1, 2]},
            lambda t, site: 40 * site * np.cos(t.day_of_year / 58.1).values[:, None, None],
        ),
        ({"detrend": "linear"}, lambda t, site: 0.05 * site * np.arange(len(t))[:, None, None]),
        ({"detrend": "area-mean"}, lambda t, site: 30 * np.sin(np.arange(len(t)))[:, None, None] + 0 * site),
    ],
)
def test_cycles_and_trends_are_removed(settings, nuisance):
    dataset, signal = grid(times=3000), np.random.default_rng(1).normal(size=3000)
    site = np.linspace(-1, 1, 12).reshape(3, 4)
    dataset["x"] += 3 * signal[:, None, None] * (site - site.mean(axis=1, keepdims=True)) + nuisance(
        dataset.indexes["time"], site
    )
    scores = eofs_of(dataset, **settings)[0].scores
    assert abs(np.corrcoef(scores[:, 0], pd.Series(signal, dataset.time)[scores.time.values])[0, 1]) > 0.85


def test_fields_contribute_equally_whatever_their_units():
    fields = {"p": synthetic(), "t": synthetic("temperature", shape=[3, 3])}
    run({"fields": fields, "features": {"f": {"method": "eof", "fields": ["p", "t"], "modes": {"p": 4, "t": 2}}}})
    variance = result("features/f/features.nc").scores.var("time").values
    assert variance[:4].sum() == pytest.approx(variance[4:].sum())


def test_gaps_constant_sites_and_empty_days(caplog):
    dataset = grid(times=100)
    dataset.x[:, 0, 0], dataset.x[:, 0, 1], dataset.x[7, 2, 2], dataset.x[20] = np.nan, 101325.3, np.nan, np.nan
    found, _ = eofs_of(dataset, scale="minmax", anomaly=True)
    assert np.isfinite(found.scores).all() and len(found.time) == 99
    assert np.isnan(found.eof_x[:, 2, 2]).all() and np.allclose(found.eof_x[:, 0, 1], 0)
    assert "1 sites of 'x' have gaps and are left out, the first at 50, 0" in caplog.text
    assert np.isfinite(eofs_of(dataset, gaps="mean")[0].eof_x[:, 2, 2]).all()


def test_sub_daily_gappy_grid_gives_the_plain_table(tiny_chunks):
    wind = grid(times=4 * 900, freq="6h", start="2001-03-01", lat=(10, 40, 70), lon=range(7), units="m/s")
    wind["x"] = wind.x.round(1).where(np.random.default_rng(2).random(wind.x.shape) > 0.4) + wind.lon
    wind.x[:, 0, 0], wind.x[:, 1, 1] = np.nan, 3
    config = small_study()
    config["fields"]["wind"] = saved(wind)
    run(config)
    values = pd.DataFrame(wind.x.values.astype(np.float32).reshape(3600, -1), wind.time).astype(float)
    labels = result("patterns/som/labels.csv").astype({"time": "datetime64[s]"}).set_index("time").pattern
    regions = result("regions/zones/regions.csv")
    assert regions.region.isna().tolist() == [site in (0, 8) for site in range(21)]
    expected = oracle.link_table(values, values.quantile(0.95), labels, regions.region, np.cos(np.radians(regions.lat)))
    oracle.assert_same_table(result("links/link/table.csv"), expected)
    daily = (values[9] > values[9].quantile(0.95)).resample("D").max().where(values[9].resample("D").count() > 0)
    assert result("links/link/maps.nc").rate.sel(pattern=2)[1, 2] == pytest.approx(daily[labels == 2].mean())


def test_daily_events_meet_sub_daily_patterns():
    config = small_study()
    config["fields"]["mslp"] = synthetic(step="6h")
    plan = run(config)
    wind, labels = stored(plan, "wind").read(np.arange(1461))[:, 0], result("patterns/som/labels.csv").pattern
    event = np.repeat(wind > np.percentile(wind, 95), 4)
    np.testing.assert_allclose(result("links/link/maps.nc").rate[:, 0, 0], pd.Series(event).groupby(labels).mean())


def events_of(field, **settings):
    run({"fields": {"x": field}, "events": {"e": {"field": "x", **settings}}})
    return result("events/e/threshold.nc")


def test_base_narrows_the_percentile_and_months_do_not(tiny_chunks):
    dataset = grid(times=1500)
    dataset["x"] += dataset.time.dt.month + np.linspace(0, 3, 1500)
    x, winter = dataset.x.astype(np.float32).astype(float), dataset.time.dt.month.isin([1, 2])
    found = events_of(saved(dataset), below="p5", months=[1, 2])
    np.testing.assert_allclose(found.threshold, np.percentile(x, 5, axis=0))
    np.testing.assert_allclose(found.rate, (x[winter] < found.threshold).mean("time"))
    found = events_of(saved(dataset), above="p90", base={"months": [1, 2], "end": 2002})
    np.testing.assert_allclose(found.threshold, np.percentile(x[winter].sel(time=slice("2002")), 90, axis=0))
    np.testing.assert_allclose(found["mean"], x.where(x > found.threshold).mean("time"), rtol=1e-6)
    weighted = x.weighted(np.cos(np.radians(x.lat))).mean(["lat", "lon"])
    assert events_of(saved(dataset), above="p90", area_mean=True).threshold == pytest.approx(
        np.percentile(weighted, 90)
    )


@pytest.mark.parametrize(("side", "rate"), [("above", 0.2), ("below", 0.4)])
def test_the_comparison_is_strict(side, rate):
    field = series([0.1, 0.2, 0.2, 0.3, 0.1, np.nan], pd.date_range("2001-01-01", periods=6))
    assert events_of(field, **{side: 0.2}).rate == rate


def test_a_gap_in_the_record_ends_a_spell():
    days = pd.to_datetime(["2001-02-26", "2001-02-27", "2001-02-28", "2001-12-01", "2001-12-02", "2001-12-03"])
    events_of(series([0, 5, 6, 7, np.nan, 8], days), above=4)
    assert result("events/e/spells.csv")[["start", "end", "steps"]].values.tolist() == [
        ["2001-02-27", "2001-02-28", 2],
        ["2001-12-01", "2001-12-01", 1],
        ["2001-12-03", "2001-12-03", 1],
    ]


def test_minisom_engine_and_epochs():
    som = {"method": "som", "features": "pcs", "shape": [2, 2], "sigma": 0.5, "epochs": 2}
    ours = som | {"training": "online", "decay": "asymptotic"}
    run(small_study(patterns={"som": ours, "theirs": som | {"engine": "minisom"}}))
    errors = [result(f"patterns/{name}/quality.csv").quantization_error[0] for name in ("som", "theirs")]
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


@pytest.mark.parametrize(
    ("kind", "name", "settings", "message"),
    [
        ("fields", "wind", synthetic("wind_speed", start=1990, end=1991), "do not overlap: 2001-01-01 to 2004"),
        ("patterns", "som", {"method": "kmeans", "features": "pcs", "k": 2000}, "more than the 1461 samples"),
        ("patterns", "som", {"method": "som", "features": "pcs", "shape": [40, 40]}, "larger than the 1461 samples"),
        ("regions", "zones", {"method": "kmeans", "events": "gales", "k": 21}, "more than the 20 sites"),
        ("events", "gales", {"field": "wind", "above": 500}, "0 sites with events"),
        ("features", "pcs", {"method": "eof", "fields": "mslp", "modes": 49}, "field 'mslp': 49 modes"),
        ("features", "pcs", {"method": "eof", "fields": "mslp", "start": 2020}, "leave 0 of the steps"),
    ],
)
def test_impossible_requests_say_why(kind, name, settings, message):
    config = small_study()
    config[kind][name] = settings
    with pytest.raises((StudyError, UnfitInput), match=message):
        run(config)
