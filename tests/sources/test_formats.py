"""Files as services and spreadsheets write them. All values are made up."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from pytest import approx

from etesian.cli import main
from etesian.errors import StudyError
from support.helpers import flat, grib, load, table

DAYS = ["2001-01-01", "2001-01-02", "2001-01-03"]
NAN = float("nan")

SERVICES = {
    "DWD": (
        "STATIONS_ID;MESS_DATUM;QN_3;  FX;eor\n  44;20010101;10; 12.5;eor\n"
        "  44;20010102;10;-999;eor\n  44;20010103;10; 9.0;eor\n",
        [12.5, NAN, 9],
    ),
    "KNMI": (
        "# RH : daily precipitation amount (in 0.1 mm) (-1 for <0.05 mm)\n#\n# STN,YYYYMMDD,   RH\n\n"
        "  260,20010101,  125\n  260,20010102,   -1\n  260,20010103,     \n",
        [12.5, 0, NAN],
    ),
    "ECA&D": (
        "FILE FORMAT (MISSING VALUE CODE IS -9999):\n24-28 TX   : maximum temperature in 0.1 &#176;C\n\n"
        "STAID, SOUID,    DATE,   TX, Q_TX\n1,10,20010101,  125,0\n1,10,20010102,  480,1\n1,10,20010103,-9999,9\n",
        [12.5, NAN, NAN],
    ),
    "OPSD": (
        "utc_timestamp,cet_cest_timestamp,DE_load\n"
        + "".join(f"{day}T00:00:00Z,{day}T01:00:00+0100,{value}\n" for day, value in zip(DAYS, (5, 6, 7), strict=True)),
        [5, 6, 7],
    ),
}


def inspected(path, capsys):
    assert main(["inspect", path]) == 0
    (entry,) = yaml.safe_load(capsys.readouterr().out.split("\n\n")[-1])["fields"].values()
    return entry


@pytest.mark.parametrize("service", SERVICES)
@pytest.mark.parametrize("zipped", [False, True])
def test_inspect_gives_an_entry_that_reads_a_services_table(service, zipped, capsys):
    text, expected = SERVICES[service]
    Path("data.txt").write_text(text)
    with zipfile.ZipFile("data.zip", "w") as archive:
        archive.write("data.txt")
        archive.writestr("notes.txt", "Gerät; Höhe\n".encode("latin-1"))
    assert flat(inspected("data.zip" if zipped else "data.txt", capsys)) == (DAYS, approx(expected, nan_ok=True))


def test_a_workbook_is_read_and_several_tables_need_a_sheet(capsys):
    rows = pd.DataFrame({"Date": pd.to_datetime(DAYS), "gust": [1.5, None, 3]})
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"About": ["made up"]}).to_excel(book, sheet_name="notes", index=False)
        rows.to_excel(book, sheet_name="north", index=False, startrow=2)
    field = inspected("book.xlsx", capsys)
    assert flat(field) == (DAYS, approx([1.5, NAN, 3], nan_ok=True))
    with pd.ExcelWriter("book.xlsx", mode="a") as book:
        rows.assign(gust=7).to_excel(book, sheet_name="south", index=False)
    with pytest.raises(StudyError, match=r"set sheet to one of \['north', 'south'\]"):
        load(field)
    assert flat(field | {"sheet": "south"})[1] == [7, 7, 7]


def test_ghcns_long_form_without_a_header():
    lines = [
        "X1,20010101,PRCP,125,,,E,",
        "X1,20010101,TMAX,80,,,E,",
        "X1,20010102,PRCP,900,,G,E,",
        "X1,20010103,PRCP,0,T,,E,",
    ]
    field = table("\n".join(lines), variable="value", factor=0.1)
    with pytest.raises(StudyError, match="if there is no header, set columns"):
        load(field)
    field["columns"] = ["station", "date", "element", "value", "m_flag", "q_flag", "s_flag", "obs_time"]
    with pytest.raises(StudyError, match="where if they are different variables"):
        load(field)
    assert flat(field | {"where": {"element": "PRCP"}}) == (DAYS, approx([12.5, NAN, 0], nan_ok=True))


def test_hours_from_1_to_24_end_at_their_number():
    rows = [f"200101{day:02},{hour},{day}" for day in (1, 2) for hour in range(1, 25)]
    field = table("\n".join(["YYYYMMDD,HH,RH", *rows]), variable="RH", daily="sum")
    assert flat(field) == flat(field | {"accumulated": "1h"}) == (DAYS[:2], [24, 48])


def test_entsoe_intervals_through_the_end_of_summer_time():
    spans = [
        "01:00 - 28.10.2001 02:00",
        "02:00 - 28.10.2001 03:00",
        "02:00 - 28.10.2001 03:00",
        "03:00 - 28.10.2001 04:00",
    ]
    rows = [f'"28.10.2001 {span} (CET/CEST)","{value}"' for value, span in enumerate(spans)]
    field, values = load(table("\n".join(['"MTU","Wind [MW]"', *rows])))
    assert [time[8:13] for time in field.times.text()] == ["27T23", "28T00", "28T01", "28T02"]
    assert values[:, 0].tolist() == [0, 1, 2, 3] and field.meta.units == "MW" and set(field.times.spans) == {3600}


def test_quality_flags_and_traces():
    cells = ['"10132,1"', '"10120,3"', '"99999,9"']
    isd = table("\n".join(["DATE,SLP", *map(",".join, zip(DAYS, cells, strict=True))]), factor=0.1)
    assert flat(isd)[1] == approx([1013.2, NAN, NAN], nan_ok=True)
    own = table(
        f"time,rain,quality\n{DAYS[0]},T,good\n{DAYS[1]},80,bad\n{DAYS[2]},2,good\n",
        flags={"quality": "good"},
        variable="rain",
    )
    with pytest.raises(StudyError, match=r"replace: \{T: 0\}"):
        load(own)
    assert flat(own | {"replace": {"T": 0}})[1] == approx([0, NAN, 2], nan_ok=True)


@pytest.mark.parametrize("form", ["contiguous", "indexed"])
def test_ragged_station_files(form):
    station, day, value = np.array([[0, 0, 0, 1, 1], [0, 1, 2, 1, 2], [1, 2, 3, 12, 13]])
    if form == "indexed":
        station, day, value = (own[[3, 0, 1, 4, 2]] for own in (station, day, value))
    link = (
        ("station", [3, 2], {"sample_dimension": "obs"})
        if form == "contiguous"
        else ("obs", station, {"instance_dimension": "station"})
    )
    variables = {
        "name": ("station", ["A", "B"], {"cf_role": "timeseries_id"}),
        "lat": ("station", [50.0, 52.0]),
        "lon": ("station", [0.0, 3.0]),
        "time": ("obs", day, {"units": "days since 2001-01-01"}),
        "t": ("obs", value.astype("f4")),
        "link": link,
    }
    xr.Dataset(variables, attrs={"featureType": "timeSeries"}).to_netcdf("s.nc")
    field, values = load({"source": "files", "path": "s.nc", "variable": "t"})
    assert list(field.sites.names) == ["A", "B"] and field.times.text() == DAYS
    np.testing.assert_array_equal(values, [[1, NAN], [2, 12], [3, 13]])


def test_a_projected_grid_gets_its_latitudes_from_its_mapping():
    radius, y, x = 6371000.0, np.array([-3000.0, -2000]), np.array([0.0, 1000])
    mapping = {
        "grid_mapping_name": "polar_stereographic",
        "straight_vertical_longitude_from_pole": 10.0,
        "latitude_of_projection_origin": 90.0,
        "scale_factor_at_projection_origin": 1.0,
        "earth_radius": radius,
    }
    coords = {"time": pd.to_datetime(DAYS), "y": ("y", y, {"units": "km"}), "x": ("x", x, {"units": "km"})}
    values = (("time", "y", "x"), np.ones((3, 2, 2), "f4"), {"grid_mapping": "crs"})
    xr.Dataset({"t": values, "crs": ((), 0, mapping)}, coords).to_netcdf("p.nc")
    sites = load({"source": "files", "path": "p.nc", "variable": "t"})[0].sites
    east, north = (own.ravel() * 1000 for own in np.meshgrid(x, y))
    assert sites.lat == approx(90 - 2 * np.degrees(np.arctan(np.hypot(east, north) / (2 * radius))))
    assert sites.lon == approx(10 + np.degrees(np.arctan2(east, -north)), abs=1e-4)


def test_grib2_in_a_zip():
    grib("a.grib2", [{"paramId": 167, "dataDate": 20010101 + day, "value": 280 + day} for day in range(3)])
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write("a.grib2")
    assert flat({"source": "files", "path": "a.zip", "variable": "t2m"}) == (DAYS, [280, 281, 282])
