"""A Butterworth low-pass that respects gaps."""

from collections import defaultdict

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.events.spells import runs
from etesian.methods.numerics.parallel import slices

ORDER = 4


def _bridged(series: np.ndarray, longest: float) -> np.ndarray:
    """With gaps of up to `longest` steps filled by straight lines."""
    gaps = np.isnan(series)
    if gaps.all() or not gaps.any():
        return series
    _, lengths = runs(gaps, np.ones(len(gaps), bool))
    line = np.interp(np.arange(len(gaps)), np.flatnonzero(~gaps), series[~gaps], np.nan, np.nan)
    return np.where(gaps & (np.repeat(lengths, lengths) > longest), np.nan, line)


def window_means(values: np.ndarray, first: np.ndarray, last: np.ndarray, needed: int = 1) -> np.ndarray:
    """Of the rows from each `first` up to its `last`. NaN where fewer than `needed` of them have a value."""
    padded = np.pad(values, ((1, 0), (0, 0)))
    sums, seen = np.nancumsum(padded, axis=0, dtype=float), np.isfinite(padded).cumsum(axis=0)
    count = seen[last] - seen[first]
    return (sums[last] - sums[first]) / np.where(count >= needed, count, np.nan)


def lowpass(values: np.ndarray, places: np.ndarray, cutoff: float) -> np.ndarray:
    """Filter forward and backward along rows, which lie at the whole-numbered `places`; `cutoff` is in those steps.

    Gaps up to a quarter of the cutoff are bridged, and stay missing. Longer ones split the series, and a stretch
    shorter than the cutoff becomes missing.
    """
    from scipy import signal

    if cutoff <= 2:
        raise UnfitInput(f"lowpass is {cutoff:g} steps of the record, and must be more than two")
    sections = signal.butter(ORDER, 2 / cutoff, output="sos")
    # A long gap need not be laid out in full to split the series.
    places = np.concatenate([[0], np.minimum(np.diff(places), int(cutoff) + 2).cumsum()])
    out = np.empty(values.shape, np.float32)
    for columns in slices(values.shape[1], 2**21 // (places[-1] + 1)):
        series = np.full((columns.stop - columns.start, places[-1] + 1), np.nan)
        series[:, places] = values[:, columns].T
        smooth, stretches = np.full(series.shape, np.nan), defaultdict(list)
        for number, column in enumerate(series):
            column[:] = _bridged(column, cutoff / 4)
            starts, lengths = runs(np.isnan(column), np.ones(len(column), bool))
            usable = (lengths >= cutoff) & ~np.isnan(column[starts])
            for stretch in zip(starts[usable].tolist(), lengths[usable].tolist(), strict=True):
                stretches[stretch].append(number)
        # Series with the same stretch share a call, which costs more than the filtering.
        for (start, length), numbers in stretches.items():
            place, padding = (numbers, slice(start, start + length)), min(length - 1, int(3 * cutoff))
            smooth[place] = signal.sosfiltfilt(sections, series[place], padtype="even", padlen=padding)
        out[:, columns] = np.where(np.isnan(values[:, columns]), np.nan, smooth[:, places].T)
    return out
