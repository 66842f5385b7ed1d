"""Targeted patterns: the regression, its context, each site's chances, and what they rest on."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.ndimage import gaussian_filter
from scipy.special import ndtr
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import etesian
from etesian.analysis.patterns import margins
from etesian.methods.targeted import ridge, views
from support.samples import red_series
from support.weather import event_mask, on_grid

WINTERS = (days := pd.date_range("2001-12-01", "2009-02-28"))[days.month % 12 < 3]


def problem(steps=300):
    rng = np.random.default_rng(0)
    points, dates = rng.normal(size=(steps, 3)), np.column_stack([np.ones(steps), rng.normal(size=steps)])
    target = np.sin(points[:, :2]) + dates + 0.3 * rng.normal(size=(steps, 2))
    return ridge.Problem(points, dates, target, np.arange(steps) % 4)


@pytest.mark.parametrize("solver", [ridge.Exact, ridge.Reduced])
def test_leaving_out_groups_is_fitting_without_them(solver, monkeypatch):
    monkeypatch.setattr(ridge, "LANDMARKS", 150)
    points, dates, target, groups = whole = problem()
    kernel, kept = rbf_kernel(points, gamma=ridge.BANDWIDTH) + dates @ dates.T, groups < 2
    theirs = (
        KernelRidge(0.5, kernel="precomputed").fit(kernel[kept][:, kept], target[kept]).predict(kernel[~kept][:, kept])
    )
    fit = solver(whole, 0.5)
    ours = fit.without([2, 3]).predict(ridge.gaussian_kernel(points[~kept], fit.landmarks), dates[~kept])
    np.testing.assert_allclose(ours, theirs, atol=1e-5 if solver is ridge.Exact else 0.08)
    if solver is ridge.Exact:
        assert fit.nested_errors(4)[2, 3] == pytest.approx(((theirs - target[~kept]) ** 2)[groups[~kept] == 3].sum())


def test_a_fold_chooses_without_its_own_errors():
    def errors_of(choices):
        # The second penalty is better only in the first group, but by far.
        return [
            np.tile([0.0 if choice.penalty > 1 else 9, *[1.0 + (choice.penalty > 1)] * 2], (3, 1)) for choice in choices
        ]

    chosen = views.choose({"width": [np.inf], "penalty": [0.25, 2]}, errors_of, 3)
    assert [choice.penalty for choice in chosen] == [0.25, 2, 2, 2]


def test_neighbours_stop_at_a_gap():
    before, after = views.neighbours(np.array([0, 1, 1, 1, 0, 1], bool), 2)
    assert before.tolist() == [0, 0, 0, 1, 4, 4] and after.tolist() == [2, 3, 3, 3, 5, 5]


def weather(seed=0, memory=0.0, times=WINTERS):
    """Pressure, another field that does not matter, and the pressure at one place."""
    noise = red_series(len(times), 2 * 120, memory, np.random.default_rng(seed)).reshape(-1, 2, 10, 12)
    smooth = gaussian_filter(noise, (0, 0, 1.3, 1.3), mode="wrap")
    lat, lon = 35 + 2.5 * np.arange(10), 2.5 * np.arange(12)
    fields = {
        name: on_grid(smooth[:, place] / smooth.std(), times, "Pa", name, lat, lon) for place, name in enumerate("pq")
    }
    return fields, fields["p"].values[:, 3, 8]


def wind_from(driver, times=WINTERS, seed=1):
    values = driver[:, None, None] + 0.6 * np.random.default_rng(seed).normal(size=(len(driver), 3, 4))
    return on_grid(10 + values, times, "m/s", lat=42 + np.arange(3) / 2, lon=19 + np.arange(4) / 2)


def fitted(fields, wind, **settings):
    features, events = etesian.extract_features(fields, modes=25), etesian.find_events(wind, above=11.3)
    patterns = etesian.classify(features, method="targeted", events=events, k=5, stability=0, **settings)
    return patterns, events


def test_every_site_gets_the_planted_chance_and_the_maps_show_its_source(monkeypatch):
    monkeypatch.setattr(margins, "MAX_SITES", 6)
    fields, driver = weather()
    patterns, events = fitted(fields, wind_from(driver))
    chances, truth = patterns.direct.probability.values.reshape(len(driver), -1), ndtr((driver - 1.3) / 0.6)[:, None]
    assert np.sqrt(((chances - truth) ** 2).mean(axis=0)).max() < 0.1
    link, is_event = etesian.link(patterns, events), event_mask(events)
    area = events.content.record.sites.area
    error = ((chances - is_event) ** 2).sum(axis=0) @ area
    assert (link.skill.brier_skill_direct + link.skill.date_credit).item() == pytest.approx(
        1 - error / link.folds.climatology_squared_error.sum(), abs=1e-5
    )
    assert np.abs(link.reliability.eval("forecast - occurred")) @ link.reliability.share < 0.02
    without = link.without.set_index("field")
    assert without.brier_skill_direct["p"] < 0.01 and without.verdict["p"] == "fewer" and without.change["q"] > -0.01
    top = patterns.importance.importance_p.stack(at=["lat", "lon"]).idxmax().item()
    assert top == (42.5, 20) and patterns.importance.importance_p.sum() > 0.9
    assert patterns.quality.kept_labels.item() >= 0.8 and "q" not in set(patterns.choices.leading)
    board = etesian.leaderboard([link]).table
    assert board.share_of_direct.item() == pytest.approx(board.brier_skill.item() / board.brier_skill_direct.item())

    # Given its training data again, the model does not give away their events.
    again = patterns.predict(fields)
    assert again.labels.tolist() == patterns.labels.tolist()
    np.testing.assert_allclose(again.direct.probability, patterns.direct.probability, atol=0.15)

    link.save("model.nc")
    new, driver = weather(seed=5, times=WINTERS + pd.DateOffset(years=8))
    given = etesian.load("model.nc").predict(new)
    usual = ~given.table.unusual.to_numpy()
    chances, truth = given.direct.probability.values.reshape(len(driver), -1), ndtr((driver - 1.3) / 0.6)[:, None]
    assert np.sqrt(((chances - truth)[usual] ** 2).mean()) < 0.1 and np.isnan(chances[~usual]).all()
    assert np.sqrt(((given.probabilities.probability - truth[:, 0])[usual] ** 2).mean()) < 0.12
    xr.testing.assert_identical(given.direct, link.predict(new).direct)


def test_a_context_helps_and_never_passes_for_a_lag():
    fields, driver = weather()
    # Today's pressure brings yesterday's wind too, so a label that has seen tomorrow would foretell the next day's.
    wind = wind_from((driver + np.roll(driver, -1)) / np.sqrt(2))
    links = [etesian.link(*fitted(fields, wind, context=context), lags=[1]) for context in (None, "1d")]
    alone, around = (link.skill.brier_skill_direct.item() for link in links)
    assert around > alone + 0.1
    lags = links[1].lags
    assert "more" in set(lags.verdict[lags.lag == 0]) and "more" not in set(lags.verdict[lags.lag == 1])
    few = links[1].predict({name: field[10:13] for name, field in fields.items()})
    assert few.table.lacks_context.tolist() == few.probabilities.probability.isna().tolist() == [True, False, True]
    assert few.direct.probability.isnull().all(["lat", "lon"]).values.tolist() == [True, False, True]
    with pytest.raises(etesian.StudyError, match="give whole steps"):
        fitted(fields, wind, context="12h")


def test_one_class_earns_nothing_for_a_smoother_season():
    skills = []
    for seed in range(4):
        times = WINTERS[:450]
        (fields, _), (_, unrelated) = weather(seed, 0.9, times), weather(seed + 50, 0.9, times)
        events = etesian.find_events(wind_from(unrelated, times), above=11, months=[12, 1])
        features = etesian.extract_features(fields["p"], modes=5)
        patterns = etesian.classify(features, method="targeted", events=events, k=1, stability=0)
        skills.append(etesian.link(patterns, events).skill.iloc[0])
        assert (patterns.direct.probability.isnull().all(["lat", "lon"]) == (times.month == 2)).all()
    skills = pd.DataFrame(skills)
    assert skills.date_credit.mean() > 0.02 and skills[["brier_skill", "brier_skill_direct"]].mean().max() < 0.01


def test_long_records_and_other_events(monkeypatch):
    monkeypatch.setattr(ridge, "MOST_EXACT", 500)
    monkeypatch.setattr(ridge, "LANDMARKS", 300)
    times = (days := pd.date_range("1981", "2001"))[days.month == 1][:-1]
    fields, driver = weather(times=times)
    patterns, events = fitted(fields, wind_from(driver, times))
    assert len(patterns.choices) == 13 and patterns.choices.without[0] == "1981 1993"
    assert etesian.link(patterns, events).skill.brier_skill_direct.item() > 0.3
    others = etesian.link(patterns, etesian.find_events(wind_from(driver, times), below=9)).skill
    assert others.brier_skill.item() > 0 and "brier_skill_direct" not in others
