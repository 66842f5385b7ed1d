"""How sure a lift is. Whole years are left out, which keeps persistence and the ties between sites.

The interval and the p-value come from one distribution, so the interval excludes 1 exactly when p is below 0.05.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from etesian.methods.numerics.compiling import compiled
from etesian.methods.numerics.nearest import group_sums
from etesian.methods.statistics.baseline import Occurrences
from etesian.methods.statistics.contingency import Additive, ratio
from etesian.methods.statistics.significance import jackknife, t_quantile
from etesian.methods.statistics.slots import MOST_REFITS

ENOUGH_YEARS = 6
"""With fewer, single months are left out in place of years."""
LONGEST_EPISODE = 30 * 86_400
"""In seconds. Events that hardly pause, as somewhere in a large region, count anew after so long."""
COMMONPLACE = 0.25
"""They are those on at least this share of the steps."""
BORROWED_BLOCKS = 10
"""All patterns' ratio of variance to count weighs as much as so many blocks of a pattern's own."""
BASELINE_ERROR = 0.01
"""The baseline's lines miss the true season by about this share, however long the record."""


def resampling_blocks(years: np.ndarray, months: np.ndarray) -> np.ndarray:
    keys = years if len(np.unique(years)) >= ENOUGH_YEARS else years * 12 + months
    return np.unique(keys, return_inverse=True)[1] % MOST_REFITS


@dataclass(frozen=True)
class Evidence(Additive):
    """Each is patterns × columns, after the blocks where it has them."""

    expected: np.ndarray
    events_in_block: np.ndarray
    expected_without_block: np.ndarray
    """In the other blocks, with the baseline fitted again."""

    @classmethod
    def of(cls, sites: Occurrences, labels: np.ndarray, patterns: int, blocks: np.ndarray) -> Evidence:
        count = int(blocks.max()) + 1
        are_years = np.array_equal(blocks, sites.calendar.fold)
        baselines = sites.without_each_fold if are_years else (sites.without(blocks == block) for block in range(count))
        without = [
            sites.sums(baseline, np.where(blocks == block, -1, labels), patterns).expected
            for block, baseline in enumerate(baselines)
        ]
        events = group_sums(sites.event, blocks * patterns + labels, count * patterns).reshape(count, patterns, -1)
        return cls(
            sites.sums(sites.baseline, labels, patterns).expected.astype(float), events, np.array(without, float)
        )

    @property
    def events(self) -> np.ndarray:
        return self.events_in_block.sum(axis=0)


@compiled
def _count_episodes(
    is_event: np.ndarray, seconds: np.ndarray, labels: np.ndarray, apart: int, counts: np.ndarray
) -> None:
    never, is_commonplace = seconds[0] - apart - LONGEST_EPISODE - 1, is_event.sum(axis=0) >= COMMONPLACE * len(seconds)
    last, begun = np.full(is_event.shape[1], never), np.full(is_event.shape[1], never)
    counted = np.full(counts.shape, never)
    for step in range(len(seconds)):
        now, label = seconds[step], labels[step]
        for column in range(is_event.shape[1]):
            if is_event[step, column]:
                if now - last[column] > apart:
                    begun[column] = now
                is_due = is_commonplace[column] and now - counted[label, column] >= LONGEST_EPISODE
                if is_due or counted[label, column] < begun[column]:
                    counts[label, column] += 1
                    counted[label, column] = now
                last[column] = now


def episodes(is_event: np.ndarray, seconds: np.ndarray, labels: np.ndarray, patterns: int, apart: int) -> np.ndarray:
    """Patterns × columns: the episodes that reach into each pattern. Events up to `apart` seconds apart are one."""
    counts = np.zeros((patterns, is_event.shape[1]), np.int64)
    _count_episodes(np.ascontiguousarray(is_event), seconds, labels.astype(np.int64), apart, counts)
    return counts


