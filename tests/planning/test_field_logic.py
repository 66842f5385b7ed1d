"""A field's pieces keep their names across releases, so their values must stay too.

field_logic.json holds what each case gave under its declared version (see etesian/config/fields.py). After raising a
version or adding a case, record it with `python -m planning.test_field_logic` in tests/, which never changes what
is recorded.
"""

import contextlib
import json
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
import pytest

from etesian.config.base import models_in
from etesian.config.fields import FieldNode
from etesian.planning.identity import digest
from etesian.planning.logic import field_logic
from support import histories
from support.helpers import run, stored
from support.servers import KEY, Cds, file_server, serving

RECORDED = Path(__file__).with_name("field_logic.json")
HOURLY = histories.GENERATED | {"step": "1h", "end": "2001-02", "gaps": 0.02}
ERA5 = {key: value for key, value in histories.NODES["fields"]["era"].items() if key != "daily"} | {"end": "2001-01"}
CASES = histories.NODES["fields"] | {
    "north": {"source": "northward", "direction": "heading"},
    "nearest": {"source": "regrid", "field": "gust", "onto": "w", "method": "nearest"},
    "cut": {"source": "files", "path": "in/p_*.nc", "variable": "p", "area": histories.BOX, "stride": 2, "hours": [12]},
    "celsius": {"source": "field", "field": "t", "units": "degC", "months": [1, 7]},
    "coded": {"source": "table", "path": "in/gusts.csv", "missing": [20.5], "factor": 0.1, "timezone": "Europe/Madrid"},
    "rays": ERA5 | {"variable": "surface_solar_radiation_downwards", "units": "W m-2"},
    "dose": ERA5 | {"variable": "surface_solar_radiation_downwards", "daily": "sum"},
    "height": ERA5 | {"variable": "geopotential", "level": 500, "units": "m", "every": "6h"},
    "bearing": {"source": "field", "field": "hourly-heading", "daily": "mean", "daily_coverage": 0.8},
    "hourly-heading": {"source": "direction", "u": "hourly-u", "v": "hourly-v"},
    **{f"hourly-{name}": HOURLY | {"variable": f"wind_{name}"} for name in "uv"},
    **{name: HOURLY | {"variable": "wind_speed", "daily": name} for name in ("min", "max")},
    **{name: HOURLY | {"variable": name} for name in ("pressure", "temperature", "current_u", "regime")},
}


def fingerprint(field):
    """Numbers that any change of the values moves, and rounding on another processor does not."""
    values = field.read(np.arange(len(field.times))).astype(float)
    weights = np.random.default_rng(0).random(values.shape)
    anomaly = np.nan_to_num(values - np.nanmean(values))
    return {
        "axes": digest([field.times.seconds.tolist(), field.sites.digest, np.isnan(values).nonzero()[0].tolist()]),
        "units": field.meta.units,
        "numbers": [np.nanmean(values), np.nanstd(values), np.sqrt((weights * anomaly**2).mean())],
    }


def converted():
    """Each case's fingerprint, by its name and the versions of the logic behind it."""
    Path("in").mkdir()
    for write in histories.INPUTS.values():
        write(0, 4)
    histories.gridded(np.random.default_rng(0), histories.days(1), 280, "K").to_zarr("a.zarr", zarr_format=2)
    with (
        serving(Cds(Path.cwd()).handler()) as cds,
        file_server(".", [], []) as web,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("CDSAPI_URL", f"{cds}/api")
        patch.setenv("CDSAPI_KEY", KEY)
        archive = {"path": f"{web}/a.zarr", "variable": "x", "start": 2001, "end": "2001-03"}
        fields = CASES | {source: archive | {"source": source} for source in ("arco", "weatherbench")}
        plan = run({"fields": fields})
    # Forecasts are never stored as pieces.
    stored_kinds = [model for model in models_in(FieldNode) if not model.is_only_forecast]
    assert {settings["source"] for settings in fields.values()} == {
        source for model in stored_kinds for source in get_args(model.model_fields["source"].annotation)
    }
    found = {}
    for name in fields:
        behind = [name, *(field for _, field in plan.study.behind("fields", name))]
        versions = sorted({".".join(map(str, field_logic(plan.study.fields[field]))) for field in behind})
        found[f"{name}: {', '.join(versions)}"] = fingerprint(stored(plan, name))
        if all(fields[field]["source"] in ("synthetic", "table", "speed", "sum") for field in behind):
            # Other names hold a digest of bytes that depend on the libraries which wrote the input.
            pieces = [piece["path"] for piece in stored(plan, name).manifest["pieces"]]
            found[f"{name}: {', '.join(versions)}"]["pieces"] = digest(pieces)
    return found


def test_values_do_not_change_under_one_version():
    recorded = json.loads(RECORDED.read_text())
    for case, found in converted().items():
        assert case in recorded, f"{case} is new; record it as the top of this file says"
        expected = recorded[case] | {"numbers": pytest.approx(recorded[case]["numbers"], rel=3e-6, abs=1e-7)}
        assert found == expected, f"{case} has changed; if that is meant, raise its version in etesian/config/fields.py"


if __name__ == "__main__":
    os.environ.update(ETESIAN_RETRY_SECONDS="0.02", NO_PROXY="127.0.0.1")
    known = json.loads(RECORDED.read_text()) if RECORDED.exists() else {}
    with TemporaryDirectory() as folder, contextlib.chdir(folder):
        lines = [f"{json.dumps(case)}: {json.dumps(known.get(case, new))}" for case, new in sorted(converted().items())]
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
