"""The station paper's objective for the order of a matrix, and its genetic search."""

import numpy as np

from etesian.methods.numerics.nearest import kernel

P0, A, B, REACH = 25_000, 100, 415, 3
POPULATION = 20


@kernel
def _objective(distance: np.ndarray, order: np.ndarray) -> float:
    """A pair's terms are the same from both sides and in any order of the rows, so only their weights are permuted."""
    size, total = len(order), 0.0
    places, length = np.empty(size, np.float32), np.float32(size)
    for place in range(size):
        places[order[place]] = place
    for j in range(size):
        for other in range(j, min(size, j + REACH + 1)):
            column, one, two = np.float32(0), np.uint64(order[j]), np.uint64(order[other])
            for i in range(np.uint64(size)):
                nearness = length + length - abs(places[i] - np.float32(j)) - abs(places[i] - np.float32(other))
                a, b = distance[one, i], distance[two, i]
                column += nearness * (np.float32(A) / (np.float32(A) + a + b) + abs(a - b) / np.float32(B))
            total += float(column) / (2 if other == j else 1)
    return total / size / P0


def objective(distance: np.ndarray, order: np.ndarray) -> float:
    """Equation 4: each column against the three on either side of it."""
    return _objective(np.ascontiguousarray(distance, np.float32), np.ascontiguousarray(order, np.int64))


def genetic_order(distance: np.ndarray, generations: int, seed: int) -> np.ndarray:
    """Children reverse or rotate a stretch of their parent's order, and the best of both generations go on."""
    rng, size, distance = np.random.default_rng(seed), len(distance), distance.astype(np.float32)
    population = [(objective(distance, order), order) for order in (rng.permutation(size) for _ in range(POPULATION))]
    for _ in range(generations):
        ends, shifts = np.sort(rng.integers(size + 1, size=(POPULATION, 2))), rng.integers(-2, 3, POPULATION)
        for (_, parent), (start, stop), shift in zip(population.copy(), ends, shifts, strict=True):
            child, stretch = parent.copy(), parent[start:stop]
            cut = -shift % max(len(stretch), 1)
            child[start:stop] = np.concatenate([stretch[cut:], stretch[:cut]]) if shift else stretch[::-1]
            population.append((objective(distance, child), child))
        population = sorted(population, key=lambda member: member[0])[:POPULATION]
    return population[0][1]
