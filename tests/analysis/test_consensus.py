"""Groups of wind stations."""

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from etesian.methods.classify import consensus, ordering, small_maps
from support.helpers import load, result, run
from support.real_studies import study_text

TRUTH = np.repeat([0, 1, 2, -1], [14, 12, 10, 2])


def stations(turn=0):
    """Three groups with their own daily winds, the first around north, and two stations with random vanes."""
    rng, times = np.random.default_rng(0), pd.date_range("2001", periods=400)
    daily = np.array([0, 130, 240]) + 40 * rng.normal(size=(400, 3))
    direction = np.where(TRUTH < 0, rng.uniform(0, 360, (400, 38)), daily[:, TRUTH] + 20 * rng.normal(size=(400, 38)))
    direction, speed = (direction.round(-1) + turn) % 360, rng.integers(0, 10, (400, 38))
    direction = np.where(speed == 0, 0, np.where(rng.random((400, 38)) < 0.05, 990, direction))
    index = pd.MultiIndex.from_product([times, [f"s{n:02}" for n in range(38)]], names=["time", "station"])
    table = pd.DataFrame({"direction": direction.ravel(), "speed": speed.ravel()}, index)
    table.assign(lat=np.tile(40 + TRUTH, 400), lon=np.tile(np.arange(38) / 5, 400)).to_csv("winds.csv")
    field = {"source": "table", "path": "winds.csv"}
    return {"direction": field | {"variable": "direction", "circular": True}, "speed": field | {"variable": "speed"}}


def grouped(fields, drawing=False, **settings):
    node = {
        "method": "consensus",
        "field": "direction",
        "speed": "speed",
        "repeats": 373,
        "generations": 30,
        **settings,
    }
    run({"fields": fields, "regions": {"g": node}}, drawing)
    return result("regions/g/regions.csv")


def test_planted_groups_are_found_however_the_compass_is_turned():
    found = grouped(stations(), drawing=True)
    assert (
        found.region.fillna("0").tolist() == (TRUTH + 1).astype(str).tolist() and (found.confidence[:36] > 0.85).all()
    )
    rose = result("regions/g/roses.csv").query("region == '1'").set_index("direction").share
    assert rose[330] == pytest.approx(rose[30], abs=0.05) and 0.2 < rose[0] < 0.3
    pd.testing.assert_frame_equal(grouped(stations(turn=137.3)), found)


@pytest.mark.parametrize("settings", [{"refit": False}, {"matrix": "neurons", "ordering": "genetic"}])
def test_the_papers_other_readings(settings):
    assert adjusted_rand_score(TRUTH[:36], grouped(stations(), **settings).region[:36].fillna("0")) > 0.9


def test_the_matrix_counts_only_days_that_both_stations_have():
    counts = consensus.together(np.array([[0, 0, 1], [2, -1, 2], [1, 0, 0]], np.int8))
    assert counts.tolist() == [[[3, 1, 1], [1, 2, 1], [1, 1, 3]], [[3, 2, 3], [2, 2, 2], [3, 2, 3]]]


def test_the_objective_is_equation_4_and_the_search_lowers_it():
    rng = np.random.default_rng(0)
    ds = np.abs(np.subtract.outer(*[rng.uniform(0, 200, 15)] * 2))
    expected = sum(
        (1 - abs(i - j) / 15) * (100 / (100 + ds[i, j] + ds[i, k]) + abs(ds[i, j] - ds[i, k]) / 415)
        for j in range(15)
        for k in range(max(0, j - 3), min(15, j + 4))
        for i in range(15)
    )
    assert ordering.objective(ds, np.arange(15)) == pytest.approx(expected / 25_000, rel=1e-5)
    best = ordering.genetic_order(ds, 100, 0)
    assert sorted(best) == list(range(15))
    assert ordering.objective(ds, best) < min(ordering.objective(ds, rng.permutation(15)) for _ in range(2000))


def test_groups_serve_in_links_and_directions_give_components():
    fields = stations()
    config = {
        "fields": fields | {"u": {"source": "eastward", "direction": "direction", "speed": "speed"}},
        "features": {"f": {"method": "raw", "fields": "u", "gaps": "keep"}},
        "patterns": {
            "p": {"method": "som", "features": "f", "shape": [2, 2]},
            "q": {"method": "assign", "patterns": "p", "fields": {"u": "u"}},
        },
        "events": {"e": {"field": "speed", "above": 7}},
        "regions": {
            "g": {"method": "consensus", "field": "direction", "speed": "speed", "repeats": 200, "generations": 0}
        },
        "links": {"l": {"patterns": "p", "events": "e", "regions": "g"}},
    }
    run(config)
    assert result("links/l/table.csv").region.unique().tolist() == ["1", "2", "3", "all"]
    first, again = result("patterns/p/labels.csv"), result("patterns/q/labels.csv")
    pd.testing.assert_frame_equal(first, again[first.columns], atol=1e-4)
    assert first.distance.notna().all()
    assert np.nanmean(load(config["fields"]["u"], **fields)[1][:, 14:26]) < -2


@pytest.mark.slow
def test_spanish_stations_hold_across_seeds(data):
    config, found = yaml.safe_load(study_text(data, "spanish-stations")) | {"name": "test"}, []
    config["regions"]["groups"] |= {"generations": 0, "repeats": 3000}
    for seed in (0, 7):
        run(config | {"seed": seed})
        found.append(result("regions/groups/regions.csv").region.fillna("0"))
    assert adjusted_rand_score(*found) >= 0.8 and result("regions/groups/quality.csv").groups[0] >= 3


def test_maps_side_by_side_fit_as_well_as_single_ones_and_skip_what_is_missing():
    rng, trainer = np.random.default_rng(0), consensus._trainer((2, 5), 60)
    samples = rng.normal(size=(200, 60, 4)).astype(np.float32)
    samples[rng.random((200, 60)) < 0.3], samples[7, 1:] = np.nan, np.nan
    nodes = small_maps.train_maps(trainer, samples, rng)[1]
    labels, errors = small_maps.winners(samples, nodes), []
    assert (labels[7] == -1).all()
    for own, centres, found in zip(samples[8:], nodes[8:], labels[8:], strict=True):
        seen = ~np.isnan(own[:, 0])
        distance = cdist(own[seen], centres)
        assert (found[~seen] == -1).all() and (found[seen] == distance.argmin(axis=1)).all()
        alone = trainer.train(own[seen], rng.choice(own[seen], 10), rng)
        errors.append([distance.min(axis=1).mean(), cdist(own[seen], alone).min(axis=1).mean()])
    assert np.divide(*np.mean(errors, axis=0)) < 1.01
