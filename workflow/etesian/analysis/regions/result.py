"""Each site's region."""

import numpy as np
import pandas as pd
import xarray as xr

from etesian.analysis.result import Result, Tables
from etesian.config.base import Node
from etesian.data.labelled import on_sites, site_values
from etesian.data.sites import Sites


class Regions(Result):
    @property
    def names(self) -> list[str]:
        return self.datasets["regions"]["name"].values.tolist()

    def are_of(self, sites: Sites) -> bool:
        return self.datasets["regions"].attrs["sites"] == sites.digest

    def membership(self, sites: Sites) -> np.ndarray:
        """Sites × regions."""
        return site_values(self.datasets["regions"]["region"], sites)[:, None] == np.arange(1, len(self.names) + 1)


def regions_of(
    settings: Node,
    sites: Sites,
    region: np.ndarray,
    names: list[str],
    *,
    columns: dict[str, np.ndarray] | None = None,
    variables: dict[str, xr.DataArray] | None = None,
    tables: Tables | None = None,
    datasets: dict[str, xr.Dataset] | None = None,
) -> Regions:
    """`region` counts from 0, with -1 for none. The keywords are what a method adds to the usual."""
    table = {"site": sites.labels, "lat": sites.lat, "lon": sites.lon, "region": np.array([*names, ""])[region]}
    number = on_sites(np.where(region < 0, np.nan, region + 1), sites, long_name="position in `name`, from 1")
    dataset = xr.Dataset({"region": number, **(variables or {})}, {"name": names}, {"sites": sites.digest})
    return Regions(
        settings,
        {"regions": pd.DataFrame(table | (columns or {})), **(tables or {})},
        {"regions": dataset, **(datasets or {})},
    )
