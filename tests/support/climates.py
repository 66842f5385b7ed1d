"""Generated climate models with a planted change, on mixed grids and calendars. All of it is synthetic."""

from pathlib import Path

import numpy as np
import xarray as xr

EVEN = np.full(3, 1 / 3)
SHIFTED = np.array([0.55, 0.25, 0.2])
WARMTH = np.array([4.0, 0.0, -4.0])
"""What each regime brings, in K."""
CALENDARS = ("standard", "noleap", "360_day")
PATH = "cmip/{model}/{experiment}/%s_day_{model}_{experiment}_{member}.nc"


def regimes(rng, steps, shares):
    drawn = rng.choice(len(shares), steps, p=shares)
    return drawn[np.maximum.accumulate(np.where(rng.random(steps) < 0.4, np.arange(steps), 0))]


def climate(seed, first=1981, years=10, shares=EVEN, warming=0.0, model=None):
    """Pressure, temperature and the planted regime. A model has its own grid, calendar, units and bias."""
    rng, number = np.random.default_rng(seed), model or 0
    calendar = CALENDARS[number % 3]
    time = xr.date_range(f"{first}-01-01", f"{first + years}-01-01", calendar=calendar, inclusive="left")
    lat, lon = np.linspace(40, 60, 5), np.linspace(-20, 20, 6)
    if model is not None:
        lat, lon = np.linspace(62, 38, 7 + number % 4), np.linspace(-23, 23, 8 + number % 3)
    y, x = np.meshgrid((lat - 50) / 10, lon / 20, indexing="ij")
    state = regimes(rng, len(time), shares)
    pressure = 101300 + 1200 * np.array([x, y - x / 2, -y - x / 2])[state] + 300 * number * y
    pressure = pressure + rng.normal(0, 120, pressure.shape)
    heat = (283 + number + warming + WARMTH[state] + rng.normal(0, 1, len(time)))[:, None, None] + y
    dims, in_other_units = ("time", "lat", "lon"), number % 2
    return xr.Dataset(
        {
            "psl": (dims, pressure / 100, {"units": "hPa"}) if in_other_units else (dims, pressure, {"units": "Pa"}),
            "tas": (dims, heat - 273.15, {"units": "degC"}) if in_other_units else (dims, heat, {"units": "K"}),
            "regime": ("time", state),
        },
        {"time": time, "lat": lat, "lon": lon % 360 if number % 4 == 3 else lon},
    )


def write_run(weather, model, experiment, member="r1", variables=("psl", "tas")):
    for variable in variables:
        path = Path((PATH % variable).format(model=model, experiment=experiment, member=member))
        path.parent.mkdir(parents=True, exist_ok=True)
        weather[[variable]].to_netcdf(path)


def write_model(number, member=1, **sizes):
    """Its runs by experiment: one changes only the regimes' frequency, and one only the temperature."""
    seed = 100 * number + 10 * member
    runs = {
        "historical": climate(seed + 1, model=number, **sizes),
        "shifted": climate(seed + 2, 2071, shares=SHIFTED, model=number, **sizes),
        "warmed": climate(seed + 3, 2071, warming=3.0, model=number, **sizes),
    }
    for experiment, weather in runs.items():
        write_run(weather, f"M-{number}", experiment, f"r{member}")
    return runs


def in_runs(variable):
    return {"path": PATH % variable, "variable": variable}


def scenario_study(**comparison):
    if not Path("reference.nc").exists():
        climate(0).to_netcdf("reference.nc")
    runs = {"fields": {"mslp": in_runs("psl")}, "target": in_runs("tas")}
    return {
        "fields": {
            "mslp": {"source": "files", "path": "reference.nc", "variable": "psl"},
            "tas": {"source": "files", "path": "reference.nc", "variable": "tas"},
        },
        "features": {"pcs": {"method": "eof", "fields": ["mslp"], "modes": 3}},
        "patterns": {"regimes": {"method": "kmeans", "features": "pcs", "k": 3}},
        "events": {"heat": {"field": "tas", "above": "p90"}},
        "comparisons": {"future": {"patterns": "regimes", "events": "heat", "runs": runs, **comparison}},
    }
