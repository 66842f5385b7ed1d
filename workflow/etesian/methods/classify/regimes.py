"""Weather regimes: clusters with an index of their strength, and a class for times without one."""

from dataclasses import dataclass

import numpy as np

from etesian.methods.classify.kmeans import kmeans
from etesian.methods.classify.models import Model, numbered
from etesian.methods.events.spells import runs


@dataclass(frozen=True)
class Regimes(Model):
    mean: np.ndarray
    spread: np.ndarray
    least_index: float
    least_steps: int

    @property
    def classes(self) -> int:
        return len(self.centres) + 1

    def class_names(self) -> list[str]:
        return [*numbered(len(self.centres)), "none"]

    def index(self, samples: np.ndarray) -> np.ndarray:
        """Each sample's projection on each regime's anomaly, in standard deviations of the training data."""
        return (samples - self.mean) @ (self.centres - self.mean).T / self.spread

    def assign(self, samples: np.ndarray, joined: np.ndarray | None = None) -> np.ndarray:
        index, none = self.index(samples), len(self.centres)
        labels = np.where(index.max(axis=1) >= self.least_index, index.argmax(axis=1), none)
        _, lengths = runs(labels, np.ones(len(labels), bool) if joined is None else joined)
        return np.where(np.repeat(lengths, lengths) >= self.least_steps, labels, none)


def fit_regimes(samples: np.ndarray, k: int, least_index: float, least_steps: int, starts: int, seed: int) -> Regimes:
    centres, mean = kmeans(samples, k, starts, seed).by_frequency().centres, samples.mean(axis=0)
    return Regimes(centres, mean, ((samples - mean) @ (centres - mean).T).std(axis=0), least_index, least_steps)
