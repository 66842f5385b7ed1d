"""The whole study: named nodes of each kind, and the graph that they form."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import Field, model_validator

from etesian.errors import StudyError, suggest
from etesian.study.base import Name, Node, Seed, Settings
from etesian.study.events import EventsNode
from etesian.study.features import FeaturesNode
from etesian.study.fields import FieldNode
from etesian.study.links import LinksNode
from etesian.study.patterns import PatternsNode
from etesian.study.regions import RegionsNode

NODE_TYPES: dict[str, Any] = {
    "fields": FieldNode,
    "features": FeaturesNode,
    "patterns": PatternsNode,
    "events": EventsNode,
    "regions": RegionsNode,
    "links": LinksNode,
}

Key = tuple[str, str]
"""A node's kind and name."""


class Study(Settings):
    name: Name = Field(description="Names the folder in `results/`.")
    title: str | None = Field(None, description="Heading of the report.")
    seed: Seed = Field(0, description="Seed of every random choice.")
    fields: dict[Name, FieldNode] = {}
    features: dict[Name, FeaturesNode] = {}
    patterns: dict[Name, PatternsNode] = {}
    events: dict[Name, EventsNode] = {}
    regions: dict[Name, RegionsNode] = {}
    links: dict[Name, LinksNode] = {}

    @model_validator(mode="before")
    @classmethod
    def _allow_empty_sections(cls, raw: dict) -> dict:
        return {key: value for key, value in raw.items() if value is not None or key not in NODE_TYPES}

    def node(self, kind: str, name: str) -> Node:
        return getattr(self, kind)[name]

    def nodes(self) -> Iterator[tuple[str, str, Node]]:
        for kind in NODE_TYPES:
            for name, node in getattr(self, kind).items():
                yield kind, name, node

    def in_order(self) -> list[Key]:
        """Every node after its inputs. Refuses dangling names and cycles."""
        graph: dict[Key, list[Key]] = {}
        for kind, name, node in self.nodes():
            references = list(node.references())
            drawn = [("composites", "fields", field) for field in getattr(node, "composites", None) or []]
            for key, other_kind, other in references + drawn:
                if other not in (known := getattr(self, other_kind)):
                    raise StudyError(f"{kind}.{name}.{key}: no '{other}' under {other_kind}; {suggest(other, known)}")
            graph[kind, name] = [(other_kind, other) for _, other_kind, other in references]
        try:
            return list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            cycle = " -> ".join(".".join(key) for key in error.args[1])
            raise StudyError(f"nodes depend on each other in a cycle, {cycle}; remove one link") from None
