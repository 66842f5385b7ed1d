"""Settings of patterns: a class for each time step."""

from collections.abc import Collection, Iterator
from itertools import product
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from etesian.config import citations
from etesian.config.base import (
    Count,
    Duration,
    Inputs,
    MonthsUsed,
    Name,
    Node,
    Period,
    Place,
    SeededNode,
    Settings,
    Warming,
    listed,
    union_of_months,
)
from etesian.config.definitions import Method
from etesian.config.fields import TableTimes
from etesian.config.names import PatternNames
from etesian.errors import StudyError

COMPOSITE_KEYS = {"composites", "anomalies_from", "examples"}
"""These do not change the classification."""
COMPOSITE_ENDINGS = ("anomaly", "anomaly_q", "example", "example_time")
MODEL_READER = "stages.models:read_for"
MAX_CLASSES = 2500
MAX_SWEEP = 30
MAX_PASSES = 100_000
MINISOM = {"training": "online", "decay": "asymptotic", "topology": "rectangular", "neighbourhood": "gaussian"}
Classes = Annotated[int, Field(ge=1, le=MAX_CLASSES)]
ClassesSweep = Annotated[list[Classes], Field(min_length=1, max_length=MAX_SWEEP)]
Shape = tuple[Classes, Classes]
Starts = Annotated[int, Field(ge=1, le=1000)]
NameList = Annotated[list[Name], BeforeValidator(listed)]


def refuse_anomaly_names(fields: Collection[str]) -> None:
    for field, ending in product(fields, COMPOSITE_ENDINGS):
        if f"{field}_{ending}" in fields:
            raise StudyError(
                f"composites.nc holds the {ending} of '{field}' as {field}_{ending}, "
                "which is also a field's name; rename that field, or leave it out of composites"
            )


class BasePatterns(Node):
    classifier: ClassVar[str] = ""
    """The class that applies it to other data, if that can be done."""
    method: str
    composites: NameList | None = Field(None, description="Fields to average for each pattern; all by default.")
    anomalies_from: Literal["month", "record"] = Field("month", description="The mean that composites depart from.")
    examples: int = Field(0, ge=0, le=4, description="Steps of each pattern, drawn at random, to show beside them.")

    def sweep(self, name: str) -> dict[str, Self]:
        """If a size is a list, a node for each size, by its full name."""
        sizes = {}
        if isinstance(ks := getattr(self, "k", None), list):
            sizes = {f"k{k}": {"k": k} for k in ks}
        if isinstance(shapes := getattr(self, "shape", None), list):
            sizes = {f"{rows}x{columns}": {"shape": (rows, columns)} for rows, columns in shapes}
        return {f"{name}.{suffix}": self.model_copy(update=size) for suffix, size in sizes.items()}

    def months_classified(self, study: Any) -> MonthsUsed:
        return union_of_months(getattr(self, "months", None))

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        return self.months_classified(study)


class FittedPatterns(BasePatterns, SeededNode):
    refers = {"features": "features"}
    classifier = "analysis.patterns.fitting:FeatureClassifier"
    reads = ("match",)
    further_files = "match.csv"
    masks_gaps: ClassVar[bool] = False
    features: Name = Field(description="The features to classify.")
    stability: int = Field(8, ge=0, le=1000, description="Refits on two thirds of the years, to measure stability.")
    match: str | None = Field(None, description="An earlier `model.nc`, whose numbers and names the patterns keep.")
    names: PatternNames = Field({}, description="Names, each with a typical day, or with a map or the places of one.")

    @property
    def reader(self) -> str:
        return "stages.anchors:read_anchors"

    def file_patterns(self) -> Iterator[tuple[str, str]]:
        yield from super().file_patterns()
        yield from (
            (f"names.{name}", path) for name, anchor in self.names.items() if (path := getattr(anchor, "path", None))
        )

    def afterwards(self) -> list[str]:
        return ["analysis.patterns.matching:matched"] * bool(self.match) + ["analysis.patterns.naming:named"] * bool(
            self.names
        )

    @property
    def reads_its_fields(self) -> bool:
        """An earlier model classifies them, and a name's map is set against their composites."""
        return bool(self.match) or not all(isinstance(anchor, str) for anchor in self.names.values())

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        return [("fields", name) for name in self.trained_fields(study)] if self.reads_its_fields else []

    def months_classified(self, study: Any) -> MonthsUsed:
        return union_of_months(study.described(self.features).months)

    def trained_fields(self, study: Any) -> list[str]:
        return study.described(self.features).fields


class Clusters(FittedPatterns):
    k: Classes | ClassesSweep = Field(description="Number of classes, or a list to sweep.")


class KMeansSettings(SeededNode):
    k_max: int = Field(10, ge=3, le=100, description="The elbow curve runs from 1 to here.")
    starts: Starts = Field(10, description="Random starts; the best is kept.")


