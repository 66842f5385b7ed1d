"""Measure Etesian beside its peers: `python benchmarks/run.py [GROUP ...]`.

With no group named, all run and docs/benchmarks.md gets the new table.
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
    lines = [
        "| job | peer | Etesian | peer's time | ratio | target | quality |",
        "|---|---|--:|--:|--:|--:|---|",
    ]
    for group in groups or GROUPS:
        with tempfile.TemporaryDirectory() as folder:
            for row in import_module(f"bench_{group}").run(Path(folder)):
                times = f"{row.ours:.3g} s | {row.theirs:.3g} s | {row.theirs / row.ours:.3g}×"
                lines.append(f"| {row.job} | {row.peer} | {times} | {row.target} | {row.quality} |")
                print(lines[-1], flush=True)
    if not groups:
        page = HERE.parent / "docs/benchmarks.md"
        table = "\n".join(lines) + "\n"
        page.write_text(re.sub(r"(?m)^\| job \| peer .*\n(\|.*\n)*", lambda _: table, page.read_text()))


if __name__ == "__main__":
    main(sys.argv[1:])
