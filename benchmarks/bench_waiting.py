"""Two small studies through Snakemake to their reports, beside an earlier commit."""

import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import earlier
from harness import Row, watched

ROOT = Path(__file__).absolute().parent.parent


def timed(tree, folder, options):
    """From nothing but compiled kernels."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    command = [sys.executable, "-m", "snakemake", "-s", tree / "Snakefile", "--cores", "2", *options]
    environment = earlier.environment(tree)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return watched(command, folder, environment)[0]


def is_equal(ours, theirs):
    """In the columns that both have."""
    ours, theirs = pd.read_csv(ours), pd.read_csv(theirs)
    return len(ours) == len(theirs) and all(
        np.allclose(ours[key], theirs[key], rtol=1e-4, atol=1e-6, equal_nan=True)
        if ours[key].dtype.kind == theirs[key].dtype.kind == "f"
        else ours[key].equals(theirs[key])
        for key in ours.columns.intersection(theirs.columns)
    )


def quality(ours, theirs):
    own, other = ({path.relative_to(folder) for path in folder.rglob("*.csv")} for folder in (ours, theirs))
    equal = {path for path in own & other if is_equal(ours / path, theirs / path)}
    labels = {path for path in own & other if path.name == "labels.csv"}
    same = sum(pd.read_csv(ours / path).pattern.equals(pd.read_csv(theirs / path).pattern) for path in labels)
    figures = [len(list(folder.rglob("*.pdf"))) for folder in (ours, theirs)]
    return (
        f"the same labels in {same} of {len(labels)} classifications; {len(equal)} of the {len(own & other)} tables "
        f"that both write are equal; {len(own)} tables against {len(other)}; {figures[0]} figures against {figures[1]}"
    )


def studies(folder):
    yield "the demo", []
    data = Path(os.environ.get("ETESIAN_TEST_DATA", "")).absolute()
    if (study := data.parent / "studies/iberia-skill.yaml").exists():
        (folder / study.name).write_text(study.read_text().replace("../shared/data", str(data)))
        yield "`iberia-skill.yaml`", ["--configfile", folder / study.name]


def run(folder):
    trees = {"ours": ROOT, "theirs": earlier.unpacked(folder)}
    for name, tree in trees.items():  # compiles the kernels
        timed(tree, folder / name, [])
    for study, options in studies(folder):
        seconds = [timed(tree, folder / name, options) for name, tree in trees.items()]
        compared = quality(*(folder / name / "results" for name in trees))
        yield Row(f"{study} to its report, on 2 cores", f"commit {earlier.COMMIT}", *seconds, compared)
