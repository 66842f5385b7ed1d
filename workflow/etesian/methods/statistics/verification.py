"""Chances of an event at each site against what came: Brier scores, reliability and the ROC, lead by lead."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from etesian.methods.numerics.nearest import kernel
from etesian.methods.statistics.chances import BIN_EDGES
from etesian.methods.statistics.contingency import Additive, ratio

OCTAVES = 16
"""The ROC tells chances apart down to 2 to the minus this."""
ERROR, USUAL_ERROR, LAGGED, BEFORE, WEIGHT, EVENTS = range(6)
"""Weighted sums: the squared errors of the forecast and of climatology; the outcome's departure from climatology times
the departure before the start, and the square of that; 1; and the outcome."""
_ONE = int(np.float32(1).view(np.int32))


class Outcomes(NamedTuple):
    """Of a block of sites; the first three are steps × sites."""

    observed: np.ndarray
    event: np.ndarray
    usual: np.ndarray
    """The chance by climatology."""
    region: np.ndarray
    area: np.ndarray


class LeadCases(NamedTuple):
    """The forecasts of one lead, in the order of their blocks."""

    step: np.ndarray
    before: np.ndarray
    """The last step that had ended at the start, or -1."""
    block: np.ndarray
    """The year, or whatever else is left out in turn for the intervals."""


@kernel
def mixed_chances(
    shares: np.ndarray, step: np.ndarray, odds: np.ndarray, fit: np.ndarray, factors: np.ndarray, out: np.ndarray
) -> None:
    """Cases × sites, from each case's shares of the patterns. `factors` is fits × patterns × sites."""
    for case in range(len(step)):
        chance, its_odds = out[case], odds[step[case]]
        chance[:] = 0
        for pattern in range(shares.shape[1]):
            share = shares[case, pattern]
            if share != 0:
                factor = factors[fit[step[case]], pattern]
                for site in range(len(chance)):
                    raised = its_odds[site] * factor[site]
                    chance[site] += share * raised / (np.float32(1) + raised)


@kernel
def _add_errors(
    chance: np.ndarray, observed: np.ndarray, event: np.ndarray, usual: np.ndarray, step: np.ndarray,
    before: np.ndarray, sums: np.ndarray,
) -> None:  # fmt: skip
    """`sums` is quantities × sites."""
    nothing = np.float32(0)
    error, usual_error, lagged, squares = sums[ERROR], sums[USUAL_ERROR], sums[LAGGED], sums[BEFORE]
    weight, events = sums[WEIGHT], sums[EVENTS]
    for case in range(len(step)):
        forecast, seen, came, normal = chance[case], observed[step[case]], event[step[case]], usual[step[case]]
        was_seen, had_come, was_normal = observed[before[case]], event[before[case]], usual[before[case]]
        has_before = before[case] >= 0
        for site in range(len(forecast)):
            counts = seen[site] & (forecast[site] == forecast[site])
            outcome = np.float32(came[site])
            miss = outcome - forecast[site] if counts else nothing
            departure = outcome - normal[site] if counts else nothing
            earlier = np.float32(had_come[site]) - was_normal[site] if counts & has_before & was_seen[site] else nothing
            error[site] += miss * miss
            usual_error[site] += departure * departure
            lagged[site] += departure * earlier
            squares[site] += earlier * earlier
            weight[site] += np.float32(counts)
            events[site] += np.float32(counts) * outcome


@kernel
def _add_to_bins(
    chance: np.ndarray, observed: np.ndarray, event: np.ndarray, step: np.ndarray, region: np.ndarray,
    area: np.ndarray, edges: np.ndarray, dropped_bits: int, ranked: np.ndarray, binned: np.ndarray,
) -> None:  # fmt: skip
    """A chance's rank is the top of its bits, which rise with it. `binned` has weights, chances and events."""
    bits, top = chance.view(np.int32), ranked.shape[1] - 1
    coarse = np.empty(chance.shape[1], np.int32)
    for case in range(len(step)):
        forecast, seen, came = chance[case], observed[step[case]], event[step[case]]
        coarse[:] = 0
        for edge in edges:
            for site in range(len(forecast)):
                coarse[site] += np.int32(forecast[site] >= edge)
        for site in range(len(forecast)):
            if seen[site] and forecast[site] == forecast[site]:
                rank = min(top, max(0, top - (_ONE >> dropped_bits) + (bits[case, site] >> dropped_bits)))
                ranked[region[site], rank, np.intp(came[site])] += area[site]
                its_bin = binned[coarse[site]]
                its_bin[0] += area[site]
                its_bin[1] += area[site] * forecast[site]
                its_bin[2] += area[site] * came[site]


