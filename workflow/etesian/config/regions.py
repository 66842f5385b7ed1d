"""Settings of regions: groups of sites."""

from typing import Annotated, Literal

from pydantic import Field

from etesian.config import citations
from etesian.config.base import Name, Node, Period, SeededNode
from etesian.config.definitions import Method
from etesian.config.patterns import Classes, KMeansSettings

Side = Annotated[int, Field(ge=1, le=10)]


class KMeansRegions(KMeansSettings):
    refers = {"events": "events"}
    definition = Method(
        "analysis.regions.extremes:by_extremes",
        "The regions {name} are k-means clusters (k = {k}) of each site's sorted values in {events}.",
        files="elbow.csv",
    )
    method: Literal["kmeans"]
    k: Classes | Literal["auto"] = Field(description="Number of regions; `auto` takes the elbow's knee.")
    events: Name = Field(description="The events whose sorted values are clustered.")


class ShapeRegions(Node):
    refers = {"field": "fields"}
    reads = ("path",)
    definition = Method(
        "analysis.regions.polygons:by_polygons",
        "The regions {name} are given polygons.",
        reader="sources.derived.shapes:read_regions",
    )
    method: Literal["shapes"]
    field: Name = Field(description="The field whose sites are grouped.")
    path: str = Field(description="GeoJSON file of polygons.")
    label: str = Field("name", description="The property that names a region.")


class ConsensusRegions(SeededNode, Period):
    refers = {"field": "fields", "speed": "fields"}
    definition = Method(
        "analysis.regions.stations:by_consensus",
        "The regions {name} are groups of stations that {shape} self-organising maps of {field} kept together on "
        "{repeats} random pairs of days (Palomares Salas et al. 2010).",
        references=(citations.STATIONS,),
        files="orderings.csv convergence.csv quality.csv roses.csv matrix.nc",
        memory_mb=800,
        minutes=10,
    )
    method: Literal["consensus"]
    field: Name = Field(description="The field whose stations are grouped; mark directions as circular.")
    speed: Name | None = Field(None, description="Field of wind speed, to leave out calms.")
    calm: float = Field(0, ge=0, description="Speeds up to this are calms.")
    k: Annotated[int, Field(ge=2, le=100)] | Literal["auto"] = Field("auto", description="Number of groups.")
    repeats: int = Field(10_000, ge=20, le=100_000, description="Random pairs of days.")
    shape: tuple[Side, Side] = Field((2, 5), description="Rows and columns of each hexagonal SOM.")
    refit: bool = Field(True, description="Train a SOM for each pair of days, rather than one for all.")
    matrix: Literal["together", "neurons"] = Field("together", description="The matrix that gives the groups.")
    ordering: Literal["leaves", "genetic"] = Field("leaves", description="The order in which it is drawn.")
    generations: int = Field(1000, ge=0, le=100_000, description="Of the genetic ordering.")


RegionsNode = Annotated[ConsensusRegions | KMeansRegions | ShapeRegions, Field(discriminator="method")]
