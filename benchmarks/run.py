"""Measure Etesian beside its peers: `python benchmarks/run.py [GROUP ...]`.

Each group that runs replaces its own table in docs/benchmarks.md.
"""

import os
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

for pinned in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(pinned, None)

HERE = Path(__file__).parent
GROUPS = sorted(path.stem.removeprefix("bench_") for path in HERE.glob("bench_*.py"))


def main(groups):
    page = HERE.parent / "docs/benchmarks.md"
    for group in groups or GROUPS:
        lines = ["| job | peer | Etesian | peer's time | ratio | target | quality |", "|---|---|--:|--:|--:|--:|---|"]
        with tempfile.TemporaryDirectory() as folder:
            for row in import_module(f"bench_{group}").run(Path(folder)):
                peer = f"{figure(row.theirs)} s | {figure(row.theirs / row.ours)}×" if row.theirs else " | "
                times = f"{figure(row.ours)} s | {peer}"
                lines.append(f"| {row.job} | {row.peer} | {times} | {row.target} | {row.quality} |")
                print(lines[-1], flush=True)
        section = f"`python benchmarks/run.py {group}`\n\n"
        before, after = page.read_text().split(section)
        page.write_text(before + section + "\n".join(lines) + "\n\n" + re.sub(r"\A(\|.*\n)+\n", "", after))


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


if __name__ == "__main__":
    main(sys.argv[1:])
