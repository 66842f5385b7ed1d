"""Tables, as people save them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from etesian.cli import main
from etesian.errors import StudyError
from support.helpers import load

CLEAN = "time,station,gust\n2001-01-02,007,1.5\n2001-01-02,NA,\n2001-01-13,007,1250.25\n2001-01-13,NA,-3\n"


def table(text, encoding="utf-8", **settings):
    Path("t.csv").write_bytes(text.encode(encoding))
    return load({"source": "table", "path": "t.csv", "variable": "gust", **settings})


def dated(first, second):
    return CLEAN.replace("2001-01-02", first).replace("2001-01-13", second)


SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "thousands": CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "quoted commas": CLEAN.replace("1.5", '"1,5"').replace("1250.25", '"1250,25"'),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace("NA,\n", "NA,NaN\n").replace(",", "   "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "title": "Gusts, by time and station\nTime,UTC\n\n" + CLEAN,
    "units and notes": CLEAN.replace("gust\n", "gust\n,,m/s\n") + ",,\n\nTotal,,1248.75\nSource: a met office\n",
    "capitals": CLEAN.replace("time,station,gust", " Date , STATION,Gust "),
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "joined files": CLEAN + CLEAN,
    "codes": CLEAN.replace("NA,\n", "NA,-9999\n"),
    "minus": CLEAN.replace("-3", "−3").replace("NA,\n", "NA,n/a\n"),
    "day first": dated("02/01/2001", "13/01/2001"),
    "month first": dated("1/2/2001", "1/13/2001"),
    "dots": dated("2.1.2001 00:00", "13.1.2001 0:00"),
    "compact": dated("20010102", "20010113"),
    "words": dated("2 Jan 2001", "13 January 2001"),
    "short words": dated("02-Jan-01", "13-Jan-01"),
    "local midnight": dated("2001-01-02T00:00:00+01:00", "2001-01-13T00:00:00+01:00"),
}


@pytest.mark.parametrize("spelling", [*SPELLINGS, "wide", "latin-1"])
def test_every_spelling_gives_the_clean_field(spelling):
    if spelling == "wide":
        field, values = table("time,NA,007,Remarks\n2001-01-13,-3,1250.25,checked\n2001-01-02,,1.5,\n", wide=True)
    elif spelling == "latin-1":
        Path("t.csv").write_bytes(("Ráfagas\n" + CLEAN).encode("latin-1"))
        field, values = load({"source": "table", "path": "t.csv", "encoding": "latin-1"})
    else:
        field, values = table(SPELLINGS[spelling])
    assert field.times.text() == ["2001-01-02", "2001-01-13"] and field.sites.names.tolist() == ["007", "NA"]
    np.testing.assert_array_equal(values, [[1.5, np.nan], [1250.25, -3]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dated("02/01/2001", "03/01/2001"), "line 2, column 'time': '02/01/2001' .*set date_order"),
        (dated("02/01/01", "13/01/01"), "set date_order"),
        (dated("2001-01-02", "2001-02-30"), "line 4, .*'2001-02-30' is not a date"),
        (dated("36893", "36904"), "'36893' is not a date"),
        (CLEAN.replace("1.5", "calm"), "line 2, column 'gust': 'calm' is not a number.*missing"),
        (CLEAN.replace("1.5", "1,5"), "line 2: more cells than the header"),
        ("time;gust\n2001-01-02;1,234\n", "set decimal"),
        ("time;gust\n2001-01-02;1.5\n2001-01-03;2,5\n", "is not a number with decimal mark"),
        (CLEAN + "2001-01-02,007,2\n", "line 2 and t.csv, line 6 give different values"),
        (CLEAN.replace("gust", "gusts"), "no column 'gust'; did you mean 'gusts'"),
        (CLEAN.replace("time", "when"), "no header with a column 'time'"),
        ("time,gust\n", "no row with a date"),
        ("", "starts with: nothing"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(text, message):
    with pytest.raises(StudyError, match=message):
        table(text)


def test_other_encodings_need_their_setting():
    with pytest.raises(StudyError, match="set encoding"):
        table("Ráfagas\n" + CLEAN, "latin-1")


@pytest.mark.parametrize("start", ["2016-03-26", "2016-10-29"])
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%Y-%m-%dT%H:%M%z", "%m/%d/%Y %I:%M %p"])
def test_daylight_saving(start, order, spelling):
    utc = pd.date_range(start, periods=200, freq="15min", tz="UTC")
    rows = pd.DataFrame({"time": utc.tz_convert("Europe/Brussels").strftime(spelling), "gust": range(200)})
    field, values = table(rows[::order].to_csv(index=False), timezone="Europe/Brussels")
    assert np.array_equal(field.times.seconds, utc.as_unit("s").asi8) and values.ravel().tolist() == list(range(200))


def test_date_and_clock_in_two_columns_with_hour_24():
    field, _ = table("Date,Time,gust\n31.12.2001,23:00,1\n31.12.2001,24:00,2\n")
    assert field.times.text() == ["2001-12-31T23:00:00", "2002-01-01T00:00:00"]


def test_positions_and_a_station_without_one():
    Path("s.csv").write_text("Stations\nID;Latitude;Longitude\nNA;40°30'N;3,5 W\n007;433000N;0081500E\n")
    field, _ = table(CLEAN, sites="s.csv")
    assert (field.sites.lat.tolist(), field.sites.lon.tolist()) == ([43.5, 40.5], [8.25, -3.5])
    with pytest.raises(StudyError, match="no position for station '7'"):
        table(CLEAN.replace("007", "7"), sites="s.csv")


def test_accents_match_however_they_are_composed():
    Path("s.csv").write_text("station,lat,lon\nGijo\u0301n,43,-5\n007,1,2\n", encoding="utf-8")
    assert table(CLEAN.replace("NA", "Gijón"), sites="s.csv")[0].sites.lat.tolist() == [1, 43]


def test_inspect_prints_an_entry_that_loads(capsys):
    Path("my file.csv").write_text(SPELLINGS["semicolons"])
    assert main(["inspect", "my file.csv"]) == 0
    output = capsys.readouterr().out
    assert "2001-01-02 to 2001-01-13" in output and "2 stations, whose positions need `sites`" in output
    assert load(yaml.safe_load(output.split("\n\n")[-1])["fields"]["gust"])[1][0, 0] == 1.5
    assert main(["inspect", "absent.csv"]) == 1


@pytest.mark.parametrize("file", ["2009.CSV.gz", "1208H.CSV.gz"])
def test_aemets_own_files(data, file):
    folder = data / "aemet/original"
    field, values = load(
        {
            "source": "table",
            "path": str(folder / file),
            "sites": str(folder / "maestro.csv"),
            "site_columns": {"station": "INDICATIVO", "lat": "LATITUD", "lon": "LONGITUD"},
            "encoding": "latin-1",
            "time": ["Año", "Mes", "Dia"],
            "station": "Indicativo",
            "variable": "Racha",
        }
    )
    raw = pd.read_csv(folder / file, sep=";", decimal=",", encoding="latin-1", dtype={"Indicativo": str})
    expected = raw.pivot(index=["Año", "Mes", "Dia"], columns="Indicativo", values="Racha")
    np.testing.assert_array_equal(values, expected.to_numpy("f4"))
    gijon = field.sites.names == "1208H"
    assert field.sites.lat[gijon] == pytest.approx(43.56, abs=0.01) and field.sites.lon[gijon] == pytest.approx(
        -5.7, abs=0.01
    )


def test_elias_own_file(data):
    path = data / "elia/original/Wind_Wallonie_Elia_16.csv"
    field, values = load({"source": "table", "path": str(path), "variable": "Power(MW)", "timezone": "Europe/Brussels"})
    np.testing.assert_array_equal(values[:, 0], pd.read_csv(path)["Power(MW)"].to_numpy("f4"))
    assert field.times.text()[0] == "2015-12-31T23:00:00" and set(np.diff(field.times.seconds)) == {900}
