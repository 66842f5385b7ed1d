"""The map projection that suits a set of sites."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyproj

from etesian.report.maps.coastlines import Extent

NARROWEST = 72.5
"""Beyond this latitude, a cylindrical map is squeezed no further."""


@dataclass(frozen=True)
class Projection:
    """Lambert's conformal conic outside the tropics, stereographic around a pole, and else equidistant cylindrical.

    All are true to scale at the middle latitude, in units of a degree of latitude.
    """

    lon: float
    lat: float
    cone: float

    @classmethod
    def around(cls, extent: Extent, kind: str = "auto") -> Projection:
        west, east, south, north = extent
        middle = (south + north) / 2
        if kind == "polar" or (kind == "auto" and east - west > 150 and (south >= 15 or north <= -15)):
            return cls(0 if east - west > 330 else (west + east) / 2, middle, np.sign(middle))
        suits_cone = abs(middle) > 20 and 8 < east - west <= 150 and south * north >= 0
        is_conic = kind == "conic" or (kind == "auto" and suits_cone)
        return cls((west + east) / 2, middle, np.sin(np.radians(middle)) * is_conic)

    @property
    def is_polar(self) -> bool:
        return abs(self.cone) == 1

    def turn(self, lon: np.ndarray) -> np.ndarray:
        """The angle from the page's x axis to east, anticlockwise."""
        return self.cone * np.radians(lon - self.lon)

    @cached_property
    def _proj(self) -> pyproj.Proj:
        shape: dict[str, Any]
        if self.is_polar:
            shape = {"proj": "stere", "lat_0": 90 * self.cone, "lat_ts": self.lat}
        elif self.cone:
            shape = {"proj": "lcc", "lat_0": self.lat, "lat_1": self.lat}
        else:
            shape = {"proj": "eqc", "lat_0": self.lat, "lat_ts": min(abs(self.lat), NARROWEST)}
        # `over` lets longitudes run on past the far side of the globe.
        return pyproj.Proj(**shape, R=np.degrees(1), over=True)

    def __call__(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        east, north = np.broadcast_arrays(lon - self.lon, np.clip(lat, -89.99, 89.99))
        x, y = self._proj(east, north)
        return np.asarray(x), np.asarray(y)
