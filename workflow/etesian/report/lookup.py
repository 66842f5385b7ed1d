"""The data from which the page draws any pattern, date or station."""

from typing import Any

import numpy as np
import pandas as pd

from etesian.data.labelled import off_sites
from etesian.data.times import in_season_order
from etesian.report.descriptions import Role, roles
from etesian.report.maps.embedded import embedded_maps
from etesian.report.maps.frame import is_mappable
from etesian.report.station_facts import Stations
from etesian.report.study import Node, Study
from etesian.report.style import MONTHS, Scale, labelled, shown
from etesian.report.wording import moment

MOST_FIELDS = 3


def _composite_maps(patterns: Node, cells: int) -> list[dict[str, Any]]:
    composites = patterns.maps("composites")
    found: list[dict[str, Any]] = []
    pressure = roles(composites).get(Role.PRESSURE)
    for name in sorted(composites.attrs["fields"].split(), key=lambda name: name != pressure):
        anomaly, sites = off_sites(composites[f"{name}_anomaly"])
        if is_mappable(sites) and np.isfinite(anomaly).any() and len(found) < MOST_FIELDS:
            anomaly, units = shown(anomaly, composites[name].units, difference=True)
            found.append(
                embedded_maps(
                    anomaly,
                    sites,
                    Scale.of(anomaly, "anomaly", centred=True),
                    labelled(f"{name} anomaly", units),
                    cells,
                    composites[name],
                )
            )
    return found


def _by_day(steps: pd.DataFrame, column: str) -> pd.Series:
    return steps[column].groupby(steps.time.str[:10], sort=False).agg(list)


def _lifts(link: Node) -> list[str]:
    def words(row: pd.Series) -> str:
        if np.isnan(row.lift_adjusted):
            return ""
        if np.isnan(row.lift_low):
            return "too few episodes to judge"
        interval = f"{row.lift_low:.2f} to {row.lift_high:.2f}"
        return f"{row.lift_adjusted:.2f} times the usual (95% interval {interval}; verdict: {row.verdict})"

    return link.table("table").query("region == 'all'").apply(words, axis=1).tolist()


def _link(link: Node, days: pd.Index, cells: int) -> dict[str, Any]:
    steps, (rate, sites) = link.table("steps"), off_sites(link.maps("maps")["rate"])
    shares = steps.event_share.groupby(steps.time.str[:10]).mean().reindex(days)
    found = {
        "events": link.settings["events"],
        "is_series": len(sites) == 1,
        "lifts": _lifts(link),
        "permille": np.ceil(1000 * shares).fillna(-1).astype(int).tolist(),
        "maps": [],
    }
    if is_mappable(sites):
        found["maps"] = [
            embedded_maps(100 * rate, sites, Scale.of(100 * rate, "rate"), f"steps with {found['events']} (%)", cells)
        ]
    return found


def _classification(study: Study, patterns: Node, cells: int) -> dict[str, Any]:
    links = study.links_of(patterns)[:2]
    labels, monthly = patterns.table("labels"), patterns.table("monthly")
    by_day, months = _by_day(labels, "pattern"), in_season_order(monthly.month)
    shares = monthly.pivot(index="pattern", columns="month", values="frequency")[months]
    nearest = labels.dropna(subset="distance").sort_values("distance", kind="stable").drop_duplicates("pattern")
    return {
        "names": study.pattern_names(patterns),
        "descriptions": study.descriptions(patterns),
        "frequency": patterns.maps("patterns").frequency.values.round(7).tolist(),
        "months": [MONTHS[month - 1] for month in months],
        "monthly": shares.round(5).to_numpy().tolist(),
        "typical": dict(zip(nearest.pattern.astype(str), map(moment, nearest.time), strict=True)),
        "days": by_day.index.tolist(),
        "labels": [list(dict.fromkeys(sorted(day, key=day.count, reverse=True))) for day in by_day],
        "maps": _composite_maps(patterns, cells),
        "links": [_link(link, by_day.index, cells) for link in links],
    }


def lookup_data(study: Study, classifications: list[Node], cells: int) -> dict[str, Any]:
    """`cells` bounds the values of each set of maps."""
    stations = Stations(study, 5 * cells)
    for add, nodes in (
        (stations.add_regions, study.all("regions")),
        (stations.add_events, study.ranked_events),
        (stations.add_link, [rivals[0] for rivals in study.ranked_links]),
        (stations.add_levels, study.all("levels")),
    ):
        for node in nodes:
            add(node)
    with_spells = [events for events in study.ranked_events if events.has("spells.csv")]
    return {
        "classifications": [[node.name, _classification(study, node, cells)] for node in classifications],
        "stations": stations.with_map(),
        "spells": [
            [
                events.name,
                [
                    [moment(start), moment(end), hours]
                    for start, end, hours in spells[["start", "end", "hours"]].values.tolist()
                ],
            ]
            for events in with_spells
            if len(spells := events.table("spells")) <= cells
        ],
    }
