"""Where two features meet, or a record is untidy. Each right value is worked by hand."""

import netCDF4
import numpy as np
import openpyxl
import pandas as pd
import pytest

from etesian.errors import StudyError
from support.helpers import flat, grib, load, notes, point, saved, table

DAYS, HOURS = pd.date_range("2020-01-01", periods=12), pd.date_range("2020-01-01", periods=144, freq="h")
HOUR = pd.Timedelta("1h")


def rows(columns, path="t.csv", **settings):
    return table(pd.DataFrame(columns).to_csv(index=False), path, **settings)


def values(settings, **others):
    return flat(settings, **others)[1]


def stations(path="t.csv", **records):
    frames = [pd.DataFrame({"time": times, "station": name, "r (mm)": rain}) for name, (times, rain) in records.items()]
    return table(pd.concat(frames).to_csv(index=False), path, variable="r")


@pytest.mark.parametrize(
    ("header", "units", "expected"),
    [
        ("p (inHg)", "hPa", 1015.92),
        ("Temp °F", "degC", -1.111),
        ("temp_degF", "degC", -1.111),
        ("temp_f", "degC", -1.111),
        ("wind in km/h", "m/s", 8.333),
        ("temp (1/10 °C)", "degC", 3),
        ("Q (cfs)", "m3/s", 0.8495),
        ("Wind (ms-1)", "km/h", 108),
        ("level (ft)", "m", 9.144),
        ("station c", "degF", 30),
        ("global_rad", "W m-2", 30),
    ],
)
def test_units_in_a_columns_name(header, units, expected):
    assert values(rows({"time": DAYS, header: 30.0}, variable=header, units=units))[0] == pytest.approx(expected, 1e-3)


def test_knmis_legend_and_a_column_of_units():
    legend = "# TG : Etmaalgemiddelde temperatuur / Daily mean temperature in (0.1 degrees Celsius)\n"
    knmi = table(legend + "# STN,YYYYMMDD,   TG\n260,20200101,12\n260,20200102,-20\n", variable="TG", units="degC")
    assert values(knmi) == pytest.approx([1.2, -2])
    assert values(rows({"time": DAYS, "v": 50, "unit": "degF"}, variable="v", units="degC"))[0] == pytest.approx(10)
    mixed = rows({"time": DAYS, "v": 50, "unit": ["degF", "degC"] * 6}, variable="v")
    with pytest.raises(StudyError, match="rows in degF and in degC"):
        load(mixed)


def test_files_with_different_units_are_converted_or_refused():
    rows({"time": DAYS[:6], "Q (m3/s)": 10.0}, "a1.csv")
    both = rows({"time": DAYS[6:], "Q (l/s)": 10_000.0}, "a2.csv", variable="Q") | {"path": "a?.csv"}
    assert values(both) == pytest.approx([10] * 12)
    assert "(bushels) in the header is not known" in notes(rows({"time": DAYS[:6], "Q (bushels)": 1.0}, "b1.csv"))
    with pytest.raises(StudyError, match=r"\(bushels\) and \(pecks\)"):
        load(rows({"time": DAYS[6:], "Q (pecks)": 4.0}, "b2.csv", variable="Q") | {"path": "b?.csv"})
    with pytest.raises(StudyError, match="line 5: the units change from °F to °C"):
        load(table("time,v\n,°F\n2020-01-01,50\ntime,v\n,°C\n2020-01-02,10\n", units="degC"))


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin", "-05:00"])
def test_a_total_since_local_midnight(zone):
    counter = rows({"time": HOURS + HOUR, "r (mm)": HOURS.hour + 1.0}, accumulated="since-midnight", timezone=zone)
    assert values(counter) == [1] * 144


def test_a_counter_that_is_reset_at_another_time_is_no_total_since_midnight():
    counter = rows({"time": HOURS, "r (mm)": HOURS.hour * 1.0})
    with pytest.raises(StudyError, match="falls at 2020-01-02T00:00"):
        load(counter | {"accumulated": "since-midnight", "daily": "sum"})
    assert np.nanmax(values(counter | {"accumulated": "since-start"})) == 1
    with pytest.raises(StudyError, match="remove absent"):
        load(counter | {"accumulated": "since-start", "absent": 0})


def test_one_total_a_day_must_span_the_day_to_be_its_sum():
    with pytest.raises(StudyError, match="total over 12 h"):
        load(saved(point(np.full(12, 12.0), DAYS + 12 * HOUR), accumulated="since-midnight", daily="sum"))
    keys = {"productDefinitionTemplateNumber": 8, "paramId": 228228, "stepType": "accum", "stepRange": "0-72"}
    forecasts = grib("f.grib2", [keys | {"dataDate": 20200101 + day, "value": 72} for day in range(5)])
    with pytest.raises(StudyError, match="total over 72 h"):
        load(forecasts | {"variable": "tp", "daily": "sum"})


