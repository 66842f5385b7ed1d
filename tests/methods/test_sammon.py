"""Sammon maps, their classes, and the SOM's variants."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist
from sklearn.utils.estimator_checks import check_estimator

import etesian
from etesian.methods.classify import partitions, som
from support.helpers import result, run, small_study, stored, synthetic


def cloud(count=400, seed=0):
    return np.random.default_rng(seed).normal(size=(count, 12)) * 0.6 ** np.arange(12) + 1000


def stress(samples, embedding):
    wanted, mapped = pdist(samples), pdist(embedding)
    apart = wanted > 0
    return ((wanted - mapped)[apart] ** 2 / wanted[apart]).sum() / wanted.sum()


def test_stress_is_its_definition_and_a_minimum():
    samples = np.vstack([cloud(40), cloud(40)[:5]])
    fitted = etesian.Sammon().fit(samples)
    assert fitted.stress_ == pytest.approx(stress(samples, fitted.embedding_), rel=1e-4)
    assert np.array_equal(fitted.embedding_[:5], fitted.embedding_[40:])
    polished = minimize(lambda flat: stress(samples, flat.reshape(-1, 2)), fitted.embedding_.ravel(), tol=1e-6)
    assert polished.fun > 0.99 * fitted.stress_


def test_a_flat_configuration_is_recovered():
    rng = np.random.default_rng(0)
    flat, turn = rng.random((300, 2)), np.linalg.qr(rng.normal(size=(9, 2)))[0]
    fitted = etesian.Sammon().fit(flat[:200] @ turn.T)
    assert fitted.stress_ < 1e-9 and procrustes(flat, fitted.transform(flat @ turn.T))[2] < 1e-6
    corner = etesian.Sammon().fit([[0, 0], [0, 0], [3, 0], [0, 4]])
    np.testing.assert_allclose(pdist(corner.embedding_), [0, 3, 4, 3, 4, 5], atol=1e-4)


def test_days_placed_anew_land_where_they_were():
    samples = cloud()
    fitted = etesian.Sammon().fit(samples)
    np.testing.assert_allclose(fitted.transform(samples), fitted.embedding_, atol=1e-5)
    unseen = etesian.Sammon().fit(samples[10:])
    assert stress(samples, unseen.transform(samples)) < 1.01 * fitted.stress_


def test_landmarks_cost_little_and_say_how_much():
    samples = cloud(2000)
    thinned = etesian.Sammon(300).fit(samples)
    assert thinned.stress_ == pytest.approx(stress(samples, thinned.embedding_), rel=1e-3)
    assert 1 < thinned.stress_ / etesian.Sammon().fit(samples).stress_ < 1.05


def test_sammon_follows_scikit_learns_rules():
    assert all(check["status"] != "failed" for check in check_estimator(etesian.Sammon(), on_skip=None))


def test_equal_area_squares_worked_by_hand():
    points = np.array([[-0.5, 0.4], [0.5, 0.4], [99, 99], [-99, -99], [1.2, -0.6]])
    model = partitions.fit_equal_area(points, (7, 14), 1, reclassify=False)
    assert model.classes == 98 and model.assign(points).tolist() == [48, 49, 13, 84, 64]


@pytest.mark.parametrize(
    ("sectors", "rings", "halve", "classes"), [(3, 10, True, 120), (2, 3, False, 24), (1, 2, True, 8)]
)
def test_equal_frequency_classes(sectors, rings, halve, classes):
    quarter = np.abs(np.random.default_rng(0).normal(size=(1500, 2))) * [3, 1]
    plane = np.vstack([quarter * [x, y] for x in (1, -1) for y in (1, -1)])
    labels = partitions.fit_equal_frequency(plane, sectors, rings, halve, reclassify=False).assign(plane)
    assert np.abs(np.bincount(labels) - 6000 / classes).max() <= 1 and labels.max() + 1 == classes
    means = np.array([plane[labels == label].mean(axis=0) for label in range(classes)])
    moved = partitions.fit_equal_frequency(plane, sectors, rings, halve, reclassify=True).assign(plane)
    assert np.array_equal(moved, cdist(plane, means).argmin(axis=1))
    if sectors == 3:
        # The halved sectors, of five classes each, lie beside the y axis.
        assert (np.diff(np.hypot(*means[:30].T)) < 0).nonzero()[0].tolist() == [9, 19, 24]


def test_kohonens_schedule():
    rate, sigma = som.Training("online", 7, 1.5, 0.9, 0.02, "kohonen", 0.01).schedule(7)
    np.testing.assert_allclose(sigma[[0, 4, 6]], [1.5, 1.1, 0.5])
    np.testing.assert_allclose(rate[[0, 3, 6]], [0.02, 0.015, 0.01])


def test_a_wide_som_on_its_eofs_is_as_good_as_in_full(monkeypatch):
    rng = np.random.default_rng(0)
    samples = cloud(600) @ rng.normal(size=(12, 400)) + 0.02 * rng.normal(size=(600, 400))
    reduced = etesian.SOM((3, 4)).fit(samples)
    assert reduced.quantization_error_ == pytest.approx(
        cdist(samples, reduced.cluster_centers_).min(axis=1).mean(), rel=1e-5
    )
    monkeypatch.setattr(som, "WIDE", 1000)
    assert reduced.quantization_error_ == pytest.approx(etesian.SOM((3, 4)).fit(samples).quantization_error_, rel=0.005)


def test_maps_and_their_classes_in_a_study():
    shared = {"fields": "mslp", "weights": "none"}
    phases = [
        {"epochs": 5, "sigma": 3, "sigma_end": 1.5},
        {"epochs": 20, "sigma": 1.5, "sigma_end": 1, "learning_rate": 0.02},
    ]
    whole = {
        "method": "som",
        "features": "days",
        "map": "map",
        "shape": [3, 4],
        "training": "online",
        "phases": phases,
        "stability": 0,
    }
    patterns = {
        "som": whole,
        "outer": whole | {"drop_inner": 0.5},
        "squares": {"method": "equal-area", "features": "map", "shape": [2, 3]},
        "sectors": {"method": "equal-frequency", "features": "map", "sectors": 1, "rings": 2},
    }
    again = {f"{name}2": {"method": "assign", "patterns": name, "fields": {"mslp": "mslp"}} for name in patterns}
    features = {"map": {"method": "sammon", **shared}, "days": {"method": "raw", **shared}}
    config = small_study(features=features, patterns=patterns | again)
    config["fields"]["mslp"] = synthetic(regimes=1, noise=1)
    values = stored(run(config), "mslp").read(np.arange(1461)).astype(float)
    mapped = result("features/map/features.nc")
    assert mapped.stress == pytest.approx(stress(values / np.sqrt(48), mapped.scores.values), rel=1e-3)
    for name in patterns:
        assert result(f"patterns/{name}/labels.csv").pattern.equals(result(f"patterns/{name}2/labels.csv").pattern)
    errors = [result(f"patterns/{name}/quality.csv").outer_error[0] for name in ("som", "outer")]
    assert errors[1] < 0.95 * errors[0]
