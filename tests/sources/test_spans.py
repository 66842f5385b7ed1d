"""When each value holds: bounds, leads, running totals, and records with different steps."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pytest import approx

from etesian.errors import StudyError
from support import oracle
from support.helpers import flat, grib, load, point, result, run, saved, series, table

HOUR, DAY = pd.Timedelta("1h"), pd.Timedelta("1D")
TWO_DAYS = ["2001-01-01", "2001-01-02"]
TOTAL = {"productDefinitionTemplateNumber": 8, "paramId": 228228, "stepType": "accum"}


def steps(count, freq="h", start="2001-01-01"):
    return pd.date_range(start, periods=count, freq=freq)


@pytest.mark.parametrize("freq", ["D", "MS"])
@pytest.mark.parametrize("place", [0, 0.5, 1])
def test_bounds_date_a_step_wherever_its_stamp_lies(freq, place):
    edges = steps(5, freq)
    stamps = edges[:-1] + (edges[1:] - edges[:-1]) * place
    field = saved(point([1, 2, 3, 4], stamps, "K", bounds=(edges[:-1], edges[1:]), cell_methods="time: mean"))
    assert flat(field) == (list(edges[:-1].strftime("%Y-%m-%d")), [1, 2, 3, 4])
    assert flat(field | {"start": f"{edges[1]:%Y-%m-%d}", "end": f"{edges[1]:%Y-%m-%d}"})[1] == [2]


def test_a_three_hour_total_becomes_a_rate_by_its_own_length():
    edges = steps(9, "3h")
    bounded = point([100 * 10800] * 8, edges[1:], "J m-2", bounds=(edges[:-1], edges[1:]), cell_methods="time: sum")
    assert flat(saved(bounded, units="W m-2"))[1] == approx([100] * 8)
    ranges = [TOTAL | {"paramId": 169, "stepRange": f"{h}-{h + 3}", "value": 100 * 10800} for h in range(0, 24, 3)]
    assert flat(grib("s.grib", ranges) | {"variable": "ssrd", "units": "W m-2"})[1] == approx([100] * 8)
    bare = saved(point([100 * 10800] * 8, edges[1:], "J m**-2", "ssrd"), units="W m-2")
    with pytest.raises(StudyError, match="does not say since when"):
        load(bare)
    assert flat(bare | {"accumulated": "3h"})[1] == approx([100] * 8)


def test_weatherbench_rain_ends_at_its_stamp():
    rain = point([9, 1, 1, 1, 1, 2, 2, 2, 2], steps(9, "6h"), "m", "total_precipitation_6hr")
    assert flat(saved(rain, daily="sum", start=2001)) == (TWO_DAYS, [4, 8])


@pytest.mark.parametrize("hours", [1, 6, 24])
def test_grib_totals_since_the_start_give_each_steps_own(hours):
    messages = [TOTAL | {"stepRange": f"0-{end}", "value": end} for end in range(0, 49, hours)]
    field = grib("tp.grib", messages) | {"variable": "tp", "units": "mm", "daily": "sum"}
    assert flat(field) == (TWO_DAYS, approx([24, 24]))
    assert flat(field | {"accumulated": f"{hours}h"})[1] == approx([24, 24])


def test_wrfs_rain_adds_up_from_its_start_and_through_its_buckets():
    wrf = point(np.arange(49) % 20, steps(49), name="RAINNC", description="ACCUMULATED TOTAL GRID SCALE PRECIPITATION")
    wrf["I_RAINNC"] = point(np.arange(49) // 20, steps(49)).x
    wrf.attrs.update(SIMULATION_START_DATE="2001-01-01_00:00:00", BUCKET_MM=20.0)
    assert flat(saved(wrf, daily="sum")) == (TWO_DAYS, [24, 24])


@pytest.mark.parametrize(("setting", "restart"), [("since-midnight", 24), ("since-start", 1000)])
def test_running_totals_that_a_file_does_not_declare_are_asked_about(setting, restart):
    field = saved(point((np.arange(73) - 1) % restart + 1, steps(73), "mm").isel(time=slice(1, None)), daily="sum")
    with pytest.raises(StudyError, match=f"set accumulated: {setting}"):
        load(field)
    assert flat(field | {"accumulated": setting, "start": "2001-01-02"})[1] == [24, 24]


@pytest.mark.parametrize(("units", "rate"), [("mm/day", 24), ("kg m-2 s-1", 1 / 3600), ("mm/h", 1)])
def test_the_daily_sum_of_a_rate_is_the_days_total(units, rate):
    field, values = load(saved(point([rate] * 16, steps(16, "3h"), units), daily="sum", units="mm"))
    assert values[:, 0] == approx([24, 24]) and (field.meta.units, field.meta.kind) == ("mm", "total")


def test_hours_of_an_accumulation_are_those_in_which_it_fell():
    rain = saved(point(np.arange(49) % 24, steps(49), "mm"), accumulated="1h", daily="sum", start=2001)
    assert flat(rain | {"hours": [21, 22, 23]}) == (TWO_DAYS, [22 + 23 + 0] * 2)


@pytest.fixture
def mixed():
    """A year of daily values, and monthly ones that count the months."""
    days, months = steps(365, "D"), steps(12, "MS")
    daily = np.random.default_rng(0).random(365).round(3)
    return days, daily, {"d": series(daily, days, "d.csv"), "m": series(np.arange(1, 13), months, "m.csv")}


def test_a_monthly_value_holds_through_its_month(mixed):
    days, daily, fields = mixed
    assert flat({"source": "sum", "terms": {"d": 1, "m": 1}}, **fields)[1] == approx(list(daily + days.month))
    events = {"high": {"field": "d", "above": 0.9}, "late": {"field": "m", "above": 9}}
    run({"fields": fields, "events": events | {"both": {"all_of": ["late", "high"]}}})
    assert result("events/both/threshold.nc").event_rate == approx(np.mean((daily > 0.9) & (days.month > 9)))


def test_a_monthly_total_is_spread_and_a_monthly_extreme_refused(mixed):
    days, daily, fields = mixed
    total = {"source": "sum", "terms": {"d": 1, "m": 1}}
    in_mm = {name: field | {"units": "mm"} for name, field in fields.items()}
    with pytest.raises(StudyError, match="may be a total or a mean"):
        load(total, **in_mm)
    found = flat(total, d=in_mm["d"] | {"kind": "total"}, m=in_mm["m"] | {"accumulated": "31d"})[1]
    assert found == approx(list(daily + days.month / days.days_in_month), rel=1e-5)
    with pytest.raises(StudyError, match="maximum every month"):
        load(total, d=fields["d"], m=fields["m"] | {"kind": "max"})


@pytest.mark.parametrize("lag", [0, -1, 1])
def test_a_monthly_catalogue_is_linked_day_by_day_at_any_lag(lag):
    rng, months = np.random.default_rng(0), pd.period_range("2001", periods=72, freq="M")
    labels = pd.Series(rng.integers(1, 3, 72), months)
    days = pd.date_range("2001", "2006-12-31")
    behind = labels.reindex(days.to_period("M") - lag).to_numpy()
    event = (behind == 1) & (days.day % 3 == 0)
    pd.DataFrame({"time": months.to_timestamp(), "pattern": labels.values}).to_csv("types.csv", index=False)
    run(
        {
            "fields": {"x": series(1 * event, days)},
            "events": {"e": {"field": "x", "above": 0.5}},
            "patterns": {"p": {"method": "table", "path": "types.csv"}},
            "links": {"l": {"patterns": "p", "events": "e", "lags": [-1, 0, 1], "resamples": 100}},
        }
    )
    expected = oracle.baseline(pd.Series(1.0 * event, days)[behind > 0])
    lags = result("links/l/lags.csv").query("lag == @lag").set_index("pattern")
    assert lags.lift_adjusted.tolist() == approx(
        [event[behind == 1].sum() / expected[behind[behind > 0] == 1].sum(), 0], rel=0.02
    )


def two_stations(one, other):
    rows = [
        pd.DataFrame({"time": times, "station": name, "v": times.hour})
        for name, times in zip("ab", (one, other), strict=True)
    ]
    return table(pd.concat(rows).to_csv(index=False))


def test_each_station_and_each_period_is_judged_by_its_own_step():
    changing = steps(20 * 8, "3h").append(steps(20 * 24, start="2001-01-21"))
    late = steps(40 * 24, start="2001-01-01 00:50").delete(100)
    values = load(two_stations(changing, late) | {"daily": "max"})[1]
    assert values[:, 0].tolist() == [21] * 20 + [23] * 20
    assert np.flatnonzero(np.isnan(values[:, 1])).tolist() == [4]
    assert flat(saved(point(changing.hour, changing, "K"), daily="max"))[1] == [21] * 20 + [23] * 20


def test_spells_go_by_each_stations_own_clock():
    field = two_stations(steps(240), steps(240, start="2001-01-01 00:50"))
    run({"fields": {"x": field}, "events": {"e": {"field": "x", "above": 17.5, "lasting": "6h"}}})
    assert result("events/e/threshold.nc").rate.values.tolist() == approx([0.25, 0.25])


def test_a_selected_lead_is_added_to_the_date():
    starts = point([1, 2], steps(2, "7D"), "K").rename(time="init")
    hindcast = xr.concat(
        [starts, starts + 10], xr.DataArray([0, 10], dims="lead", name="lead", attrs={"units": "days"})
    )
    assert flat(saved(hindcast, select={"lead": 10})) == (["2001-01-11", "2001-01-18"], [11, 12])


def test_overlapping_grib_forecasts_need_a_lead_or_a_start():
    messages = [
        {"paramId": 167, "dataDate": 20010101 + start, "step": 24 * lead, "value": 280 + 10 * start + lead}
        for start in range(2)
        for lead in range(3)
    ]
    field = grib("two.grib", messages) | {"variable": "t2m"}
    with pytest.raises(StudyError, match="pick one lead or one start"):
        load(field)
    for select in ({"lead": "24h"}, {"step": 24}):
        assert flat(field | {"select": select}) == (["2001-01-02", "2001-01-03"], [281, 291])
    assert flat(field | {"select": {"start": "2001-01-02"}})[1] == [290, 291, 292]


def test_a_gribs_control_stands_beside_its_perturbed_members():
    ensemble = {"productDefinitionTemplateNumber": 1, "paramId": 167}
    messages = [
        ensemble | {"typeOfProcessedData": 4 if number else 3, "number": number, "step": step, "value": 280 + number}
        for step in (0, 24)
        for number in range(3)
    ]
    field, values = load(grib("ens.grib", messages) | {"variable": "t2m"})
    assert field.meta.members == ["0", "1", "2"] and values[:, ::4].tolist() == [[280, 281, 282]] * 2


@pytest.mark.parametrize(
    ("units", "values", "expected"),
    [
        ("milliseconds since 1970-01-01", [978307200_000, 978393600_000], TWO_DAYS),
        ("microseconds since 1970-01-01", [978307200_000_000, 978393600_000_000], TWO_DAYS),
        ("months since 1960-01-01", [0.5, 1.5], ["1960-01-01", "1960-02-01"]),
    ],
)
def test_time_in_any_unit(units, values, expected):
    dataset = point([1, 2], steps(2), "K").assign_coords(time=("time", values, {"units": units}))
    field = load(saved(dataset))[0]
    assert field.times.text(with_clock=True) == [f"{day}T00:00:00" for day in expected]
