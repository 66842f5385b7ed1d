"""Figures of the autoencoder."""

from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from etesian.data.labelled import off_sites
from etesian.report.maps.panels import Panels
from etesian.report.style import (
    Drawing,
    Scale,
    charts,
    labelled,
    shown,
    whole_ticks,
)
from etesian.report.wording import moment
from etesian.storage.result_files import read_csv


def network(folder: Path, model: xr.Dataset) -> Iterator[Drawing]:
    if not (folder / "loss.csv").exists():
        return
    for name, loss in read_csv(folder / "loss.csv").groupby("field", sort=False):
        example = model[f"example_{name}"]
        time = moment(example.attrs["time"])
        figure, (curves, code) = charts(2)
        errors, units = shown(loss[["training", "validation"]].to_numpy(), example.units, difference=True)
        curves.plot(loss.epoch, errors, label=["training", "validation"])
        curves.set(xlabel="epoch", ylabel=labelled("RMS error", units), ylim=(0, None))
        curves.legend()
        whole_ticks(curves)
        figure.colorbar(code.imshow(model[f"code_{name}"], origin="lower"), label="code")
        code.set_axis_off()
        yield Drawing(f"loss-{name}", f"Learning curves for {name} (a), and the code of {time} (b).", figure)
        values, sites = off_sites(example)
        values, units = shown(values, example.units)
        panels = Panels(sites, ["original", "rebuilt from the code"], Scale.of(values), labelled(str(name), units))
        caption = f"The field {name} at {time}, a step held out of training."
        yield Drawing(f"rebuilt-{name}", caption, panels.shade(values).figure)
