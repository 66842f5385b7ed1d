"""A few words on each pattern, from its own composite."""

from enum import Enum, auto

import numpy as np
import xarray as xr
from scipy import ndimage

from etesian.data.labelled import off_sites
from etesian.data.sites import EARTH_RADIUS_KM, Sites
from etesian.data.units import GRAVITY
from etesian.report.maps.background import degrees
from etesian.report.maps.frame import is_mappable, is_mesh
from etesian.report.style import shown, shown_units

KM_PER_DEGREE = np.radians(EARTH_RADIUS_KM)
FLOW_KM, NEAR_KM, WEAK_FLOW = 300, 1200, 3
"""Flow is fitted within the first, and a system counts half at the second. Flow under the third, in m/s, is weak."""
DIRECTIONS = ["north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west"]


class Role(Enum):
    PRESSURE = auto()
    HEIGHT = auto()
    TEMPERATURE = auto()


NOTABLE = {Role.PRESSURE: (2, 10), Role.HEIGHT: (20, 100)}
"""Departures in hPa or m that are worth naming, and that are strong."""
GEOPOTENTIAL = {Role.PRESSURE: 100 / 1.25, Role.HEIGHT: GRAVITY}
"""In m²/s², for each hPa or m."""


def roles(composites: xr.Dataset) -> dict[Role, str]:
    """The first grid of each kind. Pressure at the ground, which follows the terrain, is none."""
    found: dict[Role, str] = {}
    for name in composites.attrs["fields"].split():
        values, sites = off_sites(composites[name])
        values, units = shown(values, composites[name].units)
        if is_mesh(sites) and np.isfinite(values).any():
            if units == "hPa" and np.nanmin(values) > 930:
                found.setdefault(Role.PRESSURE, name)
            elif units == "m" and np.nanmin(values) > 500:
                found.setdefault(Role.HEIGHT, name)
            elif units == "°C":
                found.setdefault(Role.TEMPERATURE, name)
    return found


def _place(sites: Sites, site: int) -> str:
    return f"{degrees(round(sites.lat[site]), 'N', 'S')} {degrees(round(sites.lon[site]), 'E', 'W')}"


def _offsets(sites: Sites, lat: float, lon: float) -> tuple[np.ndarray, np.ndarray]:
    """East and north, in km."""
    return ((sites.lon - lon + 180) % 360 - 180) * np.cos(np.radians(lat)) * KM_PER_DEGREE, (
        sites.lat - lat
    ) * KM_PER_DEGREE


def _departure(name: str, anomaly: np.ndarray, nearness: np.ndarray, units: str, sites: Sites) -> str:
    site = int(np.nanargmax(np.abs(anomaly) * nearness))
    size = f"{float(f'{abs(anomaly[site]):.2g}'):g} {units}".strip()
    return f"{name} {size} {'above' if anomaly[site] > 0 else 'below'} normal near {_place(sites, site)}"


def _system(role: Role, mean: np.ndarray, anomaly: np.ndarray, nearness: np.ndarray, sites: Sites) -> str:
    """The closed low or high that departs most, where near ones count more; or else the departure that does."""
    (notable, strong), word, weight = NOTABLE[role], role.name.lower(), np.abs(anomaly) * nearness
    if abs(anomaly[np.nanargmax(weight)]) < notable:
        return f"{word} near normal"
    is_centre = np.zeros(len(mean), bool)
    for sign in (-1, 1):
        grid = np.nan_to_num(sites.on_grid(sign * mean), nan=np.inf, posinf=np.inf)
        is_peak = grid == ndimage.maximum_filter(grid, 3, mode="constant", cval=np.inf)
        is_centre |= is_peak.ravel() & (sign * anomaly >= notable)
    if not (centres := np.flatnonzero(is_centre & (weight > np.nanmax(weight) / 2))).size:
        return _departure(word, anomaly, nearness, "hPa" if role is Role.PRESSURE else "m", sites)
    centre = centres[weight[centres].argmax()]
    is_high, is_strong = anomaly[centre] > 0, abs(anomaly[centre]) >= strong
    return (
        f"{('strong ' if is_high else 'deep ') * bool(is_strong)}{'high' if is_high else 'low'} near "
        f"{_place(sites, centre)}"
    )


def _flow(role: Role, mean: np.ndarray, sites: Sites, lat: float, lon: float) -> str | None:
    """Geostrophic, from a plane that is fitted around a place. None near the equator, or off the grid."""
    east, north = (offset[np.isfinite(mean)] for offset in _offsets(sites, lat, lon))
    distance = np.hypot(east, north)
    if abs(lat) < 10 or len(distance) < 4 or not (east.min() <= 0 <= east.max() and north.min() <= 0 <= north.max()):
        return None
    weight = np.exp(-((distance / max(FLOW_KM, np.sort(distance)[3])) ** 2) / 4)
    design = np.column_stack([np.ones(len(east)), east, north]) * weight[:, None]
    _, to_east, to_north = np.linalg.lstsq(design, mean[np.isfinite(mean)] * weight)[0] / 1000
    u, v = np.array([-to_north, to_east]) * GEOPOTENTIAL[role] / (1.458e-4 * np.sin(np.radians(lat)))
    if np.hypot(u, v) < WEAK_FLOW:
        return "weak flow"
    return f"{DIRECTIONS[round(np.degrees(np.arctan2(-u, -v)) / 45) % 8]}erly flow"


def descriptions(composites: xr.Dataset, count: int, places: Sites | None = None) -> list[str]:
    """Empty for a pattern without a map. The flow is that over the middle of `places`, or else of the map."""
    role, name = next(((role, roles(composites)[role]) for role in NOTABLE if role in roles(composites)), (None, None))
    mappable = (name for name in composites.attrs["fields"].split() if is_mappable(off_sites(composites[name]).sites))
    if (name := name or next(mappable, None)) is None:
        return [""] * count
    (means, sites), units = off_sites(composites[name]), composites[name].units
    means, anomalies = shown(means, units)[0], shown(off_sites(composites[f"{name}_anomaly"]).values, units, True)[0]
    has_places = places is not None and bool(np.isfinite(places.lat).any())
    over = places if places is not None and has_places else sites
    lat, lon = float(np.nanmedian(over.lat)), float(np.nanmedian(over.lon))
    nearness = 1 / (1 + (np.hypot(*_offsets(sites, lat, lon)) / NEAR_KM) ** 2)

    def described(mean: np.ndarray, anomaly: np.ndarray) -> str:
        if not np.isfinite(anomaly).any():
            return ""
        if role is None:
            return _departure(name, anomaly, nearness, shown_units(units), sites)
        flow = _flow(role, mean, sites, lat, lon)
        where = "over the sites" if has_places else "in the middle of the map"
        return _system(role, mean, anomaly, nearness, sites) + (f", {flow} {where}" if flow else "")

    return list(map(described, means, anomalies, strict=True))
