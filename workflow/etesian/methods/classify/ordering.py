"""The station paper's objective for the order of a matrix, and its genetic search."""

import numpy as np

from etesian.methods.numerics.nearest import kernel

P0, A, B, REACH = 25_000, 100, 415, 3
POPULATION = 20


@kernel
def objective(distance: np.ndarray, order: np.ndarray) -> float:
    """Equation 4: each column against the three on either side of it."""
    size, total = len(order), 0.0
    matrix, places = np.empty((size, size), np.float32), np.arange(size).astype(np.float32)
    for j in range(size):
        for i in range(size):
            matrix[j, i] = distance[order[j], order[i]]
    for j in range(size):
        for other in range(max(0, j - REACH), min(size, j + REACH + 1)):
            column, one, two = np.float32(0), matrix[j], matrix[other]
            for i in range(size):
                nearness = np.float32(size) - abs(places[i] - places[j])
                column += nearness * (
                    np.float32(A) / (np.float32(A) + one[i] + two[i]) + abs(one[i] - two[i]) / np.float32(B)
                )
            total += float(column)
    return total / size / P0


def genetic_order(distance: np.ndarray, generations: int, seed: int) -> np.ndarray:
    """Children reverse or rotate a stretch of their parent's order, and the best of both generations go on."""
    rng, size = np.random.default_rng(seed), len(distance)
    population = [(objective(distance, order), order) for order in (rng.permutation(size) for _ in range(POPULATION))]
    for _ in range(generations):
        ends, shifts = np.sort(rng.integers(size + 1, size=(POPULATION, 2))), rng.integers(-2, 3, POPULATION)
        for (_, parent), (start, stop), shift in zip(population.copy(), ends, shifts, strict=True):
            child = parent.copy()
            child[start:stop] = np.roll(parent[start:stop], shift) if shift else parent[start:stop][::-1]
            population.append((objective(distance, child), child))
        population = sorted(population, key=lambda member: member[0])[:POPULATION]
    return population[0][1]
