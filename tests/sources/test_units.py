"""What each value is: its units, and whether it is a direction, a level or a speed."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx

from etesian.errors import StudyError
from support.helpers import flat, load, notes, point, saved, table

DAYS = pd.date_range("2001", periods=2)


def test_a_sum_keeps_the_offset_between_scales_and_the_first_terms_units():
    fields = {"z": saved(point([280, 290], DAYS, "K"), "k.nc"), "a": saved(point([6.85, 16.85], DAYS, "degC"), "c.nc")}
    for terms, units in (({"z": 1, "a": -1}, "K"), ({"a": 1, "z": -1}, "degC")):
        field, values = load({"source": "sum", "terms": terms}, **fields)
        assert field.meta.units == units and np.abs(values).max() < 1e-4
    assert flat({"source": "sum", "terms": {"z": 1, "a": -1}, "units": "degF"}, **fields)[1] == approx([0, 0], abs=1e-4)
    assert flat({"source": "sum", "terms": {"a": 0.5, "z": 0.5}}, **fields)[1] == approx([6.85, 16.85], abs=1e-4)


@pytest.mark.parametrize(
    "head",
    ["time,t (°F)\n", "time,t [degF]\n", "time,t\n,°F\n", "Units: degF\ntime,t\n", "t : temperature in degF\ntime,t\n"],
)
def test_units_in_a_tables_header_are_converted(head):
    field = table(head + "2001-01-01,86\n2001-01-02,95\n", variable="t", units="degC")
    assert flat(field)[1] == approx([30, 35])
    assert flat(field | {"source_units": "degC"})[1] == [86, 95]


def test_an_offset_in_a_tables_header_is_applied():
    head = "latitude,longitude,utc_offset_seconds,timezone\n-34,151,36000,Australia/Sydney\n\ntime,t\n"
    field = table(head + "2001-01-01T10:00,1\n2001-01-01T11:00,2\n")
    assert flat(field)[0] == ["2001-01-01T00:00:00", "2001-01-01T01:00:00"]
    assert flat(field | {"timezone": "UTC"})[0][0] == "2001-01-01T10:00:00"


def test_a_file_without_units_does_not_join_one_that_has_some():
    saved(point([1006], DAYS[:1], "hPa"), "p1.nc")
    field = saved(point([101584], DAYS[1:], ""), "p2.nc") | {"path": "p*.nc"}
    with pytest.raises(StudyError, match="'hPa' and the other none"):
        load(field)


@pytest.mark.parametrize(
    "attrs", [{"units": "degree"}, {"units": "degrees true"}, {"units": "", "standard_name": "wind_from_direction"}]
)
def test_directions_are_known_by_their_file_and_stay_directions(attrs):
    hours = pd.date_range("2001", periods=4, freq="12h")
    fields = {"d": saved(point([350, 20, 340, 0], hours, **attrs))}
    assert flat({"source": "field", "field": "d", "daily": "mean"}, **fields)[1] == approx([5, 350], abs=1e-4)
    assert flat(fields["d"] | {"daily": "mean", "circular": False})[1] == [185, 170]


def test_a_level_must_be_found_among_pressures_or_heights():
    with pytest.raises(StudyError, match="no coordinate of levels to find 850"):
        load(saved(point([1, 2], DAYS), level=850))
    hybrid = xr.DataArray([136, 137], dims="lev", name="lev", attrs={"long_name": "hybrid level"})
    field = saved(xr.concat([point([1, 2], DAYS), point([3, 4], DAYS)], hybrid))
    with pytest.raises(StudyError, match="lies on model levels"):
        load(field | {"level": 137})
    assert flat(field | {"select": {"lev": 137}})[1] == [3, 4]


def test_wind_power_needs_a_speed_and_takes_its_height():
    power = {"source": "wind-power", "speed": "w"}
    with pytest.raises(StudyError, match="component of the wind"):
        load(power, w=saved(point([5, 6], DAYS, "m/s", "u100")))
    low = saved(point([5, 6], DAYS, "m/s", "si10"), "low.nc")
    high = saved(point(np.array([5, 6]) * 10 ** (1 / 7), DAYS, "m/s"), "high.nc")
    assert flat(power, w=low)[1] == approx(flat(power | {"height": 100}, w=high)[1], rel=1e-4)
    components = {
        name: saved(point([size * 5, size * 6], DAYS, "m/s", f"{name}10"), f"{name}.nc")
        for name, size in (("u", 0.6), ("v", 0.8))
    }
    assert flat(power, w={"source": "speed", "u": "u", "v": "v"}, **components)[1] == approx(
        flat(power, w=low)[1], rel=1e-4
    )
    with pytest.raises(StudyError, match="the wind at 10 m"):
        load(power | {"height": 100}, w=low)
    assert "taken to be at 100 m" in notes(power, w=high)
