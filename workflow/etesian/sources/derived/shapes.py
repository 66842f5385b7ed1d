"""Polygons from GeoJSON, and which sites lie in them."""

import json
from pathlib import Path

import numpy as np
import shapely
from shapely.geometry import shape

from etesian.config.regions import ShapeRegions
from etesian.data.sites import Sites, east_of
from etesian.errors import StudyError, suggest

SUBCELLS = 5
"""Points along each side of a grid cell at which its share inside a shape is sampled."""


def read_shapes(path: str) -> list[tuple[dict, shapely.Geometry]]:
    """Each polygon with its properties."""
    try:
        document = json.loads(Path(path).read_bytes())
        shapes = [
            (feature.get("properties") or {}, shapely.make_valid(shape(feature.get("geometry", feature))))
            for feature in document.get("features", [document])
            if feature.get("geometry", feature)
        ]
    except (OSError, ValueError, KeyError, AttributeError, TypeError, shapely.errors.ShapelyError) as error:
        raise StudyError(f"{path} is not GeoJSON ({error}); export the shapes in that format") from None
    shapes = [(properties, geometry) for properties, geometry in shapes if geometry.area > 0]
    if not shapes:
        raise StudyError(f"{path} holds no polygon; export areas rather than lines or points")
    if np.abs(shapely.total_bounds([geometry for _, geometry in shapes])).max() > 360:
        raise StudyError(f"{path} has projected coordinates; export it in longitude and latitude (EPSG:4326)")
    return shapes


def by_property(path: str, shapes: list[tuple[dict, shapely.Geometry]], key: str) -> dict[str, list]:
    """The shapes under each value of one property."""
    groups: dict[str, list] = {}
    for properties, geometry in shapes:
        if key not in properties:
            raise StudyError(f"{path}: a shape has no property '{key}'; {suggest(key, properties)}")
        groups.setdefault(str(properties[key]), []).append((properties, geometry))
    return groups


def joined(shapes: list[tuple[dict, shapely.Geometry]]) -> shapely.Geometry:
    geometry = shapely.union_all([geometry for _, geometry in shapes])
    shapely.prepare(geometry)
    return geometry


def read_regions(path: str, settings: ShapeRegions) -> dict[str, shapely.Geometry]:
    return {name: joined(shapes) for name, shapes in by_property(path, read_shapes(path), settings.label).items()}


def contains(geometry: shapely.Geometry, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    return shapely.intersects_xy(geometry, east_of(lon, geometry.bounds[0]), lat)


def share_inside(geometry: shapely.Geometry, sites: Sites) -> np.ndarray:
    """The share of each grid cell that lies in a shape; 0 or 1 for stations."""
    if sites.grid_lat is None or sites.grid_lon is None or min(sites.grid_lat.shape) < 2:
        return contains(geometry, sites.lat, sites.lon).astype(float)
    (lat_y, lat_x), (lon_y, lon_x) = (
        [slope.ravel()[sites.cells] for slope in np.gradient(grid)] for grid in (sites.grid_lat, sites.grid_lon)
    )
    offsets = (np.arange(SUBCELLS) + 0.5) / SUBCELLS - 0.5
    inside = sum(
        contains(geometry, sites.lat + y * lat_y + x * lat_x, sites.lon + y * lon_y + x * lon_x).astype(float)
        for y in offsets
        for x in offsets
    )
    return np.asarray(inside) / SUBCELLS**2
