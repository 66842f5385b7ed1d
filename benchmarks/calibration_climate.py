"""How often regimes and changes are found where there are none: `python benchmarks/calibration_climate.py`"""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from support.calibration_climate import case_verdicts, evidence_for_k


def any_k(seed):
    found = evidence_for_k(seed)
    return np.minimum(found.p, found.gap_p).min() <= 0.05


def right_k(seed):
    return evidence_for_k(seed, regimes := 2 + seed % 4).best(0.05) == regimes


def cases(seed):
    return case_verdicts(seed, 10) < 0.05


if __name__ == "__main__":
    print("| claim | trials | share |\n|---|--:|--:|")
    with ProcessPoolExecutor() as pool:
        differ = np.concatenate(list(pool.map(cases, range(100, 160))))
        claims = {
            "red noise has a significant k": list(pool.map(any_k, range(100, 400))),
            "2 to 5 planted regimes get their k": list(pool.map(right_k, range(100, 140))),
            **{
                f"without change, a case's {quantity} differs": differ[:, place]
                for place, quantity in enumerate(("temperature", "frequency", "distance"))
            },
        }
    for claim, found in claims.items():
        print(f"| {claim} | {len(found)} | {np.mean(found):.1%} |")
