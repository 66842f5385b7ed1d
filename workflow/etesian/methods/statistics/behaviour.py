"""How a classification behaves in time."""

from collections.abc import Callable

import numpy as np

from etesian.methods.classify.models import confusion
from etesian.methods.events.spells import runs
from etesian.methods.statistics.contingency import Counts, ratio
from etesian.methods.statistics.significance import Estimate, half_width, t_quantile

FEWEST_NOISE_YEARS, NOISE_DRAWS = 3, 2000


def transitions(labels: np.ndarray, joined: np.ndarray, patterns: int) -> np.ndarray:
    """Counts from each pattern (rows) to the next step's, never across a gap."""
    return confusion(labels[:-1][joined[1:]], labels[1:][joined[1:]], patterns)


def persistence(labels: np.ndarray, joined: np.ndarray, patterns: int) -> dict[str, np.ndarray]:
    starts, lengths = runs(labels, joined)
    steps, spells = np.bincount(labels, minlength=patterns), np.bincount(labels[starts], minlength=patterns)
    longest, moves = np.zeros(patterns, int), transitions(labels, joined, patterns)
    np.maximum.at(longest, labels[starts], lengths)
    stay = ratio(moves.diagonal(), moves.sum(axis=1))
    return {
        "steps": steps,
        "spells": spells,
        "mean_steps": ratio(steps, spells),
        "longest_steps": longest,
        "stay": stay,
    }


def counts_by(labels: np.ndarray, groups: np.ndarray, patterns: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct groups, and the steps of each pattern in each."""
    keys, group = np.unique(groups, return_inverse=True)
    return keys, np.bincount(group * patterns + labels, minlength=len(keys) * patterns).reshape(-1, patterns)


def whole_years(years: np.ndarray) -> np.ndarray:
    """The years that have nine tenths of the fullest one's steps. A part of a season would pass for a change."""
    keys, sizes = np.unique(years, return_counts=True)
    return keys[sizes >= 0.9 * sizes.max()]


def trends(years: np.ndarray, values: np.ndarray) -> Estimate:
    """Each column's least-squares slope and its interval, widened where residuals persist from year to year."""
    if len(years) < 4:
        return Estimate(*np.full((3, values.shape[1]), np.nan))
    x, y = years - years.mean(), values - values.mean(axis=0)
    slope = x @ y / (x @ x)
    residual = y - np.outer(x, slope)
    squares = (residual**2).sum(axis=0)
    memory = np.nan_to_num(ratio((residual[1:] * residual[:-1]).sum(axis=0), squares)).clip(0)
    freedom = np.maximum(len(x) * (1 - memory) / (1 + memory) - 2, 1)
    margin = t_quantile(freedom) * np.sqrt(squares / freedom / (x @ x))
    return Estimate.around(slope, margin)


def _shares_and_rates(first: np.ndarray, second: np.ndarray) -> tuple[tuple[np.ndarray, np.ndarray], ...]:
    """From each side's weights and sums: 2 × patterns × columns."""
    (f1, r1), (f2, r2) = ((ratio(w, w.sum(axis=0)), ratio(s, w)) for w, s in (first, second))
    # A pattern that one side lacks can only count as a change in frequency.
    r1, r2 = np.nan_to_num(np.where(np.isnan(r1), r2, r1)), np.nan_to_num(np.where(np.isnan(r2), r1, r2))
    return (f1, r1), (f2, r2)


def _split(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Total, frequency and within parts."""
    (f1, r1), (f2, r2) = _shares_and_rates(first, second)
    frequency, within = ((f2 - f1) * (r1 + r2) / 2).sum(axis=0), ((r2 - r1) * (f1 + f2) / 2).sum(axis=0)
    return np.where(np.isnan(f1 + f2).all(axis=0), np.nan, [frequency + within, frequency, within])


def difference(
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray], first: np.ndarray, second: np.ndarray
) -> Estimate:
    """A comparison of two independent records' sums over years, with its interval from leaving out each year."""
    one, other = first.sum(axis=0), second.sum(axis=0)
    without = [compare(one - year, other) for year in first], [compare(one, other - year) for year in second]
    return Estimate.around(compare(one, other), np.hypot(*(half_width(np.array(side)) for side in without)))


def split_change(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The change of a mean, and its parts from pattern frequency and from within patterns.

    Each side is years × (weights, sums) × patterns × columns. The parts add up to the total exactly.
    """
    return difference(_split, first, second)


def _log_ratios(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """As `_split`, but of the ratio. The circulation's is the geometric mean of those with either side's rates."""
    (f1, r1), (f2, r2) = _shares_and_rates(first, second)
    with np.errstate(divide="ignore", invalid="ignore"):
        total = np.log((f2 * r2).sum(axis=0) / (f1 * r1).sum(axis=0))
        by_first, by_second = (np.log((f2 * rates).sum(axis=0) / (f1 * rates).sum(axis=0)) for rates in (r1, r2))
        frequency = np.where(np.isfinite(by_first), by_first, by_second) + np.where(
            np.isfinite(by_second), by_second, by_first
        )
        return np.array([total, frequency / 2, total - frequency / 2])


def risk_ratios(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Of a rate, and its factors from pattern frequency and from within patterns, whose product it is."""
    with np.errstate(invalid="ignore"):
        found = np.exp(difference(_log_ratios, first, second))
    # No interval holds where one year has all of a side's events.
    is_sure = np.all([(side[:, 1].sum(axis=1) > 0).sum(axis=0) > 1 for side in (first, second)], axis=0)
    return Estimate(np.where(np.isinf(found[0]), np.nan, found[0]), *np.where(is_sure, found[1:], np.nan))


def yearly_counts(counts: Counts, labels: np.ndarray, patterns: int, years: np.ndarray, use: np.ndarray) -> np.ndarray:
    """One side of `split_change`, from the steps that `use` marks."""
    keys, year = np.unique(years[use], return_inverse=True)
    cells = Counts(*(part[use] for part in counts.parts())).by(year * patterns + labels[use], len(keys) * patterns)
    return np.stack([part.reshape(len(keys), patterns, -1) for part in (cells.observed, cells.events)], axis=1)


def frequency_noise(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The mean and 95th percentile of the frequency error between two samples of one climate, as long as these.

    Each side is years × patterns, of steps. The years' departures from their own side's frequencies get random weights.
    """
    if min(len(first), len(second)) < FEWEST_NOISE_YEARS:
        return Estimate(*np.full((3, 1), np.nan))
    rng, differences = np.random.default_rng(0), np.zeros((NOISE_DRAWS, first.shape[1]))
    for steps in (first, second):
        departures = (steps - steps.sum(axis=1, keepdims=True) * steps.sum(axis=0) / steps.sum()) / steps.sum()
        differences += rng.normal(size=(NOISE_DRAWS, len(steps))) @ departures * np.sqrt(len(steps) / (len(steps) - 1))
    errors = np.abs(differences).sum(axis=1, keepdims=True) / 2
    return Estimate(errors.mean(axis=0), np.zeros(1), np.quantile(errors, 0.95, axis=0))
