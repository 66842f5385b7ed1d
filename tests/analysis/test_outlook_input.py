"""Broken forecasts, hindcasts and targets get an error, and ones that are only smaller get a caution."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import etesian
from etesian.errors import StudyError
from etesian.report.outlook_words import Latest
from support.ensembles import mixed, perfect, record, write_grib

STARTS, LEADS = pd.date_range("2003-01-05", periods=3), range(0, 144, 24)


@pytest.fixture(scope="module")
def pressure():
    """Smooth, and lower and more variable in the north, as real pressure has."""
    data = record("mslp").rolling(lon=3, min_periods=1).mean(keep_attrs=True)
    north = np.geomspace(0.5, 2, len(data.lat))[:, None]
    return data.copy(data=102_000 + (data.values - 103_000) * north)


@pytest.fixture(scope="module")
def patterns(pressure):
    return etesian.classify(etesian.extract_features({"mslp": pressure}, modes=5), method="kmeans", k=4, stability=0)


@pytest.fixture
def forecast(pressure):
    return mixed(pressure, STARTS, LEADS)


@pytest.fixture
def cautions(monkeypatch):
    """Those on an outlook's page. Its figures take long, and are left out."""
    monkeypatch.setattr("etesian.report.bulletin.bulletin", lambda folder, *_: " ".join(Latest(folder).cautions()))

    def of(found):
        found.page("page.html")
        return Path("page.html").read_text()

    return of


def changed(forecast, where, values):
    forecast = forecast.copy(deep=True)
    forecast.values[where] = values
    return forecast


def test_lost_leads_and_members_are_refused(patterns, forecast):
    for broken, words in (
        (forecast.drop_isel(lead=2), "2003-01-05 00:00 lacks the lead 48 h"),
        (changed(forecast, np.s_[2, :, 3:], np.nan), "01-07 00:00 has 3 leads from 0 to 48 h.*6 leads from 0 to 120"),
        (changed(forecast, np.s_[1, :, 0], np.nan), "01-06 00:00 has 5 leads from 24"),
        (changed(forecast[:1], np.s_[0, :, 3:], np.nan), "no values from lead 72 h on"),
        (changed(forecast, np.s_[0, 1, 3, 2, 2], np.nan), "member 1, lead 72 h has no values, or not at every site"),
    ):
        with pytest.raises(StudyError, match=f"{words}.*gaps: skip"):
            etesian.outlook(patterns, broken)
        etesian.outlook(patterns, broken, gaps="skip")


def test_a_newest_file_with_the_control_alone_or_another_variable(patterns, forecast, cautions):
    def outlook(end=None, **settings):
        field = etesian.ensemble(source="files", path="*.grib", variable="msl", end=end)
        return etesian.outlook(patterns, field, **settings)

    for number in range(3):
        write_grib(f"{number}.grib", forecast[[number], : 1 if number == 2 else 2, :2])
    with pytest.raises(StudyError, match=r"01-07 00:00 has 1 member, and every other.*replace 2\.grib"):
        outlook()
    assert "has 1 member, and the one before 2 members" in cautions(outlook(gaps="skip"))
    write_grib("2.grib", forecast[2:, :2, :2], shortName="sp")
    with pytest.raises(StudyError, match=r"newest start, 2003-01-07 00:00, lacks the variable: 2\.grib"):
        outlook()
    assert len(outlook(end="2003-01-06").starts) == 2


def test_shorter_runs_and_widening_steps_pass_with_a_caution(pressure, cautions):
    winter = etesian.extract_features({"mslp": pressure}, modes=3, months="DJF")
    patterns = etesian.classify(winter, method="kmeans", k=3, stability=0)
    forecast = mixed(pressure, STARTS, [0] * 5).assign_coords(lead=pd.to_timedelta([0, 24, 48, 96, 144], "h"))
    assert not cautions(etesian.outlook(patterns, forecast))
    late = forecast[:1].assign_coords(start=pd.to_datetime(["2003-02-26"]))
    assert "leads from 96 to 144 h lie outside the training's season" in cautions(etesian.outlook(patterns, late))
    forecast = forecast.assign_coords(start=STARTS + pd.to_timedelta([0, 0, 6], "h"))
    found = etesian.outlook(patterns, changed(forecast, np.s_[2, :, 3:], np.nan))
    assert "has 3 leads from 0 to 48 h, and the one before 5" in cautions(found)


