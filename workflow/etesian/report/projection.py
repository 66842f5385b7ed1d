"""The map projection that suits a set of sites."""

from dataclasses import dataclass

import numpy as np

from etesian.report.coastlines import Extent


@dataclass(frozen=True)
class Projection:
    """Lambert's conformal conic for a region outside the tropics, and else equidistant cylindrical.

    Both are true to scale at the middle latitude, in units of a degree of latitude.
    """

    lon: float
    lat: float
    cone: float

    @classmethod
    def around(cls, extent: Extent) -> "Projection":
        west, east, south, north = extent
        middle = (south + north) / 2
        is_conic = abs(middle) > 20 and 8 < east - west <= 150 and south * north >= 0
        return cls((west + east) / 2, middle, np.sin(np.radians(middle)) * is_conic)

    def turn(self, lon: np.ndarray) -> np.ndarray:
        """The angle from the page's x axis to east, anticlockwise."""
        return self.cone * np.radians(lon - self.lon)

    def __call__(self, lon: np.ndarray, lat: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.cone:
            return (lon - self.lon) * max(0.3, np.cos(np.radians(self.lat))), lat - self.lat
        here, there = (np.tan(np.radians(45 + np.clip(own, -89.99, 89.99) / 2)) for own in (self.lat, lat))
        apex = np.degrees(1 / np.tan(np.radians(self.lat)))
        radius = apex * (here / there) ** self.cone
        return radius * np.sin(self.turn(lon)), apex - radius * np.cos(self.turn(lon))
