"""Regenerate the tables of docs/benchmarks.md: `python benchmarks/run.py [GROUP ...]`.

Each table there follows its command. A group is a bench_<group>.py, which times Etesian beside its peers, or a script
that prints a table of its own. Real data come from the folder that ETESIAN_TEST_DATA names.
"""

import os
import re
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

for pinned in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
    os.environ.pop(pinned, None)

HERE = Path(__file__).absolute().parent
PAGE = HERE.parent / "docs/benchmarks.md"
TABLE = re.compile(r"(?m)^(`python benchmarks/run\.py (\w+)`\n\n)(?:\|.*\n)*")


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def beside_peers(group):
    yield from ["| job | peer | Etesian | peer's time | ratio | quality |", "|---|---|--:|--:|--:|---|"]
    with tempfile.TemporaryDirectory() as folder:
        for row in import_module(f"bench_{group}").run(Path(folder)):
            peer = f"{figure(row.theirs)} s | {figure(row.theirs / row.ours)}×" if row.theirs else " | "
            yield f"| {row.job} | {row.peer} | {figure(row.ours)} s | {peer} | {row.quality} |"


def from_script(group):
    data = [os.environ.get("ETESIAN_TEST_DATA", "")] if group in ("held_out", "anomalies") else []
    if data == [""]:
        print(f"{group} is left as it is: ETESIAN_TEST_DATA names no folder of real data")
        return []
    output = subprocess.check_output([sys.executable, HERE / f"{group}.py", *data], text=True)
    return [line for line in output.splitlines() if line.startswith("|")]


def main(groups):
    known = [match[2] for match in TABLE.finditer(PAGE.read_text())]
    if unknown := set(groups) - set(known):
        sys.exit(f"there is no group {unknown.pop()}; choose from {', '.join(known)}")
    for group in groups or known:
        table = ""
        for line in (beside_peers if (HERE / f"bench_{group}.py").exists() else from_script)(group):
            print(line, flush=True)
            table += f"{line}\n"
        page = PAGE.read_text()
        place = next(match for match in TABLE.finditer(page) if match[2] == group)
        if table:
            PAGE.write_text(page[: place.end(1)] + table + page[place.end() :])


if __name__ == "__main__":
    main(sys.argv[1:])
