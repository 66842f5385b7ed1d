"""An ensemble that is copied from the record must give what the record holds."""

import numpy as np
import pandas as pd
import pytest

import etesian
from etesian.errors import StudyError
from support.ensembles import PRESSURE, WIND, perfect, record
from support.weather import daily

DAYS = pd.date_range("2001-01-01", "2006-12-31")


@pytest.fixture(scope="module")
def features():
    return etesian.extract_features({"mslp": record("mslp")}, modes=4, anomaly=True)


@pytest.mark.parametrize("name", ["tp", "amount"])
def test_a_running_total_in_metres_becomes_each_days_own(name):
    rain = record("wind").copy(data=np.random.default_rng(0).gamma(1, 3, record("wind").shape)).rename("rain")
    wet = etesian.find_events(rain.assign_attrs(units="mm", cell_methods="time: sum"), above="5 mm")
    own = perfect(rain, DAYS[:900:100], range(0, 120, 24), 1)
    running = (own.cumsum("lead").shift(lead=1, fill_value=0) / 1000).rename(name)
    running.attrs = {"units": "m"}
    assert etesian.outlook(target=running, observed=wet).scores.brier.tolist() == [0] * 4


@pytest.mark.parametrize(
    ("field", "rule", "leads"),
    [
        ({"rolling": "3d"}, {}, [24, 48]),
        ({"total": "3d"}, {}, [48, 72]),
        ({}, {"window": "15d"}, [0, 24, 48, 72]),
        ({}, {"window": "15d", "base": {"start": 2002, "end": 2005}}, [0, 24, 48, 72]),
    ],
)
def test_a_target_is_judged_as_the_events_were(field, rule, leads):
    rain = record("wind").rename("rain")
    rain.attrs = {"units": "mm", "cell_methods": "time: sum"}
    events = etesian.find_events(etesian.field(rain, **field), above="p80", **rule)
    scores = etesian.outlook(target=perfect(rain, DAYS[:-4:4], range(0, 96, 24), 1), observed=events).scores
    assert scores.lead.tolist() == leads and (scores.brier == 0).all()


def test_a_target_with_another_filter_is_refused():
    events = etesian.find_events(etesian.field(record("wind"), rolling="3d"), above="p80")
    target = etesian.ensemble(perfect(record("wind"), DAYS[:3], range(0, 96, 24), 1), rolling="2d")
    with pytest.raises(StudyError, match="has rolling: 72h, and this one rolling: 48h"):
        etesian.outlook(target=target, observed=events)


def test_a_weeks_usual_chance_follows_the_days_where_years_differ_more_than_months():
    winter = etesian.extract_features({"mslp": record("mslp")}, modes=3, months="DJF")
    rate = np.where(DAYS.year % 2, 0.25, 0.02) * np.where(DAYS.month == 2, 1.3, 1)
    events = etesian.find_events(daily(1.0 * (np.random.default_rng(0).random(len(DAYS)) < rate)), above=0.5)
    link = etesian.link(etesian.classify(winter, method="kmeans", k=3, stability=0), events)
    starts = pd.date_range("2005-12-01", "2006-02-20")
    found = etesian.outlook(link, perfect(record("mslp"), starts, range(0, 168, 24), 1))
    for key in ("climatology", "probability"):
        assert np.corrcoef(found.weeks[key], found.events.groupby("start")[key].mean())[0, 1] > 0.9


def test_a_weeks_chance_does_not_depend_on_the_forecasts_step():
    fields = (etesian.field(**one | {"step": "6h", "shape": [3, 3], "end": 2004}) for one in (PRESSURE, WIND))
    pressure, wind = (one.data.compute().drop_vars("time_span", errors="ignore") for one in fields)
    events = etesian.find_events(wind.copy(data=(wind * (1 + 0.3 * (wind.time.dt.hour == 12))).values), above="p97")
    patterns = etesian.classify(
        etesian.extract_features({"mslp": pressure}, modes=3), method="kmeans", k=3, stability=0
    )
    link, starts = etesian.link(patterns, events), DAYS[:1400:5] + pd.Timedelta("12h")
    fine, coarse = (
        etesian.outlook(link, perfect(pressure, starts, range(0, 168, step), 1), observed=events) for step in (6, 24)
    )
    np.testing.assert_allclose(coarse.weeks[["climatology", "observed"]], fine.weeks[["climatology", "observed"]])
    assert coarse.weeks.probability.mean() == pytest.approx(fine.weeks.probability.mean(), abs=0.02)
    assert coarse.weeks.observed.notna().all() and len(coarse.week_scores) == 1


@pytest.mark.parametrize("days", [2, 12])
def test_regimes_are_as_frequent_at_a_forecasts_ends_as_in_the_record(features, days):
    regimes = etesian.classify(features, method="regimes", k=3, stability=0)
    table = etesian.outlook(regimes, perfect(record("mslp"), DAYS[:-12], range(0, 24 * days, 24), 1)).patterns
    shares = table.pivot_table("probability", "lead", "pattern")
    usual = regimes.labels.value_counts(normalize=True).sort_index().to_numpy()
    assert usual[-1] < 0.95
    np.testing.assert_allclose(shares, np.tile(usual, (days, 1)), atol=0.005)


def test_a_sweep_has_the_skill_of_its_chosen_classification(features):
    gales = etesian.find_events(record("wind"), above="p90")
    link = etesian.link(etesian.classify(features, method="kmeans", k=[3, 4], stability=0), gales)
    scores = etesian.outlook(link, perfect(record("mslp"), DAYS, [0], 1), observed=gales).scores
    assert scores.brier_skill.item() == pytest.approx(link.sweep.query("chosen").brier_skill.item(), abs=2e-5)