def test_noise_and_turned_maps_are_refused(patterns, forecast):
    noise = forecast.copy(data=101_000 + 100 * np.random.default_rng(0).normal(size=forecast.shape))
    with pytest.raises(StudyError, match="is noise"):
        etesian.outlook(patterns, noise)
    with pytest.raises(StudyError, match=r"start 2003-01-06 00:00 fit.*upside down"):
        etesian.outlook(patterns, changed(forecast, 1, forecast.values[1, ..., ::-1, :]))


def test_one_broken_hindcast_is_refused(patterns, pressure, forecast):
    hindcasts = perfect(pressure, pd.date_range("2002-01-01", periods=40), LEADS, 2)
    for where, values, words in (
        (np.s_[3], hindcasts.values[3] / 100, "member 0, lead 0 h lies"),
        (np.s_[3, 1, 2, :3], 0, "member 1, lead 48 h lies"),
        (np.s_[3, :, 4:], np.nan, "has 4 leads"),
    ):
        with pytest.raises(StudyError, match=f"remove_bias: start 2002-01-04 00:00,? {words}"):
            etesian.outlook(patterns, forecast, remove_bias=changed(hindcasts, where, values))


def test_another_calendar_is_named_with_its_own_start(patterns, forecast):
    with pytest.raises(StudyError, match=r"start 2003-01-05 00:00.*calendar is noleap"):
        etesian.outlook(patterns, forecast[:1].convert_calendar("noleap", dim="start"))


def test_broken_targets_are_refused(pressure, forecast):
    lows = etesian.find_events(pressure, below="p10")
    partial = changed(forecast, np.s_[:, 1, :, :2], np.nan)
    for broken, words in (
        (changed(forecast, 1, 101_000), "start 2003-01-06 00:00, member 0, lead 0 h has one value everywhere"),
        (changed(forecast, 1, 0), "start 2003-01-06 00:00, member 0, lead 0 h has 0 Pa"),
        (forecast.copy(data=forecast.values / 100), "was observed"),
        (partial, "member 1, lead 0 h lacks values at sites that other members have"),
    ):
        with pytest.raises(StudyError, match=f"target: .*{words}"):
            etesian.outlook(target=broken, observed=lows)
    skipped, rest = (etesian.outlook(target=one, observed=lows, gaps="skip") for one in (partial, forecast[:, [0, 2]]))
    np.testing.assert_array_equal(skipped.maps.probability, rest.maps.probability)
    with pytest.raises(StudyError, match=r"covers \d\d% of the area"):
        etesian.outlook(target=forecast[..., :3], observed=etesian.find_events(pressure, below="p10", area_mean=True))


def test_observed_must_be_the_links_kind_of_event(patterns, forecast):
    wind = record("wind")
    link = etesian.link(patterns, etesian.find_events(wind, above="p90"))
    link.save("link.nc")
    for origin in (link, "link.nc"):
        for rule in ({"above": "p50"}, {"below": "p90"}, {"above": "p90", "lasting": "2d"}):
            with pytest.raises(StudyError, match=r"observed is .* gives the chances of '.* above p90'"):
                etesian.outlook(origin, forecast, observed=etesian.find_events(wind, **rule))
        assert len(
            etesian.outlook(origin, forecast, observed=etesian.find_events(wind.rename("b"), above="p90")).scores
        )
    with pytest.raises(StudyError, match=r"observed is .* in Pa"):
        etesian.outlook(link, forecast, observed=etesian.find_events(record("mslp"), above="p90"))
