"""From a field's settings to its source."""

from etesian.config.definitions import code_named
from etesian.config.fields import BaseField
from etesian.data.field import Source
from etesian.sources.finishing import finish
from etesian.sources.given import Given


def open_source(field: BaseField, given: Given) -> Source:
    source = code_named(field.definition.code)(field, given)
    if not field.definition.selects_sites:
        from etesian.sources.derived.mapped import within_area  # SciPy's sparse matrices take time to load

        source = within_area(source, field)
    return finish(source, field)
