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

CASES = ["Spanish gusts", "Spanish cold days", "Horns Rev calms"]


def study(data, case):
    fields = {
        name: {"source": "files", "path": f"{data}/era-interim/{name}_ei.nc", "variable": variable}
        for name, variable in (("msl", "msl"), ("z500", "z"), ("t850", "t"))
    }
    features = {"method": "eof", "fields": list(fields), "months": [10, 11, 12, 1, 2, 3], "modes": 20}
    if case == "Horns Rev calms":
        fields |= {c: {"source": "files", "path": f"{data}/era5-hornsrev/*.nc", "variable": f"{c}100"} for c in "uv"}
        fields["x"], limit = {"source": "speed", "u": "u", "v": "v", "daily": "mean"}, {"below": "p10"}
    else:
        variable, limit = ("gust", {"above": "p98"}) if case == "Spanish gusts" else ("tmin", {"below": "p5"})
        fields["x"] = {
            "source": "table",
            "path": f"{data}/aemet/daily_2000_2010.csv",
            "sites": f"{data}/aemet/stations.csv",
            "variable": variable,
            "area": {"north": 44, "south": 35, "west": -10, "east": 5},
        }
    shared = {"features": "pcs", "k": 9, "stability": 0, "composites": []}
    patterns = {"kmeans": {"method": "kmeans", **shared}, "targeted": {"method": "targeted", "events": "e", **shared}}
    return {
        "name": "held-out",
        "fields": fields,
        "features": {"pcs": features},
        "patterns": patterns,
        "events": {"e": {"field": "x", **limit}},
        "links": {name: {"patterns": name, "events": "e"} for name in patterns},
    }


if __name__ == "__main__":
    data, snakefile = Path(sys.argv[1]).resolve(), Path(__file__).resolve().parents[1] / "Snakefile"
    print("| events | k-means | `targeted` | with soft membership |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for case in CASES:
            Path("study.yaml").write_text(yaml.safe_dump(study(data, case)))
            command = [sys.executable, "-m", "snakemake", "leaderboard", "-s", snakefile, "-c", "all"]
            subprocess.run([*command, "--configfile", "study.yaml"], check=True, capture_output=True)
            board = pd.read_csv("results/held-out/leaderboard.csv", index_col="link")
            scores = [*board.brier_skill[["kmeans", "targeted"]], board.brier_skill_soft["targeted"]]
            print(f"| {case} | {' | '.join(f'{score:.3f}' for score in scores)} |", flush=True)
