"""Studies on the real data."""

import numpy as np
import yaml
from sklearn.cluster import KMeans

import etesian
from support.helpers import ROOT

HELD_OUT_CASES = ["Spanish gusts", "Spanish cold days", "Horns Rev calms"]

FURTHER_CASES = [
    "Spanish rain",
    "Spanish summer heat",
    "Iberian June heat",
    "German June wind output",
    "E-OBS winter rain",
]
"""No default of `targeted` was chosen on these."""


def further(data, case):
    """The circulation's fields, their months, the events' field and their rule."""

    def grid(path, variable, **more):
        return {"source": "files", "path": f"{data}/{path}.nc", "variable": variable, **more}

    def stations(name, units):
        files = {
            key: f"{data}/iberia-1961-2010/gsn_{file}.txt" for key, file in (("path", name), ("sites", "stations"))
        }
        return {
            "source": "table",
            "wide": True,
            "time": "YYYYMMDD",
            "units": units,
            "site_columns": {"station": "station_id"},
            **files,
        }

    ncep = {
        name: grid(f"iberia-1961-2010/NCEP_{name}", variable, start=1979)
        for name, variable in (("SLP", "SLP"), ("Z500", "Z"), ("T850", "T"))
    }
    june, summer = {"z500": grid("era5-june/z500", "z")}, {"months": [6, 7, 8]}
    if case == "Spanish rain":
        return ncep, {}, stations("precip", "mm"), {"above": "p97"}
    if case == "Spanish summer heat":
        return ncep, summer, stations("tmax", "degC"), {"above": "p90", "base": summer}
    if case == "Iberian June heat":
        return june, {}, grid("era5-june/t2m", "t2m", stride=4), {"above": "p90"}
    if case == "German June wind output":
        output = {"source": "table", "path": f"{data}/opsd/opsd_germany_daily.csv", "time": "Date", "variable": "Wind"}
        return june, {"start": 2010, "end": 2017}, output | {"start": 2010}, {"below": "p20", "base": {"months": [6]}}
    winter = {"psl": grid("iberia/ncep_psl", "psl"), "ta850": grid("iberia/ncep_ta850", "ta")}
    return winter, {}, grid("hindcasts/eobs_pr", "pr"), {"above": "p95"}


def held_out(data, case):
    if case in FURTHER_CASES:
        fields, period, observed, limit = further(data, case)
        features = {"method": "eof", "fields": list(fields), "modes": 20, **period}
        return {
            "fields": fields | {"x": observed},
            "features": {"pcs": features},
            "events": {"e": {"field": "x", **limit}},
        }
    fields = {
        name: {"source": "files", "path": f"{data}/era-interim/{name}_ei.nc", "variable": variable}
        for name, variable in (("msl", "msl"), ("z500", "z"), ("t850", "t"))
    }
    features = {"method": "eof", "fields": list(fields), "months": [10, 11, 12, 1, 2, 3], "modes": 20}
    if case == "Horns Rev calms":
        fields |= {c: {"source": "files", "path": f"{data}/era5-hornsrev/*.nc", "variable": f"{c}100"} for c in "uv"}
        fields["x"], limit = {"source": "speed", "u": "u", "v": "v", "daily": "mean"}, {"below": "p10"}
    else:
        variable, limit = ("gust", {"above": "p98"}) if case == "Spanish gusts" else ("tmin", {"below": "p5"})
        fields["x"] = {
            "source": "table",
            "path": f"{data}/aemet/daily_2000_2010.csv",
            "sites": f"{data}/aemet/stations.csv",
            "variable": variable,
            "area": {"north": 44, "south": 35, "west": -10, "east": 5},
        }
    return {"fields": fields, "features": {"pcs": features}, "events": {"e": {"field": "x", **limit}}}


def iberian_cold(data):
    """The cold-extremes study on NCEP and CNRM-CM5."""
    config = yaml.safe_load((ROOT / "config/studies/central-europe-cold.yaml").read_text())

    def field(file, variable, **more):
        return {"source": "files", "path": f"{data}/iberia/{file}_{variable}.nc", "variable": variable, **more}

    # The part of NCEP's grids that the model covers too.
    area = {"north": 44, "south": 35, "west": -9.5, "east": 4}
    config["fields"] = {
        "mslp": field("ncep", "psl", units="hPa", area=area),
        "tmin": field("ncep", "tas", area=area),
        "model_mslp": field("cnrm-cm5_historical", "psl"),
        "model_tmin": field("cnrm-cm5_historical", "tas"),
    }
    config["patterns"]["easm"]["step"] = 3
    for link in config["links"].values():
        link["periods"] = []
    for comparison in config["comparisons"].values():
        comparison["models"] = {"cnrm-cm5": next(iter(comparison["models"].values()))}
    return config | {"name": "iberia-cold", "title": "Circulation and cold winter days over Iberia"}


def station_winds(data):
    table = {
        "source": "table",
        "path": f"{data}/aemet/daily_2000_2010.csv",
        "sites": f"{data}/aemet/stations.csv",
        "area": {"north": 44, "south": 35, "west": -10, "east": 5},
    }
    area = {"north": 50, "south": 30, "west": -20, "east": 10}
    fields = {
        "slp": {"source": "files", "path": f"{data}/ncep/slp_2001_2010.nc", "variable": "slp", "area": area},
        "gust": table | {"variable": "gust", "units": "m/s"},
        "direction": table | {"variable": "direction", "circular": True, "missing": 0},
        "u": {"source": "eastward", "direction": "direction", "speed": "gust"},
        "v": {"source": "northward", "direction": "direction", "speed": "gust"},
    }
    forecast = {"method": "som", "predictors": "slp", "targets": ["u", "v"], "test": {"start": 2008}}
    return {"name": "station-winds", "fields": fields, "forecasts": {"winds": forecast | {"sizes": [[2, 2], [6, 6]]}}}


def study_text(data, name):
    return (data.parent / "studies" / f"{name}.yaml").read_text().replace("../shared/data", str(data))


def regime_agreement(field, months):
    """The share of days that keep their regime, of four, when only these months give the seasonal cycle."""
    angle = 2 * np.pi * field.time.dt.dayofyear.values[:, None] / 365.25 * [1, 2, 3]
    waves = np.column_stack([np.ones(len(angle)), np.cos(angle), np.sin(angle)])
    values = field.values.reshape(len(angle), -1)
    anomalies = field.copy(data=(values - waves @ np.linalg.lstsq(waves, values)[0]).reshape(field.shape))
    usual, ours = (
        etesian.extract_features({"x": given}, method="raw", months=months, anomaly=anomaly).content.scores
        for given, anomaly in ((anomalies.drop_attrs(deep=False), False), (field.drop_attrs(deep=False), True))
    )
    regimes = KMeans(4, n_init=5, random_state=0).fit(usual)
    return np.mean(regimes.predict(ours) == regimes.labels_)
