"""Figures of forecasts."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from etesian.data.labelled import off_sites
from etesian.report.figures.planes import name_points
from etesian.report.look import PALETTE, width
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.style import Drawing, Scale, charts, labelled, legend_below, whole_ticks
from etesian.report.wording import moment
from etesian.storage.result_files import read_csv, read_netcdf

RUNNING_DAYS = 10


def _maps(arrays: list[xr.DataArray], titles: list[str], columns: int | None = None) -> list[Panels]:
    """Two components as arrows over their speed; anything else field by field."""
    values, sites = zip(*map(off_sites, arrays), strict=True)
    if len(arrays) == 2 and sites[0].digest == sites[1].digest and is_mappable(sites[0]):
        speed = np.hypot(*values)
        panels = Panels(sites[0], titles, Scale.of(speed, "YlGnBu"), labelled("speed", arrays[0].units), columns)
        return [panels.shade(speed).arrows(*values)]
    return [
        Panels(where, titles, Scale.of(layers), labelled(str(array.name), array.units), columns).shade(layers)
        for array, layers, where in zip(arrays, values, sites, strict=True)
        if is_mappable(where)
    ]


def _voronoi(ax: Axes, joint: np.ndarray, partners: np.ndarray) -> None:
    """A line joins each node to its partner, so that one number serves both."""
    both = np.vstack([joint, partners])
    margin = 0.1 * np.ptp(both, axis=0).max()
    grid = np.stack(np.meshgrid(*np.linspace(both.min(axis=0) - margin, both.max(axis=0) + margin, 200).T), axis=-1)
    ax.plot(*np.stack([joint, partners]).transpose(2, 0, 1), color="#888888", linewidth=0.5)
    for points, colour in ((joint, PALETTE[0]), (partners, PALETTE[5])):
        distances = np.array([np.linalg.norm(grid - point, axis=-1) for point in points])
        nearest, second = np.sort(distances, axis=0)[:2]
        for own in distances:
            lead = np.where(own == nearest, second, nearest) - own
            if lead.min() < 0 < lead.max():
                ax.contour(*grid.transpose(2, 0, 1), lead, [0], colors=colour, linewidths=0.5)
        ax.plot(*points.T, "o", color=colour, markersize=2.5)
    ax.set(aspect="equal")
    name_points(ax, joint, [str(number + 1) for number in range(len(joint))], 1.5, partners)


def _charts(folder: Path, units: str, method: str, shown_steps: list[str]) -> Iterator[Drawing]:
    steps, sizes, error = read_csv(folder / "steps.csv"), read_csv(folder / "sizes.csv"), labelled("RMS error", units)
    figure, (errors, sequence) = charts(2, 3.8, stacked=True)
    days = pd.to_datetime(steps.time, format="ISO8601", errors="coerce").diff().median() / pd.Timedelta(days=1)
    window = max(1, round(RUNNING_DAYS / days)) if days > 0 else 1
    errors.plot(steps[method], linewidth=0.3, color=PALETTE[4], label=f"{method}, each step")
    for name, colour in ((method, PALETTE[5]), ("ridge", "#555555")):
        running = steps[name].rolling(window, center=True, min_periods=1).mean()
        errors.plot(running, linewidth=1.1, color=colour, label=f"{name}, {RUNNING_DAYS}-day mean")
    cases = steps[steps.time.isin(shown_steps)]
    errors.plot(cases.index, cases[method], "o", color="black", markersize=3, label="best and worst step")
    sequence.plot(steps.pattern, "|", markersize=3, color="#555555")
    for ax in (errors, sequence):
        ax.fill_between(
            steps.index, 0, 1, steps.set == "test", transform=ax.get_xaxis_transform(), color="#e6e6e6", zorder=0
        )
    ticks = np.linspace(0, len(steps) - 1, max(2, int(width() / 1.4))).astype(int)
    sequence.set_xmargin(0.1 if width() < 5 else 0.05)
    sequence.set(
        xticks=ticks, xticklabels=steps.time[ticks].str[:10], ylabel="pattern", yticks=np.unique(steps.pattern)[::2]
    )
    errors.set(ylabel=error, ylim=(0, None))
    legend_below(figure)
    yield Drawing("time", "The error (a), and the sequence of patterns (b). The test period is grey.", figure)

    figure, (curves, view) = charts(2, 3)
    for (name, rows), colour in zip(sizes.groupby("method", sort=False), PALETTE, strict=False):
        curves.plot(
            rows.nodes, rows.test, "x--" if name == "quantization" else "o-", markersize=3, color=colour, label=name
        )
        curves.plot(rows.nodes, rows.training, ":", color=colour)
    curves.set(xlabel="nodes", ylabel=error, ylim=(0, None))
    curves.legend()
    whole_ticks(curves, 6)
    pairs = read_csv(folder / "pairs.csv")
    view.set(xticks=[], yticks=[], xlabel="first Isomap axis", ylabel="second Isomap axis")
    if "x" in pairs:
        _voronoi(view, *(pairs[[f"{side}x", f"{side}y"]].to_numpy() for side in ("", "partner_")))
    caption = (
        "(a) Error against the map's size, in the test (marked) and in training (dotted). (b) The Voronoi cells of the "
        "joint map (blue) and of their partners in a map of the targets alone (orange)."
    )
    yield Drawing("sizes", caption, figure)


def _compared_vectors(cases: list[xr.DataArray], times: list[str]) -> Drawing:
    """Each component has the observed and the forecast map of one step, and then of the other."""
    (u, sites), (v, _) = map(off_sites, cases)
    error, fastest = np.hypot(u[1::2] - u[::2], v[1::2] - v[::2]), float(np.nanpercentile(np.hypot(u, v), 98))
    titles = [f"{rank}: {moment(time)}" for rank, time in zip(("best", "worst"), times, strict=True)]
    panels = Panels(sites, titles, Scale.of(error, "YlGn"), labelled("error", cases[0].units))
    panels.shade(error, smooth=False)
    panels.arrows(u[::2], v[::2], PALETTE[0], fastest).arrows(u[1::2], v[1::2], PALETTE[5], fastest)
    caption = (
        "Observed (blue) and forecast (orange) vectors on two steps of the test, over the length of their difference."
    )
    caption += " Sites without a colour were not observed." * bool(np.isnan(error).any())
    return Drawing("cases-0", caption, panels.arrow_key(fastest, cases[0].units).figure)


def forecasts(folder: Path) -> Iterator[Drawing]:
    model = read_netcdf(folder / "forecast.nc")
    if "settings" not in model.attrs:
        first = model.isel(time=slice(0, None, -(-model.sizes["time"] // 6)))
        titles = read_csv(folder / "steps.csv").time[:: -(-model.sizes["time"] // 6)].tolist()
        for number, panels in enumerate(
            _maps([target for key, target in first.items() if f"{key}_spread" in first], titles)
        ):
            yield Drawing(f"forecast-{number}", "The forecast at a few of its steps.", panels.figure)
        return
    settings = json.loads(model.attrs["settings"])
    targets, method = settings["targets"], settings.get("shown", "soft")
    units = model[f"error_{targets[0]}"].units
    yield from _charts(folder, units, method, model["case"].values.tolist())
    for side in ("predictors", "targets"):
        nodes = [model[f"nodes_{name}"] for name in settings[side]]
        for number, panels in enumerate(
            _maps(nodes, model["pattern"].values.astype(str).tolist(), settings["shape"][1])
        ):
            yield Drawing(
                f"{side}-{number}", f"The joint map's patterns of {' and '.join(settings[side])}.", panels.figure
            )
    errors, sites = off_sites(xr.concat([model[f"error_{name}"] for name in targets], "target"))
    if is_mappable(sites):
        panels = Panels(sites, targets, Scale.of(errors, "Purples"), labelled("RMS error", units))
        panels.shade(errors, smooth=False)
        yield Drawing("errors", f"Error of the forecast ({method}) in the test period.", panels.figure)
    kinds = ("observed", "forecast")
    cases = [
        xr.concat([model[f"{kind}_{name}"][[case]] for case in (0, 1) for kind in kinds], "case") for name in targets
    ]
    if len(cases) == 2 and is_mappable(sites):
        yield _compared_vectors(cases, model["case"].values.tolist())
        return
    titles = [f"{kind}, {moment(time)}" for time in model["case"].values for kind in kinds]
    for number, panels in enumerate(_maps(cases, titles, 2)):
        yield Drawing(f"cases-{number}", "The best (top) and the worst step of the test period.", panels.figure)
