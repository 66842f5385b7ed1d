"""How stable each reading of the station paper is on AEMET's gusts: `python benchmarks/station_readings.py DATA`."""

import sys
from itertools import combinations

import numpy as np
import pandas as pd

from etesian.methods.classify import consensus
from etesian.methods.classify.models import adjusted_rand

READINGS = [(10_000, True, "together"), (373, True, "together"), (30_000, False, "together"), (30_000, True, "neurons")]


def groups(points, seed, repeats, refit, matrix):
    pairs = consensus.day_pairs(points, repeats, 10, seed)
    if matrix == "neurons":
        distance = consensus.neuron_distance(points, pairs, (2, 5), seed)
    else:
        distance = consensus.apart(consensus.together(consensus.neurons(points, pairs, (2, 5), refit, seed)))
    return consensus.find_blocks(distance, None, seed).groups + 1


if __name__ == "__main__":
    table = pd.read_csv(f"{sys.argv[1]}/aemet/daily_2000_2010.csv", dtype={"station": str})
    directions = table.pivot(index="time", columns="station", values="direction").replace(0, np.nan)
    points = consensus.as_points(directions.dropna(axis=1, thresh=30).to_numpy() % 360, circular=True)
    for reading in READINGS:
        found = [groups(points, seed, *reading) for seed in range(4)]
        print(reading, f"{np.mean([adjusted_rand(*pair) for pair in combinations(found, 2)]):.2f}", flush=True)
