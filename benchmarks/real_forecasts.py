"""Spanish station winds from NCEP pressure: `python benchmarks/real_forecasts.py DATA > study.yaml`."""

import sys
from pathlib import Path

import yaml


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


if __name__ == "__main__":
    print(yaml.safe_dump(station_winds(Path(sys.argv[1]).resolve())))
