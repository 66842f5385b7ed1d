"""Whether a result may be stated. It is decided here once and stored; tables, figures and sentences read it."""

from typing import NamedTuple

import numpy as np

from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.lifts import Evidence, lifts
from etesian.methods.statistics.significance import Estimate, false_discovery_rate
from etesian.methods.statistics.verdicts import LEVEL, Verdict

FEWEST_EPISODES = 5
LEAST_AGREEMENT = 0.8
"""Among models, as in the IPCC's sixth report."""
FURTHEST_PERIOD = 4
"""In lengths of the record. A rarer level rests on the distribution's form more than on the data."""


def first_of(cases: dict[Verdict, np.ndarray], otherwise: Verdict) -> np.ndarray:
    return np.select(list(cases.values()), list(map(str, cases)), str(otherwise))


def beside_zero(difference: Estimate) -> np.ndarray:
    cases = {
        Verdict.TOO_FEW: np.isnan(difference.low),
        Verdict.MORE: difference.low > 0,
        Verdict.FEWER: difference.high < 0,
    }
    return first_of(cases, Verdict.UNCLEAR)


def above_noise(value: np.ndarray | float, most_by_chance: np.ndarray | float) -> np.ndarray:
    excess = np.asarray(value - most_by_chance)
    return first_of({Verdict.TOO_FEW: np.isnan(excess), Verdict.ABOVE_NOISE: excess > 0}, Verdict.NOISE)


def on_votes(mean: Estimate, agreeing: float) -> np.ndarray:
    """The models' mean must differ from zero, and enough of them share its sign."""
    verdict = beside_zero(mean)
    return np.where((verdict != Verdict.TOO_FEW) & (agreeing < LEAST_AGREEMENT), str(Verdict.UNCLEAR), verdict)


def on_analogues(better_matched: float) -> np.ndarray:
    share = np.asarray(better_matched)
    return first_of({Verdict.TOO_FEW: np.isnan(share), Verdict.UNMATCHED: share > 1 - LEVEL}, Verdict.SOUND)


def on_counts(q: np.ndarray, is_more: np.ndarray) -> np.ndarray:
    return first_of({Verdict.TOO_FEW: np.isnan(q), Verdict.UNCLEAR: q >= LEVEL, Verdict.MORE: is_more}, Verdict.FEWER)


def on_levels(level: Estimate, limit: float, misfit: np.ndarray, period_in_records: np.ndarray) -> np.ndarray:
    cases = {
        Verdict.TOO_FEW: np.isnan(level.value),
        Verdict.POOR_FIT: np.broadcast_to(misfit > 1, level.value.shape),
        Verdict.AT_BOUND: (level.low == limit) | (level.high == limit),
        Verdict.TOO_RARE: period_in_records > FURTHEST_PERIOD,
    }
    return first_of(cases, Verdict.SOUND)


def on_amounts(amount: Estimate, episodes: np.ndarray, years: int) -> np.ndarray:
    return first_of({Verdict.TOO_FEW: np.isnan(amount.low) | (episodes < FEWEST_EPISODES) | (years < 2)}, Verdict.SOUND)


class Judged(NamedTuple):
    """Patterns × columns. Where the episodes are too few, there is no interval and no p."""

    lift_adjusted: np.ndarray
    lift_low: np.ndarray
    lift_high: np.ndarray
    p: np.ndarray
    episodes: np.ndarray


def judged(evidence: Evidence, episodes: np.ndarray, years: int, widening: np.ndarray | float = 1) -> Judged:
    """A pattern must have enough episodes to show a rise, or be expected to have enough to show a fall."""
    found = lifts(evidence, episodes, widening)
    expected = episodes.sum(axis=0) * ratio(evidence.expected, evidence.expected.sum(axis=0))
    is_testable = (
        (np.where(found.value > 1, episodes, np.fmax(episodes, expected)) >= FEWEST_EPISODES)
        & np.isfinite(found.p)
        & (years > 1)
    )
    low, high, p = np.where(is_testable, [found.low, found.high, found.p], np.nan)
    return Judged(found.value, low, high, p, episodes)


def with_verdicts(found: Judged) -> dict[str, np.ndarray]:
    """False discoveries are controlled over all that is given, which is one table or one figure."""
    # Cells with too few episodes count as tests: had chance given them more, they would have been.
    q = false_discovery_rate(np.where(np.isnan(found.p) & np.isfinite(found.lift_adjusted), 1, found.p))
    q[np.isnan(found.p)] = np.nan
    verdict = on_counts(q, found.lift_adjusted > 1)
    *names, _ = found._fields
    return {name: getattr(found, name) for name in names} | {"q": q, "episodes": found.episodes, "verdict": verdict}