def test_totals_of_stations_on_different_clocks():
    network = stations(A=(HOURS, 1.0), B=(HOURS[::6], 6.0)) | {"kind": "total"}
    assert (load(network | {"daily": "sum"})[1] == 24).all()
    with pytest.raises(StudyError, match="period is known"):
        load(network | {"units": "mm/h"})
    observers = stations("o.csv", A=(DAYS + 7 * HOUR, 24.0), B=(DAYS + 18 * HOUR, 24.0))
    for settings in (network, observers):
        with pytest.raises(StudyError, match="a field of its own"):
            load(settings | {"kind": "total", "stamp": "end"})


def test_a_gauge_that_is_read_in_the_morning_holds_the_day_before():
    times, rain = flat(rows({"time": DAYS[:4] + 7 * HOUR, "v (mm)": [0, 0, 50, 0]}, accumulated="24h"))
    assert times[rain.index(50)] == "2020-01-02"


@pytest.mark.parametrize("kind", [None, "total"])
def test_lost_rows_of_rain_are_no_change_of_step(kind):
    is_kept = ~(HOURS.day.isin([2, 3]) & (HOURS.hour % 2 == 1))
    sums = values(rows({"time": HOURS[is_kept], "rain (mm)": 1.0}, daily="sum", kind=kind))
    np.testing.assert_array_equal(sums, [24, np.nan, np.nan, 24, 24, 24])
    month = pd.date_range("2020-01-01", periods=720, freq="h")
    rain = np.where((month.day > 10) & (month.day <= 20) & (month.hour % 3 > 0), np.nan, 1)
    sums = values(rows({"time": month, "rain (mm)": rain}, daily="sum", kind=kind))
    np.testing.assert_array_equal(sums, np.repeat([24, np.nan, 24], 10))


def test_daytime_rows_give_no_whole_days_sum():
    daytime = rows({"time": HOURS[(HOURS.hour >= 8) & (HOURS.hour <= 17)], "p (MW)": 20.0}, daily="sum")
    with pytest.raises(StudyError, match="only a part of each day"):
        load(daytime)
    assert values(daytime | {"absent": 0, "start": "2020-01-01", "end": "2020-01-06"}) == [200] * 6
    assert values(daytime | {"hours": list(range(8, 18))}) == [200] * 6


def test_means_of_totals_add_up_to_the_total():
    six_hourly = rows({"time": HOURS, "r (mm)": 1.0}, kind="total", every="6h")
    assert values({"source": "field", "field": "six", "daily": "sum"}, six=six_hourly) == [24] * 6


LONG, RNG = pd.date_range("2010", periods=2000), np.random.default_rng(1)
IS_CODE = np.arange(2000) % 100 == 1


def test_codes_within_the_spread_of_a_skewed_or_a_mixed_record():
    discharge = np.where(IS_CODE, -999, np.append(6000, RNG.lognormal(5, 1, 1999).round(1)))
    assert np.isnan(values(rows({"time": LONG, "q (m3/s)": discharge}))).sum() == 20
    with pytest.raises(StudyError, match="-999 stands apart"):
        load(rows({"time": LONG, "q": discharge}))
    with pytest.raises(StudyError, match=r"-9\.99 stands apart"):
        load(rows({"time": LONG, "nao": np.where(IS_CODE, -9.99, RNG.normal(size=2000).round(2))}))
    mountain = np.where(IS_CODE, 999.9, RNG.normal(700, 6, 2000).round(1))
    network = stations(sea=(LONG, RNG.normal(1005, 9, 2000).round(1)), top=(LONG, mountain)) | {"source_units": "hPa"}
    with pytest.raises(StudyError, match=r"999\.9 stands apart from a station's"):
        load(network)
    legend = table("# missing value: -88\ntime,v\n2020-01-01,50\n2020-01-02,-88\n2020-01-03,51\n")
    np.testing.assert_array_equal(values(legend), [50, np.nan, 51])


def file_with(raw, **attrs):
    dataset = point(np.zeros(2000), LONG, units=attrs["units"])
    dataset["x"] = dataset.x.copy(data=np.broadcast_to(raw[:, None, None], dataset.x.shape))
    dataset.to_netcdf("x.nc", encoding={"x": {"_FillValue": None}})
    with netCDF4.Dataset("x.nc", "a") as file:
        file["x"].setncatts(attrs)
    return {"source": "files", "path": "x.nc", "variable": "x"}