class KMeansPatterns(FittedPatterns, KMeansSettings):
    definition = Method(
        "analysis.patterns.clusters:by_kmeans",
        "The patterns {name} group {features} by k-means (k = {k}), as the best of {starts} starts (Arthur and "
        "Vassilvitskii 2007).",
        references=(citations.KMEANS,),
        files="elbow.csv classifiability.csv",
    )
    method: Literal["kmeans"]
    k: Classes | Literal["auto"] | ClassesSweep = Field(description="Clusters; `auto` for the knee; a list to sweep.")
    surrogates: int | None = Field(
        None,
        ge=19,
        le=10_000,
        description="Test each k up to `k_max` against so many red noises; `auto` then follows that.",
    )


class SandraPatterns(Clusters):
    definition = Method(
        "analysis.patterns.clusters:by_sandra",
        "The patterns {name} group {features} into {k} classes by simulated annealing (Philipp et al. 2007).",
        references=(citations.SANDRA,),
        minutes=10,
    )
    method: Literal["sandra"]
    starts: Starts = Field(6, description="Annealing runs; the best is kept.")
    sweeps: int = Field(400, ge=10, le=1_000_000, description="Passes over the data while cooling.")


class MixturePatterns(Clusters):
    definition = Method(
        "analysis.patterns.clusters:by_mixture",
        "The patterns {name} are a mixture of {k} Gaussians with {covariance} covariance, fitted to {features}.",
        model="methods.classify.mixture:Mixture",
    )
    method: Literal["gmm"]
    covariance: Literal["full", "tied", "diag"] = Field("full", description="As in scikit-learn.")
    starts: Starts = Field(3, description="Random starts; the likeliest is kept.")


class WardPatterns(Clusters):
    definition = Method(
        "analysis.patterns.clusters:by_ward",
        "The patterns {name} cut a hierarchical tree (Ward 1963) of {features} into {k} classes.",
        references=(citations.WARD,),
        model="methods.classify.ward:Tree",
    )
    method: Literal["ward"]


class RegimePatterns(Clusters):
    definition = Method(
        "analysis.patterns.clusters:as_regimes",
        "The patterns {name} are {k} regimes of {features}, each of which needs an index (Michel and Rivière 2011) of"
        " {index:g} for {lasting}.",
        references=(citations.REGIMES,),
        files="index.csv",
        model="methods.classify.regimes:Regimes",
    )
    method: Literal["regimes"]
    index: float = Field(1, description="The least regime index, in standard deviations.")
    lasting: Duration = Field("5d", description="The least time for which a regime must lead.")
    starts: Starts = Field(10, description="Random starts of k-means.")


class TargetedPatterns(Clusters):
    refers = {"features": "features", "events": "events"}
    definition = Method(
        "analysis.patterns.aimed:at_events",
        "For the patterns {name}, kernel ridge regression predicted the chance of {events} at each site from "
        "{features} and the date, and k-means grouped the chances that the circulation gives into {k} classes. The "
        "regression's focus, fields, modes and smoothing were chosen within each training fold. Events were counted "
        "with labels from fits without their own year.",
        files="choices.csv regression.nc importance.nc direct.nc folds.nc",
        model="methods.targeted.model:Targeted",
        memory_mb=1200,
        minutes=5,
    )
    method: Literal["targeted"]
    events: Name = Field(description="The events to separate.")
    context: Duration | None = Field(None, description="Also see the steps this long before and after, such as 1d.")
    starts: Starts = Field(10, description="Random starts of k-means.")

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        return super().also_reads(study) + study.behind("events", self.events)

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        behind = [self.events, *(name for kind, name in study.behind("events", self.events) if kind == "events")]
        on_field = [study.events[name] for name in behind if study.events[name].field == field]
        matched = [self.months_classified(study)] * bool(self.reads_its_fields and field in self.trained_fields(study))
        return union_of_months(*matched, *(events.months_read(study, field) for events in on_field))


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
    definition = Method(
        "analysis.patterns.clusters:by_equal_area",
        "The patterns {name} cut {features} into {shape} squares (Stryhal and Plavcová 2023).",
        references=(citations.COLD,),
        model="methods.classify.partitions:Squares",
    )
    method: Literal["equal-area"]
    step: float | None = Field(None, gt=0, description="Side of a square; by default the lattice covers the map.")
    reclassify: bool = Field(False, description="Then move each step to the nearest class mean.")


class EqualFrequencyPatterns(FittedPatterns):
    definition = Method(
        "analysis.patterns.clusters:by_equal_frequency",
        "The patterns {name} cut {features} into sectors and rings of equal count (Stryhal and Plavcová 2023).",
        references=(citations.COLD,),
        model="methods.classify.partitions:Sectors",
    )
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
    definition = Method(
        "analysis.patterns.lattices:by_som",
        "The patterns {name} are a {shape} self-organising map (Kohonen 2001) of {features}, with {training} training.",
        references=(citations.SOM,),
        files="by_distance.csv",
        minutes=10,
    )
    masks_gaps = True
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
        if self.phases and any(getattr(self, key) != field.default for key, field in Phase.model_fields.items()):
            raise ValueError(f"with phases, give {', '.join(Phase.model_fields)} inside each phase")
        if self.training == "batch" and any((phase.steps or 0) > MAX_PASSES for phase in self.phases or [self]):
            raise ValueError(f"steps are whole passes in batch training, up to {MAX_PASSES:,}; or set training: online")
        if self.drop_inner and not self.map:
            raise ValueError("drop_inner needs map, the name of sammon features")
        return self

    def check_map(self, features: Any) -> None:
        if features.method != "sammon":
            raise StudyError(f"map names '{self.map}', whose method is not sammon")

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        if self.map:
            self.check_map(study.features[self.map])
        return super().also_reads(study)


