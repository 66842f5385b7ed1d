"""Are p-values, intervals and skill honest? `python benchmarks/calibration.py [TRIALS]`"""

import sys

from support.calibration import CASES, coverage, without_link

if __name__ == "__main__":
    trials = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    print(
        "| record | p < 0.05 without a link | mean skill without a link | coverage of a planted lift |"
        "\n|---|--:|--:|--:|"
    )
    for case in CASES:
        false_alarms, score = without_link(case, trials)
        covered = "" if case.targeted else f"{coverage(case, trials):.1%}"
        print(f"| {case.name} | {false_alarms:.1%} | {score:+.4f} | {covered} |", flush=True)
