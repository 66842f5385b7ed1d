"""Settings of patterns: a class for each time step."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from etesian.config.base import (
    Count,
    Duration,
    Name,
    Node,
    Period,
    Place,
    Reference,
    SeededNode,
    Settings,
    listed,
)
from etesian.config.fields import TableTimes

MAX_CLASSES = 2500
MAX_SWEEP = 30
MAX_PASSES = 100_000
MINISOM = {"training": "online", "decay": "asymptotic", "topology": "rectangular", "neighbourhood": "gaussian"}
Classes = Annotated[int, Field(ge=1, le=MAX_CLASSES)]
ClassesSweep = Annotated[list[Classes], Field(min_length=1, max_length=MAX_SWEEP)]
Shape = tuple[Classes, Classes]
Starts = Annotated[int, Field(ge=1, le=1000)]
NameList = Annotated[list[Name], BeforeValidator(listed)]


class BasePatterns(Node):
    method: str
    composites: NameList | None = Field(None, description="Fields to average for each pattern; all by default.")

    def sweep(self) -> dict[str, Self]:
        """If a size is a list, a node for each size under the suffix of its name."""
        sizes = {}
        if isinstance(ks := getattr(self, "k", None), list):
            sizes = {f"k{k}": {"k": k} for k in ks}
        if isinstance(shapes := getattr(self, "shape", None), list):
            sizes = {f"{rows}x{columns}": {"shape": (rows, columns)} for rows, columns in shapes}
        return {suffix: self.model_copy(update=size) for suffix, size in sizes.items()}


class FittedPatterns(BasePatterns, SeededNode):
    refers = {"features": "features"}
    features: Name = Field(description="The features to classify.")
    stability: int = Field(8, ge=0, le=1000, description="Refits on two thirds of the years, to measure stability.")


class Clusters(FittedPatterns):
    k: Classes | ClassesSweep = Field(description="Number of classes, or a list to sweep.")


class KMeansSettings(SeededNode):
    k_max: int = Field(10, ge=3, le=100, description="The elbow curve runs from 1 to here.")
    starts: Starts = Field(10, description="Random starts; the best is kept.")


class KMeansPatterns(FittedPatterns, KMeansSettings):
    method: Literal["kmeans"]
    k: Classes | Literal["auto"] | ClassesSweep = Field(description="Clusters; `auto` for the knee; a list to sweep.")


class SandraPatterns(Clusters):
    method: Literal["sandra"]
    starts: Starts = Field(6, description="Annealing runs; the best is kept.")
    sweeps: int = Field(2000, ge=10, le=1_000_000, description="Passes over the data while cooling.")


class MixturePatterns(Clusters):
    method: Literal["gmm"]
    covariance: Literal["full", "tied", "diag"] = Field("full", description="As in scikit-learn.")
    starts: Starts = Field(3, description="Random starts; the likeliest is kept.")


class WardPatterns(Clusters):
    method: Literal["ward"]


class RegimePatterns(Clusters):
    method: Literal["regimes"]
    index: float = Field(1, description="The least regime index, in standard deviations.")
    lasting: Duration = Field("5d", description="The least time for which a regime must lead.")
    starts: Starts = Field(10, description="Random starts of k-means.")


class TargetedPatterns(Clusters):
    refers = {"features": "features", "events": "events"}
    method: Literal["targeted"]
    events: Name = Field(description="The events to separate.")
    starts: Starts = Field(10, description="Random starts of k-means.")

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        return study.behind("events", self.events)


class Phase(Settings):
    steps: int | None = Field(None, ge=1, le=10**9, description="Passes (batch, 100) or samples (online, 100,000).")
    epochs: Count | None = Field(None, description="Passes over the data, in place of `steps`.")
    sigma: float | None = Field(None, gt=0, description="First radius, in nodes; half the longer side.")
    sigma_end: float | None = Field(None, gt=0, description="Last radius; 0.35.")
    learning_rate: float = Field(0.5, gt=0, le=1, description="First learning rate of online training.")
    learning_rate_end: float | None = Field(None, gt=0, le=1, description="Last learning rate; 0.002.")

    @model_validator(mode="after")
    def _one_length(self) -> Self:
        if self.steps and self.epochs:
            raise ValueError("give steps or epochs, not both")
        return self


class LatticePatterns(FittedPatterns):
    shape: Shape | Annotated[list[Shape], Field(min_length=1, max_length=MAX_SWEEP)] = Field(
        description="Rows and columns, or a list of such pairs to sweep."
    )

    @model_validator(mode="after")
    def _not_too_large(self) -> Self:
        for rows, columns in self.shape if isinstance(self.shape, list) else [self.shape]:
            if rows * columns > MAX_CLASSES:
                raise ValueError(f"shape {[rows, columns]} has more than {MAX_CLASSES} nodes")
        return self


class EqualAreaPatterns(LatticePatterns):
    method: Literal["equal-area"]
    step: float | None = Field(None, gt=0, description="Side of a square; by default the lattice covers the map.")
    reclassify: bool = Field(False, description="Then move each step to the nearest class mean.")


class EqualFrequencyPatterns(FittedPatterns):
    method: Literal["equal-frequency"]
    sectors: int = Field(3, ge=1, le=24, description="Sectors of equal count in each quadrant.")
    rings: int = Field(10, ge=1, le=24, description="Classes of equal count in each sector.")
    halve: bool = Field(True, description="Halve the sectors beside the short axis, with half the rings each.")
    reclassify: bool = Field(True, description="Then move each step to the nearest class mean.")

    @model_validator(mode="after")
    def _rings_can_be_halved(self) -> Self:
        if self.halve and self.rings % 2:
            raise ValueError(f"{self.rings} rings cannot be halved; take an even number, or set halve: false")
        return self


class SomPatterns(LatticePatterns, Phase):
    refers = {"features": "features", "map": "features"}
    method: Literal["som"]
    training: Literal["batch", "online"] = Field("batch", description="Whole passes, or one sample at a time.")
    phases: list[Phase] = Field(
        [], max_length=20, description="Phases of training, each with its own length, radii and rates."
    )
    decay: Literal["geometric", "linear", "asymptotic", "kohonen"] = Field(
        "geometric", description="`asymptotic` is MiniSom's; `kohonen` is linear, with a radius below 1 taken as 0.5."
    )
    neighbourhood: Literal["gaussian", "bubble", "epanechnikov"] = Field("gaussian", description="Its shape.")
    map: Name | None = Field(None, description="Sammon features, to draw the SOM on and to find outer days by.")
    drop_inner: float = Field(0, ge=0, lt=1, description="Train without this share of steps nearest the map's centre.")
    topology: Literal["rectangular", "hexagonal"] = Field("rectangular", description="The nodes' lattice.")
    starts: Starts = Field(1, description="Starts; the least quantization error wins.")
    engine: Literal["etesian", "minisom"] = Field("etesian", description="`minisom` runs that library, online.")

    @model_validator(mode="before")
    @classmethod
    def _minisom_defaults(cls, raw: dict) -> dict:
        return MINISOM | raw if raw.get("engine") == "minisom" else raw

    @model_validator(mode="after")
    def _is_trainable(self) -> Self:
        if self.engine == "minisom" and any(getattr(self, key) != value for key, value in MINISOM.items()):
            raise ValueError(f"engine minisom runs only with {MINISOM}; remove the other setting")
        if self.decay == "asymptotic" and (self.sigma_end or self.learning_rate_end or self.phases):
            raise ValueError(
                "asymptotic decay ends at a third of sigma and learning_rate, in one phase; remove the rest"
            )
        if self.phases and any(getattr(self, key) != own.default for key, own in Phase.model_fields.items()):
            raise ValueError(f"with phases, give {', '.join(Phase.model_fields)} inside each phase")
        if self.training == "batch" and any((phase.steps or 0) > MAX_PASSES for phase in self.phases or [self]):
            raise ValueError(f"steps are whole passes in batch training, up to {MAX_PASSES:,}; or set training: online")
        if self.drop_inner and not self.map:
            raise ValueError("drop_inner needs map, the name of sammon features")
        return self

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        if self.map and study.features[self.map].method != "sammon":
            raise ValueError(f"map names '{self.map}', whose method is not sammon")
        return []


class LambPatterns(BasePatterns, Period):
    refers = {"field": "fields"}
    method: Literal["jenkinson-collison"]
    field: Name = Field(description="Sea-level pressure, reaching 10° north and south and 15° east and west.")
    centre: Place = Field(description="The lat and lon whose weather type this is.")
    types: Literal[27, 11] = Field(27, description="With 11, a hybrid counts as its direction.")

    @model_validator(mode="after")
    def _is_geostrophic(self) -> Self:
        if not 15 <= abs(self.centre.lat) <= 80:
            raise ValueError(f"centre lies at latitude {self.centre.lat:g}, but the types hold from 15° to 80°")
        return self


class TablePatterns(BasePatterns, TableTimes, Period):
    reads = ("path",)
    method: Literal["table"]
    path: str = Field(description="CSV with a time and a class in each row.")
    variable: str = Field("pattern", description="Column of classes: numbers or names.")
    missing: Annotated[list[str], BeforeValidator(listed)] = Field([], description="Classes that mean no value.")


class AssignedPatterns(BasePatterns, Period):
    method: Literal["assign"]
    patterns: Name = Field(description="The fitted classification.")
    fields: dict[Name, Name] = Field(description="For each field that it was trained on, the new field.")
    remove_bias: bool | dict[Name, Name] = Field(
        False, description="Remove the new fields' own mean bias, or that of these fields, such as a historical run."
    )
    links: NameList | None = Field(None, description="Links that give event probabilities; all of the patterns'.")

    def references(self) -> Iterator[Reference]:
        yield "patterns", "patterns", self.patterns
        for key, mapping in (("fields", self.fields), ("remove_bias", self.remove_bias)):
            yield from ((key, "fields", name) for name in (mapping.values() if isinstance(mapping, dict) else ()))
        yield from (("links", "links", name) for name in self.links or [])

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        fitted = study.nodes["patterns", self.patterns]
        if not isinstance(fitted, FittedPatterns | LambPatterns):
            raise ValueError(f"'{self.patterns}' has no model to apply; name a classification that was fitted")
        trained = [fitted.field] if isinstance(fitted, LambPatterns) else study.described(fitted.features).fields
        for key, mapping in (("fields", self.fields), ("remove_bias", self.remove_bias)):
            if isinstance(mapping, dict) and set(mapping) != set(trained):
                raise ValueError(f"{key} must map exactly the fields that '{self.patterns}' was trained on: {trained}")
        own = [name for name, link in study.links.items() if link.patterns == self.patterns]
        for name in set(self.links or []) - set(own):
            raise ValueError(f"link '{name}' is not one of '{self.patterns}'; choose from {own}")
        model = ("fields", fitted.field) if isinstance(fitted, LambPatterns) else ("features", fitted.features)
        return [model, *(("links", name) for name in (own if self.links is None else []))]


PatternsNode = Annotated[
    SomPatterns
    | KMeansPatterns
    | SandraPatterns
    | MixturePatterns
    | WardPatterns
    | EqualAreaPatterns
    | EqualFrequencyPatterns
    | RegimePatterns
    | TargetedPatterns
    | LambPatterns
    | TablePatterns
    | AssignedPatterns,
    Field(discriminator="method"),
]
