"""How alike two steps count: which places, fields and scales the regression looks at. And how it chooses them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

NEIGHBOUR_WEIGHT = 0.5
OTHER_FIELDS = 0.55
"""Their weight, beside one that leads."""
LEAST_GAIN = 0.01
"""A setting changes only if that lowers the error by this share. Folds then mostly agree."""


class Metric(NamedTuple):
    """Features × features: the squared size of the map that they stand for, and of its gradient."""

    values: np.ndarray
    gradients: np.ndarray | None


class Block(NamedTuple):
    """One field's features."""

    name: str
    reduction: np.ndarray
    """All features × its own modes."""
    metrics: Mapping[float, Metric]
    """By the width of the focus in km, which is infinite for none."""


@dataclass(frozen=True)
class Choice:
    width: float
    leading: str = ""
    gradients: float = 0.75
    """Their share of each field's variance."""
    modes: int = 100
    """The most of each field, after the focus."""
    sharpness: float = 1.2
    """Multiplies the squared distances."""
    penalty: float = 0.25


def _view(block: Block, covariance: np.ndarray, choice: Choice) -> np.ndarray:
    """All features × its columns, whose variances add up to 1."""
    values, gradients = block.metrics.get(choice.width, block.metrics[np.inf])
    own = block.reduction.T @ covariance @ block.reduction
    metric = values / (np.vdot(values, own) + 1e-300)
    if gradients is not None:
        metric = (1 - choice.gradients) * metric + choice.gradients * gradients / (np.vdot(gradients, own) + 1e-300)
    sizes, axes = np.linalg.eigh(metric)
    root = axes * np.sqrt(sizes.clip(0))
    variances, modes = np.linalg.eigh(root.T @ own @ root)
    kept = np.flatnonzero(variances > 1e-5 * variances[-1])[::-1][: choice.modes]
    # Partial whitening lets small scales count without drowning the large ones. Gradients do some of that.
    gain = variances[kept] ** (-0.25 if gradients is None else -0.125)
    return block.reduction @ root @ modes[:, kept] * gain / np.sqrt(variances[kept] @ gain**2 + 1e-300)


def projection(blocks: Sequence[Block], covariance: np.ndarray, choice: Choice, has_neighbours: bool) -> np.ndarray:
    """From centred features to points whose distances the kernel takes."""
    weights = np.array([1 if choice.leading in ("", block.name) else OTHER_FIELDS for block in blocks])
    total = (weights @ weights) * (1 + 2 * NEIGHBOUR_WEIGHT**2 * has_neighbours)
    views = [weight * _view(block, covariance, choice) for weight, block in zip(weights, blocks, strict=True)]
    return np.hstack(views) * np.sqrt(choice.sharpness / total)


def neighbours(joined: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """For each step, those `reach` before and after it; at a gap, the last ones before that."""
    steps, firsts = np.arange(len(joined)), np.flatnonzero(np.append(True, ~joined[1:]))
    run = np.searchsorted(firsts, steps, side="right") - 1
    return np.maximum(steps - reach, firsts[run]), np.minimum(
        steps + reach, np.append(firsts[1:], len(joined))[run] - 1
    )


def with_neighbours(points: np.ndarray, joined: np.ndarray | None, reach: int, blind: int = 0) -> np.ndarray:
    """With `blind` 1, each step stands in for the one after it, and with -1 for the one before."""
    if not reach:
        return points.astype(np.float32)
    before, after = neighbours(np.zeros(len(points), bool) if joined is None else joined, reach)
    sides = (points if blind == side else points[steps] for side, steps in ((-1, before), (1, after)))
    return np.hstack([points, *(NEIGHBOUR_WEIGHT * side for side in sides)], dtype=np.float32)


def options(blocks: Sequence[Block]) -> dict[str, list[Any]]:
    """In the order in which they are settled. Each list starts with the usual value."""
    has_gradients = any(block.metrics[np.inf].gradients is not None for block in blocks)
    return {
        "width": sorted({width for block in blocks for width in block.metrics}),
        "leading": ["", *(block.name for block in blocks if len(blocks) > 1)],
        "gradients": [0.75, *[0.25] * has_gradients],
        "penalty": [0.25, 1.5, 10],
        "sharpness": [1.2, 0.4, 2.4],
        "modes": [100, *[8] * any(block.reduction.shape[1] > 10 for block in blocks)],
    }


def choose(
    values: Mapping[str, list[Any]], errors_of: Callable[[list[Choice]], list[np.ndarray]], groups: int
) -> list[Choice]:
    """One setting after another: without each group, and last with all. `errors_of` gives `nested_errors`."""
    choices, known = [Choice(values["width"][0])] * (groups + 1), dict[Choice, np.ndarray]()
    for key, alternatives in values.items():
        tried = [[replace(choice, **{key: value}) for value in alternatives] for choice in choices]
        new = [choice for choice in dict.fromkeys(one for own in tried for one in own) if choice not in known]
        for choice, errors in zip(new, errors_of(new), strict=True):
            known[choice] = np.append(errors.sum(axis=1) - errors.diagonal(), errors.trace())
        choices = [
            min(own, key=lambda one: known[one][fold] * (1 - LEAST_GAIN * (one is own[0])))
            for fold, own in enumerate(tried)
        ]
    return choices
