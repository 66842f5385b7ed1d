"""The patterns of each episode, and the severity that each pattern brings."""

from itertools import groupby

import numpy as np
import pandas as pd

from etesian.analysis.events.result import Events
from etesian.analysis.events.severity import Severity
from etesian.analysis.links.pairing import Pairing
from etesian.analysis.patterns.classification import Classification
from etesian.data.labelled import long_table
from etesian.data.meeting import meeting
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.judging import on_amounts
from etesian.methods.statistics.significance import mean_amount
from etesian.methods.statistics.verdicts import Verdict

MOST_NAMED = 12
"""Of the patterns that follow each other in one episode."""


def episode_patterns(patterns: Classification, events: Events) -> pd.DataFrame:
    """Episodes that the classification does not reach have none."""
    classified, steps = meeting(patterns.times, events.record.times)
    labels, episodes = patterns.honest_labels[classified], events.episode_steps
    first, worst, last = (np.searchsorted(steps, own) for own in (episodes.first, episodes.worst, episodes.last + 1))
    after_worst = np.searchsorted(steps, episodes.worst + 1)
    at_worst = pd.Series(labels[(worst + after_worst - 1) // 2] + 1, dtype="Int64").where(after_worst > worst)
    sequences, every = [], labels.tolist()
    for start, stop in zip(first.tolist(), last.tolist(), strict=True):
        names = [patterns.names[label] for label, _ in groupby(every[start:stop])]
        sequences.append(" > ".join(names[:MOST_NAMED] + ["…"] * (len(names) > MOST_NAMED)))
    return events.tables["episodes"].assign(pattern=at_worst, patterns=pd.array(sequences, "str"))


def impacts(pair: Pairing, events: Events, episodes: np.ndarray) -> pd.DataFrame:
    """For each of the link's steps. `episodes` are those of each pattern and region."""
    severity, met = Severity(events.record, events.datasets["threshold"]), pair.meeting
    by_step = severity.by_step(1.0 * (pair.weights.matrix > 0))
    is_observed = group_sums(~np.isnan(by_step), met.target, met.length)[met.rows] > 0
    # Where patterns are finer than the events, each takes its part.
    sizes = (group_sums(np.nan_to_num(by_step), met.target, met.length) / np.bincount(met.rows)[:, None])[met.rows]
    cells, blocks = pair.blocks * pair.count + pair.labels, int(pair.blocks.max()) + 1
    sums, steps = (
        group_sums(part, cells, blocks * pair.count).reshape(blocks, pair.count, -1) for part in (sizes, is_observed)
    )
    mean, total = mean_amount(sums, steps), sums.sum(axis=0)
    verdict = on_amounts(mean, episodes, len(pair.calendar.years))
    low, high = np.where(verdict == Verdict.SOUND, [mean.low, mean.high], np.nan)
    table = long_table(
        pair.axes,
        steps=steps.sum(axis=0).astype(int),
        severity=mean.value,
        low=low,
        high=high,
        total=total,
        share=ratio(total, total.sum(axis=0)),
        episodes=episodes,
        verdict=verdict,
    )
    return table.assign(units=severity.units, name=np.array(pair.patterns.names)[table.pattern - 1])
