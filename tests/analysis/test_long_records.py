"""Past a hundred years, links leave out several years at once."""

import pytest

import etesian
from etesian.methods.statistics import lifts, skill, slots
from support.calibration_climate import flow


def test_leaving_out_groups_of_years_gives_the_same_skill_and_like_intervals(monkeypatch):
    weather = flow(0)
    features = etesian.extract_features({"mslp": weather.mslp}, modes=3)
    patterns = etesian.classify(features, method="gmm", k=3, stability=0)
    events = etesian.find_events(weather.tas, above="p90")
    exact = etesian.link(patterns, events)
    for module in (lifts, skill, slots):
        monkeypatch.setattr(module, "MOST_REFITS", 15)
    grouped = etesian.link(patterns, events)
    for column in ("brier_skill", "brier_skill_soft"):
        assert grouped.skill[column][0] != exact.skill[column][0]
        assert grouped.skill[column][0] == pytest.approx(exact.skill[column][0], abs=0.005)
    assert grouped.table.lift_adjusted.tolist() == pytest.approx(exact.table.lift_adjusted.tolist())
    assert grouped.table.verdict.tolist() == exact.table.verdict.tolist()
    # The other patterns have next to no events, so their intervals rest on a few years.
    widths = [(own.table.lift_high - own.table.lift_low)[own.table.events.idxmax()] for own in (grouped, exact)]
    assert widths[0] == pytest.approx(widths[1], rel=0.3)
