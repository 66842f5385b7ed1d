"""Forecast fields, and the outlooks that are made from them."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import xarray as xr

from etesian.api import room
from etesian.api.analyses import as_input
from etesian.api.calls import Call, as_name, keys_that_refer, plain
from etesian.api.fields import array_settings, as_field
from etesian.api.fitted import Link, Patterns, add_composites, by_name
from etesian.api.folders import Results
from etesian.api.loading import load
from etesian.api.presenting import dates
from etesian.api.results import Outlook
from etesian.api.solving import solved
from etesian.config.base import FORECAST_FIELDS
from etesian.config.fields import BaseField, is_url
from etesian.config.loading import load_node
from etesian.data.forecast import ForecastField
from etesian.errors import StudyError, naming
from etesian.planning.user_files import user_files
from etesian.sources.forecasts.files import of_dataset
from etesian.sources.forecasts.opening import open_forecast
from etesian.sources.given import Given


class Ensemble:
    """A forecast field, with starts, leads and members. `etesian.ensemble` makes one. Its values are read on use."""

    def __init__(self, name: str, content: ForecastField) -> None:
        self.name, self.content, self.is_synthetic = name, content, content.is_synthetic

    @property
    def starts(self) -> Any:
        """As an index of dates."""
        return dates(self.content.starts).rename("start")

    def __repr__(self) -> str:
        label = " (synthetic data)" if self.is_synthetic else ""
        return f"Ensemble '{self.name}'{label}: {len(self.content.starts):,} starts, {self.content.starts.span()}"


def _new_call() -> Call:
    return Call(lambda _, thing, name: thing if isinstance(thing, Ensemble) else ensemble(thing, name=name))


def _of_source(name: str, keywords: dict[str, Any]) -> ForecastField:
    records, forecasts = Call(lambda _, thing, name: as_field(thing, name)), _new_call()
    lenders = ("field", "like") if keywords.get("source") == "analogues" else BaseField.lenders
    for key in keys_that_refer("fields", keywords).keys() & keywords.keys():
        keywords[key] = (records if key in lenders else forecasts).add("fields", keywords[key], key)
    if isinstance(terms := keywords.get("terms"), Mapping):
        keywords["terms"] = {forecasts.add("fields", term): factor for term, factor in terms.items()}
    settings = load_node("fields", name, plain(keywords))
    if settings.source == "ecmwf-open-data" or any(is_url(path) for _, path in settings.file_patterns()):
        raise StudyError("downloads are the workflow's; put this field and its outlook in a study for etesian.run")
    known, parts = (call.inputs.get("fields", {}) for call in (records, forecasts))
    with naming(f"field '{name}'"):
        return open_forecast(settings, Given(user_files(settings), [], known, room.new_folder(), parts))


def ensemble(data: Any = None, /, *, name: str | None = None, **settings: Any) -> Ensemble:
    """A forecast field for `outlook`, which calls this on any DataArray. Call it yourself to give settings.

    Parameters
    ----------
    data : DataArray, Dataset or Ensemble, optional
        With starts, leads and members. Without `data`, `source` says what to read, as in a config.
    name : str, optional
    **settings
        A field's keys in the config. ``start``, ``end`` and ``months`` pick starts.

    Returns
    -------
    Ensemble

    Examples
    --------
    >>> forecasts = etesian.ensemble(source="analogues", field=pressure, start="2008-01", end="2008-01", lead="7d")
    >>> len(forecasts.starts)
    31
    """
    carried = data.name if isinstance(data, Ensemble | xr.DataArray) else None
    name = as_name(name or carried or settings.get("variable") or settings.get("source") or "") or "forecast"
    if data is None or isinstance(data, Ensemble):
        copied = {} if data is None else {"source": "field", "field": data}
        return Ensemble(name, _of_source(name, copied | settings))
    if not isinstance(data, xr.DataArray | xr.Dataset):
        raise StudyError(
            f"a forecast needs starts and leads, which a {type(data).__name__} lacks; give a DataArray, "
            "or files as etesian.ensemble(source='files', path=..., variable=...)"
        )
    return Ensemble(name, of_dataset(*array_settings(data, name, settings)))


def outlook(link: Any = None, fields: Any = None, *, name: str = "outlook", **settings: Any) -> Outlook:
    """The chances of patterns and events from ensemble forecasts, and their verification.

    Parameters
    ----------
    link : Link, Patterns, or the path of their ``model.nc``
        None to score a ``target`` alone.
    fields : mapping, or one forecast
        For each training field's name, a DataArray with starts, leads and members, or an `ensemble`.
    name : str, optional
    **settings
        ``observed`` (events to verify against), ``target``, ``remove_bias`` (True, or hindcasts as in `fields`),
        ``lagged``, ``gaps``, and the ``start``, ``end`` and ``months`` that pick starts.

    Returns
    -------
    Outlook

    Examples
    --------
    >>> found = etesian.outlook(link, {"mslp": forecasts}, observed=gales)
    >>> list(found.events)[:6]
    ['start', 'lead', 'time', 'region', 'probability', 'climatology']
    """
    keywords = {key: value for key, value in settings.items() if value is not None}
    origin = next(
        (one for one in (link, keywords.pop("model", None), keywords.pop("patterns", None)) if one is not None), None
    )
    origin = (
        load(origin.path if isinstance(origin, Results) else origin)
        if isinstance(origin, str | PathLike | Results)
        else origin
    )
    if origin is not None and not isinstance(origin, Link | Patterns):
        raise StudyError(f"link must be a Link, Patterns or the path of their model.nc, not {type(origin).__name__}")
    call, forecasts = Call(as_input), _new_call()
    if origin is not None:
        keywords["link" if isinstance(origin, Link) else "patterns"] = origin
        patterns = add_composites(origin.content.patterns if isinstance(origin, Link) else origin.content)
        for key, given in (("fields", fields), ("remove_bias", keywords.get("remove_bias"))):
            if given is not None and not isinstance(given, bool):
                named = by_name(given, patterns.fields)
                keywords[key] = forecasts.standing_in(named, "" if key == "fields" else "hindcast_")
    elif fields is not None:
        raise StudyError("fields go with a link or patterns; give one, or name the forecast as target")
    if "target" in keywords:
        keywords["target"] = forecasts.add("fields", keywords["target"], "target")
    keywords = call.named("outlooks", keywords)
    call.inputs[FORECAST_FIELDS], call.is_synthetic = (
        forecasts.inputs.get("fields", {}),
        call.is_synthetic or forecasts.is_synthetic,
    )
    return solved(Outlook, name, keywords, call)
