"""Whether the observed events are of the kind that a link gives chances for."""

import logging
import re
from typing import Any

import numpy as np

from etesian.analysis.events.result import Events
from etesian.data.units import measure_of, spelled
from etesian.errors import StudyError

log = logging.getLogger(__name__)


def _rule(words: str) -> list[str]:
    """The events' description, without the names of their field or parts."""
    rule, *marks = words.split(", ")
    of_one = re.fullmatch(r"\S+ ((?:above|below|at) .*)", rule)
    return [of_one[1] if of_one else " ".join(rule.split()[1::2]), *marks]


def _are_alike(own: Events, observed: Events) -> bool:
    """Their limits may be written in different ways."""
    first, second = (_rule(one.settings.in_words()) for one in (own, observed))
    units = [spelled(one.record.units) for one in (own, observed)]
    if own.sign != observed.sign or first[1:] != second[1:]:
        return False
    if all(units) and units[0] != units[1]:
        is_in_own_units = own.settings.percentile is None and len(first[0].split()) == 2
        return first == second and measure_of(units[0]) == measure_of(units[1]) and not is_in_own_units
    return first == second or (
        bool(own.settings.field and observed.settings.field)
        and own.threshold.shape == observed.threshold.shape
        and np.allclose(own.threshold, observed.threshold, rtol=1e-4, equal_nan=True)
    )


def refuse_other_events(name: str, link: Any, observed: Events) -> None:
    """They may come from another record, such as a later one. A model.nc knows its events by their description."""
    learnt, given = link.datasets["maps"].attrs["events"], observed.settings.in_words()
    own = link.inputs.get("events", {}).get(link.settings.events)
    if not (_are_alike(own, observed) if own else _rule(learnt) == _rule(given)):
        both = [f" in {one.record.units}" * bool(own and one.record.units) for one in (own or observed, observed)]
        raise StudyError(
            f"observed is '{given}'{both[1]}, and '{name}' gives the chances of '{learnt}'{both[0]}; "
            "verify against events with the same rule, or link the patterns to these"
        )
    if learnt != given:
        log.info(f"'{given}' is taken for the same kind of event as '{learnt}'")
