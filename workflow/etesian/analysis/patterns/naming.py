"""Names for patterns, each tied to a day or a map, so that it finds its pattern whatever the numbers are."""

import logging
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from etesian.analysis.patterns.anchors import Anchors
from etesian.analysis.patterns.anomalies import class_anomalies, map_correlation
from etesian.analysis.patterns.classification import Classification
from etesian.analysis.patterns.matching import NO_REGIME, relabelled
from etesian.analysis.patterns.result import Patterns, fields_behind
from etesian.config.base import Place
from etesian.config.names import MapAnchor
from etesian.data.field import Source
from etesian.data.sites import Sites
from etesian.data.units import conversion
from etesian.errors import StudyError, naming
from etesian.methods.statistics.contingency import ratio
from etesian.sources.derived.interpolation import interpolation, nearest
from etesian.sources.gridded.single_map import SingleMap

log = logging.getLogger(__name__)
LEAST_LIKENESS = 0.3
"""A map's correlation with its pattern; or the departure at a place, as a share of the pattern's largest."""


def _on_day(found: Classification, day: str) -> int:
    labels = found.labels[found.times.date == int(day.replace("-", ""))]
    if not len(labels):
        raise StudyError(f"{day} is not among the classified steps, {found.times.in_words()}; choose a day that is")
    if found.names[label := int(np.bincount(labels).argmax())] == NO_REGIME:
        raise StudyError(f"{day} has no regime; choose a more typical day")
    return label


def _at_places(anchor: MapAnchor, anomalies: np.ndarray, sites: Sites) -> np.ndarray:
    """For each pattern, the mean of its departures in the wanted directions, if each goes its way."""

    def at(place: Place) -> np.ndarray:
        matrix = nearest(sites, np.array([place.lat]), np.array([place.lon]))
        if not matrix.nnz:
            raise StudyError(f"{place.lat:g}, {place.lon:g} lies outside the field ({sites.describe()}); move it")
        return anomalies[:, matrix.indices[0]]

    wanted = [sign * at(place) for sign, place in ((1, anchor.high), (-1, anchor.low)) if place]
    departure = np.where(np.min(wanted, axis=0) > 0, np.mean(wanted, axis=0), 0)
    return departure / np.fmax.reduce(np.abs(anomalies), axis=1)


def _like_map(picture: SingleMap, anomalies: np.ndarray, field: Source) -> np.ndarray:
    """A map that lies nearer the field's mean than zero is a whole field, and else a departure."""
    matrix = interpolation(picture.sites, field.sites)
    values = np.where(matrix.sum(axis=1) > 0, matrix @ picture.values, np.nan)
    gain, offset = conversion(picture.units, field.meta.units)
    steps = np.unique(np.linspace(0, len(field.times) - 1, 1000).astype(int))
    batches = (field.read(steps[rows]) for rows in field.batches(len(steps)))
    mean = ratio(*np.sum([(np.nansum(own, axis=0, dtype=float), (~np.isnan(own)).sum(axis=0)) for own in batches], 0))
    departure = min(gain * values, gain * values + offset - mean, key=lambda own: np.nanmean(own**2))
    return map_correlation(anomalies, departure, field.sites.area)


def named(patterns: Patterns, given: Anchors) -> Patterns:
    found, anchors = patterns.classification, patterns.settings.names
    taken: dict[int, str] = {}
    for name, day in anchors.items():
        if isinstance(day, str):
            with naming(f"names.{name}"):
                if (other := taken.setdefault(_on_day(found, day), name)) != name:
                    raise StudyError(f"{day} has the same pattern as the day of '{other}'; choose another day, or k")
    if by_map := {name: anchor for name, anchor in anchors.items() if not isinstance(anchor, str)}:
        fields, likeness, anomalies = fields_behind(patterns), [], {}
        for name, anchor in by_map.items():
            with naming(f"names.{name}"):
                if (key := anchor.field or patterns.fields[0]) not in patterns.fields:
                    raise StudyError(f"field must be one that the patterns classify: {patterns.fields}")
                if key not in anomalies:
                    anomalies[key] = class_anomalies(found, fields[key])[0]
                own, field = anomalies[key], fields[key]
                likeness.append(
                    _like_map(given.maps[name], own, field) if anchor.path else _at_places(anchor, own, field.sites)
                )
        free = [label for label, name in enumerate(found.names) if label not in taken and name != NO_REGIME]
        if len(free) < len(by_map):
            raise StudyError(f"names has {len(anchors)} names for {len(free) + len(taken)} patterns; remove some")
        scores = np.nan_to_num(np.array(likeness)[:, free], nan=-1)
        fitting = linear_sum_assignment(np.where(scores >= LEAST_LIKENESS, scores, 0), maximize=True)
        for name, row, column in zip(by_map, *fitting, strict=True):
            if scores[row, column] >= LEAST_LIKENESS:
                taken[free[column]] = name
            else:
                log.warning(f"no pattern is named '{name}', since none that is left looks like it; see the composites")
    names = [taken.get(label, name) for label, name in enumerate(found.names)]
    if len(set(names)) < len(names):
        raise StudyError(f"names would give two patterns one name, in {names}; choose others")
    result = relabelled(patterns, replace(found, names=names))
    if "match" in result.tables:
        result.tables = {**result.tables, "match": result.tables["match"].assign(name=names)}
    return result