class LambPatterns(BasePatterns, Period):
    refers = {"field": "fields"}
    definition = Method(
        "analysis.patterns.weather_types:of_pressure",
        "The patterns {name} are the {types} Jenkinson–Collison types (Jones et al. 1993) of {field}.",
        references=(citations.LAMB,),
        files="flow.csv",
    )
    classifier = "analysis.patterns.weather_types:PressureClassifier"
    method: Literal["jenkinson-collison"]
    field: Name = Field(description="Sea-level pressure, reaching 10° north and south and 15° east and west.")
    centre: Place = Field(description="The lat and lon whose weather type this is.")
    types: Literal[27, 11] = Field(27, description="With 11, a hybrid counts as its direction.")

    @model_validator(mode="after")
    def _is_geostrophic(self) -> Self:
        if not 15 <= abs(self.centre.lat) <= 80:
            raise ValueError(f"centre lies at latitude {self.centre.lat:g}, but the types hold from 15° to 80°")
        return self

    def trained_fields(self, study: Any) -> list[str]:
        return [self.field]


class TablePatterns(BasePatterns, TableTimes, Period):
    reads = ("path",)
    definition = Method(
        "analysis.patterns.result:as_given",
        "The patterns {name} come from a given catalogue.",
        reader="sources.tables.catalogue:read_catalogue",
    )
    method: Literal["table"]
    path: str = Field(description="CSV with a time and a class in each row.")
    variable: str = Field("pattern", description="Column of classes: numbers or names.")
    missing: Annotated[list[str], BeforeValidator(listed)] = Field([], description="Classes that mean no value.")


class AssignedPatterns(BasePatterns, Period):
    refers = {"patterns": "patterns", "fields": "fields", "remove_bias": "fields", "links": "links"}
    reads = ("model",)
    definition = Method(
        "analysis.patterns.assignment:assign",
        "For {name}, the patterns {patterns} were applied to {fields}, with the training's scaling.",
        files="probabilities.csv direct.nc",
        reader=MODEL_READER,
        takes_ensembles=True,
        needs_workspace=True,
    )
    method: Literal["assign"]
    patterns: Name | None = Field(None, description="The fitted classification.")
    model: str | None = Field(None, description="In place of `patterns`: the `model.nc` of one, or of a link.")
    fields: dict[Name, Name] = Field(description="For each field that it was trained on, the new field.")
    remove_bias: bool | dict[Name, Name] = Field(
        False, description="Remove the new fields' own mean bias, or that of these fields, such as a historical run."
    )
    warming: Warming = "separate"
    links: NameList | None = Field(None, description="Links that give event probabilities; all of the patterns'.")

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if bool(self.patterns) == bool(self.model):
            raise ValueError("give exactly one of patterns and model")
        if self.model and self.links:
            raise ValueError("a model brings its own link; remove links")
        return self

    @property
    def fitted(self) -> str:
        """Names the classification in messages."""
        return str(self.patterns or self.model)

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        return super().arguments(inputs) | {"links": dict(inputs.get("links", {}))}

    def modelled_fields(self) -> set[str]:
        return {name for _, kind, name in self.references() if kind == "fields"}

    def months_classified(self, study: Any) -> MonthsUsed:
        if self.months or self.model:
            return union_of_months(self.months)
        return study.nodes["patterns", self.patterns].months_classified(study)

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        if self.model and self.remove_bias:
            return None
        trained = [study.nodes["patterns", self.patterns].months_classified(study)] if self.remove_bias else []
        return union_of_months(self.months_classified(study), *trained)

    def check_fitted(self, fitted: Any) -> None:
        if not fitted.classifier:
            raise StudyError(f"'{self.fitted}' has no model to apply; name a classification that was fitted")

    def check_fields(self, trained: list[str]) -> None:
        for key, mapping in (("fields", self.fields), ("remove_bias", self.remove_bias)):
            if isinstance(mapping, dict) and set(mapping) != set(trained):
                raise StudyError(f"{key} must map exactly the fields that '{self.fitted}' was trained on: {trained}")

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        if self.model:
            return []
        fitted = study.nodes["patterns", self.patterns]
        self.check_fitted(fitted)
        self.check_fields(fitted.trained_fields(study))
        links = [name for name, link in study.links.items() if link.patterns == self.patterns]
        if foreign := set(self.links or []) - set(links):
            raise ValueError(f"link '{min(foreign)}' is not one of '{self.patterns}'; choose from {links}")
        features = [(kind, name) for key, kind, name in fitted.references() if key == "features"]
        return features + [("links", name) for name in (links if self.links is None else [])]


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
