"""A study's results, as the report reads them."""

import json
from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from etesian.config.loading import load_node
from etesian.data.labelled import off_sites
from etesian.report.descriptions import descriptions
from etesian.storage.result_files import read_csv, read_netcdf


class Node:
    """One folder of results."""

    def __init__(self, root: Path, kind: str, name: str) -> None:
        self.kind, self.name, self.folder = kind, name, root / kind / name
        self.table: Callable[[str], pd.DataFrame] = cache(lambda stem: read_csv(self.folder / f"{stem}.csv"))
        self.maps: Callable[[str], xr.Dataset] = cache(lambda stem: read_netcdf(self.folder / f"{stem}.nc"))

    def last_rows(self, stem: str, column: str, value: str) -> pd.DataFrame:
        """Those with this value in their first column, which end the table. The rest is not read."""
        return (table := read_csv(self.folder / f"{stem}.csv", last=value))[table[column] == value]

    def has(self, file: str) -> bool:
        return (self.folder / file).exists()

    def attrs(self, stem: str) -> dict[str, Any]:
        """Of a NetCDF file that may be large."""
        with xr.open_dataset(self.folder / f"{stem}.nc", engine="netcdf4", decode_times=False) as dataset:
            return dict(dataset.attrs)

    @cached_property
    def provenance(self) -> str:
        return (self.folder / "provenance.json").read_text(encoding="utf-8")

    @cached_property
    def settings(self) -> dict[str, Any]:
        return json.loads(self.provenance)["settings"]


class Study:
    def __init__(self, root: Path, names: dict[str, list[str]]) -> None:
        self.root, self.top = root, Node(root, "", "")
        self._nodes = {
            kind: {name: Node(root, kind, name) for name in names[kind]} for kind in names if kind != "fields"
        }
        self._described: dict[tuple[str, str | None], list[str]] = {}

    def node(self, kind: str, name: str) -> Node:
        return self._nodes[kind][name]

    def all(self, kind: str) -> list[Node]:
        return list(self._nodes.get(kind, {}).values())

    @cached_property
    def ranked_links(self) -> list[list[Node]]:
        """For each of the events, their links from the best down. Those with the most links come first."""
        if not self.all("links"):
            return []
        board = self.top.table("leaderboard").sort_values("brier_skill", ascending=False, kind="stable")
        ranked = [
            [self.node("links", name) for name in rivals.link] for _, rivals in board.groupby("events", sort=False)
        ]
        return sorted(ranked, key=len, reverse=True)

    @cached_property
    def ranked_events(self) -> list[Node]:
        """Those that are part of others come last."""
        return sorted(self.all("events"), key=lambda events: events.name in self.serving_events)

    @cached_property
    def serving_events(self) -> set[str]:
        """The names of those that are part of others, or a link's condition."""
        named = [load_node("events", events.name, events.settings).references() for events in self.all("events")]
        parts = {name for references in named for _, kind, name in references if kind == "events"}
        return parts | {link.settings["given"] for link in self.all("links")}

    @property
    def scenarios(self) -> list[Node]:
        """The comparisons that measure a change."""
        return [node for node in self.all("comparisons") if node.has("agreement.csv")]

    def patterns_of(self, node: Node) -> Node | None:
        """The classification that a node's pattern numbers belong to."""
        if node.kind == "links":
            return self.node("patterns", node.maps("maps").attrs["patterns"])
        if node.kind == "patterns":
            return node
        return self._nodes.get("patterns", {}).get(node.settings.get("patterns") or "") if node.kind else None

    def links_of(self, patterns: Node) -> list[Node]:
        return [link for rivals in self.ranked_links for link in rivals if self.patterns_of(link) is patterns]

    def events_of(self, node: Node) -> Node:
        return self.node("events", node.settings["events"])

    def pattern_names(self, node: Node) -> list[str]:
        if node.kind == "comparisons":
            return node.maps("legend")["name"].values.tolist()
        patterns = self.patterns_of(node)
        return patterns.maps("patterns")["name"].values.tolist() if patterns else []

    def descriptions(self, node: Node) -> list[str]:
        """Of the patterns of a classification, or of a link. The flow is that over the sites of the link, if any."""
        if node.kind == "patterns" and (links := self.links_of(node)):
            node = links[0]
        patterns = self.patterns_of(node)
        assert patterns
        key = patterns.name, node.settings["events"] if node.kind == "links" else None
        if key not in self._described:
            places = off_sites(node.maps("maps")["rate"]).sites if node.kind == "links" else None
            self._described[key] = descriptions(patterns.maps("composites"), len(self.pattern_names(node)), places)
        return self._described[key]

    @cached_property
    def station_names(self) -> dict[str, str]:
        return self.top.table("stations").set_index("site")["name"].to_dict()

    def station(self, code: str) -> str:
        return f"{self.station_names[code]} ({code})" if self.station_names.get(code, code) != code else code
