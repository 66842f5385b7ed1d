"""The patterns in which the rarest peaks fall."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from etesian.analysis.patterns.classification import Classification
from etesian.data.calendars import calendar_of
from etesian.data.event_record import EventRecord
from etesian.data.labelled import long_table
from etesian.data.meeting import Alignment
from etesian.methods.statistics import lifts
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import Judged, judged, with_verdicts

RARITIES = (0, 1, 5, 10)
"""Peaks are counted by pattern if their return period is at least this many years."""


class RatedPeaks(NamedTuple):
    """Site after site."""

    site: np.ndarray
    step: np.ndarray
    excess: np.ndarray
    years: np.ndarray
    """The return period."""


def _judged(patterns: Classification, steps: np.ndarray, has_peak: np.ndarray, separation: int) -> Judged:
    """A storm that peaks at many sites is one piece of evidence, so steps are counted here and not sites."""
    times, labels = patterns.times[steps], patterns.honest_labels[steps]
    calendar = calendar_of(times, patterns.years[steps])
    blocks = lifts.resampling_blocks(calendar.year, times.month)
    evidence = lifts.Evidence.of(
        Occurrences(np.ones_like(has_peak), has_peak, calendar), labels, patterns.count, blocks
    )
    episodes = lifts.episodes(has_peak, times.seconds, labels, patterns.count, separation)
    widening = 1 if patterns.fold_labels is None else lifts.cross_fitting_variance(labels, patterns.count)[:, None]
    return judged(evidence, episodes, len(calendar.years), widening)


def by_pattern(patterns: Classification, record: EventRecord, peaks: RatedPeaks, separation: int) -> pd.DataFrame:
    meeting = Alignment.of(patterns.times, record.times)
    labels = patterns.honest_labels[meeting.steps]
    # Where patterns are finer than the events, each of an event step's patterns takes its part.
    share = np.zeros((meeting.length + 1, patterns.count))
    np.add.at(share, (meeting.rows, labels), 1)
    share = np.nan_to_num(ratio(share, share.sum(axis=1, keepdims=True)))
    row, weight = meeting.target[peaks.step] % len(share), record.sites.area[peaks.site]
    in_row = np.array([np.bincount(row, weight * (peaks.years >= least), len(share)) for least in RARITIES])
    counts, frequency = in_row @ share, np.bincount(labels, minlength=patterns.count) / len(labels)
    part = ratio(counts, counts.sum(axis=1, keepdims=True))
    verdicts = with_verdicts(_judged(patterns, meeting.steps, in_row.T[meeting.rows] > 0, separation))
    axes = {"at_least_years": RARITIES, "pattern": np.arange(patterns.count) + 1}
    columns = {key: values.T for key, values in verdicts.items()}
    return long_table(axes, peaks=counts, share=part, lift=ratio(part, frequency), **columns)
