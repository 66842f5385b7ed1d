"""Random histories of edits against fresh directories: `python benchmarks/random_histories.py [COUNT [FIRST_SEED]]`."""

import os
import sys
import traceback
from collections import Counter
from concurrent.futures import ProcessPoolExecutor

os.environ["OMP_NUM_THREADS"] = "1"

from etesian.runtime import serving
from support.histories import live


def one(seed):
    """What happened in it, or None if it went wrong."""
    try:
        return live(seed, with_report=0.04)
    except Exception:
        print(f"seed {seed}:", traceback.format_exc(), file=sys.stderr, flush=True)
        return None


def main(count=500, first=0):
    serving.start()
    with ProcessPoolExecutor(int(os.environ.get("WORKERS", 2))) as pool:
        stories = list(pool.map(one, range(first, first + count)))
    lines = [line for story in stories for line in story or []]
    kinds = Counter(line.split()[0] for line in lines)
    counts = {
        "histories": count,
        "passed": count - stories.count(None),
        "runs": kinds["run"],
        "with `--cache`": sum("--cache" in line for line in lines),
        "settings changed": kinds["set"] + kinds["seed"],
        "inputs changed": sum(" in/" in line and not line.startswith("set") for line in lines),
        "nodes changed": kinds["add"] + kinds["drop"] + kinds["rename"],
        "results damaged": kinds["cut"] + kinds["flip"] + kinds["delete"],
    }
    print(f"| {' | '.join(counts)} |\n|{'--:|' * len(counts)}")
    print(f"| {' | '.join(f'{number:,}' for number in counts.values())} |")
    return None in stories


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
