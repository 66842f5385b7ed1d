"""Classes cut from a plane, such as a Sammon map: of equal area, or of equal frequency."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from etesian.methods import UnfitInput
from etesian.methods.classify.models import Model
from etesian.methods.numerics.nearest import group_means


@dataclass(frozen=True)
class Squares(Model):
    """Numbered row by row from the top left. The outer squares are open."""

    shape: np.ndarray
    step: float

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        cell = np.floor(samples[:, ::-1] * [-1, 1] / self.step + self.shape / 2).clip(0, self.shape - 1).astype(int)
        return cell[:, 0] * self.shape[1] + cell[:, 1]


@dataclass(frozen=True)
class Sectors(Model):
    """Numbered outward in each sector, and anticlockwise from the x axis."""

    angles: np.ndarray
    """Where each class's sector starts."""
    radii: np.ndarray
    """Where each class starts within its sector."""

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        (angle, radius), labels = _polar(samples), np.zeros(len(samples), int)
        for label in range(self.classes):
            labels[(angle >= self.angles[label]) & (radius >= self.radii[label])] = label
        return labels


def _polar(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.arctan2(samples[:, 1], samples[:, 0]) % (2 * np.pi), np.hypot(*samples.T)


def _check_plane(samples: np.ndarray) -> None:
    if samples.shape[1] != 2:
        raise UnfitInput(
            f"these classes cut a plane, but there are {samples.shape[1]} features; use sammon, or modes: 2"
        )
    if (np.abs(samples.mean(axis=0)) > samples.std(axis=0)).any():
        raise UnfitInput("these classes are cut around zero, but the features are not centred; remove rescale")


def _finished(model: Model, samples: np.ndarray, reclassify: bool) -> Model:
    if not reclassify:
        return model
    means = group_means(samples, model.assign(samples), model.classes)
    return Model(np.where(np.isnan(means), model.centres, means))


def fit_equal_area(samples: np.ndarray, shape: tuple[int, int], step: float | None, reclassify: bool) -> Model:
    """Without a step, the lattice just covers the samples."""
    _check_plane(samples)
    step = step or float((2 * np.abs(samples).max(axis=0) / shape[::-1]).max())
    row, column = np.indices(shape).reshape(2, -1) - (np.array(shape)[:, None] - 1) / 2
    return _finished(Squares(step * np.column_stack([column, -row]), np.array(shape), step), samples, reclassify)


def fit_equal_frequency(samples: np.ndarray, sectors: int, rings: int, halve: bool, reclassify: bool) -> Model:
    """`sectors` in each quadrant. With `halve`, those beside the y axis become two, with half the rings each."""
    _check_plane(samples)
    (angle, radius), starts = _polar(samples), []
    for quadrant in range(4):
        low, high = quadrant * np.pi / 2, (quadrant + 1) * np.pi / 2
        inside = angle[(angle >= low) & (angle < high)]
        if len(inside) < sectors * rings:
            raise UnfitInput(
                f"a quadrant has {len(inside)} samples for {sectors * rings} classes; lower sectors or rings"
            )
        upright = 0 if quadrant % 2 else sectors - 1
        shares = np.union1d(np.arange(1, sectors), [upright + 0.5] * halve) / sectors
        edges = [low, *np.quantile(inside, shares), high]
        for number, (first, last) in enumerate(pairwise(edges)):
            its_rings = rings // 2 if halve and number in (upright, upright + 1) else rings
            in_sector = radius[(angle >= first) & (angle < last)]
            if not len(in_sector):
                raise UnfitInput("too many samples share one direction to cut equal sectors; lower sectors")
            starts += [(first, cut) for cut in [0, *np.quantile(in_sector, np.arange(1, its_rings) / its_rings)]]
    angles, radii = np.array(starts).T
    corners = radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    return _finished(Sectors(corners, angles, radii), samples, reclassify)


def outer_days(plane: np.ndarray, inner_share: float) -> np.ndarray:
    """All but this share of the samples nearest the centre, in standardised coordinates."""
    radius = np.linalg.norm((plane - plane.mean(axis=0)) / plane.std(axis=0), axis=1)
    return radius >= np.quantile(radius, inner_share)


def radial_decile(plane: np.ndarray) -> np.ndarray:
    """0 to 9: how far out each sample lies among those in its direction."""
    return fit_equal_frequency(plane, 3, 10, halve=False, reclassify=False).assign(plane) % 10
