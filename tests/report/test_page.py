"""The report in a real browser."""

import contextlib
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from etesian.report import page as report_page
from etesian.report.study import Study
from support.helpers import grid, load, result, run, saved, series, small_study, synthetic
from support.real_studies import study_text

NASTY = "=1+1 <script>alert(1)</script> $x_$ '\"&"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")]


def every_kind():
    """Across the date line, with hostile text as its title, a station, a class and a unit."""
    area = {"north": -25, "south": -55, "west": 160, "east": -160}
    wind, values = load(synthetic("wind_speed", shape=[2, 2], area=area))
    codes, days = ["0076", "b", "c", "d"], wind.times.text()
    pd.DataFrame(values, pd.Index(days, name="time"), codes).to_csv("wind.csv")
    names = ["Gijón", NASTY, "東京", ""]
    pd.DataFrame({"station": codes, "name": names, "lat": wind.sites.lat, "lon": wind.sites.lon}).to_csv("sites.csv")
    pd.DataFrame({"time": days, "pattern": np.where(np.arange(len(days)) % 5, NASTY, "calm")}).to_csv("own.csv")
    config = small_study(title=NASTY)
    config["fields"] = {
        "mslp": synthetic(area=area),
        "model": synthetic(area=area, seed=1),
        "wind": {"source": "table", "path": "wind.csv", "wide": True, "sites": "sites.csv", "units": "$x_$"},
        "noise": series(np.random.default_rng(0).random(12_000), pd.date_range("2001", periods=12_000, freq="h")),
    }
    config["features"]["map"] = {"method": "sammon", "fields": ["mslp"], "months": [1]}
    config["patterns"]["som"]["composites"] = ["mslp"]
    config["patterns"]["rings"] = {
        "method": "equal-frequency",
        "features": "map",
        "sectors": 1,
        "rings": 2,
        "composites": [],
    }
    config["patterns"]["own"] = {"method": "table", "path": "own.csv", "composites": []}
    config["events"]["half"] = {"field": "noise", "above": 0.5}
    config["links"]["own"] = {"patterns": "own", "events": "gales"}
    config["levels"] = {"rare": {"events": "gales"}}
    config["comparisons"] = {"m": {"patterns": "som", "models": {"other": {"fields": {"mslp": "model"}}}}}
    config["forecasts"] = {
        "f": {"method": "som", "predictors": "mslp", "targets": "wind", "shape": [1, 2], "test": {"start": 2004}}
    }
    with contextlib.suppress(ModuleNotFoundError):
        import torch  # noqa: F401

        config["fields"]["small"] = saved(grid(times=60, lat=range(16), lon=range(16)))
        config["features"]["codes"] = {"method": "autoencoder", "fields": ["small"], "epochs": 1}
    return config


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("report")):
        run(every_kind(), drawing=True)
        return Path.cwd()


@pytest.fixture(scope="module")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser, folder, monkeypatch):
    """Opens a report. No error, dialog or request may follow."""
    monkeypatch.chdir(folder)
    trouble = []

    def opened(path=folder / "results/test/report.html", width=1280):
        page = browser.new_page(viewport={"width": width, "height": 800})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: trouble.append(str(message)))
        page.on(
            "request",
            lambda request: (
                request.is_navigation_request() or request.url.startswith("blob:") or trouble.append(request.url[:80])
            ),
        )
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-ready]", state="attached")
        return page

    yield opened
    assert not trouble


