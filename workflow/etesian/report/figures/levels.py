"""Figures of return levels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from etesian.data.labelled import off_sites
from etesian.report.maps.panels import Panels, is_mappable
from etesian.report.style import (
    Drawing,
    Scale,
    charts,
    labelled,
    plain_logarithms,
    shown,
)
from etesian.storage.result_files import read_netcdf


def levels(folder: Path) -> Iterator[Drawing]:
    dataset = read_netcdf(folder / "levels.nc")
    periods, sites = dataset["years"].values, off_sites(dataset["level"])[1]
    (level, units), (low, _), (high, _) = (
        shown(off_sites(dataset[key])[0], dataset[key].units) for key in ("level", "low", "high")
    )
    if is_mappable(sites):
        titles = [f"once in {years:g} years" for years in periods]
        yield Drawing("levels", "Return levels.", Panels(sites, titles, Scale.of(level), units).shade(level).figure)
        panels = Panels(sites, titles, Scale.of(high - low, "Purples"), units).shade(high - low)
        yield Drawing("widths", "Width of the return levels' 95% intervals.", panels.figure)
    else:
        figure, (ax,) = charts()
        ax.vlines(np.repeat(periods, len(sites)), low.ravel(), high.ravel())
        ax.plot(periods, level, "o")
        ax.set(xscale="log", xlabel="return period (years)", ylabel=labelled("level", units))
        plain_logarithms(ax.xaxis)
        yield Drawing("levels", "Return levels, with 95% intervals.", figure)
