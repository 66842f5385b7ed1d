"""Which months of a field must be downloaded.

Each reader gets the field with its own months. So no node's input depends on which other nodes there are.
"""

from etesian.config.base import MonthsUsed, seconds, union_of_months, widened
from etesian.config.fields import LOWPASS_REACH, BaseField


def months_needed(field: BaseField, months: MonthsUsed) -> MonthsUsed:
    """What a field needs of its source, to give these months as it would from the whole year."""
    total = 0 if field.is_remote else seconds(field.total or "0s")  # a download widens itself
    if field.months or months is None:
        return widened(union_of_months(field.months), total)
    filters = LOWPASS_REACH * seconds(field.lowpass or "0s") + seconds(field.rolling or "0s") / 2
    return widened(months, filters + total)
