"""How far classifications agree, on the steps that each two share."""

import logging
from collections.abc import Mapping
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import entr

from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.result import Patterns
from etesian.analysis.result import Result
from etesian.data.meeting import meeting
from etesian.errors import StudyError
from etesian.methods.classify.models import adjusted_rand, confusion
from etesian.methods.statistics.contingency import ratio

log = logging.getLogger(__name__)
OVERALL = ["patterns", "other", "steps", "adjusted_rand", "mutual_information", "cramers_v", "matched"]
BY_PATTERN = ["patterns", "other", "pattern", "name", "other_pattern", "other_name", "steps", "share", "lift"]
MOST_CELLS = 1000
"""Of a larger table of two classifications, only each pattern's most frequent partner is listed."""


def _measures(counts: np.ndarray) -> tuple[float, float, float]:
    joint = counts[counts.any(axis=1)][:, counts.any(axis=0)] / counts.sum()
    rows, columns = joint.sum(axis=1), joint.sum(axis=0)
    own, freedom = entr(rows).sum() + entr(columns).sum(), min(joint.shape) - 1
    information = 2 * (own - entr(joint).sum()) / own if own > 1e-12 else 1
    dependence = max(0, (joint**2 / np.outer(rows, columns)).sum() - 1)
    matched = joint[linear_sum_assignment(joint, maximize=True)].sum()
    return information, np.sqrt(dependence / freedom) if freedom else np.nan, matched


def _by_pattern(counts: np.ndarray, one: Classification, other: Classification) -> pd.DataFrame:
    share = ratio(counts, counts.sum(axis=1, keepdims=True))
    is_listed = (counts > 0) & ((counts.size <= MOST_CELLS) | (counts == counts.max(axis=1, keepdims=True)))
    row, column = cells = np.nonzero(is_listed)
    lift = share[cells] * counts.sum() / counts.sum(axis=0)[column]
    columns = (
        row + 1,
        np.array(one.names)[row],
        column + 1,
        np.array(other.names)[column],
        counts[cells],
        share[cells],
        lift,
    )
    table = pd.DataFrame(dict(zip(BY_PATTERN[2:], columns, strict=True)))
    return table.sort_values(["pattern", "steps"], ascending=[True, False], kind="stable")


def agreement(patterns: Mapping[str, Patterns]) -> Result:
    """Ensembles, and pairs that share no step, have no row."""
    found = {name: patterns[name].classification for name in sorted(patterns)}
    overall, parts = [], []
    for pair in combinations([name for name in found if not found[name].members], 2):
        one, other = (found[name] for name in pair)
        try:
            steps, theirs = meeting(one.times, other.times)
        except StudyError as error:
            log.info(f"'{pair[0]}' and '{pair[1]}' are not compared: {error}")
            continue
        labels = one.labels[steps], other.labels[theirs]
        counts = confusion(*labels, max(one.count, other.count))[: one.count, : other.count]
        overall.append((*pair, len(steps), adjusted_rand(*labels), *_measures(counts)))
        parts.append(_by_pattern(counts, one, other).assign(patterns=pair[0], other=pair[1]))
        parts.append(_by_pattern(counts.T, other, one).assign(patterns=pair[1], other=pair[0]))
    by_pattern = pd.concat(parts, ignore_index=True)[BY_PATTERN] if parts else pd.DataFrame(columns=BY_PATTERN)
    return Result(None, {"agreement": pd.DataFrame(overall, columns=OVERALL), "overlaps": by_pattern}, {})
