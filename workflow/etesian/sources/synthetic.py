"""Generated weather with planted regimes. It is no observation of anything.

Pressure is a sum of plane waves, whose amplitudes follow a persistent chain of regimes plus red noise.
Wind is geostrophic, from the waves' exact gradient. Each year and each day draws from its own seed, so
values do not depend on the period or on how it is read.
"""

from typing import Any

import numpy as np

from etesian.config.base import seconds
from etesian.config.fields import SyntheticField
from etesian.data.field import Meta, Source
from etesian.data.sites import select_sites
from etesian.data.times import DAY, HOUR, Times
from etesian.sources.given import Given

WAVES, LONG_WAVES = 48, 12
METRES_PER_DEGREE = 111e3
DENSITY_TIMES_CORIOLIS = 1.2 * 1e-4
VEERING = 30
"""Degrees by which currents turn clockwise from the wind."""
NOISE_MEMORY = 0.7
"""Correlation of the red noise from one day to the next."""

# Units, mean, seasonal amplitude, change per degree north, change per Pa of anomaly, local noise.
_VARIABLES = {
    "pressure": ("Pa", 101500, 250, -20, 1, 20),
    "height": ("m", 5600, -110, -11, 0.09, 2),
    "temperature": ("K", 278, -8, -0.5, 0.001, 0.3),
    "wind_u": ("m/s", 0, 0, 0, 0, 1),
    "wind_v": ("m/s", 0, 0, 0, 0, 1),
    "wind_speed": ("m/s", 0, 0, 0, 0, 1),
    "radiation": ("W m-2", 0, 0, 0, 0, 0),
    "current_u": ("m/s", 0, 0, 0, 0, 1),
    "current_v": ("m/s", 0, 0, 0, 0, 1),
    "regime": ("1", 0, 0, 0, 0, 0),
    "precipitation": ("mm/day", 0, 0, 0, 0, 0),
}


def _clear_sky(times: Times, lat: np.ndarray, lon: np.ndarray) -> np.ndarray:
    declination, lat = -0.409 * np.cos(2 * np.pi * (times.phase[:, None] + 0.028)), np.radians(lat)
    angle = 2 * np.pi * (times.seconds[:, None] % DAY / DAY - 0.5) + np.radians(lon)
    return 1050 * np.maximum(np.sin(lat) * np.sin(declination) + np.cos(lat) * np.cos(declination) * np.cos(angle), 0)


