"""Are p-values, intervals and skill honest? `python benchmarks/calibration.py [TRIALS]`"""

import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat

import numpy as np
import pandas as pd

from etesian.methods.numerics.nearest import nearest
from support.calibration import CASES, LINK, centres, draw, true_lift, with_link, without_link

SHUFFLES = 2000


def shuffled_p(case, seed, link):
    """The usual test: each year's patterns meet another year's events. In under six years, each month moves alone."""
    (times, features, margin), rng = draw(case, seed, link), np.random.default_rng(seed)
    event = pd.DataFrame(np.where(np.isnan(margin), np.nan, margin > 0))
    steps = pd.DataFrame({"year": times.season_years(), "day": times.date % 10_000})
    steps["excess"] = (event - event.groupby(times.month).transform("mean")).sum(axis=1)
    steps["label"], totals = nearest(features, centres(case))[0], 0
    for _, part in steps.groupby(times.month * (case.years < 6)):
        excess, labels = (part.pivot(index="year", columns="day", values=key) for key in ("excess", "label"))
        met = np.einsum("adk,bd->abk", labels.to_numpy()[..., None] == np.arange(case.classes), excess.fillna(0))
        years = np.arange(len(met))
        totals += met[years, [years, *rng.permuted(np.tile(years, (SHUFFLES, 1)), axis=1)]].sum(axis=1)
    above = (totals > totals[0] + 1e-9).mean(axis=0) + np.isclose(totals, totals[0]).mean(axis=0) / 2
    return 2 * np.minimum(above, 1 - above)


def measured(case, trials):
    trials = min(trials, 100) if case.targeted else trials
    null, planted = without_link(case, trials), with_link(case, trials)
    cells = [f"{null.false_alarms:.1%}", f"{null.dots:.1%}", f"{null.skill:+.4f}", "", f"{planted.power:.0%}", "", ""]
    if not case.targeted:
        without, linked = (np.array([shuffled_p(case, seed, link) for seed in range(trials)]) for link in (0, LINK))
        cells[3] = f"{planted.coverage:.1%}"
        cells[5:] = f"{np.mean(without < 0.05):.1%}", f"{np.mean(linked[:, true_lift(case, LINK).argmax()] < 0.05):.0%}"
    return null, f"| {case.name} | {' | '.join(cells)} |"


if __name__ == "__main__":
    trials, nulls = int(sys.argv[1]) if len(sys.argv) > 1 else 500, []
    print("| record | false alarms | maps with a dot | mean skill | coverage | power | shuffle: alarms | power |")
    print("|---|" + "--:|" * 7)
    with ProcessPoolExecutor() as pool:
        for null, row in pool.map(measured, CASES, repeat(trials)):
            nulls.append(null)
            print(row, flush=True)
    pooled = np.average([null.false_alarms for null in nulls], weights=[null.tested for null in nulls])
    print(f"| all | {pooled:.1%} | {np.mean([null.dots for null in nulls]):.1%} |" + " |" * 5)