def cross_fitting_variance(labels: np.ndarray, patterns: int) -> np.ndarray:
    """How much more each pattern's count varies when its labels come from fits to the other years.

    Each year's events shape the others' labels, so chance agreement between two years counts twice. That doubles
    the part of the variance that follows the predicted margin, along which the patterns are numbered.
    """
    share = np.bincount(labels, minlength=patterns) / len(labels)
    edges = special.ndtri(np.concatenate([[0], np.cumsum(share)]).clip(0, 1))
    return 1 + np.nan_to_num(ratio(np.diff(np.exp(-(edges**2) / 2)) ** 2 / (2 * np.pi), share * (1 - share)))


class Lifts(NamedTuple):
    """Patterns × columns."""

    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p: np.ndarray


def _clumping(evidence: Evidence, episodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many events are worth one independent one, and the degrees of freedom behind that."""
    events, in_block = evidence.events, evidence.events_in_block
    variance, freedom = jackknife(ratio(events - in_block, evidence.expected_without_block - 1e-6))
    variance = variance * evidence.expected**2
    binomial = events * (1 - ratio(events, events.sum(axis=0))) * np.isfinite(variance)
    pooled = np.nan_to_num(ratio(np.nansum(variance, axis=0), binomial.sum(axis=0)))
    inside, outside = ((part > 1e-9).sum(axis=0) for part in (in_block, in_block.sum(axis=1, keepdims=True) - in_block))
    blocks = np.maximum(np.minimum(inside, outside) - 1, 0) * np.isfinite(variance)
    trust = blocks / (blocks + BORROWED_BLOCKS)
    clumping = trust * np.nan_to_num(ratio(variance, binomial)) + (1 - trust) * pooled
    # If nearly all episodes fall in one pattern, leaving out a block moves nothing. Each then counts as one event.
    elsewhere = episodes.sum(axis=0) - episodes.max(axis=0)
    least = ratio(events.sum(axis=0), episodes.sum(axis=0)) / (1 + (elsewhere / BORROWED_BLOCKS) ** 4)
    # By Satterthwaite's rule, what is borrowed from the other patterns adds degrees of freedom.
    others = np.fmax(ratio(events.sum(axis=0) ** 2, (events**2).sum(axis=0)) - 1, 1)
    return np.maximum(clumping, least), np.where(freedom > 0, freedom, np.nan) / (trust**2 + (1 - trust**2) / others)


def lifts(evidence: Evidence, episodes: np.ndarray, widening: np.ndarray | float = 1) -> Lifts:
    """The jackknife finds how many independent events the count is worth. Their share in each pattern is then judged as
    a binomial one, by Jeffreys' rule and at Student's quantiles. `widening` multiplies the variance."""
    events, total = evidence.events, evidence.events.sum(axis=0)
    usual = np.where(evidence.expected > 1e-6, ratio(evidence.expected, evidence.expected.sum(axis=0)), np.nan)
    clumping, freedom = _clumping(evidence, episodes)
    clumping = widening * (clumping + BASELINE_ERROR**2 * ratio(total * usual, 1 - usual - 1e-6))
    inside, outside = events / clumping + 0.5, np.maximum(total - events, 0) / clumping + 0.5
    tail, value = special.ndtr(-t_quantile(freedom)), ratio(events, total) / usual
    low, high = (
        special.betaincinv(inside, outside, tail) / usual,
        (1 - special.betaincinv(outside, inside, tail)) / usual,
    )
    beyond = np.minimum(special.betainc(inside, outside, usual), special.betainc(outside, inside, 1 - usual))
    p = 2 * special.stdtr(freedom, special.ndtri(np.maximum(beyond, 1e-300)))
    # The half events that are added must not pass for a difference.
    is_artefact = ((value <= 1) & (low > 1)) | ((value >= 1) & (high < 1))
    return Lifts(value, np.minimum(low, value), np.maximum(high, value), np.where(is_artefact, 1, p))
