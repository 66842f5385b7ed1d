"""Figures of forecasts."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.data.labelled import off_sites
from etesian.report.maps.panels import Panels, is_mappable
from etesian.report.style import PALETTE, Drawing, Scale, charts, labelled, whole_ticks
from etesian.storage.result_files import read_csv, read_netcdf

METHODS = ("best unit", "soft", "ridge")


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


def _charts(folder: Path, units: str) -> Iterator[Drawing]:
    steps, sizes, error = read_csv(folder / "steps.csv"), read_csv(folder / "sizes.csv"), labelled("RMS error", units)
    figure, (errors, sequence) = charts(2, 3.8, stacked=True)
    for method in METHODS:
        errors.plot(steps[method].rolling(max(1, len(steps) // 100), center=True).mean(), linewidth=0.9, label=method)
    sequence.plot(steps.pattern, "|", markersize=3, color="#555555")
    for ax in (errors, sequence):
        ax.fill_between(
            steps.index, 0, 1, steps.set == "test", transform=ax.get_xaxis_transform(), color="#e6e6e6", zorder=0
        )
    ticks = np.linspace(0, len(steps) - 1, 5).astype(int)
    sequence.set(
        xticks=ticks, xticklabels=steps.time[ticks].str[:10], ylabel="pattern", yticks=np.unique(steps.pattern)[::2]
    )
    errors.set(ylabel=error, ylim=(0, None))
    errors.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
    yield Drawing("time", "Running mean of the error, and the sequence of patterns. The test period is grey.", figure)

    figure, (curves, view) = charts(2, 3)
    for (method, rows), colour in zip(sizes.groupby("method", sort=False), PALETTE, strict=False):
        curves.plot(rows.nodes, rows.test, "o-", markersize=3, color=colour, label=method)
        curves.plot(rows.nodes, rows.training, ":", color=colour)
    curves.set(xlabel="nodes", ylabel=error, ylim=(0, None))
    curves.legend()
    whole_ticks(curves, 6)
    pairs = read_csv(folder / "pairs.csv")
    if "x" in pairs:
        both = [pairs[[f"{side}x", f"{side}y"]].to_numpy() for side in ("", "partner_")]
        grid = np.stack(
            np.meshgrid(*np.linspace(1.15 * np.min(both, axis=(0, 1)), 1.15 * np.max(both, axis=(0, 1)), 300).T),
            axis=-1,
        )
        for points, colour in zip(both, (PALETTE[0], PALETTE[5]), strict=True):
            cell = np.argmin([np.linalg.norm(grid - point, axis=-1) for point in points], axis=0)
            for number, point in enumerate(points):
                if 0 < (cell == number).mean() < 1:
                    view.contour(*grid.transpose(2, 0, 1), cell == number, [0.5], colors=colour, linewidths=0.5)
                view.text(point[0], point[1], str(number + 1), color=colour, ha="center", va="center", size=7)
    view.set(xticks=[], yticks=[], xlabel="Isomap")
    caption = "Error against the map's size, in the test (solid) and in training (dotted). Beside it, the Voronoi cells"
    yield Drawing(
        "sizes", f"{caption} of the joint map (blue) and of their partners in a map of the targets alone.", figure
    )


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
    targets = settings["targets"]
    units = model[f"error_{targets[0]}"].units
    yield from _charts(folder, units)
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
        panels = Panels(sites, targets, Scale.of(errors, "Purples"), labelled("RMS error", units)).shade(errors)
        yield Drawing("errors", "Error of the soft forecast in the test period.", panels.figure)
    kinds = ("observed", "forecast")
    cases = [
        xr.concat([model[f"{kind}_{name}"][[case]] for case in (0, 1) for kind in kinds], "case") for name in targets
    ]
    titles = [f"{kind}, {time}" for time in model["case"].values for kind in kinds]
    for number, panels in enumerate(_maps(cases, titles, 2)):
        yield Drawing(f"cases-{number}", "The best (top) and the worst step of the test period.", panels.figure)
