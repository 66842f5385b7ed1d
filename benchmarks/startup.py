"""The demo through each interface, where starting up is most of the time: `python benchmarks/startup.py`."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from harness import watched

BIN = Path(sys.executable).parent
PYTHON = "import numpy, etesian; etesian.KMeans(3).fit(numpy.random.default_rng(0).random((99, 5)))"


def timings(folder):
    def edit(old, new):
        (folder / "study.yaml").write_text((folder / "study.yaml").read_text().replace(old, new))

    snakemake = [BIN / "snakemake", "--cores", "all"]
    yield "`etesian init`", [BIN / "etesian", "init", "."]
    yield "`etesian check`", [BIN / "etesian", "check", "study.yaml"]
    yield "the first run, which also compiles the kernels", snakemake
    for name in ("results", "resources"):
        shutil.rmtree(folder / name)
    yield "the same with the kernels compiled", snakemake
    yield "a run with nothing to do", snakemake
    edit("title: ", "title: New ")
    yield "a new title", snakemake
    edit("shape: [3, 3]", "shape: [3, 4]")
    yield "another SOM shape", snakemake
    yield "`etesian stores`", [BIN / "etesian", "stores"]
    yield "a first `etesian.KMeans` in a new Python", [sys.executable, "-c", PYTHON]


if __name__ == "__main__":
    print("| what | time |\n|---|--:|")
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["NUMBA_CACHE_DIR"] = f"{temporary}/kernels"
        for name, command in timings(Path(temporary)):
            print(f"| {name} | {watched(command, temporary)[0]:.1f} s |", flush=True)
