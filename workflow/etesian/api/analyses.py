"""A function for each kind of node. Keywords are those of the config, with objects in the place of names."""

import os
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd
import xarray as xr

from etesian.analysis import leaderboard as ranking
from etesian.analysis.composites import composites as composites_of
from etesian.analysis.patterns.anchors import Anchors
from etesian.analysis.patterns.result import fields_behind
from etesian.api.calls import Call, as_name, keys_that_refer
from etesian.api.fields import as_field
from etesian.api.fitted import (
    HAVE_SEEN_EVENTS,
    Features,
    Fitted,
    Forecast,
    Link,
    Patterns,
    add_composites,
    assign,
)
from etesian.api.folders import Results
from etesian.api.loading import CLASSES, load
from etesian.api.results import Events, Leaderboard, Levels, Regions
from etesian.api.solving import checked, solved, solved_as
from etesian.errors import StudyError


class Sweep(Mapping[str, Patterns]):
    """From `classify` with a list of sizes: a classification for each, by name. `link` picks the best."""

    is_one_node = True

    def __init__(self, name: str, candidates: dict[str, Patterns]) -> None:
        self.name, self._candidates = name, candidates

    def __getitem__(self, name: str) -> Patterns:
        if name not in self._candidates:
            raise KeyError(f"the sweep has no {name!r}; choose from {list(self)}")
        return self._candidates[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._candidates)

    def __len__(self) -> int:
        return len(self._candidates)

    def __repr__(self) -> str:
        return f"Sweep '{self.name}': {', '.join(self)}"


def _of_labels(labels: Any, name: str, keywords: Mapping[str, Any]) -> Patterns:
    from etesian.sources.frames import times_in
    from etesian.sources.tables.catalogue import catalogue_of

    if not isinstance(labels, pd.Series | xr.DataArray):
        raise StudyError(f"labels must be a Series by time, not a {type(labels).__name__}")
    if labels.attrs.get(HAVE_SEEN_EVENTS):
        raise StudyError("these labels were fitted to events, and would flatter any link; give the patterns themselves")
    series = labels.to_series() if isinstance(labels, xr.DataArray) else labels
    settings = checked("patterns", name, {**keywords, "method": "table", "path": "the labels"})
    times = times_in(series.index, settings.timezone)
    catalogue = catalogue_of(times, series.astype(object).reset_index(drop=True), settings)
    return solved_as(Patterns, name, settings, Call(as_input), catalogue)


def as_input(kind: str, thing: Any, fallback: str) -> Any:
    if kind == "fields":
        return as_field(thing, fallback)
    if isinstance(thing, Results):
        thing = load(thing.path)
    if kind == "patterns" and isinstance(thing, pd.Series | xr.DataArray):
        return _of_labels(thing, as_name(thing.name or "") or "labels", {})
    if kind == "patterns" and isinstance(thing, pd.DataFrame):
        raise StudyError("patterns cannot be a table; give the classification itself, or a Series of labels by time")
    if isinstance(thing, Sweep):
        raise StudyError(f"'{thing.name}' is a sweep; pick one of {list(thing)}")
    if not isinstance(thing, CLASSES[kind]):
        raise StudyError(f"{fallback} must be {CLASSES[kind].__name__} from Etesian, not {type(thing).__name__}")
    return thing


