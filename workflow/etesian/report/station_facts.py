"""What a study knows of each station, for the page to look up."""

from typing import Any

import numpy as np
import pandas as pd

from etesian.data.labelled import off_sites
from etesian.data.sites import Sites
from etesian.methods.statistics.verdicts import CODES, Verdict
from etesian.report.maps.embedded import embedded_points
from etesian.report.maps.frame import is_mappable
from etesian.report.study import Node, Study
from etesian.report.wording import listed, moment, quantities
from etesian.storage.event_store import read_record

MOST_STATIONS, STRONGEST = 6000, 10


class Stations:
    """What is known of each, gathered from all nodes."""

    def __init__(self, study: Study, most_events: int) -> None:
        self.study, self.most_events = study, most_events
        self.found: dict[str, dict[str, Any]] = {}

    def _each(self, sites: Sites) -> list[dict[str, Any]]:
        if sites.names is None or not 1 < len(sites) <= MOST_STATIONS:
            return []
        return [
            self.found.setdefault(
                code,
                {"name": self.study.station(code), "lat": lat, "lon": lon, "facts": [], "strongest": [], "days": {}},
            )
            for code, lat, lon in zip(sites.names.tolist(), sites.lat.tolist(), sites.lon.tolist(), strict=True)
        ]

    def add_regions(self, regions: Node) -> None:
        stations, table = self._each(off_sites(regions.maps("regions")["region"]).sites), regions.table("regions")
        for station, row in zip(stations, table.to_dict("records"), strict=False):
            sure = "" if np.isnan(row.get("confidence", np.nan)) else f", with a confidence of {row['confidence']:.0%}"
            station["facts"].append(
                f"In ‘{regions.name}’ it belongs to "
                + ("no region." if pd.isna(row["region"]) else f"region {row['region']}{sure}.")
            )

    def add_events(self, events: Node) -> None:
        record, threshold = read_record(events.folder), events.maps("threshold")["threshold"]
        if not (stations := self._each(record.sites)):
            return
        times, sign = np.array(record.times.text()), events.maps("threshold").attrs["sign"]
        moving = ", which is the mean of a threshold that follows the calendar" * bool(record.blocks[0].limits.size)
        spans = (
            (block, start, end)
            for block in record.blocks
            for start, end in zip(block.offsets, block.offsets[1:], strict=False)
        )
        for station, limit, (block, start, end) in zip(stations, threshold.values, spans, strict=True):
            if np.isnan(limit):
                continue
            steps, values = block.steps[start:end], block.values[start:end]
            top = np.argsort(-sign * values, kind="stable")[:STRONGEST]
            (bound, *sizes), units = quantities([limit, *values[top]], threshold.units)
            station["facts"].append(
                f"‘{events.name}’: {len(steps):,} steps {'above' if sign > 0 else 'below'} {bound}{units}{moving}."
            )
            station["strongest"] += [
                [events.name, moment(time), f"{size}{units}"]
                for time, size in zip(times[steps[top]], sizes, strict=True)
            ]
            if record.counts.sum() <= self.most_events:
                station["days"][events.name] = sorted({time[:10] for time in times[steps]})

    def add_link(self, link: Node) -> None:
        maps, names = link.maps("maps"), self.study.pattern_names(link)
        lift, sites = off_sites(maps["lift_adjusted"])
        for station, lifts, verdicts in zip(self._each(sites), lift.T, maps["verdict"].values.T, strict=False):
            raising = [
                f"{names[number]} ({lifts[number]:.1f} times)"
                for number in np.argsort(-lifts)
                if verdicts[number] == CODES[Verdict.MORE]
            ]
            if np.isfinite(lifts).any():
                which = f"pattern {listed(raising)}" if raising else "no pattern"
                station["facts"].append(
                    f"Here ‘{link.settings['events']}’ are shown to be more frequent in {which} of "
                    f"‘{maps.attrs['patterns']}’."
                )

    def add_levels(self, levels: Node) -> None:
        units = levels.maps("levels")["level"].units
        for row in levels.table("levels").dropna(subset="level").itertuples():
            if row.site in self.found:
                (level, low, high), label = quantities([row.level, row.low, row.high], units)
                self.found[row.site]["facts"].append(
                    f"Once in {row.years:g} years, the {row.of} of ‘{levels.settings['events']}’: "
                    f"{level}{label} ({low} to {high}; {row.verdict})."
                )

    def with_map(self) -> dict[str, Any]:
        stations = sorted(self.found.values(), key=lambda station: station["name"].casefold())
        sites = Sites(*(np.array([station.pop(key) for station in stations], float) for key in ("lat", "lon")))
        return {"list": stations, "map": embedded_points(sites) if is_mappable(sites) else None}
