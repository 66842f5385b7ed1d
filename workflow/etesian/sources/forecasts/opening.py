"""From the settings of forecast fields to those fields."""

from collections.abc import Mapping
from functools import partial

from etesian.config.definitions import code_named
from etesian.config.fields import BaseField
from etesian.config.loading import load_node
from etesian.data.field import Source
from etesian.data.forecast import ForecastField
from etesian.errors import naming
from etesian.planning.open_data import fetched_starts
from etesian.planning.user_files import user_files
from etesian.sources.given import Given
from etesian.support.lazy import LazyMapping


def open_forecast(field: BaseField, given: Given) -> ForecastField:
    return code_named(field.forecast_code())(field, given)


def open_forecasts(planned: Mapping[str, dict], records: Mapping[str, Source]) -> Mapping[str, ForecastField]:
    """Those of a job, each on use."""

    def one(name: str) -> ForecastField:
        field = load_node("fields", name, planned[name]["settings"])
        downloads = planned[name]["downloads"]
        with naming(f"fields.{name}"):
            if field.source == "ecmwf-open-data":
                downloads = list(map(str, fetched_starts(field, downloads[0])))
            return open_forecast(field, Given(user_files(field), downloads, records, forecasts=forecasts))

    forecasts = LazyMapping({name: partial(one, name) for name in planned})
    return forecasts
