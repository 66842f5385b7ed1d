"""Break whole Snakemake runs, and compare their tables with an unbroken run's: `python benchmarks/failures.py`.

The full disk is a small tmpfs, and needs root.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import yaml

from etesian.study.shipped import WORKFLOW
from support.killing import kill_after, start

KILLS = 50
WEATHER = {"source": "synthetic", "start": 2001, "end": 2012}
STUDY = {
    "name": "test",
    "fields": {
        "mslp": WEATHER | {"variable": "pressure", "shape": [40, 60]},
        "wind": WEATHER | {"variable": "wind_speed", "shape": [20, 30], "step": "3h"},
    },
    "features": {"pcs": {"method": "eof", "fields": ["mslp"], "modes": 8}},
    "patterns": {"som": {"method": "som", "features": "pcs", "shape": [2, 3]}},
    "events": {"gales": {"field": "wind", "above": "p98"}},
    "regions": {"zones": {"method": "kmeans", "events": "gales", "k": 3}},
    "links": {"link": {"patterns": "som", "events": "gales", "regions": "zones"}},
}
SAME = "the unbroken run's tables"


def command(folder, *options, name="test"):
    folder.mkdir(exist_ok=True)
    config = folder.with_name(f"{name}.yaml")
    config.write_text(yaml.safe_dump(STUDY | {"name": name}))
    start = [sys.executable, "-m", "snakemake", f"results/{name}/leaderboard.csv", *options]
    return [*start, "-s", WORKFLOW / "Snakefile", "--cores", "2", "--directory", folder, "--configfile", config]


def tables(folder, name="test"):
    root = folder / "results" / name
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.csv")}


def outcome(process, folder, expected, name="test"):
    output = process.communicate()[0]
    if not process.returncode:
        return SAME if tables(folder, name) == expected else "WRONG TABLES"
    if any(line.startswith("error:") and "unexpected" not in line for line in output.splitlines()):
        return "a clear error"
    if "Directory cannot be locked" in output or "No space left on device" in output:
        return "Snakemake's own error"
    print(output, file=sys.stderr)
    return "AN UNCLEAR ERROR"


def then_again(first, folder, expected, name="test"):
    return (
        first
        if first == SAME
        else f"{first}, then {outcome(start(command(folder, name=name)), folder, expected, name)}"
    )


def kills(root, expected):
    """Each directory is killed five times on its way, at a random moment after one of the next jobs has started."""
    rng, done = random.Random(0), 0
    while done < KILLS:
        folder, own = root / f"killed{done}", 0
        while own < min(5, KILLS - done):
            if not kill_after(command(folder), rng.randint(1, 3), rng.expovariate(4), rng.random() < 0.7):
                break
            own += 1
        yield from [outcome(start(command(folder)), folder, expected)] * own
        shutil.rmtree(folder)
        done += own


def full_disks(root, expected):
    folder, needed = root / "small", sum(path.stat().st_size for path in (root / "whole").rglob("*") if path.is_file())
    folder.mkdir()
    for lacking in (0.95, 0.5, 0.1, 0.03, 0.02, 0.005, 0.002):
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={int(needed * (1 - lacking))}", "tmpfs", folder], check=True
        )
        try:
            first = outcome(start(command(folder)), folder, expected)
            subprocess.run(["mount", "-o", f"remount,size={3 * needed}", folder], check=True)
            yield then_again(first, folder, expected)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def damages(root, expected):
    folder, rng = root / "whole", random.Random(0)
    for damage in (Path.unlink, lambda path: os.truncate(path, 100), lambda path: path.write_bytes(b"\0" * 10**5)):
        for pattern in ("*/*/values/[0-9]*", "*.npz"):
            damage(rng.choice(sorted((folder / "resources/fields").glob(pattern))))
            shutil.rmtree(folder / "results")
            yield then_again(outcome(start(command(folder)), folder, expected), folder, expected)


def pairs(root, expected):
    for number, delay in enumerate((0, 0.3, 1, 2, 3) * 2):
        folder, processes = root / f"shared{number}", {}
        for name in "ab":
            processes[name] = start(command(folder, *["--nolock"] * (number >= 5), name=name))
            time.sleep(delay)
        firsts = {name: outcome(process, folder, expected, name) for name, process in processes.items()}
        yield from (then_again(first, folder, expected, name) for name, first in firsts.items())
        shutil.rmtree(folder)


def main():
    trials = {"`kill -9`": kills, "a full disk": full_disks, "a damaged or missing chunk or index": damages}
    trials["two studies on one store, half with `--nolock`"] = pairs
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        subprocess.run(command(root / "whole"), check=True, capture_output=True)
        expected = tables(root / "whole")
        print("| failure | ends in | times |\n|---|---|--:|")
        for name, trial in trials.items():
            if trial is not full_disks or not os.geteuid():
                for end, count in Counter(trial(root, expected)).most_common():
                    print(f"| {name} | {end} | {count} |", flush=True)


if __name__ == "__main__":
    main()
