"""The map projection that suits a set of sites."""

from dataclasses import dataclass

import numpy as np

from etesian.report.maps.coastlines import Extent


@dataclass(frozen=True)
class Projection:
    """Lambert's conformal conic outside the tropics, stereographic around a pole, and else equidistant cylindrical.

    All are true to scale at the middle latitude, in units of a degree of latitude.
    """

    lon: float
    lat: float
    cone: float

    @classmethod
    def around(cls, extent: Extent) -> Projection:
        west, east, south, north = extent
        middle = (south + north) / 2
        if east - west > 150 and (south >= 15 or north <= -15):
            return cls(0 if east - west > 330 else (west + east) / 2, middle, np.sign(middle))
        is_conic = abs(middle) > 20 and 8 < east - west <= 150 and south * north >= 0
        return cls((west + east) / 2, middle, np.sin(np.radians(middle)) * is_conic)

    @property
    def is_polar(self) -> bool:
        return abs(self.cone) == 1

    def turn(self, lon: np.ndarray) -> np.ndarray:
        """The angle from the page's x axis to east, anticlockwise."""
        return self.cone * np.radians(lon - self.lon)

    def __call__(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.cone:
            return (lon - self.lon) * max(0.3, np.cos(np.radians(self.lat))), lat - self.lat
        here, there = (np.tan(np.radians(45 + np.clip(own, -89.99, 89.99) / 2)) for own in (self.lat, lat))
        apex = np.degrees(np.cos(np.radians(self.lat)) / self.cone)
        radius = apex * (here / there) ** self.cone
        return radius * np.sin(self.turn(lon)), apex - radius * np.cos(self.turn(lon))
