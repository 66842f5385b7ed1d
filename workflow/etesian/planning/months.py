"""Which months of a field must be downloaded.

Each reader gets the field with its own months. So no node's input depends on which other nodes there are.
"""

import math

from etesian.config.base import MonthsUsed, seconds, union_of_months
from etesian.config.fields import LOWPASS_REACH, BaseField

_DAY, _SHORTEST_MONTH = 86400, 28 * 86400


def months_needed(field: BaseField, months: MonthsUsed) -> MonthsUsed:
    """What a field needs of its source, to give these months as it would from the whole year."""
    if field.months or months is None:
        return union_of_months(field.months)
    reach = LOWPASS_REACH * seconds(field.lowpass or "0s") + seconds(field.rolling or "0s") / 2
    margin = min(6, math.ceil((reach + _DAY) / _SHORTEST_MONTH)) if reach else 0
    return union_of_months((month + shift - 1) % 12 + 1 for month in months for shift in range(-margin, margin + 1))
