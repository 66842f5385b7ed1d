"""Figures of features: their variance, and the leading EOFs."""

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

from etesian.data.labelled import off_sites
from etesian.report.figures.networks import network
from etesian.report.figures.planes import sammon
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.style import (
    Drawing,
    Scale,
    charts,
    plain_logarithms,
    whole_ticks,
)
from etesian.storage.result_files import read_csv, read_netcdf

LEADING_MODES = 3
MOST_EVENLY_SPACED = 40
"""Among more modes, the leading ones could not be told apart on a linear axis."""


def features(folder: Path) -> Iterator[Drawing]:
    variance, model = read_csv(folder / "variance.csv"), read_netcdf(folder / "features.nc")
    yield from sammon(folder, model)
    yield from network(folder, model)
    if "feature_lat" in model:
        return
    figure, (each, cumulative) = charts(2)
    for (name, modes), marker in zip(variance.groupby("field", sort=False), cycle("osv^D")):
        # Open marks of different shapes show where curves coincide.
        style: dict[str, Any] = {
            "marker": marker,
            "fillstyle": "none",
            "markersize": 4,
            "linewidth": 0.9,
            "clip_on": False,
        }
        each.plot(modes["mode"], 100 * modes.explained, **style)
        cumulative.plot(modes["mode"], 100 * modes.cumulative, label=f" {name}", **style)
    each.set(xlabel="mode", ylabel="explained variance (%)", ylim=(0, None))
    cumulative.set(xlabel="mode", ylabel="cumulative variance (%)", ylim=(None, 100))
    cumulative.legend()
    for ax in (each, cumulative):
        if variance["mode"].max() > MOST_EVENLY_SPACED:
            ax.set(xscale="log")
            plain_logarithms(ax.xaxis)
        else:
            whole_ticks(ax)
    yield Drawing("variance", "Variance that each kept mode explains, alone (a) and with those before it (b).", figure)
    for name, modes in variance.groupby("field", sort=False):
        values, sites = off_sites(model[f"eof_{name}"][:LEADING_MODES])
        if is_mappable(sites):
            titles = [f"EOF {mode} ({share:.1%})" for mode, share in zip(modes["mode"], modes.explained, strict=True)]
            panels = Panels(sites, titles[:LEADING_MODES], Scale.of(values, "anomaly", centred=True), "loading")
            caption = f"Leading EOFs of {name} after any weighting, with their shares of variance. Signs are arbitrary."
            yield Drawing(f"eofs-{name}", caption, panels.shade(values).figure)
