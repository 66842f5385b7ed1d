"""What makes an event: thresholds by calendar day, of wet days and with units, and events of other events."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import etesian
from etesian import StudyError, find_events
from etesian.analysis.events import by_day, overview
from etesian.api import room
from etesian.config.loading import load_node
from support.weather import daily, event_mask, on_grid, temperatures


def by_hand(data, percent, days, base):
    """Each step's threshold, from the windows of all other years of the base."""
    time, values = data.time.dt, data.values.reshape(len(data), -1).astype(float)
    is_leap_day = ((time.month == 2) & (time.day == 29) & (time.calendar not in ("360_day", "all_leap"))).values
    dates = np.unique((100 * time.month + time.day).values[~is_leap_day])
    day = np.searchsorted(dates, (100 * time.month + time.day).values, "right") - 1
    year, hour = time.year.values, time.hour.values
    usable, years = (year >= base[0]) & (year <= base[1]) & ~is_leap_day, np.arange(base[0], base[1] + 1)
    limits = np.empty(values.shape)
    for step in range(len(values)):
        others = years if is_leap_day[step] else years[years != year[step]]
        wanted = (others * len(dates) + day[step])[:, None] + np.arange(-(days // 2), days // 2 + 1)
        sample = values[usable & (hour == hour[step]) & np.isin(year * len(dates) + day, wanted)]
        limits[step] = [np.percentile(site[~np.isnan(site)], percent, method="median_unbiased") for site in sample.T]
    return values, limits.astype(np.float32)


@pytest.mark.parametrize(
    ("calendar", "freq", "side", "percent", "days"),
    [("standard", "D", "above", 90, 5), ("360_day", "D", "below", 10, 7), ("noleap", "12h", "above", 75, 3)],
)
def test_each_step_is_judged_by_the_other_years_of_the_base(calendar, freq, side, percent, days):
    data = temperatures(1999, 2005, (1, 2), calendar, freq).round(1)
    data.values[np.random.default_rng(1).random(data.shape) < 0.03] = np.nan
    events = find_events(data, **{side: f"p{percent}"}, window=f"{days}d", base={"start": 2000, "end": 2004})
    values, limits = by_hand(data, percent, days, (2000, 2004))
    is_event = values > limits if side == "above" else values < limits
    np.testing.assert_array_equal(event_mask(events), np.where(np.isnan(values), np.nan, is_event))
    np.testing.assert_allclose(events.content.record.blocks[0].limits, limits.T[is_event.T], rtol=1e-6)
    stored = events.datasets["threshold_by_day"].threshold.values.reshape(-1, 2)
    np.testing.assert_allclose(stored, limits[-len(stored) :], rtol=1e-6)


def test_the_rate_does_not_jump_at_the_edge_of_the_base():
    events = find_events(temperatures(1971, 2000, (10, 10)), above="p90", window="5d", base={"end": 1985})
    rate = events.yearly.set_index("year").rate
    assert abs(rate.loc[:1985].mean() - rate.loc[1986:].mean()) < 0.004
    assert np.ptp(events.monthly.rate) < 0.012


def test_blocks_months_and_pieces_change_nothing(monkeypatch):
    data, rule = temperatures(shape=(5, 4)), {"above": "p90", "window": "15d", "detrend": "linear", "lasting": "3d"}
    whole = find_events(data, months="JJA", **rule)
    monkeypatch.setattr(by_day, "HELD_VALUES", 20_000)
    monkeypatch.setattr(overview, "HELD_VALUES", 500)
    cut = find_events(data[data.time.dt.month.isin([5, 6, 7, 8, 9])], months=[6, 7, 8], **rule)
    assert len(cut.content.record.blocks) > 2 and cut.datasets["threshold_by_day"].threshold.chunks
    for name in ("yearly", "threshold_by_day", "footprints"):
        xr.testing.assert_allclose(cut.datasets[name], whole.datasets[name])
    pd.testing.assert_frame_equal(cut.episodes, whole.episodes)


def test_a_wide_store_gives_what_memory_does(monkeypatch):
    data, rule = temperatures(1991, shape=(5, 7)), {"above": "p90", "window": "5d", "months": "DJF"}
    whole = find_events(data, **rule)
    monkeypatch.setattr(room, "HELD_BYTES", 1000)
    monkeypatch.setattr(by_day, "HELD_VALUES", 1000)
    np.testing.assert_array_equal(event_mask(find_events(data, **rule)), event_mask(whole))


def test_sites_and_days_without_a_base_are_named():
    data = temperatures(shape=(1, 3))
    data[(data.time.dt.year <= 1990).values, 0, 0] = np.nan
    data[((data.time.dt.year <= 1990) & (data.time.dt.month == 7)).values, 0, 1] = np.nan
    events = find_events(data, above="p90", window="5d", base={"end": 1990})
    mask, is_july = event_mask(events), ((data.time.dt.month == 7) & (data.time.dt.day == 15)).values
    assert np.isnan(mask[:, 0]).all() and np.isnan(mask[is_july, 1]).all() and not np.isnan(mask[:, 2]).any()
    assert "1 sites have too few values" in events.maps.definition and "at 1 sites, days" in events.maps.definition
    assert "1 sites have too few" in find_events(data, above="p90", base={"end": 1990}).maps.definition
    assert "at 2 sites, months" in find_events(data, above=3, anomaly=True, base={"end": 1990}).maps.definition


def test_a_percentile_of_wet_days_and_its_yearly_totals():
    rng = np.random.default_rng(0)
    rain = daily((rng.gamma(0.7, 8, (3652, 2)) * (rng.random((3652, 2)) < 0.3)).round(1)).astype(np.float32)
    events = find_events(etesian.field(rain, units="mm"), above="p95", base={"at_least": "0.1 cm", "end": 2006})
    limits = rain[:"2006"].where(rain >= 1).astype(float).quantile(0.95)
    np.testing.assert_allclose(events.maps.threshold, limits)
    totals = rain.where(rain > limits, 0).groupby(rain.index.year).sum()
    np.testing.assert_allclose(events.datasets["yearly"].total, totals, rtol=1e-6)
    np.testing.assert_allclose(events.yearly.total, totals.mean(axis=1), rtol=1e-6)
    with pytest.raises(StudyError, match=r"check base\.at_least against the units, 'm'"):
        find_events(etesian.field(rain / 1000, units="m"), above="p95", base={"at_least": 1})


def test_totals_over_three_days():
    rain = daily([1, 2, 4, 0, 0, 0, np.nan, 8, 16, 32, 1, 1, 1]).drop("2001-01-12")
    expected = rain.asfreq("D").rolling(3).sum()[rain.index]
    for values, units in ((rain, "mm"), (rain, "mm/day"), (rain / 86400, "Kg/m^2/s")):
        total = etesian.field(values, source_units=units, total="3d")
        np.testing.assert_allclose(total.data.squeeze(), expected, rtol=1e-6)
        assert find_events(total, above="5 cm").episodes.start.tolist() == [pd.Timestamp("2001-01-10")]
    assert (
        etesian.field(daily(np.ones(90)), units="mm", total="3d", months="Feb").data.values.ravel().tolist() == [3] * 28
    )
    assert etesian.field(daily([1, 2, 4, 8], freq="MS"), units="mm", total="90d").data.values[2:, 0].tolist() == [7, 14]
    with pytest.raises(StudyError, match="totals overlap"):
        etesian.field(total, daily="sum")


def test_anomalies_and_trends_are_those_of_least_squares():
    data = temperatures(shape=(1, 2), calendar="all_leap")
    years = np.arange(len(data)) / 366
    data += xr.DataArray(0.2 * years, dims="time")
    data[:1500, 0, 1] = np.nan
    waves = [wave(2 * np.pi * n * years) for n in (1, 2, 3) for wave in (np.cos, np.sin)]
    design, values = np.column_stack([np.ones(len(years)), *waves, years]), data.values[:, 0]
    detrended, anomaly = np.full((2, *values.shape), np.nan)
    for site, seen in enumerate(np.isfinite(values).T):
        fit = np.linalg.lstsq(design[seen], values[seen, site])[0]
        detrended[:, site] = values[:, site] - fit[-1] * (years - years[seen].mean())
        anomaly[:, site] = values[:, site] - design @ fit
    for settings, expected in (({}, detrended), ({"anomaly": True}, anomaly)):
        events = find_events(data, above="p90", detrend="linear", **settings)
        np.testing.assert_allclose(events.content.field.read(np.arange(len(data))), expected, atol=1e-4)
    # A difference of temperature has no offset.
    assert find_events(data, above="9 degF", anomaly=True).maps.threshold.values == pytest.approx(5)


@pytest.mark.parametrize(
    ("units", "values", "rule"),
    [
        ("K", [273.15, 273.1, 280], {"below": "0 degC"}),
        ("degF", [32, 31, 40], {"below": "0°C"}),
        ("km/h", [72, 73, 10], {"above": "20 m/s"}),
        ("kg m-2 s-1", np.array([19, 21, 0]) / 86400, {"above": "20 mm"}),
        ("m", [0.019, 0.021, 0], {"above": "20mm"}),
    ],
)
def test_a_threshold_with_units(units, values, rule):
    data = on_grid(np.tile(np.reshape(values, (3, 1, 1)), (1, 2, 2)), pd.date_range("2001", periods=3), units)
    assert event_mask(find_events(data, **rule))[:, 0].tolist() == [0, 1, 0]


def test_any_of_and_extent_by_hand():
    nan = np.nan
    a = find_events(
        daily([[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [0, 0, 0, 0, 0], [1, nan, nan, nan, nan]]), above=0.5, name="a"
    )
    b = find_events(daily([1, 0, 0, nan]), above=0.5, name="b")
    either = event_mask(find_events(any_of=[a, b]))
    np.testing.assert_array_equal(either[:, :3], [[1, 1, 1], [1, 1, 0], [0, 0, 0], [nan] * 3])
    for share, expected in ((0.2, [1, 1, 0, nan]), ("40%", [0, 1, 0, nan])):
        wide = find_events(extent={"of": a, "at_least": share})
        np.testing.assert_array_equal(event_mask(wide)[:, 0], expected)
    assert wide.episodes.peak.tolist() == pytest.approx([0.4]) and "1 steps on which" in wide.maps.definition


def test_compound_events_keep_a_threshold_that_moves():
    data = temperatures(shape=(1, 1))
    cold, always = find_events(data, below="p10", window="5d", name="cold"), find_events(data, below=24, name="mild")
    both = find_events(all_of=[cold, always])
    is_same = both.episodes.merge(cold.episodes, on=["start", "end"])
    assert len(is_same) > 100 and (both.episodes.peak < 24).all()
    np.testing.assert_allclose(is_same.severity_x, is_same.severity_y)
    spells = both.spells.merge(cold.spells, on=["start", "end"])
    np.testing.assert_allclose(spells.deficit_cold, spells.deficit_y, rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "months"),
    [("DJF", [1, 2, 12]), ("jjas", [6, 7, 8, 9]), ("Nov-Feb", [1, 2, 11, 12]), (["May", "JJ", 9], [5, 6, 7, 9])],
)
def test_months_by_name(text, months):
    assert load_node("events", "e", {"field": "x", "above": 1, "months": text}).months == months


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"above": "p90", "window": "4d"}, "odd number of days"),
        ({"above": 30, "window": "5d"}, "window shapes a percentile"),
        ({"above": "p99.9", "window": "5d"}, "widen base or window"),
        ({"above": "p90", "window": "5d", "base": {"months": "JJA"}}, "remove base.months"),
        ({"above": "20 m/s"}, "cannot be put in the field's units, 'degC'"),
        ({"above": 3, "months": "winter"}, "initials such as DJF"),
        ({"above": 3, "detrend": "linear"}, "a trend needs 5 years"),
        ({"below": 3, "severity": "value"}, "choose excess"),
    ],
)
def test_events_that_cannot_be_are_refused(settings, message):
    with pytest.raises(StudyError, match=message):
        find_events(temperatures(2001, 2004), **settings)
