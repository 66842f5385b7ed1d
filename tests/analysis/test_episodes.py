"""The catalogue of episodes."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import ndimage

import etesian
from etesian import find_events
from etesian.analysis.events import episodes as cataloguing
from etesian.methods.events import tails
from support.weather import daily, on_grid, temperatures


def storms(tracks, steps=400):
    """Each has its first step, its row and its strength, and moves east by two points a step."""
    step, row, column = np.indices((steps, 30, 40))
    wind = np.full(step.shape, 5.0)
    for first, its_row, strength in tracks:
        age = step - first
        bump = strength * np.exp(-((row - its_row) ** 2 + (column - 8 - 2 * age) ** 2) / 12 - (age - 4) ** 2 / 200)
        wind += bump * ((age >= 0) & (age < 9))
    return on_grid(wind, pd.date_range("2001", periods=steps, freq="6h"), "m/s")


def test_planted_storms_are_found_one_by_one():
    tracks = [(20, 8, 40), (20, 22, 36), (100, 15, 32), (116, 15, 28), (300, 5, 24)]
    wind = storms(tracks)
    events = find_events(wind, above=20)
    found, times = events.episodes, wind.time.values
    assert found.start.tolist() == [times[first] for first, _, _ in tracks]
    assert found.end.tolist() == [times[first + 8] for first, _, _ in tracks]
    assert found.peak_time.tolist() == [times[first + 4] for first, _, _ in tracks]
    assert found.peak.tolist() == pytest.approx([5 + strength for _, _, strength in tracks])
    assert found.worst_time.equals(found.peak_time)
    assert found.lat.tolist() == [40 + row for _, row, _ in tracks] and set(found.hours) == {54}
    alone = storms(tracks[1:2])
    xr.testing.assert_allclose(
        events.footprints.footprint.sel(episode=2, drop=True), alone.where(alone > 20).max("time"), atol=0.01
    )
    area = np.cos(np.radians(wind.lat)) * xr.ones_like(wind.lon)
    assert found.extent[1] == pytest.approx(float(area.where(alone.max("time") > 20).sum() / area.sum()))
    cubed = (alone / 20 - 1).clip(0) ** 3
    assert found.severity[1] == pytest.approx(float((cubed.sum("time") * area).sum() / area.sum() / 4), rel=1e-3)
    np.testing.assert_allclose(found.return_period, 1 / np.arange(1, 6))
    faster = find_events((wind * 3.6).assign_attrs(units="km/h"), above="20 m/s").episodes
    np.testing.assert_allclose(faster.severity, found.severity, rtol=1e-4)

    people = xr.zeros_like(area).rename("people")
    people[5, 16] = 1e6
    weighted = find_events(wind, above=20, weights=people).episodes
    at_town = 1e6 * ((wind[300:310, 5, 16] / 20 - 1).clip(0) ** 3).sum() / 4
    assert weighted.severity[weighted.start == times[300]].item() == pytest.approx(float(at_town), rel=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_episodes_are_scipy_s_connected_parts(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    values = ndimage.gaussian_filter(rng.normal(size=(300, 9, 14)), seed / 2)
    values[:, rng.random((9, 14)) < 0.1] = np.nan
    data, limit = on_grid(values, pd.date_range("2001", periods=300)), np.float32(np.nanquantile(values, 0.06))
    # Blocks that are narrower than a row, labels on disk, and a short list.
    monkeypatch.setattr(tails, "BUFFER_BYTES", 5000 * (1 + 4 * seed))
    monkeypatch.setattr(cataloguing, "HELD_LABELS", 100)
    monkeypatch.setattr(cataloguing, "MOST_LISTED", 200)
    events = find_events(data, below=float(limit))
    labels, count = ndimage.label(data.values < limit, np.ones((3, 3, 3)))
    area = np.cos(np.radians(data.lat.values))[:, None] * np.isfinite(values[0])
    sizes = ndimage.sum_labels((limit - data.values) * area / area.sum(), labels, np.arange(count) + 1)
    worst, boxes = np.argsort(-sizes)[:200], ndimage.find_objects(labels)
    assert events.footprints.episodes == count and len(events.content.record.blocks) > 1
    np.testing.assert_allclose(events.episodes.severity, sizes[worst], rtol=1e-5)
    assert events.episodes.end.tolist() == [data.time.values[boxes[one][0].stop - 1] for one in worst]
    assert events.episodes.sites.tolist() == [(labels == one + 1).any(axis=0).sum() for one in worst]
    np.testing.assert_array_equal(events.episodes.peak, ndimage.minimum(data.values, labels, worst + 1))


@pytest.mark.parametrize(("spacing", "count"), [(30, 1), (20, 2)])
def test_only_a_global_grid_joins_across_its_seam(spacing, count):
    for east, west in ((0, 0), (0, 1), (1, 0)):
        values = np.zeros((4, 3, 12))
        values[1, east, -1] = values[2, west, 0] = 1
        data = on_grid(values, pd.date_range("2001", periods=4), lon=-180 + spacing * np.arange(12))
        assert len(find_events(data, above=0.5).episodes) == count


def test_time_joins_within_a_day_and_never_across_seasons():
    hours = np.zeros(200)
    hours[[10, 11, 35, 60, 61]] = [2, 3, 2, 9, 2]
    wind = daily(hours, freq="h")
    assert find_events(wind, above=1).episodes.hours.tolist() == [2, 26]
    assert find_events(wind, above=1, separation="25h").episodes.hours.tolist() == [52]
    assert len(find_events(wind, above=1, lasting="1h").episodes) == 3
    days = daily(np.arange(730) % 365 < 200)
    assert find_events(days, above=0.5, months=[1, 12]).episodes.hours.tolist() == [31 * 24] * 2
    assert find_events(days, above=2).episodes.empty


def test_a_large_network_has_episodes_although_some_station_always_has_an_event():
    values = 1.0 * (np.random.default_rng(0).random((1000, 200)) < 0.03)
    values[500:503, :150] = 1
    events = find_events(daily(values), above=0.5)
    worst = events.episodes.iloc[0]
    assert worst.start <= pd.Timestamp("2002-05-16") <= worst.end and worst.hours < 10 * 24
    assert "the share of the median day" in events.footprints.definition
    # A quiet day's events are listed too, and may be the worst.
    values[700] = np.arange(200) == 3
    values[700, 3] = 1e4
    found = find_events(daily(values), above=0.5).episodes
    assert found.peak[0] == 1e4 and found.severity.sum() == pytest.approx((values - 0.5).clip(0).sum() / 200)


def test_stations_on_other_clocks_count_alike():
    values = np.full((24 * 20, 10), 5.0)
    values[48:72, :2] = values[240:264, 5:7] = 40
    values[np.arange(len(values)) % 3 > 0, 5:] = np.nan
    events = find_events(etesian.field(daily(values, freq="h"), units="m/s"), above=20)
    np.testing.assert_allclose(events.episodes[["severity", "extent", "hours"]], [[0.2, 0.2, 24]] * 2)
    np.testing.assert_allclose(events.yearly_nc.total[0, [0, 5]], 40)
    assert find_events(extent={"of": events, "at_least": 0.3}).episodes.empty


def test_a_weight_at_sea_goes_to_the_land_and_on_to_compound_events():
    values = np.zeros((9, 3, 3))
    values[4], values[:, :, 2] = 3, np.nan
    data = on_grid(values, pd.date_range("2001", periods=9))
    pd.DataFrame({"lat": [41], "lon": [1.7], "weight": [100]}).to_csv("town.csv", index=False)
    weighted = find_events(data, above=1, weights="town.csv")
    assert weighted.episodes.severity.tolist() == [200]
    assert find_events(all_of=[weighted, find_events(data, above=2)]).episodes.severity.tolist() == [200]


def test_a_loss_counts_once():
    listed = pd.Series([2000.0, 3000], pd.to_datetime(["2001-03-24", "2001-03-27"]), name="loss")
    loss = etesian.field(listed, absent=0, start=2001, end=2001)
    for events in (
        find_events(loss, above=1000, merge_gap="2d"),
        find_events(etesian.field(loss, total="3d"), above=0),
    ):
        assert events.episodes.severity.sum() == events.yearly.total.sum() == pytest.approx(5000)
    gales = find_events(daily(np.arange(8760) > 1000, freq="h"), above=0.5)
    with pytest.raises(etesian.StudyError, match="would count once for every finer step"):
        find_events(all_of=[find_events(loss, above=0), gales])
    with pytest.raises(etesian.StudyError, match="9999 stands apart"):
        etesian.field(listed.replace(3000, 9999), absent=0)


@pytest.mark.parametrize(("units", "scale"), [("mm", 1), ("mm/day", 1), ("kg m-2 s-1", 1 / 86400)])
def test_rain_adds_up_to_millimetres(units, scale):
    rain = etesian.field(daily(scale * np.array([0, 30, 50, 0, 0])), units=units)
    wet = find_events(rain, above="20 mm")
    for events in (wet, find_events(all_of=[wet, find_events(daily(np.arange(120) > 2, freq="h"), above=0.5)])):
        assert events.yearly.total.item() == pytest.approx(80) and events.episodes.severity.item() == pytest.approx(40)
        assert events.yearly.units.item() == events.footprints.severity.units == "mm"
    assert wet.spells.deficit.item() == pytest.approx(40) and wet.spells.deficit_units.item() == "mm"


def test_dates_keep_their_calendar():
    found = find_events(temperatures(2001, 2002, calendar="360_day"), above="p90").episodes
    assert {time.calendar for time in [*found.start, *found.worst_time]} == {"360_day"}


def test_a_lull_parts_two_storms_and_the_worst_step_need_not_hold_the_peak():
    values = np.zeros((40, 20))
    for day, count in enumerate([2, 8, 1, 3, 15, 6, 8, 2], 10):
        values[day, :count] = 2
    values[17, 0] = 9
    found = find_events(daily(values), above=1).episodes
    assert found[["start", "worst_time", "peak_time", "end"]].map(lambda time: time.day - 1).values.tolist() == [
        [13, 14, 17, 17],
        [10, 11, 10, 12],
    ]
    assert found.severity.sum() == pytest.approx((values - 1).clip(0).sum() / 20)
    assert len(find_events(daily(values), above=1, separation="1d").episodes) == 1


def test_a_growing_network_brings_no_worse_episodes():
    values = np.zeros((100, 10))
    values[[10, 90]], values[:50, 6:] = 3, np.nan
    found = find_events(daily(values), above=1).episodes
    assert found.severity.tolist() == pytest.approx([2, 2]) and found.extent.tolist() == [1, 1]


def test_losses_are_events_whose_severity_is_the_loss(tmp_path):
    rows = "time,station,loss\n2001-01-05,a,2\n2001-01-05,a,3\n2001-01-06,b,40\n2003-03-01,b,7\n2003-07-01,a,0.5\n"
    (tmp_path / "l.csv").write_text(rows)
    settings = {"variable": "loss", "absent": 0, "duplicates": "sum", "units": "EUR", "start": 2001, "end": 2004}
    events = find_events(etesian.field(source="table", path="l.csv", **settings), above=1)
    assert events.episodes.severity.tolist() == [45, 7] and events.episodes.return_period.tolist() == [4, 2]
    assert events.footprints.severity.units == "EUR"
