"""A Butterworth low-pass that respects gaps."""

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.spells import runs

ORDER = 4


def _bridged(series: np.ndarray, longest: float) -> np.ndarray:
    """With gaps of up to `longest` steps filled by straight lines."""
    gaps = np.isnan(series)
    if gaps.all() or not gaps.any():
        return series
    _, lengths = runs(gaps, np.ones(len(gaps), bool))
    line = np.interp(np.arange(len(gaps)), np.flatnonzero(~gaps), series[~gaps], np.nan, np.nan)
    return np.where(gaps & (np.repeat(lengths, lengths) > longest), np.nan, line)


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
    out, series = np.full(values.shape, np.nan, np.float32), np.full(places[-1] + 1, np.nan)
    for column in range(values.shape[1]):
        series[:], series[places] = np.nan, values[:, column]
        whole, smooth = _bridged(series, cutoff / 4), np.full(len(series), np.nan)
        for start, length in zip(*runs(np.isnan(whole), np.ones(len(whole), bool)), strict=True):
            if length >= cutoff and not np.isnan(whole[start]):
                stretch = slice(start, start + length)
                smooth[stretch] = signal.sosfiltfilt(
                    sections, whole[stretch], padtype="even", padlen=min(length - 1, int(3 * cutoff))
                )
        out[:, column] = np.where(np.isnan(values[:, column]), np.nan, smooth[places])
    return out