def unfold(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")


def picture(canvas):
    return canvas.first.evaluate("canvas => canvas.toDataURL()")


def cells(table, heading):
    column = [text.strip() for text in table.locator("th").all_text_contents()].index(heading)
    return table.locator(f"tbody tr:not([hidden]) td:nth-child({column + 1})").all_text_contents()


@pytest.mark.parametrize("width", [375, 1280])
def test_the_first_screen_has_the_answer_and_its_map(visit, width):
    page, best = (
        visit(width=width),
        result("links/link/table.csv").query("region == 'all'").nlargest(1, "lift_adjusted").iloc[0],
    )
    assert page.inner_text("h1") == NASTY and page.locator(".answer canvas").bounding_box()["y"] < 700
    assert (
        f"{best.lift_adjusted:.1f} times as often as usual (95% interval {best.lift_low:.1f} to "
        f"{best.lift_high:.1f}) in pattern {best.pattern}" in page.inner_text(".answer-text")
    )
    assert (
        f"Pattern {best.pattern}:" in page.inner_text(".answer")
        and not page.locator("#links-own table").first.is_visible()
    )
    unfold(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_each_kind_of_section_has_its_figures_and_tables(visit, folder):
    page = visit()
    unfold(page)
    nodes = [
        "comparisons",
        "forecasts",
        "levels",
        "features-map",
        "patterns-rings",
        "regions-zones",
        "events",
        "links-own",
    ]
    for anchor in nodes + ["features-codes"] * Path("results/test/features/codes").exists():
        assert page.locator(f"#{anchor} img").first.is_visible() and page.locator(f"#{anchor} td").first.is_visible()
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == len(
        list(folder.rglob("*.png"))
    )
    assert set(cells(page.locator("#links-own .table", has_text="Events in each"), "Pattern")) == {NASTY, "calm"}
    assert "wind.csv, sites.csv" in page.inner_text("#data") and "2004-12-31" in page.inner_text("#data")
    methods = page.inner_text("#methods")
    for author, year in re.findall(r"\((\w+)[^()]* (\d{4})\)", methods):
        assert re.search(rf"(?m)^{author}.*\({year}\)\. ", methods)
    assert "2 × 2 self-organising map (Kohonen 2001) of ‘pcs’" in methods and "sectors: 1; rings: 2" in methods


def test_a_pattern_has_all_its_days_and_survives_back(visit):
    page, days = visit(), result("patterns/som/labels.csv").groupby("pattern").time.agg(list)
    box = page.locator("#weather .lookup")
    number = int(box.locator("select").input_value()) % 4 + 1
    first = picture(box.locator("canvas"))
    box.locator("select").select_option(str(number))
    chosen = picture(box.locator("canvas"))
    assert chosen != first and box.locator(".days button").all_text_contents() == days[number]
    page.locator("#weather a", has_text="PNG").first.click()
    page.go_back()
    page.wait_for_selector("body[data-ready]", state="attached")
    assert box.locator("select").input_value() == str(number) and picture(box.locator("canvas")) == chosen


def test_dates_and_stations_are_looked_up(visit):
    page, wind = visit(), pd.read_csv("wind.csv", index_col="time")["0076"]
    page.fill(".station input", "gijon")
    facts, region = page.inner_text(".station"), result("regions/zones/regions.csv").set_index("site").region["0076"]
    assert "Gijón (0076)" in facts and f"region {region}" in facts and f"above {wind.quantile(0.95):.1f}" in facts
    page.locator(".station li button").first.press("Enter")
    pattern = result("patterns/som/labels.csv").set_index("time").pattern[wind.idxmax()]
    assert page.input_value(".date input") == wind.idxmax()
    assert f"In ‘som’ it has pattern {pattern}" in page.inner_text(".date") and "Gijón" in page.inner_text(".date")
    page.fill(".date input", "1990-1-1")
    assert "no pattern and no spell on 1990-01-01" in page.inner_text(".date")


def test_the_file_alone_has_no_dead_link_and_gives_its_tables(visit, folder, tmp_path):
    page = visit(Path(shutil.copy(folder / "results/test/report.html", tmp_path / "sent.html")))
    for target in page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))"):
        assert target.startswith("#") and page.locator(target).count() == 1
    table = page.locator("#sure .table").first
    for descending in (False, True):
        table.get_by_role("button", name="Event rate").press("Enter")
        rates = list(map(float, cells(table, "Event rate (%)")))
        assert len(rates) == 12 and rates == sorted(rates, reverse=descending)
    table.locator("input").fill("ALL")
    assert cells(table, "Region") == ["all"] * 4
    long, spells = page.locator("#events .table").first, folder / "results/test/events/half/spells.csv"
    assert f"{len(pd.read_csv(spells)) - 2000:,} more rows are in the download" in long.inner_text()
    with page.expect_download() as download:
        long.get_by_role("button", name="Download").click()
    assert Path(download.value.path()).read_bytes() == spells.read_bytes()


def test_print_keeps_every_row_and_interval(visit):
    page = visit(width=680)
    page.locator("#sure .table input").first.fill("more")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert page.locator("#links-link table").first.is_visible()
    hidden = "boxes => boxes.filter(box => box.scrollHeight > box.clientHeight + 1 || box.scrollWidth > 680).length"
    assert page.eval_on_selector_all(".scroll", hidden) == 0
    table = page.locator("#sure .table").first
    assert table.locator("tbody tr:visible").count() == 12 and all(
        " to " in text for text in cells(table, "95% interval")
    )


def test_a_page_that_is_too_large_is_made_smaller(visit, folder, monkeypatch, tmp_path):
    root = folder / "results/test"
    monkeypatch.setattr(report_page, "MOST_BYTES", limit := 0.6 * (root / "report.html").stat().st_size)
    kinds = [kind for kind in ("features", "patterns", "events", "regions", "links") if (root / kind).exists()]
    study = Study(root, {kind: sorted(path.name for path in (root / kind).iterdir()) for kind in kinds})
    (tmp_path / "small.html").write_text(report_page.render(study, ["Answer"], "Title", []), encoding="utf-8")
    assert (tmp_path / "small.html").stat().st_size < limit and visit(tmp_path / "small.html").locator(
        ".answer canvas"
    ).is_visible()


def test_droughts_have_their_dates_and_their_yearly_rate(visit, data, tmp_path):
    with contextlib.chdir(tmp_path):
        run(yaml.safe_load(study_text(data, "belgian-droughts")) | {"name": "test"}, drawing=True)
    page = visit(tmp_path / "results/test/report.html")
    assert "18.75 a year. The longest began on 2017-02-06 12:00 and lasted 148 h" in page.inner_text(".answer-text")
    assert cells(page.locator(".table", has_text="Spells in each year").first, "Year") == [
        "2016",
        "2017",
        "2018",
        "2019",
    ]
    page.fill(".date input", "2017-02-08")
    assert "‘dunkelflaute’ runs from 2017-02-06 12:00" in page.inner_text(".date")
