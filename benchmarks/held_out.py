"""Held-out skill on real events: `python benchmarks/held_out.py DATA`, where DATA is the folder of real test data.

The defaults of `targeted` were chosen on the gusts alone.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
import yaml

from support.real_studies import HELD_OUT_CASES, held_out

if __name__ == "__main__":
    data, snakefile = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parents[1] / "Snakefile"
    print("| events | k-means | `targeted` | with soft membership |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for case in HELD_OUT_CASES:
            Path("study.yaml").write_text(yaml.safe_dump(held_out(data, case)))
            command = [sys.executable, "-m", "snakemake", "leaderboard", "-s", snakefile, "-c", "all"]
            subprocess.run([*command, "--configfile", "study.yaml"], check=True, capture_output=True)
            board = pd.read_csv("results/held-out/leaderboard.csv", index_col="link")
            scores = [*board.brier_skill[["kmeans", "targeted"]], board.brier_skill_soft["targeted"]]
            print(f"| {case} | {' | '.join(f'{score:.3f}' for score in scores)} |", flush=True)
