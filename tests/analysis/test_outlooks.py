"""Outlooks against their link, against xskillscore, and against planted truths."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import xskillscore
import yaml
from sklearn.metrics import roc_auc_score

import etesian
from etesian.analysis.outlooks.sampling import Sampler
from etesian.analysis.patterns.matching import relabelled, renumbered_to
from etesian.cli import main
from etesian.errors import StudyError
from support.ensembles import PRESSURE, WIND, as_cfgrib, mixed, perfect, record
from support.helpers import result, run, small_study, tables
from support.weather import daily, event_mask

DAYS = pd.date_range("2001-01-01", "2006-12-31")


@pytest.fixture(scope="module")
def gales():
    return etesian.find_events(
        record("wind").where(record("wind").time.dt.dayofyear % 50 != record("wind").lon), above="p90"
    )


@pytest.fixture(scope="module")
def features():
    return etesian.extract_features({"mslp": record("mslp")}, modes=5, anomaly=True)


@pytest.fixture(scope="module")
def link(features, gales):
    patterns = etesian.classify(features, method="kmeans", k=5)
    return etesian.link(patterns, gales, regions=etesian.find_regions(gales, k=2))


@pytest.mark.parametrize("method", ["kmeans", "targeted", "targeted at others", "jenkinson-collison"])
def test_the_reanalysis_as_an_ensemble_gives_the_links_labels_and_held_out_skill(features, gales, method):
    others = etesian.find_events(record("wind"), above="p70")
    pressure = record("mslp")
    if method == "jenkinson-collison":
        pressure = pressure.assign_coords(lat=np.linspace(35, 60, 6), lon=np.linspace(-20, 20, 8))
        patterns = etesian.classify(pressure, method=method, centre={"lat": 47, "lon": 0}, types=11)
    else:
        aim = {"targeted": gales, "targeted at others": others}.get(method)
        patterns = etesian.classify(features, method=method.split()[0], k=5, events=aim, stability=0)
    link = etesian.link(patterns, gales, regions=etesian.find_regions(gales, k=2))
    forecast = perfect(pressure, DAYS, [0], 2)
    table = etesian.outlook(link, forecast).patterns
    assert table[table.probability == 1].pattern.tolist() == patterns.labels.tolist()
    scores = etesian.outlook(link, forecast, observed=gales).scores
    np.testing.assert_allclose(scores.brier_skill, link.skill.brier_skill, atol=2e-5)
    np.testing.assert_allclose(scores.skill_low, link.skill.skill_low, atol=5e-3 if method == "targeted" else 2e-5)


def test_chances_are_the_mean_of_those_that_assign_gives_each_member(link):
    forecast = mixed(record("mslp"), ["2006-12-01"], range(0, 240, 24), 7).assign_coords(
        start=pd.to_datetime(["2011-03-28"])
    )
    found = etesian.outlook(link, forecast)
    by_time = (
        forecast[0]
        .assign_coords(lead=(forecast.start[0] + forecast.lead).values)
        .rename(lead="time")
        .drop_vars("start")
    )
    each = link.predict(by_time).probabilities.query("member != 'mean'")
    mean = each.groupby(["time", "region"], sort=False).probability.mean()[
        each.groupby(["time", "region"], sort=False).probability.count() == 7
    ]
    assert len(mean) > 15
    np.testing.assert_allclose(found.events.set_index(["time", "region"]).probability[mean.index], mean, rtol=1e-5)
    overall = found.events.query("region == 'all'")
    for column in ("probability", "climatology"):
        by_site = found.maps[column].weighted(np.cos(np.radians(found.maps.lat))).mean(["lat", "lon"])
        np.testing.assert_allclose(by_site[0], overall[column], rtol=0.03)


def test_scores_at_all_sites_equal_xskillscores(link, gales):
    starts = DAYS[:-5:3]
    forecast = mixed(record("mslp"), starts, [0, 48], 4)
    forecast[:, :2] = perfect(record("mslp"), starts, [0, 48], 2).values
    found = etesian.outlook(link, forecast, observed=gales)
    came = record("wind").copy(data=event_mask(gales).reshape(record("wind").shape))
    for lead in (0, 48):
        chances = found.maps.sel(lead=lead)
        observed = came.sel(time=chances.start + pd.Timedelta(hours=lead))
        weights = (np.cos(np.radians(observed.lat)) * observed.notnull()).broadcast_like(observed)
        brier = [
            xskillscore.brier_score(observed.fillna(0), chances[key], weights=weights)
            for key in ("probability", "climatology")
        ]
        row = found.scores.query("region == 'all' and lead == @lead").iloc[0]
        np.testing.assert_allclose([row.brier, row.brier_climatology], brier, rtol=1e-5)
        flat = [
            part.transpose(*observed.dims).values.ravel() for part in (observed.fillna(0), chances.probability, weights)
        ]
        assert row.roc_area == pytest.approx(roc_auc_score(flat[0], flat[1], sample_weight=flat[2]), abs=1e-4)


def test_a_bias_that_grows_with_the_lead_is_removed(link):
    leads, starts = range(0, 120, 24), DAYS[:-5:2]
    truth = perfect(record("mslp"), starts, leads)
    drift = 300 * np.arange(5)[:, None, None] * np.sin(record("mslp").lon.values / 9) * np.ones((6, 1))
    biased = truth + drift.astype(np.float32)
    biased.attrs = truth.attrs
    right = etesian.outlook(link, truth[-20:]).patterns.probability
    assert (etesian.outlook(link, biased[-20:]).patterns.probability != right).mean() > 0.03
    corrected = etesian.outlook(link, biased[-20:], remove_bias=biased[:-200])
    np.testing.assert_array_equal(corrected.patterns.probability, right)
    np.testing.assert_array_equal(
        etesian.outlook(link, biased, remove_bias=True, start=starts[-20]).patterns.probability, right
    )
    assert (np.diff(corrected.bias.query("month == 12").bias) > 0).all()
    for hindcasts, words in ((biased[:50], "needs 10 hindcasts"), (biased[:, :, :2], "only to 24 h")):
        with pytest.raises(StudyError, match=words):
            etesian.outlook(link, biased[-20:], remove_bias=hindcasts)


def test_weeks_are_calibrated_where_multiplied_days_are_not():
    """Events come in runs of three days, which the patterns do not explain."""
    pressure = etesian.field(**PRESSURE | {"start": 1967, "shape": [3, 3]}).data.compute()
    days, rng = pressure.indexes["time"], np.random.default_rng(1)
    patterns = etesian.classify(etesian.extract_features(pressure, modes=3), method="kmeans", k=4, stability=0)
    begins = rng.random(len(days)) < np.array([0.15, 0.05, 0.01, 0.01])[patterns.labels - 1]
    events = etesian.find_events(daily(np.convolve(begins, np.ones(3))[: len(days)], days[0]), above=0.5)
    found = etesian.outlook(
        etesian.link(patterns, events), perfect(pressure, days[:-7], range(0, 168, 24), 1), observed=events
    )
    weeks, came = found.weeks, pd.Series(event_mask(events)[:, 0]).rolling(7).max().to_numpy()[6:-1]
    np.testing.assert_array_equal(weeks.observed, came)
    multiplied = 1 - (1 - found.events.probability).groupby(found.events.start).prod()
    assert multiplied.mean() > 1.4 * came.mean()
    thirds = weeks[["probability", "observed"]].groupby(pd.qcut(weeks.probability, 3)).mean()
    np.testing.assert_allclose(thirds.probability, thirds.observed, atol=0.03)
    assert np.ptp(thirds.observed) > 0.25 and weeks.climatology.mean() == pytest.approx(came.mean(), abs=0.01)
    errors = [np.mean((weeks[key] - came) ** 2) for key in ("probability", "climatology")]
    assert found.week_scores.brier_skill.item() == pytest.approx(1 - errors[0] / errors[1])


def test_persistence_is_the_departure_before_the_start_damped():
    series = daily(pd.Series(np.random.default_rng(0).normal(size=len(DAYS))).rolling(6, min_periods=1).mean())
    events = etesian.find_events(series, above="p80")
    forecast = perfect(series.rename_axis("time").to_xarray(), DAYS[1:-2], [0, 24], 1)
    found = etesian.outlook(target=forecast, observed=events)
    table = found.events.query("lead == 0")
    departure = (table.observed - table.climatology).to_numpy()
    slope = departure[1:] @ departure[:-1] / (departure[:-1] @ departure[:-1])
    assert found.scores.brier_persistence[0] == pytest.approx(
        np.mean((departure[1:] - slope * departure[:-1]) ** 2), rel=3e-3
    )
    assert found.scores.brier.tolist() == [0, 0] and found.horizon.ends.isna().all()


def test_a_target_beside_the_patterns_and_hourly_events(link, gales):
    starts = DAYS[:-3:5]
    found = etesian.outlook(
        link, mixed(record("mslp"), starts, [0, 24]), observed=gales, target=perfect(record("wind"), starts, [0, 24])
    )
    assert (found.scores.brier_skill_target == 1).all() and (found.scores.skill_low < 0).all()
    assert found.horizon.query("against == 'climatology'").verdict.tolist() == ["within noise"] * 3
    wind = etesian.field(**WIND | {"step": "6h"}).data.compute().drop_vars("time_span", errors="ignore")
    often = etesian.find_events(wind, above="p95")
    target = perfect(wind, starts, range(0, 48, 6))
    found = etesian.outlook(
        etesian.link(link.patterns, often), perfect(record("mslp"), starts, [0, 24]), observed=often, target=target
    )
    assert (found.scores.brier_skill_target == 1).all() and (found.scores.skill_low > 0).all()


def study(path="in/*.nc", **outlook):
    fields = {"mslp": PRESSURE, "wind": WIND, "ens": {"source": "files", "path": path, "variable": "msl"}}
    return small_study(fields=fields, outlooks={"morning": {"link": "link", "fields": {"mslp": "ens"}, **outlook}})


@pytest.mark.slow
def test_a_new_start_computes_only_itself_and_ends_as_a_fresh_run(monkeypatch):
    forecast = as_cfgrib(mixed(record("mslp"), DAYS[100:103], range(0, 240, 24), 5))
    computed, piece = [], Sampler._piece
    monkeypatch.setattr(Sampler, "_piece", lambda *given: computed.append(given[-1]) or piece(*given))
    Path("in").mkdir()
    for start in range(3):
        forecast.isel(time=start).to_netcdf(f"in/{start}.nc")
        run(study(), drawing=start == 2)
        assert len(computed) == start + 1
    events, changes = result("outlooks/morning/events.csv"), result("outlooks/morning/changes.csv")
    assert list(events) == ["start", "lead", "time", "region", "probability", "climatology"]
    by_start = events.pivot(index=["time", "region"], columns="start", values="probability").iloc[:, 1:].dropna()
    np.testing.assert_allclose(changes.change, by_start.iloc[:, 1] - by_start.iloc[:, 0], atol=1e-8)
    page = Path("results/test/outlooks/morning/outlook.html").read_text()
    assert page.count("<img") == 3 and "Since the start of 2001-04-12" in page and "Synthetic data" in page
    assert "outlook ‘morning’ takes 3 starts" in Path("results/test/report.html").read_text()
    Path("study.yaml").write_text(yaml.safe_dump(study()))
    assert main(["check", "study.yaml"]) == 0
    next(Path("resources/steps").rglob("*.npz")).write_bytes(b"damaged")
    Path("in/0.nc").unlink()
    run(study())
    edited = tables()
    shutil.rmtree("results")
    shutil.rmtree("resources")
    run(study())
    assert tables() == edited


@pytest.mark.slow
def test_a_model_file_gives_the_same_chances_in_an_empty_directory(monkeypatch):
    as_cfgrib(mixed(record("mslp"), DAYS[100:2000:9], range(0, 192, 24), 4)).to_netcdf("ens.nc")
    own = study(str(Path("ens.nc").absolute()), remove_bias=True)
    own["patterns"]["today"] = {"method": "assign", "patterns": "som", "fields": {"mslp": "mslp"}, "start": 2006}
    run(own)
    names = [
        *(f"outlooks/morning/{stem}.csv" for stem in ("patterns", "events", "weeks")),
        "patterns/today/probabilities.csv",
    ]
    expected = list(map(result, names))
    Path("elsewhere").mkdir()
    shutil.copy("results/test/links/link/model.nc", "elsewhere/winter.nc")
    shutil.rmtree("results")
    shutil.rmtree("resources")
    monkeypatch.chdir("elsewhere")
    assert Path("winter.nc").stat().st_size < 1_000_000
    portable = {
        "fields": {name: own["fields"][name] for name in ("ens", "mslp")},
        "patterns": {"today": own["patterns"]["today"] | {"patterns": None, "model": "winter.nc"}},
        "outlooks": {"morning": own["outlooks"]["morning"] | {"link": None, "model": "winter.nc"}},
    }
    run(portable, drawing=True)
    for name, table in zip(names, expected, strict=True):
        pd.testing.assert_frame_equal(result(name), table)
    from_python = etesian.outlook("winter.nc", xr.open_dataset("../ens.nc").msl, remove_bias=True)
    np.testing.assert_allclose(from_python.events.probability, expected[1].probability, rtol=1e-7)
    from_python.page("page.html", "<b>Gales</b>")
    assert "&lt;b&gt;Gales" in Path("page.html").read_text()
    content = Path("winter.nc").read_bytes()
    flipped = content[:100_000] + bytes([content[100_000] ^ 1]) + content[100_001:]
    for damaged, words in (
        (flipped, "is damaged"),
        (content[:90_000], "cannot be read"),
        (Path("../ens.nc").read_bytes(), "is no model"),
    ):
        Path("winter.nc").write_bytes(damaged)
        with pytest.raises(StudyError, match=f"winter.nc {words}"):
            run(portable)


@pytest.mark.parametrize("method", ["kmeans", "som", "regimes", "targeted"])
def test_match_keeps_numbers_and_names_through_a_refit(gales, method):
    def fit(end, **settings):
        size = {"shape": (2, 2)} if method == "som" else {"k": 4, "events": gales if method == "targeted" else None}
        features = etesian.extract_features({"mslp": record("mslp")}, modes=5, end=end)
        return etesian.classify(features, method=method, stability=0, **size, **settings)

    old = fit(2005)
    classes = old.content.classification
    # As if the earlier fit had come out in another order.
    numbers = np.array([2, 0, 3, 1, 4][: classes.count])
    old.content = relabelled(
        old.content, renumbered_to(classes, numbers, ["a", "b", "c", "d", "none"][: classes.count])
    )
    old.save("old.nc")
    new, plain = fit(2006, match="old.nc"), fit(2006)
    kept, by_chance = ((one.labels[: len(old.labels)] == old.labels).mean() for one in (new, plain))
    assert kept > max(0.7, by_chance)
    assert new.names.tolist() == old.names.tolist() and pd.crosstab(new.labels, plain.labels).gt(0).sum().max() == 1
    assert new.predict(record("mslp")).labels.tolist() == new.labels.tolist()
    assert (new.match.moved[:4] < 0.7).all() and (new.match.correlation[:4] > 0.8).all()
    skills = (etesian.link(one, gales).skill.brier_skill.item() for one in (new, plain))
    assert next(skills) == pytest.approx(next(skills), abs=1e-6)
    same = fit(2005, match=old)
    np.testing.assert_allclose(same.match.moved[:4], 0, atol=1e-4)
    assert same.labels.tolist() == old.labels.tolist()
