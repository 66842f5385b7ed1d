"""The cold-extremes study on NCEP and CNRM-CM5 over Iberia: `python benchmarks/iberian_cold.py DATA > study.yaml`."""

import sys
from pathlib import Path

import yaml


def study(data):
    config = yaml.safe_load((Path(__file__).parents[1] / "config/studies/central-europe-cold.yaml").read_text())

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
    for comparison in config["comparisons"].values():
        comparison["models"] = {"cnrm-cm5": next(iter(comparison["models"].values()))}
    return config | {"name": "iberia-cold", "title": "Circulation and cold winter days over Iberia"}


if __name__ == "__main__":
    print(yaml.safe_dump(study(Path(sys.argv[1]).resolve())))
