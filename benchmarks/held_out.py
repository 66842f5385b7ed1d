"""Held-out skill on real events: `python benchmarks/held_out.py DATA`, where DATA is the folder of real test data.

The defaults of `targeted` were chosen on the gusts alone.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

import etesian
from etesian.analysis.patterns.aimed import trainer_for
from support.real_studies import HELD_OUT_CASES, held_out


def without_classes():
    """The skill of the chances that `targeted` then groups, on the same steps and against the same baseline."""
    patterns = etesian.load("results/held-out/patterns/targeted").content
    features, years = patterns.inputs["features"]["pcs"], patterns.classification.years
    trainer, error = trainer_for(patterns.settings, features, patterns.inputs["events"]["e"], years), 0
    for year in np.unique(trainer.blocks):
        is_tested, margin = trainer.blocks == year, trainer.margin[trainer.blocks != year]
        chances = np.zeros(trainer.event[is_tested].shape)
        model = trainer.fit(years != year, 2, 1, 0)
        chances[:, np.fmax.reduce(margin) > np.fmin.reduce(margin)] = model.chances(trainer.samples[is_tested])
        error += np.sum((chances - trainer.event[is_tested]) ** 2, where=~np.isnan(trainer.margin[is_tested]))
    return 1 - error / pd.read_csv("results/held-out/links/targeted/folds.csv").climatology_squared_error.sum()


if __name__ == "__main__":
    data, snakefile = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parents[1] / "Snakefile"
    print(
        "| events | k-means | `targeted` | with soft membership | its regression, without classes "
        "|\n|---|--:|--:|--:|--:|"
    )
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for case in HELD_OUT_CASES:
            Path("study.yaml").write_text(yaml.safe_dump(held_out(data, case)))
            command = [sys.executable, "-m", "snakemake", "leaderboard", "-s", snakefile, "-c", "all"]
            subprocess.run([*command, "--configfile", "study.yaml"], check=True, capture_output=True)
            board = pd.read_csv("results/held-out/leaderboard.csv", index_col="link")
            scores = [*board.brier_skill[["kmeans", "targeted"]], board.brier_skill_soft["targeted"], without_classes()]
            print(f"| {case} | {' | '.join(f'{score:.3f}' for score in scores)} |", flush=True)
