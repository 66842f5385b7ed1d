"""Figures for a journal, and what they claim."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image
from scipy import stats

import etesian
from etesian.data.labelled import off_sites
from etesian.data.sites import Sites
from etesian.report.descriptions import descriptions
from etesian.report.figures.planes import name_points
from etesian.report.maps.panels import Panels
from etesian.report.style import Scale, charts
from support.helpers import grid, load, result, run, small_study, synthetic
from support.samples import red_series


def clipped(figure):
    """In pixels."""
    FigureCanvasAgg(figure).draw()
    drawn = figure.get_tightbbox().transformed(figure.dpi_scale_trans)
    return max(-drawn.x0, -drawn.y0, drawn.x1 - figure.bbox.x1, drawn.y1 - figure.bbox.y1)


@pytest.mark.slow
def test_nothing_is_clipped_at_one_columns_width():
    config = small_study(levels={"rare": {"events": "gales"}})
    config["events"]["mean"] = {"field": "wind", "above": "p90", "area_mean": True}
    config["links"]["mean"] = {
        "patterns": "som",
        "events": "mean",
        "lags": [1],
        "periods": [{"end": 2002}, {"start": 2003}],
    }
    run(config)
    results = etesian.open_results("results/test")
    for node in [
        results,
        *(
            results[kind][name]
            for kind in ("features", "patterns", "events", "regions", "links", "levels")
            for name in config[kind]
        ),
    ]:
        for name, figure in node.plots(width="8.3cm", dpi=100).items():
            assert figure.get_figwidth() == pytest.approx(8.3 / 2.54) and clipped(figure) < 1, name


def test_the_settings_reach_the_files_and_redraw_nothing_else():
    config = {"fields": {"x": synthetic()}, "events": {"e": {"field": "x", "above": "p90"}}}
    before = run(config).nodes["events", "e"].stamp
    plan = run(config | {"figures": {"width": "3in", "colours": {"value": "Greys"}}}, drawing=True)
    image = Image.open("results/test/figures/events/e/mean.png")
    assert image.width == 900 and round(image.info["dpi"][0]) == 300 and plan.nodes["events", "e"].stamp == before
    assert np.ptp(np.array(image)[: image.height // 2], axis=2).max() < 3
    np.testing.assert_allclose(
        result("events/e/threshold.nc").overall_mean.values.ravel(), load(synthetic())[1].mean(axis=0, dtype=float)
    )
    for settings, message in (({"width": 8.3}, "with its unit"), ({"colours": {"rate": "rainbw"}}, "no colour map")):
        with pytest.raises(etesian.StudyError, match=message):
            run(config | {"figures": settings})


def test_small_maps_have_numbers_on_their_contours():
    sites = off_sites(grid(np.zeros((1, 9, 9)), 1, np.arange(40.0, 49), np.arange(9.0)).x).sites
    maps = np.tile(1000 + 3 * (sites.lat - 40), (30, 1))
    panels = Panels(sites, ["pattern"] * 30, Scale.of(maps), "hPa").shade(maps).contour(maps, sites)
    assert panels.small
    for panel in panels.panels:
        low, high = sorted(panel.numbers, key=lambda text: text.get_position()[1])
        assert 1000 < float(low.get_text()) < float(high.get_text()) < 1024


def test_the_names_of_crowded_points_do_not_overlap():
    points, (figure, (ax,)) = np.random.default_rng(0).normal(size=(150, 2)), charts()
    ax.plot(*points.T, ".")
    missing = name_points(ax, points, [str(number) for number in range(150)], 2)
    FigureCanvasAgg(figure).draw()
    boxes = [text.get_window_extent().padded(-1) for text in ax.texts]
    assert 0 < missing < 75 and len(boxes) == 150 - missing
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_names_in_other_scripts_keep_their_letters(recwarn):
    days = pd.date_range("2001", periods=800)
    labels = pd.Series(np.random.default_rng(0).choice(["東風", "Запад", "𝒜"], 800), days)
    for figure in etesian.link(labels, etesian.find_events(grid(times=days).x, above="p80")).plots(dpi=72).values():
        FigureCanvasAgg(figure).draw()
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


@pytest.mark.parametrize(("side", "lat", "flow"), [(1, 42, "westerly"), (1, 54, "easterly"), (-1, -42, "westerly")])
def test_a_pattern_is_described_by_its_own_map(side, lat, flow):
    lats, lons = np.sort(side * np.arange(30.0, 62, 2)), np.arange(-21.0, 16, 2)
    bowl = np.exp(-((lats[:, None] - side * 48) ** 2 + (lons + 3) ** 2) / 100)
    days, kinds = pd.date_range("2001", periods=60), np.tile([1, 2, 3], 20)
    pressure = grid(101_300 + np.array([-2000, 0, 2000])[kinds - 1, None, None] * bowl, days, lats, lons).x
    patterns = etesian.classify(etesian.extract_features(pressure, modes=1), method="kmeans", k=3, stability=0)
    words = descriptions(patterns.composites, 3, Sites(np.array([float(lat)]), np.array([-3.0])))
    low, flat, high = (words[number - 1] for number in patterns.labels[:3])
    place = f"48°{'N' if side > 0 else 'S'} 3°W"
    assert low == f"deep low near {place}, {flow} flow over the sites" and high.startswith(f"strong high near {place}")
    assert flat == "pressure near normal, weak flow over the sites"


def test_composites_are_significant_only_where_the_pattern_matters():
    """Persistent noise, which a t-test over days would take for a signal."""
    rng, days = np.random.default_rng(0), pd.date_range("1991-07-01", "2011-06-30")
    index = red_series(len(days), 1, 0.95, rng)
    noise = (
        red_series(len(days), 200, 0.9, rng)
        + np.outer(index, np.arange(200) < 10)
        + 5 * np.cos(days.month.values / 2)[:, None]
    )
    features = etesian.extract_features(grid(index[..., None], days).x, modes=1)
    field = grid(noise.reshape(-1, 10, 20), days, range(10), range(20)).x
    patterns = etesian.classify(features, method="kmeans", k=2, stability=0, composites={"y": field}, examples=1)
    is_sure = patterns.composites.y_anomaly_q.values.reshape(2, -1) < 0.05
    assert is_sure[:, :10].all() and is_sure[:, 10:].mean() < 0.02
    assert (stats.ttest_ind(*(noise[patterns.labels == number, 10:] for number in (1, 2))).pvalue < 0.05).mean() > 0.3
    day = patterns.composites.y_example_time.values[1, 0]
    assert patterns.labels[day] == 2 and np.array_equal(patterns.composites.y_example[1, 0], field.sel(time=day))


def test_anomalies_can_depart_from_the_records_mean():
    field = grid(times=730).x + xr.DataArray(np.cos(np.arange(730) / 58), dims="time")
    patterns = etesian.classify(
        etesian.extract_features({"x": field}, modes=1), method="kmeans", k=2, stability=0, anomalies_from="record"
    )
    np.testing.assert_allclose(patterns.composites.x_anomaly, patterns.composites.x - field.mean("time"), atol=1e-5)


def test_separation_is_that_of_each_period():
    days = pd.date_range("2001", "2004-12-31")
    labels = pd.Series(np.arange(len(days)) % 4 + 1, days)
    events = etesian.find_events(1.0 * (labels == np.where(days.year < 2003, 1, 3)), above=0.5)
    curves = (
        etesian.link(labels, events, periods=[{"end": 2002}, {"start": 2003}])
        .tables["separation"]
        .groupby("period")
        .first()
    )
    assert curves.pattern.tolist() == [1, 3] and curves.event_share.tolist() == [1, 1]
    np.testing.assert_allclose(curves.step_share, 0.25, atol=0.002)


def test_lamb_types_are_described_as_what_they_are(data):
    pressure = xr.load_dataset(data / "era-interim/msl_ei.nc").msl
    types = etesian.classify(
        method="jenkinson-collison", field=pressure, months=[10, 11, 12, 1, 2, 3], centre={"lat": 42, "lon": -3}
    )
    words = dict(
        zip(types.names, descriptions(types.composites, 27, Sites(np.array([41.0]), np.array([-3.0]))), strict=True)
    )
    assert "low near 4" in words["C"] and "high near 4" in words["A"] and ", westerly flow" in words["W"]
