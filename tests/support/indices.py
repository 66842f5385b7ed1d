"""The ETCCDI's indices by xclim."""

import warnings

import numpy as np
import pandas as pd
import xarray as xr


def stations(path, units, count):
    """The fullest of a wide table, without 29 February. xclim numbers days, and so shifts the dates of a leap year."""
    table = pd.read_csv(path, index_col="time", parse_dates=True)
    table = table[sorted(table.count().nlargest(count).index)]
    coords = {"time": table.index, "station": list(table), "lat": ("station", 46 + np.arange(count) / 100)}
    array = xr.DataArray(
        table.to_numpy(), coords | {"lon": ("station", np.full(count, 11.0))}, ("time", "station"), "x"
    )
    return array.convert_calendar("noleap").assign_attrs(units=units)


def xclim_indices(tmax, rain, base):
    """Each is days or years × stations."""
    import xclim
    from xclim.core.calendar import percentile_doy

    years = slice(str(base["start"]), str(base["end"]))
    with warnings.catch_warnings(action="ignore"):
        limit = percentile_doy(tmax.sel(time=years), window=5, per=90).sel(percentiles=90)
        hot = xclim.compute.tx90p(tmax, limit, bootstrap=True)
        spells = xclim.compute.warm_spell_duration_index(tmax, limit, window=6, bootstrap=True)
        wet = rain.sel(time=years).where(rain >= 1).quantile(0.95, "time").assign_attrs(units=rain.units)
        share = xclim.compute.fraction_over_precip_thresh(rain, wet, thresh="1 mm/d")
    found = {
        "threshold": limit,
        "tx90p": 100 * hot / tmax.resample(time="YS").count(),
        "wsdi": spells,
        "r95p": share * rain.where(rain > 1).resample(time="YS").sum(),
    }
    return {name: values.transpose(..., "station").values for name, values in found.items()}
