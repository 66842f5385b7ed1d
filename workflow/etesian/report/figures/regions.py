"""Figures of regions."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from etesian.data.labelled import off_sites
from etesian.report.figures.elbows import elbow
from etesian.report.figures.stations import consensus, is_within_noise, reservation
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.style import (
    Drawing,
    Scale,
    category_colours,
    charts,
    labelled,
    shown,
)
from etesian.storage.result_files import read_netcdf


def regions(folder: Path) -> Iterator[Drawing]:
    dataset = read_netcdf(folder / "regions.nc")
    (number, sites), names = off_sites(dataset.region), dataset.name.values.tolist()
    if is_mappable(sites):
        title = "no clearer than chance" * is_within_noise(folder)
        panels = Panels(sites, [title], Scale.categories(names), "region").shade(number[None])
        caption = "The regions." + " Sites without a colour belong to none." * bool(np.isnan(number).any())
        yield Drawing("regions", caption + reservation(folder), panels.figure)
    yield from consensus(folder, len(names))
    if "mean" in dataset:
        figure, (ax,) = charts(height=1.9)
        values, units = shown(dataset["mean"].values, dataset["mean"].units)
        ax.scatter(names, values, 50, category_colours(len(names)))
        ax.set(xlabel="region", ylabel=labelled("mean extreme", units), xlim=(-0.5, len(names) - 0.5), ymargin=0.15)
        yield Drawing("means", "Mean of the values beyond the threshold in each region.", figure)
    yield from elbow(folder)
