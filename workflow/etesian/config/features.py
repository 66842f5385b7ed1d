"""Settings of features: a few numbers that describe each time step."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from etesian.config import citations
from etesian.config.base import Count, Name, Names, Node, Period, Place, SeededNode
from etesian.config.definitions import Method
from etesian.errors import StudyError, suggest

Fraction = Annotated[float, Field(gt=0, le=1)]
Scaling = Literal["none", "standard", "minmax"]


class Focus(Place):
    width: float = Field(gt=0, description="Standard deviation of the Gaussian weight, in km.")


class FieldFeatures(Node, Period):
    refers = {"fields": "fields"}
    has_places: ClassVar[bool] = False
    """Whether each feature lies somewhere."""
    method: str
    fields: Names = Field(description="Fields to describe, over the times that all of them cover.")
    balance: bool = Field(True, description="Give each of several fields the same total variance.")
    rescale: Scaling = Field("none", description="Scaling of each score.")

    @model_validator(mode="after")
    def _fields_are_distinct(self) -> Self:
        if len(set(self.fields)) < len(self.fields):
            raise ValueError(f"fields {self.fields} names a field twice")
        return self


class BaseFeatures(FieldFeatures):
    anomaly: bool = Field(False, description="Remove the smoothed seasonal and daily cycles.")
    detrend: Literal["none", "linear", "area-mean"] = Field(
        "none", description="Remove each site's linear trend, or each step's area mean."
    )
    scale: Scaling = Field("none", description="Scaling of each site.")
    weights: Literal["coslat", "none"] = Field("coslat", description="Weigh sites by the root of their area.")
    gaps: Literal["drop", "mean"] = Field("drop", description="Drop sites with gaps, or fill in their mean.")
    focus: Focus | None = Field(None, description="Weigh sites by a Gaussian around lat and lon, of this width.")


class EofFeatures(BaseFeatures):
    definition = Method(
        "analysis.features.linear:by_eofs",
        "The features {name} are the scores of the leading {kept}{prepared}.",
        model="analysis.features.linear:Projector",
    )
    method: Literal["eof"]
    variance: Fraction | dict[str, Fraction] | None = Field(
        None, description="Fraction of variance to keep, for all fields or for each; 0.9 by default."
    )
    modes: Count | dict[str, Count] | None = Field(None, description="Modes to keep, in place of `variance`.")
    engine: Literal["etesian", "eofs"] = Field("etesian", description="`eofs` runs that library, in memory.")

    @model_validator(mode="after")
    def _one_size_for_each_field(self) -> Self:
        for key, value in (("variance", self.variance), ("modes", self.modes)):
            for name in value if isinstance(value, dict) else ():
                if name not in self.fields:
                    raise ValueError(f"{key} names '{name}', which is not in fields; {suggest(name, self.fields)}")
        for name in self.fields:
            modes, variance = self.size(name)
            if (modes is None) == (variance is None):
                raise ValueError(f"give exactly one of variance and modes for field '{name}'")
        return self

    def size(self, field: str) -> tuple[int | None, float | None]:
        """The modes or the variance to keep of one field."""
        if self.modes is None and self.variance is None:
            return None, 0.9
        return (
            self.modes.get(field) if isinstance(self.modes, dict) else self.modes,
            self.variance.get(field) if isinstance(self.variance, dict) else self.variance,
        )


class RawFeatures(BaseFeatures):
    definition = Method(
        "analysis.features.linear:raw",
        "The features {name} are the values of {fields} at each site{prepared}.",
        model="analysis.features.linear:Preparer",
    )
    has_places = True
    method: Literal["raw"]
    gaps: Literal["drop", "mean", "keep"] = Field("drop", description="`keep` leaves gaps for a batch SOM to mask.")  # type: ignore[assignment]

    @model_validator(mode="after")
    def _gaps_allow_no_rescaling(self) -> Self:
        if self.gaps == "keep" and self.rescale != "none":
            raise ValueError("with gaps: keep, use scale in place of rescale")
        return self


class SammonFeatures(BaseFeatures):
    definition = Method(
        "analysis.features.planes:by_sammon",
        "The features {name} are a two-dimensional map (Sammon 1969) of {fields}{prepared}.",
        references=(citations.SAMMON,),
        files="stress.csv shepard.csv",
        model="analysis.features.planes:Placer",
        memory_mb=1000,
        minutes=5,
    )
    method: Literal["sammon"]
    variance: Fraction = Field(0.999, description="Fields of over 500 sites are first reduced to this much variance.")
    max_samples: int = Field(10_000, ge=100, le=30_000, description="Of more steps, only landmarks are mapped.")


class BlockFeatures(BaseFeatures):
    definition = Method(
        "analysis.features.linear:by_blocks",
        "The features {name} are means of {fields} over blocks of {size} × {size} points{prepared}.",
        model="analysis.features.linear:Projector",
    )
    has_places = True
    method: Literal["blocks"]
    size: Count = Field(8, description="Grid points along each side of a block.")


class AutoencoderFeatures(FieldFeatures, SeededNode):
    definition = Method(
        "analysis.features.codes:by_autoencoder",
        "The features {name} are the codes of a convolutional autoencoder for each of {fields}{prepared}.",
        files="loss.csv errors.csv",
        model="analysis.features.codes:NetworkEncoder",
        needs_workspace=True,
        memory_mb=2500,
        minutes=120,
        is_always_heavy=True,
    )
    has_places = True
    method: Literal["autoencoder"]
    epochs: int = Field(100, ge=1, le=100_000, description="The most passes over the training steps.")
    patience: Count = Field(10, description="Stop after this many epochs without a lower validation error.")
    batch_size: Count = Field(128, description="Steps in each batch.")
    learning_rate: float = Field(1e-3, gt=0, le=1, description="Adam's.")


class FocusFeatures(Node, Focus):
    """Other features, weighted around a place. One trained network can so serve several places."""

    refers = {"features": "features"}
    definition = Method(
        "analysis.features.focus:focused",
        "The features {name} weigh {features} by a Gaussian of {width:g} km around {lat:g}°N, {lon:g}°E.",
    )
    has_places: ClassVar[bool] = False
    method: Literal["focus"]
    features: Name = Field(description="Features that have places: autoencoder, blocks or raw.")

    def check_features(self, features: Any) -> None:
        if not features.has_places:
            raise StudyError(
                f"features of method {features.method} have no places to weigh; give those a focus key instead"
            )

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        self.check_features(study.features[self.features])
        return []


FeaturesNode = Annotated[
    EofFeatures | RawFeatures | SammonFeatures | BlockFeatures | AutoencoderFeatures | FocusFeatures,
    Field(discriminator="method"),
]