@dataclass(frozen=True)
class Scored(Additive):
    """It adds up over blocks of sites. Sites outside all regions count in the last."""

    sums: np.ndarray
    """Leads × blocks × quantities × regions."""
    ranked: np.ndarray
    """Leads × regions × ranks of the chance × (no event, event)."""
    binned: np.ndarray
    """Leads × blocks × bins × (weight, chance, event), of all sites."""

    @classmethod
    def empty(cls, leads: int, blocks: int, regions: int, cells: int) -> Scored:
        """The ranks are as fine as about so many `cells` allow."""
        each_octave = 2 ** int(np.clip(np.log2(cells / (leads * regions * OCTAVES)), 6, 14))
        ranked = np.zeros((leads, regions, OCTAVES * each_octave + 1, 2))
        return cls(np.zeros((leads, blocks, 6, regions)), ranked, np.zeros((leads, blocks, len(BIN_EDGES) - 1, 3)))

    def add(self, lead: int, chance: np.ndarray, cases: LeadCases, outcomes: Outcomes) -> None:
        """`chance` is cases × sites, and NaN where there is none."""
        observed, event, usual, region, area = outcomes
        weights = area[:, None] * (region[:, None] == np.arange(self.sums.shape[-1]))
        dropped_bits, edges = 23 - int(np.log2(self.ranked.shape[2] // OCTAVES)), BIN_EDGES[1:-1].astype(np.float32)
        blocks, firsts = np.unique(cases.block, return_index=True)
        by_site = np.zeros((len(blocks), 6, len(area)))
        for sums, block, rows in zip(
            by_site, blocks, map(slice, firsts, [*firsts[1:], None], strict=True), strict=True
        ):
            own, step = chance[rows], cases.step[rows]
            _add_errors(own, observed, event, usual, step, cases.before[rows], sums)
            _add_to_bins(
                own,
                observed,
                event,
                step,
                region,
                area,
                edges,
                dropped_bits,
                self.ranked[lead],
                self.binned[lead, block],
            )
        self.sums[lead, blocks] += by_site @ weights

    def with_all_sites(self) -> Scored:
        """The last region becomes the sum of all."""
        sums, ranked = self.sums.copy(), self.ranked.copy()
        sums[..., -1], ranked[:, -1] = self.sums.sum(axis=-1), self.ranked.sum(axis=1)
        return Scored(sums, ranked, self.binned)


def persistence_errors(sums: np.ndarray) -> np.ndarray:
    """From blocks × quantities × regions. The departure before the start is kept in the share that scores best."""
    kept = np.nan_to_num(ratio(sums[:, LAGGED].sum(axis=0), sums[:, BEFORE].sum(axis=0))).clip(0, 1)
    return sums[:, USUAL_ERROR] - 2 * kept * sums[:, LAGGED] + kept**2 * sums[:, BEFORE]


class Roc(NamedTuple):
    """For each rank from the highest down, where a warning goes out from that rank on."""

    false_alarms: np.ndarray
    hits: np.ndarray

    @classmethod
    def of(cls, ranked: np.ndarray) -> Roc:
        warned = np.cumsum(np.insert(ranked[..., ::-1, :], 0, 0, axis=-2), axis=-2)
        return cls(*np.moveaxis(ratio(warned, warned[..., -1:, :]), -1, 0))

    def area(self) -> np.ndarray:
        return np.trapezoid(self.hits, self.false_alarms)

    def at(self, chances: np.ndarray) -> Roc:
        """Where a warning goes out from these chances on."""
        ranks = self.hits.shape[-1] - 1
        dropped_bits = 23 - int(np.log2(ranks // OCTAVES))
        below_one = (_ONE >> dropped_bits) - (chances.astype(np.float32).view(np.int32) >> dropped_bits)
        return Roc(*(part[..., np.minimum(below_one + 1, ranks)] for part in self))
