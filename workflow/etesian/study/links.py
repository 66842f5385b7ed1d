"""Settings of links: patterns against events."""

from pydantic import Field

from etesian.study.base import Name, SeededNode


class LinksNode(SeededNode):
    refers = {"patterns": "patterns", "events": "events", "regions": "regions"}
    patterns: Name = Field(description="The classification.")
    events: Name = Field(description="The events to count in each pattern.")
    regions: Name | None = Field(None, description="Regions to report beside `all`.")