class SyntheticSource(Source):
    def __init__(self, field: SyntheticField) -> None:
        self.field, area = field, field.area
        lat = np.linspace(area.south, area.north, field.shape[0])
        lon = np.linspace(area.west, area.unbroken_east, field.shape[1])
        self.sites = select_sites(lat, lon, None, area, field.stride).sites
        first, last = (
            np.datetime64(field.start[:7], "s"),
            (np.datetime64(field.end[:7]) + np.timedelta64(1, "M")).astype("datetime64[s]"),
        )
        self.times = Times(np.arange(first.astype(np.int64), last.astype(np.int64), seconds(field.step)))
        self.meta = Meta(
            units=_VARIABLES[field.variable][0],
            kind="instant" if self.times.step < DAY else None,
            quantity="component" if field.variable.endswith(("_u", "_v")) else None,
            components="earth",
            synthetic=True,
        )
        rng = np.random.default_rng([field.seed, 0])
        length = np.geomspace(70, 9, WAVES)  # degrees
        heading = np.arange(WAVES) * np.pi * (3 - np.sqrt(5)) + rng.uniform(0, np.pi)
        self._wavenumber = 2 * np.pi / length * np.array([np.cos(heading), np.sin(heading)])
        amplitude = (length / length[0]) ** 1.7
        self._amplitude = np.tile(amplitude / np.linalg.norm(amplitude), 2) * 900
        directions = np.linalg.qr(rng.standard_normal((2 * LONG_WAVES, 12)))[0].T[: field.regimes]
        directions = directions - directions.mean(axis=0)
        planted = np.pad(directions.reshape(-1, 2, LONG_WAVES), ((0, 0), (0, 0), (0, WAVES - LONG_WAVES)))
        self._planted = planted.reshape(field.regimes, -1) * 6

    def origin(self, steps: np.ndarray) -> Any:
        return "synthetic"

    def _year(self, year: int) -> tuple[np.ndarray, np.ndarray]:
        """The regime and the waves' amplitudes on each day of a year, and on one day more."""
        field, days = self.field, 367
        rng = np.random.default_rng([field.seed, 1, year])
        switches = rng.random(days) < 1 / field.persistence
        jumps = rng.integers(1, max(2, field.regimes), days) * switches
        regime = (rng.integers(field.regimes) + np.cumsum(jumps)) % field.regimes
        noise = rng.standard_normal((days, 2 * WAVES))
        for day in range(1, days):
            noise[day] = NOISE_MEMORY * noise[day - 1] + np.sqrt(1 - NOISE_MEMORY**2) * noise[day]
        return regime, (self._planted[regime] + field.noise * noise) * self._amplitude

    def _state(self, times: Times) -> tuple[np.ndarray, np.ndarray]:
        regime, waves = np.empty(len(times)), np.empty((len(times), 2 * WAVES), np.float32)
        for year in np.unique(times.year).tolist():
            rows = times.year == year
            day, clock = np.divmod(times.seconds[rows] - Times.from_dates([f"{year:04}"]).seconds[0], DAY)
            regimes, daily = self._year(year)
            # Daily values hold at noon; finer steps move between them.
            offset = (clock / DAY - 0.5)[:, None] * (self.times.step < DAY)
            other = np.maximum(day + np.where(offset[:, 0] < 0, -1, 1), 0)
            regime[rows], waves[rows] = (
                regimes[day],
                daily[day] + np.abs(offset) * (daily[other] - daily[day]),
            )
        return regime, waves

    def _noise(self, times: Times, stream: int) -> np.ndarray:
        noise = np.empty((len(times), self.width), np.float32)
        day, slot = np.divmod(times.seconds, DAY)
        step = seconds(self.field.step)
        for rows in np.split(np.arange(len(day)), np.flatnonzero(np.diff(day)) + 1):
            rng = np.random.default_rng([self.field.seed, 2, stream, int(day[rows[0]]) % 2**32])
            noise[rows] = rng.random((DAY // step, self.width), np.float32)[slot[rows] // step]
        noise -= 0.5
        noise *= np.float32(np.sqrt(12))
        return noise

    def read(self, steps: np.ndarray) -> np.ndarray:
        variable, lat, lon = self.field.variable, self.sites.lat, self.sites.lon
        angle = self._wavenumber.T @ np.array([0.7 * lon, lat])
        pressure = np.concatenate([np.cos(angle), np.sin(angle)]).astype(np.float32)
        slope = np.concatenate([-np.sin(angle), np.cos(angle)]) / METRES_PER_DEGREE / DENSITY_TIMES_CORIOLIS
        along_x, along_y = np.tile(self._wavenumber, 2)[:, :, None]
        exposure = np.where(lat < 0, -1, 1) * (0.6 + 0.2 * np.sin(np.radians(11 * lon)) * np.cos(np.radians(9 * lat)))
        east, north = ((side * slope * exposure).astype(np.float32) for side in (-along_y, along_x))
        _, mean, seasonal, per_degree, per_pascal, local = _VARIABLES[variable]
        out = np.empty((len(steps), self.width), np.float32)
        for rows in self.batches(len(steps)):
            times = self.times[steps[rows]]
            regime, waves = self._state(times)
            winter = np.cos(2 * np.pi * (times.phase - 0.05))[:, None].astype(np.float32)
            if variable == "regime":
                out[rows] = regime[:, None] + 1
            elif variable == "radiation":
                # Highs bring fog, as they do in winter.
                out[rows] = _clear_sky(times, lat, lon) * (0.6 - 0.35 * np.tanh(waves @ pressure / 600))
            elif variable == "precipitation":
                # Lows bring it, and more so in winter.
                wetness = -(waves @ pressure) / 500 + 0.2 * winter + 0.5 * self._noise(times, 20) - 0.3
                out[rows] = 4 * np.maximum(wetness, 0) ** 1.5
            elif variable.startswith(("wind", "current")):
                afternoon = np.cos(2 * np.pi * (times.seconds % DAY / HOUR - 14) / 24)[:, None]
                strength = (1 + 0.12 * winter + 0.05 * afternoon * (self.times.step < DAY)).astype(np.float32)
                u = (waves @ east + 3) * strength + local * self._noise(times, 0)
                v = (waves @ north) * strength + local * self._noise(times, 1)
                if variable.startswith("current"):
                    tide = 0.1 * np.exp(2j * np.pi * times.seconds[:, None] / (12.42 * HOUR))
                    current = 0.02 * (u + 1j * v) * np.exp(-1j * np.radians(VEERING)) + tide
                    u, v = current.real, current.imag
                out[rows] = np.sqrt(u * u + v * v) if variable == "wind_speed" else u if variable.endswith("u") else v
            else:
                values = per_pascal * (waves @ pressure) + seasonal * winter * np.where(lat < 0, -1, 1)
                values += 0.25 * (waves @ north) if variable == "temperature" else 0
                noise = local * self._noise(times, 2 + list(_VARIABLES).index(variable))
                out[rows] = values + noise + (mean + per_degree * (np.abs(lat) - 45))
            if self.field.gaps:
                out[rows][self._noise(times, 99) / np.sqrt(12) + 0.5 < self.field.gaps] = np.nan
        return out


def open_synthetic(field: SyntheticField, _: Given) -> Source:
    return SyntheticSource(field)
