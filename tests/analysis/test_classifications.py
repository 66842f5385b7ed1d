"""The standard classifications, and applying any of them to new data."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.cluster import hierarchy
from scipy.spatial import KDTree
from sklearn import cluster, metrics, mixture

import etesian
from etesian.errors import StudyError
from etesian.methods.classify import lamb
from etesian.methods.classify.kmeans import kmeans
from etesian.methods.classify.mixture import fit_mixture
from etesian.methods.classify.models import adjusted_rand
from etesian.methods.classify.regimes import Regimes
from etesian.methods.classify.sandra import fit_sandra
from etesian.methods.classify.ward import fit_ward
from support.helpers import grid, load, result, run, saved, small_study, synthetic
from support.samples import blobs


@pytest.mark.parametrize("side", [1, -1])
def test_weather_types_of_flows_worked_by_hand(side):
    """x and y count degrees east and poleward. The wind keeps low pressure on its left in the north."""
    lat, lon = np.arange(30, 61, 5) * side, np.arange(-20, 21, 5)
    y, x = np.meshgrid(np.abs(lat) - 45, lon, indexing="ij")
    bowl = (x**2 + y**2) / 20
    poleward, equatorward = ("S", "N")[::side]
    flows = {
        "W": -y,
        "E": y,
        poleward: x,
        f"{equatorward}W": -y - 0.7 * x,
        "C": bowl,
        "A": -bowl,
        "CW": -y + 0.5 * bowl,
        "AE": y - 0.5 * bowl,
        "U": -0.3 * y,
    }
    field = saved(grid(1013 + np.array(list(flows.values())), len(flows), lat, lon, "hPa"))
    types = {"method": "jenkinson-collison", "field": "p", "centre": {"lat": 45 * side, "lon": 0}}
    run({"fields": {"p": field}, "patterns": {"all": types, "few": types | {"types": 11}}})
    assert result("patterns/all/labels.csv").name.tolist() == list(flows)
    assert result("patterns/few/labels.csv").name.tolist()[6:] == ["W", "E", "U"]
    sine = np.sin(np.radians([40, 45, 50]))
    expected = [[10, 0, 10 * (sine[1] / sine[0] - sine[1] / sine[2])], [0, 10 * side * np.sqrt(2), 0]]
    np.testing.assert_allclose(result("patterns/all/flow.csv").iloc[[0, 2], 1:], expected, atol=1e-3)
    with pytest.raises(StudyError, match="widen its area"):
        run({"fields": {"p": field}, "patterns": {"off": types | {"centre": {"lat": 45 * side, "lon": 10}}}})


def test_a_round_lows_vorticity():
    _, lon = lamb.stencil(45, 0)
    assert lamb.flow((lon**2)[None] / 100, 45)[0] == pytest.approx([0, 0, 4])


@pytest.mark.parametrize("seed", range(6))
def test_wards_tree_is_scipys_even_with_repeated_samples(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(40 + 30 * seed, 1 + seed))[rng.integers(40, size=200) if seed % 2 else slice(None)]
    for k in (1, 3, 11, 39):
        theirs = hierarchy.fcluster(hierarchy.ward(samples), k, "maxclust")
        assert metrics.adjusted_rand_score(fit_ward(samples, k).assign(samples), theirs) == 1


@pytest.mark.parametrize("apart", [0, 1e7])
def test_wards_bounds_skip_no_nearest_step_even_where_float32_is_too_coarse(apart):
    rng = np.random.default_rng(0)
    samples, new = rng.normal(size=(2, 1500, 5)) * [9, 3, 1, 1, 1] + apart * rng.integers(2, size=(2, 1500, 1))
    tree, theirs = fit_ward(samples, 40), hierarchy.fcluster(hierarchy.ward(samples), 40, "maxclust")
    assert metrics.adjusted_rand_score(tree.leaf_classes, theirs) == 1
    assert (tree.assign(new) == tree.leaf_classes[KDTree(samples).query(new)[1]]).all()


def test_ward_and_mixtures_are_scikit_learns():
    samples = blobs(spread=1.2)[0]
    theirs = cluster.AgglomerativeClustering(5).fit_predict(samples)
    assert metrics.adjusted_rand_score(fit_ward(samples, 5).assign(samples), theirs) == 1
    for covariance in ("full", "diag"):
        fitted = mixture.GaussianMixture(
            3, covariance_type=covariance, n_init=3, init_params="k-means++", random_state=0
        )
        theirs = np.sort(fitted.fit(samples).predict_proba(samples))
        np.testing.assert_allclose(
            np.sort(fit_mixture(samples, 3, covariance, 3, 0).membership(samples)), theirs, atol=1e-3
        )


def test_a_tied_mixture_finds_planted_clusters():
    samples = blobs(spread=3)[0]
    theirs = mixture.GaussianMixture(3, covariance_type="tied", n_init=3, random_state=0).fit(samples)
    ours = fit_mixture(samples, 3, "tied", 3, 0).membership(samples)
    np.testing.assert_allclose(np.sort(ours), np.sort(theirs.predict_proba(samples)), atol=0.02)


def test_a_long_record_anneals_as_well_as_many_starts_of_kmeans():
    samples = np.random.default_rng(0).normal(size=(9000, 8)) * np.linspace(2, 1, 8)
    model = fit_sandra(samples, 6, 2, 200, 0)
    assert ((samples - model.centres[model.assign(samples)]) ** 2).sum() < 1.001 * kmeans(samples, 6, 10, 0).inertia


def test_adjusted_rand_is_scikit_learns():
    one = np.random.default_rng(0).integers(0, 5, 300)
    other = np.where(np.arange(300) < 200, (one + 1) % 7, 6)
    assert adjusted_rand(one, other) == pytest.approx(metrics.adjusted_rand_score(one, other))


def test_annealing_beats_many_starts_of_kmeans():
    samples = np.random.default_rng(0).normal(size=(800, 8)) * np.linspace(2, 1, 8)
    model = fit_sandra(samples, 12, 2, 400, 0)
    assert ((samples - model.centres[model.assign(samples)]) ** 2).sum() < kmeans(samples, 12, 50, 0).inertia


def test_annealing_is_no_worse_than_kmeans_where_most_steps_are_equal():
    rng = np.random.default_rng(0)
    samples = rng.gamma(1, size=(1000, 6)) * (rng.random((1000, 1)) < 0.2)
    model = fit_sandra(samples, 12, 3, 400, 0)
    assert ((samples - model.centres[model.assign(samples)]) ** 2).sum() < 1.0001 * kmeans(samples, 12, 3, 0).inertia


def test_a_gap_in_new_data_is_named():
    data = grid(times=200).x
    patterns = etesian.classify(etesian.extract_features({"x": data}, modes=3), method="kmeans", k=3, stability=0)
    data[100, 0, 1] = np.nan
    with pytest.raises(StudyError, match="gap on 2001-04-11 at 40, -5"):
        patterns.predict({"x": data})


def test_a_regime_must_be_strong_and_last():
    model = Regimes(np.array([[1.0], [-1]]), np.zeros(1), np.ones(2), 1.0, 3)
    samples = np.array([2, 2, 2, 0.5, -2, -2, 2, -3, -3, -3.0])[:, None]
    assert model.assign(samples).tolist() == [0, 0, 0, 2, 2, 2, 2, 1, 1, 1]
    assert model.assign(samples, np.arange(10) != 8).tolist()[7:] == [2, 2, 2]


METHODS = {
    "som": {"shape": [2, 3]},
    "kmeans": {"k": 5},
    "sandra": {"k": 5, "sweeps": 50},
    "gmm": {"k": 3},
    "ward": {"k": 5},
    "regimes": {"k": 4},
    "targeted": {"k": 4, "events": "gales"},
}


@pytest.mark.parametrize("detrend", ["linear", "area-mean"])
def test_assigning_the_training_data_gives_the_training_labels(detrend):
    config = small_study(links={}, regions={})
    config["fields"]["t"] = synthetic("temperature", shape=[3, 4])
    config["features"]["pcs"] |= {"fields": ["mslp", "t"], "months": [1, 2, 3, 11, 12], "anomaly": True}
    config["features"]["pcs"] |= {"scale": "standard", "rescale": "minmax", "detrend": detrend}
    fitted = {name: {"method": name, "features": "pcs", "stability": 0, **more} for name, more in METHODS.items()}
    again = {
        f"{name}2": {"method": "assign", "patterns": name, "fields": {"mslp": "mslp", "t": "t"}} for name in fitted
    }
    fitted["lamb"] = {"method": "jenkinson-collison", "field": "mslp", "centre": {"lat": 45, "lon": 5}}
    again["lamb2"] = {"method": "assign", "patterns": "lamb", "fields": {"mslp": "mslp"}, "remove_bias": True}
    run(config | {"patterns": fitted | again})
    for name in fitted:
        first, second = result(f"patterns/{name}/labels.csv"), result(f"patterns/{name}2/labels.csv")
        pd.testing.assert_frame_equal(first, second[first.columns], atol=1e-4)
        assert not second.unusual.any() and first.pattern.nunique() > 2
    index = result("patterns/regimes/index.csv").groupby("pattern")["index"]
    assert np.allclose(index.mean(), 0, atol=1e-6) and np.allclose(index.std(ddof=0), 1)


def as_model(settings, bias=0.0):
    """The same weather on a finer grid, in hPa and without leap days, as a climate model would give it."""
    field, values = load(settings | {"shape": [31, 41]})
    times = pd.DatetimeIndex(field.times.text())
    dataset = grid(values.reshape(-1, 31, 41) / 100, times, *field.sites.axes, units="hPa")
    return (dataset + bias * (dataset.lat - 45) / 15).convert_calendar("noleap")


def test_a_models_bias_can_be_removed():
    config = small_study(regions={}, links={})
    config["fields"]["model"] = saved(as_model(synthetic(), bias=25), units="hPa")
    assign = {"method": "assign", "patterns": "som", "fields": {"mslp": "model"}}
    config["patterns"] |= {
        "raw": assign,
        "own": assign | {"remove_bias": True},
        "of": assign | {"remove_bias": {"mslp": "model"}},
    }
    run(config)
    labels = {name: result(f"patterns/{name}/labels.csv").set_index("time") for name in config["patterns"]}
    agreement = {name: (own.pattern == labels["som"].pattern[own.index]).mean() for name, own in labels.items()}
    assert agreement["raw"] < 0.7 and agreement["own"] == agreement["of"] > 0.98
    assert labels["raw"].unusual.mean() > 0.3 > 0.02 > labels["own"].unusual.mean()
    assert "model" not in result("patterns/som/composites.nc") and "model" in result("patterns/own/composites.nc")


def test_an_ensemble_forecast_gets_probabilities_and_flags():
    config = small_study()
    field, values = load(synthetic())
    members = [
        grid(values[start : start + 10].reshape(10, 6, 8), 10, *field.sites.axes, start="2030-01-01")
        for start in (0, 20, 50)
    ]
    members[2].x[4] += 4000 * (-1) ** np.arange(8)
    config["fields"]["forecast"] = saved(xr.concat(members, pd.Index([0, 1, 2], name="number")))
    config["patterns"]["next"] = {"method": "assign", "patterns": "som", "fields": {"mslp": "forecast"}}
    run(config, drawing=["patterns.next"])
    labels, trained = result("patterns/next/labels.csv"), result("patterns/som/labels.csv").pattern
    assert labels.pattern[:20].tolist() == [*trained[:10], *trained[20:30]] and np.flatnonzero(
        labels.unusual
    ).tolist() == [24]
    chances = (
        result("patterns/next/probabilities.csv")
        .query("region == 'all'")
        .pivot(index="time", columns="member", values="probability")
    )
    early_january = result("links/link/chances.nc").sel(month=1, region="all").squeeze("hour")
    given = chances[["0", "1", "2"]].T.values.ravel()
    assert np.flatnonzero(np.isnan(given)).tolist() == [24]
    usual = early_january.chance.values[np.tile(np.arange(10) // 5, 3), labels.pattern - 1]
    odds = usual / (1 - usual) * early_january.trend.values[-1]
    np.testing.assert_allclose(np.delete(given, 24), np.delete(odds / (1 + odds), 24), rtol=1e-6)
    np.testing.assert_allclose(chances["mean"], chances[["0", "1", "2"]].mean(axis=1, skipna=False), rtol=1e-6)
    own = xr.concat(members, "m").x.values.reshape(30, 6, 8)[labels.pattern == labels.pattern[0]].mean(axis=0)
    np.testing.assert_allclose(
        result("patterns/next/composites.nc").forecast.sel(pattern=labels.pattern[0]), own, rtol=1e-6
    )


@pytest.mark.parametrize(
    ("assign", "message"),
    [
        ({"fields": {"wind": "mslp"}}, "must map exactly the fields"),
        ({"fields": {"mslp": "small"}}, "lacks values at training sites"),
        ({"fields": {"mslp": "wind"}}, "cannot become 'Pa'"),
        ({"fields": {"mslp": "mslp"}, "remove_bias": True, "months": 1}, "needs the same months"),
        ({"fields": {"mslp": "mslp"}, "patterns": "swept"}, "is a sweep; name one of .'swept.k2'"),
    ],
)
def test_what_cannot_be_assigned_says_why(assign, message):
    config = small_study(regions={}, links={})
    config["fields"]["small"] = synthetic(area={"north": 50, "south": 40, "west": 0, "east": 10})
    config["patterns"]["swept"] = {"method": "kmeans", "features": "pcs", "k": [2], "stability": 0}
    config["patterns"]["new"] = {"method": "assign", "patterns": "som", **assign}
    with pytest.raises(StudyError, match=message):
        run(config)
