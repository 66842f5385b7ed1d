"""Heights and temperatures rise everywhere as the climate warms. That is no change of circulation."""

from dataclasses import dataclass

import numpy as np

from etesian.data.field import Meta
from etesian.data.times import Times
from etesian.data.units import is_height_or_temperature
from etesian.methods.statistics.contingency import ratio
from etesian.methods.statistics.slow import slow_part


def rises_with_warming(meta: Meta) -> bool:
    return is_height_or_temperature(meta.units) and meta.quantity != "precipitation" and meta.kind != "total"


@dataclass(frozen=True)
class DomainMean:
    """Of one field, at each step."""

    times: Times
    values: np.ndarray

    def departure(self, trained: DomainMean) -> np.ndarray:
        """From the training's mean of the same month."""
        months = trained.times.month
        return (
            self.values
            - ratio(np.bincount(months, trained.values, 13), np.bincount(months, None, 13))[self.times.month]
        )

    def _slow(self, values: np.ndarray) -> np.ndarray:
        return slow_part(self.times.seconds, self.times.step, values)

    def whole_shift(self, trained: DomainMean) -> np.ndarray:
        return self._slow(self.departure(trained))

    def added_shift(self, trained: DomainMean) -> np.ndarray:
        """Beyond the training's own on the same dates, so that the training's weather keeps its patterns."""
        own, moments = _moments(self.times), _moments(trained.times)
        place = np.searchsorted(moments, own).clip(max=len(moments) - 1)
        return self._slow(np.where(moments[place] == own, self.values - trained.values[place], self.departure(trained)))


def _moments(times: Times) -> np.ndarray:
    """The same in any calendar."""
    return times.date * 86_400 + times.seconds % 86_400 * (times.step < 86_400)
