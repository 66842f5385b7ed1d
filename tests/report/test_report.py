"""The report in a real browser, users' text within it, and the results from Python."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import etesian
from etesian.report.maps.projection import Projection
from etesian.report.methods_text import methods
from etesian.study.shipped import STUDIES, trial
from support.helpers import load, result, run, small_study, synthetic

NASTY = "=1+1 <script>alert(1)</script> $x_$ '\"&"


@pytest.fixture
def report():
    """A study across the date line, with hostile text as its title, a station, a class and a unit."""
    area = {"north": -25, "south": -55, "west": 160, "east": -160}
    wind, values = load(synthetic("wind_speed", shape=[2, 2], area=area))
    names = [NASTY, "b", "c", "d"]
    pd.DataFrame(values, pd.Index(wind.times.text(), name="time"), names).to_csv("wind.csv")
    pd.DataFrame({"station": names, "lat": wind.sites.lat, "lon": wind.sites.lon}).to_csv("sites.csv", index=False)
    pd.DataFrame({"time": wind.times.text(), "pattern": np.where(values[:, 0] > 5, NASTY, "calm")}).to_csv("own.csv")
    config = small_study(title=NASTY)
    table = {"source": "table", "path": "wind.csv", "wide": True, "sites": "sites.csv", "units": "$x_$"}
    config["fields"] = {"mslp": synthetic(area=area), "wind": table}
    config["patterns"]["own"] = {"method": "table", "path": "own.csv", "composites": []}
    run(config, drawing=True)
    return Path("results/test/report.html").resolve()


def test_the_page_works_offline_by_keyboard_and_on_a_phone(report):
    assert result("regions/zones/regions.csv").site[0] == f"'{NASTY}"
    assert result("patterns/own/labels.csv").name.max() == "calm" and f"'{NASTY}" in set(
        result("patterns/own/labels.csv").name
    )
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        for width in (375, 1280):
            page, trouble = browser.new_page(viewport={"width": width, "height": 800}), []
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda message, trouble=trouble: trouble.append(str(message)))
            page.on("request", lambda r, trouble=trouble: r.url == report.as_uri() or trouble.append(r.url[:80]))
            page.goto(report.as_uri())
            assert page.inner_text("h1") == NASTY and page.evaluate("document.documentElement.scrollWidth") <= width
            assert NASTY in page.locator("#patterns-own option").all_text_contents()

            box = page.locator("#patterns-som .browser")
            first = box.locator("canvas").first.evaluate("canvas => canvas.toDataURL()")
            box.locator("select").press("ArrowDown")
            nearest = result("patterns/som/labels.csv").query("pattern == 2").nsmallest(1, "distance").time.item()
            assert f"Typical days: {nearest}" in box.inner_text() and box.locator("canvas").count() == 4
            assert box.locator("canvas").first.evaluate("canvas => canvas.toDataURL()") != first

            table = page.locator("#links-link table").first
            for descending in (False, True):
                table.get_by_role("button", name="rate", exact=True).press("Enter")
                rates = list(map(float, table.locator("tbody td:nth-child(5)").all_text_contents()))
                assert len(rates) == 12 and rates == sorted(rates, reverse=descending)
            assert not trouble

    text = report.read_text()
    assert "is a 2 × 2 self-organising map of pcs, with batch training. [1]" in text and "Kohonen" in text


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
    assert f"(k = {count}, at the elbow's knee)" in methods(Path("results/test"), {"regions": ["zones"]})[0]


@pytest.mark.parametrize("name", [name for name in STUDIES if name not in ("demo", "dunkelflaute")])
def test_each_studys_trial_runs(name):
    """The demo and the drought study have tests of their own."""
    config = trial(name) | {"name": "test"}
    run(config)
    for kind in set(config) - {"name", "title", "seed", "fields"}:
        for node in config[kind]:
            assert json.loads(Path(f"results/test/{kind}/{node}/provenance.json").read_text())["settings"]
