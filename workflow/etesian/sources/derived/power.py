"""Capacity factors from weather, by windpowerlib and pvlib."""

from typing import Any

import numpy as np

from etesian.config.fields import SolarPowerField, WindPowerField
from etesian.data.field import Source, array_digest
from etesian.data.notes import note
from etesian.data.times import DAY, HOUR, Times
from etesian.errors import StudyError
from etesian.sources.derived.combined import Combined, Held, on_common_steps
from etesian.sources.derived.curves import Curve, curve_of
from etesian.sources.given import Given
from etesian.sources.temporal import Converted

USUAL_HEIGHT = 100
POWER_PER_KELVIN = -0.004
"""Of crystalline silicon."""


def _in_units(source: Source, name: str, units: str) -> Source:
    if not source.meta.units:
        raise StudyError(f"'{name}' states no units; set its units, such as {units}")
    return Converted(source, units)


def _height(speed: Source, field: WindPowerField) -> float:
    known = speed.meta.height
    if known and field.height and known != field.height:
        raise StudyError(f"height is {field.height:g} m, but '{field.speed}' is the wind at {known:g} m; remove height")
    if not (known or field.height):
        note(f"the wind states no height, and is taken to be at {USUAL_HEIGHT} m; set height if it is not")
    return known or field.height or USUAL_HEIGHT


class WindPower(Combined):
    def __init__(self, field: WindPowerField, speed: Source, curve: Curve) -> None:
        from windpowerlib import wind_speed

        no_speed = f"'{field.speed}' is a component of the wind, not its speed; make that with source: speed"
        if speed.meta.quantity == "component":
            raise StudyError(no_speed)
        self.curve, height = curve, _height(speed, field)

        def capacity_factor(_: Times, values: np.ndarray) -> np.ndarray:
            if (values < -0.1).any():
                raise StudyError(f"it has negative values, so {no_speed}")
            return curve.at(wind_speed.hellman(values, height, field.hub_height)) * (1 - field.losses)

        super().__init__({field.speed: _in_units(speed, field.speed, "m/s")}, capacity_factor, "1")

    def origin(self, steps: np.ndarray) -> Any:
        return [super().origin(steps), array_digest(self.curve.speeds, self.curve.shares)]


def wind_power(field: WindPowerField, given: Given) -> Source:
    if not field.cut_out:
        note("the turbines run on through storms, so that a low output is a calm; cut_out: true shuts them down")
    return WindPower(field, given.fields[field.speed], curve_of(field, given.files))


def _on_steps_of(times: Times, temperature: Source) -> Source:
    """The temperature at the start of each step, where its own steps are no longer."""
    index = temperature.times.containing(times)
    if temperature.times.pace > times.pace or not (index >= 0).any():
        return temperature
    return Held(temperature, times[index >= 0], index[index >= 0])


def solar_power(field: SolarPowerField, given: Given) -> Source:
    from pvlib import irradiance, pvsystem, solarposition, temperature

    radiation = _in_units(given.fields[field.radiation], field.radiation, "W m-2")
    sources, sites = {field.radiation: radiation}, radiation.sites
    if field.temperature:
        sources[field.temperature] = _in_units(given.fields[field.temperature], field.temperature, "degC")
    if radiation.times.step > 3 * HOUR or np.isnan(sites.lat).any():
        raise StudyError(f"the sun's position needs '{field.radiation}' at least every 3 h, and with coordinates")
    lat, lon = (np.resize(degrees, radiation.width) for degrees in (sites.lat, sites.lon))

    def capacity_factor(times: Times, global_horizontal: np.ndarray, air: np.ndarray | float = 15) -> np.ndarray:
        day = 1 + 365 * times.phase[:, None]
        hours = (times.seconds[:, None] % DAY + (times.ends - times.seconds)[:, None] / 2) / HOUR
        degrees = 15 * (hours - 12) + lon + solarposition.equation_of_time_spencer71(day) / 4
        angle, declination = np.radians((degrees + 180) % 360 - 180), solarposition.declination_spencer71(day)
        zenith = solarposition.solar_zenith_analytical(np.radians(lat), angle, declination)
        azimuth = np.degrees(solarposition.solar_azimuth_analytical(np.radians(lat), angle, declination, zenith))
        zenith, total = np.degrees(zenith), np.maximum(global_horizontal, 0)
        split = irradiance.erbs(total, zenith, day)
        facing = np.where(lat < 0, 0, 180) if field.azimuth is None else field.azimuth
        on_panel = irradiance.get_total_irradiance(
            field.tilt, facing, zenith, azimuth, split["dni"], total, split["dhi"]
        )
        sunlight = on_panel["poa_global"]
        power = pvsystem.pvwatts_dc(sunlight, temperature.faiman(sunlight, air), 1, POWER_PER_KELVIN)
        return np.minimum(power * (1 - field.losses), 1)

    if field.temperature:
        # The sun's position belongs to the radiation's own steps.
        sources[field.temperature] = _on_steps_of(radiation.times, sources[field.temperature])
    return Combined(on_common_steps(sources), capacity_factor, "1")
