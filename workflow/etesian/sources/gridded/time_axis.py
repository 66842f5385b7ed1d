"""When each value of a gridded file holds: its stamp, its forecast's lead, and its bounds."""

import re
from dataclasses import dataclass

import numpy as np
import xarray as xr

from etesian.data.notes import note
from etesian.data.times import DAY, HOUR, MINUTE, Times, unit_length
from etesian.errors import StudyError

TIME_NAMES = ("valid_time", "time", "times", "date", "xtime")
_START_NAMES = ("init", "init_time", "start", "s", "reftime", "forecast_reference_time")
_LEAD_NAMES = ("step", "lead", "leadtime", "lead_time", "l", "prediction_timedelta", "forecast_period")


@dataclass(frozen=True, eq=False)
class TimeAxis:
    dim: str
    times: Times
    """In the file's order. Running totals share their start."""
    stamps: np.ndarray
    """In seconds, wherever in its span the file puts each."""
    forecast_starts: np.ndarray | None


def is_start(name: str, variable: xr.Variable) -> bool:
    is_named = name.lower() in _START_NAMES or variable.attrs.get("standard_name") == "forecast_reference_time"
    return is_named and " since " in str(variable.attrs.get("units"))


def is_lead(name: str, variable: xr.Variable) -> bool:
    is_named = name.lower() in _LEAD_NAMES or variable.attrs.get("standard_name") == "forecast_period"
    return is_named and variable.dtype.kind in "fiu" and " since " not in str(variable.attrs.get("units"))


