"""`etesian check` says what each field is, and fails where a run would."""

from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
import yaml

from etesian.cli import main
from etesian.errors import StudyError
from etesian.study.shipped import STUDIES, trial
from support.helpers import grid, result, run, saved, series, small_study, synthetic


def check(config, capsys):
    Path("s.yaml").write_text(yaml.safe_dump({"name": "test", **config}))
    return main(["check", "s.yaml"]), "".join(capsys.readouterr())


def test_check_and_the_run_give_one_record(capsys):
    members = xr.concat([grid(units="K") + 280] * 2, pd.Index([0, 7], name="number"))
    gusts = series([12.5, -999, 20, 31], pd.date_range("2001", periods=4), units="m/s", variable="value")
    config = {
        "fields": {"t": saved(members), "gust": gusts, "knots": {"source": "field", "field": "gust", "units": "knot"}}
    }
    status, before = check(config, capsys)
    assert status == 0 and not Path("resources").exists()
    for fact in (
        "members 0, 7",
        "value from series.csv",
        "12.5 to 31, 25.0% missing",
        "-999 is no possible value",
        "in knot",
    ):
        assert fact in before
    run(config)
    after = check(config, capsys)[1]
    assert after.count("stored already") == 3
    assert [line for line in before.splitlines() if line[0] == " "] == [
        line for line in after.splitlines() if line[0] == " "
    ]
    row = result("fields.csv").set_index("field").loc["gust"]
    assert row[["files", "units", "start", "end", "missing"]].tolist() == [
        "series.csv",
        "m/s",
        "2001-01-01",
        "2001-01-04",
        0.25,
    ]


def with_fields(**fields):
    return {"fields": small_study()["fields"] | fields}


SMALL_AREA = {"north": 50, "south": 40, "west": 0, "east": 10}
MISTAKES = {
    "records do not overlap": with_fields(wind=synthetic("wind_speed", start=2010, end=2012)),
    "the records do not overlap": {
        "features": {"pcs": {"method": "eof", "fields": ["mslp"], "modes": 3, "months": [1]}},
        "events": {"gales": {"field": "wind", "above": "p95", "months": [7]}},
    },
    "share no time step": with_fields(
        late=synthetic(start=2010, end=2010), both={"source": "sum", "terms": {"mslp": 1, "late": 1}}
    ),
    "does not cover the training sites": with_fields(model=synthetic(area=SMALL_AREA))
    | {"comparisons": {"bias": {"patterns": "som", "models": {"m": {"fields": {"mslp": "model"}}}}}},
    "turbine 'V0' is unknown": with_fields(power={"source": "wind-power", "speed": "wind", "turbine": "V0"}),
    "base: {'end': '1990-12-31'} leaves nothing": {
        "events": {"gales": {"field": "wind", "above": "p95", "base": {"end": 1990}}}
    },
    "'lat' is that of a coordinate": with_fields(lat=synthetic()),
    "the types need pressure": {
        "patterns": {"som": {"method": "jenkinson-collison", "field": "mslp", "centre": {"lat": 58, "lon": 0}}}
    },
}


@pytest.mark.parametrize("message", MISTAKES)
def test_check_fails_where_a_run_does(message, capsys):
    config = small_study(**MISTAKES[message])
    status, output = check(config, capsys)
    assert status == 1 and message in output.splitlines()[-1]
    with pytest.raises(StudyError):
        run(config)


def test_check_knows_the_days_of_a_download_before_it_is_made(capsys, monkeypatch):
    monkeypatch.setenv("CDSAPI_URL", "http://127.0.0.1:1/api")
    monkeypatch.setenv("CDSAPI_KEY", "key")
    era5 = {"source": "era5", "variable": "mean_sea_level_pressure", "start": 1990, "end": 1995}
    assert "do not overlap" in check(small_study(**with_fields(mslp=era5)), capsys)[1]
    assert check(small_study(**with_fields(mslp=era5 | {"end": 2002})), capsys)[0] == 0


@pytest.mark.parametrize("study", STUDIES)
def test_check_passes_what_runs(study, capsys):
    status, output = check(trial(study), capsys)
    assert status == 0, output