def _with_first(kind: str, data: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    """A function's first argument is the first key of its method that names a node."""
    key = next(iter(keys_that_refer(kind, keywords)), None)
    if data is None or key is None:
        return keywords
    if keywords.get(key) is not None:
        raise StudyError(f"{key} is given twice; it is the first argument")
    return keywords | {key: data}


def find_events(field: Any = None, *, name: str | None = None, **settings: Any) -> Events:
    """Find the times and sites at which a field is extreme.

    Parameters
    ----------
    field : Field, DataArray, DataFrame or Series
    name : str, optional
    **settings
        ``above`` or ``below``: a number, one with units such as ``"0 degC"``, or a percentile of each site such as
        ``"p98"``. Also ``window``, ``base``, ``months``, ``lasting`` and the config's other keys. ``weights`` may be
        a DataArray. In place of a field, ``all_of`` and ``any_of`` take other events, and so does ``extent``, as
        ``{"of": gales, "at_least": 0.2}``.

    Returns
    -------
    Events

    Examples
    --------
    >>> gales = etesian.find_events(wind, above="p98")
    >>> round(gales.rate, 2)
    0.02
    >>> list(gales.episodes)[:6]
    ['start', 'end', 'peak_time', 'peak', 'extent', 'severity']
    """
    call, weights = Call(as_input), None
    keywords = call.named("events", {"field": field, **settings})
    if isinstance(extent := keywords.get("extent"), Mapping) and "of" in extent:
        keywords["extent"] = {**extent, "of": call.add("events", extent["of"], fallback="extent.of")}
    if isinstance(array := keywords.get("weights"), xr.DataArray):
        from etesian.sources.derived.weights import weights_in

        keywords["weights"] = "the array"
        weights = weights_in([array.to_dataset(name="weights")], "weights", "the weights")
    name = name or as_name(checked("events", "events", keywords).in_words())
    return solved_as(Events, name, checked("events", name, keywords), call, weights)


def extract_features(fields: Any = None, *, method: str = "eof", name: str | None = None, **settings: Any) -> Features:
    """Describe each time step by a few numbers.

    Parameters
    ----------
    fields : mapping of names to fields, or one field
        Only the steps that all of them have are used. For ``method="focus"``, other features.
    method : {"eof", "raw", "blocks", "sammon", "autoencoder", "focus"}
    name : str, optional
    **settings
        The method's keys in the config, such as ``modes``, ``months``, ``anomaly``, ``weights`` and ``gaps``.

    Returns
    -------
    Features

    Examples
    --------
    >>> features = etesian.extract_features({"mslp": pressure}, months=[12, 1, 2], modes=5)
    >>> features.scores.sizes["feature"]
    5
    """
    call = Call(as_input)
    if isinstance(fields, xr.Dataset):
        from etesian.api.fields import field
        from etesian.sources.gridded.layout import data_variables

        fields = {variable: field(fields, variable=variable) for variable in data_variables(fields)}
    keywords = call.named("features", _with_first("features", fields, {"method": method, **settings}))
    return solved(Features, name or method, keywords, call)


def _with_anchors(keywords: dict[str, Any]) -> tuple[dict[str, Any], Anchors | None]:
    """Objects in `match` and `names` are read here, and stand there as if they were files."""
    from etesian.sources.gridded.single_map import map_in, read_map

    match, names, maps = keywords.get("match"), dict(keywords.get("names") or {}), {}
    if match is None and not names:
        return keywords, None
    for name, anchor in names.items():
        if isinstance(anchor, xr.DataArray):
            maps[str(name)], names[name] = map_in([anchor.to_dataset(name="map")], "map"), {"path": "the array"}
        elif isinstance(anchor, Mapping) and anchor.get("path"):
            maps[str(name)] = read_map(os.path.expanduser(anchor["path"]), anchor.get("variable"))
    earlier = (
        match
        if match is None or isinstance(match, Fitted)
        else load(match.path if isinstance(match, Results) else match)
    )
    return keywords | {"names": names, "match": earlier and earlier.name}, Anchors(earlier and earlier.as_saved(), maps)


def _classified(data: Any, name: str, keywords: dict[str, Any]) -> Patterns | Sweep:
    if keywords["method"] == "table" and data is not None:
        return _of_labels(data, name, keywords)
    if keywords["method"] == "assign" and keywords.get("model") is not None:
        return load(keywords.pop("model")).predict(keywords.pop("fields", {}), name=name, **keywords)
    if keywords["method"] == "assign":
        keywords = _with_first("patterns", data, keywords)
        patterns, links = as_input("patterns", keywords.pop("patterns", None), "patterns"), Call(as_input)
        links.names("links", keywords.pop("links", []), "links")
        if any(link.patterns is not patterns.content for link in links.inputs.get("links", {}).values()):
            raise StudyError(f"links must be those of '{patterns.name}'; or use the link's own predict")
        return assign(patterns, keywords.pop("fields", {}), links.inputs.get("links", {}), name, keywords)
    call, (keywords, earlier) = Call(as_input), _with_anchors(keywords)
    settings = checked("patterns", name, call.named("patterns", _with_first("patterns", data, keywords)))
    if candidates := settings.sweep(name):
        return Sweep(
            name, {label: solved_as(Patterns, label, candidates[label], call, earlier) for label in candidates}
        )
    return solved_as(Patterns, name, settings, call, earlier)


def classify(
    features: Any = None, *, method: str, name: str | None = None, composites: Any = None, **settings: Any
) -> Any:
    """Give each time step a pattern.

    Parameters
    ----------
    features : Features
        For ``"jenkinson-collison"`` a field of pressure, and for ``"table"`` a Series of classes by time.
    method : str
        ``"som"``, ``"kmeans"``, ``"targeted"`` or another of the config's.
    name : str, optional
        The method by default.
    composites : mapping of names to fields, optional
        The fields to average for each pattern. By default those that are classified.
    **settings
        The method's keys in the config, such as ``k``, ``shape``, ``events`` and ``seed``. ``match`` takes
        earlier patterns, a link, or the path of their file. In ``names``, a map may be a DataArray.

    Returns
    -------
    Patterns
        Or a Sweep of them, if ``k`` or ``shape`` is a list of sizes.

    Examples
    --------
    >>> patterns = etesian.classify(features, method="kmeans", k=4)
    >>> sorted(patterns.labels.unique().tolist())
    [1, 2, 3, 4]
    """
    found = _classified(features, name or method, {"method": method, **settings})
    if composites is not None:
        call = Call(as_input)
        call.names("fields", composites, "field")
        for patterns in found.values() if isinstance(found, Sweep) else [found]:
            add_composites(patterns.content, call.inputs.get("fields", {}))
            patterns.is_synthetic |= call.is_synthetic
    return found


def find_regions(data: Any = None, *, method: str = "kmeans", name: str = "regions", **settings: Any) -> Regions:
    """Group sites.

    Parameters
    ----------
    data : Events or a field
        Events for ``"kmeans"``, which groups sites by their extremes. A field for the other methods.
    method : {"kmeans", "consensus", "shapes"}
    name : str, optional
    **settings
        The method's keys in the config, such as ``k``, or the ``path`` of the shapes.

    Returns
    -------
    Regions

    Examples
    --------
    >>> zones = etesian.find_regions(gales, k=3)
    >>> zones.table.region.nunique()
    3
    """
    call = Call(as_input)
    return solved(
        Regions, name, call.named("regions", _with_first("regions", data, {"method": method, **settings})), call
    )


def link(patterns: Any, events: Any, *, name: str | None = None, **settings: Any) -> Link:
    """Count events in each pattern, say how sure that is, and score the patterns on held-out years.

    Parameters
    ----------
    patterns : Patterns, Sweep, or a Series of labels by time
    events : Events
    name : str, optional
        That of the patterns by default.
    **settings
        ``regions``, ``lags``, ``by``, ``given``, ``onset`` and the other keys of a link.

    Returns
    -------
    Link

    Examples
    --------
    >>> link = etesian.link(patterns, gales, lags=[1])
    >>> bool(link.skill.brier_skill.iloc[-1] > 0), link.maps.lift_adjusted.dims
    (True, ('pattern', 'lat', 'lon'))
    """
    call = Call(as_input)
    keywords = call.named("links", {"events": events, **settings})
    if isinstance(patterns, Sweep):
        call.names("patterns", dict(patterns), "patterns")
        keywords["patterns"] = patterns.name
    else:
        keywords["patterns"] = call.add("patterns", patterns, fallback="patterns")
    return solved(Link, name or keywords["patterns"], keywords, call)


def leaderboard(links: Any) -> Leaderboard:
    """Rank links by their skill on held-out years, for each of their events.

    Parameters
    ----------
    links : list of Link, or a mapping of names to them

    Returns
    -------
    Leaderboard

    Examples
    --------
    >>> som = etesian.link(etesian.classify(features, method="som", shape=(2, 2)), gales)
    >>> sorted(etesian.leaderboard([link, som]).table.link)
    ['kmeans', 'som']
    """
    call = Call(as_input)
    call.names("links", links, "links")
    if not (named := call.inputs.get("links")):
        raise StudyError("there are no links to rank; give at least one")
    _refuse_namesakes(named)
    fields = {name: field for one in named.values() for name, field in fields_behind(one.patterns).items()}

    def explained(name: str) -> pd.DataFrame:
        patterns = named[name].patterns
        tables = [composites_of(patterns, fields, required=False).tables["explained"], patterns.tables.get("explained")]
        return pd.concat(tables).drop_duplicates("field")

    return Leaderboard("leaderboard", ranking.leaderboard(named, explained), call.is_synthetic)


def _refuse_namesakes(links: Mapping[str, Any]) -> None:
    """Links are rivals if their events have one name."""
    known: dict[str, xr.Dataset] = {}
    for one in links.values():
        for name, events in one.inputs.get("events", {}).items():
            if not known.setdefault(name, events.datasets["threshold"]).equals(events.datasets["threshold"]):
                raise StudyError(f"two different events are named '{name}'; give each its name= in find_events")


def return_levels(events: Any, *, name: str = "levels", **settings: Any) -> Levels:
    """Fit each site's peaks, for the levels that come once in so many years.

    Parameters
    ----------
    events : Events
    name : str, optional
    **settings
        ``years``, ``of`` (``"peak"``, ``"duration"`` or ``"deficit"``), ``separation``, and
        ``patterns`` to count the rarest peaks in.

    Returns
    -------
    Levels

    Examples
    --------
    >>> etesian.return_levels(gales, years=[5, 20]).maps.level.dims
    ('years', 'lat', 'lon')
    """
    call = Call(as_input)
    return solved(Levels, name, call.named("levels", {"events": events, **settings}), call)


def forecast(
    predictors: Any, targets: Any, *, method: str = "som", name: str = "forecast", **settings: Any
) -> Forecast:
    """Forecast fields from others through a joint map, and test that on held-out steps.

    Parameters
    ----------
    predictors, targets : mapping of names to fields
        Exactly two on the same sites are taken as u and v.
    method : {"som"}
    name : str, optional
    **settings
        ``test``, the period that is held out; ``shape``, ``lowpass`` and the other keys of a forecast.

    Returns
    -------
    Forecast

    Examples
    --------
    >>> fitted = etesian.forecast({"mslp": pressure}, {"wind": wind}, test={"start": 2006})
    >>> errors = fitted.errors.set_index("method").test
    >>> bool(errors["soft"] < errors["climatology"])
    True
    """
    call = Call(as_input)
    keywords = {"method": method, "predictors": predictors, "targets": targets, **settings}
    return solved(Forecast, name, call.named("forecasts", keywords), call)
