"""Each step's place on a Sammon map."""

import logging
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pandas as pd

from etesian.analysis.features.linear import Projector, Reduction, linear_features, of_modes
from etesian.analysis.features.preparing import Prepared
from etesian.analysis.features.result import Features
from etesian.config.features import SammonFeatures
from etesian.data.field import Field
from etesian.data.labelled import one_row
from etesian.methods.reduction.eof import leading_modes
from etesian.methods.reduction.sammon import SammonMap, fit_sammon, shepard_pairs

log = logging.getLogger(__name__)
MAPPED_IN_FULL = 500


def by_sammon(settings: SammonFeatures, fields: Mapping[str, Field]) -> Features:
    def reduce(name: str, prepared: Prepared) -> Reduction:
        sites = prepared.kept.sum()
        modes = leading_modes(prepared.blocks, fraction=1 if sites <= MAPPED_IN_FULL else settings.variance)
        # Distances on the map are RMS differences, and so do not depend on the number of sites.
        return of_modes(name, modes, divisor=np.sqrt(sites))

    linear = linear_features(settings, fields, reduce)
    found = fit_sammon(linear.scores, settings.max_samples)
    log.info(f"the map's stress is {found.stress:.4f}")
    stress = {"stress": found.stress, "landmark_stress": found.landmark_stress, "landmarks": len(found.map.counts)}
    tables = {"stress": one_row(stress), "shepard": pd.DataFrame(shepard_pairs(linear.scores, found.embedding))}
    dataset = linear.dataset.rename(feature="input", scores="inputs").assign(
        scores=(("time", "feature"), found.embedding),
        landmarks=(("landmark", "input"), found.map.landmarks),
        places=(("landmark", "feature"), found.map.places),
        counts=("landmark", found.map.counts),
    )
    dataset = dataset.assign_coords(feature=["x", "y"]).assign_attrs(stress)
    return Features(settings, {**linear.tables, **tables}, {"features": dataset})


class Placer(Projector):
    """Places new steps on the fixed map."""

    @cached_property
    def map(self) -> SammonMap:
        return SammonMap(*(self.model[key].values for key in ("landmarks", "places", "counts")))

    def finished(self, scaled: np.ndarray) -> np.ndarray:
        return self.map.place(scaled.reshape(-1, scaled.shape[-1])).reshape(*scaled.shape[:2], 2)
