"""Settings of forecasts: one field from another's patterns."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from etesian.config import citations
from etesian.config.base import Duration, Name, Names, Node, Period
from etesian.config.definitions import Method
from etesian.config.patterns import MAX_SWEEP
from etesian.errors import StudyError

Side = Annotated[int, Field(ge=1, le=30)]


class SomForecast(Node, Period):
    refers = {"predictors": "fields", "targets": "fields"}
    definition = Method(
        "analysis.forecasts.testing:fit_forecast",
        "The forecast {name} predicts {targets} from {predictors} through a joint {shape} self-organising map "
        "(Kohonen 2001), and was scored on steps left out of its training, against ridge regression, "
        "persistence and climatology.",
        references=(citations.SOM,),
        files="sizes.csv errors.csv pairs.csv veering.csv",
        minutes=10,
    )
    method: Literal["som"]
    predictors: Names = Field(description="Fields to forecast from. Exactly two on the same sites are u and v.")
    targets: Names = Field(description="Fields to forecast, on one set of sites and in one unit; two are u and v.")
    test: Period = Field(description="The steps that are held out.")
    shape: tuple[Side, Side] = Field((3, 4), description="Rows and columns of the joint map.")
    sizes: list[tuple[Side, Side]] = Field([], max_length=MAX_SWEEP, description="Other shapes whose errors to report.")
    lowpass: Duration | None = Field(
        None, description="Butterworth cutoff period, applied within each of the two sets."
    )
    balance: bool = Field(True, description="Give predictors and targets equal weight, whatever their sites.")
    coverage: float = Field(0.2, gt=0, le=1, description="Share of the training steps that a site needs.")
    shown: Literal["soft", "best unit"] = Field("soft", description="The forecast whose errors and cases are mapped.")
    lead: Duration = Field("24h", description="How old the observations are that persistence uses.")

    @model_validator(mode="after")
    def _sides_differ(self) -> Self:
        if len({*self.predictors, *self.targets}) < len(self.predictors) + len(self.targets):
            raise ValueError("a field stands twice among predictors and targets; name each once")
        return self


class AppliedForecast(Node, Period):
    refers = {"forecast": "forecasts", "predictors": "fields"}
    definition = Method(
        "analysis.forecasts.applying:apply_forecast",
        "For {name}, the forecast {forecast} was applied to new predictors.",
    )
    method: Literal["apply"]
    forecast: Name = Field(description="A forecast of method som.")
    predictors: dict[Name, Name] = Field(description="For each of its predictors, the new field.")

    def check_fitted(self, fitted: Any) -> None:
        if fitted.method != "som" or set(fitted.predictors) != set(self.predictors):
            raise StudyError(
                f"forecast must name one of method som, and predictors map exactly its {list(fitted.predictors)}"
            )
        for target in fitted.targets:
            if target in ("time", "lat", "lon") or target.removesuffix("_spread") in set(fitted.targets) - {target}:
                raise StudyError(f"forecast.nc needs the name '{target}' for something else; rename that field")

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        self.check_fitted(study.forecasts[self.forecast])
        return []


ForecastsNode = Annotated[SomForecast | AppliedForecast, Field(discriminator="method")]
