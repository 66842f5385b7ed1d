"""Maps, the shipped studies, and the results from Python."""

import json
from pathlib import Path

import numpy as np
import pytest

import etesian
from etesian.report.maps.projection import Projection
from etesian.report.methods_text import methods
from etesian.report.study import Study
from etesian.study.shipped import STUDIES, trial
from support.helpers import result, run, small_study


def test_results_open_in_python():
    run(small_study())
    results = etesian.open_results("results/test")
    assert results.links["link"].table.equals(result("links/link/table.csv"))
    assert results.patterns.som.composites.mslp.shape == (4, 6, 8) and "region" in results.regions.zones.regions_nc
    assert {"lifts", "rates", "calendar"} <= set(results.links.link.plots()) and list(results.plots()) == [
        "skill-gales"
    ]
    with pytest.raises(AttributeError, match="did you mean 'table'"):
        _ = results.links.link.tabel


def test_the_conic_projection_is_conformal_and_true_at_its_middle():
    for side in (1, -1):
        project = Projection.around((-20, 30, *sorted([30 * side, 60 * side])))
        (x, y), cosine = (
            project(np.array([5, 5.01, 5, 25, 25.01, 25]), side * np.array([45, 45, 45.01, 60, 60, 60.01])),
            0.5,
        )
        assert (x[1] - x[0], side * (y[2] - y[0])) == pytest.approx((0.01 / np.sqrt(2), 0.01), rel=1e-3)
        east, north = complex(x[4] - x[3], y[4] - y[3]) / cosine, side * complex(x[5] - x[3], y[5] - y[3])
        assert north / east == pytest.approx(1j, abs=1e-3) and np.angle(east) == pytest.approx(
            project.turn(25), abs=1e-3
        )


def test_a_polar_cap_is_stereographic():
    for side in (1, -1):
        project = Projection.around((0, 355, *sorted([50 * side, 90 * side])))
        x, y = project(np.array([0, 0, 90, 200]), side * np.array([90, 60, 60, 80]))
        radius = np.hypot(x - x[0], y - y[0])
        assert radius[1] == pytest.approx(radius[2], rel=1e-3) and x[2] > 0
        assert radius[3] / radius[1] == pytest.approx(np.tan(np.radians(5)) / np.tan(np.radians(15)), rel=1e-2)


def test_a_winters_calendar_keeps_its_seasons_whole():
    config = small_study()
    config["features"]["pcs"]["months"] = [1, 2, 12]
    config["regions"]["zones"]["k"] = "auto"
    run(config)
    ax = etesian.open_results("results/test").links.link.plots()["calendar"].axes[0]
    labels, grid = result("patterns/som/labels.csv").set_index("time").pattern, ax.images[0].get_array()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["Dec", "Jan", "Feb"]
    assert grid[1, :62].tolist() == labels["2001-12-01":"2002-01-31"].tolist()
    count = result("regions/zones/regions.csv").region.nunique()
    assert (
        f"(k = {count}, at the elbow's knee)"
        in methods(Study(Path("results/test"), {"regions": ["zones"]})).paragraphs[1]
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in STUDIES if name not in ("demo", "dunkelflaute")])
def test_each_studys_trial_runs(name):
    """The demo and the drought study have tests of their own."""
    config = trial(name) | {"name": "test"}
    run(config)
    for kind in set(config) - {"name", "title", "seed", "fields"}:
        for node in config[kind]:
            assert json.loads(Path(f"results/test/{kind}/{node}/provenance.json").read_text())["settings"]