def test_codes_in_netcdf():
    rain = RNG.gamma(0.4, 6, 2000).astype(np.float32)
    for code, attrs in ((-9.99e8, {}), (-888, {"missing_value": "-888"})):
        read = values(file_with(np.where(IS_CODE, np.float32(code), rain), units="mm", **attrs))
        np.testing.assert_array_equal(np.isnan(read), IS_CODE)
    packed = file_with(
        np.where(IS_CODE, -9999, RNG.normal(50, 80, 2000)).astype("i2"), units="K", scale_factor=0.01, add_offset=273.15
    )
    with pytest.raises(StudyError, match=r"173\.16 stands apart"):
        load(packed)
    np.testing.assert_array_equal(np.isnan(values(packed | {"missing": 173.16})), IS_CODE)


def test_directions_stay_on_the_circle():
    coded = rows({"time": DAYS[[0, 0, 1, 2, 2]], "wind_direction (deg)": [990, 30, 990, 10, 20]}, duplicates="mean")
    np.testing.assert_allclose(load(coded)[1].ravel(), [30, np.nan, 15])
    twice = rows({"time": DAYS.repeat(2), "wind_direction (deg)": [350, 30] * 12}, duplicates="mean")
    assert values(twice) == pytest.approx([10] * 12)
    wind = point([350.0, 30] * 72, HOURS, "degree", standard_name="wind_from_direction")
    field, means = load(saved(wind, units="rad", daily="mean"))
    assert field.meta.units == "degree" and means == pytest.approx(10, abs=1e-3)


def test_cells_that_the_layout_hides():
    with pytest.raises(StudyError, match="line 3: a cell is lacking"):
        load(table("time        tmax  tmin\n2020-01-01  20.0  10.0\n2020-01-02        10.0\n", variable="tmax"))
    book = openpyxl.Workbook()
    for row in [("time", "cf (%)"), *((day.to_pydatetime(), 0.45) for day in DAYS)]:
        book.active.append(row)
    book.save("e.xlsx")
    workbook = {"source": "table", "path": "e.xlsx", "variable": "cf"}
    with pytest.raises(StudyError, match="only formatted as percent"):
        load(workbook)
    assert values(workbook | {"source_units": "1", "units": "%"})[0] == pytest.approx(45)
    isd = rows({"DATE": HOURS[:2], "TMP": ["+0100,1", "-0022,1"]}, variable="TMP")
    assert values(isd) == values(isd | {"factor": 0.1, "units": "degC"}) == pytest.approx([10, -2.2])


def test_zones_of_loggers_and_of_usgs():
    logger = rows({"Date Time, GMT-05:00": HOURS, "v": 1}, time="Date Time, GMT-05:00")
    usgs = rows({"datetime": HOURS, "tz_cd": "EST", "v": 1}, "u.csv", variable="v")
    assert flat(logger)[0][0] == flat(usgs)[0][0] == "2020-01-01T05:00:00"


@pytest.mark.parametrize(("first", "hours"), [("2020-03-28", 23), ("2020-10-24", 25)])
def test_market_hours_on_the_days_that_clocks_change(first, hours):
    days = zip(pd.date_range(first, periods=3), (24, hours, 24), strict=True)
    listed = pd.DataFrame([(day, hour + 1) for day, count in days for hour in range(count)], columns=["date", "hour"])
    field, read = load(rows(listed.assign(e=listed.index), timezone="Europe/Madrid", variable="e"))
    assert (np.diff(field.times.seconds) == 3600).all() and read.ravel().tolist() == listed.index.tolist()


def test_bounds_that_end_a_minute_early_and_totals_beside_rates():
    bounds = (HOURS[:48], HOURS[:48] + pd.Timedelta("59min"))
    rain = saved(point(np.ones(48), HOURS[:48] + HOUR / 2, bounds=bounds, cell_methods="time: sum"))
    assert values(rain | {"daily": "sum"}) == [24, 24] and values(rain | {"units": "mm/h"}) == [1] * 48
    power, energy = rows({"time": HOURS, "p (MW)": 10.0}), rows({"time": HOURS[::3], "e (MWh)": 30.0}, "e.csv")
    others = {"p": power, "e": energy | {"kind": "total"}}
    assert values({"source": "sum", "terms": {"p": 1, "e": -1}}, **others) == pytest.approx([0] * 144, abs=1e-5)
    assert values({"source": "ratio", "field": "e", "over": "p"}, **others) == pytest.approx([1] * 144)


def test_the_older_netcdf_of_the_cds_ends_at_its_stamps():
    rain = point(np.arange(144) % 5 * 0.001, HOURS, "m", "tp").assign_attrs(history="by grib_to_netcdf-2.16.0")
    field, _ = load(saved(rain))
    assert field.meta.kind == "total" and field.times.text()[0] == "2019-12-31T23:00:00"
