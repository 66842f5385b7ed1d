"""The whole study: named nodes of each kind, and the graph that they form."""

from collections.abc import Iterable
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Any, Self

from pydantic import Field, model_validator

from etesian.config.base import Name, Seed, Settings
from etesian.config.cases import CasesNode
from etesian.config.cluster import Cluster
from etesian.config.comparisons import ComparisonsNode
from etesian.config.events import EventsNode
from etesian.config.features import FeaturesNode, FocusFeatures
from etesian.config.fields import FieldNode
from etesian.config.figures import Figures
from etesian.config.forecasts import ForecastsNode
from etesian.config.kinds import NODE_TYPES
from etesian.config.levels import LevelsNode
from etesian.config.links import LinksNode
from etesian.config.outlooks import OutlooksNode
from etesian.config.patterns import PatternsNode
from etesian.config.regions import RegionsNode
from etesian.errors import StudyError, naming, suggest

MAX_NODES, MAX_CHAIN = 2000, 50
Key = tuple[str, str]
"""A node's kind and name."""


class Study(Settings):
    name: Name = Field(description="Names the folder in `results/`.")
    title: str | None = Field(None, description="Heading of the report.")
    seed: Seed = Field(0, description="Seed of every random choice.")
    cluster: Cluster = Field(Cluster(), description="Where the work runs; see [Clusters](clusters.md).")
    figures: Figures = Field(Figures(), description="How they look; see [The report](report.md#figures).")
    fields: dict[Name, FieldNode] = {}
    features: dict[Name, FeaturesNode] = {}
    patterns: dict[Name, PatternsNode] = {}
    events: dict[Name, EventsNode] = {}
    regions: dict[Name, RegionsNode] = {}
    links: dict[Name, LinksNode] = {}
    levels: dict[Name, LevelsNode] = {}
    comparisons: dict[Name, ComparisonsNode] = {}
    forecasts: dict[Name, ForecastsNode] = {}
    cases: dict[Name, CasesNode] = {}
    outlooks: dict[Name, OutlooksNode] = {}

    @model_validator(mode="before")
    @classmethod
    def _allow_empty_sections(cls, raw: dict) -> dict:
        return {key: value for key, value in raw.items() if value is not None or key not in NODE_TYPES}

    @model_validator(mode="after")
    def _events_can_be_stored(self) -> Self:
        if "time" in self.events:
            raise ValueError("events.time: their series would take the name of the time axis; rename them")
        return self

    @cached_property
    def sweeps(self) -> dict[str, dict[str, Any]]:
        """The candidates of each swept classification, by their full names."""
        return {name: candidates for name, node in self.patterns.items() if (candidates := node.sweep(name))}

    @cached_property
    def nodes(self) -> dict[Key, Any]:
        """Every node, with a sweep's candidates in its place."""
        nodes = {(kind, name): node for kind in NODE_TYPES for name, node in getattr(self, kind).items()}
        for name, candidates in self.sweeps.items():
            del nodes["patterns", name]
            if taken := set(candidates) & set(self.patterns):
                raise StudyError(f"patterns.{min(taken)}: the sweep '{name}' takes this name; rename one")
            nodes |= {("patterns", full_name): node for full_name, node in candidates.items()}
        return nodes

    def _check_names(self, kind: str, name: str) -> None:
        node = self.nodes[kind, name]
        drawn = [("composites", "fields", field) for field in getattr(node, "composites", None) or []]
        for key, other_kind, other in [*node.references(), *drawn]:
            if (other_kind, other) in self.nodes:
                continue
            if other_kind == "patterns" and other in self.sweeps:
                if kind == "links":
                    continue
                raise StudyError(f"{kind}.{name}.{key}: '{other}' is a sweep; name one of {list(self.sweeps[other])}")
            known = getattr(self, other_kind)
            raise StudyError(f"{kind}.{name}.{key}: no '{other}' under {other_kind}; {suggest(other, known)}")

    def inputs(self, kind: str, name: str) -> list[Key]:
        node, named = self.nodes[kind, name], []
        for _, other_kind, other in node.references():
            swept = self.sweeps.get(other) if other_kind == "patterns" else None
            named += [(other_kind, candidate) for candidate in swept or [other]]
        try:
            return named + node.also_reads(self)
        except ValueError as error:
            raise StudyError(f"{kind}.{name}: {error}") from None

    def forecasts_behind(self, names: Iterable[str]) -> list[str]:
        """These forecast fields, and those that they are made from."""
        found, waiting = [], sorted(names)
        while waiting:
            if (name := waiting.pop()) not in found:
                found.append(name)
                waiting += self.fields[name].forecast_parts()
        return sorted(found)

    def records_read(self, kind: str, name: str) -> list[Key]:
        """A node's inputs, with the records that its forecast fields need in the place of those."""
        node = self.nodes[kind, name]
        forecasts = {("fields", field) for field in node.forecast_fields()}
        named = [key for key in self.inputs(kind, name) if key not in forecasts]
        for field in (self.fields[name] for name in self.forecasts_behind(node.forecast_fields())):
            named += [("fields", other) for key, _, other in field.references() if key in field.lenders]
        return named

    @cached_property
    def unstored(self) -> set[str]:
        """The fields that serve only as forecasts."""
        named = {field for node in self.nodes.values() for field in node.forecast_fields()}
        forecasts = set(self.forecasts_behind(named | set(filter(self._is_only_forecast, self.fields))))
        for name in forecasts:
            with naming(f"fields.{name}"):
                self.fields[name].forecast_code()
        waiting = [key for key in self.nodes if key[0] != "fields" or key[1] not in forecasts]
        while waiting:
            key = waiting.pop()
            drawn = [("fields", name) for name in getattr(self.nodes[key], "composites", None) or []]
            for kind, name in self.records_read(*key) + drawn:
                if kind == "fields" and self._is_only_forecast(name):
                    raise StudyError(f"{'.'.join(key)}: '{name}' has starts and leads, which only outlooks take")
                if kind == "fields" and name in forecasts:
                    forecasts.remove(name)
                    waiting.append((kind, name))
        return forecasts

    def _is_only_forecast(self, name: str) -> bool:
        return any(self.fields[field].is_only_forecast for field in self.forecasts_behind([name]))

    def described(self, features: str) -> Any:
        """The node that names the fields and period behind these features."""
        node = self.features[features]
        return self.features[node.features] if isinstance(node, FocusFeatures) else node

    def behind(self, kind: str, name: str) -> list[Key]:
        """A node's inputs, and those of its inputs of the same kind."""
        found, waiting = [], self.inputs(kind, name)
        while waiting:
            if (key := waiting.pop()) not in found:
                found.append(key)
                waiting += self.inputs(*key) if key[0] == kind else []
        return found

    def in_order(self) -> list[Key]:
        """Every node after its inputs. Refuses dangling names and cycles."""
        if len(self.nodes) > MAX_NODES:
            raise StudyError(f"the study has {len(self.nodes):,} nodes; split it into studies of up to {MAX_NODES:,}")
        for key in self.nodes:
            self._check_names(*key)
        graph = {key: self.inputs(*key) for key in self.nodes}
        try:
            order = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = " -> ".join(".".join(key) for key in error.args[1])
            raise StudyError(f"nodes depend on each other in a cycle, {cycle}; remove one link") from None
        chain: dict[Key, int] = {}
        for key in order:
            chain[key] = 1 + max((chain[earlier] for earlier in graph[key]), default=0)
            if chain[key] > MAX_CHAIN:
                raise StudyError(f"{'.'.join(key)}: ends a chain of more than {MAX_CHAIN} nodes; shorten it")
        return order
