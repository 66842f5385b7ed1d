"""Names, the evidence for k, transitions and agreement."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats.contingency import association, crosstab
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

import etesian
from etesian.errors import StudyError
from support.calibration_climate import evidence_for_k
from support.climates import climate
from support.helpers import result, run, small_study


@pytest.mark.parametrize("regimes", [2, 3, 4, 5])
def test_planted_regimes_get_their_k(regimes):
    found = evidence_for_k(regimes, regimes)
    assert found.best(0.05) == regimes
    assert min(found.p[regimes - 2], found.gap_p[regimes - 2]) < 0.05


@pytest.mark.slow
def test_red_noise_seldom_gets_any_k():
    found = [evidence_for_k(seed, winters=4, most=4, surrogates=39) for seed in range(60)]
    least = np.array([np.minimum(own.p, own.gap_p).min() for own in found])
    assert (least <= 0.05).mean() <= 0.1
    assert 0.35 < least.mean() < 0.65


@pytest.mark.parametrize("seed", [0, 1])
def test_a_name_finds_its_pattern_by_a_day_a_map_or_a_place(seed):
    weather = climate(seed, years=3)
    weather.psl[weather.regime == 1].mean("time", keep_attrs=True).to_netcdf("typical.nc")
    names = {
        "East": {"high": {"lat": 50, "lon": 20}},
        "=North": {"path": "typical.nc"},
        "South": str(weather.indexes["time"][weather.regime.values == 2][0])[:10],
    }
    patterns = etesian.classify(
        etesian.extract_features({"mslp": weather.psl}, modes=3), method="kmeans", k=3, names=names
    )
    assert patterns.table.name.tolist() == np.array(list(names))[weather.regime].tolist()


def test_gaps_in_the_field_do_not_spoil_a_name_by_a_map():
    weather = climate(0, years=3)
    weather.psl[weather.regime == 1].mean("time", keep_attrs=True).to_netcdf("typical.nc")
    gappy = weather.psl.where(np.random.default_rng(0).random(weather.psl.shape) > 0.1)
    features = etesian.extract_features({"mslp": gappy}, modes=3, gaps="mean")
    patterns = etesian.classify(features, method="kmeans", k=3, names={"North": {"path": "typical.nc"}})
    assert np.mean((patterns.table.get("name", "") == "North") == (weather.regime.values == 1)) > 0.99


def test_names_reach_the_links_and_two_on_one_pattern_are_refused():
    study = small_study()
    study["patterns"]["som"]["names"] = {"Stormy": "2002-01-15"}
    run(study)
    labels = result("patterns/som/labels.csv").set_index("time")
    assert labels.name[labels.index.str.startswith("2002-01-15")].item() == "Stormy"
    assert "Stormy" in set(result("links/link/table.csv").name)
    study["patterns"]["som"]["names"]["Calm"] = labels.index[labels.name == "Stormy"][0][:10]
    with pytest.raises(StudyError, match="the same pattern as the day of"):
        run(study)


def spells(seed, preference):
    """Of four patterns. After the first, the second is so many times as likely as another."""
    rng, odds, states = np.random.default_rng(seed), 1 - np.eye(4), [0]
    odds[0, 1] = preference
    while len(states) < 1500:
        states.append(rng.choice(4, p=odds[states[-1]] / odds[states[-1]].sum()))
    labels = np.repeat(states, rng.geometric(0.5 / (1 + np.array(states))))
    return pd.Series(labels + 1, pd.date_range("1981-01-01", periods=len(labels)))


def test_only_a_planted_transition_is_favoured():
    def tested(seed, preference):
        table = etesian.classify(spells(seed, preference), method="table").transitions
        return table.set_index(list(table)[:2])

    assert tested(0, 3).q[1, 2] < 0.001
    assert np.mean([(tested(seed, 1).q < 0.05).any() for seed in range(20)]) <= 0.15


def test_agreement_equals_scikit_learn_and_scipy():
    one = spells(0, 1)
    other = (one % 3).where(np.random.default_rng(0).random(len(one)) < 0.8, 3)[100:]
    found, one = etesian.agreement({"a": one, "b": other}).table.iloc[0], one[100:]
    assert [found.steps, found.adjusted_rand, found.mutual_information, found.cramers_v] == pytest.approx(
        [
            len(other),
            adjusted_rand_score(one, other),
            normalized_mutual_info_score(one, other),
            association(crosstab(one, other).count),
        ]
    )
