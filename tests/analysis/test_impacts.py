"""What a link says of episodes, of severity and of parts of the record; and return levels of spells."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import etesian
from etesian import StudyError, find_events, link
from etesian.methods.statistics.significance import mean_amount
from support.samples import red_series
from support.weather import daily, on_grid, temperatures

DAYS = pd.date_range("2001-01-01", "2020-12-31")


def types(seed=0, times=DAYS):
    return pd.Series(np.random.default_rng(seed).integers(1, 4, len(times)), times, name="types")


def test_a_link_that_holds_in_one_season_and_one_phase():
    rng, labels = np.random.default_rng(1), types()
    phase = daily(np.repeat(rng.normal(size=len(DAYS) // 5), 5))
    is_linked = (labels == 2) & (DAYS.month % 12 < 3) & (phase > 0)
    happens = rng.random(len(DAYS)) < np.where(is_linked, 0.5, 0.05)
    phase.iloc[:40] = np.nan
    events, positive = find_events(daily(happens), above=0.5), find_events(phase, above=0, name="nao")
    found = link(labels, events, by="season", given=positive)
    strata = found.strata.set_index(["stratum", "pattern"])
    assert list(found.strata) == ["stratum", *found.table] and len(strata) == 4 * 2 * 3
    assert strata.index[strata.verdict == "more"].tolist() == [("DJF, nao", 2)]
    assert strata.steps.sum() == len(DAYS) - 40
    assert strata.rate["DJF, nao", 2] == pytest.approx(happens[is_linked & phase.notna()].mean())
    # One season is the link of that season's events.
    alone = link(labels, find_events(daily(happens), above=0.5, months="DJF")).table
    pd.testing.assert_frame_equal(link(labels, events, months="DJF").strata.drop(columns="stratum"), alone)
    with pytest.raises(StudyError, match="must be events of a single series"):
        link(labels, events, given=find_events(temperatures(2001, 2002), above=20))


def test_lags_as_durations_are_lags_as_steps():
    labels = types(times=pd.date_range("2001", "2007", freq="6h"))
    events = find_events(daily(np.roll(labels == 1, 2), freq="6h"), above=0.5)
    lags = link(labels, events, lags=["12h", "-1d"]).lags
    pd.testing.assert_frame_equal(lags, link(labels, events, lags=[2, -4]).lags)
    assert lags.loc[lags.lift_adjusted.idxmax(), ["lag", "lag_hours", "pattern"]].tolist() == [2, 12, 1]
    with pytest.raises(StudyError, match="5h is no whole number of the patterns' steps"):
        link(labels, events, lags="5h")


@pytest.mark.parametrize("freq", ["D", "6h"])
def test_expected_losses_and_each_episode_s_patterns(freq):
    rng, labels = np.random.default_rng(2), types()
    losses = (rng.lognormal(size=len(DAYS)) * np.where(labels == 3, 5, 1) * (rng.random(len(DAYS)) < 0.1)).round(2)
    field = etesian.field(pd.Series(losses, DAYS)[losses > 0], absent=0, units="EUR", start=2001, end=2020)
    steps = pd.date_range(DAYS[0], "2020-12-31 23:00", freq=freq)
    found = link(labels.reindex(steps, method="ffill"), find_events(field, above=0))
    impacts, by_pattern = found.impacts, pd.Series(losses, DAYS).groupby(labels)
    np.testing.assert_allclose(impacts.severity * len(steps) / len(DAYS), by_pattern.mean(), rtol=1e-6)
    np.testing.assert_allclose(impacts.total, by_pattern.sum(), rtol=1e-6)
    assert impacts.low[2] > impacts.high[0] and set(impacts.units) == {"EUR"}
    assert found.episodes.pattern.tolist() == labels[found.episodes.worst_time].tolist()
    for episode in found.episodes.nlargest(5, "hours").itertuples():
        held = labels[episode.start : episode.end]
        assert episode.patterns == " > ".join(held[held.diff() != 0].astype(str))


@pytest.mark.parametrize(("events_a_year", "spread"), [(1, 1), (5, 1), (5, 1.5)])
def test_intervals_of_lumpy_amounts_cover_the_truth(events_a_year, spread):
    rng, shape = np.random.default_rng(0), (20, 2000)
    happens = np.arange(20) < rng.poisson(events_a_year, shape)[..., None]
    mean = mean_amount((rng.lognormal(0, spread, happens.shape) * happens).sum(axis=2), np.ones(shape))
    truth = events_a_year * np.exp(spread**2 / 2)
    assert 0.93 < np.mean((mean.low <= truth) & (truth <= mean.high)) < 0.995


def test_the_weather_before_the_onset():
    onsets, pressure = np.arange(100, 7300, 170), temperatures(2001, 2020, (2, 2), freq="12h")
    wind, labels = np.zeros(len(DAYS)), types()
    wind[onsets], wind[onsets + 1], labels.iloc[onsets - 2] = 2, 3 + np.arange(len(onsets)), 1
    for half in (0, 1):
        pressure.values[2 * (onsets - 2) + half, 0, 0] -= 10 + 4 * half
    found = link(
        labels, find_events(daily(wind), above=1), onset={"p": pressure}, onset_lags=["-2d", 0], onset_episodes=40
    )
    maps, worst = found.onset_nc, onsets[-40:]
    assert sorted(maps.start.values) == DAYS[worst].strftime("%Y-%m-%d").tolist() and maps.lag.values.tolist() == [
        -48,
        0,
    ]
    np.testing.assert_allclose(maps.p[0], pressure.resample(time="D").mean()[worst - 2].mean("time"), rtol=1e-5)
    assert maps.p_anomaly[0, 0, 0] == pytest.approx(-12, abs=1.2)
    assert np.argwhere(maps.p_anomaly_q.values < 0.01).tolist() == [[0, 0, 0]]
    before = found.onset.query("lag_hours == -48")
    assert before.share.tolist() == [1, 0, 0] and before.usual.tolist() == pytest.approx([1 / 3] * 3, abs=0.02)


@pytest.mark.parametrize("freq", ["D", "h"])
def test_return_levels_of_spells_with_a_known_law(freq):
    """Spells end with a fixed chance at each step, so their lengths are geometric."""
    rng, ending, steps, sites = np.random.default_rng(0), 0.3, 40 * 365 if freq == "D" else 8 * 8760, 30
    values = np.zeros((steps, sites))
    for site in range(sites):
        lengths = np.column_stack([rng.geometric(0.02, steps), rng.geometric(ending, steps)])[: steps // 20].ravel()
        values[:, site] = np.repeat(np.arange(len(lengths)) % 2, lengths)[:steps]
    data = on_grid(10 - 3 * values.reshape(steps, 5, 6), pd.date_range("1971", periods=steps, freq=freq), "m/s")
    events = find_events(data, below=9, lasting=f"2{freq.lower()}")
    levels = etesian.return_levels(events, years=10).table
    in_ten_years = 10 * (365.25 if freq == "D" else 8766) / (1 / 0.02 + 1 / ending)
    truth = np.log(in_ten_years) / -np.log(1 - ending) + 0.5
    assert stats.trim_mean(levels.level, 0.1) == pytest.approx(truth, rel=0.05)
    assert ((levels.low < truth) & (truth < levels.high)).mean() > 0.85 and (levels.verdict == "sound").mean() > 0.85
    assert set(levels.units) == {freq.lower()} and set(levels.of) == {"duration"}
    deficits = etesian.return_levels(events, years=10, of="deficit").table
    assert stats.trim_mean(deficits.level, 0.1) == pytest.approx(2 * truth, rel=0.08)
    assert set(deficits.units) == {f"m/s {freq.lower()}"}


def test_no_spell_outlasts_its_season():
    slow = red_series(40 * 365, 1, 0.985, np.random.default_rng(0))[:, 0]
    levels = etesian.return_levels(find_events(daily(slow), below=0, months="JJA"), of="duration", years=100).table
    assert levels.high.item() == 92 and levels.verdict.item() != "sound"


def test_levels_beyond_a_threshold_that_moves_are_departures():
    events = find_events(temperatures(shape=(1, 2)), below="p5", window="15d")
    levels = etesian.return_levels(events, years=10).table
    assert set(levels.of) == {"excess"} and levels.level.between(-8, -3).all()
