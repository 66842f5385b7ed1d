"""Regimes at the ends of a forecast, where a short run may be the visible part of a long one."""

from dataclasses import replace

import numpy as np

from etesian.analysis.patterns.classification import Classification
from etesian.methods.classify.models import renumbered
from etesian.methods.classify.regimes import Regimes
from etesian.methods.events.spells import runs
from etesian.methods.statistics.contingency import ratio


def _runs(labels: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each run's label, its length, and how many of its ends are cut off."""
    firsts, lengths = runs(labels, joined)
    is_cut = np.append(~joined, True)
    is_cut[0] = True
    return labels[firsts], lengths, is_cut[firsts].astype(int) + is_cut[firsts + lengths]


class CutRuns:
    """Such a run is a regime as often as the training's runs that could have looked like it were."""

    def __init__(self, trained: Classification, samples: np.ndarray) -> None:
        model = Regimes(**trained.model)  # type: ignore[arg-type]
        self.least, self.model = int(model.least_steps), renumbered(replace(model, least_steps=1), trained.numbers)
        self.none = model.classes - 1 if trained.numbers is None else int(trained.numbers[model.classes - 1])
        label, length, _ = _runs(self.model.assign(samples), trained.times.joined)
        spare = length - np.arange(self.least)[:, None]
        # In how many ways a run shows so many steps: with one end cut off, and with both.
        ways = np.array([spare >= 0, np.maximum(spare + 1, 0)], float)
        is_own = label[:, None] == np.arange(trained.count)
        self.short = np.nan_to_num(ratio((ways * (length < self.least)) @ is_own, ways @ is_own), nan=1)
        """Cut ends less one × visible steps × classes: the chance that the whole run is too short."""

    def settled(self, samples: np.ndarray, joined: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each sample's label, and the chance that it has no regime after all."""
        label, length, cuts = _runs(self.model.assign(samples), joined)
        is_short = (length < self.least) & (label != self.none)
        doubt = np.where(is_short & (cuts > 0), self.short[cuts - 1, length.clip(max=self.least - 1), label], 0)
        return np.where(is_short & (cuts == 0), self.none, label).repeat(length), doubt.repeat(length)
