"""Maps as a few numbers, which the page's script draws."""

import math
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.colors import to_hex
from scipy import ndimage
from scipy.spatial import KDTree

from etesian.data.labelled import off_sites
from etesian.data.sites import Sites
from etesian.report.maps.frame import Frame, is_mesh
from etesian.report.maps.panels import contour_levels
from etesian.report.style import Scale, shown

SIDE, EMPTY = 1000, 255
"""A map is so many units wide. Its values are bytes, of which the last marks none."""


def _placed(frame: Frame, points: np.ndarray) -> list[int | None]:
    """x and y in turn, from the top left; None lifts the pen."""
    units = (points - [frame.xlim[0], frame.ylim[1]]) * [1, -1] * SIDE / np.ptp(frame.xlim)
    rounded = units.clip(-SIDE, 2 * SIDE * max(1, frame.aspect)).round().ravel().tolist()
    return [None if math.isnan(value) else int(value) for value in rounded]


def _outline(frame: Frame) -> dict[str, Any]:
    coast = frame.coast[
        np.abs(np.diff((frame.coast * 250 / np.ptp(frame.xlim)).round(), axis=0, prepend=np.nan)).sum(axis=1) != 0
    ]
    return {"height": round(SIDE * frame.aspect), "coast": _placed(frame, coast)}


def _as_bytes(maps: np.ndarray) -> dict[str, Any]:
    low, high = (
        float(end(maps[np.isfinite(maps)], initial=side * np.inf)) for end, side in ((np.min, 1), (np.max, -1))
    )
    low, step = (low, (high - low) / (EMPTY - 1) or 1) if high >= low else (0, 1)
    return {
        "low": low,
        "step": step,
        "maps": np.nan_to_num(((maps - low) / step).round(), nan=EMPTY).astype(int).tolist(),
    }


def _rasters(frame: Frame, sites: Sites, columns: int, *sets: np.ndarray) -> list[np.ndarray]:
    """For each set of maps. Beyond the grid a pixel takes the nearest value, so that the page can cut a clean edge."""
    points, pixels = np.dstack(frame.corners(sites)), frame.pixels(columns).reshape(-1, 2)
    nearest = np.unravel_index(KDTree(points.reshape(-1, 2)).query(pixels)[1], points.shape[:2])
    # Around its nearest point, the grid is taken to be straight.
    used, which = np.unique(np.ravel_multi_index(nearest, points.shape[:2]), return_inverse=True)
    slopes = np.stack(np.gradient(points, axis=(0, 1)), axis=-1).reshape(-1, 2, 2)[used]
    offsets = (np.linalg.pinv(slopes)[which] @ (pixels - points[nearest])[..., None])[..., 0].T
    places = (nearest + offsets.clip(-1, 1)).clip(0, np.array(points.shape[:2])[:, None] - 1)

    def raster(grid: np.ndarray) -> np.ndarray:
        between = ndimage.map_coordinates(grid, places, order=3 if np.isfinite(grid).all() else 1, mode="nearest")
        return np.where(np.isnan(between), grid[nearest], between)

    return [np.array([raster(grid) for grid in sites.on_grid(maps).astype(float)]) for maps in sets]


def embedded_maps(
    values: np.ndarray, sites: Sites, scale: Scale, label: str, cells: int, lines: xr.DataArray | None = None
) -> dict[str, Any]:
    frame, levels = Frame(sites), scale.norm.boundaries
    inside = np.concatenate(
        [[levels[0] - 1e-9 * np.ptp(levels)], (levels[1:] + levels[:-1]) / 2, [levels[-1] + 1e-9 * np.ptp(levels)]]
    )
    found = _outline(frame) | {
        "label": label,
        "levels": levels.tolist(),
        "extend": scale.norm.extend,
        "colours": list(map(to_hex, scale.colours(scale.norm(inside)))),
    }
    if not is_mesh(sites):
        return found | {"points": _placed(frame, np.column_stack([frame.x, frame.y])), "values": _as_bytes(values)}
    columns = int(np.clip(np.sqrt(cells / len(values) / frame.aspect), 12, 72))
    found |= {"columns": columns, "edge": _placed(frame, frame.outline)}
    if lines is not None and off_sites(lines).sites.digest == sites.digest:
        heights, units = shown(off_sites(lines).values, lines.units)
        if np.nanmax(heights) > np.nanmin(heights):
            interval = float(np.diff(contour_levels(heights))[0])
            shades, contoured = map(_as_bytes, _rasters(frame, sites, columns, values, heights))
            note = f"Lines: mean {lines.name}, every {interval:g} {units}".strip()
            return found | {"values": shades, "lines": contoured | {"interval": interval}, "note": note}
    return found | {"values": _as_bytes(*_rasters(frame, sites, columns, values))}


def embedded_points(sites: Sites) -> dict[str, Any]:
    frame = Frame(sites)
    return _outline(frame) | {"points": _placed(frame, np.column_stack([frame.x, frame.y]))}
