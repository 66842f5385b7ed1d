"""Settings of patterns: a class for each time step."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from etesian.study.base import Count, Name, SeededNode, listed

MAX_CLASSES = 2500
MINISOM = {"training": "online", "decay": "asymptotic", "topology": "rectangular"}
Classes = Annotated[int, Field(ge=1, le=MAX_CLASSES)]


class BasePatterns(SeededNode):
    method: str
    composites: Annotated[list[Name], BeforeValidator(listed)] | None = Field(
        None, description="Fields to average for each pattern; all of the study's by default."
    )


class FittedPatterns(BasePatterns):
    refers = {"features": "features"}
    features: Name = Field(description="The features to classify.")


class KMeansSettings(SeededNode):
    k: Classes | Literal["auto"] = Field(description="Number of clusters; `auto` takes the elbow's knee.")
    k_max: int = Field(10, ge=3, le=100, description="The elbow curve runs from 1 to here.")
    starts: int = Field(10, ge=1, le=1000, description="Random starts; the best is kept.")


class KMeansPatterns(FittedPatterns, KMeansSettings):
    method: Literal["kmeans"]


class SomPatterns(FittedPatterns):
    method: Literal["som"]
    shape: tuple[Classes, Classes] = Field(description="Rows and columns of the map.")
    training: Literal["batch", "online"] = Field("batch", description="Whole passes, or one sample at a time.")
    steps: Count | None = Field(None, description="Passes (batch, 100) or samples (online, 100,000).")
    epochs: Count | None = Field(None, description="Passes over the data, in place of `steps`.")
    sigma: float | None = Field(None, gt=0, description="First neighbourhood radius, in nodes.")
    sigma_end: float | None = Field(None, gt=0, description="Last neighbourhood radius.")
    learning_rate: float = Field(0.5, gt=0, le=1, description="First learning rate of online training.")
    decay: Literal["geometric", "asymptotic"] = Field(
        "geometric", description="`asymptotic` is MiniSom's: rate and radius fall to a third."
    )
    topology: Literal["rectangular", "hexagonal"] = Field("rectangular", description="The nodes' lattice.")
    starts: int = Field(1, ge=1, le=1000, description="Starts; the least quantization error wins.")
    engine: Literal["etesian", "minisom"] = Field("etesian", description="`minisom` runs that library, online.")

    @model_validator(mode="before")
    @classmethod
    def _minisom_defaults(cls, raw: dict) -> dict:
        return MINISOM | raw if raw.get("engine") == "minisom" else raw

    @model_validator(mode="after")
    def _is_trainable(self) -> Self:
        if self.engine == "minisom" and any(getattr(self, key) != value for key, value in MINISOM.items()):
            raise ValueError(f"engine minisom runs only with {MINISOM}; remove the other setting")
        if self.decay == "asymptotic" and self.sigma_end:
            raise ValueError("with asymptotic decay the radius ends at a third of sigma; remove sigma_end")
        if self.shape[0] * self.shape[1] > MAX_CLASSES:
            raise ValueError(f"shape {list(self.shape)} has more than {MAX_CLASSES} nodes")
        if self.steps and self.epochs:
            raise ValueError("give steps or epochs, not both")
        return self


PatternsNode = Annotated[SomPatterns | KMeansPatterns, Field(discriminator="method")]
