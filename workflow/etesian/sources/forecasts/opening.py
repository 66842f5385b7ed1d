"""From the settings of forecast fields to those fields."""

import logging
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from etesian.config.definitions import code_named
from etesian.config.fields import BaseField, OpenDataField
from etesian.config.loading import load_node
from etesian.data.field import Source
from etesian.data.forecast import ForecastField
from etesian.errors import naming
from etesian.planning.open_data import starts_before, starts_left_out
from etesian.planning.user_files import user_files
from etesian.sources.given import Given
from etesian.support.lazy import LazyMapping

log = logging.getLogger(__name__)


def _open_data_files(name: str, field: OpenDataField, newest: Path) -> list[str]:
    files = [*starts_before(field, newest), newest]
    if others := starts_left_out(field, files):
        log.warning(
            f"fields.{name}: {len(others)} earlier starts, such as {others[-1]}, were fetched with another model, "
            "level, area, step or number of members, and are left out"
        )
    return list(map(str, files))


def open_forecast(field: BaseField, given: Given) -> ForecastField:
    return code_named(field.forecast_code())(field, given)


def open_forecasts(planned: Mapping[str, dict], records: Mapping[str, Source]) -> Mapping[str, ForecastField]:
    """Those of a job, each on use."""

    def one(name: str) -> ForecastField:
        field = load_node("fields", name, planned[name]["settings"])
        downloads = planned[name]["downloads"]
        with naming(f"fields.{name}"):
            if field.source == "ecmwf-open-data":
                downloads = _open_data_files(name, field, Path(downloads[0]))
            return open_forecast(field, Given(user_files(field), downloads, records, forecasts=forecasts))

    forecasts = LazyMapping({name: partial(one, name) for name in planned})
    return forecasts
