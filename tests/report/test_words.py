"""Sentences say what they leave out, and claim no more than the numbers."""

from types import SimpleNamespace

import pandas as pd
import pytest

from etesian.report import climate_words, findings
from etesian.report.figures import scenarios
from etesian.report.outlook_words import Latest


def agreement(count):
    return pd.DataFrame({"experiment": range(count), "period": "2071-2100", "value": range(count)})


@pytest.mark.parametrize(("count", "note"), [(3, ""), (5, " These are the 3 of 5 scenarios that change most")])
def test_the_summary_says_that_it_leaves_scenarios_out(monkeypatch, count, note):
    monkeypatch.setattr(climate_words, "_scenario", lambda rows, _: str(rows.experiment.iloc[0]))
    found = climate_words.scenario_findings(SimpleNamespace(table=lambda _: agreement(count), attrs=lambda _: {}))
    assert len(found) == 3 and found[0] == str(count - 1) and found[-1].split(";")[0] == f"{count - 3}{note}"


def test_a_caption_says_that_it_leaves_scenarios_out():
    assert not scenarios._left_out(agreement(8)) and "first 8 of 9" in scenarios._left_out(agreement(9))


@pytest.mark.parametrize(("peak", "words"), [(0.01, "stays below"), (0.02, "stays at or below")])
def test_a_chance_that_equals_the_usual_is_not_below_it(peak, words):
    events = pd.DataFrame({"region": "all", "probability": [0.005, peak], "climatology": 0.02})
    latest = SimpleNamespace(events=events, has_sites=False, legend=SimpleNamespace(attrs={"events": "gales"}))
    assert words in Latest.risk(latest)


def test_a_share_of_the_severity_comes_with_its_share_of_the_time():
    impacts = pd.DataFrame({"region": "all", "name": ["1", "2"], "steps": [10, 90], "total": 1.0, "share": [0.4, 0.6]})
    (text,) = findings._impact(SimpleNamespace(table=lambda name: impacts))
    assert text == "Pattern 2 holds the largest share of the severity: 60%, in 90% of the time."
