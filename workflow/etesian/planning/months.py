"""Which months each node reads of a field, so that the rest need not be downloaded.

Each reader gets the field with its own months. So no node's input depends on which other nodes there are.
"""

import math
from collections.abc import Iterable
from typing import Any

from etesian.config.base import seconds
from etesian.config.fields import LOWPASS_REACH, BaseField
from etesian.config.patterns import AssignedPatterns, FittedPatterns, TargetedPatterns
from etesian.config.schema import Study

Months = tuple[int, ...] | None
"""None for all."""
_DAY, _SHORTEST_MONTH = 86400, 28 * 86400


def _union(*groups: Iterable[int] | None) -> Months:
    months = {month for group in groups for month in group or range(1, 13)}
    return tuple(sorted(months)) if len(months) < 12 else None


def months_classified(study: Study, patterns: str) -> Months:
    node = study.nodes["patterns", patterns]
    if isinstance(node, FittedPatterns):
        return _union(study.described(node.features).months)
    if isinstance(node, AssignedPatterns) and not node.months:
        return months_classified(study, node.patterns)
    return _union(node.months)


def _months_of_events(events: Any) -> Months:
    if events.percentile is None:
        return _union(events.months)
    return _union(events.months, events.base and events.base.months)


def months_read(study: Study, kind: str, name: str, field: str) -> Months:
    """What a node, other than a field, reads of one of its fields."""
    node = study.nodes[kind, name]
    if kind == "events":
        return _months_of_events(node)
    if kind == "comparisons":
        events = [_months_of_events(study.events[node.events])] if node.events else []
        return _union(months_classified(study, node.patterns), *events)
    if isinstance(node, TargetedPatterns):
        behind = [node.events, *(own for other, own in study.behind("events", node.events) if other == "events")]
        return _union(*(_months_of_events(study.events[own]) for own in behind if study.events[own].field == field))
    if isinstance(node, AssignedPatterns) and node.remove_bias:
        return _union(months_classified(study, name), months_classified(study, node.patterns))
    return months_classified(study, name) if kind == "patterns" else _union(getattr(node, "months", None))


def months_needed(field: BaseField, months: Months) -> Months:
    """What a field needs of its source, to give these months as it would from the whole year."""
    if field.months or months is None:
        return _union(field.months)
    reach = LOWPASS_REACH * seconds(field.lowpass or "0s") + seconds(field.rolling or "0s") / 2
    margin = min(6, math.ceil((reach + _DAY) / _SHORTEST_MONTH)) if reach else 0
    return _union((month + shift - 1) % 12 + 1 for month in months for shift in range(-margin, margin + 1))
