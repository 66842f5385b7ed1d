"""What each event adds to the severity of its episode."""

import numpy as np

from etesian.methods.numerics.compiling import compiled

FORMS = ("excess", "cubed", "value", "step")
CUBED, VALUE, STEP = map(FORMS.index, ("cubed", "value", "step"))


@compiled
def event_severity(
    offsets: np.ndarray, steps: np.ndarray, values: np.ndarray, limits: np.ndarray, threshold: np.ndarray,
    sign: float, form: int, site_factor: np.ndarray, step_factor: np.ndarray,
) -> np.ndarray:  # fmt: skip
    """`form` is a place in `FORMS`. `limits` are the events' own thresholds, if they have any."""
    severity = np.empty(len(values))
    for site in range(len(offsets) - 1):
        for event in range(offsets[site], offsets[site + 1]):
            limit = np.float64(limits[event] if len(limits) else threshold[site])
            size = max(sign * (values[event] - limit), 0.0)
            if form == CUBED:
                size = (size / limit) ** 3 if limit > 0 else 0.0
            elif form == VALUE:
                size = sign * values[event]
            elif form == STEP:
                size = 1.0
            severity[event] = size * site_factor[site] * step_factor[steps[event]]
    return severity


@compiled
def sums_by_step(
    offsets: np.ndarray, steps: np.ndarray, sizes: np.ndarray, weights: np.ndarray, length: int
) -> np.ndarray:
    """Steps × columns: the events' sizes, each times its site's row of `weights`."""
    sums = np.zeros((weights.shape[1], length))
    for site in range(len(offsets) - 1):
        for column in np.flatnonzero(weights[site]):
            total, weight = sums[column], weights[site, column]
            for event in range(offsets[site], offsets[site + 1]):
                total[steps[event]] += weight * sizes[event]
    return sums.T
