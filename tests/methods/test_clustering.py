import numpy as np
import pytest
from minisom import MiniSom
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import etesian
from etesian.methods.classify import som
from support.helpers import threads
from support.samples import blobs


@pytest.mark.parametrize("features", [6, 600])
def test_kmeans_recovers_groups_and_numbers_them_by_frequency(features):
    samples, truth = blobs(features=features)
    fitted = etesian.KMeans(3).fit(samples + 1e5)
    assert np.array_equal(fitted.labels_, truth) and np.array_equal(fitted.predict(samples + 1e5), truth)
    assert fitted.inertia_ == pytest.approx(cluster.KMeans(3, n_init=5).fit(samples).inertia_, rel=1e-4)
    assert etesian.elbow(samples, n_init=3).attrs["knee"] == 3


@pytest.mark.parametrize(("features", "slope"), [(10, 0.5), (600, 1), (600, 0)])
def test_elbow_is_as_good_as_scikit_learn(features, slope):
    samples = np.random.default_rng(0).gamma(3, size=(700, features)) * np.arange(1, features + 1.0) ** -slope
    ks = [1, 2, 5, 8]
    theirs = [cluster.KMeans(k, n_init=5, random_state=0).fit(samples).inertia_ for k in ks]
    assert (etesian.elbow(samples, ks).values / theirs - 1 < 0.005).all()
    assert etesian.elbow(samples, ks)[1] == pytest.approx(theirs[0], rel=1e-5)


def test_kmeans_refuses_more_clusters_than_samples():
    with pytest.raises(ValueError, match="more than the 4 samples"):
        etesian.KMeans(5).fit(np.eye(4))
    with pytest.raises(ValueError, match="more than the 2 distinct"):
        etesian.KMeans(3).fit(np.repeat(np.eye(2), 5, axis=0))


@pytest.mark.parametrize(
    "estimator", [etesian.KMeans(7), etesian.SOM((9, 9), steps=10, n_init=2), etesian.SOM(training="online", n_init=3)]
)
def test_same_labels_on_any_core_count(estimator):
    samples = np.random.default_rng(0).normal(size=(12_000, 40))
    with threads(1):
        one = estimator.fit(samples).labels_
    with threads(8):
        assert np.array_equal(one, estimator.fit(samples).labels_)


def test_online_som_takes_minisoms_steps():
    samples = blobs()[0].astype(np.float32)
    theirs = MiniSom(3, 4, 6, sigma=1.2, learning_rate=0.5, random_seed=0)
    theirs.random_weights_init(samples)
    training = som.Training("online", 900, 1.2, decay="asymptotic").resolved(lattice := som.Lattice((3, 4)))
    ours = som.OnlineTrainer(lattice, training).train(
        samples, theirs.get_weights().reshape(12, 6), np.random.default_rng(1)
    )
    theirs.train(samples[som.presentation_order(600, 900, np.random.default_rng(1))], 900)
    np.testing.assert_allclose(ours, theirs.get_weights().reshape(12, 6), atol=1e-3)
    found = som.Map.of(samples, ours, lattice)
    assert found.quantization_error == pytest.approx(theirs.quantization_error(samples), rel=1e-4)
    assert found.topographic_error == pytest.approx(theirs.topographic_error(samples), abs=0.002)


def test_batch_som_step_is_the_neighbourhood_weighted_mean():
    samples = blobs()[0].astype(np.float32)
    start, nodes = samples[::100], np.indices((2, 3)).reshape(2, -1).T
    weight = np.exp(-cdist(nodes, nodes, "sqeuclidean") / (2 * 0.8**2))[:, cdist(samples, start).argmin(axis=1)]
    found = som.train_batch(samples, start, som.Lattice((2, 3)), som.Training("batch", 1, 0.8, 0.8))
    np.testing.assert_allclose(found, weight @ samples / weight.sum(axis=1, keepdims=True), atol=1e-4)


@pytest.mark.parametrize("training", ["batch", "online"])
def test_som_unfolds_over_a_plane_row_by_row(training):
    samples = np.random.default_rng(0).random((3000, 2)) * [3, 5]
    fitted = etesian.SOM((3, 5), training).fit(samples)
    centres = fitted.cluster_centers_.reshape(3, 5, 2)
    assert fitted.topographic_error_ < 0.02 and fitted.quantization_error_ < 0.4
    assert abs(np.sign(np.diff(centres[..., 1], axis=1)).sum()) == 12


def test_two_epochs_use_each_day_twice():
    assert (np.bincount(som.presentation_order(1000, 2000, np.random.default_rng(0))) == 2).all()


@pytest.mark.parametrize("shape", [(11, 7), (7, 11)])
def test_hexagonal_map_of_its_own_nodes_has_no_error(shape):
    lattice = som.Lattice(shape, "hexagonal")
    assert som.Map.of(lattice.positions, lattice.positions, lattice).topographic_error == 0
    assert np.isclose(lattice.distances, 1).sum(axis=1).max() == 6


def test_estimators_work_in_a_pipeline():
    samples, truth = blobs(features=30)
    assert adjusted_rand_score(truth, make_pipeline(etesian.EOF(3), etesian.SOM((1, 3))).fit_predict(samples)) == 1


@pytest.mark.parametrize("estimator", [etesian.EOF(), etesian.KMeans(3, 2), etesian.SOM((1, 3), steps=20)])
def test_estimators_follow_scikit_learns_rules(estimator):
    assert all(check["status"] != "failed" for check in check_estimator(estimator, on_skip=None))
