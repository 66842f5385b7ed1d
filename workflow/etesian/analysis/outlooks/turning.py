"""Finds forecasts whose latitudes run the wrong way. A few days of real weather can look so, but not in detail."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from etesian.analysis.features.result import Reading, Samples
from etesian.analysis.outlooks.soundness import LONGEST_RECORD, probed_leads
from etesian.data.field import Source
from etesian.errors import StudyError
from etesian.methods.statistics.contingency import ratio
from etesian.sources.temporal import Wrapper

SUSPECT = 1.2
"""Only starts with so many times the training's mean outside the features are read again."""
TURNED = np.array([2.2, 1.3])
"""By how much turning must divide the variance outside the features, and within them."""


class _UpsideDown(Wrapper):
    has_gaps_judged = True

    def read(self, steps: np.ndarray) -> np.ndarray:
        maps = self.sites.on_grid(self.inner.read(steps).reshape(len(steps), -1, len(self.sites)))
        return maps[..., ::-1, :].reshape(len(steps), -1)


def _misfits(samples: Samples, start: np.ndarray, count: int) -> np.ndarray:
    """Starts × (outside the features, within them): geometric means, which one broken map cannot sway."""
    each = np.stack(np.broadcast_arrays(samples.outside, np.vecdot(samples.values, samples.values)), axis=-1)
    owner = np.broadcast_to(start[:, None], samples.is_present.shape)[samples.is_present]
    logarithms = np.log(each[samples.is_present].clip(1e-9))
    sums = np.transpose([np.bincount(owner, own, count) for own in logarithms.T])
    return np.exp(ratio(sums, np.bincount(owner, minlength=count)[:, None]))


def turned_starts(
    classifier: Any, sources: Mapping[str, Source], rows: np.ndarray, samples: Samples, count: int
) -> np.ndarray:
    """Marks the starts that are far more ordinary once one field's north and south are swapped.

    The sources have a row for each lead of each of `count` starts, and `samples` are of some `rows`.
    """
    times, is_turned = next(iter(sources.values())).times, np.zeros(count, bool)
    is_used = probed_leads(len(times) // count)[rows // count] & samples.is_present.any(axis=1)
    if not np.ndim(samples.outside) or not is_used.any():
        return is_turned
    outside = np.asarray(samples.outside)[is_used]
    used = Samples(samples.values[is_used], samples.is_unusual[is_used], samples.is_present[is_used], outside=outside)
    rows, start = rows[is_used], rows[is_used] % count
    first, last, upright = np.full(count, np.inf), np.full(count, -np.inf), _misfits(used, start, count)
    np.minimum.at(first, start, times.seconds[rows])
    np.maximum.at(last, start, times.seconds[rows])
    rows = rows[((upright[:, 0] > SUSPECT) & (last - first >= LONGEST_RECORD))[start]]
    for name, source in sources.items():
        if len(rows) and (axes := source.sites.axes) and len(source.sites) == len(axes[0]) * len(axes[1]):
            readings = {key: Reading(_UpsideDown(one) if key == name else one, rows) for key, one in sources.items()}
            with suppress(StudyError):  # a mask that does not fit when it is turned was the right way up
                turned = _misfits(classifier.samples(readings, None, True), rows % count, count)
                is_turned |= (upright > TURNED * turned).all(axis=1)
    return is_turned
