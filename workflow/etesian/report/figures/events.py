"""Figures of events: their thresholds and their months."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from etesian.data.labelled import off_sites
from etesian.data.times import in_season_order
from etesian.report.figures.spells import spells
from etesian.report.maps.panels import Panels, is_mappable
from etesian.report.style import (
    MONTHS,
    Drawing,
    Scale,
    charts,
    shown,
)
from etesian.storage.result_files import read_csv, read_netcdf


def events(folder: Path) -> Iterator[Drawing]:
    maps, monthly = read_netcdf(folder / "threshold.nc"), read_csv(folder / "monthly.csv")
    (threshold, sites), (mean, _) = off_sites(maps.threshold), off_sites(maps["mean"])
    if is_mappable(sites):
        values, units = shown(np.array([threshold, mean]), maps.threshold.units)
        panels = Panels(sites, ["threshold", "mean beyond it"], Scale.of(values), units).shade(values)
        yield Drawing(
            "threshold", f"Threshold ({maps.definition}), and the mean of the values beyond it.", panels.figure
        )
    figure, (ax,) = charts()
    months = in_season_order(monthly.month[monthly.rate.notna()]) - 1
    ax.bar(np.array(MONTHS)[months], 100 * monthly.share[months].fillna(0))
    ax.set(ylabel="share of events (%)")
    yield Drawing("months", "How the events spread over the months.", figure)
    yield from spells(folder)
