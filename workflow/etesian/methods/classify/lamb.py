"""Jenkinson and Collison's objective version of Lamb's weather types."""

import numpy as np

DIRECTIONS = ["N", "NE", "E", "SE", "S", "SW", "W", "NW"]
WEAK = 6
"""hPa for each 10° of latitude: with both flow and vorticity below this, the type is unclassified."""
_ROWS = ((10, (-5, 5)), (5, (-15, -5, 5, 15)), (0, (-15, -5, 5, 15)), (-5, (-15, -5, 5, 15)), (-10, (-5, 5)))


def type_names(types: int) -> list[str]:
    hybrids = [kind + direction for kind in "AC" for direction in DIRECTIONS] if types == 27 else []
    return ["A", "C", *DIRECTIONS, *hybrids, "U"]


def stencil(lat: float, lon: float) -> tuple[np.ndarray, np.ndarray]:
    """The sixteen points, row by row from the north-west."""
    north, east = np.array([(north, east) for north, row in _ROWS for east in row], float).T
    return lat + north, lon + east


def flow(pressure: np.ndarray, lat: float) -> np.ndarray:
    """Steps × westerly flow, southerly flow and cyclonic vorticity, from hPa at the stencil's points."""
    p = dict(enumerate(pressure.astype(float).T, 1))
    sine, cosine = (lambda degrees: np.sin(np.radians(degrees))), np.cos(np.radians(lat))
    far_north, north, middle, south, far_south = ((p[i] + p[i + 1]) / 2 for i in (1, 4, 8, 12, 15))
    far_west, west, east, far_east = ((p[i] + 2 * p[i + 4] + p[i + 8]) / 4 for i in (3, 4, 5, 6))
    shear = sine(lat) / sine(lat - 5) * (far_south - middle) - sine(lat) / sine(lat + 5) * (middle - far_north)
    curvature = (far_east - east - west + far_west) / (2 * cosine**2)
    # South of the equator the wind keeps low pressure on its right; a low is cyclonic on either side.
    return np.column_stack([np.sign(lat) * (south - north), np.sign(lat) * (east - west) / cosine, shear + curvature])


def classify(indices: np.ndarray, types: int) -> np.ndarray:
    """Positions in `type_names`. With eleven types, a hybrid counts as its direction."""
    westerly, southerly, vorticity = indices.T
    strength, size, cyclonic = np.hypot(westerly, southerly), np.abs(vorticity), (vorticity > 0).astype(int)
    direction = np.floor(np.degrees(np.arctan2(-westerly, -southerly)) / 45 + 0.5).astype(int) % 8
    cases = [(strength < WEAK) & (size < WEAK), size > 2 * strength, (size >= strength) & (types == 27)]
    return np.select(cases, [types - 1, cyclonic, 10 + 8 * cyclonic + direction], 2 + direction)
