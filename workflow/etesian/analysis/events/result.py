"""Events: their record, and the field or the parts that they stem from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from etesian.analysis.result import Result
from etesian.config.events import EventsNode
from etesian.data.event_record import EventRecord
from etesian.data.field import Field
from etesian.data.labelled import site_values


def judged_field(settings: EventsNode, field: Field) -> Field:
    """What the threshold applies to."""
    if not settings.area_mean:
        return field
    from etesian.sources.derived.means import mean_series

    return mean_series(field, field.sites.area)


@dataclass(eq=False)
class Events(Result):
    record: EventRecord

    @cached_property
    def threshold(self) -> np.ndarray:
        return site_values(self.datasets["threshold"]["threshold"], self.record.sites)

    @property
    def parts(self) -> list[Events]:
        return [self.inputs["events"][name] for name in self.settings.all_of or []]

    @property
    def source(self) -> Field:
        """The field that the settings name."""
        return self.inputs["fields"][self.settings.field]

    @cached_property
    def field(self) -> Field:
        return judged_field(self.settings, self.source)
