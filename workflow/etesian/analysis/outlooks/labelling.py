"""Each member's pattern at each lead."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from etesian.analysis.outlooks.batches import Arrays, Batch
from etesian.analysis.outlooks.bias import Bias
from etesian.analysis.outlooks.extents import Extent
from etesian.analysis.outlooks.regimes import CutRuns
from etesian.analysis.outlooks.sampling import Sampled, Sampler
from etesian.analysis.outlooks.soundness import foreign_starts, refuse_far
from etesian.analysis.patterns.folds import fold_arrays
from etesian.config.definitions import code_named
from etesian.data.field import array_digest
from etesian.errors import StudyError
from etesian.methods.classify.models import Model, renumbered
from etesian.methods.classify.regimes import Regimes


class Doubt(NamedTuple):
    """Of regimes that an end of the forecast cuts short."""

    chance: np.ndarray
    """For each label, that it should be `otherwise`."""
    otherwise: int


@dataclass(frozen=True)
class Labelled:
    """The arrays are starts × members × leads."""

    batch: Batch
    labels: np.ndarray
    """From 0; -1 where a member has none."""
    is_unusual: np.ndarray
    notes: list[str]
    doubt: Doubt | None
    extents: list[Extent]


class Labeller:
    def __init__(self, sampler: Sampler, bias: Bias | None, leaves_year_out: bool) -> None:
        self.sampler, self.trained, self.bias = sampler, sampler.trained, bias
        self.leaves_year_out = leaves_year_out and self.trained.fold_labels is not None
        arrays = [self.trained.labels, *(self.trained.model[key] for key in sorted(self.trained.model))]
        self.digest, self.fold = [array_digest(*arrays), self.leaves_year_out], cache(self._fold)
        has_regimes = self.trained.attrs.get("model") == Regimes.__name__
        self.cut_runs = CutRuns(self.trained, sampler.classifier.training_samples()) if has_regimes else None

    def _fold(self, number: int) -> Model:
        patterns = self.sampler.patterns
        if number < 0:
            return self.sampler.classifier.model
        if "folds" not in patterns.datasets:
            raise StudyError(
                "these patterns have seen the events of some of the starts, and a model.nc lacks the fits without "
                "them; verify with link in place of model, or set start after the training"
            )
        model = code_named(patterns.settings.definition.model)(**fold_arrays(patterns.datasets["folds"], number))
        return renumbered(model, self.trained.numbers)

    def _folds(self, stamps: np.ndarray) -> np.ndarray:
        """For each step, the fit that has not seen its events; -1 for that to all years."""
        if not self.leaves_year_out:
            return np.full(len(stamps), -1)
        step = self.trained.times.containing(self.sampler.clock.at(stamps))
        return np.where(step >= 0, self.sampler.patterns.datasets["regression"]["group"].values[step], -1)

    def _piece(self, sampled: Sampled, bias: np.ndarray | None) -> Arrays:
        is_present, stamps = sampled.is_present, sampled.batch.stamps
        samples = (sampled.values if bias is None else sampled.values - bias[:, None])[is_present]
        follows = np.diff(stamps, axis=1, prepend=0)[:, None] == self.sampler.clock.step
        joined = (follows & np.roll(is_present, 1, axis=2) & (np.arange(stamps.shape[1]) > 0))[is_present]
        folds = np.broadcast_to(self._folds(stamps.ravel()).reshape(stamps.shape)[:, None], is_present.shape)[
            is_present
        ]
        own, member = np.empty(len(samples), np.int16), np.nonzero(is_present)[0]
        for fold in np.unique(folds).tolist():
            # A member's neighbouring steps come along, whichever year they are of.
            rows = np.isin(member, member[folds == fold]) if self.leaves_year_out else slice(None)
            own[folds == fold] = self.fold(fold).assign(samples[rows], joined[rows])[folds[rows] == fold]
        labels, (farness, doubt) = np.full(is_present.shape, -1, np.int16), np.zeros((2, *is_present.shape), np.float32)
        if len(samples):
            labels[is_present], farness[is_present] = own, self.sampler.farness(samples, own)
            if self.cut_runs:
                labels[is_present], doubt[is_present] = self.cut_runs.settled(samples, joined)
        return {"labels": labels, "farness": farness} | ({"doubt": doubt} if self.cut_runs else {})

    def labelled(self, sampled: Sampled) -> Labelled:
        bias, batch = self.bias.of(sampled) if self.bias else None, sampled.batch
        origin = [sampled.origin, self.digest, None if bias is None else array_digest(bias)]
        piece = self.sampler.workspace.remember(origin, lambda: self._piece(sampled, bias))
        refuse_far(batch, piece["farness"])
        is_unusual = piece["farness"] > 1 + 1e-4
        if not (self.bias and self.bias.reaches_outside):
            if foreign := foreign_starts(batch, sampled.foreignness, sampled.is_present):
                raise StudyError(foreign)
            is_unusual |= sampled.is_unusual
        doubt = Doubt(piece["doubt"], self.cut_runs.none) if self.cut_runs else None
        return Labelled(batch, piece["labels"], is_unusual, sampled.notes, doubt, sampled.extents())


def with_earlier_members(batches: list[Labelled], lag: int) -> list[Labelled]:
    """Each start alone, with the members of those up to `lag` seconds before it on its own steps."""
    rows = sorted(
        ((start, one, row) for one in batches for row, start in enumerate(one.batch.starts)), key=lambda own: own[0]
    )
    starts, found = np.array([start for start, _, _ in rows]), []
    for place, (start, one, row) in enumerate(rows):
        stamps, labels, is_unusual, doubts = one.batch.stamps[row], [], [], []
        for _, earlier, its_row in rows[np.searchsorted(starts, start - lag) : place + 1]:
            theirs = earlier.batch.stamps[its_row]
            step = np.searchsorted(theirs, stamps).clip(max=len(theirs) - 1)
            is_shared = (theirs[step] == stamps) & (one.labels[row] >= 0).any(axis=0)
            labels.append(np.where(is_shared, earlier.labels[its_row][:, step], -1))
            is_unusual.append(is_shared & earlier.is_unusual[its_row][:, step])
            if earlier.doubt:
                doubts.append(is_shared * earlier.doubt.chance[its_row][:, step])
        doubt = one.doubt._replace(chance=np.vstack(doubts)[None]) if one.doubt else None
        batch = replace(one.batch, starts=np.array([start]), stamps=stamps[None])
        found.append(Labelled(batch, np.vstack(labels)[None], np.vstack(is_unusual)[None], one.notes, doubt, []))
    return found
