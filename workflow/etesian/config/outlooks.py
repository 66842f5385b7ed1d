"""Settings of outlooks: the chances of patterns and events from ensemble forecasts, and their verification."""

from collections.abc import Iterator
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from etesian.config.base import FORECAST_FIELDS, Duration, Inputs, MonthsUsed, Name, Node, Period, Reference
from etesian.config.definitions import Method
from etesian.config.patterns import MODEL_READER
from etesian.errors import StudyError


class OutlooksNode(Node, Period):
    """Its period picks the starts."""

    refers = {"link": "links", "patterns": "patterns", "observed": "events", "regions": "regions"}
    reads = ("model",)
    definition = Method(
        "analysis.outlooks.outlook:outlook",
        "{account}",
        files="patterns.csv events.csv weeks.csv changes.csv sites.nc bias.csv "
        "scores.csv week_scores.csv horizon.csv reliability.csv roc.csv",
        reader=MODEL_READER,
        takes_ensembles=True,
        needs_workspace=True,
    )
    link: Name | None = Field(None, description="The link whose patterns and chances it gives.")
    model: str | None = Field(None, description="In place of `link`: the `model.nc` of one, or of patterns.")
    patterns: Name | None = Field(None, description="In place of `link`: a classification, for no chances of events.")
    fields: dict[Name, Name] = Field({}, description="For each field that the patterns were trained on, its forecast.")
    remove_bias: bool | dict[Name, Name] = Field(
        False, description="Remove the bias at each lead: that of these hindcasts, or of the fields' own other years."
    )
    lagged: Duration | None = Field(None, description="Add the members of the starts up to this long before.")
    gaps: Literal["refuse", "skip"] = Field(
        "refuse", description="Where a member or a start lacks values: stop, or go on with those that are there."
    )
    observed: Name | None = Field(None, description="The events to verify against.")
    target: Name | None = Field(None, description="A forecast of the events' own variable, to score beside it.")
    regions: Name | None = Field(None, description="For a `target` alone: regions to report beside `all`.")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        origins = [key for key in ("link", "model", "patterns") if getattr(self, key)]
        if len(origins) > 1 or not (origins or self.target):
            raise ValueError("give exactly one of link, model and patterns; or none, to score a target alone")
        if bool(origins) != bool(self.fields):
            raise ValueError("fields go with link, model or patterns; give both, as in fields: {mslp: ensemble}")
        if self.target and not self.observed:
            raise ValueError("target is there to be scored; give observed, or remove it")
        if self.observed and self.patterns:
            raise ValueError("patterns alone give no chances to verify; give link in their place")
        if origins and self.regions:
            raise ValueError("the regions are those of the link; remove regions")
        if self.remove_bias and not origins:
            raise ValueError("remove_bias corrects the circulation, and a target is scored as it is; remove it")
        return self

    @property
    def fitted(self) -> str:
        return str(self.link or self.model or self.patterns or self.target)

    @property
    def hindcasts(self) -> dict[str, str]:
        return self.remove_bias if isinstance(self.remove_bias, dict) else self.fields if self.remove_bias else {}

    def references(self) -> Iterator[Reference]:
        yield from super().references()
        yield from (("fields", "fields", name) for name in self.fields.values())
        yield from (("remove_bias", "fields", name) for name in self.hindcasts.values())
        if self.target:
            yield "target", "fields", self.target

    def forecast_fields(self) -> set[str]:
        return {name for _, kind, name in self.references() if kind == "fields"}

    def modelled_fields(self) -> set[str]:
        return self.forecast_fields()

    def months_read(self, study: Any, field: str) -> MonthsUsed:
        is_judged = self.observed and study.events[self.observed].field == field
        return study.events[self.observed].months_read(study, field) if is_judged else None

    def arguments(self, inputs: Inputs) -> dict[str, Any]:
        return super().arguments(inputs) | {"forecasts": inputs[FORECAST_FIELDS]}

    def check_fitted(self, fitted: Any) -> None:
        if not fitted.classifier:
            raise StudyError(f"the patterns of '{self.fitted}' have no model to apply; use ones that were fitted")

    def check_fields(self, trained: list[str]) -> None:
        for key, mapping in (("fields", self.fields), ("remove_bias", self.hindcasts or self.fields)):
            if set(mapping) != set(trained):
                raise StudyError(f"{key} must map exactly the fields that '{self.fitted}' was trained on: {trained}")

    def composites_read(self, study: Any) -> list[str]:
        if self.link:
            return [name for kind, name in study.inputs("links", self.link) if kind == "patterns"]
        return [self.patterns] if self.patterns else []

    def also_reads(self, study: Any) -> list[tuple[str, str]]:
        for name in self.composites_read(study):
            if fitted := study.nodes.get(("patterns", name)):
                self.check_fitted(fitted)
                self.check_fields(fitted.trained_fields(study))
        return study.inputs("events", self.observed) if self.target and study.events[self.observed].field else []
