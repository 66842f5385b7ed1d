"""Regions that the user has drawn."""

from collections.abc import Mapping

import numpy as np
import shapely

from etesian.analysis.regions.result import Regions, regions_of
from etesian.config.regions import ShapeRegions
from etesian.data.field import Source
from etesian.errors import StudyError
from etesian.sources.derived.shapes import contains


def by_polygons(settings: ShapeRegions, field: Source, given: Mapping[str, shapely.Geometry]) -> Regions:
    sites, region = field.sites, np.full(len(field.sites), -1)
    names: list[str] = []
    for name, shape in given.items():
        inside = contains(shape, sites.lat, sites.lon) & (region < 0)
        if inside.any():
            region[inside] = len(names)
            names.append(name)
    if not names:
        raise StudyError(f"no site of '{settings.field}' ({sites.describe()}) lies in a shape of {settings.path}")
    if "all" in names:
        raise StudyError(f"{settings.path} has a shape named 'all', which stands for all sites; rename it")
    return regions_of(settings, sites, region, names)
