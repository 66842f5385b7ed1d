"""Power curves: the share of its rated power that a turbine, or a fleet of them, gives at each wind speed."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from etesian.config.fields import WindPowerField
from etesian.data.units import conversion, measure_of
from etesian.errors import StudyError, suggest
from etesian.sources.tables.cells import parse_numbers
from etesian.sources.tables.header import stated_units
from etesian.sources.tables.sheet import sheets_in

SPEED_NAMES = ("speed", "wind speed", "windspeed", "wind", "ws")
POWER_NAMES = ("power", "output", "power output", "capacity factor", "value")
NEAR_FULL = 0.8
"""Past the last speed at which it gives this share of its most, a turbine is shutting down."""
FASTEST, FINEST = 100, 0.01
"""In m/s, of a smoothed curve."""


class Curve(NamedTuple):
    speeds: np.ndarray
    shares: np.ndarray
    beyond: float = 0
    """The share past the last speed."""

    def at(self, speeds: np.ndarray) -> np.ndarray:
        return np.interp(speeds, self.speeds, self.shares, left=0, right=self.beyond)

    def through_storms(self) -> Curve:
        last = np.flatnonzero(self.shares >= NEAR_FULL * self.shares.max())[-1]
        return Curve(self.speeds[: last + 1], self.shares[: last + 1], self.shares[last])

    def smoothed(self, spread: float) -> Curve:
        """The mean of turbines whose winds scatter normally around the given one."""
        speeds = np.arange(0, FASTEST, FINEST)
        return Curve(speeds, gaussian_filter1d(self.at(speeds), spread / FINEST, mode="mirror"), self.beyond)


def of_turbine(turbine: str) -> Curve:
    from windpowerlib import WindTurbine, data

    types = data.get_turbine_types(print_out=False).query("has_power_curve").turbine_type
    if turbine not in types.values:
        raise StudyError(f"turbine '{turbine}' is unknown; {suggest(turbine, types)}")
    found = WindTurbine(hub_height=200, turbine_type=turbine)
    curve = found.power_curve
    return Curve(curve.wind_speed.to_numpy(), np.minimum(curve.value.to_numpy() / found.nominal_power, 1))


def _rows(path: str) -> np.ndarray:
    """Speeds in m/s, and powers."""
    sheet = sheets_in(path, SPEED_NAMES)[0]
    columns = [sheet.column(*SPEED_NAMES), sheet.column(*POWER_NAMES)]
    stated = stated_units(sheet, columns[0])
    if stated and measure_of(stated.units) != "speed":
        raise StudyError(f"{path}: its speeds are in '{stated.units}', which is no speed; correct the header")
    is_filled = (sheet.text(columns[0]) != "") | (sheet.text(columns[1]) != "")
    is_units = (sheet.text(columns[0]).astype(str).str.strip("()[] ") == stated.units) if stated else False
    sheet.keep(is_filled & ~np.asarray(is_units))
    rows = sheet.parse(columns, lambda cells: parse_numbers(cells, None, sheet.delimiter))
    if (is_bad := ~(rows >= 0).all(axis=1)).any():
        raise StudyError(f"{path}, line {sheet.lines[is_bad][0]}: needs a speed and a power, neither below zero")
    return rows * [stated.scale * conversion(stated.units, "m/s")[0] if stated else 1, 1]


def read_curve(path: str) -> Curve:
    """Its largest power is taken as the rated one."""
    try:
        rows = _rows(path)
    except StudyError as error:
        # A table field's settings, which the reader would suggest, do not exist for a curve.
        cause = str(error).rpartition("; ")[0] or error
        raise StudyError(f"{cause}; save it in UTF-8 with the columns speed and power, and plain numbers") from None
    speeds, power = rows[np.argsort(rows[:, 0], kind="stable")].T
    if len(rows) < 2 or not power.any():
        raise StudyError(f"{path} needs at least two speeds, and some power above zero")
    if (is_repeat := (np.diff(speeds) == 0) & (power[1:] > 0)).any():
        raise StudyError(f"{path} lists {speeds[1:][is_repeat][0]:g} m/s twice; keep the rows of one turbine")
    if (rated := speeds[np.argmax(power >= NEAR_FULL * power.max())]) > 20:
        raise StudyError(f"{path} nears its full power at {rated:g} m/s; state the speeds' units, as in 'speed (km/h)'")
    lower = np.minimum(np.maximum.accumulate(power), np.maximum.accumulate(power[::-1])[::-1])
    is_dip = (lower - power > 0.05 * power.max()) | ((speeds < 15) & (2 * power < np.maximum.accumulate(power)))
    if is_dip.any():
        raise StudyError(
            f"{path}: the power drops at {speeds[is_dip][0]:g} m/s; keep the rows of one turbine, and write numbers "
            "without a mark for thousands"
        )
    return Curve(speeds, power / power.max())


def curve_of(field: WindPowerField, files: Mapping[str, list[str]]) -> Curve:
    curve = read_curve(files["curve"][0]) if field.curve else of_turbine(field.turbine)
    curve = curve if field.cut_out else curve.through_storms()
    return curve.smoothed(field.smoothing) if field.smoothing else curve
