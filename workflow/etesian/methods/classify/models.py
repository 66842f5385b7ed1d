"""Fitted classifications: plain arrays that assign new samples."""

from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from etesian.methods.numerics.nearest import nearest


@dataclass(frozen=True)
class Model:
    centres: np.ndarray
    """A row for each class."""

    @property
    def classes(self) -> int:
        return len(self.centres)

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        """Labels from 0. `joined` says of each sample whether it directly follows the one before."""
        return nearest(samples, self.centres)[0]

    def membership(self, samples: np.ndarray) -> np.ndarray | None:
        """Samples × classes, for a model with soft membership."""
        return None

    def index(self, samples: np.ndarray) -> np.ndarray | None:
        """Samples × centres, for a model that measures how strongly each pattern is there."""
        return None

    def class_names(self) -> list[str]:
        return numbered(self.classes)

    def reordered(self, order: np.ndarray) -> Self:
        return replace(self, centres=self.centres[order])

    def by_frequency(self, samples: np.ndarray) -> Self:
        return self.reordered(np.argsort(-np.bincount(self.assign(samples), minlength=self.classes), kind="stable"))

    def arrays(self) -> dict[str, np.ndarray]:
        return {key.name: np.asarray(getattr(self, key.name)) for key in fields(self)}


class _Renumbered:
    def __init__(self, model: Model, numbers: np.ndarray) -> None:
        self.model, self.numbers = model, numbers

    def assign(self, *arguments: Any) -> np.ndarray:
        return self.numbers[self.model.assign(*arguments)]

    def index(self, samples: np.ndarray) -> np.ndarray | None:
        index = self.model.index(samples)
        return None if index is None else index[:, np.argsort(self.numbers[: index.shape[1]])]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.model, name)


def renumbered(model: Model, numbers: np.ndarray | None) -> Any:
    """A model that gives each of its classes the label in `numbers`."""
    return model if numbers is None else _Renumbered(model, numbers)


def numbered(count: int) -> list[str]:
    return [str(number + 1) for number in range(count)]


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


def squared_distances(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.maximum((one**2).sum(axis=1)[:, None] - 2 * one @ other.T + (other**2).sum(axis=1), 0)


def confusion(one: np.ndarray, other: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(one * size + other, minlength=size * size).reshape(size, size)


def adjusted_rand(one: np.ndarray, other: np.ndarray) -> float:
    """scikit-learn has this too, but importing it costs a job two seconds."""
    table = confusion(one, other, int(max(one.max(), other.max())) + 1).astype(float)
    both, rows, columns, every = ((n * (n - 1)).sum() for n in (table, table.sum(1), table.sum(0), table.sum()))
    chance, most = rows * columns / every, (rows + columns) / 2
    return float((both - chance) / (most - chance)) if most > chance else 1.0
