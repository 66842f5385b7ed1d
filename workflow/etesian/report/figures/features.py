"""Figures of features: their variance, and the leading EOFs."""

from collections.abc import Iterator
from pathlib import Path

from etesian.data.labelled import off_sites
from etesian.report.figures.networks import network
from etesian.report.figures.planes import sammon
from etesian.report.maps.frame import is_mappable
from etesian.report.maps.panels import Panels
from etesian.report.style import (
    Drawing,
    Scale,
    charts,
    whole_ticks,
)
from etesian.storage.result_files import read_csv, read_netcdf

LEADING_MODES = 3


def features(folder: Path) -> Iterator[Drawing]:
    variance, model = read_csv(folder / "variance.csv"), read_netcdf(folder / "features.nc")
    yield from sammon(folder, model)
    yield from network(folder, model)
    if "feature_lat" in model:
        return
    figure, (each, cumulative) = charts(2)
    for name, modes in variance.groupby("field", sort=False):
        each.plot(modes["mode"], 100 * modes.explained, "o-", markersize=3)
        cumulative.plot(modes["mode"], 100 * modes.cumulative, "o-", markersize=3, label=f" {name}")
    each.set(xlabel="mode", ylabel="explained variance (%)", ylim=(0, None))
    cumulative.set(xlabel="mode", ylabel="cumulative variance (%)", ylim=(None, 100))
    cumulative.legend()
    whole_ticks(each)
    whole_ticks(cumulative)
    yield Drawing("variance", "Variance that each kept mode explains, alone and with those before it.", figure)
    for name, modes in variance.groupby("field", sort=False):
        values, sites = off_sites(model[f"eof_{name}"][:LEADING_MODES])
        if is_mappable(sites):
            titles = [f"EOF {mode} ({share:.1%})" for mode, share in zip(modes["mode"], modes.explained, strict=True)]
            panels = Panels(sites, titles[:LEADING_MODES], Scale.of(values, "anomaly", centred=True), "loading")
            yield Drawing(f"eofs-{name}", f"Leading EOFs of {name}.", panels.shade(values).figure)
