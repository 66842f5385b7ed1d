"""Settings of regions: groups of sites."""

from typing import Annotated, Literal

from pydantic import Field

from etesian.study.base import Name, Node
from etesian.study.patterns import Classes, KMeansSettings


class KMeansRegions(KMeansSettings):
    refers = {"events": "events"}
    method: Literal["kmeans"]
    k: Classes | Literal["auto"] = Field(description="Number of regions; `auto` takes the elbow's knee.")
    events: Name = Field(description="The events whose sorted values are clustered.")


class ShapeRegions(Node):
    refers = {"field": "fields"}
    reads = ("path",)
    method: Literal["shapes"]
    field: Name = Field(description="The field whose sites are grouped.")
    path: str = Field(description="GeoJSON file of polygons.")
    label: str = Field("name", description="The property that names a region.")


RegionsNode = Annotated[KMeansRegions | ShapeRegions, Field(discriminator="method")]