def decoded(name: str, variable: xr.Variable) -> Times | None:
    """None for a variable that holds no times."""
    values, units = variable.values.ravel(), str(variable.attrs.get("units", ""))
    if " since " in units:
        if not np.isfinite(values).all():
            raise StudyError(f"'{name}' has missing values; repair the file's time axis")
        return Times.from_cf(values, units, variable.attrs.get("calendar", "standard"))
    text = [re.sub(r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3", str(v)).replace("_", "T") for v in values.astype(str)]
    return Times.from_dates(text) if text and re.match(r"\d{4}-\d\d-\d\d", text[0]) else None


def _after_lead(starts: Times, name: str, lead: xr.Variable) -> Times:
    if not (units := lead.attrs.get("units")):
        raise StudyError(f"the lead '{name}' has no units; give it some in the file, such as days")
    seconds, leads = np.broadcast_arrays(starts.seconds, lead.values.ravel().astype(float))
    if (length := unit_length(units)) is None:
        months = np.floor(leads * (1 if "month" in units.lower() else 12)).astype(np.int64)
        return Times(seconds, starts.calendar).months_later(months)
    return Times(seconds + np.rint(leads * length).astype(np.int64), starts.calendar)


def _along(name: str, *variables: xr.Variable) -> str:
    sizes = {str(dim): size for variable in variables for dim, size in variable.sizes.items()}
    if len(long := [dim for dim, size in sizes.items() if size > 1]) > 1:
        raise StudyError(
            f"'{name}' runs over {tuple(long)}; pick one start or lead time with select, or give the field to "
            "an outlook"
        )
    return next(iter(long or sizes), "single_time")


def _as_whole_days(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The ends. CDO bounds a day or a month by its first and last sample, as in 00:00 to 23:00."""
    lengths, short_by = ends - starts, (starts - ends) % DAY
    begins_in_time = starts % DAY < short_by
    is_sampled = (short_by > 0) & ((lengths >= 0.75 * DAY) | ((lengths >= DAY / 2) & begins_in_time))
    is_month_of_days = (lengths >= 27 * DAY) & (np.append(starts[1:] - ends[:-1], DAY) == DAY)
    gaps = np.diff(starts)
    if len(gaps) and np.median(gaps) < DAY and np.median(lengths) >= 10 * MINUTE:
        # Likewise an hour from 00:00 to 00:59.
        return ends + np.where(
            np.isin(lengths % (5 * MINUTE), (4 * MINUTE, 5 * MINUTE - 1)), -lengths % (5 * MINUTE), 0
        )
    if len(gaps) and np.median(gaps) >= DAY and np.mean(is_sampled) > 0.5:
        return ends + short_by
    return ends + DAY if len(gaps) and np.mean(is_month_of_days[:-1]) > 0.5 else ends


def _bounded(dataset: xr.Dataset, name: str, stamps: Times) -> Times | None:
    time = dataset.variables[name]
    bounds = dataset.variables.get(time.attrs.get("bounds", f"{name}_bnds"))
    if bounds is None or bounds.size != 2 * len(stamps) or " since " not in str(time.attrs.get("units")):
        return None
    edges = np.sort(bounds.transpose(*time.dims, ...).values.reshape(-1, 2), axis=1)
    units = bounds.attrs["units"] if " since " in str(bounds.attrs.get("units")) else time.attrs["units"]
    if not (np.abs(edges) < 1e19).all():
        raise StudyError(f"the bounds of '{name}' have missing values; set stamp to start, middle or end")
    starts, ends = (Times.from_cf(side, units, stamps.calendar).seconds for side in edges.T)
    if (starts == ends).all():
        return None
    if ((stamps.seconds < starts - MINUTE) | (stamps.seconds > ends + MINUTE)).any():
        raise StudyError(f"some values of '{name}' lie outside their bounds; set stamp to start, middle or end")
    return Times(starts, stamps.calendar, _as_whole_days(starts, ends) - starts)


def _wrf_totals(dataset: xr.Dataset, attrs: dict, stamps: Times) -> Times | None:
    """WRF adds up from the start of its simulation, or over a set number of minutes."""
    description, begun = str(attrs.get("description", "")).lower(), dataset.attrs.get("SIMULATION_START_DATE")
    if "accumulated" not in description or not begun:
        return None
    if "prec_acc_dt" in description:
        starts = stamps.seconds - round(float(dataset.attrs["PREC_ACC_DT"]) * MINUTE)
    else:
        starts = np.full(len(stamps), Times.from_dates([begun.replace("_", "T")]).seconds[0])
    return Times(starts, stamps.calendar, stamps.seconds - starts)


def find_time_axis(
    dataset: xr.Dataset, beside: dict[str, xr.Variable], attrs: dict, use_bounds: bool = True
) -> TimeAxis:
    """`beside` holds the variables that could be coordinates of the one with these `attrs`."""

    def rank(name: str) -> tuple:
        position = TIME_NAMES.index(name.lower()) if name.lower() in TIME_NAMES else len(TIME_NAMES)
        return not beside[name].ndim, is_start(name, beside[name]), position

    named = [
        name
        for name, candidate in beside.items()
        if name.lower() in TIME_NAMES or " since " in str(candidate.attrs.get("units"))
    ]
    lead = next((name for name, candidate in beside.items() if is_lead(name, candidate)), None)
    for name in sorted(named, key=rank):
        dim, variable = _along(name, beside[name]), beside[name]
        if (stamps := decoded(name, variable)) is not None:
            break
    else:
        raise StudyError("no time coordinate found; one needs units such as 'hours since 1900-01-01'")
    start = next((other for other in named if is_start(other, beside[other])), None)
    is_valid_time = start not in (None, name) or name == "valid_time" or variable.attrs.get("standard_name") == "time"
    if lead and beside[lead].values.any() and not (is_valid_time and set(beside[lead].dims) <= set(variable.dims)):
        dim, valid = _along(name, variable, beside[lead]), _after_lead(stamps, lead, beside[lead])
        note(f"times are those of '{name}' plus the lead '{lead}'")
        return TimeAxis(dim, valid, valid.seconds, np.resize(stamps.seconds, len(valid)))
    starts = decoded(start, beside[start]) if start and set(beside[start].dims) <= set(variable.dims) else None
    forecast_starts = None if starts is None else np.resize(starts.seconds, len(stamps))
    spanned = (_bounded(dataset, name, stamps) or _wrf_totals(dataset, attrs, stamps)) if use_bounds else None
    return TimeAxis(dim, spanned or stamps, stamps.seconds, forecast_starts)


def lead_in_own_units(duration: int, lead: xr.Variable) -> float:
    return duration / (unit_length(str(lead.attrs.get("units", "hours"))) or 730.5 * HOUR)
