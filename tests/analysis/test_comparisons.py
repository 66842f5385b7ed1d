"""Models against a reference."""

import numpy as np
import pandas as pd
import pytest

from etesian.errors import StudyError
from support.helpers import grid, load, result, run, saved, series, synthetic

YEARS = {"end": 2020, "months": [12, 1, 2]}


def compared(models, fields, **settings):
    run(
        {
            "fields": {"p": synthetic(**YEARS), "t": synthetic("temperature", **YEARS), **fields},
            "features": {"f": {"method": "eof", "fields": "p", "modes": 5}},
            "patterns": {"k": {"method": "kmeans", "features": "f", "k": 4, "stability": 0}},
            "events": {
                "cold": {"field": "t", "below": "p10", "area_mean": True},
                "local": {"field": "t", "below": "p5"},
            },
            "comparisons": {"c": {"patterns": "k", "events": "cold", "models": models, **settings}},
        }
    )
    return result("comparisons/c/classes.csv"), result("comparisons/c/bias.csv").set_index(
        ["model", "quantity", "part"]
    )


def test_a_record_compared_with_itself_shows_no_bias():
    classes, bias = compared({"same": {"fields": {"p": "p"}, "target": "t"}}, {})
    assert np.abs(classes.filter(like="_bias")).max().max() < 1e-9 and np.abs(bias.value).max() < 1e-9
    assert (
        bias.low[:, :, "bias"] < 0
    ).all() and classes.event_rate_reference @ classes.frequency_reference == pytest.approx(0.1, abs=0.001)


@pytest.mark.slow
def test_planted_biases_are_recovered_on_another_grid_and_calendar():
    """One model is 2 K too warm. The other has the true weather, but twice as many days of one regime."""
    (field, p), t = load(synthetic(**YEARS, shape=[26, 36])), load(synthetic("temperature", **YEARS, shape=[26, 36]))[1]
    compared({"same": {"fields": {"p": "p"}, "target": "t"}}, {})
    reference = result("comparisons/c/classes.csv")
    first = result("patterns/k/labels.csv").pattern.to_numpy() == 1
    skewed = np.random.default_rng(0).choice(len(p), len(p), p=(1 + first) / (1 + first).sum())
    fields = {}
    for name, days, warming in (("warm", np.arange(len(p)), 2), ("skewed", skewed, 0)):
        for key, values, units in (("p", p[days] / 100, "hPa"), ("t", t[days] - 273.15 + warming, "degC")):
            dataset = grid(
                values.reshape(-1, 26, 36), pd.DatetimeIndex(field.times.text()), *field.sites.axes, units=units
            )
            fields[name + key] = saved(dataset.convert_calendar("360_day", align_on="date"), f"{name}{key}.nc")
    models = {name: {"fields": {"p": f"{name}p"}, "target": f"{name}t"} for name in ("skewed", "warm")}
    classes, bias = compared(models, fields)
    warm, skew = bias.loc["warm"].value, bias.loc["skewed"].value
    assert warm["mean", "within"] == pytest.approx(2, abs=0.06) and abs(warm["mean", "circulation"]) < 0.02
    assert warm["event_rate", "bias"] == pytest.approx(-0.1, abs=0.01)
    shares = reference.frequency_reference * [2, 1, 1, 1] / (1 + reference.frequency_reference[0])
    own = classes[classes.model == "skewed"].reset_index()
    assert (shares - own.frequency_reference).between(
        own.frequency_low, own.frequency_high
    ).all() and own.frequency_low[0] > 0
    assert skew["mean", "circulation"] == pytest.approx(
        (shares - own.frequency_reference) @ own.mean_reference, abs=0.02
    )
    assert result("comparisons/c/ranking.csv").model.tolist() == ["warm", "skewed"]
    assert abs(compared(models, fields, threshold="own")[1].value["warm", "event_rate", "bias"]) < 0.005


def test_events_on_many_sites_are_refused():
    with pytest.raises(StudyError, match="area_mean: true"):
        compared({"same": {"fields": {"p": "p"}, "target": "t"}}, {}, events="local")


def test_a_value_on_a_numeric_threshold_is_no_event():
    days = pd.date_range("2001", "2020-12-31")
    run(
        {
            "fields": {"p": synthetic(**YEARS), "t": series(0.2, days)},
            "features": {"f": {"method": "eof", "fields": "p", "modes": 5}},
            "patterns": {"k": {"method": "kmeans", "features": "f", "k": 2, "stability": 0}},
            "events": {"e": {"field": "t", "above": 0.2}},
            "comparisons": {
                "c": {"patterns": "k", "events": "e", "models": {"m": {"fields": {"p": "p"}, "target": "t"}}}
            },
        }
    )
    assert result("comparisons/c/classes.csv").event_rate_reference.tolist() == [0, 0]
