"""Figures of a case and its analogues, and of the part of a record that the circulation explains."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xarray as xr

from etesian.data.labelled import off_sites
from etesian.methods.statistics.verdicts import LEVEL
from etesian.report.look import PALETTE
from etesian.report.maps.frame import is_mappable, is_mesh
from etesian.report.maps.panels import Panels
from etesian.report.style import Drawing, Scale, charts, labelled, legend_below, shown, whole_ticks
from etesian.storage.result_files import read_csv, read_netcdf

MOST_FIELDS = 3


def _departures(values: np.ndarray, like: xr.DataArray, titles: list[str], label: str) -> Panels:
    values, units = shown(values, like.units, difference=True)
    scale = Scale.of(values, "anomaly", centred=True)
    return Panels(off_sites(like).sites, titles, scale, labelled(label, units), tallest=2.6).shade(values)


def _against_analogues(maps: xr.Dataset, name: str) -> Iterator[Drawing]:
    (case, sites), usual, means = (
        off_sites(maps[name]),
        *(off_sites(maps[f"{name}_{key}"]).values for key in ("usual", "analogues")),
    )
    if not is_mappable(sites) or np.isnan(means).all():
        return
    titles, values = (
        ["the case", *(f"analogues, {period}" for period in maps["period"].values)],
        np.vstack([case, means]) - usual,
    )
    caption = (
        f"The departure of {name} from the season's mean in other years: in the case, and in the mean of its analogues."
    )
    if is_compared := f"{name}_difference" in maps:
        titles, values = (
            [*titles, "second minus first"],
            np.vstack([values, off_sites(maps[f"{name}_difference"]).values]),
        )
    panels = _departures(values, maps[name], titles, f"{name} anomaly")
    if is_compared:
        is_doubtful = np.zeros(values.shape, bool)
        is_doubtful[-1] = np.isfinite(values[-1]) & ~(off_sites(maps[f"{name}_q"]).values < LEVEL)
        panels.doubt(is_doubtful)
        caption += f" {'Hatched' if is_mesh(sites) else 'Crossed'} differences are not significant at q < {LEVEL}."
    yield Drawing(f"analogues-{name}", caption, panels.figure)


def _lead_up(maps: xr.Dataset, name: str) -> Iterator[Drawing]:
    (before, sites), case = off_sites(maps[f"{name}_lead_up"]), off_sites(maps[name] - maps[f"{name}_usual"]).values
    if is_mappable(sites) and (is_known := np.isfinite(before).any(axis=1)).any():
        titles = [*(f"{-lag} days before" for lag in maps["lag"].values[is_known]), "the case"]
        panels = _departures(np.vstack([before[is_known], case]), maps[name], titles, f"{name} anomaly")
        yield Drawing(
            "lead-up", f"What led up to the case: the departure of {name} from the season's mean.", panels.figure
        )


def _footprint(maps: xr.Dataset, name: str) -> Iterator[Drawing]:
    if "footprint" not in maps:
        return
    (footprint, sites), (rarity, theirs) = off_sites(maps["footprint"]), off_sites(maps[f"{name}_rarity"])
    if is_mappable(sites) and np.isfinite(footprint).any():
        shown_maps = {"steps with an event": footprint} | (
            {f"percentile of {name}": rarity} if theirs.digest == sites.digest else {}
        )
        scale = Scale.stepped([0, 1, 5, 25, 50, 75, 90, 95, 99, 100], "rate", "neither")
        panels = Panels(sites, list(shown_maps), scale, "%", tallest=2.6)
        caption = (
            "The share of the case's steps with an event"
            + ", and where its mean ranks within its season in other years" * (len(shown_maps) > 1)
        )
        yield Drawing(
            "footprint", f"{caption}.", panels.shade(99.999 * np.array(list(shown_maps.values())), smooth=False).figure
        )


def _by_year(folder: Path, maps: xr.Dataset, name: str) -> Drawing:
    table, case = read_csv(folder / "analogues.csv"), read_csv(folder / "weather.csv").set_index("field").case[name]
    (figure, axes), years = charts(2, 2.6), table.time.str[:4].astype(int)
    (*means, own), units = shown(np.append(table[f"{name}_mean"], case), maps[name].units)
    for ax, values in zip(axes, (np.array(means), table.distance.to_numpy()), strict=True):
        for (period, rows), colour in zip(table.groupby("period", sort=False), PALETTE, strict=False):
            ax.plot(years[rows.index], values[rows.index], "o", markersize=3.5, color=colour, label=str(period))
            if np.isfinite(values[rows.index]).any():
                ax.hlines(
                    np.nanmean(values[rows.index]), years[rows.index].min(), years[rows.index].max(), color=colour
                )
        whole_ticks(ax, 5)
    axes[0].axhline(own, color="black", linestyle="--", linewidth=0.9, label="the case")
    axes[0].set(ylabel=labelled(f"area mean of {name}", units))
    axes[1].set(ylabel="distance from the case")
    legend_below(figure)
    return Drawing(
        "analogues",
        "Each analogue by its year: (a) its weather, and (b) how close it is. Lines are each period's mean.",
        figure,
    )


def _adjusted(folder: Path, maps: xr.Dataset, name: str) -> Iterator[Drawing]:
    yearly, trend = read_csv(folder / "yearly.csv").query("field == @name").set_index("year"), maps[f"{name}_trend"]
    if yearly.empty:
        return
    figure, (ax,) = charts(1, 2.5)
    yearly = yearly.reindex(range(yearly.index[0], yearly.index[-1] + 1))
    for part, label, colour in (
        ("total", "observed", "black"),
        ("circulation", "from circulation", PALETTE[0]),
        ("residual", "the rest", PALETTE[1]),
    ):
        values, units = shown(yearly[part].to_numpy(), trend.units, difference=True)
        ax.plot(yearly.index, values, ".-", color=colour, label=label, linewidth=1, markersize=3)
    ax.axhline(0, color="#888888", linewidth=0.7)
    ax.set(ylabel=labelled(f"{name} anomaly", units))
    whole_ticks(ax)
    legend_below(figure)
    yield Drawing(
        f"yearly-{name}",
        f"Each year's mean anomaly of {name}, the part that its analogues explain, and the rest.",
        figure,
    )
    values, sites = off_sites(trend)
    if is_mappable(sites) and np.isfinite(values).any():
        panels = _departures(values, trend, ["observed", "from circulation", "the rest"], "in a decade")
        yield Drawing(f"trend-{name}", f"The trend of {name} at each site, and its two parts.", panels.figure)


def cases(folder: Path) -> Iterator[Drawing]:
    maps = read_netcdf(folder / "maps.nc")
    names = maps.attrs["fields"].split()
    if (folder / "trends.csv").exists():
        for name in names[:MOST_FIELDS]:
            yield from _adjusted(folder, maps, name)
        return
    for name in dict.fromkeys([names[0], names[-1], *names[:MOST_FIELDS]]):
        yield from _against_analogues(maps, name)
    yield _by_year(folder, maps, names[0])
    yield from _lead_up(maps, names[-1])
    yield from _footprint(maps, names[0])
