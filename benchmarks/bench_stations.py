"""Consensus over many small SOMs, and the SOM that masks gaps."""

import numpy as np
from minisom import MiniSom
from sklearn.metrics import adjusted_rand_score

import etesian
from etesian.methods.classify import consensus
from harness import Row, best_time, isolated
from inputs import scores


def directions(stations, days=1461, groups=7):
    rng, truth = np.random.default_rng(0), np.arange(stations) % groups
    values = rng.uniform(0, 360, (days, groups))[:, truth] + 45 * rng.standard_normal((days, stations))
    return consensus.as_points(values % 360, circular=True), truth


def recovered(labels, truth):
    blocks = consensus.find_blocks(consensus.apart(consensus.together(labels)), None, 0)
    return adjusted_rand_score(truth, blocks.groups)


def many():
    points, truth = directions(2000)
    return recovered(consensus.neurons(points, consensus.day_pairs(points, 10_000, 10, 0), (2, 5), True, 0), truth)


def run(folder):
    points, truth = directions(88)
    pairs = consensus.day_pairs(points, 373, 10, 0)

    def by_minisom(samples):
        som = MiniSom(2, 5, 4, sigma=1, topology="hexagonal", random_seed=0)
        som.random_weights_init(samples)
        som.train(samples, consensus.EPOCHS * len(samples), random_order=True)
        return [np.ravel_multi_index(som.winner(sample), (2, 5)) for sample in samples]

    seconds, ours = best_time(lambda: consensus.neurons(points, pairs, (2, 5), True, 0))
    peer, theirs = best_time(lambda: np.array([by_minisom(np.hstack(points[pair])) for pair in pairs], np.int8), 1)
    quality = f"adjusted Rand index {recovered(ours, truth):.2f} against {recovered(theirs, truth):.2f}"
    yield Row("373 SOMs of 88 stations, 20 epochs", "MiniSom", seconds, peer, quality)
    seconds, memory, index = isolated(many, repeats=1)
    yield Row("groups of 2,000 stations, 10,000 repeats", "none", seconds, None, f"{memory:.2f} GB; index {index:.2f}")

    samples = scores(5000, 200).astype(np.float32)
    gappy = np.where(np.random.default_rng(0).random(samples.shape) < 0.3, np.nan, samples)
    whole, full = best_time(lambda: etesian.SOM((4, 4), masked=True).fit(samples))
    seconds, masked = best_time(lambda: etesian.SOM((4, 4), masked=True).fit(gappy))
    quality = f"quantization error {masked.quantization_error_:.3f} against {full.quantization_error_:.3f}"
    yield Row("batch SOM 4 × 4, 5,000 × 200, 30% masked", "the same without gaps", seconds, whole, quality)
